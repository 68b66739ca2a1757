"""A grey image pyramid, which can be resampled through any matrix and at any scale without aliasing.

Matrices are 3x3 and act on (x, y, 1). At every working scale, their input is in full-resolution pixels.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from structip_web.matching.transforms.complex_plane import build_similarity_matrix, project_points
from structip_web.matching.transforms.fitting import MIRROR_MATRIX

MAX_SIDE_PIXELS = 2048  # longer side of the finest level


def transform_points(matrix: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """Apply `matrix` to one point or to an array of points."""
    return project_points(matrix, xy.reshape(-1, 2)).reshape(xy.shape)


def build_similarity(
    scale: float = 1, angle: float = 0, source: ArrayLike = (0, 0), target: ArrayLike = (0, 0)
) -> np.ndarray:
    """Return the matrix that scales by `scale` and rotates by `angle` about `source`, and maps `source` to `target`."""
    rotation_scale = scale * np.exp(1j * angle)
    return build_similarity_matrix(
        rotation_scale, complex(*np.asarray(target)) - rotation_scale * complex(*np.asarray(source))
    )


def get_reflection(mirrored: bool) -> np.ndarray:
    return MIRROR_MATRIX if mirrored else np.eye(3)


def compute_local_scales(matrix: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """Return the largest and the smallest scale factor of `matrix` at the point `xy`."""
    origin, *neighbours = transform_points(matrix, xy + np.array([[0, 0], [1, 0], [0, 1]]))
    return np.linalg.svd(np.array(neighbours) - origin, compute_uv=False)


@dataclass(frozen=True)
class View:
    """A resampled image."""

    grey: np.ndarray
    mask: np.ndarray  # nonzero where `grey` shows the scene rather than its surroundings
    matrix: np.ndarray  # from full-resolution pixels to the pixels of this view


class ImagePyramid:
    """A grey image at successively halved resolutions.

    `outline` is the convex polygon around the scene, and `extent` the square root of its area, in full-resolution
    pixels.
    """

    def __init__(self, grey: np.ndarray, full_shape: tuple[int, ...] | None = None) -> None:
        """If `grey` is the overview of a larger image, `full_shape` is the shape of that image."""
        self.size = np.array((full_shape or grey.shape)[1::-1])
        self.diagonal = float(np.hypot(*self.size))
        self._levels = [_stretch_contrast(_downscale(grey, MAX_SIDE_PIXELS))]
        while max(self._levels[-1].shape) > 48:
            self._levels.append(_downscale(self._levels[-1], max(self._levels[-1].shape) // 2))
        self.max_scale = max(self._levels[0].shape) / self.size.max()  # scale above which no detail is gained
        self.is_blank = min(self._levels[0].shape) < 16 or not self._levels[0].any()

        thumbnail = _downscale(self._levels[0], 256)
        self.outline = transform_points(self._build_level_matrix(thumbnail), _find_scene_outline(thumbnail)).astype(
            np.float32
        )
        self.centre = (self.outline.min(0) + self.outline.max(0)) / 2
        self.extent = float(np.sqrt(cv2.contourArea(self.outline)))

    def render_view(self, matrix: np.ndarray, shape: tuple[int, int]) -> View:
        """Resample the image through `matrix` into an array of `shape` (rows, columns)."""
        centre = transform_points(np.linalg.inv(matrix), np.array(shape[::-1]) / 2)
        largest_scale, smallest_scale = compute_local_scales(matrix, centre)
        level = self._levels[int(np.clip(np.log2(self.max_scale / largest_scale), 0, len(self._levels) - 1))]
        level_matrix = matrix @ self._build_level_matrix(level)
        # Supersampling by 2 removes the aliasing that the choice of level leaves, for example under a tilt.
        oversampling = 2 if smallest_scale * self.size.max() / max(level.shape) < 0.7 else 1
        grey = cv2.warpPerspective(
            level,
            build_similarity(oversampling, 0, (-0.5, -0.5), (-0.5, -0.5)) @ level_matrix,
            (shape[1] * oversampling, shape[0] * oversampling),
            borderMode=cv2.BORDER_REPLICATE,
        )
        mask = np.zeros(shape, np.uint8)
        cv2.fillConvexPoly(mask, transform_points(matrix, self.outline).clip(-30000, 30000).round().astype(np.int32), 1)
        return View(cv2.resize(grey, shape[::-1], interpolation=cv2.INTER_AREA), mask, matrix)

    def render_scene(self, matrix: np.ndarray) -> View:
        """Resample the entire scene through `matrix`, cropped to its bounding box."""
        corners = transform_points(matrix, self.outline)
        width, height = np.ptp(corners, axis=0).astype(int) + 1
        return self.render_view(build_similarity(source=corners.min(0)) @ matrix, (height, width))

    def is_uniform_at(self, xy: np.ndarray) -> np.ndarray:
        """Return whether the image is constant around each of `xy`, as it is in padding or in a no-data region."""
        grey = _downscale(self._levels[0], 512)
        is_uniform = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((7, 7), np.uint8)) < 0.002
        positions = transform_points(np.linalg.inv(self._build_level_matrix(grey)), xy).round().astype(int)
        columns, rows = positions.clip(0, np.array(grey.shape[::-1]) - 1).T
        return is_uniform[rows, columns]

    def _build_level_matrix(self, level: np.ndarray) -> np.ndarray:
        """Return the matrix from the pixels of `level` to full-resolution pixels."""
        x, y = self.size / level.shape[::-1]
        return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def _downscale(grey: np.ndarray, max_side: int) -> np.ndarray:
    scale = min(1, max_side / max(grey.shape))
    width, height = (max(1, round(n * scale)) for n in grey.shape[::-1])
    return cv2.resize(grey, (width, height), interpolation=cv2.INTER_AREA)


def _stretch_contrast(grey: np.ndarray) -> np.ndarray:
    """Rescale `grey` to the range 0 to 1 by percentiles, which handles dim images and isolated hot pixels."""
    low, high = np.percentile(grey[::3, ::3], [0.1, 99.9]).astype(np.float32)
    if high - low <= 1e-6:  # sparse objects on a constant background lie outside both percentiles
        low, high = grey.min(), grey.max()
    return ((grey - low) / (high - low)).clip(0, 1) if high - low > 1e-6 else np.zeros_like(grey)


def _find_scene_outline(grey: np.ndarray) -> np.ndarray:
    """Return the convex polygon around the scene: the frame without a black aperture or the padding of a rotated copy.

    Such borders are the strongest edges in an image but carry no information: any two fundus photographs share one. The
    outline of a specimen is rarely convex, so it is not removed.
    """
    height, width = grey.shape
    outline = np.array([[0, 0], [width, 0], [width, height], [0, height]]) - 0.5
    background = np.median(grey[[0, 0, -1, -1], [0, -1, 0, -1]])
    gradient, max_sharpness = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, _build_disc_kernel(3)), 0.0
    # Glare extends past an aperture, so choose the threshold whose contour follows the sharpest edge.
    for threshold in (0.02, 0.05, 0.1, 0.2) if background < 0.15 else (0.002,):
        scene = (np.abs(grey - background) > threshold).astype(np.uint8)
        scene = cv2.morphologyEx(
            cv2.morphologyEx(scene, cv2.MORPH_CLOSE, _build_disc_kernel(3)), cv2.MORPH_OPEN, _build_disc_kernel(15)
        )
        for contour in cv2.findContours(scene, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
            hull, (x, y) = cv2.convexHull(contour)[:, 0], contour[:, 0].T.astype(int)
            sharpness = float(gradient[y, x].mean())
            if sharpness > max_sharpness and cv2.contourArea(contour) > max(
                0.95 * cv2.contourArea(hull), 0.2 * grey.size
            ):
                centre = (hull.min(axis=0) + hull.max(axis=0)) / 2
                outline, max_sharpness = centre + 0.98 * (hull - centre), sharpness
    return outline


def _build_disc_kernel(width: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width, width))
