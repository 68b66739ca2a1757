"""Draws a partial karyogram: each product of a rearrangement beside its normal homologue, with both ideograms."""

from collections.abc import Sequence
from math import ceil
from statistics import median

import numpy as np

from structip_web.karyotype.classes import CLASSES
from structip_web.karyotype.export.cutting import StraightenedPose
from structip_web.karyotype.export.drawing import CellDrawing
from structip_web.karyotype.export.ideograms import (
    IDEOGRAM_WIDTH,
    IdeogramLayout,
    compute_ideogram_layout,
    draw_band_names,
    draw_ideogram,
)
from structip_web.karyotype.export.layout import PAGE_MARGIN, PAGE_WIDTH
from structip_web.karyotype.export.records import CellRecord
from structip_web.karyotype.geometry.shapes import compute_arc_lengths
from structip_web.karyotype.hypothesis import CellRearrangement, CellThing
from structip_web.karyotype.iscn.bands import get_band_position
from structip_web.karyotype.rearrangements import Product, Segment, parse_rearrangement

MAX_IDEOGRAM_HEIGHT = 280
MAX_IDEOGRAM_SCALE = 0.04  # page units per unit of the band table
MAX_IMAGE_WIDTH = 90
MIN_PAGE_WIDTH = 520  # leaves space for the caption
BAND_NAMES_WIDTH = 40
BREAKPOINT_NAMES_WIDTH = 92
GAP = 8
# For the classes of origin. Each is also labelled, and they differ under colour blindness.
ORIGIN_COLOURS = ("#0a7fd0", "#e06500", "#009468", "#b84fa0")


class _Column:
    """An ideogram and, if the cell has one, the straightened chromosome that it describes."""

    def __init__(self, name: str, segments: Sequence[Segment], entity_id: str | None, cell: CellRecord) -> None:
        self.name, self.entity_id, self.layout = name, entity_id, compute_ideogram_layout(segments)
        self.pose = StraightenedPose(cell.entities[entity_id]) if entity_id else None
        self.centromere = next(iter(self.layout.centromeres), self.layout.length / 2)


class PartialDrawing(CellDrawing):
    """The products of `records`, in rows, at one scale and with each row's centromeres aligned."""

    def __init__(self, cell: CellRecord, records: Sequence[CellRearrangement]) -> None:
        super().__init__(cell)
        rearrangements = [parse_rearrangement(record.iscn) for record in records]
        panels = [
            self._build_panel(product, entity_id, "" if record.confirmed else "?")
            for record, rearrangement in zip(records, rearrangements, strict=True)
            for entity_id, product in zip(record.chromosomes, rearrangement.products, strict=True)
        ]
        labels = dict.fromkeys(label for rearrangement in rearrangements for label in rearrangement.labels)
        self.colours = {label: ORIGIN_COLOURS[index % len(ORIGIN_COLOURS)] for index, label in enumerate(labels)}
        columns = [column for panel in panels for column in panel]
        self.scale = min(MAX_IDEOGRAM_SCALE, MAX_IDEOGRAM_HEIGHT / max(1, *(each.layout.length for each in columns)))
        max_pose_width = max(column.pose.box[2] - column.pose.box[0] for column in columns if column.pose)
        self.image_scale = min(self.scale * _compute_units_per_pixel(cell), MAX_IMAGE_WIDTH / max_pose_width)

        rows: list[list[list[_Column]]] = [[]]
        for panel in panels:
            if rows[-1] and sum(map(self._get_panel_width, [*rows[-1], panel])) > PAGE_WIDTH - 2 * PAGE_MARGIN:
                rows.append([])
            rows[-1].append(panel)
        content_width = max(sum(map(self._get_panel_width, row)) for row in rows)
        self.width = max(MIN_PAGE_WIDTH, ceil(content_width) + 2 * PAGE_MARGIN)
        for row in rows:
            self._append_row(row)

    def _build_panel(self, product: Product, entity_id: str, prefix: str) -> list[_Column]:
        normal_ids = {each.answer: key for key, each in self.cell.chromosomes.items() if not each.rearrangement}
        columns = [
            _Column(label, [Segment(label)], normal_ids.get(label), self.cell)
            for label in dict.fromkeys(product.replaced_labels)
        ]
        return [*columns, _Column(prefix + product.name, product.segments, entity_id, self.cell)]

    def _get_image_size(self, column: _Column) -> tuple[float, float]:
        x0, y0, x1, y1 = column.pose.box if column.pose else (0, 0, 0, 0)
        return (x1 - x0) * self.image_scale, (y1 - y0) * self.image_scale

    def _get_panel_width(self, panel: list[_Column]) -> float:
        content_width = sum(IDEOGRAM_WIDTH + 2 * GAP + self._get_image_size(column)[0] for column in panel)
        return content_width + BAND_NAMES_WIDTH * (len(panel) - 1) + BREAKPOINT_NAMES_WIDTH + 2 * GAP

    def _get_image_span(self, column: _Column) -> tuple[float, float]:
        """Return the top and bottom of the image, which is centred on its ideogram, relative to the centromere."""
        centre, height = (column.layout.length / 2 - column.centromere) * self.scale, self._get_image_size(column)[1]
        return centre - height / 2, centre + height / 2

    def _append_row(self, panels: list[list[_Column]]) -> None:
        columns = [column for panel in panels for column in panel]
        ys = [y for column in columns for y in self._get_image_span(column)]
        ys += [(end - column.centromere) * self.scale for column in columns for end in (0, column.layout.length)]
        centromere_y = self.height + PAGE_MARGIN - 10 - min(ys)
        self.height = centromere_y + max(ys) + 26
        x = float(PAGE_MARGIN)
        for *normal_columns, product_column in panels:
            for column in normal_columns:
                top, x = centromere_y - column.centromere * self.scale, x + BAND_NAMES_WIDTH
                draw_band_names(self, column.layout, x - 8, top, self.scale)
                draw_ideogram(self, column.layout, x, top, self.scale)
                self._add_origin_bars(column.layout, x - 5, top)
                self.add_text(column.name, x + IDEOGRAM_WIDTH + GAP, self.height, 14, "text", text_anchor="middle")
                x = self._add_image(column, x + IDEOGRAM_WIDTH + GAP, centromere_y)
            x = self._add_image(product_column, x, centromere_y)
            self.add_text(product_column.name, x - GAP / 2, self.height, 14, "text", text_anchor="middle")
            self._add_product_ideogram(product_column.layout, x, centromere_y - product_column.centromere * self.scale)
            x += IDEOGRAM_WIDTH + BREAKPOINT_NAMES_WIDTH + 3 * GAP

    def _add_image(self, column: _Column, left: float, centromere_y: float) -> float:
        """Add the chromosome of `column`, and return the x coordinate of the next element."""
        right, (top, bottom) = left + self._get_image_size(column)[0], self._get_image_span(column)
        if column.entity_id and column.pose:
            self.add_chromosome(column.entity_id, column.pose, (left, centromere_y + top, right, centromere_y + bottom))
        return right + GAP

    def _add_origin_bars(self, layout: IdeogramLayout, x: float, top: float) -> None:
        for label, start, end in layout.spans:
            height, fill = max((end - start) * self.scale - 1, 1), self.colours.get(label, self.palette["underline"])
            self.add_element("rect", x=x, y=top + start * self.scale + 0.5, width=3, height=height, fill=fill)

    def _add_product_ideogram(self, layout: IdeogramLayout, left: float, top: float) -> None:
        draw_ideogram(self, layout, left, top, self.scale)
        right = left + IDEOGRAM_WIDTH + 2
        self._add_origin_bars(layout, right, top)
        text_y = -np.inf
        for position, names in sorted(layout.breakpoints.items()):
            y = top + position * self.scale
            self.add_arrow(right + 5, y, 1, "breakpoint")
            for index, name in enumerate(names):
                text_y = max(text_y + 12, y + 4 + 12 * index - 6 * (len(names) - 1))
                self.add_text(name, right + 28, text_y, 11, "text")
        for label, start, end in layout.spans:
            if label not in self.colours:
                y = top + (start + end) / 2 * self.scale + 4
                self.add_text(label, left + IDEOGRAM_WIDTH / 2, y, 12, "text", text_anchor="middle")


def _compute_units_per_pixel(cell: CellRecord) -> float:
    """Return the factor that converts image pixels to units of the band table, from the normal chromosomes."""
    ratios = [
        get_band_position(chromosome.answer, "qter") / _compute_length(chromosome)
        for chromosome in cell.chromosomes.values()
        if chromosome.answer in CLASSES and not chromosome.rearrangement
    ]
    return median(ratios or [5000 / _compute_length(chromosome) for chromosome in cell.chromosomes.values()])


def _compute_length(chromosome: CellThing) -> float:
    return max(float(compute_arc_lengths(np.array(chromosome.axis))[-1]), 1)
