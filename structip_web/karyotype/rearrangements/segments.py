"""A chromosome as a list of segments of normal chromosomes, and the operations that cut such a list."""

from dataclasses import dataclass
from typing import NamedTuple

from structip_web.karyotype.iscn.bands import get_band_position

UNKNOWN = "?"


@dataclass(frozen=True)
class Segment:
    """A contiguous part of a normal chromosome.

    Attributes
    ----------
    label : str
        Its class of origin, or "?" for unknown material, whose bands are also "?".
    start_band, end_band : str
        The bands at its upper and lower ends, or "pter" or "qter". In an inverted segment, `start_band` is the nearer
        to qter.
    """

    label: str
    start_band: str = "pter"
    end_band: str = "qter"

    def get_positions(self, level: int = 850) -> tuple[float, float]:
        """Return the positions of both ends on the ideogram of `label`, which must be known."""
        return get_band_position(self.label, self.start_band, level), get_band_position(
            self.label, self.end_band, level
        )


UNKNOWN_SEGMENT = Segment(UNKNOWN, UNKNOWN, UNKNOWN)


class Cut(NamedTuple):
    """A position in a list of segments. Cuts sort from the p tip to the q tip."""

    segment_index: int
    distance: float  # from the start of the segment
    band: str


def find_cut(segments: list[Segment], label: str, band: str) -> Cut | None:
    """Return the first position of `band` of class `label` in `segments`, or None if they do not contain it."""
    for index, segment in enumerate(segments):
        if segment.label == label == UNKNOWN:
            return Cut(index, 0, UNKNOWN)
        if segment.label == label:
            (start, end), position = segment.get_positions(), get_band_position(label, band)
            if min(start, end) <= position <= max(start, end):
                return Cut(index, abs(position - start), band)
    return None


def slice_segments(segments: list[Segment], start: Cut | None, end: Cut | None) -> list[Segment]:
    """Return the part of `segments` between two cuts. None stands for a tip."""
    result = segments[start.segment_index if start else 0 : end.segment_index + 1 if end else None]
    if start:
        result[0] = Segment(result[0].label, start.band, result[0].end_band)
    if end:
        result[-1] = Segment(result[-1].label, result[-1].start_band, end.band)
    return result


def reverse_segments(segments: list[Segment]) -> list[Segment]:
    return [Segment(segment.label, segment.end_band, segment.start_band) for segment in reversed(segments)]
