"""Renders a cell's karyogram. It is drawn as SVG, and the other formats and the report are made from that SVG."""

import numpy as np
from PIL import Image

from structip_web.errors import InputError
from structip_web.karyotype.export.cutting import Box, Pose, create_pose
from structip_web.karyotype.export.drawing import CellDrawing, KaryogramFormat
from structip_web.karyotype.export.ideograms import compute_ideogram_layout
from structip_web.karyotype.export.layout import compute_layout
from structip_web.karyotype.export.partials import PartialDrawing
from structip_web.karyotype.export.raster import PIXELS_PER_PAGE_UNIT, compose_karyogram
from structip_web.karyotype.export.records import CaseRecord, CellRecord, format_rearrangement
from structip_web.karyotype.export.retouching import find_crossings
from structip_web.karyotype.geometry.shapes import compute_arc_lengths, interpolate_path
from structip_web.karyotype.hypothesis import CellThing
from structip_web.karyotype.rearrangements import Segment


def render_karyogram(case: CaseRecord, cell: CellRecord, file_format: KaryogramFormat) -> bytes:
    """Render the karyogram of `cell`, captioned with its ISCN string, warnings and notes."""
    drawing = KaryogramDrawing(cell)
    drawing.height += 12
    drawing.append_caption(case.format_cell_iscn(cell), 19, "text")
    drawing.append_caption(" ".join(get_caption_warnings(case, cell)), 13, "muted")
    for note in format_notes(cell):
        drawing.append_caption(note, 13, "text")
    return drawing.encode(file_format)


def render_partial_karyogram(case: CaseRecord, cell: CellRecord, file_format: KaryogramFormat) -> bytes:
    """Render the rearranged chromosomes of `cell` with their homologues and ideograms."""
    if not cell.rearrangements:
        raise InputError(f"{cell.name} has no rearrangement, so it has no partial karyogram.")
    drawing = PartialDrawing(cell, cell.rearrangements)
    drawing.height += 12
    drawing.append_caption(", ".join(map(format_rearrangement, cell.rearrangements)), 16, "text")
    drawing.append_caption(" ".join(get_caption_warnings(case, cell, is_partial=True)), 12, "muted")
    return drawing.encode(file_format)


def get_caption_warnings(case: CaseRecord, cell: CellRecord, *, is_partial: bool = False) -> list[str]:
    """Return the caveats that a reader needs when the karyogram is viewed without its case."""
    chromosomes = cell.chromosomes.values()
    discarded_count = len(cell.entities) - len(chromosomes)
    conditions = {
        "Synthetic cell.": case.synthetic,
        "Provisional: not checked by a person.": not cell.is_accepted,
        "? marks a doubtful chromosome, and ! one placed by the count or by an uploaded sheet.": cell.doubtful_count
        and not is_partial,
        "A rearrangement with ? is an unconfirmed suggestion.": not all(each.confirmed for each in cell.rearrangements),
        "Overlaps are reduced to each chromosome's mean stain.": any(find_crossings(cell).values()),
        "Excluded from the case.": cell.use == "excluded",
        f"Discarded objects, not shown: {discarded_count}.": discarded_count and not is_partial,
    }
    return [warning for warning, applies in conditions.items() if applies]


def format_notes(cell: CellRecord) -> list[str]:
    return [
        f"{chromosome.answer}: {note.text}"
        for chromosome in cell.chromosomes.values()
        for note in chromosome.notes or ()
        if note.text
    ]


class KaryogramDrawing(CellDrawing):
    """The SVG of a cell's chromosome rows."""

    def __init__(
        self, cell: CellRecord, pixels_per_unit: float = PIXELS_PER_PAGE_UNIT, image: np.ndarray | None = None
    ) -> None:
        super().__init__(cell, pixels_per_unit, image)
        chromosomes = cell.chromosomes
        poses: dict[str, dict[str, Pose]] = {}  # by class, then by id
        for entity_id, chromosome in chromosomes.items():
            poses.setdefault(chromosome.answer, {})[entity_id] = create_pose(chromosome)
        layout = compute_layout({label: [pose.box for pose in poses[label].values()] for label in poses})
        self.height, self.scale = layout.height, layout.scale

        annotations = []
        for label, (start_x, end_x, y) in layout.underlines.items():
            self.add_element("path", d=f"M{start_x:.1f} {round(y)}H{end_x:.1f}", stroke=self.palette["underline"])
            self.add_text(label, (start_x + end_x) / 2, y + 20, 15, "text", text_anchor="middle")
            page_boxes = layout.page_boxes[label]
            for (entity_id, pose), page_box in zip(poses.get(label, {}).items(), page_boxes, strict=True):
                self.add_chromosome(entity_id, pose, page_box)
                arrows_on_left = page_box == page_boxes[0] and len(page_boxes) > 1
                annotations.append((chromosomes[entity_id], pose, page_box, arrows_on_left))
        for annotation in annotations:  # last, so that no image covers them
            self._add_annotations(*annotation)

    def rasterize(self) -> Image.Image:
        return compose_karyogram(self.root, self.page_height, self.tiles)

    def _add_annotations(self, chromosome: CellThing, pose: Pose, page_box: Box, arrows_on_left: bool) -> None:
        """Add the chromosome's name and "?" or "!", and an arrow for each breakpoint and each positioned note."""
        left, top, right, _ = page_box
        symbol = ("!" if chromosome.flagged else "?") * chromosome.doubtful
        if record := chromosome.rearrangement:
            self.add_text(symbol + record.name, (left + right) / 2, top - 5, 10, "alert", text_anchor="middle")
        elif symbol:
            self.add_text(symbol, (left + right) / 2, top - 4, 14, "alert", text_anchor="middle")
        arrows = [(note.at, "note") for note in chromosome.notes or () if note.at]
        for position, kind in arrows + [(point, "breakpoint") for point in _locate_breakpoints(chromosome)]:
            y = top + (pose.compute_upright_y(position) - pose.box[1]) * self.scale
            self.add_arrow(left if arrows_on_left else right, y, -1 if arrows_on_left else 1, kind)


def _locate_breakpoints(chromosome: CellThing) -> list[tuple[float, float]]:
    """Return the image position of each breakpoint, at the same fraction of the axis as of the ideogram."""
    if not chromosome.rearrangement:
        return []
    layout = compute_ideogram_layout([Segment(**vars(segment)) for segment in chromosome.rearrangement.segments])
    axis, fractions = np.array(chromosome.axis), np.array([*layout.breakpoints]) / max(layout.length, 1)
    points = interpolate_path(axis, fractions * compute_arc_lengths(axis)[-1])
    return [(x, y) for x, y in points.tolist()]
