"""Expectation propagation, which refits a labelling's warp to all probable partners at once.

A labelling's warp treats its pairs as certain, so an incorrect pair biases the predictions for its neighbours and
attracts further incorrect pairs that support it. Here each point influences the warp in proportion to the certainty of
its partner.
"""

import numpy as np

from structip_web.matching.points.assignment import Candidates
from structip_web.matching.points.feedback import NO_PARTNER
from structip_web.matching.points.prediction import MAX_INLIER_SQUARED_DISTANCE, Prediction
from structip_web.matching.points.refinement import Labelling
from structip_web.matching.transforms import warp
from structip_web.matching.transforms.complex_plane import to_complex, to_xy

_ITERATION_COUNT = 5
_DAMPED_STEP_SIZE = 0.7  # fraction of each update that is applied; full steps can oscillate
_VARIANCE_INFLATION = 1.3  # the variances were estimated from inliers only, so they are too low
_MIN_TOTAL_VARIANCE = 1.0  # sum of p(1 - p) over the pairs, below which a refit has a negligible effect


def run_expectation_propagation(labelling: Labelling) -> tuple[Candidates, np.ndarray]:
    """Return the candidate pairs near `labelling`, and the probability of each."""
    problem, prediction, candidates = labelling.problem, labelling.prediction, labelling.candidates
    marginals = candidates.compute_marginals(6 if problem.is_large else 20)
    if problem.n > warp.MAX_EXACT_KERNEL_POINTS or marginals @ (1 - marginals) < _MIN_TOTAL_VARIANCE:
        return candidates, marginals

    priors = (labelling.kernels @ problem.spectra)[:, None]
    identity, axes = np.eye(problem.n), prediction.axes
    relative_covariances = (problem.features * priors) @ problem.features.T + identity
    covariances = relative_covariances * labelling.noise_variance[:, None, None]
    base_positions = labelling.rotation_scale * problem.z + labelling.shift
    for _ in range(_ITERATION_COUNT):
        site_means, site_variances = _compute_site_parameters(prediction, candidates, marginals)
        offsets = to_xy(prediction.positions - base_positions) @ axes + site_means
        precisions = np.linalg.inv(_VARIANCE_INFLATION * covariances + identity * site_variances.T[:, None])
        left_out_variances = 1 / precisions.diagonal(axis1=1, axis2=2).T
        positions = base_positions + to_complex(
            (offsets - np.einsum("aij,ja->ia", precisions, offsets) * left_out_variances) @ axes.T
        )
        variances = np.maximum(left_out_variances - site_variances, labelling.noise_variance)
        prediction = Prediction(
            problem,
            prediction.positions + _DAMPED_STEP_SIZE * (positions - prediction.positions),
            prediction.variances + _DAMPED_STEP_SIZE * (variances - prediction.variances),
            axes,
        )
        candidates = prediction.find_candidates(labelling.log_odds)
        marginals = candidates.compute_marginals()
    return candidates, marginals


def _compute_site_parameters(
    prediction: Prediction, candidates: Candidates, marginals: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return, per point and axis, the mean and variance of the Gaussian site that approximates its candidates."""
    problem, variances, rows, columns = prediction.problem, prediction.variances, candidates.rows, candidates.columns
    weights = np.where(problem.locked_partner[rows] == NO_PARTNER, marginals, problem.locked_partner[rows] == columns)
    squared_distances = prediction.compute_squared_distances(rows, columns)
    weights *= MAX_INLIER_SQUARED_DISTANCE / np.maximum(squared_distances, MAX_INLIER_SQUARED_DISTANCE)
    offsets = to_xy(problem.w[columns] - prediction.positions[rows]) @ prediction.axes

    def compute_expectation(values: np.ndarray) -> np.ndarray:
        return np.transpose([np.bincount(rows, weights * column, problem.n) for column in values.T])

    mean = compute_expectation(offsets)
    posterior_variance = compute_expectation(offsets**2 - variances[rows]) + variances - mean**2
    # A point with several probable partners would have a negative precision, so clip it to a small positive one.
    min_gain = np.maximum(0.3 * compute_expectation(weights[:, None]), 0.02)
    gain = np.clip(1 - posterior_variance / variances, min_gain, 0.999)
    return mean / gain, variances * (1 / gain - 1)
