"""Decodes a cell's labels and rearrangements together, and decides which of its objects a person should check."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from structip_web.karyotype.assignment import Assignment, compute_assignments
from structip_web.karyotype.classes import CLASSES, LABELS, Label
from structip_web.karyotype.hypothesis import CellWarning
from structip_web.karyotype.rearrangements import RearrangementRecord
from structip_web.karyotype.structure.evidence import StructureEvidence
from structip_web.karyotype.structure.markers import weigh_extra_copies
from structip_web.karyotype.structure.priors import is_suspected_fusion
from structip_web.karyotype.structure.suggestions import suggest_rearrangements

MIN_SURE_CONFIDENCE = 0.9
MIN_WARNING_PROBABILITY = 0.005  # of being abnormal; it gives about 0.4 warnings in a normal validation cell
MIN_ARTEFACT_PROBABILITY = 0.95  # below it, few objects in validation cells need an edit
_IMPROBABLE_SCORE = -30.0


@dataclass(frozen=True)
class Feedback:
    """What users have said about a cell's objects, by index."""

    locked: Mapping[int, Label] = field(default_factory=dict)
    records: Collection[RearrangementRecord] = ()
    normal_indices: Collection[int] = ()  # not rearranged
    reviewed_indices: Collection[int] = ()  # confirmed while a warning was shown
    overrides: Mapping[int, Label] = field(default_factory=dict)  # labels that do not constrain the others


class Interpretation(NamedTuple):
    assignment: Assignment
    abnormal_probability: float
    warning: CellWarning | None
    needs_review: bool


def interpret_cell(
    scores: Sequence[Sequence[float]] | np.ndarray,
    structures: Sequence[StructureEvidence | None],
    exclusive_pairs: Sequence[tuple[int, int]],
    feedback: Feedback,
    *,
    alternative_count: int,
    sheet_labels: Sequence[Label] = (),
    floor_to_percent: bool = False,
) -> list[Interpretation]:
    """Interpret each row of `scores`. `compute_assignments` describes the other parameters."""
    score_matrix = np.array(scores).reshape(-1, len(LABELS))
    for index in feedback.normal_indices:
        if structure := structures[index]:
            has_parts = any(index in pair for pair in exclusive_pairs) and is_suspected_fusion(structure)
            score_matrix[index] = _get_normal_scores(structure, 0.0 if has_parts else score_matrix[index, -1])

    assign = partial(
        compute_assignments,
        score_matrix,
        exclusive_pairs,
        feedback.locked,
        overrides=feedback.overrides,
        sheet_labels=sheet_labels,
        alternative_count=alternative_count,
        floor_to_percent=floor_to_percent,
    )
    assignments = assign(records=feedback.records)
    fixed_indices = {*feedback.locked, *feedback.overrides, *compress(range(len(assignments)), sheet_labels)}
    settled_indices = fixed_indices.union(feedback.normal_indices, *(record.indices for record in feedback.records))
    if new_scores := weigh_extra_copies(
        score_matrix, structures, [each.label for each in assignments], settled_indices
    ):
        score_matrix[list(new_scores)] = list(new_scores.values())
        assignments = assign(records=feedback.records)
    records = {each.rearrangement for each in assignments if each.rearrangement}
    labels, confidences = [each.label for each in assignments], [each.confidence for each in assignments]
    suggestions, probabilities = suggest_rearrangements(
        structures, labels, confidences, records, feedback.normal_indices, fixed_indices
    )
    if suggestions:
        # A suggestion fixes its products' labels, which would hide that their bands alone prefer another class.
        assignments = [
            second._replace(flagged=first.flagged or _is_overruled(second, structure))
            if second.rearrangement
            else second
            for first, second, structure in zip(
                assignments, assign(records=[*feedback.records, *suggestions]), structures, strict=True
            )
        ]

    # Locked labels keep a fusion's parts apart, so they carry its warning.
    part_indices = {
        part
        for pair in exclusive_pairs
        for whole, part in (pair, pair[::-1])
        if assignments[whole].label is None
        and whole not in feedback.locked
        and score_matrix[whole, -1] < min(score_matrix[part, -1], -1)
        and (structure := structures[whole])
        and is_suspected_fusion(structure)
    }
    interpretations = []
    for index, (assignment, structure) in enumerate(zip(assignments, structures, strict=True)):
        warning: CellWarning | None = None
        if structure and assignment.label and not assignment.rearrangement:
            is_settled = index in feedback.normal_indices or index in feedback.reviewed_indices
            if not is_settled and (probabilities[index] > MIN_WARNING_PROBABILITY or index in part_indices):
                warning = "structure"
            elif not assignment.locked and structure.artefact_probability >= MIN_ARTEFACT_PROBABILITY:
                warning = "outline"
        is_uncertain = not assignment.locked and (assignment.flagged or assignment.confidence < MIN_SURE_CONFIDENCE)
        is_suggested = assignment.rearrangement is not None and not assignment.rearrangement.confirmed
        needs_review = is_uncertain or is_suggested or warning is not None
        interpretations.append(Interpretation(assignment, probabilities.item(index), warning, needs_review))
    return interpretations


def _is_overruled(assignment: Assignment, structure: StructureEvidence | None) -> bool:
    """Return whether the object would get another class if it were a normal chromosome."""
    return bool(structure and not assignment.locked and CLASSES[np.argmax(structure.class_scores)] != assignment.label)


def _get_normal_scores(structure: StructureEvidence, discard_score: float) -> np.ndarray:
    """Return label scores that exclude any abnormality, given `discard_score`, the log-probability of debris."""
    scores = np.full(len(LABELS), _IMPROBABLE_SCORE)
    scores[: len(CLASSES)] = np.log(max(-np.expm1(discard_score), 1e-9)) + np.array(structure.class_scores)
    scores[-1] = discard_score
    return scores
