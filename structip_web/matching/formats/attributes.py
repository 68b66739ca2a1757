"""The optional angle and type columns of a table of points."""

import re
from dataclasses import replace

import numpy as np

from structip_web.imaging.tables import is_number, quote_cell, unescape_formula
from structip_web.matching.formats.records import HeadedTable, PointFile, sanitize_name

SENSE_PATTERN = re.compile(r"(c|a|anti|counter)?\W?(?:cw|clockwise)", re.IGNORECASE)  # as seen on screen
ANGLE_COLUMN_PATTERN = re.compile(rf"(angle|theta|direction)(deg|degrees|rad|radians|{SENSE_PATTERN.pattern}){{0,2}}")
DEGREES_PATTERN, RADIANS_PATTERN = re.compile(r"deg|°", re.IGNORECASE), re.compile(r"rad", re.IGNORECASE)
UNKNOWN_CELLS = ("", "na", "nan")
MAX_TYPE_LENGTH = 100


def read_attributes(point_file: PointFile, headed_table: HeadedTable) -> PointFile:
    """Return `point_file` with the values of the table's `type` column and of its only numeric angle column."""
    names, rows = headed_table.header.cells, headed_table.rows
    if names.count("type") == 1:
        cells = [unescape_formula(row.cells[names.index("type")]) for row in rows]
        point_file = replace(point_file, types=[sanitize_name(cell[:MAX_TYPE_LENGTH]) for cell in cells])
    angle_names = list(filter(ANGLE_COLUMN_PATTERN.fullmatch, names))
    if len(angle_names) != 1 or point_file.cells is None:
        return point_file
    [heading], column = headed_table.get_headings(*angle_names), names.index(angle_names[0])
    is_known = np.array([row.cells[column].casefold() not in UNKNOWN_CELLS for row in rows])
    known_rows = [row for row, has_angle in zip(rows, is_known, strict=True) if has_angle]
    subject = f"The column {quote_cell(heading)} of {headed_table.table.name}"
    if invalid_row := next((row for row in known_rows if not is_number(row.cells[column])), None):
        note = f"{subject} is not used, because line {invalid_row.line} has no plain number there."
        return replace(point_file, notes=(*point_file.notes, note))
    values = np.full(len(rows), np.nan)
    values[is_known] = headed_table.table.parse_numbers(known_rows, [column])[:, 0]
    values[np.isinf(values)] = np.nan
    is_radians = bool(RADIANS_PATTERN.search(heading))
    magnitudes = np.abs(values[is_known])
    if not is_radians and not DEGREES_PATTERN.search(heading) and 0 < magnitudes.max(initial=0) < 2 * np.pi + 0.01:
        note = f"{subject} is read in radians, because no value exceeds 2π. Add (deg) to its heading for degrees."
        point_file, is_radians = replace(point_file, notes=(*point_file.notes, note)), True
    assert point_file.cells is not None
    unit = 180 / np.pi if is_radians else 1.0
    sense = SENSE_PATTERN.search(re.sub(r"angle|theta|direction|_", "", heading, flags=re.IGNORECASE))
    if not sense:  # Programs disagree on it, and the solver tries both.
        note = (
            f"{subject} does not say which way its angles turn, so they are drawn clockwise, and are not rotated when "
            "the file is mapped. Add (cw) or (ccw) to its heading."
        )
        return replace(point_file, angles=unit * values, notes=(*point_file.notes, note))
    unit = -unit if sense[1] else unit
    cells_with_angle = replace(point_file.cells, columns=[*point_file.cells.columns, column])
    return replace(point_file, angles=unit * values, angle_unit=unit, cells=cells_with_angle)
