"""Permanent erasure of a case or an item. The emptied rows remain, because the events' HMACs cover their ids."""

from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from django.db.models import Model, QuerySet

from structip_web.accounts.models import Role, User
from structip_web.cases.access import get_item
from structip_web.cases.models import Case, Comment, File, Item
from structip_web.cases.storage import revoke_uncommitted_blobs, run_deletions
from structip_web.common import broadcast
from structip_web.common.models import PendingDeletion
from structip_web.errors import ConflictError
from structip_web.interaction.event_kinds import EventKind
from structip_web.interaction.event_log import EventLog, case_transaction
from structip_web.interaction.models import Event
from structip_web.workflow.helpers import ALL_STATUSES, lock_reading_logs, require_original_case, update_fields
from structip_web.workflow.signals import purging

ERASED_CASE_FIELDS = (
    "name",
    "specimen",
    "indication",
    "acquired_in",
    "collected",
    "received",
    "iscn",
    "interpretation",
    "return_reason",
    "amendment",
)
ERASED_ITEM_FIELDS = (
    "name",
    "use_reason",
    "band_resolution",
    "culture",
    "slide",
    "fingerprint",
    "options",
    "problem",
    "summary",
    *Item.STATE_FIELDS,
)


def _get_field_defaults(model: type[Model], field_names: tuple[str, ...]) -> dict[str, object]:
    return {field.name: field.get_default() for field in model._meta.fields if field.name in field_names}


def _erase_content(
    log: EventLog, items: QuerySet[Item], events: QuerySet[Event], reason: str, item: Item | None
) -> list[str]:
    """Erase `items` and the content of `events`, log the purge, and return the names of the blobs to delete."""
    purging.send(Case, case=log.case, item=item)
    files = File.objects.filter(item__in=items)
    blob_names = list(files.values_list("blob", flat=True))
    files.delete()
    Comment.objects.filter(item__in=items).delete()
    items.update(purged=True, trashed=True, **_get_field_defaults(Item, ERASED_ITEM_FIELDS))
    events.exclude(kind=EventKind.PURGED).update(**_get_field_defaults(Event, Event.CONTENT_FIELDS))
    log.append(EventKind.PURGED, f"purged {'an item' if item else 'the case'}: {reason}", {"reason": reason}, item=item)
    return blob_names


@contextmanager
def _purge_transaction(user: User, case_id: UUID) -> Iterator[tuple[EventLog, list[str]]]:
    """Yield the case's log and a list, and delete the blobs and directories whose names the block adds to the list.

    The names are committed with the purge, and deleted after it. A crash therefore leaves either an intact case, or a
    purged case whose deletions a worker finishes.
    """
    blob_names: list[str] = []
    with case_transaction(user, case_id, Role.ADMINISTRATOR, statuses=ALL_STATUSES, allow_trashed=True) as log:
        require_original_case(log.case)
        yield log, blob_names
        deletions = PendingDeletion.objects.bulk_create(PendingDeletion(name=name) for name in set(blob_names))
    run_deletions(deletions)


def purge_case(user: User, case_id: UUID, reason: str) -> None:
    with _purge_transaction(user, case_id) as (log, blob_names):
        if not log.case.trashed and not log.case.signatures.exists():
            raise ConflictError("Move the case to the trash first.")
        for case_log in [log, *lock_reading_logs(log)]:
            case = case_log.case
            broadcast.recheck_access(case_id=case.pk)
            blob_names.append(f"{case.pk}/")  # every file and report, and any blob orphaned by a crash
            case.signatures.all().delete()
            case.shares.all().delete()
            _erase_content(case_log, case.items.all(), case.events.all(), reason, None)
            update_fields(case, purged=True, trashed=True, **_get_field_defaults(Case, ERASED_CASE_FIELDS))


def purge_item(user: User, item_id: UUID, reason: str) -> None:
    case_id = get_item(user, item_id, Role.ADMINISTRATOR, load_state=False).case_id
    with _purge_transaction(user, case_id) as (log, blob_names):
        item = get_item(user, item_id, load_state=False)
        if not item.trashed:
            raise ConflictError(f"Move {item} to the trash first.")
        if any(
            str(item.pk) in signing_event.payload["items"]
            for signing_event in log.case.events.filter(kind=EventKind.SIGNED)
        ):
            raise ConflictError(f"{item} is part of a signed version, so only the whole case can be purged.")
        blob_names += revoke_uncommitted_blobs(case_id)  # an interrupted upload may have been a copy of this item
        logs_by_case_id = {case_log.case.pk: case_log for case_log in [log, *lock_reading_logs(log)]}
        for target_item in [item, *item.readings.defer(*Item.STATE_FIELDS)]:
            blob_names += _erase_content(
                logs_by_case_id[target_item.case_id],
                Item.objects.filter(pk=target_item.pk),
                target_item.events.all(),
                reason,
                target_item,
            )
