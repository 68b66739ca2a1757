import random
from collections import Counter
from dataclasses import replace

import pytest

from structip_web.karyotype import Segment, cell_iscn, parse_iscn, parse_rearrangement
from structip_web.karyotype.classes import CLASSES
from structip_web.karyotype.iscn import IscnError
from structip_web.karyotype.iscn.bands import get_band_position, load_bands
from structip_web.karyotype.rearrangements import RearrangementRecord
from tests.karyotype.test_cell import make_cell
from tests.support.cells import MALE_LABELS

PHILADELPHIA, ROBERTSONIAN = "t(9;22)(q34;q11.2)", "der(13;14)(q10;q10)"


def format_product(product):
    segments = (f"{each.label}{each.start_band}→{each.end_band}" for each in product.segments)
    return f"{product.name} {'::'.join(segments)}".replace("??→?", "?")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (PHILADELPHIA, "der(9) 9pter→q34::22q11.2→qter; der(22) 22pter→q11.2::9q34→qter"),
        ("t(5;2)(q31;p21)", "der(2) 5qter→q31::2p21→qter; der(5) 5pter→q31::2p21→pter"),
        (
            "t(2;7;5)(p21;q22;q23)",
            "der(2) 5qter→q23::2p21→qter; der(7) 7pter→q22::2p21→pter; der(5) 5pter→q23::7q22→qter",
        ),
        ("t(1;3)(p10;q10)", "der(1) 1pter→p10::3q10→qter; der(3) 3pter→p10::1q10→qter"),
        ("t(9;?)(q34;?)", "der(9) 9pter→q34::?"),
        ("rob(13;14)(q10;q10)", "der(13;14) 14qter→q10::13q10→qter"),
        ("der(1;7)(q10;p10)", "der(1;7) 7pter→p10::1q10→qter"),
        (f"+der(22){PHILADELPHIA}", "der(22) 22pter→q11.2::9q34→qter"),
        ("der(1)t(1;3)(p32;q21)t(3;7)(q28;q11.2)", "der(1) 7qter→q11.2::3q28→q21::1p32→qter"),
        ("der(9)del(9)(p12)del(9)(q31)", "der(9) 9p12→q31"),
        ("der(5)ins(5;2)(p14;q22q32)", "der(5) 5pter→p14::2q22→q32::5p14→qter"),
        ("der(?)t(?;9)(?;q22)", "der(?) ?::9q22→qter"),
        ("ins(5;2)(p14;q32q22)", "der(5) 5pter→p14::2q32→q22::5p14→qter; der(2) 2pter→q22::2q32→qter"),
        ("ins(2)(p13q21q31)", "ins(2) 2pter→p13::2q21→q31::2p13→q21::2q31→qter"),
        ("del(5)(q13q33)", "del(5) 5pter→q13::5q33→qter"),
        ("del(4)(p15)", "del(4) 4p15→qter"),
        ("dup(1)(q22q25)", "dup(1) 1pter→q25::1q22→qter"),
        ("dup(1)(q25q22)", "dup(1) 1pter→q25::1q25→q22::1q25→qter"),
        ("inv(3)(p13q21)", "inv(3) 3pter→p13::3q21→p13::3q21→qter"),
        ("i(17)(q10)", "i(17) 17qter→q10::17q10→qter"),
        ("idic(Y)(q11.2)", "idic(Y) Ypter→q11.2::Yq11.2→pter"),
        (f"ider(22)(q10){PHILADELPHIA}", "ider(22) 9qter→q34::22q11.2→q10::22q10→q11.2::9q34→qter"),
        ("dic(13;15)(q22;q24)", "dic(13;15) 13pter→q22::15q24→pter"),
        ("add(19)(p13.3)", "add(19) ?::19p13.3→qter"),
        ("r(7)(p22q36)", "r(7) 7p22→q36"),
        ("r", "r ?"),
        ("+mar", "mar ?"),
        ("ace", "ace ?"),
    ],
)
def test_products_have_expected_segments(text, expected):
    assert "; ".join(map(format_product, parse_rearrangement(text).products)) == expected


@pytest.mark.parametrize(
    ("marked_text", "reason"),
    [
        ("^", "Write a rearrangement"),
        ("^+21", "structural"),
        ("t(9;22)(q34;^q14)", "no band q14"),
        ("^t(9;22)", "Give the breakpoints"),
        ("t(9;22)(q34;q11.2^", "ends too soon"),
        ("46^,XX", "by itself"),
        ("^?del(5)(q13)", "without"),
        ("del(5)(^?)", "at least the arm"),
        ("der(9)del(9)(q22)^del(9)(q31)", "does not contain 9q31"),
        ("^fra(X)(q27.3)", "cannot be recorded"),
    ],
)
def test_invalid_rearrangement_has_position_and_reason(marked_text, reason):
    with pytest.raises(IscnError, match=reason) as error_info:
        parse_rearrangement(marked_text.replace("^", ""))
    assert error_info.value.position == marked_text.index("^")


def make_random_rearrangement(rng, forms=None):
    a, b = rng.sample(CLASSES, 2)
    p, q = (rng.choice([band.name for band in load_bands()[a] if band.name[0] == arm]) for arm in "pq")
    c, d = (band.name for band in sorted(rng.sample(load_bands()[b][-4:], 2), key=lambda band: band.start))
    balanced = [f"t({a};{b})({rng.choice([p, q])};{c})", f"ins({a};{b})({q};{c}{d})", f"inv({a})({p}{q})"]
    unbalanced = [f"der({a}){balanced[0]}", f"der({a};{b})(q10;q10)", f"dic({a};{b})({p};{c})", f"i({a})(q10)"]
    unbalanced += [f"del({b})({c})", f"add({a})({p})", f"r({a})({p}{q})", "r", "mar", "ace", f"der(?)t(?;{b})(?;{c})"]
    return parse_rearrangement(rng.choice(balanced if forms == "balanced" else balanced + unbalanced))


def test_balanced_rearrangement_conserves_material():
    rng = random.Random(0)
    for _ in range(100):
        rearrangement, lengths = make_random_rearrangement(rng, "balanced"), Counter()
        for segment in (segment for product in rearrangement.products for segment in product.segments):
            start, end = segment.get_positions()
            lengths[segment.label] += abs(end - start)
        assert lengths == {label: get_band_position(label, "qter") for label in rearrangement.labels}


def test_mutated_rearrangement_parses_or_raises_iscn_error():
    rng = random.Random(0)
    for _ in range(600):
        characters = list(make_random_rearrangement(rng).iscn)
        index = rng.randrange(len(characters))
        characters[index : index + rng.randrange(3)] = rng.choice(["", "?", ";", "q1", "(", "pter", "cen", "x2", "→"])
        try:
            rearrangement = parse_rearrangement("".join(characters))
        except IscnError:
            continue
        assert parse_rearrangement(rearrangement.iscn) == rearrangement


def make_labels(changes=""):
    counts = Counter(MALE_LABELS)
    for change in changes.split():
        counts[change[1:]] += 1 if change[0] == "+" else -1
    return counts


@pytest.mark.parametrize(
    ("changes", "rearrangements", "acquired_in", "expected"),
    [
        ("-14", [f"?{ROBERTSONIAN}"], None, f"45,XY,?{ROBERTSONIAN}"),
        ("", ["der(14;21)(q10;q10)"], None, "46,XY,der(14;21)(q10;q10),+21"),
        ("", ["der(21;21)(q10;q10)"], None, "46,XY,+21,der(21;21)(q10;q10)"),
        (
            "+8 +22",
            [f"der(22){PHILADELPHIA}", PHILADELPHIA],
            "46,XY",
            f"48,XY,+8,{PHILADELPHIA},+der(22){PHILADELPHIA}",
        ),
        ("+9", [PHILADELPHIA], None, f"47,XY,+9,{PHILADELPHIA}"),
        ("", ["inv(5)(p13q13)", "del(5)(q13)"], None, "46,XY,del(5)(q13),inv(5)(p13q13)"),
        ("", ["del(5)(q13)"] * 2, None, "46,XY,del(5)(q13)×2"),
        ("+X -Y", ["i(X)(q10)"], None, "46,X,i(X)(q10)"),
        ("", ["t(X;18)(p11.2;q11.2)"], "46,XY", "46,Y,t(X;18)(p11.2;q11.2)"),
        ("+mar +mar +mar +mar", ["ace", "mar", "r"], None, "49,XY,+r,+2mar,ace"),
        ("-14 +8", [ROBERTSONIAN], "45,XY,rob(13;14)(q10;q10)mat", "46,XY,+8,rob(13;14)(q10;q10)mat"),
        ("-X", [], "46,Y,del(X)(q21)", "45,Y,-X"),
        ("-X", [], "46,Y,t(X;5)(q21;q13)", "45,Y,-X,der(5)t(X;5)(q21;q13)c"),
    ],
)
def test_cell_string_is_derived_from_labels_and_rearrangements(changes, rearrangements, acquired_in, expected):
    assert cell_iscn(make_labels(changes), acquired_in, rearrangements=rearrangements) == expected
    parse_iscn(expected)


@pytest.mark.parametrize(
    "acquired_in", [None, "46,XY", "46,XX", "47,XXY", "46,Y,t(X;5)(q21;q13)", f"45,XY,{ROBERTSONIAN}"]
)
def test_every_cell_string_is_valid_iscn(acquired_in):
    rng = random.Random(0)
    for _ in range(150):
        counts, texts = make_labels(), []
        counts -= Counter(rng.choices(["X", "Y", "5", "13", "14"], k=rng.randrange(4)))
        rearrangements = [make_random_rearrangement(rng) for _ in range(rng.randrange(4))]
        for rearrangement in rearrangements:
            for product in rearrangement.products:
                counts -= Counter(product.replaced_labels * (rng.random() < 0.8))
            texts.append("?" * (rng.random() < 0.2) + rearrangement.iscn)
        counts.update(product.label for each in rearrangements for product in each.products)
        text = cell_iscn(counts, acquired_in, rearrangements=texts)
        assert parse_iscn(text).lines[0].total[0] == counts.total() - sum("ace" in each for each in texts), text


def test_products_are_assigned_by_scores_and_replaced_whole():
    cell = make_cell([{label: 1} for label in MALE_LABELS]).with_rearrangement(PHILADELPHIA, [43, 16])
    assert cell.iscn == f"46,XY,{PHILADELPHIA}"
    assert cell.chromosomes[16].segments == (Segment("9", "pter", "q34"), Segment("22", "q11.2", "qter"))
    assert cell.chromosomes[17].segments == (Segment("9", "pter", "qter"),)
    assert cell.with_rearrangement("del(22)(q12)", [43]).iscn == "46,XY,del(22)(q12)"
    assert cell.with_labels({16: "10"}).iscn == "46,XY,-9,+10"
    for indices, message in [([16], "needs 2 chromosomes"), ([16, 16], "duplicate"), ([16, 99], "no object 99")]:
        with pytest.raises(ValueError, match=message):
            cell.with_rearrangement(PHILADELPHIA, indices)


def test_fusion_fills_both_slots_of_the_count_prior():
    probabilities = [{label: 1} for label in MALE_LABELS]
    probabilities[28] = {"14": 0.6, "15": 0.4}
    del probabilities[27]
    cell = make_cell(probabilities)
    assert cell.iscn == "45,XY,-15"
    assert cell.with_rearrangement(ROBERTSONIAN, [24]).iscn == f"45,XY,{ROBERTSONIAN}"
    suggested = replace(cell, records=(RearrangementRecord(ROBERTSONIAN, (24,), confirmed=False, probability=0.7),))
    assert (suggested.iscn, suggested.chromosomes[24].locked) == (f"45,XY,?{ROBERTSONIAN}", False)
