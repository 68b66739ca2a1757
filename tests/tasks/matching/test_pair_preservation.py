"""No action discards pairs, points or a transform that it does not refer to. All the data is synthetic."""

import numpy as np
import pytest

from structip_web.matching.formats import write_points
from tests.support.pairs import PairDriver, make_reversed_point_files, make_shifted_images
from tests.tasks.matching.assertions import assert_accept_changes_nothing, assert_not_paired_near, drag_partner


@pytest.fixture
def upload_pair(get_client):
    return lambda **files: PairDriver(get_client("annotator"), **files)


@pytest.mark.parametrize("trust", [1, 0.7])
def test_accept_preserves_transform_and_errors(upload_pair, trust):
    pair = upload_pair(**make_reversed_point_files())
    pair.act("configure", trust=trust)
    pair.act("set", point="m1", partner="f3")
    assert_accept_changes_nothing(pair)
    pair.act("configure", kind="translation")
    assert pair.transform.kind == "translation"
    assert not pair.hypothesis["summary"]["accepted"]


def get_outlier_ids(pair):
    return {point_id for point_id, entity in pair.hypothesis["things"].items() if entity.get("far")}


@pytest.mark.parametrize(
    "make_files", [make_reversed_point_files, pytest.param(make_shifted_images, marks=pytest.mark.slow)]
)
def test_contradicting_drags_become_outliers_until_realigned(upload_pair, make_files):
    pair = upload_pair(**make_files())
    expected_answers = pair.answers
    drag_partner(pair, "m3", (90, 0))
    drag_partner(pair, "m9", (0, -90))
    assert pair.answers == expected_answers
    assert get_outlier_ids(pair) == {"m3", "m9"}
    assert pair.hypothesis["can_realign"]

    previous_hypothesis = pair.hypothesis
    pair.act("realign")
    assert "can_realign" not in pair.hypothesis
    assert pair["m3"]["locked"]
    assert not get_outlier_ids(pair)
    pair.act("undo")
    assert pair.hypothesis == previous_hypothesis


@pytest.mark.slow
def test_realign_is_refused_if_one_confirmed_pair_has_no_alignment(upload_pair):
    pair = upload_pair(**make_shifted_images())
    drag_partner(pair, "m3", (90, 0))
    assert "no other alignment" in pair.act("realign", 409)["detail"]


@pytest.mark.slow
def test_rejected_and_deleted_pairs_do_not_return_with_another_detector(upload_pair):
    pair = upload_pair(**make_shifted_images())
    positions = [pair[f"m{number}"]["at"] for number in range(1, 5)]
    pair.act("reject", point="m1", partner="f1")
    for point_ids in (["m2", "f2"], ["m3"], ["f4"]):
        pair.act("delete", points=point_ids)
    for detector in ("harris", "auto"):
        pair.act("configure", detector=detector)
        assert len(pair.answers) > 10
        assert pair["m1"]["rejected"] == ["f1"]
        assert_not_paired_near(pair.hypothesis, positions)


@pytest.mark.parametrize("seed", range(5))
def test_unpaired_points_do_not_change_alignment_of_confirmed_pairs(upload_pair, seed):
    rng = np.random.default_rng(seed)
    moving = np.array([[20, 30], [350, 40], [330, 280], [40, 260]])
    pair = upload_pair(pairs=write_points("csv-pairs", moving, moving + 50 + rng.normal(0, 6, (4, 2)))[0])
    expected_answers, expected_positions = pair.answers, pair.transform(moving)
    pair.act("add", points={"m0.a": rng.uniform(30, 150, 2).tolist()})
    pair.act("add", points={"f0.a": rng.uniform(250, 350, 2).tolist()})
    assert pair.answers == expected_answers | {"m0.a": "none"}
    np.testing.assert_allclose(pair.transform(moving), expected_positions, atol=1e-6)
