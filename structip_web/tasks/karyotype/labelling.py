"""The edits that do not need the image: labels, display settings, notes and counts."""

from collections.abc import Collection, Mapping

from structip_web.errors import InputError
from structip_web.interaction.merge_patch import Json, apply_patch
from structip_web.interaction.protocol import Accept, Edit, State
from structip_web.karyotype.hypothesis import DISCARDED
from structip_web.karyotype.solving import COUNT_RECORD_ID, EMPTY_CELL_RECORD_ID, is_record_complete
from structip_web.tasks.karyotype.actions import (
    CellAdjust,
    CellAnnotate,
    CellCount,
    CellLabel,
    CellSwap,
    CellUnlock,
    LabellingAction,
)

ADJUSTMENT_VERBS = {  # the first field that an action sets gives the event's verb
    "angle": "turned",
    "centromere": "moved the centromere of",
    "contrast": "changed the contrast of",
    "brightness": "changed the brightness of",
}


def assign_labels(state: State, action: LabellingAction) -> Edit:
    """Lock the answers that `action` confirms or corrects. Unless `resolve` is false, overrides become labels too."""
    entities = state.hypothesis["things"]
    if not entities:
        return Edit("accepted that there are no chromosomes", {EMPTY_CELL_RECORD_ID: {"accepted": True}})
    text, corrected_answers = _describe_correction(state, action)
    other_ids = action.seen.keys() - corrected_answers.keys() if corrected_answers else ()
    if confirmed_ids := [entity_id for entity_id in other_ids if not entities[entity_id]["locked"]]:
        text += f", confirming {describe_chromosomes(state, confirmed_ids)}"
    answers = action.seen | corrected_answers
    changes: dict[str, Json]
    if not isinstance(action, Accept) and not action.resolve:
        changes = {entity_id: {"override": answer} for entity_id, answer in answers.items()}
    else:
        overrides = {key: record["override"] for key, record in state.feedback.items() if "override" in record}
        changes = {key: {"label": answer, "override": None} for key, answer in (overrides | answers).items()}
    # Confirming a chromosome as it is shown settles its warning. Moving it to another class does not.
    for entity_id, answer in answers.items():
        if entities[entity_id].get("warning") == "structure" and answer == entities[entity_id]["answer"]:
            changes[entity_id]["reviewed"] = True
    return build_edit(state, text, changes)


def _describe_correction(state: State, action: LabellingAction) -> tuple[str, dict[str, str]]:
    """Return the event text for `action`, and the answers that it assigns besides those in `action.seen`."""
    entities = state.hypothesis["things"]
    match action:
        case Accept():
            return f"accepted {state.hypothesis['summary']['headline']}", {}
        case CellSwap(chromosomes=[first_id, second_id]):
            answers = {first_id: entities[second_id]["answer"], second_id: entities[first_id]["answer"]}
            if answers[first_id] == answers[second_id]:
                raise InputError("Choose two chromosomes of different classes to swap.")
            first_name, second_name = describe_chromosomes(state, [first_id]), describe_chromosomes(state, [second_id])
            return f"swapped {first_name} with {second_name}", answers
        case CellLabel(chromosome=entity_id, label=answer):
            name = describe_chromosomes(state, [entity_id])
            if answer == entities[entity_id]["answer"]:
                return f"confirmed {name}", {entity_id: answer}
            return f"discarded {name}" if answer == DISCARDED else f"moved {name} to {answer}", {entity_id: answer}
    return f"confirmed {describe_chromosomes(state, action.seen)}", {}


def unlock_chromosomes(state: State, action: CellUnlock) -> Edit:
    text = f"unlocked {describe_chromosomes(state, action.chromosomes)}"
    change = {"label": None, "override": None, "reviewed": None}
    return build_edit(state, text, dict.fromkeys(action.chromosomes, change))


def adjust_display(state: State, action: CellAdjust) -> Edit:
    change = action.model_dump(mode="json", exclude={"type", "chromosomes"}, exclude_none=True)
    if not change:
        raise InputError("The adjustment changes nothing.")
    default_verb = "straightened" if action.straight else "unstraightened"
    verb = next((ADJUSTMENT_VERBS[name] for name in ADJUSTMENT_VERBS if name in change), default_verb)
    text = f"{verb} {describe_chromosomes(state, action.chromosomes)}"
    return build_edit(state, text, dict.fromkeys(action.chromosomes, change))


def replace_notes(state: State, action: CellAnnotate) -> Edit:
    notes = [note.model_dump(mode="json", exclude_none=True) for note in action.notes]
    text = f"changed the notes on {describe_chromosomes(state, action.get_target_ids())}"
    return build_edit(state, text, {action.chromosome: {"notes": notes or None}})


def replace_count_marks(state: State, action: CellCount) -> Edit:
    if not action.marks:
        return Edit("cleared the count", {COUNT_RECORD_ID: None})
    return Edit(f"counted {len(action.marks)} by clicking", {COUNT_RECORD_ID: {"marks": action.marks}})


def describe_chromosomes(state: State, entity_ids: Collection[str]) -> str:
    """Return a phrase for `entity_ids`, such as "object 12 (7)" or "3 chromosomes"."""
    entities = [state.hypothesis["things"][entity_id] for entity_id in set(entity_ids)]
    return f"{entities[0]['name']} ({entities[0]['answer']})" if len(entities) == 1 else f"{len(entities)} chromosomes"


def build_edit(state: State, text: str, changes: Mapping[str, Json]) -> Edit:
    """Merge `changes` into the feedback. Unchanged records are omitted, so that they cannot cause a conflict.

    A rearrangement that is left incomplete is removed from every product, so that no later label can restore it.
    """
    feedback = dict(state.feedback)
    for entity_id, change in changes.items():
        answer = state.hypothesis["things"].get(entity_id, {}).get("answer")
        is_moved = (change.get("label") or change.get("override") or answer) != answer
        feedback[entity_id] = apply_patch(feedback.get(entity_id, {}), change | {"order": None} if is_moved else change)
    for entity_id, record in list(feedback.items()):
        rearrangement = record.get("rearrangement")
        if (
            rearrangement
            and changes.keys() & rearrangement["chromosomes"]
            and not is_record_complete(rearrangement, feedback)
        ):
            feedback[entity_id] = apply_patch(record, {"rearrangement": None})
    return Edit(text, {key: record for key, record in feedback.items() if record != state.feedback.get(key, {})})
