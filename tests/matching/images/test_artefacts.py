"""Tests of images with sparse content, or with artefacts that are stationary in the camera's frame."""

import cv2
import numpy as np
import pytest

from structip_web.matching import match_images
from structip_web.matching.images.artefact_check import ArtefactCheck
from structip_web.matching.images.pyramid import ImagePyramid
from structip_web.matching.images.refine import MIN_EVIDENCE, refine_alignment

SHIFT = (41, 30)


def draw_discs(seed, count, radii, side=512):
    rng, image = np.random.default_rng(seed), np.zeros((side, side), np.float32)
    for centre in rng.integers(0, side, (count, 2)).tolist():
        cv2.circle(image, centre, int(rng.integers(*radii)), 1, -1)
    return image


def make_cells(seed, count=25):
    return 190 - 45 * cv2.GaussianBlur(draw_discs(seed, count, (6, 11)), (0, 0), 1.5)


def shift_image(image):
    return np.roll(image, SHIFT[::-1], (0, 1))


def add_dust(image):
    return image * (1 - 0.5 * cv2.GaussianBlur(draw_discs(99, 50, (2, 6)), (0, 0), 1.2))


def add_hot_pixels(image):
    return np.where(np.random.default_rng(99).random(image.shape) < 0.002, 2000, image)


def add_grid(image):
    return np.where((np.indices(image.shape) % 48 == 16).any(axis=0), 20, image)


def add_banner(image):
    banner = np.zeros((60, 512), np.uint8)
    cv2.putText(banner, "HV 5.00 kV  WD 10.2 mm  mag 2500x  det ETD", (5, 22), 0, 0.6, 255)
    cv2.putText(banner, "Quanta FEG  |------ 20 um ------|", (5, 50), 0, 0.6, 255)
    return np.vstack([image, banner])


def capture_images(add_artefact, *scenes):
    rng = np.random.default_rng(0)
    return [add_artefact(scene + rng.normal(0, 2, scene.shape)).astype(np.float32) for scene in scenes]


def compute_shift(result):
    return result.transform([(256, 256)])[0] - 256


def test_sparse_beads_on_a_constant_background_align():
    beads = draw_discs(0, 25, (3, 4), 1024)
    result = match_images(beads, shift_image(beads))
    assert result.aligned
    assert compute_shift(result) == pytest.approx(SHIFT, abs=1)


@pytest.mark.parametrize("add_artefact", [add_dust, add_hot_pixels, add_grid])
def test_alignment_follows_the_specimen(add_artefact):
    cells = make_cells(1, 40 if add_artefact is add_grid else 25)
    result = match_images(*capture_images(add_artefact, cells, shift_image(cells)))
    assert result.aligned
    assert compute_shift(result) == pytest.approx(SHIFT, abs=2)


def test_unrelated_specimens_with_shared_dust_are_doubtful():
    result = match_images(*capture_images(add_dust, make_cells(1), make_cells(2)))
    assert result.alignment_probability <= 0.5
    assert (result.probability[result.partner >= 0] <= 0.5).all()


@pytest.mark.parametrize("add_artefact", [add_dust, add_banner])
def test_stationary_specimen_aligns_with_high_probability(add_artefact):
    result = match_images(*capture_images(add_artefact, make_cells(1), make_cells(1)))
    assert result.alignment_probability > 0.99
    assert compute_shift(result) == pytest.approx((0, 0), abs=1)


def test_reflection_of_a_banner_onto_itself_is_rejected():
    pyramids = [ImagePyramid(image) for image in capture_images(add_banner, make_cells(1, 120), make_cells(2, 120))]
    alignment = refine_alignment(np.array([[1.0, 0, 0], [0, -1, 1057], [0, 0, 1]]), *pyramids)
    assert alignment.evidence > MIN_EVIDENCE
    assert ArtefactCheck(*pyramids).check_alignment(alignment, np.empty((0, 2, 2))).alignment is None
