"""Finished karyogram sheets. The layout tests use fabricated scores, and the slow tests the shipped models."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from structip_web import karyotype
from structip_web.imaging import to_grey
from structip_web.karyotype.evidence import build_evidence
from structip_web.karyotype.solving import compute_hypothesis
from structip_web.karyotype.synthetic import draw_spread
from structip_web.karyotype.vision.sheet_layout import read_layout
from structip_web.karyotype.vision.sheets import extract_sheet
from tests.support.cells import MALE_LABELS, compute_scores, make_bar_cell
from tests.support.sheets import STANDARD_ROWS, X_WITH_GROUP_C_ROWS, compose_sheet, cut_upright_chromosomes

SEX_FIRST_ROWS = (("X", "Y", *STANDARD_ROWS[0]), *STANDARD_ROWS[1:3], ("19", "20", "21", "22"))
SEX_AFTER_20_ROWS = (*STANDARD_ROWS[:3], ("19", "20", "X", "Y", "21", "22"))
SEX_IN_OWN_ROW_ROWS = (*STANDARD_ROWS[:3], ("19", "20", "21", "22"), ("X", "Y"))


def make_sheet_findings(slots, predictions, rows=STANDARD_ROWS):
    """Return a finding under each of `slots`, scored as the same element of `predictions`."""
    template, findings = make_bar_cell().findings[0], {}
    for row_index, row in enumerate(rows):
        x, bottom = 0, 200 * (row_index + 1)
        for slot in row:
            x += 40
            for index in (index for index, label in enumerate(slots) if label == slot):
                x, top = x + 20, bottom - 150 + 5 * (int(slot) if slot.isdigit() else 14)
                fields = {"box": (x, top, x + 14, bottom), "axis": ((x + 7, top), (x + 7, bottom))}
                findings[index] = template.model_copy(
                    update=fields | {"scores": tuple(compute_scores(predictions[index]))}
                )
    return [findings[index] for index in range(len(slots))]


@pytest.mark.parametrize(
    "rows", [STANDARD_ROWS, X_WITH_GROUP_C_ROWS, SEX_FIRST_ROWS, SEX_AFTER_20_ROWS, SEX_IN_OWN_ROW_ROWS]
)
@pytest.mark.parametrize("seed", range(6))
def test_layout_gives_labels_and_flags_exactly_the_disagreements(rows, seed):
    rng = np.random.default_rng(seed)
    slots = [*MALE_LABELS, str(rng.integers(1, 23)), *["X"] * (seed % 2)]
    del slots[rng.integers(44)]
    predictions = list(slots)
    for index in rng.choice(43, 5, replace=False):
        predictions[index] = str(rng.integers(1, 23))
    chromosomes = karyotype.solve(read_layout(make_sheet_findings(slots, predictions, rows)))
    assert [chromosome.label for chromosome in chromosomes] == slots
    assert [chromosome.flagged for chromosome in chromosomes] == list(np.not_equal(slots, predictions))
    assert not any(chromosome.locked for chromosome in chromosomes)


def test_user_overrules_sheet_label():
    findings = read_layout(make_sheet_findings(MALE_LABELS, ["2", *MALE_LABELS[1:]]))
    evidence = build_evidence(replace(make_bar_cell(), findings=tuple(findings)), "spread")
    entity = compute_hypothesis(evidence, {})["things"]["c1"]
    assert (entity["answer"], entity["doubtful"], entity["alternatives"][0][0]) == ("1", True, "2")
    entity = compute_hypothesis(evidence, {"c1": {"label": "2"}})["things"]["c1"]
    assert (entity["answer"], entity["doubtful"], entity["sheet_label"]) == ("2", False, "1")


def test_rows_in_another_order_are_not_a_layout():
    assert read_layout(make_sheet_findings(MALE_LABELS, MALE_LABELS, STANDARD_ROWS[::-1])) is None


def test_spread_is_not_a_sheet():
    assert extract_sheet(to_grey(draw_spread(0, crossings=0).image), "G") is None


@pytest.mark.slow
def test_sheet_with_print_is_read_with_its_own_labels():
    tiles = cut_upright_chromosomes([*MALE_LABELS, "X"])
    tiles[0], tiles[6] = ("1", tiles[6][1]), ("4", tiles[0][1])  # the lab exchanged a 1 and a 4
    cell = karyotype.analyze_spread(to_grey(compose_sheet(tiles, X_WITH_GROUP_C_ROWS, font_size=28)))
    assert cell.iscn == "47,XXY"
    flagged = [chromosome for chromosome in cell.chromosomes if chromosome.flagged]
    assert sorted((each.label, each.alternatives[0][0]) for each in flagged) == [("1", "4"), ("4", "1")]


@pytest.mark.slow
def test_chromosome_that_is_alone_in_its_row_is_kept():
    tiles = cut_upright_chromosomes(MALE_LABELS[:-1])
    assert karyotype.analyze_spread(to_grey(compose_sheet(tiles, SEX_IN_OWN_ROW_ROWS))).iscn == "45,X"
    tiles.append(("mar", tiles[38][1]))
    cell = karyotype.analyze_spread(to_grey(compose_sheet(tiles, (*STANDARD_ROWS, ("mar",)))))
    marker = max(cell.chromosomes, key=lambda chromosome: chromosome.box[1])
    assert (len(cell.chromosomes), marker.label, marker.needs_review) == (46, "mar", True)


@pytest.mark.parametrize(("scale", "tint"), [(0.3, 0.8), (0.3, 1.06), (0.55, 1.06)])
def test_inset_and_bold_heading_are_not_chromosomes(scale, tint):
    sheet = np.pad(compose_sheet(cut_upright_chromosomes(MALE_LABELS)), ((110, 0), (0, 600)), constant_values=255)
    inset = cv2.resize(draw_spread(4).image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    inset = np.pad((tint * inset).clip(max=255), 1)
    sheet[130:, -inset.shape[1] - 10 : -10][: len(inset)] = inset
    cv2.putText(sheet, "LAB", (30, 85), 0, 3, 30, 14)
    assert len(extract_sheet(to_grey(sheet), "G").shapes) == 46


def test_uneven_light_and_an_arrow_leave_one_shape_for_each_chromosome():
    sheet = np.pad(compose_sheet(cut_upright_chromosomes(MALE_LABELS)), ((0, 0), (0, 100)), constant_values=255)
    tip = np.array([sheet.shape[1] - 90, 120])
    cv2.fillPoly(sheet, [tip + np.array([(0, 0), (30, -15), (30, 15)])], 0)
    assert len(extract_sheet(to_grey(sheet * np.linspace(0.95, 0.65, sheet.shape[1])), "G").shapes) == 46


def test_very_small_chromosome_is_kept():
    tiles = cut_upright_chromosomes(MALE_LABELS)
    label, tile = tiles[40]
    tiles[40] = label, cv2.resize(tile, (tile.shape[1] * 3 // 4, tile.shape[1] * 3 // 4), interpolation=cv2.INTER_AREA)
    assert len(extract_sheet(to_grey(compose_sheet(tiles)), "G").shapes) == 46


def test_frame_around_a_row_is_not_an_inset():
    sheet = compose_sheet(cut_upright_chromosomes(MALE_LABELS))
    bottom = sorted(shape.box[3] for shape in extract_sheet(to_grey(sheet), "G").shapes)[9]
    cv2.rectangle(sheet, (10, 44), (sheet.shape[1] - 10, int(bottom) + 45), 0)
    assert len(extract_sheet(to_grey(sheet), "G").shapes) == 46


def test_pale_chromosome_and_pale_band_leave_one_shape_each():
    tiles = cut_upright_chromosomes(MALE_LABELS)
    label, tile = tiles[36]
    tiles[36] = label, 255 - (255 - tile).clip(max=30)
    tiles[36][1][20:26] = tile[20:26]
    banded_tile = tiles[20][1]
    banded_tile[len(banded_tile) // 2 :][:9] = 255
    assert len(extract_sheet(to_grey(compose_sheet(tiles)), "G").shapes) == 46
