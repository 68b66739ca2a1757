"""Computes the range of counts, by class, that a cell of a written line can have."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from structip_web.karyotype.classes import AUTOSOMES, CLASSES, MARKER, SEX_CHROMOSOMES
from structip_web.karyotype.iscn.composition import (
    UNCOUNTED_KINDS,
    find_parent_line,
    get_product_classes,
    has_reduced_sex_field,
)
from structip_web.karyotype.iscn.parser import MAX_CHROMOSOMES
from structip_web.karyotype.iscn.syntax import Change, Line, get_nearest_ploidy
from structip_web.karyotype.iscn.terms import is_same_rearrangement
from structip_web.karyotype.iscn.writer import Counts


@dataclass(frozen=True)
class CountBounds:
    """The inclusive bounds of each class's count in the cells of `line`."""

    line: Line
    ploidy: int
    baseline: Counts  # the counts before the line's own acquired changes
    minimum: Counts
    maximum: Counts
    rearrangements: list[Change] = field(default_factory=list)  # each copy of a recorded one, with those inherited


def compute_bounds(lines: Sequence[Line], is_recorded: Callable[[Change], bool]) -> list[CountBounds]:
    """Return the bounds of each of `lines`.

    The product of a rearrangement that no cell records may count as any of its source classes, or as a marker.
    """
    results: list[CountBounds] = []
    for index, line in enumerate(lines):
        parent = results[lines.index(find_parent_line(line, lines[:index]))] if line.reference else None
        bounds = _inherit_bounds(line, parent) if parent else _create_euploid_bounds(line)
        for change in line.changes:
            (_apply_recorded_change if is_recorded(change) else _apply_change)(bounds, change)
        results.append(bounds)
    return results


def is_numerical(change: Change) -> bool:
    """Return whether `change` is the gain or loss of a known number of copies of one known class."""
    return change.kind in ("whole", MARKER) and bool(change.copies) and _get_classes(change) != ("?",)


def _get_classes(change: Change) -> tuple[str, ...]:
    return ("?",) if " or " in change.text and change.kind in ("whole", MARKER) else change.chromosomes


def _inherit_bounds(line: Line, parent: CountBounds) -> CountBounds:
    minimum, maximum = (
        Counter({name: count * line.multiple for name, count in counts.items()})
        for counts in (parent.minimum, parent.maximum)
    )
    return CountBounds(
        line, parent.ploidy * line.multiple, minimum.copy(), minimum, maximum, parent.rearrangements * line.multiple
    )


def _create_euploid_bounds(line: Line) -> CountBounds:
    nearest_ploidy = get_nearest_ploidy(sum(line.total) // 2)
    ploidy = line.composition.ploidy if line.composition else line.ploidy or nearest_ploidy
    counts = Counter(AUTOSOMES * ploidy) + Counter(name for name in line.sex if name in SEX_CHROMOSOMES)
    for change in line.changes if has_reduced_sex_field(line) else ():
        if change.sign == 0 or (change.sign < 0 and change.kind == "whole"):
            counts.update(name for name in change.chromosomes * (change.copies or 1) if name in SEX_CHROMOSOMES)
    unknown_sex_count = ploidy if line.sex == "U" else line.sex.count("?")
    return CountBounds(line, ploidy, counts, counts.copy(), counts + Counter(SEX_CHROMOSOMES * unknown_sex_count))


def _apply_recorded_change(bounds: CountBounds, change: Change) -> None:
    """Update `bounds` in place for a rearrangement whose products have known labels."""
    copy_count = change.copies or 1
    if change.sign < 0:  # a sideline has lost it
        for other in [other for other in bounds.rearrangements if is_same_rearrangement(change, other)][:copy_count]:
            bounds.rearrangements.remove(other)
    else:
        bounds.rearrangements.extend([change] * copy_count)
    products = get_product_classes(change)
    if change.kind in UNCOUNTED_KINDS or (change.sign < 0 and len(products) > 1):
        return
    differences: Counts = Counter()
    for label, *other_labels in products * copy_count:
        differences[MARKER if label == "?" else label] += change.sign
        differences.subtract(() if change.sign else other_labels)
    is_optional = bounds.line.composite and not change.suffix
    for name, difference in differences.items():
        bounds.minimum[name] += min(difference, 0) if is_optional else difference
        bounds.maximum[name] += max(difference, 0) if is_optional else difference


def _apply_change(bounds: CountBounds, change: Change) -> None:
    """Update the counters of `bounds` in place."""
    copy_count, classes = change.copies or MAX_CHROMOSOMES, _get_classes(change)
    if change.kind == "inc":
        bounds.minimum.subtract(dict.fromkeys(AUTOSOMES, MAX_CHROMOSOMES))
        bounds.maximum.update(dict.fromkeys((*AUTOSOMES, MARKER), MAX_CHROMOSOMES))
    elif is_numerical(change):
        difference = {classes[0]: change.sign * copy_count}
        if change.suffix:
            bounds.baseline.update(difference)
        is_optional = bounds.line.composite and not change.suffix  # a cell of a composite has only some of its changes
        if change.sign < 0 or not is_optional:
            bounds.minimum.update(difference)
        if change.sign > 0 or not is_optional:
            bounds.maximum.update(difference)
    elif change.kind not in UNCOUNTED_KINDS:
        for name in classes:
            differences = dict.fromkeys(CLASSES if name == "?" else (name,), copy_count)
            if change.sign > 0:
                bounds.maximum.update(differences)
            else:
                bounds.minimum.subtract(differences)
            if change.sign >= 0 and name != MARKER:
                bounds.maximum[MARKER] += copy_count
