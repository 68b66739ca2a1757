"""The change that each action makes to a specimen's feedback."""

import numpy as np

from structip_web.errors import ConflictError, InputError
from structip_web.interaction.merge_patch import Json
from structip_web.interaction.protocol import Accept, Edit, State
from structip_web.matching.collection.transfer import MAX_LANDMARK_COUNT
from structip_web.matching.formats.records import sanitize_name
from structip_web.tasks.matching.collection.actions import (
    AnySpecimenAction,
    SpecimenDescribe,
    SpecimenMarkMissing,
    SpecimenPlace,
    SpecimenRename,
)
from structip_web.tasks.matching.collection.hypothesis import UNPLACED
from structip_web.tasks.matching.collection.records import (
    ACCEPTED_KEY,
    FIELDS_KEY,
    LABEL_KEY_PREFIX,
    LANDMARK_PREFIX,
    SharedState,
    compute_acceptance,
    count_landmarks,
)
from structip_web.tasks.matching.collection.solving import format_point_name
from structip_web.tasks.matching.collection.uploads import get_image_info


def build_edit(state: State, action: AnySpecimenAction) -> Edit:
    entities = state.hypothesis["things"]
    if isinstance(action, Accept):
        return _accept_answers(state)
    if isinstance(action, SpecimenDescribe):
        return _change_fields(state, action)
    point_id = action.landmark
    if point_id not in entities:
        if point_id[0] != LANDMARK_PREFIX or not isinstance(action, SpecimenPlace | SpecimenMarkMissing):
            raise ConflictError(f"This specimen has no {format_point_name(point_id)}.")
        if count_landmarks([point_id]) > MAX_LANDMARK_COUNT:
            raise InputError(f"landmark is {point_id}, but a specimen has at most {MAX_LANDMARK_COUNT} landmarks.")
    name = entities[point_id]["name"] if point_id in entities else format_point_name(point_id)
    match action:
        case SpecimenPlace(at=(x, y)):
            if not (image := get_image_info(state.evidence)).contains_points(np.array([action.at])).all():
                raise InputError(f"at is ({x:g}, {y:g}), which is outside the {image.width} x {image.height} image.")
            old_position = entities.get(point_id, {}).get("at")
            verb = "placed" if not old_position else "confirmed" if old_position == [x, y] else "moved"
            return Edit(f"{verb} {name}", {point_id: {"at": [x, y]}})
        case SpecimenMarkMissing():
            return Edit(f"marked {name} as missing", {point_id: {"missing": True}})
        case SpecimenRename():
            return _rename_landmark(state, point_id, sanitize_name(action.label))
    return Edit(f"cleared {name}", {point_id: None})


def _accept_answers(state: State) -> Edit:
    entities = state.hypothesis["things"]
    if not entities:
        raise ConflictError("There is no landmark to accept. Place one first.")
    if unplaced_names := [entity["name"] for entity in entities.values() if entity["answer"] == UNPLACED]:
        raise ConflictError(f"First place {unplaced_names[0]}, or mark it as missing.")
    records: Json = {point_id: {"at": entity["at"]} for point_id, entity in entities.items() if not entity["locked"]}
    return Edit("accepted all landmarks", records | {ACCEPTED_KEY: compute_acceptance(state.feedback | records)})


def _rename_landmark(state: State, point_id: str, label: str) -> Edit:
    records = SharedState.load(state.id).get_label_records()
    for other_id, record in records.items():
        if label and other_id != point_id and record["label"] == label:
            raise ConflictError(f"“{label}” is already the name of {format_point_name(other_id)}.")
    version = records.get(point_id, {}).get("version", 0) + 1
    name = format_point_name(point_id)
    text = f"named {name} “{label}”" if label else f"removed the name of {name}"
    return Edit(text, {LABEL_KEY_PREFIX + point_id: {"label": label, "version": version}})


def _change_fields(state: State, action: SpecimenDescribe) -> Edit:
    changes = {}
    if identifier := sanitize_name(action.identifier or ""):
        changes["ID"] = identifier
    if action.scale is not None:
        changes["SCALE"] = np.format_float_positional(action.scale, trim="-") if action.scale else ""
    if not changes:
        raise InputError("Give an identifier that is not blank, or a scale.")
    text = " and ".join(f"set {key} to {value}" if value else f"removed {key}" for key, value in changes.items())
    return Edit(text, {FIELDS_KEY: state.feedback.get(FIELDS_KEY, {}) | changes})
