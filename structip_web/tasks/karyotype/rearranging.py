"""The edits that record or reject a rearrangement, and that order homologues."""

from structip_web.errors import InputError
from structip_web.interaction.merge_patch import Json
from structip_web.interaction.protocol import Edit, State
from structip_web.karyotype.classes import MARKER
from structip_web.karyotype.rearrangements import build_record
from structip_web.karyotype.solving import get_current_findings
from structip_web.tasks.karyotype.actions import CellRearrange, CellReject, CellReorder
from structip_web.tasks.karyotype.labelling import build_edit, describe_chromosomes


def record_rearrangement(state: State, action: CellRearrange) -> Edit:
    findings, entities = get_current_findings(state.evidence, state.feedback), state.hypothesis["things"]
    target_ids = list(dict.fromkeys(action.chromosomes))
    record = build_record(
        action.iscn,
        [target_ids.index(entity_id) for entity_id in action.chromosomes],
        [findings[entity_id]["scores"] for entity_id in target_ids],
        dict(enumerate(entities[entity_id]["answer"] for entity_id in target_ids)),
    )
    product_ids = [target_ids[index] for index in record.indices]
    stored_record = {"iscn": record.iscn, "chromosomes": product_ids}
    changes: dict[str, Json] = {
        entity_id: {"label": product.label, "override": None, "normal": None, "rearrangement": stored_record}
        for entity_id, product in zip(product_ids, record.products, strict=True)
    }
    is_suggested = entities[product_ids[0]].get("rearrangement", {}).items() >= stored_record.items()
    return build_edit(state, f"{'confirmed' if is_suggested else 'recorded'} {record.iscn}", changes)


def reject_rearrangement(state: State, action: CellReject) -> Edit:
    all_entities = state.hypothesis["things"]
    entities = {
        product_id: all_entities[product_id]
        for entity_id in action.chromosomes
        for product_id in all_entities[entity_id].get("rearrangement", {}).get("chromosomes", [entity_id])
    }
    changes: dict[str, Json] = {
        entity_id: {"normal": True, "rearrangement": None}
        | ({"label": None, "override": None} if entity["answer"] == MARKER else {})
        for entity_id, entity in entities.items()
    }
    names = dict.fromkeys(entity["rearrangement"]["iscn"] for entity in entities.values() if "rearrangement" in entity)
    text = f"rejected {' and '.join(names)}" if names else f"marked {describe_chromosomes(state, entities)} as normal"
    return build_edit(state, text, changes)


def reorder_homologues(state: State, action: CellReorder) -> Edit:
    answers = {state.hypothesis["things"][entity_id]["answer"] for entity_id in action.chromosomes}
    if len(answers) > 1 or len(set(action.chromosomes)) < len(action.chromosomes):
        raise InputError("Choose different chromosomes of one class to reorder.")
    changes = {entity_id: {"order": index} for index, entity_id in enumerate(action.chromosomes)}
    return build_edit(state, f"reordered the chromosomes of class {answers.pop()}", changes)
