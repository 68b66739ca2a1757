"""Tests of point sets that fit in several poses, or only under a folded warp."""

import numpy as np
import pytest

from structip_web.matching import match_points


def make_lattice(column_count, row_count):
    return 50.0 * np.indices((column_count, row_count)).reshape(2, -1).T


def perturb_points(points, rng, degrees=5):
    """Return `points` rotated by `degrees`, with noise of 1% of the lattice spacing."""
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return points @ [[cosine, sine], [-sine, cosine]] + rng.normal(0, 0.5, points.shape)


def assert_ambiguous(result):
    assert not result.aligned
    assert result.probability.max() <= 0.5


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("shape", "occupancy"), [((12, 8), 1), ((24, 16), 1), ((12, 8), 0.85), ((10, 10), 0.5)])
def test_lattices_with_independent_dropouts_are_ambiguous(shape, occupancy, seed):
    rng, lattice = np.random.default_rng(seed), make_lattice(*shape)
    moving, fixed = (lattice[rng.random(len(lattice)) < occupancy] for _ in range(2))
    assert_ambiguous(match_points(perturb_points(moving, rng, 0), perturb_points(fixed, rng)))


@pytest.mark.parametrize("is_moving_duplicated", [False, True])
def test_two_copies_are_ambiguous(is_moving_duplicated):
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 500, (60, 2))
    copies = np.vstack([perturb_points(points, rng, -20), perturb_points(points, rng, 40) + 900])
    assert_ambiguous(match_points(copies, points) if is_moving_duplicated else match_points(points, copies))


@pytest.mark.parametrize("missing_count", [1, 12])
def test_shared_missing_points_determine_the_pose(missing_count):
    rng = np.random.default_rng(0)
    cores = rng.permutation(make_lattice(12, 8))[missing_count:]
    result = match_points(perturb_points(cores, rng, 0), perturb_points(cores, rng))
    assert result.aligned
    assert result.partner.tolist() == list(range(len(cores)))


@pytest.mark.parametrize(("options", "degrees"), [({"confirmed": [(41, 41)]}, 5), ({"kind": "translation"}, 0)])
def test_confirmed_pair_or_kind_determines_the_pose(options, degrees):
    rng, plate = np.random.default_rng(0), make_lattice(12, 8)
    result = match_points(perturb_points(plate, rng, 0), perturb_points(plate, rng, degrees), **options)
    assert result.aligned
    assert result.partner.tolist() == list(range(96))


def test_warp_that_folds_onto_a_mirror_image_is_not_aligned():
    rng = np.random.default_rng(54)
    points = rng.uniform(0, 500, (60, 2))
    assert_ambiguous(match_points(points, perturb_points(points[:, ::-1], rng, 0)))
