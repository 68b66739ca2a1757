from collections import Counter

import numpy as np
import pytest

from structip_web.papers.karyotyping import copenhagen
from structip_web.papers.karyotyping.classifiers import CLASSIFIERS, Classifier
from structip_web.papers.karyotyping.copenhagen import Sample
from structip_web.papers.karyotyping.ecgi import CENTROMERE, GAP, Automaton, Ecgi, encode_sample

UNIT_EDITS = np.eye(GAP + 1) - 1
TRAIN_SAMPLES = [Sample("A=a=B=b=", 1, 0), Sample("A=a=B=b=", 5, 1)] * 5
TEST_SAMPLES = [Sample("A=a=B==b=", 5, 1), Sample("A=aB=b=", 1, 0)]


def enumerate_paths(automaton, state=1):
    """Return (string, log probability) for every path to `state`. State 1 is the end state."""
    if state == 0:
        return [((), 0.0)]
    outgoing_counts = sum(automaton.edge_counts, Counter())
    suffix = () if state == 1 else (automaton.state_symbols[state],)
    return [
        (string + suffix, weight + np.log(count / outgoing_counts[source]))
        for source, count in automaton.edge_counts[state].items()
        for string, weight in enumerate_paths(automaton, source)
    ]


def score_best_alignment(model, string, edits):
    table = np.full((len(model) + 1, len(string) + 1), -np.inf)
    for i, j in np.ndindex(table.shape):
        table[i, j] = max(
            0 if i == j == 0 else -np.inf,
            table[i - 1, j] + edits[model[i - 1], GAP] if i else -np.inf,
            table[i, j - 1] + edits[GAP, string[j - 1]] if j else -np.inf,
            table[i - 1, j - 1] + edits[model[i - 1], string[j - 1]] if i and j else -np.inf,
        )
    return table[-1, -1]


@pytest.mark.parametrize("seed", range(10))
def test_automaton_edits_and_likelihoods_match_brute_force(seed):
    rng = np.random.default_rng(seed)
    strings = [rng.integers(0, 3, rng.integers(2, 8)) for _ in range(9)]
    automaton = Automaton()
    automaton.add_string(strings[0])
    for string in strings[1:5]:
        min_edit_count = -max(
            score_best_alignment(model, string, UNIT_EDITS) for model, _ in enumerate_paths(automaton)
        )
        assert sum(a != b for a, b in automaton.add_string(string)) == min_edit_count
    language = enumerate_paths(automaton)
    assert {tuple(string) for string in strings[:5]} <= {model for model, _ in language}
    assert sum(np.exp(weight) for _, weight in language) == pytest.approx(1)

    edits = -rng.uniform(0, 4, UNIT_EDITS.shape).astype(np.float32)
    expected = [
        max(weight + score_best_alignment(model, string, edits) for model, weight in language) for string in strings
    ]
    np.testing.assert_allclose(automaton.compute_log_likelihoods(strings, edits), expected, atol=1e-4)


def test_centromere_position_separates_classes():
    assert encode_sample(Sample("A=a", 2, 0)).tolist() == [7, 6, CENTROMERE, 5]
    scores = Ecgi.train(TRAIN_SAMPLES).compute_log_posteriors(TEST_SAMPLES)
    assert scores.argmax(axis=1).tolist() == [1, 0]


@pytest.mark.slow
def test_network_generalises_to_held_out_profiles(data_directory):
    pytest.importorskip("torch")
    from structip_web.training import profile_network

    train, test = (
        (
            profile_network.ProfileDataset(
                [sample.steps.cumsum() for sample in half], [sample.centromere for sample in half]
            ),
            [sample.label for sample in half],
        )
        for half in copenhagen.split_by_half(copenhagen.read_samples(data_directory))
    )
    scores = profile_network.compute_log_posteriors(profile_network.train_ensemble(*train, epochs=25), test[0])
    np.testing.assert_allclose(np.exp(scores).sum(axis=1), 1)
    assert np.mean(scores.argmax(axis=1) == test[1]) > 0.6


def test_fold_scores_are_cached_by_data(data_directory, cache_directory):
    ecgi, training_sizes = CLASSIFIERS["ecgi"], []

    def record_training(train, test, report_progress):
        training_sizes.append(len(train))
        return ecgi.fit_and_score(train, test, report_progress)

    classifier = Classifier("ECGI", record_training, ecgi.source_path)
    train, test = copenhagen.split_by_half(copenhagen.read_samples(data_directory))
    first, second, _ = (
        classifier.get_held_out_scores(subset, test, lambda _: None) for subset in (train, train, train[1:])
    )
    np.testing.assert_array_equal(first, second)
    assert training_sizes == [88, 87]


def test_ecgi_scores_equal_those_of_first_release():
    scores = Ecgi.train(TRAIN_SAMPLES).compute_log_posteriors(TEST_SAMPLES)
    np.testing.assert_allclose(scores, [[-8.7415, -0.0002], [-0.0002, -8.4998]], atol=1e-3)
