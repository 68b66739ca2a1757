"""Detection of distinctive points, spread over the entire overlap."""

import cv2
import numpy as np

from structip_web.matching.images.keypoints import detect_sift_points, normalize_contrast
from structip_web.matching.images.pyramid import View

DETECTORS = ("auto", "harris", "sift")


def detect_points(
    view: View, fields: np.ndarray, allowed_mask: np.ndarray, spacing: float, detector: str
) -> np.ndarray:
    """Return integer positions in `allowed_mask` that are at least `spacing` pixels apart.

    The "auto" detector prefers positions where edges have the most varied orientations.
    """
    if detector == "sift":
        positions = detect_sift_points(view).round().astype(int)
    else:
        if detector == "harris":
            strength = cv2.cornerHarris(normalize_contrast(view), 5, 5, 0.04)
        else:
            unsigned = fields[1][..., None].view(np.float32)
            coherence = cv2.magnitude(*cv2.split(cv2.GaussianBlur(unsigned, (0, 0), 2.5)))
            strength = cv2.GaussianBlur(np.abs(fields[1]), (0, 0), 2.5) - coherence
        is_peak = (strength == cv2.dilate(strength, np.ones((5, 5), np.uint8))) & (strength > 0.02 * strength.max())
        rows, columns = np.nonzero(is_peak)
        positions = np.column_stack([columns, rows])[np.argsort(-strength[rows, columns])]

    available_mask, selected = allowed_mask.copy(), []
    for x, y in positions.tolist():
        if available_mask[y, x]:
            selected.append((x, y))
            cv2.circle(available_mask, (x, y), round(spacing), 0, cv2.FILLED)
    return np.array(selected, int).reshape(-1, 2)
