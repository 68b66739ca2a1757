"""Joins shapes that lie end to end. The detector may cut a derivative chromosome in two, as it has seen none."""

from collections.abc import Sequence

import cv2
import numpy as np

from structip_web.karyotype.geometry.shapes import (
    AXIS_POINT_COUNT,
    Shape,
    extract_shape,
    normalize_vectors,
    rasterize_outline,
)
from structip_web.karyotype.vision.normalization import create_disc_kernel

MAX_TIP_DISTANCE_WIDTHS = 0.9
MAX_BEND_COSINE = -0.3  # of the angle between the outward directions at the two tips


def join_end_to_end_shapes(shapes: Sequence[Shape], width: float) -> list[Shape]:
    """Return the union of each pair of `shapes` in which one continues the other. `width` is the cell's median."""
    unions = (join_shapes(shapes[i], shapes[j], width) for i, j in _find_end_to_end_pairs(shapes, width))
    return list(filter(None, unions))


def _find_end_to_end_pairs(shapes: Sequence[Shape], width: float) -> list[tuple[int, int]]:
    axes = np.reshape([shape.axis for shape in shapes], (-1, AXIS_POINT_COUNT, 2))
    tips = axes[:, [0, -1]].reshape(-1, 2)
    directions = normalize_vectors(tips - axes[:, [4, -5]].reshape(-1, 2))
    offsets = tips - tips[:, None]
    # Two halves of one chromosome may overlap, so the distance is measured again with both tips moved inwards.
    inner_tips = tips - 0.6 * width * directions
    distances = np.minimum(
        np.linalg.norm(offsets, axis=2), 1.5 * np.linalg.norm(inner_tips - inner_tips[:, None], axis=2)
    )
    is_adjacent = (distances < MAX_TIP_DISTANCE_WIDTHS * width) & (directions @ directions.T < MAX_BEND_COSINE)
    return sorted({(i, j) for i, j in (np.argwhere(is_adjacent) // 2).tolist() if i < j})


def join_shapes(first: Shape, second: Shape, width: float) -> Shape | None:
    """Return the union of two shapes, with the notches at their junction filled."""
    outlines = np.vstack([first.outline, second.outline])
    origin = np.floor(outlines.min(0) - width)
    mask_shape = tuple(np.ceil(outlines.max(0) + width - origin).astype(int))[::-1]
    mask = rasterize_outline(first.outline - origin, mask_shape) | rasterize_outline(
        second.outline - origin, mask_shape
    )
    return extract_shape(cv2.morphologyEx(mask, cv2.MORPH_CLOSE, create_disc_kernel(0.5 * width)), origin)
