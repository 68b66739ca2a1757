"""Guests and shared clinics get nothing of a trashed item from any route."""

from io import BytesIO
from uuid import uuid4
from zipfile import ZipFile, is_zipfile

import pytest

from structip_web.cases.models import Case
from tests.conftest import read_body
from tests.support.cells import MALE_LABELS, upload_cell
from tests.support.workflow import CaseDriver, add_item, assert_error, assert_success
from tests.workflow.routes import ROUTE_RULES, fill_arguments
from tests.workflow.test_trash import PRIVATE_TEXT, patch_upload_names


def read_uncompressed_body(response):
    body = read_body(response)
    if not is_zipfile(BytesIO(body)):
        return body
    with ZipFile(BytesIO(body)) as archive:
        return b"".join(name.encode() + archive.read(name) for name in archive.namelist())


@pytest.mark.slow
def test_no_route_returns_text_of_trashed_item(get_client, other_clinic_id, monkeypatch):
    client = get_client("annotator")
    case = client.create_case()
    upload_cell(client, case, MALE_LABELS[:3])
    patch_upload_names(monkeypatch)
    driver = CaseDriver(get_client, "karyotype", case, upload_cell(client, case, MALE_LABELS[:4], seed=1))
    (comment,) = assert_success(driver.post_item("annotator", "comments", text=PRIVATE_TEXT))
    assert_success(driver.post("supervisor", "shares", clinic=other_clinic_id))
    assert PRIVATE_TEXT in driver.get("outsider", "history/").text
    assert_success(driver.post_item("annotator", "trash"))
    assert PRIVATE_TEXT in driver.get("annotator", "history/").text

    arguments = {"case_id": case, "item_id": driver.item, "comment_id": comment["id"], "reading_id": uuid4()}
    arguments |= dict.fromkeys(("user_id", "reader_id", "shared_clinic", "other_clinic", "revision"), 1)
    arguments["clinic_id"] = Case.objects.get().clinic_id
    rules = [
        rule for rule in ROUTE_RULES if any(word in rule.request for word in ("cases/", "items/", "GET api/review"))
    ]
    leaks = []
    for username in ("guest", "outsider"):
        client = get_client(username)
        for rule in rules:
            method, route = rule.request.split(" ")
            path = f"/{route}?{rule.query}".format(**arguments | fill_arguments(rule.arguments, arguments))
            options = {} if method in ("GET", "POST") else {"content_type": "application/json"}
            response = getattr(client, method.lower())(path, fill_arguments(rule.body or {}, arguments), **options)
            is_item_returned = "{item_id}" in route and response.status_code < 400
            if is_item_returned or PRIVATE_TEXT.encode() in read_uncompressed_body(response):
                leaks.append(f"{rule.request} as {username}")
    assert leaks == []
    assert assert_success(driver.get("outsider", f"history/?item={driver.item}")) == []
    assert assert_success(driver.get("outsider", "history/"))[0]["kind"] == "shared"

    assert_success(driver.post_item("annotator", "restore"))
    assert PRIVATE_TEXT in driver.get("outsider", "history/").text


def test_signed_version_with_trashed_item_is_hidden_from_shared_clinic(driver, other_clinic_id):
    assert_success(driver.submit_and_sign().post("supervisor", "shares", clinic=other_clinic_id))
    assert_success(driver.post("supervisor", "amend", reason="The wrong pair"))
    assert driver.get("outsider", "versions/1/report/").status_code == 200
    assert_success(driver.post_item("annotator", "trash"))
    driver.item = add_item(driver.get_client("annotator"), driver.case, driver.task, seed=1)
    driver.submit_and_sign()
    assert "trash" in assert_error(driver.get("outsider", "versions/1/report/"), 404)
    assert driver.get("outsider", "versions/2/report/").status_code == 200
    assert driver.get("annotator", "versions/1/report/").status_code == 200
