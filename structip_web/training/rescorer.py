"""Training of the rescorer, which decides which candidates in a spread are chromosomes.

The decoder sums the logits of the candidates that it keeps, and never keeps two mutually exclusive ones. The loss
therefore ranks the true selection above each neighbouring selection: one that drops a true candidate, or one that
substitutes a false candidate for the true candidates that it excludes.
"""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from structip_web.errors import InputError
from structip_web.karyotype.vision.candidate_search import find_candidates
from structip_web.karyotype.vision.classification import build_finding, find_exclusive_candidates
from structip_web.karyotype.vision.networks import Network
from structip_web.karyotype.vision.rescoring import build_exclusion_matrix, build_rescorer_features
from structip_web.training.datasets import LabelledCell
from structip_web.training.examples import load_spread, to_class_indices
from structip_web.training.scoring import match_boxes

BATCH_SIZE = 12

type RescorerExample = tuple[np.ndarray, ...]  # one spread's three network inputs, targets and exclusion matrix


def build_rescorer_example(
    detector: Network, segmenter: Network, classifier: Network, cell: LabelledCell
) -> RescorerExample | None:
    """Build an example whose target is 1 for each candidate that matches a box of `cell`, or None if there is none."""
    normalized_image, true_boxes, banding = load_spread(cell)
    if (candidate_set := find_candidates(detector, segmenter, classifier, normalized_image, banding)) is None:
        return None
    classifications = candidate_set.classifications
    findings = [build_finding(classification, "") for classification in classifications]
    class_probabilities = np.exp([classification.class_log_probabilities for classification in classifications])
    match_weights = 1 + 0.5 * class_probabilities[:, to_class_indices(cell.labels)]
    is_matched = match_boxes(np.array([finding.box for finding in findings]), true_boxes, match_weights) >= 0
    pairs = find_exclusive_candidates(classifications)
    features = build_rescorer_features(candidate_set, pairs)
    return *features, is_matched.astype(np.float32), build_exclusion_matrix(len(findings), pairs)


class RescorerTrainer:
    """Samples batches of `examples` and computes losses."""

    def __init__(self, examples: Iterable[RescorerExample], seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.examples = [[torch.from_numpy(array) for array in example] for example in examples]
        if not self.examples:
            raise InputError("The models find no cell in the spreads. Check their boxes, or train for longer.")

    def compute_losses(self, network: nn.Module, progress: float) -> dict[str, Tensor]:
        batch = [self.examples[index] for index in self.rng.integers(len(self.examples), size=BATCH_SIZE)]
        *columns, exclusion_matrices = zip(*batch, strict=True)
        node_features, neighbour_indices, edge_features, targets = map(torch.cat, columns)
        node_counts = torch.tensor([len(matrix) for matrix in exclusion_matrices])
        row_offsets = (node_counts.cumsum(0) - node_counts).repeat_interleave(node_counts)
        # There are few examples, so noise is added against overfitting.
        node_features = node_features + 0.3 * torch.randn_like(node_features)
        edge_features = edge_features + 0.1 * torch.randn_like(edge_features)
        with torch.autocast("cpu", enabled=False):
            logits = network(node_features, neighbour_indices + row_offsets[:, None], edge_features)
            excluded_logits = torch.block_diag(*exclusion_matrices) @ (logits * targets)
        return {"selection": 10 * F.softplus(torch.where(targets > 0, -logits, logits - excluded_logits)).mean()}
