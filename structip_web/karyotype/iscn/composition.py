"""Computes the chromosomes that a cell line describes, and checks their sum against its stated number."""

from collections import Counter
from collections.abc import Sequence

from structip_web.karyotype.classes import AUTOSOMES, MARKER, SEX_CHROMOSOMES
from structip_web.karyotype.iscn.syntax import Change, Composition, IscnError, Line, get_nearest_ploidy

# These operations fuse the named chromosomes into one. Any other operation preserves their number.
_FUSION_KINDS = {"der", "ider", "dic", "idic", "trc", "rob", "r"}
UNCOUNTED_KINDS = {"dmin", "ace"}


def compute_composition(line: Line, earlier_lines: Sequence[Line]) -> Composition | None:
    """Return the chromosomes of `line`, or None if they are indeterminate. `earlier_lines` must have theirs set."""
    parent = find_parent_line(line, earlier_lines).composition if line.reference else None
    if _is_indeterminate(line) or (line.reference and parent is None):
        return None
    total = line.total[0]
    if parent:
        intact = Counter({name: count * line.multiple for name, count in parent.intact.items()})
        bases = [Composition(parent.ploidy * line.multiple, intact, parent.altered * line.multiple)]
    else:
        # A line far from its ploidy should state it, as in 58<2n>, but published strings do not always.
        nearest_ploidy = get_nearest_ploidy(total)
        bases = [
            _build_base_composition(line, ploidy)
            for ploidy in ([line.ploidy] if line.ploidy else [nearest_ploidy, nearest_ploidy - 1, nearest_ploidy + 1])
        ]
    results = [_apply_changes(line, base) for base in bases if base.ploidy]
    for result in results:
        if result.total == total:
            _check_losses(line, result)
            return result
    raise IscnError(f"This line says {total} chromosomes, but describes {results[0].total}", line.position)


def _is_indeterminate(line: Line) -> bool:
    return (
        line.composite
        or line.total[0] != line.total[1]
        or any(
            change.kind == "inc" or (change.copies is None and change.kind not in UNCOUNTED_KINDS)
            for change in line.changes
        )
        # -t(9;22) in a sideline may mean that both products are lost, or that the clone never had them.
        or (
            bool(line.reference)
            and any(change.sign < 0 and len(get_product_classes(change)) > 1 for change in line.changes)
        )
    )


def find_parent_line(line: Line, earlier_lines: Sequence[Line]) -> Line:
    """Resolve `line.reference`.

    `idem` and `sl` mean the stemline, `sl2` the second stemline, `sdl` the last sideline and `sdl1` the first.
    """
    is_sideline = line.reference.startswith("sdl")
    candidates = [other for other in earlier_lines if bool(other.reference) == is_sideline]
    number = int(line.reference.lstrip("idemsl") or (len(candidates) if is_sideline else 1))
    if not 1 <= number <= len(candidates):
        raise IscnError(f"{line.reference} refers to an earlier line that is not there", line.position)
    return candidates[number - 1]


def _build_base_composition(line: Line, ploidy: int) -> Composition:
    sex = "?" * ploidy if line.sex == "U" else line.sex
    return Composition(ploidy, Counter(AUTOSOMES * ploidy) + Counter(sex), ())


def has_reduced_sex_field(line: Line) -> bool:
    """Return whether `line.sex` omits lost and altered sex chromosomes: true of 45,X,-Y, but not of 46,XXYc,-X."""
    return not (line.reference or line.constitutional_sex or line.sex == "U")


def _apply_changes(line: Line, base: Composition) -> Composition:
    intact, altered = base.intact.copy(), list(base.altered)
    # With no sex chromosome listed, -? stands for one whose kind is unknown.
    sex_labels = SEX_CHROMOSOMES if line.sex else (*SEX_CHROMOSOMES, "?")
    omitted_labels = sex_labels if has_reduced_sex_field(line) else ()
    for change in line.changes:
        for _ in range(0 if change.kind in UNCOUNTED_KINDS else change.copies or 0):
            if change.kind in ("whole", MARKER):
                name = change.chromosomes[0]
                intact[name] += 0 if change.sign < 0 and name in omitted_labels else change.sign
            elif change.sign < 0:
                for product in get_product_classes(change):
                    if product not in altered:
                        raise IscnError(f"{change.text} takes away what no earlier line has", change.position)
                    altered.remove(product)
            else:
                altered += get_product_classes(change)
                intact.subtract(name for name in _get_sources(change) if not change.sign and name not in omitted_labels)
    return Composition(base.ploidy, intact, tuple(altered))


def _get_sources(change: Change) -> tuple[str, ...]:
    return tuple(name for name in change.chromosomes if name != "?") or ("?",)


def get_product_classes(change: Change) -> list[tuple[str, ...]]:
    """Return, for each product of the structural `change`, the classes that it derives from."""
    sources = _get_sources(change)
    return [sources] if change.kind in _FUSION_KINDS else [(name,) for name in sources]


def _check_losses(line: Line, result: Composition) -> None:
    losses = [change for change in line.changes if change.kind in ("whole", MARKER) and change.sign < 0]
    sex_losses = [change for change in losses if set(change.chromosomes) & set(SEX_CHROMOSOMES)]
    if sex_losses and has_reduced_sex_field(line) and len(line.sex) + len(sex_losses) > result.ploidy:
        raise IscnError("List only the sex chromosomes that remain, as in 45,X,-Y", sex_losses[0].position)
    for change in losses:
        name = change.chromosomes[0]
        if name != "?" and result.intact[name] < 0 and line.sex != "U":
            raise IscnError(f"{change.text} takes away more than the line has", change.position)
