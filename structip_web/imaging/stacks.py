"""Reduction of focus stacks, channels and pyramid levels to one image for each field of view."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import PurePosixPath

import numpy as np
from PIL import Image

from structip_web.errors import InputError
from structip_web.imaging import limits
from structip_web.imaging.images import read_channels
from structip_web.imaging.pixels import encode_image, to_grey
from structip_web.imaging.sources import Readable, Source, load_source
from structip_web.imaging.stack_axes import read_page_positions

THUMBNAIL_SIZE_PIXELS = 64
MIN_SAME_FIELD_CORRELATION = 0.8
COUNTERSTAIN_PATTERN = re.compile(r"dapi|hoechst|counterstain", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Plane:
    pixels: np.ndarray
    channel_name: str

    @cached_property
    def sharpness(self) -> float:
        """The gradient energy relative to the variance, so that it is independent of exposure."""
        grey = to_grey(self.pixels)
        smoothed = _blur_image(grey, 1.5)  # noise is equally sharp in every plane
        energy = sum(float(np.square(np.diff(smoothed, axis=axis)).sum()) for axis in (0, 1))
        return energy / (float(grey.var()) + 1e-12)

    @cached_property
    def thumbnail(self) -> np.ndarray:
        image = Image.fromarray(to_grey(self.pixels))
        return np.array(image.resize((THUMBNAIL_SIZE_PIXELS, THUMBNAIL_SIZE_PIXELS), Image.Resampling.BOX))

    @cached_property
    def signature(self) -> np.ndarray:
        """The band-pass filtered thumbnail as a unit vector. Neither focus nor illumination changes it much."""
        detail = _blur_image(self.thumbnail, 1) - _blur_image(self.thumbnail, 3)
        return detail.ravel() / (np.linalg.norm(detail) + 1e-12)


def _blur_image(grey: np.ndarray, sigma: float) -> np.ndarray:
    import cv2  # on demand, because every process imports this package

    return cv2.GaussianBlur(grey, (0, 0), sigma)


def read_fields(file: Readable) -> Iterator[np.ndarray]:
    """Decode one image for each field of view in a file.

    Pages show one field if ImageJ, OME or tifffile metadata puts them on a channel, focus or time axis. Without such
    metadata, consecutive pages show one field if their content correlates, as for a focus series or a thumbnail.

    Parameters
    ----------
    file : Source or path-like
        An image file in any supported format.

    Yields
    ------
    ndarray of shape (height, width) or (height, width, 3)
        The sharpest full-size plane of the counterstain, with its pixels unchanged. The counterstain is the channel
        named DAPI or Hoechst, or else the one with the most contrast at a coarse scale.

    Raises
    ------
    InputError
        If the file is unreadable, damaged, unsupported or over a size limit.
    """
    source = load_source(file)
    positions = read_page_positions(source)
    best_planes: dict[tuple[int, int], Plane] = {}  # of the current field, by (channel index, sample index)
    previous_plane, decoded_bytes = None, 0
    for page_index, channels in enumerate(read_channels(source)):
        if page_index >= limits.MAX_PAGES:
            raise InputError(f"{source.name} has more than {limits.MAX_PAGES} pages, which is the limit.")
        decoded_bytes += sum(channel.nbytes for channel in channels)
        limits.check_byte_count(f"{source.name}, once decoded,", decoded_bytes, limits.MAX_DECODED_BYTES)
        position = positions[page_index] if page_index < len(positions) else None
        planes = [Plane(channel, position.channel_name if position else "") for channel in channels]
        if previous_plane and not (
            position.field_index == positions[page_index - 1].field_index
            if position
            else planes[0].signature @ previous_plane.signature > MIN_SAME_FIELD_CORRELATION
        ):
            yield _select_counterstain(list(best_planes.values()))
            best_planes = {}
        for sample_index, plane in enumerate(planes):
            key = (position.channel_index if position else 0, sample_index)
            best_planes[key] = _select_sharper(best_planes[key], plane) if key in best_planes else plane
        previous_plane = planes[0]
    yield _select_counterstain(list(best_planes.values()))


def _select_sharper(first: Plane, second: Plane) -> Plane:
    return max(first, second, key=lambda plane: (plane.pixels.shape[0], plane.sharpness))


def _select_counterstain(planes: list[Plane]) -> np.ndarray:
    if len(planes) == 1:
        return planes[0].pixels
    # Probe signals and noise both average out in a thumbnail.
    named_planes = [plane for plane in planes if COUNTERSTAIN_PATTERN.search(plane.channel_name)]
    return max(named_planes or planes, key=lambda plane: float(plane.thumbnail.std())).pixels


def split_pages(source: Source) -> list[Source]:
    """Split a multi-page TIFF or multi-frame DICOM file into one file for each field of view.

    Parameters
    ----------
    source : Source
        An image file in any supported format.

    Returns
    -------
    list of Source
        A lossless TIFF for each image that `read_fields` yields, or `[source]` if it shows one field.

    Raises
    ------
    InputError
        If the file is unreadable, damaged, unsupported or over a size limit.
    """
    fields = read_fields(source)
    first_field, second_field = next(fields), next(fields, None)
    if second_field is None:
        return [source]
    stem = source.name.removesuffix(PurePosixPath(source.name).suffix)
    return [
        Source(f"{stem} page {number}.tif", encode_image(field, "tiff"))
        for number, field in enumerate(chain([first_field, second_field], fields), 1)
    ]


def read_first_field(file: Readable) -> np.ndarray:
    """Decode the first field of view in a file.

    Parameters
    ----------
    file : Source or path-like
        An image file in any supported format.

    Returns
    -------
    ndarray of shape (height, width) or (height, width, 3)
        The first image that `read_fields` yields.

    Raises
    ------
    InputError
        If the file is unreadable, damaged, unsupported or over a size limit.
    """
    return next(read_fields(file))
