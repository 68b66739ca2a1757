"""Reads the classes that a finished karyogram's layout gives its chromosomes.

The printed numbers are not read. In reading order, the chromosomes fill one slot for each autosome, and a gap or a new
row separates two slots. The classifier's scores only resolve what the gaps leave open.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import log_softmax
from scipy.stats import spearmanr

from structip_web.karyotype.cell import Finding, solve
from structip_web.karyotype.classes import AUTOSOMES, CLASSES, MARKER, SEX_CHROMOSOMES

SEX_SLOT = "sex"
# Labs put the sex chromosomes before any group of classes, or last. Markers follow, in that row or in their own.
GROUP_STARTS = ("1", "4", "6", "13", "19", "21")
SLOTS = (
    *(slot for label in AUTOSOMES for slot in ((SEX_SLOT, label) if label in GROUP_STARTS else (label,))),
    SEX_SLOT,
    MARKER,
)
# Costs in nats, by the number of chromosomes in a slot.
AUTOSOME_SLOT_COSTS = (8.0, 3.0, 0.0, 3.0, 5.0, 9.0, 12.0)
MARKER_SLOT_COSTS = (0.0, 8.0, 12.0, 16.0, 20.0, 24.0, 28.0)  # so high that it takes only a row of its own
LAST_SEX_SLOT_COSTS = (3.0, 1.0, 0.0, 1.0, 3.0, 4.0, 5.0, 6.0, 7.0)
EARLY_SEX_SLOT_COSTS = (0.0, 4.0, 4.0, 5.0, 7.0)
MAX_CLASS_COST = 3.0  # bounded, so that the classifier cannot overrule a clear layout
MAX_GAP_COST = 7.0
NEW_ROW_COST = 20.0
MIN_CHROMOSOME_COUNT = 30
MAX_LENGTH_CORRELATION = -0.6  # of length with reading order, in a karyogram
MIN_SEX_CHROMOSOME_PROBABILITY = 0.02  # for an object after the second in the last slot; otherwise it is a marker
MAX_COPY_LOG_LENGTH_RATIO = 0.15  # unless it is as long as its neighbour, of which it is then a further copy


def read_layout(findings: Sequence[Finding]) -> list[Finding] | None:
    """Return `findings` with their `sheet_label` set, or None if they are not laid out as a karyogram."""
    indices = [index for index, chromosome in enumerate(solve(findings)) if chromosome.label]
    if len(indices) < MIN_CHROMOSOME_COUNT:
        return None
    boxes = np.array([findings[index].box for index in indices])
    row_ranks = _rank_rows(boxes)
    order = np.lexsort((boxes[:, 0] + boxes[:, 2], row_ranks))
    indices, boxes, row_ranks = [indices[position] for position in order], boxes[order], row_ranks[order]
    chromosomes = [findings[index] for index in indices]
    lengths = [chromosome.length for chromosome in chromosomes]
    if not spearmanr(np.arange(len(lengths)), lengths).statistic < MAX_LENGTH_CORRELATION:
        return None

    scores = log_softmax([chromosome.scores[: len(CLASSES)] for chromosome in chromosomes], axis=1)
    width = float(np.median([chromosome.width for chromosome in chromosomes]))
    boundaries = _find_slot_boundaries(scores, _compute_boundary_log_odds(boxes, row_ranks, width))
    if boundaries is None:
        return None
    labels: list[str] = []
    for slot, (start, end) in zip(SLOTS, pairwise(boundaries), strict=True):
        labels += _label_sex_slot(scores[start:end], lengths[start:end]) if slot == SEX_SLOT else [slot] * (end - start)
    label_by_index = dict(zip(indices, labels, strict=True))
    return [
        finding.model_copy(update={"sheet_label": label_by_index.get(index)}) for index, finding in enumerate(findings)
    ]


def _rank_rows(boxes: np.ndarray) -> np.ndarray:
    """Return the row of each of `boxes`, from the top. Boxes share a row if their vertical ranges mostly overlap."""
    tops, bottoms = boxes[:, 1], boxes[:, 3]
    overlaps = np.minimum.outer(bottoms, bottoms) - np.maximum.outer(tops, tops)
    row_ids = connected_components(overlaps > 0.4 * np.minimum.outer(bottoms - tops, bottoms - tops))[1]
    row_centres = np.bincount(row_ids, tops + bottoms) / np.bincount(row_ids)
    return row_centres.argsort().argsort()[row_ids]


def _compute_boundary_log_odds(boxes: np.ndarray, row_ranks: np.ndarray, width: float) -> np.ndarray:
    """Return the log-odds that a slot ends between each two consecutive `boxes`."""
    gaps, is_new_row = boxes[1:, 0] - boxes[:-1, 2], np.diff(row_ranks) > 0
    # Slightly more than half of the gaps within rows are between homologues.
    narrow_gap, wide_gap = np.percentile(gaps[~is_new_row], [28, 68])
    log_odds = 2 * MAX_GAP_COST * (gaps - (narrow_gap + wide_gap) / 2) / max(wide_gap - narrow_gap, width)
    return np.where(is_new_row, NEW_ROW_COST, log_odds.clip(-MAX_GAP_COST, MAX_GAP_COST))


def _find_slot_boundaries(scores: np.ndarray, boundary_log_odds: np.ndarray) -> list[int] | None:
    """Return the cheapest division of the rows of `scores` into SLOTS, or None if they cannot hold so many."""
    paths: dict[int, tuple[float, list[int]]] = {0: (0.0, [0])}  # (cost, boundaries), by the number of rows consumed
    for slot, next_slot in pairwise((*SLOTS, "")):
        labels, size_costs = {
            SEX_SLOT: (SEX_CHROMOSOMES, LAST_SEX_SLOT_COSTS if next_slot == MARKER else EARLY_SEX_SLOT_COSTS),
            MARKER: (CLASSES, MARKER_SLOT_COSTS),
        }.get(slot, ((slot,), AUTOSOME_SLOT_COSTS))
        columns = [CLASSES.index(label) for label in labels]
        class_costs = (-scores[:, columns].max(1)).clip(max=MAX_CLASS_COST)
        # X and Y, or two markers, may stand together or apart, so a gap between them costs nothing.
        is_free_gap = (slot not in AUTOSOMES) & (boundary_log_odds > 0) & (boundary_log_odds < NEW_ROW_COST)
        join_costs = np.where(is_free_gap, 0, boundary_log_odds)
        next_paths: dict[int, tuple[float, list[int]]] = {}
        for start, (path_cost, boundaries) in paths.items():
            for end, size_cost in enumerate(size_costs[: len(scores) - start + 1], start):
                cost = (
                    path_cost + size_cost + class_costs[start:end].sum() + join_costs[start : max(start, end - 1)].sum()
                )
                if end not in next_paths or cost < next_paths[end][0]:
                    next_paths[end] = cost, [*boundaries, end]
        paths = next_paths
    return paths[len(scores)][1] if len(scores) in paths else None


def _label_sex_slot(scores: np.ndarray, lengths: Sequence[float]) -> list[str]:
    sex_scores = scores[:, [CLASSES.index(label) for label in SEX_CHROMOSOMES]]
    labels = [SEX_CHROMOSOMES[column] for column in sex_scores.argmax(1)]
    for row in range(2, len(labels)):
        if sex_scores[row].max() < np.log(MIN_SEX_CHROMOSOME_PROBABILITY):
            is_copy = abs(np.log(lengths[row] / lengths[row - 1])) < MAX_COPY_LOG_LENGTH_RATIO
            labels[row] = labels[row - 1] if is_copy else MARKER
    return labels
