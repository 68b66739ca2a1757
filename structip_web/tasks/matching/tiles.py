"""Tiled image pyramids, so that a browser loads a low resolution first and full resolution where it zooms in.

The tiles of an ordinary image are stored. Those of a slide are rendered on request from the uploaded file, and those of
a multichannel image from an 8-bit pyramid of all its channels.
"""

import re
from io import BytesIO
from itertools import product

import numpy as np
from cachetools import TTLCache, cached
from PIL import Image

from structip_web.cases.models import File
from structip_web.imaging import Source, encode_image, limits, to_display
from structip_web.imaging.slide_levels import Raster, read_overview, read_samples
from structip_web.imaging.slide_writer import TILE_SIDE_PIXELS as RENDERED_TILE_SIDE_PIXELS
from structip_web.imaging.slide_writer import iter_tile_slices, write_pyramid
from structip_web.imaging.slides import Slide, open_tiled_tiff
from structip_web.interaction.merge_patch import Json
from structip_web.interaction.protocol import State
from structip_web.tasks.matching.hypothesis import PairImage

TILE_SIDE_PIXELS = 1024
TILE_NAME_PATTERN = re.compile(r"(moving|fixed)(?:\.(\d{1,3}))?-(\d{1,2})-(\d{1,6})-(\d{1,6})\.webp")
RANGE_OVERVIEW_SIDE_PIXELS = 256
SLIDE_CACHE_SECONDS = 600
MIN_CACHED_TILE_COUNT = 20_000  # The weight of a small slide in the cache, for its other metadata.


def describe_pyramid(image: Raster, tile_side: int = TILE_SIDE_PIXELS) -> PairImage:
    height, width = image.shape[:2]
    level_count = 1 + ((max(width, height) - 1) // tile_side).bit_length()
    return PairImage(width=width, height=height, levels=level_count, tile=tile_side)


def build_tiles(side: str, pixels: np.ndarray) -> list[Source]:
    """Encode every pyramid level of `pixels` as WebP tiles, named as `PairImage` describes."""
    tiles, image = [], Image.fromarray(_convert_for_display(pixels, _compute_display_range(pixels)))
    for level in range(describe_pyramid(pixels).levels):
        for left, top in product(range(0, image.width, TILE_SIDE_PIXELS), range(0, image.height, TILE_SIDE_PIXELS)):
            tile = image.crop(
                (left, top, min(left + TILE_SIDE_PIXELS, image.width), min(top + TILE_SIDE_PIXELS, image.height))
            )
            tiles.append(
                Source(
                    f"{side}-{level}-{left // TILE_SIDE_PIXELS}-{top // TILE_SIDE_PIXELS}.webp",
                    encode_image(np.asarray(tile), "webp"),
                )
            )
        image = image.reduce(2)
    return tiles


def prepare_display(side: str, channels: list[Raster]) -> tuple[Json, list[Source]]:
    """Return the evidence and the pictures with which the `channels` of `side` are displayed."""
    first_channel = channels[0]
    is_stored = isinstance(first_channel, np.ndarray) and len(channels) == 1
    pyramid = describe_pyramid(first_channel, TILE_SIDE_PIXELS if is_stored else RENDERED_TILE_SIDE_PIXELS)
    evidence = {"image": pyramid.model_dump(exclude_none=True)}
    if not isinstance(first_channel, np.ndarray):
        return {**evidence, "display_ranges": list(map(_compute_display_range, channels))}, []
    if is_stored:
        return evidence, build_tiles(side, first_channel)
    planes = (_convert_for_display(np.asarray(channel), _compute_display_range(channel)) for channel in channels)
    tiles = (plane[slices] for plane in planes for slices in iter_tile_slices(*plane.shape[:2]))
    write_pyramid(buffer := BytesIO(), tiles, (1, len(channels), *first_channel.shape), np.dtype(np.uint8))
    return evidence, [Source(_get_display_copy_name(side), buffer.getvalue())]


def render_tile(state: State, name: str) -> Source | None:
    """Return the tile `name` of a slide or a multichannel image, or None if there is no such tile."""
    if not (match := TILE_NAME_PATTERN.fullmatch(name)):
        return None
    side, description = match[1], state.evidence.get(match[1], {})
    if "display_ranges" not in description and "channels" not in description:
        return None
    image, channel_index = PairImage(**description["image"]), int(match[2] or description.get("channel", 0))
    level, left, top = int(match[3]), int(match[4]) * image.tile, int(match[5]) * image.tile
    width, height = (
        min(image.tile, -(-length // 2**level) - start) for length, start in ((image.width, left), (image.height, top))
    )
    if level >= image.levels or min(width, height) < 1 or channel_index >= len(description.get("channels", [""])):
        return None
    channel = _open_displayed_slide(state, side).planes[channel_index][0]
    display_range = description["display_ranges"][channel_index] if "display_ranges" in description else None
    pixels = channel.read_region(left, top, width, height, 2**level)
    return Source(name, encode_image(_convert_for_display(pixels, display_range), "webp"))


def _get_display_copy_name(side: str) -> str:
    return f"{side}-channels.ome.tif"


@cached(
    TTLCache(
        2 * limits.MAX_SLIDE_TILES,
        SLIDE_CACHE_SECONDS,
        getsizeof=lambda slide: max(slide.tile_count, MIN_CACHED_TILE_COUNT),
    ),
    key=lambda state, side: (state.id, side),
)
def _open_displayed_slide(state: State, side: str) -> Slide:
    if "display_ranges" in state.evidence[side]:
        (file,) = state.read_files(side)
    else:
        (file,) = (file for file in state.read_files(File.PICTURE) if file.name == _get_display_copy_name(side))
    slide = open_tiled_tiff(file)
    assert slide is not None
    return slide


def _compute_display_range(image: Raster) -> tuple[float, float] | None:
    """Return the values to show as black and white, or None for 8 bits. Hot pixels do not widen the range."""
    if image.dtype == np.uint8:
        return None
    samples = [pixels[::3, ::3].ravel() for pixels in read_samples(image)]
    if not isinstance(image, np.ndarray):
        samples.append(read_overview(image, RANGE_OVERVIEW_SIDE_PIXELS).ravel())
    values = np.concatenate(samples)
    lower_bound, upper_bound = np.quantile(values, [0.0001, 0.9999], method="nearest").tolist()
    if lower_bound < upper_bound:
        return lower_bound, upper_bound
    values = image if isinstance(image, np.ndarray) else values
    return values.min().item(), values.max().item()


def _convert_for_display(pixels: np.ndarray, display_range: tuple[float, float] | None) -> np.ndarray:
    return pixels if display_range is None else to_display(pixels, display_range)
