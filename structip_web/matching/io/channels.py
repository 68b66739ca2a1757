"""The channels of an image file, and the choice of the one to match on."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from xml.etree import ElementTree

import numpy as np

from structip_web.errors import InputError
from structip_web.imaging import Readable, Source, limits, load_source, open_source
from structip_web.imaging.decoders import open_tiff
from structip_web.imaging.images import read_channels
from structip_web.imaging.slide_levels import Raster, SlideImage, read_overview
from structip_web.imaging.slides import open_slide
from structip_web.imaging.stack_axes import read_page_positions
from structip_web.imaging.stacks import Plane
from structip_web.imaging.tables import quote_cell
from structip_web.matching.formats.records import sanitize_name

THUMBNAIL_SOURCE_SIDE_PIXELS = 256
# Nuclei are present throughout a tissue, and visible in almost every other stain.
NUCLEAR_CHANNEL_PATTERN = re.compile(r"dapi|hoechst|\bdna|nucle|counterstain|ha?ematoxylin", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class ImageStack:
    """The planes of an image, indexed [channel][focus or time], and a name for each channel, which may be empty."""

    planes: Sequence[Sequence[Raster]]
    channel_names: list[str]
    has_unread_pages: bool = False
    is_lossy: bool = False  # known only for a slide

    def list_planes(self) -> list[Raster]:
        """Return the planes in the order of an OME-TIFF file, in which the channel varies fastest."""
        return [plane for focus_planes in zip(*self.planes, strict=True) for plane in focus_planes]

    @property
    def channel_labels(self) -> list[str]:
        return [name or str(number) for number, name in enumerate(self.channel_names, 1)]

    def find_channel(self, channel: str | None, file_name: str) -> int:
        """Return the index of `channel`, a name or a number from 1. By default, choose the best one for matching."""
        indices = range(len(self.planes))
        if channel is None:
            nuclear_indices = [index for index in indices if NUCLEAR_CHANNEL_PATTERN.search(self.channel_names[index])]
            if len(candidates := nuclear_indices or list(indices)) == 1:
                return candidates[0]
            # Sparse markers and noise both average out in a thumbnail.
            return max(candidates, key=lambda index: _compute_coarse_contrast(self.planes[index][0]))
        return find_channel_index(self.channel_labels, channel, file_name)


def find_channel_index(labels: list[str], channel: str | int, file_name: str) -> int:
    """Return the index of `channel`, which is one of `labels` in any case, or a number from 1."""
    names = [label.casefold() for label in labels] if isinstance(channel, str) else []
    for candidates in (names, [str(index + 1) for index in range(len(labels))]):
        if (key := str(channel).casefold()) in candidates:
            return candidates.index(key)
    raise InputError(f"{file_name} has no channel {quote_cell(str(channel))}. Choose from {', '.join(labels)}.")


def format_channel_note(file_name: str, labels: list[str], index: int) -> str:
    return f"{file_name} has {len(labels)} channels; {labels[index]} is used."


def _compute_coarse_contrast(image: Raster) -> float:
    return float(Plane(read_overview(image, THUMBNAIL_SOURCE_SIDE_PIXELS), "").thumbnail.std())


def open_stack(source: Source, *, all_pages: bool = False, require_pyramid: bool = False) -> ImageStack:
    """Like `read_stack`, but the planes of a whole slide are `SlideImage` objects, which decode on demand."""
    if (slide := open_slide(source)) is None:
        return read_stack(source, all_pages=all_pages)
    if require_pyramid and not slide.has_pyramid:
        raise InputError(
            f"{source.name} is too large to match without a full pyramid: each level must be at most "
            f"{limits.MAX_LEVEL_RATIO} times smaller than the last, down to {limits.MAX_COARSEST_LEVEL_SIDE_PIXELS:,} "
            "pixels a side or fewer. Save it as a pyramidal OME-TIFF."
        )
    return _build_stack(source, slide.planes, slide.has_unread_pages, is_lossy=slide.is_lossy)


def read_raster(file: Readable | Raster) -> Raster:
    """Return the image to match on by default: an array, or a `SlideImage` if `file` is a whole slide."""
    if isinstance(file, np.ndarray | SlideImage):
        return file
    source = open_source(file)
    stack = open_stack(source, require_pyramid=True)
    return stack.planes[stack.find_channel(None, source.name)][0]


def read_stack(source: Source, *, all_pages: bool = False) -> ImageStack:
    """Decode the first field of view in `source`.

    A file with a single channel is reduced to its first page, unless `all_pages`. Pages of one size that the file does
    not assign to an axis then count as channels.
    """
    source = load_source(source)
    positions = read_page_positions(source)
    is_multichannel = any(position.channel_index and not position.field_index for position in positions)
    planes: dict[tuple[int, int], list[np.ndarray]] = {}  # by (channel index, sample index)
    decoded_bytes, has_unread_pages = 0, False
    for page_index, samples in enumerate(read_channels(source)):
        position = positions[page_index] if page_index < len(positions) else None
        if page_index:
            first_plane = planes[0, 0][0]
            is_other_field = bool(positions) and (position is None or position.field_index > 0)
            has_unread_pages = is_other_field or not (all_pages or is_multichannel)
            has_unread_pages |= (samples[0].shape, samples[0].dtype) != (first_plane.shape, first_plane.dtype)
        if page_index >= limits.MAX_PAGES:
            raise InputError(f"{source.name} has more than {limits.MAX_PAGES} pages, which is the limit.")
        if has_unread_pages:
            break
        decoded_bytes += sum(sample.nbytes for sample in samples)
        limits.check_byte_count(f"{source.name}, once decoded,", decoded_bytes, limits.MAX_DECODED_BYTES)
        for sample_index, sample in enumerate(samples):
            planes.setdefault((position.channel_index if position else page_index, sample_index), []).append(sample)
    return _build_stack(source, list(planes.values()), has_unread_pages)


def _build_stack(
    source: Source, planes: Sequence[Sequence[Raster]], has_unread_pages: bool, *, is_lossy: bool = False
) -> ImageStack:
    if len(set(map(len, planes))) > 1:
        raise InputError(f"{source.name} is incomplete: its channels have different numbers of planes.")
    names = _read_channel_names(source) if len(planes) > 1 else []
    return ImageStack(planes, (names + [""] * len(planes))[: len(planes)], has_unread_pages, is_lossy)


def _read_channel_names(source: Source) -> list[str]:
    # It may not be a TIFF file, or have invalid metadata.
    with source.open() as stream, suppress(Exception), open_tiff(stream) as tiff:
        if tiff.imagej_metadata:
            return [sanitize_name(label.partition("\n")[0]) for label in tiff.imagej_metadata["Labels"]]
        channels = ElementTree.fromstring(tiff.pages.first.description).findall("{*}Image/{*}Pixels/{*}Channel")
        return [sanitize_name(channel.get("Name") or channel.get("Fluor", "")) for channel in channels]
    return []
