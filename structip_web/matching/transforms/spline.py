"""A thin-plate spline that passes exactly through some pairs and approximates the others."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from structip_web.matching.transforms import warp

MAX_EXACT_PAIR_COUNT = 1000  # the fit inverts a dense matrix, and each control point adds to the cost of mapping
MAX_APPROXIMATED_CONTROL_POINT_COUNT = 200
MAX_CONTROL_POINT_COUNT = MAX_EXACT_PAIR_COUNT + MAX_APPROXIMATED_CONTROL_POINT_COUNT
_SMOOTHING_CANDIDATES = (1e-3, 1e-2, 0.1, 1, 10)  # for an approximated pair of weight 1, in normalised coordinates
_MAX_KERNEL_ENTRY_COUNT = 1 << 20  # per batch of mapped points


@dataclass(frozen=True, eq=False)
class SplineBasis:
    """The features 1, x, y, and r^2 log r for the distance r to each of `control_points`.

    They are computed from the normalised coordinates (xy - `centre`) / `reach`, as in `warp.Basis`.
    """

    centre: np.ndarray
    reach: float
    control_points: np.ndarray  # in moving coordinates

    @classmethod
    def from_points(cls, xy: np.ndarray) -> SplineBasis:
        square = warp.Basis.from_points(xy)
        return cls(square.centre, square.reach, xy)

    def __call__(self, xy: np.ndarray) -> np.ndarray:
        """Return the features at `xy`, shape (n, 3 + control point count)."""
        squared_distances = cdist(xy, self.control_points, "sqeuclidean") / self.reach**2
        kernel = squared_distances * np.log(np.maximum(squared_distances, 1e-300)) / 2
        return np.column_stack([np.ones(len(xy)), (xy - self.centre) / self.reach, kernel])

    def compute_displacement(self, xy: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """Return `self(xy) @ coefficients`, in batches of bounded size."""
        batch_count = 1 + len(xy) * len(coefficients) // _MAX_KERNEL_ENTRY_COUNT
        return np.vstack([self(batch) @ coefficients for batch in np.array_split(xy, batch_count)])


def select_control_points(moving: np.ndarray, weights: np.ndarray, is_exact: np.ndarray) -> np.ndarray:
    """Return the indices of the exact pairs, and of a bounded sample of the others that excludes outliers."""
    exact_indices, other_indices = np.flatnonzero(is_exact), np.flatnonzero(~is_exact)
    if len(other_indices) > MAX_APPROXIMATED_CONTROL_POINT_COUNT:
        other_indices = other_indices[weights[other_indices] >= np.median(weights[other_indices])]
        other_indices = other_indices[np.argsort(moving[other_indices, 0], kind="stable")]
        other_indices = other_indices[:: 1 + (len(other_indices) - 1) // MAX_APPROXIMATED_CONTROL_POINT_COUNT]
    return np.concatenate([exact_indices, other_indices])


def fit_spline(basis: SplineBasis, offsets: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (coefficients, leave-one-out errors) for the `offsets` at the control points of `basis`.

    A pair whose relative variance in `variances` is 0 is interpolated. The smoothing of the others minimises their
    median leave-one-out error. An error is infinite where the other pairs do not determine a spline.
    """
    features, point_count = basis(basis.control_points), len(offsets)
    system = np.block([[features[:, 3:], features[:, :3]], [features[:, :3].T, np.zeros((3, 3))]])
    is_approximated = variances > 0

    def solve_system(smoothing: float) -> tuple[np.ndarray, np.ndarray]:
        inverse = np.linalg.inv(system + np.diag(np.append(smoothing * variances, np.zeros(3))))
        solution, diagonal = inverse[:, :point_count] @ offsets, inverse.diagonal()[:point_count]
        errors = np.linalg.norm(solution[:point_count], axis=1) / np.maximum(diagonal, 1e-12)  # Rippa's formula
        return np.roll(solution, 3, axis=0), np.where(diagonal > 1e-9, errors, np.inf)

    if not is_approximated.any():
        return solve_system(0)
    return min(map(solve_system, _SMOOTHING_CANDIDATES), key=lambda fit: float(np.median(fit[1][is_approximated])))
