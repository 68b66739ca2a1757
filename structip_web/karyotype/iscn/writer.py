"""Writes the counts and rearrangements of a cell or cell line as an ISCN string."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral

from structip_web.errors import InputError
from structip_web.karyotype.classes import AUTOSOMES, CLASSES, MARKER, SEX_CHROMOSOMES, Label
from structip_web.karyotype.iscn.composition import UNCOUNTED_KINDS, get_product_classes
from structip_web.karyotype.iscn.parser import MAX_CHROMOSOMES, parse_iscn
from structip_web.karyotype.iscn.syntax import COUNTED_LABELS, LISTING_RANK, Change, Composition, get_nearest_ploidy
from structip_web.karyotype.iscn.terms import format_term, get_listing_key, is_same_rearrangement, parse_term

# A key is a class, "mar", or a term such as "t(9;22)(q34;q11.2)". The count of a class includes the homologues that
# terms replace, and omits the products of supernumerary terms such as "+del(5)(q13)".
type Counts = Counter[str]
type CellLabels = Mapping[str, int] | Iterable[Label]  # the count of each class, or the label of each chromosome


def count_labels(cell: CellLabels) -> Counts:
    """Return the non-zero count of each class in `cell`. Raise InputError for an invalid label or count."""
    counts: Counts = Counter()
    for label, count in Counter(cell).items():
        if label is not None:
            if label not in COUNTED_LABELS:
                raise InputError(f'Label {label!r} is not a chromosome class. Use "1" to "22", "X", "Y" or "mar".')
            if not isinstance(count, Integral) or count < 0:
                raise InputError(f"A cell cannot have {count!r} of chromosome {label}.")
            counts[label] = int(count)
    if counts.total() > MAX_CHROMOSOMES:
        raise InputError(f"A cell may have at most {MAX_CHROMOSOMES} chromosomes, not {counts.total()}.")
    return +counts


def count_cell(cell: CellLabels, rearrangements: Iterable[str], constitution: Constitution | None) -> Counts:
    """Return the counts of `cell`, whose labels include the products of `rearrangements`."""
    counts = count_labels(cell)
    terms = [term for term in map(parse_term, sorted(rearrangements)) if term.iscn != MARKER or term.is_suggestion]
    if not terms:
        return counts
    ploidy = infer_ploidy(counts)
    if missing := Counter(label for term in terms for label in term.labels) - counts:
        raise InputError(f"The rearrangements need more chromosomes with the label {next(iter(missing))!r}.")
    for change in constitution.get_changes(ploidy) if constitution else ():  # the expected counts include these
        if matches := [term for term in terms if is_same_rearrangement(change, term.change)]:
            terms.remove(matches[0])
    for term in terms:
        counts.subtract(term.labels)
        counts.update(label for classes in term.products for label in classes)

    for term in sorted(terms, key=lambda term: not term.iscn.startswith("der")):
        is_gain = len(term.products) == 1 and term.change.kind not in UNCOUNTED_KINDS
        sources = Counter(term.products[0])
        if is_gain and constitution:
            is_gain = sources <= counts - constitution.compute_expected_counts(ploidy)
        elif is_gain:
            groups = [SEX_CHROMOSOMES if label in SEX_CHROMOSOMES else (label,) for label in sources]
            is_gain = all(sum(counts[name] - sources[name] for name in group) >= ploidy for group in groups)
        if is_gain:
            counts.subtract(sources)
        counts["+" * is_gain + "?" * term.is_suggestion + term.iscn] += 1
    return +counts


def get_terms(counts: Counts) -> Counts:
    """Return the entries of `counts` that are terms."""
    return Counter({key: count for key, count in counts.items() if key not in COUNTED_LABELS and count > 0})


def get_label_counts(counts: Counts) -> Counts:
    """Return the number of chromosomes under each label, with the products of terms. Acentric fragments are omitted."""
    label_counts = Counter({name: counts[name] for name in COUNTED_LABELS})
    for term in map(parse_term, get_terms(counts).elements()):
        if term.change.kind not in UNCOUNTED_KINDS:
            label_counts.subtract(term.replaced_labels)
            label_counts.update(term.labels)
    return +label_counts


def has_suggestion(counts: Counts) -> bool:
    return any(parse_term(text).is_suggestion for text in get_terms(counts))


def get_listing_rank(key: str) -> int:
    """Return the rank of a class or a term in ISCN's order of chromosomes."""
    return LISTING_RANK[key] if key in LISTING_RANK else get_listing_key(parse_term(key).change)[0]


def count_chromosomes(counts: Counts) -> int:
    return sum(count * (1 if key in COUNTED_LABELS else parse_term(key).total_change) for key, count in counts.items())


def infer_ploidy(counts: Counts) -> int:
    """Return the nearest ploidy. A cell that lacks an autosome entirely is incomplete, and so not near-haploid."""
    return max(get_nearest_ploidy(count_chromosomes(counts)), 1 if all(counts[name] for name in AUTOSOMES) else 2)


def get_euploid_counts(ploidy: int, is_male: bool) -> Counts:
    """Return the counts of a euploid cell. ISCN describes male cells relative to X, XY, XXY, XXYY and so on."""
    y_count = ploidy // 2 if is_male else 0
    return Counter(AUTOSOMES * ploidy + ("X",) * (ploidy - y_count) + ("Y",) * y_count)


@dataclass(frozen=True)
class Constitution:
    """The constitutional karyotype, relative to which acquired changes are written."""

    composition: Composition
    changes: tuple[Change, ...]

    @classmethod
    def parse(cls, text: str, *, strict: bool = False) -> Constitution:
        """Parse `text`. `strict` is off by default, because a stored case must open under later rules."""
        line, *other_lines = parse_iscn(text, strict=strict).lines
        if other_lines or not line.composition or line.composition.intact["?"]:
            raise InputError(f"The constitutional karyotype must be one fully known cell line, such as 46,XY: {text!r}")
        sex_aneuploidies = [
            change for change in line.changes if change.kind == "whole" and change.chromosomes[0] in SEX_CHROMOSOMES
        ]
        return cls(line.composition, tuple(change for change in line.changes if change not in sex_aneuploidies))

    def compute_expected_counts(self, ploidy: int) -> Counts:
        """Return the counts of a cell with no acquired change. An altered chromosome counts as its first class."""
        constitutional_counts = self.composition.intact + Counter(classes[0] for classes in self.composition.altered)
        is_male = constitutional_counts["Y"] > 0
        expected, euploid_counts = (
            get_euploid_counts(ploidy, is_male),
            get_euploid_counts(self.composition.ploidy, is_male),
        )
        return +Counter(
            {
                name: expected[name]
                + (constitutional_counts[name] - euploid_counts[name]) * self.get_copy_multiplier(ploidy)
                for name in COUNTED_LABELS
            }
        )

    def get_changes(self, ploidy: int) -> tuple[Change, ...]:
        return self.changes * self.get_copy_multiplier(ploidy)

    def get_copy_multiplier(self, ploidy: int) -> int:
        return ploidy // self.composition.ploidy


def cell_iscn(labels: CellLabels, acquired_in: str | None = None, *, rearrangements: Iterable[str] = ()) -> str:
    """Write the ISCN string of one cell.

    Parameters
    ----------
    labels : iterable of str or None, or mapping of str to int
        The label of each chromosome, or the count of each class. The classes are "1" to "22", "X", "Y" and "mar".
        The label None is ignored.
    acquired_in : str, optional
        For a study of acquired changes, the constitutional karyotype, such as "46,XY".
    rearrangements : iterable of str, optional
        The cell's rearrangements, such as "t(9;22)(q34;q11.2)", with a leading "?" for a suggestion. `labels` includes
        each product, in the first class that it replaces.

    Returns
    -------
    str
        A string such as "47,XY,+21", or "" for a cell with no chromosomes.

    Raises
    ------
    ValueError
        If a label or count is invalid, or if `acquired_in` is not one fully known cell line.
    """
    constitution = Constitution.parse(acquired_in, strict=True) if acquired_in else None
    counts = count_cell(labels, rearrangements, constitution)
    return format_counts(counts, infer_ploidy(counts), constitution) if counts else ""


def format_counts(counts: Counts, ploidy: int, constitution: Constitution | None) -> str:
    """Return the ISCN string of `counts`, relative to `constitution` if the changes are acquired."""
    terms = get_terms(counts)
    replaced = Counter(label for text in terms.elements() for label in parse_term(text).replaced_labels)
    entries = [(get_listing_key(parse_term(text).change), format_term(text, count)) for text, count in terms.items()]
    if constitution:
        expected = constitution.compute_expected_counts(ploidy)
        has_normal_sex_count = sum(expected[name] for name in SEX_CHROMOSOMES) == ploidy
        altered: Counts = Counter()
        for change in constitution.get_changes(ploidy):
            entries += _retain_constitutional_change(change, counts - replaced - altered, altered, expected)
        if has_normal_sex_count or not _format_sex_chromosomes(expected - altered):
            sex = _format_sex_chromosomes((expected & counts) - altered - replaced)
            expected |= Counter({name: altered[name] + replaced[name] for name in SEX_CHROMOSOMES})
        else:
            sex = _format_sex_chromosomes(expected - altered) + "c"
    else:  # constitutional sex aneuploidy takes no sign
        expected = Counter(AUTOSOMES * ploidy) + Counter({name: counts[name] for name in SEX_CHROMOSOMES})
        sex = _format_sex_chromosomes(counts - replaced)
        if not _format_sex_chromosomes(counts):
            sex = ",".join(["-X", *["-?"] * (ploidy - 1)])

    entries += [
        ((LISTING_RANK[name], 1, ""), format_change(name, counts[name] - expected[name])) for name in COUNTED_LABELS
    ]
    total = count_chromosomes(counts)
    modal_number = f"{total}" if get_nearest_ploidy(total) == ploidy else f"{total}<{ploidy}n>"
    return ",".join(filter(None, [modal_number, sex, *(text for _, text in sorted(entries))]))


def _retain_constitutional_change(
    change: Change, available: Counts, altered: Counts, expected: Counts
) -> list[tuple[tuple[int, int, str], str]]:
    """Return the sort key and text of each part of `change` whose product is among the `available` chromosomes.

    The retained products are added to `altered`. A lost product is written as the loss of the chromosomes that it
    replaced, so `expected` is updated.
    """
    products = get_product_classes(change) * (change.copies or 1) if change.chains or change.kind == "variant" else []
    retained_labels: list[str] = []
    for label, *other_labels in products:
        if available[label] > retained_labels.count(label) or label == "?":
            retained_labels.append(label)
        elif change.sign:
            expected[label] -= 1
        else:
            expected.update(other_labels)
    altered.update(retained_labels)
    text = _format_constitutional_change(change)
    if len(retained_labels) == len(products):
        return [(get_listing_key(change), text)]
    text = re.sub(r"×\d+", "", text)
    is_reciprocal = len(get_product_classes(change)) > 1
    return [
        ((LISTING_RANK[label], 2, "der"), f"der({label}){text}" if is_reciprocal else text) for label in retained_labels
    ]


def format_change(name: str, difference: int) -> str:
    """Format a gain or loss: "+21,+21", "-7", "+2mar", or "" if `difference` is 0."""
    sign, magnitude = "+" if difference > 0 else "-", abs(difference)
    return ",".join([sign + name] * magnitude) if name in CLASSES or magnitude < 2 else f"{sign}{magnitude}{name}"


def _format_sex_chromosomes(counts: Counts) -> str:
    return "".join(name * counts[name] for name in SEX_CHROMOSOMES)


def _format_constitutional_change(change: Change) -> str:
    """Append the suffix "c", unless an origin such as "mat" already marks `change` as constitutional."""
    return change.text if change.suffix else change.text + (" c" if change.text[-1].islower() else "c")
