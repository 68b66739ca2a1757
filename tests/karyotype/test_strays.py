import numpy as np
import pytest

from structip_web.karyotype import Cell
from structip_web.karyotype.vision.strays import set_aside_strays
from tests.support.cells import MALE_LABELS, make_bar_cell

IMAGE_SHAPE = (2000, 2000)


def translate_finding(finding, offset):
    fields = {name: (np.array(getattr(finding, name)) + offset).tolist() for name in ("outline", "axis", "centromere")}
    return type(finding)(**vars(finding) | fields | {"box": (np.array(finding.box) + np.tile(offset, 2)).tolist()})


def solve_with_outliers(cell_labels, outlier_labels, offset):
    """Return the solved outliers, which are drawn as the first bars of a second cell at `offset`."""
    findings = [translate_finding(finding, (10, 100)) for finding in make_bar_cell(cell_labels).findings]
    findings += [translate_finding(finding, offset) for finding in make_bar_cell(outlier_labels).findings]
    chromosomes = set_aside_strays(Cell(np.zeros(IMAGE_SHAPE, np.uint8), "G", "", tuple(findings))).chromosomes
    assert [chromosome.label for chromosome in chromosomes[: len(cell_labels)]] == list(cell_labels)
    return chromosomes[len(cell_labels) :]


@pytest.mark.parametrize(
    ("labels", "offset", "reason"),
    [
        (["5"], (900, 900), "far from the spread"),
        (["X", "19"], (700, 200), "far from the spread"),
        (["5"], (100, -10), "cut by the frame"),
        (MALE_LABELS[:30], (900, 900), "another metaphase"),
    ],
)
def test_surplus_outliers_are_discarded_and_keep_their_class_as_an_alternative(labels, offset, reason):
    strays = solve_with_outliers(MALE_LABELS, labels, offset)
    assert [(stray.label, stray.alternatives[0][0]) for stray in strays] == [(None, label) for label in labels]
    assert all(reason in stray.name for stray in strays)


@pytest.mark.parametrize("offset", [(900, 900), (100, -10)])
@pytest.mark.parametrize("label", ["5", "21", "X"])
def test_isolated_stray_is_doubtful_since_it_may_be_a_gain(label, offset):
    (stray,) = solve_with_outliers(MALE_LABELS, [label], offset)
    assert (stray.label, stray.confidence < 0.9) == (None, True)


def test_one_stray_of_another_metaphase_is_to_check():
    strays = solve_with_outliers(MALE_LABELS, MALE_LABELS[::2], (900, 900))
    assert sum(stray.needs_review for stray in strays) == 1


def test_surplus_chromosome_within_the_spread_is_kept():
    assert solve_with_outliers(MALE_LABELS, ["21"], (420, 200))[0].label == "21"


@pytest.mark.parametrize(("offset", "is_doubtful"), [((520, 200), False), ((1500, 1500), True)])
@pytest.mark.parametrize("label", ["5", "Y"])
def test_outlier_that_a_trisomic_cell_lacks_is_kept(label, offset, is_doubtful):
    cell_labels = [*MALE_LABELS, "21"]
    cell_labels.remove(label)
    (outlier,) = solve_with_outliers(cell_labels, [label], offset)
    assert (outlier.label, outlier.confidence < 0.9) == (label, is_doubtful)
