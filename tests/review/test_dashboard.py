from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date
from itertools import pairwise
from threading import Barrier

import pytest
from django.db import connection
from hypothesis import given
from hypothesis import strategies as st

from structip_web.review.audit import verification
from structip_web.review.dashboard.measures import MAX_CURVE_CORRECTIONS, TimedAction, compute_counts
from structip_web.review.dashboard.rollups import get_period_start
from structip_web.review.models import Tally
from structip_web.workflow import signing
from tests.review.steps import create_cell_case, create_pair_case, label_chromosome, sign_latest_revision

MEASURES = ("items", "corrections", "saved", "seconds")


def get_dashboard(get_client, **query):
    return get_client("supervisor").get("/api/review/dashboard/", query).json()


def index_by_name(groups, *measures):
    return {group["name"]: [group[measure] for measure in measures] for group in groups}


def build_action(*changes):
    return TimedAction(
        1, 0, [dict(zip(("thing", "before", "after", "by_solver"), change, strict=True)) for change in changes]
    )


def get_error_curve(counts):
    return [counts[f"wrong {number}"] for number in range(4)]


def test_metrics_of_one_correction_that_fixes_two_answers(get_client, users, advance_clock):
    annotator, teammate = get_client("annotator"), get_client("teammate")
    _, item = create_cell_case(annotator)
    advance_clock(seconds=20)
    label_chromosome(annotator, item, "c13", "7")  # the request records a view, which must not shorten the active time
    assert get_dashboard(get_client)["total"]["items"] == 0
    teammate.get_snapshot(item)
    advance_clock(minutes=9)
    teammate.accept(item)
    annotator.accept(create_pair_case(annotator)[1])

    for granularity, period_count in (("day", 30), ("week", 12), ("month", 12)):
        dashboard = get_dashboard(get_client, grain=granularity, task="karyotype")
        assert [dashboard["total"][name] for name in MEASURES] == [1, 1, 1, 320]
        assert (len(dashboard["periods"]), sum(period["items"] for period in dashboard["periods"])) == (period_count, 1)
    assert index_by_name(dashboard["people"], *MEASURES) == {"Annotator": [1, 1, 1, 20], "Teammate": [1, 0, 0, 300]}
    assert [tuple(confusion.values()) for confusion in dashboard["confusions"]] == [("7", "8", 1), ("8", "7", 1)]
    assert [(point["wrong"], point["unaided"]) for point in dashboard["curve"][:3]] == [(2, 2), (0, 1), (0, 0)]
    assert index_by_name(get_dashboard(get_client)["tasks"], "corrections") == {
        "karyotype": [1],
        "matching": [0],
        "collection": [None],
    }
    assert index_by_name(get_dashboard(get_client)["clinics"], "items", "corrections") == {"Main clinic": [2, 0.5]}
    assert get_dashboard(get_client, person=users["teammate"].pk)["total"]["items"] == 1
    assert get_dashboard(get_client, until="2020-01-01")["total"]["items"] == 0
    assert get_client("outsider").get("/api/review/dashboard/").json()["total"]["items"] == 0


def test_returned_case_counts_once_with_all_actions(get_client, users, advance_clock):
    client = get_client("annotator")
    case, item = create_cell_case(client)
    client.accept(item)
    signing.submit_case(users["annotator"], case)
    signing.return_case(users["supervisor"], case, "Look at the 7s.")
    advance_clock(days=2)
    for chromosome, answer in (("c13", "7"), ("c15", "8")):
        label_chromosome(get_client("annotator"), item, chromosome, answer)
    signing.submit_case(users["annotator"], case)
    sign_latest_revision(users["supervisor"], case)
    dashboard = get_dashboard(get_client)
    measures = ("items", "corrections", "saved", "reviews", "return_rate", "turnaround")
    assert index_by_name(dashboard["people"], *measures) == {"Annotator": [1, 2, 0, 2, 0.5, 2 * 86400]}
    assert dashboard["people"][0].items() >= dashboard["total"].items()


@pytest.mark.django_db(transaction=True)
def test_concurrent_acceptances_are_all_counted_and_verified(get_client):
    clients = [get_client(name) for name in ("annotator", "teammate", "supervisor", "administrator")]
    items, barrier = [create_cell_case(client)[1] for client in clients], Barrier(len(clients))

    def accept_item(client, item):
        with closing(connection):
            barrier.wait()
            return client.accept(item).status_code

    with ThreadPoolExecutor(len(clients)) as pool:
        statuses = pool.map(accept_item, clients, items)
        assert not list(verification.find_faults())
    assert set(statuses) == {200}
    assert not list(verification.find_faults())
    assert list(Tally.objects.filter(person=None).values_list("items", flat=True)) == [4, 4, 4]


@pytest.mark.parametrize(
    ("actions", "expected_saved", "expected_errors"),
    [
        (
            [build_action(("a", "1", "2", False), ("b", "2", "1", True)), build_action(("b", "1", "2", False))],
            -1,
            [1, 1, 0, 0],
        ),
        (
            [
                build_action(("a", "1", "2", False), ("b", "2", "1", True)),
                build_action(("a", "2", "1", False), ("b", "1", "2", True)),
            ],
            0,
            [0, 2, 0, 0],
        ),
        ([build_action(("a", "1", None, False), ("b", None, "4", False), ("c", None, "5", False))], 0, [1, 0, 0, 0]),
        ([build_action(("a", "f1", "f2", False), ("b", None, "f3", True), ("c", "f4", None, True))], 0, [1, 0, 0, 0]),
    ],
    ids=["solver regression", "undone", "a split", "points detected again"],
)
def test_saved_count_and_error_curve(actions, expected_saved, expected_errors):
    counts = compute_counts(actions, "karyotype")[None]
    assert (counts["saved"], get_error_curve(counts)) == (expected_saved, expected_errors)


@given(st.lists(st.lists(st.sampled_from("123"), min_size=4, max_size=4), min_size=2, max_size=MAX_CURVE_CORRECTIONS))
def test_error_curve_is_hamming_distance_to_final_answers(states):
    states = [states[0], *(after for before, after in pairwise(states) if before != after)]
    actions = [
        build_action(
            *(
                (str(index), old, new, index > 0)
                for index, (old, new) in enumerate(zip(*pair, strict=True))
                if old != new
            )
        )
        for pair in pairwise(states)
    ]
    counts = compute_counts(actions, "karyotype")[None]
    distances = [sum(map(str.__ne__, state, states[-1], strict=False)) for state in states]
    assert [counts[f"wrong {number}"] for number in range(len(states))] == distances


def test_weeks_start_on_monday_even_across_a_year():
    days = [get_period_start(date(2027, 1, 3), granularity) for granularity in ("day", "week", "month")]
    assert days == [date(2027, 1, 3), date(2026, 12, 28), date(2027, 1, 1)]
