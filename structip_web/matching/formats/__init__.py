"""Point files, read and written with each program's axis order and origin. See docs/formats.md."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from structip_web.errors import InputError
from structip_web.imaging import Readable, Source
from structip_web.imaging.tables import Table, quote_cell, read_table
from structip_web.matching.formats import counted, lists, pairs, slicer, tps
from structip_web.matching.formats.records import ImageInfo, PointFile, sanitize_name
from structip_web.matching.formats.units import ImageInfos, convert_to_pixels, get_spacing
from structip_web.matching.validation import validate_points

__all__ = ["FORMATS", "Format", "ImageInfo", "PointFile", "read_points", "write_point_list", "write_points"]

EXPORT_UNIT = "export"  # as the `unit` of `read_points`: the unit in which `write_points` writes the format

type Reader = Callable[[Table, ImageInfo | None], PointFile]


@dataclass(frozen=True)
class Format:
    """A point file format. Exactly one of its two writers is set.

    Attributes
    ----------
    label : str
        The name that is shown to users.
    extension : str
        The file name extension, with its leading dot.
    read : callable
        Parses a `Table` into a `PointFile`.
    write_list : callable or None
        Encodes the points of one side.
    write_pairs : callable or None
        Encodes pairs of moving and fixed points.
    unit : str
        The unit that the program saves, as `units.get_spacing` takes it.
    """

    label: str
    extension: str
    read: Reader
    write_list: Callable[[np.ndarray, list[str], ImageInfo | None], bytes] | None = None
    write_pairs: Callable[[np.ndarray, np.ndarray, list[str]], bytes] | None = None
    unit: str = "px"


FORMATS = {
    "csv": Format("CSV, a file for each side", ".csv", lists.read_csv, lists.write_plain_csv),
    "csv-pairs": Format("CSV of pairs", ".csv", pairs.read_csv, write_pairs=pairs.write_plain_csv),
    "imagej": Format("ImageJ", ".txt", lists.read_imagej, lists.write_imagej, unit="imagej"),
    "bigwarp": Format("BigWarp", ".csv", pairs.read_bigwarp, write_pairs=pairs.write_bigwarp, unit="imagej"),
    "qgis": Format("QGIS", ".points", pairs.read_qgis, write_pairs=partial(pairs.write_qgis, "source")),
    "qgis-old": Format("QGIS, old header", ".points", pairs.read_qgis, write_pairs=partial(pairs.write_qgis, "pixel")),
    "slicer": Format("3D Slicer, LPS", ".fcsv", slicer.read_table, partial(slicer.write_fcsv, "LPS"), unit="itk"),
    "slicer-ras": Format("3D Slicer, RAS", ".fcsv", slicer.read_table, partial(slicer.write_fcsv, "RAS"), unit="itk"),
    "slicer-json": Format("3D Slicer, JSON", ".mrk.json", slicer.read_json, slicer.write_json, unit="itk"),
    "napari": Format("napari", ".csv", lists.read_napari, lists.write_napari),
    "elastix": Format("elastix", ".txt", counted.read_elastix, counted.write_elastix, unit="itk"),
    "tps": Format("tpsDig", ".tps", tps.read_tps, tps.write_tps),
}

# Tested in order, with the non-CSV formats first. A file that matches none is read as plain CSV.
FORMAT_DETECTORS = {
    "slicer-json": slicer.is_json,
    "tps": tps.is_tps,
    "elastix": counted.is_elastix,
    "slicer": slicer.is_table,
    "qgis": pairs.is_qgis,
    "csv-pairs": pairs.is_csv,
    "napari": lists.is_napari,
    "imagej": lists.is_imagej,
    "bigwarp": pairs.is_bigwarp,
}


def read_points(
    file: Readable,
    *,
    format: str | None = None,
    image: ImageInfo | None = None,
    fixed_image: ImageInfo | None = None,
    unit: str = "auto",
) -> PointFile:
    """Read a point file.

    Parameters
    ----------
    file : Source or path-like
        The file to read.
    format : str, optional
        A key of `FORMATS`. By default the format is detected from the content.
    image : ImageInfo, optional
        The image that the points lie on (the moving image, for pairs). Pass it whenever there is one: tpsDig measures y
        from its bottom row, and it is needed to convert physical units and to detect points from another image.
    fixed_image : ImageInfo, optional
        The image that the fixed points of pairs lie on.
    unit : {"auto", "px", "nm", "um", "mm"}, optional
        The unit of a file that does not state one. By default it is inferred from the format and the images.

    Returns
    -------
    PointFile
        The points: in pixels of their image, or in the file's own unit if no image is given.

    Raises
    ------
    InputError
        If the file is malformed, ambiguous or 3D, or if most of its points lie outside their image.
    """
    table = read_table(file)
    format = format or next((name for name, is_format in FORMAT_DETECTORS.items() if is_format(table)), "csv")
    point_format = _get_format(format)
    unit = get_export_unit(format) if unit == EXPORT_UNIT else unit
    point_file = convert_to_pixels(
        point_format.read(table, image), table.name, (image, fixed_image), point_format.unit, unit
    )
    if image:
        image.check_contains_points(point_file.points, table.name)
    if fixed_image and point_file.partners is not None:
        fixed_image.check_contains_points(point_file.partners, table.name)
    return point_file


def write_points(
    format: str,
    moving: ArrayLike,
    fixed: ArrayLike,
    names: Sequence[str] | None = None,
    *,
    fixed_names: Sequence[str] | None = None,
    images: ImageInfos = (None, None),
    crs: str | None = None,
) -> list[Source]:
    """Encode pairs of points.

    Parameters
    ----------
    format : str
        A key of `FORMATS`.
    moving, fixed : array_like of shape (n, 2)
        The (x, y) coordinates. Row k of `moving` is paired with row k of `fixed`.
    names : sequence of str, optional
        A name for each pair. By default the pairs are numbered from 1.
    fixed_names : sequence of str, optional
        The names of the fixed points, if they differ from `names`. BigWarp and QGIS files cannot store them.
    images : tuple of (ImageInfo or None), optional
        The moving and the fixed image, for the formats that use an image's height or physical units.
    crs : str, optional
        The coordinate reference system of the fixed points. Only the current QGIS format stores it.

    Returns
    -------
    list of Source
        One file if the format stores pairs, otherwise a moving and a fixed file.

    Raises
    ------
    InputError
        If `format` is unknown, a coordinate is invalid, or the lengths differ.
    """
    point_format = _get_format(format)
    moving, fixed = validate_points(moving, "moving"), validate_points(fixed, "fixed")
    if len(moving) != len(fixed):
        raise InputError(f"{len(moving)} moving points cannot be paired with {len(fixed)} fixed ones.")
    names = _prepare_names(names, len(moving))
    fixed_names = names if fixed_names is None else _prepare_names(fixed_names, len(fixed))
    if format == "csv-pairs":
        return [Source("pairs.csv", pairs.write_plain_csv(moving, fixed, names, fixed_names))]
    if point_format.write_pairs:
        spacings = [get_spacing(point_format.unit, image) for image in images]
        crs_line = f"#CRS: {sanitize_name(crs)}\r\n" if crs and format == "qgis" else ""
        data = crs_line.encode() + point_format.write_pairs(moving * spacings[0], fixed * spacings[1], names)
        return [Source(f"pairs{point_format.extension}", data)]
    return [
        write_point_list(format, moving, names, stem="moving-points", image=images[0]),
        write_point_list(format, fixed, fixed_names, stem="fixed-points", image=images[1]),
    ]


def write_point_list(
    format: str,
    points: ArrayLike,
    names: Sequence[str] | None = None,
    *,
    stem: str = "points",
    image: ImageInfo | None = None,
) -> Source:
    """Encode the points of one image.

    Parameters
    ----------
    format : str
        A key of `FORMATS` whose format stores a single list of points.
    points : array_like of shape (n, 2)
        The (x, y) coordinates.
    names : sequence of str, optional
        A name for each point. By default the points are numbered from 1.
    stem : str, optional
        The file name, without its extension.
    image : ImageInfo, optional
        The image that the points lie on, for the formats that use its height or physical units.

    Returns
    -------
    Source
        The encoded file.

    Raises
    ------
    InputError
        If `format` is unknown or stores pairs, a coordinate is invalid, or the lengths differ.
    """
    point_format, points = _get_format(format), validate_points(points, "given")
    if not point_format.write_list:
        raise InputError(f"The format {format} holds pairs, not a list of points.")
    points = points * get_spacing(get_export_unit(format), image)
    return Source(
        stem + point_format.extension, point_format.write_list(points, _prepare_names(names, len(points)), image)
    )


def get_export_unit(format: str) -> str:
    """Return the unit in which `format` is written. ImageJ saves calibrated measurements, but imports pixels."""
    return "px" if format == "imagej" else _get_format(format).unit


def _get_format(name: str) -> Format:
    if name not in FORMATS:
        raise InputError(f"{quote_cell(name)} is not a point format. Choose from {', '.join(FORMATS)}.")
    return FORMATS[name]


def _prepare_names(names: Sequence[str] | None, point_count: int) -> list[str]:
    if names is None:
        return [str(number) for number in range(1, point_count + 1)]
    if len(names) != point_count:
        raise InputError(f"names must have one entry for each of the {point_count} points, got {len(names)}.")
    return [sanitize_name(name) for name in names]
