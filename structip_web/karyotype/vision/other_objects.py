"""Finds the objects near a spread that look like chromatin, but are not among its chromosomes."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from scipy.ndimage import binary_fill_holes

from structip_web.karyotype.geometry.shapes import Shape, extract_shape
from structip_web.karyotype.vision.normalization import create_disc_kernel
from structip_web.karyotype.vision.straightening import CellStatistics

# The ranges in which a stained object may be chromatin, relative to the cell's median chromosome.
AREA_RANGE, INTENSITY_RANGE = (0.15, 3.0), (0.7, 1.4)
MAX_PEAK_INTENSITY = 2.0  # refractile debris has a darker rim
MAX_DISTANCE_LENGTHS = 1.5  # from the nearest chromosome


def find_other_objects(
    normalized_image: np.ndarray, chromosomes: Sequence[Shape], statistics: CellStatistics
) -> Iterator[Shape]:
    """Yield the connected components outside `chromosomes` that have the size and the stain of chromatin."""
    if not chromosomes:
        return
    stain_mask = (normalized_image > 0.4 * statistics.intensity).astype(np.uint8)
    for shape in chromosomes:
        outline = [shape.outline.round().astype(np.int32)]
        cv2.polylines(cv2.fillPoly(stain_mask, outline, (0,)), outline, True, (0,), 4)
    opened_mask = cv2.morphologyEx(stain_mask, cv2.MORPH_OPEN, create_disc_kernel(0.4 * statistics.width))
    _, labels, stats, centroids = cv2.connectedComponentsWithStats(opened_mask)
    axis_points = np.vstack([shape.axis for shape in chromosomes])
    for label, (x, y, width, height, area) in enumerate(stats.tolist()):
        if not AREA_RANGE[0] < area / statistics.area < AREA_RANGE[1]:
            continue
        window = np.s_[y : y + height, x : x + width]
        mask = labels[window] == label
        intensities = normalized_image[window][mask] / statistics.intensity
        distance = np.linalg.norm(axis_points - centroids[label], axis=1).min() / statistics.length
        is_in_frame = x > 0 and y > 0 and x + width < labels.shape[1] and y + height < labels.shape[0]
        is_chromatin = (
            INTENSITY_RANGE[0] < intensities.mean() < INTENSITY_RANGE[1]
            and np.percentile(intensities, 95) < MAX_PEAK_INTENSITY
        )
        if is_in_frame and is_chromatin and distance < MAX_DISTANCE_LENGTHS:
            yield from filter(None, [extract_shape(np.pad(binary_fill_holes(mask), 1), np.array([x - 1, y - 1]))])
