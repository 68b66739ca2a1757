"""Derives the abnormal chromosomes that one ISCN rearrangement produces."""

from dataclasses import dataclass
from functools import lru_cache

from structip_web.karyotype.iscn.bands import extract_certain_bands, get_band_position
from structip_web.karyotype.iscn.syntax import IscnError, Operation
from structip_web.karyotype.iscn.terms import Term, parse_term
from structip_web.karyotype.rearrangements.segments import (
    UNKNOWN,
    UNKNOWN_SEGMENT,
    Cut,
    Segment,
    find_cut,
    reverse_segments,
    slice_segments,
)

_OPPOSITE_ARM = {"p10": "q10", "q10": "p10"}
_FUSION_NAMES = ("der", "rob", "dic", "psu dic")
_MIRROR_NAMES = ("i", "idic", "psu idic", "ider")


@dataclass(frozen=True)
class Product:
    """One abnormal chromosome of a rearrangement.

    Attributes
    ----------
    name : str
        Its short name, such as "der(9)" or "del(5)".
    label : str
        The class under which it is displayed and counted, or "mar" if its origin is unknown.
    replaced_labels : tuple of str
        The classes of the normal chromosomes that it replaces, starting with `label`. It is empty for "mar".
    segments : tuple of Segment
        Its parts, from the p tip to the q tip.
    """

    name: str
    label: str
    replaced_labels: tuple[str, ...]
    segments: tuple[Segment, ...]


@dataclass(frozen=True)
class Rearrangement:
    """A rearrangement's normalised ISCN text, and its products in the order of that text."""

    iscn: str
    products: tuple[Product, ...]

    @property
    def labels(self) -> tuple[str, ...]:
        """The distinct classes that contribute material, in written order."""
        labels = [label for product in self.products for label in product.replaced_labels]
        labels += [segment.label for product in self.products for segment in product.segments]
        return tuple(dict.fromkeys(label for label in labels if label != UNKNOWN))


@lru_cache(maxsize=4096)
def parse_rearrangement(text: str) -> Rearrangement:
    """Parse one rearrangement in ISCN's short system.

    Parameters
    ----------
    text : str
        A rearrangement such as "t(9;22)(q34;q11.2)" or "mar". A leading "+" is dropped: the counts determine it.

    Returns
    -------
    Rearrangement
        Its normalised text and its products.

    Raises
    ------
    IscnError
        If `text` is not one rearrangement with known breakpoints. The error has a `reason` and a `position`.
    """
    term = parse_term(text)
    change = term.change
    if term.is_suggestion or change.suffix or change.copies != 1 or len(change.chains) > 1 or change.kind == "dmin":
        raise IscnError('Write one copy of one rearrangement, without "?", "or" or a suffix', 0)
    try:
        shapes = _derive_products(term)
    except IscnError as error:
        raise IscnError(error.reason, max(error.position - term.position_offset, 0)) from None
    products = zip(shapes, term.labels, term.products, strict=True)
    return Rearrangement(
        term.iscn,
        tuple(Product(name, label, classes, tuple(segments)) for (name, segments), label, classes in products),
    )


def _derive_products(term: Term) -> list[tuple[str, list[Segment]]]:
    """Return the name and segments of each product of `term`."""
    if not term.change.chains:
        return [(term.iscn, [UNKNOWN_SEGMENT])]
    head, *operations = term.change.chains[0]
    label = head.labels[0]
    if head.name in ("t", "ins") and len(head.labels) > 1:
        if set(head.labels) == {UNKNOWN}:
            raise _build_error(head, "Name a known chromosome, or write mar")
        return [
            (f"der({label})", _apply_operation(_get_normal_segments(label), label, head, index))
            for index, label in enumerate(head.labels)
            if label != UNKNOWN
        ]

    name, segments = term.iscn[: term.iscn.index(")") + 1], _get_normal_segments(label)
    if head.name in _FUSION_NAMES and len(head.labels) == 2:
        first_band, second_band = _get_single_bands(head)
        segments = _join_centric_parts(label, first_band, head.labels[1], second_band)
    elif head.name == "der":
        if not operations or head.breakpoints or len(head.labels) > 1:
            raise _build_error(head, "Write how the derivative arose, as in der(9)t(9;22)(q34;q11.2)")
    elif head.name not in _MIRROR_NAMES:
        operations.insert(0, head)
    for operation in operations:
        segments = _apply_operation(segments, label, operation)
    if head.name in _MIRROR_NAMES:
        (band,) = _get_single_bands(head)
        cut = _require_cut(segments, head, label, band)
        if _is_upper_part_retained(band):
            segments = slice_segments(segments, None, cut)
        else:
            segments = reverse_segments(slice_segments(segments, cut, None))
        segments += reverse_segments(segments)
    return [(name, segments)]


def _apply_operation(
    segments: list[Segment], centromere_label: str, operation: Operation, index: int | None = None
) -> list[Segment]:
    """Apply `operation` to `segments`, which are its chromosome `index`: by default, the first that they contain."""
    name, labels = operation.name, operation.labels
    if name == "r" and not operation.breakpoints:
        return [segment for label in labels for segment in _get_normal_segments(label)]
    groups = _get_band_groups(operation)
    if index is None:
        matches = [i for i, label in enumerate(labels) if find_cut(segments, label, groups[i][0])]
        index = matches[0] if matches else labels.index(centromere_label) if centromere_label in labels else 0
    label, bands = labels[index], groups[index]
    cuts = [_require_cut(segments, operation, label, band) for band in bands]

    match name, len(bands):
        case "t", _:
            single_bands = _get_single_bands(operation)
            if len(labels) == 2 and set(single_bands) <= _OPPOSITE_ARM.keys():
                # A whole-arm translocation names the arms of its first product.
                arms = [_OPPOSITE_ARM[band] for band in single_bands] if index else single_bands
                return _join_centric_parts(label, arms[index], labels[index - 1], arms[index - 1])
            donor, band = labels[index - 1], single_bands[index - 1]
            received = UNKNOWN_SEGMENT if donor == UNKNOWN else Segment(donor, band, f"{band[0]}ter")
            return _replace_tip(segments, centromere_label, cuts[0], [received])
        case "add" | "del", 1:
            return _replace_tip(segments, centromere_label, cuts[0], [UNKNOWN_SEGMENT] if name == "add" else [])
        case "del", 2:
            return _replace_interval(segments, cuts, [])
        case "inv", 2:
            return _replace_interval(segments, cuts, reverse_segments(slice_segments(segments, min(cuts), max(cuts))))
        case "dup", 1 | 2:
            if get_band_position(label, bands[0]) <= get_band_position(label, bands[-1]):
                return slice_segments(segments, None, max(cuts)) + slice_segments(segments, min(cuts), None)
            inverted = reverse_segments(slice_segments(segments, min(cuts), max(cuts)))
            return _replace_interval(segments, [max(cuts)], inverted)
        case "hsr", 1:
            return _replace_interval(segments, cuts, [UNKNOWN_SEGMENT])
        case "ins", 1 if index == 0 and len(labels) == 2 and (labels[1] == UNKNOWN or len(groups[1]) == 2):
            inserted = UNKNOWN_SEGMENT if labels[1] == UNKNOWN else Segment(labels[1], *groups[1])
            return _replace_interval(segments, cuts, [inserted])
        case "ins", 2 if index == 1:
            return _replace_interval(segments, cuts, [])
        case "ins", 3 if len(labels) == 1:
            segments = _replace_interval(segments, cuts[1:], [])
            cut = _require_cut(segments, operation, label, bands[0])
            return _replace_interval(segments, [cut], [Segment(label, *bands[1:])])
        case "r", 2 if len(labels) == 1:
            return slice_segments(segments, min(cuts), max(cuts))
    raise _build_error(operation, f"This form of {name} cannot be recorded on a chromosome. Use der, add or mar")


def _replace_tip(segments: list[Segment], centromere_label: str, cut: Cut, received: list[Segment]) -> list[Segment]:
    """Replace the part beyond `cut` by `received`, which runs from the breakpoint to the new tip."""
    centromere = find_cut(segments, centromere_label, "cen")
    is_upper_tip = cut[:2] < centromere[:2] if centromere and cut.band not in _OPPOSITE_ARM else cut.band[0] == "p"
    if is_upper_tip:
        return reverse_segments(received) + slice_segments(segments, cut, None)
    return slice_segments(segments, None, cut) + received


def _replace_interval(segments: list[Segment], cuts: list[Cut], replacement: list[Segment]) -> list[Segment]:
    return slice_segments(segments, None, min(cuts)) + replacement + slice_segments(segments, max(cuts), None)


def _join_centric_parts(first_label: str, first_band: str, second_label: str, second_band: str) -> list[Segment]:
    """Join the centric parts of two chromosomes. The first keeps its orientation."""
    second = Segment(second_label, second_band, "pter" if _is_upper_part_retained(second_band) else "qter")
    second = UNKNOWN_SEGMENT if second_label == UNKNOWN else second
    if first_label == UNKNOWN:
        return [UNKNOWN_SEGMENT, second]
    if _is_upper_part_retained(first_band):
        return [Segment(first_label, "pter", first_band), second]
    return [*reverse_segments([second]), Segment(first_label, first_band, "qter")]


def _is_upper_part_retained(band: str) -> bool:
    """Return whether the centric part of a break at `band` has pter. The bands p10 and q10 name the retained arm."""
    return (band[0] == "q") != (band in _OPPOSITE_ARM)


def _get_normal_segments(label: str) -> list[Segment]:
    return [UNKNOWN_SEGMENT if label == UNKNOWN else Segment(label)]


def _get_band_groups(operation: Operation) -> list[list[str]]:
    """Return the breakpoints in each chromosome of `operation`. A range resolves to its first band."""
    if not operation.breakpoints:
        raise _build_error(operation, f"Give the breakpoints of {operation.name}, as in t(9;22)(q34;q11.2)")
    groups = []
    for index, tokens in enumerate(operation.breakpoints):
        bands = []
        for token in tokens:
            if token.type != "BAND":
                raise IscnError("Give one band for each breakpoint, in the short system", token.start_pos or 0)
            certain_bands = [str(token)] if token.endswith("ter") else extract_certain_bands(token)
            if operation.labels[index] != UNKNOWN and not certain_bands:
                raise IscnError("Give at least the arm of each breakpoint, as in q?", token.start_pos or 0)
            bands.append(UNKNOWN if operation.labels[index] == UNKNOWN else certain_bands[0])
        groups.append(bands)
    return groups


def _get_single_bands(operation: Operation) -> list[str]:
    groups = _get_band_groups(operation)
    if len(groups) != len(operation.labels) or any(len(bands) != 1 for bands in groups):
        raise _build_error(operation, f"Give one breakpoint for each chromosome of {operation.name}")
    return [bands[0] for bands in groups]


def _require_cut(segments: list[Segment], operation: Operation, label: str, band: str) -> Cut:
    if cut := find_cut(segments, label, band):
        return cut
    raise _build_error(operation, f"The chromosome does not contain {label}{band} at this step")


def _build_error(operation: Operation, reason: str) -> IscnError:
    return IscnError(reason, operation.name.start_pos or 0)
