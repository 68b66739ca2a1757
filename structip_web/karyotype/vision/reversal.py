"""Reads R bands as the reverse of G bands, and limits the confidence of such a reading."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.special import log_softmax

from structip_web.karyotype.cell import Finding
from structip_web.karyotype.classes import CLASSES
from structip_web.karyotype.geometry.shapes import Shape, interpolate_path
from structip_web.karyotype.vision.straightening import (
    STRIP_HEIGHT_PIXELS,
    TIP_MARGIN_WIDTHS,
    CellStatistics,
    straighten_shapes,
)

MAX_LOG_RATIO = 2.0  # between two classes, which keeps every label doubtful
SATURATION_NATS = 5.0  # a class that is this much less probable than the best loses most of MAX_LOG_RATIO
MARKER_SCORE = -10.0
MEAN_STRIP_INTENSITY = 0.625


def limit_confidence(finding: Finding) -> Finding:
    """Return `finding` with weak class scores, no preference for a marker, and no evidence of structure."""
    class_scores = np.array(finding.scores[: len(CLASSES)])
    scores = np.append(MAX_LOG_RATIO * np.expm1((class_scores - class_scores.max()) / SATURATION_NATS), MARKER_SCORE)
    scores = log_softmax(scores) + np.logaddexp.reduce(finding.scores[:-1])
    return finding.model_copy(update={"scores": (*scores.round(3).tolist(), finding.scores[-1]), "structure": None})


def reverse_bands(normalized_image: np.ndarray, shapes: Sequence[Shape], statistics: CellStatistics) -> np.ndarray:
    """Exchange dark and pale bands along each of `shapes`. Edges and the gap between chromatids are kept."""
    gains = np.ones_like(normalized_image)
    margin = TIP_MARGIN_WIDTHS * statistics.width
    strips = straighten_shapes(normalized_image, shapes, statistics, STRIP_HEIGHT_PIXELS)
    for shape, (intensity, mask) in zip(shapes, strips, strict=True):
        distances = np.linspace(-margin, shape.length + margin, STRIP_HEIGHT_PIXELS)
        row_sigma = 0.12 * statistics.width / (distances[1] - distances[0])
        envelope = (2 * cv2.GaussianBlur(mask, (0, 0), 1.5, sigmaY=row_sigma) - 0.7).clip(0, 1)
        if not (is_inside := envelope.max(1) > 0.6).any():
            continue
        weights = envelope[is_inside]
        profile = (intensity[is_inside] * weights).sum(1) / np.square(weights).sum(1)
        row_gains = (2 * MEAN_STRIP_INTENSITY - profile).clip(0.2) / profile.clip(0.2)
        shape_mask, origin = shape.to_mask()
        pixels = np.argwhere(cv2.dilate(shape_mask, np.ones((5, 5))))[:, ::-1] + origin
        offsets = pixels[:, None] - interpolate_path(shape.axis, distances[is_inside])
        nearest_rows = np.square(offsets).sum(2).argmin(1)
        x, y = pixels.clip(0, np.array(gains.shape[::-1]) - 1).T
        gains[y, x] = row_gains[nearest_rows]
    return normalized_image * cv2.GaussianBlur(gains, (0, 0), 1)
