"""Blind double reading: each of two readers gets a copy of the case with its first proposals."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from structip_web.accounts.models import Role, User
from structip_web.cases.access import get_case
from structip_web.cases.models import Case, File, Item
from structip_web.common import broadcast
from structip_web.errors import ConflictError, InputError
from structip_web.interaction.event_kinds import EventKind
from structip_web.interaction.event_log import EventLog, case_transaction
from structip_web.interaction.merge_patch import Json
from structip_web.workflow.double_reading.reading_comments import copy_comments
from structip_web.workflow.helpers import lock_reading_logs, require_original_case, update_fields
from structip_web.workflow.worklist import require_assignable

COPIED_CASE_FIELDS = (
    "clinic",
    "task",
    "name",
    "specimen",
    "indication",
    "acquired_in",
    "collected",
    "received",
    "synthetic",
    "priority",
)


def get_readings(case: Case) -> QuerySet[Case]:
    """Return the case's readings that are not cancelled: two or none."""
    return case.readings.filter(trashed=False).order_by("created", "reader")


def start_double_reading(user: User, case_id: UUID, readers: Sequence[User]) -> list[Case]:
    """Create a blind copy of the case for each of the two `readers`, and close the case to edits."""
    if len(readers) != 2 or len({user, *readers}) != 3:
        raise InputError("Choose two readers, neither of them yourself: you will see both readings.")
    with case_transaction(user, case_id, Role.SUPERVISOR) as log:
        case = log.case
        require_original_case(case)
        if get_readings(case).exists():
            raise ConflictError("This case has been double read already.")
        items = case.items.filter(trashed=False).exclude(use=Item.Use.EXCLUDED)
        ready_items = items.filter(status=Item.Status.READY)
        if items.filter(status=Item.Status.WAITING).exists() or not ready_items.exists():
            raise ConflictError("Add the case's files, and let their analysis finish, before it is double read.")
        reading_logs = []
        for reader in readers:
            require_assignable(reader, case)
            details = {name: getattr(case, name) for name in COPIED_CASE_FIELDS}
            reading = Case.objects.create(original=case, reader=reader, assignee=reader, blind=True, **details)
            reading_logs.append(EventLog(reading, user))
            reading_logs[-1].append(EventKind.CREATED, f"asked {reader} for a blind reading")
        for item in ready_items.iterator(chunk_size=10):
            _copy_item(item, [EventLog(reading_log.case, None) for reading_log in reading_logs])
        update_fields(case, status=Case.Status.DOUBLE_READING, return_reason="")
        text = f"asked {readers[0]} and {readers[1]} for blind readings"
        log.append(
            EventKind.READING_STARTED, text, {"readings": [str(reading_log.case.pk) for reading_log in reading_logs]}
        )
        broadcast.recheck_access(case_id=case.pk)
    return [reading_log.case for reading_log in reading_logs]


def _get_initial_feedback(item: Item) -> Json:
    """Return the feedback of the first revision of `item`, by reverting every later edit."""
    feedback = dict(item.feedback)
    for edits in item.events.filter(revision__gt=1).order_by("-revision").values_list("edits", flat=True):
        feedback |= {entity_id: before for entity_id, (before, _) in edits.items()}
    return {entity_id: record for entity_id, record in feedback.items() if record}


def _copy_item(item: Item, reading_logs: list[EventLog]) -> None:
    proposal = item.events.get(revision=1)
    copied_fields = {
        name: getattr(item, name) for name in ("name", "upload", "fingerprint", "options", "use", "culture", "slide")
    }
    item_fields = {"status": item.status, "evidence": item.evidence, "model": item.model}
    feedback = _get_initial_feedback(item)
    for log in reading_logs:
        item_copy = Item.objects.create(case=log.case, original=item, position=log.case.revision, **copied_fields)
        File.objects.bulk_create(
            File(item=item_copy, role=file.role, name=file.name, blob=file.blob.name) for file in item.files.all()
        )
        log.commit_revision(item_copy, proposal.patch, feedback, proposal.kind, proposal.text, item_fields=item_fields)


@contextmanager
def unblind_on_exit(user: User, case_id: UUID) -> Iterator[None]:
    """Wrap a submission. If it completes the second reading, unblind both in the same transaction."""
    with transaction.atomic():
        # The lock serialises two simultaneous submissions, so that exactly one of them sees both complete.
        original_id = get_case(user, case_id).original_id
        original = Case.objects.select_for_update(no_key=True).get(pk=original_id) if original_id else None
        yield
        if original:
            readings = [log.case for log in lock_reading_logs(EventLog(original, None)) if not log.case.trashed]
            if all(reading.status == Case.Status.SUBMITTED for reading in readings):
                for reading in readings:
                    update_fields(reading, blind=False)
                    EventLog(reading, None).append(EventKind.READINGS_IN, "has both readings")
                    copy_comments(reading, EventLog(original, None))
                update_fields(original, status=Case.Status.IN_PROGRESS)
                EventLog(original, None).append(EventKind.READINGS_IN, "has both readings")


def cancel_double_reading(user: User, case_id: UUID) -> None:
    """Reopen the case. The cancelled readings stay blind, so that the same readers can start again."""
    with case_transaction(user, case_id, Role.SUPERVISOR, statuses=[Case.Status.DOUBLE_READING]) as log:
        for reading_log in lock_reading_logs(log):
            if not reading_log.case.trashed:
                update_fields(reading_log.case, trashed=True)
                reading_log.append(EventKind.READING_CANCELLED, "cancelled the double reading")
                broadcast.recheck_access(case_id=reading_log.case.pk)
        update_fields(log.case, status=Case.Status.IN_PROGRESS)
        log.append(EventKind.READING_CANCELLED, "cancelled the double reading")
