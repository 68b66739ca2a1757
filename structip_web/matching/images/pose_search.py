"""Initial transforms from correlations of thumbnails, for a small field and for faint, upright scenes."""

from collections.abc import Callable
from itertools import batched, product
from typing import NamedTuple

import cv2
import numpy as np
from scipy import fft

from structip_web.matching.images.edge_fields import compute_edge_fields
from structip_web.matching.images.pyramid import ImagePyramid, build_similarity, get_reflection
from structip_web.matching.images.rotation_search import find_peaks

MIN_FIELD_EXTENT_PIXELS = 40  # in full-resolution pixels of the overview
MAX_OVERVIEW_ELONGATION = 3  # of its diagonal to its extent, which bounds the size of its thumbnail
BATCH_PIXEL_COUNT = 2**16  # larger batches of correlations overflow the CPU cache

UPRIGHT_EXTENT_PIXELS = 100
UPRIGHT_CANVAS_SIDE_PIXELS = 160
UPRIGHT_ANGLES = np.radians([-10, -5, 0, 5, 10])
UPRIGHT_SCALES = 2 ** (np.arange(-4, 5) / 8)
UPRIGHT_ASPECT_RATIOS = (0.9, 1, 1.11)


class Thumbnail(NamedTuple):
    values: np.ndarray  # real intensities of unknown sign, or a complex unsigned edge field
    matrix: np.ndarray  # from full-resolution pixels to the pixels of `values`

    @property
    def centre(self) -> np.ndarray:
        return (np.array(self.values.shape[::-1]) - 1) / 2

    @property
    def planes(self) -> np.ndarray:
        """The real components of `values`, indexed [component, row, column]."""
        return np.moveaxis(self.values[..., None].view(np.float32), 2, 0)

    def warp(self, matrix: np.ndarray) -> Thumbnail:
        """Resample through `matrix` about the centre. The doubled angles of an edge field are transformed too."""
        centred = build_similarity(target=self.centre) @ matrix @ build_similarity(source=self.centre)
        values = cv2.warpAffine(self.values[..., None].view(np.float32), centred[:2], self.values.shape[::-1])
        if np.iscomplexobj(self.values):
            is_mirrored = bool(np.linalg.det(matrix) < 0)
            rotation = matrix @ get_reflection(is_mirrored)
            angle = np.arctan2(rotation[1, 0] - rotation[0, 1], rotation[0, 0] + rotation[1, 1])
            field = values.view(np.complex64)[..., 0]
            values = (field.conj() if is_mirrored else field) * np.complex64(np.exp(2j * angle))
        return Thumbnail(values, centred @ self.matrix)


type ThumbnailFunction = Callable[[ImagePyramid, float, tuple[int, int]], Thumbnail]  # of (image, extent, shape)


class PoseGrid(NamedTuple):
    """The poses at which one image, the field, is correlated with the other, the overview."""

    compute_thumbnail: ThumbnailFunction
    extent: int  # of the field's thumbnail, in pixels
    angles: np.ndarray
    ratios: np.ndarray  # of the overview's extent to the field's
    start_count: int  # for each image as the field
    has_half_turns: bool = True  # whether each angle is also tried with 180 degrees added


def compute_edge_thumbnail(pyramid: ImagePyramid, extent: float, shape: tuple[int, int]) -> Thumbnail:
    """Return the unsigned edge field of the scene, centred in `shape`.

    The field is computed at twice the size and then averaged, which preserves thin lines. Its mean is removed.
    """
    height, width = shape
    to_double_size = build_similarity(2 * extent / pyramid.extent, 0, pyramid.centre, (width - 0.5, height - 0.5))
    view = pyramid.render_view(to_double_size, (2 * height, 2 * width))
    unsigned = compute_edge_fields(view)[1]
    unsigned -= view.mask * (unsigned.sum() / np.float32(max(view.mask.sum(), 1)))
    planes = cv2.resize(unsigned[..., None].view(np.float32), (width, height), interpolation=cv2.INTER_AREA)
    to_half_size = build_similarity(0.5, 0, (-0.5, -0.5), (-0.5, -0.5))
    return Thumbnail(planes.view(np.complex64)[..., 0], to_half_size @ view.matrix)


# Larger fields need more pixels to show thin lines. They also need their own starts, because smaller fields have more
# positions, and so higher chance peaks.
EDGE_POSE_GRIDS = (
    PoseGrid(compute_edge_thumbnail, 56, np.arange(28) * np.pi / 28, 2 ** (np.arange(7, 12) / 6), 4),
    PoseGrid(compute_edge_thumbnail, 36, np.arange(20) * np.pi / 20, 2 ** (np.arange(12, 18) / 6), 6),
)


def search_field_poses(
    moving: ImagePyramid, fixed: ImagePyramid, handednesses: tuple[bool, ...], grids: tuple[PoseGrid, ...]
) -> list[np.ndarray]:
    """Return the best moving-to-fixed similarity matrices that place either image inside the other."""
    starts = []
    for grid in grids:
        starts += _search_overview(moving, fixed, handednesses, grid)
        starts += map(np.linalg.inv, _search_overview(fixed, moving, handednesses, grid))
    return starts


def search_upright_poses(moving: ImagePyramid, fixed: ImagePyramid, mirrored: bool, max_count: int) -> list[np.ndarray]:
    """Return the `max_count` best affine matrices with little rotation.

    Few poses are tried, so the thumbnails can be large enough to show the fine structure that two sensors share.
    """
    shape = UPRIGHT_CANVAS_SIDE_PIXELS, UPRIGHT_CANVAS_SIDE_PIXELS
    thumbnail, scene = (compute_edge_thumbnail(pyramid, UPRIGHT_EXTENT_PIXELS, shape) for pyramid in (moving, fixed))
    stretches = [np.diag([ratio**0.5, ratio**-0.5, 1]) @ get_reflection(mirrored) for ratio in UPRIGHT_ASPECT_RATIOS]
    templates = [
        thumbnail.warp(build_similarity(scale, angle) @ stretch)
        for angle, scale, stretch in product(UPRIGHT_ANGLES, UPRIGHT_SCALES, stretches)
    ]
    z_scores, matrices = _correlate_templates(scene, templates, has_half_turns=False)
    return list(matrices[np.argsort(-z_scores)[:max_count]])


def _search_overview(
    field: ImagePyramid, overview: ImagePyramid, handednesses: tuple[bool, ...], grid: PoseGrid
) -> list[np.ndarray]:
    """Return the best similarity matrices that map `field` into `overview`, best first."""
    ratios = grid.ratios[overview.extent / grid.ratios >= MIN_FIELD_EXTENT_PIXELS]
    if not len(ratios) or overview.diagonal > MAX_OVERVIEW_ELONGATION * overview.extent:
        return []
    side = 2 * grid.extent
    thumbnail = grid.compute_thumbnail(field, grid.extent, (side, side))
    scenes, z_score_factors = [], []
    for extent in ratios * grid.extent:
        # The field lies inside the overview, so a circular correlation needs no padding beyond the template's size.
        size = np.ptp(overview.outline, axis=0) * extent / overview.extent
        width, height = (fft.next_fast_len(max(int(length), side), real=True) for length in size)
        scenes.append(_normalize_edge_energy(grid.compute_thumbnail(overview, extent, (height, width)), grid.extent))
        z_score_factors.append(np.sqrt(size.prod() / (width * height)))  # the padding has no variance
    peaks = []
    for mirrored in handednesses:
        templates = [thumbnail.warp(build_similarity(1, angle) @ get_reflection(mirrored)) for angle in grid.angles]
        results = [_correlate_templates(scene, templates, has_half_turns=grid.has_half_turns) for scene in scenes]
        z_scores = np.array([factor * scores for factor, (scores, _) in zip(z_score_factors, results, strict=True)])
        peak_indices = find_peaks(z_scores, grid.start_count, 3)
        peaks += [(z_scores[row, column], results[row][1][column]) for row, column in peak_indices]
    return [matrix for _, matrix in sorted(peaks, key=lambda peak: -peak[0])[: grid.start_count]]


def _normalize_edge_energy(scene: Thumbnail, field_extent: int) -> Thumbnail:
    """Equalise an edge field over half of `field_extent`, so that no region attracts every template."""
    if not np.iscomplexobj(scene.values):
        return scene
    energy = cv2.blur(np.abs(scene.values) ** 2, (field_extent // 2,) * 2)
    return Thumbnail(scene.values / np.sqrt(energy + 0.3 * energy.mean() + 1e-9), scene.matrix)


def _correlate_templates(
    scene: Thumbnail, templates: list[Thumbnail], *, has_half_turns: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the z-score of each template's peak circular correlation, and its matrix between the full-size images.

    With `has_half_turns`, those of the templates rotated by 180 degrees follow. That only conjugates their spectra.
    """
    height, width = shape = scene.values.shape
    scene_spectra = fft.rfft2(scene.planes)
    signs = (1, -1) if has_half_turns else (1,)
    z_scores_by_sign: dict[int, list[float]] = {sign: [] for sign in signs}
    peaks_by_sign: dict[int, list[tuple[int, ...]]] = {sign: [] for sign in signs}
    for batch in batched(templates, max(BATCH_PIXEL_COUNT // scene.values.size, 1), strict=False):
        spectra = fft.fft(fft.rfft(np.stack([template.planes for template in batch]), width), height, axis=2)
        for sign in signs:
            products = scene_spectra * (spectra.conj() if sign > 0 else spectra)
            for scores in fft.irfft2(products.sum(axis=1), shape):
                _, peak_score, _, peak = cv2.minMaxLoc(scores if len(scene_spectra) == 2 else np.abs(scores))
                z_scores_by_sign[sign].append(peak_score / (cv2.norm(scores) / np.sqrt(scores.size) + 1e-9))
                peaks_by_sign[sign].append(tuple(peak))
    matrices = []
    for sign, peaks in peaks_by_sign.items():
        centre = sign * templates[0].centre
        placements = np.tile(np.diag([sign, sign, 1.0]), (len(templates), 1, 1))
        placements[:, :2, 2] = (peaks + centre) % (width, height) - centre  # keeps the centre inside the scene
        matrices.append(np.linalg.inv(scene.matrix) @ placements @ [template.matrix for template in templates])
    return np.concatenate(list(z_scores_by_sign.values())), np.concatenate(matrices)
