"""The data types of a parsed ISCN string."""

from collections import Counter
from dataclasses import dataclass

from lark import Token

from structip_web.errors import InputError
from structip_web.karyotype.classes import CLASSES, MARKER

HAPLOID_COUNT = 23
COUNTED_LABELS = (*CLASSES, MARKER)
# The order in which ISCN lists abnormalities.
LISTING_RANK = {name: rank for rank, name in enumerate(("X", "Y", *CLASSES[:-2], "?", MARKER))}


class IscnError(InputError):
    """An invalid ISCN string. This is a subclass of ValueError.

    Attributes
    ----------
    reason : str
        A description of the error.
    position : int
        The zero-based index of the character at which the error starts.
    """

    def __init__(self, reason: str, position: int) -> None:
        super().__init__(reason, position)
        self.reason = reason
        self.position = position

    def __str__(self) -> str:
        return f"{self.reason} (at character {self.position + 1})"


@dataclass(frozen=True)
class Operation:
    """One structural operation, such as t(9;22)(q34;q11.2). The tokens hold their positions in the string."""

    name: Token
    labels: tuple[str, ...]  # the class of each of `chromosomes`, or "?"
    chromosomes: tuple[Token, ...]
    breakpoints: tuple[tuple[Token, ...], ...]  # the semicolon-separated groups, or empty if none is given


@dataclass(frozen=True)
class Change:
    """One comma-separated abnormality. For alternatives joined by "or", the fields describe the first."""

    text: str
    position: int
    sign: int  # +1, -1, or 0 where an altered chromosome replaces a normal one
    kind: str  # "whole", "mar", "dmin", "ace", "variant", "inc", or the first operation, such as "t" or "der"
    chromosomes: tuple[str, ...] = ()  # "?" for one of unknown origin; ("mar",) for a marker or an unidentified ring
    copies: int | None = 1  # None for a range
    suffix: str = ""  # "c", "mat", "dn" and the like
    cells: int | None = None  # only in a composite, as in -7[4]
    end: int = 0  # the position after its last character, including its own cell count
    chains: tuple[tuple[Operation, ...], ...] = ()  # the operations of each alternative


@dataclass(frozen=True)
class Composition:
    """The chromosomes that a line describes."""

    ploidy: int
    intact: Counter[str]  # by class, with markers as "mar" and those not identified as "?"
    altered: tuple[
        tuple[str, ...], ...
    ]  # for each structurally altered chromosome, the classes that it may be assigned to

    @property
    def total(self) -> int:
        return self.intact.total() + len(self.altered)


@dataclass(frozen=True)
class Line:
    """One slash-separated cell line."""

    text: str
    position: int
    total: tuple[int, int]  # the minimum and maximum number of chromosomes
    ploidy: int | None  # only if stated, as in <3n>
    sex: str  # as written, without its suffix
    constitutional_sex: bool
    reference: str  # "idem", "sl2" and the like, for a line described relative to an earlier one
    multiple: int  # the multiplier of the referenced line, as in idem×2
    changes: tuple[Change, ...]
    cells: int | None
    composite: bool
    end: int
    sex_position: int
    is_donor: bool  # it follows "//"
    composition: Composition | None = None  # None if it is indeterminate: ranges, "cp" and "inc"


@dataclass(frozen=True)
class Karyotype:
    """A parsed ISCN string.

    Attributes
    ----------
    text : str
        The normalised string, with ASCII hyphens and only the spaces that ISCN requires.
    lines : tuple of Line
        The cell lines, in written order.
    molecular_result : str
        An appended result such as "ish ..." or "arr ...", which is not parsed. `text` includes it.
    """

    text: str
    lines: tuple[Line, ...]
    molecular_result: str = ""

    def __str__(self) -> str:
        return self.text


def get_nearest_ploidy(total: int) -> int:
    """Return the ploidy by ISCN's ranges: haploid up to a `total` of 34, diploid to 57, triploid to 80, and so on."""
    return max(1, round(total / HAPLOID_COUNT))


def format_count(count: int, noun: str) -> str:
    """Return a phrase such as "1 cell" or "2 cells"."""
    return f"{count} {noun}{'s' * (count != 1)}"
