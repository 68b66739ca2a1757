"""Separates the cells of an opposite-sex donor from the recipient's, in a study of acquired changes."""

from collections import defaultdict
from dataclasses import dataclass

from structip_web.karyotype.classes import SEX_CHROMOSOMES
from structip_web.karyotype.iscn.clones import (
    MIN_CELLS_FOR_GAIN,
    MIN_CELLS_FOR_LOSS,
    CopyChange,
    find_clonal_changes,
    find_copy_changes,
)
from structip_web.karyotype.iscn.writer import Constitution, Counts, infer_ploidy

# An XX cell of a male can be an acquired +X,-Y. That is typical only of hyperdiploid clones, which have more gains.
_MAX_DONOR_GAINS = 1


@dataclass(frozen=True)
class Donor:
    """The donor's cells in a case.

    Attributes
    ----------
    iscn : str
        The donor's presumed constitutional karyotype, "46,XX" or "46,XY".
    cells : frozenset of int
        The indices of the donor's cells.
    uncertain_cells : frozenset of int
        The indices of the cells, on either side, whose counts do not establish whose they are.
    """

    iscn: str
    cells: frozenset[int]
    uncertain_cells: frozenset[int]


def find_donor(cell_counts: dict[int, Counts], recipient: Constitution) -> Donor | None:
    """Return the donor, or None if too few of `cell_counts` have the sex complement opposite to `recipient`'s."""
    is_donor_male = not recipient.compute_expected_counts(2)["Y"]
    donor_iscn = "46,XY" if is_donor_male else "46,XX"
    donor = Constitution.parse(donor_iscn)
    origins = {index: _infer_origin(counts, recipient, donor) for index, counts in cell_counts.items()}
    donor_cells, recipient_cells, ambiguous_cells = (
        {index for index, cell_origin in origins.items() if cell_origin is origin}
        for origin in (donor, recipient, None)
    )
    expected = donor.compute_expected_counts(2)
    typical_count = sum(
        all(counts[name] == expected[name] for name in SEX_CHROMOSOMES)
        and (is_donor_male or (counts - expected).total() <= _MAX_DONOR_GAINS)
        for counts in (cell_counts[index] for index in donor_cells)
    )
    if not typical_count or typical_count < min(MIN_CELLS_FOR_GAIN, len(cell_counts) / 2):
        return None

    changes = {index: _find_autosomal_changes(counts, donor) for index, counts in cell_counts.items()}
    donor_changes, recipient_changes = (
        _find_shared_changes(changes, cells) for cells in (donor_cells, recipient_cells)
    )
    # A clone that could be a relapse must not be attributed to the donor for lack of evidence.
    is_clone = len(ambiguous_cells) >= MIN_CELLS_FOR_LOSS
    is_donor_default = not is_clone and len(donor_cells) > len(recipient_cells)
    uncertain_cells = ambiguous_cells.copy() if is_clone else set()
    if not is_donor_male and all(changes[index] & donor_changes for index in donor_cells):
        uncertain_cells |= donor_cells  # with no normal XX cell, they may be a clone with +X,-Y
    for index in ambiguous_cells:
        score = len(changes[index] & donor_changes) - len(changes[index] & recipient_changes)
        if score > 0 or (score == 0 and is_donor_default):
            donor_cells.add(index)
    return Donor(donor_iscn, frozenset(donor_cells), frozenset(uncertain_cells))


def _infer_origin(counts: Counts, recipient: Constitution, donor: Constitution) -> Constitution | None:
    """Return whose sex chromosomes `counts` has, or None if a loss from either would explain them."""
    ploidy = infer_ploidy(counts)
    if all(counts[name] == recipient.compute_expected_counts(ploidy)[name] for name in SEX_CHROMOSOMES):
        return recipient
    male, female = (donor, recipient) if donor.composition.intact["Y"] else (recipient, donor)
    if counts["Y"]:
        return male
    return female if counts["X"] > male.compute_expected_counts(ploidy)["X"] else None


def _find_autosomal_changes(counts: Counts, donor: Constitution) -> set[CopyChange]:
    ploidy = infer_ploidy(counts)
    changes = find_copy_changes(counts, donor.compute_expected_counts(ploidy), ploidy)
    return {change for change in changes if change.label not in SEX_CHROMOSOMES}


def _find_shared_changes(changes: dict[int, set[CopyChange]], indices: set[int]) -> set[CopyChange]:
    """Return the changes that are clonal among the cells at `indices`."""
    cells_by_change = defaultdict(set)
    for index in indices:
        for change in changes[index]:
            cells_by_change[change].add(index)
    return find_clonal_changes(cells_by_change, set())
