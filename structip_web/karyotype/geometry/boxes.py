"""Arithmetic on arrays of (x0, y0, x1, y1) boxes."""

import numpy as np


def compute_areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def compute_intersection_areas(boxes_a: np.ndarray, boxes_b: np.ndarray) -> np.ndarray:
    """Return the matrix of intersection areas between `boxes_a` and `boxes_b`."""
    width = np.minimum(boxes_a[:, None, 2], boxes_b[:, 2]) - np.maximum(boxes_a[:, None, 0], boxes_b[:, 0])
    height = np.minimum(boxes_a[:, None, 3], boxes_b[:, 3]) - np.maximum(boxes_a[:, None, 1], boxes_b[:, 1])
    return width.clip(0) * height.clip(0)


def compute_ious(boxes_a: np.ndarray, boxes_b: np.ndarray) -> np.ndarray:
    """Return the matrix of intersection over union (IoU) between `boxes_a` and `boxes_b`."""
    intersections = compute_intersection_areas(boxes_a, boxes_b)
    return intersections / (compute_areas(boxes_a)[:, None] + compute_areas(boxes_b) - intersections)


def compute_median_diagonal(boxes: np.ndarray) -> float:
    """Return the median diagonal of `boxes`, which measures the scale of a cell."""
    return float(np.median(np.hypot(*(boxes[:, 2:] - boxes[:, :2]).T)))
