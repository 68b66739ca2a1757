"""Parses an ISCN string, and reports the cause and position of the first error."""

import re
from dataclasses import replace
from functools import cache
from math import prod

from lark import Lark, ParseTree, Token, Tree, UnexpectedInput, UnexpectedToken

from structip_web.karyotype.classes import MARKER, SEX_CHROMOSOMES
from structip_web.karyotype.iscn.composition import compute_composition
from structip_web.karyotype.iscn.operations import check_operation, parse_chromosome
from structip_web.karyotype.iscn.ordering import REORDERING_PASSES, apply_reorderings
from structip_web.karyotype.iscn.syntax import Change, IscnError, Karyotype, Line, Operation
from structip_web.karyotype.iscn.validation import validate_lines

MAX_TEXT_LENGTH = 4000
MAX_CHROMOSOMES = 400
# Replaces the typographic characters of word processors and PDFs. It is one-to-one, so positions are preserved.
_ASCII_TRANSLATION = str.maketrans(
    dict.fromkeys("‐‑‒–—―−﹣－", "-") | dict.fromkeys("∼˜～", "~") | dict.fromkeys("\u00ad\u200b\u2060\ufeff", " ")
)
_TERMINAL_DESCRIPTIONS = {
    "TOTAL": "the number of chromosomes",
    "SEX": "the sex chromosomes",
    "SIGN": "an abnormality, such as +21 or del(5)(q13)",
    "INTACT_CHROMOSOME": "a chromosome",
    "CHROMOSOME": "a chromosome",
    "BAND": "a band, such as q13",
    "RPAR": '")"',
    "SEMICOLON": '";"',
    "COMMA": '","',
    "LPAR": '"("',
    "CELLS": "a cell count, such as [20]",
}
_MOLECULAR_METHOD = r"(nuc\s*ish|ish|arr|seq|ogm|rsa)(?![a-z])"
_ERROR_HINTS = {
    r"(?<=X)[O0]": "A missing sex chromosome is not written: 45,X",
    _MOLECULAR_METHOD: "A molecular result follows the banded karyotype and a full stop, as in 46,XX.ish",
}


def parse_iscn(text: str, *, strict: bool = True) -> Karyotype:
    """Parse a karyotype in the short or detailed system of ISCN 2024.

    Parameters
    ----------
    text : str
        The string, of at most 4,000 characters. Typographic dashes and extra spaces are accepted.
    strict : bool, default True
        Whether to reject a string that is out of order or that cannot exist. Pass False to read a stored string.

    Returns
    -------
    Karyotype
        The normalised text and its cell lines.

    Raises
    ------
    IscnError
        At the first error in `text`. It is a ValueError with the attributes `reason` and `position`.
    """
    if len(text) > MAX_TEXT_LENGTH:
        raise IscnError(f"A karyotype may have at most {MAX_TEXT_LENGTH} characters", MAX_TEXT_LENGTH)
    separator = re.search(rf"\.\s*(?={_MOLECULAR_METHOD})", text)
    molecular_result = text[separator.end() :].strip() if separator else ""
    suffix = f".{molecular_result}" if separator else ""
    text = text[: separator.start() if separator else None].translate(_ASCII_TRANSLATION)
    lines = _parse_lines(text)
    if strict:
        validate_lines(lines)
        _check_order(text, lines, suffix)
    return Karyotype(_normalize_text(text) + suffix, lines, molecular_result)


def _parse_lines(text: str) -> tuple[Line, ...]:
    try:
        tree = _load_parser().parse(text)
    except UnexpectedInput as error:
        raise _convert_error(error, text) from None
    lines: list[Line] = []
    for node in _get_subtrees(tree):
        line = _parse_line(node, text)
        lines.append(replace(line, composition=compute_composition(line, lines)))
    return tuple(lines)


def _check_order(text: str, lines: tuple[Line, ...], suffix: str) -> None:
    """Raise IscnError at the first ordering error. Its reason ends with the reordered `text` and `suffix`."""
    errors = [error for find_reorderings in REORDERING_PASSES for error in find_reorderings(lines)]
    if not errors:
        return
    first_error = min(errors, key=lambda error: error.position)
    try:
        for find_reorderings in REORDERING_PASSES:
            text = apply_reorderings(text, list(find_reorderings(lines)))
            lines = _parse_lines(text)
    except IscnError:  # moving a line can change what idem refers to
        raise IscnError(first_error.reason, first_error.position) from None
    raise IscnError(f"{first_error.reason}. Write {_normalize_text(text)}{suffix}", first_error.position)


@cache
def _load_parser() -> Lark:
    return Lark.open("grammar.lark", rel_to=__file__, parser="lalr", propagate_positions=True)


def _convert_error(error: UnexpectedInput, text: str) -> IscnError:
    is_end_of_input = isinstance(error, UnexpectedToken) and error.token.type == "$END"
    position = len(text.rstrip()) if is_end_of_input else error.pos_in_stream or 0
    for pattern, hint in _ERROR_HINTS.items():
        if re.compile(pattern).match(text, position):
            return IscnError(hint, position)
    accepted = error.interactive_parser.accepts()
    expected = dict.fromkeys(description for name, description in _TERMINAL_DESCRIPTIONS.items() if name in accepted)
    message = "The string ends too soon" if is_end_of_input else f"Cannot read {text[position : position + 12]!r}"
    return IscnError(f"{message}: expected {' or '.join(expected)}" if expected else message, position)


def _normalize_text(text: str) -> str:
    """Normalise symbols and spaces. ISCN has a space only around "or", after a leading word, and between words."""
    text = re.sub(r"x(?=\d)", "×", "".join(text.split()).replace("->", "→"))
    text = re.sub(r"^(mos|chi|end)|psu|(dic|trc)(?=r\()|mar(?=[a-z])(?!or)", r"\g<0> ", text)
    return text.replace("or", " or ")


def _get_subtrees(node: ParseTree) -> list[ParseTree]:
    return [child for child in node.children if isinstance(child, Tree)]


def _get_tokens(node: ParseTree, *token_types: str) -> list[Token]:
    return [child for child in node.children if isinstance(child, Token) and child.type in token_types]


def _get_token_text(node: ParseTree, token_type: str) -> str:
    return "".join(_get_tokens(node, token_type))


def _parse_integers(text: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", text)]


def _parse_line(node: ParseTree, text: str) -> Line:
    position, parts = node.meta.start_pos, _get_subtrees(node)
    total = _parse_integers(_get_token_text(node, "TOTAL"))
    if not 0 < total[0] <= total[-1] <= MAX_CHROMOSOMES:
        raise IscnError(f"Give a number of chromosomes from 1 to {MAX_CHROMOSOMES}, or a rising range", position)
    cell_count_tokens = [token for part in parts for token in _get_tokens(part, "CELLS")]
    cells = cell_count_tokens.pop() if _get_tokens(parts[-1], "CELLS") else ""
    if cell_count_tokens and "cp" not in cells:  # only a composite counts the cells of each abnormality
        raise IscnError("The cell count comes once, at the end of its line", cell_count_tokens[0].start_pos or 0)

    head = _get_subtrees(parts[0])[0]
    changes = tuple(_parse_part(part, text, cell_count_tokens) for part in parts[head.data != "change" :])
    sex = _get_token_text(head, "SEX")
    if head.data == "change" and not set(changes[0].chromosomes) & set(SEX_CHROMOSOMES):
        raise IscnError("The sex chromosomes follow the number, as in 46,XX", head.meta.start_pos)
    return Line(
        text=_normalize_text(text[position : node.meta.end_pos]),
        position=position,
        total=(total[0], total[-1]),
        ploidy=next(iter(_parse_integers(_get_token_text(node, "PLOIDY"))), None),
        sex=sex,
        constitutional_sex=bool(sex and _get_token_text(head, "SUFFIX")),
        reference=_get_token_text(head, "REFERENCE"),
        multiple=_parse_integers(_get_token_text(head, "TIMES") or "1")[0] if head.data == "reference" else 1,
        changes=changes,
        cells=_parse_integers(cells)[0] if cells else None,
        composite="cp" in cells,
        end=node.meta.end_pos,
        sex_position=head.meta.start_pos,
        is_donor="//" in text[:position],
    )


def _parse_part(part: ParseTree, text: str, cell_count_tokens: list[Token]) -> Change:
    """Parse one abnormality. `cell_count_tokens` holds the cell counts of its line's abnormalities."""
    alternatives = _get_subtrees(part)
    if alternatives[0].data != "change":
        raise IscnError("The sex chromosomes, or idem, come once, straight after the number", part.meta.start_pos)
    changes = [_parse_change(alternative) for alternative in alternatives]
    position, end = changes[0].position, alternatives[-1].meta.end_pos
    own_tokens = [token for token in cell_count_tokens if position < (token.start_pos or 0) < part.meta.end_pos]
    return replace(
        changes[0],
        text=_normalize_text(text[position:end]),
        cells=_parse_integers(own_tokens[0])[0] if own_tokens else None,
        end=(own_tokens[-1].end_pos or end) if own_tokens else end,
        chains=tuple(chain for change in changes for chain in change.chains),
    )


def _parse_change(node: ParseTree) -> Change:
    position = node.meta.start_pos
    sign = {"+": 1, "-": -1, "": 0}[_get_token_text(node, "SIGN")]
    multipliers = [_get_token_text(node, "TIMES").lstrip("×x ") or "1"]
    chromosomes: tuple[str, ...] = ()
    if chain := tuple(map(_parse_operation, _get_subtrees(node))):
        kind, chromosomes = _check_chain(chain), chain[0].labels
    elif fragment := re.match(r"([^a-z]*)([a-z]+)", _get_token_text(node, "FRAGMENT")):
        multipliers.append(fragment[1] or "1")
        kind, chromosomes = MARKER if fragment[2] == "r" else fragment[2], (MARKER,)
        if kind == MARKER and not sign:
            raise IscnError(f"A marker or ring of unknown origin needs a plus sign: +{fragment[0]}", position)
    elif variants := _get_tokens(node, "VARIANT"):
        kind, chromosomes = "variant", (parse_chromosome(variants[0].update(value=re.split("[pqc]", variants[0])[0])),)
    elif sign:
        kind, chromosomes = "whole", (parse_chromosome(_get_tokens(node, "INTACT_CHROMOSOME", "UNCERTAIN")[-1]),)
    else:
        kind = "inc"
    copies = prod(map(int, multipliers)) if all(map(str.isdigit, multipliers)) else None
    if (copies or 0) > MAX_CHROMOSOMES and kind != "dmin":
        raise IscnError("That is more copies than a cell can hold", position)
    suffix = _get_token_text(node, "SUFFIX")
    return Change("", position, sign, kind, chromosomes, copies, suffix, chains=(chain,) if chain else ())


def _parse_operation(node: ParseTree) -> Operation:
    chromosomes = tuple(_get_tokens(node, "CHROMOSOME"))
    breakpoints = tuple(tuple(_get_tokens(group, "BAND", "OR", "DETAIL")) for group in _get_subtrees(node))
    return Operation(
        _get_tokens(node, "OPERATION")[0], tuple(map(parse_chromosome, chromosomes)), chromosomes, breakpoints
    )


def _check_chain(chain: tuple[Operation, ...]) -> str:
    """Check the syntax of each operation of `chain`, and return the kind that the first one determines."""
    kind = re.sub(r"(?<=c)\s*r$|psu\s*", "", chain[0].name)  # a psu dic or a dic r is a dic
    if chain[1:] and kind not in ("der", "ider", "rec", "dic", "idic", "trc", "i", "r", "rob"):
        raise IscnError(
            "Put a comma between abnormalities, or der before a chain of them", chain[1].name.start_pos or 0
        )
    for operation in chain:
        last_token = operation.chromosomes[-1]
        if kind != "rec" and last_token.endswith(("p", "q")):
            raise IscnError("Breakpoints have parentheses of their own, as in del(5)(q13)", last_token.start_pos or 0)
        check_operation(operation)
    return kind
