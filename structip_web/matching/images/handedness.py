"""The choice between a mirrored and an unmirrored alignment, both of which fit a nearly symmetric specimen."""

import cv2
import numpy as np

from structip_web.matching.images.block_matching import Overlap, match_blocks
from structip_web.matching.images.edge_fields import compute_edge_fields
from structip_web.matching.images.pyramid import ImagePyramid, View
from structip_web.matching.images.refine import Alignment, predict_positions
from structip_web.matching.transforms.fitting import fit_transform

GRID_EXTENT_PIXELS = 280
BLOCK_RADIUS_PIXELS = 8
BLOCK_SPACING_PIXELS = 11  # tapered blocks at this spacing share little weight
SEARCH_RADIUS_PIXELS = 4
MIN_CORRELATION_DIFFERENCE = 0.1  # smaller differences can come from resampling, and would add up over many blocks
MIN_Z_SCORE = 3
DECISIVE_SCORE_RATIO = 2  # between the rank scores of two alignments that the blocks do not distinguish


def choose_handedness(
    unmirrored: Alignment, mirrored: Alignment, moving: ImagePyramid, fixed: ImagePyramid
) -> bool | None:
    """Return whether `mirrored` is the correct alignment, or None if the images do not distinguish the two.

    This is a paired test on the correlations of the same blocks of the fixed image under both alignments. Symmetric
    regions cancel, so one asymmetric feature can decide, even though both alignments have equally many inliers.
    """
    overlap = Overlap.from_matrix(unmirrored.matrix, moving, fixed, GRID_EXTENT_PIXELS)
    if overlap is not None:
        mirrored_view = moving.render_view(overlap.fixed.matrix @ mirrored.matrix, overlap.fixed.grey.shape)
        shared_mask = overlap.fixed.mask & overlap.moving.mask & mirrored_view.mask
        shared_mask = cv2.erode(shared_mask, np.ones((2 * BLOCK_RADIUS_PIXELS + 1,) * 2, np.uint8), borderValue=0)
        rows, columns = np.nonzero(shared_mask[::BLOCK_SPACING_PIXELS, ::BLOCK_SPACING_PIXELS])
        positions = BLOCK_SPACING_PIXELS * np.column_stack([columns, rows])
        if len(positions):
            differences = _correlate_blocks(mirrored, mirrored_view, overlap.fixed, positions)
            differences -= _correlate_blocks(unmirrored, overlap.moving, overlap.fixed, positions)
            differences = differences[np.abs(differences) > MIN_CORRELATION_DIFFERENCE]
            # For equally good alignments each sign is random, so the norm is the standard deviation of the sum.
            if abs(differences.sum()) > MIN_Z_SCORE * np.linalg.norm(differences):
                return bool(differences.sum() > 0)
    lower_score, higher_score = sorted([unmirrored.rank_score, mirrored.rank_score])
    return mirrored.rank_score == higher_score if higher_score > DECISIVE_SCORE_RATIO * lower_score else None


def are_anchors_mirrored(anchors: np.ndarray) -> bool:
    """Return whether a similarity fits the (n, 2, 2) `anchors` at least twice as closely with a reflection."""
    if len(anchors) < 3:
        return False
    moving, fixed = anchors[:, 0], anchors[:, 1]
    fits = (fit_transform(moving, fixed, kind="similarity", mirrored=mirrored) for mirrored in (False, True))
    unmirrored_error, mirrored_error = (np.linalg.norm(fit.transform(moving) - fixed) for fit in fits)
    return bool(unmirrored_error > 2 * mirrored_error + 1)  # collinear anchors fit both to within rounding


def _correlate_blocks(alignment: Alignment, moving: View, fixed: View, positions: np.ndarray) -> np.ndarray:
    """Return the peak correlation of the block of `fixed` at each of `positions` with `moving` nearby."""
    predicted = predict_positions(alignment, moving, fixed, positions, GRID_EXTENT_PIXELS)
    # The views are already aligned, so the inverse of the local shift is approximately its negative.
    expected = (2 * positions - predicted).round().astype(int).clip(0, np.array(fixed.mask.shape[::-1]) - 1)
    fields = compute_edge_fields(fixed), compute_edge_fields(moving)
    return match_blocks(*fields, positions, expected, BLOCK_RADIUS_PIXELS, SEARCH_RADIUS_PIXELS)[1].astype(float)
