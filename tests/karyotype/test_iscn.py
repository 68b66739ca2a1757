import contextlib
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from structip_web.errors import InputError
from structip_web.karyotype.classes import AUTOSOMES
from structip_web.karyotype.iscn import (
    IscnError,
    case_iscn,
    cell_iscn,
    check_against_counts,
    parse_iscn,
    summarise_case,
)


def make_cells(count, sex="XX", changes="", ploidy=2):
    """Return `count` identical cells as lists of labels, as in make_cells(3, "XY", "+21 -7")."""
    labels = [*AUTOSOMES * ploidy, *sex]
    for change in changes.split():
        (labels.append if change[0] == "+" else labels.remove)(change[1:])
    return [labels] * count


@pytest.mark.parametrize(
    "text",
    [
        "49,XXXXY",
        "47,U,+13",
        "46,X,+mar",
        "46,X,r(X)(p22q26)",
        "46,t(X;Y)(q22;q11.23)",
        "45,X,dic(Y;13)(p11.3;p11.2)",
        "mos 45,X[7]/46,X,idic(Y)(q11.2)[23]",
        "chi 46,XY[21]/46,XX[9]",
        "//46,XY[20]",
        "46,XX[3]//47,XY,+8[17]",
        "45,XY,rob(14;22)(q10;q10)pat",
        "45,XY,psu dic(14;18)(q13;p11.2)",
        "45,XY,dic r(2;4)(p24q33;p15q31)",
        "47,XY,+der(22)t(11;22)(q23.3;q11.2)dmat",
        "46,XY,rec(5)dup(5p)inv(5)(p14q33)dpat",
        "46,XY,del(7)(pter→q22::q34→qter)",
        "46,XY,del(7)(:p15→qter)",
        "46,XX,r(13)(::p11.2→q32::)",
        "46,XX,t(4;8)(4pter→4q21::8q13→8qter;8pter→8q13::4q21→4qter)",
        "46,XX,der(3)(3pter→3q21::?)",
        "46,X,Yqh-,9qh+,14pstk+",
        "46,XY,upd(7)mat",
        "47,XX,+mar c[12]",
        "49,XY,+r1,+r2,+mar dn",
        "47~49,XY,+1~3mar,4~>30dmin[cp7]",
        "47,XY,+9 or +10",
        "46,XY,add(12)(p12 or p13),?inv(16)(p13.1q2?2)",
        "46,XY,del(11)(q13~14q23),tas(12;13)(q24.3;q34)[3]",
        "47,XX,+12[6]/48,sl,+18[4]/49,sdl,+19[2]/94,sl×2[2]",
        "46,XY,t(15;17)(q24;q21)[9]/46,idem,-t(15;17),i(17)(q10)[2]",
        "59<2n>,XY,+X,+4,+4,+5,+6,+8,+10,+14,+14,+17,+18,+21,+21[11]",
    ],
)
def test_valid_strings_round_trip(text):
    assert parse_iscn(text).text == text


@pytest.mark.parametrize(
    ("marked_text", "reason"),
    [
        ("^", "expected the number of chromosomes"),
        ("45,X^0", "not written"),
        ("46,^YX", "X is written before Y"),
        ("47,^+21", "sex chromosomes follow"),
        ("46,XX,^XY", "come once"),
        ("^46,XY,+18", "says 46 chromosomes, but describes 47"),
        ("^46,XY,der(13;14)(q10;q10)", "describes 45"),
        ("^46,XX,i(X)(q10)", "describes 47"),
        ("^47~45,XX", "rising range"),
        ("46,XY,^-Y", "that remain"),
        ("43,XY,^-7,-7,-7", "more than the line has"),
        ("47,XY,+^24", "no chromosome 24"),
        ("47,XY,^r", "needs a plus sign"),
        ("48,XY,+21,^+8", "comes before"),
        ("48,XY,+8^×2", "Cannot read"),
        ("46,XY,del(5)(^q41)", "no band q41"),
        ("46,XY,del(^5q)", "parentheses of their own"),
        ("46,XY,inv(9)(^p12)", "is 2, not 1"),
        ("46,XY,^t(9)(q34)", "at least two"),
        ("46,XY,^t(14;8)(q32;q24)", "chromosome 8 first"),
        ("46,XY,^del(5;7)(q13;q22)", "names 1 chromosome"),
        ("46,XY,t(8;14)(^q24)", "2 groups"),
        ("46,XY,del(5)(q13)^del(7)(q22)", "comma between"),
        ("46,XY,inv(9)(p12q13^", "ends too soon"),
        ("47,XY^[3],+8", "cell count comes once"),
        ("^47,idem,+8", "not there"),
        ("47,XY,+8[3]/46,idem,^-inv(9)[2]", "no earlier line"),
        ("^46,XY[9]/47,XY,+8[3]", "comes last"),
        ("^arr(X,Y)×1", "follows the banded karyotype"),
        (" " * 4000 + "^46,XY", "at most 4000"),
    ],
    ids=str.strip,
)
def test_error_has_reason_and_position(marked_text, reason):
    with pytest.raises(IscnError, match=reason) as error_info:
        parse_iscn(marked_text.replace("^", ""))
    assert pickle.loads(pickle.dumps(error_info.value)).position == marked_text.index("^")


def test_typographic_dashes_and_spaces_are_normalized():
    karyotype = parse_iscn("\ufeff45, XY,\u00a0del(5) (q13q33) x2, −7 [12] / 45,X,–Y[3]\n")
    assert karyotype.text == "45,XY,del(5)(q13q33)×2,-7[12]/45,X,-Y[3]"
    assert [(line.sex, line.cells) for line in karyotype.lines] == [("XY", 12), ("X", 3)]


@settings(max_examples=150)
@given(st.integers(0, 90), st.integers(0, 3), st.text("0123456789XY,;()[]+-?~/pqrtcx×.<>n ²", max_size=3))
def test_mutated_string_normalizes_idempotently_or_raises_iscn_error(start, length, inserted):
    text = "47,X,-Y,+?8,der(9)t(9;22)(q34;q11.2)×2,9qh+,+mar1[4]/94<4n>,idem×2,2~5dmin[cp3]/46,XY[9]"
    text = text[:start] + inserted + text[start + length :]
    with contextlib.suppress(IscnError):
        normalized = parse_iscn(text).text
        assert parse_iscn(normalized).text == normalized


@pytest.mark.parametrize(
    ("cell", "acquired_in", "expected"),
    [
        (make_cells(1, "XY", "+21 -7 +mar +mar"), None, "48,XY,-7,+21,+2mar"),
        (make_cells(1, "XYY"), None, "47,XYY"),
        (make_cells(1, ""), None, "44,-X,-?"),
        (make_cells(1, "XXY", "-5", ploidy=3), None, "68,XXY,-5"),
        (make_cells(1, "X", "+21", ploidy=1), None, "24,X,+21"),
        (make_cells(1, "X", "-1", ploidy=1), None, "22<2n>,X,-1,-1," + ",".join(f"-{k}" for k in range(2, 23))),
        (make_cells(1, "Y"), "46,XY", "45,Y,-X"),
        (make_cells(1, "XX"), "46,XY", "46,X,+X,-Y"),
        (make_cells(1, "XXY", ploidy=4), "46,XY", "91,XXY,-Y"),
        (make_cells(1, "XXXY"), "47,XXY", "48,XXYc,+X"),
        (make_cells(1, "XY"), "47,XXY", "46,XXYc,-X"),
        (make_cells(1, "X", "+21"), "45,X", "46,Xc,+21"),
        (make_cells(1, "XX", "+8"), "47,XX,+21", "47,XX,+8,+21c,-21"),
        (make_cells(1, "XX", "+mar +8"), "47,XX,+mar", "48,XX,+8,+mar c"),
        (make_cells(1, "XX", "+8 -21"), "45,XX,der(14;21)(q10;q10)", "46,XX,+8,der(14;21)(q10;q10)c"),
        (make_cells(1, "XX", "+8"), "46,X,inv(X)(p21q26)mat", "47,X,inv(X)(p21q26)mat,+8"),
    ],
)
def test_cell_iscn_is_expected_and_parses(cell, acquired_in, expected):
    assert cell_iscn([*cell[0], None], acquired_in) == expected
    assert parse_iscn(expected).lines[0].composition.total == len(cell[0])


@pytest.mark.parametrize(
    ("case", "expected", "expected_non_clonal"),
    [
        (make_cells(18) + make_cells(2, "X"), "46,XX", ["-X in 2 cells"]),
        (make_cells(17) + make_cells(3, "X"), "45,X[3]/46,XX[17]", []),
        (make_cells(19) + make_cells(1, changes="+8"), "46,XX", ["+8 in 1 cell"]),
        (make_cells(18) + make_cells(2, changes="+8 -7"), "46,XX,-7,+8[2]/46,XX[18]", []),
        (make_cells(18) + make_cells(2, "XY"), "46,XX[18]/46,XY[2]", []),
        (make_cells(17, "XY") + make_cells(2) + make_cells(1, "XXY"), "46,XY[18]/46,XX[2]", ["+X in 1 cell"]),
        (make_cells(16, "XY") + make_cells(2) + make_cells(2, "X"), "46,XY[18]/46,XX[2]", ["-Y in 2 cells"]),
        (make_cells(18) + make_cells(1, "XY") + make_cells(1, "XXY"), "46,XX", ["-X in 1 cell", "+Y in 2 cells"]),
        (make_cells(18, "XXY") + make_cells(2), "47,XXY", ["-Y in 2 cells"]),
        (make_cells(18, changes="+13") + make_cells(2, changes="+13 -4"), "47,XX,+13", ["-4 in 2 cells"]),
        (make_cells(19, changes="+13") + make_cells(1), "47,XX,+13", ["-13 in 1 cell"]),
        (make_cells(19, changes="+13") + make_cells(1, changes="+13 +13"), "47,XX,+13", ["+13 in 1 cell"]),
        (make_cells(19, "X") + make_cells(1, "XY"), "45,X", ["+Y in 1 cell"]),
        (make_cells(19) + make_cells(1, "XXXX", ploidy=4), "46,XX", ["92,XXXX in 1 cell"]),
        (make_cells(18) + make_cells(2, "XXXX", ploidy=4), "92,XXXX[2]/46,XX[18]", []),
        (make_cells(5, changes="+21") + make_cells(5, "XXX"), "47,XXX[5]/47,XX,+21[5]", []),
        (make_cells(5, "X") + make_cells(5, "XXX"), "47,XXX[5]/45,X[5]", []),
        (
            make_cells(9, "X") + make_cells(9, changes="+21") + make_cells(1, "X", "+21"),
            "47,XX,+21[10]/45,X[9]",
            ["-X in 1 cell"],
        ),
        (
            make_cells(9) + make_cells(1, changes="+8 -1") + make_cells(1, changes="+8 -2"),
            "47,XX,+8[2]/46,XX[9]",
            ["-1 in 1 cell", "-2 in 1 cell"],
        ),
    ],
)
def test_clone_rule_separates_lines_from_non_clonal_findings(case, expected, expected_non_clonal):
    summary = summarise_case(case)
    assert (summary.iscn, [str(finding) for finding in summary.non_clonal]) == (expected, expected_non_clonal)
    assert not summary.provisional


def test_acquired_clones_are_sorted_from_stemline_to_normal_line():
    case = make_cells(1) + make_cells(9, changes="+12") + make_cells(5, changes="-7 +8") + make_cells(3, changes="-7")
    assert case_iscn(case, "46,XX") == "45,XX,-7[3]/46,XX,-7,+8[5]/47,XX,+12[9]/46,XX[1]"


@pytest.mark.parametrize(
    ("case", "acquired_in", "expected"),
    [
        (make_cells(15) + make_cells(5, "XY"), "46,XY", "46,XY[5]//46,XX[15]"),
        (make_cells(1) + make_cells(19, "XY"), "46,XX", "46,XX[1]//46,XY[19]"),
        (make_cells(20), "46,XY", "//46,XX[20]"),
        (make_cells(19) + make_cells(1, "X"), "46,XY", "//46,XX[20]"),
        (make_cells(1) + make_cells(19, "XY"), "46,XY", "46,XY[20]"),
        (make_cells(9) + make_cells(3, "XY", "+21"), "47,XY,+21", "47,XY,+21c[3]//46,XX[9]"),
        (
            make_cells(9) + make_cells(3, changes="-7") + make_cells(2, "XY", "+8") + make_cells(4, "XY"),
            "46,XY",
            "47,XY,+8[2]/46,XY[4]//45,XX,-7[3]/46,XX[9]",
        ),
        (  # one cell on each side is not a clone
            make_cells(9) + make_cells(1, changes="+8") + make_cells(1, "XY", "+8") + make_cells(4, "XY"),
            "46,XY",
            "46,XY[5]//46,XX[10]",
        ),
        (make_cells(3, "XX", "+10 +14 +21"), "46,XY", "49,X,+X,-Y,+10,+14,+21[3]"),
        (make_cells(3) + make_cells(3, "XXY"), "47,XXY", "46,XXYc,-Y[3]/47,XXYc[3]"),
    ],
)
def test_donor_cells_are_written_after_double_slash(case, acquired_in, expected):
    assert case_iscn(case, acquired_in) == expected
    assert check_against_counts(expected, case, acquired_in) == []


@pytest.mark.parametrize(
    ("case", "expected", "expected_indices"),
    [
        (make_cells(3, "X") + make_cells(9), "45,X,-Y[3]//46,XX[9]", {0, 1, 2}),
        (
            make_cells(3, "X", "+8") + make_cells(2, changes="+8") + make_cells(9),
            "//47,XX,+8[2]/46,X,-X,+8[3]/46,XX[9]",
            {0, 1, 2},
        ),
        (make_cells(2, changes="+8") + make_cells(9, "XY"), "46,XY[9]//47,XX,+8[2]", {0, 1}),
    ],
)
def test_cells_of_uncertain_origin_are_reported(case, expected, expected_indices):
    summary = summarise_case(case, "46,XY")
    assert (summary.iscn, summary.donor.uncertain_cells) == (expected, expected_indices)
    (message,) = check_against_counts(expected, case, "46,XY")
    assert message.startswith("Not checked: which cells are the donor's")


@pytest.mark.parametrize("text", ["46,X,+X,-Y[15]/46,XY[5]", "46,XX[15]/46,XY[5]", "46,XX[15]//46,XY[5]"])
def test_donor_cells_written_as_recipient_cells_disagree(text):
    assert "fits the donor's cells" in check_against_counts(text, make_cells(15) + make_cells(5, "XY"), "46,XY")[0]


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ([], ""),
        (make_cells(1), "46,XX"),
        (make_cells(1, "XY", "+21"), "47,XY,+21"),
        (make_cells(1) + make_cells(1, changes="-7"), "45,XX,-7[1]/46,XX[1]"),
        (make_cells(1) + make_cells(2, "X"), "45,X[2]/46,XX[1]"),
    ],
)
def test_provisional_string_lists_every_cells_findings(case, expected):
    summary = summarise_case(case)
    assert (summary.iscn, summary.provisional) == (expected, True)


def test_excluded_mosaicism_falls_with_cell_count():
    assert [summarise_case(make_cells(n)).mosaicism_excluded for n in (0, 1, 20, 30, 60)] == [100, 95, 14, 10, 5]
    assert "20 cells excludes, at 95% confidence, mosaicism of 14%" in summarise_case(make_cells(20)).mosaicism_note


@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(
            st.integers(1, 4),
            st.sampled_from(["XX", "XY", "X", "XXY", "Y", ""]),
            st.sets(st.sampled_from(["+8", "-7", "+21", "-21", "+mar"])).map(" ".join),
            st.sampled_from([2, 2, 2, 2, 1, 3, 4]),
        ),
        min_size=1,
        max_size=5,
    ),
    st.sampled_from([None, None, "46,XY", "46,XX", "47,XXY", "45,X", "47,XY,+21", "46,XY,inv(9)(p12q13)"]),
)
@pytest.mark.slow
def test_case_iscn_agrees_with_counts_and_ignores_cell_order(lines, acquired_in):
    case = [cell for line in lines for cell in make_cells(*line)]
    summary = summarise_case(case, acquired_in)
    assert sorted(index for line in summary.lines for index in line.cells) == list(range(len(case)))
    messages = check_against_counts(summary.iscn, case, acquired_in)
    assert [message for message in messages if not message.startswith("Not checked")] == []
    assert not messages or any(part in summary.iscn for part in ("inv", "-?", ",-X", "//"))
    assert case_iscn(case[::-1], acquired_in) == summary.iscn


def test_disagreement_messages():
    case = make_cells(16) + make_cells(3, changes="+8") + make_cells(1, changes="+9")
    assert check_against_counts("47,XX,+21[3]/47,XX,+9[1]/46,XX[12]", case) == [
        "No cell fits 47,XX,+21[3]. The nearest line, 47,XX,+8, has 3 of chromosome 8, not 2; "
        "2 of chromosome 21, not 3.",
        "47,XX,+9[1] fits only 1 cell, too few for a clone.",
        "The string leaves out 47,XX,+8, found in 3 cells.",
        "46,XX[12] stands for 12 cells, but the counts give 17.",
    ]
    assert "1 of chromosome X, not 2" in check_against_counts("46,XX", make_cells(5, "XY"))[0]
    assert "No cells" in check_against_counts("46,XX", [])[0]


@pytest.mark.parametrize(
    ("case", "acquired_in", "message"),
    [
        ([{"23": 1}], None, "'23' is not a chromosome class"),
        ([{"1": -1}], None, "cannot have -1"),
        ([{"1": 10**9}], None, "at most 400"),
        (make_cells(1), "45,X[3]/46,XX[9]", "one fully known cell line"),
    ],
)
def test_invalid_input_raises_input_error(case, acquired_in, message):
    with pytest.raises(InputError, match=message):
        case_iscn(case, acquired_in)
