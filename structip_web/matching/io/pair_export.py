"""Export of the pairs of a match in a point format."""

from dataclasses import dataclass

import numpy as np

from structip_web.imaging import Source
from structip_web.matching.formats import write_points
from structip_web.matching.formats.records import ImageInfo
from structip_web.matching.formats.tps import Specimen, pair_specimens


@dataclass(frozen=True, eq=False)
class ExportedSide:
    """The points of one side. If they came from `specimen`, its present landmarks are first, and NaN if deleted."""

    points: np.ndarray
    names: list[str]
    image: ImageInfo | None
    specimen: Specimen | None = None


def build_pair_files(
    format: str, moving: ExportedSide, fixed: ExportedSide, partner: np.ndarray, crs: str | None = None
) -> list[Source]:
    """Encode the pairs (k, `partner[k]`). A tpsDig export keeps the rows and fields of an imported specimen."""
    moving_indices = np.flatnonzero(partner >= 0)
    fixed_indices = partner[moving_indices]
    if format == "tps" and moving.specimen:
        specimens = pair_specimens((moving.points, fixed.points), partner, (moving.specimen, fixed.specimen))
    elif format == "tps" and fixed.specimen:
        reverse_partner = np.full(len(fixed.points), -1)
        reverse_partner[fixed_indices] = moving_indices
        specimens = pair_specimens((fixed.points, moving.points), reverse_partner, (fixed.specimen, None))[::-1]
    else:
        return write_points(
            format,
            moving.points[moving_indices],
            fixed.points[fixed_indices],
            [moving.names[index] for index in moving_indices],
            fixed_names=[fixed.names[index] for index in fixed_indices],
            images=(moving.image, fixed.image),
            crs=crs,
        )
    return [
        Source("moving-points.tps", specimens[0].encode(moving.image)),
        Source("fixed-points.tps", specimens[1].encode(fixed.image)),
    ]
