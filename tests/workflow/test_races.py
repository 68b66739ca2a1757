"""Concurrent transitions, each on its own connection. The races are possible mainly on PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier

import pytest
from django.db import connection

from structip_web.cases.models import Case, Item, Signature
from structip_web.interaction.models import Event
from tests.support.users import PASSWORD
from tests.support.workflow import assert_success

pytestmark = pytest.mark.django_db(transaction=True)
REPETITIONS = range(3)


def run_concurrently(*calls):
    barrier = Barrier(len(calls))

    def run_call(call):
        barrier.wait()
        try:
            return call()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run_call, calls))


def get_concurrent_statuses(*calls):
    return [response.status_code for response in run_concurrently(*calls)]


def test_concurrent_users_claim_distinct_cases(get_client):
    clients = [get_client(name) for name in ("annotator", "teammate", "supervisor", "administrator")]
    for _ in REPETITIONS:
        created_ids = {clients[0].create_case() for _ in clients}
        responses = run_concurrently(*(partial(client.post_json, "/api/cases/next/") for client in clients))
        assert {assert_success(response)["id"] for response in responses} == created_ids
        Case.objects.update(status="signed")


@pytest.mark.parametrize(
    ("username", "transition"),
    [("administrator", "sign"), ("administrator", "return"), ("annotator", "recall"), ("annotator", "trash")],
)
def test_exactly_one_of_signing_and_competing_transition_succeeds(create_driver, username, transition):
    for _ in REPETITIONS:
        driver = create_driver().accept_and_submit()
        body = {"revision": assert_success(driver.get(username))["revision"], "password": PASSWORD, "reason": "A race"}
        status_codes = get_concurrent_statuses(
            partial(driver.post, "supervisor", "sign", **body), partial(driver.post, username, transition, **body)
        )
        assert sorted(status_codes) == [200, 409]
        is_signed = Case.objects.get(pk=driver.case).status == "signed"
        assert is_signed == (status_codes[0] == 200 or transition == "sign")
        assert Signature.objects.filter(case=driver.case).count() == is_signed


def test_submission_never_includes_unaccepted_correction(create_driver):
    for _ in REPETITIONS:
        driver = create_driver()
        assert_success(driver.get_client("annotator").accept(driver.item))
        status_codes = get_concurrent_statuses(
            partial(driver.post, "annotator", "submit"), partial(driver.act, "teammate")
        )
        assert sorted(status_codes) == [200, 409]
        assert Item.objects.get(pk=driver.item).summary["accepted"] == (status_codes[0] == 200)


def test_simultaneous_submissions_unblind_once(create_driver):
    for _ in REPETITIONS:
        driver = create_driver()
        first_reading, second_reading = driver.start_double_reading()
        run_concurrently(first_reading.accept_and_submit, partial(second_reading.accept_and_submit, "teammate"))
        assert assert_success(driver.get("annotator"))["status"] == "in_progress"
        assert Event.objects.filter(case=driver.case, kind="readings_in").count() == 1


@pytest.mark.parametrize("competing_transition", ["submit", "readings/cancel"])
def test_reading_is_recalled_only_while_blind(create_driver, competing_transition):
    for _ in REPETITIONS:
        driver = create_driver()
        first_reading, second_reading = driver.start_double_reading()
        assert_success(second_reading.get_client("teammate").accept(second_reading.item))
        competing_request = (
            partial(second_reading.post, "teammate", competing_transition)
            if competing_transition == "submit"
            else partial(driver.post, "supervisor", competing_transition)
        )
        recall_status, competing_status = get_concurrent_statuses(
            partial(first_reading.accept_and_submit().post, "annotator", "recall"), competing_request
        )
        reading = Case.objects.get(pk=first_reading.case)
        assert (competing_status, reading.status) == (200, {200: "in_progress", 409: "submitted"}[recall_status])
        assert reading.blind or recall_status == 409


def test_case_is_either_fully_restored_or_purged(create_driver):
    for _ in REPETITIONS:
        driver = create_driver()
        assert_success(driver.post("annotator", "trash"))
        purge_request = partial(driver.post, "administrator", "purge", reason="A race")
        status_codes = get_concurrent_statuses(partial(driver.post, "annotator", "restore"), purge_request)
        assert status_codes in ([200, 409], [404, 204])
        assert all(file.read().data for file in Item.objects.get(pk=driver.item).files.all())
        assert Item.objects.get(pk=driver.item).files.count() == (2 if status_codes[0] == 200 else 0)
