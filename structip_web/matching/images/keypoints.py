"""Initial transforms from SIFT keypoints, for images that share texture at any rotation, scale or overlap."""

from dataclasses import dataclass

import cv2
import numpy as np

from structip_web.matching.images.edge_fields import compute_contrast_gain
from structip_web.matching.images.pyramid import ImagePyramid, View, build_similarity
from structip_web.matching.transforms.complex_plane import to_xy
from structip_web.matching.transforms.fitting import MIRROR_MATRIX

MAX_MATCH_COUNT = 400
MAX_DIAGONAL_TO_EXTENT_RATIO = 4  # a longer strip, once tilted, would need a very large and almost empty view


@dataclass(frozen=True)
class Keypoints:
    xy: np.ndarray  # complex positions, in the pixels of the view
    axis: np.ndarray  # complex: the size and orientation of each keypoint
    descriptors: np.ndarray
    matrix: np.ndarray  # from full-resolution pixels to the pixels of the view

    def reflect(self) -> Keypoints:
        """Return the keypoints of the mirror image, without detecting them again.

        A reflection reverses the rows of a descriptor's 4x4 cells, and negates the 8 orientations in each cell.
        """
        descriptors = self.descriptors.reshape(-1, 4, 4, 8)[:, ::-1, :, -np.arange(8)].reshape(-1, 128)
        return Keypoints(-self.xy.conj(), -self.axis.conj(), descriptors, MIRROR_MATRIX @ self.matrix)


def normalize_contrast(view: View) -> np.ndarray:
    """Return an 8-bit band-pass image with uniform local contrast, so that faint structures count like bright ones."""
    mask = cv2.erode(view.mask, np.ones((5, 5), np.uint8)).astype(np.float32)
    background = cv2.GaussianBlur(view.grey * mask, (0, 0), 8) / (cv2.GaussianBlur(mask, (0, 0), 8) + 1e-6)
    detail = (view.grey - background) * mask
    return (128 + 45 * detail * compute_contrast_gain(detail * detail, mask, 31)).clip(0, 255).astype(np.uint8)


def find_keypoints(pyramid: ImagePyramid, extent: float, distortion: np.ndarray) -> Keypoints:
    """Detect keypoints in `pyramid` at about `extent` pixels across, after `distortion` (a tilt or the identity)."""
    scale = min(
        extent / pyramid.extent, MAX_DIAGONAL_TO_EXTENT_RATIO * extent / pyramid.diagonal, 2 * pyramid.max_scale
    )
    view = pyramid.render_scene(build_similarity(scale) @ distortion)
    sift = cv2.SIFT.create(round(extent**2 / 100), enable_precise_upscale=True)
    keypoints, descriptors = sift.detectAndCompute(normalize_contrast(view), view.mask)
    descriptors = descriptors if keypoints else np.empty((0, 128), np.float32)
    return Keypoints(
        xy=np.array([complex(*point.pt) for point in keypoints], np.complex64),
        axis=np.array([point.size * np.exp(1j * np.radians(point.angle)) for point in keypoints], np.complex64),
        descriptors=np.sqrt(descriptors / (descriptors.sum(axis=1, keepdims=True) + 1e-6)),  # RootSIFT
        matrix=view.matrix,
    )


def vote_transforms(
    moving: Keypoints, fixed: Keypoints, max_count: int, *, may_be_inverted: bool = True
) -> list[tuple[int, np.ndarray]]:
    """Return up to `max_count` tuples (inlier_count, affine_matrix), best first.

    A single match determines a similarity, so each match is tested against all the others. This finds a few true
    matches among hundreds, which sampling three at a time does not.
    """
    if min(len(moving.xy), len(fixed.xy)) < 4:
        return []
    i, j, signs = _match_descriptors(moving.descriptors, fixed.descriptors, may_be_inverted)
    moving_xy, fixed_xy, rotation_scales = moving.xy[i], fixed.xy[j], signs * fixed.axis[j] / moving.axis[i]
    expected, observed = rotation_scales[:, None] * (moving_xy - moving_xy[:, None]), fixed_xy - fixed_xy[:, None]
    is_consistent = np.abs(observed - expected) < 0.3 * np.abs(expected)
    is_consistent &= np.abs(rotation_scales - rotation_scales[:, None]) < 0.4 * np.abs(rotation_scales)

    starts = []
    for _ in range(2 * max_count):
        group = np.flatnonzero(is_consistent[is_consistent.sum(axis=1).argmax()])
        if len(group) < 4:
            break
        affine, inliers = cv2.estimateAffine2D(
            to_xy(moving_xy[group]), to_xy(fixed_xy[group]), ransacReprojThreshold=4, maxIters=300
        )
        is_consistent[group] = is_consistent[:, group] = False
        if affine is not None and np.linalg.det(affine[:, :2]) > 0:
            inlier_count = len(np.unique(fixed_xy[group][inliers.ravel() > 0].round()))
            starts.append((inlier_count, np.linalg.inv(fixed.matrix) @ np.vstack([affine, [0, 0, 1]]) @ moving.matrix))
    return sorted((start for start in starts if start[0] >= 4), key=lambda start: -start[0])[:max_count]


def _match_descriptors(
    moving: np.ndarray, fixed: np.ndarray, may_be_inverted: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return (moving_indices, fixed_indices, signs) of one-to-one nearest descriptors, ordered by the ratio test.

    A sign is -1 if the match has inverted contrast.
    """
    (moving_even, moving_odd), (fixed_even, fixed_odd) = _split_descriptors(moving), _split_descriptors(fixed)
    similarities, odd_similarities = fixed_even @ moving_even.T, fixed_odd @ moving_odd.T
    similarities += np.abs(odd_similarities, out=odd_similarities) if may_be_inverted else odd_similarities
    rows, nearest = np.arange(len(fixed)), similarities.argmax(axis=1)
    is_inverted = may_be_inverted & (np.vecdot(fixed_odd, moving_odd[nearest]) < 0)
    best_similarity = similarities[rows, nearest]
    similarities[rows, nearest] = 0
    order = np.argsort((1.001 - best_similarity) / (1.001 - similarities.max(axis=1)))
    first_indices = np.unique((2 * nearest + is_inverted)[order], return_index=True)[1]
    order = order[np.sort(first_indices)][:MAX_MATCH_COUNT]
    return nearest[order], order, np.where(is_inverted[order], -1, 1).astype(np.float32)


def _split_descriptors(descriptors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the component that inverting the contrast preserves, and the one that it negates.

    Inversion rotates a keypoint by 180 degrees, which reverses the order of its 4x4 descriptor cells.
    """
    cells = descriptors.reshape(-1, 16, 8) * 0.5**0.5
    first_half, second_half = cells[:, :8].reshape(-1, 64), cells[:, :7:-1].reshape(-1, 64)
    return first_half + second_half, first_half - second_half


def build_tilt_matrices() -> list[np.ndarray]:
    """Return compressions in six directions, which simulate a planar scene viewed about 65 degrees off its normal."""
    return [np.diag([0.4, 1, 1]) @ build_similarity(1, angle) for angle in np.arange(6) * np.pi / 6]


def detect_sift_points(view: View) -> np.ndarray:
    """Return the positions of the SIFT keypoints in `view`, strongest first."""
    keypoints = sorted(cv2.SIFT.create().detect(normalize_contrast(view), view.mask), key=lambda point: -point.response)
    return np.array([point.pt for point in keypoints]).reshape(-1, 2)
