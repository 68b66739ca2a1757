"""The edits that add, remove or reshape objects. The library segments each new outline from the cell's picture."""

import math
from collections.abc import Iterable
from dataclasses import replace
from uuid import uuid4

import cv2
import numpy as np

from structip_web.errors import InputError
from structip_web.imaging import read_image
from structip_web.interaction.merge_patch import Json
from structip_web.interaction.protocol import Edit, State
from structip_web.karyotype.cell import Cell, Finding
from structip_web.karyotype.hypothesis import DISCARDED
from structip_web.karyotype.solving import get_current_findings
from structip_web.karyotype.vision import editing
from structip_web.karyotype.vision.networks import load_models
from structip_web.karyotype.vision.rechecking import check_structure
from structip_web.tasks.karyotype.actions import CellAdd, CellDivide, CellJoin, CellRedraw, CellRetouch, OutliningAction
from structip_web.tasks.karyotype.labelling import describe_chromosomes

USER_ERROR_PROBABILITY = 1e-6  # that a user misjudges whether an object is a chromosome
MAX_PIXELS_IN_REQUEST = 6_000_000  # the picture is enlarged to the size of the upload


def edit_outlines(state: State, action: OutliningAction) -> Edit:
    findings = load_findings(state)
    cell, target_ids = _load_cell(state, findings), list(dict.fromkeys(action.get_target_ids()))
    target_names = " and ".join(describe_chromosomes(state, [entity_id]) for entity_id in target_ids)
    match action:
        case CellAdd() | CellRedraw():
            added = editing.add_finding(cell, action.stroke)
            new_findings = [_set_debris_score(finding, is_chromosome=True) for finding in added]
            text = f"redrew {target_names}" if target_ids else f"added {new_findings[0].name}"
        case CellJoin():
            joined = editing.join_findings(cell, [findings[entity_id] for entity_id in target_ids])
            new_findings = [_set_debris_score(finding, is_chromosome=True) for finding in joined]
            text = f"joined {target_names}"
        case CellDivide(type="split"):
            new_findings = editing.split_finding(cell, findings[action.chromosome], action.stroke)
            text = f"split {target_names}"
        case CellDivide():
            separated, *remainders = editing.separate_crossing(cell, findings[action.chromosome], action.stroke)
            new_findings = [_set_debris_score(separated, is_chromosome=True), *remainders]
            text = f"separated {target_names}"
        case CellRetouch(chromosome=entity_id):
            is_erasing = action.type == "erase"
            (retouched,) = editing.retouch_finding(cell, findings[entity_id], action.stroke, action.radius, is_erasing)
            record = {**state.feedback.get(entity_id, {}), "finding": retouched.model_dump(mode="json")}
            record.pop("proposed", None)
            return Edit(f"retouched {target_names}", {entity_id: record})
    return _replace_objects(state, text, target_ids, new_findings)


def add_structure_evidence(state: State) -> Edit:
    """Replace each finding by one with the band mapper's evidence, and add any derivative that was cut in two."""
    if state.hypothesis.get("structure_checked"):
        raise InputError("This cell has already been checked for structure.")
    if state.hypothesis.get("band_warning"):
        raise InputError("Only G and Q bands can be checked for structure.")
    findings = load_findings(state)
    cell = replace(_load_cell(state, findings), findings=tuple(findings.values()))
    checked_findings, derivatives = check_structure(cell, may_join=state.evidence["image"]["kind"] == "spread")
    records = {
        entity_id: {**state.feedback.get(entity_id, {}), "finding": finding.model_dump(mode="json")}
        for entity_id, finding in zip(findings, checked_findings, strict=True)
    }
    records |= {uuid4().hex[:8]: {"finding": finding.model_dump(mode="json")} for finding in derivatives}
    return Edit(f"checked the cell for structure with model {load_models().version}", records)


def load_findings(state: State) -> dict[str, Finding]:
    stored_findings = get_current_findings(state.evidence, state.feedback)
    return {entity_id: Finding(**fields) for entity_id, fields in stored_findings.items()}


def build_deletions(state: State, entity_ids: Iterable[str]) -> dict[str, Json | None]:
    """Return the records that delete `entity_ids`. An object of the evidence can only be marked as deleted."""
    return {entity_id: {"gone": True} if entity_id in state.evidence["findings"] else None for entity_id in entity_ids}


def _load_cell(state: State, findings: dict[str, Finding]) -> Cell:
    """Build a Cell from the stored picture, which the user drew on and which loads much faster than the upload."""
    metadata, (picture,) = state.evidence["image"], state.read_files("picture")
    if math.prod(metadata["size"]) > MAX_PIXELS_IN_REQUEST:
        state.require_job()
    entities = state.hypothesis["things"]
    displayed_findings = tuple(
        _set_debris_score(finding, is_chromosome=entities[entity_id]["answer"] != DISCARDED)
        for entity_id, finding in findings.items()
    )
    grey = np.atleast_3d(read_image(picture))[..., 0]  # WebP has no grey mode
    image, band_warning = cv2.resize(grey, metadata["size"]), state.hypothesis.get("band_warning")
    return Cell(image, metadata["banding"], "", displayed_findings, band_warning=band_warning)


def _set_debris_score(finding: Finding, *, is_chromosome: bool) -> Finding:
    """Set the last score, that of debris, according to `is_chromosome`. The class scores keep their ratios."""
    debris_probability = USER_ERROR_PROBABILITY if is_chromosome else 1 - USER_ERROR_PROBABILITY
    class_scores = np.array(finding.scores[:-1])
    normalized_scores = class_scores - np.logaddexp.reduce(class_scores)
    scores = np.r_[normalized_scores + math.log1p(-debris_probability), math.log(debris_probability)]
    return finding.model_copy(update={"scores": tuple(scores.round(3).tolist())})


def _replace_objects(state: State, text: str, old_ids: list[str], new_findings: list[Finding]) -> Edit:
    """Return an edit that replaces `old_ids` with `new_findings`, and moves each note to the nearest new object.

    New ids are random, so that an id is never reused for a different object after an undo.
    """
    records: list[Json] = [{"finding": finding.model_dump(mode="json")} for finding in new_findings]
    for entity in (state.hypothesis["things"][entity_id] for entity_id in old_ids):
        for note in entity.get("notes", ()):
            position = note.get("at", entity["centromere"])
            distances = [min(math.dist(position, point) for point in finding.axis) for finding in new_findings]
            records[distances.index(min(distances))].setdefault("notes", []).append(note)
    return Edit(text, build_deletions(state, old_ids) | {uuid4().hex[:8]: record for record in records})
