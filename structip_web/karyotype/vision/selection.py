"""Selects a spread's findings from its candidates.

The detector and the rescorer know only normal chromosomes, and tend to discard a derivative or to cut it in two. So
the band mapper also reads each rejected candidate that could be one, and each pair that lies end to end, joined.
"""

from collections.abc import Sequence

import numpy as np

from structip_web.karyotype.cell import Finding, find_exclusive_pairs
from structip_web.karyotype.classes import CLASSES
from structip_web.karyotype.decoding.decoder import Prior, decode_labels
from structip_web.karyotype.geometry.boxes import compute_ious
from structip_web.karyotype.structure.priors import is_suspected_fusion
from structip_web.karyotype.vision.candidate_search import CandidateSet
from structip_web.karyotype.vision.classification import (
    classify_shapes,
    compute_label_scores,
    find_exclusive_candidates,
)
from structip_web.karyotype.vision.crossings import mark_exchanged_arms
from structip_web.karyotype.vision.description import Description, describe_shapes
from structip_web.karyotype.vision.joining import join_end_to_end_shapes
from structip_web.karyotype.vision.markers import add_markers
from structip_web.karyotype.vision.networks import Models
from structip_web.karyotype.vision.normalization import Banding
from structip_web.karyotype.vision.rescoring import build_exclusion_matrix, build_rescorer_features

MIN_CANDIDATE_PROBABILITY = 0.003  # a less probable candidate is omitted, not even listed as discarded
MIN_DUPLICATE_BOX_IOU = 0.65
MIN_CONTAINER_LENGTH_RATIO = 1.2  # of a candidate to the chromosome that it would replace
JOINED_OBJECTNESS = -8.0  # stands for the rescorer's logit, which a joined pair lacks
RESCORER_WEIGHT, MAPPER_WEIGHT = 0.55, 0.25  # of their logits that a candidate is a normal chromosome
RESCORER_WEIGHT_IF_ABNORMAL = 0.25


def select_findings(
    models: Models,
    normalized_image: np.ndarray,
    banding: Banding,
    candidate_set: CandidateSet,
    scale: float,
    temperature: float = 1.0,
) -> list[Finding]:
    """Return the plausible findings of `candidate_set`, longest first.

    `scale` maps them to the cell's image, and `temperature` divides their class log-probabilities.
    """
    classifications, statistics = candidate_set.classifications, candidate_set.statistics
    pairs = find_exclusive_candidates(classifications)
    (objectness,) = models.rescorer(*build_rescorer_features(candidate_set, pairs))
    scores = np.array(list(map(compute_label_scores, classifications, objectness, strict=True)))
    decoding = decode_labels(scores, exclusive_pairs=pairs)
    is_kept = np.array([label is not None for label in decoding.labels])
    lengths = np.array([classification.shape.length for classification in classifications])
    rival_lengths = (build_exclusion_matrix(len(lengths), pairs) * is_kept * lengths).max(1)
    is_plausible = decoding.marginals[:, -1] < 1 - MIN_CANDIDATE_PROBABILITY
    could_be_derivative = (lengths > MIN_CONTAINER_LENGTH_RATIO * rival_lengths) & (objectness > -9)
    rows = np.flatnonzero(is_plausible | could_be_derivative)

    shapes = [classifications[row].shape for row in np.flatnonzero(decoding.marginals[:, -1] < 0.9)]
    joined_shapes = join_end_to_end_shapes(shapes, statistics.width)
    joined = classify_shapes(
        models.classifier, normalized_image, joined_shapes, statistics, banding, average_views=False
    )
    descriptions = describe_shapes(
        models.mapper, normalized_image, [*(classifications[row] for row in rows), *joined], statistics, temperature
    )
    rescorer_logits = np.append(objectness[rows], [JOINED_OBJECTNESS] * len(joined))
    findings = _score_candidates(descriptions, rescorer_logits, np.append(is_kept[rows], [False] * len(joined)), scale)
    findings = mark_exchanged_arms([findings[row] for row in _find_plausible_rows(findings)])
    findings = add_markers(models, normalized_image, banding, statistics, findings, scale)
    findings.sort(key=lambda finding: -finding.length)
    return [finding.model_copy(update={"name": f"object {number}"}) for number, finding in enumerate(findings, 1)]


def _score_candidates(
    descriptions: Sequence[Description], rescorer_logits: np.ndarray, is_kept: np.ndarray, scale: float
) -> list[Finding]:
    normal_logits, abnormal_logits = np.reshape(
        [(each.normal_objectness, each.abnormal_objectness) for each in descriptions], (-1, 2)
    ).T
    normal_logits = RESCORER_WEIGHT * rescorer_logits + MAPPER_WEIGHT * normal_logits
    abnormal_logits = abnormal_logits + RESCORER_WEIGHT_IF_ABNORMAL * rescorer_logits.clip(-8, 0)
    objectness = np.logaddexp(normal_logits, abnormal_logits)
    findings = [each.to_finding("", scale, logit) for each, logit in zip(descriptions, objectness, strict=True)]
    margins = compute_margins_over_parts(findings, is_kept)
    for row in np.flatnonzero(margins * (abnormal_logits > np.log(MIN_CANDIDATE_PROBABILITY))).tolist():
        logit = np.logaddexp(normal_logits[row], abnormal_logits[row] + margins[row])
        findings[row] = descriptions[row].to_finding("", scale, logit)
    return findings


def compute_margins_over_parts(findings: Sequence[Finding], is_chromosome: np.ndarray) -> np.ndarray:
    """Return the nats that each of `findings` needs to tie with the chromosomes that are parts of it.

    The band mapper has weighed a derivative against such parts already, so their own scores must not count again.
    """
    lengths = np.array([finding.length for finding in findings])
    gains = np.array([max(finding.scores[:-1]) - finding.scores[-1] + Prior.loss for finding in findings])
    is_shorter = MIN_CONTAINER_LENGTH_RATIO * lengths < lengths[:, None]
    is_part = build_exclusion_matrix(len(findings), find_exclusive_pairs(findings)) * is_shorter * is_chromosome
    return (is_part @ gains - Prior.loss).clip(0)


def _find_plausible_rows(findings: Sequence[Finding]) -> list[int]:
    """Return the rows that are chromosomes, or that would be if a user rejected a derivative."""
    if not findings:
        return []
    pairs, scores = find_exclusive_pairs(findings), np.array([finding.scores for finding in findings])
    decoding = decode_labels(scores, exclusive_pairs=pairs)
    is_plausible = decoding.marginals[:, -1] < 1 - MIN_CANDIDATE_PROBABILITY
    is_fusion = [bool(finding.structure and is_suspected_fusion(finding.structure)) for finding in findings]
    boxes = np.array([finding.box for finding in findings])
    has_same_box = compute_ious(boxes, boxes) > MIN_DUPLICATE_BOX_IOU
    for i, j in (*pairs, *(pair[::-1] for pair in pairs)):
        if decoding.labels[i] and findings[i].length > MIN_CONTAINER_LENGTH_RATIO * findings[j].length:
            is_plausible[j] |= scores[j, -1] < np.log(0.5) and is_fusion[i]
    for i, j in (*pairs, *(pair[::-1] for pair in pairs)):  # drop a second outline of the same chromosome
        has_same_class = decoding.labels[i] == CLASSES[scores[j, : len(CLASSES)].argmax()]
        is_same_fusion = bool(decoding.labels[i]) and is_fusion[i] and is_fusion[j]  # it has either part's class
        is_plausible[j] &= not (has_same_box[i, j] and (has_same_class or is_same_fusion))
    return np.flatnonzero(is_plausible).tolist()
