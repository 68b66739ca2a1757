"""Positions chromosomes in the standard karyogram rows, at one scale, with each row's centromeres aligned.

Lengths are in page units, unless they describe the input boxes, which are in image pixels.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

from structip_web.karyotype.classes import DENVER_GROUPS, KARYOGRAM_ROWS, MARKER
from structip_web.karyotype.export.cutting import Box

PAGE_WIDTH = 1000
PAGE_MARGIN = 40
MAX_TOTAL_ROW_HEIGHT = 560  # of the chromosomes in all four rows, without the padding and captions
ROW_TOP_PADDING = 24
CAPTION_HEIGHT = 28
MAX_CHROMOSOME_GAP = 5
MIN_CLASS_GAP = 22
GROUP_GAP_RATIO = 2.2  # of the gap between two groups to the gap between two classes


@dataclass
class Layout:
    scale: float
    height: float = PAGE_MARGIN - ROW_TOP_PADDING
    page_boxes: dict[str, list[Box]] = field(default_factory=dict)  # by class, in input order
    underlines: dict[str, tuple[float, float, float]] = field(default_factory=dict)  # (x0, x1, y), by class


def compute_layout(boxes: Mapping[str, Sequence[Box]]) -> Layout:
    """Lay out `boxes`, the upright boxes of each class, whose origins are the centromeres.

    Every class gets a slot, but markers get one only if there are any.
    """
    row_groups = [[DENVER_GROUPS[group] for group in row] for row in KARYOGRAM_ROWS]
    if boxes.get(MARKER):
        row_groups[-1].append((MARKER,))
    median_width = median([x1 - x0 for class_boxes in boxes.values() for x0, _, x1, _ in class_boxes] or [20])
    rows = [_Row(groups, boxes, median_width) for groups in row_groups]
    max_vertical_scale = MAX_TOTAL_ROW_HEIGHT / sum(row.ascent + row.descent for row in rows)
    layout = Layout(min(max_vertical_scale, *(row.max_scale for row in rows)))
    for row in rows:
        row.append_to(layout)
    return layout


class _Row:
    def __init__(self, groups: list[tuple[str, ...]], boxes: Mapping[str, Sequence[Box]], median_width: float) -> None:
        self.boxes = {label: boxes.get(label, ()) for group in groups for label in group}
        self.gap_weights = [1 if index else GROUP_GAP_RATIO for group in groups for index in range(len(group))]
        self.gap_weights[0] = 0
        self.content_widths = {label: sum(x1 - x0 for x0, _, x1, _ in self.boxes[label]) for label in self.boxes}
        self.slot_widths = {label: max(width, 1.3 * median_width) for label, width in self.content_widths.items()}
        row_boxes = [box for class_boxes in self.boxes.values() for box in class_boxes]
        self.ascent = max([median_width / 2, *(-box[1] for box in row_boxes)])
        self.descent = max([median_width / 2, *(box[3] for box in row_boxes)])
        self.chromosome_gap = min(MAX_CHROMOSOME_GAP, 0.2 * PAGE_WIDTH / max(len(row_boxes), 1))
        self.available_width = PAGE_WIDTH - 2 * PAGE_MARGIN - self.chromosome_gap * len(row_boxes)
        self.max_scale = (self.available_width - MIN_CLASS_GAP * sum(self.gap_weights)) / sum(self.slot_widths.values())

    def append_to(self, layout: Layout) -> None:
        scale, slot_end = layout.scale, float(PAGE_MARGIN)
        centromere_y = layout.height + ROW_TOP_PADDING + self.ascent * scale
        underline_y = centromere_y + self.descent * scale + 4
        class_gap = (self.available_width - sum(self.slot_widths.values()) * scale) / sum(self.gap_weights)
        for (label, class_boxes), gap_weight in zip(self.boxes.items(), self.gap_weights, strict=True):
            slot_start = slot_end + class_gap * gap_weight
            slot_end = slot_start + self.slot_widths[label] * scale + self.chromosome_gap * len(class_boxes)
            padding = (self.slot_widths[label] - self.content_widths[label]) * scale
            left = slot_start + (self.chromosome_gap + padding) / 2
            layout.underlines[label], layout.page_boxes[label] = (slot_start, slot_end, underline_y), []
            for x0, y0, x1, y1 in class_boxes:
                right = left + (x1 - x0) * scale
                layout.page_boxes[label].append((left, centromere_y + y0 * scale, right, centromere_y + y1 * scale))
                left = right + self.chromosome_gap
        layout.height = underline_y + CAPTION_HEIGHT
