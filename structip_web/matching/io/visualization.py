"""Images for the visual inspection of a match. Each is 8-bit RGB, downscaled for display."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import ArrayLike

from structip_web.imaging import shrink_image, to_display, to_grey
from structip_web.imaging.slide_levels import Raster, read_overview
from structip_web.matching.formats import ImageInfo
from structip_web.matching.points.attributes import SideAngles
from structip_web.matching.transforms.transform import Transform

PANE_SIDE_PIXELS = 900
OVERLAY_SIDE_PIXELS = 1600
GAP_PIXELS = 16
MARGIN_PIXELS = 24
OVERLAY_GRID_SIZE = 300
MAX_LINE_COUNT = 80  # More would hide the images.
BACKGROUND_COLOUR = (245, 245, 245)
TEXT_COLOUR = (40, 40, 40)
GREEN = (0, 158, 96)
MAGENTA = (204, 51, 170)
PAIR_COLOURS = [(230, 159, 0), (86, 180, 233), (0, 158, 115), (0, 114, 178), (213, 94, 0), (204, 121, 167)]
SUBPIXEL_BITS = 4
DIRECTION_LENGTH_PIXELS = 18


@dataclass(frozen=True)
class Pane:
    """An RGB image, with the scale and offset that map input coordinates to its pixels."""

    pixels: np.ndarray
    scale: np.ndarray
    offset: np.ndarray

    @classmethod
    def from_input(cls, image: Raster | None, points: np.ndarray, max_side: int) -> Pane:
        """Create a pane from `image` downscaled to `max_side`, or a blank one that fits `points` if `image` is None."""
        if image is None:
            minimum, extent = points.min(axis=0), np.ptp(points, axis=0)
            scale = np.full(2, (max_side - 2 * MARGIN_PIXELS) / (extent.max() or 1))
            width, height = np.round(extent * scale).astype(int) + 2 * MARGIN_PIXELS
            return cls(np.full((height, width, 3), BACKGROUND_COLOUR, np.uint8), scale, MARGIN_PIXELS - minimum * scale)
        thumbnail = shrink_image(read_overview(image, max_side), max_side)
        scale = np.divide(thumbnail.shape[1::-1], image.shape[1::-1])
        return cls(thumbnail if thumbnail.ndim == 3 else np.dstack([thumbnail] * 3), scale, (scale - 1) / 2)

    def map_points(self, points: np.ndarray) -> np.ndarray:
        return points * self.scale + self.offset


def draw_matches(
    moving: np.ndarray,
    fixed: np.ndarray,
    partner: np.ndarray,
    moving_image: Raster | None = None,
    fixed_image: Raster | None = None,
    caption: str = "",
    angles: SideAngles | None = None,
) -> np.ndarray:
    """Draw the moving and fixed sides next to each other, with lines between pairs and rings on unpaired points.

    `angles` are as in `match_points`.
    """
    moving_pane = Pane.from_input(moving_image, moving, PANE_SIDE_PIXELS)
    fixed_pane = Pane.from_input(fixed_image, fixed, PANE_SIDE_PIXELS)
    caption_height = 2 * GAP_PIXELS if caption else 0
    fixed_left = moving_pane.pixels.shape[1] + GAP_PIXELS
    height = caption_height + max(len(moving_pane.pixels), len(fixed_pane.pixels))
    canvas = np.full((height, fixed_left + fixed_pane.pixels.shape[1], 3), 255, np.uint8)
    for pane, x in ((moving_pane, 0), (fixed_pane, fixed_left)):
        canvas[caption_height : caption_height + len(pane.pixels), x : x + pane.pixels.shape[1]] = pane.pixels
    cv2.putText(canvas, caption, (8, 22), cv2.FONT_HERSHEY_SIMPLEX, 0.6, TEXT_COLOUR, 1, cv2.LINE_AA)
    moving_positions = moving_pane.map_points(moving) + np.array([0, caption_height])
    fixed_positions = fixed_pane.map_points(fixed) + np.array([fixed_left, caption_height])

    for positions, side_angles in zip((moving_positions, fixed_positions), angles or (), strict=False):
        _draw_directions(canvas, positions, side_angles, MAGENTA)
    paired_indices = np.flatnonzero(partner >= 0)
    for point in [*moving_positions[partner < 0], *np.delete(fixed_positions, partner[paired_indices], axis=0)]:
        draw_marker(canvas, point, MAGENTA, filled=False)
    line_stride = -(-len(paired_indices) // MAX_LINE_COUNT)
    for pair_index, moving_index in enumerate(paired_indices):
        colour = PAIR_COLOURS[pair_index // line_stride % len(PAIR_COLOURS)]
        if pair_index % line_stride == 0:
            _draw_line(canvas, moving_positions[moving_index], fixed_positions[partner[moving_index]], colour)
        draw_marker(canvas, moving_positions[moving_index], colour)
        draw_marker(canvas, fixed_positions[partner[moving_index]], colour)
    return canvas


def draw_overlay(moving_image: Raster, fixed_image: Raster, transform: Transform) -> np.ndarray:
    """Draw the warped moving image in magenta over the fixed image in green. Matching regions appear grey."""
    moving_pane, fixed_pane = (
        Pane.from_input(image, np.empty((0, 2)), OVERLAY_SIDE_PIXELS) for image in (moving_image, fixed_image)
    )
    moving_grey, fixed_grey = (to_display(to_grey(pane.pixels)) for pane in (moving_pane, fixed_pane))
    warped = _warp_pane(replace(moving_pane, pixels=moving_grey), transform, fixed_pane.scale, fixed_grey.shape)
    return np.dstack([warped, fixed_grey, warped])


def draw_warped(moving_image: Raster, transform: Transform, fixed: ImageInfo, max_side: int) -> np.ndarray:
    """Draw the moving image in the frame of `fixed`, downscaled to `max_side`."""
    fixed_size = np.array([fixed.width, fixed.height])
    size = np.round(fixed_size * min(1, max_side / fixed_size.max())).clip(1).astype(int)
    moving_pane = Pane.from_input(moving_image, np.empty((0, 2)), max_side)
    return _warp_pane(moving_pane, transform, size / fixed_size, (int(size[1]), int(size[0])))


def _warp_pane(pane: Pane, transform: Transform, fixed_scale: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resample the moving `pane` to `shape`, which is that of the fixed image when scaled by `fixed_scale`."""
    height, width = shape
    # A coarse grid is accurate enough for display. Its nodes are at cell centres, as `cv2.resize` assumes.
    x_nodes, y_nodes = ((np.arange(OVERLAY_GRID_SIZE) + 0.5) * length / OVERLAY_GRID_SIZE for length in (width, height))
    grid_nodes = np.stack(np.meshgrid(x_nodes, y_nodes), axis=-1).reshape(-1, 2) / fixed_scale - 0.5
    source_coordinates = (
        pane.map_points(transform.inverse(grid_nodes))
        .reshape(OVERLAY_GRID_SIZE, OVERLAY_GRID_SIZE, 2)
        .astype(np.float32)
    )
    x, y = cv2.split(cv2.resize(source_coordinates, (width, height)))
    return cv2.remap(pane.pixels, x, y, cv2.INTER_LINEAR)


def draw_point_overlay(
    moving: np.ndarray, fixed: np.ndarray, transform: Transform, angles: SideAngles | None = None
) -> np.ndarray:
    """Draw the transformed moving points as magenta dots and the fixed points as green rings."""
    pane = Pane.from_input(None, fixed, PANE_SIDE_PIXELS)
    for point in pane.map_points(fixed):
        draw_marker(pane.pixels, point, GREEN, filled=False)
    for point in pane.map_points(transform(moving)):
        draw_marker(pane.pixels, point, MAGENTA)
    if angles:
        _draw_directions(pane.pixels, pane.map_points(fixed), angles[1], GREEN)
        mapped_angles = transform.map_angles(moving, angles[0])
        _draw_directions(pane.pixels, pane.map_points(transform(moving)), mapped_angles, MAGENTA)
    return pane.pixels


def _draw_directions(canvas: np.ndarray, points: np.ndarray, angles: ArrayLike, colour: tuple[int, int, int]) -> None:
    for point, angle in zip(points, np.radians(np.asarray(angles, dtype=float)), strict=True):
        if not np.isnan(angle):
            offset = np.array([np.cos(angle), np.sin(angle)])
            _draw_line(canvas, point, point + DIRECTION_LENGTH_PIXELS * offset, colour)


def _to_subpixel_units(point: np.ndarray) -> list[int]:
    return np.round(point.clip(-1e6, 1e6) * 2**SUBPIXEL_BITS).astype(int).tolist()


def draw_marker(canvas: np.ndarray, point: np.ndarray, colour: tuple[int, int, int], *, filled: bool = True) -> None:
    radius, thickness = (3, cv2.FILLED) if filled else (5, 1)
    cv2.circle(
        canvas, _to_subpixel_units(point), radius << SUBPIXEL_BITS, colour, thickness, cv2.LINE_AA, SUBPIXEL_BITS
    )


def _draw_line(canvas: np.ndarray, start: np.ndarray, end: np.ndarray, colour: tuple[int, int, int]) -> None:
    cv2.line(canvas, _to_subpixel_units(start), _to_subpixel_units(end), colour, 1, cv2.LINE_AA, SUBPIXEL_BITS)
