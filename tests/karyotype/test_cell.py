import numpy as np
import pytest

from structip_web.karyotype import Cell, Finding, solve
from structip_web.karyotype.cell import find_exclusive_pairs
from structip_web.karyotype.classes import LABELS
from structip_web.karyotype.synthetic import NORMAL_MALE


def make_finding(probabilities, start, end):
    scores = np.log([probabilities.get(label, 1e-6) for label in LABELS])
    axis = np.linspace(start, end, 9)
    x0, y0, x1, y1 = box = (*(axis.min(0) - 8), *(axis.max(0) + 8))
    outline = [(x0, y0), (x1, y0), (x1, y1)]
    return Finding(name="", box=box, outline=outline, axis=axis, width=16, centromere=axis[4], angle=0, scores=scores)


def make_cell(probabilities):
    findings = tuple(make_finding(row, (30 * index, 0), (30 * index, 80)) for index, row in enumerate(probabilities))
    return Cell(np.zeros((1, 1), np.uint8), "G", "test", findings)


def test_locking_one_label_relabels_the_displaced_chromosome():
    probabilities = [{label: 1} for label in NORMAL_MALE]
    probabilities[3], probabilities[4] = {"5": 0.7, "4": 0.3}, {"4": 0.7, "5": 0.3}
    cell = make_cell(probabilities)
    assert [chromosome.label for chromosome in cell.chromosomes[3:5]] == ["5", "4"]
    assert cell.chromosomes[3].alternatives[0][0] == "4"
    corrected = cell.with_labels({3: "4"})
    assert [(chromosome.label, chromosome.locked) for chromosome in corrected.chromosomes[3:5]] == [
        ("4", True),
        ("5", False),
    ]
    assert corrected.with_labels({20: None}).locked == {3: "4", 20: None}
    assert corrected.with_labels({20: None}).iscn == "45,XY,-21"
    with pytest.raises(ValueError, match="no object 99"):
        cell.with_labels({99: "7"})


def test_duplicate_detections_are_exclusive_but_crossing_ones_are_not():
    complete = make_finding({"1": 0.99, None: 0.01}, (0, 0), (100, 100))
    partial = make_finding({"9": 0.6, None: 0.4}, (2, 0), (60, 60))
    crossing = make_finding({"2": 1}, (0, 100), (100, 0))
    assert find_exclusive_pairs([complete, partial, crossing]) == ((0, 1),)
    assert [chromosome.label for chromosome in solve([complete, partial, crossing])] == ["1", None, "2"]
    assert [chromosome.label for chromosome in solve([complete, partial, crossing], {1: "9"})] == [None, "9", "2"]


def test_finding_round_trips_through_json_and_rejects_nan():
    original = make_finding({"X": 1}, (0, 0), (5, 70))
    assert Finding.model_validate_json(original.model_dump_json()) == original
    with pytest.raises(ValueError, match="finite"):
        Finding.model_validate(original.model_dump() | {"angle": float("nan")})


@pytest.mark.parametrize(("probability", "expected"), [(0.6, 0.6), (0.9, 0.9), (0.99, 0.984), (0.999, 0.9975)])
def test_only_a_nearly_certain_confidence_is_lowered(probability, expected):
    probabilities = [{label: 1} for label in NORMAL_MALE[:-1]] + [{"Y": probability, "X": 1 - probability}]
    chromosome = make_cell(probabilities).chromosomes[-1]
    assert (chromosome.label, chromosome.confidence) == ("Y", pytest.approx(expected, abs=3e-4))
    assert chromosome.alternatives[0] == ("X", pytest.approx(1 - expected, abs=3e-4))
