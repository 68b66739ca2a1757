"""Verification of an alignment whose evidence is not decisive.

Different specimens of one anatomy share a coarse layout, such as the vessel arcades of two eyes. The large, overlapping
blocks of the search count each shared structure several times, so their evidence alone cannot reject such a pair.
"""

import numpy as np
from scipy.special import bdtrc

from structip_web.matching.images.block_matching import BlockLayout, match_blocks
from structip_web.matching.images.pyramid import ImagePyramid
from structip_web.matching.images.refine import Alignment, Stage, predict_positions

# Tapered blocks at this spacing share little weight, so they are nearly independent trials.
VERIFICATION_STAGE = Stage(extent=280, block_radius=12, search_radius=10, spacing=18, tolerance=2.5)
SIGNIFICANCE_LEVEL = 0.001


def verify_alignment(alignment: Alignment, moving: ImagePyramid, fixed: ImagePyramid) -> bool:
    """Return whether `alignment` holds over most of the overlap, or else predicts fine detail better than chance.

    Blurred images can pass only the first test, and images that share only part of their content only the second.
    """
    return alignment.inlier_fraction >= 0.5 or _compute_detail_p_value(alignment, moving, fixed) < SIGNIFICANCE_LEVEL


def _compute_detail_p_value(alignment: Alignment, moving: ImagePyramid, fixed: ImagePyramid) -> float:
    """Return the probability that as many small blocks match at their predicted positions by chance.

    No transform is fitted to these blocks, so they are a test of `alignment` rather than another search.
    """
    stage = VERIFICATION_STAGE
    layout = BlockLayout.from_matrix(alignment.matrix, moving, fixed, stage.extent, lambda _: stage.spacing)
    if layout is None:
        return 1
    overlap, fields, positions = layout.overlap, layout.fields, layout.positions
    predicted = predict_positions(alignment, overlap.moving, overlap.fixed, positions, overlap.extent)
    expected = layout.round_to_grid(predicted)
    matches, scores = match_blocks(*fields, positions, expected, stage.block_radius, stage.search_radius)
    is_verified = (scores > 0) & (np.linalg.norm(matches - predicted, axis=1) < stage.tolerance)
    return float(bdtrc(is_verified.sum() - 1, len(positions), stage.chance_probability))
