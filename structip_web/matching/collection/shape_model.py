"""A Gaussian model of landmark configurations, learnt by Procrustes analysis.

Its frame is the mean shape, centred and scaled to a root-mean-square radius of FRAME_RADIUS_PIXELS.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist

from structip_web.matching.transforms.complex_plane import (
    build_similarity_matrix,
    fit_similarity,
    project_points,
    to_complex,
)

FRAME_RADIUS_PIXELS = 128
MIN_LANDMARK_COUNT = 3
REFLECTION_MATRIX = np.diag([-1.0, 1, 1])
# The variation that is assumed before there are examples, as standard deviations in units of the radius.
AFFINE_STD, SMOOTH_STD, INDEPENDENT_STD = 0.04, 0.04, 0.025
SMOOTH_LENGTH = 0.7
PRIOR_EXAMPLE_COUNT = 4  # the weight of that assumption
POSE_STD = 0.15  # of the residual shift, rotation and scale


def fit_pose(points: np.ndarray, shape: np.ndarray, mirrored: bool) -> np.ndarray:
    """Return the similarity matrix that maps `points` onto `shape`, ignoring the rows that are NaN in either."""
    is_shared = ~np.isnan(points[:, 0] + shape[:, 0])
    reflection = REFLECTION_MATRIX if mirrored else np.eye(3)
    source, target = to_complex(project_points(reflection, points[is_shared])), to_complex(shape[is_shared])
    # Fitting the inverse keeps a noisy configuration from shrinking.
    return np.linalg.inv(build_similarity_matrix(*fit_similarity(target, source))) @ reflection


def fit_pose_and_handedness(points: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Return the result of `fit_pose`, mirrored if that fits clearly better."""
    poses = [fit_pose(points, shape, mirrored) for mirrored in (False, True)]
    direct_error, mirrored_error = (np.nansum((project_points(pose, points) - shape) ** 2) for pose in poses)
    return poses[bool(mirrored_error < 0.5 * direct_error)]


def find_comparable_configurations(configurations: np.ndarray) -> np.ndarray:
    """Return which of `configurations` share MIN_LANDMARK_COUNT distinct landmarks with the most complete one."""
    if not len(configurations):
        return np.zeros(0, bool)
    reference_mask = ~np.isnan(_select_most_complete(configurations)[:, 0])
    shared_counts = [_count_distinct_points(points[reference_mask]) for points in configurations]
    return np.array(shared_counts) >= MIN_LANDMARK_COUNT


def _select_most_complete(configurations: np.ndarray) -> np.ndarray:
    return max(configurations, key=_count_distinct_points)


def _count_distinct_points(points: np.ndarray) -> int:
    return len({(x, y) for x, y in points.tolist() if not math.isnan(x)})


@dataclass(frozen=True, eq=False)
class ShapeModel:
    """The mean shape, and for each configuration its matrix into the frame and its landmarks there."""

    mean: np.ndarray
    poses: list[np.ndarray]
    shapes: np.ndarray

    @classmethod
    def fit(cls, configurations: np.ndarray) -> ShapeModel:
        """Superimpose `configurations`, of shape (count, n, 2) and NaN where missing. They may be mirror images."""
        mean = _select_most_complete(configurations)
        for _ in range(4):
            mean = mean - np.nanmean(mean, axis=0)
            mean = mean * FRAME_RADIUS_PIXELS / np.sqrt(2 * np.nanmean(mean**2))
            poses = [fit_pose_and_handedness(points, mean) for points in configurations]
            shapes = np.array(list(map(project_points, poses, configurations, strict=True)))
            mean = np.nanmean(shapes, axis=0)
        return cls(mean, poses, shapes)

    def compute_distances(self, shapes: np.ndarray) -> np.ndarray:
        """Return the Procrustes distance of each of `shapes` from the mean, in units of the radius."""
        return np.sqrt(2 * np.nanmean((shapes - self.mean) ** 2, axis=(1, 2))) / FRAME_RADIUS_PIXELS

    def compute_covariance(self) -> np.ndarray:
        """Return the covariance of (x1, y1, x2, ...): that of the examples, shrunk towards a smooth deformation."""
        unit_shape = self.mean / FRAME_RADIUS_PIXELS
        kernel = AFFINE_STD**2 * unit_shape @ unit_shape.T + INDEPENDENT_STD**2 * np.eye(len(unit_shape))
        kernel += SMOOTH_STD**2 * np.exp(-0.5 * (cdist(unit_shape, unit_shape) / SMOOTH_LENGTH) ** 2)
        deviations = np.nan_to_num(self.shapes - self.mean).reshape(len(self.shapes), -1) / FRAME_RADIUS_PIXELS
        scatter = deviations.T @ deviations + PRIOR_EXAMPLE_COUNT * np.kron(kernel, np.eye(2))
        covariance = scatter / (len(deviations) - 1 + PRIOR_EXAMPLE_COUNT)
        shifts = np.tile(np.eye(2), len(unit_shape))
        pose_modes = np.vstack([shifts, unit_shape.ravel(), (unit_shape[:, ::-1] * (-1, 1)).ravel()])
        return FRAME_RADIUS_PIXELS**2 * (covariance + POSE_STD**2 * pose_modes.T @ pose_modes)


def predict_from_others(
    mean: np.ndarray, covariance: np.ndarray, positions: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and covariance of each landmark, given the others at `positions` with covariances `noise`."""
    count = len(mean)
    precision = np.linalg.inv(covariance + block_diag(*noise))
    indices = np.arange(count)
    block_covariances = np.linalg.inv(precision.reshape(count, 2, count, 2)[indices, :, indices])
    weighted_residuals = (precision @ (positions - mean).ravel()).reshape(count, 2)
    return positions - np.einsum("nij,nj->ni", block_covariances, weighted_residuals), block_covariances - noise
