from datetime import timedelta

import pytest
from django.utils import timezone

from structip_web.cases.models import Case, Item
from structip_web.interaction import jobs
from structip_web.interaction.registry import get_task
from structip_web.interaction.scheduling import compute_lease_expiry
from structip_web.workflow.cases import add_items
from tests.support.samples import make_point_files

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def item(get_client, users):
    case = Case.objects.get(pk=get_client("annotator").create_case("matching"))
    return add_items(users["annotator"], case, {role: [file] for role, file in make_point_files().items()}).items[0]


def expire_lease_and_run_worker(item):
    Item.objects.update(lease=timezone.now() - timedelta(seconds=1))
    jobs.analyse_waiting.call_local()
    item.refresh_from_db()


def test_leased_item_is_skipped_until_lease_expires(item):
    Item.objects.update(lease=compute_lease_expiry())
    jobs.analyse_waiting.call_local()
    assert Item.objects.get().status == "waiting"
    expire_lease_and_run_worker(item)
    assert (item.status, item.revision) == ("ready", 1)


def test_lease_from_before_the_clock_was_set_back_has_expired(item):
    Item.objects.update(lease=compute_lease_expiry() + timedelta(hours=1))
    jobs.analyse_waiting.call_local()
    assert Item.objects.get().status == "ready"


def test_two_workers_save_one_proposal(item):
    for item_instance in [Item.objects.get(), Item.objects.get()]:
        jobs.run_analysis(item_instance)
    assert item.events.filter(kind="proposed").count() == 1


def test_item_fails_after_max_attempts(item, monkeypatch):
    monkeypatch.setattr(get_task("matching"), "analyse", lambda *arguments: 1 / 0)
    for _ in range(jobs.MAX_ATTEMPTS):
        expire_lease_and_run_worker(item)
        assert item.status == "waiting"
    expire_lease_and_run_worker(item)
    assert item.status == "failed"
    assert item.name in item.problem
