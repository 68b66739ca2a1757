"""Outline editing tools, which convert a user's strokes on a cell's image into newly classified findings.

A stroke is a sequence of (x, y) points in the image. Each tool returns the findings that replace its input findings.
It raises InputError, with a message for the user, if the stroke is unsuitable for the tool.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from structip_web.errors import InputError
from structip_web.karyotype.cell import Cell, Finding, Point, generate_names
from structip_web.karyotype.geometry.shapes import (
    Shape,
    compute_arc_lengths,
    extract_shape,
    interpolate_path,
    normalize_vectors,
    rasterize_outline,
    scale_points,
)
from structip_web.karyotype.vision.classification import CONFIRMED_OBJECTNESS, classify_shapes, to_shape
from structip_web.karyotype.vision.description import Description, describe_shapes
from structip_web.karyotype.vision.detection import DETECTOR_SCALE, HINT_POINT_COUNT, cluster_votes, predict_votes
from structip_web.karyotype.vision.networks import load_models
from structip_web.karyotype.vision.normalization import create_disc_kernel
from structip_web.karyotype.vision.reversal import limit_confidence
from structip_web.karyotype.vision.segmentation import segment_boxes
from structip_web.karyotype.vision.spreads import WORKING_LENGTH_PIXELS, resample_to_working_scale
from structip_web.karyotype.vision.straightening import CellStatistics, compute_cell_statistics

type Stroke = Sequence[Point]

MAX_STROKE_POINT_COUNT = 5000
# The area of a possible chromosome or cluster, relative to the cell's median chromosome.
MIN_RELATIVE_AREA = 0.1
MAX_RELATIVE_AREA = 6.0
MAX_SPECK_RELATIVE_AREA = 0.35  # a smaller result of an edit is a chromosome only if both networks say so
MIN_SPECK_OBJECTNESS = -3.0  # so that it is still doubtful in a cell that lacks its class


def split_finding(cell: Cell, finding: Finding, stroke: Stroke) -> list[Finding]:
    """Cut `finding` along `stroke`, which must cross it."""
    context = EditContext(cell)
    mask, path = context.rasterize_finding(finding), context.scale_stroke(stroke)
    if len(path) > 1:  # extend both ends, so that a stroke that stops just short of the edge still cuts
        ends = path[[0, -1]] + 0.4 * context.width * normalize_vectors(
            path[[0, -1]] - path[len(path) // 2 - np.array([0, 1])]
        )
        mask &= ~context.rasterize_path(np.vstack([ends[0], path, ends[1]]), 1)
    components = _find_components(mask, 0.03 * context.statistics.area)
    if len(components) < 2:
        raise InputError("The stroke does not cut this object in two. Draw it right across.")
    return context.classify_masks(components)


def separate_crossing(cell: Cell, finding: Finding, stroke: Stroke) -> list[Finding]:
    """Split the crossing `finding` into the chromosome along `stroke` and the remainder. Both include the overlap."""
    context = EditContext(cell)
    mask, stroke_mask = context.rasterize_finding(finding), context.segment_along_path(context.scale_stroke(stroke))
    components = _find_components(context.remove_slivers(mask & ~stroke_mask), 0.03 * context.statistics.area)
    if not components or not (mask & stroke_mask).any():
        raise InputError("Draw along one of two crossing chromosomes, from one of its tips to the other.")
    remainder_mask = np.any(components, axis=0)
    hull = cv2.convexHull(np.argwhere(remainder_mask)[:, ::-1].astype(np.int32))[:, 0]
    hull_mask = rasterize_outline(hull, remainder_mask.shape) > 0
    return context.classify_masks([stroke_mask, remainder_mask | (hull_mask & stroke_mask & mask)])


def join_findings(cell: Cell, findings: Sequence[Finding]) -> list[Finding]:
    """Merge `findings` into one chromosome, bridging any gap between them."""
    if len(findings) < 2:
        raise InputError("Choose at least two objects to join.")
    context = EditContext(cell)
    return context.classify_masks([context.rasterize_findings(findings)])


def add_finding(cell: Cell, stroke: Stroke) -> list[Finding]:
    """Segment the chromosome along `stroke`, or the one at its first point if it is as short as a click."""
    context = EditContext(cell)
    path = context.scale_stroke(stroke)
    if compute_arc_lengths(path)[-1] > 0.7 * context.width:
        return context.classify_masks([context.segment_along_path(path)])
    return context.classify_masks([context.segment_at_point(path[:1])])


def retouch_finding(cell: Cell, finding: Finding, stroke: Stroke, radius: float, erase: bool = False) -> list[Finding]:
    """Paint `stroke` on the mask of `finding`, or erase it, with a round brush. The result has the same name."""
    if not 0 < radius <= max(cell.image.shape):
        raise InputError(f"A brush cannot have a radius of {radius}.")
    context = EditContext(cell)
    mask = context.rasterize_finding(finding)
    brush_mask = context.rasterize_path(context.scale_stroke(stroke), radius * context.scale)
    (new_finding,) = context.classify_masks([mask & ~brush_mask if erase else mask | brush_mask])
    return [new_finding.model_copy(update={"name": finding.name})]


def find_undetected_objects(cell: Cell) -> list[tuple[float, ...]]:
    """Return the boxes of stained objects that have the size of a chromosome or cluster and that no finding covers."""
    if not cell.findings:
        return []
    context = EditContext(cell)
    stained_mask = _remove_nuclei(context.normalized_image, context.width) > 0.5 * context.statistics.intensity
    uncovered_mask = context.remove_slivers(stained_mask & ~context.rasterize_findings(cell.findings))
    # Closing joins the parts of a chromosome that a pale band separates.
    kernel = create_disc_kernel(0.5 * context.width)
    closed_mask = cv2.morphologyEx(uncovered_mask.astype(np.uint8), cv2.MORPH_CLOSE, kernel)
    stats = cv2.connectedComponentsWithStats(closed_mask)[2][1:]
    relative_areas = stats[:, cv2.CC_STAT_AREA] / context.statistics.area
    stats = stats[(relative_areas > MIN_RELATIVE_AREA) & (relative_areas < MAX_RELATIVE_AREA)]
    boxes = scale_points(np.c_[stats[:, :2], stats[:, :2] + stats[:, 2:4] - 1], 1 / context.scale)
    return [tuple(box) for box in boxes.round(1).tolist()]


def _remove_nuclei(normalized_image: np.ndarray, chromosome_width: float) -> np.ndarray:
    """Subtract whatever is twice as wide as a chromosome, so that one that lies on a nucleus stands out."""
    smoothed = cv2.GaussianBlur(normalized_image, (0, 0), 0.1 * chromosome_width)
    background = cv2.morphologyEx(smoothed[::2, ::2], cv2.MORPH_OPEN, create_disc_kernel(chromosome_width))
    return smoothed - cv2.resize(background, smoothed.shape[::-1])


class EditContext:
    """A cell resampled to the working scale. All masks are boolean, and have the shape of the resampled image."""

    def __init__(self, cell: Cell) -> None:
        self.cell = cell
        self.probable_findings = [finding for finding in cell.findings if finding.scores[-1] < np.log(0.5)]
        shapes = [to_shape(finding) for finding in self.probable_findings]
        self.normalized_image, shapes, self.scale = resample_to_working_scale(cell.image, cell.banding, shapes)
        self.mask_shape = self.normalized_image.shape
        default_statistics = CellStatistics(WORKING_LENGTH_PIXELS, WORKING_LENGTH_PIXELS**2 / 4, 0.6, is_reliable=False)
        self.statistics = compute_cell_statistics(self.normalized_image, shapes) if shapes else default_statistics
        self.width = self.statistics.width
        self.foreground_mask = self.normalized_image > 0.3 * self.statistics.intensity

    def scale_stroke(self, stroke: Stroke) -> np.ndarray:
        """Validate `stroke`, clip it to the image, and return it at the working scale."""
        points = np.array(stroke, float)
        if points.shape[1:] != (2,) or not 0 < len(points) <= MAX_STROKE_POINT_COUNT or not np.isfinite(points).all():
            raise InputError(f"A stroke is a list of 1 to {MAX_STROKE_POINT_COUNT} (x, y) points.")
        return scale_points(points.clip(0, np.array(self.cell.image.shape[::-1]) - 1), self.scale)

    def rasterize_finding(self, finding: Finding) -> np.ndarray:
        return rasterize_outline(scale_points(np.array(finding.outline), self.scale), self.mask_shape) > 0

    def rasterize_findings(self, findings: Sequence[Finding]) -> np.ndarray:
        mask = np.zeros(self.mask_shape, bool)
        for finding in findings:
            mask |= self.rasterize_finding(finding)
        return mask

    def rasterize_path(self, path: np.ndarray, radius: float) -> np.ndarray:
        points = np.r_[path[:1], path].round().astype(np.int32)
        return cv2.polylines(np.zeros(self.mask_shape, np.uint8), [points], False, (1,), max(2, round(2 * radius))) > 0

    def remove_slivers(self, mask: np.ndarray) -> np.ndarray:
        """Remove the thin regions that subtracting one mask from another leaves in `mask`."""
        return cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, create_disc_kernel(0.4 * self.width)) > 0

    def segment_box(self, box: np.ndarray, hint: np.ndarray) -> np.ndarray:
        (shape,) = segment_boxes(load_models().segmenter, self.normalized_image, box[None], [hint])
        return rasterize_outline(shape.outline, self.mask_shape) > 0 if shape else np.zeros(self.mask_shape, bool)

    def segment_along_path(self, path: np.ndarray) -> np.ndarray:
        """Return the mask of the chromosome along `path`. The segmenter finds its edges only near `path`."""
        core_mask = self.rasterize_path(path, 0.3 * self.width) & self.foreground_mask
        if not core_mask.any():
            raise InputError("There is no chromosome along this stroke.")
        box = np.r_[path.min(0) - 0.65 * self.width, path.max(0) + 0.65 * self.width]
        hint = interpolate_path(path, np.linspace(0, compute_arc_lengths(path)[-1], HINT_POINT_COUNT))
        return core_mask | (self.segment_box(box, hint) & self.rasterize_path(path, 0.9 * self.width))

    def segment_at_point(self, point: np.ndarray) -> np.ndarray:
        """Return the mask that the pixels near `point` vote for.

        If existing findings cover most of it, return the uncovered connected component at `point` instead.
        """
        click_mask = self.rasterize_path(point, 0.4 * self.width)
        uncovered_mask = self.remove_slivers(self.foreground_mask & ~self.rasterize_findings(self.probable_findings))
        if not (click_mask & uncovered_mask).any():
            raise InputError("There is no unmarked chromosome here. To add one inside a cluster, draw along it.")
        origin, window_size = (point[0] - 3 * WORKING_LENGTH_PIXELS).clip(0).astype(int), 6 * WORKING_LENGTH_PIXELS
        window = self.normalized_image[origin[1] :, origin[0] :][:window_size, :window_size]
        votes = predict_votes(load_models().detector, window, DETECTOR_SCALE, view_count=2)
        proposals = cluster_votes(votes[np.hypot(*(votes.points + origin - point).T) < 0.5 * self.width])
        for index in np.argsort(-proposals.support)[:3]:
            mask = self.segment_box(proposals.boxes[index] + np.tile(origin, 2), proposals.hints[index] + origin)
            if (mask & click_mask).any() and (mask & uncovered_mask).sum() > 0.35 * mask.sum():
                return mask
        component_labels = cv2.connectedComponents(uncovered_mask.astype(np.uint8))[1]
        clicked_labels = component_labels[click_mask & uncovered_mask].astype(int)
        component_mask = component_labels == np.bincount(clicked_labels).argmax()
        if component_mask.sum() > MAX_RELATIVE_AREA * self.statistics.area:
            raise InputError("This object is too large to be a chromosome. Draw along the chromosome instead.")
        return component_mask

    def classify_masks(self, masks: Sequence[np.ndarray]) -> list[Finding]:
        """Return a finding with an unused name for each of `masks`, in the coordinates of the cell's image."""
        shapes = []
        for mask in masks:
            x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
            patch = np.pad(mask[y : y + height, x : x + width], 1)
            if (shape := extract_shape(patch, np.array([x - 1, y - 1]), min_area_fraction=0.02)) is None:
                raise InputError("Too little is left to be a chromosome. Discard the object instead.")
            shapes.append(shape)
        names = generate_names(self.cell.findings)
        findings = []
        for shape, description in zip(shapes, self.describe_shapes(shapes), strict=True):
            is_speck = shape.area < MAX_SPECK_RELATIVE_AREA * self.statistics.area
            logit = min(description.normal_objectness, description.classification.objectness)
            objectness = max(logit, MIN_SPECK_OBJECTNESS) if is_speck else CONFIRMED_OBJECTNESS
            findings.append(description.to_finding(next(names), 1 / self.scale, objectness))
        return list(map(limit_confidence, findings)) if self.cell.band_warning else findings

    def describe_shapes(self, shapes: Sequence[Shape]) -> list[Description]:
        models, image = load_models(), self.normalized_image
        classifications = classify_shapes(models.classifier, image, shapes, self.statistics, self.cell.banding)
        return describe_shapes(models.mapper, image, classifications, self.statistics)


def _find_components(mask: np.ndarray, min_area: float) -> list[np.ndarray]:
    _, component_labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8), connectivity=4)
    return [component_labels == label for label in 1 + np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= min_area)]
