"""Rejects a well-formed ISCN string that describes chromosomes that cannot exist."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from structip_web.karyotype.classes import AUTOSOMES, CLASSES
from structip_web.karyotype.iscn.bands import extract_certain_bands, has_band
from structip_web.karyotype.iscn.composition import find_parent_line
from structip_web.karyotype.iscn.syntax import IscnError, Line, Operation, format_count

_ACROCENTRIC_CLASSES = ("13", "14", "15", "21", "22")
# These need no homologue of their own, because they can be on a chromosome that another change names.
_NON_EXCLUSIVE_KINDS = re.compile(r"variant|fra|upd|tas|ch[rt][beg]")


def validate_lines(lines: Sequence[Line]) -> None:
    """Raise IscnError at the first band, rearrangement or number of altered homologues that cannot exist."""
    for index, line in enumerate(lines):
        for chain in (chain for change in line.changes for chain in change.chains):
            for operation in chain:
                _validate_bands(operation)
                _validate_centromere(operation)
            _validate_chain(chain)
        _validate_homologue_count(line, lines[:index])


def _iterate_breakpoints(operation: Operation) -> Iterator[tuple[str, str, int]]:
    """Yield the class, text and position of each breakpoint. The detailed system may prefix one with its class."""
    labels = operation.labels
    for index, group in enumerate(operation.breakpoints):
        for token in group:
            is_label_known = token.type == "BAND" or len(set(labels)) == 1
            default_label = labels[min(index, len(labels) - 1)] if is_label_known else "?"
            for match in re.finditer(r"(\d+|[XY])?([pq][\d.?]*(?:[~-][pq]?\d[\d.]*)?)", token):
                yield match[1] or default_label, match[2], (token.start_pos or 0) + match.start()


def _validate_bands(operation: Operation) -> None:
    for label, text, position in _iterate_breakpoints(operation):
        if label == "?":
            continue
        if label not in CLASSES:
            raise IscnError(f"There is no chromosome {label}: use 1 to 22, X or Y", position)
        for band in extract_certain_bands(text):
            if not has_band(label, band):
                raise IscnError(f"Chromosome {label} has no band {band}", position)


def _validate_centromere(operation: Operation) -> None:
    """Validate the operations whose breakpoints are constrained by the centromere."""
    name = operation.name
    bands = [token for group in operation.breakpoints for token in group if token.type == "BAND"]
    if name == "rob":
        for label, token in zip(operation.labels, operation.chromosomes, strict=True):
            if label not in (*_ACROCENTRIC_CLASSES, "?"):
                reason = f"rob joins acrocentric chromosomes (13, 14, 15, 21 and 22), not chromosome {label}: use der"
                raise IscnError(reason, token.start_pos or 0)
    if name in ("i", "ider", "rob"):
        allowed_bands = ("p10", "q10", "p11", "q11") if name == "rob" else ("p10", "q10")
        for token in bands:
            for band in extract_certain_bands(token):
                if not any(allowed.startswith(band[:3]) for allowed in allowed_bands):
                    alternative = "dic" if name == "rob" else "idic"
                    reason = f"{name} breaks at the centromere, p10 or q10. For a break at {band}, use {alternative}"
                    raise IscnError(reason, token.start_pos or 0)
    if (
        name == "del"
        and bands
        and sorted(token[0] for group in operation.breakpoints[:1] for token in group) == ["p", "q"]
    ):
        raise IscnError(f"A deletion from {' to '.join(bands)} would remove the centromere", bands[0].start_pos or 0)


def _validate_chain(chain: Sequence[Operation]) -> None:
    """Require every operation of a derivative to involve one of its chromosomes, directly or through another."""
    head, *operations = chain
    if not operations or any("?" in operation.labels for operation in chain):
        return
    labels = set(head.labels)
    while connected := [operation for operation in operations if labels.intersection(operation.labels)]:
        labels.update(label for operation in connected for label in operation.labels)
        operations = [operation for operation in operations if operation not in connected]
    if operations:
        reason = f"{_format_operation(operations[0])} does not involve {_format_operation(head)}"
        raise IscnError(reason, operations[0].name.start_pos or 0)


def _format_operation(operation: Operation) -> str:
    return f"{operation.name}({';'.join(operation.labels)})"


def _validate_homologue_count(line: Line, earlier_lines: Sequence[Line]) -> None:
    if not line.composition:
        return
    changes = [change for change in line.changes if not change.sign]
    used_counts = Counter(name for change in changes for name in change.chromosomes * (change.copies or 0))
    # A sideline may alter a chromosome again that its parent has altered.
    parent = find_parent_line(line, earlier_lines).composition if line.reference else None
    reusable_counts = Counter(
        name for classes in (parent.altered if parent else ()) * line.multiple for name in classes
    )
    altered_counts: Counter[str] = Counter()
    for change in (change for change in changes if not _NON_EXCLUSIVE_KINDS.fullmatch(change.kind)):
        for name in (name for name in change.chromosomes if name in AUTOSOMES):
            altered_counts[name] += change.copies or 0
            available_count = line.composition.intact[name] + used_counts[name] + reusable_counts[name]
            if altered_counts[name] > max(available_count, 0):
                reason = f"{change.text} needs another chromosome {name}, but the line has only"
                raise IscnError(f"{reason} {format_count(max(available_count, 0), 'homologue')}", change.position)
