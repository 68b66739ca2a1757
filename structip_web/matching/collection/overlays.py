"""Images for the inspection of a landmarked collection."""

from collections.abc import Collection

import cv2
import numpy as np

from structip_web.matching.collection.results import Superimposition
from structip_web.matching.io.visualization import GREEN, MAGENTA, PANE_SIDE_PIXELS, TEXT_COLOUR, Pane, draw_marker

SPECIMEN_COLOUR = (150, 150, 150)


def draw_landmarks(image: np.ndarray, points: np.ndarray, doubtful_indices: Collection[int]) -> np.ndarray:
    """Draw numbered `points` on `image`: as dots, or as magenta rings with a question mark if they are doubtful."""
    pane = Pane.from_input(image, points, PANE_SIDE_PIXELS)
    for index in np.flatnonzero(~np.isnan(points[:, 0])):
        position, is_doubtful = pane.map_points(points[index]), index in doubtful_indices
        colour = MAGENTA if is_doubtful else GREEN
        draw_marker(pane.pixels, position, colour, filled=not is_doubtful)
        _draw_label(pane.pixels, f"{index + 1}{'?' * is_doubtful}", position, colour)
    return pane.pixels


def draw_procrustes_overlay(superimposition: Superimposition) -> np.ndarray:
    """Draw the superimposed shapes and their mean. An outlier's worst landmark is labelled with its row number."""
    mean, shapes = superimposition.mean, superimposition.shapes
    outlier_indices = np.flatnonzero(superimposition.outlier_mask).tolist()
    all_points = shapes.reshape(-1, 2)
    pane = Pane.from_input(None, 1.1 * all_points[~np.isnan(all_points[:, 0])], PANE_SIDE_PIXELS)
    for specimen_index, shape in enumerate(shapes):
        is_outlier = specimen_index in outlier_indices
        for position in pane.map_points(shape[~np.isnan(shape[:, 0])]):
            draw_marker(pane.pixels, position, MAGENTA if is_outlier else SPECIMEN_COLOUR, filled=not is_outlier)
    for index, position in enumerate(pane.map_points(mean)):
        draw_marker(pane.pixels, position, GREEN)
        _draw_label(pane.pixels, str(index + 1), position + 8, TEXT_COLOUR)
    for specimen_index in outlier_indices:
        worst_index = superimposition.find_worst_landmark(specimen_index)
        label = f"specimen {specimen_index + 1}: {worst_index + 1}"
        _draw_label(pane.pixels, label, pane.map_points(shapes[specimen_index, worst_index]), MAGENTA)
    return pane.pixels


def _draw_label(canvas: np.ndarray, text: str, position: np.ndarray, colour: tuple[int, int, int]) -> None:
    x, y = position.clip(-1e6, 1e6).astype(int).tolist()
    cv2.putText(canvas, text, (x + 7, y - 7), cv2.FONT_HERSHEY_SIMPLEX, 0.45, colour, 1, cv2.LINE_AA)
