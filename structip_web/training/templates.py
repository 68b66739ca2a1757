"""Chromosome templates with known masks and axes: isolated chromosomes segmented by threshold, and bent copies."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import binary_fill_holes

from structip_web.karyotype.geometry.boxes import compute_areas, compute_intersection_areas
from structip_web.karyotype.geometry.shapes import extract_shape, interpolate_path, normalize_vectors
from structip_web.karyotype.vision.straightening import sample_image

FOREGROUND_THRESHOLD = 0.17
CORE_RADIUS_WIDTHS = 0.2


@dataclass(frozen=True)
class ChromosomeTemplate:
    channels: np.ndarray  # intensity, mask and core, as uint8
    axis: np.ndarray  # one point per pixel
    width: float
    contour: np.ndarray
    normal_angles: np.ndarray  # of the outward normal at each contour point


def extract_templates(
    normalized_image: np.ndarray, boxes: np.ndarray, rng: np.random.Generator
) -> list[ChromosomeTemplate]:
    """Return a spread's isolated chromosomes and bent copies of some, or an empty list if fewer than 4 are isolated."""
    templates = list(_find_isolated_chromosomes(normalized_image, boxes))
    if len(templates) < 4:
        return []
    median_width = np.median([template.width for template in templates])
    # A much wider chromosome is folded, so its axis is wrong.
    templates = [template for template in templates if template.width < 1.25 * median_width]
    return templates + [
        _bend_template(template, rng)
        for template in templates
        if rng.random() < len(template.axis) / template.width / 6 - 0.4
    ]


def _find_isolated_chromosomes(normalized_image: np.ndarray, boxes: np.ndarray) -> Iterator[ChromosomeTemplate]:
    """Yield a template for each connected component that fills one of `boxes` and does not extend beyond it."""
    foreground_mask = (normalized_image > FOREGROUND_THRESHOLD).astype(np.uint8)
    _, component_labels, stats, _ = cv2.connectedComponentsWithStats(foreground_mask)
    component_boxes = np.c_[stats[:, :2], stats[:, :2] + stats[:, 2:4] - 1].astype(np.float32)
    intersections, box_areas = compute_intersection_areas(component_boxes, boxes), compute_areas(boxes)
    is_match = (intersections > 0.97 * compute_areas(component_boxes)[:, None]) & (intersections > 0.45 * box_areas)
    covers_several_boxes = (intersections > 0.4 * box_areas).sum(1) > 1
    for label in np.flatnonzero(is_match.any(1) & ~covers_several_boxes):
        x0, y0, x1, y1 = component_boxes[label].astype(int)
        window = np.s_[max(y0 - 3, 0) : y1 + 4, max(x0 - 3, 0) : x1 + 4]
        mask = binary_fill_holes(component_labels[window] == label).astype(np.uint8)
        if (shape := extract_shape(mask, np.zeros(2))) and shape.length > 8:
            intensity = normalized_image[window] * cv2.dilate(mask, np.ones((5, 5)))
            axis = interpolate_path(shape.axis, np.arange(shape.length))
            yield _build_template(intensity, mask, axis, shape.area / shape.length)


def _build_template(intensity: np.ndarray, mask: np.ndarray, axis: np.ndarray, width: float) -> ChromosomeTemplate:
    contour = max(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)[:, 0]
    tangents = np.roll(contour, -4, 0) - np.roll(contour, 4, 0)
    path, thickness = (16 * axis).astype(np.int32), max(2, round(2 * CORE_RADIUS_WIDTHS * width) - 1)
    core = cv2.polylines(np.zeros_like(mask), [path], False, (255,), thickness, cv2.LINE_AA, 4)
    channels = np.dstack([(170 * intensity).clip(0, 255), 255 * mask, core * mask]).astype(np.uint8)
    return ChromosomeTemplate(channels, axis, width, contour, np.arctan2(tangents[:, 0], -tangents[:, 1]))


def _bend_template(template: ChromosomeTemplate, rng: np.random.Generator) -> ChromosomeTemplate:
    """Warp `template` onto a randomly curved axis, because real curved and folded chromosomes are rarely isolated."""
    point_count, width = len(template.axis), template.width
    curvature = np.zeros(point_count)
    for _ in range(rng.integers(1, 4)):
        bend_offsets = np.arange(point_count) - rng.uniform(0.15, 0.85) * point_count
        gaussian = np.exp(-((bend_offsets / rng.uniform(0.5, 2) / width) ** 2))
        curvature += rng.uniform(-3.3, 3.3) * rng.random() ** 0.5 * gaussian / gaussian.sum()
    headings = curvature.clip(-2 / width, 2 / width).cumsum()
    tangents = np.stack([np.cos(headings), np.sin(headings)], 1)
    axis = tangents.cumsum(0)
    axis += 1.2 * width - axis.min(0)
    pixels = np.stack(np.meshgrid(*map(np.arange, axis.max(0) + 1.2 * width)), -1)
    source_tangents = normalize_vectors(cv2.blur(np.gradient(template.axis, axis=0), (1, 9)))
    normals, source_normals = tangents[:, ::-1] * [-1, 1], source_tangents[:, ::-1] * [-1, 1]
    halves = []
    for half_indices in np.array_split(np.arange(point_count), 2):  # warped separately, so that they can overlap
        half_axis = axis[half_indices]
        nearest_indices = half_indices[(np.square(half_axis).sum(1) - 2 * pixels @ half_axis.T).argmin(2)]
        offsets = pixels - axis[nearest_indices]
        tangent_offsets = (offsets * tangents[nearest_indices]).sum(2)
        normal_offsets = (offsets * normals[nearest_indices]).sum(2)
        source_points = (
            template.axis[nearest_indices]
            + tangent_offsets[..., None] * source_tangents[nearest_indices]
            + normal_offsets[..., None] * source_normals[nearest_indices]
        )
        is_at_tip = (nearest_indices == 0) | (nearest_indices == point_count - 1)
        is_in_half = (np.abs(normal_offsets) < width) & ((np.abs(tangent_offsets) < 3) | is_at_tip)
        halves.append(sample_image(template.channels, source_points) * is_in_half[..., None])
    channels = np.maximum(*halves)
    return _build_template(channels[..., 0] / 170, (channels[..., 1] > 127).astype(np.uint8), axis, width)
