"""Removes what other objects contribute to a chromosome's picture. No pixel is synthesized or moved."""

from collections.abc import Iterable
from functools import lru_cache

import cv2
import numpy as np

from structip_web.karyotype.export.records import CellRecord
from structip_web.karyotype.geometry.shapes import rasterize_outline
from structip_web.karyotype.hypothesis import CellThing

type Outline = tuple[tuple[float, float], ...]

AXIS_SAMPLE_FRACTIONS = np.arange(3)[:, None] / 3  # of each segment
BODY_RADIUS_WIDTHS = 0.68
MIN_PROTRUSION_RADIUS_WIDTHS = 0.95  # a separated chromatid lies closer to the axis
MAX_PROTRUSION_AREA_FRACTION = 0.12  # a larger one may be a part of the chromosome, as in a triradial


@lru_cache(maxsize=1)
def find_crossings(cell: CellRecord) -> dict[Outline, list[CellThing]]:
    """Return, by each chromosome's outline, the other chromosomes that cover a part of its axis, away from its tips."""
    chromosomes = list(cell.chromosomes.values())
    outlines = [np.array(chromosome.outline, np.float32) for chromosome in chromosomes]
    left, top, right, bottom = np.reshape([chromosome.box for chromosome in chromosomes], (-1, 4)).T
    crossings: dict[Outline, list[CellThing]] = {}
    for chromosome in chromosomes:
        axis, (x0, y0, x1, y1) = np.array(chromosome.axis), chromosome.box
        points = (axis[:-1, None] + np.diff(axis, axis=0)[:, None] * AXIS_SAMPLE_FRACTIONS).reshape(-1, 2)[2:-1]
        crossings[chromosome.outline] = [
            chromosomes[index]
            for index in np.flatnonzero((left < x1) & (x0 < right) & (top < y1) & (y0 < bottom))
            if chromosomes[index].outline != chromosome.outline
            and _covers_any(outlines[index], points, 0.1 * chromosomes[index].width)
        ]
    return crossings


def _covers_any(outline: np.ndarray, points: np.ndarray, min_depth: float) -> bool:
    left, top, width, height = cv2.boundingRect(outline)
    return any(
        left <= x <= left + width
        and top <= y <= top + height
        and cv2.pointPolygonTest(outline, (x, y), True) > min_depth
        for x, y in points.tolist()
    )


def trim_protrusions(mask: np.ndarray, top_left: np.ndarray, chromosome: CellThing) -> np.ndarray:
    """Return `mask`, whose first pixel lies at `top_left`, without small parts that stick out sideways."""
    axis = (np.array(chromosome.axis) - top_left).round().astype(np.int32)
    axis_complement = cv2.polylines(np.ones_like(mask), [axis], False, (0,))
    radii = cv2.distanceTransform(axis_complement, cv2.DIST_L2, 5) / max(chromosome.width, 1)
    if cv2.minMaxLoc(radii, mask)[1] <= MIN_PROTRUSION_RADIUS_WIDTHS:
        return mask
    is_outside_body = (mask > 0) & (radii > BODY_RADIUS_WIDTHS)
    part_labels = cv2.connectedComponents(is_outside_body.astype(np.uint8))[1]
    is_protrusion = np.isin(part_labels, part_labels[is_outside_body & (radii > MIN_PROTRUSION_RADIUS_WIDTHS)])
    if is_protrusion.sum() > MAX_PROTRUSION_AREA_FRACTION * np.count_nonzero(mask):
        return mask
    return np.where(is_protrusion, 0, mask).astype(mask.dtype)


def attenuate_crossings(
    stain: np.ndarray, mask: np.ndarray, top_left: np.ndarray, crossing_chromosomes: Iterable[CellThing]
) -> np.ndarray:
    """Scale `stain` down within each crossing, to the mean of the rest of `mask`. The background's stain is 0."""
    overlaps = [
        (rasterize_outline(other.outline - top_left, mask.shape), other.width) for other in crossing_chromosomes
    ]
    is_clear = (mask > 0) & ~np.any([overlap for overlap, _ in overlaps], axis=0)
    for overlap, width in overlaps:
        if is_clear.any() and (is_covered := (overlap & mask) > 0).any():
            gain = min(1.0, float(stain[is_clear].mean() / (stain[is_covered].mean() + 1e-6)))
            weights = cv2.GaussianBlur(overlap.astype(np.float32), (0, 0), max(0.08 * width, 0.6))
            stain = stain * (1 - weights * (1 - gain))
    return stain
