"""The reader of whole slides: tiled TIFF, OME-TIFF and SVS files, of which only the headers are held in memory."""

import math
from dataclasses import dataclass
from itertools import groupby, islice, pairwise, takewhile
from typing import Any

from structip_web.errors import InputError
from structip_web.imaging import limits
from structip_web.imaging.decoders import TIFF_IMAGE_CODECS, check_tiff_layout, is_tiff, open_tiff
from structip_web.imaging.images import report_damage
from structip_web.imaging.slide_levels import OVERVIEW_SIDE_PIXELS, SlideImage, TiledPlane
from structip_web.imaging.sources import Source
from structip_web.imaging.stack_axes import PagePosition, parse_page_positions

MAX_LEVEL_COUNT = 20
MINISBLACK, RGB, YCBCR = 1, 2, 6  # values of the PhotometricInterpretation tag


@dataclass(frozen=True, eq=False)
class Slide:
    """The first field of view in a tiled TIFF file. `planes` is indexed [channel][focus or time]."""

    planes: list[list[SlideImage]]
    has_unread_pages: bool
    is_lossy: bool
    tile_count: int

    @property
    def has_pyramid(self) -> bool:
        """Whether the levels are dense enough that a view at any zoom needs a bounded read."""
        sides = [max(level.shape) for level in self.planes[0][0].levels]
        return (len(sides) > 1 or sides[0] <= OVERVIEW_SIDE_PIXELS) and (
            sides[-1] <= limits.MAX_COARSEST_LEVEL_SIDE_PIXELS
            and all(finer <= limits.MAX_LEVEL_RATIO * (coarser + 1) for finer, coarser in pairwise(sides))
        )


def open_slide(source: Source) -> Slide | None:
    """Return `source` as a slide, or None if it must be, or is better, decoded in one piece."""
    slide = open_tiled_tiff(source, min_side=OVERVIEW_SIDE_PIXELS + 1)
    if slide is None or slide.has_pyramid:
        return slide
    image, plane_count = slide.planes[0][0], sum(map(len, slide.planes))
    bytes_per_pixel = plane_count * math.prod(image.shape[2:]) * image.dtype.itemsize
    is_loadable = source.size <= limits.MAX_FILE_BYTES
    return None if is_loadable and limits.fits_in_memory(image.shape[1], image.shape[0], bytes_per_pixel) else slide


def open_tiled_tiff(source: Source, min_side: int = 0) -> Slide | None:
    """Parse the headers of an upright, grey or RGB, tiled TIFF file. Return None for any other file.

    Raise InputError if the file is truncated or exceeds a limit.
    """
    if not is_tiff(source):
        return None
    file_size = source.size  # A storage error must not be reported as damage.
    with source.open() as stream, report_damage(source.name), open_tiff(stream) as tiff:
        first_page: Any = tiff.pages.first
        if not _is_supported_page(first_page) or max(first_page.imagewidth, first_page.imagelength) < min_side:
            return None
        pages = [page.aspage() for page in islice(tiff.pages, limits.MAX_PAGES + 1)]
        if len(pages) > limits.MAX_PAGES:
            raise InputError(f"{source.name} has more than {limits.MAX_PAGES} pages, which is the limit.")
        positions = parse_page_positions(first_page.description)
        full_pages = list(takewhile(lambda page: _get_layout(page) == _get_layout(first_page), pages))
        field_pages = full_pages[: sum(position.field_index == 0 for position in positions) or None]
        _check_slide_size(source.name, field_pages)
        other_pages = pages[len(field_pages) :]
        pyramids = _find_pyramids(field_pages, other_pages)
        for levels in pyramids:
            for page in levels:
                _check_level(source.name, page, file_size)
        return Slide(
            _group_planes(source, pyramids, positions),
            has_unread_pages=len(full_pages) > len(field_pages) or any(page.subifds for page in other_pages),
            is_lossy=first_page.compression in TIFF_IMAGE_CODECS,
            tile_count=sum(len(page.dataoffsets) for levels in pyramids for page in levels),
        )


def _is_supported_page(page: Any) -> bool:
    is_converted_to_rgb = page.photometric == YCBCR and page.compression in TIFF_IMAGE_CODECS
    return (
        page.is_tiled
        and (page.photometric in (MINISBLACK, RGB) or is_converted_to_rgb)
        and page.imagedepth == page.tiledepth == 1
        and page.bitspersample >= 8
        and page.dtype.kind in "uif"
        and page.tags.valueof("Orientation", 1) == 1
    )


def _get_layout(page: Any) -> tuple[Any, ...]:
    return page.imagewidth, page.imagelength, page.samplesperpixel, page.dtype


def _is_reduction(page: Any, full_page: Any) -> bool:
    """Return whether `page` can be a level of `full_page`. A label or a photograph of the glass has another shape."""
    full_width, full_height, *sample_layout = _get_layout(full_page)
    scale = max(page.imagewidth, page.imagelength) / max(full_width, full_height)
    size_error = max(abs(scale * full_width - page.imagewidth), abs(scale * full_height - page.imagelength))
    return 0 < scale < 0.9 and size_error <= 2 and [page.samplesperpixel, page.dtype] == sample_layout


def _find_pyramids(field_pages: list[Any], other_pages: list[Any]) -> list[list[Any]]:
    """Return the levels of each of `field_pages`, finest first. They are its SubIFDs, or else among `other_pages`."""
    first_page = field_pages[0]
    if first_page.subifds:
        reductions = [level.aspage() for page in field_pages for level in islice(page.pages or (), MAX_LEVEL_COUNT)]
    else:  # An SVS thumbnail is stored in strips, and is not a level.
        reductions = [page for page in other_pages if page.is_tiled]
    reductions = sorted((page for page in reductions if _is_reduction(page, first_page)), key=_get_layout, reverse=True)
    levels = [list(level_pages) for _, level_pages in groupby(reductions, _get_layout)]
    complete_levels = [level_pages for level_pages in levels if len(level_pages) == len(field_pages)]
    return [list(pyramid) for pyramid in zip(field_pages, *complete_levels, strict=True)]


def _check_slide_size(name: str, pages: list[Any]) -> None:
    page = pages[0]
    bytes_per_pixel = len(pages) * page.samplesperpixel * page.dtype.itemsize
    limits.check_slide_size(name, page.imagewidth, page.imagelength, bytes_per_pixel)
    if (tile_count := sum(len(page.dataoffsets) for page in pages)) > limits.MAX_SLIDE_TILES:
        raise InputError(f"{name} has {tile_count:,} tiles; the limit is {limits.MAX_SLIDE_TILES:,}. Use larger tiles.")


def _check_level(name: str, page: Any, file_size: int) -> None:
    check_tiff_layout(name, page, file_size)
    decoded_bytes = math.prod(page.chunks) * page.dtype.itemsize * (3 if page.planarconfig == 2 else 1)
    limits.check_byte_count(f"A tile of {name}", max(decoded_bytes, *page.databytecounts), limits.MAX_SLIDE_TILE_BYTES)


def _group_planes(source: Source, pyramids: list[list[Any]], positions: list[PagePosition]) -> list[list[SlideImage]]:
    """Return the planes by channel. Without `positions`, each page is a channel. An alpha sample is ignored."""
    planes: dict[tuple[int, int], list[SlideImage]] = {}  # by (channel index, sample index)
    for page_index, levels in enumerate(pyramids):
        page = levels[0]
        sample_count = page.samplesperpixel - (bool(page.extrasamples) and page.extrasamples[0] != 0)
        is_rgb = sample_count == 3 or page.photometric != MINISBLACK
        for samples in [range(3)] if is_rgb else [range(index, index + 1) for index in range(sample_count)]:
            key = positions[page_index].channel_index if page_index < len(positions) else page_index, samples.start
            planes.setdefault(key, []).append(SlideImage([TiledPlane(source, level, samples) for level in levels]))
            limits.check_channel_count(source.name, len(planes))
    return list(planes.values())
