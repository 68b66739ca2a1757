from typing import get_args

import numpy as np
import pytest

from structip_web.matching import KINDS
from structip_web.matching.formats import write_points
from structip_web.matching.images.detectors import DETECTORS
from structip_web.tasks.matching import actions
from tests.support.pairs import (
    IMAGE_SHIFT,
    PairDriver,
    make_point_file,
    make_point_sets,
    make_reversed_point_files,
    make_shifted_images,
    make_unrelated_images,
    make_warped_pairs_file,
)

EXPECTED_ANSWERS = {f"m{number}": f"f{13 - number}" for number in range(1, 13)}


@pytest.fixture
def upload_pair(get_client):
    return lambda **files: PairDriver(get_client("annotator"), **files)


@pytest.fixture
def pair(upload_pair):
    return upload_pair(**make_reversed_point_files())


def test_setting_choices_match_library():
    assert get_args(actions.Kind) == ("auto", *KINDS)
    assert set(get_args(actions.Detector)) == set(DETECTORS)


def test_initial_hypothesis_has_confidence_and_error_for_each_pair(pair):
    assert pair.answers == EXPECTED_ANSWERS
    assert all(entity["confidence"] > 0.9 and entity["error"] < 3 for entity in pair.hypothesis["things"].values())
    assert pair.hypothesis["next"] in EXPECTED_ANSWERS


def test_set_locks_point_and_solver_reassigns_competing_point(pair):
    changes = pair.act("set", point="m1", partner="f11")["changes"]
    assert {change["thing"]: change["by_solver"] for change in changes} == {"m1": False, "m2": True}
    assert pair["m1"]["locked"]
    assert pair["m1"]["far"]
    pair.act("set", point="m2", partner="f11")
    assert pair.answers == EXPECTED_ANSWERS
    assert not pair["m1"]["locked"]


def test_reject_set_none_and_unlock_update_answers(pair):
    pair.act("confirm", seen={"m1": "f12"})
    pair.act("reject", point="m1", partner="f12")
    pair.act("set", point="m2", partner="none")
    assert pair.answers == EXPECTED_ANSWERS | {"m1": "none", "m2": "none"}
    assert (pair["m1"]["locked"], pair["m1"]["rejected"], pair["m2"]["locked"]) == (False, ["f12"], True)
    for point in ("m1", "m2"):
        pair.act("unlock", point=point)
    assert pair.answers == EXPECTED_ANSWERS


def test_moving_point_invalidates_acceptance(pair):
    assert pair.client.accept(pair.id).status_code == 200
    assert pair.hypothesis["summary"]["accepted"]
    pair.act("move", point="f1", to=[1, 2])
    assert not pair.hypothesis["summary"]["accepted"]
    pair.act("undo")
    assert pair.hypothesis["summary"]["accepted"]


def test_wrong_assignment_is_overruled_below_full_trust(pair):
    pair.act("configure", trust=0.7)
    pair.act("set", point="m1", partner="f3")
    assert pair.answers == EXPECTED_ANSWERS
    assert (pair["m1"]["overruled"], pair["m1"]["said"], pair["m1"]["doubtful"]) == (True, "f3", True)
    assert pair.hypothesis["similarity"] == 0
    pair.act("configure", trust=1)
    assert pair["m1"]["answer"] == "f3"


@pytest.mark.parametrize("points", [["m3"], ["f10"], ["m3", "f10"]])
def test_delete_preserves_other_pairs(pair, points):
    pair.act("delete", points=points)
    assert {point_id: answer for point_id, answer in pair.answers.items() if answer != "none"} == {
        point_id: answer for point_id, answer in EXPECTED_ANSWERS.items() if point_id != "m3"
    }
    assert "no longer there" in pair.act("move", 409, point=points[0], to=[0, 0])["detail"]


def test_undo_restores_hypothesis_for_every_action_type(pair):
    previous_hypotheses = []
    for action_type, fields in [
        ("add", {"points": {"m0.a": [5, 5], "f0.a": [253, 37]}, "pair": ["m0.a", "f0.a"]}),
        ("move", {"point": "f0.a", "to": [254, 38]}),
        ("delete", {"points": ["m2"]}),
        ("import", {"moving": [{"label": "extra", "at": [9, 300]}]}),
        ("configure", {"kind": "warp"}),
        ("reject", {"point": "m4", "partner": "f9"}),
    ]:
        previous_hypotheses.append(pair.hypothesis)
        pair.act(action_type, **fields)
        assert pair.hypothesis != previous_hypotheses[-1]
    for hypothesis in reversed(previous_hypotheses):
        pair.act("undo")
        assert pair.hypothesis == hypothesis


@pytest.mark.parametrize("kind", KINDS)
def test_configured_transform_kind_is_fitted(upload_pair, kind):
    pair = upload_pair(pairs=make_warped_pairs_file())
    pair.act("configure", kind=kind)
    assert pair.transform.kind == kind


def test_mirrored_setting_matches_reflected_points(upload_pair):
    moving, fixed = make_point_sets()
    pair = upload_pair(moving=make_point_file("a.csv", moving * (-1, 1)), fixed=make_point_file("b.csv", fixed))
    assert pair.answers != EXPECTED_ANSWERS
    pair.act("configure", mirrored=True)
    assert pair.answers == EXPECTED_ANSWERS


def test_collinear_points_are_reported_at_fault(upload_pair):
    collinear_points = np.outer([0, 1, 3, 7], [10, 5])
    pair = upload_pair(
        moving=make_point_file("a.csv", collinear_points), fixed=make_point_file("b.csv", 2 * collinear_points)
    )
    pair.act("pair_rows")
    pair.act("configure", kind="affine")
    assert "on one line" in pair.hypothesis["fallback"]
    assert (pair.hypothesis["at_fault"], pair.transform.kind) == (["m1", "m2", "m3", "m4"], "similarity")


@pytest.mark.slow
def test_changing_detector_preserves_confirmed_pairs(upload_pair):
    pair = upload_pair(**make_shifted_images())
    assert pair.transform([(100, 100)])[0] == pytest.approx(100 + IMAGE_SHIFT, abs=0.3)
    initial_answers = pair.answers
    confirmed_id = next(iter(initial_answers))
    pair.act("confirm", seen={confirmed_id: initial_answers[confirmed_id]})
    pair.act("configure", detector="harris")
    assert pair.answers.items() & initial_answers.items() == {(confirmed_id, initial_answers[confirmed_id])}
    assert len(pair.answers) > 10
    pair.act("undo")
    assert pair.answers == initial_answers


@pytest.mark.slow
def test_unrelated_images_align_only_after_two_added_pairs(upload_pair):
    pair = upload_pair(**make_unrelated_images())
    assert pair.hypothesis["summary"]["headline"] == "Not aligned: place a pair"
    for route in ("transform/", "warped/", "pairs/csv/", "snap/?side=moving&x=1&y=1"):
        assert pair.get(route).status_code == 409
    assert pair.client.accept(pair.id).status_code == 409
    pair.add_pair(1, (50, 50), (60, 50))
    assert "transform" not in pair.hypothesis
    assert pair.get("pairs/csv-pairs/?confirmed=true").status_code == 200
    pair.add_pair(2, (300, 200), (310, 200))
    assert pair.transform([(0, 0)])[0] == pytest.approx((10, 0), abs=1e-6)
    pair.act("delete", points=["m0.2"])
    assert "transform" not in pair.hypothesis


def test_confirmed_pairs_resolve_symmetric_alignment(upload_pair):
    """A square grid matches itself under four rotations, and the confirmed pairs select one."""
    grid = np.mgrid[0:500:100, 0:500:100].reshape(2, -1).T
    pair = upload_pair(moving=make_point_file("a.csv", grid), fixed=make_point_file("b.csv", grid + 7))
    assert "transform" not in pair.hypothesis
    pair.act("set", point="m1", partner="f25")
    pair.act("set", point="m5", partner="f21")
    assert pair.answers == {f"m{number}": f"f{26 - number}" for number in range(1, 26)}
    assert "transform" in pair.hypothesis


@pytest.mark.parametrize(
    ("action_type", "fields"),
    [
        ("add", {"points": {"m1": [0, 0]}}),
        ("move", {"point": "m1", "to": [1e30, 0]}),
        ("set", {"point": "f1", "partner": "m1"}),
        ("configure", {}),
        ("configure", {"trust": 0.2}),
        ("import", {}),
        ("import", {"moving": [{"label": "a", "at": [1, 1]}], "in_order": True}),
    ],
)
def test_invalid_action_does_not_change_revision(pair, action_type, fields):
    pair.act(action_type, 400, **fields)
    assert pair.client.get_snapshot(pair.id)["revision"] == 1


def test_concurrent_assignment_of_same_partner_conflicts(pair, get_client):
    pair.act("set", point="m1", partner="f5")
    stale_response = get_client("teammate").act(pair.id, {"type": "set", "point": "m2", "partner": "f5"}, revision=1)
    assert stale_response.status_code == 409
    assert "Annotator" in stale_response.json()["detail"]


def test_one_pair_defines_translation(upload_pair):
    pair = upload_pair(pairs=write_points("csv-pairs", np.array([[10, 20]]), np.array([[40, 25]]))[0])
    pair.act("add", points={"m0.a": [90, 90], "f0.a": [0, 300]})
    assert "transform" not in pair.hypothesis
    pair.act("configure", kind="translation")
    assert pair.hypothesis["summary"]["headline"] == "1 pair, translation"
    np.testing.assert_allclose(pair.transform([[0, 0]]), [[30, 5]], atol=1e-9)


def test_one_pair_defines_translation_of_unrelated_point_files(upload_pair):
    moving, fixed = make_point_sets(seed=1)[0], make_point_sets(seed=2)[0]
    pair = upload_pair(moving=make_point_file("a.csv", moving), fixed=make_point_file("b.csv", fixed))
    pair.act("configure", kind="translation")
    pair.act("set", point="m1", partner="f1")
    np.testing.assert_allclose(pair.transform(moving[:1]), fixed[:1])


def test_spline_passes_through_dragged_point(pair):
    pair.act("configure", kind="spline")
    position = np.add(pair["f12"]["at"], 9).tolist()
    pair.act("move", point="f12", to=position, pair=["m1", "f12"])
    np.testing.assert_allclose(pair.transform([pair["m1"]["at"]]), [position], atol=1e-6)


def test_pairs_with_equal_file_names_get_distinct_names(pair):
    pair.client.upload(pair.case, **make_reversed_point_files(seed=1))
    items = pair.client.get(f"/api/cases/{pair.case}/").json()["items"]
    assert [item["name"] for item in items] == ["moving to fixed", "moving to fixed (2)"]
