"""The likelihood of a rearrangement, for every pair of breakpoints, in one cell and pooled over several."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from structip_web.karyotype.classes import CLASSES
from structip_web.karyotype.structure.genome import (
    ACROCENTRIC_INDICES,
    BIN_COUNTS,
    CENTROMERE_FRACTIONS,
    get_bin_slice,
)
from structip_web.karyotype.structure.kinds import LOCATED_KIND_COUNT, Kind
from structip_web.karyotype.structure.observations import CellObservations, Observation
from structip_web.karyotype.structure.priors import BALANCED_RATES, CELL_RATES, FUSION_KINDS

CLASS_COUNT = len(CLASSES)
SINGLE_CLASS_KINDS = (Kind.DELETION, Kind.DUPLICATION, Kind.INVERSION, Kind.ISOCHROMOSOME)
ONE_ARM_KINDS = (Kind.DELETION, Kind.DUPLICATION, Kind.INSERTION)
MIN_SEED_ODDS = 3e-4  # of an event, as estimated without its breakpoints, for it to be scored
MIN_PARTNER_PROBABILITY = 0.01
ROBERTSONIAN_FRACTION = 0.6  # of whole-arm fusions
# The fraction of a case's cells that show an event, and its prior. Even a constitutional one is missed in some.
CLONE_FRACTIONS = np.array([0.9, 0.5, 0.15])
CLONE_PRIORS = np.array([0.7, 0.15, 0.15])
# Cells of one case share a preparation and the person's own variants, so their errors are not independent.
POOLING_EXPONENT = 0.75
MAX_INDEPENDENT_CELL_COUNT = 4  # more cells count as the geometric mean of their number and this
# A normal chromosome's likelihood ratio for a subtle change can be this high in every cell, so it must not accumulate.
BIAS_RATIO = 3.0
_ORDERED_PAIR_PRIORS = (1 - np.eye(CLASS_COUNT)) / CLASS_COUNT**2
# A reciprocal translocation's classes have no order, so its key has the lower one first.
_BALANCED_KEY_PRIORS = {Kind.TRANSLOCATION: 2 * np.triu(_ORDERED_PAIR_PRIORS), Kind.INSERTION: _ORDERED_PAIR_PRIORS}


class EventKey(NamedTuple):
    """A rearrangement without its breakpoints. The classes are those of the first and the second breakpoint."""

    kind: Kind
    first_class: int
    second_class: int
    is_balanced: bool = False  # the donor is a product too

    @property
    def host_classes(self) -> set[int]:
        """The classes whose centromeres its products have."""
        has_two = self.is_balanced or self.kind in FUSION_KINDS
        return {self.first_class, self.second_class} if has_two else {self.first_class}


@dataclass(frozen=True, eq=False)
class Event:
    key: EventKey
    odds: float  # against all of its chromosomes being normal
    posterior: np.ndarray  # of the two breakpoints' bins, or of their arms
    presence: np.ndarray  # the probability that each cell has it, if the case does
    products: list[tuple[Observation, ...]]  # the most likely in each cell; empty if the cell lacks a class


def propose_keys(observation: Observation) -> Iterator[tuple[EventKey, float]]:
    """Yield the events whose only product could be `observation`, each with its odds."""
    host = observation.class_index
    for kind in [Kind(index) for index, odds in enumerate(observation.kind_odds.tolist()) if odds > MIN_SEED_ODDS]:
        if kind in SINGLE_CLASS_KINDS:
            yield EventKey(kind, host, host), observation.kind_odds.item(kind)
            continue
        first_masses, masses = observation.breakpoint_classes[kind]
        if kind in FUSION_KINDS and masses[host] > first_masses[host]:
            masses = first_masses
        for partner, mass in enumerate(masses.tolist()):
            odds = observation.kind_odds.item(kind) * mass
            if (
                mass < MIN_PARTNER_PROBABILITY
                or odds < MIN_SEED_ODDS / 4
                or (partner == host and kind != Kind.DICENTRIC)
            ):
                continue
            pair = min(host, partner), max(host, partner)
            yield EventKey(kind, *pair) if kind in FUSION_KINDS else EventKey(kind, host, partner), odds


def propose_balanced_keys(cell: CellObservations) -> Iterator[tuple[EventKey, float]]:
    """Yield the translocations and insertions that could explain two chromosomes of `cell`, with approximate odds.

    Neither product need be suspicious by itself.
    """
    if not (observations := [each for group in cell.values() for each in group]):
        return
    is_host = np.arange(CLASS_COUNT)[:, None] == [each.class_index for each in observations]
    weights = np.array([each.kind_odds for each in observations]) * CLASS_COUNT / CELL_RATES[:LOCATED_KIND_COUNT]
    donors = CLASS_COUNT * np.array([each.breakpoint_classes for each in observations])[:, :, 1]
    for kind, rate in BALANCED_RATES.items():
        ratios = (is_host * weights[:, kind]) @ donors[:, kind]  # by the class of the recipient and of the donor
        donor_ratios = ratios.T if kind == Kind.TRANSLOCATION else is_host @ weights[:, Kind.DELETION]
        odds = rate * _BALANCED_KEY_PRIORS[kind] * ratios * donor_ratios
        for first, second in np.argwhere(odds > MIN_SEED_ODDS).tolist():
            yield EventKey(kind, first, second, is_balanced=True), odds.item(first, second)


def score_event(key: EventKey, cells: Sequence[CellObservations]) -> Event:
    """Pool the evidence of `cells` for `key`. They must agree on the breakpoints to support each other."""
    readings = [_read_cell(key, cell) for cell in cells]
    ratios = np.array([grid for grid, _ in readings])
    if len(cells) == 1:
        joint, presence = ratios[0], np.ones(1)
    else:
        fractions = CLONE_FRACTIONS[:, None, None, None]
        ratios = ratios / BIAS_RATIO
        terms = 1 - fractions + fractions * ratios
        log_terms = np.log(terms)
        exponent = POOLING_EXPONENT * min(1, MAX_INDEPENDENT_CELL_COUNT / len(cells)) ** 0.5
        log_joint = np.log(BIAS_RATIO) + exponent * log_terms.sum(1) + (1 - exponent) * log_terms.max(1)
        weights = CLONE_PRIORS[:, None, None] * np.exp(np.minimum(log_joint, 600))
        joint = weights.sum(0)
        presence = np.einsum("fxy,fcxy->c", weights / joint.sum(), fractions * ratios / terms)
    rate = BALANCED_RATES[key.kind] if key.is_balanced else CELL_RATES[key.kind]
    odds = float(rate * _get_key_prior(key) * joint.mean())
    return Event(key, odds, joint / (joint.sum() + 1e-300), presence, [products for _, products in readings])


def _get_key_prior(key: EventKey) -> float:
    """Return the probability of the classes of `key` among the band mapper's training examples of its kind."""
    if key.is_balanced:
        return _BALANCED_KEY_PRIORS[key.kind].item(key.first_class, key.second_class)
    if key.kind in SINGLE_CLASS_KINDS:
        return 1 / CLASS_COUNT
    if (
        key.kind == Kind.WHOLE_ARM
        and key.first_class in ACROCENTRIC_INDICES
        and key.second_class in ACROCENTRIC_INDICES
    ):
        return ROBERTSONIAN_FRACTION / 10
    if key.kind == Kind.DICENTRIC and key.first_class == key.second_class:
        return 0.3 / CLASS_COUNT
    return (1.2 if key.kind in FUSION_KINDS else 1) / CLASS_COUNT**2


def _read_cell(key: EventKey, cell: CellObservations) -> tuple[np.ndarray, tuple[Observation, ...]]:
    """Return the likelihood ratio of `key` in `cell` for each pair of breakpoints, and its most likely products."""
    if key.is_balanced:
        return _read_balanced_products(key, cell)
    observations = [each for class_index in sorted(key.host_classes) for each in cell.get(class_index, ())]
    if not observations:
        is_by_arm = key.kind in (Kind.WHOLE_ARM, Kind.ISOCHROMOSOME)
        return np.zeros((2, 2) if is_by_arm else BIN_COUNTS[[key.first_class, key.second_class]]), ()
    grids = np.array([_compute_ratios(key, observation) for observation in observations])
    if len(grids) > 1:  # a rearrangement affects one homologue, and the network's bias affects both
        grids /= grids.min(0).clip(min=1)
    return grids.sum(0) / 2, (observations[grids.sum((1, 2)).argmax()],)


def _read_balanced_products(key: EventKey, cell: CellObservations) -> tuple[np.ndarray, tuple[Observation, ...]]:
    """Multiply the ratios of the two products of `key`, at the breakpoints that they share."""
    kind, first_class, second_class, _ = key
    first_grid, first = _read_cell(EventKey(kind, first_class, second_class), cell)
    if kind == Kind.TRANSLOCATION:
        second_grid, second = _read_cell(EventKey(kind, second_class, first_class), cell)
    else:
        second_grid, second = _read_cell(EventKey(Kind.DELETION, second_class, second_class), cell)
    if len({each.index for each in first + second}) < 2:
        return np.zeros_like(first_grid), ()
    if kind == Kind.TRANSLOCATION:
        return first_grid * second_grid.T, first + second
    # An insertion's grid has only the start of its segment, so the deletion's ratio is averaged over the ends.
    spans = _build_span_mask(kind, second_class)
    ends = spans * first[0].breakpoints[kind, 2, get_bin_slice(second_class)]
    return first_grid * ((second_grid * ends).sum(1) / ends.sum(1) * spans.mean()), first + second


@cache
def _build_span_mask(kind: Kind, class_index: int) -> np.ndarray:
    """Return whether a segment of `kind` can have each start bin and end bin of a class. Do not modify it."""
    mask = np.tri(BIN_COUNTS[class_index], dtype=bool).T
    if kind in ONE_ARM_KINDS:
        centromere_bin = int(CENTROMERE_FRACTIONS[class_index] * len(mask))
        mask[:centromere_bin, centromere_bin + 1 :] = False
    return mask


def _compute_ratios(key: EventKey, observation: Observation) -> np.ndarray:
    """Convert the breakpoints' posterior into a likelihood ratio, taking their prior within a class as uniform."""
    first = observation.breakpoints[key.kind, 0, get_bin_slice(key.first_class)]
    second = observation.breakpoints[key.kind, 1, get_bin_slice(key.second_class)]
    if key.kind in (Kind.WHOLE_ARM, Kind.ISOCHROMOSOME):
        first, second = _sum_by_arm(first, key.first_class), _sum_by_arm(second, key.second_class)
    posterior = np.outer(first, second).astype(float)
    if key.kind in SINGLE_CLASS_KINDS:
        posterior = np.triu(posterior) if key.kind == Kind.ISOCHROMOSOME else posterior * _build_span_mask(*key[:2])
        posterior *= first.sum() / posterior.sum()
    return posterior * (observation.ratios[key.kind] * posterior.size / (CLASS_COUNT * _get_key_prior(key)))


def _sum_by_arm(probabilities: np.ndarray, class_index: int) -> np.ndarray:
    return np.add.reduceat(probabilities, [0, round(CENTROMERE_FRACTIONS[class_index] * len(probabilities))])
