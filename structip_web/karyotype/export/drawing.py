"""An SVG page with text, arrows and greyscale images, and its conversion to the other formats."""

from base64 import b64encode
from math import ceil
from typing import Literal
from xml.etree.ElementTree import Element, SubElement

import cv2
import imagecodecs
import numpy as np
from PIL import Image, ImageColor

from structip_web.imaging import encode_image
from structip_web.karyotype.export.cutting import Box, Pose, render_cutout
from structip_web.karyotype.export.layout import PAGE_MARGIN, PAGE_WIDTH
from structip_web.karyotype.export.raster import PIXELS_PER_PAGE_UNIT, create_svg_root, rasterize_svg, serialize_svg
from structip_web.karyotype.export.records import CellRecord
from structip_web.karyotype.export.typesetting import wrap_text

type KaryogramFormat = Literal["png", "tiff", "svg"]

BOTTOM_MARGIN = 20
PALETTES = {  # by banding
    "G": {"background": "#fff", "text": "#1b1f26", "muted": "#525a68", "underline": "#9aa1ad", "alert": "#c3231a"},
    "Q": {"background": "#000", "text": "#e7e9ed", "muted": "#a0a8b5", "underline": "#6a717d", "alert": "#ff8a80"},
}


class CellDrawing:
    """A drawing of the chromosomes of `cell`, at `pixels_per_unit`. Only an SVG may have another than the default."""

    def __init__(
        self, cell: CellRecord, pixels_per_unit: float = PIXELS_PER_PAGE_UNIT, image: np.ndarray | None = None
    ) -> None:
        self.pixels_per_unit = pixels_per_unit
        self.cell, self.palette = cell, PALETTES[cell.banding]
        self.image = cell.read_image() if image is None else image
        self.width, self.height = PAGE_WIDTH, 0.0
        self.root = create_svg_root()
        self.tiles: dict[Element, np.ndarray] = {}  # the pixels of each image element, encoded only for an SVG
        self.add_element("rect", width="100%", height="100%", fill=self.palette["background"])

    @property
    def page_height(self) -> int:
        return ceil(self.height + BOTTOM_MARGIN)

    def append_caption(self, text: str, font_size: int, colour_name: str) -> None:
        for line in wrap_text(text, int(1.75 * (self.width - 2 * PAGE_MARGIN) / font_size)):
            self.height += 1.6 * font_size
            self.add_text(line, PAGE_MARGIN, self.height, font_size, colour_name)

    def to_svg(self, *, use_jpeg: bool = False) -> str:
        """`use_jpeg` reduces the size, for a report that holds many cells."""
        self._embed_tiles("jpeg" if use_jpeg else "png")
        return serialize_svg(self.root, self.width, self.page_height)

    def merge_tiles(self) -> None:
        """Replace the images by one, behind the text and lines. In a PDF, each image has a cost in time and memory."""
        size = (round(self.width * self.pixels_per_unit), round(self.page_height * self.pixels_per_unit))
        page = Image.new("L", size, ImageColor.getcolor(self.palette["background"], "L"))
        for element, pixels in self.tiles.items():
            x, y = (round(float(element.attrib[name]) * self.pixels_per_unit) for name in "xy")
            page.paste(Image.fromarray(pixels), (x, y))
            self.root.remove(element)
        width, height = (str(length / self.pixels_per_unit) for length in size)
        self.root.insert(1, merged_element := Element("image", width=width, height=height))
        self.tiles = {merged_element: np.asarray(page)}

    def rasterize(self) -> Image.Image:
        self._embed_tiles("png")
        return rasterize_svg(self.root, self.width, self.page_height)

    def encode(self, file_format: KaryogramFormat) -> bytes:
        if file_format == "svg":
            return self.to_svg().encode()
        pixels = np.asarray(self.rasterize())
        if file_format == "png":  # a fixed filter is several times faster than Pillow's adaptive one
            return bytes(imagecodecs.png_encode(pixels, level=3, filter=imagecodecs.PNG.FILTER.UP))
        return encode_image(pixels, file_format)

    def _embed_tiles(self, image_format: str) -> None:
        options = [cv2.IMWRITE_JPEG_QUALITY, 92] if image_format == "jpeg" else [cv2.IMWRITE_PNG_COMPRESSION, 3]
        for element, pixels in self.tiles.items():
            data = cv2.imencode(f".{image_format}", pixels, options)[1].tobytes()
            element.set("xlink:href", f"data:image/{image_format};base64,{b64encode(data).decode()}")

    def add_element(self, tag: str, parent: Element | None = None, **attributes: object) -> Element:
        values = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
        return SubElement(self.root if parent is None else parent, tag, values)

    def add_text(self, text: str, x: float, y: float, font_size: int, colour_name: str, **attributes: str) -> None:
        fill = self.palette[colour_name]
        self.add_element(
            "text", None, x=f"{x:.1f}", y=f"{y:.1f}", font_size=font_size, fill=fill, **attributes
        ).text = text

    def add_chromosome(self, entity_id: str, pose: Pose, page_box: Box) -> None:
        # Integer pixel coordinates keep the renderer from blurring the bands.
        x0, y0, x1, y1 = (round(value * self.pixels_per_unit) for value in page_box)
        chromosome, size = self.cell.entities[entity_id], (max(x1 - x0, 1), max(y1 - y0, 1))
        pixels = render_cutout(self.cell, self.image, chromosome, pose, size)
        x, y, width, height = (value / self.pixels_per_unit for value in (x0, y0, *size))
        name = f"chromosome-{chromosome.answer}-{entity_id}"
        self.tiles[self.add_element("image", id=name, x=x, y=y, width=width, height=height)] = pixels

    def add_arrow(self, x: float, y: float, side: int, kind: str = "note") -> None:
        """Add an arrow that points at (`x`, `y`) from the left (`side` is -1) or from the right (`side` is 1)."""
        path = f"M{x:.1f} {y:.1f}l{8 * side} -4.5v3.5h{11 * side}v2h{-11 * side}v3.5z"
        self.add_element("path", d=path, fill=self.palette["alert"]).set("class", kind)
