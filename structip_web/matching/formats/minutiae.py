"""Fingerprint minutiae in .xyt files: rows of x, y, an angle and an optional quality.

The format has no header, and NIST's mindtct writes it in two conventions. Its angles are multiples of 11.25 degrees,
which identifies the program and the convention.
"""

from dataclasses import dataclass
from itertools import dropwhile

import numpy as np

from structip_web.imaging.headers import is_comment
from structip_web.imaging.tables import Table, is_number
from structip_web.matching.formats import records
from structip_web.matching.formats.cells import CoordinateCells
from structip_web.matching.formats.records import ImageInfo, PointFile

MINDTCT_ANGLES = np.ceil(11.25 * np.arange(32) - 0.5)  # in degrees, rounded as mindtct rounds them
MIN_IDENTIFYING_ANGLE_COUNT = 4  # of distinct values that are not multiples of 45 degrees


@dataclass(frozen=True, eq=False)
class MinutiaConvention:
    """How a file stores minutiae. `angle_unit` is in degrees from the file's x axis towards its y axis."""

    angle_unit: int
    angle_values: np.ndarray  # all that can be stored
    is_y_up: bool = False
    description: str = ""

    def flip_y_axis(
        self, points: np.ndarray, angles: np.ndarray, image: ImageInfo | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Convert between the axes of the file and those of `image`. Without an image, the file's axes are kept."""
        return (points * (1, -1) + (0, image.height), -angles) if self.is_y_up and image else (points, angles)

    def encode_rows(self, points: np.ndarray, angles: np.ndarray, image: ImageInfo | None) -> np.ndarray:
        """Return the x, y and angle to store. They are integers, since NIST's programs read nothing else."""
        points, angles = self.flip_y_axis(points, angles, image)
        steps = np.round(np.sign(self.angle_unit) * angles * len(self.angle_values) / 360).astype(int)
        return np.column_stack([points.round(), self.angle_values.take(steps, mode="wrap")])


PLAIN_CONVENTION = MinutiaConvention(1, np.arange(360))
MINDTCT_CONVENTIONS = (
    MinutiaConvention(1, MINDTCT_ANGLES, True, "mindtct writes it: y up from the bottom, angles anticlockwise"),
    MinutiaConvention(-2, MINDTCT_ANGLES // 2, False, "mindtct -m1 writes it: angles anticlockwise, in units of 2°"),
)


def is_minutiae(table: Table) -> bool:
    return table.name.lower().endswith(".xyt")


def read_minutiae(table: Table, image: ImageInfo | None) -> PointFile:
    rows = list(dropwhile(lambda row: not any(map(is_number, row.cells)), table.rows))  # titles
    rows = [row for row in rows if not is_comment(row)]
    records.check_rows(table, rows, 3, 1)
    values = records.parse_coordinates(table, rows, range(3))
    convention = _detect_convention(values[:, 2])
    points, angles = convention.flip_y_axis(values[:, :2], convention.angle_unit * values[:, 2], image)
    return PointFile(
        "csv",
        points,
        records.get_point_names(rows, None),
        unit="px",
        notes=(f"{table.name} was read as {convention.description}.",) if convention.description else (),
        cells=CoordinateCells(table, rows, range(3)),
        angles=angles,
        minutia_convention=convention,
    )


def _detect_convention(stored_angles: np.ndarray) -> MinutiaConvention:
    distinct_angles = np.unique(stored_angles)
    if np.count_nonzero(distinct_angles % 45) >= MIN_IDENTIFYING_ANGLE_COUNT:
        for convention in MINDTCT_CONVENTIONS:
            if np.isin(distinct_angles, convention.angle_values).all():
                return convention
    return PLAIN_CONVENTION
