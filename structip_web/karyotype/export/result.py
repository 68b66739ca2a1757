"""A case's result, shared by the report page, the PDF, the tables and the command."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, Field

from structip_web.karyotype.export.records import CaseRecord, CellRecord
from structip_web.karyotype.hypothesis import CellThing
from structip_web.karyotype.iscn.syntax import COUNTED_LABELS
from structip_web.karyotype.iscn.writer import Counts, count_chromosomes, get_euploid_counts, infer_ploidy
from structip_web.karyotype.rearrangements import parse_rearrangement

SCOPE_NOTE = "The automatic string covers the numbers of chromosomes and the rearrangements recorded on them."
DISPLAY_DEFAULTS = {"straight": False, "contrast": 1, "brightness": 0, "notes": ()}

_BANDING_NAMES: dict[str | None, str] = {"reversed": "R", "unknown": "unknown"}  # by band warning


class ReportedRearrangement(BaseModel):
    iscn: str
    confirmed: bool = Field(description="If false, it is a suggestion.")
    labels: list[str] = Field(description="The classes of its products, and of the chromosomes that they replace.")


class CellResult(BaseModel):
    number: int
    name: str
    use: str
    reason: str
    included: bool = Field(description="The cell has chromosomes and is not excluded.")
    checked: bool
    to_check: int
    iscn: str
    total: int
    counts: dict[str, int] = Field(description="The number of chromosomes in each class, and of markers.")
    changes: dict[str, int] = Field(description="Gains and losses, relative to the expected counts for its ploidy.")
    rearrangements: list[ReportedRearrangement]
    band_resolution: int = Field(description="Bands per haploid set.")
    band_resolution_estimated: bool
    culture: str
    slide: str


class CellGroup(BaseModel):
    text: str
    cells: list[int] = Field(description="The numbers of the cells.")


class CaseResult(BaseModel):
    iscn: str = Field(description="The edited string if there is one, else the automatic one.")
    automatic: str
    edited: bool
    scope: str
    disagreements: list[str] = Field(description="The ways in which an edited string disagrees with the cells.")
    provisional: list[str] = Field(description="The reasons why the result is provisional, if it is.")
    lines: list[CellGroup]
    other_findings: list[CellGroup] = Field(description="Seen in too few cells to make a clone.")
    unconfirmed: list[CellGroup] = Field(description="Suggested rearrangements that nobody has confirmed or rejected.")
    banding: str = Field(description="The staining method and the range of band resolutions of the included cells.")
    mosaicism_excluded: int = Field(description="A percentage.")
    mosaicism_note: str
    tally: dict[str, int] = Field(
        description="Cell counts by use. Counted includes analysed, which includes karyotyped."
    )
    cells: list[CellResult]


def compute_result(case: CaseRecord) -> CaseResult:
    summary, use_counts = case.summary, Counter(cell.use for cell in case.included_cells)
    is_male = 2 * sum("Y" in cell.counts for cell in case.included_cells) > len(case.included_cells)

    def build_group(text: str, indices: Iterable[int]) -> CellGroup:
        return CellGroup(text=text, cells=[case.included_cells[index].number for index in indices])

    def compute_expected_counts(cell: CellRecord) -> Counts:
        ploidy, constitution = infer_ploidy(cell.counts), case.parse_constitution(cell)
        return constitution.compute_expected_counts(ploidy) if constitution else get_euploid_counts(ploidy, is_male)

    return CaseResult(
        iscn=case.edited_iscn or summary.iscn,
        automatic=summary.iscn,
        edited=bool(case.edited_iscn),
        scope=SCOPE_NOTE,
        disagreements=case.find_disagreements(case.edited_iscn) if case.edited_iscn else [],
        provisional=case.get_provisional_reasons(),
        lines=[build_group(str(line), line.cells) for line in summary.lines],
        other_findings=[build_group(finding.text, finding.cells) for finding in summary.non_clonal],
        unconfirmed=[CellGroup(text=text, cells=numbers) for text, numbers in case.suggestions.items()],
        banding=_describe_banding(case.included_cells),
        mosaicism_excluded=summary.mosaicism_excluded,
        mosaicism_note=summary.mosaicism_note,
        tally={
            "counted": use_counts.total(),
            "analysed": use_counts["analysed"] + use_counts["karyotyped"],
            "karyotyped": use_counts["karyotyped"],
            "excluded": len(case.cells) - use_counts.total(),
            "failed": len(case.failed_cells),
        },
        cells=[
            _build_cell_result(case, cell, compute_expected_counts(cell) if cell.counts else Counter())
            for cell in case.cells
        ],
    )


def _describe_banding(cells: list[CellRecord]) -> str:
    if not cells:
        return ""
    resolutions = [cell.band_resolution for cell in cells]
    methods = " and ".join(
        sorted({_BANDING_NAMES.get(cell.hypothesis.get("band_warning"), cell.banding) for cell in cells})
    )
    resolution_range = " to ".join(map(str, sorted({min(resolutions), max(resolutions)})))
    estimated_count = sum(not cell.stated_band_resolution for cell in cells)
    note = " (estimated)" if estimated_count == len(cells) else " (partly estimated)" if estimated_count else ""
    return f"{methods}, {resolution_range} bands{note}"


def _build_cell_result(case: CaseRecord, cell: CellRecord, expected: Counts) -> CellResult:
    counts = case.count_cell(cell)
    return CellResult(
        number=cell.number,
        name=cell.name,
        use=cell.use,
        reason=cell.exclusion_reason,
        included=cell.is_included,
        checked=cell.is_accepted,
        to_check=cell.doubtful_count,
        iscn=case.format_cell_iscn(cell),
        total=count_chromosomes(counts),
        counts={name: cell.counts[name] for name in COUNTED_LABELS},
        changes={name: change for name in COUNTED_LABELS if (change := counts[name] - expected[name])},
        band_resolution=cell.band_resolution,
        band_resolution_estimated=not cell.stated_band_resolution,
        culture=cell.culture,
        slide=cell.slide,
        rearrangements=[
            ReportedRearrangement(
                iscn=record.iscn,
                confirmed=record.confirmed,
                labels=[
                    label
                    for product in parse_rearrangement(record.iscn).products
                    for label in product.replaced_labels or [product.label]
                ],
            )
            for record in cell.rearrangements
        ],
    )


def to_json(case: CaseRecord) -> dict[str, Any]:
    """Return the result of `case`, extended with every object of every cell."""
    result = compute_result(case).model_dump()
    for entry, cell in zip(result["cells"], case.cells, strict=True):
        entry |= {"model": cell.model, **{name: cell.hypothesis[name] for name in ("kind", "banding", "size")}}
        entry["chromosomes"] = [_serialize_entity(entity_id, entity) for entity_id, entity in cell.entities.items()]
    failed_cells = [{"number": cell.number, "name": cell.name, "reason": cell.reason} for cell in case.failed_cells]
    return {"synthetic": case.synthetic, "acquired_in": case.acquired_in, **result, "failed_cells": failed_cells}


def _serialize_entity(entity_id: str, entity: CellThing) -> dict[str, Any]:
    """Return the export form of `entity`, which calls its answer "label" and has every default filled in."""
    fields = entity.model_dump(exclude={"name", "answer"})
    defaults = {name: value for name, value in DISPLAY_DEFAULTS.items() if fields[name] is None}
    return {"id": entity_id, "name": entity.name, "label": entity.answer, **fields, **defaults, "box": entity.box}
