"""Which cases wait for a supervisor, and which ones Next case offers."""

import pytest

from structip_web.accounts.models import Clinic
from tests.support.samples import build_set_action
from tests.support.workflow import assert_error, assert_success
from tests.workflow.test_readings import complete_readings


def claim_next_case(driver, username):
    return assert_success(driver.get_client(username).post_json("/api/cases/next/"))["id"]


def get_review_queue(driver):
    response = driver.get_client("supervisor").get("/api/cases/", {"status": "review", "order": "priority"})
    return [row["id"] for row in assert_success(response)["results"]]


@pytest.mark.parametrize("assignee", [None, "annotator", "administrator"])
def test_completed_readings_are_offered_only_to_supervisors_who_may_adjudicate(driver, users, assignee):
    assert_success(driver.post("supervisor", "triage", assignee=assignee and users[assignee].pk))
    first_reading, second_reading = driver.start_double_reading(["annotator", "administrator"])
    assert_success(first_reading.act("annotator"))
    first_reading.accept_and_submit()
    assert (get_review_queue(driver), claim_next_case(driver, "supervisor")) == ([], None)
    second_reading.accept_and_submit("administrator")
    assert get_review_queue(driver) == [driver.case]
    usernames = ("annotator", "teammate", "administrator", "supervisor")
    assert [claim_next_case(driver, username) for username in usernames] == [None, None, None, driver.case]

    assert_success(driver.post_item("supervisor", "adopt", reading=first_reading.case))
    driver.accept_and_submit("supervisor")
    assert [claim_next_case(driver, username) for username in usernames] == [None, None, None, driver.case]
    assert get_review_queue(driver) == [driver.case]
    assert_success(driver.sign())
    assert_success(driver.post("supervisor", "amend", reason="A reason"))
    assert get_review_queue(driver) == []


def test_next_case_skips_submitted_case_that_supervisor_edited(create_driver):
    edited = create_driver()
    assert_success(edited.act("supervisor"))
    edited.accept_and_submit()
    assert claim_next_case(edited, "supervisor") is None
    other = create_driver().accept_and_submit()
    assert [claim_next_case(edited, name) for name in ("supervisor", "administrator")] == [other.case, edited.case]
    Clinic.objects.update(self_signing=True)
    assert claim_next_case(edited, "supervisor") == edited.case


@pytest.mark.parametrize("transition", ["return", "amend"])
def test_reviewed_double_read_case_is_corrected_and_resubmitted(driver, transition):
    first_reading, _ = complete_readings(driver, [build_set_action("m1", "none")])
    assert_success(driver.post_item("supervisor", "adopt", reading=first_reading.case))
    driver.accept_and_submit()
    if transition == "amend":
        assert_success(driver.sign())
    assert_success(driver.post("supervisor", transition, reason="Point 2 has no partner."))
    assert_success(driver.act("annotator", build_set_action("m2", "none")))
    assert claim_next_case(driver, "annotator") == driver.case
    assert_success(driver.accept_and_submit().sign())


def test_recall_and_earlier_return_do_not_skip_adjudication(driver):
    assert_success(driver.accept_and_submit().post("supervisor", "return", reason="Read it twice."))
    first_reading, _ = complete_readings(driver, [build_set_action("m1", "none")])
    assert "must first settle" in assert_error(driver.post("annotator", "submit"))
    assert_success(driver.post_item("supervisor", "adopt", reading=first_reading.case))
    assert_success(driver.accept_and_submit().post("annotator", "recall"))
    assert_success(driver.act("annotator", build_set_action("m1", "f1")))
    assert_success(driver.get_client("annotator").accept(driver.item))
    assert "must first settle" in assert_error(driver.post("annotator", "submit"))
    assert get_review_queue(driver) == [driver.case]
