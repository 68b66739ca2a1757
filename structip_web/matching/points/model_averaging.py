"""Model averaging over the labellings of a search, which gives one assignment and its probabilities."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from structip_web.matching.points.assignment import Candidates
from structip_web.matching.points.expectation_propagation import run_expectation_propagation
from structip_web.matching.points.feedback import NO_PARTNER
from structip_web.matching.points.search import MIN_ALIGNED_EVIDENCE_NATS, LabellingSearch

_TEMPERATURE = 3.0  # tempers the odds between labellings, because the model is only approximate
_MAX_LABELLING_COUNT = 6
_MAX_FOLDED_PROBABILITY = 0.5


@dataclass(frozen=True, eq=False)
class AveragedAssignment:
    """The averaged assignment. Each array has one entry per moving point."""

    partner: np.ndarray
    probability: np.ndarray
    weights: np.ndarray  # weight of the point's pair in the fit of the transform
    influence: np.ndarray  # information about the warp that confirming this point would give
    aligned: bool


def average_labellings(search: LabellingSearch) -> AveragedAssignment:
    """Average the variants of the best labelling, and choose the partners that maximise the expected number correct.

    A variant has nearly the same pose as the best labelling. Labellings with another pose only lower the probabilities.
    """
    problem, labellings = search.problem, search.labellings[:_MAX_LABELLING_COUNT]
    best, is_matched = labellings[0], labellings[0].partner != NO_PARTNER
    model_weights = softmax([search.compute_score(labelling) / _TEMPERATURE for labelling in labellings])
    is_variant = np.array(
        [np.mean(np.abs(labelling.prediction.positions - best.prediction.positions)) < 0.1 for labelling in labellings]
    )
    variants = [
        (*run_expectation_propagation(labelling), weight)
        for labelling, weight, is_included in zip(labellings, model_weights, is_variant, strict=True)
        if is_included and weight > 0.02
    ]

    keys, key_indices = np.unique(
        np.concatenate([candidates.rows * problem.m + candidates.columns for candidates, _, _ in variants]),
        return_inverse=True,
    )
    marginals = np.bincount(
        key_indices, np.concatenate([weight * probabilities for _, probabilities, weight in variants])
    )
    marginals = marginals / sum(weight for *_, weight in variants)
    rows, columns = np.divmod(keys, problem.m)
    unmatched_probability = 1 - np.bincount(rows, marginals, problem.n)
    partner = Candidates(rows, columns, marginals - unmatched_probability[rows]).assign(problem.locked_partner)
    paired_probability = np.bincount(rows, marginals * (columns == partner[rows]), problem.n)

    evidence = best.evidence - problem.compute_clustering_penalty(best.partner[is_matched], best.noise_variance.min())
    pose_probability = min(model_weights[is_variant].sum(), 1 / (1 + search.tie_count))
    if best.is_folded():
        pose_probability = min(pose_probability, _MAX_FOLDED_PROBABILITY)
    probability = (
        np.where(partner == NO_PARTNER, unmatched_probability, paired_probability)
        * pose_probability
        * expit(evidence / _TEMPERATURE)
    )
    return AveragedAssignment(
        partner=partner,
        probability=np.clip(probability, 0, 1),
        weights=best.prediction.compute_weights(partner),
        influence=np.log1p(best.prediction.variances / best.noise_variance).sum(axis=1),
        aligned=bool(evidence > MIN_ALIGNED_EVIDENCE_NATS and pose_probability > 0.7),
    )
