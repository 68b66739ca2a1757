"""Calibrated probabilities that an alignment of two images, and each of its pairs, is correct.

A pair is correct if it is within TOLERANCE_FRACTION of the true position. Its probability is the product of two
logistic models: one that the alignment is correct at all, and one that the pair is correct if so.
`benchmarks/calibration.py --fit` computes the weights. Those of the methods "pooled" and "intensity" are conventions.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from structip_web.matching.images.refine import METHODS, Alignment
from structip_web.matching.transforms.transform import Transform

TOLERANCE_FRACTION = 0.01  # of the fixed image's diagonal
ALIGNMENT_WEIGHTS = np.array([2.98, 0.0, 1.87, 1.0, 2.03])
# A blurred image has too little detail to rule out a similar specimen, so a person must always check such an alignment.
MAX_ALIGNMENT_PROBABILITIES = np.array([0.85 if method == "information" else 1 for method in METHODS])
MAX_DOUBTFUL_PROBABILITY = 0.5  # for an alignment that may follow stationary artefacts
PAIR_WEIGHTS = np.array([-1.42, 0.0, -4.67, -1.0, -1.04, 0.8, -1.05, 3.35])


@dataclass(frozen=True, eq=False)
class Confidence:
    """The features of the two models, for one alignment and its n pairs."""

    alignment_features: np.ndarray
    pair_features: np.ndarray  # indexed [pair, feature]
    is_doubtful: bool = False

    @classmethod
    def from_alignment(
        cls,
        alignment: Alignment,
        scores: np.ndarray,
        errors: np.ndarray,
        fixed_diagonal: float,
        *,
        is_doubtful: bool = False,
    ) -> Confidence:
        """Describe the `alignment` that the search accepted, and the correlations and errors of the final pairs."""
        is_method = np.array([alignment.method == method for method in METHODS], dtype=float)
        # Weak alignments are accepted at a lower evidence if anchors support them.
        margin = np.log(max(alignment.evidence / alignment.threshold, 1))
        log_errors = np.log(0.1 + np.nan_to_num(errors / (TOLERANCE_FRACTION * fixed_diagonal), nan=1))
        typical_log_error = np.median(log_errors) if len(log_errors) else 0
        shared_features = np.tile([*is_method, typical_log_error, min(margin, 2)], (len(scores), 1))
        return cls(np.append(is_method, margin), np.column_stack([shared_features, log_errors, scores]), is_doubtful)

    @property
    def alignment_probability(self) -> float:
        max_probability = self.alignment_features[: len(METHODS)] @ MAX_ALIGNMENT_PROBABILITIES
        if self.is_doubtful:
            max_probability = MAX_DOUBTFUL_PROBABILITY
        return float(min(expit(self.alignment_features @ ALIGNMENT_WEIGHTS), max_probability))

    @property
    def pair_probabilities(self) -> np.ndarray:
        """The probability that each pair is correct, given that the alignment is."""
        return expit(self.pair_features @ PAIR_WEIGHTS)


def update_alignment_probability(
    probability: float, transform: Transform, anchors: np.ndarray, fixed_diagonal: float
) -> float:
    """Return the `probability` that `transform` is correct, given the (n, 2, 2) `anchors`.

    Each anchor that agrees divides the odds against it by 10. The others may be slips, so they are not evidence.
    """
    residuals = np.linalg.norm(transform(anchors[:, 0]) - anchors[:, 1], axis=1)
    agreeing_count = int((residuals < 2 * TOLERANCE_FRACTION * fixed_diagonal).sum())
    return probability / (probability + (1 - probability) * 0.1**agreeing_count)
