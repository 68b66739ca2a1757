import json

import numpy as np
import pytest
from skimage.transform import ProjectiveTransform

from structip_web.errors import InputError
from structip_web.matching import KINDS, Transform, fit_transform
from structip_web.matching.points.synthetic import make_warped_points
from structip_web.matching.transforms import warp

COS, SIN = np.cos(2.0), np.sin(2.0)
MATRICES = {
    "translation": [[1, 0, 30], [0, 1, -12], [0, 0, 1]],
    "rigid": [[COS, -SIN, 30], [SIN, COS, -12], [0, 0, 1]],
    "similarity": [[3 * COS, -3 * SIN, 30], [3 * SIN, 3 * COS, -12], [0, 0, 1]],
    "affine": [[1.2, 0.3, 30], [-0.1, 0.8, -12], [0, 0, 1]],
    "projective": [[1.2, 0.3, 30], [-0.1, 0.8, -12], [4e-4, -2e-4, 1]],
}


def make_pairs(kind, point_count=40, noise=0.0):
    rng = np.random.default_rng(0)
    if kind not in MATRICES:
        return make_warped_points(point_count, rng, warp_amplitude=30, noise=noise)
    xy = rng.uniform(0, 1000, (point_count, 2))
    return xy, ProjectiveTransform(np.array(MATRICES[kind], float))(xy) + rng.normal(0, noise, xy.shape)


@pytest.mark.parametrize("kind", MATRICES)
def test_fit_recovers_matrix_in_scikit_image_convention(kind):
    matrix = fit_transform(*make_pairs(kind), kind=kind).transform.matrix
    np.testing.assert_allclose(matrix / matrix[2, 2], MATRICES[kind], atol=1e-6)


@pytest.mark.parametrize("kind", [*MATRICES, "warp"])
@pytest.mark.parametrize("noise", [0, 0.5])
def test_auto_selects_true_kind(kind, noise):
    assert fit_transform(*make_pairs(kind, noise=noise)).transform.kind == kind


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("mirrored", [False, True])
def test_inverse_and_json_round_trip(kind, mirrored):
    moving, fixed = make_pairs(kind)
    moving = moving * [-1, 1] if mirrored else moving
    transform = fit_transform(moving, fixed, kind=kind, mirrored=mirrored).transform
    np.testing.assert_allclose(transform(moving), fixed, atol=1)
    np.testing.assert_allclose(transform.inverse(transform(moving)), moving, atol=1e-3)
    restored = Transform.from_json(json.loads(json.dumps(transform.to_json())))
    assert (restored.kind, restored.matrix is None) == (kind, kind not in MATRICES)
    np.testing.assert_array_equal(restored(moving), transform(moving))


def test_warp_of_many_pairs_is_compact_and_reduces_noise():
    (moving, exact), (_, noisy) = make_pairs("warp", 3000), make_pairs("warp", 3000, noise=2)
    transform = fit_transform(moving, noisy).transform
    assert len(json.dumps(transform.to_json())) < 8000
    assert np.abs(transform(moving) - exact).mean() < 0.4


@pytest.mark.parametrize("kind", MATRICES)
def test_errors_equal_explicit_leave_one_out(kind):
    moving, fixed = make_pairs(kind, 12, noise=1)
    weights = np.linspace(0.5, 2, 12)
    expected = [
        fit_transform(moving, fixed, kind=kind, weights=weights * row).errors[k] for k, row in enumerate(1 - np.eye(12))
    ]
    np.testing.assert_allclose(fit_transform(moving, fixed, kind=kind, weights=weights).errors, expected, rtol=0.03)


@pytest.mark.parametrize("point_count", [30, 300])
def test_warp_posterior_equals_dense_gaussian_process(point_count):
    moving, fixed = make_pairs("warp", point_count, noise=1)
    features = warp.Basis.from_points(moving)(moving)
    offsets = (fixed - moving) / 400
    kernel = warp.NONLINEAR_KERNELS[2:3]
    posterior = warp.Posterior(features, offsets, kernel)
    precision = np.linalg.inv(features * (kernel @ warp.SPECTRA) @ features.T + np.eye(point_count))
    residuals = warp.compute_leave_one_out(
        offsets - features @ posterior.coefficients, posterior.compute_leverage(features)
    )
    np.testing.assert_allclose(residuals, precision @ offsets / np.diag(precision)[:, None], atol=1e-7)


def test_single_precision_leverage_equals_double_precision():
    moving, fixed = make_pairs("warp", warp.MIN_LARGE_SET_POINT_COUNT, noise=1)
    features = warp.Basis.from_points(moving)(moving)
    posterior = warp.Posterior(features, (fixed - moving) / 400)
    np.testing.assert_allclose(
        posterior.compute_leverage(features)[:50], posterior.compute_leverage(features[:50]), 1e-2
    )


def test_outlier_has_largest_warp_error():
    moving, fixed = make_pairs("warp", noise=0.3)
    fixed[7] += 40
    assert fit_transform(moving, fixed, kind="warp").errors.argmax() == 7


@pytest.mark.parametrize(
    ("points", "kind", "expected_kind", "cause", "at_fault"),
    [
        ([[0, 0], [9, 1]], "affine", "similarity", "needs 3 pairs and has 2", ()),
        ([[0, 0], [1, 1], [2, 2], [5, 5]], "warp", "similarity", "one line", (0, 1, 2, 3)),
        ([[0, 0], [9, 1], [0, 0]], "affine", "similarity", "same place", (0, 2)),
        ([[0.1, 0.1]] * 3, "rigid", "translation", "same place", (0, 1, 2)),
        ([[0, 0], [4, 7], [1, 0], [5, 0]], "projective", "affine", "but one lie on one line", (0, 2, 3)),
    ],
)
def test_degenerate_pairs_fall_back_and_are_reported(points, kind, expected_kind, cause, at_fault):
    fit = fit_transform(points, np.add(points, [3, 4]), kind=kind)
    assert (fit.transform.kind, fit.at_fault) == (expected_kind, at_fault)
    assert cause in fit.fallback
    np.testing.assert_allclose(fit.transform([[100, -50]]), [[103, -46]])


def test_folding_projective_fit_falls_back_to_affine():
    fit = fit_transform([[0, 0], [9, 0], [9, 9], [0, 9]], [[0, 0], [9, 0], [2, 2], [0, 9]], kind="projective")
    assert fit.transform.kind == "affine"
    assert "fold" in fit.fallback


def test_points_on_horizon_map_to_finite_coordinates():
    assert np.isfinite(Transform("projective", np.array([[1, 0, 0], [0, 1, 0], [-0.5, 0, 1]]))([[2, 5]])).all()


@pytest.mark.parametrize(
    "data",
    [{}, None, {"kind": "shear"}, {"kind": "affine", "matrix": [[1, 2]]}, {"kind": "affine", "matrix": [[0] * 3] * 3}],
)
def test_invalid_json_raises_input_error(data):
    with pytest.raises(InputError, match="not a transform"):
        Transform.from_json(data)


@pytest.mark.parametrize("options", [{"kind": "shear"}, {"weights": [1]}, {"weights": [1, -1]}, {"fixed": [[0, 0]]}])
def test_invalid_arguments_raise_input_error(options):
    with pytest.raises(InputError):
        fit_transform(**{"moving": np.eye(2), "fixed": np.eye(2), **options})
