"""The result type and the row validation that all point formats share."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from structip_web.errors import InputError
from structip_web.imaging import limits
from structip_web.imaging.calibration import UNIT_BY_SPELLING, Calibration, parse_unit
from structip_web.imaging.headers import (
    check_row_widths,
    count_cells,
    find_column,
    find_header,
    is_comment,
    normalize_column_name,
)
from structip_web.imaging.tables import Row, Table, quote_cell, unescape_formula
from structip_web.matching.formats.cells import CoordinateCells

if TYPE_CHECKING:
    from structip_web.matching.formats.minutiae import MinutiaConvention
    from structip_web.matching.formats.tps import Specimen

# The units that may end a heading, as in "Centroid X µm". The "m" of ImageJ's XM and YM is not one.
UNIT_SUFFIXES = ("", *(spelling for spelling in UNIT_BY_SPELLING if spelling != "m" and spelling.isalpha()))
SUMMARY_LABELS = {"total", "totals", "sum", "mean", "average"}
PLANE_TOLERANCE = 1e-3
NOT_PLANAR_MESSAGE = "the points are 3D ({} varies). Only 2D points can be matched."


@dataclass(frozen=True)
class PointFile:
    """The content of a point file.

    Coordinates are (x, y) in pixels. y runs down, and (0, 0) is the centre of the top left pixel.

    Attributes
    ----------
    format : str
        The key in `FORMATS` of the file's format.
    points : ndarray of shape (n, 2)
        The points, or the moving points if the file stores pairs.
    names : list of str
        The name of each point.
    partners : ndarray of shape (n, 2) or None
        The fixed point for each row of `points`, if the file stores pairs.
    skipped : list of str
        The names of the points that the file marks as disabled or undefined.
    partner_names : list of str or None
        The name of each of `partners`, if the file names them separately.
    unit : str or None
        The unit that the file was read in, as `units.get_spacing` takes it. A format's reader sets it only if the file
        states it.
    notes : tuple of str
        Messages about a unit that was inferred.
    centre_offset : float
        The file's x and y of the centre of the top left pixel, in pixels.
    row_mask : list of bool or None
        For each row of a file that can skip points, whether it is in `points`.
    cells : CoordinateCells or None
        The location of `points` in a table of one side's points.
    specimen : Specimen or None
        The whole record of a tpsDig file.
    crs : str or None
        The coordinate reference system of a QGIS file.
    angles : ndarray of shape (n,) or None
        The direction of each point, in degrees from the x axis towards the y axis, or NaN.
    angle_unit : float or None
        The unit of a table's angles in degrees, which is negative if they run from the y axis towards the x axis.
        None unless its header states that sense.
    minutia_convention : MinutiaConvention or None
        The axes and angles of an .xyt file.
    types : list of str or None
        The type of each point, or "".
    """

    format: str
    points: np.ndarray
    names: list[str]
    partners: np.ndarray | None = None
    skipped: list[str] = field(default_factory=list)
    partner_names: list[str] | None = None
    unit: str | None = None
    notes: tuple[str, ...] = ()
    centre_offset: float = 0.0
    row_mask: list[bool] | None = None
    cells: CoordinateCells | None = None
    specimen: Specimen | None = None
    crs: str | None = None
    angles: np.ndarray | None = None
    angle_unit: float | None = None
    minutia_convention: MinutiaConvention | None = None
    types: list[str] | None = None

    def list_attributes(self) -> list[dict[str, Any]]:
        """Return each point's "angle" and "type", where it has them."""
        angles = np.full(len(self.points), np.nan) if self.angles is None else (self.angles % 360).round(2)
        return [
            ({} if math.isnan(angle) else {"angle": angle}) | ({"type": point_type} if point_type else {})
            for angle, point_type in zip(angles.tolist(), self.types or [""] * len(angles), strict=True)
        ]

    @property
    def skipped_rows(self) -> list[int]:
        return [row_index for row_index, is_enabled in enumerate(self.row_mask or ()) if not is_enabled]


@dataclass(frozen=True)
class ImageInfo:
    """The size, name and calibration of the image that a set of points lies on.

    Attributes
    ----------
    width, height : int
        The size in pixels, after the EXIF orientation is applied.
    name : str
        The file name, for error messages and for tpsDig's IMAGE= line.
    calibration : Calibration
        The pixel size.
    """

    width: int
    height: int
    name: str = ""
    calibration: Calibration = field(default_factory=Calibration)

    def contains_points(self, points: np.ndarray) -> np.ndarray:
        return ((points >= -1) & (points <= (self.width, self.height))).all(axis=1)

    def check_contains_points(self, points: np.ndarray, file_name: str) -> None:
        """Raise InputError, naming `file_name`, if more than half of `points` lie outside the image.

        A few outliers are allowed. A majority indicates other units or another image.
        """
        inside_mask = self.contains_points(points)
        if inside_mask.mean() < 0.5:
            raise InputError(
                f"{file_name}: {(~inside_mask).sum()} of its {len(points)} points "
                f"lie outside {self.name or 'the image'}, "
                f"which has {self.width} x {self.height} pixels. Check that they belong to it, and check their unit."
            )


@dataclass(frozen=True)
class HeadedTable:
    """The data rows of a table with a header, with access to cells by column name."""

    table: Table
    header: Row
    rows: list[Row]

    def find_column(self, *column_names: str) -> int | None:
        """Return the index of the first of `column_names` that is in the header, or None."""
        column_indices = (find_column(self.table, self.header, name) for name in column_names)
        return next((column_index for column_index in column_indices if column_index is not None), None)

    def locate_cells(self, *column_names: str, rows: Sequence[Row] | None = None, sign: int = 1) -> CoordinateCells:
        column_indices = []
        for name in column_names:
            if (column_index := self.find_column(name)) is None:
                raise self.table.build_error(self.header.line, f"the column {name} is missing.")
            column_indices.append(column_index)
        return CoordinateCells(self.table, self.rows if rows is None else rows, column_indices, sign)

    def parse_coordinates(self, *column_names: str, rows: Sequence[Row] | None = None) -> np.ndarray:
        cells = self.locate_cells(*column_names, rows=rows)
        return parse_coordinates(self.table, cells.rows, cells.columns)

    def get_headings(self, *column_names: str) -> list[str]:
        """Return the headings of `column_names` as the file spells them."""
        cells = next(row.cells for row in self.table.head if row.line == self.header.line)[-len(self.header.cells) :]
        return [cells[column_index] for column_index in self.locate_cells(*column_names).columns]

    def read_unit(self, *column_names: str) -> str | None:
        """Return the unit that the headings of `column_names` state. Raise InputError if they state several."""
        units = {unit for heading in self.get_headings(*column_names) if (unit := _parse_heading_unit(heading))}
        if len(units) > 1:
            raise self.table.build_error(self.header.line, f"the coordinates mix {' and '.join(sorted(units))}.")
        return units.pop() if units else None

    def get_names(self, *column_names: str) -> list[str]:
        """Return the point names from the first of `column_names` that is present, or else the row numbers."""
        return get_point_names(self.rows, self.find_column(*column_names))

    def check_planar(self, *depth_columns: str) -> None:
        """Raise InputError if one of `depth_columns` is present and is not constant."""
        for name in depth_columns:
            if name in self.header.cells:
                check_planar(self.table, self.rows, self.parse_coordinates(name), name)


def read_headed_table(table: Table, *column_names: str, max_extra_cells: int = 0) -> HeadedTable:
    """Find the header that contains `column_names`, and validate the data rows below it."""
    header = find_header(table, *column_names)
    if header is None:
        raise InputError(f"{table.name} has no header with the columns {', '.join(column_names)}.")
    rows = [row for row in table.rows if row.line > header.line and not is_comment(row)]
    check_rows(table, rows, count_cells(header), len(header.cells) - count_cells(header) + max_extra_cells)
    return HeadedTable(table, header, rows)


def find_coordinate_columns(table: Table, candidates: Sequence[Sequence[str]]) -> list[str] | None:
    """Return the first of `candidates` that a header contains, with any unit suffix that its names have there."""
    headings = {normalize_column_name(cell) for row in table.head for cell in row.cells}
    for column_names in candidates:
        for suffix in UNIT_SUFFIXES:
            suffixed_names = [name + suffix for name in column_names]
            if headings.issuperset(suffixed_names) and find_header(table, *suffixed_names):
                return suffixed_names
    return None


def _parse_heading_unit(heading: str) -> str | None:
    if bracketed_text := re.search(r"[(\[]([^)\]]*)", heading):
        return next(filter(None, map(parse_unit, re.split(r"[\s,;]+", bracketed_text[1])[::-1])), None)
    name = normalize_column_name(heading)
    return next((parse_unit(suffix) for suffix in UNIT_SUFFIXES[1:] if name.endswith(suffix)), None)


def check_point_count(name: str, point_count: int) -> None:
    if point_count == 0:
        raise InputError(f"{name} holds no points.")
    if point_count > limits.MAX_POINTS:
        raise InputError(f"{name} holds {point_count:,} points; the limit is {limits.MAX_POINTS:,}.")


def check_rows(table: Table, rows: Sequence[Row], column_count: int, max_extra_cells: int = 0) -> None:
    """Raise InputError if the number of rows or of cells is invalid, or if the table ends with a summary row."""
    check_point_count(table.name, len(rows))
    check_row_widths(table, rows, column_count, max_extra_cells)
    for row in rows[-4:]:  # ImageJ's summary has four rows.
        if label := next((cell for cell in row.cells if normalize_column_name(cell) in SUMMARY_LABELS), None):
            raise table.build_error(
                row.line, f"{quote_cell(label)} looks like a summary, not a point. Delete or rename it."
            )


def parse_coordinates(table: Table, rows: Sequence[Row], column_indices: Sequence[int]) -> np.ndarray:
    check_point_count(table.name, len(rows))
    values = table.parse_numbers(rows, column_indices)
    too_large_mask = (np.abs(values) > limits.MAX_COORDINATE).any(axis=1)
    if too_large_mask.any():
        raise table.build_error(
            rows[too_large_mask.argmax()].line, f"a coordinate is beyond ±{limits.MAX_COORDINATE:,.0f}."
        )
    return values


def find_off_plane_indices(depths: np.ndarray) -> np.ndarray:
    """Return the indices of the rows of `depths` that differ from the first by more than PLANE_TOLERANCE."""
    return np.flatnonzero((np.abs(depths - depths[0]) > PLANE_TOLERANCE).any(axis=1))


def check_planar(table: Table, rows: Sequence[Row], depths: np.ndarray, axis: str = "z") -> None:
    if len(off_plane_indices := find_off_plane_indices(depths)):
        raise table.build_error(rows[off_plane_indices[0]].line, NOT_PLANAR_MESSAGE.format(axis))


def get_point_names(rows: Sequence[Row], column_index: int | None) -> list[str]:
    """Return the name of each row from `column_index`, or its 1-based row number if it has none."""
    cells = ["" if column_index is None else unescape_formula(row.cells[column_index]) for row in rows]
    return [sanitize_name(cell) or str(row_number) for row_number, cell in enumerate(cells, 1)]


def sanitize_name(name: str) -> str:
    """Normalise `name` to one line, without control characters that a terminal interprets or a database rejects."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", unicodedata.normalize("NFC", name)).split())


def partition_names(names: Sequence[str], enabled_mask: Sequence[bool]) -> tuple[list[str], list[str]]:
    """Split `names` by `enabled_mask` into (enabled names, skipped names)."""
    skipped_names = [name for name, is_enabled in zip(names, enabled_mask, strict=True) if not is_enabled]
    return list(compress(names, enabled_mask)), skipped_names
