"""Tables with named columns. Title rows and comments are skipped, and column order and case are ignored."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from structip_web.errors import InputError
from structip_web.imaging.sources import Readable
from structip_web.imaging.tables import Row, Table, is_number, read_table, unescape_formula


def read_columns(file: Readable, *column_names: str) -> tuple[Table, list[Row]]:
    """Return the table in `file` and its data rows, reduced to `column_names` in that order.

    Raise InputError if one of those columns is missing or has an empty cell.
    """
    table, header = _detect_delimiter_and_header(read_table(file), column_names)
    column_indices = [
        column_index for name in column_names if (column_index := find_column(table, header, name)) is not None
    ]
    rows = [row for row in table.iter_rows() if row.line > header.line and not is_comment(row)]
    check_row_widths(table, rows, count_cells(header), len(header.cells) - count_cells(header))
    rows = [
        Row(row.line, [unescape_formula(row.cells[column_index]) for column_index in column_indices]) for row in rows
    ]
    for row in rows:
        if not all(row.cells):
            raise table.build_error(row.line, f"the column {column_names[row.cells.index('')]} is empty.")
    return table, rows


def _detect_delimiter_and_header(table: Table, column_names: tuple[str, ...]) -> tuple[Table, Row]:
    """Return `table` with the delimiter under which a row contains `column_names`, and that header row.

    The table may contain no numbers, so the delimiter that `read_table` detected from numbers is not used.
    """
    missing_names = list(column_names)
    for candidate in (replace(table, delimiter=delimiter) for delimiter in ",;\t"):
        with suppress(InputError):  # With the wrong delimiter, quoted cells fail to parse.
            if header := find_header(candidate, *column_names):
                return candidate, header
            missing_names_by_row = (
                [name for name in column_names if name not in map(normalize_column_name, row.cells)]
                for row in candidate.head
            )
            missing_names = min([missing_names, *missing_names_by_row], key=len)
    raise InputError(
        f"{table.name} has no column {', '.join(missing_names)}. Its header must name {', '.join(column_names)}."
    )


def normalize_column_name(cell: str) -> str:
    """Normalise a heading by removing case, punctuation, units and the comment prefix.

    For example, "X (px)" and "# columns = x" both become "x".
    """
    return re.sub(r"^#\s*columns\s*=|[(\[].*|[\W_]", "", cell[:100].casefold())


def find_header(table: Table, *column_names: str) -> Row | None:
    """Return the first row that contains all of `column_names`, with its cells normalised.

    Titles and notes may precede the header. Return None if there is no such row, or if a numeric row precedes it.
    """
    for row in table.head:
        if sum(map(bool, row.cells)) >= 2 and all(is_number(cell) for cell in row.cells if cell):
            return None
        cells = row.cells[1:] if table.delimiter == " " and row.cells[0] == "#" else row.cells
        if set(column_names) <= set(map(normalize_column_name, cells)):
            return Row(row.line, [normalize_column_name(cell) for cell in cells])
    return None


def find_column(table: Table, header: Row, name: str) -> int | None:
    """Return the index of the column `name` in `header`, or None. Raise InputError if it occurs twice."""
    if header.cells.count(name) > 1:
        raise table.build_error(header.line, f"two columns are named {name}. Keep one, or rename the other.")
    return header.cells.index(name) if name in header.cells else None


def is_comment(row: Row) -> bool:
    # A leading "#" is not sufficient: "#1" is a point name, and "#DIV/0!" is a formula error.
    first_cell = row.cells[0]
    has_comment_prefix = first_cell.startswith("#") and (
        first_cell.split(" ")[0] in ("#", "#CRS:") or count_cells(row) == 1
    )
    return has_comment_prefix and sum(map(is_number, row.cells)) < 2


def count_cells(row: Row) -> int:
    """Return the number of cells in `row`, excluding trailing empty cells."""
    return max((cell_number for cell_number, cell in enumerate(row.cells, 1) if cell), default=0)


def check_row_widths(table: Table, rows: Iterable[Row], column_count: int, max_extra_cells: int = 0) -> None:
    """Raise InputError if a row has too few or too many cells, since its values may be in the wrong columns.

    A row must have `column_count` cells, and may have up to `max_extra_cells` more.
    """
    for row in rows:
        if len(row.cells) < column_count:
            raise table.build_error(row.line, f"expected {column_count} cells, but found {len(row.cells)}.")
        if any(row.cells[column_count + max_extra_cells :]):
            hint = " With decimal commas, separate the columns by semicolons." if table.delimiter == "," else ""
            raise table.build_error(row.line, f"expected {column_count} cells, but found {count_cells(row)}.{hint}")
