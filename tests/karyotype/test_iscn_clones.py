import random

import pytest

from structip_web.karyotype.iscn import check_against_counts, parse_iscn, summarise_case
from tests.karyotype.test_rearrangements import PHILADELPHIA, ROBERTSONIAN, make_labels, make_random_rearrangement

PH, DELETION, ISOCHROMOSOME = PHILADELPHIA, "del(5)(q13q33)", "i(17)(q10)"


def make_case(*groups):
    """Return the keyword arguments for cells given as (cell count, label changes, *rearrangements)."""
    cells = [(make_labels(changes), terms) for count, changes, *terms in groups for _ in range(count)]
    return {"cells": [labels for labels, _ in cells], "rearrangements": [terms for _, terms in cells]}


@pytest.mark.parametrize(
    ("groups", "acquired_in", "expected_iscn", "expected_findings"),
    [
        ([(5, "-14", ROBERTSONIAN)], None, f"45,XY,{ROBERTSONIAN}", []),
        ([(2, "", PH), (18, "")], "46,XY", f"46,XY,{PH}[2]/46,XY[18]", []),
        ([(1, "", PH), (19, "")], "46,XY", "46,XY[20]", [f"{PH} in 1 cell"]),
        ([(1, "", PH), (1, "", DELETION), (5, "")], None, "46,XY", [f"{DELETION} in 1 cell", f"{PH} in 1 cell"]),
        ([(9, "", PH), (1, "")], None, f"46,XY,{PH}", [f"without {PH} in 1 cell"]),
        (
            [(2, "+8", PH, ISOCHROMOSOME), (9, "+8", PH), (3, "", PH), (4, "", DELETION), (2, "")],
            "46,XY",
            f"46,XY,{PH}[3]/47,sl,+8[9]/47,sdl1,{ISOCHROMOSOME}[2]/46,XY,{DELETION}[4]/46,XY[2]",
            [],
        ),
        (  # a supernumerary derivative does not make a single +22 clonal
            [(5, "", PH), (1, "+22", PH), (1, "+22", PH, f"der(22){PH}")],
            "46,XY",
            f"46,XY,{PH}[7]",
            ["+22 in 1 cell", f"+der(22){PH} in 1 cell"],
        ),
        ([(3, "", PH), (5, "+X -Y")], "46,XY", f"46,XY,{PH}[3]//46,XX[5]", []),
        ([(6, "", PH), (3, "", f"?{PH}")], "46,XY", f"46,XY,{PH}[6]", []),
        ([(6, ""), (3, "-14", f"?{ROBERTSONIAN}")], None, "46,XY", []),
        ([(4, "-14", f"?{ROBERTSONIAN}")], None, f"45,XY,?{ROBERTSONIAN}", []),
    ],
)
def test_case_string_is_derived_from_rearrangements(groups, acquired_in, expected_iscn, expected_findings):
    summary = summarise_case(acquired_in=acquired_in, **make_case(*groups))
    assert (summary.iscn, list(map(str, summary.non_clonal))) == (expected_iscn, expected_findings)
    assert summary.provisional == ("?" in expected_iscn)


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (f"46,XY,{PH}[3]/47,XY,+8,{PH}[9]/46,XY[8]", None),
        (f"46,XY,{PH}[3]/47,idem,+8[9]/46,XY[8]", None),
        ("46,XY,t(9;22)(q34;q11)[3]/47,XY,+8,t(9;22)[9]/46,XY[8]", None),
        (f"46~47,XY,+8[9],{PH}[12][cp12]/46,XY[8]", None),
        (f"46~47,XY,+8[9],{PH}[11][cp12]/46,XY[8]", "is in 12 cells"),
        (f"46,XY,{PH}[11]/47,sl,+8[9]", "stands for 11 cells, but the counts give 3"),
        ("47,XY,+8[9]/46,XY[11]", f"The string leaves out 46,XY,{PH}"),
        ("46,XY,t(9;22)(q22;q13)[3]/47,sl,+8[9]/46,XY[8]", f"The string leaves out 46,XY,{PH}"),
        (f"46,XY,{DELETION},{PH}[3]/47,sl,+8[9]/46,XY[8]", f"Not checked: {DELETION}."),
        (f"46,XY,{PH}mat[3]/47,sl,+8[9]/46,XY[8]", f"Not checked: {PH}mat."),
        (f"46,XY,{PH}×2[3]/47,XY,+8,{PH}[9]/46,XY[8]", "No cell fits"),
    ],
)
def test_edited_string_is_compared_with_rearrangements(text, expected_message):
    messages = check_against_counts(text, acquired_in="46,XY", **make_case((3, "", PH), (9, "+8", PH), (8, "")))
    assert any(expected_message in message for message in messages) if expected_message else not messages, messages


def test_recorded_product_cannot_stand_for_a_marker():
    assert "No cell fits" in check_against_counts(f"46,XY,{PH}", **make_case((3, "-9 +mar", PH)))[0]


def test_suggestion_never_confirms_a_string():
    assert "Not checked" in check_against_counts(f"46,XY,{PH}", **make_case((3, "", f"?{PH}")))[-1]
    assert "Not checked" in check_against_counts("46,XY", **make_case((5, ""), (1, "", f"?{PH}")))[-1]


@pytest.mark.parametrize("acquired_in", [None, "46,XY"])
def test_automatic_string_is_valid_and_agrees_with_its_cells(acquired_in):
    rng = random.Random(0)
    for _ in range(60):
        groups, changes, terms, used_labels = [(rng.choice([0, 3]), "")], [], [], set()
        for _ in range(rng.randint(1, 3)):
            rearrangement = make_random_rearrangement(rng)
            if used_labels.isdisjoint(rearrangement.labels):
                used_labels.update(rearrangement.labels)
                for product in rearrangement.products:
                    changes += [f"+{product.label}", *(f"-{label}" for label in product.replaced_labels)]
                terms.append(rearrangement.iscn)
            changes += rng.choice([[], ["+8"]])
            groups.append((rng.randint(3, 6), " ".join(changes), *terms))
        case = make_case(*groups)
        text = summarise_case(acquired_in=acquired_in, **case).iscn
        parse_iscn(text)
        assert check_against_counts(text, acquired_in=acquired_in, **case) == [], text
