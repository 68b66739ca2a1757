from itertools import permutations

import numpy as np
import pytest
from scipy.special import log_softmax

from structip_web.papers.karyotyping import METHODS, correction_rates
from structip_web.papers.karyotyping.methods import greedy, marginal, optimum

CLASS_COUNT = 6
KARYOGRAMS = np.array(list(permutations(range(CLASS_COUNT))))


def make_karyotype(seed):
    """Return (log posteriors, true labels). `seed` selects from diffuse to so peaked that separate blocks form."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(CLASS_COUNT)
    return log_softmax(
        (np.eye(CLASS_COUNT)[truth] + rng.normal(0, 0.8, (CLASS_COUNT, CLASS_COUNT))) * (1, 3, 12, 60)[seed % 4], axis=1
    ), truth


def solve_by_enumeration(scores, confirmed):
    """Return the best karyogram and each pair's probability, over all karyograms consistent with `confirmed`."""
    valid = KARYOGRAMS[(KARYOGRAMS[:, list(confirmed)] == list(confirmed.values())).all(axis=1)]
    value = scores[np.arange(CLASS_COUNT), valid].sum(axis=1)
    weight = np.exp(log_softmax(value))
    return valid[value.argmax()], np.array([np.bincount(column, weight, CLASS_COUNT) for column in valid.T])


def mask_confirmed(scores, confirmed):
    beliefs = scores.copy()
    beliefs[:, list(confirmed.values())] = beliefs[list(confirmed)] = -np.inf
    return beliefs


def solve_greedily(scores, confirmed):
    confirmed = dict(confirmed)
    while len(confirmed) < CLASS_COUNT:
        row, label = divmod(mask_confirmed(scores, confirmed).argmax(), CLASS_COUNT)
        confirmed[row] = label
    return [confirmed[row] for row in range(CLASS_COUNT)]


def find_most_probable_row(beliefs, confirmed):
    return max((row for row in range(CLASS_COUNT) if row not in confirmed), key=lambda row: beliefs[row].max())


# A direct implementation of each method's equation: the label proposed for a row, given the confirmed labels.
PROPOSALS = {
    "OIC": lambda scores, confirmed, row: scores[row].argmax(),
    "OKG": lambda scores, confirmed, row: solve_greedily(scores, {})[row],
    "PKU": lambda scores, confirmed, row: mask_confirmed(scores, confirmed)[row].argmax(),
    "PKG": lambda scores, confirmed, row: solve_greedily(scores, confirmed)[row],
    "IAC": lambda scores, confirmed, row: mask_confirmed(scores, confirmed)[row].argmax(),
    "OKG exact": lambda scores, confirmed, row: solve_by_enumeration(scores, {})[0][row],
    "OKU exact": lambda scores, confirmed, row: solve_by_enumeration(scores, {})[1][row].argmax(),
    "PKU exact": lambda scores, confirmed, row: solve_by_enumeration(scores, confirmed)[1][row].argmax(),
    "PKG exact": lambda scores, confirmed, row: solve_by_enumeration(scores, confirmed)[0][row],
    "IAC exact": lambda scores, confirmed, row: solve_by_enumeration(scores, confirmed)[1][row].argmax(),
}


def simulate_corrections(name, scores, truth):
    confirmed, correction_count = {}, 0
    for row in range(CLASS_COUNT):
        if name.startswith("IAC"):
            row = find_most_probable_row(compute_query_scores(name, scores, confirmed), confirmed)
        correction_count += PROPOSALS[name](scores, confirmed, row) != truth[row]
        confirmed[row] = truth[row]
    return correction_count


def compute_query_scores(name, scores, confirmed):
    return mask_confirmed(scores, confirmed) if name == "IAC" else solve_by_enumeration(scores, confirmed)[1]


@pytest.mark.parametrize("seed", range(24))
def test_optimum_and_marginals_match_brute_force(seed):
    scores, _ = make_karyotype(seed)
    best, probability = solve_by_enumeration(scores, {})
    assert optimum(scores).argmax(axis=1).tolist() == best.tolist()
    np.testing.assert_allclose(np.exp(marginal(scores)), probability, atol=3e-4)


@pytest.mark.parametrize("name", METHODS)
def test_correction_counts_match_reference_implementation(name):
    # The most peaked cases are excluded: their probabilities round to 1, and ties may be broken either way.
    cases = [make_karyotype(seed) for seed in range(30) if seed % 4 < (2 if name == "IAC exact" else 3)]
    expected = [
        (simulate_corrections(name, scores, truth), simulate_corrections(name, scores[::-1], truth[::-1]))
        for scores, truth in cases
    ]
    assert [METHODS[name].count_corrections(*case) for case in cases] == expected
    assert np.sum(expected) > 20


def test_greedy_can_be_suboptimal():
    scores = np.log([[0.5, 0.49, 0.01], [0.48, 0.05, 0.47], [0.45, 0.1, 0.45]])
    assert greedy(scores).argmax(axis=1).tolist() == [0, 2, 1]
    assert optimum(scores).argmax(axis=1).tolist() == [1, 0, 2]


def test_zero_probabilities_are_allowed():
    scores = np.where([[1, 0, 0], [1, 0, 0], [0, 0, 1]], 0.0, -np.inf)
    np.testing.assert_allclose(np.exp(marginal(scores)), [[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 1]])
    assert all(max(method.count_corrections(scores, np.arange(3))) <= 2 for method in METHODS.values())


def test_rates_count_chromosomes_and_karyotypes():
    labels = np.repeat(np.arange(4), 5)
    scores = log_softmax(5.0 * np.eye(4)[labels], axis=1)
    scores[0] = np.log([0.3, 0.6, 0.05, 0.05])
    rates = correction_rates([(scores, labels)], assemblies=3)
    assert (rates["OIC"]["chromosome"], rates["OIC"]["karyotype"], rates["OIC"]["karyotype_interval"]) == (
        5,
        20,
        [20, 20],
    )
    assert rates["PKU"]["karyotype"] == 10  # in reversed order, its most probable label is already assigned
    assert rates["OKG"]["chromosome"] == 0


def test_uniform_scores_gain_nothing_from_class_order():
    labels = np.repeat(np.arange(5), 30)
    assert correction_rates([(np.full((150, 5), -1.6), labels)], assemblies=1)["OKG"]["chromosome"] > 65
