from collections import Counter

import numpy as np
import pytest
from scipy.special import log_softmax

from structip_web.errors import InputError
from structip_web.karyotype.classes import AUTOSOMES, CLASSES, DENVER_GROUPS, KARYOGRAM_ROWS, LABELS
from structip_web.karyotype.decoding.decoder import Prior, decode_labels

NORMAL_MALE = [*AUTOSOMES, *AUTOSOMES, "X", "Y"]
PRIOR = Prior(gain=2.0, loss=3.0, viable=0.7, marker=2.5, discard=0.3, polyploidy=5.0)


def make_unambiguous_scores(labels, margin=20.0):
    return np.where([[label == column_label for column_label in LABELS] for label in labels], 0.0, -margin)


def set_scores(scores, row, **scores_by_label):
    """Set scores in `row` by keyword: `c7=-1` for class 7, and `none=-1` for a discard."""
    for name, value in scores_by_label.items():
        scores[row, LABELS.index(None if name == "none" else name[1:])] = value


def decode_by_brute_force(scores, rows, allowed_columns, exclusive_pairs):
    """Return the best labels and the marginals of `rows`, by scoring every labelling with `allowed_columns`."""
    labellings = np.tile(scores.argmax(axis=1), (len(allowed_columns) ** len(rows), 1))
    labellings[:, rows] = np.array(allowed_columns)[
        np.indices((len(allowed_columns),) * len(rows)).reshape(len(rows), -1).T
    ]
    counts = np.stack([(labellings == column).sum(axis=1) for column in range(26)], axis=1)
    excess = np.c_[counts[:, :22], counts[:, 22] + counts[:, 23]] - 2
    totals = scores[np.arange(len(scores)), labellings].sum(axis=1) - counts[:, 24:] @ [PRIOR.marker, PRIOR.discard]
    gain_costs, loss_costs = np.full(23, PRIOR.gain), np.full(23, PRIOR.loss)
    gain_costs[[12, 17, 20, 22]] = loss_costs[22] = PRIOR.viable
    totals -= excess.clip(min=0) @ gain_costs - excess.clip(max=0) @ loss_costs
    for pair in exclusive_pairs:
        totals[(labellings[:, list(pair)] != 25).all(axis=1)] = -np.inf
    weights = np.exp(totals - totals.max())
    probabilities = np.array([np.bincount(labellings[:, row], weights, 26) for row in rows]) / weights.sum()
    return tuple(LABELS[column] for column in labellings[totals.argmax()]), probabilities


def test_karyogram_lists_each_class_once_in_order():
    assert tuple(name for row in KARYOGRAM_ROWS for group in row for name in DENVER_GROUPS[group]) == CLASSES


@pytest.mark.parametrize("seed", range(20))
def test_full_cell_matches_brute_force(seed):
    rng = np.random.default_rng(seed)
    scores = make_unambiguous_scores([*NORMAL_MALE, None], margin=40)
    rows, allowed_columns = [6, 7, 28, 44, 46], [6, 7, 22, 23, 24, 25]
    scores[np.ix_(rows, allowed_columns)] = rng.normal(0, 2, (len(rows), len(allowed_columns)))
    exclusive_pairs = [(46, 6), (46, 7), (6, 7)][: seed % 4]
    labels, expected = decode_by_brute_force(scores, rows, allowed_columns, exclusive_pairs)
    decoding = decode_labels(scores, prior=PRIOR, exclusive_pairs=exclusive_pairs)
    assert decoding.labels == labels
    np.testing.assert_allclose(decoding.marginals[rows], expected, atol=1e-3)


@pytest.mark.parametrize(
    "labels",
    [
        NORMAL_MALE,
        [*NORMAL_MALE, "21"],
        [*NORMAL_MALE, "X", "X", "X"],
        [*NORMAL_MALE, "mar", "mar", None],
        [*NORMAL_MALE[1:], "8"],
        NORMAL_MALE[:-1],
        NORMAL_MALE[:9],
        [*NORMAL_MALE, *AUTOSOMES, "Y"],
        [*NORMAL_MALE, *NORMAL_MALE, "8"],
        ["5"] * 60,
    ],
)
def test_strong_evidence_overrides_prior(labels):
    decoding = decode_labels(make_unambiguous_scores(labels))
    assert list(decoding.labels) == labels
    assert decoding.marginals.max(axis=1).min() > 0.99
    assert not decoding.flagged.any()


@pytest.mark.parametrize("ploidy", [2, 3, 4])
def test_prior_relabels_and_flags_ambiguous_row(ploidy):
    labels = [*AUTOSOMES, "X"] * ploidy
    scores = make_unambiguous_scores(labels)
    set_scores(scores, 3, c4=-1, c5=0)
    decoding = decode_labels(scores)
    assert list(decoding.labels) == labels
    assert np.flatnonzero(decoding.flagged).tolist() == [3]


def test_possible_swap_lowers_confidence():
    scores = make_unambiguous_scores(NORMAL_MALE)
    set_scores(scores, 3, c5=-0.5)
    set_scores(scores, 4, c4=-0.5)
    assert decode_labels(scores).marginals[3, 3] == pytest.approx(1 / (1 + np.exp(-1)), abs=0.01)


def test_lock_is_respected_and_relabels_other_rows():
    scores = make_unambiguous_scores(NORMAL_MALE)
    set_scores(scores, 4, c4=-1)
    decoding = decode_labels(scores, {3: "5", 0: None})
    assert [decoding.labels[row] for row in (0, 3, 4)] == [None, "5", "4"]
    assert decoding.marginals[3, 4] == 1
    assert np.flatnonzero(decoding.flagged).tolist() == [4]


def test_exclusive_pair_is_kept_only_if_both_are_locked():
    scores, exclusive_pairs = make_unambiguous_scores([*NORMAL_MALE, "1"]), [(0, 46), (46, 0)]
    set_scores(scores, 46, none=-10)
    for locked, expected in [({}, ("1", None)), ({46: "1"}, (None, "1")), ({0: "1", 46: "2"}, ("1", "2"))]:
        decoding = decode_labels(scores, locked, exclusive_pairs=exclusive_pairs)
        assert (decoding.labels[0], decoding.labels[46]) == expected
        assert not decoding.flagged.any()


def test_count_change_is_always_flagged():
    changed_count = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        scores = log_softmax(
            make_unambiguous_scores([*NORMAL_MALE, rng.choice(CLASSES)], 7) + rng.normal(0, 1.5, (47, 26)), axis=1
        )
        decoding = decode_labels(scores)
        np.testing.assert_allclose(decoding.marginals.sum(axis=1), 1)
        if Counter(decoding.labels) != Counter(LABELS[column] for column in scores.argmax(axis=1)):
            changed_count += 1
            assert decoding.flagged.any()
    assert changed_count > 10


def test_cell_without_free_rows():
    assert decode_labels(np.empty((0, 26))).marginals.shape == (0, 26)
    assert decode_labels(make_unambiguous_scores(["1"], np.inf), {0: "Y"}).labels == ("Y",)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"scores": np.zeros((2, 24))}, "26 columns"),
        ({"scores": np.full((1, 26), np.nan)}, "Row 0"),
        ({"locked": {2: "1"}}, "no object 2"),
        ({"locked": {0: "23"}}, "'23' is not a label"),
        ({"exclusive_pairs": [(0, -1)]}, "no object -1"),
        ({"exclusive_pairs": [(1, 1)]}, r"two different objects, got \[1, 1\]"),
    ],
)
def test_invalid_input_is_named_in_error(arguments, expected_message):
    with pytest.raises(InputError, match=expected_message):
        decode_labels(**{"scores": make_unambiguous_scores(["1", "2"])} | arguments)
