"""Undo and redo, derived from the event log. Each user has separate stacks for each item."""

from typing import cast
from uuid import UUID

from django.db.models import QuerySet

from structip_web.accounts.models import User
from structip_web.cases.models import Item
from structip_web.common.compiled_queries import CompiledGet
from structip_web.errors import ConflictError
from structip_web.interaction.event_kinds import UNDO_KINDS, EventKind
from structip_web.interaction.merge_patch import Json
from structip_web.interaction.models import Event
from structip_web.interaction.protocol import Edit


@CompiledGet
def get_revision_event(item_id: UUID, revision: int) -> QuerySet[Event]:
    return Event.objects.filter(item=item_id, revision=revision).defer("patch")


@CompiledGet
def _get_latest_action(user_id: int, item_id: UUID) -> QuerySet[Event]:
    events = Event.objects.filter(item=item_id, actor=user_id, revision__isnull=False)
    return events.defer("patch").order_by("-revision")[:1]


def _build_stacks(user: User, item: Item) -> tuple[dict[int, int], dict[int, int]]:
    """Return the actions that `user` can undo, and those that they can redo, oldest first.

    Each stack maps an action's revision to that of the event to revert: the action, or its latest undo or redo.
    """
    undo_stack: dict[int, int] = {}
    redo_stack: dict[int, int] = {}
    user_actions = item.events.filter(actor=user, revision__isnull=False).order_by("revision")
    for revision, kind, reversed_revision in user_actions.values_list("revision", "kind", "payload__of"):
        if kind in UNDO_KINDS:
            source, destination = (undo_stack, redo_stack) if kind == EventKind.UNDO else (redo_stack, undo_stack)
            del source[reversed_revision]
            destination[reversed_revision] = cast(int, revision)
        else:
            undo_stack[cast(int, revision)] = cast(int, revision)
            redo_stack.clear()
    return undo_stack, redo_stack


def _find_target_revision(item: Item, action_id: UUID) -> int | None:
    """Return the revision of the edit that action `action_id` made, undid or redid, or None if it was not applied."""
    event = item.events.filter(action_id=action_id).only("kind", "revision", "payload").first()
    if event is None:
        return None
    return cast(int, event.payload["of"]) if event.kind in UNDO_KINDS else event.revision


def _include_linked_ids(edits: Json, entity_ids: set[str]) -> set[str]:
    """Return `entity_ids`, and the ids in `edits` whose records name one of them, such as a point's partner."""
    while linked_ids := {
        entity_id
        for entity_id, records in edits.items()
        if entity_id not in entity_ids
        and any(
            isinstance(value, str) and value in entity_ids for record in records for value in (record or {}).values()
        )
    }:
        entity_ids = entity_ids | linked_ids
    return entity_ids


def _select_reversible_records(item: Item, action: Event, edits: Json, skipped_ids: set[str]) -> Json | None:
    """Return the records that revert `edits`, or None if that would overwrite a later change.

    The answers that `action` only confirmed are independent of each other, so those that changed later are omitted.
    """
    changed_ids = {
        entity_id
        for entity_id, (_, record) in edits.items()
        if entity_id in skipped_ids or item.feedback.get(entity_id) != record
    }
    retained_ids = _include_linked_ids(edits, changed_ids)
    records = {entity_id: record for entity_id, (record, _) in edits.items() if entity_id not in retained_ids}
    if not retained_ids:
        return records
    corrected_ids = {change["thing"] for change in action.changes if not change["by_solver"]}
    return records if records and "seen" in action.payload and retained_ids.isdisjoint(corrected_ids) else None


def _build_edit(action: Event, records: Json, *, is_undo: bool) -> Edit:
    suffix = "" if len(records) == len(action.edits) else ", except where it had since been changed"
    return Edit(f"{'undid' if is_undo else 'redid'} “{action.text}”{suffix}", records)


def build_reversal(user: User, item: Item, direction: str, target: UUID | None = None) -> tuple[int, Edit]:
    """Return the revision of the action to undo or redo, according to `direction`, and the edit that does so.

    That is the action with id `target`, or by default the latest one that would overwrite no colleague's change.
    """
    is_undo = direction == EventKind.UNDO
    # Usually the latest action is the one to undo, and the stacks, which read the whole history, are not needed.
    latest = _get_latest_action(user.pk, item.pk) if is_undo else None
    if latest and latest.kind not in UNDO_KINDS and target in (None, latest.action_id):
        records = _select_reversible_records(item, latest, latest.edits, set())
        if records is not None:
            return cast(int, latest.revision), _build_edit(latest, records, is_undo=True)
    stack = _build_stacks(user, item)[0 if is_undo else 1]
    target_revision = target and _find_target_revision(item, target)
    if not stack or (target and target_revision not in stack):
        raise ConflictError(f"You have nothing to {direction} here.")

    skipped_ids: set[str] = set()  # reverting one of these entities would also revert a skipped action
    for revision, latest_revision in reversed(stack.items()):
        action = cast(Event, get_revision_event(item.pk, revision))
        edits = cast(Event, get_revision_event(item.pk, latest_revision)).edits
        records = _select_reversible_records(item, action, edits, skipped_ids)
        if records is not None and (not target or revision == target_revision):
            return revision, _build_edit(action, records, is_undo=is_undo)
        skipped_ids.update(edits)
        if revision == target_revision:
            break

    later_events = item.events.filter(revision__gt=min(stack), actor__isnull=False).exclude(actor=user)
    conflicting_events = (event for event in later_events.order_by("-revision") if skipped_ids & event.edits.keys())
    conflicting_event = next(conflicting_events, None)
    cause = f"{conflicting_event.actor} has since {conflicting_event.text}" if conflicting_event else "it has changed"
    raise ConflictError(f"You cannot {direction} that: {cause}.")
