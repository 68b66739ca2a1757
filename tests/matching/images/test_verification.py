"""Tests of the verification of weak alignments, on synthetic specimens."""

import cv2
import numpy as np
import pytest
from skimage import data

from structip_web.imaging import to_grey
from structip_web.matching import match_images
from structip_web.matching.images.pyramid import ImagePyramid
from structip_web.matching.images.refine import DECISIVE_EVIDENCE, refine_alignment
from structip_web.matching.images.search import MIN_EVIDENCE_BY_ANCHOR_COUNT
from structip_web.matching.images.verification import verify_alignment


def make_vessel_tree(seed):
    """Return a synthetic specimen: six trunks whose layout all seeds share, with their own bends and branches."""
    rng, image, steps = np.random.default_rng(seed), np.zeros((300, 300), np.float32), np.arange(0, 200, 5)
    for angle in np.arange(6):
        headings = angle + steps / 200 * (-1) ** angle + rng.normal(0, 0.03, len(steps)).cumsum()
        trunk = 150 + 5 * np.column_stack([np.cos(headings), np.sin(headings)]).cumsum(axis=0)
        branches = [[start, start + rng.normal(0, 25, 2)] for start in trunk[5::6]]
        cv2.polylines(image, [trunk.astype(np.int32)], False, 1, 3)
        cv2.polylines(image, np.array(branches, np.int32), False, 0.5, 1)
    return cv2.GaussianBlur(image, (0, 0), 1) + rng.normal(0, 0.05, image.shape)


def refine_identity(moving, fixed):
    """Return (alignment near the identity, moving pyramid, fixed pyramid). Its evidence must need verification."""
    pyramids = ImagePyramid(to_grey(moving)), ImagePyramid(to_grey(fixed))
    alignment = refine_alignment(np.eye(3), *pyramids)
    assert MIN_EVIDENCE_BY_ANCHOR_COUNT[0] <= alignment.evidence < DECISIVE_EVIDENCE
    return alignment, *pyramids


@pytest.mark.slow
@pytest.mark.parametrize("seed", [54, 68])  # pairs that agree by chance at an evidence of over 25
def test_specimens_that_share_only_their_layout_are_not_aligned(seed):
    moving, fixed = make_vessel_tree(seed), make_vessel_tree(seed + 1)
    assert not verify_alignment(*refine_identity(moving, fixed))
    assert not match_images(moving, fixed).aligned


def test_shared_detail_verifies_alignment_with_minority_of_inliers():
    gravel = data.gravel()
    fixed = np.hstack([gravel[:300, :90], gravel[200:500, 290:500]])
    alignment, *pyramids = refine_identity(gravel[:300, :300], fixed)
    assert alignment.inlier_fraction < 0.5
    assert verify_alignment(alignment, *pyramids)
