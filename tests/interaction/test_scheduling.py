"""The order of analyses and of jobs, and its independence of the clock."""

from datetime import timedelta
from unittest.mock import patch

import pytest
from django.utils import timezone

from structip_web.cases.models import Case, Item
from structip_web.interaction.background.records import JOB_RETENTION, clean_up_jobs
from structip_web.interaction.background.runner import JobSelector
from structip_web.interaction.item_queue import ItemSelector
from structip_web.interaction.models import Job
from structip_web.interaction.scheduling import compute_lease_expiry
from structip_web.tasks.matching.task import MatchingTask
from structip_web.workflow.cases import add_items, create_case
from tests.support.jobs import create_job
from tests.support.samples import build_set_action, make_point_files
from tests.support.workflow import assert_error


@pytest.fixture
def add_case(users):
    """Return a function that creates a case, with waiting items, in the clinic of a user."""

    def create_case_with_items(username, name, item_count=0, priority=Case.Priority.ROUTINE):
        clinic = users[username].memberships.get().clinic
        case = create_case(users[username], clinic, task="matching", name=name, priority=priority)
        for seed in range(item_count):
            add_item(case, seed)
        return case

    return create_case_with_items


def add_item(case, seed):
    return add_items(None, case, {role: [file] for role, file in make_point_files(seed=seed).items()}).items[0]


def claim_all_items():
    return [Item.objects.get(pk=item_id) for item_id in iter(ItemSelector().claim_item, None)]


def test_clinics_take_turns_and_then_cases_by_priority(add_case):
    add_case("annotator", "large", 3)
    add_case("annotator", "small", 1)
    add_case("annotator", "urgent", 2, Case.Priority.URGENT)
    add_case("outsider", "other", 2)
    expected = ["urgent", "other", "urgent", "other", "large", "small", "large", "large"]
    assert [item.case.name for item in claim_all_items()] == expected


def test_viewed_item_is_first_in_its_clinic(add_case, get_client):
    add_case("annotator", "urgent", 1, Case.Priority.URGENT)
    first_item, second_item, viewed_item = add_case("annotator", "routine", 3).items.all()
    get_client("guest").get_snapshot(viewed_item.pk)
    urgent_item = Item.objects.get(case__name="urgent")
    assert claim_all_items() == [viewed_item, urgent_item, first_item, second_item]


def test_setting_the_clock_back_does_not_reorder_items(add_case, get_client):
    case = add_case("annotator", "A case")
    first_item = add_item(case, seed=0)
    with patch.object(timezone, "now", return_value=timezone.now() - timedelta(hours=1)):
        second_item = add_item(case, seed=1)
    assert second_item.created < first_item.created
    items = get_client("guest").get(f"/api/cases/{case.pk}/").json()["items"]
    assert [item["id"] for item in items] == [str(first_item.pk), str(second_item.pk)]


def test_jobs_alternate_between_clinics_and_users(add_case, users):
    case, urgent_case = add_case("annotator", "A case"), add_case("annotator", "Urgent", priority=Case.Priority.URGENT)
    guest_jobs = [create_job(users["guest"], case) for _ in range(2)]
    urgent_job = create_job(users["guest"], urgent_case)
    colleague_job = create_job(users["annotator"], case)
    outsider_job = create_job(users["outsider"], add_case("outsider", "Another case"))
    selector = JobSelector(Job.Queue.EXPORT)
    assert list(iter(selector.claim_job, None)) == [urgent_job, outsider_job, colleague_job]
    urgent_job.delete()
    assert list(iter(selector.claim_job, None)) == guest_jobs[:1]


@pytest.mark.parametrize("clock_change", [-2 * JOB_RETENTION, 2 * JOB_RETENTION])
def test_interrupted_job_fails_and_expires_whichever_way_the_clock_moves(add_case, users, get_client, clock_change):
    case = add_case("annotator", "A case")
    waiting_job = create_job(users["guest"], case)
    job = create_job(users["guest"], case, status=Job.Status.RUNNING, lease=compute_lease_expiry())
    clean_up_jobs()
    assert get_client("guest").get(f"/api/jobs/{job.key}/result/").status_code == 202
    Job.objects.filter(pk=job.pk).update(lease=compute_lease_expiry() + clock_change)
    clean_up_jobs()
    assert get_client("guest").get(f"/api/jobs/{job.key}/result/").status_code == 503
    Job.objects.update(created=timezone.now() + clock_change)
    clean_up_jobs()
    assert list(Job.objects.all()) == [waiting_job]


def test_job_that_is_cancelled_while_running_commits_nothing(get_client, monkeypatch):
    client = get_client("annotator")
    item_id = client.upload(client.create_case("matching"), **make_point_files())
    apply_action = MatchingTask.apply_action

    def cancel_and_apply_action(task, state, action):
        state.require_job()
        assert client.delete(f"/api/jobs/{Job.objects.get().key}/").status_code == 204
        return apply_action(task, state, action)

    monkeypatch.setattr(MatchingTask, "apply_action", cancel_and_apply_action)
    assert assert_error(client.act(item_id, build_set_action("m1", "none"))) == "It was cancelled."
    assert client.get_snapshot(item_id)["revision"] == 1
