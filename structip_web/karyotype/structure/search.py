"""Chooses the events that best explain one or more cells."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from heapq import nlargest

from structip_web.karyotype.classes import CLASSES
from structip_web.karyotype.rearrangements import parse_rearrangement
from structip_web.karyotype.structure.events import Event, EventKey, propose_balanced_keys, propose_keys, score_event
from structip_web.karyotype.structure.naming import format_event
from structip_web.karyotype.structure.observations import CellObservations

MIN_SUGGESTION_PROBABILITY = 0.1  # under 3% of normal validation cells reach it, apart from rings
MIN_POOLED_PROBABILITY = 0.3  # over several cells a true rearrangement gains evidence, so more is required
MIN_ISOLATED_PROBABILITY = 0.9  # for one cell among several, since a faulty outline can be convincing but seldom recurs
MIN_DONOR_PROBABILITY = 0.5
MAX_KEY_COUNT = 60


@dataclass(frozen=True, eq=False)
class Suggestion:
    iscn: str
    probability: float  # of this description, apart from its bands
    abnormal_probability: float  # of this or a rival description
    event: Event
    cell_indices: tuple[int, ...]

    def get_product_indices(self, cell_index: int) -> tuple[int, ...]:
        """Return the indices of the most likely products in a cell, in the order of `iscn`."""
        indices = {CLASSES[each.class_index]: each.index for each in self.event.products[cell_index]}
        if len(indices) < 2:
            return tuple(indices.values())
        return tuple(indices[product.label] for product in parse_rearrangement(self.iscn).products)


def search_events(cells: Sequence[CellObservations]) -> tuple[list[Suggestion], list[Event]]:
    """Return the probable rearrangements of `cells`, and the events that remain too weak to suggest.

    The best event is taken first, and its products then support no other.
    """
    support: defaultdict[EventKey, float] = defaultdict(float)
    for cell in cells:
        proposals = (proposal for group in cell.values() for each in group for proposal in propose_keys(each))
        for key, odds in (*proposals, *propose_balanced_keys(cell)):
            support[key] += math.log1p(math.sqrt(odds))
    events = {key: score_event(key, cells) for key in nlargest(MAX_KEY_COUNT, support, support.__getitem__)}
    suggestions, weak_events = [], []
    while events:
        best = max(events.values(), key=lambda event: event.odds)
        rivals = [event for event in events.values() if event.key.host_classes & best.key.host_classes]
        total_odds = sum(event.odds for event in rivals)
        del events[best.key]
        cell_indices = tuple(
            index for index, products in enumerate(best.products) if products and best.presence[index] > 0.5
        )
        same_kind_odds = sum(event.odds for event in rivals if event.key[:2] == best.key[:2])
        is_donor_known = best.key.is_balanced or best.odds > MIN_DONOR_PROBABILITY * same_kind_odds
        probability = (best.odds if is_donor_known else same_kind_odds) / (1 + total_odds)
        if not cell_indices or probability < _get_min_probability(len(cells), len(cell_indices)):
            weak_events.append(best)
            continue
        iscn = format_event(best, is_donor_known)
        suggestions.append(Suggestion(iscn, probability, total_odds / (1 + total_odds), best, cell_indices))
        cells = [
            _remove_objects(cell, {each.index for each in best.products[index]}) if index in cell_indices else cell
            for index, cell in enumerate(cells)
        ]
        used = _get_objects(best)
        affected = [event for event in events.values() if event in rivals or used & _get_objects(event)]
        events |= {event.key: score_event(event.key, cells) for event in affected}
    return suggestions, weak_events


def _get_min_probability(cell_count: int, supporting_cell_count: int) -> float:
    if cell_count == 1:
        return MIN_SUGGESTION_PROBABILITY
    return MIN_POOLED_PROBABILITY if supporting_cell_count > 1 else MIN_ISOLATED_PROBABILITY


def _get_objects(event: Event) -> set[tuple[int, int]]:
    """Return the (cell index, object index) of each product of `event`."""
    return {(cell_index, each.index) for cell_index, products in enumerate(event.products) for each in products}


def _remove_objects(cell: CellObservations, indices: set[int]) -> CellObservations:
    return {class_index: [each for each in group if each.index not in indices] for class_index, group in cell.items()}
