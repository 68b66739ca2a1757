"""A task registered by one line of settings works throughout the shared code, on a real server and worker."""

from functools import cache, reduce

import pytest

from structip_web.imaging import Source
from structip_web.interaction.merge_patch import apply_patch
from tests.support.instance import Instance
from tests.support.workflow import CaseDriver, assert_error, assert_success

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def instance(tmp_path_factory):
    instance = Instance(tmp_path_factory.mktemp("tagging") / "data")
    instance.env["DJANGO_SETTINGS_MODULE"] = "tests.support.tagging_settings"
    with instance.with_users():
        yield instance


@pytest.fixture(scope="module")
def get_server_client(instance):
    return cache(instance.create_client)


@pytest.fixture
def driver(get_server_client):
    annotator = get_server_client("annotator")
    case_id = annotator.create_case("tagging")
    item_id = annotator.upload(case_id, text=Source("sentence.txt", b"dogs run cats run"))
    return CaseDriver(get_server_client, "tagging", case_id, item_id)


def build_tag_action(word_id, tag):
    return {"type": "tag", "word": word_id, "tag": tag}


def get_hypothesis(driver):
    return driver.get_client("supervisor").get_snapshot(driver.item)["hypothesis"]


def get_tags(driver):
    return [entity["answer"] for entity in get_hypothesis(driver)["things"].values()]


def test_upload_is_validated_by_the_task(driver):
    annotator, path = driver.get_client("annotator"), f"/api/cases/{driver.case}/items/"
    result = assert_success(annotator.post(path, files={"text": ("empty.txt", b" ")}))
    assert result == {"items": [], "problems": ["empty.txt contains no words."]}
    assert "Send files as text" in assert_error(annotator.post(path, files={"cell": ("cell.png", b"x")}), 400)


def test_action_undo_redo_and_replay(driver):
    proposal = get_hypothesis(driver)
    event = assert_success(driver.act("annotator", build_tag_action("w2", "verb")))
    assert [(change["thing"], change["by_solver"]) for change in event["changes"]] == [("w2", False), ("w4", True)]
    assert_success(driver.act("annotator", {"type": "undo"}))
    assert get_hypothesis(driver) == proposal
    assert_success(driver.act("annotator", {"type": "redo"}))
    assert get_tags(driver) == ["noun", "verb", "noun", "verb"]
    assert_error(driver.act("annotator", build_tag_action("w2", "adverb")), 400)

    events = assert_success(driver.get_client("guest").get(f"/api/items/{driver.item}/events/"))
    assert [event["kind"] for event in events] == ["proposed", "tag", "undo", "redo"]
    assert reduce(apply_patch, [event["patch"] for event in events], {}) == get_hypothesis(driver)


def test_double_reading_signing_dashboard_and_verification(driver, instance):
    supervisor = driver.get_client("supervisor")
    first_reading, second_reading = driver.start_double_reading()
    assert_success(first_reading.act("annotator", build_tag_action("w1", "verb")))
    first_reading.accept_and_submit("annotator")
    second_reading.accept_and_submit("teammate")
    (comparison,) = assert_success(driver.get("supervisor", "readings/comparison/"))
    (difference,) = comparison["differences"]
    assert (comparison["things"], comparison["agreed"], difference["name"]) == (4, 3, "dogs")
    assert [reader_answer["text"] for reader_answer in difference["opinions"]] == ["verb", "noun"]

    assert_success(supervisor.accept(driver.item))
    assert "1 left" in assert_error(driver.post("supervisor", "submit"))
    assert_success(driver.post_item("supervisor", "settle", thing="w1", answer="verb"))
    assert get_tags(driver) == ["verb", "noun", "noun", "noun"]

    assert assert_success(driver.accept_and_submit("supervisor").sign())["status"] == "signed"
    report = assert_success(driver.get("guest", "versions/1/report/"))
    assert report["signature"]["analysts"] == ["Annotator", "Teammate"]
    assert report["items"][0]["hypothesis"] == get_hypothesis(driver)

    flags = assert_success(supervisor.get("/api/review/pointers/", params={"case": driver.case}))["results"]
    assert {flag["kind"] for flag in flags} == {"override", "unseen", "quick"}
    dashboard = assert_success(supervisor.get("/api/review/dashboard/", params={"task": "tagging"}))
    assert [(task["name"], task["items"], task["reviews"]) for task in dashboard["tasks"]] == [("tagging", 1, 1)]
    assert dashboard["confusions"] == [{"proposed": "noun", "accepted": "verb", "count": 1}]
    assert "The log is intact" in instance.run_command("verify", check=True).stdout


def test_worklist_filters_by_the_task(driver):
    annotator = driver.get_client("annotator")
    annotator.create_case("matching")
    cases = assert_success(annotator.get("/api/cases/", params={"task": "tagging"}))["results"]
    assert {case["task"] for case in cases} == {"tagging"}
    assert driver.case in [case["id"] for case in cases]


def test_schema_describes_the_task(get_server_client):
    schema = assert_success(get_server_client("guest").get("/api/schema/", headers={"Accept": "application/json"}))
    components = schema["components"]["schemas"]
    assert "TagWord" in components
    assert any("text" in component["properties"] for name, component in components.items() if "UploadFiles" in name)
