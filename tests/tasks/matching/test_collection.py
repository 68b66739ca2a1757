import csv

import numpy as np
import pytest

from structip_web.imaging import Source, encode_image
from structip_web.imaging.tables import read_table
from structip_web.matching.formats.tps import read_specimens
from structip_web.review.audit.verification import find_faults
from structip_web.tasks.matching.collection import uploads
from tests.support.pairs import make_image_file, make_texture
from tests.support.specimens import make_specimen, make_specimen_file, make_tps_file
from tests.support.workflow import CaseDriver, assert_error, assert_success, run_worker

LANDMARK_IDS = [f"l{number}" for number in range(1, 9)]


class CollectionDriver:
    """Uploads specimens to a new case. The worker runs after each request."""

    def __init__(self, client, images, tps_file=None, **fields):
        self.client, self.case = client, client.create_case("collection")
        receipt = client.send_files(self.case, fields, specimen=images, landmarks=[tps_file] if tps_file else []).json()
        self.items, self.problems = [item["id"] for item in receipt["items"]], receipt["problems"]
        run_worker()

    def act(self, index, type, client=None, **fields):
        response = (client or self.client).act(self.items[index], {"type": type, **fields})
        run_worker()
        return response

    def accept(self, index):
        response = self.client.accept(self.items[index])
        run_worker()
        return response

    def get_hypothesis(self, index):
        return self.client.get_snapshot(self.items[index])["hypothesis"]

    def get_points(self, index):
        entities = self.get_hypothesis(index)["things"]
        return np.array([entities[point_id].get("at", [np.nan] * 2) for point_id in LANDMARK_IDS])

    def get(self, path=""):
        return self.client.get(f"/api/cases/{self.case}/collection/{path}")


@pytest.fixture
def collection(get_client):
    """One finished specimen with a curve, and two that are proposed from it."""
    images = list(map(make_specimen_file, range(3)))
    return CollectionDriver(get_client("annotator"), images, make_tps_file([0], has_curve=True))


def test_named_landmarks_of_accepted_specimen_are_proposed_on_others(get_client, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_SIDE_PIXELS", 350)  # so that the working image has another scale
    collection = CollectionDriver(get_client("annotator"), [make_specimen_file(0), make_specimen_file(1, angle=2)])
    assert "no landmark" in assert_error(collection.accept(0))
    for point_id, position in zip(LANDMARK_IDS, make_specimen(0)[1].tolist(), strict=True):
        assert_success(collection.act(0, "place", landmark=point_id, at=position))
    assert_success(collection.act(0, "rename", landmark="l8", label="=tip"))
    assert "already the name" in assert_error(collection.act(0, "rename", landmark="l1", label=" =tip"))
    assert not collection.get_hypothesis(1)["things"]

    assert_success(collection.accept(0))
    assert collection.get_hypothesis(1)["things"]["l8"]["name"] == "landmark 8 (=tip)"
    np.testing.assert_allclose(collection.get_points(1), make_specimen(1, angle=2)[1], atol=2.5)
    history = collection.client.get(f"/api/cases/{collection.case}/history/").json()
    assert history[0]["text"] == "updated the landmarks after Annotator accepted a specimen"
    assert collection.get("landmarks.csv").text.splitlines()[0].endswith("x7,y7,'=tip_x,'=tip_y")
    assert not list(find_faults())

    assert_success(collection.act(0, "undo"))
    assert not collection.get_hypothesis(1)["things"]


def test_correction_solves_occluded_landmark_again_and_undo_restores_it(get_client):
    image, expected = make_specimen(11)
    x, y = expected[3].astype(int)
    image[y - 35 : y + 35, x - 35 : x + 35] = 200
    images = [make_specimen_file(0), make_specimen_file(1), make_image_file("occluded.png", image)]
    collection = CollectionDriver(get_client("annotator"), images, make_tps_file([0, 1]))
    assert collection.get_hypothesis(2)["next"] == "l4"
    initial_points, position = collection.get_points(2), (expected[6] + (20, 0)).tolist()
    revision = collection.client.get_snapshot(collection.items[2])["revision"]
    event = assert_success(collection.act(2, "place", landmark="l7", at=position))
    assert {change["thing"]: change["by_solver"] for change in event["changes"]}.items() >= {
        ("l7", False),
        ("l4", True),
    }

    teammate, action = get_client("teammate"), {"type": "mark_missing", "landmark": "l7"}
    assert "changed the same" in assert_error(teammate.act(collection.items[2], action, revision=revision))
    assert_success(teammate.act(collection.items[2], action | {"landmark": "l1"}, revision=revision))
    assert_success(collection.act(2, "undo"))
    assert_success(collection.act(2, "undo", teammate))
    np.testing.assert_allclose(collection.get_points(2), initial_points, atol=0.5)


def test_new_example_corrects_proposals_but_not_user_answers(collection):
    """The user defines landmark 1 six pixels further left than the first example does."""
    assert_success(collection.act(2, "place", landmark="l2", at=[140, 150]))
    assert_success(collection.act(2, "mark_missing", landmark="l3"))
    first_hypothesis, initial_points = collection.get_hypothesis(0), collection.get_points(2)
    assert_success(collection.act(1, "place", landmark="l1", at=(make_specimen(1)[1][0] - (6, 0)).tolist()))
    displayed_points = collection.get_points(1)
    assert_success(collection.accept(1))
    np.testing.assert_array_equal(collection.get_points(1), displayed_points)
    assert collection.get_hypothesis(0) == first_hypothesis
    np.testing.assert_array_equal(collection.get_points(2)[1:3], [[140, 150], [np.nan, np.nan]])
    assert 1.5 < initial_points[0, 0] - collection.get_points(2)[0, 0] < 6


def test_added_landmark_reopens_accepted_specimen(collection):
    accepted_points = collection.get_points(0)
    assert_success(collection.act(1, "place", landmark="l10", at=make_specimen(1)[1][[3, 6]].mean(axis=0).tolist()))
    assert "First place landmark 9" in assert_error(collection.accept(1))
    assert_success(collection.act(1, "mark_missing", landmark="l9"))
    assert_success(collection.accept(1))
    hypothesis = collection.get_hypothesis(0)
    assert (hypothesis["summary"]["accepted"], hypothesis["things"]["l9"]["answer"]) == (False, "unplaced")
    np.testing.assert_allclose(hypothesis["things"]["l10"]["at"], accepted_points[[3, 6]].mean(axis=0), atol=6)
    np.testing.assert_array_equal(collection.get_points(0), accepted_points)

    assert_success(collection.client.post_json(f"/api/items/{collection.items[1]}/trash/"))
    run_worker()
    assert collection.get_hypothesis(0)["summary"]["accepted"]


def test_exports_keep_order_missing_landmarks_fields_and_curves(collection):
    assert_success(collection.act(1, "mark_missing", landmark="l2"))
    assert_success(collection.act(1, "describe", identifier="fly é", scale=2.5e-5))
    example_data = make_tps_file([0], has_curve=True).data
    assert collection.get("landmarks.tps?accepted=true").content == example_data
    specimens = read_specimens(read_table(Source("export.tps", collection.get("landmarks.tps").content)))
    assert specimens[1].fields == {"IMAGE": "s1.png", "ID": "fly é", "SCALE": "0.000025"}
    assert specimens[1].present_mask.tolist() == [True, False, *[True] * 6]
    assert [specimen.curves["CURVES"][0].shape for specimen in specimens] == [(2, 2)] * 3

    rows = list(csv.DictReader(collection.get("landmarks.csv").content.decode("utf-8-sig").splitlines()))
    assert [row["status"] for row in rows] == ["accepted", "provisional", "provisional"]
    assert (rows[0]["scale"], rows[1]["x2"]) == ("0.002", "")
    assert float(rows[2]["curve1_y2"]) == collection.get_hypothesis(2)["things"]["c1.2"]["at"][1]


def test_swapped_landmarks_are_outlier(get_client):
    collection = CollectionDriver(
        get_client("annotator"), list(map(make_specimen_file, range(6))), make_tps_file(range(6))
    )
    assert not any(specimen["outlier"] for specimen in collection.get().json()["specimens"])
    points = collection.get_points(4).tolist()
    collection.act(4, "place", landmark="l2", at=points[2])
    collection.act(4, "place", landmark="l3", at=points[1])
    specimens = collection.get().json()["specimens"]
    assert [specimen["name"] for specimen in specimens if specimen["outlier"]] == ["s4"]
    assert specimens[4]["worst_landmark"] in (2, 3)


def test_unaligned_specimen_exports_only_placed_landmarks(get_client):
    images = [make_specimen_file(0), make_image_file("noise.png", make_texture(400, 400))]
    collection = CollectionDriver(get_client("annotator"), images, make_tps_file([0]))
    assert np.isnan(collection.get_points(1)).all()
    collection.act(1, "place", landmark="l1", at=[70, 200])
    collection.act(1, "place", landmark="l8", at=[330, 200])
    assert collection.get_hypothesis(1)["summary"]["to_check"] == 6
    assert not np.isnan(collection.get_points(1)).any()
    assert ",not aligned,,70.0,200.0,,," in collection.get("landmarks.csv").text


def test_invalid_input_is_reported(get_client):
    client, blank = get_client("annotator"), Source("b.png", encode_image(np.zeros((30, 30), np.uint8), "png"))
    for tps_data, message in [
        (b"LM=1\n5 5\nIMAGE=other.png", "was not used"),
        (b"LM=1\n500 500\nIMAGE=b.png", "outside"),
        (b"LM=0\nIMAGE=b.png\nLM=0\nIMAGE=b.jpg", "several specimens"),
        (b"LM=1\n5 5\nLM=2\n5 5\n6 6", "expected LM=1"),
    ]:
        assert message in CollectionDriver(client, [blank], Source("a.tps", tps_data)).problems[0]
    tps_file = Source("a.tps", b"LM=1\n5 5")
    collection = CollectionDriver(client, [Source("a.png", b"text"), blank], tps_file)
    assert (len(collection.items), len(collection.problems), collection.get().json()["labels"]) == (1, 1, [])
    assert "No specimen has landmarks" in assert_error(collection.get("landmarks.tps"))
    assert "outside" in assert_error(collection.act(0, "place", landmark="l1", at=[5, 40]), 400)
    assert "at most 500" in assert_error(collection.act(0, "place", landmark="l501", at=[5, 5]), 400)
    assert "no point 1 of curve 1" in assert_error(collection.act(0, "place", landmark="c1.1", at=[5, 5]))
    unfinished = CollectionDriver(client, [blank], tps_file, options='{"finished": false}')
    assert unfinished.get_hypothesis(0)["summary"] == {"headline": "1 landmark", "to_check": 0, "accepted": False}


def test_blind_readings_agree_within_tolerance_and_are_adjudicated(get_client):
    driver = CaseDriver.create(get_client, "collection")
    x, y = driver.get_client("annotator").get_snapshot(driver.item)["hypothesis"]["things"]["l1"]["at"]
    first, second = driver.start_double_reading()
    assert_success(first.act("annotator", {"type": "place", "landmark": "l1", "at": [x + 1, y]}))
    assert_success(second.act("teammate", {"type": "place", "landmark": "l2", "at": [20, 30]}))
    run_worker()
    first.accept_and_submit("annotator")
    second.accept_and_submit("teammate")
    [comparison] = assert_success(driver.get("supervisor", "readings/comparison/"))
    [difference] = comparison["differences"]
    assert_success(driver.post_item("supervisor", "settle", thing="l2", answer=difference["opinions"][1]["answer"]))
    assert driver.get_client("annotator").get_snapshot(driver.item)["hypothesis"]["things"]["l2"]["at"] == [20, 30]
