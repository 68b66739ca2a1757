import random

import pytest

from structip_web.karyotype.iscn import IscnError, check_against_counts, parse_iscn
from structip_web.karyotype.iscn.bands import get_band_position, has_band, load_bands
from tests.karyotype.test_iscn import make_cells


def get_error(text):
    with pytest.raises(IscnError) as error_info:
        parse_iscn(text)
    return error_info.value


def test_coarser_levels_have_only_known_bands():
    for level in (400, 550):
        assert all(has_band(label, band.name) for label, bands in load_bands(level).items() for band in bands)


@pytest.mark.parametrize(
    ("band", "level", "expected"),
    [("pter", 850, 0), ("q10", 850, 1274), ("q21", 850, 1957), ("q21.3", 400, 1859), ("qter", 550, 3200)],
)
def test_band_position(band, level, expected):
    assert get_band_position("21", band, level) == expected


@pytest.mark.parametrize(
    ("marked_text", "reason"),
    [
        ("45,XX,rob(13;^18)(q10;q10)", "not chromosome 18"),
        ("45,XX,rob(13;14)(q10;^q22)", "use dic"),
        ("46,XX,i(8)(^p12)", "use idic"),
        ("46,XX,ider(22)(^q12)t(9;22)(q34;q11.2)", "breaks at the centromere"),
        ("46,XX,del(7)(^q22p15)", "remove the centromere"),
        ("46,XX,del(5)(q13^q15.2)", "no band q15.2"),
        ("46,XX,t(8;14)(q24.1;^q32.4)", "no band q32.4"),
        ("46,XX,del(7)(^q22~41)", "no band q41"),
        ("46,XX,del(7)(^q4?)", "no band q4"),
        ("46,XX,del(7)(q22) or del(7)(^q37)", "no band q37"),
        ("46,XX,del(7)(pter→q22::^q39→qter)", "no band q39"),
        ("46,XX,der(3)(3pter→3q21::^25q11→25qter)", "no chromosome 25"),
        ("46,XX,der(4)t(4;8)(q21;q13)^del(9)(q22)", "del(9) does not involve der(4)"),
        ("46,XX,del(3)(p21),inv(3)(q21q26),^t(3;5)(q21;q31)", "only 2 homologues"),
        ("46,XX,^del(7)(q22)×3", "only 2 homologues"),
        ("46,XX,del(7)(q22)[3]/46,idem,^add(7)(p15)×3[2]", "only 2 homologues"),
        ("47,XX,+21,del(5)(^q13.9)", "no band"),  # takes precedence over the order
    ],
)
def test_impossible_string_is_rejected(marked_text, reason):
    text = marked_text.replace("^", "")
    error = get_error(text)
    assert (reason in error.reason, error.position) == (True, marked_text.index("^"))
    assert parse_iscn(text, strict=False).text == text


@pytest.mark.parametrize(
    "text",
    [
        "46,XX,del(12)(p12p13)",
        "46,XX,del(5)(q13.1q13)",
        "46,XX,del(5)(p13 or q13)",
        "46,XX,dup(1)(q32q21)",
        "46,XX,i(17)(q?)",
        "46,XX,der(1)t(3;5)(q26;q31)t(1;3)(q21;q21)",
        "46,X,ins(5;X)(p14;q21q25),del(3)(p21)",
        "47,XX,inv(9)(p12q13)c,+9",
        "46,XX,inv(9)(p12q13)×2,9qh+",
        "46,XX,del(7)(q22)×2[3]/46,idem,add(7)(p15)[2]",
        "47,XX,+5,del(5)(q13),del(5)(q15),del(5)(q31)",
    ],
)
def test_possible_string_is_accepted(text):
    assert parse_iscn(text).text == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("48,YXYX", "48,XXYY"),
        ("45,XX,rob(21;14)(q10;q10)mat", "45,XX,rob(14;21)(q10;q10)mat"),
        ("46,XX,inv(16)(q22p13.1)", "46,XX,inv(16)(p13.1q22)"),
        ("47,XX,del(8)(q22),+8", "47,XX,+8,del(8)(q22)"),
        ("48, XX, +mar, +8", "48,XX,+8,+mar"),
        ("45~47,XX,+8[2],-7[4][cp6]", "45~47,XX,-7[4],+8[2][cp6]"),
        ("46,XY[2]/47,XY,+8[3]//46,XX[4]/45,XX,-7[3]", "47,XY,+8[3]/46,XY[2]//45,XX,-7[3]/46,XX[4]"),
        (
            "46,XY[5]/47,XY,+21,t(22;9)(q11.2;q34),del(7)(q36q22)[9].ish 22q11.2(BCR×2)",
            "47,XY,del(7)(q22q36),t(9;22)(q34;q11.2),+21[9]/46,XY[5].ish 22q11.2(BCR×2)",
        ),
    ],
)
def test_order_error_gives_reordered_string(text, expected):
    assert get_error(text).reason.endswith(f". Write {expected}")
    assert parse_iscn(expected).text == expected


def test_shuffled_changes_are_reordered():
    rng, changes = random.Random(0), ["-Y", "t(1;3)(p36;q21)", "+5", "del(5)(q13q33)", "-7", "i(17)(q10)", "+mar"]
    for _ in range(20):
        error = get_error(",".join(["46,X", *rng.sample(changes, len(changes))]) + "[4]")
        assert error.reason.endswith(f"Write 46,X,{','.join(changes)}[4]")


def test_no_reordered_string_is_given_if_it_would_not_parse():
    assert get_error("46,XY[5]/47,idem,+8[3]").reason == "The normal cell line comes last"


@pytest.mark.parametrize(
    "result", ["ish del(22)(q11.2q11.2)(HIRA–)", "nuc ish(ABL1,BCR)x2[200]", "arr[GRCh38] 1p36.33(1_9)x1.ish 1p36"]
)
def test_molecular_result_is_kept_unparsed_and_not_checked(result):
    karyotype = parse_iscn(f"46, XX[3]. {result} ")
    assert (karyotype.text, karyotype.molecular_result) == (f"46,XX[3].{result}", result)
    (message,) = check_against_counts(karyotype.text, make_cells(3))
    assert message.startswith(f"Not checked: {result}")
