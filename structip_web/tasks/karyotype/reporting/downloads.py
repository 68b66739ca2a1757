"""The jobs that export a case, a cell or a clinic. The rendering libraries are imported on first use."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

from django.db.models import QuerySet

from structip_web.accounts.models import Clinic, User
from structip_web.cases.access import get_visible_cases
from structip_web.cases.models import Case, Item
from structip_web.errors import ConflictError
from structip_web.imaging import Source
from structip_web.interaction.background.definitions import Download, JobFunction, ProgressCounter
from structip_web.karyotype.export.records import CaseRecord, CellRecord
from structip_web.karyotype.export.result import to_json
from structip_web.tasks.karyotype import TASK_NAME
from structip_web.tasks.karyotype.reporting.records import load_case_record, load_export_record
from structip_web.workflow import reports

if TYPE_CHECKING:
    from structip_web.karyotype.export.drawing import KaryogramFormat

EXPORT_NAMES = ("report.pdf", "case.json", "cells.csv", "chromosomes.csv", "karyograms.zip", "coco.zip", "training.zip")
KARYOGRAM_FORMATS = ("png", "tiff", "svg")
MAX_TRAINING_CELLS = 200
CASE_JSON_FIELDS = (
    "name",
    "specimen",
    "indication",
    "collected",
    "received",
    "interpretation",
    "status",
    "version",
    "revision",
)


@JobFunction
def build_case_export(user: User, case: Case, name: str) -> Download:
    """Return the export called `name`, which must be one of EXPORT_NAMES."""
    from structip_web.karyotype.export import datasets, tables
    from structip_web.tasks.karyotype.reporting.pdf import render_case_report

    if name == "report.pdf" and case.task == TASK_NAME:
        if case.status == Case.Status.SIGNED:
            return Download.from_source(reports.read_signed_report(case.signatures.get(version=case.version)))
        report = render_case_report(case, list(case.signatures.all()))
        return Download.from_source(Source(f"{case.name} draft report.pdf", report))
    record, file_name = load_export_record(case), f"{case.name} {name}"
    match name:
        case "case.json":
            document = {"id": str(case.pk), **{key: getattr(case, key) for key in CASE_JSON_FIELDS}, **to_json(record)}
            return Download.from_source(Source(file_name, json.dumps(document, ensure_ascii=False).encode()))
        case "cells.csv":
            return Download.from_source(Source(file_name, tables.write_cells_csv(record)))
        case "chromosomes.csv":
            return Download.from_source(Source(file_name, tables.write_chromosomes_csv(record)))
        case "karyograms.zip":
            return Download.from_members(file_name, _generate_karyograms(record))
        case "coco.zip":
            return Download.from_members(file_name, datasets.generate_coco_files(record))
        case "training.zip":
            cells = [(_get_anonymous_case_id(case), cell) for cell in datasets.select_trainable_cells(record)]
            return Download.from_members(file_name, datasets.generate_training_files(cells))
    raise ValueError(f"name must be one of {EXPORT_NAMES}, got {name!r}.")


def _generate_karyograms(record: CaseRecord) -> Iterator[Source]:
    from structip_web.karyotype.export.karyogram import render_karyogram, render_partial_karyogram

    for cell in record.included_cells:
        yield Source(f"cell-{cell.number}.png", render_karyogram(record, cell, "png"))
        if cell.rearrangements:
            yield Source(f"cell-{cell.number}-partial.png", render_partial_karyogram(record, cell, "png"))


@JobFunction
def build_karyogram_export(user: User, item: Item, file_format: KaryogramFormat, is_partial: bool) -> Download:
    from structip_web.karyotype.export.karyogram import render_karyogram, render_partial_karyogram

    record, items = load_case_record(item.case)  # the other cells determine whether this one is a donor's
    for cell in record.cells:
        if items[cell.number - 1].pk == item.pk:
            data = (render_partial_karyogram if is_partial else render_karyogram)(record, cell, file_format)
            name = f"{item.case.name} cell {cell.number}{' partial' * is_partial}.{file_format}"
            return Download.from_source(Source(name, data))
    raise ConflictError(f"{item} has no karyogram: it is in the trash, or has not been analysed.")


@JobFunction
def build_training_export(user: User, clinic: Clinic) -> Download:
    """Return training data from several cases, because adaptation holds out some cases for validation."""
    from structip_web.karyotype.export.datasets import generate_training_files

    accepted_case_ids = Item.objects.filter(trashed=False, summary__accepted=True).values("case")
    cases = get_visible_cases(user).filter(clinic=clinic, task=TASK_NAME, pk__in=accepted_case_ids)
    cases = cases.filter(trashed=False, synthetic=False, original=None).order_by("-updated")
    progress = ProgressCounter()
    cells = list(_select_training_cells(cases, progress))
    progress.total = len(cells)
    return Download.from_members(f"{clinic.name} training.zip", generate_training_files(cells))


def _select_training_cells(cases: QuerySet[Case], progress: ProgressCounter) -> Iterator[tuple[str, CellRecord]]:
    """Yield (case id, cell) for the trainable cells. Skip duplicate images, which would leak into validation."""
    from structip_web.karyotype.export.datasets import select_trainable_cells

    seen_fingerprints = set()
    for case in cases.iterator():
        record, items = load_case_record(case, progress.advance)
        for cell in select_trainable_cells(record):
            if (fingerprint := items[cell.number - 1].fingerprint) not in seen_fingerprints:
                seen_fingerprints.add(fingerprint)
                yield _get_anonymous_case_id(case), cell
                if len(seen_fingerprints) == MAX_TRAINING_CELLS:
                    return


def _get_anonymous_case_id(case: Case) -> str:
    """Return an id that reveals no accession number or file name, because data sets are shared."""
    return (case.original_id or case.pk).hex[:12]
