"""Structure at the same pixels of two images of one size, such as dust, hot pixels, an overlay grid or a caption."""

import cv2
import numpy as np

from structip_web.matching.images.pyramid import ImagePyramid, View, build_similarity

REMOVAL_SIDE_PIXELS = 768
COMPARISON_SIDE_PIXELS = 256
BACKGROUND_WINDOW_PIXELS = 21  # about twice the width of the largest artefact that is removed
MASK_EROSION_PIXELS = 9
MIN_STATIONARY_CORRELATION = 0.05


def has_stationary_structure(moving: ImagePyramid, fixed: ImagePyramid) -> bool:
    """Return whether fine detail correlates more at a shift of zero than at small shifts along the diagonals."""
    if (moving.size != fixed.size).any():
        return False
    views = _render_views(moving, fixed, 2 * COMPARISON_SIDE_PIXELS)
    mask = _compute_shared_mask(views)
    first, second = (mask * (view.grey - cv2.blur(view.grey, (5, 5))) for view in views)
    covariance = np.vdot(first, second)
    shifted_covariance = max(np.vdot(first, np.roll(second, (3, shift), (0, 1))) for shift in (-3, 3))
    norm = np.linalg.norm(first) * np.linalg.norm(second)
    return bool(covariance - max(shifted_covariance, 0) > MIN_STATIONARY_CORRELATION * norm)


def compute_unshared_fraction(moving: ImagePyramid, fixed: ImagePyramid) -> float:
    """Return the fraction of an image's structure that the other lacks at the same pixels, the lower of the two."""
    mask = _compute_shared_mask(_render_views(moving, fixed, COMPARISON_SIDE_PIXELS))
    # The median filter removes hot pixels, which can outweigh the whole specimen.
    greys = (
        cv2.resize(cv2.medianBlur(view.grey, 3), mask.shape[::-1], interpolation=cv2.INTER_AREA)
        for view in _render_views(moving, fixed, REMOVAL_SIDE_PIXELS)
    )
    first, second = (_blur(grey, 1.5) - _blur(grey, 4) for grey in greys)
    amplitudes = [np.sqrt(_blur(band * band, 4)) for band in (first, second)]
    is_unshared = np.abs(_blur(first * second, 4)) < 0.6 * amplitudes[0] * amplitudes[1]
    # The quietest regions give the amplitude of the noise, which no two images share.
    weights = [mask * (amplitude - 2 * np.quantile(amplitude, 0.05)).clip(min=0) for amplitude in amplitudes]
    return min(float(weight[is_unshared].sum() / (weight.sum() + 1e-9)) for weight in weights)


def remove_stationary_structure(moving: ImagePyramid, fixed: ImagePyramid) -> tuple[ImagePyramid, ImagePyramid]:
    """Return both images with each thin or small feature that they share replaced by its background."""
    greys = [view.grey for view in _render_views(moving, fixed, REMOVAL_SIDE_PIXELS)]
    backgrounds = [
        cv2.medianBlur((255 * grey).round().astype(np.uint8), BACKGROUND_WINDOW_PIXELS).astype(np.float32) / 255
        for grey in greys
    ]
    first, second = (grey - background for grey, background in zip(greys, backgrounds, strict=True))
    # 4 median absolute deviations are 2.7 standard deviations of the noise.
    is_salient = [np.abs(detail) > max(4 * float(np.median(np.abs(detail))), 0.01) for detail in (first, second)]
    is_stationary = is_salient[0] & is_salient[1] & (first * second > 0)
    is_stationary = cv2.dilate(is_stationary.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
    shape = tuple(moving.size[::-1])
    return (
        ImagePyramid(np.where(is_stationary, backgrounds[0], greys[0]), shape),
        ImagePyramid(np.where(is_stationary, backgrounds[1], greys[1]), shape),
    )


def _render_views(moving: ImagePyramid, fixed: ImagePyramid, max_side: int) -> tuple[View, View]:
    scale = min(max_side / moving.size.max(), moving.max_scale, fixed.max_scale)
    width, height = (scale * moving.size).round().astype(int).clip(min=1)
    matrix = build_similarity(scale, 0, (-0.5, -0.5), (-0.5, -0.5))
    return moving.render_view(matrix, (height, width)), fixed.render_view(matrix, (height, width))


def _compute_shared_mask(views: tuple[View, View]) -> np.ndarray:
    return cv2.erode(views[0].mask & views[1].mask, np.ones((MASK_EROSION_PIXELS,) * 2, np.uint8))


def _blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma)
