"""Rival labellings of a symmetric, periodic or duplicated point set.

The evidence compares a labelling with randomly scattered points. On a lattice every rotation and shift of the lattice
is therefore decisive, and their evidence differs by tens of nats by chance. They need a direct comparison.
"""

import numpy as np
from scipy.spatial import KDTree

from structip_web.matching.points.feedback import NO_PARTNER
from structip_web.matching.points.initialization import make_one_to_one
from structip_web.matching.points.refinement import Labelling, refine_labelling
from structip_web.matching.transforms.complex_plane import to_xy

_MIN_PAIR_COUNT = 6
_ORIGIN_COUNT = 3  # several, because a symmetry is missed if the image of its origin is a missing point
_TARGET_NEIGHBOUR_COUNT = 4
_MAX_TARGET_COUNT = 500  # bounds the cost on a large set
_MAX_HYPOTHESIS_COUNT = 150
_CENTRED_HYPOTHESIS_COUNT = 40
_SYMMETRY_COUNT = 3  # per side
_TOLERANCE_FRACTION = 0.3  # of the median distance to the nearest neighbour
_MIN_Z_SCORE = 3.5


def find_rival_labellings(best: Labelling) -> list[Labelling]:
    """Return `best` composed with each approximate symmetry of the moving points or of the fixed points."""
    problem, rows = best.problem, np.flatnonzero(best.is_inlier)
    if len(rows) < _MIN_PAIR_COUNT:
        return []
    columns = best.partner[rows]
    seeds = [(rows, images) for images in _find_symmetries(problem.w, problem.fixed_tree, columns)]
    # If nearly all moving points are matched, their symmetries are mostly those of the fixed points.
    if len(rows) < 0.9 * problem.n:
        seeds += [(images, columns) for images in _find_symmetries(problem.z, problem.moving_tree, rows)]
    rivals = []
    for seed in map(np.column_stack, seeds):
        seed_rows, seed_columns = make_one_to_one(seed[(seed != NO_PARTNER).all(axis=1)]).T
        is_allowed = np.isfinite(problem.compute_node_terms(seed_rows, seed_columns))
        partner = np.full(problem.n, NO_PARTNER)
        partner[seed_rows[is_allowed]] = seed_columns[is_allowed]
        if rival := refine_labelling(problem, partner):
            rivals.append(rival)
    return rivals


def is_tied(best: Labelling, rival: Labelling) -> bool:
    """Return whether `rival` has other pairs than `best`, and neither their number nor their fit is clearly worse."""
    pair_count, rival_pair_count = (int((labelling.partner != NO_PARTNER).sum()) for labelling in (best, rival))
    if np.mean((rival.partner == best.partner)[best.is_inlier]) > 0.5 or 2 * rival_pair_count < pair_count:
        return False
    # Points that are missing independently on each side leave about equally many unmatched under every symmetry.
    # Unless `best` matches both sets completely, one missing point can coincide with another by chance.
    smaller_count, larger_count = sorted((best.problem.n, best.problem.m))
    if smaller_count - rival_pair_count > 2 * (smaller_count - pair_count) + (pair_count < larger_count):
        return False
    # The log-likelihood ratio of a pair has a variance of about 1.
    standard_error = np.sqrt(1 / pair_count + 1 / rival_pair_count)
    return bool(_compute_mean_log_ratio(best) - _compute_mean_log_ratio(rival) < _MIN_Z_SCORE * standard_error)


def _compute_mean_log_ratio(labelling: Labelling) -> float:
    rows = np.flatnonzero(labelling.is_inlier)
    return float(labelling.prediction.log_ratios(rows, labelling.partner[rows]).mean())


def _find_symmetries(points: np.ndarray, tree: KDTree, subset: np.ndarray) -> list[np.ndarray]:
    """Find similarities, other than the identity, that map at least half of `points[subset]` onto `points`.

    Return for each the index of the image of every point of `subset`, or NO_PARTNER.
    """
    sources = points[subset]
    order = np.argsort(np.abs(sources - sources.mean()), kind="stable")
    order = np.argsort(np.abs(sources - sources[order[0]]), kind="stable")
    sources = sources[order] - sources[order[0]]
    spacing = np.median(tree.query(to_xy(points[subset[order[:100]]]), [2])[0])
    rotation_scales, shifts = _propose_similarities(points, tree, sources, points[subset[order[0]]])

    # Each pass tests three times as many points and refits to them, so that no similarity is extrapolated far.
    point_count = _MIN_PAIR_COUNT
    while len(shifts):
        stride = 1 if point_count >= len(sources) else 1 + point_count // 200
        z = sources[:point_count:stride]
        distances, images = tree.query(
            to_xy(rotation_scales[:, None] * z + shifts[:, None]), distance_upper_bound=_TOLERANCE_FRACTION * spacing
        )
        is_hit = distances < _TOLERANCE_FRACTION * spacing * np.minimum(np.abs(rotation_scales), 1)[:, None]
        images = np.where(is_hit, images, NO_PARTNER)
        hit_counts = (is_hit & (images != subset[order[:point_count:stride]])).sum(axis=1)
        ranks = np.argsort(-hit_counts, kind="stable")[: _MAX_HYPOTHESIS_COUNT if point_count < 500 else 20]
        if point_count >= len(sources):
            ranks = ranks[hit_counts[ranks] >= max(len(z) / 2, _MIN_PAIR_COUNT)]
            distinct = {images[k].tobytes(): images[k][np.argsort(order)] for k in ranks}
            return list(distinct.values())[:_SYMMETRY_COUNT]
        # Near its centre a large lattice fits every shift, so the rotations of the whole set are kept as well.
        centroid_shifts = np.abs(rotation_scales * sources.mean() + shifts - points.mean())
        ranks = np.union1d(ranks, np.argsort(centroid_shifts, kind="stable")[:_CENTRED_HYPOTHESIS_COUNT])
        ranks = ranks[hit_counts[ranks] >= max(0.4 * len(z), 4)]
        weights, w = is_hit[ranks] / is_hit[ranks].sum(axis=1, keepdims=True), points[images[ranks]]
        z_mean, w_mean = weights @ z, (weights * w).sum(axis=1)
        offsets = z - z_mean[:, None]
        rotation_scales = np.vecdot(weights * offsets, w) / (np.vecdot(weights * offsets, offsets) + 1e-18)
        shifts = w_mean - rotation_scales * z_mean
        point_count *= 3
    return []


def _propose_similarities(
    points: np.ndarray, tree: KDTree, sources: np.ndarray, centre: complex
) -> tuple[np.ndarray, np.ndarray]:
    """Return (rotation_scales, shifts) that map neighbours among the first `sources` to neighbours among `points`."""
    targets = points[np.argsort(np.abs(points - centre), kind="stable")[:_MAX_TARGET_COUNT], None]
    target_edges = points[tree.query(to_xy(targets[:, 0]), range(2, _TARGET_NEIGHBOUR_COUNT + 2))[1]] - targets
    origins = sources[:_ORIGIN_COUNT]
    edges = np.array([min(sources[:30] - origin, key=lambda edge: abs(edge) or np.inf) for origin in origins])
    origins, edges = origins[edges != 0, None, None], edges[edges != 0, None, None]
    rotation_scales = target_edges / edges
    shifts = targets - rotation_scales * origins
    is_plausible = (np.abs(rotation_scales) > 0.15) & (np.abs(rotation_scales) < 2)
    return rotation_scales[is_plausible], shifts[is_plausible]
