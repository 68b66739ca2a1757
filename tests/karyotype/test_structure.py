"""Decoding of fabricated band mapper evidence, in one cell and over a case."""

from dataclasses import replace

import numpy as np
import pytest

from structip_web.karyotype import find_rearrangements, parse_iscn
from structip_web.karyotype.classes import CLASSES
from structip_web.karyotype.rearrangements import parse_rearrangement
from structip_web.karyotype.structure.evidence import BREAKPOINTS_SHAPE, decode_breakpoints, encode_breakpoints
from structip_web.karyotype.structure.genome import BIN_COUNTS, BIN_STARTS, BIN_TOTAL
from structip_web.karyotype.structure.kinds import ABNORMAL_KIND_COUNT, LOCATED_KIND_COUNT, Kind
from structip_web.karyotype.vision.band_mapping import is_second_arm_drawn_on_top
from structip_web.karyotype.vision.crossings import mark_exchanged_arms
from structip_web.karyotype.vision.selection import _find_plausible_rows
from tests.support.cells import MALE_LABELS, compute_scores, make_bar_cell
from tests.support.structure import plant_evidence, plant_rearrangement

NORMAL_CELL = make_bar_cell()
PHILADELPHIA = "t(9;22)(q34;q11.2)"
NINE, TWENTY_TWO, FIVE = (MALE_LABELS.index(label) for label in ("9", "22", "5"))


def get_review_indices(cell):
    return [index for index, chromosome in enumerate(cell.chromosomes) if chromosome.needs_review]


def get_names(cells):
    return [rearrangement.iscn for rearrangement in find_rearrangements(cells)]


def test_genome_bins_match_stored_evidence():
    assert (BIN_TOTAL, BIN_COUNTS[0], BIN_STARTS[-1]) == (455, 38, 446)


def test_normal_cell_needs_no_review():
    assert (NORMAL_CELL.iscn, get_review_indices(NORMAL_CELL), get_names([NORMAL_CELL])) == ("46,XY", [], [])
    assert max(chromosome.abnormal_probability for chromosome in NORMAL_CELL.chromosomes) < 0.001


@pytest.mark.parametrize(
    ("label", "kind", "breakpoints", "expected"),
    [
        ("5", Kind.DELETION, ["5q13", "5q33"], "del(5)(q13q33)"),
        ("5", Kind.DELETION, ["5pter", "5p14"], "del(5)(p14)"),
        ("7", Kind.DELETION, ["7q22", "7qter"], "del(7)(q22)"),
        ("1", Kind.DUPLICATION, ["1q21", "1q32"], "dup(1)(q21q32)"),
        ("3", Kind.INVERSION, ["3p21", "3q26"], "inv(3)(p21q26)"),
        ("19", Kind.TRANSLOCATION, ["19p13", "1q31"], "der(19)t(1;19)(q31;p13)"),
        ("19", Kind.TRANSLOCATION, ["19p13", None], "add(19)(p13)"),
        ("2", Kind.INSERTION, ["2p16", "5q14", "5q31"], "der(2)ins(2;5)(p16;q14q31)"),
        ("17", Kind.ISOCHROMOSOME, ["17q22", "17q22"], "i(17)(q10)"),
        ("15", Kind.DICENTRIC, ["15q21", "15q21"], "idic(15)(q21)"),
    ],
)
def test_each_kind_is_named_with_its_bands(label, kind, breakpoints, expected):
    index = MALE_LABELS.index(label)
    cell = plant_evidence(NORMAL_CELL, index, kind, breakpoints)
    assert (cell.iscn, get_review_indices(cell)) == (f"46,XY,?{expected}", [index])
    assert cell.chromosomes[index].segments == parse_rearrangement(expected).products[0].segments
    assert cell.chromosomes[index].abnormal_probability > 0.9


def test_robertsonian_fusion_replaces_two_chromosomes():
    labels = list(MALE_LABELS)
    labels.remove("14")
    cell = plant_rearrangement(make_bar_cell(labels), "der(13;14)(q10;q10)", [labels.index("13")])
    assert cell.iscn == "45,XY,?der(13;14)(q10;q10)"


def test_sex_chromosome_is_written_first_and_keeps_its_product():
    x_index = MALE_LABELS.index("X")
    cell = plant_rearrangement(NORMAL_CELL, "t(X;5)(q21;q31)", [x_index, FIVE])
    assert cell.chromosomes[FIVE].rearrangement.iscn == "t(X;5)(q21;q31)"
    assert [cell.chromosomes[index].product.name for index in (x_index, FIVE)] == ["der(X)", "der(5)"]


def test_reciprocal_products_support_each_other():
    alone = plant_rearrangement(NORMAL_CELL, PHILADELPHIA, [NINE], log_ratio=2)
    both = plant_rearrangement(NORMAL_CELL, PHILADELPHIA, [NINE, TWENTY_TWO], log_ratio=2)
    assert (alone.iscn, both.iscn) == ("46,XY", f"46,XY,?{PHILADELPHIA}")


def test_reciprocal_products_that_each_look_normal_are_suggested_together():
    cell = plant_rearrangement(NORMAL_CELL, PHILADELPHIA, [NINE, TWENTY_TWO], log_ratio=-1)
    assert cell.iscn == f"46,XY,?{PHILADELPHIA}"


def test_reciprocal_partner_corrects_a_label_that_implies_a_gain_and_a_loss():
    predictions = list(MALE_LABELS)
    predictions[NINE] = "10"
    alone = plant_rearrangement(make_bar_cell(predictions), PHILADELPHIA, [NINE], log_ratio=-2)
    both = plant_rearrangement(alone, PHILADELPHIA, [NINE, TWENTY_TWO], log_ratio=-2)
    assert (alone.iscn, both.iscn) == ("46,XY,-9,+10", f"46,XY,?{PHILADELPHIA}")
    assert (get_names([both]), both.chromosomes[NINE].flagged) == ([PHILADELPHIA], True)
    locked = both.with_labels({NINE: "10"})
    assert (locked.iscn, get_names([locked]), get_review_indices(locked)) == ("46,XY,-9,+10", [], [])


def test_products_that_each_have_the_label_of_the_other_are_relabelled():
    predictions = list(MALE_LABELS)
    predictions[NINE], predictions[FIVE] = "5", "9"
    cell = plant_rearrangement(make_bar_cell(predictions), "t(5;9)(q13;q13)", [FIVE, NINE], log_ratio=1)
    assert cell.iscn == "46,XY,?t(5;9)(q13;q13)"
    assert [cell.chromosomes[index].product.name for index in (FIVE, NINE)] == ["der(5)", "der(9)"]


@pytest.mark.parametrize(
    ("deleted_span", "expected"), [(["5q14", "5q31"], "46,XY,?ins(9;5)(q22;q14q31)"), (["5p15", "5p13"], "46,XY")]
)
def test_insertion_and_deletion_of_one_segment_support_each_other(deleted_span, expected):
    cell = plant_evidence(NORMAL_CELL, NINE, Kind.INSERTION, ["9q22", "5q14", "5q31"], log_ratio=2)
    assert plant_evidence(cell, FIVE, Kind.DELETION, deleted_span, log_ratio=2).iscn == expected


def test_balanced_insertion_is_pooled_and_completed():
    iscn = "ins(9;5)(q22;q14q31)"
    weak = plant_evidence(NORMAL_CELL, FIVE, Kind.DELETION, ["5q14", "5q31"], log_ratio=1)
    cell = plant_evidence(weak, NINE, Kind.INSERTION, ["9q22", "5q14", "5q31"], log_ratio=2)
    (found,) = find_rearrangements([cell, NORMAL_CELL, cell])
    assert (found.iscn, found.cell_indices, found.product_indices[0]) == (iscn, (0, 2), (NINE, FIVE))
    confirmed = weak.with_rearrangement(f"der(9){iscn}", [NINE])
    assert str(confirmed.chromosomes[FIVE].rearrangement) == f"?der(5){iscn}"


def test_exchange_between_crossing_chromosomes_is_an_outline_fault():
    def solve_cell(second_axis, donor):
        cell = plant_rearrangement(NORMAL_CELL, PHILADELPHIA, [NINE], log_ratio=2)
        findings = list(plant_evidence(cell, TWENTY_TWO, Kind.TRANSLOCATION, ["22q11.2", donor], log_ratio=2).findings)
        for index, axis in ((NINE, ((0, -40), (0, 0), (0, 40))), (TWENTY_TWO, second_axis)):
            findings[index] = findings[index].model_copy(update={"axis": axis})
        cell = replace(cell, findings=tuple(mark_exchanged_arms(findings)))
        return cell.iscn, [each.warning for each in cell.chromosomes].count("outline")

    crossing_axis, parallel_axis = ((-20, 0), (20, 0)), ((14, -20), (14, 20))
    assert solve_cell(crossing_axis, "9q34") == ("46,XY", 2)
    assert solve_cell(crossing_axis, "5q31") == ("46,XY", 0)
    assert solve_cell(parallel_axis, "9q34") == (f"46,XY,?{PHILADELPHIA}", 0)


def test_two_outlines_of_one_derivative_are_not_an_exchange():
    findings = plant_rearrangement(NORMAL_CELL, PHILADELPHIA, [NINE, TWENTY_TWO]).findings
    derivative = findings[NINE]
    outlines = [derivative, derivative.model_copy(update={"structure": findings[TWENTY_TWO].structure})]
    assert mark_exchanged_arms(outlines) == outlines


def test_second_outline_of_a_fusion_is_dropped_although_it_has_the_other_class():
    labels = list(MALE_LABELS)
    labels.remove("14")
    index = labels.index("13")
    findings = plant_rearrangement(make_bar_cell(labels), "der(13;14)(q10;q10)", [index]).findings
    second_outline = findings[index].model_copy(update={"scores": compute_scores({"14": 0.5, None: 0.5})})
    assert _find_plausible_rows([*findings, second_outline]) == list(range(len(findings)))


def test_evidence_shared_with_the_homologue_counts_for_less():
    one = plant_rearrangement(NORMAL_CELL, "del(5)(q13q33)", [FIVE], log_ratio=10)
    both = plant_rearrangement(one, "del(5)(q13q33)", [FIVE + 1], log_ratio=10)
    assert both.chromosomes[FIVE].abnormal_probability < 0.3 < 0.7 < one.chromosomes[FIVE].abnormal_probability


@pytest.mark.parametrize(("misread_labels", "is_suggested"), [((), True), (("1", "2", "3", "4", "6", "7"), False)])
def test_overruled_class_counts_for_less_where_many_are_misread(misread_labels, is_suggested):
    predictions = ["8" if label in misread_labels else label for label in MALE_LABELS]
    predictions[FIVE] = "4"
    cell = plant_rearrangement(make_bar_cell(predictions), "del(5)(q13q33)", [FIVE], log_ratio=3.5)
    cell = cell.with_labels(dict(enumerate(MALE_LABELS)))
    assert cell.iscn == ("46,XY,?del(5)(q13q33)" if is_suggested else "46,XY")
    assert get_review_indices(cell) == [FIVE]


def test_weak_evidence_is_a_warning_until_it_is_rejected():
    cell = plant_rearrangement(NORMAL_CELL, "del(5)(q13q33)", [FIVE], log_ratio=4)
    assert (cell.iscn, cell.chromosomes[FIVE].warning, get_review_indices(cell)) == ("46,XY", "structure", [FIVE])
    assert get_review_indices(cell.with_labels({FIVE: "5"})) == [FIVE]
    assert get_review_indices(cell.with_normal([FIVE])) == []
    with pytest.raises(ValueError, match="no object 46"):
        cell.with_normal([46])


def test_cells_pool_only_if_their_breakpoints_agree():
    def plant(names):
        return [plant_rearrangement(NORMAL_CELL, name, [FIVE], log_ratio=2) for name in names]

    assert get_names(plant(["del(5)(q13q33)"])) == []
    assert get_names(plant(["del(5)(q13q33)"] * 3)) == ["del(5)(q13q33)"]
    assert get_names(plant(["del(5)(q13q33)", "del(5)(p14)", "del(5)(q21q23)"])) == []


def test_minor_clone_is_found_but_an_isolated_suggestion_is_outranked():
    clone = plant_rearrangement(NORMAL_CELL, PHILADELPHIA, [NINE, TWENTY_TWO], log_ratio=3)
    isolated = plant_rearrangement(NORMAL_CELL, "del(5)(q13q33)", [FIVE], log_ratio=10)
    (found,) = find_rearrangements([clone, isolated, clone, *[NORMAL_CELL] * 17])
    assert "?del(5)" in isolated.iscn
    assert (found.iscn, found.labels, found.cell_indices) == (PHILADELPHIA, ("9", "22"), (0, 2))


@pytest.mark.parametrize(("log_ratio", "expected_names"), [(1, []), (6, [PHILADELPHIA])])
def test_one_cell_among_several_needs_strong_evidence(log_ratio, expected_names):
    cell = plant_rearrangement(NORMAL_CELL, PHILADELPHIA, [NINE, TWENTY_TWO], log_ratio=log_ratio)
    assert get_names([cell]) == get_names([cell, cell, NORMAL_CELL]) == [PHILADELPHIA]
    assert get_names([cell, NORMAL_CELL, NORMAL_CELL]) == expected_names


@pytest.mark.parametrize("cell_count", [20, 200])
def test_weak_evidence_that_every_cell_shares_does_not_accumulate(cell_count):
    biased = plant_evidence(NORMAL_CELL, FIVE, Kind.INVERSION, log_ratio=3.6)
    assert find_rearrangements([biased] * cell_count) == []


def test_evidence_at_the_same_breakpoints_of_both_homologues_does_not_accumulate():
    one = plant_rearrangement(NORMAL_CELL, "del(5)(p14)", [FIVE], log_ratio=1)
    both = plant_rearrangement(one, "del(5)(p14)", [FIVE + 1], log_ratio=1)
    assert (get_names([one] * 10), get_names([both] * 10)) == (["del(5)(p14)"], [])


def test_confirmation_and_rejection_rerank_the_other_cells():
    weak = plant_rearrangement(NORMAL_CELL, "del(5)(q13q33)", [FIVE + 1], log_ratio=2)
    (found,) = find_rearrangements([NORMAL_CELL.with_rearrangement("del(5)(q13q33)", [FIVE]), weak, NORMAL_CELL])
    assert (found.probability, found.cell_indices, found.product_indices[1]) == (1, (0, 1), (FIVE + 1,))
    assert get_names([weak] * 3) != get_names([weak, *[weak.with_normal([FIVE + 1])] * 2]) == []


def test_confirming_one_derivative_suggests_its_partner():
    cell = plant_evidence(NORMAL_CELL, TWENTY_TWO, Kind.TRANSLOCATION, ["22q11.2", "9q34"], log_ratio=1)
    assert cell.iscn == "46,XY"
    confirmed = cell.with_rearrangement(f"der(9){PHILADELPHIA}", [NINE])
    assert str(confirmed.chromosomes[TWENTY_TWO].rearrangement) == f"?der(22){PHILADELPHIA}"


def test_ring_is_named_and_is_listed_for_a_case_if_it_recurs():
    cell = plant_evidence(make_bar_cell([*MALE_LABELS, "mar"]), 46, Kind.RING)
    assert (cell.iscn, get_names([cell])) == ("47,XY,+?r", ["r"])
    assert cell.chromosomes[46].abnormal_probability == 0.8
    assert (get_names([cell, NORMAL_CELL]), get_names([cell, NORMAL_CELL, cell])) == ([], ["r"])
    assert [get_names([cell] * count + [NORMAL_CELL] * (20 - count)) for count in (2, 3)] == [[], ["r"]]


@pytest.mark.parametrize("seed", range(25))
def test_any_evidence_gives_valid_iscn_and_disjoint_products(seed):
    rng, findings = np.random.default_rng(seed), list(NORMAL_CELL.findings)
    for index in rng.choice(len(findings), 8, replace=False):
        host, log_ratios = CLASSES.index(MALE_LABELS[index]), rng.normal(0, 8, ABNORMAL_KIND_COUNT)
        probabilities = rng.dirichlet(np.full(BIN_TOTAL, 0.01), BREAKPOINTS_SHAPE[:2])
        probabilities[range(LOCATED_KIND_COUNT), 0, BIN_STARTS[host] + rng.integers(BIN_COUNTS[host])] += 3
        probabilities /= probabilities.sum(2, keepdims=True)
        encoded = encode_breakpoints(probabilities, np.zeros(ABNORMAL_KIND_COUNT))
        assert np.abs(decode_breakpoints(encoded) - probabilities)[:, :2].max() < 0.15
        structure = findings[index].structure.model_copy(update={"log_ratios": log_ratios, "breakpoints": encoded})
        findings[index] = findings[index].model_copy(update={"structure": structure})
    cell = replace(NORMAL_CELL, findings=tuple(findings))

    parse_iscn(cell.iscn)
    indices = [index for each in find_rearrangements([cell, cell]) for index in each.product_indices[0]]
    assert len(indices) == len(set(indices))
    assert all(0 <= each.abnormal_probability <= 1 for each in cell.chromosomes)
    assert all(each.needs_review for each in cell.chromosomes if each.abnormal_probability > 0.1)


def test_suggestion_keeps_the_flag_of_a_label_that_the_prior_chose():
    predictions = list(MALE_LABELS)
    predictions[FIVE] = {"4": 0.7, "5": 0.3}
    chromosome = plant_rearrangement(make_bar_cell(predictions), "del(5)(q13q33)", [FIVE]).chromosomes[FIVE]
    assert (chromosome.product.name, chromosome.flagged) == ("del(5)", True)


@pytest.mark.parametrize("labels", [("13", "14"), ("1", "7"), ("X", "5"), ("X", "Y")])
@pytest.mark.parametrize("arms", ["pp", "pq", "qp", "qq"])
def test_fusion_is_oriented_as_its_ideogram(labels, arms):
    (product,) = parse_rearrangement("der({};{})({}10;{}10)".format(*labels, *arms)).products
    indices = [CLASSES.index(label) for label in labels]
    bins = [BIN_STARTS[i] + (arm == "q") * (BIN_COUNTS[i] - 1) for i, arm in zip(indices, arms, strict=True)]
    top_index = max(indices) if is_second_arm_drawn_on_top(*sorted(bins)) else min(indices)
    assert product.segments[0].label == CLASSES[top_index]
