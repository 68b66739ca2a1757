from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from structip_web.matching.points import assignment
from structip_web.matching.points.assignment import Candidates


def enumerate_matchings(candidates):
    """Return every one-to-one subset of `candidates`, each as a mask."""
    candidate_count = len(candidates.rows)
    choices = (list(choice) for size in range(5) for choice in combinations(range(candidate_count), size))
    distinct = (
        choice
        for choice in choices
        if len(set(candidates.rows[choice])) == len(set(candidates.columns[choice])) == len(choice)
    )
    return np.array([np.isin(np.arange(candidate_count), choice) for choice in distinct])


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("max_dense_size", [0, 100])
def test_assignment_matches_brute_force(seed, max_dense_size, monkeypatch):
    monkeypatch.setattr(assignment, "_MAX_DENSE_MATRIX_SIZE", max_dense_size)
    rng = np.random.default_rng(seed)
    rows, columns = np.divmod(rng.permutation(20)[:10], 5)
    candidates = Candidates(rows, columns, rng.normal(1, 2, 10))
    is_selected = candidates.assign(np.full(4, -1))[rows] == columns
    matchings = enumerate_matchings(candidates)
    np.testing.assert_array_equal(is_selected, matchings[(matchings @ candidates.gains).argmax()])


@pytest.mark.parametrize("seed", range(5))
def test_assignment_of_many_tied_gains_is_optimal(seed):
    rng = np.random.default_rng(seed)
    rows, columns = np.divmod(rng.permutation(300**2)[:700], 300)
    gain_matrix = np.zeros((300, 300))
    gain_matrix[rows, columns] = 0.1 * rng.integers(1, 6, 700) ** 2
    partner = Candidates(rows, columns, gain_matrix[rows, columns]).assign(np.full(300, -1))
    paired_rows = np.flatnonzero(partner >= 0)
    assert len(set(partner[paired_rows])) == len(paired_rows)
    optimal_gains = gain_matrix[linear_sum_assignment(gain_matrix, maximize=True)]
    assert gain_matrix[paired_rows, partner[paired_rows]].sum() == pytest.approx(optimal_gains.sum())


@pytest.mark.parametrize("seed", range(5))
def test_marginals_are_exact_on_chain(seed):
    gains = np.random.default_rng(seed).normal(1, 2, 7)
    candidates = Candidates(np.arange(7) // 2, np.arange(1, 8) // 2, gains)
    matchings = enumerate_matchings(candidates)
    odds = np.exp(matchings @ gains)
    np.testing.assert_allclose(candidates.compute_marginals(), odds @ matchings / odds.sum())
