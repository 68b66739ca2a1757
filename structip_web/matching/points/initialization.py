"""Initialisations for the search: poses of the whole set, and seed pairs from small matching constellations."""

from itertools import combinations

import numpy as np
from scipy.spatial import KDTree

from structip_web.matching.points.problem import Problem
from structip_web.matching.transforms.complex_plane import to_xy

_ANGLE_COUNT = 36
_DIRECTION_WEIGHT = 0.4  # of a unit vector in a descriptor, against the ratio of two sides
_VERIFICATION_POINT_COUNT = 14  # neighbours used to verify a constellation match


def estimate_poses(problem: Problem, pose_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return (rotation_scales, shifts) of up to `pose_count` distinct poses that best overlay the sets, best first."""
    z, w = (points[:: len(points) // 48 + 1] for points in (problem.z, problem.w))
    rotation_scale, shift = np.exp(2j * np.pi * np.arange(_ANGLE_COUNT) / _ANGLE_COUNT), np.zeros(_ANGLE_COUNT, complex)
    targets = to_xy(w).astype(np.float32)
    for _ in range(3):
        mapped = rotation_scale[:, None] * z + shift[:, None]
        xy = to_xy(mapped).astype(np.float32)
        proximity = xy.reshape(-1, 2) @ (2 * targets.T) - np.square(targets).sum(axis=1)
        nearest = w[proximity.argmax(axis=1)].reshape(_ANGLE_COUNT, -1)
        shift = shift + (nearest - mapped).mean(axis=1)
    mean_distance = np.abs(nearest - mapped).mean(axis=1)
    selected: list[int] = []
    for k in np.argsort(mean_distance, kind="stable").tolist():
        if all(min((k - other) % _ANGLE_COUNT, (other - k) % _ANGLE_COUNT) > 2 for other in selected):
            selected.append(k)
    return rotation_scale[selected[:pose_count]], shift[selected[:pose_count]]


def match_constellations(
    problem: Problem, sample_count: int, seed_count: int, directions: tuple[np.ndarray, np.ndarray] | None = None
) -> list[np.ndarray]:
    """Return up to `seed_count` arrays of seed pairs, best first, from groups of four points with the same shape.

    The groups are centred on `sample_count` of the moving points. With the `directions` of both sides, a group is three
    points, which more often all have a partner.
    """
    if min(problem.n, problem.m) < 6:
        return []
    centres = np.unique(np.linspace(0, problem.n - 1, sample_count).astype(int))
    sides = [(problem.z, problem.moving_tree, centres), (problem.w, problem.fixed_tree, np.arange(problem.m))]
    (moving_groups, moving_descriptors), (fixed_groups, fixed_descriptors) = (
        _describe_oriented_triangles(*side, directions[index]) if directions else _describe_constellations(*side, 5)
        for index, side in enumerate(sides)
    )
    if not len(moving_groups) or not len(fixed_groups):
        return []
    descriptor_distances, nearest_group = KDTree(fixed_descriptors, balanced_tree=False).query(moving_descriptors)
    best_matches = np.argsort(descriptor_distances, kind="stable")[: 3 * sample_count]
    moving_groups, fixed_groups = moving_groups[best_matches], fixed_groups[nearest_group[best_matches]]

    z, w = problem.z[moving_groups], problem.w[fixed_groups]
    z_mean, w_mean = z.mean(axis=1, keepdims=True), w.mean(axis=1, keepdims=True)
    rotation_scale = np.vecdot(z - z_mean, w - w_mean) / np.vecdot(z - z_mean, z - z_mean)
    neighbours = problem.moving_tree.query(to_xy(z_mean[:, 0]), min(_VERIFICATION_POINT_COUNT, problem.n))[1]
    distances, nearest_fixed = problem.fixed_tree.query(
        to_xy(rotation_scale[:, None] * (problem.z[neighbours] - z_mean) + w_mean)
    )
    # Measure distances relative to the point spacing of the denser side, so that neither shrinking nor enlarging the
    # moving set raises the score.
    fixed_density = problem.m * np.exp(problem.log_density[nearest_fixed])
    moving_density = neighbours.shape[1] / (
        np.pi * np.abs(rotation_scale[:, None] * (problem.z[neighbours[:, -1:]] - z_mean)) ** 2
    )
    log_ratios = -(distances**2) * np.maximum(fixed_density, moving_density) / 0.045
    if directions:
        rotated_directions = directions[0][neighbours] * np.sign(rotation_scale)[:, None]
        log_ratios += problem.attributes.compute_angle_terms(rotated_directions, nearest_fixed)
    support = np.log(0.3 + 5 * np.exp(log_ratios))
    best_indices = np.argsort(-support.sum(axis=1), kind="stable")[:seed_count]
    return [make_one_to_one(np.column_stack([neighbours[k], nearest_fixed[k]])[support[k] > 0]) for k in best_indices]


def find_consensus_pairs(problem: Problem, pairs: np.ndarray) -> np.ndarray:
    """Return the largest subset of the (k, 2) candidate `pairs` that a similarity through two of them fits (RANSAC)."""
    pairs = pairs[:400]
    z, w = problem.z[pairs[:, 0]], problem.w[pairs[:, 1]]
    first, second = np.random.default_rng(0).integers(len(pairs), size=(2, min(1000, 4 * len(pairs) ** 2)))
    baseline = z[second] - z[first]
    rotation_scale = (w[second] - w[first]) / np.where(baseline == 0, np.inf, baseline)
    distances = np.abs(rotation_scale[:, None] * (z - z[first, None]) + w[first, None] - w)
    is_consistent = distances < 0.1 * np.minimum(np.abs(rotation_scale), 1)[:, None]
    return make_one_to_one(pairs[is_consistent[is_consistent.sum(axis=1).argmax()]])


def _describe_constellations(
    points: np.ndarray, tree: KDTree, centres: np.ndarray, neighbour_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each centre grouped with every three of its neighbours, and similarity-invariant descriptors."""
    neighbours = tree.query(to_xy(points[centres]), neighbour_count + 1)[1]
    groups = neighbours[:, [(0, *triple) for triple in combinations(range(1, neighbour_count + 1), 3)]].reshape(-1, 4)
    offsets = points[groups[:, 1:]] - points[groups[:, :1]]
    is_distinct = offsets[:, 0] != 0
    return groups[is_distinct], to_xy(offsets[is_distinct, :2] / offsets[is_distinct, 2:]).reshape(-1, 4)


def _describe_oriented_triangles(
    points: np.ndarray, tree: KDTree, centres: np.ndarray, directions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each centre grouped with every two of its neighbours, and their shapes with the relative directions."""
    neighbours = tree.query(to_xy(points[centres]), 6)[1]
    groups = neighbours[:, [(0, *pair) for pair in combinations(range(1, 6), 2)]].reshape(-1, 3)
    groups = groups[points[groups[:, 1]] != points[groups[:, 0]]]
    offsets = points[groups[:, 1:]] - points[groups[:, :1]]
    relative_directions = directions[groups] / np.sign(offsets[:, 1:])
    descriptors = np.hstack([offsets[:, :1] / offsets[:, 1:], _DIRECTION_WEIGHT * relative_directions])
    return groups, to_xy(descriptors).reshape(-1, 8)


def make_one_to_one(pairs: np.ndarray) -> np.ndarray:
    """Drop pairs until no moving or fixed index occurs twice."""
    for side in (0, 1):
        pairs = pairs[np.unique(pairs[:, side], return_index=True)[1]]
    return pairs
