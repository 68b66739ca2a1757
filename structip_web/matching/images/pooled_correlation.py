"""Alignment of images whose shared structure is too faint for any single block to be located.

The correlation surfaces of all blocks are standardised and summed along an affine displacement field. A block then
contributes even if its true match is not its highest peak. The evidence is that sum as a z-score.
"""

import numpy as np

from structip_web.matching.images.block_matching import BlockLayout, correlate_blocks, locate_peaks
from structip_web.matching.images.pyramid import ImagePyramid, transform_points
from structip_web.matching.images.refine import DECISIVE_EVIDENCE, MAX_VARIANT_DISTANCE, Alignment

BLOCK_RADIUS_PIXELS = 10
SEARCH_RADIUS_PIXELS = 8
BLOCK_SPACING_PIXELS = 14  # tapered blocks at this spacing are nearly independent
# The extent of each pass, and how many candidates it receives.
PASSES = ((100, 64), (140, 20), (200, 6), (280, 4))
MIN_DECIDING_EXTENT_PIXELS = 200  # different specimens of one anatomy can share their coarser structure
MIN_PRECISE_EVIDENCE = 11  # a deformed scene, which one affine map does not fit, stays below this
MIN_PAIR_Z_SCORE = 2
MAX_PAIR_COUNT = 120
_SHIFTS = np.arange(-SEARCH_RADIUS_PIXELS, SEARCH_RADIUS_PIXELS + 1)


def find_alignments(
    starts: list[np.ndarray], moving: ImagePyramid, fixed: ImagePyramid, min_coarse_evidence: float = 0
) -> list[Alignment]:
    """Refine the matrices in `starts` from coarse to fine, and return the alignments of the most promising ones.

    The fine passes are skipped, and the result is empty, if no coarse pass reaches `min_coarse_evidence`.
    """
    alignments, results, max_evidence = [Alignment(start) for start in starts], [], 0.0
    for extent, max_count in PASSES:
        max_evidence = max([max_evidence, *(alignment.evidence for alignment in alignments)])
        if extent == MIN_DECIDING_EXTENT_PIXELS and max_evidence < min_coarse_evidence:
            break
        matrices = [alignment.matrix for alignment in _select_distinct(alignments, max_count)]
        alignments = [_run_pass(matrix, moving, fixed, extent, has_shared_sign=False) for matrix in matrices]
        if extent == MIN_DECIDING_EXTENT_PIXELS:  # one sign is more selective, if the contrast has one
            alignments += [_run_pass(matrix, moving, fixed, extent, has_shared_sign=True) for matrix in matrices]
        if extent >= MIN_DECIDING_EXTENT_PIXELS:
            results += alignments
    return results


def find_precise_alignment(alignment: Alignment, moving: ImagePyramid, fixed: ImagePyramid) -> Alignment | None:
    """Return a more precise variant of a weak `alignment` by blocks, or None.

    Large blocks can follow a prominent feature that has moved, such as a shadow or a dune, while fine detail has not.
    """
    if alignment.method != "blocks" or alignment.evidence >= DECISIVE_EVIDENCE:
        return None
    best = max(find_alignments([alignment.matrix], moving, fixed), key=lambda variant: variant.evidence)
    is_precise = best.evidence >= MIN_PRECISE_EVIDENCE and alignment.is_near(best.matrix, MAX_VARIANT_DISTANCE)
    return best if is_precise else None


def _select_distinct(alignments: list[Alignment], max_count: int) -> list[Alignment]:
    selected: list[Alignment] = []
    for alignment in sorted(alignments, key=lambda alignment: -alignment.evidence):
        if len(selected) < max_count and not any(other.is_near(alignment.matrix, 0.04) for other in selected):
            selected.append(alignment)
    return selected


def _run_pass(
    matrix: np.ndarray, moving: ImagePyramid, fixed: ImagePyramid, extent: int, *, has_shared_sign: bool
) -> Alignment:
    layout = BlockLayout.from_matrix(matrix, moving, fixed, extent, lambda _: BLOCK_SPACING_PIXELS)
    if layout is None:
        return Alignment(matrix)
    positions = layout.positions
    correlations = correlate_blocks(
        *layout.fields, positions, positions, BLOCK_RADIUS_PIXELS, SEARCH_RADIUS_PIXELS, has_shared_sign=has_shared_sign
    )
    z_scores = correlations - correlations.mean(axis=(1, 2), keepdims=True)
    z_scores /= z_scores.std(axis=(1, 2), keepdims=True) + 1e-6
    design = np.column_stack([positions, np.ones(len(positions))])
    candidates = np.array(
        [
            _anneal_shifts(z_scores, design, np.zeros(positions.shape), (4, 3, 2, 2, 1.5, 1.5, 1, 1, 1)),
            _anneal_shifts(z_scores, design, _sample_shifts(z_scores, design), (1.5, 1.5, 1, 1, 1)),
        ]
    )
    evidences = _pool_z_scores(z_scores, candidates)
    shifts = candidates[evidences.argmax()]
    correction = np.eye(3)
    correction[:2] += np.linalg.lstsq(design, shifts)[0].T

    # A pair is a significant peak within two pixels of its predicted position.
    is_near = np.abs(_SHIFTS - shifts[..., None]) <= 2
    is_searched = is_near[:, 1, :, None] & is_near[:, 0, None, :]
    peak_shifts, scores = locate_peaks(correlations, is_searched)
    peak_z_scores = np.where(is_searched, z_scores, 0).max(axis=(1, 2)) * (scores > 0)
    inlier_count = int((peak_z_scores > MIN_PAIR_Z_SCORE).sum())
    indices = np.argsort(-peak_z_scores)[: min(inlier_count, MAX_PAIR_COUNT)]
    to_moving, to_fixed = np.linalg.inv(layout.overlap.moving.matrix), np.linalg.inv(layout.overlap.fixed.matrix)
    return Alignment(
        to_fixed @ correction @ layout.overlap.moving.matrix,
        transform_points(to_moving, positions[indices].astype(float)),
        transform_points(to_fixed, (positions + peak_shifts)[indices]),
        scores[indices],
        float(evidences.max()),
        inlier_count / len(positions),
        method="pooled",
    )


def _pool_z_scores(z_scores: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Return the combined z-score of each displacement field in `shifts`, which is indexed [field, block, axis]."""
    indices = np.rint(shifts + SEARCH_RADIUS_PIXELS).astype(int)
    clipped = indices.clip(0, 2 * SEARCH_RADIUS_PIXELS)
    values = z_scores[np.arange(len(z_scores)), clipped[..., 1], clipped[..., 0]]
    return (values * (indices == clipped).all(axis=2)).sum(axis=1) / np.sqrt(len(z_scores))


def _sample_shifts(z_scores: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Return the best displacement field among the best translation and the affine maps through three peaks."""
    surfaces = np.vstack([z_scores, z_scores.sum(axis=0, keepdims=True)])
    rows, columns = np.divmod(surfaces.reshape(len(surfaces), -1).argmax(axis=1), len(_SHIFTS))
    peaks = np.column_stack([_SHIFTS[columns], _SHIFTS[rows]])
    triples = np.random.default_rng(0).integers(len(design), size=(300, 3))
    triples = triples[np.abs(np.linalg.det(design[triples])) > 0.05 * BLOCK_SPACING_PIXELS**2 * len(design)]
    affine_fields = design @ np.linalg.solve(design[triples], peaks[triples])
    fields = np.vstack([affine_fields, np.broadcast_to(peaks[-1], (1, len(design), 2))])
    return fields[_pool_z_scores(z_scores, fields).argmax()]


def _anneal_shifts(
    z_scores: np.ndarray, design: np.ndarray, shifts: np.ndarray, sigmas: tuple[float, ...]
) -> np.ndarray:
    """Refit the affine field `shifts` to each block's posterior mean shift, once for each prior width in `sigmas`."""
    likelihoods, pseudoinverse = np.exp(1.5 * z_scores, dtype=np.float32), np.linalg.pinv(design)
    for sigma in sigmas:
        offsets = (_SHIFTS - shifts[..., None]).astype(np.float32)
        priors = np.exp(-(offsets**2) / (2 * sigma**2))
        x_weights = priors[:, 0] * np.vecmat(priors[:, 1], likelihoods)
        y_weights = priors[:, 1] * np.matvec(likelihoods, priors[:, 0])
        moments = np.column_stack([np.vecdot(x_weights, offsets[:, 0]), np.vecdot(y_weights, offsets[:, 1])])
        mean_offsets = moments / (x_weights.sum(axis=1, keepdims=True) + 1e-3)
        shifts = shifts + 1.5 * design @ (pseudoinverse @ mean_offsets)  # over-relaxation speeds up convergence
    return shifts
