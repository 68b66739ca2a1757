"""User feedback on pairs, and its likelihood (the paper's equations 1 and 5 to 9)."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import log
from numbers import Integral

import numpy as np

from structip_web.errors import InputError

NO_PARTNER = -1


@dataclass(frozen=True, eq=False)
class Feedback:
    """The user's actions. The paper's True and Set actions confirm a pair, and its False action rejects one.

    `log_odds` and `similarity` are named after the paper's terms, and docs/papers.md shows those names.

    Attributes
    ----------
    confirmed, rejected : (k, 2) ndarray of int
        Moving and fixed indices. In `confirmed`, the fixed index may be NO_PARTNER.
    trust : float
        The probability that an action is correct (the paper's P_I).
    """

    confirmed: np.ndarray
    rejected: np.ndarray
    trust: float

    @classmethod
    def from_actions(
        cls,
        confirmed: Iterable[tuple[int, int | None]],
        rejected: Iterable[tuple[int, int]],
        trust: float,
        point_counts: tuple[int, int],
    ) -> Feedback:
        """Validate the actions against `point_counts`, the numbers of moving and fixed points."""
        if not 0.5 <= trust <= 1:
            raise InputError(f"trust must be between 0.5 and 1, got {trust!r}.")
        confirmed_pairs = [validate_pair(pair, point_counts, "confirmed", allow_no_partner=True) for pair in confirmed]
        rejected_pairs = [validate_pair(pair, point_counts, "rejected") for pair in rejected]
        if trust == 1:
            _check_consistency(set(confirmed_pairs), set(rejected_pairs))
        return cls(
            np.array(confirmed_pairs, dtype=int).reshape(-1, 2),
            np.array(rejected_pairs, dtype=int).reshape(-1, 2),
            trust,
        )

    @property
    def is_hard(self) -> bool:
        return self.trust == 1

    @property
    def pairs(self) -> np.ndarray:
        """The distinct confirmed pairs that have a partner."""
        return np.unique(self.confirmed[self.confirmed[:, 1] != NO_PARTNER], axis=0)

    def log_odds(self, alternative_count: int) -> float:
        """Return the log odds of agreeing with an action against one of `alternative_count` alternatives.

        By equation 9, agreement has likelihood `trust`, and the alternatives share 1 - `trust` equally.
        """
        return np.inf if self.is_hard else log(self.trust * max(alternative_count, 1) / (1 - self.trust))

    def find_contradicted_points(self, partner: np.ndarray) -> list[int]:
        """Return the moving index of each action that `partner` contradicts."""
        confirmed_rows, confirmed_columns = self.confirmed.T
        rejected_rows, rejected_columns = self.rejected.T
        return [
            *confirmed_rows[partner[confirmed_rows] != confirmed_columns].tolist(),
            *rejected_rows[partner[rejected_rows] == rejected_columns].tolist(),
        ]

    def similarity(self, partner: np.ndarray) -> float:
        """Return the fraction of actions that `partner` agrees with (equation 1), or 1 if there are none."""
        return 1 - len(self.find_contradicted_points(partner)) / max(len(self.confirmed) + len(self.rejected), 1)


def validate_pair(
    pair: object, point_counts: tuple[int, int], parameter_name: str, *, allow_no_partner: bool = False
) -> tuple[int, int]:
    """Return `pair` as (moving index, fixed index), or raise an `InputError` that names `parameter_name`."""
    if not isinstance(pair, tuple | list | np.ndarray) or np.ndim(pair) != 1 or len(pair) != 2:
        raise InputError(f"Each pair in {parameter_name} must be a moving index and a fixed index, got {pair!r}.")
    has_no_partner = allow_no_partner and pair[1] is None
    for index, point_count, side in zip(
        pair[: 1 if has_no_partner else 2], point_counts, ("moving", "fixed"), strict=False
    ):
        if not isinstance(index, Integral) or not 0 <= int(index) < point_count:
            raise InputError(f"{parameter_name} refers to {side} point {index}, which is not in range({point_count}).")
    return int(pair[0]), NO_PARTNER if has_no_partner else int(pair[1])


def _check_consistency(confirmed: set[tuple[int, int]], rejected: set[tuple[int, int]]) -> None:
    if conflicts := confirmed & rejected:
        raise InputError(f"The pair {min(conflicts)} is both confirmed and rejected.")
    for side, side_name in enumerate(("Moving", "Fixed")):
        points, counts = np.unique([pair[side] for pair in confirmed if pair[side] != NO_PARTNER], return_counts=True)
        if (counts > 1).any():
            raise InputError(f"{side_name} point {points[counts.argmax()]} is confirmed with two different partners.")
