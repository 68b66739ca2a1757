"""tpsDig files: specimens with landmarks, curves and fields such as IMAGE, ID and SCALE."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PureWindowsPath

import numpy as np

from structip_web.errors import InputError
from structip_web.imaging import Readable
from structip_web.imaging.tables import Row, Table, read_table
from structip_web.matching.formats import records
from structip_web.matching.formats.counted import parse_counted_points, tokenize_lines
from structip_web.matching.formats.records import ImageInfo, PointFile

HEADER_PATTERN = re.compile(r"LM3?\s*=", re.IGNORECASE)
MISSING_POINT = (-1, -1)
CURVE_KEYWORDS = ("CURVES", "OUTLINES")


@dataclass(frozen=True, eq=False)
class Specimen:
    """One record of a tpsDig file.

    Attributes
    ----------
    landmarks : ndarray of shape (n, 2)
        The (x, y) coordinates. A missing landmark is NaN.
    curves : dict
        The point sequences under each of CURVE_KEYWORDS.
    fields : dict
        The other values, by upper-case keyword.
    line : int
        The number of the record's first line.
    """

    landmarks: np.ndarray
    curves: dict[str, list[np.ndarray]] = field(default_factory=dict)
    fields: dict[str, str] = field(default_factory=dict)
    line: int = 0

    @property
    def present_mask(self) -> np.ndarray:
        return ~np.isnan(self.landmarks[:, 0])

    @property
    def image_name(self) -> str:
        # PureWindowsPath accepts both path separators, and tpsDig is a Windows program.
        return PureWindowsPath(self.fields.get("IMAGE", "")).name

    def map_points(self, function: Callable[[np.ndarray], np.ndarray]) -> Specimen:
        """Return a copy with `function` applied to the landmarks and the curves. Missing points stay missing."""

        def map_present_points(points: np.ndarray) -> np.ndarray:
            mapped_points, is_present = points.copy(), ~np.isnan(points[:, 0])
            mapped_points[is_present] = function(points[is_present])
            return mapped_points

        curves = {keyword: list(map(map_present_points, curves)) for keyword, curves in self.curves.items()}
        return replace(self, landmarks=map_present_points(self.landmarks), curves=curves)

    def flip_y_axis(self, image: ImageInfo | None) -> Specimen:
        """Convert to or from tpsDig's y axis, which runs upward from the bottom row. Without `image`, negate y."""
        return self.map_points(lambda points: points * (1, -1) + (0, image.height - 1 if image else 0))

    def encode(self, image: ImageInfo | None) -> bytes:
        """Return the record for this specimen, whose coordinates are pixels of `image`."""
        flipped = self.flip_y_axis(image)
        lines = [f"LM={len(self.landmarks)}", *_format_points(flipped.landmarks)]
        for keyword, curves in flipped.curves.items():
            lines.append(f"{keyword}={len(curves)}")
            for curve in curves:
                lines += [f"POINTS={len(curve)}", *_format_points(curve)]
        fields = ({"IMAGE": ""} if image and image.name else {}) | {"ID": "0"} | self.fields
        if image and image.name:
            fields["IMAGE"] = image.name
        for keyword in sorted(fields, key=lambda keyword: keyword != "IMAGE"):
            lines.append(f"{keyword}={records.sanitize_name(fields[keyword])}")
        return "".join(f"{line}\n" for line in lines).encode()


def is_tps(table: Table) -> bool:
    return any(HEADER_PATTERN.match(line.strip()) for line in table.text[:1000].splitlines())


def read_tps(table: Table, image: ImageInfo | None) -> PointFile:
    specimen = _select_specimen(table, image).flip_y_axis(image)
    present_mask = specimen.present_mask.tolist()
    records.check_point_count(table.name, sum(present_mask))
    names, skipped_names = records.partition_names([str(index + 1) for index in range(len(present_mask))], present_mask)
    # SCALE does not affect the coordinates, which are stored in pixels.
    return PointFile(
        "tps",
        specimen.landmarks[present_mask],
        names,
        skipped=skipped_names,
        unit="px",
        row_mask=present_mask,
        specimen=specimen,
    )


def read_specimen(file: Readable, image: ImageInfo | None) -> Specimen | None:
    """Return the specimen on `image`, in its pixels, or None if `file` is a point file of another format."""
    table = read_table(file)
    return read_tps(table, image).specimen if is_tps(table) else None


def write_tps(points: np.ndarray, names: list[str], image: ImageInfo | None) -> bytes:
    return Specimen(points).encode(image)


def read_specimens(table: Table) -> list[Specimen]:
    """Return every specimen in `table`, in tpsDig's own coordinates."""
    blocks: list[tuple[Row, list[Row]]] = []  # each "KEYWORD=value" line, with the lines of numbers below it
    for row in tokenize_lines(table):
        text = " ".join(row.cells)
        if "=" in text and (blocks or HEADER_PATTERN.match(text)):
            blocks.append((Row(row.line, [part.strip() for part in text.split("=", 1)]), []))
        elif blocks:
            blocks[-1][1].append(row)
    if not blocks:
        raise InputError(f"{table.name} has no line 'LM=', which starts tpsDig's landmarks.")
    specimens: list[Specimen] = []
    curve_keyword = CURVE_KEYWORDS[0]
    for header, rows in blocks:
        keyword, value = header.cells[0].upper(), header.cells[1]
        if keyword in ("LM", "LM3"):
            specimens.append(Specimen(_parse_points(table, header, rows), line=header.line))
            curve_keyword = CURVE_KEYWORDS[0]
        elif keyword in CURVE_KEYWORDS:
            curve_keyword = keyword
        elif keyword == "POINTS":
            specimens[-1].curves.setdefault(curve_keyword, []).append(_parse_points(table, header, rows))
        elif keyword not in ("CHAIN", "RADII"):
            specimens[-1].fields[keyword] = value
    return specimens


def find_specimens(specimens: Sequence[Specimen], image_name: str) -> list[Specimen]:
    """Return the `specimens` whose IMAGE= line names `image_name`, ignoring case, directories and extensions."""
    stem = PureWindowsPath(image_name).stem.casefold()
    return [specimen for specimen in specimens if stem and PureWindowsPath(specimen.image_name).stem.casefold() == stem]


def pair_specimens(
    points: tuple[np.ndarray, np.ndarray], partner: np.ndarray, specimens: tuple[Specimen, Specimen | None]
) -> tuple[Specimen, Specimen]:
    """Return a specimen for each of two sides, with the rows of the first of `specimens` and then any other pairs.

    Each of `points` starts with the present landmarks of its specimen. `partner` has, for each point of the first side,
    an index into the second, or -1.
    """
    own_rows = _list_point_indices(specimens[0])
    other_rows = _list_point_indices(specimens[1]) if specimens[1] else np.empty(0, int)
    added_indices = np.flatnonzero(partner >= 0)
    own_indices = np.concatenate([own_rows, added_indices[added_indices > own_rows.max()]])
    other_indices = np.where(own_indices >= 0, partner[own_indices], -1)
    if len(own_rows) == len(other_rows):  # An unpaired landmark stays opposite a missing one, which asserts no pair.
        kept_rows = np.flatnonzero((own_rows < 0) & ~np.isin(other_rows, partner))
        other_indices[kept_rows] = other_rows[kept_rows]
    own_landmarks = np.where(own_indices[:, None] >= 0, points[0][own_indices], np.nan)
    other_landmarks = np.where(other_indices[:, None] >= 0, points[1][other_indices], np.nan)
    other_specimen = replace(specimens[1], landmarks=other_landmarks) if specimens[1] else Specimen(other_landmarks)
    return replace(specimens[0], landmarks=own_landmarks), other_specimen


def _list_point_indices(specimen: Specimen) -> np.ndarray:
    """Return the index of each landmark among the present ones, or -1 if it is missing."""
    return np.where(specimen.present_mask, specimen.present_mask.cumsum() - 1, -1)


def _parse_points(table: Table, header: Row, rows: list[Row]) -> np.ndarray:
    if header.cells[1] == "0" and not rows:
        return np.empty((0, 2))
    rows = [Row(row.line, ["-1" if cell.upper() in ("NA", "NAN") else cell for cell in row.cells]) for row in rows]
    points = parse_counted_points(table, header.line, header.cells[1], rows)
    points[(points == MISSING_POINT).all(axis=1)] = np.nan
    return points


def _format_points(points: np.ndarray) -> list[str]:
    return [f"{x} {y}" for x, y in np.nan_to_num(points, nan=MISSING_POINT[0]).round(12).tolist()]


def _select_specimen(table: Table, image: ImageInfo | None) -> Specimen:
    """Return the only specimen in `table`, or the one whose IMAGE= line names `image`."""
    specimens = read_specimens(table)
    if len(specimens) == 1:
        return specimens[0]
    matching_specimens = find_specimens(specimens, image.name if image else "")
    if len(matching_specimens) != 1:
        raise table.build_error(
            specimens[1].line,
            f"the file holds {len(specimens)} specimens. Keep one, or give the image that its IMAGE= line names.",
        )
    return matching_specimens[0]
