"""Detection of an isolated specimen, such as a section of a head, and normalisation of its position and size."""

from dataclasses import dataclass

import cv2
import numpy as np
from skimage.segmentation import watershed

from structip_web.matching.images.pyramid import ImagePyramid, build_similarity, transform_points

GRID_SIDE_PIXELS = 176
EXTENT_PIXELS = 88  # square root of the specimen's area on the grid
MIN_FOREGROUND_CONTRAST = 0.15
MIN_UNIFORM_FRAME_FRACTION = 0.7
MIN_CORE_DEPTH_PIXELS, MAX_CORE_DEPTH_PIXELS = 3, 18  # the range in which the core's boundary is searched


@dataclass(frozen=True)
class Specimen:
    """A specimen on a uniform background, resampled so that its convex hull is centred on the grid."""

    contrast: np.ndarray  # absolute difference from the background
    mask: np.ndarray  # nonzero inside the convex hull
    matrix: np.ndarray  # from full-resolution pixels to the grid

    def compute_depth(self) -> np.ndarray:
        """Return the signed distance from the outline, in pixels of the grid. It is positive inside."""
        inside, outside = (cv2.distanceTransform(mask, cv2.DIST_L2, 3) for mask in (self.mask, 1 - self.mask))
        return inside - outside

    def find_core_mask(self) -> np.ndarray:
        """Return the region inside the strongest closed edge below the outline, such as a brain inside its skull."""
        depth = self.compute_depth()
        markers = (depth < MIN_CORE_DEPTH_PIXELS) + 2 * (depth > MAX_CORE_DEPTH_PIXELS)
        return watershed(np.hypot(*np.gradient(self._blur_contrast(1))), markers) == 2

    def compute_structure_contrast(self) -> float:
        """Return the mean amplitude of the interior's coarse structure, relative to the interior's mean contrast."""
        is_interior = cv2.erode(self.mask, np.ones((13, 13), np.uint8)) > 0
        amplitudes = np.abs(self._blur_contrast(2) - self._blur_contrast(4))
        return float(amplitudes[is_interior].sum() / (self.contrast[is_interior].sum() + 1e-6))

    def _blur_contrast(self, sigma: float) -> np.ndarray:
        return cv2.GaussianBlur(self.contrast, (0, 0), sigma)


def find_specimen(pyramid: ImagePyramid) -> Specimen | None:
    """Return the largest object in `pyramid`, or None if it is small or most of the frame is not uniform."""
    to_thumbnail = build_similarity(192 / pyramid.size.max(), 0, (-0.5, -0.5), (-0.5, -0.5))
    width, height = np.maximum(pyramid.size * to_thumbnail[0, 0], 1).astype(int)
    grey = pyramid.render_view(to_thumbnail, (height, width)).grey
    frame = np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])
    background = np.median(frame)
    contours = _find_object_contours(np.abs(grey - background) > MIN_FOREGROUND_CONTRAST)
    if not contours or np.mean(np.abs(frame - background) < 0.1) < MIN_UNIFORM_FRAME_FRACTION:
        return None
    hull = max((cv2.convexHull(contour) for contour in contours), key=cv2.contourArea)
    moments = cv2.moments(hull)
    if (area := moments["m00"]) < 24**2:
        return None
    centroid, grid_centre = (moments["m10"] / area, moments["m01"] / area), ((GRID_SIDE_PIXELS - 1) / 2,) * 2
    thumbnail_to_grid = build_similarity(EXTENT_PIXELS / np.sqrt(area), 0, centroid, grid_centre)
    shape, to_grid = (GRID_SIDE_PIXELS, GRID_SIDE_PIXELS), thumbnail_to_grid @ to_thumbnail
    outline = transform_points(thumbnail_to_grid, hull[:, 0].astype(float)).round().astype(np.int32)
    mask = np.zeros(shape, np.uint8)
    cv2.fillConvexPoly(mask, outline, 1)
    return Specimen(np.abs(pyramid.render_view(to_grid, shape).grey - background), mask, to_grid)


def _find_object_contours(is_foreground: np.ndarray) -> list[np.ndarray]:
    """Return the outlines of the solid objects. Thin ones, such as a scanner's headrest or text, are removed."""
    mask = cv2.morphologyEx(is_foreground.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    cv2.drawContours(mask, cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], -1, 1, cv2.FILLED)
    mask = cv2.morphologyEx(mask, cv2.MORPH_OPEN, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7)))
    mask = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9)))
    return list(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])
