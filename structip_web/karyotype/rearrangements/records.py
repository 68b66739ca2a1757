"""The record of a rearrangement in one cell: which of its objects are the products."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from structip_web.errors import InputError
from structip_web.karyotype.classes import LABELS, Label
from structip_web.karyotype.iscn.syntax import format_count
from structip_web.karyotype.rearrangements.products import Product, parse_rearrangement

_MIN_SCORE_NATS = -40.0
_MATCHING_LABEL_BONUS_NATS = 1000.0  # outweighs any difference in scores
_TIE_BREAK_NATS = 1e-6


@dataclass(frozen=True)
class RearrangementRecord:
    """A confirmed or suggested rearrangement in one cell.

    Attributes
    ----------
    iscn : str
        The normalised rearrangement, without "?".
    indices : tuple of int
        The index of each product among the cell's objects, in the order of `iscn`.
    confirmed : bool
        Whether a person confirmed it. Otherwise it is a suggestion.
    probability : float
        The probability that it is correct; 1 if it is confirmed.
    """

    iscn: str
    indices: tuple[int, ...]
    confirmed: bool = True
    probability: float = 1.0

    @property
    def products(self) -> tuple[Product, ...]:
        return parse_rearrangement(self.iscn).products

    def __str__(self) -> str:
        return self.iscn if self.confirmed else f"?{self.iscn}"


def build_record(
    iscn: str, indices: Sequence[int], scores: Sequence[Sequence[float]], labels: Mapping[int, Label] | None = None
) -> RearrangementRecord:
    """Return a confirmed record that assigns the rows `indices` of `scores`, in any order, to the products of `iscn`.

    A row that already has a product's class in `labels` becomes that product. Ties keep the order of `indices`.
    """
    rearrangement = parse_rearrangement(iscn)
    products = rearrangement.products
    if len(indices) != len(products) or len(set(indices)) != len(indices):
        names = " and ".join(product.name for product in products)
        raise InputError(
            f"{rearrangement.iscn} needs {format_count(len(products), 'chromosome')} ({names}), "
            f"got {len(indices)}{' with a duplicate' * (len(set(indices)) != len(indices))}."
        )
    gains = _TIE_BREAK_NATS * np.eye(len(products))
    for column, index in enumerate(indices):
        if not 0 <= index < len(scores):
            raise InputError(f"There is no object {index} in a cell of {len(scores)} objects.")
        for row, product in enumerate(products):
            gains[row, column] += max(scores[index][LABELS.index(product.label)], _MIN_SCORE_NATS)
            gains[row, column] += _MATCHING_LABEL_BONUS_NATS * ((labels or {}).get(index) == product.label)
    _, columns = linear_sum_assignment(gains, maximize=True)
    return RearrangementRecord(rearrangement.iscn, tuple(int(indices[column]) for column in columns))


def select_valid_records(
    records: Iterable[RearrangementRecord], object_count: int, fixed_labels: Mapping[int, Label]
) -> list[RearrangementRecord]:
    """Return the `records` whose products all exist, agree with `fixed_labels`, and belong to no better record."""
    selected: list[RearrangementRecord] = []
    free_indices = set(range(object_count))
    for record in sorted(records, key=lambda record: (not record.confirmed, -record.probability)):
        if len(free_indices.intersection(record.indices)) == len(record.indices) == len(record.products) and all(
            fixed_labels.get(index, product.label) == product.label
            for index, product in zip(record.indices, record.products, strict=True)
        ):
            selected.append(record)
            free_indices.difference_update(record.indices)
    return selected
