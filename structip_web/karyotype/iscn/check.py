"""Compares an edited ISCN string with the counts and rearrangements of the cells."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from structip_web.karyotype.classes import MARKER, Label
from structip_web.karyotype.iscn.bounds import CountBounds, compute_bounds, is_numerical
from structip_web.karyotype.iscn.case import CaseSummary, summarise_case
from structip_web.karyotype.iscn.clones import MIN_CELLS_FOR_GAIN, MIN_CELLS_FOR_LOSS
from structip_web.karyotype.iscn.parser import parse_iscn
from structip_web.karyotype.iscn.syntax import COUNTED_LABELS, HAPLOID_COUNT, Change, IscnError, Line, format_count
from structip_web.karyotype.iscn.terms import is_same_rearrangement, parse_term
from structip_web.karyotype.iscn.unchecked import UNCHECKED_PREFIX, UNCHECKED_REASON, find_unchecked_parts
from structip_web.karyotype.iscn.writer import (
    CellLabels,
    Constitution,
    Counts,
    count_cell,
    get_label_counts,
    get_terms,
    has_suggestion,
)


class _Cell(NamedTuple):
    counts: Counts
    clonal_counts: Counts  # the counts of its line, which omit its non-clonal findings
    is_donor: bool | None  # None if the counts do not establish it
    terms: tuple[str, ...]
    clonal_terms: tuple[str, ...]


def check_against_counts(
    text: str,
    cells: Iterable[CellLabels],
    acquired_in: str | None = None,
    *,
    rearrangements: Sequence[Sequence[str]] = (),
) -> list[str]:
    """Compare an ISCN string with the chromosome counts and the rearrangements of a case's cells.

    The product of a rearrangement that no cell has may be counted in a class that it derives from, or as a marker.

    Parameters
    ----------
    text : str
        The ISCN string.
    cells : iterable
        For each cell, its labels or its counts by class, as `cell_iscn` takes them.
    acquired_in : str, optional
        For a study of acquired changes, the constitutional karyotype, such as "46,XY".
    rearrangements : sequence, optional
        For each cell, its rearrangements, as `cell_iscn` takes them. A cell with a suggestion is not compared.

    Returns
    -------
    list of str
        One sentence for each disagreement. A last sentence, which starts with "Not checked: ", names the parts that
        the cells cannot confirm. The list is empty only if every part was compared and agrees.

    Raises
    ------
    IscnError
        If `text` is malformed. A string that only `parse_iscn`'s strict mode rejects gets a sentence instead.
    """
    karyotype, messages = parse_iscn(text, strict=False), _find_validation_errors(text)
    cell_list = [Counter(cell) for cell in cells]
    cell_inputs = list(zip(cell_list, rearrangements or [()] * len(cell_list), strict=True))
    settled_inputs = [cell for cell in cell_inputs if not has_suggestion(count_cell(*cell, None))]
    summary = summarise_case(
        [labels for labels, _ in settled_inputs], acquired_in, rearrangements=[terms for _, terms in settled_inputs]
    )
    if not summary.lines and len(settled_inputs) < len(cell_inputs):
        return [*messages, f"{UNCHECKED_PREFIX}the whole string, since every cell has an unconfirmed suggestion."]
    if not summary.lines:
        return [*messages, "No cells have been counted to compare the string with."]
    counted_cells = _build_cells(summary, settled_inputs)
    recorded_changes = [
        parse_term(text).change for text in {text for cell in counted_cells.values() for text in cell.terms}
    ]

    def is_recorded(change: Change) -> bool:
        return any(is_same_rearrangement(change, other) for other in recorded_changes)

    matches = {}
    for bounds in compute_bounds(karyotype.lines, is_recorded):
        if indices := {index for index, cell in counted_cells.items() if _is_match(bounds, cell)}:
            matches[bounds.line.position] = indices
            messages += _compare_line(bounds, [counted_cells[index] for index in indices], summary)
        else:
            messages.append(_describe_unmatched_line(bounds, summary, list(counted_cells.values())))

    # A cell with a non-clonal finding may be omitted from the string's cell counts.
    required_indices = {
        index
        for index, cell in counted_cells.items()
        if (cell.counts, cell.terms) == (cell.clonal_counts, cell.clonal_terms)
    }
    matched_indices = set().union(*matches.values())
    for line in summary.lines:
        if matched_indices.isdisjoint(line.cells) or required_indices.intersection(line.cells) - matched_indices:
            messages.append(f"The string leaves out {line}, found in {format_count(len(line.cells), 'cell')}.")

    unchecked_parts = find_unchecked_parts(karyotype, summary, is_recorded)
    if pending_count := len(cell_inputs) - len(settled_inputs):
        unchecked_parts.append(f"{format_count(pending_count, 'cell')} with an unconfirmed suggestion")
    for lines, indices in _group_overlapping_lines(karyotype.lines, matches):
        line_texts, stated_count = "/".join(line.text for line in lines), sum(line.cells or 0 for line in lines)
        is_too_low = stated_count < len(indices & required_indices) and all(line.cells for line in lines)
        if stated_count > len(indices) or is_too_low:
            messages.append(
                f"{line_texts} stands for {format_count(stated_count, 'cell')}, but the counts give {len(indices)}."
            )
        if len(lines) > 1:
            unchecked_parts.append(f"the division of {format_count(len(indices), 'cell')} between lines")
    if unchecked_parts:
        messages.append(f"{UNCHECKED_PREFIX}{', '.join(unchecked_parts)}. {UNCHECKED_REASON}")
    return messages


def _build_cells(summary: CaseSummary, cell_inputs: list[tuple[Counter[Label], Sequence[str]]]) -> dict[int, _Cell]:
    cells = {}
    for line in summary.lines:
        baseline_iscn = summary.donor.iscn if summary.donor and line.is_donor else summary.acquired_in
        constitution = Constitution.parse(baseline_iscn) if baseline_iscn else None
        for index in line.cells:
            counts = count_cell(*cell_inputs[index], constitution)
            cells[index] = _Cell(
                get_label_counts(counts),
                Counter(line.counts),
                line.is_donor if summary.donor and index not in summary.donor.uncertain_cells else None,
                tuple(sorted(get_terms(counts).elements())),
                line.rearrangements,
            )
    return cells


def _find_validation_errors(text: str) -> list[str]:
    try:
        parse_iscn(text)
    except IscnError as error:
        return [f"The string is not valid ISCN at character {error.position + 1}: {error.reason}."]
    return []


def _group_overlapping_lines(lines: Iterable[Line], matches: dict[int, set[int]]) -> list[tuple[list[Line], set[int]]]:
    """Return the groups of `lines` that share cells, with their cell indices. `matches` is keyed by line position."""
    groups: list[tuple[list[Line], set[int]]] = []
    for line in lines:
        if indices := matches.get(line.position):
            overlapping = [group for group in groups if group[1] & indices]
            groups = [group for group in groups if not group[1] & indices]
            merged_lines = [other for group in overlapping for other in group[0]]
            groups.append(([*merged_lines, line], indices.union(*(group[1] for group in overlapping))))
    return groups


def _is_match(bounds: CountBounds, cell: _Cell) -> bool:
    line = bounds.line
    if cell.is_donor not in (None, line.is_donor):
        return False
    if line.composition:
        return not _find_differences(bounds, cell.clonal_counts, cell.clonal_terms)
    # A range of totals may include non-clonal findings.
    if not any(line.total[0] <= counts.total() <= line.total[1] for counts in (cell.counts, cell.clonal_counts)):
        return False
    if _find_class_differences(bounds, cell.clonal_counts) or _find_term_differences(bounds, cell.clonal_terms):
        return False
    acquired_changes = [change for change in line.changes if not change.suffix]
    is_comparable = all(is_numerical(change) or change in bounds.rearrangements for change in acquired_changes)
    if line.composite and acquired_changes and is_comparable:  # each cell of a composite has one of its changes
        return +bounds.baseline != cell.clonal_counts or bool(cell.clonal_terms)
    return True


def _compare_line(bounds: CountBounds, cells: list[_Cell], summary: CaseSummary) -> Iterator[str]:
    """Yield the disagreements between a line and the `cells` that it matches, other than its number of cells."""
    line = bounds.line
    totals = {counts.total() for cell in cells for counts in (cell.counts, cell.clonal_counts)}
    if not totals.issuperset(line.total):
        yield f"The cells of {line.text} have {_format_range(min(totals), max(totals))} chromosomes."

    for change in () if line.composition else line.changes:
        if change in bounds.rearrangements:
            cell_count = sum(_has_term(change, cell.terms) for cell in cells)
            is_clonal = any(_has_term(change, cell.clonal_terms) for cell in cells)
        elif is_numerical(change):
            cell_count = sum(_has_change(bounds, change, cell.counts) for cell in cells)
            is_clonal = any(_has_change(bounds, change, cell.clonal_counts) for cell in cells)
        else:
            continue
        if not is_clonal:
            yield f"{line.text} lists {change.text}, which is not clonal in its cells."
        elif change.cells not in (None, cell_count):
            yield f"{change.text} is in {format_count(cell_count, 'cell')} of {line.text}, not {change.cells}."

    acquired_changes = [change for change in line.changes if not change.suffix]
    has_only_losses = all(change.sign < 0 for change in acquired_changes) and line.total[1] < 2 * HAPLOID_COUNT
    min_cell_count = min(MIN_CELLS_FOR_LOSS if has_only_losses else MIN_CELLS_FOR_GAIN, len(cells))
    if acquired_changes and line.cells and line.cells < min_cell_count:
        yield f"{line.text} stands for {format_count(line.cells, 'cell')}, too few for a clone."

    donor_iscn = summary.donor.iscn if summary.donor else None
    if (constitutional_iscn := donor_iscn if line.is_donor else summary.acquired_in) and not line.reference:
        constitution = Constitution.parse(constitutional_iscn)
        expected = constitution.compute_expected_counts(bounds.ploidy)
        changes = (*line.changes, *constitution.changes)
        altered_classes = {name for change in changes if not is_numerical(change) for name in change.chromosomes}
        is_sex_known = set(line.sex) <= {"X", "Y"}
        if is_sex_known and any(
            bounds.baseline[name] != expected[name] for name in COUNTED_LABELS if name not in altered_classes
        ):
            yield f"{line.text} is not written relative to the constitutional karyotype, {constitutional_iscn}."


def _has_change(bounds: CountBounds, change: Change, counts: Counts) -> bool:
    """Return whether `counts` shows `change`. The second +21 of +21,+21 needs two more copies than the baseline."""
    name = change.chromosomes[0]
    related_changes = [other for other in bounds.line.changes if name in other.chromosomes]
    if change.suffix or not all(map(is_numerical, related_changes)):
        return True  # the count bounds decide
    copy_count = sum(
        other.copies or 0
        for other in related_changes
        if other.sign == change.sign and not other.suffix and other.position <= change.position
    )
    return change.sign * (counts[name] - bounds.baseline[name]) >= copy_count


def _describe_unmatched_line(bounds: CountBounds, summary: CaseSummary, cells: list[_Cell]) -> str:
    text = bounds.line.text
    differences = [_find_differences(bounds, Counter(line.counts), line.rearrangements) for line in summary.lines]
    nearest, nearest_differences = min(zip(summary.lines, differences, strict=True), key=lambda pair: len(pair[1]))
    if not nearest_differences and summary.donor and nearest.is_donor != bounds.line.is_donor:
        side = "donor's cells, written after" if nearest.is_donor else "recipient's cells, written before"
        return f"{text} fits the {side} the double slash."
    if not nearest_differences:
        return f"No clone has any of the changes of {text}."
    if matching_count := sum(not _find_differences(bounds, cell.counts, cell.terms) for cell in cells):
        return f"{text} fits only {format_count(matching_count, 'cell')}, too few for a clone."
    return f"No cell fits {text}. The nearest line, {nearest}, has {'; '.join(nearest_differences)}."


def _find_differences(bounds: CountBounds, counts: Counts, terms: Sequence[str]) -> list[str]:
    min_total, max_total = bounds.line.total
    differences = _find_class_differences(bounds, counts) + _find_term_differences(bounds, terms)
    if not min_total <= counts.total() <= max_total:
        differences.insert(
            0, f"{format_count(counts.total(), 'chromosome')}, not {_format_range(min_total, max_total)}"
        )
    return differences


def _find_class_differences(bounds: CountBounds, counts: Counts) -> list[str]:
    differences = []
    for name in COUNTED_LABELS:
        count, min_count, max_count = counts[name], max(bounds.minimum[name], 0), bounds.maximum[name]
        if not min_count <= count <= max_count:
            description = format_count(count, "marker") if name == MARKER else f"{count} of chromosome {name}"
            differences.append(f"{description}, not {_format_range(min_count, max_count)}")
    return differences


def _find_term_differences(bounds: CountBounds, terms: Sequence[str]) -> list[str]:
    """Describe each of `terms` that the line omits, and each of its recorded rearrangements that `terms` lacks."""
    unmatched_changes, differences = bounds.rearrangements.copy(), []
    for term in terms:
        if matches := [change for change in unmatched_changes if _has_term(change, [term])]:
            unmatched_changes.remove(matches[0])
        else:
            differences.append(term)
    return differences + [f"no {change.text}" for change in unmatched_changes if not bounds.line.composite]


def _has_term(change: Change, terms: Sequence[str]) -> bool:
    return any(is_same_rearrangement(change, parse_term(term).change) for term in terms)


def _format_range(min_count: int, max_count: int) -> str:
    return str(min_count) if min_count == max_count else f"{min_count} to {max_count}"
