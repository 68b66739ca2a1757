"""Conversion of labelled cells into the band mapper's source strips."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import compress
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from scipy.ndimage import binary_fill_holes

from structip_web.karyotype.geometry.shapes import Shape, extract_shape
from structip_web.karyotype.vision.candidate_search import estimate_cell_statistics
from structip_web.karyotype.vision.candidates import detect_candidates, merge_candidates, trim_branches
from structip_web.karyotype.vision.classification import classify_shapes, orient_shape
from structip_web.karyotype.vision.cutouts import build_cutout_sheet
from structip_web.karyotype.vision.joining import join_end_to_end_shapes
from structip_web.karyotype.vision.networks import Network
from structip_web.karyotype.vision.normalization import Banding
from structip_web.karyotype.vision.other_objects import find_other_objects
from structip_web.karyotype.vision.spreads import resample_to_working_scale
from structip_web.karyotype.vision.straightening import (
    STRIP_WIDTH_PIXELS,
    TIP_MARGIN_WIDTHS,
    CellStatistics,
    compute_cell_statistics,
    sample_image,
    straighten_shapes,
)
from structip_web.training.datasets import LabelledCell
from structip_web.training.examples import (
    MAX_POSITIVE_BOX_ERROR,
    MIN_NEGATIVE_BOX_ERROR,
    UNKNOWN,
    compute_box_errors,
    load_spread,
    to_class_indices,
)

SOURCE_ROW_COUNT = 128  # of a stored strip
INTENSITY_RANGE = (-0.25, 1.5)  # stored as 0 to 255
WEBP_QUALITY = 90
MIN_SOURCE_PROBABILITY = 0.1  # of its label; below it, the outline or the polarity is often wrong
RING_COUNT_PER_CELL = 2
ROW_DTYPE = np.dtype([("role", "i1"), ("label", "i1"), ("length", "f2"), ("median_length", "f2")])  # lengths in widths


class Role(IntEnum):
    SOURCE = 0  # one normal chromosome, p arm up, which may be spliced
    IMPERFECT = 1  # one normal chromosome, whose outline may be wrong
    ARTEFACT = 2  # part of a chromosome, several chromosomes, or detected debris
    RING = 3  # synthetic
    DEBRIS = 4  # undetected, but with the size and the stain of a marker


@dataclass(frozen=True)
class EncodedCell:
    """One cell's strips, side by side in two WebP images, which take a tenth of the space of the arrays."""

    intensities: np.ndarray
    masks: np.ndarray
    rows: np.ndarray


@dataclass(frozen=True)
class MapperExamples:
    strips: np.ndarray  # uint8
    rows: np.ndarray  # of ROW_DTYPE
    cell_indices: np.ndarray  # ascending

    @classmethod
    def from_files(cls, paths: Iterable[Path]) -> Self:
        strips, rows = [], []
        for path in paths:
            with np.load(path) as arrays:
                images = np.split(arrays["images"], arrays["image_ends"][:-1])
                rows += np.split(arrays["rows"], arrays["row_ends"][:-1])
            pixels = [cv2.imdecode(image, cv2.IMREAD_GRAYSCALE) for image in images]
            for channels in zip(pixels[::2], pixels[1::2], strict=True):
                tiles = np.array(channels, np.uint8).reshape((2, SOURCE_ROW_COUNT, -1, STRIP_WIDTH_PIXELS))
                strips.append(tiles.transpose(2, 0, 1, 3))
        return cls(np.concatenate(strips), np.concatenate(rows), np.arange(len(rows)).repeat(list(map(len, rows))))


def save_cells(cells: Sequence[EncodedCell], path: Path) -> None:
    """Write `cells` atomically, as `MapperExamples.from_files` reads them."""
    images = [image for cell in cells for image in (cell.intensities, cell.masks)]
    temporary_path = path.with_suffix(".partial.npz")
    np.savez(
        temporary_path,
        images=np.concatenate(images),
        image_ends=np.cumsum(list(map(len, images))),
        rows=np.concatenate([cell.rows for cell in cells]),
        row_ends=np.cumsum([len(cell.rows) for cell in cells]),
    )
    temporary_path.replace(path)


def encode_cell(cell: LabelledCell, detector: Network, segmenter: Network, classifier: Network) -> EncodedCell | None:
    """Return the strips of `cell`, or None if the detector finds no chromosome in it."""
    labels = to_class_indices(cell.labels)
    if cell.boxes is None:
        sheet, banding, shapes = build_cutout_sheet(cell.read_cutouts())
        image, shapes, _ = resample_to_working_scale(sheet, banding, shapes)
        roles = np.full(len(shapes), Role.SOURCE)
        return _encode_shapes(classifier, image, banding, compute_cell_statistics(image, shapes), shapes, roles, labels)

    image, true_boxes, banding = load_spread(cell)
    candidates = merge_candidates([], detect_candidates(detector, segmenter, image, view_count=1))
    if (statistics := estimate_cell_statistics(image, candidates)) is None:
        return None
    shapes = [trim_branches(candidate, statistics.width).shape for candidate in candidates]
    is_accurate = compute_box_errors(shapes, true_boxes).min(1) < MAX_POSITIVE_BOX_ERROR
    accurate_shapes = list(compress(shapes, is_accurate))
    shapes += join_end_to_end_shapes(accurate_shapes, statistics.width)
    other_shapes = list(find_other_objects(image, accurate_shapes, statistics))
    is_debris = compute_box_errors(other_shapes, true_boxes).min(1) > MIN_NEGATIVE_BOX_ERROR
    debris_start = len(shapes)
    shapes += compress(other_shapes, is_debris)
    errors = compute_box_errors(shapes, true_boxes)
    best_error, second_best_error = np.sort(np.c_[errors, np.ones(len(shapes))], 1)[:, :2].T
    roles = np.digitize(best_error, [MAX_POSITIVE_BOX_ERROR, MIN_NEGATIVE_BOX_ERROR])
    roles[len(candidates) :], roles[debris_start:] = Role.ARTEFACT, Role.DEBRIS
    # If two true boxes nearly coincide, it is unknown which chromosome was segmented.
    is_class_known = (roles < Role.ARTEFACT) & (second_best_error > best_error + 0.05)
    labels = np.where(is_class_known, labels[errors.argmin(1)], UNKNOWN)
    return _encode_shapes(classifier, image, banding, statistics, shapes, roles, labels)


def _encode_shapes(
    classifier: Network,
    image: np.ndarray,
    banding: Banding,
    statistics: CellStatistics,
    shapes: list[Shape],
    roles: np.ndarray,
    labels: np.ndarray,
) -> EncodedCell:
    classifications = classify_shapes(classifier, image, shapes, statistics, banding, average_views=False)
    shapes = list(map(orient_shape, classifications))
    log_probabilities = np.array([result.class_log_probabilities for result in classifications])
    is_recognized = log_probabilities[np.arange(len(shapes)), labels] > np.log(MIN_SOURCE_PROBABILITY)
    roles[(roles == Role.SOURCE) & ~(is_recognized & (labels != UNKNOWN))] = Role.IMPERFECT
    strips = list(straighten_shapes(image, shapes, statistics, SOURCE_ROW_COUNT))
    median_length = statistics.length / statistics.width * statistics.is_reliable
    rows = [
        (role, label, shape.length / statistics.width, median_length)
        for role, label, shape in zip(roles, labels, shapes, strict=True)
    ]
    rng = np.random.default_rng(round(1000 * statistics.area))
    for index in rng.permutation(np.flatnonzero(roles == Role.SOURCE))[:RING_COUNT_PER_CELL]:
        ring_image, ring_mask = draw_ring(strips[index], shapes[index].length, statistics.width, rng)
        if ring := extract_shape(ring_mask, np.zeros(2)):
            strips += list(straighten_shapes(ring_image, [ring], replace(statistics, intensity=0.6), SOURCE_ROW_COUNT))
            rows.append((Role.RING, UNKNOWN, ring.length / statistics.width, median_length))

    intensities, masks = np.concatenate(strips, axis=2)
    pixels = np.interp(intensities, INTENSITY_RANGE, (0, 255)).round().astype(np.uint8)
    return EncodedCell(
        cv2.imencode(".webp", pixels, [cv2.IMWRITE_WEBP_QUALITY, WEBP_QUALITY])[1],
        cv2.imencode(".webp", 255 * (masks > 0.5).astype(np.uint8))[1],
        np.array(rows, ROW_DTYPE),
    )


def draw_ring(
    strip: np.ndarray, length: float, width: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Bend most of the chromosome in `strip` into a synthetic ring, and return its image and its filled mask.

    `length` is the chromosome's, and `width` the cell's median, in pixels.
    """
    start, end = length * rng.uniform(0.05, 0.25), length * rng.uniform(0.7, 0.95)
    radius = max((end - start) / (2 * np.pi) * rng.uniform(0.9, 1.3), 0.2 * width)
    half_side = round(1.5 * radius + 2 * width)
    y, x = np.mgrid[-half_side:half_side, -half_side:half_side]
    aspect = rng.uniform(1, 1.35)
    positions = (x * aspect + 1j * y / aspect) * np.exp(1j * rng.uniform(0, 2 * np.pi))
    margin = TIP_MARGIN_WIDTHS * width
    arc_lengths = margin + start + (end - start) * (np.angle(positions) / (2 * np.pi) + 0.5)
    offsets = (np.abs(positions) - radius) * rng.uniform(0.9, 1.5) / (2 * width) + 0.5
    grid = np.dstack([offsets * (STRIP_WIDTH_PIXELS - 1), arc_lengths / (length + 2 * margin) * (SOURCE_ROW_COUNT - 1)])
    isolated = strip[0] * cv2.GaussianBlur(cv2.dilate(strip[1], np.ones((3, 3))), (0, 0), 0.8)
    image = cv2.GaussianBlur(sample_image(isolated, grid), (0, 0), rng.uniform(0.6, 1.2)) * rng.uniform(1, 1.2)
    return image, binary_fill_holes(sample_image(strip[1], grid) > 0.5)
