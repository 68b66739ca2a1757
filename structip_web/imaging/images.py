"""The image reader: decodes any supported file to oriented grey or RGB pixels at the original bit depth."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from structip_web.errors import InputError
from structip_web.imaging.decoders import CHUNK_ROW_COUNT, SIGNATURE_BYTES, find_decoder
from structip_web.imaging.pixels import to_grey
from structip_web.imaging.sources import Readable, Source, load_source


def is_image(source: Source) -> bool:
    """Return whether `source` starts with the signature of a supported image format.

    Parameters
    ----------
    source : Source
        The file to test.

    Returns
    -------
    bool
        True even if the rest of the file is damaged. Use `check_image` to detect that.
    """
    return find_decoder(source.read_range(0, SIGNATURE_BYTES)) is not None


def read_image(file: Readable) -> np.ndarray:
    """Decode the first page of an image file and apply its EXIF orientation.

    Parameters
    ----------
    file : Source or path-like
        A PNG, JPEG, TIFF, BMP, WebP, GIF or DICOM file. The format is detected from the content.

    Returns
    -------
    ndarray of shape (height, width) or (height, width, 3)
        Grey or RGB pixels at the original bit depth. Transparent pixels are composited on white.

    Raises
    ------
    InputError
        If the file is unreadable, damaged, unsupported or over a size limit.
    """
    return next(read_pages(file))


def read_grey(file: Readable) -> np.ndarray:
    """Decode the first page of an image file as normalised grey.

    Parameters
    ----------
    file : Source or path-like
        A PNG, JPEG, TIFF, BMP, WebP, GIF or DICOM file. The format is detected from the content.

    Returns
    -------
    ndarray of float32, shape (height, width)
        Intensities scaled so that the minimum is 0 and the maximum is 1.

    Raises
    ------
    InputError
        If the file is unreadable, damaged, unsupported or over a size limit.
    """
    return to_grey(read_image(file))


def check_image(file: Readable) -> tuple[int, int]:
    """Validate an image file and return its size. The first page is decoded, as only that detects truncation.

    Parameters
    ----------
    file : Source or path-like
        A PNG, JPEG, TIFF, BMP, WebP, GIF or DICOM file. The format is detected from the content.

    Returns
    -------
    width, height : int
        The size in pixels, after the EXIF orientation is applied.

    Raises
    ------
    InputError
        If the file is unreadable, damaged, unsupported or over a size limit.
    """
    height, width = read_image(file).shape[:2]
    return width, height


def read_pages(file: Readable) -> Iterator[np.ndarray]:
    """Decode the pages of a TIFF file or the frames of a DICOM file lazily. Other formats have one page.

    Parameters
    ----------
    file : Source or path-like
        A PNG, JPEG, TIFF, BMP, WebP, GIF or DICOM file. The format is detected from the content.

    Yields
    ------
    ndarray of shape (height, width) or (height, width, 3)
        The pixels of each page, as `read_image` returns them.

    Raises
    ------
    InputError
        If the file is unreadable, damaged, unsupported or over a size limit.
    """
    source = load_source(file)
    for channels in read_channels(source):
        if len(channels) > 1:
            raise InputError(f"{source.name} has {len(channels)} channels. Save one of them, or an RGB composite.")
        yield channels[0]


def read_channels(source: Source) -> Iterator[list[np.ndarray]]:
    """Yield the images of each page: one for a grey or RGB page, or one for each channel of a multichannel page."""
    if not source.data:
        raise InputError(f"{source.name} is empty.")
    decoder = find_decoder(source.data)
    if decoder is None:
        raise InputError(f"{source.name} is not a PNG, JPEG, TIFF, BMP, WebP, GIF or DICOM image.")
    has_pages = False
    with report_damage(source.name):
        for channels, orientation in decoder(source):
            if channels[0].size == 0 or channels[0].dtype.kind not in "uif":
                raise ValueError("it holds no brightness values")
            has_pages = True
            yield [
                np.ascontiguousarray(_apply_orientation(_convert_to_grey_or_rgb(channel), orientation))
                for channel in channels
            ]
        if not has_pages:
            raise ValueError("it has no pages")


@contextmanager
def report_damage(name: str) -> Iterator[None]:
    """Convert a decoder's exception to an InputError about the file `name`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Decoders raise arbitrary exception types on damaged files.
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(f"{name} is damaged or incomplete, or an unsupported variant: {cause}") from error


def _convert_to_grey_or_rgb(pixels: np.ndarray) -> np.ndarray:
    pixels = np.atleast_3d(pixels).astype(pixels.dtype.newbyteorder("="), copy=False)
    if pixels.dtype.kind == "f" and not (finite_mask := np.isfinite(pixels)).all():
        pixels = np.where(finite_mask, pixels, pixels[finite_mask].min() if finite_mask.any() else 0)
    if pixels.shape[2] in (2, 4):
        pixels = _composite_on_white(pixels[..., :-1], pixels[..., -1:])
    # Grey is often saved as three equal channels.
    is_grey = all(np.array_equal(pixels[..., 0], pixels[..., channel]) for channel in range(1, pixels.shape[2]))
    return pixels[..., 0] if is_grey else pixels


def _composite_on_white(colour: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    # A constant alpha channel carries no information, and some programs leave it at zero.
    if alpha.min() == alpha.max():
        return colour
    is_float = colour.dtype.kind == "f"
    max_value = 1.0 if is_float else np.iinfo(colour.dtype).max
    for top in range(0, len(colour), CHUNK_ROW_COUNT):
        row_slice = slice(top, top + CHUNK_ROW_COUNT)
        opacity = alpha[row_slice] / max_value
        blended = colour[row_slice] * opacity + max_value * (1 - opacity)
        colour[row_slice] = blended if is_float else blended.round()
    return colour


def _apply_orientation(pixels: np.ndarray, orientation: int) -> np.ndarray:
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return pixels
