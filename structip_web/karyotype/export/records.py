"""The input of every export: the current state of each cell, and the case-level summary."""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from itertools import pairwise, starmap
from statistics import fmean, median
from typing import Any

import cv2
import numpy as np
from PIL import Image

from structip_web import imaging
from structip_web.karyotype import iscn
from structip_web.karyotype.export.repeats import find_repeats
from structip_web.karyotype.hypothesis import (
    ANSWERS,
    DISCARDED,
    EMPTY_CELL_TEXT,
    CellKind,
    CellRearrangement,
    CellThing,
)
from structip_web.karyotype.iscn.syntax import HAPLOID_COUNT, Change, format_count
from structip_web.karyotype.iscn.terms import is_same_rearrangement, parse_term
from structip_web.karyotype.iscn.writer import (
    Constitution,
    Counts,
    count_cell,
    format_counts,
    get_listing_rank,
    infer_ploidy,
)
from structip_web.karyotype.vision.normalization import Banding

# Dark and light bands along a length of one chromosome width, as counted in the profiles of eight G-banded spreads.
BANDS_PER_WIDTH = 2.4
BAND_RESOLUTION_STEP = 50


def read_cell_image(source: imaging.Source, hypothesis: Mapping[str, Any]) -> np.ndarray:
    """Return the full-size greyscale image. `source` is a spread's uploaded file, or the picture of a cut-out sheet."""
    if hypothesis["kind"] == "spread":
        pixels = imaging.read_first_field(source)
        if pixels.ndim == 2 and pixels.dtype == np.uint8:  # the same stretch, applied to each grey level only once
            levels = np.arange(256, dtype=np.uint8).clip(pixels.min(), pixels.max())
            return cv2.LUT(pixels, imaging.to_display(imaging.to_grey(levels[None])))
        return imaging.to_display(imaging.to_grey(pixels))
    sheet = Image.fromarray(imaging.read_image(source)).convert("L")
    return np.array(sheet.resize(hypothesis["size"], Image.Resampling.BICUBIC))


def format_rearrangement(record: CellRearrangement) -> str:
    return record.iscn if record.confirmed else f"?{record.iscn}"


def _remove_band_numbers(text: str) -> str:
    """Return the rearrangement `text` with only the arm of each breakpoint, such as "t(9;22)(q;q)"."""
    return re.sub(r"(?<=[pq])[\d.]+", "", text)


def _get_display_key(entity: CellThing) -> tuple[int, float, bool]:
    """Sort by class, then in the order that a user chose, then with a derivative to the right of its homologue."""
    return ANSWERS.index(entity.answer), math.inf if entity.order is None else entity.order, bool(entity.rearrangement)


@dataclass(frozen=True, eq=False)
class CellRecord:
    number: int  # the one-based position in the case
    name: str
    hypothesis: Mapping[str, Any] = field(repr=False)  # a serialised CellHypothesis
    read_image: Callable[[], np.ndarray]  # returns 8-bit grey, of the hypothesis's size
    model: str = ""
    use: str = "karyotyped"
    exclusion_reason: str = ""
    stated_band_resolution: int | None = None  # a user's value, which replaces the estimate
    culture: str = ""
    slide: str = ""

    @property
    def entities(self) -> dict[str, CellThing]:
        """All objects by id, in karyogram order, with the discarded ones last."""
        return _build_entities(self)

    @property
    def chromosomes(self) -> dict[str, CellThing]:
        """The objects that are not discarded, by id."""
        return {entity_id: entity for entity_id, entity in self.entities.items() if entity.answer != DISCARDED}

    @cached_property
    def counts(self) -> Counter[str]:
        answers = (entity["answer"] for entity in self.hypothesis["things"].values())
        return Counter(answer for answer in answers if answer != DISCARDED)

    @cached_property
    def rearrangements(self) -> list[CellRearrangement]:
        """The confirmed and suggested rearrangements, each as the record of its first product."""
        records = [
            CellRearrangement(**record)
            for entity_id, entity in self.hypothesis["things"].items()
            if (record := entity.get("rearrangement")) and record["chromosomes"][0] == entity_id
        ]
        return sorted(records, key=lambda record: (get_listing_rank(record.iscn), record.iscn))

    @property
    def terms(self) -> list[str]:
        return [format_rearrangement(record) for record in self.rearrangements]

    @cached_property
    def band_resolution(self) -> int:
        """The bands per haploid set: as stated, or else estimated from the chromosomes' elongation. 0 if empty."""
        chromosomes = [entity for entity in self.hypothesis["things"].values() if entity["answer"] != DISCARDED]
        if self.stated_band_resolution or not chromosomes:
            return self.stated_band_resolution or 0
        mean_length = fmean(sum(starmap(math.dist, pairwise(entity["axis"]))) for entity in chromosomes)
        width = max(median(entity["width"] for entity in chromosomes), 1)
        return BAND_RESOLUTION_STEP * round(
            BANDS_PER_WIDTH * HAPLOID_COUNT * mean_length / width / BAND_RESOLUTION_STEP
        )

    @property
    def kind(self) -> CellKind:
        return self.hypothesis["kind"]

    @property
    def banding(self) -> Banding:
        return self.hypothesis["banding"]

    @property
    def is_accepted(self) -> bool:
        return self.hypothesis["summary"]["accepted"]

    @property
    def doubtful_count(self) -> int:
        return self.hypothesis["summary"]["to_check"]

    @property
    def is_included(self) -> bool:
        """Whether the cell contributes to the case's ISCN string."""
        return self.use != "excluded" and bool(self.counts)


@lru_cache(maxsize=2)  # not for each cell, so that exporting a case holds few cells' outlines at a time
def _build_entities(cell: CellRecord) -> dict[str, CellThing]:
    entities = {entity_id: CellThing(**fields) for entity_id, fields in cell.hypothesis["things"].items()}
    return dict(sorted(entities.items(), key=lambda item: (*_get_display_key(item[1]), item[0])))


def _has_record(change: Change, cell: CellRecord) -> bool:
    return any(is_same_rearrangement(change, parse_term(record.iscn).change) for record in cell.rearrangements)


@dataclass(frozen=True)
class FailedCell:
    """A cell whose analysis failed."""

    number: int  # the one-based position in the case
    name: str
    reason: str
    is_excluded: bool = False


@dataclass(frozen=True, eq=False)
class CaseRecord:
    cells: list[CellRecord]
    acquired_in: str | None = None
    edited_iscn: str = ""  # a user's string, which replaces the automatic one
    waiting_count: int = 0  # cells that are not analysed yet
    synthetic: bool = False
    failed_cells: Sequence[FailedCell] = ()

    @cached_property
    def included_cells(self) -> list[CellRecord]:
        return [cell for cell in self.cells if cell.is_included]

    @cached_property
    def summary(self) -> iscn.CaseSummary:
        counts = [cell.counts for cell in self.included_cells]
        return iscn.summarise_case(counts, self.acquired_in, rearrangements=self._case_terms)

    @cached_property
    def _case_terms(self) -> list[list[str]]:
        """The terms of each included cell, with one spelling for suggestions that differ only in their bands.

        One cell's bands are imprecise, so the confirmed or else the commonest ones are used. Otherwise one
        rearrangement would make a mosaic of several lines.
        """
        records = [record for cell in self.included_cells for record in cell.rearrangements]
        name_counts = Counter(record.iscn for record in records)
        records.sort(key=lambda record: (record.confirmed, name_counts[record.iscn], record.probability))
        names = {_remove_band_numbers(record.iscn): record.iscn for record in records}
        return [
            [
                each.iscn if each.confirmed else f"?{names[_remove_band_numbers(each.iscn)]}"
                for each in cell.rearrangements
            ]
            for cell in self.included_cells
        ]

    @cached_property
    def suggestions(self) -> dict[str, list[int]]:
        """The numbers of the included cells that have each unconfirmed rearrangement, which is written with "?"."""
        numbers: dict[str, list[int]] = {}
        for cell, terms in zip(self.included_cells, self._case_terms, strict=True):
            for text in dict.fromkeys(term for term in terms if term.startswith("?")):
                numbers.setdefault(text, []).append(cell.number)
        return numbers

    def count_cell(self, cell: CellRecord) -> Counts:
        return count_cell(cell.counts, cell.terms, self.parse_constitution(cell))

    def format_cell_iscn(self, cell: CellRecord) -> str:
        if not cell.counts:
            return EMPTY_CELL_TEXT
        prefix = "//" if self._find_donor_iscn(cell) else ""
        counts = self.count_cell(cell)
        return prefix + format_counts(counts, infer_ploidy(counts), self.parse_constitution(cell))

    def parse_constitution(self, cell: CellRecord) -> Constitution | None:
        """Return the karyotype that `cell` is described relative to: the donor's, for a donor's cell."""
        text = self._find_donor_iscn(cell) or self.acquired_in
        return Constitution.parse(text) if text else None

    def _find_donor_iscn(self, cell: CellRecord) -> str | None:
        if cell in self.included_cells:
            donor, index = self.summary.donor, self.included_cells.index(cell)
        else:
            donor, index = iscn.summarise_case([cell.counts], self.acquired_in).donor, 0
        return donor.iscn if donor and index in donor.cells else None

    def has_unrecorded_rearrangement(self, cell: CellRecord) -> bool:
        """Return whether the case's strings give `cell` a rearrangement that it has no record of.

        A rearrangement of the edited string that some cell records applies only to the lines derived from the records.
        """
        index = self.included_cells.index(cell)
        line_terms = [text for line in self.summary.lines if index in line.cells for text in line.rearrangements]
        expected = [parse_term(text).change for text in line_terms if text not in self._case_terms[index]]
        if constitution := self.parse_constitution(cell):
            expected += constitution.changes
        if self.edited_iscn:
            lines = iscn.parse_iscn(self.edited_iscn, strict=False).lines
            changes = [change for line in lines for change in line.changes]
            expected += [change for change in changes if not any(map(partial(_has_record, change), self.cells))]
        return any(change.chains and not _has_record(change, cell) for change in expected)

    def find_disagreements(self, text: str) -> list[str]:
        """Return a sentence for each difference between the ISCN string `text` and the cells."""
        counts = [cell.counts for cell in self.included_cells]
        return iscn.check_against_counts(text, counts, self.acquired_in, rearrangements=self._case_terms)

    def get_provisional_reasons(self) -> list[str]:
        """Return a sentence for each reason why the result may still change."""
        reasons = []
        if not self.included_cells:
            reasons.append("No cell has been counted.")
        elif self.summary.provisional:
            reasons.append("There are too few cells to tell a clone from chance, so each cell's findings are shown.")
        if (donor := self.summary.donor) and donor.uncertain_cells and not self.edited_iscn:
            numbers = ", ".join(str(self.included_cells[index].number) for index in sorted(donor.uncertain_cells))
            reasons.append(f"The counts do not show whether these cells are the donor's or the recipient's: {numbers}.")
        if pending_numbers := {number for numbers in self.suggestions.values() for number in numbers}:
            reasons.append(
                f"A suggested rearrangement is not yet confirmed or rejected in "
                f"{format_count(len(pending_numbers), 'cell')}, and counts towards no clone."
            )
        if unaccepted_cells := [cell for cell in self.cells if cell.use != "excluded" and not cell.is_accepted]:
            doubtful_count = sum(cell.doubtful_count for cell in unaccepted_cells)
            detail = (
                f", with {format_count(doubtful_count, 'doubtful or flagged chromosome')}" if doubtful_count else ""
            )
            reasons.append(f"Not yet checked by a person: {format_count(len(unaccepted_cells), 'cell')}{detail}.")
        for cell in self.included_cells:
            if warning := cell.hypothesis.get("band_warning"):
                cause = "has R bands" if warning == "reversed" else "has no readable G or Q bands"
                reasons.append(f"Cell {cell.number} {cause}, so it was not checked for structure.")
            if (marks := cell.hypothesis.get("count_marks")) and len(marks) != cell.counts.total():
                reasons.append(
                    f"Cell {cell.number} was counted as {len(marks)}, but has {cell.counts.total()} outlines."
                )
        for indices in find_repeats([cell.hypothesis for cell in self.included_cells]).items():
            repeat, original = (self.included_cells[index].number for index in indices)
            reasons.append(f"Cells {original} and {repeat} show one metaphase. Exclude one, or it may fake a clone.")
        if self.waiting_count:
            reasons.append(f"Still being analysed: {format_count(self.waiting_count, 'cell')}.")
        if failed_cells := [cell for cell in self.failed_cells if not cell.is_excluded]:
            descriptions = ", ".join(f"cell {cell.number} ({cell.name})" for cell in failed_cells)
            reasons.append(f"Could not be analysed, and not counted: {descriptions}.")
        return reasons
