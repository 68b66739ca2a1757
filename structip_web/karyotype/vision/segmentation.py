"""Instance segmentation: the mask of the one chromosome that each box refers to."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.special import expit

from structip_web.karyotype.geometry.shapes import Shape, extract_shape
from structip_web.karyotype.vision.networks import Network

# A box is stretched to fill a square crop, except for the margin.
CROP_SIZE_PIXELS = 48
CROP_MARGIN_PIXELS = 4


def compute_crop_transform(box: np.ndarray, crop_size: int = CROP_SIZE_PIXELS) -> np.ndarray:
    """Return the 2x3 affine matrix from the image to the square crop of `box`."""
    box_size = box[2:] - box[:2]  # on its own line, since mypy takes minutes over nested NumPy overloads
    scales = crop_size * (1 - 2 * CROP_MARGIN_PIXELS / CROP_SIZE_PIXELS) / np.maximum(box_size, 1)
    x, y = (crop_size - 1) / 2 - scales * (box[:2] + box[2:]) / 2
    return np.array([[scales[0], 0, x], [0, scales[1], y]])


def downsample_crop(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, (CROP_SIZE_PIXELS, CROP_SIZE_PIXELS), interpolation=cv2.INTER_AREA)


def draw_hint(points: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Return the segmenter's hint channel, which marks `points` in the crop of `box`."""
    hint = np.zeros((CROP_SIZE_PIXELS, CROP_SIZE_PIXELS), np.float32)
    transform = compute_crop_transform(box)
    x, y = (points @ transform[:, :2] + transform[:, 2]).round().clip(0, CROP_SIZE_PIXELS - 1).astype(int).T
    hint[y, x] = 1
    return cv2.dilate(hint, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))


def segment_boxes(
    segmenter: Network, normalized_image: np.ndarray, boxes: np.ndarray, hints: Sequence[np.ndarray]
) -> list[Shape | None]:
    """Return a shape for each of `boxes`, or None if it is empty. Each of `hints` lists points on that chromosome."""
    if not len(boxes):
        return []
    crops = [(_crop_box(normalized_image, box), draw_hint(hint, box)) for box, hint in zip(boxes, hints, strict=True)]
    (logits,) = segmenter(np.array(crops, np.float32))
    return [
        _decode_shape(box, box_logits, normalized_image.shape) for box, box_logits in zip(boxes, logits, strict=True)
    ]


def _crop_box(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    oversampled_size = 2 * CROP_SIZE_PIXELS
    transform = compute_crop_transform(box, oversampled_size)
    return downsample_crop(cv2.warpAffine(image, transform, (oversampled_size, oversampled_size)))


def _decode_shape(box: np.ndarray, logits: np.ndarray, image_shape: tuple[int, ...]) -> Shape | None:
    origin = np.floor(box[:2] - 3).clip(0).astype(int)
    extent = (np.minimum(box[2:] + 4, image_shape[::-1]).astype(int) - origin).clip(1)
    transform = compute_crop_transform(box - np.tile(origin, 2))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    mask_probability, core_probability = (
        cv2.warpAffine(channel, transform, extent.tolist(), flags=flags) for channel in expit(logits)
    )
    return extract_shape(mask_probability > 0.45, origin, core_probability=core_probability)
