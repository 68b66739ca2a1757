"""The pairs and the transform of a state, by point id: computed by the solver, or restored from an acceptance."""

from dataclasses import dataclass, field, replace
from typing import TypedDict

import numpy as np

from structip_web.imaging.calibration import format_physical_length
from structip_web.interaction.merge_patch import Json
from structip_web.matching import Hypothesis, Transform
from structip_web.matching.images.confidence import update_alignment_probability
from structip_web.matching.images.search import MAX_ANCHOR_ERROR_FRACTION
from structip_web.matching.transforms.fitting import Fit, fit_transform, get_min_anchor_count
from structip_web.tasks.matching.actions import NO_PARTNER
from structip_web.tasks.matching.imported_transform import get_imported_transform
from structip_web.tasks.matching.state import ACCEPTED_KEY, PointSetState

# A pair is an outlier if its error exceeds both of these thresholds.
OUTLIER_ERROR_FACTOR = 6  # times the median error
MIN_OUTLIER_ERROR_FRACTION = 0.005  # of the fixed side's diagonal
MAX_IMAGE_DIAGONAL_PIXELS = 3000  # for that fraction, which on a slide would hide an error of many cells
NOT_ALIGNED_HEADLINE = "Not aligned: place a pair"


class FitRecord(TypedDict):
    """The transform and everything that is displayed about it. An acceptance stores it, so the keys cannot change."""

    transform: Json | None
    headline: str
    errors: dict[str, float]
    outliers: list[str]
    fallback: str | None
    at_fault: list[str]


@dataclass(frozen=True)
class Solution:
    """The answer and its probability for each moving point, and the fit of the resulting pairs."""

    answers: dict[str, str]
    probabilities: dict[str, float]
    fit: FitRecord
    overruled_ids: set[str] = field(default_factory=set)
    next_id: str | None = None
    similarity: float = 1.0
    alignment_probability: float | None = None  # only for an alignment of detected points


def compute_solution(point_sets: PointSetState) -> Solution:
    """Return the accepted solution while the acceptance is valid, and otherwise the solver's."""
    # An acceptance in the first storage format has no fit.
    if point_sets.is_accepted and (accepted_fit := point_sets.feedback[ACCEPTED_KEY].get("fit")):
        answers = point_sets.user_assignments
        return Solution(answers, dict.fromkeys(answers, 1.0), accepted_fit)
    result = point_sets.run_solver(point_sets.initial_transform)
    pair_count = int((result.partner >= 0).sum()) if result.aligned else len(point_sets.anchors)
    imported_transform = get_imported_transform(point_sets, pair_count)
    if imported_transform or (not result.aligned and _has_enough_anchors(point_sets)):
        result = result if result.aligned else _keep_user_answers(point_sets, result)
        result = _replace_transform(point_sets, result, imported_transform)
    moving_ids, fixed_ids = point_sets.ids_by_side["moving"], point_sets.ids_by_side["fixed"]
    alignment_probability = _compute_alignment_probability(point_sets) if result.aligned else None
    if alignment_probability is not None:
        pair_probabilities = point_sets.coarse_alignment["pair_probabilities"]
        factors = [
            1
            if point_id in point_sets.user_assignments
            else alignment_probability * pair_probabilities.get(point_id, 1)
            for point_id in moving_ids
        ]
        result = result.scale_probabilities(np.array(factors))
    partner_ids = [fixed_ids[index] if index >= 0 else NO_PARTNER for index in result.partner.tolist()]
    probabilities = np.floor(result.probability * 100 + 1e-6) / 100
    return Solution(
        answers=dict(zip(moving_ids, partner_ids, strict=True)),
        probabilities=dict(zip(moving_ids, probabilities.tolist(), strict=True)),
        fit=_build_fit_record(point_sets, result, is_imported=imported_transform is not None),
        overruled_ids={moving_ids[index] for index in result.overruled},
        next_id=None if result.next_point is None else moving_ids[result.next_point],
        similarity=round(result.similarity, 4),
        alignment_probability=alignment_probability,
    )


def extract_fit_record(hypothesis: Json) -> FitRecord:
    """Return the fit that the serialised `hypothesis` displays."""
    entities = hypothesis["things"]
    return FitRecord(
        transform=hypothesis.get("transform"),
        headline=hypothesis["summary"]["headline"],
        errors={point_id: entity["error"] for point_id, entity in entities.items() if "error" in entity},
        outliers=sorted(point_id for point_id, entity in entities.items() if entity.get("far")),
        fallback=hypothesis.get("fallback"),
        at_fault=hypothesis["at_fault"],
    )


def _compute_alignment_probability(point_sets: PointSetState) -> float | None:
    probability, transform = point_sets.coarse_alignment.get("probability"), point_sets.initial_transform
    if probability is None or transform is None:
        return None
    return update_alignment_probability(probability, transform, point_sets.anchors, point_sets.fixed_diagonal)


def _has_enough_anchors(point_sets: PointSetState) -> bool:
    """Return whether the confirmed pairs define the alignment: they are enough, and no fewer than remain unmatched.

    Only uploaded points count as remaining, so adding a point never removes an alignment. One pair determines a
    translation, so no search could improve on it and the remaining points do not count.
    """
    if point_sets.settings.kind == "translation":
        return len(point_sets.anchors) > 0
    answered_ids = {*point_sets.user_assignments, *point_sets.user_assignments.values()}
    remaining_ids = point_sets.uploaded_points.keys() - answered_ids
    remaining_count = min(len(remaining_ids.intersection(ids)) for ids in point_sets.ids_by_side.values())
    return len(point_sets.anchors) >= max(get_min_anchor_count(point_sets.settings.kind), remaining_count)


def _keep_user_answers(point_sets: PointSetState, result: Hypothesis) -> Hypothesis:
    """Return `result` with only the confirmed pairs. Every unanswered point is unpaired and doubtful."""
    fixed_index_by_id = {point_id: index for index, point_id in enumerate(point_sets.ids_by_side["fixed"])}
    answers = [point_sets.user_assignments.get(point_id, "") for point_id in point_sets.ids_by_side["moving"]]
    partner = np.array([fixed_index_by_id.get(answer, -1) for answer in answers], dtype=int)
    probability = np.array([1.0 if answer else 0.5 for answer in answers])
    return replace(result, partner=partner, probability=probability, overruled=(), similarity=1.0)


def _replace_transform(point_sets: PointSetState, result: Hypothesis, transform: Transform | None) -> Hypothesis:
    """Return `result`, aligned by `transform`. If that is None, one is fitted to the pairs with equal weights."""
    paired_indices = np.flatnonzero(result.partner >= 0)
    moving = point_sets.get_coordinates(point_sets.ids_by_side["moving"])[paired_indices]
    fixed = point_sets.get_coordinates(point_sets.ids_by_side["fixed"])[result.partner[paired_indices]]
    if transform is None:
        fit = fit_transform(moving, fixed, kind=point_sets.settings.kind, mirrored=point_sets.settings.mirrored)
    else:
        fit = Fit(transform, np.linalg.norm(transform(moving) - fixed, axis=1))
    error = np.full(len(result.partner), np.nan)
    error[paired_indices] = fit.errors
    at_fault = tuple(paired_indices[list(fit.at_fault)].tolist())
    return replace(result, transform=fit.transform, aligned=True, error=error, fallback=fit.fallback, at_fault=at_fault)


def _build_fit_record(point_sets: PointSetState, result: Hypothesis, *, is_imported: bool) -> FitRecord:
    if not result.aligned:
        return FitRecord(
            transform=None, headline=NOT_ALIGNED_HEADLINE, errors={}, outliers=[], fallback=None, at_fault=[]
        )
    moving_ids = point_sets.ids_by_side["moving"]
    measured_indices = np.flatnonzero(np.isfinite(result.error))
    median_error = float(np.median(result.error[measured_indices])) if len(measured_indices) else 0.0
    has_image = "image" in point_sets.evidence["fixed"]
    diagonal = min(point_sets.fixed_diagonal, MAX_IMAGE_DIAGONAL_PIXELS if has_image else np.inf)
    outlier_threshold = max(OUTLIER_ERROR_FACTOR * median_error, MIN_OUTLIER_ERROR_FRACTION * diagonal)
    if is_imported:  # It was not fitted to these pairs, so it can contradict all of them.
        outlier_threshold = min(outlier_threshold, MAX_ANCHOR_ERROR_FRACTION * point_sets.fixed_diagonal)
    # With more decimals, nearly every error would change with each action and be broadcast to every client.
    min_error = min(point_sets.fixed_diagonal * 1e-4, 0.5 if has_image else np.inf)
    decimal_count = 1 - int(np.floor(np.log10(max(median_error, min_error))))
    rounded_errors = result.error.round(decimal_count).tolist()
    errors = {moving_ids[index]: rounded_errors[index] for index in measured_indices.tolist()}

    pair_count, kind = int((result.partner >= 0).sum()), result.transform.kind
    headline = f"{pair_count:,} pair{'s' * (pair_count != 1)}, {'mirrored ' * point_sets.settings.mirrored}{kind}"
    if errors:
        unit = " px" if has_image else ""
        headline += f", median error {round(median_error, decimal_count):g}{unit}"
        headline += format_physical_length(median_error, point_sets.evidence["fixed"].get("pixel_size"))
    return FitRecord(
        transform=result.transform.to_json(),
        headline=headline,
        errors=errors,
        outliers=[point_id for point_id, error in errors.items() if error > outlier_threshold],
        fallback=result.fallback,
        at_fault=[moving_ids[index] for index in result.at_fault],
    )
