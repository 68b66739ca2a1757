"""Converts a stored case to the records that the library's exports take."""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast
from django.http import Http404
from pydantic_core import from_json

from structip_web.cases.models import Case, File, Item
from structip_web.interaction.background.definitions import ProgressCounter
from structip_web.karyotype.export.records import CaseRecord, CellRecord, FailedCell, read_cell_image
from structip_web.tasks.karyotype import TASK_NAME, UPLOAD_ROLE


def get_cell_items(case: Case) -> QuerySet[Item]:
    """Return the items of `case` in list order, which determines the cell numbers."""
    if case.task != TASK_NAME:
        raise Http404("This is not a karyotyping case.")
    return case.items.filter(trashed=False).defer("evidence", "feedback")


class PackedHypothesis(Mapping[str, Any]):
    """A hypothesis whose entities are parsed on demand. They take ten times the memory of their JSON."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._fields = {**_parse_hypothesis(text), "things": None}

    def __getitem__(self, key: str) -> Any:
        return (_parse_hypothesis(self._text) if key == "things" else self._fields)[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)


@lru_cache(maxsize=2)
def _parse_hypothesis(text: str) -> dict[str, Any]:
    return from_json(text)


def load_case_record(case: Case, on_image_read: Callable[[], None] = lambda: None) -> tuple[CaseRecord, list[Item]]:
    """Return the record of `case`, and the item of each cell number, without its state."""
    items = list(get_cell_items(case).defer("hypothesis").annotate(hypothesis_text=Cast("hypothesis", TextField())))
    cells = [
        _build_cell_record(number, item, on_image_read)
        for number, item in enumerate(items, 1)
        if item.status == Item.Status.READY
    ]
    waiting_count = sum(item.status == Item.Status.WAITING for item in items)
    failed_cells = [
        FailedCell(number, item.name, item.problem, item.use == Item.Use.EXCLUDED)
        for number, item in enumerate(items, 1)
        if item.status == Item.Status.FAILED
    ]
    return CaseRecord(cells, case.acquired_in or None, case.iscn, waiting_count, case.synthetic, failed_cells), [*items]


def _build_cell_record(number: int, item: Item, on_image_read: Callable[[], None]) -> CellRecord:
    hypothesis = PackedHypothesis(item.hypothesis_text)  # type: ignore[attr-defined]

    def read_image() -> np.ndarray:
        on_image_read()
        role = UPLOAD_ROLE if hypothesis["kind"] == "spread" else File.PICTURE
        return read_cell_image(item.files.filter(role=role)[0].read(), hypothesis)

    details = (item.model, item.use, item.use_reason, item.band_resolution, item.culture, item.slide)
    cell = CellRecord(number, item.name, hypothesis, read_image, *details)
    _ = cell.counts, cell.rearrangements, cell.band_resolution  # caches them while the entities are parsed
    return cell


def load_export_record(case: Case) -> CaseRecord:
    """Return the record of `case`. Reading an image of it advances the progress of the running job."""
    progress = ProgressCounter()
    record, _ = load_case_record(case, progress.advance)
    progress.total = len(record.included_cells)
    return record
