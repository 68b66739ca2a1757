"""Assigns a label, a confidence and ranked alternatives to each detected object of a cell."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from structip_web.karyotype.classes import LABELS, MARKER, Label
from structip_web.karyotype.decoding.decoder import decode_labels
from structip_web.karyotype.hypothesis import EMPTY_CELL_TEXT
from structip_web.karyotype.iscn import cell_iscn
from structip_web.karyotype.rearrangements import Product, RearrangementRecord, select_valid_records

SHEET_LABEL_ODDS = 100  # the factor by which a finished sheet's label multiplies the odds of that class
# In validation cells, a marginal's error probability is right down to this value, and too small below it.
MIN_CALIBRATED_ERROR, ERROR_EXPONENT = 0.1, 0.8
MAX_MARKER_PROBABILITY = 0.8  # the band mapper has seen no real one, and round debris imitates a ring


class Assignment(NamedTuple):
    label: Label
    confidence: float
    flagged: bool  # the count prior overruled the object's scores
    locked: bool
    alternatives: tuple[tuple[Label, float], ...]  # other labels and their probabilities, in descending order
    rearrangement: RearrangementRecord | None
    product: Product | None  # the product of `rearrangement` that this object is


def compute_assignments(
    scores: Sequence[Sequence[float]] | np.ndarray,
    exclusive_pairs: Sequence[tuple[int, int]],
    locked: Mapping[int, Label],
    *,
    alternative_count: int,
    overrides: Mapping[int, Label] | None = None,
    records: Iterable[RearrangementRecord] = (),
    sheet_labels: Sequence[Label] = (),
    floor_to_percent: bool = False,
) -> list[Assignment]:
    """Decode the labels jointly, and return an assignment for each row of `scores` (log-probabilities).

    `locked` and `overrides` both fix a row's label, but only `locked` constrains the other rows. At most one row of
    each of `exclusive_pairs` is a chromosome. `floor_to_percent` rounds probabilities down before they are ranked.

    Each product of a valid one of `records` takes its class, and is locked if the record is confirmed. Any other row
    that has one of `sheet_labels` takes it without being locked, and is flagged if its scores prefer another class.
    """
    score_matrix = np.array(scores).reshape(-1, len(LABELS))
    user_labels = {**locked, **(overrides or {})}
    products = {
        index: (record, product)
        for record in select_valid_records(records, len(score_matrix), user_labels)
        for index, product in zip(record.indices, record.products, strict=True)
    }
    product_labels = {index: product.label for index, (_, product) in products.items()}
    extra_labels = [label for _, product in products.values() for label in product.replaced_labels[1:]]
    given_labels = {
        row: label for row, label in enumerate(sheet_labels) if label and row not in user_labels and row not in products
    }
    decoding = decode_labels(
        score_matrix,
        {**given_labels, **locked, **product_labels},
        exclusive_pairs=exclusive_pairs,
        extra_labels=extra_labels,
    )
    fixed_labels = user_labels | product_labels

    # The marginals of a fixed row say nothing about its other labels, so its scores rank them.
    fixed_rows = [row for row in range(len(score_matrix)) if row in fixed_labels]
    probabilities = _calibrate_marginals(decoding.marginals)
    probabilities[fixed_rows] = np.exp(score_matrix[fixed_rows])
    flags = decoding.flagged.tolist()
    for row, given_label in given_labels.items():
        probabilities[row], flags[row] = _weigh_sheet_label(score_matrix[row], given_label)
    _limit_marker_probabilities(probabilities)
    if floor_to_percent:
        probabilities = np.floor(100 * probabilities) / 100
    # The scores break ties. No edit changes them, so the order of improbable labels is stable and patches stay small.
    ranked_columns = np.lexsort((-score_matrix, -probabilities))[:, : alternative_count + 1].tolist()

    assignments = []
    for row, (decoded_label, is_flagged) in enumerate(zip(decoding.labels, flags, strict=True)):
        record, product = products.get(row, (None, None))
        is_locked = row in user_labels or bool(record and record.confirmed)
        label = fixed_labels.get(row, decoded_label)
        probability = record.probability if record else probabilities.item(row, LABELS.index(label))
        confidence = 1.0 if is_locked else probability
        alternatives = [
            (LABELS[column], probabilities.item(row, column))
            for column in ranked_columns[row]
            if LABELS[column] != label
        ]
        assignments.append(
            Assignment(
                label,
                confidence,
                is_flagged and not is_locked,
                is_locked,
                tuple(alternatives[:alternative_count]),
                record,
                product,
            )
        )
    return assignments


def _calibrate_marginals(marginals: np.ndarray) -> np.ndarray:
    """Return `marginals` with more probability for the other labels of each nearly certain row. Ranks are unchanged."""
    is_best = marginals > 0.5
    errors = (marginals * ~is_best).sum(axis=1, keepdims=True)
    factors = (errors / MIN_CALIBRATED_ERROR).clip(1e-30, 1) ** (ERROR_EXPONENT - 1)
    return np.where(is_best, 1 - factors * errors, factors * marginals)


def _limit_marker_probabilities(probabilities: np.ndarray) -> None:
    """Move each row's probability of a marker above MAX_MARKER_PROBABILITY to that of debris, in place."""
    markers = probabilities[:, LABELS.index(MARKER)]
    probabilities[:, LABELS.index(None)] += np.maximum(markers - MAX_MARKER_PROBABILITY, 0)
    np.minimum(markers, MAX_MARKER_PROBABILITY, out=markers)


def _weigh_sheet_label(scores: np.ndarray, label: Label) -> tuple[np.ndarray, bool]:
    """Return the probabilities of LABELS given a sheet's `label`, and whether `scores` prefer another class."""
    weights, column = np.exp(scores - scores.max()), LABELS.index(label)
    weights[column] *= SHEET_LABEL_ODDS
    return weights / weights.sum(), bool(scores[:-1].argmax() != column)


def format_cell_iscn(labels: Iterable[Label], records: Iterable[RearrangementRecord | None]) -> str:
    """Return the cell's string from the label and the record of each object, or EMPTY_CELL_TEXT."""
    terms = sorted(str(record) for record in set(records) if record)
    return _format_counts(frozenset(Counter(labels).items()), tuple(terms))


@lru_cache(maxsize=1024)  # most cells have one of a few strings
def _format_counts(label_counts: frozenset[tuple[Label, int]], terms: tuple[str, ...]) -> str:
    counts = {label: count for label, count in label_counts if label}
    return cell_iscn(counts, rearrangements=terms) or EMPTY_CELL_TEXT
