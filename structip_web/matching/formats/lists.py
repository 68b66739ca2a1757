"""Formats with one point per row: plain CSV, QuPath and ImageJ measurements, and the napari Points layer."""

from dataclasses import replace
from itertools import count, dropwhile, takewhile

import numpy as np

from structip_web.imaging.headers import count_cells, find_header, is_comment
from structip_web.imaging.tables import NUMBER_PATTERN, Row, Table, is_number, quote_cell, write_csv
from structip_web.matching.formats import records
from structip_web.matching.formats.attributes import read_attributes
from structip_web.matching.formats.cells import CoordinateCells
from structip_web.matching.formats.minutiae import is_minutiae, read_minutiae
from structip_web.matching.formats.records import ImageInfo, PointFile

AXIS_PATTERNS = (
    *("{}", "{}m", "pos{}", "{}pos", "position{}", "{}position"),
    *("{}coord", "{}coordinate", "centroid{}", "{}centroid"),
)
AXIS_COLUMN_PAIRS = [
    *[(pattern.format("x"), pattern.format("y")) for pattern in AXIS_PATTERNS],
    ("col", "row"),
    ("column", "row"),
]
DEPTH_COLUMNS = (
    *(pattern.format("z") + suffix for pattern in AXIS_PATTERNS for suffix in records.UNIT_SUFFIXES),
    "slice",
)
QUPATH_X_HEADINGS = ("centroid x px", "centroid x μm")
NAME_COLUMNS = ("name", "label", "landmark", "point", "id")
ADD_HEADER_HINT = "Add a header that names the columns x and y."


def is_imagej(table: Table) -> bool:
    header = find_header(table, "x", "y")
    return header is not None and header.cells[0] == ""


def is_napari(table: Table) -> bool:
    return find_header(table, "axis0", "axis1") is not None


def read_csv(table: Table, image: ImageInfo | None) -> PointFile:
    if not (axis_columns := records.find_coordinate_columns(table, AXIS_COLUMN_PAIRS)):
        return read_minutiae(table, image) if is_minutiae(table) else _read_without_header(table)
    headed_table = records.read_headed_table(table, *axis_columns)
    headed_table.check_planar(*DEPTH_COLUMNS)
    point_file = _read_columns("csv", headed_table, axis_columns, headed_table.get_names(*NAME_COLUMNS))
    if "xm" not in headed_table.header.cells:  # ImageJ's Angle is the axis of a fitted ellipse, not a direction.
        point_file = read_attributes(point_file, headed_table)
    # QuPath measures from the corner of the top left pixel.
    is_qupath = headed_table.get_headings(axis_columns[0])[0].casefold() in QUPATH_X_HEADINGS
    return replace(point_file, centre_offset=0.5 * is_qupath)


def read_imagej(table: Table, image: ImageInfo | None) -> PointFile:
    if not find_header(table, "x", "y"):  # an XY Coordinates file
        return replace(_read_without_header(table), format="imagej", unit="px")
    # ImageJ measures point selections, unlike area selections, from pixel centres, so no offset is needed.
    headed_table = records.read_headed_table(table, "x", "y")
    headed_table.check_planar(*DEPTH_COLUMNS)
    names = headed_table.get_names(*NAME_COLUMNS)
    if len(set(names)) < len(names):  # The Label column usually repeats the image's title.
        names = headed_table.get_names()
    return _read_columns("imagej", headed_table, ["x", "y"], names)


def read_napari(table: Table, image: ImageInfo | None) -> PointFile:
    headed_table = records.read_headed_table(table, "axis0", "axis1")
    *depth_columns, y_column, x_column = takewhile(
        headed_table.header.cells.__contains__, (f"axis{axis_index}" for axis_index in count())
    )
    headed_table.check_planar(*depth_columns)
    point_file = _read_columns("napari", headed_table, [x_column, y_column], headed_table.get_names("name", "label"))
    return replace(point_file, unit=point_file.unit or "px")


def write_plain_csv(points: np.ndarray, names: list[str], image: ImageInfo | None) -> bytes:
    return write_csv([("name", "x", "y"), *zip(names, *points.T, strict=True)])


def write_imagej(points: np.ndarray, names: list[str], image: ImageInfo | None) -> bytes:
    """Encode the two columns of pixel coordinates that File > Import > XY Coordinates requires."""
    return "".join(f"{x}\t{y}\n" for x, y in points.tolist()).encode()


def write_napari(points: np.ndarray, names: list[str], image: ImageInfo | None) -> bytes:
    rows = zip(count(), points[:, 1], points[:, 0], names)
    return write_csv([("index", "axis-0", "axis-1", "name"), *rows], include_bom=False)


def _read_columns(
    format: str, headed_table: records.HeadedTable, axis_columns: list[str], names: list[str]
) -> PointFile:
    return PointFile(
        format,
        headed_table.parse_coordinates(*axis_columns),
        names,
        unit=headed_table.read_unit(*axis_columns),
        cells=headed_table.locate_cells(*axis_columns),
    )


def _read_without_header(table: Table) -> PointFile:
    """Read a table whose rows are x and y, with an optional name or row number.

    Raise InputError for any other layout, because it is ambiguous without a header.
    """
    rows = list(dropwhile(_is_title, (row for row in table.rows if not is_comment(row))))
    records.check_point_count(table.name, len(rows))
    first_row = rows[0]
    numeric_columns = [column for column, cell in enumerate(first_row.cells) if is_number(cell)]
    if len(numeric_columns) < 2:
        quoted_row = quote_cell(table.delimiter.join(first_row.cells))
        raise table.build_error(
            first_row.line, f"{quoted_row} is neither a point nor a header that names the columns x and y."
        )
    column_count = count_cells(first_row)
    records.check_rows(table, rows, column_count)
    if column_count == 3 and len(numeric_columns) == 3 and _are_row_numbers([row.cells[0] for row in rows]):
        numeric_columns = [1, 2]
    if column_count > 3 or numeric_columns not in ([0, 1], [1, 2]):
        raise table.build_error(
            first_row.line, f"these {column_count} columns could be 3D points, pairs or extras. {ADD_HEADER_HINT}"
        )
    name_column = None if column_count == 2 else (0 if numeric_columns == [1, 2] else 2)
    return PointFile(
        "csv",
        records.parse_coordinates(table, rows, numeric_columns),
        records.get_point_names(rows, name_column),
        cells=CoordinateCells(table, rows, numeric_columns),
    )


def _is_title(row: Row) -> bool:
    return count_cells(row) == 1 and not NUMBER_PATTERN.match(row.cells[0])


def _are_row_numbers(cells: list[str]) -> bool:
    return len(cells) > 2 and any(cells == [str(start + offset) for offset in range(len(cells))] for start in (0, 1))
