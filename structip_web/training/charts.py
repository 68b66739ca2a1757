"""The charts of an evaluation. This module needs matplotlib, which is optional."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from structip_web.training.confusion import LABEL_NAMES
from structip_web.training.scoring import CellScore

CONFIDENCE_BIN_EDGES = (0.5, 0.7, 0.9, 0.97, 0.99)


def write_confusion_chart(counts: np.ndarray, path: Path) -> None:
    """Plot the confusion matrix `counts` on a logarithmic colour scale."""
    figure = Figure(figsize=(9, 9), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "Shown", "ylabel": "True", "title": "Labels before any edit"})
    intensity = np.log1p(counts) / np.log1p(counts.max())
    axes.imshow(intensity, cmap="Blues")
    axes.set_xticks(range(len(LABEL_NAMES)), LABEL_NAMES, fontsize=8)
    axes.set_yticks(range(len(LABEL_NAMES)), LABEL_NAMES, fontsize=8)
    for row, column in np.argwhere(counts).tolist():
        text_colour = "white" if intensity[row, column] > 0.6 else "black"
        axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=text_colour, fontsize=7)
    figure.savefig(path, dpi=110)


def write_calibration_chart(scores: Sequence[CellScore], path: Path) -> None:
    """Plot accuracy against mean confidence for each confidence bin, annotated with the bin's size."""
    predictions = [
        (confidence, true_label == predicted_label)
        for score in scores
        for true_label, predicted_label, confidence in score.outcomes
        if predicted_label
    ]
    confidences, is_correct = np.array(predictions).reshape(-1, 2).T
    bin_indices = np.digitize(confidences, CONFIDENCE_BIN_EDGES)
    figure = Figure(figsize=(6, 6), layout="constrained")
    captions = {"xlabel": "Confidence shown", "ylabel": "Share that is right", "title": "Calibration, with counts"}
    axes = figure.subplots(subplot_kw=captions)
    axes.axline((0, 0), (1, 1), color="grey", linestyle=":")
    for bin_index in np.unique(bin_indices):
        is_in_bin = bin_indices == bin_index
        point = confidences[is_in_bin].mean(), is_correct[is_in_bin].mean()
        text_offset = (-6, 6) if bin_index % 2 else (14, -14)
        axes.plot(*point, "o", color="tab:blue")
        axes.annotate(str(is_in_bin.sum()), point, xytext=text_offset, textcoords="offset points", ha="right")
    figure.savefig(path, dpi=110)
