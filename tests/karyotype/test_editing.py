from dataclasses import replace

import cv2
import numpy as np
import pytest

from structip_web.errors import InputError
from structip_web.karyotype import analyze_spread
from structip_web.karyotype.classes import LABELS
from structip_web.karyotype.geometry.boxes import compute_ious
from structip_web.karyotype.synthetic import draw_spread
from structip_web.karyotype.vision import editing

ISOLATED_INDEX = 6  # the first two chromosomes of a synthetic spread cross; this one touches no other


@pytest.fixture(scope="module")
def spread():
    return draw_spread(5)


@pytest.fixture(scope="module")
def cell(spread):
    cell = analyze_spread(spread.image)
    pairs = zip(cell.findings, cell.chromosomes, strict=True)
    return replace(cell, findings=tuple(finding for finding, chromosome in pairs if chromosome.label))


def compute_true_box_ious(findings, spread):
    return compute_ious(np.array([finding.box for finding in findings]), spread.boxes)


def get_finding(cell, spread, index):
    return cell.findings[compute_true_box_ious(cell.findings, spread)[:, index].argmax()]


def remove_finding(cell, finding):
    return replace(
        cell, findings=tuple(other_finding for other_finding in cell.findings if other_finding is not finding)
    )


def assert_matches_chromosome(finding, spread, index):
    assert compute_true_box_ious([finding], spread)[0, index] > 0.7
    assert LABELS[np.argmax(finding.scores)] == spread.labels[index]


def test_split_then_join_restores_the_chromosome(cell, spread):
    axis = spread.axes[ISOLATED_INDEX]
    midpoint, normal = axis[len(axis) // 2], (axis[-1] - axis[0])[::-1] * [0.08, -0.08]
    halves = editing.split_finding(
        cell, get_finding(cell, spread, ISOLATED_INDEX), [midpoint - normal, midpoint + normal]
    )
    assert len(halves) == 2
    assert len({finding.name for finding in (*cell.findings, *halves)}) == len(cell.findings) + 2
    assert_matches_chromosome(*editing.join_findings(cell, halves), spread, ISOLATED_INDEX)


def test_stroke_along_one_chromosome_separates_crossing(cell, spread):
    (crossing,) = editing.join_findings(cell, [get_finding(cell, spread, 0), get_finding(cell, spread, 1)])
    first_finding, second_finding = editing.separate_crossing(cell, crossing, spread.axes[0][::10] + 2)
    assert_matches_chromosome(first_finding, spread, 0)
    assert_matches_chromosome(second_finding, spread, 1)


def test_undetected_chromosome_is_reported_and_added_by_click_or_stroke(cell, spread):
    assert editing.find_undetected_objects(cell) == []
    cell = remove_finding(cell, get_finding(cell, spread, ISOLATED_INDEX))
    (box,) = editing.find_undetected_objects(cell)
    assert compute_ious(np.array([box]), spread.boxes)[0, ISOLATED_INDEX] > 0.7
    assert_matches_chromosome(*editing.add_finding(cell, spread.axes[ISOLATED_INDEX][30:31]), spread, ISOLATED_INDEX)
    assert_matches_chromosome(*editing.add_finding(cell, spread.axes[ISOLATED_INDEX][::5]), spread, ISOLATED_INDEX)


def test_undetected_chromosome_on_a_nucleus_is_reported(cell, spread):
    finding = get_finding(cell, spread, ISOLATED_INDEX)
    x0, y0, x1, y1 = np.array(finding.box, int)
    image = np.pad(cell.image, ((0, 0), (0, 400)), constant_values=np.median(cell.image))
    x, y = cell.image.shape[1] + 200, 200
    image[y - 50 :, x - 50 :][: y1 - y0, : x1 - x0] = cell.image[y0:y1, x0:x1]
    nucleus = cv2.circle(np.ones(image.shape, np.float32), (x, y), 150, 0.7, -1)
    (box,) = editing.find_undetected_objects(replace(cell, image=(image * nucleus).astype(np.uint8)))
    assert compute_ious(np.array([box]), np.array([[0, 0, x1 - x0, y1 - y0]]) + [x - 50, y - 50] * 2)[0, 0] > 0.5


def test_click_adds_only_one_chromosome_of_crossing(cell, spread):
    assert_matches_chromosome(
        *editing.add_finding(remove_finding(cell, get_finding(cell, spread, 0)), spread.axes[0][30:31]), spread, 0
    )


def test_add_works_in_cell_without_findings(cell, spread):
    (added_finding,) = editing.add_finding(replace(cell, findings=()), spread.axes[ISOLATED_INDEX][::5])
    assert compute_true_box_ious([added_finding], spread)[0, ISOLATED_INDEX] > 0.7


def test_retouch_erases_and_repaints(cell, spread):
    original_finding, tip_stroke = get_finding(cell, spread, ISOLATED_INDEX), spread.axes[ISOLATED_INDEX][:50]
    (shortened_finding,) = editing.retouch_finding(cell, original_finding, tip_stroke, 16, erase=True)
    assert shortened_finding.name == original_finding.name
    assert compute_true_box_ious([shortened_finding], spread)[0, ISOLATED_INDEX] < 0.7
    assert_matches_chromosome(
        *editing.retouch_finding(cell, shortened_finding, spread.axes[ISOLATED_INDEX][8:70], 9), spread, ISOLATED_INDEX
    )


def test_invalid_edits_raise_specific_errors(cell, spread):
    isolated_finding, axis = get_finding(cell, spread, ISOLATED_INDEX), spread.axes[ISOLATED_INDEX]
    for expected_message, apply_edit in {
        "does not cut": lambda: editing.split_finding(cell, isolated_finding, [(0, 0), (3, 3)]),
        "two crossing": lambda: editing.separate_crossing(cell, isolated_finding, axis),
        "at least two": lambda: editing.join_findings(cell, [isolated_finding]),
        "no unmarked chromosome": lambda: editing.add_finding(cell, axis[30:31]),
        "Too little": lambda: editing.retouch_finding(cell, isolated_finding, axis, 30, erase=True),
        "radius": lambda: editing.retouch_finding(cell, isolated_finding, axis, -1),
        "list of": lambda: editing.add_finding(cell, [(np.nan, 1)]),
    }.items():
        with pytest.raises(InputError, match=expected_message):
            apply_edit()


def test_speck_left_by_a_split_is_not_a_chromosome(cell, spread):
    finding, axis = get_finding(cell, spread, ISOLATED_INDEX), spread.axes[ISOLATED_INDEX]
    normal = (axis[30] - axis[10])[::-1] * [0.7, -0.7]
    parts = editing.split_finding(cell, finding, [axis[18] - normal, axis[18] + normal])
    assert replace(cell, findings=(*remove_finding(cell, finding).findings, *parts)).iscn == "46,XY"


def test_join_of_two_chromosomes_needs_review(cell, spread):
    first, second = (get_finding(cell, spread, index) for index in (20, 30))
    other_findings = remove_finding(remove_finding(cell, first), second).findings
    joined_cell = replace(cell, findings=(*other_findings, *editing.join_findings(cell, [first, second])))
    assert joined_cell.chromosomes[-1].warning == "outline"
