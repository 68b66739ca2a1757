"""Small image files in every supported format, each with its expected pixels."""

from io import BytesIO

import imagecodecs
import numpy as np
import pydicom
import tifffile
from PIL import Image

RGB = np.random.default_rng(0).integers(0, 256, (24, 40, 3), dtype=np.uint8)
RGB[0, :2] = [[0], [255]]
GREY = np.ascontiguousarray(RGB[..., 0])
GREY_16_BIT, RGB_16_BIT = GREY.astype(np.uint16) * 16 + 3, RGB.astype(np.uint16) * 200 + 7
GREY_SIGNED = GREY_16_BIT.astype(np.int16) - 2048
OPAQUE_ALPHA = np.full_like(GREY, 255)


def encode_with_pillow(image, format, **options):
    buffer = BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(buffer, format, **options)
    return buffer.getvalue()


def encode_tiff(pixels, **options):
    buffer = BytesIO()
    tifffile.imwrite(buffer, pixels, **options)
    return buffer.getvalue()


def encode_dicom(pixels, photometric="MONOCHROME2", syntax=None, **elements):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    dataset.PatientName = "Private^Name"
    dataset.set_pixel_data(pixels, photometric, 8 * pixels.itemsize)
    if syntax == pydicom.uid.RLELossless:
        dataset.compress(syntax)
    elif syntax:
        dataset.file_meta.TransferSyntaxUID = syntax
    dataset.update(elements)
    buffer = BytesIO()
    dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


def encode_dicom_jpeg(pixels, syntax, frame):
    dataset = pydicom.dcmread(BytesIO(encode_dicom(pixels, BitsStored=12, HighBit=11)))
    dataset.file_meta.TransferSyntaxUID, dataset.PixelData = syntax, pydicom.encaps.encapsulate([frame])
    buffer = BytesIO()
    dataset.save_as(buffer)
    return buffer.getvalue()


PALETTE = Image.fromarray(RGB).quantize(32)
SAMPLE_FILES = {
    "png grey": (encode_with_pillow(GREY, "PNG"), GREY),
    "png rgb": (encode_with_pillow(RGB, "PNG"), RGB),
    "png grey as rgb": (encode_with_pillow(np.dstack([GREY] * 3), "PNG"), GREY),
    "png 16-bit grey": (encode_with_pillow(GREY_16_BIT, "PNG"), GREY_16_BIT),
    "png 16-bit rgb": (imagecodecs.png_encode(RGB_16_BIT), RGB_16_BIT),
    "png opaque alpha": (encode_with_pillow(np.dstack([RGB, OPAQUE_ALPHA]), "PNG"), RGB),
    "png grey alpha": (encode_with_pillow(np.dstack([GREY, OPAQUE_ALPHA]), "PNG"), GREY),
    "png palette": (encode_with_pillow(PALETTE, "PNG"), np.asarray(PALETTE.convert("RGB"))),
    "png 1-bit": (encode_with_pillow(GREY > 99, "PNG"), (GREY > 99) * np.uint8(255)),
    "bmp": (encode_with_pillow(RGB, "BMP"), RGB),
    "gif": (encode_with_pillow(GREY, "GIF"), GREY),
    "webp": (encode_with_pillow(RGB, "WEBP", lossless=True), RGB),
    "tiff lzw": (encode_with_pillow(RGB, "TIFF", compression="tiff_lzw"), RGB),
    "tiff big-endian": (encode_tiff(GREY_16_BIT, byteorder=">", compression="lzw", predictor=True), GREY_16_BIT),
    "tiff big-endian raw": (encode_tiff(GREY_16_BIT, byteorder=">"), GREY_16_BIT),
    "tiff 16-bit rgb": (encode_tiff(RGB_16_BIT, compression="lzw"), RGB_16_BIT),
    "tiff packbits": (encode_tiff(GREY, compression="packbits"), GREY),
    "tiff planes": (encode_tiff(RGB.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"), RGB),
    "tiff tiles": (encode_tiff(RGB, tile=(16, 16), bigtiff=True, compression="zlib"), RGB),
    "tiff float": (encode_tiff(GREY.astype(np.float32) / 7 - 3), GREY.astype(np.float32) / 7 - 3),
    "tiff double rgb": (encode_tiff(RGB / 255, photometric="rgb"), RGB / 255),
    "tiff signed": (encode_tiff(GREY.astype(np.int16) - 100), GREY.astype(np.int16) - 100),
    "tiff white is zero": (encode_tiff(255 - GREY, photometric="miniswhite"), GREY),
    "tiff fax": (encode_with_pillow(GREY > 99, "TIFF", compression="group4"), (GREY > 99) * np.uint8(255)),
    "tiff palette": (encode_with_pillow(PALETTE, "TIFF"), np.asarray(PALETTE.convert("RGB"))),
    "tiff alpha": (encode_with_pillow(np.dstack([RGB, OPAQUE_ALPHA]), "TIFF"), RGB),
    "tiff cmyk": (encode_with_pillow(Image.fromarray(RGB).convert("CMYK"), "TIFF"), RGB),
    "tiff pages": (encode_tiff(np.stack([GREY, ~GREY])), GREY),
    "dicom": (encode_dicom(GREY_16_BIT), GREY_16_BIT),
    "dicom rle": (encode_dicom(GREY_16_BIT, syntax=pydicom.uid.RLELossless), GREY_16_BIT),
    "dicom white is lowest": (encode_dicom(255 - GREY, "MONOCHROME1"), GREY),
    "dicom jpeg-ls": (
        encode_dicom_jpeg(GREY_16_BIT, pydicom.uid.JPEGLSLossless, imagecodecs.jpegls_encode(GREY_16_BIT)),
        GREY_16_BIT,
    ),
    "dicom signed lossless jpeg": (
        encode_dicom_jpeg(
            GREY_SIGNED,
            pydicom.uid.JPEGLosslessSV1,
            imagecodecs.jpeg8_encode(GREY_SIGNED.view(np.uint16) & 0xFFF, lossless=True, bitspersample=12),
        ),
        GREY_SIGNED,
    ),
    "dicom rgb": (encode_dicom(RGB, "RGB"), RGB),
    "dicom frames": (encode_dicom(np.stack([GREY, ~GREY])), GREY),
}
