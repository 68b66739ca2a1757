"""Cells of one case that are pictures of the same metaphase."""

import numpy as np
import pytest

from structip_web.karyotype.evidence import build_evidence
from structip_web.karyotype.export.records import CaseRecord, CellRecord
from structip_web.karyotype.export.repeats import find_repeats
from structip_web.karyotype.solving import compute_hypothesis
from tests.support.cells import make_bar_cell

GRID_HYPOTHESIS = compute_hypothesis(build_evidence(make_bar_cell(), "spread"), {})


def scatter_chromosomes(seed, factor=1, offset=0):
    """Return a hypothesis with random axes, to which the complex `factor` and `offset` are applied."""
    rng, entities = np.random.default_rng(seed), {}
    for entity_id, entity in GRID_HYPOTHESIS["things"].items():
        tips = complex(*rng.uniform(0, 600, 2)) + np.array([-40, 40]) * np.exp(1j * rng.uniform(0, 2 * np.pi))
        entities[entity_id] = entity | {"axis": [[tip.real, tip.imag] for tip in factor * tips + offset]}
    return GRID_HYPOTHESIS | {"things": entities}


@pytest.mark.parametrize("seed", range(5))
def test_repeat_is_found_after_a_shift_a_rotation_a_scaling_and_a_wrong_label(seed):
    repeat = scatter_chromosomes(seed, factor=0.7 * np.exp(1j * seed), offset=300 - 80j)
    repeat["things"]["c1"]["answer"] = "2"
    assert find_repeats([*map(scatter_chromosomes, range(40)), repeat]) == {40: seed}


def test_sheets_and_cutouts_with_one_layout_are_not_repeats():
    cutouts = scatter_chromosomes(0) | {"kind": "cutouts"}
    assert find_repeats([GRID_HYPOTHESIS, GRID_HYPOTHESIS, cutouts, cutouts]) == {}


@pytest.mark.parametrize(("use", "is_listed"), [("karyotyped", True), ("excluded", False)])
def test_repeat_makes_the_result_provisional_until_it_is_excluded(use, is_listed):
    cells = [CellRecord(number, "", scatter_chromosomes(number), None) for number in (1, 2)]
    reasons = CaseRecord([*cells, CellRecord(3, "", scatter_chromosomes(2), None, use=use)]).get_provisional_reasons()
    assert any(reason.startswith("Cells 2 and 3 show one metaphase") for reason in reasons) == is_listed
