import tracemalloc

import numpy as np
import pytest

from structip_web.errors import InputError
from structip_web.matching import KINDS, Transform, fit_transform, match_points
from structip_web.matching.points import problem
from structip_web.matching.points.synthetic import make_warped_points, scramble_points
from structip_web.matching.transforms import warp

GRID = np.mgrid[:5, :5].reshape(2, -1).T * 50.0
ROTATE_90 = Transform("rigid", np.array([[0.0, -1, 200], [1, 0, 0], [0, 0, 1]]))


def make_problem(point_count, seed=0, **options):
    rng = np.random.default_rng(seed)
    return scramble_points(*make_warped_points(point_count, rng, **options), rng)


def get_true_pairs(truth, pair_count):
    return [(int(i), int(truth[i])) for i in np.flatnonzero(truth >= 0)[:pair_count]]


@pytest.mark.parametrize(("point_count", "warp_amplitude"), [(15, 10), (40, 60), (100, 60), (400, 30), (2000, 30)])
@pytest.mark.parametrize("seed", range(2))
def test_rotated_warped_incomplete_sets_match_without_feedback(point_count, warp_amplitude, seed):
    moving, fixed, truth = make_problem(point_count, seed, warp_amplitude=warp_amplitude)
    result = match_points(moving, fixed)
    assert result.aligned
    assert np.mean(result.partner == truth) >= 0.98
    assert np.median(np.abs(result.transform(moving) - fixed[truth])[truth >= 0]) < 2
    np.testing.assert_array_equal(np.isnan(result.error), result.partner < 0)


def test_warped_outline_is_not_shifted_along_itself():
    rng = np.random.default_rng(0)
    angle = np.linspace(0, 2 * np.pi, 90, endpoint=False) + rng.normal(0, 0.01, 90)
    outline = np.c_[np.cos(angle), np.sin(angle)] * (300 + 90 * np.sin(3 * angle) + 60 * np.cos(2 * angle))[:, None]
    moving, fixed, truth = scramble_points(outline, outline + 50 * np.sin(outline[:, ::-1] / 200), rng)
    np.testing.assert_array_equal(match_points(moving, fixed).partner, truth)


def test_close_neighbours_move_together_in_rough_field():
    """Each centre has a neighbour 2 pixels away, and both shift by 20 pixels in a random direction."""
    rng = np.random.default_rng(0)
    centres, corners = 70 * np.mgrid[:5, :6].reshape(2, -1).T, 1500 * np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
    angle = rng.uniform(0, 2 * np.pi, 30)
    shifts, neighbours = 20 * np.c_[np.cos(angle), np.sin(angle)], centres + np.array([2, 0])
    distractors = neighbours[::3]  # where a smooth warp would map these neighbours
    moving = np.vstack([corners, centres, neighbours])
    fixed = np.vstack([corners, centres + shifts, neighbours + shifts, distractors])
    result = match_points(moving, fixed, confirmed=[(k, k) for k in range(34)])
    assert result.partner.tolist() == list(range(64))


@pytest.mark.slow
@pytest.mark.parametrize("point_count", [20, 300])
@pytest.mark.parametrize("trust", [1, 0.9])
def test_almost_all_points_can_be_confirmed_unmatched(point_count, trust):
    moving, fixed, _ = make_problem(point_count)
    for unconfirmed_count in (0, 1, 3):
        confirmed = [(i, None) for i in range(unconfirmed_count, len(moving))]
        result = match_points(moving, fixed, confirmed, trust=trust)
        assert set(np.flatnonzero(result.partner >= 0)) <= {*range(unconfirmed_count), *result.overruled}


def test_subset_matches_within_full_set():
    moving, fixed, truth = make_problem(600)
    in_subset = np.linalg.norm(moving - 300, axis=1) < 180
    assert np.mean(match_points(moving[in_subset], fixed).partner == truth[in_subset]) > 0.95


def test_reflection_requires_mirrored_option():
    moving, fixed, truth = make_problem(40)
    assert not match_points(moving * [1, -1], fixed).aligned
    result = match_points(moving * [1, -1], fixed, mirrored=True)
    np.testing.assert_array_equal(result.partner, truth)
    np.testing.assert_allclose(result.transform(moving * [1, -1])[truth >= 0], fixed[truth[truth >= 0]], atol=4)


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["few", "cloud", "many", "line", "clumps"])
def test_unrelated_sets_are_not_aligned(shape):
    rng = np.random.default_rng(0)
    sample_points = {
        "few": lambda: rng.random((7, 2)),
        "cloud": lambda: rng.random((40, 2)),
        "many": lambda: rng.random((500, 2)),
        "line": lambda: rng.random((20, 1)) * [1, 2],
        "clumps": lambda: (rng.random((8, 1, 2)) + rng.normal(0, 0.02, (8, 5, 2))).reshape(-1, 2),
    }[shape]
    for _ in range(3):
        result = match_points(sample_points(), sample_points())
        assert not result.aligned
        assert result.probability.mean() < 0.5


def test_symmetric_set_requires_confirmed_pair():
    assert not match_points(GRID, GRID).aligned
    result = match_points(GRID, GRID, confirmed=[(0, 20)])
    assert result.aligned
    np.testing.assert_allclose(GRID[result.partner], ROTATE_90(GRID))


def test_kind_and_start_break_ties():
    assert match_points(GRID, GRID + 7, kind="translation").partner.tolist() == list(range(25))
    np.testing.assert_allclose(GRID[match_points(GRID, GRID, start=ROTATE_90).partner], ROTATE_90(GRID))


def test_confirmed_pair_overrides_start():
    result = match_points(GRID, GRID, confirmed=[(1, 1)], start=ROTATE_90)
    assert result.aligned
    assert result.partner.tolist() == list(range(25))


@pytest.mark.parametrize("point_count", [60, 600])
def test_result_is_independent_of_start(point_count):
    moving, fixed, _ = make_problem(point_count)
    cold_result = match_points(moving, fixed)
    approximate = match_points(moving, fixed + 25, kind="similarity").transform
    for start in (cold_result.transform, approximate, Transform()):
        assert np.mean(match_points(moving, fixed, start=start).partner == cold_result.partner) > 0.99


def test_affinity_resolves_geometric_ambiguity():
    result = match_points(GRID, GRID, affinity={(k, 24 - k): 4.0 for k in (0, 3, 7, 11, 21)} | {(5, 5): 4.0})
    assert result.aligned
    assert result.partner.tolist() == list(range(24, -1, -1))


@pytest.mark.parametrize("point_count", [50, 500])
def test_incorrect_confirmation_has_largest_error_and_affects_no_other_pair(point_count):
    moving, fixed, truth = make_problem(point_count)
    (i, _), (k, j), *correct = get_true_pairs(truth, 4)
    result = match_points(moving, fixed, confirmed=[(i, j), *correct])
    assert (result.partner[i], result.overruled, result.similarity, result.aligned) == (j, (), 1, True)
    assert np.nanargmax(result.error) == i
    assert np.mean(np.delete(result.partner == truth, [i, k])) > 0.98


def test_confirming_every_pair_does_not_give_outlier_full_weight():
    moving, fixed, truth = make_problem(50)
    (i, _), (_, j) = get_true_pairs(truth, 2)
    proposed = match_points(moving, fixed, confirmed=[(i, j)])
    answers = [(index, partner if partner >= 0 else None) for index, partner in enumerate(proposed.partner.tolist())]
    confirmed = match_points(moving, fixed, confirmed=answers)
    np.testing.assert_allclose(confirmed.transform(moving), proposed.transform(moving), atol=0.5)


def test_soft_trust_overrules_and_reports_incorrect_feedback():
    moving, fixed, truth = make_problem(50)
    (i, _), (_, j), correct, (k, true_partner) = get_true_pairs(truth, 4)
    result = match_points(moving, fixed, confirmed=[(i, j), correct], rejected=[(k, true_partner), (i, j)], trust=0.9)
    np.testing.assert_array_equal(result.partner, truth)
    assert (result.overruled, result.similarity) == ((i, k), 0.5)


def test_confirmed_pairs_that_contradict_solver_determine_transform():
    moving, _, _ = make_problem(40)
    fixed = np.vstack([moving, moving[:3] + 500])
    result = match_points(moving, fixed, confirmed=[(k, len(moving) + k) for k in range(3)])
    assert not result.aligned
    np.testing.assert_allclose(result.transform(moving), moving + 500)


def test_keep_alignment_makes_contradicting_pairs_outliers():
    moving, _, _ = make_problem(40)
    fixed = np.vstack([moving, moving[:3] + 500])
    result = match_points(moving, fixed, confirmed=[(k, len(moving) + k) for k in range(3)], keep_alignment=True)
    assert result.aligned
    assert set(np.argsort(result.error)[-3:]) == {0, 1, 2}
    np.testing.assert_allclose(result.transform(moving), moving, atol=0.1)


def test_next_point_is_most_ambiguous_point():
    moving, fixed, truth = make_problem(40, noise=1)
    [(i, j)] = get_true_pairs(truth, 1)
    duplicate = 2 * match_points(moving, fixed).transform(moving[[i]]) - fixed[j]
    result = match_points(moving, np.vstack([fixed, duplicate]))
    assert result.next_point == i
    assert result.probability[i] < 0.9 < np.median(result.probability)


@pytest.mark.slow
def test_probabilities_predict_error_count():
    problems = [make_problem(70, seed, noise=14) for seed in range(8)]
    results = [(match_points(moving, fixed), truth) for moving, fixed, truth in problems]
    error_count = sum((result.partner != truth).sum() for result, truth in results)
    assert error_count > 15
    assert 0.6 < sum((1 - result.probability).sum() for result, _ in results) / error_count < 1.6


def test_at_fault_lists_moving_indices():
    line = np.array([[9, 9], [0, 0], [1, 0], [5, 0]])
    result = match_points(line, line[1:] + 2, confirmed=[(1, 0), (2, 1), (3, 2)], kind="affine")
    assert (result.aligned, result.at_fault, result.transform.kind) == (True, (1, 2, 3), "similarity")


@pytest.mark.parametrize("seed", range(300))
def test_random_feedback_on_small_sets_is_satisfied(seed):
    rng = np.random.default_rng(seed)
    n, m = rng.choice([0, 1, 2, 3, 5, 8, 12], 2)
    pool = rng.integers(0, rng.choice([1, 3, 1000], 2), (12, 2)) * rng.choice([1e-6, 0.1, 1e6])
    moving, fixed = pool[:n], (pool[:m] if rng.random() < 0.7 else rng.random((m, 2)))
    pairs = zip(rng.permutation(n)[: rng.integers(n + 1)], [*rng.permutation(m), *[None] * n], strict=False)
    confirmed = [(i, j if rng.random() < 0.6 else None) for i, j in pairs]
    rejected = [pair for pair in np.ndindex(n, m) if rng.random() < 0.2 and pair not in confirmed]
    options = {
        "kind": rng.choice(["auto", *KINDS]),
        "mirrored": rng.random() < 0.2,
        "trust": rng.choice([1, 1, 1, 0.8]),
        "start": rng.choice([None, Transform(), ROTATE_90]),
        "affinity": {pair: rng.normal(0, 3) for pair in np.ndindex(n, m) if rng.random() < 0.1},
    }
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        result = match_points(moving, fixed, confirmed, rejected, **options)

    matched_indices = result.partner[result.partner >= 0]
    assert len(result.partner) == n
    assert len(set(matched_indices)) == len(matched_indices)
    assert ((result.probability >= 0) & (result.probability <= 1)).all()
    assert np.isfinite([result.transform(pool), result.transform.inverse(pool)]).all()
    assert result.next_point not in dict(confirmed)
    assert (result.next_point is None) == (len(confirmed) == n)
    if options["trust"] == 1:
        assert all(result.partner[i] == (-1 if j is None else j) for i, j in confirmed)
        assert all(result.partner[i] != j for i, j in rejected)


@pytest.mark.slow
def test_large_set_approximations_agree_with_exact_solver(monkeypatch):
    moving, fixed, truth = make_problem(3000, noise=0.5)
    rows = np.flatnonzero(truth >= 0)
    start = fit_transform(moving[rows], fixed[truth[rows]]).transform
    options = {"confirmed": [(rows[0], truth[rows[0]]), (rows[1], truth[rows[2]])], "start": start}
    results = []
    for min_point_count in (1000, 10_000):
        for module in (problem, warp):
            monkeypatch.setattr(module, "MIN_LARGE_SET_POINT_COUNT", min_point_count)
        results.append(match_points(moving, fixed, **options))
    approximate, exact = results
    assert approximate.aligned
    assert np.mean(approximate.partner == exact.partner) > 0.995
    assert np.abs(approximate.probability - exact.probability).mean() < 0.005
    assert np.nanmedian(np.abs(approximate.error - exact.error)) < 0.02
    np.testing.assert_allclose(approximate.transform(moving), exact.transform(moving), atol=0.3)


def test_result_is_deterministic():
    moving, fixed, _ = make_problem(40, noise=10)
    np.testing.assert_array_equal(match_points(moving, fixed).probability, match_points(moving, fixed).probability)


@pytest.mark.slow
def test_large_set_allocates_no_dense_matrix():
    moving, fixed, truth = make_problem(10_000, noise=0.2)
    tracemalloc.start()
    result = match_points(moving, fixed)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.mean(result.partner == truth) > 0.98
    assert peak_bytes < len(moving) * len(fixed)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"moving": [[0, 0], [1, np.nan]]}, "Row 1 of the moving"),
        ({"fixed": [[0, 0, 0]]}, "shape"),
        ({"fixed": [["a", "b"]]}, "two numbers"),
        ({"fixed": np.zeros((20_001, 2))}, "at most 20,000 points, got 20,001"),
        ({"confirmed": [(25, 0)]}, "moving point 25"),
        ({"confirmed": [(0, -1)]}, "fixed point -1"),
        ({"confirmed": [0]}, "a moving index and a fixed index"),
        ({"rejected": [(0, None)]}, "fixed point None"),
        ({"confirmed": [(0, 1), (0, None)]}, "Moving point 0 is confirmed with two"),
        ({"confirmed": [(0, 1), (2, 1)]}, "Fixed point 1 is confirmed with two"),
        ({"confirmed": [(0, 1)], "rejected": [(0, 1)]}, "both confirmed and rejected"),
        ({"trust": np.nan}, "trust must be between 0.5 and 1, got nan"),
        ({"affinity": {(0, 0): np.inf}}, r"affinity\[\(0, 0\)\] must be finite, got inf"),
        ({"kind": "shear"}, "shear"),
    ],
)
def test_invalid_input_raises_input_error(options, message):
    with pytest.raises(InputError, match=message):
        match_points(**{"moving": GRID, "fixed": GRID, **options})
