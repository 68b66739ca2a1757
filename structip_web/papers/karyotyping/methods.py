"""The paper's methods for labelling n chromosomes, one of each class, and the exact methods that they approximate.

A method is a solver and a protocol. A solver takes (n, n) log posteriors, with one row per chromosome, and returns the
(n, n) log belief in each pair. A protocol counts the corrections that a simulated user makes.

The solvers and protocols are named after the paper's terms, without verbs, because docs/papers.md shows those names.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.sparse.csgraph import connected_components

from structip_web.karyotype.decoding.constraints import CardinalityConstraints, find_best_labelling
from structip_web.karyotype.decoding.marginals import compute_marginals

type Solver = Callable[[np.ndarray], np.ndarray]

_LOG_ZERO = -1e4  # finite substitute for log 0
_BLOCK_THRESHOLD_NATS = 10.0  # karyograms this much less probable than the best do not merge blocks
_MAX_STATES = 2**16


def individual(scores: np.ndarray) -> np.ndarray:
    """Return the per-chromosome posteriors `scores`, which approximate the marginals in eqs. 3, 15, 22 and 25."""
    return scores


def greedy(scores: np.ndarray) -> np.ndarray:
    """Approximate eqs. 6 and 18 as published: fix the most probable pair, remove its row and label, and repeat."""
    remaining, labels = scores.clip(min=_LOG_ZERO), np.empty(len(scores), dtype=int)
    for _ in scores:
        row, label = divmod(remaining.argmax(), len(scores))
        labels[row] = label
        remaining[row] = remaining[:, label] = -np.inf
    return _to_one_hot_beliefs(labels)


def optimum(scores: np.ndarray) -> np.ndarray:
    """Solve eqs. 6 and 18 exactly, by finding the most probable karyogram."""
    return _to_one_hot_beliefs(
        find_best_labelling(scores.clip(min=_LOG_ZERO), _build_permutation_constraints(len(scores)))
    )


def marginal(scores: np.ndarray) -> np.ndarray:
    """Return the log probability of each pair over all karyograms: the normalised sums of eqs. 14, 21 and 24.

    Chromosomes that could plausibly exchange labels form a block, and each block is summed separately. The error is
    about 1e-4, unless a block has more than 16 chromosomes and needs belief propagation.
    """
    labels = optimum(scores).argmax(axis=1)
    reordered = scores.clip(min=_LOG_ZERO)[:, labels]
    loss = reordered.diagonal()[:, None] - reordered  # [i, j]: loss when chromosome i takes the label of chromosome j
    path_loss = loss.copy()  # minimum loss over any chain of such moves (Floyd-Warshall)
    for via in range(len(scores)):
        np.minimum(path_loss, path_loss[:, via, None] + path_loss[via], out=path_loss)
    _, block_ids = connected_components(loss + path_loss.T < _BLOCK_THRESHOLD_NATS, directed=False)
    # Dual variables on the labels leave the probabilities unchanged. They give the best karyogram a loss of zero, which
    # prevents underflow.
    duals = path_loss.min(axis=0)
    reduced_loss = loss + duals[:, None] - duals

    beliefs = _to_one_hot_beliefs(labels)
    for block_id in np.flatnonzero(np.bincount(block_ids) > 1):
        rows = np.flatnonzero(block_ids == block_id)
        probability = compute_marginals(
            -reduced_loss[np.ix_(rows, rows)], _build_permutation_constraints(len(rows)), _MAX_STATES
        )
        with np.errstate(divide="ignore"):
            beliefs[np.ix_(rows, labels[rows])] = np.log(probability)
    return beliefs


def _to_one_hot_beliefs(labels: np.ndarray) -> np.ndarray:
    return np.where(labels[:, None] == np.arange(len(labels)), 0.0, -np.inf)


@cache
def _build_permutation_constraints(n: int) -> CardinalityConstraints:
    """Return the constraints of eq. 5, with a penalty for an empty class that no evidence can outweigh."""
    return CardinalityConstraints(
        np.ones((n, n), bool), np.eye(n, dtype=bool), np.ones(n, int), np.full(n, -2 * n * _LOG_ZERO)
    )


def offline(solver: Solver, scores: np.ndarray, truth: np.ndarray) -> int:
    """Count the corrections when the user corrects every incorrect label and `solver` is not rerun."""
    return int((solver(scores).argmax(axis=1) != truth).sum())


def passive(solver: Solver, scores: np.ndarray, truth: np.ndarray) -> int:
    """Count the corrections when the user reviews the chromosomes from left to right."""
    return _simulate_review(solver, scores, truth, choose_row=lambda beliefs: 0)


def active(solver: Solver, scores: np.ndarray, truth: np.ndarray) -> int:
    """Count the corrections when the system asks about its most probable pair first (eq. 23)."""
    return _simulate_review(solver, scores, truth, choose_row=lambda beliefs: int(beliefs.max(axis=1).argmax()))


def _simulate_review(
    solver: Solver, scores: np.ndarray, truth: np.ndarray, choose_row: Callable[[np.ndarray], int]
) -> int:
    """Count the corrections when each answer removes a chromosome and its true label from the problem."""
    rows, labels = list(range(len(scores))), list(range(len(scores)))
    beliefs, correction_count = solver(scores), 0
    while len(rows) > 1:
        row = choose_row(beliefs)
        label = labels.index(truth[rows[row]])
        correction_count += int(beliefs[row].argmax() != label)
        del rows[row], labels[label]
        if beliefs[row, label] == 0:  # confirming a pair of probability 1 changes no other belief
            beliefs = np.delete(np.delete(beliefs, row, axis=0), label, axis=1)
        else:
            beliefs = solver(scores[rows][:, labels])
    return correction_count


@dataclass(frozen=True)
class Method:
    equation: int
    protocol: Callable[[Solver, np.ndarray, np.ndarray], int]
    solver: Solver

    def count_corrections(self, scores: np.ndarray, truth: np.ndarray) -> tuple[int, int]:
        """Count the corrections in forward and in reversed order. Row i of `scores` has the label `truth[i]`."""
        forward = self.protocol(self.solver, scores, truth)
        if self.protocol is not passive:  # only the passive protocol depends on the order
            return forward, forward
        return forward, self.protocol(self.solver, scores[::-1], truth[::-1])


METHODS = {
    "OIC": Method(3, offline, individual),
    "OKG": Method(6, offline, greedy),
    "PKU": Method(22, passive, individual),
    "PKG": Method(18, passive, greedy),
    "IAC": Method(25, active, individual),
    "OKG exact": Method(6, offline, optimum),
    "OKU exact": Method(14, offline, marginal),
    "PKU exact": Method(21, passive, marginal),
    "PKG exact": Method(18, passive, optimum),
    "IAC exact": Method(24, active, marginal),
}
