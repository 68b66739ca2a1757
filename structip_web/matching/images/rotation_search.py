"""Initial transforms from an exhaustive search over rotation and scale, for images that share shape but not texture."""

import cv2
import numpy as np
from scipy.ndimage import maximum_filter

from structip_web.matching.images.edge_fields import HARMONICS, compute_edge_fields, compute_spectra, correlate_fields
from structip_web.matching.images.pyramid import ImagePyramid, View, build_similarity, transform_points

THUMBNAIL_EXTENT_PIXELS = 52  # square root of a thumbnail's area
CANVAS_SIDE_PIXELS = 96
CANVAS_SHAPE = (CANVAS_SIDE_PIXELS, CANVAS_SIDE_PIXELS)
ANGLES = np.linspace(0, 2 * np.pi, 48, endpoint=False)


def search_rotations(
    moving: ImagePyramid, fixed: ImagePyramid, reflection: np.ndarray, scales: np.ndarray, max_count: int
) -> list[np.ndarray]:
    """Return the `max_count` best similarity matrices over all ANGLES and `scales`.

    At a scale of 1 the two scenes cover the same area. At 2 the moving scene is the wider one.
    """
    centre = np.full(2, (CANVAS_SIDE_PIXELS - 1) / 2)
    moving_fields, to_moving_thumbnail = _compute_thumbnail_fields(moving, reflection, THUMBNAIL_EXTENT_PIXELS)
    rotations = [build_similarity(1, angle, centre, centre) for angle in ANGLES]
    rotated = np.stack([_rotate_fields(moving_fields, rotation) for rotation in rotations], axis=1)
    rotated *= np.exp(1j * np.outer(HARMONICS, ANGLES)).astype(np.complex64)[..., None, None]
    rotated = compute_spectra(rotated, CANVAS_SHAPE)

    peak_scores, matrices = [], []
    for scale in scales:
        fixed_fields, to_fixed_thumbnail = _compute_thumbnail_fields(fixed, np.eye(3), THUMBNAIL_EXTENT_PIXELS / scale)
        scores = correlate_fields(compute_spectra(fixed_fields[:, None], CANVAS_SHAPE), rotated).reshape(
            len(ANGLES), -1
        )
        peak_scores.append(scores.max(axis=1) / (scores.std() + 1e-9))
        shifts = np.column_stack(np.divmod(scores.argmax(axis=1), CANVAS_SIDE_PIXELS)[::-1])
        shifts = (shifts + CANVAS_SIDE_PIXELS // 2) % CANVAS_SIDE_PIXELS - CANVAS_SIDE_PIXELS // 2
        to_fixed = np.linalg.inv(to_fixed_thumbnail)
        matrices.append(
            [
                to_fixed @ build_similarity(target=shift) @ rotation @ to_moving_thumbnail
                for shift, rotation in zip(shifts, rotations, strict=True)
            ]
        )
    return [
        matrices[scale_index][angle_index] for scale_index, angle_index in find_peaks(np.array(peak_scores), max_count)
    ]


def search_about_anchor(
    moving: ImagePyramid, fixed: ImagePyramid, reflection: np.ndarray, anchor: np.ndarray, max_count: int
) -> list[np.ndarray]:
    """Return the `max_count` best similarity matrices that map `anchor[0]` to `anchor[1]`.

    In log-polar coordinates about the anchor, rotation and scaling are shifts, so one correlation evaluates them all.
    """
    radius_count, angle_count = 64, 128
    step = 2 * np.pi / angle_count
    radii = 190 * np.exp(step * (np.arange(radius_count) - radius_count))
    offsets = radii[:, None] * np.exp(1j * step * np.arange(angle_count))
    grid = np.dstack([offsets.real, offsets.imag]).astype(np.float32) + 192
    polar_spectra, view_matrices = [], []
    for pyramid, xy, side_reflection in ((moving, anchor[0], reflection), (fixed, anchor[1], np.eye(3))):
        view = pyramid.render_view(
            build_similarity(256 / pyramid.extent, 0, transform_points(side_reflection, xy), (192, 192))
            @ side_reflection,
            (384, 384),
        )
        smoothed = cv2.GaussianBlur(view.grey, (0, 0), 1.5)
        mask = cv2.remap(view.mask, grid, None, cv2.INTER_NEAREST)
        polar = View(cv2.remap(smoothed, grid, None, cv2.INTER_LINEAR), mask, view.matrix)
        polar_spectra.append(compute_spectra(compute_edge_fields(polar), (2 * radius_count, angle_count)))
        view_matrices.append(view.matrix)
    max_radial_shift = radius_count // 2
    correlation = correlate_fields(polar_spectra[1], polar_spectra[0])
    scores = np.roll(correlation, max_radial_shift, axis=0)[: 2 * max_radial_shift + 1]
    to_fixed = np.linalg.inv(view_matrices[1])
    return [
        to_fixed
        @ build_similarity(np.exp(step * (radius_index - max_radial_shift)), step * angle_index, (192, 192), (192, 192))
        @ view_matrices[0]
        for radius_index, angle_index in find_peaks(scores, max_count)
    ]


def _compute_thumbnail_fields(
    pyramid: ImagePyramid, reflection: np.ndarray, extent: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the edge fields of a thumbnail centred on the canvas, and the matrix from the image to the canvas.

    The unsigned field is computed at twice the size and then averaged, which preserves thin lines.
    """
    scene_centre, canvas_centre = transform_points(reflection, pyramid.centre), (CANVAS_SIDE_PIXELS - 0.5,) * 2
    to_double_size = build_similarity(2 * extent / pyramid.extent, 0, scene_centre, canvas_centre) @ reflection
    view = pyramid.render_view(to_double_size, (2 * CANVAS_SIDE_PIXELS, 2 * CANVAS_SIDE_PIXELS))
    to_half_size = build_similarity(0.5, 0, (-0.5, -0.5), (-0.5, -0.5))
    fields = compute_edge_fields(view).reshape(2, CANVAS_SIDE_PIXELS, 2, CANVAS_SIDE_PIXELS, 2).mean(axis=(2, 4))
    # Averaging would cancel the signed gradient.
    fields[0] = 0.6 * compute_edge_fields(pyramid.render_view(to_half_size @ to_double_size, CANVAS_SHAPE))[0]
    return fields, to_half_size @ to_double_size


def _rotate_fields(fields: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    planes = [cv2.warpAffine(field[..., None].view(np.float32), matrix[:2], CANVAS_SHAPE) for field in fields]
    return np.stack(planes).view(np.complex64)[..., 0]


def find_peaks(scores: np.ndarray, max_count: int, window_size: int | tuple[int, int] = 5) -> np.ndarray:
    """Return the indices of the `max_count` highest local maxima of `scores`, whose columns are cyclic angles."""
    peaks = np.argwhere(scores == maximum_filter(scores, window_size, mode=("nearest", "wrap")))
    return peaks[np.argsort(-scores[tuple(peaks.T)])[:max_count]]
