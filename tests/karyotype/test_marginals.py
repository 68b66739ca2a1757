import itertools

import numpy as np
import pytest

from structip_web.karyotype.decoding.constraints import CardinalityConstraints, find_best_labelling
from structip_web.karyotype.decoding.marginals import compute_marginals


def make_problem(seed, row_count=7, class_count=4, pair_count=2, sigma=2.0):
    """Return random evidence and constraints: a soft one per class, and pairs in which one row takes the last label."""
    rng = np.random.default_rng(seed)
    row_mask = np.ones((row_count, class_count + pair_count), bool)
    for index in range(class_count, class_count + pair_count):
        row_mask[:, index] = np.isin(np.arange(row_count), rng.choice(row_count, 2, replace=False))
    constraints = CardinalityConstraints(
        row_mask,
        np.eye(class_count + 1, dtype=bool)[[*range(class_count), *[class_count] * pair_count]],
        np.r_[rng.integers(0, 4, class_count), np.ones(pair_count, int)],
        np.r_[rng.uniform(1, 6, class_count), np.full(pair_count, np.inf)],
    )
    return rng.normal(0, sigma, (row_count, class_count + 1)), constraints


def solve_by_brute_force(evidence, constraints):
    """Return the best score and the marginals, by enumerating every labelling."""
    row_count, label_count = evidence.shape
    labellings = np.indices((label_count,) * row_count).reshape(row_count, -1).T
    scores = evidence[np.arange(row_count), labellings].sum(axis=1)
    constraint_arrays = constraints.row_mask.T, constraints.label_mask, constraints.min_count, constraints.penalty
    for row_mask, label_mask, min_count, penalty in zip(*constraint_arrays, strict=True):
        shortfall = min_count - label_mask[labellings[:, row_mask]].sum(axis=1)
        scores[shortfall > 0] -= penalty * shortfall[shortfall > 0]
    weights = np.exp(scores - scores.max())
    return scores.max(), np.array(
        [np.bincount(column, weights, label_count) for column in labellings.T]
    ) / weights.sum()


@pytest.mark.parametrize(("seed", "pair_count"), list(itertools.product(range(10), (0, 1, 4))))
def test_small_problems_are_solved_exactly(seed, pair_count):
    evidence, constraints = make_problem(seed, row_count=6, pair_count=pair_count)
    best_score, expected = solve_by_brute_force(evidence, constraints)
    assert constraints.compute_score(evidence, find_best_labelling(evidence, constraints)) == pytest.approx(best_score)
    np.testing.assert_allclose(compute_marginals(evidence, constraints, max_state_count=4096), expected, atol=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_many_exclusive_pairs_are_solved_exactly(seed):
    evidence, constraints = make_problem(seed, row_count=6, pair_count=12)
    evidence[:, -1] -= 5
    assert constraints.compute_score(evidence, find_best_labelling(evidence, constraints)) == pytest.approx(
        solve_by_brute_force(evidence, constraints)[0]
    )


@pytest.mark.parametrize("seed", range(5))
def test_propagation_is_exact_without_cycles(seed):
    evidence, constraints = make_problem(seed, pair_count=0)
    constraints = constraints.select_subset([constraints.min_count.argmax()])
    np.testing.assert_allclose(
        compute_marginals(evidence, constraints, max_state_count=1),
        solve_by_brute_force(evidence, constraints)[1],
        atol=1e-9,
    )


def test_exact_blocks_reduce_propagation_error():
    errors = {1: [], 40: []}
    for seed in range(15):
        evidence, constraints = make_problem(seed)
        _, expected = solve_by_brute_force(evidence, constraints)
        for max_state_count, state_errors in errors.items():
            state_errors.append(np.abs(compute_marginals(evidence, constraints, max_state_count) - expected).mean())
    assert np.mean(errors[40]) < np.mean(errors[1]) < 0.03


def test_infeasible_hard_constraints_raise():
    constraints = CardinalityConstraints(
        np.ones((1, 1), bool), np.array([[True, False]]), np.array([2]), np.array([np.inf])
    )
    with pytest.raises(ValueError, match="cannot all be met"):
        find_best_labelling(np.zeros((1, 2)), constraints)
