"""Draws the ideogram of a normal or rearranged chromosome.

The browser lays out segments in the same way, in frontend/src/tasks/karyotype/model/bands.ts.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from structip_web.karyotype.export.drawing import CellDrawing
from structip_web.karyotype.iscn.bands import Band, get_band_position, load_bands
from structip_web.karyotype.rearrangements.segments import UNKNOWN, Segment

BAND_LEVEL = 550
UNKNOWN_SEGMENT_LENGTH = 1200  # in the units of the band table
IDEOGRAM_WIDTH = 16
BAND_FONT_SIZE = 9
_TIPS = ("pter", "qter")


@dataclass
class IdeogramLayout:
    """Positions are in the units of the band table, from the upper tip."""

    length: float = 0
    bands: list[Band] = field(default_factory=list)  # cut at the breakpoints
    spans: list[tuple[str, float, float]] = field(default_factory=list)  # the label, start and end of each segment
    centromeres: list[float] = field(default_factory=list)
    breakpoints: dict[float, list[str]] = field(default_factory=dict)  # the bands that meet at each position


def compute_ideogram_layout(segments: Sequence[Segment]) -> IdeogramLayout:
    layout = IdeogramLayout()
    for segment in segments:
        top, label = layout.length, segment.label
        if label == UNKNOWN:
            layout.length += UNKNOWN_SEGMENT_LENGTH
        else:
            start, end = segment.get_positions(BAND_LEVEL)
            low, high = sorted((start, end))
            layout.length += high - low
            for band in load_bands(BAND_LEVEL)[label]:
                if band.end > low and band.start < high:
                    edges = sorted(top + abs(edge - start) for edge in (max(band.start, low), min(band.end, high)))
                    layout.bands.append(band._replace(start=round(edges[0]), end=round(edges[1])))
            if low <= (centromere := get_band_position(label, "cen", BAND_LEVEL)) <= high:
                layout.centromeres = sorted({*layout.centromeres, top + abs(centromere - start)})
            for position, name in ((top, segment.start_band), (layout.length, segment.end_band)):
                if name not in _TIPS:
                    layout.breakpoints.setdefault(position, []).append(label + name)
        layout.spans.append((label, top, layout.length))
    return layout


def draw_ideogram(drawing: CellDrawing, layout: IdeogramLayout, left: float, top: float, scale: float) -> None:
    """Draw `layout` with its upper left corner at (`left`, `top`), at `scale` page units per unit of the band table."""
    clip_id = f"ideogram-{len(drawing.root)}"
    clip_path = drawing.add_element("clipPath", id=clip_id)
    group = drawing.add_element("g", clip_path=f"url(#{clip_id})")
    for band in layout.bands:
        y, height = top + band.start * scale, (band.end - band.start) * scale
        darkness = 0.009 * band.stain if isinstance(band.stain, int) else 0
        grey = round(255 * (0.1 + darkness if drawing.cell.banding == "Q" else 1 - darkness))
        fill = f"#{grey:02x}{grey:02x}{grey:02x}"
        drawing.add_element(
            "rect", group, x=left, y=f"{y:.2f}", width=IDEOGRAM_WIDTH, height=f"{height:.2f}", fill=fill
        )
        if band.stain in ("acen", "gvar"):
            stripes = "".join(f"M{left + x} {y:.2f}v{height:.2f}" for x in range(2, IDEOGRAM_WIDTH, 3))
            drawing.add_element("path", group, d=stripes, stroke=drawing.palette["muted"], stroke_width=0.9)
    edges = sorted({0, *layout.centromeres, layout.length})
    for start, end in pairwise(edges):
        arm = {"x": left, "y": top + start * scale, "width": IDEOGRAM_WIDTH, "height": (end - start) * scale, "rx": 6}
        drawing.add_element("rect", clip_path, **arm)
        drawing.add_element("rect", None, **arm, fill="none", stroke=drawing.palette["text"])


def draw_band_names(drawing: CellDrawing, layout: IdeogramLayout, right: float, top: float, scale: float) -> None:
    """Name as many bands as fit, the largest first, in a column that ends at `right`."""
    used_ys: list[float] = []
    for band in sorted(layout.bands, key=lambda band: band.start - band.end):
        y = top + (band.start + band.end) / 2 * scale
        if all(abs(y - other) >= BAND_FONT_SIZE + 1 for other in used_ys):
            used_ys.append(y)
            drawing.add_text(band.name, right, y + 0.35 * BAND_FONT_SIZE, BAND_FONT_SIZE, "muted", text_anchor="end")
