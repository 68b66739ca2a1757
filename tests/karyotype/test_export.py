import csv
import json
import math
import zipfile
from base64 import b64decode
from dataclasses import replace
from io import BytesIO, StringIO
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pypdf import PdfReader

from structip_web.errors import InputError
from structip_web.imaging import read_image, stream_zip
from structip_web.karyotype.classes import CLASSES
from structip_web.karyotype.evidence import build_evidence
from structip_web.karyotype.export import datasets, tables
from structip_web.karyotype.export.cutting import create_pose, render_cutout
from structip_web.karyotype.export.drawing import CellDrawing
from structip_web.karyotype.export.karyogram import KaryogramDrawing, render_karyogram
from structip_web.karyotype.export.layout import PAGE_WIDTH, compute_layout
from structip_web.karyotype.export.records import CaseRecord, CellRecord
from structip_web.karyotype.export.report import PRINT_PIXELS_PER_UNIT, ReportVersion, render_report
from structip_web.karyotype.export.result import compute_result
from structip_web.karyotype.solving import compute_hypothesis
from structip_web.karyotype.vision.cutouts import build_cutout_sheet
from structip_web.training.datasets import read_cells
from tests.support.cells import MALE_LABELS, make_bar_cell

SVG, HREF = "{http://www.w3.org/2000/svg}", "{http://www.w3.org/1999/xlink}href"
MARKUP_TEXT = '=1+1 </text><script>alert(1)</script> &amp; #panic("x") *a* $b$ \\ @c'
MULTISCRIPT_NAMES = [
    "王小明",
    "简体",
    "やまだ",
    "김민준",
    "محمد",
    "שרה",
    "दीपिका",
    "বাংলা",
    "தமிழ்",
    "สมชาย",
    "ኃይሌ",
    "Ελένη",
    "Жанна",
    "Nguyễn",
]


def make_cell_record(predictions=MALE_LABELS, number=1, *, accepted=True, kind="spread", edits=None, **fields):
    cell = make_bar_cell(predictions, number)
    hypothesis = compute_hypothesis(build_evidence(cell, kind), feedback={})
    hypothesis["summary"]["accepted"] = accepted
    for entity_id, changes in (edits or {}).items():
        hypothesis["things"][entity_id] |= changes
    return CellRecord(number, fields.pop("name", f"{number}.png"), hypothesis, lambda: cell.image, **fields)


def make_case_record(*cell_predictions, **fields):
    return CaseRecord(
        [make_cell_record(predictions, number) for number, predictions in enumerate(cell_predictions, 1)], **fields
    )


def extract_page_texts(pdf):
    return [" ".join(page.extract_text().split()) for page in PdfReader(BytesIO(pdf)).pages]


def extract_files(files, directory):
    zipfile.ZipFile(BytesIO(b"".join(stream_zip(files)))).extractall(directory)


def test_result_refers_to_cells_by_number():
    cells = [
        make_cell_record((*MALE_LABELS, "8"), 1, use="excluded"),
        make_cell_record([], 2),
        make_cell_record(MALE_LABELS[1:], 4, use="counted"),
    ]
    cells += [
        make_cell_record((*MALE_LABELS, "21"), 5),
        make_cell_record((*MALE_LABELS, "21"), 6),
        make_cell_record(MALE_LABELS, 7, use="analysed"),
        make_cell_record(MALE_LABELS, 8),
    ]
    result = compute_result(CaseRecord(cells))
    assert result.iscn == "47,XY,+21[2]/46,XY[3]"
    assert [line.cells for line in result.lines] == [[5, 6], [4, 7, 8]]
    assert [(finding.text, finding.cells) for finding in result.other_findings] == [("-1", [4])]
    assert result.tally == {"counted": 5, "analysed": 4, "karyotyped": 3, "excluded": 2, "failed": 0}
    assert [cell.changes for cell in result.cells] == [{"8": 1}, {}, {"1": -1}, {"21": 1}, {"21": 1}, {}, {}]
    assert not result.provisional


def test_each_condition_gives_a_provisional_reason():
    final_case = make_case_record(MALE_LABELS, MALE_LABELS, MALE_LABELS)
    assert not final_case.get_provisional_reasons()
    assert "too few" in make_case_record(MALE_LABELS, MALE_LABELS).get_provisional_reasons()[0]
    assert "being analysed" in replace(final_case, waiting_count=1).get_provisional_reasons()[0]
    doubtful = make_cell_record((*MALE_LABELS, {"21": 0.5, None: 0.5}), 4, accepted=False)
    assert "1 cell, with 1 doubtful" in CaseRecord([*final_case.cells, doubtful]).get_provisional_reasons()[0]
    assert not CaseRecord([*final_case.cells, replace(doubtful, use="excluded")]).get_provisional_reasons()


def test_acquired_changes_are_relative_to_constitutional_karyotype():
    result = compute_result(make_case_record(*[(*MALE_LABELS[:-1], "21")] * 3, acquired_in="47,XY,+21"))
    assert result.iscn == "46,X,-Y,+21c[3]"
    assert (result.cells[0].iscn, result.cells[0].changes) == ("46,X,-Y,+21c", {"Y": -1})


def test_donor_cells_are_described_relative_to_the_donor():
    female_labels = (*MALE_LABELS[:-1], "X")
    case = make_case_record(MALE_LABELS, female_labels, female_labels, acquired_in="46,XY")
    result = compute_result(case)
    assert (result.iscn, result.provisional) == ("46,XY[1]//46,XX[2]", [])
    assert [line.text for line in result.lines] == ["46,XY", "//46,XX"]
    assert [(cell.iscn, cell.changes) for cell in result.cells[:2]] == [("46,XY", {}), ("//46,XX", {})]
    assert b">//46,XX<" in render_karyogram(case, case.cells[1], "svg")

    uncertain_case = make_case_record(female_labels, female_labels, *[MALE_LABELS[:-1]] * 3, acquired_in="46,XY")
    assert uncertain_case.get_provisional_reasons()[0].endswith("the donor's or the recipient's: 3, 4, 5.")


extent = st.floats(1, 300)
upright_boxes = st.tuples(extent, extent, extent, extent).map(lambda box: (-box[0], -box[1], box[2], box[3]))


@settings(max_examples=40)
@given(st.dictionaries(st.sampled_from([*CLASSES, "mar"]), st.lists(upright_boxes, max_size=6)))
def test_layout_has_one_scale_aligned_centromeres_and_no_overlap(boxes):
    layout, rows = compute_layout(boxes), {}
    for name, class_boxes in boxes.items():
        for box, page_box in zip(class_boxes, layout.page_boxes.get(name, []), strict=True):
            assert np.subtract(page_box[2:], page_box[:2]) == pytest.approx(
                np.subtract(box[2:], box[:2]) * layout.scale
            )
            assert 0 < page_box[0] < page_box[2] < PAGE_WIDTH
            assert 0 < page_box[1] < page_box[3] < layout.underlines[name][2] < layout.height
            rows.setdefault(layout.underlines[name][2], []).append(
                (*page_box[::2], page_box[1] - box[1] * layout.scale)
            )
    for row in map(np.array, map(sorted, rows.values())):
        assert (row[1:, 0] > row[:-1, 1]).all()
        assert np.ptp(row[:, 2]) < 1e-6


@pytest.mark.parametrize("straight", [False, True])
@pytest.mark.parametrize("angle", [0, 70, 200])
def test_cutout_is_upright_unmirrored_and_masked(angle, straight):
    y_direction, x_direction = (
        np.array([math.sin(radians), math.cos(radians)]) for radians in np.radians([-angle, 90 - angle])
    )

    def to_image_point(x, y):
        return 100 + x * x_direction + y * y_direction

    def make_rectangle(x0, y0, x1, y1):
        return np.array(
            [to_image_point(x0, y0), to_image_point(x1, y0), to_image_point(x1, y1), to_image_point(x0, y1)]
        )

    image = np.zeros((200, 200), np.uint8)  # black outside the outline, so that a leak through the mask shows
    for corners, grey in [(make_rectangle(-12, -34, 12, 64), 200), (make_rectangle(-10, -30, 0, -10), 50)]:
        cv2.fillPoly(image, [corners.round().astype(np.int32)], grey)
    shape = {
        "outline": make_rectangle(-10, -30, 10, 60),
        "axis": [to_image_point(0, -30), to_image_point(0, 60)],
        "centromere": to_image_point(0, 0),
    }
    edits = {name: np.asarray(value).tolist() for name, value in shape.items()}
    cell = make_cell_record(["1"], edits={"c1": edits | {"width": 20, "angle": angle, "straight": straight}})
    cell.hypothesis["levels"] = [0, 255]
    (chromosome,) = cell.entities.values()
    pixels = render_cutout(cell, image, chromosome, create_pose(chromosome), (26, 100))
    assert [pixels[15, 8], pixels[15, 18], pixels[80, 8]] == pytest.approx([50, 200, 200], abs=3)
    assert pixels[0].min() > 230
    brighter = chromosome.model_copy(update={"contrast": 0.5, "brightness": 0.1})
    assert render_cutout(cell, image, brighter, create_pose(chromosome), (26, 100))[15, 8] == pytest.approx(114, abs=3)


def test_karyogram_formats_match_and_markup_is_escaped():
    notes = [{"text": f"{MARKUP_TEXT} \x0b\u202e", "at": [20, 40]}]
    cell = make_cell_record((*MALE_LABELS, "mar", None), accepted=False, edits={"c1": {"notes": notes}})
    case = CaseRecord([cell], synthetic=True)
    root = ElementTree.fromstring(render_karyogram(case, cell, "svg"))
    assert {element.tag.removeprefix(SVG) for element in root} == {"rect", "path", "text", "image"}
    texts = [element.text for element in root.iter(f"{SVG}text")]
    assert [text for text in texts if text not in "?!"][:26] == [*CLASSES, "mar", "47,XY,+mar"]
    assert all(phrase in " ".join(texts) for phrase in (MARKUP_TEXT, "Synthetic", "Provisional", "not shown: 1"))

    png, tiff = (Image.open(BytesIO(render_karyogram(case, cell, file_format))) for file_format in ("png", "tiff"))
    assert (png.format, tiff.format, png.info) == ("PNG", "TIFF", {})
    assert np.array_equal(png, tiff)
    tiles = root.findall(f"{SVG}image")
    assert len(tiles) == 47
    for tile in tiles:
        pixels = np.array(Image.open(BytesIO(b64decode(tile.get(HREF).split(",")[1]))), int)
        x, y = (round(2 * float(tile.get(name))) for name in "xy")
        rendered = np.array(png.crop((x, y, x + pixels.shape[1], y + pixels.shape[0])))[..., 1]
        assert np.abs(rendered - pixels).mean() < 2


@pytest.mark.slow
def test_composed_karyogram_matches_its_rasterised_svg():
    notes = [{"text": "Gap at 名前 مرحبا Ǻ", "at": [20, 40]}]
    cell = make_cell_record(MALE_LABELS, accepted=False, edits={"c1": {"notes": notes, "doubtful": True}})
    drawing = KaryogramDrawing(cell)
    drawing.append_caption(notes[0]["text"], 19, "text")
    composed, expected = (
        cv2.blur(np.asarray(image), (4, 4)).astype(int)
        for image in (drawing.rasterize(), CellDrawing.rasterize(drawing))
    )
    assert np.abs(composed - expected).max() < 50  # after blurring, since a sprite moves to the nearest pixel


def test_empty_cell_and_empty_case_can_be_exported():
    case = make_case_record([])
    assert b"none found" in render_karyogram(case, case.cells[0], "svg")
    assert "No result" in extract_page_texts(render_report(CaseRecord([]), ""))[0]


def test_report_pages_are_marked_draft_until_signed():
    case = CaseRecord(
        [
            make_cell_record(),
            make_cell_record(MALE_LABELS, 2, use="counted"),
            make_cell_record(MALE_LABELS, 3, use="excluded", exclusion_reason="Overspread"),
        ]
    )
    first = ReportVersion(1, "", "First signer", "Reviewed", "1 May", ["An analyst"], self_signed=True)
    assert all(
        "DRAFT" in page
        for page in extract_page_texts(render_report(case, "A", versions=[first, ReportVersion(2, "Wrong cell")]))
    )

    second = ReportVersion(2, "Wrong cell", "Second signer", "Approved", "2 May")
    text = " ".join(
        extract_page_texts(
            render_report(replace(case, edited_iscn="47,XY,+8"), "A", {"Specimen": "Blood"}, "Seen", [first, second])
        )
    )
    assert "DRAFT" not in text
    expected_phrases = [
        "Amended karyotype report",
        "Wrong cell",
        "First signer",
        "Second signer",
        "An analyst",
        "Superseded",
    ]
    expected_phrases += [
        "Blood",
        "Seen",
        "Overspread",
        "2 cells counted, 1 analysed",
        "disagrees with the cells",
        "Provisional",
    ]
    assert [phrase for phrase in expected_phrases if phrase not in text] == []
    assert (text.count("Self-signed"), "Cell 1" in text, "Cell 2" in text) == (1, True, False)


def test_report_prints_markup_literally():
    cell = make_cell_record(use="excluded", exclusion_reason=MARKUP_TEXT)
    pdf = render_report(
        CaseRecord([cell]),
        MARKUP_TEXT,
        {"Specimen": MARKUP_TEXT},
        MARKUP_TEXT,
        [ReportVersion(2, MARKUP_TEXT, MARKUP_TEXT)],
    )
    assert "".join(extract_page_texts(pdf)).replace(" ", "").count(MARKUP_TEXT.replace(" ", "")) >= 7


def test_embedded_fonts_cover_many_scripts():
    glyph_bytes = []

    def collect_glyphs(operator, operands, *_):
        if operator in (b"Tj", b"TJ"):
            parts = operands[0] if operator == b"TJ" else operands
            glyph_bytes.extend(part.original_bytes for part in parts if hasattr(part, "original_bytes"))

    def has_missing_glyphs(names):
        glyph_bytes.clear()
        page = PdfReader(
            BytesIO(render_report(CaseRecord([]), "A", versions=[ReportVersion(signer=" ".join(names))]))
        ).pages[0]
        page.extract_text(visitor_operand_before=collect_glyphs)
        for font in page["/Resources"]["/Font"].values():
            assert {"/FontFile2", "/FontFile3"} & set(font["/DescendantFonts"][0]["/FontDescriptor"])
        return 0 in np.frombuffer(b"".join(glyph_bytes), ">u2")  # glyph 0 is .notdef

    assert not has_missing_glyphs(MULTISCRIPT_NAMES)
    assert has_missing_glyphs(["\U00013000"])


def test_maximum_length_texts_are_wrapped():
    cell = make_cell_record(name="W" * 255, use="excluded", exclusion_reason="字" * 500)
    edited = "46,XY," + ",".join(["del(5)(q13q33)"] * 2)
    case = CaseRecord([cell], edited_iscn=edited)
    pdf = render_report(case, "W" * 200, {"Indication": "Ж" * 1000}, "line\n" * 500 + "W" * 5000 + " The end")
    text_runs = []
    for page in PdfReader(BytesIO(pdf)).pages:
        page.extract_text(visitor_text=lambda text, *_: text_runs.append(text))
    assert "The end" in "".join(text_runs)
    assert max(len(line) for line in "".join(text_runs).replace("\u200b", "").splitlines() if "WWW" in line) < 100


def test_csv_tables_hold_counts_and_escape_formulas():
    case = CaseRecord(
        [
            make_cell_record(
                (*MALE_LABELS, "21"),
                name=MARKUP_TEXT,
                exclusion_reason="@x",
                edits={"c1": {"notes": [{"text": "-2+3"}]}},
            )
        ]
    )
    (row,) = csv.DictReader(StringIO(tables.write_cells_csv(case).decode()))
    assert (row["name"], row["reason"], row["iscn"]) == (f"'{MARKUP_TEXT}", "'@x", "47,XY,+21")
    assert (row["total"], row["20"], row["21"], row["mar"]) == ("47", "2", "3", "0")
    rows = list(csv.DictReader(StringIO(tables.write_chromosomes_csv(case).decode())))
    assert (len(rows), rows[0]["label"], rows[0]["x0"], rows[0]["notes"]) == (47, "1", "13.0", "'-2+3")


def test_coco_uses_corner_origin_and_omits_excluded_objects(tmp_path):
    case = CaseRecord([make_cell_record((*MALE_LABELS, None)), make_cell_record(MALE_LABELS, 2, use="excluded")])
    extract_files(datasets.generate_coco_files(case), tmp_path)
    document = json.loads((tmp_path / "annotations.json").read_text())
    (image,) = document["images"]
    assert np.array_equal(read_image(tmp_path / "images" / image["file_name"]), case.cells[0].read_image())
    names = {category["id"]: category["name"] for category in document["categories"]}
    assert [names[annotation["category_id"]] for annotation in document["annotations"]] == list(MALE_LABELS)
    first = document["annotations"][0]
    assert first["segmentation"] == [[13.5, 10.5, 27.5, 10.5, 27.5, 90.5, 13.5, 90.5]]
    assert (first["bbox"], first["area"]) == ([13.5, 10.5, 14, 80], 1120)


def test_training_export_round_trips_only_trainable_cells(tmp_path):
    spread, cutouts = (
        make_cell_record((*MALE_LABELS, "mar", None)),
        make_cell_record(MALE_LABELS, 2, kind="cutouts", use="analysed"),
    )
    untrainable_cells = [
        make_cell_record(MALE_LABELS, 3, accepted=False),
        make_cell_record(MALE_LABELS, 4, use="counted"),
        make_cell_record(MALE_LABELS, 5, use="excluded"),
    ]
    extract_files(
        datasets.generate_training_files(("a", cell) for cell in [spread, cutouts, *untrainable_cells]), tmp_path
    )

    (loaded_cell,) = read_cells(tmp_path / "spreads", "train")
    assert (loaded_cell.case, loaded_cell.labels) == ("a", [*MALE_LABELS, "mar"])
    assert sorted(loaded_cell.boxes.tolist()) == sorted(
        list(finding.box) for finding in make_bar_cell((*MALE_LABELS, "mar")).findings
    )
    assert np.array_equal(read_image(loaded_cell.path), spread.read_image())

    (loaded_cell,) = read_cells(tmp_path / "cutouts", "train")
    _, banding, shapes = build_cutout_sheet(loaded_cell.read_cutouts())
    assert (banding, loaded_cell.labels) == ("G", list(MALE_LABELS))
    lengths = [chromosome.box[3] - chromosome.box[1] for chromosome in cutouts.chromosomes.values()]
    assert [shape.box[3] - shape.box[1] for shape in shapes] == pytest.approx(lengths, abs=4)

    with pytest.raises(InputError, match="no checked cell"):
        list(datasets.generate_training_files(("a", cell) for cell in untrainable_cells))


def test_report_shows_each_cell_under_its_own_caption():
    case = make_case_record(MALE_LABELS, MALE_LABELS[:30], (*MALE_LABELS, "21"))
    reader = PdfReader(BytesIO(render_report(case, "A")))
    figures = [
        resources[operands[0]]["/Resources"]["/XObject"]
        for page in reader.pages
        for resources in [page["/Resources"].get("/XObject")]
        for operands, operator in page.get_contents().operations
        if operator == b"Do"
    ]
    for cell, images in zip(case.cells, figures, strict=True):
        expected = KaryogramDrawing(cell, PRINT_PIXELS_PER_UNIT)
        expected.merge_tiles()
        [image], [expected_pixels] = images.values(), expected.tiles.values()
        pixels = np.asarray(image.get_object().decode_as_image().convert("L"), int)
        assert np.abs(pixels - expected_pixels).max() < 40
    assert "/StructTreeRoot" in reader.root_object
    assert f"Page {len(reader.pages)} of {len(reader.pages)}" in reader.pages[-1].extract_text()
