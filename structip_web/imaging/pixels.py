"""Conversion of decoded pixels to grey, to the 8-bit display range, and to image files."""

import hashlib
from collections.abc import Iterator
from io import BytesIO
from typing import Literal

import numpy as np
from PIL import Image

LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)
WEBP_MAX_SIDE_PIXELS = 16383
STRIP_ROW_COUNT = 64


def to_grey(pixels: np.ndarray) -> np.ndarray:
    """Convert an image to normalised grey, with ITU-R BT.601 luma weights.

    Parameters
    ----------
    pixels : ndarray of shape (height, width) or (height, width, 3)
        A grey or RGB image of any numeric dtype.

    Returns
    -------
    ndarray of float32, shape (height, width)
        Intensities scaled so that the minimum is 0 and the maximum is 1. A constant image becomes 0.
    """
    # einsum casts in small buffers, whereas a matrix product would first copy the entire image as floats.
    grey = pixels if pixels.ndim == 2 else np.einsum("yxc,c->yx", pixels, LUMA_WEIGHTS)
    can_overwrite = grey is not pixels and grey.dtype == np.float32
    normalized = grey if can_overwrite else np.empty(grey.shape, np.float32)
    for row_slice, strip in _iter_normalized_strips(grey):
        normalized[row_slice] = strip
    return normalized


def to_display(pixels: np.ndarray, value_range: tuple[float, float] | None = None) -> np.ndarray:
    """Convert an image to 8 bits for display.

    Parameters
    ----------
    pixels : ndarray of shape (height, width) or (height, width, 3)
        A grey or RGB image of any numeric dtype.
    value_range : (float, float), optional
        The values that become 0 and 255, beyond which values are clipped. By default, the minimum and the maximum.

    Returns
    -------
    ndarray of uint8
        `pixels` itself if it is uint8, otherwise a copy with its range stretched to 0..255.
    """
    if pixels.dtype == np.uint8:
        return pixels
    display_pixels = np.empty(pixels.shape, np.uint8)
    for row_slice, strip in _iter_normalized_strips(pixels, value_range):
        display_pixels[row_slice] = (strip.clip(0, 1) * 255).round()
    return display_pixels


def shrink_image(pixels: np.ndarray, max_side: int) -> np.ndarray:
    """Convert an image to 8 bits and downscale it to at most `max_side`, preserving the aspect ratio.

    Parameters
    ----------
    pixels : ndarray of shape (height, width) or (height, width, 3)
        A grey or RGB image of any numeric dtype.
    max_side : int
        The maximum width and height, in pixels. A smaller image is not enlarged.

    Returns
    -------
    ndarray of uint8
        The downscaled image.
    """
    image = Image.fromarray(to_display(pixels))
    image.thumbnail((max_side, max_side), Image.Resampling.LANCZOS)
    return np.array(image)


def encode_image(pixels: np.ndarray, format: Literal["png", "webp", "tiff"], max_side: int | None = None) -> bytes:
    """Encode an image as a file with no metadata.

    Parameters
    ----------
    pixels : ndarray of shape (height, width) or (height, width, 3)
        A grey or RGB image of any numeric dtype.
    format : {"png", "webp", "tiff"}
        TIFF preserves any bit depth. PNG preserves 16-bit grey and is otherwise 8-bit. WebP is lossy, for display.
    max_side : int, optional
        If given, the image is first converted to 8 bits and downscaled to at most this width and height.

    Returns
    -------
    bytes
        The content of the file.
    """
    if format == "webp":
        max_side = min(max_side or WEBP_MAX_SIDE_PIXELS, WEBP_MAX_SIDE_PIXELS)
    if max_side is not None:
        pixels = shrink_image(pixels, max_side)
    buffer = BytesIO()
    if format == "tiff":
        import tifffile

        photometric = "rgb" if pixels.ndim == 3 else "minisblack"
        tifffile.imwrite(
            buffer,
            pixels,
            photometric=photometric,
            compression="zlib",
            compressionargs={"level": 1},
            metadata=None,
            software=False,
        )
    elif format == "png":
        from imagecodecs import PNG, png_encode  # Three times as fast as Pillow at the same file size.

        is_16_bit_grey = pixels.ndim == 2 and pixels.dtype == np.uint16
        png_pixels = np.ascontiguousarray(pixels if is_16_bit_grey else to_display(pixels))
        return bytes(png_encode(png_pixels, strategy=PNG.STRATEGY.RLE, filter=PNG.FILTER.PAETH))
    else:
        Image.fromarray(pixels).save(buffer, "WEBP", quality=92, method=1)
    return buffer.getvalue()


def compute_pixel_digest(pixels: np.ndarray) -> str:
    """Compute a hash of an image that is independent of its file's name, lossless format and metadata.

    Parameters
    ----------
    pixels : ndarray of shape (height, width) or (height, width, 3)
        A grey or RGB image of any numeric dtype.

    Returns
    -------
    str
        The hexadecimal SHA-256 digest of the shape, dtype and values.
    """
    digest = hashlib.sha256(f"{pixels.shape} {pixels.dtype}".encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.hexdigest()


def _iter_normalized_strips(
    pixels: np.ndarray, value_range: tuple[float, float] | None = None
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield (row slice, float32 strip) for `pixels`, scaled to the range 0 to 1.

    32-bit pixels need float64 arithmetic, and processing by strips avoids a float64 copy of the entire image.
    """
    minimum, maximum = value_range or (float(pixels.min()), float(pixels.max()))
    for top in range(0, len(pixels), STRIP_ROW_COUNT):
        row_slice = slice(top, top + STRIP_ROW_COUNT)
        yield (
            row_slice,
            ((pixels[row_slice].astype(np.float64) - minimum) / (maximum - minimum or 1)).astype(np.float32),
        )
