"""Comparing two readings, and resolving the discrepancies between them and the case."""

from collections.abc import Iterator
from dataclasses import dataclass
from uuid import UUID

from structip_web.accounts.models import Role, User
from structip_web.cases.access import get_item
from structip_web.cases.models import Case, Item
from structip_web.errors import ConflictError, InputError
from structip_web.interaction.actions import commit_edit, get_state
from structip_web.interaction.event_kinds import ADJUDICATION_KINDS, UNDO_KINDS, EventKind
from structip_web.interaction.event_log import StaleRevisionError, case_transaction
from structip_web.interaction.merge_patch import Json
from structip_web.interaction.protocol import Edit
from structip_web.interaction.registry import get_task
from structip_web.workflow.double_reading import readings
from structip_web.workflow.double_reading.entity_alignment import AlignedHypothesis, align_hypotheses, get_references


# The fields of these three classes are named as in the API.
@dataclass(frozen=True)
class ReaderAnswer:
    id: str | None
    answer: str | None  # None if the entity does not exist
    text: str
    possible: bool


@dataclass(frozen=True)
class Difference:
    thing: str
    name: str
    opinions: list[ReaderAnswer]  # one for each reader
    present: ReaderAnswer
    settled: bool


@dataclass(frozen=True)
class Comparison:
    item: Item
    copies: list[Item]
    things: int
    agreed: int
    differences: list[Difference]


def _align_with_readings(item: Item, copies: list[Item]) -> list[AlignedHypothesis]:
    """Align the hypotheses of `copies`, then that of `item`.

    The readings come first because they are immutable, which keeps the keys of recorded decisions stable.
    """
    return align_hypotheses(get_task(item.case.task), [source_item.hypothesis for source_item in (*copies, item)])


def _is_possible(hypotheses: list[AlignedHypothesis], entity_key: str, answer: str | None) -> bool:
    """Return whether the case has the entity and any partner that `answer` names or, for None, lacks the entity."""
    if (answer is None) == (entity_key in hypotheses[-1].entity_ids):
        return False
    if not hypotheses[-1].entity_ids.keys() >= set(get_references(answer)):
        return False
    has_partner = [answer in hypothesis.answer_keys.values() for hypothesis in hypotheses]
    return has_partner[-1] or not any(has_partner)


def _build_reader_answer(
    hypotheses: list[AlignedHypothesis], hypothesis: AlignedHypothesis, entity_key: str
) -> ReaderAnswer:
    answer = hypothesis.get_answer(entity_key)
    return ReaderAnswer(
        hypothesis.entity_ids.get(entity_key),
        answer,
        hypothesis.format_answer(entity_key),
        _is_possible(hypotheses, entity_key, answer),
    )


def _compare_item(item: Item, copies: list[Item], decisions: Json) -> Comparison:
    hypotheses = _align_with_readings(item, copies)
    names = {key: hypothesis.get_entity(key)["name"] for hypothesis in hypotheses for key in hypothesis.entity_ids}
    entity_count = agreed_count = 0
    differences = []
    for entity_key, name in sorted(names.items(), key=lambda entry: (len(entry[1]), entry[1], entry[0])):
        first_answer, second_answer, current_answer = (hypothesis.get_answer(entity_key) for hypothesis in hypotheses)
        if first_answer or second_answer:
            entity_count += 1
            agreed_count += first_answer == second_answer
        if not first_answer == second_answer == current_answer:
            is_settled = entity_key in decisions and decisions[entity_key] == current_answer  # a later edit reopens it
            answers = [_build_reader_answer(hypotheses, hypothesis, entity_key) for hypothesis in hypotheses]
            differences.append(Difference(entity_key, name, answers[:2], answers[2], is_settled))
    return Comparison(item, copies, entity_count, agreed_count, differences)


def get_decisions(case: Case) -> dict[UUID | None, Json]:
    """Return the answers that supervisors decided and have not undone, by item id and entity key."""
    events = list(
        case.events.filter(kind__in=[*ADJUDICATION_KINDS, *UNDO_KINDS]).order_by("number").defer("patch", "edits")
    )
    is_undone = {
        (event.item_id, event.payload.get("of")): event.kind == EventKind.UNDO
        for event in events
        if event.kind not in ADJUDICATION_KINDS
    }
    decisions: dict[UUID | None, Json] = {}
    for event in events:
        if not is_undone.get((event.item_id, event.revision)):
            decisions.setdefault(event.item_id, {}).update(event.payload.get("answers", {}))
    return decisions


def _get_item_copies(item: Item, finished_readings: list[Case]) -> list[Item]:
    copies = {
        item_copy.case_id: item_copy for item_copy in item.readings.filter(case__in=finished_readings).defer("evidence")
    }
    return [copies[reading.pk] for reading in finished_readings if reading.pk in copies]


def get_finished_readings(case: Case) -> list[Case]:
    return list(readings.get_readings(case).filter(blind=False))


def compare_readings(case: Case) -> Iterator[Comparison]:
    """Yield a comparison for each double-read item of `case`, once both readings are submitted."""
    if finished_readings := get_finished_readings(case):
        decisions = get_decisions(case)
        for item in case.items.filter(trashed=False).exclude(use=Item.Use.EXCLUDED).defer("evidence", "feedback"):
            if copies := _get_item_copies(item, finished_readings):
                yield _compare_item(item, copies, decisions.get(item.pk, {}))


def _get_item_to_adjudicate(user: User, item_id: UUID) -> tuple[Item, list[Item]]:
    item = get_item(user, item_id, Role.SUPERVISOR)
    finished_readings = get_finished_readings(item.case)
    if item.trashed or not (copies := _get_item_copies(item, finished_readings)):
        raise ConflictError(f"{item} has no two readings to settle.")
    require_independent_user(user, item.case)
    return item, copies


def require_independent_user(user: User, case: Case) -> None:
    if any(reading.reader_id == user.pk for reading in get_finished_readings(case)) and not case.clinic.self_signing:
        raise ConflictError("You were one of the readers, so another supervisor must settle their differences.")


def _commit_decision(user: User, item: Item, kind: str, edit: Edit, payload: Json) -> None:
    try:
        commit_edit(user, item, kind, edit, payload=payload)
    except StaleRevisionError:
        raise ConflictError(f"{item} has just changed. Look again.") from None


def resolve_discrepancy(user: User, item_id: UUID, entity_key: str, answer: str | None) -> None:
    """Assign `answer` to the entity and solve again. None confirms that the case should not have the entity."""
    item, copies = _get_item_to_adjudicate(user, item_id)
    hypotheses, payload = _align_with_readings(item, copies), {"answers": {entity_key: answer}}
    if not any(entity_key in hypothesis.entity_ids for hypothesis in hypotheses):
        raise InputError(f"thing={entity_key!r} does not exist in {item} or in its readings.")
    if not _is_possible(hypotheses, entity_key, answer):
        raise InputError("That needs other objects than the case has. Take that whole reading, or edit it by hand.")
    if answer is None:
        with case_transaction(user, item.case_id, Role.SUPERVISOR) as log:
            log.append(EventKind.SETTLED, "settled a difference by leaving out a reader's object", payload, item=item)
        return
    task, state, current = get_task(item.case.task), get_state(item), hypotheses[-1]
    action_data = task.build_assignment_action(state, current.entity_ids[entity_key], current.localize_answer(answer))
    payload["answers"] |= dict.fromkeys(get_references(answer), answer)
    edit = task.apply_action(state, task.actions.validate_python(action_data))
    _commit_decision(
        user, item, EventKind.SETTLED, Edit(f"settled a difference, and {edit.text}", edit.feedback), payload
    )


def adopt_reading(user: User, item_id: UUID, reading_id: UUID) -> None:
    """Replace the item's feedback with that of one reading, which resolves every discrepancy. It can be undone."""
    item, copies = _get_item_to_adjudicate(user, item_id)
    if not (item_copy := next((candidate for candidate in copies if candidate.case_id == reading_id), None)):
        raise InputError("That is not one of this case's two readings.")
    records = {
        entity_id: item_copy.feedback.get(entity_id) for entity_id in item.feedback.keys() | item_copy.feedback.keys()
    }
    edited_records = {
        entity_id: record for entity_id, record in records.items() if record != item.feedback.get(entity_id)
    }
    differences = _compare_item(item, copies, {}).differences
    answers = {difference.thing: difference.opinions[copies.index(item_copy)].answer for difference in differences}
    edit = Edit(f"adopted the reading of {item_copy.case.reader}", edited_records)
    _commit_decision(user, item, EventKind.ADOPTED, edit, {"reading": str(reading_id), "answers": answers})
