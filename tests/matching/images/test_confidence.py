"""Tests of the probabilities of detected pairs, on synthetic images."""

import cv2
import numpy as np
import pytest

from structip_web.matching import Transform, match_images
from structip_web.matching.images.confidence import update_alignment_probability
from tests.support.modalities import make_noise
from tests.support.pairs import make_texture

SCENE = make_texture(300, 300).astype(np.float32) / 255


def test_pairs_of_clean_images_are_not_doubtful():
    result = match_images(SCENE[10:, 20:], SCENE, mirrored=False)
    assert result.alignment_probability > 0.99
    assert result.probability.min() > 0.95


@pytest.mark.slow
def test_probabilities_predict_incorrect_pairs_of_deformed_images():
    probabilities, is_correct = [], []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        shifts = 4 * np.dstack([make_noise(rng, SCENE.shape, 15) for _ in range(2)])
        positions = (np.dstack(np.meshgrid(range(300), range(300))) + shifts).astype(np.float32)
        moving = cv2.remap(SCENE, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        result = match_images(moving, SCENE + 0.08 * make_noise(rng, SCENE.shape, 2), mirrored=False)
        true_positions = result.moving + shifts[tuple(result.moving.round().astype(int).clip(0, 299).T[::-1])]
        errors = np.linalg.norm(result.fixed[result.partner] - true_positions, axis=1)
        probabilities += [*result.probability[result.partner >= 0]]
        is_correct += [*(errors < 0.01 * np.hypot(300, 300))[result.partner >= 0]]
    assert np.mean(is_correct) < 0.95
    assert np.mean(probabilities) == pytest.approx(np.mean(is_correct), abs=0.1)
    assert np.corrcoef(probabilities, is_correct)[0, 1] > 0.1


def test_no_pair_lies_in_region_without_data():
    fixed = SCENE.copy()
    fixed[:, 100:130] = fixed[200:, 230:] = 0
    result = match_images(SCENE, fixed, mirrored=False)
    has_data = cv2.dilate(fixed, np.ones((9, 9), np.uint8)) > 0
    assert result.aligned
    assert has_data[tuple(result.fixed.round().astype(int).T[::-1])].all()


def test_only_agreeing_anchors_raise_alignment_probability():
    anchors = np.array([[[10.0, 10], [11, 10]], [[50, 50], [90, 90]]])
    assert update_alignment_probability(0.5, Transform(), anchors, 100) == pytest.approx(10 / 11)
    assert update_alignment_probability(0.5, Transform(), anchors[1:], 100) == 0.5
