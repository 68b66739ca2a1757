"""Weighs a marker as the alternative to an extra chromosome."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy.special import log_softmax

from structip_web.karyotype.classes import LABELS, MARKER, Label
from structip_web.karyotype.decoding.decoder import VIABLE_GAIN_GROUPS, Prior
from structip_web.karyotype.structure.evidence import StructureEvidence
from structip_web.karyotype.structure.kinds import LOCATED_KIND_COUNT

MAX_DIPLOID_COUNT = 57
MIN_LOG_RATIO = -2.5  # of a marker, for an extra chromosome to be doubtful
MIN_DECISIVE_LOG_RATIO = 2.5  # for it to be a marker; about 2% of normal Y chromosomes reach it


def weigh_extra_copies(
    scores: np.ndarray,
    structures: Sequence[StructureEvidence | None],
    labels: Sequence[Label],
    fixed_indices: Collection[int],
) -> dict[int, np.ndarray]:
    """Return new `scores` for each row that `labels` make a viable gain, and that may be a marker instead.

    Such a gain costs nothing in the label decoder, although a fragment or a marker is about as common.
    """
    results: dict[int, np.ndarray] = {}
    if len(labels) - labels.count(None) > MAX_DIPLOID_COUNT:
        return results
    for group in VIABLE_GAIN_GROUPS:
        if (extra_count := sum(map(labels.count, group)) - 2) <= 0:
            continue
        copies = [
            (max(structure.log_ratios[LOCATED_KIND_COUNT:]), index)
            for index, structure in enumerate(structures)
            if structure and labels[index] in group
        ]
        for log_ratio, index in sorted(copies)[-extra_count:]:
            if log_ratio > MIN_LOG_RATIO and index not in fixed_indices:
                log_odds = min(log_ratio, 1.0 if log_ratio > MIN_DECISIVE_LOG_RATIO else -1.0)
                results[index] = raise_marker_score(
                    scores[index], scores[index, LABELS.index(labels[index])] + log_odds
                )
    return results


def raise_marker_score(scores: np.ndarray, marker_score: float) -> np.ndarray:
    """Return one object's `scores`, in which a marker has at least `marker_score` after the decoder's cost."""
    scores = scores.copy()
    scores[LABELS.index(MARKER)] = max(scores[LABELS.index(MARKER)], marker_score + Prior.marker)
    return log_softmax(scores)
