import pytest

from structip_web.cases.models import Case, Item
from structip_web.interaction import jobs
from structip_web.interaction.protocol import Edit
from structip_web.interaction.registry import get_task
from tests.interaction.test_jobs import expire_lease_and_run_worker
from tests.support.samples import build_set_action
from tests.support.workflow import CaseDriver, assert_error

pytestmark = pytest.mark.django_db(transaction=True)
REFRESH_EDIT = Edit("refreshed", {"settings": {"kind": "affine"}})


@pytest.fixture
def driver(get_client, monkeypatch):
    """An item that each user action makes outdated, after one such action."""
    driver, task = CaseDriver.create(get_client), get_task("matching")
    monkeypatch.setattr(task, "find_outdated_items", lambda event: [event.item_id] if event.actor_id else [])
    monkeypatch.setattr(task, "build_refresh_edit", lambda item: REFRESH_EDIT)
    driver.act("annotator")
    return driver


def run_worker():
    jobs.analyse_waiting.call_local()
    return Item.objects.get()


def test_refresh_is_logged_with_its_cause_only_if_it_changes_the_item(driver):
    assert run_worker().outdated_by is None
    driver.get_client("annotator").accept(driver.item)
    assert "still being analysed" in assert_error(driver.post("annotator", "submit"))
    event = run_worker().events.get(kind="refreshed")
    assert (event.actor, event.case.events.get(number=event.payload["cause"]).kind) == (None, "set")
    assert driver.post("annotator", "submit").status_code == 200


def test_action_during_refresh_is_kept_and_refreshed(driver, monkeypatch):
    actions = [build_set_action("m2", "none")]

    def build_edit_during_action(item):
        if actions:
            driver.act("annotator", actions.pop())
        return REFRESH_EDIT

    monkeypatch.setattr(get_task("matching"), "build_refresh_edit", build_edit_during_action)
    item = run_worker()
    assert (item.outdated_by, item.feedback.keys()) == (None, {"m1", "m2", "settings"})


def test_refresh_waits_until_case_is_open(driver):
    Case.objects.update(status=Case.Status.DOUBLE_READING)
    assert "settings" not in run_worker().feedback
    Case.objects.update(status=Case.Status.IN_PROGRESS)
    assert "settings" in run_worker().feedback


def test_item_keeps_its_result_after_max_attempts(driver, monkeypatch):
    monkeypatch.setattr(get_task("matching"), "build_refresh_edit", lambda item: 1 / 0)
    item = Item.objects.get()
    for _ in range(jobs.MAX_ATTEMPTS):
        expire_lease_and_run_worker(item)
        assert item.outdated_by
    expire_lease_and_run_worker(item)
    assert (item.status, item.revision, item.outdated_by) == ("ready", 2, None)
