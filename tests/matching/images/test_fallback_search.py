"""Tests of the methods that run when block matching fails, on simulated modalities."""

from functools import partial

import numpy as np
import pytest
from skimage import data

from structip_web.imaging import to_grey
from structip_web.matching import match_images
from structip_web.matching.images import intensity_correlation, mutual_information, specimen
from structip_web.matching.images.block_matching import Overlap
from structip_web.matching.images.fallback_search import RULES_BY_METHOD
from structip_web.matching.images.pooled_correlation import find_precise_alignment
from structip_web.matching.images.pyramid import ImagePyramid, build_similarity, transform_points
from structip_web.matching.images.refine import Alignment
from structip_web.matching.images.specimen_detail import DetailCorrelation
from structip_web.matching.images.synthetic import demo_pair, simulate_view
from structip_web.matching.points.solver import REVIEW_PROBABILITY_THRESHOLD
from tests.support.modalities import (
    crop_field,
    make_head,
    make_head_pair,
    make_noise,
    make_stained_sections,
    render_head,
    simulate_field,
    simulate_sensor,
)

pytestmark = pytest.mark.slow


def compute_median_error(transform, truth, image):
    points = np.random.default_rng(0).uniform(0.3, 0.7, (30, 2)) * image.shape[::-1]
    return np.median(np.linalg.norm(transform(points) - truth(points), axis=1))


@pytest.mark.parametrize("is_field_moving", [True, False])
def test_field_of_sixth_of_width_is_found_in_overview(is_field_moving):
    field, overview, truth = simulate_field(to_grey(data.immunohistochemistry()), np.random.default_rng(1), 6)
    result = match_images(field, overview) if is_field_moving else match_images(overview, field, mirrored=False)
    assert (result.aligned, result.mirrored) == (True, False)
    assert compute_median_error(result.transform if is_field_moving else result.transform.inverse, truth, field) < 1


def test_field_is_found_in_neighbouring_section_with_other_cells():
    rng = np.random.default_rng(0)
    section, overview = make_stained_sections(rng)
    field, truth = crop_field(section, rng, 4)
    result = match_images(field, 1 - overview, mirrored=False)
    assert result.aligned
    assert compute_median_error(result.transform, truth, field) < 3


def test_field_of_another_specimen_has_low_intensity_evidence():
    rng = np.random.default_rng(0)
    field, overview = crop_field(make_stained_sections(rng)[0], rng, 4)[0], make_stained_sections(rng)[1]
    alignments = intensity_correlation.find_alignments(ImagePyramid(field), ImagePyramid(overview), (False, True))
    assert 2 < max(alignment.evidence for alignment in alignments) < RULES_BY_METHOD["intensity"].min_evidence


@pytest.mark.parametrize("has_shared_texture", [True, False])
def test_faint_intensity_correlation_needs_shared_texture(has_shared_texture):
    rng, shape = np.random.default_rng(0), (110, 110)
    density, *roughnesses = (make_noise(rng, shape, 2) for _ in range(3))
    images = [
        0.4 * density + 0.6 * make_noise(rng, shape, 2) + (roughness > 0) * rng.normal(size=shape).astype(np.float32)
        for roughness in (roughnesses[0], roughnesses[0 if has_shared_texture else 1])
    ]
    overlap = Overlap.from_matrix(np.eye(3), *map(ImagePyramid, images), intensity_correlation.EXTENT_PIXELS)
    evidence = intensity_correlation.compute_evidence(overlap)
    assert (evidence > RULES_BY_METHOD["intensity"].min_evidence) == has_shared_texture


def test_weak_alignment_is_corrected_by_fine_detail():
    scene = ImagePyramid(to_grey(data.immunohistochemistry()))
    points = np.random.default_rng(0).uniform(50, 450, (30, 2))
    weak = Alignment(build_similarity(1.04, 0, (256, 256), (256, 256)), points, points, evidence=40)
    precise = find_precise_alignment(weak, scene, scene)
    assert np.abs(transform_points(precise.matrix, points) - points).max() < 1
    assert find_precise_alignment(weak, scene, ImagePyramid(to_grey(data.gravel()))) is None


def test_faint_shared_structure_aligns():
    rng, scene = np.random.default_rng(3), to_grey(data.immunohistochemistry())[:400, :400]
    view = simulate_sensor(scene, to_grey(data.coffee()), rng, 0.6)
    fixed, truth = simulate_view(view, rng, angle=0.1, scale=1.1, x_scale=0.92)
    result = match_images(scene, fixed, mirrored=False)
    assert result.aligned
    assert compute_median_error(result.transform, truth, scene) < 2


@pytest.mark.parametrize("mirrored", [False, True])
def test_mutual_information_ranks_true_pose_of_functional_image_first(mirrored):
    moving, fixed, truth = make_head_pair(3, has_artefacts=True)
    pyramids = ImagePyramid(to_grey(moving[:, ::-1].copy() if mirrored else moving)), ImagePyramid(to_grey(fixed))
    best = mutual_information.find_alignments(*pyramids, (False, True))[0]
    matrix = best.matrix @ [[-1, 0, 255], [0, 1, 0], [0, 0, 1]] if mirrored else best.matrix
    assert compute_median_error(lambda xy: transform_points(matrix, xy), truth, moving) < 3.6


def test_anatomical_and_functional_images_align_only_for_same_head():
    moving, fixed, truth = make_head_pair(1009)
    result = match_images(moving, fixed)
    assert (result.aligned, result.mirrored) == (True, False)
    assert compute_median_error(result.transform, truth, moving) < 3.6
    assert result.probability.max() < REVIEW_PROBABILITY_THRESHOLD
    assert not match_images(*make_head_pair(1009, is_same_head=False)[:2]).aligned


def test_fine_detail_is_independent_of_rotation_and_handedness():
    tissues = make_head(np.random.default_rng(0))
    anatomical, functional = (render_head(tissues, name, np.random.default_rng(1)) for name in ("t1", "pet"))
    moving, fixed = (specimen.find_specimen(ImagePyramid(image.copy())) for image in (functional.T, anatomical))
    detail, transposition = DetailCorrelation(moving, fixed), np.eye(3)[[1, 0, 2]]
    matrix = detail.refine_matrix(build_similarity(1.03, 0.03, (128, 128), (130, 127)) @ transposition)
    assert compute_median_error(partial(transform_points, matrix), np.fliplr, anatomical) < 1
    left_on_right = np.array([[-1, 0, 255], [0, 1, 0], [0, 0, 1]]) @ matrix
    assert detail.compute_correlation(matrix) > 0.1 + detail.compute_correlation(left_on_right)


def test_outline_of_blurred_head_is_not_aligned_left_on_right():
    moving, fixed, truth = make_head_pair(1022)  # block matching accepts only the mirrored pose of this pair
    result = match_images(moving, fixed)
    assert (result.aligned, result.mirrored) == (True, False)
    assert compute_median_error(result.transform, truth, moving) < 3.6


def test_symmetric_head_has_unknown_handedness_across_modalities():
    rng = np.random.default_rng(0)
    tissues = make_head(rng)
    tissues[:, 128:] = tissues[:, 127::-1]
    result = match_images(render_head(tissues, "ct", rng), render_head(tissues, "spect", rng))
    assert (result.aligned, result.mirrored) == (False, None)


def test_specimen_outline_excludes_headrest():
    tissues = make_head(np.random.default_rng(0))
    images = (render_head(tissues, "ct", np.random.default_rng(1), has_artefacts=flag) for flag in (False, True))
    plain, with_headrest = (specimen.find_specimen(ImagePyramid(to_grey(image))) for image in images)
    np.testing.assert_allclose(with_headrest.matrix, plain.matrix, rtol=0.02)


def test_mutual_information_is_not_applied_to_fundus_photographs():
    photograph = ImagePyramid(to_grey(demo_pair()[0]))
    assert not mutual_information.find_alignments(photograph, photograph, (False,))
