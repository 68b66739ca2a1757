import csv
import json
from dataclasses import replace
from io import StringIO
from xml.etree import ElementTree

import pytest

from structip_web.errors import InputError
from structip_web.karyotype import parse_rearrangement
from structip_web.karyotype.evidence import build_evidence
from structip_web.karyotype.export import datasets, tables
from structip_web.karyotype.export.karyogram import render_karyogram, render_partial_karyogram
from structip_web.karyotype.export.records import CaseRecord, CellRecord
from structip_web.karyotype.export.report import render_report
from structip_web.karyotype.export.result import compute_result, to_json
from structip_web.karyotype.solving import compute_hypothesis, compute_pooled_hypotheses
from structip_web.karyotype.structure.kinds import Kind
from structip_web.training.datasets import read_cells
from tests.karyotype.test_export import SVG, extract_files, extract_page_texts
from tests.karyotype.test_rearrangements import PHILADELPHIA, ROBERTSONIAN
from tests.support.cells import MALE_LABELS, make_bar_cell
from tests.support.structure import plant_evidence, plant_rearrangement

FUSION_LABELS = (*MALE_LABELS[:27], *MALE_LABELS[28:])
PRODUCT_IDS = {PHILADELPHIA: ["c17", "c43"], ROBERTSONIAN: ["c25"]}


def make_cell(iscn=None, number=1, *, confirmed=True, kind="spread"):
    labels = FUSION_LABELS if iscn == ROBERTSONIAN else MALE_LABELS
    cell = make_bar_cell(labels, number)
    evidence, feedback = build_evidence(cell, kind), {f"c{i}": {"label": label} for i, label in enumerate(labels, 1)}
    for entity_id in PRODUCT_IDS.get(iscn, ()):
        feedback[entity_id]["rearrangement"] = {"iscn": iscn, "chromosomes": PRODUCT_IDS[iscn]}
    hypothesis = compute_hypothesis(evidence, feedback)
    for entity_id in () if confirmed else PRODUCT_IDS[iscn]:
        hypothesis["things"][entity_id]["rearrangement"] |= {"confirmed": False, "probability": 0.8}
    return CellRecord(number, f"{number}.png", hypothesis, lambda: cell.image)


def read_rows(data):
    return list(csv.DictReader(StringIO(data.decode())))


def test_fusion_is_written_the_same_way_in_every_export():
    case, expected = CaseRecord([make_cell(ROBERTSONIAN, number) for number in (1, 2, 3)]), f"45,XY,{ROBERTSONIAN}"
    result = compute_result(case)
    assert (result.iscn, result.provisional, result.cells[0].changes) == (expected, [], {})
    assert result.cells[0].rearrangements[0].labels == ["13", "14"]
    row = read_rows(tables.write_cells_csv(case))[0]
    assert (row["iscn"], row["total"], row["rearrangements"]) == (expected, "45", ROBERTSONIAN)
    rows = [row for row in read_rows(tables.write_chromosomes_csv(case)) if row["rearrangement"]]
    assert [(row["id"], row["product"]) for row in rows] == [("c25", "der(13;14)")] * 3
    assert to_json(case)["cells"][0]["chromosomes"][25]["rearrangement"]["iscn"] == ROBERTSONIAN
    assert f">{expected}<".encode() in render_karyogram(case, case.cells[0], "svg")
    text = "".join(extract_page_texts(render_report(case, "A"))).replace(" ", "")
    assert (text.count(expected), "-14" in text, "Partialkaryograms" in text) == (7, False, True)


def test_suggested_insertion_reaches_the_report():
    cell = plant_evidence(make_bar_cell(), MALE_LABELS.index("9"), Kind.INSERTION, ["9q22", "5q14", "5q31"])
    cell = plant_evidence(cell, MALE_LABELS.index("5"), Kind.DELETION, ["5q14", "5q31"])
    hypothesis = compute_hypothesis(build_evidence(cell, "spread"), {})
    case = CaseRecord([CellRecord(1, "1.png", hypothesis, lambda: cell.image)])
    assert "46,XY,?ins(9;5)(q22;q14q31)" in "".join(extract_page_texts(render_report(case, "A"))).replace(" ", "")


def test_suggestion_is_listed_as_unconfirmed():
    cells = [*(make_cell(None, number) for number in (1, 2, 3)), make_cell(PHILADELPHIA, 4, confirmed=False)]
    case = CaseRecord(cells)
    result = compute_result(case)
    assert [(group.text, group.cells) for group in result.unconfirmed] == [(f"?{PHILADELPHIA}", [4])]
    assert (result.iscn, result.lines[0].cells, result.other_findings) == ("46,XY", [1, 2, 3], [])
    assert "not yet confirmed or rejected in 1 cell" in result.provisional[0]
    row = read_rows(tables.write_cells_csv(case))[3]
    assert (row["iscn"], row["rearrangements"], row["unconfirmed"]) == (f"46,XY,?{PHILADELPHIA}", "", PHILADELPHIA)
    assert b">?der(9)<" in render_partial_karyogram(case, cells[3], "svg")


def test_suggestions_that_differ_only_in_bands_form_one_line():
    def make_record(number, iscn):
        cell = plant_rearrangement(make_bar_cell(MALE_LABELS, number), iscn, [16, 42])
        return CellRecord(number, "", compute_hypothesis(build_evidence(cell, "spread"), {}), lambda: cell.image)

    names = [PHILADELPHIA, PHILADELPHIA, "t(9;22)(q31;q13)"]
    case = CaseRecord([make_record(*pair) for pair in enumerate(names, 1)])
    result = compute_result(case)
    assert [cell.iscn for cell in result.cells] == [f"46,XY,?{name}" for name in names]
    assert result.iscn == f"46,XY,?{PHILADELPHIA}"
    assert [(group.text, group.cells) for group in result.unconfirmed] == [(f"?{PHILADELPHIA}", [1, 2, 3])]
    assert not any(map(case.has_unrecorded_rearrangement, case.cells))


def test_pooled_rearrangement_is_suggested_in_each_cell_that_has_it():
    weak = plant_rearrangement(make_bar_cell(), "del(5)(q13q33)", [8], log_ratio=2)
    evidences = [build_evidence(cell, "spread") for cell in (weak, weak, weak, weak, make_bar_cell())]
    assert compute_hypothesis(evidences[0], {})["summary"]["headline"] == "46,XY"
    hypotheses = compute_pooled_hypotheses(evidences, [compute_hypothesis(each, {}) for each in evidences])
    assert [each["summary"]["headline"] for each in hypotheses] == [*["46,XY,?del(5)(q13q33)"] * 4, "46,XY"]
    assert [key for key, entity in hypotheses[0]["things"].items() if entity["doubtful"]] == ["c9"]


def test_derivative_is_right_of_its_homologue_with_an_arrow_at_the_breakpoint():
    cell = make_cell(PHILADELPHIA)
    root = ElementTree.fromstring(render_karyogram(CaseRecord([cell]), cell, "svg"))
    derivative, homologue = (root.find(f"{SVG}image[@id='chromosome-9-{name}']").attrib for name in ("c17", "c18"))
    assert float(derivative["x"]) > float(homologue["x"])
    arrows = root.findall(f"{SVG}path[@class='breakpoint']")
    arrow_y = float(arrows[0].get("d").split()[1].split("l")[0])
    lengths = [
        end - start
        for start, end in (each.get_positions() for each in parse_rearrangement(PHILADELPHIA).products[0].segments)
    ]
    assert len(arrows) == 2
    fraction = (arrow_y - float(derivative["y"])) / float(derivative["height"])
    assert fraction == pytest.approx(lengths[0] / sum(lengths), abs=0.03)


def test_partial_karyogram_shows_products_homologues_and_breakpoints():
    case = CaseRecord([make_cell(PHILADELPHIA), make_cell(None, 2)])
    root = ElementTree.fromstring(render_partial_karyogram(case, case.cells[0], "svg"))
    assert [image.get("id").split("-")[-1] for image in root.iter(f"{SVG}image")] == ["c18", "c17", "c44", "c43"]
    assert {"der(9)", "der(22)", "9q34", "22q11.2", PHILADELPHIA} <= {text.text for text in root.iter(f"{SVG}text")}
    with pytest.raises(InputError, match="no rearrangement"):
        render_partial_karyogram(case, case.cells[1], "svg")


def test_product_is_never_a_normal_example(tmp_path):
    case = CaseRecord([make_cell(PHILADELPHIA), make_cell(PHILADELPHIA, 2, kind="cutouts")])
    extract_files(datasets.generate_training_files(("a", cell) for cell in case.cells), tmp_path)
    for directory in ("spreads", "cutouts"):
        (cell,) = read_cells(tmp_path / directory, "train")
        assert [cell.labels.count(label) for label in ("9", "22", "mar")] == [1, 1, 2]
    extract_files(datasets.generate_coco_files(case), tmp_path)
    document = json.loads((tmp_path / "annotations.json").read_text())
    names = {category["id"]: category["name"] for category in document["categories"]}
    products = [each["attributes"] for each in document["annotations"] if names[each["category_id"]] == "rearranged"]
    assert [each["rearrangement"]["name"] for each in products] == ["der(9)", "der(22)"] * 2


def test_cell_with_an_unrecorded_rearrangement_is_not_trainable():
    case = CaseRecord([*(make_cell(PHILADELPHIA, number) for number in (1, 2, 3)), make_cell(None, 4)])

    def get_numbers(**fields):
        return [cell.number for cell in datasets.select_trainable_cells(replace(case, **fields))]

    assert get_numbers() == [1, 2, 3]  # the fourth is in the constitutional line
    assert get_numbers(acquired_in="46,XY", edited_iscn=f"46,XY,{PHILADELPHIA}[3]/46,XY[1]") == [1, 2, 3, 4]
    assert get_numbers(edited_iscn=f"46,XY,del(5)(q13),{PHILADELPHIA}") == []
    assert get_numbers(acquired_in="46,XY,inv(3)(p13q21)") == []
