"""Finds the parts of an ISCN string that the counts and rearrangements of the cells cannot confirm."""

import re
from collections.abc import Callable, Iterator

from structip_web.karyotype.classes import SEX_CHROMOSOMES
from structip_web.karyotype.iscn.case import CaseSummary
from structip_web.karyotype.iscn.syntax import Change, Karyotype, Line

UNCHECKED_PREFIX = "Not checked: "
UNCHECKED_REASON = "Only counts and recorded rearrangements are compared."
# These patterns are allowlists, so any other notation is reported as not checked.
_COMPARABLE_CHANGE = re.compile(r"[+-](\d+|[XY]|\d*mar)( ?c)?")
_COMPARABLE_SEX = re.compile(r"[XY]+c?")


def find_unchecked_parts(
    karyotype: Karyotype, summary: CaseSummary, is_recorded: Callable[[Change], bool]
) -> list[str]:
    """Return the text of each distinct part of `karyotype` that is not compared with the cells of `summary`."""
    parts = [
        part for line in karyotype.lines for part in _find_unchecked_line_parts(line, karyotype, summary, is_recorded)
    ]
    origin = re.match(r"[a-z]*", karyotype.text)
    if origin and origin[0] and (origin[0] != "mos" or len(karyotype.lines) == 1):
        parts.insert(0, origin[0])
    if summary.donor.uncertain_cells if summary.donor else any(line.is_donor for line in karyotype.lines):
        parts.append("which cells are the donor's")
    if karyotype.molecular_result:
        parts.append(karyotype.molecular_result)
    return list(dict.fromkeys(parts))


def _find_unchecked_line_parts(
    line: Line, karyotype: Karyotype, summary: CaseSummary, is_recorded: Callable[[Change], bool]
) -> Iterator[str]:
    sex_field = re.split(r"[,\[]", line.text)[1]
    if line.sex and not _COMPARABLE_SEX.fullmatch(sex_field):
        yield sex_field
    if line.reference and any(other.composite for other in karyotype.lines if other.position < line.position):
        yield f"{line.reference} after a composite"
    for change in line.changes:
        if is_recorded(change):
            if change.suffix or change.copies is None or re.search(r"\?(?<![(;]\?)| or ", change.text):
                yield change.text
        elif (
            not _COMPARABLE_CHANGE.fullmatch(change.text)
            or _is_cancelled(change, line)
            or (change.suffix and line.reference)
            or _is_unobserved_sex_loss(change, summary)
        ):
            yield change.text


def _is_cancelled(change: Change, line: Line) -> bool:
    """Return whether `line` has the opposite of `change`, as in +8,-8, which leaves the counts unchanged."""
    opposite = (change.chromosomes, -change.sign, change.suffix, change.kind)
    return not line.composite and any(
        (other.chromosomes, other.sign, other.suffix, other.kind) == opposite for other in line.changes
    )


def _is_unobserved_sex_loss(change: Change, summary: CaseSummary) -> bool:
    """Return whether `change` names a lost sex chromosome, and neither the study nor a line shows which was lost."""
    name = change.chromosomes[0]
    if summary.acquired_in or change.sign > 0 or name not in SEX_CHROMOSOMES:
        return False
    return len({line.counts.get(name, 0) for line in summary.lines}) == 1
