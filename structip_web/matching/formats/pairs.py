"""Formats with one pair per row: plain CSV, BigWarp landmarks and QGIS Georeferencer control points."""

import re
from itertools import compress, dropwhile

import numpy as np

from structip_web.imaging.headers import count_cells, find_header
from structip_web.imaging.tables import Row, Table, is_number, quote_cell, write_csv
from structip_web.matching.formats import records
from structip_web.matching.formats.records import ImageInfo, PointFile

PAIR_COLUMNS = ("movingx", "movingy", "fixedx", "fixedy")
BOOLEAN_VALUES = {"true": True, "false": False, "1": True, "0": False, "1.0": True, "0.0": False}
# QGIS measures from the top left pixel's corner, and its y runs upward from there.
QGIS_AXIS_SIGNS = np.array([1, -1])


def is_csv(table: Table) -> bool:
    return records.find_coordinate_columns(table, [PAIR_COLUMNS]) is not None


def is_qgis(table: Table) -> bool:
    return find_header(table, "mapx", "mapy") is not None


def is_bigwarp(table: Table) -> bool:
    rows = _get_bigwarp_rows(table)
    # BigWarp writes no header. A table with this layout and an x, y header is another format.
    return (
        bool(rows)
        and len(rows[0].cells) >= 6
        and rows[0].cells[1].lower() in ("true", "false")
        and not find_header(table, "x", "y")
    )


def read_csv(table: Table, image: ImageInfo | None) -> PointFile:
    columns = records.find_coordinate_columns(table, [PAIR_COLUMNS]) or PAIR_COLUMNS
    headed_table = records.read_headed_table(table, *columns)
    headed_table.check_planar("movingz", "fixedz")
    values = headed_table.parse_coordinates(*columns)
    names = headed_table.get_names("name")
    partner_names = None if headed_table.find_column("fixedname") is None else headed_table.get_names("fixedname")
    unit = headed_table.read_unit(*columns)
    return PointFile("csv-pairs", values[:, :2], names, values[:, 2:], partner_names=partner_names, unit=unit)


def read_bigwarp(table: Table, image: ImageInfo | None) -> PointFile:
    rows = _get_bigwarp_rows(table)
    is_3d = bool(rows) and count_cells(rows[0]) == 8
    column_count = 8 if is_3d else 6
    records.check_rows(table, rows, column_count)
    # A point that is defined on one side only has infinite coordinates on the other.
    enabled_mask = [_is_enabled(table, row, 1) and "Infinity" not in row.cells[2:] for row in rows]
    names, skipped_names = records.partition_names(records.get_point_names(rows, 0), enabled_mask)
    rows = list(compress(rows, enabled_mask))
    values = records.parse_coordinates(table, rows, range(2, column_count)).reshape(len(rows), 2, -1)
    if is_3d:
        records.check_planar(table, rows, values[..., 2])
    return PointFile("bigwarp", values[:, 0, :2], names, values[:, 1, :2], skipped_names)


def read_qgis(table: Table, image: ImageInfo | None) -> PointFile:
    headed_table = records.read_headed_table(table, "mapx", "mapy")
    has_old_header = headed_table.find_column("pixelx") is not None
    column_prefix = "pixel" if has_old_header else "source"
    enable_column = headed_table.find_column("enable")
    enabled_mask = [enable_column is None or _is_enabled(table, row, enable_column) for row in headed_table.rows]
    names, skipped_names = records.partition_names(headed_table.get_names(), enabled_mask)
    values = headed_table.parse_coordinates(
        f"{column_prefix}x", f"{column_prefix}y", "mapx", "mapy", rows=list(compress(headed_table.rows, enabled_mask))
    )
    moving, fixed = (points * QGIS_AXIS_SIGNS - 0.5 for points in (values[:, :2], values[:, 2:]))
    crs_line = re.match(r"\s*#CRS: ([^\r\n]+)", table.text)
    crs = records.sanitize_name(crs_line[1]) if crs_line else ""
    format = "qgis-old" if has_old_header else "qgis"
    return PointFile(format, moving, names, fixed, skipped_names, unit="px", crs=crs or None)


def write_plain_csv(
    moving: np.ndarray, fixed: np.ndarray, names: list[str], fixed_names: list[str] | None = None
) -> bytes:
    """Encode the pairs. `fixed_names` become a last column, unless they equal `names`."""
    header, columns = ["name", "moving_x", "moving_y", "fixed_x", "fixed_y"], [names, *moving.T, *fixed.T]
    if fixed_names and fixed_names != names:
        header.append("fixed_name")
        columns.append(fixed_names)
    return write_csv([header, *zip(*columns, strict=True)])


def write_bigwarp(moving: np.ndarray, fixed: np.ndarray, names: list[str]) -> bytes:
    rows = [
        (name, "true", *moving_point, *fixed_point)
        for name, moving_point, fixed_point in zip(names, moving, fixed, strict=True)
    ]
    return write_csv(rows, include_bom=False)


def write_qgis(column_prefix: str, moving: np.ndarray, fixed: np.ndarray, names: list[str]) -> bytes:
    header = ("mapX", "mapY", f"{column_prefix}X", f"{column_prefix}Y", "enable", "dX", "dY", "residual")
    values = np.hstack([(points + 0.5) * QGIS_AXIS_SIGNS for points in (fixed, moving)])
    return write_csv([header, *[(*row, 1, 0, 0, 0) for row in values]])


def _get_bigwarp_rows(table: Table) -> list[Row]:
    return list(dropwhile(lambda row: count_cells(row) < 6 or not any(map(is_number, row.cells)), table.rows))


def _is_enabled(table: Table, row: Row, column_index: int) -> bool:
    cell = row.cells[column_index]
    if cell.lower() not in BOOLEAN_VALUES:
        raise table.build_error(
            row.line, f"{quote_cell(cell)} should say whether the point is used: true, false, 1 or 0."
        )
    return BOOLEAN_VALUES[cell.lower()]
