"""One rearrangement as a term of a cell's string, such as "t(9;22)(q34;q11.2)", "+r" or "?del(5)(q13)"."""

import re
from dataclasses import dataclass
from functools import lru_cache

from structip_web.karyotype.classes import MARKER, SEX_CHROMOSOMES
from structip_web.karyotype.iscn.composition import UNCOUNTED_KINDS, get_product_classes
from structip_web.karyotype.iscn.ordering import apply_reorderings, find_operation_reorderings
from structip_web.karyotype.iscn.parser import parse_iscn
from structip_web.karyotype.iscn.syntax import LISTING_RANK, Change, IscnError, Line
from structip_web.karyotype.iscn.validation import validate_lines

MAX_TERM_LENGTH = 300
_LINE_PREFIX = "1~400,XX,"  # a range of totals, so that the parser does not count the chromosomes


@dataclass(frozen=True)
class Term:
    """A parsed term. The positions in `change` exceed those in the source text by `position_offset`."""

    iscn: str  # normalised, without "+" and "?"
    change: Change
    position_offset: int
    is_gain: bool
    is_suggestion: bool

    @property
    def products(self) -> list[tuple[str, ...]]:
        """For each product, the classes of the normal chromosomes that it can replace."""
        return [() if classes[0] in ("?", MARKER) else classes for classes in get_product_classes(self.change)]

    @property
    def labels(self) -> list[str]:
        """The class under which each product is counted."""
        return [classes[0] if classes else MARKER for classes in self.products]

    @property
    def replaced_labels(self) -> list[str]:
        return [] if self.is_gain else [label for classes in self.products for label in classes]

    @property
    def total_change(self) -> int:
        """The term's effect on the number of chromosomes."""
        return 0 if self.change.kind in UNCOUNTED_KINDS else len(self.products) - len(self.replaced_labels)


@lru_cache(maxsize=4096)
def parse_term(text: str) -> Term:
    """Parse one structural abnormality, and put its chromosomes and breakpoints in order. Raise IscnError."""
    if len(text) > MAX_TERM_LENGTH:
        raise IscnError(f"A rearrangement may have at most {MAX_TERM_LENGTH} characters", MAX_TERM_LENGTH)
    if not text.strip():
        raise IscnError("Write a rearrangement, such as t(9;22)(q34;q11.2)", 0)
    if separator := re.search(r"[,/\[]|\.\s*[a-z]", text):
        raise IscnError("Write one rearrangement by itself, such as t(9;22)(q34;q11.2)", separator.start())
    is_gain = text.lstrip().startswith("+")
    prefix = _LINE_PREFIX if is_gain else f"{_LINE_PREFIX}+"  # a marker does not parse without its sign
    try:
        lines = _parse_valid_lines(prefix + text)
        if reorderings := list(find_operation_reorderings(lines)):
            lines = _parse_valid_lines(apply_reorderings(prefix + text, reorderings))
    except IscnError as error:
        raise IscnError(error.reason, max(error.position - len(prefix), 0)) from None
    (change,) = lines[0].changes
    if not change.chains and change.kind not in (MARKER, *UNCOUNTED_KINDS):
        raise IscnError("Write a structural rearrangement, such as t(9;22)(q34;q11.2)", 0)
    iscn = re.sub(r"^rob(?=\([\d;]+\)\(q10;q10\))", "der", change.text.lstrip("+?"))  # one spelling, for the clone rule
    return Term(iscn, change, len(prefix), is_gain, change.text.startswith("+?"))


def _parse_valid_lines(text: str) -> tuple[Line, ...]:
    lines = parse_iscn(text, strict=False).lines
    validate_lines(lines)
    return lines


def get_listing_key(change: Change) -> tuple[int, int, str]:
    """Return ISCN's sort key of `change`: by chromosome, then numerical before structural, then alphabetical.

    Index 1 is 0 for a constitutional gain or loss. The value 1 is reserved for an acquired one.
    """
    name = change.text.lstrip("+-?")
    ranks = [LISTING_RANK[label] for label in change.chromosomes if label in SEX_CHROMOSOMES]
    rank = min(ranks or [LISTING_RANK[next((label for label in change.chromosomes if label != "?"), "?")]])
    if change.kind in UNCOUNTED_KINDS:
        return rank, 3, name
    if change.kind == MARKER:  # rings precede markers
        return rank, 0 if "mar" in name else -1, name
    return rank, 0 if change.kind == "whole" else 2, name


def format_term(text: str, copy_count: int) -> str:
    """Format `copy_count` copies of the term `text`: "del(5)(q13)×2" or "+2r"."""
    if copy_count == 1:
        return text
    if match := re.fullmatch(r"([+?]*)(mar|r|ace)", text):
        return f"{match[1]}{copy_count}{match[2]}"
    return f"{text}×{copy_count}"


def is_same_rearrangement(written: Change, recorded: Change) -> bool:
    """Return whether `written` can denote `recorded`. It may omit its breakpoints or their last digits."""
    if not written.chains or not recorded.chains:
        names = [re.search(r"mar\d*|r\d*|ace|$", change.text) for change in (written, recorded)]
        return not written.chains and not recorded.chains and len({name and name[0] for name in names}) == 1
    written_chain, recorded_chain = written.chains[0], recorded.chains[0]
    is_abbreviation = len(written_chain) == 1 and not written_chain[0].breakpoints  # der(22) for der(22)t(9;22)
    if len(written_chain) != len(recorded_chain) and not is_abbreviation:
        return False
    for first, second in zip(written_chain, recorded_chain, strict=False):
        if (first.name.replace("rob", "der"), first.labels) != (second.name.replace("rob", "der"), second.labels):
            return False
        first_bands, second_bands = ([band for group in each.breakpoints for band in group] for each in (first, second))
        band_pairs = zip(first_bands, second_bands, strict=False)
        if len(first_bands) not in (0, len(second_bands)) or not all(b.startswith(a) for a, b in band_pairs):
            return False
    return True
