"""Second opinions, and comments."""

from functools import cache
from uuid import uuid4

import pytest
from websockets.exceptions import ConnectionClosed

from structip_web.accounts.models import Clinic
from structip_web.review.audit.verification import find_faults
from tests.accounts.totp import enrol_totp
from tests.support.sockets import open_socket, receive_message
from tests.support.workflow import CaseDriver, assert_error, assert_success


def get_comments(driver, username="guest"):
    return assert_success(driver.get_client(username).get(f"/api/items/{driver.item}/comments/"))


def set_resolved(driver, username, comment, resolved=True):
    path = f"/api/items/{driver.item}/comments/{comment['id']}/"
    return driver.get_client(username).put(path, {"resolved": resolved}, content_type="application/json")


def test_shared_case_is_listed_until_withdrawn_or_trashed(driver, create_driver, other_clinic_id):
    def get_outsider_worklist():
        return [
            (row["id"], row["role"])
            for row in assert_success(driver.get_client("outsider").get("/api/cases/"))["results"]
        ]

    create_driver()
    assert_error(driver.post("supervisor", "shares", clinic=assert_success(driver.get("guest"))["clinic"]), 400)
    for _ in range(2):
        assert len(assert_success(driver.post("supervisor", "shares", clinic=other_clinic_id))["shared_with"]) == 1
    assert get_outsider_worklist() == [(driver.case, "guest")]
    assert_success(driver.post("annotator", "trash"))
    assert (get_outsider_worklist(), driver.get("outsider").status_code) == ([], 404)
    assert_success(driver.post("annotator", "restore"))
    assert_success(driver.get_client("supervisor").delete(f"/api/cases/{driver.case}/shares/{other_clinic_id}/"))
    assert (get_outsider_worklist(), driver.get("outsider").status_code) == ([], 404)
    kinds = [entry["kind"] for entry in assert_success(driver.get("guest", "history/"))[:4]]
    assert kinds == ["unshared", "restored", "trashed", "shared"]


def test_shared_case_enforces_owner_totp_policy(driver, other_clinic_id, users):
    assert_success(driver.post("supervisor", "shares", clinic=other_clinic_id))
    Clinic.objects.exclude(pk=other_clinic_id).update(totp_required=True)
    assert driver.get("outsider").status_code == 404
    enrol_totp(users["outsider"])
    assert_success(driver.get("outsider"))


def test_comment_is_added_counted_resolved_and_reopened(task_driver):
    entity_id = {"karyotype": "c3", "matching": "m3"}[task_driver.task]
    body = {"id": str(uuid4()), "text": "<b>Sure?</b>", "thing": entity_id}
    (comment,) = assert_success(task_driver.post_item("supervisor", "comments", **body))
    assert (
        assert_success(task_driver.post_item("supervisor", "comments", **body))
        == [comment]
        == get_comments(task_driver)
    )
    assert (comment["text"], comment["thing"], comment["about"][-2:]) == ("<b>Sure?</b>", entity_id, " 3")
    assert_error(task_driver.post_item("teammate", "comments", **body))
    for resolved in (True, False):
        assert (
            bool(assert_success(set_resolved(task_driver, "annotator", comment, resolved))[0]["resolver"]) == resolved
        )
        (item,) = assert_success(task_driver.get("guest"))["items"]
        assert (item["open_comments"], item["commented"]) == ((0, []) if resolved else (1, [entity_id]))


@pytest.mark.parametrize("body", [{"text": " "}, {"text": "x" * 2001}, {"text": "\0"}, {"text": "Hm", "thing": "m99"}])
def test_invalid_comment_is_rejected(driver, body):
    assert_error(driver.post_item("annotator", "comments", **body), 400)
    assert get_comments(driver) == []


def test_shared_clinic_resolves_only_its_own_comments(driver, other_clinic_id, users):
    assert_success(driver.accept_and_submit().post("supervisor", "shares", clinic=other_clinic_id))
    assert_success(driver.post_item("annotator", "comments", text="What do you think?"))
    owner_comment, outsider_comment = assert_success(driver.post_item("outsider", "comments", text="It looks right."))
    assert_error(set_resolved(driver, "outsider", owner_comment), 403)
    assert_success(set_resolved(driver, "outsider", outsider_comment))
    users["outsider"].memberships.update(role="guest")
    assert_error(driver.post_item("outsider", "comments", text="And another thing"), 403)


def test_comments_on_signed_case_change_nothing_that_was_signed(task_driver, other_clinic_id):
    def get_signed_state():
        case = assert_success(task_driver.get("outsider"))
        snapshot = task_driver.get_client("outsider").get_snapshot(task_driver.item)
        return case["status"], case["signatures"], snapshot, task_driver.get("outsider", "versions/1/report/").content

    assert_success(task_driver.submit_and_sign().post("supervisor", "shares", clinic=other_clinic_id))
    signed_state = get_signed_state()
    (comment,) = assert_success(task_driver.post_item("outsider", "comments", text="I would look again."))
    assert_success(task_driver.post_item("annotator", "comments", text="Thank you."))
    assert_success(set_resolved(task_driver, "annotator", comment))
    assert_error(task_driver.post_item("guest", "comments", text="May I?"), 403)
    assert [comment["author"]["name"] for comment in get_comments(task_driver)] == ["Outsider", "Annotator"]
    assert get_signed_state() == signed_state
    assert list(find_faults()) == []


@pytest.mark.parametrize("revocation", ["withdrawal", "trash", "purge", "double reading"])
def test_socket_closes_on_revoked_access_without_receiving_the_event(server, revocation):
    driver = CaseDriver.create(cache(server.create_client))
    (clinic,) = assert_success(driver.get_client("outsider").get("/api/me/"))["clinics"]
    assert_success(driver.post("supervisor", "shares", clinic=clinic["id"]))
    if revocation == "purge":
        driver.submit_and_sign()
    last_event_number = assert_success(driver.get("outsider"))["revision"]
    with open_socket(
        driver.get_client("teammate" if revocation == "double reading" else "outsider"), driver.case
    ) as socket:
        match revocation:
            case "withdrawal":
                assert_success(
                    driver.get_client("supervisor").delete(f"/api/cases/{driver.case}/shares/{clinic['id']}/")
                )
            case "double reading":
                driver.start_double_reading()
            case _:
                assert driver.post("administrator", revocation, reason="A test").is_success
        with pytest.raises(ConnectionClosed, match="4403"):
            receive_message(
                socket, "news", lambda message: message["number"] > last_event_number and revocation != "double reading"
            )
