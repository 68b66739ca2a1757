"""Extraction of a chromosome's outline and medial axis from its mask."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from skimage.graph import MCP_Geometric

AXIS_POINT_COUNT = 17
AXIS_MASK_AREA_PIXELS = 320  # a larger mask is downsampled to this area, which is enough to find its axis


@dataclass(frozen=True, eq=False)
class Shape:
    """A chromosome's outline polygon and medial axis, as arrays of (x, y) points."""

    outline: np.ndarray
    axis: np.ndarray  # evenly spaced, from tip to tip

    @cached_property
    def box(self) -> np.ndarray:
        return np.concatenate([self.outline.min(0), self.outline.max(0)])

    @cached_property
    def area(self) -> float:
        return max(cv2.contourArea(self.outline.astype(np.float32)), 1.0)

    @cached_property
    def length(self) -> float:
        return max(float(compute_arc_lengths(self.axis)[-1]), 1.0)

    @cached_property
    def sampled_pixels(self) -> np.ndarray:
        """The (x, y) of the interior pixels with even coordinates, which are enough to measure overlaps."""
        mask, origin = self.to_mask()
        x, y = origin % 2
        pixels = 2 * np.argwhere(mask[y::2, x::2])[:, ::-1] + origin + [x, y]
        return pixels if len(pixels) else origin[None]

    def to_mask(self) -> tuple[np.ndarray, np.ndarray]:
        """Return a mask slightly larger than the box, and the (x, y) of its first pixel."""
        origin = np.floor(self.box[:2]).astype(int) - 2
        mask_shape = tuple(np.ceil(self.box[2:]).astype(int) + 3 - origin)[::-1]
        return rasterize_outline(self.outline - origin, mask_shape), origin

    def compute_fraction_inside(self, mask: np.ndarray) -> float:
        """Return the fraction of this shape's area that lies inside `mask`."""
        x, y = self.sampled_pixels.clip(0, np.array(mask.shape[::-1]) - 1).T
        return float(mask[y, x].mean())

    def split_at(self, length_fractions: np.ndarray) -> tuple[list[Shape], list[Shape]]:
        """Cut across the axis at each of `length_fractions`, and return the parts before and the parts after."""
        mask, origin = self.to_mask()
        y, x = np.nonzero(mask)
        distances = np.linspace(0, self.length, 64)
        path = interpolate_path(self.axis, distances) - origin
        arc_position = np.full(mask.shape, np.nan)
        arc_position[y, x] = distances[(np.square(path).sum(1) - 2 * np.stack([x, y], 1) @ path.T).argmin(1)]

        def extract_segment(start: float, end: float) -> Iterator[Shape]:
            segment_mask = ((arc_position >= start) & (arc_position <= end)).astype(np.uint8)
            if (outline := _find_outline(segment_mask)) is not None:
                yield Shape(outline + origin, interpolate_path(self.axis, np.linspace(start, end, AXIS_POINT_COUNT)))

        cut_positions = length_fractions * self.length
        return (
            [segment for position in cut_positions for segment in extract_segment(0, position)],
            [segment for position in cut_positions for segment in extract_segment(position, self.length)],
        )

    def apply_affine(self, matrix: np.ndarray) -> Shape:
        return Shape(*(points @ matrix[:, :2].T + matrix[:, 2] for points in (self.outline, self.axis)))

    def translate_by(self, offset: np.ndarray) -> Shape:
        return Shape(self.outline + offset, self.axis + offset)

    def scale_by(self, scale: float) -> Shape:
        return Shape(scale_points(self.outline, scale), scale_points(self.axis, scale))


def scale_points(points: np.ndarray, scale: float) -> np.ndarray:
    """Map `points` into their image resized by `scale`. Integer coordinates are pixel centres."""
    return (points + 0.5) * scale - 0.5


def rasterize_outline(outline: np.ndarray, mask_shape: tuple[int, ...]) -> np.ndarray:
    """Return a uint8 mask of `mask_shape` that is 1 inside the polygon `outline`."""
    return cv2.fillPoly(np.zeros(mask_shape, np.uint8), [np.round(outline * 16).astype(np.int32)], (1,), shift=4)


def compute_arc_lengths(path: np.ndarray) -> np.ndarray:
    """Return the distance along `path` from its first point to each of its points."""
    return np.concatenate([[0], np.hypot(*(path[1:] - path[:-1]).T).cumsum()])


def interpolate_path(path: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Return the points that lie at `distances` along `path`."""
    vertex_distances = compute_arc_lengths(path)
    return np.stack([np.interp(distances, vertex_distances, path[:, column]) for column in (0, 1)], -1)


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    """Scale `vectors` to unit length along the last dimension. A zero vector stays zero."""
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


def extract_shape(
    mask: np.ndarray, origin: np.ndarray, min_area_fraction: float = 0.08, core_probability: np.ndarray | None = None
) -> Shape | None:
    """Return the shape of `mask`, whose first pixel lies at `origin`, or None if it is too thin to have an outline.

    Connected components are bridged, except those smaller than `min_area_fraction` of the largest, which are dropped.
    `core_probability` is the probability that each pixel lies near the axis. It determines the axis of a chromosome
    that is folded against itself.
    """
    mask = _connect_components(mask.astype(np.uint8), min_area_fraction)
    if (outline := _find_outline(mask)) is None:
        return None
    core_weights = mask if core_probability is None else mask * (core_probability + 0.01)
    return Shape(outline + origin, _find_axis(mask, core_weights) + origin)


def _find_outline(mask: np.ndarray) -> np.ndarray | None:
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if not contours or len(outline := cv2.approxPolyDP(max(contours, key=len), 0.7, True)[:, 0]) < 3:
        return None
    return outline.astype(float)


def _connect_components(mask: np.ndarray, min_area_fraction: float) -> np.ndarray:
    label_count, component_labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    if label_count <= 2:
        return mask
    areas = stats[1:, cv2.CC_STAT_AREA]
    largest_label, *other_labels = 1 + np.argsort(-areas)[: (areas >= min_area_fraction * areas.max()).sum()]
    connected_mask = (component_labels == largest_label).astype(np.uint8)
    for label in other_labels:
        component_mask = component_labels == label
        component_pixels, connected_pixels = np.argwhere(component_mask)[:, ::-1], np.argwhere(connected_mask)[:, ::-1]
        start = component_pixels[cv2.distanceTransform(1 - connected_mask, cv2.DIST_L2, 3)[component_mask].argmin()]
        end = connected_pixels[np.square(connected_pixels - start).sum(1).argmin()]
        cv2.line(connected_mask, start.tolist(), end.tolist(), (1,), max(3, round(areas.max() ** 0.5 / 6)))
        connected_mask[component_mask] = 1
    return connected_mask


def _find_axis(mask: np.ndarray, core_weights: np.ndarray) -> np.ndarray:
    """Join the centroids of cross-sections. A cross-section is a level set of geodesic distance from the tips."""
    scale = min(1.0, max((AXIS_MASK_AREA_PIXELS / np.count_nonzero(mask)) ** 0.5, 2 / min(mask.shape)))
    coverage = cv2.resize(core_weights.astype(np.float32), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    coverage = coverage / coverage.max()
    area = np.count_nonzero(mask) * scale**2
    rows, columns = np.nonzero(coverage > 0.25)
    points, weights = np.stack([columns, rows], 1).astype(float), coverage[rows, columns].astype(float)
    core_fraction = weights.sum() / area
    centre = weights @ points / weights.sum()
    variances, directions = np.linalg.eigh((points - centre).T * weights @ (points - centre) / weights.sum())
    arc_position = (points - centre) @ directions[:, 1]
    width = area / (np.ptp(arc_position) + 1)
    # A straight bar has a transverse variance of width² / 12. Only a shape that exceeds it needs geodesic distances.
    if variances[0] > (core_fraction * width) ** 2 / 12 + 0.03 * width**2 + 0.1 or _is_hollow(coverage, centre):
        path_finder = MCP_Geometric(np.where(coverage > 0.25, 1.0, 12.0))

        def compute_distances(start_index: np.intp) -> np.ndarray:
            return path_finder.find_costs([(rows[start_index], columns[start_index])])[0][rows, columns]

        tip_distances = compute_distances(compute_distances(np.abs(points - centre).sum(1).argmin()).argmax())
        arc_position = (tip_distances - compute_distances(tip_distances.argmax())) / 2
        width = area / (np.ptp(arc_position) + 1)
    arc_position -= arc_position.min()
    section_count = round(arc_position.max() / max(0.45 * (1 + core_fraction) * width, 1.5))
    if section_count < 3:
        path = centre + np.outer([-0.1, 0.1], directions[:, 1])
    else:
        section_indices = (arc_position * (section_count / (arc_position.max() + 1e-6))).astype(int)
        masses = np.bincount(section_indices, weights)
        moments = np.stack([np.bincount(section_indices, weights * coordinates) for coordinates in points.T], 1)
        path = moments[masses > 0] / masses[masses > 0, None]
    path = scale_points(path, 1 / scale)
    path = np.vstack([_find_tip(mask, path[1], path[0]), path, _find_tip(mask, path[-2], path[-1])])
    axis = interpolate_path(path, np.linspace(0, compute_arc_lengths(path)[-1], AXIS_POINT_COUNT))
    axis[1:-1] = (axis[:-2] + 2 * axis[1:-1] + axis[2:]) / 4
    return axis


def _is_hollow(coverage: np.ndarray, centre: np.ndarray) -> bool:
    return bool(coverage[round(centre[1]), round(centre[0])] < 0.5)


def _find_tip(mask: np.ndarray, previous_point: np.ndarray, last_point: np.ndarray) -> np.ndarray:
    """Return the point where the ray from `previous_point` through `last_point` leaves `mask`."""
    direction = normalize_vectors(last_point - previous_point)
    ray = (last_point + np.outer(np.arange(1, max(mask.shape) + 2), direction)).astype(np.float32)
    return ray[cv2.remap(mask, ray[None], None, cv2.INTER_NEAREST)[0].argmin()]
