"""Three methods that maximise equation 10, given two point sets, the actions so far and the trust P_I.

The methods are named after their algorithms, without verbs, because docs/papers.md shows those names.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from structip_web.matching import fit_transform, match_points
from structip_web.matching.points.feedback import NO_PARTNER, Feedback
from structip_web.matching.validation import validate_points

type Confirmed = Sequence[tuple[int, int | None]]
type Rejected = Sequence[tuple[int, int]]

_MAX_ICP_ITERATIONS = 50


class Answer(NamedTuple):
    """The result of a method.

    Attributes
    ----------
    partner : (n,) ndarray of int
        The index of each moving point's partner, or -1.
    cost : float
        The sum of the distances between partners, after the method's transform.
    """

    partner: np.ndarray
    cost: float


class Method(Protocol):
    def __call__(
        self, moving: np.ndarray, fixed: np.ndarray, confirmed: Confirmed, rejected: Rejected = (), trust: float = 1.0
    ) -> Answer: ...


def hungarian(
    moving: np.ndarray, fixed: np.ndarray, confirmed: Confirmed, rejected: Rejected = (), trust: float = 1.0
) -> Answer:
    """Match by the paper's method: no transform, and a pair's probability is exp(-distance).

    As many points as possible are paired.

    Parameters
    ----------
    moving, fixed : (n, 2) and (m, 2) ndarray
        The point sets.
    confirmed, rejected, trust
        The feedback, as in `match_points`.

    Returns
    -------
    Answer
        The partners and their cost.

    Raises
    ------
    InputError
        If the points or the feedback are invalid.
    """
    moving, fixed = validate_points(moving, "moving"), validate_points(fixed, "fixed")
    costs = cdist(moving, fixed)
    feedback = Feedback.from_actions(confirmed, rejected, trust, (len(moving), len(fixed)))
    null_cost = 1 + costs.sum()  # above the cost of any labelling, and below that of contradicting a hard action
    confirmation_bonus, rejection_penalty = (
        min(feedback.log_odds(alternative_count), 4 * null_cost) for alternative_count in (len(fixed), 1)
    )
    extended = np.hstack([costs, np.full((len(moving), len(moving)), null_cost)])
    for i, j in feedback.confirmed:
        extended[i, slice(len(fixed), None) if j == NO_PARTNER else j] -= confirmation_bonus
    np.add.at(extended, tuple(feedback.rejected.T), rejection_penalty)
    columns = linear_sum_assignment(extended)[1]
    return _build_answer(moving, fixed, np.where(columns < len(fixed), columns, NO_PARTNER))


def icp(
    moving: np.ndarray, fixed: np.ndarray, confirmed: Confirmed, rejected: Rejected = (), trust: float = 1.0
) -> Answer:
    """Match by affine iterative closest points from aligned centroids, then make it one to one with `hungarian`.

    The parameters, the result and the errors are those of `hungarian`.
    """
    moving, fixed = validate_points(moving, "moving"), validate_points(fixed, "fixed")
    rows, columns = Feedback.from_actions(confirmed, rejected, trust, (len(moving), len(fixed))).pairs.T
    mapped, previous_closest = moving - moving.mean(axis=0) + fixed.mean(axis=0), None
    for _ in range(_MAX_ICP_ITERATIONS):
        closest = cdist(mapped, fixed).argmin(axis=1)
        closest[rows] = columns
        if previous_closest is not None and (closest == previous_closest).all():
            break
        mapped, previous_closest = fit_transform(moving, fixed[closest], kind="affine").transform(moving), closest
    return hungarian(mapped, fixed, confirmed, rejected, trust)


def structip(
    moving: np.ndarray, fixed: np.ndarray, confirmed: Confirmed, rejected: Rejected = (), trust: float = 1.0
) -> Answer:
    """Match with `match_points`, without a warm start.

    The parameters, the result and the errors are those of `hungarian`.
    """
    hypothesis = match_points(moving, fixed, confirmed, rejected, trust=trust)
    return _build_answer(hypothesis.transform(moving), fixed, hypothesis.partner)


METHODS: dict[str, Method] = {"hungarian": hungarian, "icp": icp, "structip": structip}


def _build_answer(mapped: np.ndarray, fixed: np.ndarray, partner: np.ndarray) -> Answer:
    is_paired = partner != NO_PARTNER
    return Answer(partner, float(np.linalg.norm(mapped[is_paired] - fixed[partner[is_paired]], axis=1).sum()))
