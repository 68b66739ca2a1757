"""Recognises two crossing chromosomes whose outlines have exchanged arms, which reads as a reciprocal translocation."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from structip_web.karyotype.cell import Finding, compute_distances_to_path, find_exclusive_pairs
from structip_web.karyotype.interpretation import MIN_ARTEFACT_PROBABILITY
from structip_web.karyotype.structure.evidence import StructureEvidence, decode_breakpoints
from structip_web.karyotype.structure.genome import sum_by_class
from structip_web.karyotype.structure.kinds import Kind

MAX_AXIS_DISTANCE_WIDTHS = 0.6  # the axes of chromosomes that lie side by side are a width apart
MIN_EXCHANGE_RATIO = 0.3  # of likelihoods; a weaker exchange is not suggested anyway
MAX_LOG_RATIO = -3.0  # of each kind, after the pair is marked


def mark_exchanged_arms(findings: Sequence[Finding]) -> list[Finding]:
    """Return `findings`, with each such pair read as faulty outlines. True products seldom cross each other."""
    suspects = {
        index: finding.structure
        for index, finding in enumerate(findings)
        if finding.structure
        and finding.structure.log_ratios[Kind.TRANSLOCATION] > 0
        and finding.scores[-1] < np.log(0.5)
    }
    results = list(findings)
    # Two outlines of one derivative also lie close, and may each be read with the other end as the host.
    for pair in sorted(set(combinations(suspects, 2)).difference(find_exclusive_pairs(findings))):
        first, second = (findings[index] for index in pair)
        distance = compute_distances_to_path(np.array(first.axis), np.array(second.axis)).min()
        if distance < MAX_AXIS_DISTANCE_WIDTHS * first.width and _is_exchange(suspects[pair[0]], suspects[pair[1]]):
            for index in pair:
                log_ratios = tuple(min(value, MAX_LOG_RATIO) for value in suspects[index].log_ratios)
                update = {"log_ratios": log_ratios, "artefact_probability": MIN_ARTEFACT_PROBABILITY}
                structure = suspects[index].model_copy(update=update)
                results[index] = findings[index].model_copy(update={"structure": structure})
    return results


def _is_exchange(first: StructureEvidence, second: StructureEvidence) -> bool:
    """Return whether each is read as having an arm of the other."""
    (first_hosts, first_donors), (second_hosts, second_donors) = (
        sum_by_class(decode_breakpoints(structure.breakpoints)[Kind.TRANSLOCATION, :2]) for structure in (first, second)
    )
    ratio = np.exp(first.log_ratios[Kind.TRANSLOCATION] + second.log_ratios[Kind.TRANSLOCATION])
    return bool(ratio * (first_hosts @ second_donors) * (second_hosts @ first_donors) > MIN_EXCHANGE_RATIO)
