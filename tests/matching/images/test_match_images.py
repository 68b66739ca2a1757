"""Tests that apply a known transform to an image and check that matching recovers it."""

import cv2
import numpy as np
import pytest
from skimage import data

from structip_web.errors import InputError
from structip_web.imaging import Source, encode_image, to_grey
from structip_web.matching import Transform, match_images
from structip_web.matching.images import DETECTORS, ImagePair, keypoints, rotation_search
from structip_web.matching.images.pyramid import ImagePyramid, transform_points
from structip_web.matching.images.synthetic import demo_pair, simulate_view

CAMERA = to_grey(data.camera())
TEST_POINTS = np.random.default_rng(0).uniform(0.35, 0.65, (40, 2))


def compute_median_error(transform, truth, side=512):
    return np.median(np.linalg.norm(transform(TEST_POINTS * side) - truth(TEST_POINTS * side), axis=1))


def make_view(grey=CAMERA, seed=0, angle=1.0, scale=1.0, x_scale=1.0):
    return simulate_view(grey, np.random.default_rng(seed), angle=angle, scale=scale, x_scale=x_scale)


@pytest.mark.parametrize("seed", range(3))
def test_photograph_aligns_with_synthetic_angiogram(seed):
    moving, fixed, truth = demo_pair(seed)
    result = match_images(moving, fixed)
    assert result.aligned
    assert compute_median_error(result.transform, truth, 900) < 1
    assert 40 <= len(result.moving) <= 150
    assert (np.ptp(result.moving, axis=0) > 600).all()
    assert np.mean(result.partner == np.arange(len(result.moving))) > 0.9


@pytest.mark.parametrize("seed", range(8))
def test_random_rotation_scale_and_inversion_align(seed):
    rng = np.random.default_rng(seed)
    fixed, truth = make_view(
        1 - CAMERA if seed % 2 else CAMERA, seed, rng.uniform(0, 2 * np.pi), 2 ** rng.uniform(-1.5, 1.5)
    )
    result = match_images(CAMERA, fixed)
    assert result.aligned
    assert compute_median_error(result.transform, truth) < 1


@pytest.mark.slow
def test_oblique_view_aligns():
    gravel = to_grey(data.gravel())
    fixed, truth = make_view(gravel, x_scale=0.35)
    assert compute_median_error(match_images(gravel, fixed).transform, truth) < 1


def test_deformed_section_is_fitted_with_warp():
    def warp_points(xy):
        return xy + 7 * np.sin(xy[..., ::-1] / 90)

    fixed = to_grey(data.immunohistochemistry())
    moving = cv2.remap(
        fixed, warp_points(np.dstack(np.meshgrid(range(512), range(512)))).astype("f4"), None, cv2.INTER_LINEAR
    )
    result = match_images(moving, fixed)
    assert result.transform.kind == "warp"
    assert compute_median_error(result.transform, warp_points) < 1


@pytest.mark.parametrize("name", ["camera", "astronaut"])
def test_flat_scene_in_perspective_is_fitted_with_matrix(name):
    moving, matrix = to_grey(getattr(data, name)()), np.array([[0.9, 0.2, 10], [-0.1, 1.1, 20], [6e-4, 1e-4, 1]])
    fixed = cv2.GaussianBlur(cv2.warpPerspective(moving, matrix, (512, 512)), (0, 0), 2) ** 2
    transform = match_images(moving, fixed).transform
    assert transform.kind == "projective"
    assert compute_median_error(transform, Transform("projective", matrix)) < 0.5


def test_rotation_search_needs_no_shared_texture():
    rng = np.random.default_rng(0)
    shape = cv2.GaussianBlur(rng.normal(size=(400, 400)), (0, 0), 10) > 0
    moving, other = (to_grey(shape + rng.normal(0, 0.5, shape.shape)) for _ in range(2))
    fixed, truth = make_view(other, angle=2.5, scale=1.1)
    pyramids, anchor = (ImagePyramid(moving), ImagePyramid(to_grey(fixed))), np.array([[180.0, 220.0]])
    (exhaustive_matrix,) = rotation_search.search_rotations(*pyramids, np.eye(3), np.array([0.7, 0.9, 1.1, 1.4]), 1)
    (anchored_matrix,) = rotation_search.search_about_anchor(
        *pyramids, np.eye(3), np.vstack([anchor, truth(anchor)]), 1
    )
    assert compute_median_error(lambda xy: transform_points(exhaustive_matrix, xy), truth, 400) < 12
    assert compute_median_error(lambda xy: transform_points(anchored_matrix, xy), truth, 400) < 5


@pytest.mark.slow
def test_reflection_is_found_unless_mirrored_is_false():
    fixed, truth = make_view()
    pair = ImagePair(CAMERA[:, ::-1], fixed)
    assert not pair.propose(mirrored=False).aligned
    for proposal in (pair.propose(), pair.propose(mirrored=True)):
        assert proposal.mirrored is True
        assert compute_median_error(proposal.transform, lambda xy: truth(xy * (-1, 1) + (511, 0))) < 1


def test_detectors_give_distinct_correct_pairs():
    fixed, truth = make_view()
    pair = ImagePair(CAMERA, fixed)
    proposals = [pair.propose(detector=detector) for detector in DETECTORS]
    for proposal in proposals:
        assert len(proposal.moving) >= 40
        assert np.linalg.norm(truth(proposal.moving) - proposal.fixed, axis=1).max() < 2
    assert len({proposal.moving.tobytes() for proposal in proposals}) == len(DETECTORS)


@pytest.mark.slow
@pytest.mark.parametrize(("moving", "fixed"), [("camera", "coins"), ("grass", "gravel"), ("page", "text")])
def test_unrelated_images_are_not_aligned(moving, fixed):
    result = match_images(getattr(data, moving)(), getattr(data, fixed)())
    assert not result.aligned
    assert len(result.moving) == 0


@pytest.mark.slow
def test_shared_aperture_is_not_aligned():
    aperture = cv2.circle(np.zeros((512, 512), np.float32), (256, 256), 240, 1, cv2.FILLED)
    moving, fixed = (aperture * (0.6 + 0.1 * to_grey(image)) for image in (data.grass(), data.gravel()))
    assert not match_images(moving, fixed).aligned


def test_anchor_resolves_symmetric_image():
    half = to_grey(data.gravel())[:200, :400]
    image = np.vstack([half, half[::-1, ::-1]])
    assert not match_images(image, image).aligned
    for partner, truth in [((100, 120), lambda xy: xy), ((299, 279), lambda xy: 399 - xy)]:
        result = match_images(image, image, [((100, 120), partner)])
        assert result.aligned
        assert compute_median_error(result.transform, truth, 400) < 1
        assert (*result.moving[0], *result.fixed[result.partner[0]]) == (100, 120, *partner)


@pytest.mark.slow
def test_alignment_that_contradicts_anchor_is_rejected():
    assert not ImagePair(CAMERA, CAMERA).propose([((100, 100), (400, 380))]).aligned


def test_anchors_determine_transform_of_blank_images():
    blank = np.zeros((200, 200), np.uint8)
    result = match_images(blank, blank, [((10, 10), (30, 20)), ((100, 10), (120, 20)), ((10, 90), (30, 100))])
    assert compute_median_error(result.transform, lambda xy: np.add(xy, (20, 10))) < 1e-6


def test_features_are_computed_once(monkeypatch):
    fixed, truth = make_view()
    pair = ImagePair(CAMERA, fixed)
    first = pair.propose()
    monkeypatch.delattr(keypoints, "find_keypoints")
    assert np.array_equal(pair.propose().fixed, first.fixed)
    assert pair.propose([((250, 150), truth([(250, 150)])[0])]).aligned


def test_long_strip_aligns():
    strip = np.hstack([CAMERA[top : top + 100] for top in (100, 200, 300, 400)])
    result = match_images(strip[:90, :2000], strip[8:, 40:])
    assert result.aligned
    np.testing.assert_allclose(result.transform([[1000, 50]]), [[960, 42]], atol=0.5)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (17, 17), (3, 3000), (18, 2000), (120, 120)])
@pytest.mark.parametrize("noise", [0, 1])
def test_blank_tiny_and_thin_images_are_not_aligned(shape, noise):
    moving, fixed = noise * np.random.default_rng(0).random((2, *shape))
    for other, anchors in [(fixed, []), (CAMERA, [((0, 0), (1e6, 5))])]:
        result = match_images(moving, other, anchors)
        assert not result.aligned
        assert np.isfinite(result.transform(TEST_POINTS)).all()


def test_large_low_contrast_16_bit_file_uses_full_resolution_coordinates(tmp_path):
    small = CAMERA[100:228]
    large = cv2.resize((1000 + 300 * small).astype(np.uint16), (8192, 2048), interpolation=cv2.INTER_CUBIC)
    large[7, 7] = 65535
    (tmp_path / "small.png").write_bytes(encode_image(to_grey(small), "png"))
    result = match_images(tmp_path / "small.png", Source("large.tif", encode_image(large, "tiff")))
    assert result.aligned
    assert compute_median_error(result.transform, lambda xy: (xy + 0.5) * 16 - 0.5, 128) < 2


def test_snap_corrects_approximate_prediction():
    moving, fixed, truth = demo_pair()
    pair = ImagePair(moving, fixed)
    approximate = Transform("affine", truth.matrix + np.array([[0, 0, 12], [0, 0, -9], [0, 0, 0]]))
    points = pair.propose().moving[:20]
    errors = np.linalg.norm([pair.snap(xy, approximate) for xy in points] - truth(points), axis=1)
    assert np.median(errors) < 1


@pytest.mark.parametrize("xy", [(250, 250), (-5000, 9000)])
def test_snap_returns_prediction_without_match(xy):
    assert tuple(ImagePair(data.grass(), data.gravel()).snap(xy, Transform())) == xy


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"detector": "orb"}, "detector must be one of .*, got 'orb'"),
        ({"kind": "bent"}, "kind must be one of .*, got 'bent'"),
        ({"anchors": [(1, 2)]}, "pair of points"),
        ({"anchors": [((1, 2), (3,))]}, "pair of points"),
        ({"anchors": [((1, 2), (3, np.nan))]}, "finite"),
        ({"moving": np.zeros((5, 5, 5))}, "moving image must be grey or RGB"),
        ({"fixed": np.full((5, 5), np.nan)}, "fixed image holds values that are not finite"),
    ],
)
def test_invalid_input_raises_input_error(options, message):
    with pytest.raises(InputError, match=message):
        match_images(**{"moving": CAMERA, "fixed": CAMERA, **options})
