"""Synthetic finished karyogram sheets, with printed numbers, rules and a title."""

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from structip_web.karyotype.classes import AUTOSOMES
from structip_web.karyotype.synthetic import draw_spread

STANDARD_ROWS = (AUTOSOMES[:5], AUTOSOMES[5:12], AUTOSOMES[12:18], (*AUTOSOMES[18:], "X", "Y"))
X_WITH_GROUP_C_ROWS = (AUTOSOMES[:5], (*AUTOSOMES[5:12], "X"), AUTOSOMES[12:18], (*AUTOSOMES[18:], "Y"))


def cut_upright_chromosomes(labels):
    """Return a (label, tile) pair for each of `labels`. Each tile has a white background and the p arm up."""
    spread, tiles = draw_spread(4, labels, crossings=0), []
    for label, axis in zip(labels, spread.axes, strict=True):
        mask = cv2.polylines(np.zeros_like(spread.image), [axis.astype(np.int32)], False, 1, 22)
        stain = np.where(mask, 240 - spread.image.clip(max=240), 0).astype(np.uint8)
        dx, dy = axis[0] - axis[-1]
        rotated = Image.fromarray(stain).rotate(np.degrees(np.arctan2(dx, -dy)), Image.Resampling.BICUBIC, expand=True)
        tiles.append((label, 255 - np.array(rotated.crop(rotated.point(lambda value: value > 15).getbbox()))))
    return tiles


def compose_sheet(tiles, rows=STANDARD_ROWS, *, gap=8, font_size=20, alignment=1.0, has_centre_rule=False):
    """Lay out `tiles`, which are (slot, image) pairs. `alignment` is 1 to align bottoms, and 0.5 to align centres."""
    slots = {slot: [tile for label, tile in tiles if label == slot] for row in rows for slot in row}
    widths = {slot: sum(tile.shape[1] + gap for tile in slots[slot]) for slot in slots}
    heights = [max(len(tile) for slot in row for tile in slots[slot]) for row in rows]
    sheet_width = max(sum(widths[slot] + 40 + gap for slot in row) for row in rows) + 40
    sheet = Image.new("L", (sheet_width, sum(heights) + (len(rows) + 1) * (2 * font_size + 30)), 255)
    draw, font, top = ImageDraw.Draw(sheet), ImageFont.load_default(font_size), 2 * font_size + 15
    draw.text((20, 10), "Synthetic case 1101, slide III, cell 8", 0, font, stroke_width=font_size // 20)
    draw.rectangle((2, 2, sheet.width - 3, sheet.height - 3), outline=0, width=2)
    for row, height in zip(rows, heights, strict=True):
        spacing, x = (sheet_width - sum(widths[slot] for slot in row)) // (len(row) + 1), 0
        if has_centre_rule:
            draw.line((10, top + height // 2, sheet_width - 10, top + height // 2), 60)
        for slot in row:
            x += spacing
            draw.line((x - 8, top + height + 4, x + widths[slot], top + height + 4), 0, 2)
            draw.text((x + widths[slot] / 2, top + height + 10), slot, 0, font, "mt", stroke_width=font_size // 20)
            for tile in slots[slot]:
                sheet.paste(Image.fromarray(tile), (x, top + round(alignment * (height - len(tile)))))
                x += tile.shape[1] + gap
        top += height + 2 * font_size + 30
    return np.array(sheet)
