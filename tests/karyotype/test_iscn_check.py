import contextlib
import random

import pytest

from structip_web.karyotype.iscn import IscnError, check_against_counts
from tests.karyotype.test_iscn import make_cells

TRISOMY_8 = make_cells(3, changes="+8")
TWO_CLONES = make_cells(3, changes="-7") + make_cells(4, changes="+8")


@pytest.mark.parametrize(
    ("text", "case", "acquired_in"),
    [
        ("47,XX,+8[3]/48,idem,+9[3]", TRISOMY_8 + make_cells(3, changes="+8 +9"), None),
        ("46,XX[19]", make_cells(19) + make_cells(1, changes="-3"), None),
        ("mos 45,X[3]/46,XX[9]", make_cells(9) + make_cells(3, "X"), None),
        ("45~47,XX,-7,+8[cp7]/46,XX[5]", TWO_CLONES + make_cells(5), "46,XX"),
        ("45~47,XX,-7[3],+8[4][cp7]", TWO_CLONES, "46,XX"),
        ("45~47,X,-Y,+8[cp6]", make_cells(3, "X") + make_cells(3, "XY", "+8"), "46,XY"),
        ("48,XX,+8,+21c[cp3]", make_cells(3, changes="+8 +21"), "47,XX,+21"),
        ("46,XX,+8[cp3]", [make_cells(1, changes=f"+8 -{name}")[0] for name in "123"], "46,XX"),
    ],
)
def test_correct_numerical_string_has_no_message(text, case, acquired_in):
    assert check_against_counts(text, case, acquired_in) == []


@pytest.mark.parametrize(
    ("text", "case", "expected_part"),
    [
        ("46,XX,t(9;22)(q34;q11.2)[20]", make_cells(20), "t(9;22)(q34;q11.2)"),
        ("46,XX,t(9;22)(q34;q11.2)[3]/46,XX[17]", make_cells(20), "t(9;22)(q34;q11.2), the division of 20 cells"),
        ("45,XX,der(13;14)(q10;q10)", make_cells(20, changes="-14"), "der(13;14)(q10;q10)"),
        ("45,XX,der(13;14)(q10;q10)", make_cells(20, changes="-13 -14 +mar"), "der(13;14)(q10;q10)"),
        ("46,X,i(X)(q10)", make_cells(20), "i(X)(q10)"),
        ("47,XX,+der(22)t(11;22)(q23.3;q11.2)", make_cells(3, changes="+mar"), "+der(22)"),
        ("46,XX,9qh+,3dmin", make_cells(3), "9qh+, 3dmin"),
        ("47,XX,+r", make_cells(3, changes="+mar"), "+r"),
        ("47,XX,+8mat", TRISOMY_8, "+8mat"),
        ("47,XX,+7 or +8", TRISOMY_8, "+7 or +8"),
        ("47,XX,+8,inc[3]", TRISOMY_8, "inc"),
        ("46,XX,+8,-8", make_cells(3), "+8, -8"),
        ("46,U", make_cells(3), "U"),
        ("45,X,-Y[3]/46,XX[9]", make_cells(3, "X") + make_cells(9), "-Y"),
        ("46,XX[2]/46,XX[2]", make_cells(4), "the division of 4 cells"),
        ("chi 46,XX[3]/46,XY[3]", make_cells(3) + make_cells(3, "XY"), "chi"),
        ("//46,XX[3]", make_cells(3), "which cells are the donor's"),
    ],
)
def test_part_that_counts_cannot_confirm_is_named(text, case, expected_part):
    (message,) = check_against_counts(text, case)
    assert message.startswith(f"Not checked: {expected_part}")


@pytest.mark.parametrize(
    ("text", "case", "acquired_in", "expected"),
    [
        ("47,XY,del(5)(q13),+21[cp3]", make_cells(3, changes="+18"), None, "3 of chromosome 18, not 2"),
        ("47,XY,+8[cp3]", TRISOMY_8, None, "0 of chromosome Y, not 1"),
        ("47,XX,+8,+21[cp3]", TRISOMY_8, None, "lists +21, which is not clonal"),
        ("47,XX,+8,+8[cp3]", TRISOMY_8, None, "lists +8, which is not clonal"),
        ("46~47,XX,+8[cp3]", make_cells(3), None, "No clone has any of the changes"),
        ("40~50,XX,+8[cp3]", TRISOMY_8, None, "have 47 chromosomes"),
        ("45~47,XX,-7,+8[cp6]", TWO_CLONES, None, "stands for 6 cells, but the counts give 7"),
        ("45~47,XX,-7,+8[cp7]", TWO_CLONES + make_cells(2), None, "leaves out 46,XX"),
        ("45~47,XX,-7[4],+8[3][cp7]", TWO_CLONES, None, "-7 is in 3 cells"),
        ("46,XX,t(9;22)(q34;q11.2)[1]/46,XX[19]", make_cells(20), None, "1 cell, too few for a clone"),
        ("45,X,-Y[3]", make_cells(3, "X"), "46,XX", "constitutional karyotype, 46,XX"),
        ("47,XX,+8c[3]", TRISOMY_8, "46,XX", "constitutional karyotype, 46,XX"),
    ],
)
def test_wrong_string_disagrees(text, case, acquired_in, expected):
    assert expected in check_against_counts(text, case, acquired_in)[0]


def format_line(changes, sex, cell_count):
    total = 44 + len(sex) + sum(1 if change[0] == "+" else -1 for change in changes)
    return ",".join([str(total), sex, *changes]) + f"[{cell_count}]"


def generate_case(rng):
    """Return synthetic cells and their correct string, which is a composite half of the time."""
    sex, changes = rng.choice(["XX", "XY"]), ["-5", "-7", "+8", "+21", "+mar"]
    clones = {
        tuple(sorted(rng.sample(changes, rng.randint(1, 3)), key=changes.index)): rng.randint(3, 6) for _ in "123"
    }
    cells = [cell for clone, count in clones.items() for cell in make_cells(count, sex, " ".join(clone))]
    lines = [format_line(clone, sex, count) for clone, count in clones.items()]
    if rng.random() < 0.5:
        totals = "~".join(map(str, sorted({min(map(len, cells)), max(map(len, cells))})))
        listed_changes = [change for change in changes if any(change in clone for clone in clones)]
        lines = [",".join([totals, sex, *listed_changes]) + f"[cp{len(cells)}]"]
    normal_count = rng.choice([0, 2, 5])
    lines += [format_line([], sex, normal_count)] if normal_count else []
    return cells + make_cells(normal_count, sex), "/".join(lines), f"46,{sex}"


MUTATIONS = [
    *[("XX", "XY"), ("XY", "XX"), ("XX", "XXX"), ("XY", "X,-Y"), ("XX", "XXYc"), ("XY", "U"), ("/", "//")],
    *[("+8", "+9"), ("+8", "+8,+8"), ("+8", "+8c"), ("+8", "+?8"), ("+8", "-8"), ("+8", "+8,-9,+10"), (",+8", "")],
    *[("-7", "-6"), ("-7", "-7,-7"), (",-7", ""), ("+21", "+i(21)(q10)"), ("+mar", "+r"), ("+mar", "+2mar")],
    *[("[", ",t(21;22)(q22;q12)["), ("[", ",inc["), ("[", "[1"), ("3]", "2]"), ("4]", "5]"), ("cp", "cp1")],
    *[("45", "44"), ("47", "48"), ("46,", "45~46,"), ("48,", "48~49,"), ("/46,XX[2]", ""), ("/46,XY[5]", "")],
]


@pytest.mark.slow
def test_correct_string_agrees_and_no_mutation_of_it_does():
    rng, compared_count = random.Random(0), 0
    for _ in range(60):
        cells, text, acquired_in = generate_case(rng)
        assert check_against_counts(text, cells, acquired_in) == [], text
        for old, new in (mutation for mutation in MUTATIONS if mutation[0] in text):
            start = rng.choice([index for index in range(len(text)) if text.startswith(old, index)])
            mutated_text = text[:start] + new + text[start + len(old) :]
            with contextlib.suppress(IscnError):
                assert check_against_counts(mutated_text, cells, acquired_in), (text, mutated_text)
                compared_count += 1
    assert compared_count > 500


@pytest.mark.slow
def test_string_does_not_agree_after_a_clone_changes():
    rng = random.Random(1)
    for _ in range(200):
        cells, text, acquired_in = generate_case(rng)
        gain = rng.choice(["3", "X", "Y", "18"])
        indices = rng.sample(range(len(cells)), rng.randint(2, len(cells)))
        changed_cells = [[*cell, gain] if index in indices else cell for index, cell in enumerate(cells)]
        assert check_against_counts(text, changed_cells, acquired_in), (text, gain, indices)
        assert check_against_counts(text, cells[1:], acquired_in), text
