"""Extracts a chromosome from its cell's image, upright and masked.

The browser does the same in frontend/src/tasks/karyotype/model/pose.ts and pixels.ts, but does not retouch.
Upright coordinates are in image pixels, with the origin at the centromere and the p arm up.
"""

from math import ceil, floor
from typing import Protocol

import cv2
import numpy as np

from structip_web.karyotype.cell import compute_distances_to_path
from structip_web.karyotype.export.records import CellRecord
from structip_web.karyotype.export.retouching import attenuate_crossings, find_crossings, trim_protrusions
from structip_web.karyotype.geometry.shapes import (
    compute_arc_lengths,
    interpolate_path,
    normalize_vectors,
    rasterize_outline,
)
from structip_web.karyotype.hypothesis import CellThing, Point

type Box = tuple[float, float, float, float]

RELATIVE_MARGIN = 0.15  # as a fraction of the chromosome's width; leaves space for the feathered edge


class Pose(Protocol):
    """A mapping between upright coordinates and image coordinates."""

    box: Box

    def locate_rows(self, ys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return, for each upright row in `ys`, its image position at x = 0 and the unit vector of its x axis."""

    def compute_upright_y(self, point: Point) -> float:
        """Return the upright y coordinate of the image position `point`."""


class RotatedPose:
    def __init__(self, chromosome: CellThing) -> None:
        cos, sin = np.cos(np.radians(chromosome.angle)), np.sin(np.radians(chromosome.angle))
        self.origin = np.array(chromosome.centromere)
        self.x_direction, self.y_direction = np.array([cos, sin]), np.array([-sin, cos])
        upright_outline = np.array([self.x_direction, self.y_direction]) @ (chromosome.outline - self.origin).T
        margin = RELATIVE_MARGIN * chromosome.width
        (x0, y0), (x1, y1) = (upright_outline.min(1) - margin).tolist(), (upright_outline.max(1) + margin).tolist()
        self.box = x0, y0, x1, y1

    def locate_rows(self, ys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.origin + ys[:, None] * self.y_direction, np.tile(self.x_direction, (len(ys), 1))

    def compute_upright_y(self, point: Point) -> float:
        return (point - self.origin) @ self.y_direction


class StraightenedPose:
    def __init__(self, chromosome: CellThing) -> None:
        self.axis, self.width, margin = np.array(chromosome.axis), chromosome.width, RELATIVE_MARGIN * chromosome.width
        self.length = compute_arc_lengths(self.axis)[-1]
        self.centromere_arc_length = self._compute_arc_length(chromosome.centromere)
        half_width = compute_distances_to_path(np.array(chromosome.outline), self.axis).max() + margin
        self.box = (
            -half_width,
            -self.centromere_arc_length - 2 * margin,
            half_width,
            self.length - self.centromere_arc_length + 2 * margin,
        )

    def _compute_arc_length(self, point: Point) -> float:
        """Return the distance along the axis from the p tip to the axis point nearest `point`."""
        distances = np.linspace(0, self.length, 500)
        return distances[np.linalg.norm(interpolate_path(self.axis, distances) - point, axis=1).argmin()]

    def _compute_axis_points(self, ys: np.ndarray) -> np.ndarray:
        """Return the axis points at upright rows `ys`, extrapolating linearly beyond the tips."""
        axis, distances = self.axis, self.centromere_arc_length + ys
        underflow, overflow = np.minimum(distances, 0)[:, None], np.maximum(distances - self.length, 0)[:, None]
        return (
            interpolate_path(axis, distances)
            + underflow * normalize_vectors(axis[1] - axis[0])
            + overflow * normalize_vectors(axis[-1] - axis[-2])
        )

    def locate_rows(self, ys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # A long chord smooths the direction, which would otherwise jump at each vertex and distort the bands.
        y_direction = normalize_vectors(
            self._compute_axis_points(ys + self.width) - self._compute_axis_points(ys - self.width)
        )
        return self._compute_axis_points(ys), y_direction[:, ::-1] * [1, -1]

    def compute_upright_y(self, point: Point) -> float:
        return self._compute_arc_length(point) - self.centromere_arc_length


def create_pose(chromosome: CellThing) -> Pose:
    return StraightenedPose(chromosome) if chromosome.straight else RotatedPose(chromosome)


def crop_chromosome(
    image: np.ndarray, chromosome: CellThing, relative_dilation: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return (pixels, mask, top-left position) of a crop. The mask is dilated by `relative_dilation` widths."""
    margin, (x0, y0, x1, y1), (height, width) = 0.5 * chromosome.width + 3, chromosome.box, image.shape
    left, right = (min(max(x, 0), width - 1) for x in (floor(x0 - margin), ceil(x1 + margin)))
    top, bottom = (min(max(y, 0), height - 1) for y in (floor(y0 - margin), ceil(y1 + margin)))
    pixels, top_left = image[top : bottom + 1, left : right + 1], np.array([left, top])
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(relative_dilation * chromosome.width) + 1,) * 2)
    return pixels, cv2.dilate(rasterize_outline(chromosome.outline - top_left, pixels.shape), kernel), top_left


def render_cutout(
    cell: CellRecord, image: np.ndarray, chromosome: CellThing, pose: Pose, size: tuple[int, int]
) -> np.ndarray:
    """Resample `pose.box` to 8-bit grey of `size` (width, height), on white for G banding and black for Q."""
    (_, y0, _, y1), height = pose.box, size[1]
    pixels, mask, top_left = crop_chromosome(image, chromosome, relative_dilation=0.03)
    black, white = cell.hypothesis["levels"]
    grey = (pixels.astype(np.float32) - black) / (white - black)
    mask = trim_protrusions(mask, top_left, chromosome)
    if crossing_chromosomes := find_crossings(cell).get(chromosome.outline):
        stain = attenuate_crossings(grey if cell.banding == "Q" else 1 - grey, mask, top_left, crossing_chromosomes)
        grey = stain if cell.banding == "Q" else 1 - stain
    if (pixel_step := (y1 - y0) / height) > 1:  # prevents aliasing when downsampling
        grey = cv2.GaussianBlur(grey, (0, 0), 0.4 * pixel_step)
    background, contrast = float(cell.banding == "G"), chromosome.contrast or 1
    adjusted = (grey.clip(0, 1) * contrast + (0.5 - 0.5 * contrast + (chromosome.brightness or 0))).clip(0, 1)
    alpha = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), max(0.035 * chromosome.width, 0.6))
    # Masking precedes resampling, so that only one image is resampled.
    foreground = (adjusted - background) * alpha
    resampled = _resample_upright(foreground, top_left, pose, size)
    return cv2.addWeighted(resampled, 255, resampled, 0, 255 * background, dtype=cv2.CV_8U)  # rounds and saturates


def _resample_upright(crop: np.ndarray, top_left: np.ndarray, pose: Pose, size: tuple[int, int]) -> np.ndarray:
    """Resample `pose.box` to `size` from `crop`, whose first pixel lies at `top_left`. Pixels outside it are 0."""
    (x0, y0, x1, y1), (width, height) = pose.box, size
    x_step, y_step = (x1 - x0) / width, (y1 - y0) / height
    if isinstance(pose, RotatedPose):  # the same mapping as below, which is affine in this case
        origin = pose.origin - top_left + (x0 + x_step / 2) * pose.x_direction + (y0 + y_step / 2) * pose.y_direction
        matrix = np.array([x_step * pose.x_direction, y_step * pose.y_direction, origin]).T
        return cv2.warpAffine(crop, matrix, size, flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP)
    row_centres, x_directions = pose.locate_rows(y0 + (np.arange(height) + 0.5) * y_step)
    offsets = x0 + (np.arange(width) + 0.5) * x_step
    points = row_centres[:, None] + offsets[:, None] * x_directions[:, None] - top_left
    return cv2.remap(crop, points.astype(np.float32), None, cv2.INTER_CUBIC)
