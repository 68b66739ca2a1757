"""Tests of the choice between mirrored and unmirrored alignments, on synthetic sections."""

import numpy as np
import pytest
from skimage import data

from structip_web.imaging import to_grey
from structip_web.matching import match_images
from structip_web.matching.images import keypoints, rotation_search
from structip_web.matching.images.pyramid import ImagePyramid, transform_points
from structip_web.matching.images.synthetic import simulate_view
from tests.support.sections import make_symmetric_section

TEST_POINTS = np.array([[80.0, 90.0], [170.0, 100.0], [100.0, 170.0]])


def make_view(section):
    return simulate_view(to_grey(section), np.random.default_rng(0), angle=0.7, scale=0.9)


def flip_points(xy, mirrored):
    return xy * (-1, 1) + (255, 0) if mirrored else xy


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("is_inverted", [False, True])
def test_one_asymmetric_feature_determines_handedness(mirrored, is_inverted):
    section = make_symmetric_section(has_lesion=True)
    fixed, truth = make_view(255 - section if is_inverted else section)
    result = match_images(section[:, ::-1] if mirrored else section, fixed)
    assert result.aligned
    assert result.mirrored is mirrored
    np.testing.assert_allclose(result.transform(flip_points(TEST_POINTS, mirrored)), truth(TEST_POINTS), atol=1)


@pytest.mark.parametrize("axis_points", [[], [(127.5, 60), (127.5, 200)]])
def test_symmetric_section_has_unknown_handedness(axis_points):
    section = make_symmetric_section()
    fixed, truth = make_view(section)
    result = match_images(section, fixed, [(xy, truth([xy])[0]) for xy in axis_points])
    assert result.mirrored is None
    assert not result.aligned


@pytest.mark.slow
@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("anchor_count", [1, 3])
def test_anchors_determine_handedness_of_symmetric_section(mirrored, anchor_count):
    section = make_symmetric_section()
    fixed, truth = make_view(section)
    anchors = np.stack([flip_points(TEST_POINTS, mirrored), truth(TEST_POINTS)], axis=1)
    result = match_images(section, fixed, anchors[:anchor_count])
    assert result.aligned
    assert result.mirrored is mirrored
    np.testing.assert_allclose(result.transform(anchors[:, 0]), anchors[:, 1], atol=1)


@pytest.mark.parametrize("mirrored", [False, True])
def test_anchors_determine_handedness_of_blank_images(mirrored):
    blank, anchors = np.zeros((256, 256)), np.stack([flip_points(TEST_POINTS, mirrored), TEST_POINTS], axis=1)
    result = match_images(blank, blank, anchors)
    assert result.mirrored is mirrored
    np.testing.assert_allclose(result.transform(anchors[:, 0]), anchors[:, 1], atol=1e-6)


def test_reflected_keypoints_match_keypoints_of_mirror_image():
    camera = to_grey(data.camera()[::2, ::2])
    original, flipped = (
        keypoints.find_keypoints(ImagePyramid(image), 260, np.eye(3)) for image in (camera, camera[:, ::-1].copy())
    )
    ((vote_count, matrix),) = keypoints.vote_transforms(original.reflect(), flipped, 1)
    assert vote_count > 100
    np.testing.assert_allclose(transform_points(matrix, TEST_POINTS), flip_points(TEST_POINTS, True), atol=0.5)


def test_decisive_alignment_of_asymmetric_image_skips_second_search(monkeypatch):
    monkeypatch.delattr(rotation_search, "search_rotations")
    camera = data.camera()[::2, ::2]
    result = match_images(camera, make_view(camera)[0])
    assert (result.aligned, result.mirrored) == (True, False)
