"""Conversion of labelled cells into the classifier's training examples."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np

from structip_web.errors import InputError
from structip_web.imaging import read_grey
from structip_web.karyotype.classes import CLASSES
from structip_web.karyotype.geometry.boxes import compute_median_diagonal
from structip_web.karyotype.geometry.shapes import Shape, scale_points
from structip_web.karyotype.vision.candidate_search import estimate_cell_statistics
from structip_web.karyotype.vision.candidates import detect_candidates, merge_candidates
from structip_web.karyotype.vision.cutouts import build_cutout_sheet
from structip_web.karyotype.vision.detection import WORKING_DIAGONAL_PIXELS, rescale_image
from structip_web.karyotype.vision.networks import Network
from structip_web.karyotype.vision.normalization import (
    Banding,
    correct_illumination,
    detect_banding,
    equalize_contrast,
    normalize_intensity,
)
from structip_web.karyotype.vision.scale_search import WORKING_WIDTH_PIXELS
from structip_web.karyotype.vision.segmentation import segment_boxes
from structip_web.karyotype.vision.spreads import resample_to_working_scale
from structip_web.karyotype.vision.straightening import compute_cell_statistics, extract_strips
from structip_web.training.datasets import LabelledCell
from structip_web.training.run_directory import STORED_EXAMPLE_KEYS

UNKNOWN = -1
DATASET_SIZE_EXPONENT = -0.4  # of an example's sampling weight, which oversamples small datasets
MIN_PEAK_INTENSITY = 0.45  # a spread is equalized if a fifth of its chromosomes are dimmer
BOX_MARGIN_PIXELS = 4.5  # between a chromosome and its labelled box
# The objectness target falls linearly from 1 to 0 between these box errors.
MAX_POSITIVE_BOX_ERROR = 0.11
MIN_NEGATIVE_BOX_ERROR = 0.19


@dataclass
class Examples:
    """The classifier's inputs and targets, with one row for each example."""

    strips: np.ndarray
    size_features: np.ndarray
    classes: np.ndarray  # an index into CLASSES, or UNKNOWN
    objectness: np.ndarray  # from 0 to 1
    directions: np.ndarray  # of the p arm, or UNKNOWN

    @classmethod
    def from_parts(cls, parts: Iterable[Examples]) -> Self:
        parts = list(parts)
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @classmethod
    def from_file(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            return cls(**{field_name: arrays[key] for field_name, key in STORED_EXAMPLE_KEYS.items()})

    def to_file(self, path: Path) -> None:
        temporary_path = path.with_suffix(".partial.npz")
        np.savez(temporary_path, **{key: getattr(self, field_name) for field_name, key in STORED_EXAMPLE_KEYS.items()})
        temporary_path.replace(path)


def load_spread(cell: LabelledCell, correct_lighting: bool = True) -> tuple[np.ndarray, np.ndarray, Banding]:
    """Return (normalized_image, boxes, banding) for the spread `cell`, at the working scale."""
    assert cell.boxes is not None
    grey, scale = read_grey(cell.path), WORKING_DIAGONAL_PIXELS / compute_median_diagonal(cell.boxes)
    banding = detect_banding(grey)
    scaled_image = rescale_image(correct_illumination(grey, banding) if correct_lighting else grey, scale)
    image, boxes = normalize_intensity(scaled_image, banding), scale_points(cell.boxes, scale)
    peaks = [image[y0:y1, x0:x1].max(initial=0) for x0, y0, x1, y1 in boxes.clip(0).astype(int)]
    if np.percentile(peaks, 20) < MIN_PEAK_INTENSITY:  # as the scale search would
        image = equalize_contrast(image, WORKING_WIDTH_PIXELS)
    return image, boxes, banding


def build_spread_examples(cell: LabelledCell, detector: Network, segmenter: Network) -> Examples:
    """Build examples from the detector's candidates, including false ones, and from the true boxes that it missed."""
    normalized_image, true_boxes, banding = load_spread(cell)
    candidates = merge_candidates([], detect_candidates(detector, segmenter, normalized_image, view_count=1))
    shapes = [candidate.shape for candidate in candidates]
    missed_boxes = true_boxes[compute_box_errors(shapes, true_boxes).min(0, initial=1) > MAX_POSITIVE_BOX_ERROR]
    empty_hints = [np.empty((0, 2))] * len(missed_boxes)
    shapes += filter(None, segment_boxes(segmenter, normalized_image, missed_boxes, empty_hints))
    if not shapes:
        raise InputError(f"The models trace nothing in {cell.path}. Check its boxes, or train for longer.")
    statistics = estimate_cell_statistics(normalized_image, candidates)
    statistics = statistics or compute_cell_statistics(normalized_image, shapes)
    errors = compute_box_errors(shapes, true_boxes)
    best_error, second_best_error = np.sort(np.c_[errors, np.ones(len(shapes))], 1)[:, :2].T
    # If two true boxes nearly coincide, it is unknown which chromosome was segmented.
    is_class_known = (best_error < MIN_NEGATIVE_BOX_ERROR) & (second_best_error > best_error + 0.05)
    classes = np.where(is_class_known, to_class_indices(cell.labels)[errors.argmin(1)], UNKNOWN)
    objectness = ((MIN_NEGATIVE_BOX_ERROR - best_error) / (MIN_NEGATIVE_BOX_ERROR - MAX_POSITIVE_BOX_ERROR)).clip(0, 1)
    strips, size_features = extract_strips(normalized_image, shapes, statistics, banding)
    return Examples(strips.astype(np.float16), size_features, classes, objectness, np.full(len(shapes), UNKNOWN))


def compute_box_errors(shapes: list[Shape], true_boxes: np.ndarray) -> np.ndarray:
    """Return the largest side distance between each shape and each true box, with more tolerance for larger boxes."""
    boxes = np.reshape([shape.box for shape in shapes], (-1, 1, 4)) + BOX_MARGIN_PIXELS * np.array([-1, -1, 1, 1])
    diagonals = np.hypot(*(true_boxes[:, 2:] - true_boxes[:, :2]).T)
    return np.abs(boxes - true_boxes).max(2) / np.sqrt(WORKING_DIAGONAL_PIXELS * diagonals)


def build_cutout_examples(cell: LabelledCell, is_upright: bool) -> Examples:
    """Build one example for each cut-out of `cell`. The directions are known only if `is_upright`."""
    sheet, banding, shapes = build_cutout_sheet(cell.read_cutouts())
    normalized_image, shapes, _ = resample_to_working_scale(sheet, banding, shapes)
    directions = np.full(len(shapes), UNKNOWN)
    if is_upright:
        dx, dy = np.array([shape.axis[-1] - shape.axis[0] for shape in shapes]).T
        directions = np.round(np.arctan2(-dx, dy) / (np.pi / 2)).astype(int) % 4
    statistics = compute_cell_statistics(normalized_image, shapes)
    strips, size_features = extract_strips(normalized_image, shapes, statistics, banding)
    classes = to_class_indices(cell.labels)
    return Examples(strips.astype(np.float16), size_features, classes, np.ones(len(shapes)), directions)


def to_class_indices(labels: list[str]) -> np.ndarray:
    return np.array([CLASSES.index(label) if label in CLASSES else UNKNOWN for label in labels])
