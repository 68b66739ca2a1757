"""The reader and the writer of delimited text tables."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from io import StringIO
from itertools import islice
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from structip_web.errors import InputError
from structip_web.imaging import limits
from structip_web.imaging.sources import Readable, Source, is_zip, load_source

NUMBER_PATTERN = re.compile(r"[-+−]?(\d+([.,]\d+|\.)?|\.\d+)([eE][-+]?\d+)?")
GROUPED_NUMBER_PATTERN = re.compile(r"[-+−]?[1-9]\d?[.,]\d{3}")
FORMULA_PREFIXES = tuple("=+-@＝＋－＠")
DELIMITER_SAMPLE_LENGTH = 50_000
MAX_TITLE_ROWS = 100
XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"


class Row(NamedTuple):
    line: int  # the 1-based line number on which the row starts
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """The decoded text of the file `name`, parsed lazily with `delimiter`."""

    name: str
    text: str
    delimiter: str

    def iter_rows(self) -> Iterator[Row]:
        """Yield the non-empty rows, with whitespace stripped from their cells."""
        line_number = 1
        try:
            for last_line_number, cells in _parse_rows(self.text, self.delimiter):
                if any(cells[limits.MAX_TABLE_COLUMNS :]):
                    raise self.build_error(
                        line_number, f"there are more than {limits.MAX_TABLE_COLUMNS:,} cells, the limit."
                    )
                if any(cells):
                    yield Row(line_number, cells[: limits.MAX_TABLE_COLUMNS])
                line_number = last_line_number + 1
        except csv.Error as error:
            raise self.build_error(
                line_number, f"a quotation mark is out of place, or a cell is far too long ({error})."
            ) from error

    @cached_property
    def head(self) -> list[Row]:
        """The first MAX_TITLE_ROWS non-empty rows, which are searched for a header."""
        return list(islice(self.iter_rows(), MAX_TITLE_ROWS))

    @cached_property
    def rows(self) -> list[Row]:
        """All non-empty rows. Raises InputError if there are more than a point file may have."""
        rows = list(islice(self.iter_rows(), limits.MAX_TABLE_ROWS + 1))
        if len(rows) > limits.MAX_TABLE_ROWS:
            raise self.build_error(
                rows[-1].line, f"there are too many rows; the limit is {limits.MAX_POINTS:,} points."
            )
        return rows

    def build_error(self, line_number: int, cause: str) -> InputError:
        """Return an InputError that names the file, `line_number` and `cause`."""
        return InputError(f"{self.name}, line {line_number}: {cause}")

    def parse_numbers(self, rows: Sequence[Row], column_indices: Sequence[int]) -> np.ndarray:
        """Parse the cells of `rows` at `column_indices` into a float array.

        The decimal mark may be a point or a comma, but must be the same in all of these cells.
        """
        cells = [(row.line, row.cells[column_index]) for row in rows for column_index in column_indices]
        for line_number, cell in cells:
            if not cell:
                raise self.build_error(line_number, "a number is missing.")
            if not is_number(cell):
                raise self.build_error(
                    line_number, f"{quote_cell(cell)} is not a plain number, without units or thousands separators."
                )
        self._check_decimal_mark(cells)
        values = [float(cell.replace(",", ".").replace("−", "-")) for _, cell in cells]
        return np.array(values).reshape(len(rows), len(column_indices))

    def _check_decimal_mark(self, cells: list[tuple[int, str]]) -> None:
        """Raise InputError if `cells` mix decimal marks, or if the mark could be a thousands separator."""
        expected_mark, other_mark = ",." if self.delimiter == ";" else ".,"
        other_mark_cells = [(line_number, cell) for line_number, cell in cells if other_mark in cell]
        if not other_mark_cells:
            return
        line_number, cell = other_mark_cells[0]
        if example := next((text for _, text in cells if expected_mark in text), None):
            raise self.build_error(
                line_number,
                f"{quote_cell(cell)} and {quote_cell(example)} use different marks. "
                "Use one decimal mark, and no thousands separators.",
            )
        could_be_grouped = all(
            GROUPED_NUMBER_PATTERN.fullmatch(text) if other_mark in text else len(text.lstrip("-")) <= 3
            for _, text in cells
        )
        if could_be_grouped:
            interpretations = f"{cell.replace(other_mark, '')} or {cell.replace(other_mark, expected_mark)}"
            raise self.build_error(
                line_number, f"{quote_cell(cell)} could be {interpretations}. Write the numbers in one of those ways."
            )


def is_workbook(source: Source) -> bool:
    return is_zip(source) or source.read_range(0, len(XLS_SIGNATURE)) == XLS_SIGNATURE


def read_table(file: Readable) -> Table:
    """Decode `file` as UTF-8 and detect its delimiter. Raise InputError if it is not a text table."""
    source = load_source(file)
    limits.check_byte_count(source.name, len(source.data), limits.MAX_TABLE_BYTES)
    if is_workbook(source):
        raise InputError(f"{source.name} is a workbook or a zip. Save the sheet as CSV UTF-8.")
    try:
        text = source.data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line_number = source.data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{source.name}, line {line_number}: this is not UTF-8 text. Save it as CSV UTF-8.") from error
    if not text.strip():
        raise InputError(f"{source.name} is empty.")
    if max(text.count("\n"), text.count("\r")) > limits.MAX_TABLE_LINES:
        raise InputError(f"{source.name} has more than {limits.MAX_TABLE_LINES:,} lines, which is the limit.")
    return Table(source.name, text, _detect_delimiter(text[:DELIMITER_SAMPLE_LENGTH]))


def is_number(cell: str) -> bool:
    return NUMBER_PATTERN.fullmatch(cell) is not None


def quote_cell(cell: str) -> str:
    """Format `cell` for an error message: quoted, truncated, and with control characters escaped."""
    return repr(cell if len(cell) <= 40 else cell[:40] + "…")


def write_csv(rows: Iterable[Iterable[Any]], *, include_bom: bool = True) -> bytes:
    """Encode `rows` as CSV, escaping text that a spreadsheet would run as a formula. Numbers are not escaped.

    Non-ASCII output starts with the byte-order mark that Excel requires, unless `include_bom` is false.
    """
    buffer = StringIO()
    csv.writer(buffer).writerows([_format_cell(value) for value in row] for row in rows)
    text = buffer.getvalue()
    return text.encode("utf-8-sig" if include_bom and not text.isascii() else "utf-8", errors="replace")


def unescape_formula(cell: str) -> str:
    """Remove the apostrophe with which `write_csv` escapes formula-like text."""
    return cell[1:] if cell.startswith("'") and _is_formula_like(cell[1:]) else cell


def _is_formula_like(text: str) -> bool:
    text = text.lstrip("'")  # Escaped text is escaped again, so that `unescape_formula` is an exact inverse.
    return text.lstrip().startswith(FORMULA_PREFIXES) or text.startswith(("\t", "\r"))


def _format_cell(value: Any) -> str:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return ""
    text = str(value)
    return "'" + text if _is_formula_like(text) and not isinstance(value, Number) else text


def _parse_rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the last line number and the stripped cells of each row in `text`."""
    lines: Iterable[str] = StringIO(text, newline=None)
    # Quotation marks in comments, such as the coordinate system that QGIS writes, do not follow CSV's rules.
    lines = (line.replace('"', "") if line.startswith(("# ", "#CRS")) else line for line in lines)
    if delimiter == " ":
        lines = (line.strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    for cells in reader:
        yield reader.line_num, [cell.strip() for cell in cells]


def _detect_delimiter(sample: str) -> str:
    """Return the delimiter that best splits the rows of `sample` into numbers.

    `csv.Sniffer` is not used because it fails on decimal commas and title rows.
    """
    scores = {delimiter: _score_delimiter(sample, delimiter) for delimiter in "\t;, "}
    best_delimiter = max(", ", key=scores.__getitem__)
    for delimiter in "\t;":  # Preferred, because commas and spaces also occur inside numbers and names.
        if 2 * scores[delimiter][0] > scores[best_delimiter][0]:
            return delimiter
    return best_delimiter if scores[best_delimiter][0] else max(",;\t", key=sample.count)


def _score_delimiter(sample: str, delimiter: str) -> tuple[int, int]:
    """Return (number of rows with two or more numbers, minus the number of non-numeric cells in those rows)."""
    numeric_row_count = other_cell_count = 0
    for line in sample.splitlines():  # Line by line, so that an unbalanced quotation mark affects only its line.
        with suppress(csv.Error):
            for _, cells in _parse_rows(line, delimiter):
                number_count = sum(map(is_number, cells))
                if number_count >= 2:
                    numeric_row_count += 1
                    other_cell_count += sum(map(bool, cells)) - number_count
    return numeric_row_count, -other_cell_count
