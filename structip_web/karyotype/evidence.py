"""Converts an analysed cell to what is stored for it: JSON evidence and a compressed picture."""

from typing import Any

import numpy as np

from structip_web import imaging
from structip_web.karyotype.cell import Cell
from structip_web.karyotype.hypothesis import CellKind
from structip_web.karyotype.vision import editing

PICTURE_NAME = "cell.webp"
MAX_PICTURE_BYTES = 200_000  # loads quickly on a slow connection
PICTURE_SIDES_PIXELS = (2400, 2000, 1600, 1300, 1000)


def build_evidence(cell: Cell, kind: CellKind) -> dict[str, Any]:
    """Return the evidence of `cell`, as `solving.compute_hypothesis` takes it."""
    findings = {f"c{number}": finding.model_dump(mode="json") for number, finding in enumerate(cell.findings, 1)}
    size = [*cell.image.shape[::-1]]
    return {
        "findings": findings,
        "unexplained": find_unexplained_boxes(cell),
        "image": {"kind": kind, "banding": cell.banding, "size": size, "levels": _compute_levels(cell)},
    } | ({"band_warning": cell.band_warning} if cell.band_warning else {})


def encode_picture(image: np.ndarray) -> imaging.Source:
    """Encode `image` at the largest of PICTURE_SIDES_PIXELS that fits MAX_PICTURE_BYTES, or else at the smallest."""
    for side in PICTURE_SIDES_PIXELS:
        data = imaging.encode_image(image, "webp", side)
        if len(data) <= MAX_PICTURE_BYTES:
            break
    return imaging.Source(PICTURE_NAME, data)


def find_unexplained_boxes(cell: Cell) -> list[list[float]]:
    """Return the boxes of undetected objects. On a finished sheet, those outside the rows of chromosomes are print."""
    boxes = [list(box) for box in editing.find_undetected_objects(cell)]
    if row_ranges := [finding.box[1::2] for finding in cell.findings if finding.sheet_label]:
        return [box for box in boxes if any(top < (box[1] + box[3]) / 2 < bottom for top, bottom in row_ranges)]
    return boxes


def _compute_levels(cell: Cell) -> list[int]:
    """Return grey levels that span the bands and the background, so that the karyogram is independent of exposure."""
    boxes = np.array([finding.box for finding in cell.findings], int).reshape(-1, 4)
    if not len(boxes):
        return [0, 255]
    pixels = np.concatenate([cell.image[y0 : y1 + 1, x0 : x1 + 1].ravel() for x0, y0, x1, y1 in boxes])
    black, white = np.percentile(pixels, [0.02, 85] if cell.banding == "G" else [15, 99.8])
    return [int(black), max(int(white), int(black) + 1)]
