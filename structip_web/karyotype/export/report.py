"""Renders a case's PDF report with the template report.typ."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from structip_web.karyotype.export.figures import FigureStore, open_figure_store
from structip_web.karyotype.export.karyogram import KaryogramDrawing, format_notes, get_caption_warnings
from structip_web.karyotype.export.partials import PartialDrawing
from structip_web.karyotype.export.records import CaseRecord, CellRecord
from structip_web.karyotype.export.result import compute_result
from structip_web.karyotype.export.typesetting import render_template
from structip_web.karyotype.iscn.unchecked import UNCHECKED_PREFIX

PRINT_PIXELS_PER_UNIT = 1.5  # about 300 dpi, at the size of a karyogram in the report


@dataclass(frozen=True)
class ReportVersion:
    """One version of a report. An unsigned version has only `number` and `amendment`, the reason for amending."""

    number: int = 1
    amendment: str = ""
    signer: str = ""
    meaning: str = ""
    time: str = ""
    analysts: Sequence[str] = ()
    self_signed: bool = False
    log_reference: str = ""  # names the event in the case's log that the signature covers


def render_report(
    case: CaseRecord,
    title: str,
    details: Mapping[str, str] | None = None,
    interpretation: str = "",
    versions: Sequence[ReportVersion] = (ReportVersion(),),
) -> bytes:
    """Return the PDF, which is a draft unless the last of `versions` is signed."""
    study = f"Acquired, in {case.acquired_in}" if case.acquired_in else "Constitutional"
    result = compute_result(case)
    details = {**(details or {}), "Study": study, "Banding": result.banding}
    unchecked = [message for message in result.disagreements if message.startswith(UNCHECKED_PREFIX)]
    data = {
        "title": title,
        "synthetic": case.synthetic,
        "details": [entry for entry in details.items() if entry[1]],
        "result": result.model_dump(),
        "disagreements": [message for message in result.disagreements if message not in unchecked],
        "unchecked": [message.removeprefix(UNCHECKED_PREFIX) for message in unchecked],
        "interpretation": interpretation,
        "versions": [asdict(version) for version in versions],
        "failed_cells": [asdict(cell) for cell in case.failed_cells],
        "models": sorted({cell.model for cell in case.included_cells if cell.model}),
        "partials": _draw_partials(case),
    }
    with open_figure_store() as figures:
        data["karyograms"] = _draw_karyograms(case, figures)
        return figures.fill_placeholders(render_template("report.typ", data, "pdf"))


def _draw_karyograms(case: CaseRecord, figures: FigureStore) -> list[dict[str, Any]]:
    """Add each karyotyped cell to `figures`. Decoding, drawing and typesetting run in a thread each."""

    def draw_karyogram(cell: CellRecord, image: np.ndarray) -> tuple[KaryogramDrawing, dict[str, Any]]:
        return KaryogramDrawing(cell, PRINT_PIXELS_PER_UNIT, image), {
            "number": cell.number,
            "iscn": case.format_cell_iscn(cell),
            "warnings": " ".join(get_caption_warnings(case, cell)),
            "notes": format_notes(cell),
        }

    def typeset_karyogram(karyogram: tuple[KaryogramDrawing, dict[str, Any]]) -> dict[str, Any]:
        drawing, caption = karyogram
        drawing.merge_tiles()
        figure_number = figures.add_figure(drawing.to_svg(use_jpeg=True), drawing.width)
        return caption | {"figure": figure_number, "width": drawing.width, "height": drawing.page_height}

    cells = [cell for cell in case.included_cells if cell.use == "karyotyped"]
    with ThreadPoolExecutor(1) as drawing_executor, ThreadPoolExecutor(1) as typesetting_executor:
        images = (cell.read_image() for cell in cells)
        karyograms = drawing_executor.map(draw_karyogram, cells, images, buffersize=2)
        return list(typesetting_executor.map(typeset_karyogram, karyograms, buffersize=2))


def _draw_partials(case: CaseRecord) -> list[dict[str, object]]:
    """Draw each confirmed rearrangement once, from the first karyotyped cell that has it, or else the first cell."""
    partials: dict[str, dict[str, object]] = {}
    for cell in sorted(case.included_cells, key=lambda cell: cell.use != "karyotyped"):
        for record in cell.rearrangements:
            if record.confirmed and record.iscn not in partials:
                drawing = PartialDrawing(cell, [record])
                svg = drawing.to_svg(use_jpeg=True)
                partials[record.iscn] = {"iscn": record.iscn, "number": cell.number, "svg": svg, "width": drawing.width}
    return list(partials.values())
