"""The pixel size that an image file declares."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from typing import IO
from xml.etree import ElementTree

from structip_web.errors import InputError
from structip_web.imaging.decoders import SIGNATURE_BYTES, is_tiff, open_tiff
from structip_web.imaging.lazy_sources import open_source
from structip_web.imaging.sources import Readable, Source

type Spacing = tuple[float, float]  # the width and height of a pixel

MICROMETRES_PER_UNIT = {"nm": 1e-3, "um": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6, "in": 25400.0}
UNIT_BY_SPELLING = {
    **{unit: unit for unit in MICROMETRES_PER_UNIT},
    **dict.fromkeys(("μm", "\\u00b5m", "micron", "microns", "micrometer", "micrometre"), "um"),
    **dict.fromkeys(("inch", "inches"), "in"),
    **dict.fromkeys(("px", "pixel", "pixels"), "px"),
}
UNIT_BY_TIFF_CODE = {2: "in", 3: "cm"}
UNIT_BY_JFIF_CODE = {1: "in", 2: "cm"}
# Cameras and editors write a print resolution such as 72 or 300 dpi, which is unrelated to the size of the specimen.
MAX_PRINT_DPI = 600
MIN_PIXEL_SIZE, MAX_PIXEL_SIZE = 1e-6, 1e8  # in micrometres
UNIT_SPACING = (1.0, 1.0)


@dataclass(frozen=True)
class Calibration:
    """The size of a pixel, and the sizes that other programs assume when they open the same file.

    Attributes
    ----------
    pixel_size : (float, float) or None
        The width and height of a pixel in micrometres. None if the file has none, or only a print resolution.
    imagej_spacing : (float, float)
        The pixel size in the unit in which ImageJ and BigWarp report coordinates.
    itk_spacing : (float, float)
        The spacing that ITK, and therefore elastix and 3D Slicer, reads.
    """

    pixel_size: Spacing | None = None
    imagej_spacing: Spacing = UNIT_SPACING
    itk_spacing: Spacing = UNIT_SPACING

    def with_pixel_size(self, pixel_size: float) -> Calibration:
        """Return a copy with square pixels of `pixel_size` micrometres. Raise InputError if that is out of range."""
        if not MIN_PIXEL_SIZE <= pixel_size <= MAX_PIXEL_SIZE:
            raise InputError(
                f"pixel_size must be from {MIN_PIXEL_SIZE:g} to {MAX_PIXEL_SIZE:g} µm, got {pixel_size!r}."
            )
        return Calibration((pixel_size, pixel_size), (pixel_size, pixel_size), self.itk_spacing)


def parse_unit(text: str) -> str | None:
    """Return "px" or the key in MICROMETRES_PER_UNIT that `text` spells, or None."""
    return UNIT_BY_SPELLING.get(text.strip().casefold())


def format_physical_length(pixel_count: float, pixel_size: Sequence[float] | None) -> str:
    """Return a suffix such as " (0.35 µm)" for a length in pixels, or "" unless `pixel_size` is that of a square."""
    if not pixel_size or not math.isclose(pixel_size[0], pixel_size[1], rel_tol=0.01):
        return ""
    return f" ({float(f'{pixel_count * pixel_size[0]:.2g}'):g} µm)"


def read_calibration(file: Readable, pixel_size: float | None = None) -> Calibration:
    """Read the pixel size of an OME, ImageJ, Aperio or plain TIFF file, or of a DICOM file.

    Parameters
    ----------
    file : Source or path-like
        An image file.
    pixel_size : float, optional
        The side of a pixel in micrometres, which replaces the size in the file.

    Returns
    -------
    Calibration
        The default, without a pixel size, if the metadata is absent or malformed.

    Raises
    ------
    InputError
        If `file` is unreadable, or `pixel_size` is out of range.
    """
    calibration = _parse_calibration(open_source(file))
    return calibration if pixel_size is None else calibration.with_pixel_size(pixel_size)


def _parse_calibration(source: Source) -> Calibration:
    data, has_tiff_signature = source.read_range(0, SIGNATURE_BYTES), is_tiff(source)
    # Parsers raise arbitrary exception types, and the pixels are usable without metadata.
    with source.open() as stream, suppress(Exception):
        if data[128:132] == b"DICM":
            return _read_dicom_calibration(stream.read(source.size))
        if has_tiff_signature:
            return _read_tiff_calibration(stream)
        if data.startswith(b"\xff\xd8\xff\xe0") and data[6:11] == b"JFIF\0":
            density = int.from_bytes(data[14:16]), int.from_bytes(data[16:18])
            millimetres = MICROMETRES_PER_UNIT[UNIT_BY_JFIF_CODE[data[13]]] / 1000
            return Calibration(itk_spacing=_scale_spacing((1 / density[0], 1 / density[1]), millimetres))
    return Calibration()


def _scale_spacing(spacing: Spacing, factor: float) -> Spacing:
    width, height = (float(f"{length * factor:.12g}") for length in spacing)
    if not all(math.isfinite(length) and length > 0 for length in (width, height)):
        raise ValueError(f"spacing must be positive, got {spacing}")
    return width, height


def _read_dicom_calibration(data: bytes) -> Calibration:
    import pydicom

    if pydicom.uid.DeflatedExplicitVRLittleEndian.encode() in data:  # pydicom would decompress it without a limit.
        return Calibration()
    dataset = pydicom.dcmread(BytesIO(data), stop_before_pixels=True)
    height, width = map(float, dataset.get("PixelSpacing") or dataset.ImagerPixelSpacing)
    return Calibration(_scale_spacing((width, height), 1000), (width, height), (width, height))


def _read_tiff_calibration(stream: IO[bytes]) -> Calibration:
    with open_tiff(stream) as tiff:
        page = tiff.pages.first
        description, resolution = page.description, page.resolution
        unit = UNIT_BY_TIFF_CODE.get(page.resolutionunit) if "XResolution" in page.tags and all(resolution) else None
        is_transposed = page.tags.valueof("Orientation", 1) > 4
    width, height = 1 / (resolution[0] or 1), 1 / (resolution[1] or 1)
    spacing: Spacing = (height, width) if is_transposed else (width, height)
    itk_spacing = _scale_spacing(spacing, MICROMETRES_PER_UNIT[unit] / 1000) if unit else UNIT_SPACING
    if pixel_size := _parse_described_pixel_size(description):
        pixel_size = (pixel_size[1], pixel_size[0]) if is_transposed else pixel_size
        return Calibration(pixel_size, pixel_size, itk_spacing)
    imagej_unit = re.search(r"^unit=(.*)", description, re.MULTILINE) if description.startswith("ImageJ=") else None
    unit = parse_unit(imagej_unit[1]) if imagej_unit else unit
    if unit not in MICROMETRES_PER_UNIT:
        return Calibration(itk_spacing=itk_spacing)
    pixel_size = _scale_spacing(spacing, MICROMETRES_PER_UNIT[unit])
    dpi = round(MICROMETRES_PER_UNIT["in"] / pixel_size[0])
    if dpi <= MAX_PRINT_DPI and (not imagej_unit or unit == "in"):
        return Calibration(None, UNIT_SPACING if dpi <= 72 else spacing, itk_spacing)
    return Calibration(pixel_size, spacing, itk_spacing)


def _parse_described_pixel_size(description: str) -> Spacing | None:
    """Return the pixel size in micrometres from an Aperio or OME-XML image description."""
    if description.startswith("Aperio") and (match := re.search(r"\|MPP = ([\d.]+)", description)):
        return _scale_spacing(UNIT_SPACING, float(match[1]))
    if not description.rstrip().endswith("OME>"):
        return None
    pixels = ElementTree.fromstring(description).find(".//{*}Pixels")
    if pixels is None or "PhysicalSizeX" not in pixels.attrib:
        return None
    lengths = [
        float(pixels.attrib[key]) * MICROMETRES_PER_UNIT[parse_unit(pixels.get(f"{key}Unit", "um")) or ""]
        for key in ("PhysicalSizeX", "PhysicalSizeY" if "PhysicalSizeY" in pixels.attrib else "PhysicalSizeX")
    ]
    return _scale_spacing((lengths[0], lengths[1]), 1)
