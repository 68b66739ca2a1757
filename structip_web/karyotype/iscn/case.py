"""Summarises the cells of a case as cell lines and an ISCN string."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from structip_web.karyotype.iscn.clones import (
    MIN_CELLS_FOR_LOSS,
    Clone,
    find_clonal_changes,
    find_copy_changes,
    find_opposite_sex_cells,
    group_cells,
    select_cell_lines,
    sort_acquired_lines,
    sort_constitutional_lines,
)
from structip_web.karyotype.iscn.sidelines import abbreviate_sidelines
from structip_web.karyotype.iscn.syntax import COUNTED_LABELS, LISTING_RANK, format_count
from structip_web.karyotype.iscn.terms import format_term
from structip_web.karyotype.iscn.transplant import Donor, find_donor
from structip_web.karyotype.iscn.writer import (
    CellLabels,
    Constitution,
    Counts,
    count_cell,
    format_change,
    format_counts,
    get_euploid_counts,
    get_label_counts,
    get_listing_rank,
    get_terms,
    has_suggestion,
    infer_ploidy,
)

CONFIDENCE_LEVEL = 0.95


@dataclass(frozen=True)
class NonClonalFinding:
    """An abnormality that is in too few cells to form a clone.

    Attributes
    ----------
    text : str
        A change relative to the cells' line, such as "-19" or "del(5)(q13)", or the string of another ploidy.
    cells : tuple of int
        The indices of the cells that show it.
    """

    text: str
    cells: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.text} in {format_count(len(self.cells), 'cell')}"


@dataclass(frozen=True)
class CellLine:
    """One cell line of a case.

    Attributes
    ----------
    iscn : str
        The line's string, without its cell count.
    counts : dict of str to int
        The number of chromosomes in each class.
    cells : tuple of int
        The indices of its cells, including those that differ from it by a non-clonal finding.
    is_donor : bool
        Whether the cells are those of a transplant's donor.
    rearrangements : tuple of str
        Its rearrangements, other than those of the constitutional karyotype.
    """

    iscn: str
    counts: dict[str, int]
    cells: tuple[int, ...]
    is_donor: bool = False
    rearrangements: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"//{self.iscn}" if self.is_donor else self.iscn


@dataclass(frozen=True)
class CaseSummary:
    """The cell lines of a case, as `summarise_case` returns them.

    Attributes
    ----------
    iscn : str
        The case's string, or "" if there are no cells.
    lines : tuple of CellLine
        The cell lines, in written order.
    non_clonal : tuple of NonClonalFinding
        The abnormalities that are omitted from the string.
    provisional : bool
        Whether there are too few cells for the clone rule. The string then lists the abnormalities of every cell.
    cell_count : int
        The number of cells that have chromosomes, less those that are left out for an unconfirmed suggestion.
    acquired_in : str or None
        The constitutional karyotype, in a study of acquired changes.
    donor : Donor or None
        The cells of an opposite-sex donor, in a study of acquired changes.
    """

    iscn: str
    lines: tuple[CellLine, ...]
    non_clonal: tuple[NonClonalFinding, ...]
    provisional: bool
    cell_count: int
    acquired_in: str | None = None
    donor: Donor | None = None

    @property
    def mosaicism_excluded(self) -> int:
        """The smallest percentage at which a line would, with 95% confidence, appear in at least one cell."""
        return math.ceil(100 * (1 - (1 - CONFIDENCE_LEVEL) ** (1 / self.cell_count))) if self.cell_count else 100

    @property
    def mosaicism_note(self) -> str:
        """A sentence that states `mosaicism_excluded`."""
        if not self.cell_count:
            return "No cells have been counted, so no mosaicism is excluded."
        return (
            f"A count of {format_count(self.cell_count, 'cell')} excludes, at {CONFIDENCE_LEVEL:.0%} confidence, "
            f"mosaicism of {self.mosaicism_excluded}% or more for any line that was not seen."
        )


def case_iscn(
    cells: Iterable[CellLabels], acquired_in: str | None = None, *, rearrangements: Sequence[Sequence[str]] = ()
) -> str:
    """Write the ISCN string of a case.

    Parameters
    ----------
    cells : iterable
        For each cell, its labels or its counts by class, as `cell_iscn` takes them.
    acquired_in : str, optional
        For a study of acquired changes, the constitutional karyotype, such as "46,XY".
    rearrangements : sequence, optional
        For each cell, its rearrangements, as `cell_iscn` takes them.

    Returns
    -------
    str
        A string such as "45,X[13]/46,XY[17]", or "" if no cell has chromosomes.

    Raises
    ------
    ValueError
        If a label or count is invalid, or if `acquired_in` is not one fully known cell line.
    """
    return summarise_case(cells, acquired_in, rearrangements=rearrangements).iscn


def summarise_case(
    cells: Iterable[CellLabels], acquired_in: str | None = None, *, rearrangements: Sequence[Sequence[str]] = ()
) -> CaseSummary:
    """Group cells into cell lines, and write the case's ISCN string.

    Parameters
    ----------
    cells : iterable
        For each cell, its labels or its counts by class, as `cell_iscn` takes them. Empty cells are ignored.
    acquired_in : str, optional
        For a study of acquired changes, the constitutional karyotype, such as "46,XY".
    rearrangements : sequence, optional
        For each cell, its rearrangements, as `cell_iscn` takes them. A cell with a suggestion is in no line, unless the
        summary is provisional.

    Returns
    -------
    CaseSummary
        The string, its cell lines and the non-clonal findings.

    Raises
    ------
    ValueError
        If a label or count is invalid, or if `acquired_in` is not one fully known cell line.
    """
    constitution = Constitution.parse(acquired_in) if acquired_in else None
    cell_list = [Counter(cell) for cell in cells]
    cell_inputs = list(zip(cell_list, rearrangements or [()] * len(cell_list), strict=True))
    cell_counts = {index: counts for index, cell in enumerate(cell_inputs) if (counts := count_cell(*cell, None))}
    donor = find_donor(cell_counts, constitution) if constitution else None
    groups = [(set(cell_counts), constitution)]
    if donor:
        groups = [(set(cell_counts) - donor.cells, constitution), (set(donor.cells), Constitution.parse(donor.iscn))]
    sides = [
        ({index: count_cell(*cell_inputs[index], baseline) for index in sorted(indices)}, baseline)
        for indices, baseline in groups
    ]
    # A cell with a suggestion is evidence for neither an abnormal line nor a normal one.
    settled_counts = {
        index: counts for side in sides for index, counts in side[0].items() if not has_suggestion(counts)
    }
    clones_by_side = [
        _find_clones({index: side[index] for index in side if index in settled_counts}, baseline, apply_clone_rule=True)
        for side, baseline in sides
    ]
    findings = _find_non_clonal(
        [(clone, side[1]) for side, clones in zip(sides, clones_by_side, strict=True) for clone in clones],
        settled_counts,
    )
    # The clone rule removes outliers. A finding in half of the cells is not an outlier: the sample is too small.
    provisional = (
        len(settled_counts) < MIN_CELLS_FOR_LOSS
        or 2 * len(settled_counts) <= len(cell_counts)
        or sum(len(clone.cells) for clones in clones_by_side for clone in clones) < len(settled_counts)
        or any(2 * len(finding.cells) >= len(settled_counts) for finding in findings)
    )
    if provisional:
        clones_by_side, findings = [_find_clones(*side, apply_clone_rule=False) for side in sides], ()

    lines_by_side = [
        [
            CellLine(
                format_counts(clone.counts, clone.ploidy, side[1]),
                dict(get_label_counts(clone.counts)),
                tuple(clone.cells),
                is_donor=index > 0,
                rearrangements=tuple(sorted(get_terms(clone.counts).elements())),
            )
            for clone in clones
        ]
        for index, (side, clones) in enumerate(zip(sides, clones_by_side, strict=True))
    ]
    lines = tuple(line for side_lines in lines_by_side for line in side_lines)
    texts_by_side = [[line.iscn for line in side_lines] for side_lines in lines_by_side]
    if constitution and not provisional and any(line.rearrangements for line in lines):
        texts_by_side[0] = abbreviate_sidelines(texts_by_side[0])
    show_cell_counts = constitution is not None or len(lines) > 1
    text = "//".join(
        "/".join(
            f"{line_text}[{len(line.cells)}]" if show_cell_counts else line_text
            for line_text, line in zip(texts, side_lines, strict=True)
        )
        for texts, side_lines in zip(texts_by_side, lines_by_side, strict=True)
    )
    cell_count = len(cell_counts if provisional else settled_counts)
    return CaseSummary(text, lines, findings, provisional, cell_count, acquired_in, donor)


def _find_clones(
    cell_counts: dict[int, Counts], constitution: Constitution | None, *, apply_clone_rule: bool
) -> list[Clone]:
    """Return the cell lines of one individual, in written order."""
    is_male = 2 * sum(counts["Y"] > 0 for counts in cell_counts.values()) > len(cell_counts)
    ploidies = {index: infer_ploidy(counts) for index, counts in cell_counts.items()}
    expected = {
        ploidy: constitution.compute_expected_counts(ploidy) if constitution else get_euploid_counts(ploidy, is_male)
        for ploidy in set(ploidies.values())
    }
    changes = {
        index: find_copy_changes(counts, expected[ploidies[index]], ploidies[index])
        for index, counts in cell_counts.items()
    }

    cells_by_change = defaultdict(set)
    for index, cell_changes in changes.items():
        for change in cell_changes:
            cells_by_change[change].add(index)
    if apply_clone_rule:
        clonal_changes = find_clonal_changes(cells_by_change, find_opposite_sex_cells(cell_counts, expected.get(2)))
        groups = group_cells(changes, clonal_changes, ploidies, expected)
        clones = select_cell_lines(groups, cell_counts, is_acquired=constitution is not None)
    else:
        clones = group_cells(changes, set(cells_by_change), ploidies, expected)
    return sort_acquired_lines(clones) if constitution else sort_constitutional_lines(clones)


def _find_non_clonal(
    lines: list[tuple[Clone, Constitution | None]], cell_counts: dict[int, Counts]
) -> tuple[NonClonalFinding, ...]:
    cells_by_finding = defaultdict(list)
    for line, constitution in lines:
        for index in line.cells:
            counts = cell_counts[index]
            if (ploidy := infer_ploidy(counts)) != line.ploidy:
                cells_by_finding[len(LISTING_RANK), format_counts(counts, ploidy, constitution)].append(index)
                continue
            for name in COUNTED_LABELS:
                if text := format_change(name, counts[name] - line.counts[name]):
                    cells_by_finding[LISTING_RANK[name], text].append(index)
            for prefix, difference in (("", counts - line.counts), ("without ", line.counts - counts)):
                for term, count in get_terms(difference).items():
                    cells_by_finding[get_listing_rank(term), prefix + format_term(term, count)].append(index)
    return tuple(NonClonalFinding(text, tuple(sorted(cells))) for (_, text), cells in sorted(cells_by_finding.items()))
