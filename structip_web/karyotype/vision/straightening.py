"""Resampling of chromosomes along their axes into fixed-size strips, which are the classifier's input."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from structip_web.karyotype.geometry.shapes import Shape
from structip_web.karyotype.vision.normalization import Banding

STRIP_HEIGHT_PIXELS = 80
STRIP_WIDTH_PIXELS = 24
TIP_MARGIN_WIDTHS = 0.55  # context beyond each tip, in which a fragment is seen to continue
DIRECTION_COUNT = 4  # the p arm points up, left, down or right; a very short chromosome may lie sideways in its strip
# For each mirrored view of a strip: the array dimensions to flip, and the resulting permutation of the directions.
STRIP_FLIPS = (((), [0, 1, 2, 3]), ((-2, -1), [2, 3, 0, 1]), ((-1,), [0, 3, 2, 1]), ((-2,), [2, 1, 0, 3]))
SIZE_FEATURE_COUNT = 5
MIN_RELIABLE_SHAPE_COUNT = 15  # the median of fewer chromosomes does not represent the cell
_COLUMN_OFFSETS = np.linspace(-1, 1, STRIP_WIDTH_PIXELS, dtype=np.float32)  # from the axis, in chromosome widths


@dataclass(frozen=True)
class CellStatistics:
    """The median length, area and intensity of a cell's chromosomes, which are the reference for relative sizes."""

    length: float
    area: float
    intensity: float
    is_reliable: bool

    @property
    def width(self) -> float:
        return self.area / self.length


def compute_cell_statistics(normalized_image: np.ndarray, shapes: Sequence[Shape]) -> CellStatistics:
    intensity = max(float(np.median([compute_axis_intensity(normalized_image, shape) for shape in shapes])), 0.05)
    length, area = np.median([(shape.length, shape.area) for shape in shapes], axis=0)
    return CellStatistics(float(length), float(area), intensity, len(shapes) >= MIN_RELIABLE_SHAPE_COUNT)


def compute_axis_intensity(normalized_image: np.ndarray, shape: Shape) -> float:
    """Return the mean of `normalized_image` along the axis of `shape`."""
    return float(sample_image(normalized_image, shape.axis[None]).mean())


def sample_image(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Interpolate `image` bilinearly at `points`, a two-dimensional grid of (x, y)."""
    return cv2.remap(image, points.astype(np.float32, copy=False), None, cv2.INTER_LINEAR)


def _build_strip_grid(shape: Shape, width: float, row_count: int) -> np.ndarray:
    """Return the sampling grid of a strip, as x + iy. It is oversampled twice along the axis, or bands would alias."""
    axis, margin = shape.axis @ [1, 1j], TIP_MARGIN_WIDTHS * width
    tip_directions = np.sign(axis[[0, -1]] - axis[[1, -2]])
    path = np.concatenate([axis[:1] + margin * tip_directions[:1], axis, axis[-1:] + margin * tip_directions[1:]])
    distances = np.arange(2 * row_count) * ((shape.length + 2 * margin) / (2 * row_count - 1))
    centres = np.interp(distances, np.append(0, np.abs(np.diff(path)).cumsum()), path)
    tangents = cv2.blur(np.gradient(centres)[:, None].view(float), (1, 2 * round(row_count / 9) + 1)).view(complex)
    normals = -1j * width * np.sign(tangents)
    return centres.astype(np.complex64)[:, None] + normals.astype(np.complex64) * _COLUMN_OFFSETS


def straighten_shapes(
    normalized_image: np.ndarray, shapes: Sequence[Shape], statistics: CellStatistics, row_count: int
) -> np.ndarray:
    """Return a strip of `row_count` rows for each of `shapes`, with an intensity channel and a mask channel."""
    strips = np.empty((len(shapes), 2, row_count, STRIP_WIDTH_PIXELS), np.float32)
    for strip, shape in zip(strips, shapes, strict=True):
        grid, (mask, origin) = _build_strip_grid(shape, statistics.width, row_count), shape.to_mask()
        mask_grid = grid - complex(*origin)
        for channel, image, points in zip(
            strip, (normalized_image, mask.astype(np.float32)), (grid, mask_grid), strict=True
        ):
            samples = sample_image(image, points[..., None].view(np.float32))
            channel[:] = (samples[::2] + samples[1::2]) / 2
    strips[:, 0] *= 0.6 / statistics.intensity
    return strips


def extract_strips(
    normalized_image: np.ndarray, shapes: Sequence[Shape], statistics: CellStatistics, banding: Banding
) -> tuple[np.ndarray, np.ndarray]:
    """Return the classifier's strip for each shape, and its size features relative to `statistics`."""
    strips = straighten_shapes(normalized_image, shapes, statistics, STRIP_HEIGHT_PIXELS)
    elongation = statistics.length / statistics.width / 4
    ratios = [(shape.length / statistics.length, shape.area / statistics.area, elongation) for shape in shapes]
    relative_sizes = np.c_[2 * np.log(ratios), np.ones(len(shapes))] * statistics.is_reliable
    return strips, np.c_[relative_sizes, np.full(len(shapes), banding == "Q")].astype(np.float32)
