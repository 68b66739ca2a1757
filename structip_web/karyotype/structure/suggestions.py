"""Suggests one cell's rearrangements, and gives each of its objects a probability of being abnormal."""

import re
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from structip_web.karyotype.classes import MARKER, Label
from structip_web.karyotype.rearrangements import RearrangementRecord, parse_rearrangement
from structip_web.karyotype.structure.evidence import StructureEvidence
from structip_web.karyotype.structure.fitting import match_products
from structip_web.karyotype.structure.kinds import LOCATED_KIND_COUNT, Kind
from structip_web.karyotype.structure.observations import CellObservations, add_other_hosts, build_observations
from structip_web.karyotype.structure.priors import CHROMOSOME_RATES
from structip_web.karyotype.structure.search import search_events

_UNLOCATED_NAMES = {Kind.RING: "r", Kind.FRAGMENT: "ace"}  # any other object of unknown origin is a plain marker


def suggest_rearrangements(
    structures: Sequence[StructureEvidence | None],
    labels: Sequence[Label],
    confidences: Sequence[float],
    given_records: Collection[RearrangementRecord],
    normal_indices: Collection[int],
    fixed_indices: Collection[int],
) -> tuple[list[RearrangementRecord], np.ndarray]:
    """Return the suggested records, and each object's probability of being abnormal, given its label.

    `confidences` are those of `labels`. A marker's limits its probability, since it may be debris.
    `given_records` are confirmed, or are suggested by the whole case. Their products support no other suggestion.
    A suggestion may change the label of any object that is not among `fixed_indices`.
    """
    explained_indices = {index for record in given_records for index in record.indices}.union(normal_indices)
    cell = build_observations(structures, labels, explained_indices)
    odds = np.zeros(len(labels))
    if observations := [observation for group in cell.values() for observation in group]:
        odds[[each.index for each in observations]] = np.array([each.kind_odds for each in observations]).sum(axis=1)
    suggestions, weak_events = search_events([add_other_hosts(cell, fixed_indices)])
    for event in weak_events:
        if event.key.is_balanced:
            odds[[observation.index for observation in event.products[0]]] += event.odds
    probabilities = odds / (1 + odds)

    records = list(_suggest_partners([record for record in given_records if record.confirmed], cell))
    for suggestion in suggestions:
        indices = suggestion.get_product_indices(0)
        records.append(RearrangementRecord(suggestion.iscn, indices, False, suggestion.probability))
        probabilities[list(indices)] = np.maximum(probabilities[list(indices)], suggestion.abnormal_probability)
    for index, (structure, label) in enumerate(zip(structures, labels, strict=True)):
        if structure and label == MARKER:
            probabilities[index] = confidences[index]
            if index not in explained_indices:
                records += _name_marker(index, structure, confidences[index])
    for record in (*records, *given_records):
        probabilities[list(record.indices)] = np.maximum(probabilities[list(record.indices)], record.probability)
    return records, probabilities


def _suggest_partners(
    records: Collection[RearrangementRecord], cell: CellObservations
) -> Iterator[RearrangementRecord]:
    """For each confirmed product of a translocation or an insertion, yield the other if a chromosome fits it."""
    for record in records:
        if match := re.fullmatch(r"der\((\w+)\)((?:t|ins)\((\w+);(\w+)\)\([^()]*\))", record.iscn):
            iscn = f"der({match[4] if match[1] == match[3] else match[3]}){match[2]}"
            indices, probability = match_products(parse_rearrangement(iscn).products, cell)
            if probability > 0.5 and all(other.iscn != iscn for other in records):
                yield RearrangementRecord(iscn, indices, False, probability)


def _name_marker(index: int, structure: StructureEvidence, confidence: float) -> Iterator[RearrangementRecord]:
    odds = (CHROMOSOME_RATES * np.exp(structure.log_ratios))[LOCATED_KIND_COUNT:]
    for kind, name in _UNLOCATED_NAMES.items():
        if (probability := odds[kind - LOCATED_KIND_COUNT] / odds.sum()) > 0.5:
            yield RearrangementRecord(name, (index,), False, float(probability) * confidence)
