"""Renders a cell's image with each object outlined and labelled."""

import cv2
import numpy as np

from structip_web.imaging import encode_image
from structip_web.karyotype.export.records import CellRecord
from structip_web.karyotype.geometry.shapes import normalize_vectors
from structip_web.karyotype.hypothesis import DISCARDED

# By banding: the colours of confident and of doubtful chromosomes.
OUTLINE_COLOURS = {"G": ((33, 96, 196), (200, 70, 0)), "Q": ((125, 176, 255), (242, 184, 91))}
DISCARDED_COLOUR = (140, 140, 140)


def render_outlines(cell: CellRecord) -> bytes:
    """Return a PNG in which a doubtful label ends in a question mark and a discarded object is grey."""
    canvas = cv2.cvtColor(cell.read_image(), cv2.COLOR_GRAY2RGB)
    scale = max(float(np.median([entity.width for entity in cell.entities.values()] or [0])) / 22, 0.7)
    thickness = max(round(scale), 1)
    for entity in cell.entities.values():
        colour = DISCARDED_COLOUR if entity.answer == DISCARDED else OUTLINE_COLOURS[cell.banding][entity.doubtful]
        cv2.polylines(canvas, [np.round(entity.outline).astype(np.int32)], True, colour, thickness, cv2.LINE_AA)
        if entity.answer != DISCARDED:
            name = entity.rearrangement.name if entity.rearrangement else entity.answer
            text, font = name + "?" * entity.doubtful, (cv2.FONT_HERSHEY_SIMPLEX, 0.55 * scale)
            (width, height), _ = cv2.getTextSize(text, *font, thickness)
            x, y = entity.axis[0] + 14 * scale * normalize_vectors(np.subtract(entity.axis[0], entity.axis[1]))
            origin = round(x - width / 2), round(y + height / 2)
            cv2.putText(canvas, text, origin, *font, colour, thickness, cv2.LINE_AA)
    return encode_image(canvas, "png")
