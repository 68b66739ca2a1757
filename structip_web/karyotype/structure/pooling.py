"""Pools the cells of one case: what recurs outranks the noise in any one cell."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from structip_web.karyotype.classes import Label
from structip_web.karyotype.rearrangements import RearrangementRecord, parse_rearrangement
from structip_web.karyotype.structure.events import CLONE_FRACTIONS
from structip_web.karyotype.structure.evidence import StructureEvidence
from structip_web.karyotype.structure.fitting import match_products
from structip_web.karyotype.structure.observations import build_observations
from structip_web.karyotype.structure.search import search_events


@dataclass(frozen=True)
class CellStructure:
    """What pooling needs of one cell. The sequences have one element for each object."""

    structures: Sequence[StructureEvidence | None]
    labels: Sequence[Label]
    records: Collection[RearrangementRecord]
    normal_indices: Collection[int]


@dataclass(frozen=True)
class PooledRearrangement:
    """A rearrangement of a case.

    Attributes
    ----------
    iscn : str
        The rearrangement, without "?", such as "t(3;15)(q21;q22)".
    labels : tuple of str
        The classes that contribute material.
    probability : float
        The probability that the case has it, apart from its bands; 1 if it is confirmed in a cell.
    cell_probabilities : tuple of float
        The probability that each cell has it.
    product_indices : tuple of tuple of int
        The objects of each cell that best fit its products. They are empty if the cell has no such objects.
    """

    iscn: str
    labels: tuple[str, ...]
    probability: float
    cell_probabilities: tuple[float, ...]
    product_indices: tuple[tuple[int, ...], ...] = field(repr=False)

    @property
    def cell_indices(self) -> tuple[int, ...]:
        """The cells that probably have it, if the case does."""
        return tuple(index for index, value in enumerate(self.cell_probabilities) if value > self.probability / 2)


def pool_cells(cells: Sequence[CellStructure], include_isolated: bool = False) -> list[PooledRearrangement]:
    """Return the confirmed and the probable rearrangements of `cells`, the most probable first.

    If `include_isolated`, also return each cell's own suggestions that the other cells make improbable.
    """
    confirmed_names = sorted({record.iscn for cell in cells for record in cell.records if record.confirmed})
    settled = [
        {*cell.normal_indices, *(index for record in cell.records if record.confirmed for index in record.indices)}
        for cell in cells
    ]
    observations = [
        build_observations(cell.structures, cell.labels, indices) for cell, indices in zip(cells, settled, strict=True)
    ]
    results = []
    for iscn in confirmed_names:
        rows = []
        for cell, cell_observations in zip(cells, observations, strict=True):
            indices, probability = match_products(parse_rearrangement(iscn).products, cell_observations)
            rows.append(_find_record(cell, iscn) or (probability, indices))
        results.append(_build_result(iscn, 1.0, rows))
        # A chromosome that this explains supports no other rearrangement.
        for cell_indices, (probability, indices) in zip(settled, rows, strict=True):
            cell_indices.update(indices if probability > 0.5 else ())
    if confirmed_names:
        observations = [
            build_observations(cell.structures, cell.labels, indices)
            for cell, indices in zip(cells, settled, strict=True)
        ]

    for suggestion in search_events(observations)[0]:
        presence = (suggestion.probability * suggestion.event.presence).tolist()
        rows = [(value, suggestion.get_product_indices(index)) for index, value in enumerate(presence)]
        results.append(_build_result(suggestion.iscn, suggestion.probability, rows))
    explained = {
        (cell_index, index)
        for each in results
        for cell_index in each.cell_indices
        for index in each.product_indices[cell_index]
    }
    # Debris imitates a ring in a few percent of cells, so in a large case two of them prove nothing.
    min_recurrence_count = max(min(2, len(cells)), CLONE_FRACTIONS.min() * len(cells))
    for cell_index, cell in enumerate(cells):
        for record in sorted(cell.records, key=lambda record: record.indices):
            rows = [_find_record(other, record.iscn) or (0.0, ()) for other in cells]
            has_no_class = not record.products[0].replaced_labels  # so it has no breakpoints, and is pooled by name
            is_recurrent = has_no_class and sum(bool(indices) for _, indices in rows) >= min_recurrence_count
            is_listed = (
                any(each.iscn == record.iscn for each in results) or (cell_index, record.indices[0]) in explained
            )
            if (include_isolated or is_recurrent) and not is_listed:
                results.append(_build_result(record.iscn, max(rows)[0], rows))
    return sorted(results, key=lambda result: -result.probability)


def _find_record(cell: CellStructure, iscn: str) -> tuple[float, tuple[int, ...]] | None:
    """Return the probability and the products of the least certain record of `iscn` in `cell`."""
    return min(((record.probability, record.indices) for record in cell.records if record.iscn == iscn), default=None)


def _build_result(iscn: str, probability: float, rows: Sequence[tuple[float, tuple[int, ...]]]) -> PooledRearrangement:
    return PooledRearrangement(iscn, parse_rearrangement(iscn).labels, probability, *zip(*rows, strict=True))
