import struct
import subprocess
import sys
import tracemalloc
import zlib
from contextlib import suppress
from io import BytesIO

import imagecodecs
import numpy as np
import pydicom
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

from structip_web.errors import InputError
from structip_web.imaging import (
    Source,
    check_image,
    compute_pixel_digest,
    encode_image,
    is_image,
    limits,
    read_grey,
    read_image,
    split_pages,
    to_display,
    to_grey,
)
from tests.support.image_files import (
    GREY,
    GREY_16_BIT,
    OPAQUE_ALPHA,
    RGB,
    RGB_16_BIT,
    SAMPLE_FILES,
    encode_dicom,
    encode_dicom_jpeg,
    encode_tiff,
    encode_with_pillow,
)


def decode_bytes(data):
    return read_image(Source("细胞 1.JPG", data))


@pytest.mark.parametrize("sample_name", SAMPLE_FILES)
def test_lossless_format_decodes_exactly_regardless_of_file_name(sample_name):
    data, expected = SAMPLE_FILES[sample_name]
    np.testing.assert_array_equal(decode_bytes(data), expected, strict=True)
    assert is_image(Source("points.csv", data))
    assert check_image(Source("a", data)) == (40, 24)


@pytest.mark.parametrize(
    ("format", "mode", "options"),
    [("JPEG", "RGB", {"progressive": True}), ("JPEG", "CMYK", {}), ("TIFF", "YCbCr", {"compression": "jpeg"})],
)
def test_lossy_colour_is_within_tolerance(format, mode, options):
    orange = Image.new("RGB", (32, 16), (240, 130, 20))
    assert (
        np.abs(
            decode_bytes(encode_with_pillow(orange.convert(mode), format, **options)) - np.array([240, 130, 20])
        ).max()
        <= 3
    )


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_exif_orientation_matches_pillow(format, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    data = encode_with_pillow(RGB, format, exif=exif)
    np.testing.assert_array_equal(decode_bytes(data), ImageOps.exif_transpose(Image.open(BytesIO(data))))


def test_12_bit_jpeg_dicom_is_within_tolerance():
    ramp = np.linspace(0, 4095, 24 * 40).reshape(24, 40).astype(np.uint16)
    frame = imagecodecs.jpeg8_encode(ramp, level=98, bitspersample=12)
    pixels = decode_bytes(encode_dicom_jpeg(ramp, pydicom.uid.JPEGExtended12Bit, frame))
    assert np.abs(pixels.astype(int) - ramp).max() <= 8


def test_invalid_exif_is_ignored():
    assert decode_bytes(encode_with_pillow(GREY, "PNG", exif=b"Exif\0\0not exif at all")).shape == GREY.shape


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_transparent_pixels_are_composited_on_white(format):
    pixels = np.array([[[10, 20, 30, 255], [0, 0, 0, 0], [0, 0, 0, 51]]], np.uint8)
    assert decode_bytes(encode_with_pillow(pixels, format)).tolist() == [[[10, 20, 30], [255] * 3, [204] * 3]]


def test_conversions_are_independent_of_bit_depth():
    for pixels in (GREY, GREY_16_BIT, GREY / 1e4 - 5, GREY.astype(np.int32) + 2**30):
        source = Source("a", encode_tiff(pixels))
        assert read_grey(source).dtype == np.float32
        np.testing.assert_allclose(read_grey(source), GREY / 255, atol=1e-6)
        np.testing.assert_array_equal(to_display(read_image(source)), GREY, strict=True)


def test_conversions_do_not_copy_input():
    colour = np.zeros((2000, 500, 3), np.uint16)
    for convert in (to_grey, to_display):
        tracemalloc.start()
        output_bytes, peak_bytes = convert(colour).nbytes, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak_bytes < 2 * output_bytes


def test_constant_and_non_finite_pixels_give_finite_grey():
    assert not read_grey(Source("a", encode_tiff(OPAQUE_ALPHA))).any()
    assert read_grey(Source("a", encode_tiff(np.array([[np.nan, 2, 4, np.inf]])))).tolist() == [[0, 0, 1, 0]]


@pytest.mark.parametrize("sample_name", ["tiff pages", "dicom frames"])
def test_split_pages_returns_one_file_per_page(sample_name):
    first_page, second_page = split_pages(Source("slide.x", SAMPLE_FILES[sample_name][0]))
    assert (first_page.name, second_page.name) == ("slide page 1.tif", "slide page 2.tif")
    np.testing.assert_array_equal(read_image(second_page), ~GREY)


def test_split_pages_skips_thumbnail():
    buffer = BytesIO()
    with tifffile.TiffWriter(buffer) as writer:
        writer.write(GREY[::4, ::4], subfiletype=1)
        writer.write(GREY)
    source = Source("a.tif", buffer.getvalue())
    assert split_pages(source) == [source]
    np.testing.assert_array_equal(read_image(source), GREY)


def test_page_count_over_limit_is_rejected(monkeypatch):
    monkeypatch.setattr(limits, "MAX_PAGES", 4)
    with pytest.raises(InputError, match="more than 4 pages"):
        split_pages(Source("a.tif", encode_tiff(np.stack([GREY] * 6))))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"BMI,x,y\n20,1,2\n30,3,4\n", "is not a PNG"),
        (encode_tiff(np.dstack([GREY] * 5), photometric="minisblack", planarconfig="contig"), "has 5 channels"),
        (encode_tiff(GREY, compression="png"), "unusual TIFF compression"),
        (encode_dicom(GREY, syntax=pydicom.uid.DeflatedExplicitVRLittleEndian), "deflated DICOM"),
    ],
    ids=range(5),
)
def test_unsupported_file_error_names_file_and_cause(data, cause):
    with pytest.raises(InputError, match=f"细胞 1.JPG .*{cause}"):
        decode_bytes(data)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("sample_name", sorted(SAMPLE_FILES.keys() - {"tiff pages"}))
def test_truncated_file_is_rejected(sample_name):
    data = SAMPLE_FILES[sample_name][0]
    with pytest.raises(InputError, match="细胞 1"):
        decode_bytes(data[: len(data) * 2 // 3])


def test_truncated_jpeg_is_rejected():
    with pytest.raises(InputError, match="damaged or incomplete"):
        check_image(Source("a.jpg", encode_with_pillow(RGB, "JPEG")[:-100]))


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.sampled_from(list(SAMPLE_FILES)), st.dictionaries(st.integers(0, 600), st.integers(0, 255), max_size=3))
def test_corrupted_file_decodes_or_raises_input_error(sample_name, byte_changes):
    data = bytearray(SAMPLE_FILES[sample_name][0])
    for offset, value in byte_changes.items():
        data[offset % len(data)] = value
    with suppress(InputError), pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "MAX_PIXELS", 100_000)
        pixels = decode_bytes(bytes(data))
        assert pixels.shape[2:] in ((), (3,))
        assert np.isfinite(pixels).all()


def generate_decompression_bombs():
    png = bytearray(SAMPLE_FILES["png grey"][0])
    png[16:24] = struct.pack(">II", 60_000, 60_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    jpeg = bytearray(encode_with_pillow(GREY, "JPEG"))
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, 60_000, 60_000)
    bmp = bytearray(SAMPLE_FILES["bmp"][0])
    struct.pack_into("<ii", bmp, 18, 60_000, 60_000)
    yield from (
        png,
        jpeg,
        bmp,
        encode_with_pillow(np.zeros((1, 1), np.uint8), "GIF").replace(b"\1\0\1\0", b"\x60\xea" * 2),
    )
    jpeg_in_tiff = bytearray(encode_with_pillow(GREY, "TIFF", compression="jpeg"))
    struct.pack_into(">HH", jpeg_in_tiff, jpeg_in_tiff.index(b"\xff\xc0") + 5, 60_000, 60_000)
    yield jpeg_in_tiff
    struct.pack_into("<ii", bmp, 18, 140_000_000, 1)
    yield bmp
    yield encode_dicom(GREY, Rows=60_000, Columns=60_000)
    for tags, side in (
        (("ImageWidth", "ImageLength"), 60_000),
        (("TileWidth", "TileLength"), 60_000),
        (("ImageWidth", "ImageLength"), 12_000),
    ):
        buffer = BytesIO(encode_tiff(RGB / 255, photometric="rgb", tile=(48, 48), compression="zlib"))
        with tifffile.TiffFile(buffer, mode="r+b") as tiff_file:
            for tag in tags:
                tiff_file.pages[0].tags[tag].overwrite(side)
        yield buffer.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")
def test_decompression_bombs_are_rejected_under_memory_limit(tmp_path):
    for index, data in enumerate(generate_decompression_bombs()):
        (tmp_path / str(index)).write_bytes(data)
    script = """
import resource, sys, pydicom, tifffile
from structip_web.imaging import read_image, read_sources
used_bytes = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used_bytes + 100_000_000,) * 2)
for source in read_sources(sys.argv[1]):
    try:
        read_image(source)
    except ValueError as error:
        print(error)
"""
    output = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=True).stdout
    assert output.count("the limit is") == 10, output


def encode_jpeg_with_declared_size(side):
    data = bytearray(encode_with_pillow(GREY, "JPEG"))
    struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, side, side)
    return bytes(data)


def encode_webp_with_declared_size(side):
    data = bytearray(encode_with_pillow(RGB, "WEBP"))
    struct.pack_into("<HH", data, data.index(b"\x9d\x01\x2a") + 3, side, side)
    return bytes(data)


@pytest.mark.filterwarnings("error", "ignore::pytest.PytestUnraisableExceptionWarning", "ignore::ResourceWarning")
@pytest.mark.parametrize("side", [13_000, 16_000], ids=["pillow warns", "pillow raises"])
@pytest.mark.parametrize("encode_file", [encode_jpeg_with_declared_size, encode_webp_with_declared_size])
def test_oversized_image_error_names_file_and_limit(encode_file, side):
    with pytest.raises(InputError, match=r"^细胞 1\.JPG has .* pixels; the limit is 150 megapixels\.$"):
        decode_bytes(encode_file(side))


@pytest.mark.filterwarnings("error", "ignore::pytest.PytestUnraisableExceptionWarning", "ignore::ResourceWarning")
def test_jpeg_over_pillow_warning_threshold_decodes_without_warning(monkeypatch):
    height = 1000  # Over one chunk of rows, so that only the complete image exceeds the threshold.
    data = encode_with_pillow(np.zeros((height, 10), np.uint8), "JPEG")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 6000)
    assert decode_bytes(data).shape == (height, 10)


@pytest.mark.parametrize("format", ["png", "webp", "tiff"])
def test_encoded_image_has_no_metadata(format):
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = "Private"
    for data in (encode_with_pillow(RGB, "JPEG", exif=exif, comment="Private"), SAMPLE_FILES["dicom"][0]):
        assert b"Private" in data
        assert b"Private" not in encode_image(decode_bytes(data), format)


def test_encoding_preserves_bit_depth_unless_downscaled():
    np.testing.assert_array_equal(decode_bytes(encode_image(GREY_16_BIT, "png")), GREY_16_BIT, strict=True)
    np.testing.assert_array_equal(decode_bytes(encode_image(RGB_16_BIT, "tiff")), RGB_16_BIT, strict=True)
    thumbnail = decode_bytes(encode_image(GREY_16_BIT, "png", max_side=10))
    assert (thumbnail.shape, thumbnail.dtype) == ((6, 10), np.uint8)
    assert decode_bytes(encode_image(np.zeros((2, 20_000), np.uint8), "webp")).shape[1] == 16383


def test_digest_depends_only_on_pixels():
    assert (
        len(
            {
                compute_pixel_digest(decode_bytes(SAMPLE_FILES[sample_name][0]))
                for sample_name in ("png grey", "png grey as rgb", "gif", "dicom frames")
            }
        )
        == 1
    )
    assert len({compute_pixel_digest(pixels) for pixels in (GREY, ~GREY, GREY.reshape(40, 24))}) == 3
