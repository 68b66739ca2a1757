"""Finds the parts of an ISCN string that are out of order, and the edits that reorder them."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from lark import Token

from structip_web.karyotype.iscn.bands import extract_certain_bands
from structip_web.karyotype.iscn.syntax import LISTING_RANK, Change, Line, Operation

type Span = tuple[int, int]


class Reordering(NamedTuple):
    """An ordering error, and the permutation that corrects it: the text of each source span moves to its target."""

    reason: str
    position: int
    targets: Sequence[Span]
    sources: Sequence[Span]


def apply_reorderings(text: str, reorderings: Sequence[Reordering]) -> str:
    """Return `text` with `reorderings` applied. Their spans must not overlap."""
    characters = list(text)
    for reordering in reorderings:
        for (start, end), source in zip(reordering.targets, reordering.sources, strict=True):
            characters[start:end] = [text[slice(*source)], *[""] * (end - start - 1)]
    return "".join(characters)


def find_operation_reorderings(lines: Sequence[Line]) -> Iterator[Reordering]:
    for line in lines:
        if "YX" in line.sex:
            spans = [(line.sex_position + index, line.sex_position + index + 1) for index in range(len(line.sex))]
            order = sorted(range(len(spans)), key=lambda index: LISTING_RANK[line.sex[index]])
            yield Reordering("X is written before Y", line.sex_position, spans, [spans[index] for index in order])
        for operation in (operation for change in line.changes for chain in change.chains for operation in chain):
            if reordering := _reorder_chromosomes(operation) or _reorder_breakpoints(operation):
                yield reordering


def _get_span(tokens: Sequence[Token]) -> Span:
    return tokens[0].start_pos or 0, tokens[-1].end_pos or 0


def _reorder_chromosomes(operation: Operation) -> Reordering | None:
    labels = operation.labels
    if operation.name not in ("t", "rob", "der", "dic") or len(labels) != 2 or "?" in labels:
        return None
    if LISTING_RANK[labels[0]] <= LISTING_RANK[labels[1]]:
        return None
    spans = [_get_span([token]) for token in operation.chromosomes]
    if len(operation.breakpoints) == 2:
        spans += map(_get_span, operation.breakpoints)
    sources = [spans[index ^ 1] for index in range(len(spans))]  # swaps each pair
    return Reordering(f"Name chromosome {labels[1]} first", operation.name.start_pos or 0, spans, sources)


def _reorder_breakpoints(operation: Operation) -> Reordering | None:
    """Order two breakpoints from pter to qter. Two in the short arm are exempt: editions of ISCN differ on those."""
    if operation.name not in ("del", "inv", "r") or [len(group) for group in operation.breakpoints] != [2]:
        return None
    tokens = operation.breakpoints[0]
    first, second = (next(iter(extract_certain_bands(token)), "") for token in tokens)
    if not first.startswith("q") or not second or (second[0] == "q" and first[: len(second)] <= second):
        return None
    spans = [_get_span([token]) for token in tokens]
    return Reordering(f"{tokens[1]} comes before {tokens[0]}: from pter to qter", spans[0][0], spans, spans[::-1])


def _find_change_reorderings(lines: Sequence[Line]) -> Iterator[Reordering]:
    for line in lines:
        changes = [change for change in line.changes if _has_defined_rank(change)]
        for previous, following in pairwise(changes):
            (previous_rank, _), (following_rank, _) = keys = _get_sort_key(previous), _get_sort_key(following)
            if previous_rank > following_rank:
                rule = "X, Y, 1 to 22, then markers"
            elif keys[0] > keys[1] and not (previous.suffix or following.suffix):
                rule = "gains and losses precede structural changes"
            else:
                continue
            targets, sources = (
                [(change.position, change.end) for change in order]
                for order in (changes, sorted(changes, key=_get_sort_key))
            )
            yield Reordering(
                f"{following.text} comes before {previous.text}: {rule}", following.position, targets, sources
            )
            break


def _has_defined_rank(change: Change) -> bool:
    """Return whether the first chromosome determines the index of `change`. For ins(5;X), either chromosome may."""
    ranks = [LISTING_RANK[name] for name in change.chromosomes]
    return bool(ranks) and "?" not in change.chromosomes and ranks[0] == min(ranks) and change.kind != "variant"


def _get_sort_key(change: Change) -> tuple[int, bool]:
    return LISTING_RANK[change.chromosomes[0]], bool(change.chains)


def _find_line_reorderings(lines: Sequence[Line]) -> Iterator[Reordering]:
    for _, group in groupby(lines, lambda line: line.is_donor):
        side = list(group)
        for previous, following in pairwise(side):
            if _is_normal(previous) and not _is_normal(following):
                targets, sources = (
                    [(line.position, line.end) for line in order] for order in (side, sorted(side, key=_is_normal))
                )
                yield Reordering("The normal cell line comes last", previous.position, targets, sources)
                break


def _is_normal(line: Line) -> bool:
    return line.total == (46, 46) and line.sex in ("XX", "XY", "YX") and not line.changes


# The spans of one pass never overlap. Each pass needs the result of the one before to be parsed again.
REORDERING_PASSES: tuple[Callable[[Sequence[Line]], Iterator[Reordering]], ...] = (
    find_operation_reorderings,
    _find_change_reorderings,
    _find_line_reorderings,
)
