"""Point set matching under user feedback."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from math import isfinite

import numpy as np
from numpy.typing import ArrayLike

from structip_web.errors import InputError
from structip_web.matching.points.attributes import SideAngles, SideTypes, generate_angle_readings
from structip_web.matching.points.feedback import NO_PARTNER, Feedback, validate_pair
from structip_web.matching.points.model_averaging import AveragedAssignment, average_labellings
from structip_web.matching.points.problem import Problem
from structip_web.matching.points.search import LabellingSearch
from structip_web.matching.transforms.fitting import fit_transform, get_min_anchor_count, validate_kind
from structip_web.matching.transforms.transform import Transform
from structip_web.matching.validation import validate_points

MAX_POINTS_PER_SIDE = 20_000
REVIEW_PROBABILITY_THRESHOLD = 0.9  # a user should review a partner whose probability is below this
_OUTLIER_WEIGHT = 0.02  # fit weight of a pair about 25 standard deviations from the warp


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """The result of `match_points`, for n moving points.

    Attributes
    ----------
    partner : (n,) ndarray of int
        The index of each moving point's partner among the fixed points, or -1 for none.
    transform : Transform
        The map from moving to fixed coordinates.
    aligned : bool
        False if the evidence is insufficient. The other attributes are then unreliable, and the user should confirm a
        pair.
    probability : (n,) ndarray
        The probability that each entry of `partner` is correct, including entries of -1.
    error : (n,) ndarray
        The leave-one-out error of each pair. NaN if the point has no partner or there are too few pairs.
    next_point : int or None
        The moving point that is most useful to review, or None if all are confirmed.
    overruled : tuple of int
        The moving points at which `partner` contradicts the feedback. Empty if `trust` is 1.
    similarity : float
        The fraction of feedback actions that `partner` agrees with (the paper's equation 1).
    fallback : str or None
        Why `transform` is of a simpler kind than the requested one.
    at_fault : tuple of int
        The moving points that caused the fallback.
    """

    partner: np.ndarray
    transform: Transform
    aligned: bool
    probability: np.ndarray
    error: np.ndarray
    next_point: int | None
    overruled: tuple[int, ...]
    similarity: float
    fallback: str | None
    at_fault: tuple[int, ...]

    def scale_probabilities(self, factors: np.ndarray) -> Hypothesis:
        """Return a copy in which the probability of each point that has a partner is multiplied by its factor.

        If that makes a point doubtful, the least probable point becomes `next_point`.
        """
        probability = np.where(self.partner == NO_PARTNER, self.probability, factors * self.probability)
        is_doubtful = (probability < self.probability) & (probability < REVIEW_PROBABILITY_THRESHOLD)
        next_point = int(probability.argmin()) if is_doubtful.any() else self.next_point
        return replace(self, probability=probability, next_point=next_point)


def match_points(
    moving: ArrayLike,
    fixed: ArrayLike,
    confirmed: Iterable[tuple[int, int | None]] = (),
    rejected: Iterable[tuple[int, int]] = (),
    *,
    kind: str = "auto",
    mirrored: bool = False,
    trust: float = 1.0,
    start: Transform | None = None,
    affinity: Mapping[tuple[int, int], float] | None = None,
    keep_alignment: bool = False,
    angles: SideAngles | None = None,
    types: SideTypes | None = None,
) -> Hypothesis:
    """Find each moving point's partner among the fixed points, if any, and the transform between the two sets.

    Parameters
    ----------
    moving : (n, 2) array_like
        The moving points.
    fixed : (m, 2) array_like
        The fixed points.
    confirmed : iterable of (int, int or None), optional
        Pairs (moving index, fixed index) that the user confirmed. (i, None) states that point i has no partner.
    rejected : iterable of (int, int), optional
        Pairs that the user rejected.
    kind : str, optional
        The kind of transform, as in `fit_transform`. A "spline" passes exactly through the confirmed pairs.
    mirrored : bool, optional
        Whether one set is a mirror image of the other.
    trust : float, optional
        The probability, from 0.5 to 1, that each confirmation or rejection is correct. At 1 none is overruled.
    start : Transform, optional
        An approximate transform. The global search is skipped unless the points or the feedback contradict it.
    affinity : mapping of (int, int) to float, optional
        For pairs (i, j), the log-likelihood ratio of a match given their descriptors.
    keep_alignment : bool, optional
        Whether an alignment of the other points stands when most confirmed pairs contradict it. Those pairs are then
        outliers. By default they determine the transform, and the result is not aligned.
    angles : ((n,) array_like, (m,) array_like), optional
        The directions of the moving and the fixed points, in degrees from the x axis towards the y axis, or NaN.
        If they give no alignment, the opposite sense is tried, and then the positions alone.
    types : (sequence, sequence), optional
        The types of the moving and the fixed points, such as "ending" and "bifurcation", or None.

    Returns
    -------
    Hypothesis
        The partners, their probabilities and the transform.

    Raises
    ------
    InputError
        If an argument is malformed or out of range, a set has more than 20,000 points, or the feedback contradicts
        itself and `trust` is 1.
    """
    moving_xy, fixed_xy = validate_points(moving, "moving"), validate_points(fixed, "fixed")
    point_counts = len(moving_xy), len(fixed_xy)
    if max(point_counts) > MAX_POINTS_PER_SIDE:
        raise InputError(
            f"moving and fixed may each have at most {MAX_POINTS_PER_SIDE:,} points, got {max(point_counts):,}."
        )
    validate_kind(kind)
    feedback = Feedback.from_actions(confirmed, rejected, trust, point_counts)
    affinities = {validate_pair(pair, point_counts, "affinity"): float(term) for pair, term in (affinity or {}).items()}
    for pair, value in affinities.items():
        if not isfinite(value):
            raise InputError(f"affinity[{pair}] must be finite, got {value!r}.")

    confirmed_rows, confirmed_partner = feedback.confirmed[:, 0], np.full(len(moving_xy), NO_PARTNER)
    if feedback.is_hard:
        confirmed_partner[confirmed_rows] = feedback.confirmed[:, 1]
    has_confirmed_partner = confirmed_partner != NO_PARTNER
    assignment = AveragedAssignment(
        confirmed_partner,
        np.full(len(moving_xy), 0.5 if len(fixed_xy) else 1.0),
        1.0 * has_confirmed_partner,
        np.ones(len(moving_xy)),
        aligned=False,
    )
    if min(point_counts) > 0:
        for attempt_index, attempt_angles in enumerate(generate_angle_readings(angles)):
            problem = Problem(moving_xy, fixed_xy, feedback, affinities, mirrored, attempt_angles, types)
            start_positions = None if start is None else problem.normalize_fixed(start(moving_xy))
            search = LabellingSearch(problem, kind, start_positions)
            search.run()
            result = average_labellings(search) if search.labellings else assignment
            if result.aligned or attempt_index == 0:
                assignment = result
            if result.aligned or problem.attributes.directions is None:
                break
    if has_confirmed_partner.sum() >= get_min_anchor_count(kind) and not (keep_alignment and assignment.aligned):
        is_fully_confirmed = len(set(confirmed_rows)) == len(moving_xy) or has_confirmed_partner.sum() == len(fixed_xy)
        assignment = _prioritise_confirmed_pairs(
            assignment, has_confirmed_partner, is_fully_confirmed=is_fully_confirmed
        )

    partner, probability = assignment.partner, assignment.probability
    if feedback.is_hard:
        probability[confirmed_rows] = 1
    rows, error = np.flatnonzero(partner != NO_PARTNER), np.full(len(moving_xy), np.nan)
    is_confirmed = np.isin(
        np.arange(len(moving_xy)), confirmed_rows[partner[confirmed_rows] == feedback.confirmed[:, 1]]
    )
    fit = fit_transform(
        moving_xy[rows],
        fixed_xy[partner[rows]],
        kind=kind,
        weights=assignment.weights[rows],
        mirrored=mirrored,
        exact=is_confirmed[rows],
    )
    error[rows] = fit.errors
    # Rank by error probability, weighted by the warp's uncertainty, because feedback there also corrects other points.
    review_priority = (1.001 - probability) * assignment.influence
    review_priority[confirmed_rows] = -1
    return Hypothesis(
        partner=partner,
        transform=fit.transform if len(rows) or start is None else start,
        aligned=assignment.aligned,
        probability=probability,
        error=error,
        next_point=int(review_priority.argmax()) if (review_priority >= 0).any() else None,
        overruled=tuple(sorted(set(feedback.find_contradicted_points(partner)))),
        similarity=feedback.similarity(partner),
        fallback=fit.fallback,
        at_fault=tuple(rows[list(fit.at_fault)].tolist()),
    )


def _prioritise_confirmed_pairs(
    assignment: AveragedAssignment, has_confirmed_partner: np.ndarray, *, is_fully_confirmed: bool
) -> AveragedAssignment:
    """Give weight only to the confirmed pairs, unless `assignment` is aligned and consistent with them.

    `is_fully_confirmed` means that the feedback leaves no point to solve for, so the result counts as aligned.
    """
    if assignment.aligned and np.median(assignment.weights[has_confirmed_partner]) > _OUTLIER_WEIGHT:
        return assignment
    if is_fully_confirmed:
        return replace(assignment, weights=1.0 * has_confirmed_partner, aligned=True)
    return replace(
        assignment,
        weights=1.0 * has_confirmed_partner,
        aligned=False,
        probability=np.minimum(assignment.probability, 0.5),
    )
