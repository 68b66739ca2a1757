"""Lists that declare a point count before the points, such as elastix input points."""

import re

import numpy as np

from structip_web.imaging.tables import Row, Table, is_number, quote_cell
from structip_web.matching.formats import records
from structip_web.matching.formats.records import ImageInfo, PointFile


def is_elastix(table: Table) -> bool:
    return re.match(r"\s*((point|index)\s+)?\d+[ \t]*[\r\n]", table.text[:1000], re.IGNORECASE) is not None


def read_elastix(table: Table, image: ImageInfo | None) -> PointFile:
    rows = tokenize_lines(table)
    keyword = rows[0].cells[0].lower()
    if keyword in ("point", "index"):
        rows = rows[1:]
    records.check_point_count(table.name, len(rows))
    count_row, *rows = rows
    points = parse_counted_points(table, count_row.line, " ".join(count_row.cells), rows)
    # Without a keyword, elastix assumes indices.
    return PointFile("elastix", points, records.get_point_names(rows, None), unit=None if keyword == "point" else "px")


def write_elastix(points: np.ndarray, names: list[str], image: ImageInfo | None) -> bytes:
    return (f"point\n{len(points)}\n" + "".join(f"{x} {y}\n" for x, y in points.tolist())).encode()


def tokenize_lines(table: Table) -> list[Row]:
    return [
        Row(line_number, line.split()) for line_number, line in enumerate(table.text.splitlines(), 1) if line.strip()
    ]


def parse_counted_points(table: Table, line_number: int, declared_count: str, rows: list[Row]) -> np.ndarray:
    if declared_count != str(len(rows)):
        raise table.build_error(
            line_number, f"{quote_cell(declared_count)} points are announced, but {len(rows)} lines follow."
        )
    records.check_point_count(table.name, len(rows))
    is_3d = len(rows[0].cells) == 3 and all(map(is_number, rows[0].cells))
    records.check_rows(table, rows, 3 if is_3d else 2)
    values = records.parse_coordinates(table, rows, range(3 if is_3d else 2))
    records.check_planar(table, rows, values[:, 2:])
    return values[:, :2]
