"""Alignment by the correlation of band-pass intensities, for images that share coarse structure but few edges.

Neighbouring sections in two stains are dense in the same regions, while their cells differ. A small field of one has
too few shared edges to be located in the other, but its pattern of density can still be unique. The evidence is the
correlation as a z-score among those at all other shifts. A chance match, or another specimen of the same anatomy,
rarely correlates in both intensity and texture, so both are tested.
"""

from dataclasses import replace

import cv2
import numpy as np
from scipy import fft

from structip_web.matching.images.block_matching import Overlap, match_blocks
from structip_web.matching.images.edge_fields import compute_contrast_gain
from structip_web.matching.images.pose_search import PoseGrid, Thumbnail, search_field_poses
from structip_web.matching.images.pyramid import ImagePyramid, View, build_similarity, transform_points
from structip_web.matching.images.refine import Alignment

REFINEMENT_EXTENTS_PIXELS = (44, 44, 72)
EXTENT_PIXELS = 110  # of the overlap on which the evidence is computed and the pairs are matched
BLOCK_RADIUS_PIXELS, BLOCK_SPACING_PIXELS, SEARCH_RADIUS_PIXELS = 14, 12, 4
MIN_PAIR_SCORE = 0.2
MAX_TEXTURE_PENALTY = 3  # a blurred image has no texture, so a much higher z-score of intensity suffices alone


def compute_intensity_thumbnail(pyramid: ImagePyramid, extent: float, shape: tuple[int, int]) -> Thumbnail:
    """Return the band-pass intensities of the scene, centred in `shape`."""
    centre = (np.array(shape[::-1]) - 1) / 2
    view = pyramid.render_view(build_similarity(extent / pyramid.extent, 0, pyramid.centre, centre), shape)
    return Thumbnail(_compute_band_pass(view, 0.6), view.matrix)


# Any rotation, and then upright scenes in more detail.
POSE_GRIDS = (
    PoseGrid(compute_intensity_thumbnail, 30, np.arange(22) * np.pi / 22, 2 ** (np.arange(18) / 6), 6),
    PoseGrid(
        compute_intensity_thumbnail,
        60,
        np.radians(np.arange(-12, 13, 4)),
        2 ** (np.arange(8) / 10),
        2,
        has_half_turns=False,
    ),
)


def find_alignments(moving: ImagePyramid, fixed: ImagePyramid, handednesses: tuple[bool, ...]) -> list[Alignment]:
    """Search for either image inside the other, in either sign of contrast, and refine the best poses."""
    starts = search_field_poses(moving, fixed, handednesses, POSE_GRIDS)
    return [_refine_start(start, moving, fixed) for start in starts]


def _refine_start(matrix: np.ndarray, moving: ImagePyramid, fixed: ImagePyramid) -> Alignment:
    """Maximise the correlation over affine matrices near `matrix`, and return the alignment with its evidence."""
    for extent in REFINEMENT_EXTENTS_PIXELS:
        if (overlap := Overlap.from_matrix(matrix, moving, fixed, extent)) is None:
            return Alignment(matrix)
        correction, criteria = np.eye(3, dtype=np.float32), (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 1e-3)
        moving_detail, fixed_detail = _compute_shared_detail(overlap)
        try:
            correction[:2] = cv2.findTransformECC(  # type: ignore[call-overload]
                moving_detail, fixed_detail, correction[:2].copy(), cv2.MOTION_AFFINE, criteria, None, 1
            )[1]
        except cv2.error:  # the images are uncorrelated
            return Alignment(matrix)
        matrix = np.linalg.inv(overlap.fixed.matrix) @ correction @ overlap.moving.matrix
    if (overlap := Overlap.from_matrix(matrix, moving, fixed, EXTENT_PIXELS)) is None:
        return Alignment(matrix)
    return replace(_match_pairs(matrix, overlap), evidence=compute_evidence(overlap), method="intensity")


def compute_evidence(overlap: Overlap) -> float:
    """Return the z-score of the intensities, reduced by up to MAX_TEXTURE_PENALTY if that of the textures is lower."""
    mask = overlap.moving.mask & overlap.fixed.mask
    moving_texture, fixed_texture = (
        _compute_texture(replace(view, mask=mask)) for view in (overlap.moving, overlap.fixed)
    )
    intensity_z_score = _compute_z_score(*_compute_shared_detail(overlap), mask)
    texture_z_score = _compute_z_score(moving_texture, fixed_texture, mask)
    return min(intensity_z_score, max(texture_z_score, intensity_z_score - MAX_TEXTURE_PENALTY))


def _compute_z_score(moving: np.ndarray, fixed: np.ndarray, mask: np.ndarray) -> float:
    """Return the correlation as a z-score among all circular shifts. Values saturate, so no one feature dominates."""
    spectra = [fft.rfft2(np.tanh(2 * values / (values[mask > 0].std() + 1e-9))) for values in (moving, fixed)]
    correlations = fft.irfft2(spectra[0].conj() * spectra[1], mask.shape)
    return float(correlations[0, 0] / (correlations.std() + 1e-9) * np.sqrt(mask.mean()))


def _match_pairs(matrix: np.ndarray, overlap: Overlap) -> Alignment:
    """Return the alignment of the blocks on a regular grid that correlate near the position that `matrix` predicts."""
    interior_mask = cv2.erode(overlap.moving.mask & overlap.fixed.mask, np.ones((11, 11), np.uint8), borderValue=0)
    rows, columns = np.nonzero(interior_mask[::BLOCK_SPACING_PIXELS, ::BLOCK_SPACING_PIXELS])
    if not len(positions := BLOCK_SPACING_PIXELS * np.column_stack([columns, rows])):
        return Alignment(matrix)
    moving_fields, fixed_fields = (np.stack([detail, detail]) for detail in _compute_shared_detail(overlap))
    matches, scores = match_blocks(
        moving_fields, fixed_fields, positions, positions, BLOCK_RADIUS_PIXELS, SEARCH_RADIUS_PIXELS
    )
    is_matched = scores > MIN_PAIR_SCORE
    return Alignment(
        matrix,
        transform_points(np.linalg.inv(overlap.moving.matrix), positions[is_matched].astype(float)),
        transform_points(np.linalg.inv(overlap.fixed.matrix), matches[is_matched]),
        scores[is_matched],
        inlier_fraction=float(is_matched.mean()),
    )


def _compute_shared_detail(overlap: Overlap) -> tuple[np.ndarray, np.ndarray]:
    """Return the band-pass intensities of both views where they overlap, with signs that correlate positively."""
    mask = overlap.moving.mask & overlap.fixed.mask
    moving, fixed = (_compute_band_pass(replace(view, mask=mask), 1) for view in (overlap.moving, overlap.fixed))
    return moving, fixed if np.vdot(moving, fixed) > 0 else -fixed


def _compute_texture(view: View) -> np.ndarray:
    """Return the band-pass log amplitude of the finest detail. It is low in a lumen, whatever the stain or its sign."""
    amplitude = cv2.GaussianBlur(np.abs(view.grey - cv2.GaussianBlur(view.grey, (0, 0), 1)), (0, 0), 1)
    floor = 0.3 * cv2.mean(amplitude, view.mask)[0] + 1e-6
    return _compute_band_pass(replace(view, grey=np.log(amplitude + floor)), 1)


def _compute_band_pass(view: View, sigma: float) -> np.ndarray:
    """Return the intensities of `view` between `sigma` and five times `sigma` pixels, with uniform local contrast."""
    mask = cv2.erode(view.mask, np.ones((3, 3), np.uint8)).astype(np.float32)
    fine, coarse = (
        cv2.GaussianBlur(view.grey * mask, (0, 0), scale) / (cv2.GaussianBlur(mask, (0, 0), scale) + 1e-6)
        for scale in (sigma, 5 * sigma)
    )
    detail = (fine - coarse) * mask
    return detail * compute_contrast_gain(detail * detail, mask, 11)
