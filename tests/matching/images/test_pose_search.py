"""Tests of the searches that give initial transforms, at the poses that they derive by symmetry."""

import numpy as np
import pytest
from skimage import data

from structip_web.imaging import to_grey
from structip_web.matching.images import intensity_correlation, keypoints, pooled_correlation, pose_search
from structip_web.matching.images.fallback_search import MIN_COARSE_FIELD_EVIDENCE
from structip_web.matching.images.pyramid import ImagePyramid, build_similarity, get_reflection, transform_points

FIELD_POINTS = np.array([[20.0, 20], [140, 20], [80, 140]])


def crop_posed_field(overview, angle, mirrored):
    """Return a field of a third of the width of `overview`, and the matrix from the field to `overview`."""
    matrix = (
        build_similarity(1, angle, target=(300, 200)) @ get_reflection(mirrored) @ build_similarity(source=(80, 80))
    )
    return overview.render_view(np.linalg.inv(matrix), (160, 160)).grey, matrix


def compute_max_error(matrix, expected_matrix):
    return np.abs(transform_points(matrix, FIELD_POINTS) - transform_points(expected_matrix, FIELD_POINTS)).max()


@pytest.mark.parametrize("grid", [pose_search.EDGE_POSE_GRIDS[0], intensity_correlation.POSE_GRIDS[0]])
@pytest.mark.parametrize(("angle", "mirrored"), [(0.7, False), (4.0, False), (2.0, True), (5.1, True)])
def test_best_start_is_pose_of_field_with_inverted_contrast(grid, angle, mirrored):
    overview = ImagePyramid(to_grey(data.immunohistochemistry()))
    field, expected_matrix = crop_posed_field(overview, angle, mirrored)
    grids = (grid._replace(ratios=np.array([3.2])),)
    starts = pose_search.search_field_poses(ImagePyramid(1 - field), overview, (False, True), grids)
    assert compute_max_error(starts[0], expected_matrix) < 10


@pytest.mark.parametrize("is_inverted", [False, True])
def test_keypoints_match_in_either_contrast(is_inverted):
    overview = ImagePyramid(to_grey(data.immunohistochemistry()))
    field, expected_matrix = crop_posed_field(overview, 1, False)
    moving = keypoints.find_keypoints(ImagePyramid(1 - field if is_inverted else field), 100, np.eye(3))
    ((vote_count, matrix),) = keypoints.vote_transforms(moving, keypoints.find_keypoints(overview, 320, np.eye(3)), 1)
    assert vote_count > 30
    assert compute_max_error(matrix, expected_matrix) < 2


def test_fine_passes_are_skipped_only_for_chance_poses():
    overview = ImagePyramid(to_grey(data.immunohistochemistry()))
    field, matrix = crop_posed_field(overview, 1, False)
    arguments = ImagePyramid(field), overview, MIN_COARSE_FIELD_EVIDENCE
    assert pooled_correlation.find_alignments([matrix], *arguments)
    assert not pooled_correlation.find_alignments([build_similarity(target=(-100, 100)) @ matrix], *arguments)
