"""One decoder for each family of image formats. Each yields its pages lazily, as (images, EXIF orientation).

An image has shape (height, width) or (height, width, samples), and is grey or RGB. An alpha sample comes last. A page
has one image, except that a multichannel TIFF page has one for each channel.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from itertools import islice
from typing import IO, Any

import numpy as np
from PIL import (
    BmpImagePlugin,
    ExifTags,
    GifImagePlugin,
    Image,
    ImageFile,
    Jpeg2KImagePlugin,
    JpegImagePlugin,
    PngImagePlugin,
    WebPImagePlugin,
)

from structip_web.errors import InputError
from structip_web.imaging import limits
from structip_web.imaging.sources import Source

type Page = tuple[list[np.ndarray], int]
type Decoder = Callable[[Source], Iterator[Page]]
type PillowPlugin = Callable[[BytesIO], ImageFile.ImageFile]

CHUNK_ROW_COUNT = 512
SIGNATURE_BYTES = 132
# JPEG, and the codes of JPEG 2000, of which the first two are Aperio's.
TIFF_IMAGE_CODECS: dict[int, PillowPlugin] = {
    7: JpegImagePlugin.JpegImageFile,
    **dict.fromkeys((33003, 33005, 33004, 34712), Jpeg2KImagePlugin.Jpeg2KImageFile),
}
# Codecs whose output is bounded by the page size: none, fax, LZW, Deflate, PackBits, LZMA and Zstandard.
TIFF_BOUNDED_CODECS = {1, 2, 3, 4, 5, 8, 32946, 32773, 34925, 50000}


def find_decoder(data: bytes) -> Decoder | None:
    """Return the decoder for the file signature at the start of `data`, or None if the format is unknown."""
    if data[128:132] == b"DICM":  # Checked first, because a DICOM preamble may start with a TIFF signature.
        return _decode_dicom
    if data.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return _decode_tiff
    if data.startswith(b"\x89PNG\r\n\x1a\n"):
        return _decode_png
    if data.startswith(b"\xff\xd8\xff"):
        return partial(_decode_with_pillow, JpegImagePlugin.JpegImageFile)
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return partial(_decode_with_pillow, WebPImagePlugin.WebPImageFile)
    if data.startswith(b"BM") and data[15:18] == b"\0\0\0":
        return partial(_decode_with_pillow, BmpImagePlugin.BmpImageFile)
    if data.startswith((b"GIF87a", b"GIF89a")):
        return partial(_decode_with_pillow, GifImagePlugin.GifImageFile)
    return None


def _open_with_pillow(plugin: PillowPlugin, name: str, data: bytes) -> ImageFile.ImageFile:
    """Parse the header in `data` with `plugin`, without decoding. The caller must check the image size.

    `Image.open` is avoided because it applies Pillow's pixel limit, which is a process-wide setting. The JPEG, WebP and
    GIF plugins apply that limit themselves: by default they warn below `limits.MAX_PIXELS` and raise above it.
    """
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            return plugin(BytesIO(data))
    except Image.DecompressionBombError as error:
        # Pillow raises at twice MAX_IMAGE_PIXELS, which the host program may have lowered.
        max_pixels = min(limits.MAX_PIXELS, 2 * (Image.MAX_IMAGE_PIXELS or limits.MAX_PIXELS))
        raise InputError(f"{name} has too many pixels; the limit is {max_pixels / 1e6:.0f} megapixels.") from error


def _decode_with_pillow(plugin: PillowPlugin, source: Source) -> Iterator[Page]:
    with _open_with_pillow(plugin, source.name, source.data) as image:
        width, height = image.size
        limits.check_image_size(source.name, width, height)
        image.load()
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        mode = "I;16" if image.mode == "I;16" else mode + "A" * image.has_transparency_data
        first_pixel = np.asarray(image.crop((0, 0, 1, 1)).convert(mode))
        pixels = np.empty((height, width, *first_pixel.shape[2:]), first_pixel.dtype)
        for top in range(0, height, CHUNK_ROW_COUNT):  # Converting in one call would allocate two more copies.
            bottom = min(top + CHUNK_ROW_COUNT, height)
            pixels[top:bottom] = np.asarray(image.crop((0, top, width, bottom)).convert(mode))
        orientation = _read_orientation(image)
    del image
    yield [pixels], orientation


def _read_orientation(image: ImageFile.ImageFile) -> int:
    try:
        return image.getexif().get(ExifTags.Base.Orientation, 1)
    except SyntaxError:  # Viewers show an image with unreadable EXIF as it is stored.
        return 1


def _decode_png(source: Source) -> Iterator[Page]:
    bit_depth_and_colour_type = source.data[24:26]
    if bit_depth_and_colour_type not in (b"\x10\x02", b"\x10\x04", b"\x10\x06"):
        yield from _decode_with_pillow(PngImagePlugin.PngImageFile, source)
        return
    import imagecodecs  # Pillow keeps only 8 of the 16 bits when there are several channels.

    with PngImagePlugin.PngImageFile(BytesIO(source.data)) as image:
        limits.check_image_size(source.name, *image.size, 2 * len(image.getbands()))
        image.load()  # Reports truncation, and finds EXIF that follows the pixels.
        orientation = _read_orientation(image)
    del image
    yield [imagecodecs.png_decode(source.data)], orientation


def is_tiff(source: Source) -> bool:
    return find_decoder(source.read_range(0, SIGNATURE_BYTES)) is _decode_tiff


def open_tiff(stream: IO[bytes]) -> Any:
    """Return a `TiffFile` without vendor extensions, so that each page is parsed in full and no other file is read."""
    import tifffile

    return tifffile.TiffFile(stream, name="image.tif", is_ome=False, is_lsm=False, is_scanimage=False)


def _decode_tiff(source: Source) -> Iterator[Page]:
    with open_tiff(BytesIO(source.data)) as tiff:
        pages = [page.aspage() for page in islice(tiff.pages, limits.MAX_PAGES + 1)]
        for page in [page for page in pages if not (page.is_reduced or page.is_mask)] or pages[:1]:
            yield _decode_tiff_page(source, page), int(page.tags.valueof("Orientation", 1))


def check_tiff_layout(name: str, page: Any, file_size: int) -> None:
    """Raise if `page` is truncated, or uses a codec whose output size is unbounded."""
    if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > file_size:
        raise EOFError("the file ends before its pixels do")
    if page.compression not in {*TIFF_BOUNDED_CODECS, *TIFF_IMAGE_CODECS}:
        raise InputError(f"{name} uses an unusual TIFF compression. Save it with LZW, or as PNG.")


def check_tiff_segment(name: str, page: Any, data: bytes, max_bytes: int = limits.MAX_DECODED_BYTES) -> None:
    """Check the size of a strip or tile that is itself an image, since it is decoded at the size in its own header."""
    if plugin := TIFF_IMAGE_CODECS.get(page.compression):
        segment_name = f"A {'tile' if page.is_tiled else 'strip'} of {name}"
        segment = _open_with_pillow(plugin, segment_name, data)
        bytes_per_pixel = len(segment.getbands()) * page.dtype.itemsize
        limits.check_image_size(segment_name, *segment.size, bytes_per_pixel)
        limits.check_byte_count(segment_name, segment.width * segment.height * bytes_per_pixel, max_bytes)


def _check_tiff_page(source: Source, page: Any) -> None:
    """Raise if `page` is invalid or exceeds a size limit."""
    bytes_per_pixel = page.samplesperpixel * page.imagedepth * page.dtype.itemsize
    limits.check_image_size(source.name, page.imagewidth, page.imagelength, bytes_per_pixel)
    limits.check_image_size(
        f"A tile of {source.name}", page.tilewidth, page.tilelength, bytes_per_pixel * page.tiledepth
    )
    check_tiff_layout(source.name, page, source.size)
    if page.compression in TIFF_IMAGE_CODECS:
        for offset, byte_count in zip(page.dataoffsets, page.databytecounts, strict=True):
            if byte_count:
                check_tiff_segment(source.name, page, source.read_range(offset, byte_count))


def _decode_tiff_page(source: Source, page: Any) -> list[np.ndarray]:
    from tifffile import PHOTOMETRIC

    _check_tiff_page(source, page)
    pixels = page.asarray(squeeze=False)[:, 0]  # (planes, height, width, samples); planes or samples is 1.
    pixels = pixels[0] if len(pixels) == 1 else np.moveaxis(pixels[..., 0], 0, -1)
    if pixels.dtype == bool:
        pixels = pixels.astype(np.uint8)
    white_level = 2**page.bitspersample - 1 if pixels.dtype.kind == "u" else 1
    colour_channel_count, has_alpha = 3, bool(page.extrasamples) and page.extrasamples[0] != 0
    match page.photometric:
        case PHOTOMETRIC.PALETTE:
            palette = page.colormap.T
            return [(palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)[pixels[..., 0]]]
        case PHOTOMETRIC.SEPARATED:
            for row in pixels:
                row[:, :3] = (white_level - row[:, :3]) * (1 - row[:, 3:4] / white_level)
            return [pixels[..., :3]]
        case PHOTOMETRIC.MINISWHITE:
            pixels[..., 0] = white_level - pixels[..., 0]
            colour_channel_count = 1
        case PHOTOMETRIC.MINISBLACK:
            colour_channel_count = 3 if pixels.shape[2] - has_alpha == 3 else 1
        case PHOTOMETRIC.RGB:
            pass
        case PHOTOMETRIC.YCBCR if page.compression in TIFF_IMAGE_CODECS:  # The decoder has converted it to RGB.
            pass
        case _:
            raise InputError(f"{source.name} uses a TIFF colour space that is not supported. Save it as RGB or grey.")
    if pixels.shape[2] > colour_channel_count + 1 or (pixels.shape[2] == 2 and not has_alpha):
        limits.check_channel_count(source.name, pixels.shape[2])
        return list(np.moveaxis(pixels, -1, 0))
    pixels = pixels[..., : colour_channel_count + has_alpha]
    return [pixels * np.uint8(255 // white_level) if page.bitspersample in (1, 2, 4) else pixels]


def _decode_dicom(source: Source) -> Iterator[Page]:
    import pydicom
    from pydicom.pixels import apply_color_lut

    # pydicom decompresses an entire deflated file before any size can be checked.
    if pydicom.uid.DeflatedExplicitVRLittleEndian.encode() in source.data:
        raise InputError(f"{source.name} is a deflated DICOM file. Export it uncompressed.")
    dataset = pydicom.dcmread(BytesIO(source.data))
    if "Rows" not in dataset:
        raise InputError(f"{source.name} is a DICOM file that holds no image.")
    bytes_per_pixel = dataset.SamplesPerPixel * max(1, dataset.BitsAllocated // 8)
    limits.check_image_size(source.name, dataset.Columns, dataset.Rows, bytes_per_pixel)
    for pixels in _decode_dicom_frames(source, dataset):
        if dataset.PhotometricInterpretation == "PALETTE COLOR":
            pixels = apply_color_lut(pixels, dataset)
        elif dataset.PhotometricInterpretation == "MONOCHROME1":  # Its lowest value is white.
            pixels = pixels.max() - pixels + pixels.min()
        yield [pixels], 1


def _decode_dicom_frames(source: Source, dataset: Any) -> Iterator[np.ndarray]:
    import imagecodecs
    from pydicom import encaps, uid
    from pydicom.pixels import get_decoder, iter_pixels

    transfer_syntax = dataset.file_meta.TransferSyntaxUID
    # Image archives often use these JPEG variants, for which pydicom needs additional packages.
    decoders: dict[str, Callable[..., np.ndarray]] = {
        uid.JPEGExtended12Bit: imagecodecs.jpeg8_decode,
        uid.JPEGLossless: imagecodecs.jpeg8_decode,
        uid.JPEGLosslessSV1: imagecodecs.jpeg8_decode,
        uid.JPEGLSLossless: imagecodecs.jpegls_decode,
        uid.JPEGLSNearLossless: imagecodecs.jpegls_decode,
    }
    if transfer_syntax not in decoders or dataset.SamplesPerPixel != 1:
        if not get_decoder(transfer_syntax).is_available:
            raise InputError(
                f"{source.name} is compressed as {transfer_syntax.name}, which cannot be read. Export it uncompressed."
            )
        yield from iter_pixels(dataset)
        return
    bytes_per_sample, unused_bit_count = dataset.BitsAllocated // 8, dataset.BitsAllocated - dataset.BitsStored
    for frame in encaps.generate_frames(dataset.PixelData, number_of_frames=int(dataset.get("NumberOfFrames") or 1)):
        pixels = decoders[transfer_syntax](frame, out=np.zeros((dataset.Rows, dataset.Columns), f"u{bytes_per_sample}"))
        yield (
            pixels.view(f"i{bytes_per_sample}") << unused_bit_count >> unused_bit_count
            if dataset.PixelRepresentation
            else pixels
        )
