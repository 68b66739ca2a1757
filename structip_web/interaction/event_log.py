"""The only write path. Views, commands and jobs change a case only inside `case_transaction`."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import UUID

from django.db import connection, transaction
from django.db.models import QuerySet
from django.dispatch import Signal
from django.http import Http404
from django.utils import timezone

from structip_web.accounts.models import Role, User
from structip_web.cases.access import CASE_NOT_FOUND_MESSAGE, get_case
from structip_web.cases.models import OPEN_STATUSES, Case, Item
from structip_web.common.compiled_queries import CompiledGet
from structip_web.common.row_writes import insert_row, update_rows
from structip_web.common.transactions import queued_transaction
from structip_web.errors import ConflictError
from structip_web.interaction import hash_chain, push
from structip_web.interaction.merge_patch import Json, compute_patch
from structip_web.interaction.models import Event

# Sent inside the transaction, with `event` and `case`, for tables that are derived from the log.
event_appended = Signal()


class StaleRevisionError(Exception):
    """The item changed while its next hypothesis was being solved."""


@CompiledGet
def _lock_case(case_id: UUID) -> QuerySet[Case]:
    return Case.objects.select_for_update(no_key=True).filter(pk=case_id)


@dataclass(frozen=True)
class EventLog:
    """A case's event log, open for writing by `actor`. The `case` row is current and locked."""

    case: Case
    actor: User | None

    def append(self, kind: str, text: str, payload: Json | None = None, **event_fields: Any) -> Event:
        """Save the case's next event, and broadcast it after the commit. `text` follows the actor's name."""
        case = self.case
        event = Event(case=case, number=case.revision + 1, actor=self.actor, kind=str(kind), text=text, **event_fields)
        event.created, event.payload = timezone.now(), payload or {}
        event.digest = hash_chain.compute_content_digest(event)
        event.seal = hash_chain.compute_event_hmac(event, case.seal)
        insert_row(event)
        case.revision, case.seal, case.updated = event.number, event.seal, event.created
        update_rows(Case, {"id": case.pk}, {"revision": case.revision, "seal": case.seal, "updated": case.updated})
        event_appended.send(Event, event=event, case=case)
        transaction.on_commit(partial(push.broadcast_event, event))
        return event

    def commit_revision(
        self,
        item: Item,
        hypothesis: Json,
        feedback: Json,
        kind: str,
        text: str,
        *,
        item_fields: Json | None = None,
        **event_fields: Any,
    ) -> Event:
        """Save `hypothesis` and `feedback` as the next revision of `item`, and append its event.

        `item_fields` holds new values for the item's other fields. Raise StaleRevisionError if the stored item has
        changed since `item` was read.
        """
        fields = {
            "hypothesis": hypothesis,
            "summary": hypothesis["summary"],
            "feedback": feedback,
            **(item_fields or {}),
        }
        unchanged_item = {"id": item.pk, "revision": item.revision, "trashed": item.trashed}
        if not update_rows(Item, unchanged_item, {"revision": item.revision + 1, **fields}):
            raise StaleRevisionError
        model, patch = fields.get("model", item.model), compute_patch(item.hypothesis, hypothesis)
        return self.append(kind, text, item=item, revision=item.revision + 1, model=model, patch=patch, **event_fields)


@contextmanager
def case_transaction(
    actor: User | None,
    case_id: UUID,
    role: Role = Role.ANNOTATOR,
    *,
    statuses: Collection[str] = OPEN_STATUSES,
    allow_trashed: bool = False,
) -> Iterator[EventLog]:
    """Lock the case, authorise `actor` and yield the log, in one transaction. `actor` is None for the system.

    Raise ConflictError if the case's status is not in `statuses`, or if it is trashed and `allow_trashed` is false. The
    lock serialises the writers to a case, so do slow work before entering.
    """
    with queued_transaction():
        # SQLite's transaction has already locked the whole database.
        case = _lock_case(case_id) if not actor or connection.features.has_select_for_update else None
        if actor:  # after locking, because a query that waits for a lock does not see other rows changed meanwhile
            case = get_case(actor, case_id, role)
        if not case:
            raise Http404(CASE_NOT_FOUND_MESSAGE)
        if case.trashed and not allow_trashed:
            raise ConflictError("This case is in the trash.")
        if case.status not in statuses:
            raise ConflictError(f"That cannot be done while the case is {case.get_status_display().lower()}.")
        yield EventLog(case, actor)
