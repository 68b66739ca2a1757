"""Photometric augmentation."""

import cv2
import numpy as np

_NOISE = np.random.default_rng(0).standard_normal((512, 512), np.float32)  # slicing is faster than sampling


def augment_appearance(normalized_image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `normalized_image` with random changes of focus, contrast, lighting and noise."""
    image, (height, width) = normalized_image, normalized_image.shape
    if rng.random() < 0.4:
        blurred = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.5, 1.2))
        image = image + rng.uniform(-1, 1) * (blurred - image)
    image = image + rng.uniform(-0.3, 0.3) * image * (1 - image.clip(0, 1))
    image = image * np.exp(rng.normal(0, 0.18)) + rng.normal(0, 0.02)
    if rng.random() < 0.25:
        image += cv2.resize(rng.normal(0, 0.07, (2, 2)).astype(np.float32), (width, height))
    if rng.random() < 0.3:
        y, x = rng.integers(0, 512 - max(image.shape), 2)
        image += rng.uniform(0, 0.06) * _NOISE[y : y + height, x : x + width]
    return image.astype(np.float32)


def augment_preparation(normalized_image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `normalized_image`, or sometimes an imitation of another lab's stain, optics or processing."""
    if rng.random() > 0.3:
        return normalized_image
    image, size = normalized_image, normalized_image.shape[::-1]
    if rng.random() < 0.4:  # weak bands
        image = image.clip(0) ** rng.uniform(0.45, 1) * (image / 0.2).clip(0, 1)
    if rng.random() < 0.3:  # a background that was removed by a threshold
        image = image * (image > rng.uniform(0.1, 0.25))
    if rng.random() < 0.4:  # uneven stain
        image = image * np.exp(cv2.resize(rng.normal(-0.1, 0.3, (5, 5)), size))
    if rng.random() < 0.4:  # a fluorescent halo
        image = image + rng.uniform(0, 0.6) * (cv2.blur(image, (7, 7)) - image / 2)
    return image.astype(np.float32)
