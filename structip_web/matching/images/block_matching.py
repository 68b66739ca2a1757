"""Block matching: locating small patches of one image in the other, given an approximate alignment."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from structip_web.matching.images.detectors import detect_points
from structip_web.matching.images.edge_fields import compute_edge_fields, compute_spectra, correlate_fields
from structip_web.matching.images.pyramid import (
    ImagePyramid,
    View,
    build_similarity,
    compute_local_scales,
    transform_points,
)


@dataclass(frozen=True)
class Overlap:
    """Both images resampled to one grid and cropped to their intersection."""

    moving: View
    fixed: View
    extent: float  # square root of the shared area, in grid pixels

    @classmethod
    def from_matrix(
        cls, matrix: np.ndarray, moving: ImagePyramid, fixed: ImagePyramid, extent: float
    ) -> Overlap | None:
        """Return the overlap under `matrix`, or None if the matrix is implausible or the overlap is too small."""
        depth = moving.outline @ matrix[2, :2] + matrix[2, 2]
        if not np.isfinite(matrix).all() or depth.min() * depth.max() <= 0 or np.ptp(depth) > 4 * np.abs(depth).min():
            return None
        mapped_outline = cv2.convexHull(transform_points(matrix, moving.outline).astype(np.float32))
        area, intersection = cv2.intersectConvexConvex(mapped_outline, fixed.outline)
        if area < 0.1 * min(cv2.contourArea(mapped_outline), fixed.extent**2) or area < 1:
            return None
        corners = intersection[:, 0]
        largest_scale, smallest_scale = compute_local_scales(
            matrix, transform_points(np.linalg.inv(matrix), corners.mean(axis=0))
        )
        max_useful_scale = 1.5 * min(fixed.max_scale, moving.max_scale / np.sqrt(largest_scale * smallest_scale))
        scale = min(extent / np.sqrt(area), max_useful_scale)
        if largest_scale > 6 * smallest_scale or scale * np.ptp(corners, axis=0).min() < 24:
            return None
        width, height = (scale * np.ptp(corners, axis=0)).astype(int) + 1
        to_grid = build_similarity(scale, source=corners.min(axis=0))
        views = moving.render_view(to_grid @ matrix, (height, width)), fixed.render_view(to_grid, (height, width))
        return cls(*views, scale * np.sqrt(area))


@dataclass(frozen=True)
class BlockLayout:
    """An overlap, the edge fields of its two views, and the centres of the blocks to match."""

    overlap: Overlap
    fields: tuple[np.ndarray, np.ndarray]
    positions: np.ndarray

    @classmethod
    def from_matrix(
        cls,
        matrix: np.ndarray,
        moving: ImagePyramid,
        fixed: ImagePyramid,
        extent: float,
        get_spacing: Callable[[Overlap], float],
        detector: str = "auto",
    ) -> BlockLayout | None:
        """Return the layout under `matrix`, or None if there is no overlap or it has fewer than 8 blocks."""
        if (overlap := Overlap.from_matrix(matrix, moving, fixed, extent)) is None:
            return None
        fields = compute_edge_fields(overlap.moving), compute_edge_fields(overlap.fixed)
        allowed_mask = cv2.erode(overlap.moving.mask & overlap.fixed.mask, np.ones((11, 11), np.uint8), borderValue=0)
        positions = detect_points(overlap.moving, fields[0], allowed_mask, get_spacing(overlap), detector)
        return cls(overlap, fields, positions) if len(positions) >= 8 else None

    def round_to_grid(self, xy: np.ndarray) -> np.ndarray:
        """Return the nearest pixel of the overlap's grid to each of `xy`."""
        return xy.round().astype(int).clip(0, np.array(self.overlap.fixed.mask.shape[::-1]) - 1)


def match_blocks(
    moving: np.ndarray,
    fixed: np.ndarray,
    positions: np.ndarray,
    expected: np.ndarray,
    block_radius: int,
    search_radius: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Search `fixed` for the block of `moving` around each of `positions`, within `search_radius` of `expected`.

    Return the subpixel position of each match and its correlation from 0 to 1. The correlation is 0 if the peak lies on
    the boundary of the search window.
    """
    scores = correlate_blocks(moving, fixed, positions, expected, block_radius, search_radius, has_shared_sign=True)
    shifts, peak_scores = locate_peaks(scores)
    return expected + shifts, peak_scores


def correlate_blocks(
    moving: np.ndarray,
    fixed: np.ndarray,
    positions: np.ndarray,
    expected: np.ndarray,
    block_radius: int,
    search_radius: int,
    *,
    has_shared_sign: bool,
) -> np.ndarray:
    """Return the normalised correlations that `match_blocks` searches, indexed [block, row shift, column shift]."""
    window_side, shift_count = 2 * (block_radius + search_radius), 2 * search_radius + 1
    taper = np.sqrt(np.outer(*[np.hanning(2 * block_radius + 2)[1:-1]] * 2)).astype(np.float32)
    blocks = _extract_blocks(moving, positions, block_radius)
    blocks -= blocks.mean(axis=(2, 3), keepdims=True)
    windows = _extract_blocks(fixed, expected, block_radius + search_radius)
    scores = correlate_fields(
        compute_spectra(windows, (window_side, window_side)),
        compute_spectra(blocks * taper, (window_side, window_side)),
        shift_count,
        has_shared_sign=has_shared_sign,
    )

    energy = cv2.GaussianBlur(
        np.abs(fixed[0]) ** 2, (2 * block_radius - 1,) * 2, block_radius * 0.55, borderType=cv2.BORDER_CONSTANT
    )
    window_energy = _extract_blocks(energy[None], expected, search_radius + 1)[0, :, 1:, 1:]
    block_energy = (np.abs(blocks[0]) ** 2 * taper).sum(axis=(1, 2)) / taper.sum()
    return scores / (taper.sum() * np.sqrt((block_energy[:, None, None] + 0.02) * (window_energy + 0.02)))


def locate_peaks(scores: np.ndarray, is_searched: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Return the subpixel (x, y) of each block's highest score among `is_searched`, from the centre, and that score."""
    k, shift_count = np.arange(len(scores)), scores.shape[1]
    searched_scores = scores if is_searched is None else np.where(is_searched, scores, -1)
    row, column = np.divmod(searched_scores.reshape(len(k), shift_count * shift_count).argmax(axis=1), shift_count)
    y, x = row.clip(1, shift_count - 2), column.clip(1, shift_count - 2)
    peak = scores[k, y, x]
    dx = _interpolate_peak(scores[k, y, x - 1], peak, scores[k, y, x + 1])
    dy = _interpolate_peak(scores[k, y - 1, x], peak, scores[k, y + 1, x])
    shifts = np.column_stack([x + dx, y + dy]) - shift_count // 2
    return shifts, np.where((y == row) & (x == column), peak.clip(0, 1), 0)


def _extract_blocks(fields: np.ndarray, centres: np.ndarray, radius: int) -> np.ndarray:
    """Return zero-padded squares of side 2 * `radius`, indexed [field, centre, row, column]."""
    padded = np.pad(fields, ((0, 0), (radius, radius), (radius, radius)))
    return sliding_window_view(padded, (2 * radius, 2 * radius), axis=(1, 2))[:, centres[:, 1], centres[:, 0]]


def _interpolate_peak(before: np.ndarray, peak: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return the offset of the vertex of the parabola through three adjacent samples."""
    return ((after - before) / (2 * np.maximum(2 * peak - before - after, 1e-6))).clip(-0.5, 0.5)
