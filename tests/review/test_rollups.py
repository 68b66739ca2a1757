"""The dashboard equals a recomputation from the log, after seeded random work on synthetic cases."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from importlib import import_module
from random import Random
from uuid import uuid4

import pytest
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.models import F
from django.test.utils import CaptureQueriesContext

from structip_web.accounts.models import Clinic
from structip_web.cases.models import Case, Item
from structip_web.errors import ConflictError
from structip_web.interaction.actions import apply_action
from structip_web.review.audit import recording, verification
from structip_web.review.dashboard import rollups
from structip_web.review.dashboard.measures import compute_counts, get_timed_actions
from structip_web.review.models import Effort
from structip_web.workflow import purge, signing, trash
from structip_web.workflow.double_reading import adjudication, readings
from tests.review.reference import build_facts, compute_expected_dashboard, index_groups
from tests.review.steps import (
    SWAPPED_BELIEFS,
    create_cell_case,
    create_pair_case,
    label_chromosome,
    sign_latest_revision,
)
from tests.support.samples import build_set_action

START_TIME = datetime(2026, 12, 20, tzinfo=UTC)
EDITOR_NAMES = ("annotator", "teammate")
CLOCK_STEPS_SECONDS = (3, 10, 40, 40, 200, 900, 50_000)


class RandomWork:
    """Takes cases through random edits, double readings and reviews. It skips each step that is refused."""

    def __init__(self, seed, users, get_client, advance_clock):
        self.rng, self.users, self.get_client, self.advance_clock = Random(seed), users, get_client, advance_clock
        self.clinic_ids = list(Clinic.objects.values_list("pk", flat=True))
        for name in (*EDITOR_NAMES, "supervisor", "administrator"):
            role = users[name].memberships.get().role
            users[name].memberships.create(clinic=Clinic.objects.get(name="Other clinic"), role=role)
        advance_clock(seconds=(START_TIME - advance_clock()).total_seconds())

    def run_step(self, function, *arguments):
        self.advance_clock(seconds=self.rng.choice(CLOCK_STEPS_SECONDS))
        with suppress(ConflictError):
            function(*arguments)

    def apply_action(self, user, item, kind):
        item.refresh_from_db()
        action = {"type": kind}
        if kind == "accept":
            action["seen"] = {entity_id: entity["answer"] for entity_id, entity in item.hypothesis["things"].items()}
        elif kind == "unlock" and item.case.task == "karyotype":
            action["chromosomes"] = ["c13"]
        elif kind in ("unlock", "correct") and item.case.task == "matching":
            action = build_set_action(f"m{self.rng.randint(1, 3)}", self.rng.choice(["none", "f1", "f2"]))
        elif kind == "correct":
            action = {"type": "label", "chromosome": f"c{self.rng.randint(13, 16)}", "label": self.rng.choice("789")}
        self.run_step(apply_action, user, item.pk, uuid4(), item.revision, action)

    def edit_item(self, item, usernames=EDITOR_NAMES):
        user = self.users[self.rng.choice(usernames)]
        for kind in self.rng.choices(["correct", "accept", "undo", "redo", "unlock", "view"], [4, 4, 3, 1, 1, 1], k=4):
            if kind == "view":
                recording.record_view(user, case_id=item.case_id, clinic_id=item.case.clinic_id)
            else:
                self.apply_action(user, item, kind)

    def submit_item(self, item, username):
        self.apply_action(self.users[username], item, "accept")
        self.run_step(signing.submit_case, self.users[username], item.case_id)

    def double_read_item(self, item):
        supervisor = self.users["supervisor"]
        copies = readings.start_double_reading(supervisor, item.case_id, [self.users[name] for name in EDITOR_NAMES])
        for reading, username in zip(copies, EDITOR_NAMES, strict=True):
            self.edit_item(reading.items.get(), [username])
            if self.rng.random() < 0.9:
                self.submit_item(reading.items.get(), username)
        self.run_step(readings.cancel_double_reading, supervisor, item.case_id)  # refused if both are in
        if self.rng.random() < 0.7:
            self.run_step(adjudication.adopt_reading, supervisor, item.pk, self.rng.choice(copies).pk)

    def create_cases(self, case_count):
        for _ in range(case_count):
            client, clinic_id = self.get_client("annotator"), self.rng.choice(self.clinic_ids)
            create_case = self.rng.choice([create_cell_case, create_pair_case])
            item, supervisor = Item.objects.get(pk=create_case(client, clinic=clinic_id)[1]), self.users["supervisor"]
            self.edit_item(item)
            if self.rng.random() < 0.5:
                self.double_read_item(item)
            for _ in range(self.rng.randint(0, 3)):
                self.submit_item(item, self.rng.choice(EDITOR_NAMES))
                if self.rng.random() < 0.5:
                    self.run_step(signing.return_case, supervisor, item.case_id, "A reason")
                else:
                    self.run_step(sign_latest_revision, supervisor, item.case_id)
                    self.run_step(signing.amend_case, supervisor, item.case_id, "A reason")
                self.edit_item(item)

    def purge_case(self, case):
        self.run_step(trash.trash_case, self.users["administrator"], case.pk)
        purge.purge_case(self.users["administrator"], case.pk, "A reason")

    def assert_dashboard_matches(self, facts):
        client, last_day = self.get_client("supervisor"), self.advance_clock().date()
        queries = [{"grain": "month", "until": last_day}]
        for _ in range(25):
            until = START_TIME.date() + timedelta(self.rng.randint(0, (last_day - START_TIME.date()).days + 5))
            query = {"grain": self.rng.choice(["day", "week", "month"]), "until": until}
            query["person"] = self.rng.choice([None, self.users[self.rng.choice([*EDITOR_NAMES, "supervisor"])].pk])
            query["task"] = self.rng.choice([None, None, "karyotype", "matching"])
            queries.append({name: value for name, value in query.items() if value})
        for query in queries:
            dashboard = index_groups(client.get("/api/review/dashboard/", query).json())
            assert dashboard == compute_expected_dashboard(facts, self.clinic_ids, **query), query


@pytest.fixture(params=range(3))
def work(request, users, get_client, advance_clock):
    return RandomWork(request.param, users, get_client, advance_clock)


@pytest.mark.slow
def test_dashboard_equals_recomputation_from_log(work):
    work.create_cases(6)
    facts = build_facts()
    work.purge_case(facts[0].case)
    work.assert_dashboard_matches(facts)


def update_rollups_as_first_release(event, update_rollups=rollups.update_rollups):
    """Count items as the first release did: each blind reading as an item, and no acceptance is withdrawn."""

    def count_item(item, revision):
        item_metrics = Effort.objects.filter(item=item).first() or Effort(item=item, day=event.created.date())
        rollups._replace_counts(item_metrics, event.case, compute_counts(get_timed_actions(item), event.case.task))
        item_metrics.revision = revision
        item_metrics.save()

    if event.case.blind:
        return
    if event.actor_id and (event.kind == "accept" or event.patch.get("summary", {}).get("accepted")):
        count_item(event.item, event.revision)
    elif event.kind in ("submitted", "readings_in"):
        accepted_items = event.case.items.filter(trashed=False, summary__accepted=True)
        for item in accepted_items.exclude(effort__revision=F("revision")):
            count_item(item, item.revision)
    elif event.kind in ("returned", "signed"):
        update_rollups(event)


@pytest.mark.slow
def test_migration_corrects_rollups_and_retains_purged_cases(work, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(rollups, "update_rollups", update_rollups_as_first_release)
        case_id, item_id = create_cell_case(work.get_client("annotator"), SWAPPED_BELIEFS)
        work.submit_item(Item.objects.get(pk=item_id), "annotator")
        work.create_cases(6)
    facts = build_facts()
    work.purge_case(Case.objects.get(pk=case_id))
    with pytest.raises(AssertionError):
        work.assert_dashboard_matches(facts)
    apps = MigrationLoader(connection).project_state(("review", "0003_correct_rollups")).apps
    import_module("structip_web.review.migrations.0003_correct_rollups").correct_rollups(apps, None)
    work.assert_dashboard_matches(facts)
    assert not list(verification.find_faults())


def get_totals(client, **query):
    total = client.get("/api/review/dashboard/", query).json()["total"]
    return total["items"], total["corrections"]


def test_undone_acceptance_is_withdrawn_and_later_days_are_excluded(get_client, advance_clock):
    advance_clock(seconds=(datetime(2027, 1, 5, 12, tzinfo=UTC) - advance_clock()).total_seconds())
    client = get_client("supervisor")
    _, item = create_cell_case(client)
    client.accept(item)
    assert get_totals(client) == (1, 0)
    client.act(item, {"type": "undo"})
    assert get_totals(client) == (0, None)
    advance_clock(days=1)
    client = get_client("supervisor")
    client.act(item, {"type": "redo"})
    for granularity in ("day", "week", "month"):
        assert [get_totals(client, grain=granularity, until=date(2027, 1, day))[0] for day in (5, 6)] == [0, 1]


def reject_rollup_query(execute, sql, *arguments):
    assert not any(table in sql for table in ("review_tally", "review_effort"))
    return execute(sql, *arguments)


def test_query_counts_do_not_depend_on_history(get_client):
    client, query_counts = get_client("supervisor"), set()
    for _ in range(3):
        _, item = create_cell_case(client)
        with connection.execute_wrapper(reject_rollup_query):
            label_chromosome(client, item, "c13", "7")
        client.accept(item)
        for granularity in ("day", "week", "month"):
            with CaptureQueriesContext(connection) as queries:
                get_totals(client, grain=granularity)
            query_counts.add(len(queries))
    assert len(query_counts) == 1
