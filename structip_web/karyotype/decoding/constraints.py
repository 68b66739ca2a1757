"""Exact labelling under cardinality constraints.

Each of n rows takes one of L labels. A labelling scores the sum of its rows' evidence, minus a penalty for each row by
which a constraint falls short. "Two copies of chromosome 7" is such a constraint, and so is "at least one of these two
mutually exclusive objects is discarded".
"""

from dataclasses import dataclass
from functools import partial
from heapq import heappop, heappush
from itertools import count

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, linear_sum_assignment, milp

_MAX_BRANCH_COUNT = 10  # an integer program is faster than further branching
_FORBIDDEN_SCORE = -1e9


@dataclass(frozen=True)
class CardinalityConstraints:
    """Constraint q requires at least `min_count[q]` of the rows `row_mask[:, q]` to take a label in `label_mask[q]`.

    A soft constraint (finite penalty) must cover every row, and must share no label with another soft constraint.
    Neither condition applies to a hard constraint.
    """

    row_mask: np.ndarray  # (n, Q) bool
    label_mask: np.ndarray  # (Q, L) bool
    min_count: np.ndarray  # (Q,) int
    penalty: np.ndarray  # (Q,) nats for each missing row; infinite for a hard constraint

    def select_subset(self, indices: np.ndarray, rows: np.ndarray | slice = slice(None)) -> CardinalityConstraints:
        """Return the constraints at `indices`, restricted to `rows`."""
        return CardinalityConstraints(
            self.row_mask[rows][:, indices], self.label_mask[indices], self.min_count[indices], self.penalty[indices]
        )

    def compute_costs(self, shortfall: np.ndarray) -> np.ndarray:
        """Return each constraint's total penalty when it lacks `shortfall` (..., Q) rows."""
        return np.where(shortfall > 0, self.penalty, 0.0) * shortfall

    def compute_membership(self, labelling: np.ndarray) -> np.ndarray:
        """Return an (n, Q) mask of the rows that count towards each constraint under `labelling`."""
        return self.row_mask & self.label_mask.T[labelling]

    def compute_score(self, evidence: np.ndarray, labelling: np.ndarray) -> float:
        shortfall = self.min_count - self.compute_membership(labelling).sum(axis=0)
        return float(evidence[np.arange(len(labelling)), labelling].sum() - self.compute_costs(shortfall).sum())


def find_best_labelling(
    evidence: np.ndarray, constraints: CardinalityConstraints, lower_bound: float = -np.inf
) -> np.ndarray:
    """Return the column for each row of the finite (n, L) `evidence` that maximizes the score under `constraints`.

    If no labelling scores above `lower_bound`, the search may stop early and return a suboptimal labelling.
    Raise ValueError if the hard constraints are infeasible.
    """
    soft_constraints = constraints.select_subset(np.isfinite(constraints.penalty))
    hard_constraints = constraints.select_subset(np.isinf(constraints.penalty))
    heap: list[tuple[float, int, np.ndarray, np.ndarray]] = []
    branches, tie_breaker = [evidence], count()
    # Branch and bound: the assignment ignores the hard constraints, and each branch forces one more row to meet one.
    for _ in range(_MAX_BRANCH_COUNT):
        for branch in branches:
            labelling = _solve_assignment(branch, soft_constraints)
            heappush(heap, (-soft_constraints.compute_score(branch, labelling), next(tie_breaker), branch, labelling))
        if not heap:
            break
        loss, _, branch, labelling = heappop(heap)
        membership = hard_constraints.compute_membership(labelling)
        violated_indices = np.flatnonzero(membership.sum(axis=0) < hard_constraints.min_count)
        if not len(violated_indices) or -loss <= lower_bound:
            return labelling
        if 2 ** len(violated_indices) > 2 * _MAX_BRANCH_COUNT:
            break
        index = violated_indices[0]
        rows = np.flatnonzero(hard_constraints.row_mask[:, index] & ~membership[:, index])
        is_forbidden = (np.arange(len(branch)) == rows[:, None])[..., None] & ~hard_constraints.label_mask[index]
        children = np.where(is_forbidden, _FORBIDDEN_SCORE, branch)
        branches = [child for child in children if (child > _FORBIDDEN_SCORE).any(axis=1).all()]
    return _solve_integer_program(evidence, constraints)


def _solve_assignment(evidence: np.ndarray, constraints: CardinalityConstraints) -> np.ndarray:
    """Solve soft `constraints` as an assignment: each has `min_count` slots, and filling one saves its penalty."""
    labelling = evidence.argmax(axis=1)
    constraint_indices, labels = np.nonzero(constraints.label_mask)
    member_evidence = np.full((len(constraints.min_count), len(evidence)), -np.inf)  # of each row's best member label
    np.maximum.at(member_evidence, constraint_indices, evidence.T[labels])
    gains = np.maximum(member_evidence.T + constraints.penalty - evidence.max(axis=1, keepdims=True), 0)
    slot_constraints = np.repeat(np.arange(len(constraints.min_count)), constraints.min_count)
    rows, slots = linear_sum_assignment(gains[:, slot_constraints], maximize=True)
    assigned_constraints = slot_constraints[slots]
    has_gain = gains[rows, assigned_constraints] > 0
    rows, label_mask = rows[has_gain], constraints.label_mask[assigned_constraints[has_gain]]
    labelling[rows] = np.where(label_mask, evidence[rows], -np.inf).argmax(axis=1)
    return labelling


def _solve_integer_program(evidence: np.ndarray, constraints: CardinalityConstraints) -> np.ndarray:
    """Solve with a binary variable for each feasible (row, label), and a slack variable for each constraint."""
    row_count, constraint_count = constraints.row_mask.shape
    is_hard = np.isinf(constraints.penalty)
    # Prune a label if the row's best label still wins after the largest saving that a soft constraint can give.
    max_saving = constraints.penalty[~is_hard] @ constraints.label_mask[~is_hard]
    is_competitive = evidence + max_saving >= evidence.max(axis=1, keepdims=True)
    rows, labels = np.nonzero(is_competitive | constraints.label_mask[is_hard].any(axis=0))
    one_label_per_row = np.arange(row_count)[:, None] == rows
    membership = (constraints.row_mask[rows] & constraints.label_mask.T[labels]).T
    matrix = np.block(
        [
            [one_label_per_row, np.zeros((row_count, constraint_count), bool)],
            [membership, np.eye(constraint_count, dtype=bool)],
        ]
    )
    run_solver = partial(
        milp,
        np.r_[-evidence[rows, labels], np.where(is_hard, 0, constraints.penalty)],
        bounds=Bounds(0, np.r_[np.ones(len(rows)), np.where(is_hard, 0, constraints.min_count)]),
        constraints=LinearConstraint(
            sparse.csc_array(matrix),
            np.r_[np.ones(row_count), constraints.min_count],
            np.r_[np.ones(row_count), np.full(constraint_count, np.inf)],
        ),
    )
    result = run_solver()  # the linear relaxation is much faster, and its optimum is usually integral
    if result.success and not np.allclose(result.x, result.x.round(), atol=1e-6):
        result = run_solver(integrality=1, options={"mip_rel_gap": 0})
    if not result.success:
        raise ValueError(f"The hard constraints cannot all be met: {result.message}")
    return labels[result.x[: len(rows)] > 0.5]
