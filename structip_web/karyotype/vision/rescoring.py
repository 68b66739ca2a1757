"""The rescorer's input: a graph whose nodes are candidates and whose edges join candidates that overlap."""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_expit

from structip_web.karyotype.geometry.boxes import compute_ious
from structip_web.karyotype.vision.candidate_search import CandidateSet
from structip_web.karyotype.vision.candidates import build_mask_matrix

NODE_FEATURE_COUNT = 17
EDGE_FEATURE_COUNT = 6
NEIGHBOUR_COUNT = 8


def build_rescorer_features(
    candidate_set: CandidateSet, exclusive_pairs: Sequence[tuple[int, int]]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return (node_features, neighbour_indices, edge_features) for `candidate_set`.

    A candidate's neighbours are the NEIGHBOUR_COUNT candidates that it overlaps most, padded with its own index.
    """
    classifications, statistics = candidate_set.classifications, candidate_set.statistics
    shapes = [classification.shape for classification in classifications]
    masks = build_mask_matrix(shapes)
    intersections = (masks @ masks.T).toarray()
    pixel_counts, candidate_count = intersections.diagonal(), len(shapes)
    class_probabilities = np.exp([classification.class_log_probabilities for classification in classifications])
    confidence = class_probabilities.max(1)
    objectness, intensity = np.array([(result.objectness, result.intensity) for result in classifications]).T
    area, length = np.array([(shape.area, shape.length) for shape in shapes]).T
    quality, box_iou, vote_area, residual_vote_area = np.array(
        [
            (candidate.quality, candidate.box_iou, candidate.vote_area, candidate.residual_vote_area)
            for candidate in candidate_set.candidates
        ]
    ).T

    priority = np.log((vote_area + residual_vote_area / 3) / area + 0.03) + log_expit(objectness) + np.log(confidence)
    is_covered, uncovered_fraction = np.zeros(masks.shape[1], bool), np.empty(candidate_count)
    for row in np.argsort(-priority):  # the fraction of each mask that no candidate of higher priority covers
        pixels = masks.indices[masks.indptr[row] : masks.indptr[row + 1]]
        uncovered_fraction[row], is_covered[pixels] = 1 - is_covered[pixels].mean(), True
    node_features = [
        4 * quality - 2,
        np.log(vote_area / area + 0.01) + 1.5,
        np.log(residual_vote_area / area + 0.01) / 2 + 1,
        4 * vote_area / area - 2,
        2 * residual_vote_area / area - 1,
        2 * candidate_set.residual_fractions - 1,
        objectness.clip(-8, 8) / 2,
        np.log(1.001 - confidence) / 2 + 1.5,
        3 * confidence - 2,
        2 * np.log(length / statistics.length),
        5 * np.log(area / length / statistics.width),
        3 * intensity / statistics.intensity - 3,
        4 * box_iou - 2.5,
        3 * uncovered_fraction - 2,
        3 * (masks @ (masks.sum(0) == 1)) / pixel_counts - 1.5,
        (intersections / pixel_counts[:, None]).sum(1).clip(max=6) / 2 - 1,
        np.full(candidate_count, 3 * candidate_set.confident_count / candidate_count - 2),
    ]
    i = np.arange(candidate_count)[:, None]
    similarity = intersections / np.sqrt(pixel_counts[:, None] * pixel_counts) * (i != i.T)
    similarity = np.pad(similarity, [(0, 0), (0, NEIGHBOUR_COUNT)])
    j = np.argsort(-similarity, axis=1)[:, :NEIGHBOUR_COUNT]
    j = np.where(similarity[i, j] > 0.02, j, i)
    boxes = np.array([shape.box for shape in shapes])
    edge_features = [
        intersections[i, j] / pixel_counts[i],
        intersections[i, j] / pixel_counts[j],
        compute_ious(boxes, boxes)[i, j],
        (class_probabilities[i] * class_probabilities[j]).sum(2),
        build_exclusion_matrix(candidate_count, exclusive_pairs)[i, j],
        i == j,
    ]
    return np.array(node_features, np.float32).T, j.astype(np.float32), 2 * np.dstack(edge_features).astype(np.float32)


def build_exclusion_matrix(candidate_count: int, exclusive_pairs: Sequence[tuple[int, int]]) -> np.ndarray:
    """Return the symmetric adjacency matrix of `exclusive_pairs`."""
    matrix = np.zeros((candidate_count, candidate_count), np.float32)
    for i, j in exclusive_pairs:
        matrix[i, j] = matrix[j, i] = 1
    return matrix
