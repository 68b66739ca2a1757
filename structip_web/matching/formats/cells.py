"""Replacement of the coordinates in a table, which leaves every other character of the file unchanged."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from structip_web.imaging.tables import Row, Table

SIGNIFICANT_DIGIT_COUNT = 10


@dataclass(frozen=True)
class CoordinateCells:
    """The location of the points in `table`: x is in `columns[0]` of `rows`, y in `columns[1]`, and any angle follows.

    The stored coordinates are `sign` times the points.
    """

    table: Table
    rows: Sequence[Row]
    columns: Sequence[int]
    sign: int = 1

    def replace_values(self, values: np.ndarray) -> str:
        """Return the text of the table with `values`, of shape (len(rows), len(columns)), in these cells.

        A cell whose value is NaN is unchanged.
        """
        text, delimiter = self.table.text, self.table.delimiter
        line_offsets = [0, *(match.end() for match in re.finditer(r"\r\n?|\n", text))]
        cell_pattern = re.compile(rf' *("(?:[^"]|"")*"|[^{delimiter}\r\n]*){delimiter}?')
        old_text = "".join(row.cells[column] for row in self.rows for column in self.columns)
        has_decimal_comma = "," in old_text or (delimiter == ";" and "." not in old_text)
        parts, copied_length = [], 0
        for row, row_values in zip(self.rows, (values * self.sign).tolist(), strict=True):
            value_by_column, offset = dict(zip(self.columns, row_values, strict=True)), line_offsets[row.line - 1]
            for column in range(max(self.columns) + 1):
                match = cell_pattern.match(text, offset)
                assert match is not None
                offset = match.end()
                if not math.isnan(value_by_column.get(column, math.nan)):
                    cell = f"{value_by_column[column] + 0.0:.{SIGNIFICANT_DIGIT_COUNT}g}"
                    cell = cell.replace(".", ",") if has_decimal_comma else cell
                    is_quoted = match[1].startswith('"') or delimiter in cell
                    parts += [text[copied_length : match.start(1)], f'"{cell}"' if is_quoted else cell]
                    copied_length = match.end(1)
        return "".join([*parts, text[copied_length:]])
