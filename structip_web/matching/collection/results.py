"""The tpsDig file, the wide table and the Procrustes superimposition of a collection."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from structip_web.imaging.tables import write_csv
from structip_web.matching.collection.shape_model import ShapeModel, find_comparable_configurations
from structip_web.matching.formats import ImageInfo
from structip_web.matching.formats.tps import Specimen

OUTLIER_DISTANCE_FACTOR = 2.5  # times the median Procrustes distance
MIN_OUTLIER_DISTANCE = 0.01


@dataclass(frozen=True, eq=False)
class SpecimenRow:
    """A specimen in pixels of its image."""

    image: ImageInfo
    specimen: Specimen
    status: str


@dataclass(frozen=True, eq=False)
class Superimposition:
    """Configurations in the frame of their mean. One with too few landmarks has a NaN shape and distance."""

    mean: np.ndarray
    shapes: np.ndarray
    distances: np.ndarray
    outlier_mask: np.ndarray

    @classmethod
    def fit(cls, configurations: np.ndarray) -> Superimposition:
        """Superimpose `configurations`, of shape (count, n, 2) and NaN where missing."""
        mean, shapes = np.full(configurations.shape[1:], np.nan), np.full(configurations.shape, np.nan)
        distances, outlier_mask = np.full(len(shapes), np.nan), np.zeros(len(shapes), bool)
        if (is_usable := find_comparable_configurations(configurations)).any():
            usable_configurations = configurations[is_usable]
            has_landmark = ~np.isnan(usable_configurations[..., 0]).all(axis=0)
            model = ShapeModel.fit(usable_configurations[:, has_landmark])
            mean[has_landmark], shapes[np.ix_(is_usable, has_landmark)] = model.mean, model.shapes
            distances[is_usable] = model.compute_distances(model.shapes)
            outlier_mask = distances > max(OUTLIER_DISTANCE_FACTOR * np.nanmedian(distances), MIN_OUTLIER_DISTANCE)
        return cls(mean, shapes, distances, outlier_mask)

    def get_distance(self, specimen_index: int) -> float | None:
        distance = float(self.distances[specimen_index])
        return None if np.isnan(distance) else round(distance, 4)

    def find_worst_landmark(self, specimen_index: int) -> int:
        """Return the index of the specimen's landmark that is furthest from the mean. Its shape must not be NaN."""
        residuals = self.shapes[specimen_index] - self.mean
        return int(np.nanargmax(np.linalg.norm(residuals, axis=1)))


def encode_tps(rows: Sequence[SpecimenRow]) -> bytes:
    """Return one tpsDig file for `rows`. A specimen's own IMAGE= line is kept."""
    return b"".join(
        row.specimen.encode(replace(row.image, name=row.specimen.fields.get("IMAGE", row.image.name))) for row in rows
    )


def encode_wide_table(rows: Sequence[SpecimenRow], labels: Sequence[str]) -> bytes:
    """Return a CSV file with a row for each specimen. `labels` has each landmark's name, or "" to number it."""
    landmark_columns = [
        f"{label}_{axis}" if label else f"{axis}{number}" for number, label in enumerate(labels, 1) for axis in "xy"
    ]
    curve_cells = [_get_curve_cells(row.specimen) for row in rows]
    curve_keys = sorted({key for cells in curve_cells for key in cells})
    curve_columns = [f"{kind}{curve}_{axis}{point}" for kind, curve, point, axis in curve_keys]
    table: list[list[Any]] = [["id", "image", "status", "scale", *landmark_columns, *curve_columns]]
    for row, cells in zip(rows, curve_cells, strict=True):
        fields, coordinates = row.specimen.fields, [*row.specimen.landmarks.ravel(), *map(cells.get, curve_keys)]
        table.append([fields.get("ID"), row.image.name, row.status, fields.get("SCALE"), *coordinates])
    return write_csv(table)


def _get_curve_cells(specimen: Specimen) -> dict[tuple[str, int, int, str], float]:
    """Return the coordinates of the curves, by ("curve" or "outline", curve number, point number, axis)."""
    return {
        (keyword.lower().removesuffix("s"), curve_number, point_number, axis): value
        for keyword, curves in specimen.curves.items()
        for curve_number, curve in enumerate(curves, 1)
        for point_number, point in enumerate(curve.tolist(), 1)
        for axis, value in zip("xy", point, strict=True)
    }
