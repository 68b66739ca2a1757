"""Beam search over labellings, one moving point per step. Each labelling carries its exact warp posterior.

Matching a point conditions a Gaussian process that predicts the partners of its neighbours, so each choice is scored
given all earlier choices. The scale and direction of the offsets are estimated during the search (a matrix t process).
"""

from dataclasses import dataclass

import numpy as np

from structip_web.matching.points.feedback import NO_PARTNER
from structip_web.matching.points.problem import Problem

_PRIOR_MATCHED_FRACTION = 0.85
_PRIOR_SAMPLE_COUNT = 4.0  # weight of the kernel's prior scale, as an equivalent number of pairs


@dataclass(frozen=True, eq=False)
class BeamConfig:
    """The configuration of one beam: the order of the moving points and the prior on the warp."""

    order: np.ndarray
    feature_variances: np.ndarray  # prior variance of each warp feature
    noise_variance: float


def run_beam_search(
    problem: Problem, configs: list[BeamConfig], rotation_scales: np.ndarray, shifts: np.ndarray, beam_width: int
) -> np.ndarray:
    """Run one beam per config in parallel, each from all the poses (`rotation_scales`, `shifts`).

    The orders in `configs` must have equal length. Return the partner arrays of the finalists, one per row.
    """
    orders = np.array([config.order for config in configs])
    (beam_count, step_count), m = orders.shape, problem.m
    covariances = np.array([_compute_covariance(problem, config) for config in configs], dtype=np.float32)
    gains = _compute_gains(problem, orders)
    x, y = problem.w.real, problem.w.imag
    monomials = np.array([x * x + y * y, x * x - y * y, 2 * x * y, x, y, np.ones(m)])

    # Each state array has one row per labelling in each beam.
    row_count = beam_count * beam_width
    all_rows = np.arange(row_count)
    beam_index, slot_index = np.divmod(all_rows, beam_width)
    pose_index = slot_index % len(rotation_scales)
    positions = rotation_scales[pose_index, None] * problem.z[orders[beam_index]] + shifts[pose_index, None]
    scores = np.where(slot_index < len(rotation_scales), 0, -np.inf).astype(np.float32)
    factor = np.empty((row_count, 0, step_count), np.float32)  # Cholesky columns so far, at the remaining points
    exclusion = np.zeros((row_count, m + 1), np.float32)
    # The 2x2 scatter of the innovations so far, stored as its trace and a complex elongation.
    sample_count = np.full(row_count, _PRIOR_SAMPLE_COUNT)
    trace = np.full(row_count, 2 * _PRIOR_SAMPLE_COUNT)
    elongation = np.zeros(row_count, complex)
    beam_offsets, targets, backpointers = np.arange(beam_count)[:, None] * beam_width, np.append(problem.w, 0), []

    for step in range(step_count):
        explained = (factor[:, None, :, 0] @ factor).reshape(beam_count, beam_width, -1)
        column = (covariances[:, step, None, step:] - explained).reshape(row_count, -1)
        variance, position = np.maximum(column[:, 0], 1e-8), positions[:, 0]

        # The squared Mahalanobis distance to every fixed point is quadratic in x and y, so one matrix product computes
        # them all.
        determinant = (1 + 1e-9) * trace**2 - np.abs(elongation) ** 2
        precision_mean = trace * position - elongation * position.conj()
        terms = [
            trace,
            -elongation.real,
            -elongation.imag,
            -2 * precision_mean.real,
            -2 * precision_mean.imag,
            (precision_mean * position.conj()).real,
        ]
        distances = ((np.array(terms) * (2 / (determinant * variance))).T @ monomials).astype(np.float32)
        log_peak = np.log(sample_count / (np.pi * variance * np.sqrt(determinant))).astype(np.float32)
        totals = exclusion + scores[:, None]
        exponent = (sample_count / 2 + 1).astype(np.float32)
        totals[:, :m] += log_peak[:, None] - exponent[:, None] * np.log(1 + np.abs(distances))
        if directions := problem.attributes.directions:
            rotated_directions = directions[0][orders[:, step], None, None] * np.sign(rotation_scales)[:, None]
            angle_terms = problem.attributes.compute_angle_terms(rotated_directions, np.arange(m))
            totals[:, :m] += angle_terms[beam_index, pose_index]
        totals = (totals.reshape(beam_count, beam_width, -1) + gains[:, step, None]).reshape(beam_count, -1)

        survivors = np.argpartition(totals, -beam_width, axis=1)[:, -beam_width:] + beam_offsets * (m + 1)
        scores = totals.ravel()[survivors.ravel()]
        parent, choice = np.divmod(survivors.ravel(), m + 1)
        backpointers.append((parent, choice))

        is_matched = choice < m
        scale = is_matched / np.sqrt(variance[parent])
        innovation, column = (targets[choice] - position[parent]) * scale, column[parent, 1:] * scale[:, None]
        positions = positions[parent, 1:] + innovation[:, None] * column
        factor = np.concatenate([factor[parent, :, 1:], column[:, None]], axis=1, dtype=np.float32)
        sample_count, trace = sample_count[parent] + is_matched, trace[parent] + np.abs(innovation) ** 2
        elongation = elongation[parent] + innovation**2
        pose_index, exclusion = pose_index[parent], exclusion[parent]
        exclusion[all_rows, choice] = -np.inf
        exclusion[:, m] = 0

    finalist_rows = _select_finalists(scores, beam_index * len(rotation_scales) + pose_index, beam_index)
    partners, orders = np.tile(problem.locked_partner, (len(finalist_rows), 1)), orders[beam_index[finalist_rows]]
    choices = np.empty(orders.shape, int)
    for step, (parent, choice) in reversed(list(enumerate(backpointers))):
        choices[:, step], finalist_rows = choice[finalist_rows], parent[finalist_rows]
    np.put_along_axis(partners, orders, np.where(choices < m, choices, NO_PARTNER), axis=1)
    return partners


def _select_finalists(scores: np.ndarray, pose_index: np.ndarray, beam_index: np.ndarray) -> np.ndarray:
    """Return the best row of each pose that scores near its beam's best, since a symmetric set has several optima."""
    ranking = np.argsort(-scores, kind="stable")
    best_rows = ranking[np.unique(pose_index[ranking], return_index=True)[1]]
    best_scores = scores.reshape(beam_index[-1] + 1, -1).max(axis=1)
    return best_rows[scores[best_rows] > best_scores[beam_index[best_rows]] - 4]


def _compute_covariance(problem: Problem, config: BeamConfig) -> np.ndarray:
    features = problem.features[config.order]
    return (features * config.feature_variances) @ features.T + config.noise_variance * np.eye(len(features))


def _compute_gains(problem: Problem, orders: np.ndarray) -> np.ndarray:
    """Return, per step, the log odds of each fixed point without the distance term. The last column is no partner."""
    unmatched_count = (1 - _PRIOR_MATCHED_FRACTION) * problem.m
    prior_log_odds = (
        np.log(_PRIOR_MATCHED_FRACTION / (1 - _PRIOR_MATCHED_FRACTION) / unmatched_count) - problem.log_density
    )
    gains = np.zeros((*orders.shape, problem.m + 1), np.float32)
    gains[..., :-1] = problem.compute_node_terms(orders[..., None], np.arange(problem.m)) + prior_log_odds
    is_locked = problem.locked_partner[orders] != NO_PARTNER
    gains[is_locked, -1] = -np.inf
    gains[is_locked, problem.locked_partner[orders][is_locked]] = 0
    return gains
