"""A labelled chromosome's likelihood of each kind of abnormality, relative to a normal one of its class."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from structip_web.karyotype.classes import CLASSES, Label
from structip_web.karyotype.decoding.decoder import compute_relabelling_gains
from structip_web.karyotype.structure.evidence import StructureEvidence, decode_breakpoints
from structip_web.karyotype.structure.genome import sum_by_class
from structip_web.karyotype.structure.kinds import LOCATED_KIND_COUNT, Kind
from structip_web.karyotype.structure.priors import CHROMOSOME_RATES, FUSION_KINDS

# The weight of its being a normal chromosome of another class, which would imply a gain and a loss.
OTHER_CLASS_WEIGHT = 0.02
# The fraction of a homologue's evidence for a kind that is blamed on the preparation, which the two share.
HOMOLOGUE_DISCOUNT = 0.5
MIN_HOST_PROBABILITY = 0.02
MAX_PRODUCT_COUNT = 2  # of one event


@dataclass(eq=False)
class Observation:
    index: int  # among the cell's objects
    class_index: int
    ratios: np.ndarray  # for each located kind, wherever its breakpoints are
    encoded_breakpoints: str
    kind_odds: np.ndarray  # for each located kind, that it is such a derivative of its class
    breakpoint_classes: np.ndarray  # for each located kind, that its first and its second breakpoint is in each class

    @cached_property
    def breakpoints(self) -> np.ndarray:
        return decode_breakpoints(self.encoded_breakpoints)


type CellObservations = dict[int, list[Observation]]  # by class index


def build_observations(
    structures: Sequence[StructureEvidence | None], labels: Sequence[Label], normal_indices: Collection[int] = ()
) -> CellObservations:
    """Group the objects with a class and with evidence. Those at `normal_indices` are known to be normal."""
    members = [
        (index, CLASSES.index(label), structure)
        for index, (structure, label) in enumerate(zip(structures, labels, strict=True))
        if structure and label in CLASSES
    ]
    if not members:
        return {}
    class_indices = np.array([class_index for _, class_index, _ in members])
    log_ratios = np.array([structure.log_ratios[:LOCATED_KIND_COUNT] for _, _, structure in members])
    shared_log_ratios = np.full((len(CLASSES), LOCATED_KIND_COUNT), np.inf)
    np.minimum.at(shared_log_ratios, class_indices, log_ratios)
    has_homologue = np.bincount(class_indices)[class_indices, None] > 1
    ratios = np.exp(log_ratios - HOMOLOGUE_DISCOUNT * has_homologue * np.maximum(shared_log_ratios[class_indices], 0))
    ratios[[index in normal_indices for index, _, _ in members]] = 0
    class_probabilities = np.exp([structure.class_scores[class_index] for _, class_index, structure in members])
    # Where many labels overrule the bands, as on a sheet of unfamiliar stain, one more is no sign of a rearrangement.
    misread_fraction = (1 - np.sort(class_probabilities)[MAX_PRODUCT_COUNT:]).sum() / len(members)
    ratios /= np.maximum(class_probabilities, max(OTHER_CLASS_WEIGHT, misread_fraction))[:, None]
    breakpoint_classes = [_sum_breakpoints_by_class(structure.breakpoints) for _, _, structure in members]
    own_masses = np.array(breakpoint_classes)[np.arange(len(members)), ..., class_indices]
    host_masses = own_masses[..., 0]
    host_masses[:, FUSION_KINDS] = own_masses[:, FUSION_KINDS].max(2)  # either part of a fusion can give its label
    kind_odds = CHROMOSOME_RATES[:LOCATED_KIND_COUNT] * ratios * host_masses
    observations: CellObservations = {}
    for row, (index, class_index, structure) in enumerate(members):
        observation = Observation(
            index, class_index, ratios[row], structure.breakpoints, kind_odds[row], breakpoint_classes[row]
        )
        observations.setdefault(class_index, []).append(observation)
    return observations


def add_other_hosts(cell: CellObservations, fixed_indices: Collection[int]) -> CellObservations:
    """Return `cell`, with objects also listed as translocation products of other classes, if that keeps the counts.

    The label decoder scores each object alone. So it may prefer a gain and a loss to half of a reciprocal exchange, or
    label each of two products by the segment that it has received.
    """
    gains = compute_relabelling_gains({CLASSES[class_index]: len(group) for class_index, group in cell.items()})
    observations = [
        each
        for group in cell.values()
        for each in group
        if each.encoded_breakpoints and each.index not in fixed_indices
    ]
    classes = np.array([each.class_index for each in observations], int)
    masses = np.reshape([each.breakpoint_classes[Kind.TRANSLOCATION] for each in observations], (-1, 2, len(CLASSES)))
    hosts, own_donors = masses[:, 0], masses[np.arange(len(classes)), 1, classes]
    is_inverse = hosts * own_donors[:, None] > MIN_HOST_PROBABILITY  # it may have received its label's segment
    has_inverse = np.zeros(gains.shape, bool)
    np.logical_or.at(has_inverse, classes, is_inverse)
    is_swap = is_inverse & has_inverse.T[classes] & (classes[:, None] != np.arange(len(CLASSES)))
    result = {class_index: list(group) for class_index, group in cell.items()}
    for row, host in np.argwhere(is_swap | ((gains[classes] > 0) & (hosts > MIN_HOST_PROBABILITY))).tolist():
        observation = observations[row]
        weight = math.exp(max(gains[observation.class_index, host], 0))
        ratios = weight * observation.ratios * (np.arange(LOCATED_KIND_COUNT) == Kind.TRANSLOCATION)
        kind_odds = CHROMOSOME_RATES[:LOCATED_KIND_COUNT] * ratios * hosts[row, host]
        result.setdefault(host, []).append(replace(observation, class_index=host, ratios=ratios, kind_odds=kind_odds))
    return result


@lru_cache(maxsize=16384)
def _sum_breakpoints_by_class(encoded_breakpoints: str) -> np.ndarray:
    """Return `Observation.breakpoint_classes`. Do not modify it."""
    return sum_by_class(decode_breakpoints(encoded_breakpoints)[:, :2])
