"""ISCN's clone rule: which changes are clonal, which cells form a line, and the order of the lines."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from structip_web.karyotype.iscn.writer import (
    Counts,
    get_euploid_counts,
    get_listing_rank,
    infer_ploidy,
)

MIN_CELLS_FOR_GAIN = 2
MIN_CELLS_FOR_LOSS = 3


class CopyChange(NamedTuple):
    """The gain (+1) or loss (-1) of one copy of a class, relative to the expected counts for `ploidy`.

    A rearrangement is the gain of its term, so it is clonal in two cells.
    """

    ploidy: int
    label: str
    sign: int
    copy_index: int


@dataclass
class Clone:
    ploidy: int
    changes: frozenset[CopyChange]
    counts: Counts
    cells: list[int] = field(default_factory=list)


def find_copy_changes(counts: Counts, expected: Counts, ploidy: int) -> frozenset[CopyChange]:
    return frozenset(
        CopyChange(ploidy, label, sign, copy_index)
        for sign, difference in ((1, counts - expected), (-1, expected - counts))
        for label, copy_count in difference.items()
        for copy_index in range(copy_count)
    )


def find_opposite_sex_cells(cell_counts: dict[int, Counts], expected: Counts | None) -> set[int]:
    """Return the diploid cells that are XX where XY is expected, or vice versa, as in maternal contamination."""
    opposite_sex_counts = {(2, 0): (1, 1), (1, 1): (2, 0)}.get((expected["X"], expected["Y"])) if expected else None
    return {
        index
        for index, counts in cell_counts.items()
        if (counts["X"], counts["Y"]) == opposite_sex_counts and infer_ploidy(counts) == 2
    }


def find_clonal_changes(cells_by_change: dict[CopyChange, set[int]], opposite_sex_cells: set[int]) -> set[CopyChange]:
    """Return the clonal changes. Opposite-sex cells may form a line, but never count towards 47,XXY or 45,X."""
    sex_changes = {
        change for change, cells in cells_by_change.items() if change.label in ("X", "Y") and cells & opposite_sex_cells
    }
    clonal_changes = _find_frequent_changes(
        {
            change: cells - opposite_sex_cells if change in sex_changes else cells
            for change, cells in cells_by_change.items()
        }
    )
    has_clonal_sex_gain = any(change.sign > 0 for change in sex_changes & clonal_changes)
    min_cell_count = MIN_CELLS_FOR_LOSS if has_clonal_sex_gain else MIN_CELLS_FOR_GAIN
    return clonal_changes | sex_changes if len(opposite_sex_cells) >= min_cell_count else clonal_changes


def _find_frequent_changes(cells_by_change: dict[CopyChange, set[int]]) -> set[CopyChange]:
    """Return each gain in two cells, each loss in three, and each loss in the same two cells as a gain."""
    gains = {
        change for change, cells in cells_by_change.items() if change.sign > 0 and len(cells) >= MIN_CELLS_FOR_GAIN
    }
    gain_cell_sets = [cells_by_change[change] for change in gains]
    return gains | {
        change
        for change, cells in cells_by_change.items()
        if len(cells) >= MIN_CELLS_FOR_LOSS or cells in gain_cell_sets
    }


def group_cells(
    changes: dict[int, frozenset[CopyChange]],
    retained_changes: set[CopyChange],
    ploidies: dict[int, int],
    expected: dict[int, Counts],
) -> list[Clone]:
    """Group the cells that have the same ploidy and the same `retained_changes`, with the largest group first."""
    groups: dict[tuple[int, frozenset[CopyChange]], Clone] = {}
    for index, cell_changes in changes.items():
        ploidy, shared_changes = ploidies[index], cell_changes & retained_changes
        counts = expected[ploidy].copy()
        for change in shared_changes:
            counts[change.label] += change.sign
        groups.setdefault((ploidy, shared_changes), Clone(ploidy, shared_changes, +counts)).cells.append(index)
    return sorted(groups.values(), key=_get_size_key)


def select_cell_lines(groups: list[Clone], cell_counts: dict[int, Counts], is_acquired: bool) -> list[Clone]:
    """Return the `groups` that are cell lines. Each cell of another group joins the nearest line."""
    lines: list[Clone] = []
    small_groups: list[Clone] = []
    for group in groups:
        # Clonal changes can coincide by chance in a cell or two, as when one cell of a trisomic line loses an X.
        novel_changes = group.changes - _find_nearest_line(lines, group.counts).changes if lines else group.changes
        has_only_losses = group.ploidy < 2 or (bool(novel_changes) and all(change.sign < 0 for change in novel_changes))
        has_enough_cells = len(group.cells) >= (MIN_CELLS_FOR_LOSS if has_only_losses else MIN_CELLS_FOR_GAIN)
        (lines if has_enough_cells or (is_acquired and _is_unchanged(group)) else small_groups).append(group)
    reported_changes = {change for line in lines for change in line.changes}
    lines += [group for group in small_groups if group.changes - reported_changes]  # every clonal change is reported
    outlier_indices = [index for group in small_groups if group.changes <= reported_changes for index in group.cells]
    for index, line in [(index, _find_nearest_line(lines, cell_counts[index])) for index in outlier_indices if lines]:
        line.cells = sorted([*line.cells, index])
    return lines


def _find_nearest_line(lines: list[Clone], counts: Counts) -> Clone:
    """Return the line nearest to `counts`. A loss costs less than a gain, as it is the commoner artefact."""
    return min(lines, key=lambda line: 2 * (line.counts - counts).total() + 3 * (counts - line.counts).total())


def _is_unchanged(clone: Clone) -> bool:
    return clone.ploidy == 2 and not clone.changes


def _get_listing_key(changes: Iterable[CopyChange]) -> list[tuple[int, int]]:
    """Return a sort key for ISCN's order of abnormalities: by chromosome, with a gain before a loss."""
    return sorted((get_listing_rank(change.label), -change.sign) for change in changes)


def _get_size_key(clone: Clone) -> tuple[int, list[tuple[int, int]], int]:
    return -len(clone.cells), _get_listing_key(clone.changes), clone.ploidy


def sort_constitutional_lines(clones: list[Clone]) -> list[Clone]:
    """Sort `clones` by descending size, with a normal line last."""
    is_male = any(clone.counts["Y"] for clone in clones)

    def get_sort_key(clone: Clone) -> tuple[bool, int, list[tuple[int, int]], int]:
        is_normal = clone.counts in (get_euploid_counts(2, is_male=False), get_euploid_counts(2, is_male=True))
        changes = find_copy_changes(clone.counts, get_euploid_counts(clone.ploidy, is_male), clone.ploidy)
        return is_normal, -len(clone.cells), _get_listing_key(changes), clone.ploidy

    return sorted(clones, key=get_sort_key)


def sort_acquired_lines(clones: list[Clone]) -> list[Clone]:
    """Sort related clones by increasing complexity, then unrelated ones by size, then the constitutional line."""
    families: list[list[Clone]] = []
    for clone in sorted(clones, key=_get_size_key):
        related_families = [
            family
            for family in families
            if any(_get_gains_and_losses(clone) & _get_gains_and_losses(other) for other in family)
        ]
        families = [family for family in families if family not in related_families]
        families.append([clone, *(other for family in related_families for other in family)])
    for family in families:
        family.sort(key=lambda clone: (len(clone.changes), clone.ploidy, _get_size_key(clone)))

    def get_sort_key(family: list[Clone]) -> tuple[bool, bool, int, list[tuple[int, int]]]:
        copy_count = sum(len(clone.cells) for clone in family)
        return _is_unchanged(family[0]), len(family) == 1, -copy_count, _get_listing_key(family[0].changes)

    return [clone for family in sorted(families, key=get_sort_key) for clone in family]


def _get_gains_and_losses(clone: Clone) -> set[tuple[str, int]]:
    return {(change.label, change.sign) for change in clone.changes}
