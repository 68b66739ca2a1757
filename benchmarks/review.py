"""Time the worklist, the audit log and the dashboard at two database sizes, one ten times the other.

python benchmarks/review.py [--cases 10000] [--database URL]

The synthetic data is written in bulk, without HMACs: 100 events a case, by 20 users in 2 clinics, over one year at
both sizes. So the larger instance has ten times the rows in every period and for every person. `--database` takes an
empty PostgreSQL database.
"""

import json
import os
import random
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import uuid4

import click

from structip_web.server.startup import start_django

EVENTS_PER_CASE, USER_COUNT, ITEMS_PER_CASE, REPEAT_COUNT = 100, 20, 10, 21
NOW = datetime.now(UTC)


def insert_rows(model: Any, field_names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Insert `rows` of raw values for `field_names`, which is much faster than the ORM. Other fields get defaults."""
    from django.db import connection

    other_fields = [field for field in model._meta.concrete_fields if field.name not in (*field_names, "id")]
    defaults = [
        json.dumps(value) if isinstance(value, dict | list) else value
        for value in (field.get_default() for field in other_fields)
    ]
    fields = [*map(model._meta.get_field, field_names), *other_fields]
    table = f"{model._meta.db_table} ({', '.join(connection.ops.quote_name(field.column) for field in fields)})"
    complete_rows = ((*row, *defaults) for row in rows)
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.executemany(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(fields))})", complete_rows)
            return
        with cursor.copy(f"COPY {table} FROM STDIN") as copy:
            for row in complete_rows:
                copy.write_row(row)


def add_cases(numbers: range, memberships: Sequence[tuple[int, int]], rollups: dict[tuple[Any, ...], Any]) -> None:
    from structip_web.cases.models import Case
    from structip_web.interaction.models import Event
    from structip_web.review.models import Entry, Pointer

    rng = random.Random(numbers.start)
    cases, events, flags = [], [], []
    for number, start in zip(numbers, sorted(NOW - timedelta(rng.uniform(1, 365)) for _ in numbers), strict=True):
        (user_id, clinic) = rng.choice(memberships)
        case_id = uuid4().hex
        task = rng.choice(["karyotype"] * 3 + ["matching"])
        times = [str(start.replace(tzinfo=None) + timedelta(seconds=20 * step)) for step in range(EVENTS_PER_CASE)]
        status = rng.choice(["signed"] * 8 + ["in_progress", "submitted"])
        cases.append((case_id, clinic, task, f"Case {number}", status, user_id, times[0], times[-1], EVENTS_PER_CASE))
        events += [
            (number * EVENTS_PER_CASE + step, case_id, user_id, timestamp, step, clinic)
            for step, timestamp in enumerate(times, 1)
        ]
        flags += [
            (event, case_id, user_id, timestamp, clinic, "override") for event, _, _, timestamp, _, _ in events[-3:]
        ]
        add_case_to_rollups(rollups, rng, start, clinic, task, user_id)
    insert_rows(Case, ["id", "clinic", "task", "name", "status", "assignee", "created", "updated", "revision"], cases)
    common_fields = ["case", "actor", "created"]
    insert_rows(
        Event, ["id", *common_fields, "number", "text"], ((*row[:5], "moved object 12 (7) to 8") for row in events)
    )
    entries = ((*row[:4], row[5], "edit" if row[4] > 10 else "case") for row in events)
    insert_rows(Entry, ["event", *common_fields, "clinic", "topic"], entries)
    insert_rows(Pointer, ["event", *common_fields, "clinic", "kind"], flags)


def add_case_to_rollups(
    rollups: dict[tuple[Any, ...], Any], rng: random.Random, start: datetime, clinic: int, task: str, user_id: int
) -> None:
    from structip_web.review.dashboard.measures import CONFUSED_PREFIX, UNAIDED_PREFIX, WRONG_PREFIX
    from structip_web.review.dashboard.rollups import accumulate_counts, get_period_start
    from structip_web.review.models import Tally

    counts = Counter(
        items=ITEMS_PER_CASE, corrections=80, saved=20, seconds=2000, signed=1, finished=1, turnaround=90_000
    )
    counts.update(
        {f"{prefix} {step}": 80 - 10 * step for prefix in (WRONG_PREFIX, UNAIDED_PREFIX) for step in range(8)}
    )
    for proposed_class in rng.choices(range(1, 23), k=20 * (task == "karyotype")):
        counts[f"{CONFUSED_PREFIX} {proposed_class} {min(proposed_class + rng.choice([1, 1, 1, 2, 3]), 22)}"] += 1
    for granularity in Tally.Granularity.values:
        for rollup_user_id in (user_id, None):
            key = {"clinic_id": clinic, "task": task, "person_id": rollup_user_id, "grain": granularity}
            key["start"] = get_period_start(start.date(), granularity)
            accumulate_counts(rollups.setdefault(tuple(key.values()), Tally(**key)), counts)


def populate_database(
    numbers: range, memberships: Sequence[tuple[int, int]], rollups: dict[tuple[Any, ...], Any]
) -> None:
    from django.db import connection, transaction

    from structip_web.review.models import Tally

    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("PRAGMA cache_size = -500000")  # for filling only: the connection is closed below
        with transaction.atomic():
            add_cases(numbers, memberships, rollups)
            Tally.objects.all().delete()
            Tally.objects.bulk_create(rollups.values())
        if connection.vendor == "postgresql":
            cursor.execute("ANALYZE")  # as its autovacuum would have
    connection.close()


def measure_request(client: Any, path: str) -> tuple[float, int]:
    """Return the median time of a request for `path` in milliseconds, and its query count."""
    from django.db import connection
    from django.test.utils import CaptureQueriesContext

    client.get(path)  # the first request also compiles queries, which would be counted
    with CaptureQueriesContext(connection) as queries:
        response = client.get(path)
    query_count, data = len(queries), response.json()
    assert data.get("results") or data["total"]["items"], f"{path} gave nothing: {data}"
    times = []
    for _ in range(REPEAT_COUNT):
        start = time.perf_counter()
        client.get(path)
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times), query_count


def get_page_paths(user_id: int) -> dict[str, str]:
    from structip_web.review.models import Entry

    middle_entry = Entry.objects.filter(clinic=1, created__lt=NOW - timedelta(180)).latest("created")
    return {
        "Worklist": "/api/cases/",
        "Audit log, first page": "/api/review/log/",
        "Audit log, half a year back": f"/api/review/log/?before={middle_entry.pk}",
        "Audit log, one person": f"/api/review/log/?person={user_id}",
        "Audit log, one topic": "/api/review/log/?topic=case",
        "Audit log, one case": f"/api/review/log/?case={middle_entry.case_id}",
        "To look at": "/api/review/pointers/",
        "Dashboard, 30 days": "/api/review/dashboard/?grain=day",
        "Dashboard, 12 weeks": "/api/review/dashboard/",
        "Dashboard, 12 months": "/api/review/dashboard/?grain=month",
        "Dashboard, one person": f"/api/review/dashboard/?person={user_id}",
    }


def run_benchmark(case_count: int) -> bool:
    from django.test import Client

    from structip_web.accounts.models import Clinic, User

    supervisor, memberships = User.objects.create(username="supervisor"), []
    for name in ("One", "Two"):
        clinic = Clinic.objects.create(name=name)
        supervisor.memberships.create(clinic=clinic, role="supervisor")
        for number in range(USER_COUNT // 2):
            user = User.objects.create(username=f"{name}-{number}")
            user.memberships.create(clinic=clinic, role="annotator")
            memberships.append((user.pk, clinic.pk))
    client, results = Client(SERVER_NAME="localhost"), []
    client.force_login(supervisor)
    rollups: dict[tuple[Any, ...], Any] = {}
    for numbers in (range(case_count // 10), range(case_count // 10, case_count)):
        populate_database(numbers, memberships, rollups)
        results.append(
            {name: measure_request(client, path) for name, path in get_page_paths(memberships[0][0]).items()}
        )

    print(
        f"| Page | {case_count // 10:,} cases, ms | {case_count:,} cases, ms | Ratio | Queries |\n|---|---|---|---|---|"
    )
    is_target_met = True
    for name, (small_ms, small_query_count) in results[0].items():
        large_ms, large_query_count = results[1][name]
        is_target_met &= large_ms <= 2 * small_ms and small_query_count == large_query_count
        query_counts = f"{small_query_count}, {large_query_count}"
        print(f"| {name} | {small_ms:.1f} | {large_ms:.1f} | {large_ms / small_ms:.2f} | {query_counts} |")
    return is_target_met


@click.command(help=__doc__)
@click.option("--cases", "case_count", type=click.IntRange(1000), default=10_000)
@click.option("--database", "database_url", default="")
def main(case_count: int, database_url: str) -> None:
    with tempfile.TemporaryDirectory() as data_directory:
        os.environ.update(STRUCTIP_DATA_DIR=data_directory, STRUCTIP_DATABASE_URL=database_url)
        start_django(migrate=True)
        if not run_benchmark(case_count):
            raise click.ClickException("A page took over twice as long, or more queries, at the larger size.")


if __name__ == "__main__":
    main()
