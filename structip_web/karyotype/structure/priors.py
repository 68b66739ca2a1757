"""How common each kind of abnormality is taken to be, and what that implies for one object's label."""

import numpy as np

from structip_web.karyotype.classes import CLASSES
from structip_web.karyotype.decoding.decoder import Prior
from structip_web.karyotype.structure.evidence import StructureEvidence
from structip_web.karyotype.structure.genome import sum_by_class
from structip_web.karyotype.structure.kinds import ABNORMAL_KIND_COUNT, LOCATED_KIND_COUNT, Kind

# The expected number of each kind in a cell. They suit referred cases, and are far above the rates in a population.
BALANCED_RATES = {Kind.TRANSLOCATION: 0.1, Kind.INSERTION: 0.008}  # each has two products
_RATE_BY_KIND = {
    Kind.TRANSLOCATION: 0.012,  # a derivative without its reciprocal partner
    Kind.DELETION: 0.012,
    Kind.DUPLICATION: 0.004,
    Kind.INVERSION: 0.008,
    Kind.INSERTION: 0.002,  # without the deletion in its donor
    Kind.WHOLE_ARM: 0.05,
    Kind.ISOCHROMOSOME: 0.003,
    Kind.DICENTRIC: 0.002,
    Kind.RING: 0.003,
    Kind.FRAGMENT: 0.002,
    Kind.MARKER: 0.003,
}
CELL_RATES = np.array([_RATE_BY_KIND[Kind(index)] for index in range(ABNORMAL_KIND_COUNT)])
CHROMOSOME_RATES = CELL_RATES / (2 * len(CLASSES))
CONFIRMED_ODDS = 1.0  # that a cell has a rearrangement that is confirmed in another, or the partner of one
FUSION_KINDS = [Kind.WHOLE_ARM, Kind.DICENTRIC]


def compute_host_probabilities(breakpoints: np.ndarray) -> np.ndarray:
    """Return, for each located kind, the probability that the object has the centromere of each class."""
    class_probabilities = sum_by_class(breakpoints[..., :2, :])
    hosts = class_probabilities[..., 0, :]
    hosts[..., FUSION_KINDS, :] = class_probabilities[..., FUSION_KINDS, :, :].mean(-2)
    return hosts


def compute_abnormal_weights(log_ratios: np.ndarray, breakpoints: np.ndarray) -> np.ndarray:
    """Return the weight, against a normal chromosome, of a derivative of each class, and then of an unknown origin."""
    odds = CHROMOSOME_RATES * np.exp(log_ratios)
    # These cancel the label decoder's costs for the class that a fusion leaves short, and for a marker.
    odds[FUSION_KINDS] *= np.exp(Prior.loss)
    odds[LOCATED_KIND_COUNT:] *= np.exp(Prior.marker)
    derivative_odds = odds[:LOCATED_KIND_COUNT] @ compute_host_probabilities(breakpoints)
    return np.append(derivative_odds, odds[LOCATED_KIND_COUNT:].sum())


def is_suspected_fusion(structure: StructureEvidence) -> bool:
    """Return whether the object is more probably joined from two chromosomes than normal."""
    kinds = [*FUSION_KINDS, Kind.TRANSLOCATION]
    return bool(CHROMOSOME_RATES[kinds] @ np.exp(structure.log_ratios)[kinds] > 1)
