"""Checks a derivative's centromere against its segments, since it was measured as that of a normal chromosome."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import dist

import numpy as np

from structip_web.karyotype.iscn.bands import get_band_position
from structip_web.karyotype.rearrangements.segments import UNKNOWN, Segment

# The ideogram predicts the position only roughly, so a measured centromere is kept within the larger of these.
TOLERANCE_LENGTHS, TOLERANCE_WIDTHS = 0.1, 1.0


def place_centromere(
    segments: Sequence[Segment], axis: Sequence[Sequence[float]], width: float, centromere: Sequence[float]
) -> Sequence[float]:
    """Return the measured `centromere` if `segments` have one near it, or else the nearest that they predict.

    `axis` runs from the p tip to the q tip. Points and `width` are in pixels. Material of unknown origin has no known
    length, so it leaves `centromere` unchanged.
    """
    if any(segment.label == UNKNOWN for segment in segments):
        return centromere
    arc_lengths = [0.0, *accumulate(dist(*points) for points in pairwise(axis))]
    xs, ys = zip(*axis, strict=True)
    predicted_points = [
        [round(float(np.interp(fraction * arc_lengths[-1], arc_lengths, values)), 1) for values in (xs, ys)]
        for fraction in _compute_centromere_fractions(segments)
    ]
    nearest_point = min(predicted_points, key=lambda point: dist(point, centromere), default=list(centromere))
    tolerance = max(TOLERANCE_LENGTHS * arc_lengths[-1], TOLERANCE_WIDTHS * width)
    return nearest_point if dist(nearest_point, centromere) > tolerance else centromere


def _compute_centromere_fractions(segments: Sequence[Segment]) -> list[float]:
    """Return the position of each centromere in `segments`, as a fraction of their total length."""
    positions, length = [], 0.0
    for segment in segments:
        (start, end), centromere = segment.get_positions(), get_band_position(segment.label, "cen")
        if min(start, end) <= centromere <= max(start, end):
            positions.append(length + abs(centromere - start))
        length += abs(end - start)
    return [position / length for position in positions if length]
