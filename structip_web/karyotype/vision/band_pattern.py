"""Recognises bands that the networks cannot read. They know G and Q bands, of which R bands are the reverse."""

from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import log_softmax

from structip_web.karyotype.cell import Cell
from structip_web.karyotype.classes import CLASSES
from structip_web.karyotype.vision.classification import classify_shapes, to_shape
from structip_web.karyotype.vision.description import Description, describe_shapes
from structip_web.karyotype.vision.networks import Models
from structip_web.karyotype.vision.reversal import limit_confidence, reverse_bands
from structip_web.karyotype.vision.spreads import resample_to_working_scale
from structip_web.karyotype.vision.straightening import (
    MIN_RELIABLE_SHAPE_COUNT,
    compute_cell_statistics,
)

# A fit is the mean log-probability of the classes in the best assignment, in nats.
MIN_FAMILIAR_FIT = -0.3  # a cell with a better fit is not tested further
MIN_FIT_MARGIN = 0.15  # between the bands and their reverse; G and Q validation cells have at least twice this
MIN_CLASS_SCORE = -5.0  # so that a few wrong outlines do not dominate a fit


def check_band_pattern(models: Models, cell: Cell) -> Cell:
    """Return `cell`, or a copy with a `band_warning` and doubtful labels if its reversed bands fit as well as they do.

    R-banded chromosomes are classified from their reversed bands.
    """
    rows = [row for row, chromosome in enumerate(cell.chromosomes) if chromosome.label]
    class_scores = [cell.findings[row].scores[: len(CLASSES)] for row in rows]
    if len(rows) < MIN_RELIABLE_SHAPE_COUNT or _compute_fit(np.array(class_scores)) > MIN_FAMILIAR_FIT:
        return cell
    shapes = [to_shape(cell.findings[row]) for row in rows]
    image, shapes, scale = resample_to_working_scale(cell.image, cell.banding, shapes)
    statistics = compute_cell_statistics(image, shapes)

    def read_bands(bands: np.ndarray) -> tuple[list[Description], float]:
        classifications = classify_shapes(models.classifier, bands, shapes, statistics, cell.banding)
        descriptions = describe_shapes(models.mapper, bands, classifications, statistics)
        scores = [description.classification.class_log_probabilities for description in descriptions]
        return descriptions, _compute_fit(np.array(scores))

    (_, fit), (descriptions, reversed_fit) = read_bands(image), read_bands(reverse_bands(image, shapes, statistics))
    if fit - reversed_fit > MIN_FIT_MARGIN:
        return cell
    findings, is_reversed = list(cell.findings), reversed_fit - fit > MIN_FIT_MARGIN
    if is_reversed:
        for row, description in zip(rows, descriptions, strict=True):
            finding = description.to_finding(findings[row].name, 1 / scale, findings[row].objectness)
            findings[row] = finding.model_copy(update={"sheet_label": findings[row].sheet_label})
    return replace(
        cell, findings=tuple(map(limit_confidence, findings)), band_warning="reversed" if is_reversed else "unknown"
    )


def _compute_fit(class_scores: np.ndarray) -> float:
    """Return the mean score of the best assignment of the rows of `class_scores` to two copies of each class."""
    copy_count = max(2, round(len(class_scores) / len(CLASSES)))
    scores = log_softmax(class_scores, axis=1).clip(MIN_CLASS_SCORE).repeat(copy_count, 1)
    rows, columns = linear_sum_assignment(scores, maximize=True)
    return float(scores[rows, columns].mean())
