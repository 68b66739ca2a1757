"""The predicted position of each moving point's partner, and the likelihood of each fixed point under it."""

from dataclasses import dataclass
from functools import cached_property
from math import log

import numpy as np

from structip_web.matching.points.assignment import Candidates
from structip_web.matching.points.attributes import map_directions
from structip_web.matching.points.feedback import NO_PARTNER
from structip_web.matching.points.problem import Problem
from structip_web.matching.transforms.complex_plane import to_xy

# A partner's offset follows a mixture of two Student t distributions, each given as (weight, variance scale, degrees of
# freedom). The second models a misplaced landmark, or one on an object that moved independently.
_OFFSET_MIXTURE = ((0.96, 0.9, 8.0), (0.04, 10.0, 2.0))
MAX_INLIER_SQUARED_DISTANCE = 12.0  # squared Mahalanobis distance within which a pair is used to fit the warp


@dataclass(frozen=True, eq=False)
class Prediction:
    """The predicted position of each moving point's partner.

    Attributes
    ----------
    problem : Problem
        The point sets.
    positions : (n,) ndarray of complex
        The predicted positions, in normalised fixed coordinates.
    variances : (n, 2) ndarray
        The predictive variance along each of `axes`.
    axes : (2, 2) ndarray
        Two orthogonal directions, as columns.
    """

    problem: Problem
    positions: np.ndarray
    variances: np.ndarray
    axes: np.ndarray

    @cached_property
    def directions(self) -> np.ndarray | None:
        """The direction of each moving point under the local warp, or None if the points have no angles."""
        problem = self.problem
        if problem.attributes.directions is None:
            return None
        neighbours = problem.neighbours
        return map_directions(problem.attributes.directions[0], problem.z[neighbours], self.positions[neighbours])

    def compute_squared_distances(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the squared Mahalanobis distances from the predictions for `rows` to the fixed points `columns`."""
        offsets = to_xy(self.problem.w[columns] - self.positions[rows]) @ self.axes
        return np.vecdot(offsets, offsets / self.variances[rows])

    def log_ratios(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the log-likelihood ratio of each pair (rows[k], columns[k]) being a match against being chance.

        The method has a noun for its name because docs/papers.md shows it.
        """
        distances = self.compute_squared_distances(rows, columns)
        log_inlier, log_outlier = (
            log(weight / scale) - (degrees_of_freedom / 2 + 1) * np.log1p(distances / (scale * degrees_of_freedom))
            for weight, scale, degrees_of_freedom in _OFFSET_MIXTURE
        )
        log_peaks = -np.log(2 * np.pi * np.sqrt(self.variances[:, 0] * self.variances[:, 1]))
        log_ratios = log_peaks[rows] + np.logaddexp(log_inlier, log_outlier) - self.problem.log_density[columns]
        if self.directions is not None:
            log_ratios += self.problem.attributes.compute_angle_terms(self.directions[rows], columns)
        return log_ratios

    def find_candidates(self, log_odds: float, moving_indices: np.ndarray | None = None) -> Candidates:
        """Return the nearest fixed points to each prediction, plus the pairs that feedback or descriptors support.

        `log_odds` is added to every gain. `moving_indices` restricts the nearest-neighbour search to those points.
        """
        problem = self.problem
        moving_indices = np.arange(problem.n) if moving_indices is None else moving_indices
        nearest = problem.find_nearest_fixed(self.positions[moving_indices])
        keys = (moving_indices[:, None] * problem.m + nearest).ravel()
        if len(supported_pairs := np.vstack([problem.confirmed, problem.affinity_pairs])):
            keys = np.sort(np.append(keys, supported_pairs @ [problem.m, 1]))
            keys = keys[np.diff(keys, prepend=-1) > 0]
        rows, columns = np.divmod(keys, problem.m)
        return Candidates(
            rows, columns, self.log_ratios(rows, columns) + problem.compute_node_terms(rows, columns) + log_odds
        )

    def compute_weights(self, partner: np.ndarray) -> np.ndarray:
        """Return each pair's fit weight: 1 for an inlier, less with distance beyond that, and 0 with no partner."""
        distances = self.compute_squared_distances(np.arange(len(partner)), partner)
        return (
            (partner != NO_PARTNER) * MAX_INLIER_SQUARED_DISTANCE / np.maximum(distances, MAX_INLIER_SQUARED_DISTANCE)
        )

    def get_inliers(self, partner: np.ndarray) -> np.ndarray:
        return self.compute_weights(partner) == 1
