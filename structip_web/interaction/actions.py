"""Applying a user's action: validate it, solve outside the transaction, commit, and retry if the revision is stale."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any, Literal
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from pydantic import Field
from pydantic_core import to_jsonable_python

from structip_web.accounts.models import Role, User
from structip_web.cases.access import require_role
from structip_web.cases.models import Item
from structip_web.cases.storage import read_files
from structip_web.common.compiled_queries import CompiledGet
from structip_web.errors import ConflictError
from structip_web.interaction import state_cache, undo
from structip_web.interaction.event_kinds import UNDO_KINDS
from structip_web.interaction.event_log import StaleRevisionError, case_transaction
from structip_web.interaction.merge_patch import Json
from structip_web.interaction.models import Event
from structip_web.interaction.protocol import Accept, Action, Confirmation, Edit, State
from structip_web.interaction.registry import get_task

MAX_COMMIT_ATTEMPTS = 20


class Undo(Action):
    """Reverts your last action on the item, or reverts that undo. It skips actions that a colleague has overwritten."""

    type: Literal["undo", "redo"]
    target: UUID | None = Field(None, description="The id of the action to revert. If given, no other is reverted.")


@CompiledGet
def _get_action_event(action_id: UUID) -> QuerySet[Event]:
    return Event.objects.filter(action_id=action_id)


def apply_action(
    user: User, item_id: UUID, action_id: UUID, revision: int, action_data: Json, *, is_in_request: bool = False
) -> Event:
    """Apply an action that `user` made on `revision`, and return its event.

    Repeating an `action_id` applies nothing and returns the original event. If `is_in_request` is true, a slow action
    raises JobRequiredError.
    """
    for _ in range(MAX_COMMIT_ATTEMPTS):
        item = state_cache.get_cached_item(user, item_id)
        if existing_event := _get_action_event(action_id):
            if (existing_event.actor_id, existing_event.item_id) != (user.pk, item.pk):
                raise ConflictError(f"Action id {action_id} was already used for another item or by another user.")
            return existing_event
        try:
            return _try_action(user, item, action_id, revision, action_data, is_in_request)
        except StaleRevisionError:
            continue
    raise TimeoutError(f"Item {item_id} changed during each of {MAX_COMMIT_ATTEMPTS} attempts to apply an action.")


def get_state(item: Item) -> State:
    fields = (str(item.pk), item.evidence, item.feedback, item.hypothesis, partial(read_files, item))
    return State(*fields, solver_cache=item.solver_cache)


def _try_action(
    user: User, item: Item, action_id: UUID, revision: int, action_data: Json, is_in_request: bool
) -> Event:
    require_role(item.case.role, Role.ANNOTATOR)  # type: ignore[attr-defined]
    if item.trashed or item.status != Item.Status.READY:
        raise ConflictError(f"{item} is in the trash." if item.trashed else f"{item} has not been analysed.")
    task, state = get_task(item.case.task), get_state(item)
    is_undo = action_data.get("type") in UNDO_KINDS
    action: Action = Undo.model_validate(action_data) if is_undo else task.actions.validate_python(action_data)
    payload = action.model_dump(mode="json", exclude_none=True)

    if isinstance(action, Undo):
        payload["of"], edit = undo.build_reversal(user, item, action.type, action.target)
    else:
        concurrent_events = _get_concurrent_events(user, item, revision)
        _check_conflicts(concurrent_events, action.get_target_ids())
        if isinstance(action, Confirmation):
            _check_expected_answers(concurrent_events, item, action)
        edit = task.apply_action(replace(state, is_in_request=is_in_request), action)
        _check_conflicts(concurrent_events, edit.feedback)

    return commit_edit(user, item, action.type, edit, action_id=action_id, payload=payload)


def solve_edit(item: Item, edit: Edit) -> State:
    """Return the state of `item` after `edit`, with a new hypothesis."""
    edited_records = to_jsonable_python(edit.feedback)  # the types that a database round trip returns
    feedback = {entity_id: record for entity_id, record in (item.feedback | edited_records).items() if record}
    state = replace(get_state(item), feedback=feedback)
    return replace(state, hypothesis=get_task(item.case.task).solve(state))


def commit_edit(
    user: User | None, item: Item, kind: str, edit: Edit, solved_state: State | None = None, **event_fields: Any
) -> Event:
    """Log `edit` with `solved_state`, which defaults to its solution. Raise StaleRevisionError if `item` changed."""
    solved_state = solved_state or solve_edit(item, edit)
    feedback, hypothesis = solved_state.feedback, solved_state.hypothesis
    event_fields["edits"] = {
        entity_id: [item.feedback.get(entity_id), feedback.get(entity_id)] for entity_id in edit.feedback
    }
    event_fields["changes"] = _compute_answer_changes(item.hypothesis["things"], hypothesis["things"], edit)
    with case_transaction(user, item.case_id) as log:
        event = log.commit_revision(item, hypothesis, feedback, kind, edit.text, **event_fields)
        state = state_cache.CachedState(item.revision + 1, item.evidence, feedback, hypothesis, item.solver_cache)
        transaction.on_commit(partial(state_cache.cache_state, item.pk, state))
    return event


def _get_concurrent_events(user: User, item: Item, revision: int) -> list[Event]:
    """Return the other users' actions on `item` after `revision`, latest first."""
    if revision >= item.revision:
        return []
    events = item.events.filter(revision__gt=revision, actor__isnull=False).exclude(actor=user)
    return list(events.select_related("actor").defer("patch", "payload").order_by("-revision"))


def _check_conflicts(concurrent_events: list[Event], entity_ids: Collection[str]) -> None:
    """Raise ConflictError if one of `concurrent_events` edited one of `entity_ids`."""
    for event in concurrent_events:
        if not event.edits.keys().isdisjoint(entity_ids):
            raise ConflictError(f"{event.actor} changed the same thing first, and {event.text}.")


def _check_expected_answers(concurrent_events: list[Event], item: Item, action: Confirmation) -> None:
    """Raise ConflictError if the answers in `action.seen` differ from the current ones."""
    answers = {entity_id: entity["answer"] for entity_id, entity in item.hypothesis["things"].items()}
    is_unchanged = action.seen == answers if isinstance(action, Accept) else action.seen.items() <= answers.items()
    if not is_unchanged:
        cause = f" when {concurrent_events[0].actor} {concurrent_events[0].text}" if concurrent_events else ""
        raise ConflictError(f"What was on your screen changed{cause}. Look again, then confirm.")


def _compute_answer_changes(old_entities: Json, new_entities: Json, edit: Edit) -> list[Json]:
    changes = []
    for entity_id in old_entities.keys() | new_entities.keys():
        old_entity, new_entity = old_entities.get(entity_id, {}), new_entities.get(entity_id, {})
        if old_entity.get("answer") != new_entity.get("answer"):
            changes.append(
                {
                    "thing": entity_id,
                    "before": old_entity.get("answer"),
                    "after": new_entity.get("answer"),
                    "confidence": old_entity.get("confidence"),
                    "by_solver": entity_id not in edit.feedback,
                }
            )
    return sorted(changes, key=itemgetter("thing"))
