"""Checks the syntax of one structural operation: its numbers of chromosomes and of breakpoints."""

from lark import Token

from structip_web.karyotype.classes import CLASSES
from structip_web.karyotype.iscn.syntax import IscnError, Operation, format_count

# The number of chromosomes that an operation names, where that is fixed.
_CHROMOSOME_COUNTS = dict.fromkeys(("add", "del", "dup", "fis", "fra", "i", "idic", "inv", "qdp", "rec", "trp"), 1)
_CHROMOSOME_COUNTS |= {"dic": 2, "rob": 2, "trc": 3}
# The allowed total numbers of breakpoints of an operation.
_BREAKPOINT_COUNTS = {
    "add": (1,),
    "del": (1, 2),
    "dup": (1, 2),
    "i": (1,),
    "idic": (1,),
    "ins": (3, 4),
    "inv": (2,),
    "rob": (2,),
}


def parse_chromosome(token: Token) -> str:
    """Return the class that `token` names, without its "?" prefix or arm, or "?" if the class is unknown."""
    name = token.strip("?pq") or "?"
    if name != "?" and name not in CLASSES:
        raise IscnError(f"There is no chromosome {name}: use 1 to 22, X or Y", token.start_pos or 0)
    return name


def check_operation(operation: Operation) -> None:
    """Raise IscnError if `operation` has the wrong number of chromosomes or breakpoints."""
    name, classes, breakpoint_groups = operation.name, operation.labels, operation.breakpoints
    position = name.start_pos or 0
    if _CHROMOSOME_COUNTS.get(name, len(classes)) != len(classes):
        raise IscnError(
            f"{name} names {format_count(_CHROMOSOME_COUNTS[name], 'chromosome')}, not {len(classes)}", position
        )
    if name == "t" and len(classes) < 2:
        raise IscnError("A translocation names at least two chromosomes, as in t(9;22)", position)
    if not breakpoint_groups or breakpoint_groups[0][0].type == "DETAIL":
        return

    position = breakpoint_groups[0][0].start_pos or 0
    if len(breakpoint_groups) != len(classes):
        reason = f"{name} names {format_count(len(classes), 'chromosome')}, so it needs"
        raise IscnError(
            f"{reason} {format_count(len(classes), 'group')} of breakpoints, not {len(breakpoint_groups)}", position
        )
    breakpoints = [band for bands in breakpoint_groups for band in bands]
    is_uncertain = any("?" in band or band.type == "OR" for band in breakpoints)
    if name in _BREAKPOINT_COUNTS and not is_uncertain and len(breakpoints) not in _BREAKPOINT_COUNTS[name]:
        allowed_counts = " or ".join(map(str, _BREAKPOINT_COUNTS[name]))
        raise IscnError(f"The number of breakpoints in {name} is {allowed_counts}, not {len(breakpoints)}", position)
