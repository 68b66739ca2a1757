"""The audit log says what changed, from what to what, and where."""

import csv
from functools import cache
from io import StringIO

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from structip_web.review.audit import changes
from tests.review.steps import create_cell_case, get_review_results, label_chromosome
from tests.review.test_audit import export_log
from tests.support.workflow import CaseDriver, assert_success


@pytest.fixture
def driver(get_client):
    case, item = create_cell_case(get_client("annotator"), name="ÉTUDE (1)", specimen="Blood")
    return CaseDriver(cache(get_client), "karyotype", case, item)


def list_entries(driver, username="supervisor", **query):
    return get_review_results(driver.get_client(username), "log", **query)[::-1]


def list_changes(driver, kind):
    return [
        [tuple(change.values())[:3] for change in entry["details"]["changes"]]
        for entry in list_entries(driver, case=driver.case)
        if entry["kind"] == kind
    ]


def update_details(driver, **details):
    path = f"/api/cases/{driver.case}/"
    assert_success(driver.get_client("annotator").patch(path, details, content_type="application/json"))


def test_entry_has_item_name_and_changed_answers(driver, monkeypatch):
    label_chromosome(driver.get_client("annotator"), driver.item, "c15", "8")
    item_name = assert_success(driver.get("supervisor"))["items"][0]["name"]
    assert list_entries(driver, topic="edit")[-1]["details"] == {
        "item_name": item_name,
        "reader_name": None,
        "changes": [
            {"subject": "object 15", "before": "7", "after": "8", "by_solver": False},
            {"subject": "object 13", "before": "8", "after": "7", "by_solver": True},
        ],
        "change_count": 2,
    }
    monkeypatch.setattr(changes, "MAX_CHANGES_PER_ENTRY", 1)
    row = next(csv.DictReader(StringIO(export_log(driver.get_client("supervisor"), "csv", topic="edit"))))
    assert (row["item"], row["details"]) == (item_name, "object 15: 7 → 8; and 1 more")


def test_entries_have_old_and_new_field_values(driver, users):
    update_details(driver, name="Second", specimen="")
    update_details(driver, name="Third", indication="Short stature")
    for old_text, text in (("", "46,XY"), ("46,XY", "47,XY,+21")):
        assert_success(driver.post("annotator", "report/text", field="iscn", text=text, was=old_text))
    assert driver.post_item("annotator", "use", use="counted").status_code == 204
    driver.accept_and_submit()
    for assignee_id, priority in ((users["teammate"].pk, 2), (None, 0)):
        assert_success(driver.post("supervisor", "triage", assignee=assignee_id, priority=priority))
    expected_changes = {
        "created": [[("name", None, "ÉTUDE (1)"), ("specimen", None, "Blood")]],
        "described": [
            [("name", "ÉTUDE (1)", "Second"), ("specimen", "Blood", None)],
            [("name", "Second", "Third"), ("indication", None, "Short stature")],
        ],
        "iscn": [[("iscn", None, "46,XY")], [("iscn", "46,XY", "47,XY,+21")]],
        "use": [[("use", "karyotyped", "counted")]],
        "assigned": [[("assignee", "Annotator", "Teammate")], [("assignee", "Teammate", None)]],
        "prioritised": [[("priority", "routine", "urgent")], [("priority", "urgent", "routine")]],
    }
    assert {kind: list_changes(driver, kind) for kind in expected_changes} == expected_changes


def test_earlier_names_are_found_until_purge(driver):
    update_details(driver, name="Second")
    update_details(driver, name="Third")
    label_chromosome(driver.get_client("annotator"), driver.item, "c15", "8")
    assert_success(driver.post("annotator", "report/text", field="interpretation", text="Private", was=""))
    driver.get_client("annotator").create_case(name="Another case")
    for name in ("étude (1", "second", "Third"):
        assert {entry["case"] for entry in list_entries(driver, name=name)} == {driver.case}
        assert list_entries(driver, "outsider", name=name) == []
    assert list_entries(driver, name="Blood") == []

    texts = ("ÉTUDE", "Second", "Third", "Blood", "Private", "object 15", "cell 0")
    assert all(text in export_log(driver.get_client("supervisor"), "csv") for text in texts)
    assert_success(driver.post("annotator", "trash"))
    assert driver.post("administrator", "purge", reason="A reason").status_code == 204
    assert list_entries(driver, name="second") == []
    for content in (export_log(driver.get_client("supervisor"), "csv"), str(list_entries(driver))):
        assert [text for text in texts if text in content] == []


def test_case_log_includes_readings_that_user_may_open(driver):
    def get_reader_names(**query):
        return {entry["details"]["reader_name"] for entry in list_entries(driver, "administrator", **query)}

    first_reading, second_reading = driver.start_double_reading(["annotator", "administrator"])
    first_reading.accept_and_submit()
    assert get_reader_names(case=driver.case) == get_reader_names(name="étude") == {"Administrator"}
    second_reading.accept_and_submit("administrator")
    assert get_reader_names(case=driver.case) == get_reader_names(name="étude") == {None, "Annotator", "Administrator"}


def test_query_count_does_not_depend_on_case_count(driver):
    client, query_counts = driver.get_client("supervisor"), []
    for _ in range(3):
        label_chromosome(client, create_cell_case(client)[1], "c13", "7")
        with CaptureQueriesContext(connection) as queries:
            list_entries(driver)
        query_counts.append(len(queries))
    assert len(set(query_counts)) == 1
