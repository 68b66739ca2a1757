"""The confusion matrix of an evaluation."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from structip_web.karyotype.classes import LABELS
from structip_web.training.scoring import CellScore

LABEL_NAMES = [label or "none" for label in LABELS]  # "none" is a missed chromosome or a false detection


def compute_confusion_matrix(scores: Sequence[CellScore]) -> np.ndarray:
    """Return counts with a row for each true label and a column for each predicted label, in the order of LABELS."""
    counts = np.zeros((len(LABELS), len(LABELS)), int)
    for score in scores:
        for true_label, predicted_label, _ in score.outcomes:
            counts[LABELS.index(true_label), LABELS.index(predicted_label)] += 1
    return counts


def write_confusion_table(counts: np.ndarray, path: Path) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["true", *LABEL_NAMES])
        writer.writerows([name, *row] for name, row in zip(LABEL_NAMES, counts, strict=True))
