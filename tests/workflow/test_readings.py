"""Blind double reading."""

import pytest

from structip_web.cases.models import Item
from structip_web.interaction.registry import get_task
from structip_web.review.audit.verification import find_faults
from structip_web.workflow.double_reading.entity_alignment import align_hypotheses
from tests.support.samples import build_set_action
from tests.support.workflow import assert_error, assert_success

CORRECTED_ENTITY_IDS = {"karyotype": "c1", "matching": "m1"}


def get_comparison(driver):
    (comparison,) = assert_success(driver.get("supervisor", "readings/comparison/"))
    return comparison


def get_differences(driver):
    """Return (first reader's answer, second reader's answer, the case's answer, settled) by entity key."""
    return {
        difference["thing"]: (
            *(reader_answer["answer"] for reader_answer in [*difference["opinions"], difference["present"]]),
            difference["settled"],
        )
        for difference in get_comparison(driver)["differences"]
    }


def complete_readings(driver, first_actions=(), second_actions=()):
    """Start a double reading, apply each reader's actions, and submit both readings."""
    readings = driver.start_double_reading()
    for reading, reader, actions in zip(
        readings, ("annotator", "teammate"), (first_actions, second_actions), strict=True
    ):
        for action in actions:
            assert_success(reading.act(reader, action))
        reading.accept_and_submit(reader)
    return readings


def test_readings_start_from_first_proposal(task_driver):
    client = task_driver.get_client("annotator")
    proposal = client.get_snapshot(task_driver.item)["hypothesis"]
    assert_success(task_driver.act("supervisor"))
    assert_success(task_driver.post_item("supervisor", "comments", text="A hint"))
    first_reading, second_reading = task_driver.start_double_reading()
    assert client.get_snapshot(first_reading.item)["hypothesis"] == proposal
    assert assert_success(client.get(f"/api/items/{first_reading.item}/comments/")) == []
    assert Item.objects.get(pk=first_reading.item).feedback == {}
    assert_success(first_reading.act("annotator"))
    assert task_driver.get_client("teammate").get_snapshot(second_reading.item)["hypothesis"] == proposal
    assert "double read" in assert_error(task_driver.act("supervisor"))


def test_readers_see_only_their_reading_until_unblinding(driver, other_clinic_id):
    def get_visibility(username):
        return [case_driver.get(username).status_code == 200 for case_driver in (driver, first_reading, second_reading)]

    assert_success(driver.post("supervisor", "shares", clinic=other_clinic_id))
    first_reading, second_reading = driver.start_double_reading(["annotator", "administrator"])
    first_reading.accept_and_submit()
    assert [
        get_visibility(username) for username in ("annotator", "administrator", "supervisor", "teammate", "outsider")
    ] == [
        [False, True, False],
        [False, False, True],
        [True, True, True],
        [True, False, False],
        [True, False, False],
    ]
    reader = driver.get_client("administrator")
    assert [row["id"] for row in assert_success(reader.get("/api/cases/"))["results"]] == [second_reading.case]
    assert assert_success(reader.post_json("/api/cases/next/"))["id"] == second_reading.case
    assert assert_success(driver.get("teammate", "readings/comparison/")) == []
    assert_error(second_reading.act("supervisor"), 403)

    assert_success(first_reading.post("annotator", "recall"))
    first_reading.accept_and_submit()
    second_reading.accept_and_submit("administrator")
    assert (get_visibility("annotator"), get_visibility("guest")) == ([True, True, True], [True, False, False])
    assert [row["id"] for row in assert_success(reader.get("/api/cases/"))["results"]] == [driver.case]
    assert "neither can change" in assert_error(first_reading.post("annotator", "recall"))
    assert_error(first_reading.post_item("annotator", "comments", text="Late"), 403)
    assert "one of the readers" in assert_error(driver.post_item("administrator", "adopt", reading=second_reading.case))


def test_comments_of_readings_reach_case_when_both_are_in(task_driver):
    def get_comments():
        comments = assert_success(task_driver.get_client("supervisor").get(f"/api/items/{task_driver.item}/comments/"))
        return [(comment["author"]["name"], comment["text"], comment["thing"]) for comment in comments]

    entity_id = CORRECTED_ENTITY_IDS[task_driver.task]
    first_reading, second_reading = task_driver.start_double_reading()
    assert_success(second_reading.post_item("teammate", "comments", text="Poor spread"))
    assert_success(first_reading.post_item("annotator", "comments", text="Unsure", thing=entity_id))
    first_reading.accept_and_submit()
    assert get_comments() == []
    second_reading.accept_and_submit("teammate")
    assert get_comments() == [("Teammate", "Poor spread", ""), ("Annotator", "Unsure", entity_id)]
    assert list(find_faults()) == []


def test_worklist_gives_only_own_reading_of_case(driver):
    def find_readings(username):
        page = assert_success(driver.get_client(username).get("/api/cases/", {"original": driver.case}))
        return [row["id"] for row in page["results"]]

    first_reading, second_reading = driver.start_double_reading()
    readings = [find_readings(username) for username in ("annotator", "teammate", "supervisor", "outsider")]
    assert readings == [[first_reading.case], [second_reading.case], [], []]


@pytest.mark.parametrize(
    "readers", [["annotator"], ["annotator"] * 2, ["annotator", "supervisor"], ["guest", "teammate"]]
)
def test_readers_must_be_two_other_annotators(driver, users, readers):
    assert_error(driver.post("supervisor", "readings", readers=[users[name].pk for name in readers]), 400)
    assert assert_success(driver.get("guest"))["readings"] == []


@pytest.mark.parametrize("transition", ["trash", "triage", "shares", "readings", "purge"])
def test_reading_rejects_case_transitions(driver, users, other_clinic_id, transition):
    reading, _ = driver.start_double_reading(["administrator", "teammate"])
    readers = [users[name].pk for name in ("annotator", "teammate")]
    assert "blind reading" in assert_error(
        reading.post("administrator", transition, clinic=other_clinic_id, readers=readers, reason="x")
    )


def test_cancelled_readings_stay_hidden_and_allow_restart(driver):
    first_reading, second_reading = driver.start_double_reading()
    assert assert_success(driver.post("supervisor", "readings/cancel"))["status"] == "in_progress"
    assert_error(first_reading.act("annotator"))
    assert second_reading.get("annotator").status_code == 404
    complete_readings(driver)
    assert get_differences(driver) == {}


def test_discrepancy_must_be_resolved_before_submission(task_driver):
    entity_id = CORRECTED_ENTITY_IDS[task_driver.task]
    first_reading, second_reading = task_driver.start_double_reading()
    first_reading.accept_and_submit()
    assert_success(
        second_reading.get_client("teammate").accept(second_reading.item)
    )  # so that the correction moves nothing else
    assert_success(second_reading.act("teammate"))
    second_reading.accept_and_submit("teammate")
    proposed_answer, corrected_answer = {"karyotype": ("1", "2"), "matching": ("f1", "none")}[task_driver.task]
    assert get_differences(task_driver) == {entity_id: (proposed_answer, corrected_answer, proposed_answer, False)}
    assert (
        get_comparison(task_driver)["agreed"] + 1
        == get_comparison(task_driver)["things"]
        == {"karyotype": 46, "matching": 12}[task_driver.task]
    )

    assert_success(task_driver.get_client("supervisor").accept(task_driver.item))
    assert "1 left" in assert_error(task_driver.post("supervisor", "submit"))
    assert_success(task_driver.post_item("supervisor", "settle", thing=entity_id, answer=corrected_answer))
    assert get_differences(task_driver) == {entity_id: (proposed_answer, corrected_answer, corrected_answer, True)}
    assert_success(task_driver.accept_and_submit("supervisor").sign())
    assert assert_success(task_driver.get("guest"))["signatures"][0]["analysts"] == ["Annotator", "Teammate"]


def test_adoption_resolves_discrepancies_until_undone_or_edited(driver):
    first_reading, _ = complete_readings(driver, [build_set_action("m1", "none")], [build_set_action("m2", "none")])
    before = get_differences(driver)
    assert before == {"m1": ("none", "f1", "f1", False), "m2": ("f2", "none", "f2", False)}
    assert_success(driver.post_item("supervisor", "adopt", reading=first_reading.case))
    assert (
        driver.get_client("guest").get_snapshot(driver.item)["hypothesis"]
        == driver.get_client("supervisor").get_snapshot(first_reading.item)["hypothesis"]
    )
    assert_success(driver.act("supervisor", {"type": "undo"}))
    assert get_differences(driver) == before
    assert_success(driver.act("supervisor", {"type": "redo"}))
    assert_success(driver.act("annotator", build_set_action("m2", "none")))
    assert get_differences(driver) == {"m1": ("none", "f1", "none", True), "m2": ("f2", "none", "none", False)}


def test_adjudicator_who_also_edits_is_analyst(driver):
    first_reading, _ = complete_readings(driver)
    assert_success(driver.post_item("supervisor", "adopt", reading=first_reading.case))
    assert_success(driver.act("supervisor"))
    assert_success(driver.post_item("supervisor", "settle", thing="m1", answer="none"))
    assert "another supervisor" in assert_error(driver.accept_and_submit("supervisor").sign())


@pytest.mark.parametrize(
    ("entity_id", "answer"), [("m99", None), ("m1", None), ("m1", "f99"), ("m1", "m2"), ("m1", "")]
)
def test_impossible_resolution_is_rejected(driver, entity_id, answer):
    complete_readings(driver, [build_set_action("m1", "none")])
    assert_error(driver.post_item("supervisor", "settle", thing=entity_id, answer=answer), 400)


def build_add_pair_action(name, shift=0):
    points = {f"m13.{name}": [600 + shift, 600], f"f13.{name}": [610 + shift, 870]}
    return {"type": "add", "points": points, "pair": list(points)}


def test_pairs_added_by_both_readers_match_by_position(driver):
    _, second_reading = complete_readings(driver, [build_add_pair_action("a")], [build_add_pair_action("b", shift=1)])
    assert (get_comparison(driver)["agreed"], get_comparison(driver)["things"]) == (13, 13)
    assert get_differences(driver) == {"m13.a": ("f13.a", "f13.a", None, False)}
    assert "other objects" in assert_error(driver.post_item("supervisor", "settle", thing="m13.a", answer="f13.a"), 400)
    assert_success(driver.post_item("supervisor", "adopt", reading=second_reading.case))
    assert get_differences(driver) == {}
    assert_success(driver.act("supervisor", build_set_action("m13.b", "none")))
    assert_success(driver.post_item("supervisor", "settle", thing="m13.a", answer="f13.a"))
    assert driver.get_client("guest").get_snapshot(driver.item)["hypothesis"]["things"]["m13.b"]["answer"] == "f13.b"


def test_point_moved_by_one_reader_is_discrepancy(driver):
    x, y = driver.get_client("guest").get_snapshot(driver.item)["hypothesis"]["fixed_points"]["f1"]["at"]
    complete_readings(driver, [], [{"type": "move", "point": "f1", "to": [x + 40, y], "pair": ["m1", "f1"]}])
    (difference,) = get_comparison(driver)["differences"]
    assert [reader_answer["possible"] for reader_answer in difference["opinions"]] == [True, False]


def test_entity_in_one_reading_can_be_excluded(driver):
    complete_readings(driver, [build_add_pair_action("a")])
    assert_success(driver.post_item("supervisor", "settle", thing="m13.a", answer=None))
    assert get_differences(driver) == {"m13.a": ("f13.a", None, None, True)}


def test_chromosomes_match_by_position_in_either_orientation():
    def build_hypothesis(**axes):
        return {"things": {entity_id: {"axis": axis, "width": 10} for entity_id, axis in axes.items()}}

    first = build_hypothesis(a=[[0, 0], [60, 60]], b=[[0, 60], [60, 0]])  # a crossing, separated
    second = build_hypothesis(y=[[61, 2], [1, 59]], z=[[1, 1], [30, 30]])
    assert [hypothesis.entity_ids for hypothesis in align_hypotheses(get_task("karyotype"), [first, second])] == [
        {"a": "a", "b": "b"},
        {"b": "y", "z": "z"},
    ]
