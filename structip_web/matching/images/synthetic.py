"""Synthetic image pairs with a known transform, made from the public-domain images in scikit-image."""

import cv2
import numpy as np
from skimage import data

from structip_web.matching.images.pyramid import build_similarity
from structip_web.matching.transforms.transform import Transform


def demo_pair(seed: int = 0) -> tuple[np.ndarray, np.ndarray, Transform]:
    """Create a fundus photograph and a synthetic angiogram of it.

    The function has a noun for its name because docs/image-matching.md shows it.

    Parameters
    ----------
    seed : int, optional
        The seed of the random transform and noise.

    Returns
    -------
    moving : (900, 900, 3) ndarray of uint8
        The colour fundus photograph.
    fixed : (900, 900) ndarray of uint8
        The synthetic angiogram.
    transform : Transform
        The true transform from `moving` to `fixed`.
    """
    rng = np.random.default_rng(seed)
    moving = cv2.resize(data.retina(), (900, 900), interpolation=cv2.INTER_AREA)
    green = moving[..., 1].astype(np.float32) / 255
    mask = cv2.erode((moving[..., 0] > 30).astype(np.float32), np.ones((15, 15), np.uint8), borderValue=0)
    vessels = cv2.morphologyEx(cv2.GaussianBlur(green, (0, 0), 1), cv2.MORPH_BLACKHAT, np.ones((21, 21), np.uint8))
    angiogram = mask * (0.6 * green + 5 * vessels)
    fixed, transform = simulate_view(angiogram, rng, angle=rng.uniform(-0.6, 0.6), scale=rng.uniform(0.9, 1.2))
    return moving, fixed, transform


def simulate_view(
    grey: np.ndarray, rng: np.random.Generator, *, angle: float, scale: float, x_scale: float = 1.0
) -> tuple[np.ndarray, Transform]:
    """Simulate another 8-bit image of `grey` (values from 0 to 1), and return it with the true transform.

    The image is rotated by `angle` radians, scaled by `scale`, foreshortened by `x_scale`, and randomly shifted. Noise
    is added.
    """
    size = np.array(grey.shape[::-1])
    shift = rng.uniform(-0.05, 0.05, 2) * size
    rotation = build_similarity(scale, angle, source=size / 2)
    matrix = build_similarity(target=size / 2 + shift) @ np.diag([x_scale, 1, 1]) @ rotation
    smoothed = cv2.GaussianBlur(grey, (0, 0), 0.4 / min(scale * x_scale, 1))
    warped = cv2.warpPerspective(smoothed, matrix, grey.shape[::-1])
    noisy = warped + rng.normal(0, 0.008, warped.shape)
    return (255 * noisy.clip(0, 1)).round().astype(np.uint8), Transform("affine", matrix)
