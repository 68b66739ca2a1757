"""Joint labelling of a cell's chromosomes under a soft prior on copy numbers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from structip_web.errors import InputError
from structip_web.karyotype.classes import AUTOSOMES, CLASSES, LABELS, MARKER, SEX_CHROMOSOMES, Label
from structip_web.karyotype.decoding.constraints import CardinalityConstraints, find_best_labelling
from structip_web.karyotype.decoding.marginals import compute_marginals

_COLUMN_BY_LABEL = {label: column for column, label in enumerate(LABELS)}
_DISCARD_COLUMN = _COLUMN_BY_LABEL[None]
# A haploid set has one chromosome from each group: every autosome, and either sex chromosome.
_HOMOLOGUE_GROUPS = (*zip(AUTOSOMES), SEX_CHROMOSOMES)
_GROUP_LABEL_MASK = np.array([[label in group for label in LABELS] for group in _HOMOLOGUE_GROUPS])
VIABLE_GAIN_GROUPS = (("13",), ("18",), ("21",), SEX_CHROMOSOMES)
_IS_GAIN_VIABLE = np.array([group in VIABLE_GAIN_GROUPS for group in _HOMOLOGUE_GROUPS])
_IS_LOSS_VIABLE = np.array([group == SEX_CHROMOSOMES for group in _HOMOLOGUE_GROUPS])
_MAX_SCORE_GAP_NATS = 40.0  # below a row's best label; no label is impossible, so any set of locks is feasible


@dataclass(frozen=True)
class Prior:
    """Non-negative costs in nats, relative to a euploid cell. Evidence stronger than `gain + loss` always prevails."""

    gain: float = 3.0  # for each copy above the ploidy
    loss: float = 3.0  # for each copy below the ploidy
    viable: float = 0.0  # replaces both for viable aneuploidies: a third 13, 18 or 21, and any number of X and Y
    marker: float = 4.0
    discard: float = 0.0
    polyploidy: float = 5.0
    ploidies: tuple[int, ...] = (2, 3, 4)


@dataclass(frozen=True)
class Decoding:
    labels: tuple[Label, ...]
    marginals: np.ndarray  # (n, 26) in the order of LABELS, conditional on the cell's most probable ploidy
    flagged: np.ndarray  # (n,) bool: True where the prior changed the row's label


def decode_labels(
    scores: np.ndarray,
    locked: Mapping[int, Label] | None = None,
    *,
    prior: Prior = Prior(),
    exclusive_pairs: Iterable[tuple[int, int]] = (),
    extra_labels: Iterable[str] = (),
) -> Decoding:
    """Return the most probable labels for `scores`, (n, 26) log-probabilities in the order of LABELS.

    `locked` maps a row to its fixed label. `exclusive_pairs` lists pairs of rows, such as overlapping
    candidates: at least one row of each pair is discarded, unless both are locked. `extra_labels` are chromosomes
    that count in the prior but have no row, such as the 14 of a der(13;14).
    """
    scores = _normalize_scores(scores)
    pairs = np.array(sorted({(min(pair), max(pair)) for pair in exclusive_pairs}), dtype=int).reshape(-1, 2)
    columns = _find_fixed_columns(len(scores), locked or {}, pairs)
    is_free = columns < 0
    fixed_columns = [*columns[~is_free], *(_COLUMN_BY_LABEL[label] for label in extra_labels)]
    free_scores, fixed_counts = scores[is_free], _GROUP_LABEL_MASK[:, fixed_columns].sum(axis=1)
    pairs = (np.cumsum(is_free) - 1)[pairs[is_free[pairs].all(axis=1)]]

    # Every copy costs one gain, which cancels for the copies up to the ploidy. The only other term is the shortfall.
    gain_costs, loss_costs = _get_group_costs(prior)
    label_costs = gain_costs @ _GROUP_LABEL_MASK
    label_costs[[_COLUMN_BY_LABEL[MARKER], _DISCARD_COLUMN]] = prior.marker, prior.discard
    evidence, best_score = free_scores - label_costs, -np.inf
    for ploidy in prior.ploidies:
        min_counts, ploidy_cost = (ploidy - fixed_counts).clip(min=0), prior.polyploidy * (ploidy != 2)
        unavoidable_costs = np.sort(loss_costs.repeat(min_counts))[::-1][len(free_scores) :]
        if -unavoidable_costs.sum() - ploidy_cost <= best_score:  # too few objects for this ploidy to win
            continue
        ploidy_constraints = _build_constraints(len(free_scores), min_counts, gain_costs + loss_costs, pairs)
        score_offset = gain_costs @ (ploidy - fixed_counts) - ploidy_cost
        ploidy_labelling = find_best_labelling(evidence, ploidy_constraints, best_score - score_offset)
        if (score := ploidy_constraints.compute_score(evidence, ploidy_labelling) + score_offset) > best_score:
            best_score, labelling, constraints = score, ploidy_labelling, ploidy_constraints

    columns[is_free] = labelling
    probabilities = np.eye(len(LABELS))[columns]
    probabilities[is_free] = compute_marginals(evidence, constraints)
    flagged = np.zeros(len(scores), dtype=bool)
    flagged[is_free] = _find_rows_changed_by_prior(free_scores, labelling, pairs)
    return Decoding(tuple(LABELS[column] for column in columns), probabilities, flagged)


def compute_relabelling_gains(counts: Mapping[str, int], prior: Prior = Prior()) -> np.ndarray:
    """Return the nats of `prior` saved by relabelling one chromosome of a diploid cell, for each old and new class.

    `counts` gives the cell's number of each class. A class that has none saves nothing.
    """
    class_counts = np.array([counts.get(label, 0) for label in CLASSES])
    membership = _GROUP_LABEL_MASK[:, : len(CLASSES)]
    group_counts = membership @ class_counts
    gain_costs, loss_costs = _get_group_costs(prior)
    removal_gains = np.where(group_counts > 2, gain_costs, -loss_costs) @ membership
    addition_gains = np.where(group_counts < 2, loss_costs, -gain_costs) @ membership
    return (removal_gains[:, None] + addition_gains) * (class_counts[:, None] > 0)


def _get_group_costs(prior: Prior) -> tuple[np.ndarray, np.ndarray]:
    """Return the costs of a gain and of a loss in each group of homologues."""
    return np.where(_IS_GAIN_VIABLE, prior.viable, prior.gain), np.where(_IS_LOSS_VIABLE, prior.viable, prior.loss)


def _normalize_scores(scores: np.ndarray) -> np.ndarray:
    """Validate `scores`, subtract each row's maximum, and clip the result to finite values."""
    scores = np.asarray(scores, dtype=float)
    if not len(scores):
        return np.empty((0, len(LABELS)))
    if scores.shape[1:] != (len(LABELS),):
        raise InputError(f"scores must have one row per object and {len(LABELS)} columns, got shape {scores.shape}.")
    row_maxima = scores.max(axis=1, keepdims=True)
    if not np.isfinite(row_maxima).all():
        row = np.argmin(np.isfinite(row_maxima))
        raise InputError(
            f"Row {row} of scores must contain log-probabilities, got a maximum of {row_maxima.item(row)}."
        )
    return (scores - row_maxima).clip(min=-_MAX_SCORE_GAP_NATS)


def _find_fixed_columns(row_count: int, locked: Mapping[int, Label], pairs: np.ndarray) -> np.ndarray:
    """Return the column of each row that is locked or is excluded by a locked chromosome, and -1 for other rows."""
    for row in (*locked, *pairs.ravel()):
        if not 0 <= row < row_count:
            raise InputError(f"There is no object {row} in a cell of {row_count} objects.")
    if (is_self_pair := pairs[:, 0] == pairs[:, 1]).any():
        raise InputError(f"An exclusive pair must name two different objects, got {pairs[is_self_pair][0].tolist()}.")
    columns = np.full(row_count, -1)
    for row, label in locked.items():
        if label not in _COLUMN_BY_LABEL:
            raise InputError(f'{label!r} is not a label. Use "1" to "22", "X", "Y", "mar", or None to discard.')
        columns[row] = _COLUMN_BY_LABEL[label]
    excluded_rows = pairs[:, ::-1][((columns >= 0) & (columns != _DISCARD_COLUMN))[pairs]]
    columns[excluded_rows[columns[excluded_rows] < 0]] = _DISCARD_COLUMN
    return columns


def _build_constraints(
    row_count: int, min_counts: np.ndarray, penalties: np.ndarray, pairs: np.ndarray
) -> CardinalityConstraints:
    """Build a soft constraint for each homologue group, then a hard one that discards a row of each of `pairs`."""
    is_in_pair = (np.arange(row_count)[:, None, None] == pairs).any(axis=2)
    return CardinalityConstraints(
        row_mask=np.hstack([np.ones((row_count, len(min_counts)), dtype=bool), is_in_pair]),
        label_mask=np.vstack([_GROUP_LABEL_MASK, np.eye(len(LABELS), dtype=bool)[[_DISCARD_COLUMN] * len(pairs)]]),
        min_count=np.append(min_counts, np.ones(len(pairs), dtype=int)),
        penalty=np.append(penalties, np.full(len(pairs), np.inf)),
    )


def _find_rows_changed_by_prior(scores: np.ndarray, labelling: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Return a mask of the rows where `labelling` differs from the best labelling without a prior."""
    labelling_without_prior = scores.argmax(axis=1)
    if (labelling_without_prior[pairs] != _DISCARD_COLUMN).all(axis=1).any():
        zeros = np.zeros(len(_HOMOLOGUE_GROUPS), dtype=int)
        labelling_without_prior = find_best_labelling(scores, _build_constraints(len(scores), zeros, zeros, pairs))
    return labelling != labelling_without_prior
