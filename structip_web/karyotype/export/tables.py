"""Exports a case as CSV tables."""

from typing import Any

from structip_web.imaging.tables import write_csv
from structip_web.karyotype.export.records import CaseRecord, format_rearrangement
from structip_web.karyotype.export.result import compute_result
from structip_web.karyotype.iscn.syntax import COUNTED_LABELS


def write_cells_csv(case: CaseRecord) -> bytes:
    """Return a table with one row for each cell. A cell whose analysis failed has the use "failed"."""
    header = ["cell", "name", "use", "reason", "checked", "iscn", "total", *COUNTED_LABELS]
    header += ["rearrangements", "unconfirmed", "band_resolution", "band_resolution_estimated", "culture", "slide"]
    rows: dict[int, list[Any]] = {}
    for cell in compute_result(case).cells:
        rows[cell.number] = [
            *(cell.name, cell.use, cell.reason, int(cell.checked), cell.iscn, cell.total, *cell.counts.values()),
            " ".join(each.iscn for each in cell.rearrangements if each.confirmed),
            " ".join(each.iscn for each in cell.rearrangements if not each.confirmed),
            *(cell.band_resolution, int(cell.band_resolution_estimated), cell.culture, cell.slide),
        ]
    for failed_cell in case.failed_cells:
        row = [failed_cell.name, "failed", failed_cell.reason, 0, "", 0, *[0] * len(COUNTED_LABELS)]
        rows[failed_cell.number] = row + [""] * (len(header) - 1 - len(row))
    return write_csv([header, *([number, *rows[number]] for number in sorted(rows))])


def write_chromosomes_csv(case: CaseRecord) -> bytes:
    """Return a table with one row for each object, including the discarded ones."""
    header = ["cell", "use", "id", "name", "label", "confidence", "locked", "flagged"]
    header += ["x0", "y0", "x1", "y1", "centromere_x", "centromere_y", "angle", "notes", "rearrangement", "product"]
    rows = [
        [
            *(cell.number, cell.use, entity_id, entity.name, entity.answer, entity.confidence),
            *(int(entity.locked), int(entity.flagged), *entity.box, *entity.centromere, entity.angle),
            "; ".join(note.text for note in entity.notes or () if note.text),
            *((format_rearrangement(record), record.name) if (record := entity.rearrangement) else ("", "")),
        ]
        for cell in case.cells
        for entity_id, entity in cell.entities.items()
    ]
    return write_csv([header, *rows])
