"""One-to-one assignment over a sparse list of candidate pairs, in which any point may stay unmatched."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

_MAX_DENSE_MATRIX_SIZE = 10_000  # number of gain matrix entries up to which the dense solver is faster
_ROUNDING_TOLERANCE = 1e-9  # relative; without it, two competitors with equal gains could both be selected


@dataclass(frozen=True, eq=False)
class Candidates:
    """Distinct candidate pairs (rows[k], columns[k]).

    Attributes
    ----------
    rows, columns : (k,) ndarray of int
        The moving and the fixed index of each pair.
    gains : (k,) ndarray
        The log odds of matching each pair against leaving both of its points unmatched.
    """

    rows: np.ndarray
    columns: np.ndarray
    gains: np.ndarray

    def assign(self, locked_partner: np.ndarray) -> np.ndarray:
        """Return a partner for each moving point: `locked_partner`, completed by the optimal assignment."""
        partner, selected = locked_partner.copy(), self._select_best_pairs()
        partner[self.rows[selected]] = self.columns[selected]
        return partner

    def _select_best_pairs(self) -> np.ndarray:
        """Return the indices of the one-to-one subset of pairs with the greatest total gain."""
        undecided, selected = np.flatnonzero(self.gains > 0), []
        # A pair that outweighs all its competitors together is in the optimum. Removing such pairs keeps the general
        # solver, whose time is quadratic, off most of a large set.
        while True:
            rows, columns, gains = self.rows[undecided], self.columns[undecided], self.gains[undecided]
            competing_gains = np.bincount(rows, gains)[rows] + np.bincount(columns, gains)[columns] - 2 * gains
            is_dominant = gains > competing_gains + _ROUNDING_TOLERANCE * gains
            selected.append(undecided[is_dominant])
            is_blocked = np.bincount(rows, is_dominant)[rows] + np.bincount(columns, is_dominant)[columns] > 0
            undecided = undecided[~is_blocked]
            if len(undecided) ** 2 <= _MAX_DENSE_MATRIX_SIZE or is_blocked.mean() < 0.1:
                break
        if len(undecided):
            rows, columns = (
                np.unique(indices[undecided], return_inverse=True)[1] for indices in (self.rows, self.columns)
            )
            is_selected = _solve_assignment(rows, columns, self.gains[undecided])[rows] == columns
            selected.append(undecided[is_selected])
        return np.concatenate(selected)

    def compute_marginals(self, iteration_count: int = 20) -> np.ndarray:
        """Return the probability of each pair, by belief propagation (Williams and Lau).

        The result is exact if the pairs form no cycle.
        """
        is_active = self.gains > -12
        rows = self.rows[is_active]
        columns = self.columns[is_active]
        odds = np.exp(np.minimum(self.gains[is_active], 30))
        marginals, column_messages = np.zeros(len(is_active)), np.ones(len(odds))
        for _ in range(iteration_count):
            weighted_odds = odds * column_messages
            row_messages = odds / (1 + np.maximum(np.bincount(rows, weighted_odds)[rows] - weighted_odds, 0))
            column_messages = 1 / (1 + np.maximum(np.bincount(columns, row_messages)[columns] - row_messages, 0))
        weighted_odds = odds * column_messages
        marginals[is_active] = weighted_odds / (1 + np.bincount(rows, weighted_odds)[rows])
        return marginals


def _solve_assignment(rows: np.ndarray, columns: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Return each row's column in the optimal assignment of the positive `gains`.

    An unmatched row gets a column with which it forms no candidate pair.
    """
    n, m = rows.max() + 1, columns.max() + 1
    if n * max(n, m) <= _MAX_DENSE_MATRIX_SIZE:
        gain_matrix = np.zeros((n, max(n, m)))
        gain_matrix[rows, columns] = gains
        return linear_sum_assignment(gain_matrix, maximize=True)[1]
    # Use integer costs, because rounding errors can make the solver cycle. Each row gets a separate null column.
    gains = np.ceil(1e4 * np.minimum(gains, 1e4))
    costs = 1 + gains.max() - np.append(gains, np.zeros(n))
    graph = csr_array((costs, (np.append(rows, np.arange(n)), np.append(columns, m + np.arange(n)))))
    return min_weight_full_bipartite_matching(graph)[1]
