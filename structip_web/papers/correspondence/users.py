"""Simulated users, who know the true labelling."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from structip_web.matching.points.feedback import NO_PARTNER
from structip_web.papers.correspondence.methods import Method

MAX_ACTION_COUNT = 200  # a simulated user stops after this many actions


class Pair(NamedTuple):
    """Two point sets with a known labelling.

    Attributes
    ----------
    moving, fixed : (n, 2) and (m, 2) ndarray
        The point sets.
    truth : (n,) ndarray of int
        The index of each moving point's true partner, or -1.
    """

    moving: np.ndarray
    fixed: np.ndarray
    truth: np.ndarray


@dataclass
class Session:
    """The run of one method on one pair.

    `hamming` and `costs` record the number of incorrect partners and the cost after each call of `solve`.
    """

    method: Method
    pair: Pair
    trust: float = 1.0
    confirmed: list[tuple[int, int | None]] = field(default_factory=list)
    rejected: list[tuple[int, int]] = field(default_factory=list)
    hamming: list[int] = field(default_factory=list)
    costs: list[float] = field(default_factory=list)

    @property
    def iteration_count(self) -> int:
        return len(self.hamming) - 1

    def solve(self) -> np.ndarray:
        """Run the method on the feedback so far, record its Hamming distance and cost, and return the partners."""
        partner, cost = self.method(self.pair.moving, self.pair.fixed, self.confirmed, self.rejected, self.trust)
        self.hamming.append(int((partner != self.pair.truth).sum()))
        self.costs.append(cost)
        return partner

    def set_partner(self, moving_index: int, fixed_index: int) -> None:
        """Confirm a pair, replacing earlier confirmations that conflict. A repeat adds weight if `trust` < 1."""
        partner = None if fixed_index == NO_PARTNER else fixed_index
        superseded = {
            (row, column)
            for row, column in self.confirmed
            if row == moving_index or (column == fixed_index and self.trust == 1)
        } - {(moving_index, partner)}
        self.confirmed = [*(action for action in self.confirmed if action not in superseded), (moving_index, partner)]


def correct_by_set(method: Method, pair: Pair, *, trust: float = 1.0, slips: float = 0.0, seed: int = 0) -> Session:
    """Simulate the paper's user, who applies one Set action per iteration to the first incorrect point.

    Parameters
    ----------
    method : callable
        A function with the signature of `hungarian`.
    pair : Pair
        The point sets and their true labelling.
    trust : float, optional
        The trust passed to `method`.
    slips : float, optional
        The probability that an action names an incorrect partner. The name is documented, so it stays.
    seed : int, optional
        The seed of those errors.

    Returns
    -------
    Session
        The history, up to a correct labelling or MAX_ACTION_COUNT actions.
    """
    session, rng = Session(method, pair, trust), np.random.default_rng(seed)
    while (
        len(incorrect_rows := np.flatnonzero(session.solve() != pair.truth))
        and session.iteration_count < MAX_ACTION_COUNT
    ):
        row = int(incorrect_rows[0])
        session.set_partner(row, _choose_partner(pair, row, slips, rng))
    return session


def correct_by_false(method: Method, pair: Pair) -> Session:
    """Simulate a user without Set, who reviews the points in order: False until a pair is correct, then True.

    A point that is incorrectly unmatched has no pair to reject, so it may stay incorrect.

    Parameters
    ----------
    method : callable
        A function with the signature of `hungarian`.
    pair : Pair
        The point sets and their true labelling.

    Returns
    -------
    Session
        The history of the review.
    """
    session = Session(method, pair)
    partner = session.solve()
    for i, true_partner in enumerate(pair.truth.tolist()):
        while partner[i] not in (true_partner, NO_PARTNER):
            session.rejected.append((i, int(partner[i])))
            partner = session.solve()
        if session.hamming[-1] == 0:
            break
        if partner[i] == true_partner:
            session.set_partner(i, true_partner)
    return session


def set_every_point(method: Method, pair: Pair, *, trust: float, slips: float, seed: int = 0) -> Session:
    """Simulate a user who sets every point's partner once and does not review the result.

    Parameters
    ----------
    method, pair, trust, slips, seed
        As in `correct_by_set`.

    Returns
    -------
    Session
        The actions, and the result of one solve after all of them.
    """
    session, rng = Session(method, pair, trust), np.random.default_rng(seed)
    for i in range(len(pair.moving)):
        session.set_partner(i, _choose_partner(pair, i, slips, rng))
    session.solve()
    return session


def _choose_partner(pair: Pair, moving_index: int, error_rate: float, rng: np.random.Generator) -> int:
    """Return the true partner or, with probability `error_rate`, a uniformly chosen other one (equation 9)."""
    true_partner = int(pair.truth[moving_index])
    return (
        int(rng.choice(np.setdiff1d(np.arange(len(pair.fixed)), true_partner)))
        if rng.random() < error_rate
        else true_partner
    )
