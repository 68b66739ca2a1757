"""Tests of the thin-plate spline, on synthetic pairs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import RBFInterpolator

from structip_web.errors import InputError
from structip_web.matching import Transform, fit_transform, match_points
from structip_web.matching.points.synthetic import make_warped_points
from structip_web.matching.transforms import spline


def make_pairs(point_count, seed=0, noise=2):
    return make_warped_points(point_count, np.random.default_rng(seed), warp_amplitude=30, noise=noise)


@pytest.mark.parametrize("point_count", [3, 4, 30])
@pytest.mark.parametrize("mirrored", [False, True])
def test_spline_equals_scipy_thin_plate_spline(point_count, mirrored):
    moving, fixed = make_pairs(point_count)
    transform = fit_transform(moving, fixed, kind="spline", mirrored=mirrored).transform
    query_points = np.vstack([moving, np.random.default_rng(1).uniform(-200, 1200, (50, 2))])
    assert_allclose(transform(query_points), RBFInterpolator(moving, fixed)(query_points), atol=1e-6)


def test_errors_equal_explicit_leave_one_out():
    moving, fixed = make_pairs(12)
    expected = [
        fit_transform(moving, fixed, kind="spline", weights=row).errors[k] for k, row in enumerate(1 - np.eye(12))
    ]
    assert_allclose(fit_transform(moving, fixed, kind="spline").errors, expected, rtol=1e-6)


def test_three_pairs_have_no_leave_one_out_error():
    assert np.isnan(fit_transform(*make_pairs(3), kind="spline").errors).all()


@pytest.mark.parametrize("point_count", [100, 600])
def test_solver_interpolates_confirmed_pairs_and_smooths_the_others(point_count):
    (moving, exact), (_, noisy) = make_pairs(point_count, noise=0), make_pairs(point_count)
    result = match_points(moving, noisy, [(k, k) for k in range(5)], kind="spline")
    assert_allclose(result.transform(moving[:5]), noisy[:5], atol=1e-6)
    assert np.abs(result.transform(moving) - exact).mean() < 0.85 * np.abs(noisy - exact).mean()


def test_coincident_points_fall_back_and_are_reported():
    moving, fixed = make_pairs(10)
    moving[7] = moving[2]
    fit = fit_transform(moving, fixed, kind="spline")
    assert (fit.transform.kind, fit.at_fault) == ("warp", (2, 7))
    assert "same place" in fit.fallback


def test_too_many_exact_pairs_fall_back():
    fit = fit_transform(*make_pairs(spline.MAX_EXACT_PAIR_COUNT + 1), kind="spline")
    assert fit.transform.kind == "warp"
    assert "at most 1,000 pairs" in fit.fallback


@pytest.mark.parametrize("control_points", [None, [], [[0, 0]], [[0, 0]] * 2000])
def test_invalid_control_points_raise_input_error(control_points):
    data = fit_transform(*make_pairs(5), kind="spline").transform.to_json()
    with pytest.raises(InputError, match="not a transform"):
        Transform.from_json(data | {"control_points": control_points})
