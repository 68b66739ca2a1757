"""The axes that a TIFF file declares for its pages, in ImageJ, OME or tifffile metadata.

`tifffile.TiffFile.series` is avoided because it follows references to other files and allocates by the declared sizes.
"""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from xml.etree import ElementTree

from structip_web.imaging import limits
from structip_web.imaging.decoders import open_tiff
from structip_web.imaging.sources import Source

type Axes = dict[str, int]  # the size of each axis, from the fastest-varying to the slowest

STACK_AXIS_CODES = "CZT"  # channel, focus and time: the field of view is constant along them


@dataclass(frozen=True)
class PagePosition:
    field_index: int
    channel_index: int
    channel_name: str


def read_page_positions(source: Source) -> list[PagePosition]:
    """Return the position of each page of `source`, or an empty list if it declares no stack axes."""
    # It may not be a TIFF file. The decoder reports a damaged one.
    with source.open() as stream, suppress(Exception), open_tiff(stream) as tiff:
        return parse_page_positions(tiff.pages.first.description)
    return []


def parse_page_positions(description: str) -> list[PagePosition]:
    """Return the page positions in a TIFF ImageDescription, or an empty list if its metadata is absent or invalid."""
    try:
        return list(islice(_iter_positions(description), limits.MAX_PAGES))
    except Exception:
        return []


def _iter_positions(description: str) -> Iterator[PagePosition]:
    for field_index, (axes, channel_names) in enumerate(_parse_fields(description)):
        channel_stride = math.prod(list(axes.values())[: list(axes).index("C")]) if "C" in axes else 1
        for page_index in range(math.prod(axes.values())):
            channel_index = page_index // channel_stride % axes.get("C", 1)
            yield PagePosition(field_index, channel_index, dict(enumerate(channel_names)).get(channel_index, ""))


def _parse_fields(description: str) -> Iterator[tuple[Axes, list[str]]]:
    """Yield (axes, channel_names) for each field of view in a TIFF ImageDescription."""
    if description.startswith("ImageJ="):
        sizes = dict(re.findall(r"^(channels|slices|frames)=(\d+)", description, re.MULTILINE))
        yield {code: int(sizes.get(key, 1)) for code, key in (("C", "channels"), ("Z", "slices"), ("T", "frames"))}, []
    elif description.startswith("{"):
        metadata = json.loads(description)
        axes = {code: int(size) for code, size in zip(metadata["axes"], metadata["shape"], strict=True)}
        if set(axes) <= {*STACK_AXIS_CODES, *"YXS"}:
            yield {code: size for code, size in reversed(axes.items()) if code in STACK_AXIS_CODES}, []
    else:
        for pixels in ElementTree.fromstring(description).iterfind("{*}Image/{*}Pixels"):
            channels = pixels.findall("{*}Channel")
            axes = {code: int(pixels.attrib[f"Size{code}"]) for code in pixels.attrib["DimensionOrder"][2:]}
            axes["C"] //= int(channels[0].get("SamplesPerPixel", 1)) if channels else 1  # an RGB page counts as three
            yield axes, [f"{channel.get('Name', '')} {channel.get('Fluor', '')}" for channel in channels]
