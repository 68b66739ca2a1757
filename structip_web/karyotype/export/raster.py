"""Rasterises drawings."""

import re
from collections.abc import Mapping
from functools import lru_cache
from io import BytesIO
from xml.etree.ElementTree import Element, tostring

import numpy as np
from PIL import Image, ImageColor

from structip_web.karyotype.export.layout import PAGE_MARGIN, PAGE_WIDTH
from structip_web.karyotype.export.typesetting import render_template

PIXELS_PER_PAGE_UNIT = 2
SPRITE_HEIGHT, SPRITE_BASELINE = 60, 38  # in page units; enough for stacked marks at the largest font size
PATH_PATTERN = re.compile(r"M([-\d.]+) ([-\d.]+)(.*)")


def create_svg_root() -> Element:
    root = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "xmlns:xlink": "http://www.w3.org/1999/xlink"})
    root.set("font-family", "Noto Sans, Helvetica, Arial, sans-serif")
    return root


def serialize_svg(root: Element, width: int, height: float) -> str:
    root.attrib |= {"width": str(width), "height": str(height), "viewBox": f"0 0 {width} {height}"}
    return tostring(root, "unicode")


def rasterize_svg(root: Element, width: int, height: int) -> Image.Image:
    """Return any SVG as an RGB image."""
    # Typst rounds an image's size up and then resamples it, which blurs the bands unless it is slightly smaller.
    page = {"svg": serialize_svg(root, width, height - 0.01), "width": width - 0.001}
    return Image.open(BytesIO(render_template("picture.typ", page, "png", ppi=72 * PIXELS_PER_PAGE_UNIT))).convert(
        "RGB"
    )


def compose_karyogram(root: Element, height: int, tiles: Mapping[Element, np.ndarray]) -> Image.Image:
    """Return what `rasterize_svg` would, several times faster, by reusing the rendering of each label and arrow.

    `root` may hold only a background, texts, horizontal lines, filled relative paths, and the images in `tiles`.
    """
    background, *elements = root
    page = Image.new("RGB", (_to_pixels(PAGE_WIDTH), _to_pixels(height)), background.attrib["fill"])
    for element in elements:
        attributes = dict(element.attrib)
        if path := PATH_PATTERN.fullmatch(attributes.get("d", "")):
            x, y = _to_pixels(path[1]), _to_pixels(path[2])
        else:
            x, y = _to_pixels(attributes.pop("x")), _to_pixels(attributes.pop("y"))
        if element in tiles:
            page.paste(Image.fromarray(tiles[element]), (x, y))
        elif path and path[3].startswith("H"):
            half_width = PIXELS_PER_PAGE_UNIT // 2
            page.paste(attributes["stroke"], (x, y - half_width, _to_pixels(path[3][1:]), y + half_width))
        else:
            colour = ImageColor.getrgb(attributes.pop("fill"))
            if path:
                attributes["d"] = f"M0 0{path[3]}"
            mask, left, top = _render_sprite(element.tag, tuple(attributes.items()), element.text)
            page.paste(colour, (x + left, y + top), mask)
    return page


def _to_pixels(length: str | float) -> int:
    return round(float(length) * PIXELS_PER_PAGE_UNIT)


@lru_cache(maxsize=128)
def _render_sprite(tag: str, attributes: tuple[tuple[str, str], ...], text: str | None) -> tuple[Image.Image, int, int]:
    """Return the coverage mask of an element, and the mask's offset in pixels from the element's origin."""
    origin_x = PAGE_WIDTH // 2 if ("text-anchor", "middle") in attributes else PAGE_MARGIN
    element = Element(tag, dict(attributes), transform=f"translate({origin_x} {SPRITE_BASELINE})", fill="#fff")
    element.text, root = text, create_svg_root()
    root.extend([Element("rect", width="100%", height="100%"), element])
    # The last row and column are partly the white of Typst's page.
    mask = rasterize_svg(root, PAGE_WIDTH, SPRITE_HEIGHT).getchannel(0)
    box = mask.crop((0, 0, mask.width - 1, mask.height - 1)).getbbox() or (0, 0, 1, 1)
    return mask.crop(box), box[0] - _to_pixels(origin_x), box[1] - _to_pixels(SPRITE_BASELINE)
