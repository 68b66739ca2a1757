"""Evaluation of models on labelled cells, by the number of edits that a user would need. It does not import torch."""

import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from structip_web.karyotype.analysis import analyze, analyze_cutouts
from structip_web.karyotype.cell import Cell
from structip_web.karyotype.classes import LABELS, Label
from structip_web.karyotype.geometry.boxes import compute_areas, compute_intersection_areas, compute_ious
from structip_web.karyotype.vision.networks import Models
from structip_web.training.datasets import LabelledCell
from structip_web.training.planting import PlantedScore, score_planted

HIGH_CONFIDENCE = 0.99


@dataclass(frozen=True)
class CellScore:
    added_count: int
    discarded_count: int
    relabelled_count: int
    # (true_label, predicted_label, confidence). None is a false detection's true label, or a miss's predicted label.
    outcomes: list[tuple[Label, Label, float]]
    review_count: int = 0
    has_suggestion: bool = False
    planted_scores: Sequence[PlantedScore] = ()

    @property
    def edit_count(self) -> int:
        return self.added_count + self.discarded_count + self.relabelled_count


def match_boxes(predicted_boxes: np.ndarray, true_boxes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the index in `true_boxes` for each of `predicted_boxes`, or -1, maximizing the IoU times `weights`.

    True boxes may be loose, so a box that lies inside one matches it at a lower IoU.
    """
    ious = compute_ious(predicted_boxes, true_boxes)
    is_inside = compute_intersection_areas(predicted_boxes, true_boxes) >= 0.9 * compute_areas(predicted_boxes)[:, None]
    match_scores = np.where(ious >= np.where(is_inside, 0.3, 0.5), ious * weights, 0)
    rows, columns = linear_sum_assignment(match_scores, maximize=True)
    true_indices = np.full(len(predicted_boxes), -1)
    true_indices[rows] = np.where(match_scores[rows, columns] > 0, columns, -1)
    return true_indices


def analyze_labelled_cell(labelled_cell: LabelledCell, models: Models) -> Cell:
    if labelled_cell.boxes is None:
        return analyze_cutouts(labelled_cell.read_cutouts(), models=models)
    return analyze(labelled_cell.path, models=models)


def evaluate_cell(labelled_cell: LabelledCell, models: Models) -> CellScore:
    """Karyotype `labelled_cell` with `models`, count the edits that correct the result, and plant rearrangements."""
    cell = analyze_labelled_cell(labelled_cell, models)
    true_labels = _match_labels(cell, labelled_cell)
    seed = zlib.crc32(labelled_cell.path.name.encode())
    return replace(
        _simulate_edits(cell, true_labels, labelled_cell),
        review_count=sum(chromosome.needs_review for chromosome in cell.chromosomes),
        has_suggestion=any(chromosome.rearrangement for chromosome in cell.chromosomes),
        planted_scores=list(score_planted(cell, true_labels, models, seed)) if cell.findings else [],
    )


def _match_labels(cell: Cell, labelled_cell: LabelledCell) -> list[Label]:
    """Return the true label of each object of `cell`, or None for a false one."""
    predictions = cell.chromosomes
    true_indices = np.arange(len(predictions))
    if labelled_cell.boxes is not None:
        predicted_boxes = np.array([prediction.box for prediction in predictions]).reshape(-1, 4)
        # A discarded object is matched only if no labelled object is.
        match_weights = np.array([1.0 if prediction.label else 0.001 for prediction in predictions]).reshape(-1, 1)
        true_indices = match_boxes(predicted_boxes, labelled_cell.boxes, match_weights)
    return [labelled_cell.labels[index] if index >= 0 else None for index in true_indices]


def _simulate_edits(cell: Cell, true_labels: list[Label], labelled_cell: LabelledCell) -> CellScore:
    """Add the missed chromosomes, discard the false ones, and then correct the first wrong label until none remains."""
    predictions = cell.chromosomes
    missed_labels = Counter(labelled_cell.labels) - Counter(filter(None, true_labels))
    false_rows = [row for row, label in enumerate(true_labels) if label is None]

    cell, relabelled_count = cell.with_labels(dict.fromkeys(false_rows)), 0
    while errors := [
        (LABELS.index(chromosome.label), row)
        for row, chromosome in enumerate(cell.chromosomes)
        if chromosome.label != true_labels[row]
    ]:
        _, row = min(errors)
        cell, relabelled_count = cell.with_labels({row: true_labels[row]}), relabelled_count + 1
    outcomes = [
        (true_label, prediction.label, prediction.confidence)
        for true_label, prediction in zip(true_labels, predictions, strict=True)
        if true_label or prediction.label
    ]
    outcomes += [(label, None, 0.0) for label in missed_labels.elements()]
    discarded_count = sum(predictions[row].label is not None for row in false_rows)
    return CellScore(missed_labels.total(), discarded_count, relabelled_count, outcomes)


def summarize_scores(scores: Sequence[CellScore]) -> dict[str, float]:
    """Return the metrics that `structip evaluate` prints. The keys are also those of its JSON output."""
    outcomes = [outcome for score in scores for outcome in score.outcomes]
    errors = [true_label != label for true_label, label, _ in outcomes if true_label]
    is_confident = [confidence >= HIGH_CONFIDENCE for _, label, confidence in outcomes if label]
    confident_errors = [
        true_label != label for true_label, label, confidence in outcomes if label and confidence >= HIGH_CONFIDENCE
    ]
    planted_scores = [planted for score in scores for planted in score.planted_scores]
    return {
        "cells": len(scores),
        "edits a cell": _compute_mean(score.edit_count for score in scores),
        "added a cell": _compute_mean(score.added_count for score in scores),
        "discarded a cell": _compute_mean(score.discarded_count for score in scores),
        "relabelled a cell": _compute_mean(score.relabelled_count for score in scores),
        "cells needing no edit, %": 100 * _compute_mean(score.edit_count == 0 for score in scores),
        "chromosomes missed or wrong, %": 100 * _compute_mean(errors),
        f"labels shown at {HIGH_CONFIDENCE} or more, %": 100 * _compute_mean(is_confident),
        "wrong among those, %": 100 * _compute_mean(confident_errors),
        "to check a cell": _compute_mean(score.review_count for score in scores),
        "cells with a suggestion, %": 100 * _compute_mean(score.has_suggestion for score in scores),
        "planted rearrangements marked, %": 100 * _compute_mean(each.is_marked for each in planted_scores),
        "planted rearrangements named, %": 100 * _compute_mean(each.is_named for each in planted_scores),
    }


def _compute_mean(values: Iterable[float]) -> float:
    """Return the mean of `values`, or 0 if there are none."""
    values = list(values)
    return sum(values) / max(len(values), 1)
