import json
from hashlib import sha256

import pytest

from structip_web.accounts.models import Clinic
from structip_web.cases.models import Case, Item, Signature
from structip_web.interaction.models import Event
from structip_web.workflow import reports
from tests.accounts import totp
from tests.support.workflow import add_item, assert_error, assert_success


def test_case_is_submitted_returned_corrected_and_signed(task_driver):
    task_driver.accept_and_submit()
    assert assert_success(task_driver.get("guest"))["assignee"]["name"] == "Annotator"
    assert "submitted" in assert_error(task_driver.act("annotator"))
    assert_error(task_driver.post("supervisor", "return", reason=" "), 400)
    returned_case = assert_success(task_driver.post("supervisor", "return", reason="Check the first one"))
    assert (returned_case["status"], returned_case["return_reason"]) == ("returned", "Check the first one")
    assert_error(task_driver.sign())
    assert_success(task_driver.act("annotator"))

    submitted_case = Case.objects.get(pk=task_driver.accept_and_submit().case)
    case_data = assert_success(task_driver.sign(meaning="responsible"))
    assert (case_data["status"], case_data["return_reason"]) == ("signed", "")
    signature, event = Signature.objects.get(), Event.objects.get(kind="signed")
    assert (signature.name, signature.meaning, signature.analysts) == ("Supervisor", "responsible", ["Annotator"])
    assert (signature.revision, signature.seal, signature.self_signed) == (
        submitted_case.revision,
        submitted_case.seal,
        False,
    )
    assert submitted_case.updated < signature.created < event.created

    report = task_driver.get("guest", "versions/1/report/").content
    assert sha256(report).hexdigest() == event.payload["report_sha256"]
    if task_driver.task == "karyotype":
        assert report.startswith(b"%PDF")
    else:
        assert (
            json.loads(report)["items"][0]["hypothesis"]
            == task_driver.get_client("guest").get_snapshot(task_driver.item)["hypothesis"]
        )


def test_incomplete_case_cannot_be_submitted(task_driver):
    client = task_driver.get_client("annotator")
    assert "no result" in assert_error(client.post_json(f"/api/cases/{client.create_case(task_driver.task)}/submit/"))
    assert Item.objects.get().name in assert_error(task_driver.post("annotator", "submit"))
    assert_success(client.accept(task_driver.item))
    second_item = Item.objects.filter(pk=add_item(client, task_driver.case, task_driver.task, seed=1))
    assert "provisional" in assert_error(task_driver.post("annotator", "submit"))
    second_item.update(status="waiting")
    assert "being analysed" in assert_error(task_driver.post("annotator", "submit"))
    second_item.update(status="ready", use="excluded")
    assert_success(task_driver.post("annotator", "submit"))


def test_only_submitter_can_recall(driver):
    assert "Annotator" in assert_error(driver.accept_and_submit().post("teammate", "recall"))
    assert assert_success(driver.post("annotator", "recall"))["status"] == "in_progress"
    assert_success(driver.act("annotator"))


@pytest.mark.parametrize("credentials", [{"password": ""}, {"password": "not the password"}])
def test_signing_requires_password(driver, credentials):
    assert "password" in assert_error(driver.accept_and_submit().sign(**credentials), 400)
    assert not Signature.objects.exists()


def test_signing_requires_totp_code_if_enrolled(driver, users):
    secret = totp.enrol_totp(users["supervisor"])
    assert "code" in assert_error(driver.accept_and_submit().sign(), 400)
    code = totp.generate_totp_code(secret)
    assert "Look again" in assert_error(driver.sign(code=code, revision=1))  # which must not consume the code
    assert_success(driver.sign(code=code))


def test_iscn_author_is_analyst(create_driver):
    driver = create_driver("karyotype")
    assert_success(driver.post("supervisor", "report/text", field="iscn", text="46,XY,inv(9)(p12q13)", was=""))
    assert "another supervisor" in assert_error(driver.accept_and_submit().sign())


@pytest.mark.parametrize("contribution", ["corrected", "corrected and undid", "submitted"])
def test_analyst_signs_only_if_clinic_allows_self_signing(driver, contribution):
    if contribution == "submitted":
        assert_success(driver.get_client("annotator").accept(driver.item))
        assert_success(driver.post("supervisor", "submit"))
    else:
        assert_success(driver.act("supervisor"))
        if "undid" in contribution:
            assert_success(driver.act("supervisor", {"type": "undo"}))
        driver.accept_and_submit()
    assert [analyst["name"] for analyst in assert_success(driver.get("supervisor"))["analysts"]] == [
        "Annotator",
        "Supervisor",
    ]
    assert "another supervisor" in assert_error(driver.sign())
    Clinic.objects.update(self_signing=True)
    assert assert_success(driver.sign())["signatures"][0]["self_signed"]
    assert json.loads(driver.get("guest", "versions/1/report/").content)["signature"]["self_signed"]


def test_signing_stale_revision_is_rejected(driver):
    stale_revision = assert_success(driver.accept_and_submit().get("supervisor"))["revision"]
    assert_success(driver.post("annotator", "recall"))
    assert_success(driver.act("annotator"))
    assert "Annotator submitted" in assert_error(driver.accept_and_submit().sign(revision=stale_revision))
    assert not Signature.objects.exists()


def test_signing_is_rejected_if_case_changes_during_rendering(driver, monkeypatch):
    def edit_during_rendering(*arguments):
        assert_success(driver.post("annotator", "recall"))
        assert_success(driver.act("annotator"))
        driver.accept_and_submit()
        return b"out of date"

    monkeypatch.setattr(reports, "render_signed_report", edit_during_rendering)
    assert "has changed" in assert_error(driver.accept_and_submit().sign())
    assert not Signature.objects.exists()


def test_amendment_creates_version_and_retains_old_report(task_driver):
    assert_error(task_driver.post("supervisor", "amend", reason="Too early"))
    first_report = task_driver.submit_and_sign().get("guest", "versions/1/report/").content
    assert_error(task_driver.post("supervisor", "amend"), 400)
    case_data = assert_success(task_driver.post("supervisor", "amend", reason="A wrong answer"))
    assert (case_data["status"], case_data["version"]) == ("in_progress", 2)
    assert "signed" in assert_error(task_driver.post("supervisor", "trash"))
    assert task_driver.get("guest", "versions/2/report/").status_code == 404

    assert_success(task_driver.act("annotator"))
    signatures = assert_success(task_driver.accept_and_submit().sign("administrator"))["signatures"]
    assert [(signature["version"], signature["name"], signature["amendment"]) for signature in signatures] == [
        (1, "Supervisor", ""),
        (2, "Administrator", "A wrong answer"),
    ]
    assert (
        task_driver.get("guest", "versions/1/report/").content
        == first_report
        != task_driver.get("guest", "versions/2/report/").content
    )
