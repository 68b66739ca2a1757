import csv
import json
import zlib
from datetime import timedelta
from io import StringIO

import pytest
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext

from structip_web.accounts.models import User
from structip_web.accounts.services import clinics
from structip_web.cases.models import Case
from structip_web.interaction.event_kinds import AuditKind
from structip_web.review.audit import api, recording, verification
from structip_web.review.models import Entry
from structip_web.workflow import purge, signing, trash
from structip_web.workflow.double_reading import readings
from tests.conftest import read_body
from tests.review.steps import create_cell_case, get_review_results, label_chromosome
from tests.support.users import PASSWORD


def get_entry_texts(client, **query):
    return [entry["text"] for entry in get_review_results(client, "log", **query)]


def export_log(client, suffix, **query):
    compressed = read_body(client.get(f"/api/review/log.{suffix}", query, headers={"Accept-Encoding": "gzip"}))
    return zlib.decompress(compressed, wbits=31).decode("utf-8-sig")  # like a browser, it stops after one gzip member


def test_log_records_edits_sign_ins_failures_views_exports_and_role_changes(get_client, users):
    client, supervisor = get_client("nobody"), get_client("supervisor")
    for login, password in (("stranger", "x"), ("annotator", "wrong"), ("annotator", PASSWORD)):
        client.post("/accounts/login/", {"login": login, "password": password})
    case, item = create_cell_case(client)
    label_chromosome(client, item, "c13", "7")
    for path in (f"cases/{case}/", f"items/{item}/pictures/cell.webp", f"cases/{case}/exports/case.json"):
        assert client.get(f"/api/{path}").status_code == 200
    assert get_client("outsider").get(f"/api/cases/{case}/").status_code == 404
    clinics.set_role(users["administrator"], Case.objects.get().clinic_id, users["guest"].pk, "annotator")

    assert get_entry_texts(supervisor, topic="failure") == ["gave a wrong password"]
    assert get_entry_texts(supervisor, topic="account") == ["signed in"]
    assert get_entry_texts(supervisor, topic="view") == ["viewed the case"]
    assert get_entry_texts(supervisor, topic="export") == ["exported exports/case.json"]
    assert get_entry_texts(supervisor, topic="people") == ["changed guest from guest to annotator"]
    assert get_entry_texts(supervisor, topic="edit", person=users["annotator"].pk) == ["moved object 13 (8) to 7"]
    assert {entry["case"] for entry in get_review_results(supervisor, "log", case=case)} == {case}
    assert get_review_results(supervisor, "log", topic="view")[0]["address"] == "127.0.0.1"
    assert get_entry_texts(get_client("outsider")) == []
    User.objects.filter(username="outsider").update(is_superuser=True)
    assert get_entry_texts(get_client("outsider")) == ["Someone tried an unknown username"]
    assert not list(verification.find_faults())


def test_log_failure_allows_reads_and_blocks_exports(get_client, monkeypatch):
    def raise_disk_full(*arguments, **options):
        raise OperationalError

    client = get_client("annotator")
    case, _ = create_cell_case(client)
    client.raise_request_exception = False
    with monkeypatch.context() as patch:
        patch.setattr(recording, "record_entry", raise_disk_full)
        assert client.get(f"/api/cases/{case}/").status_code == 200
        assert client.get(f"/api/cases/{case}/exports/case.json").status_code == 503
    client.get(f"/api/cases/{case}/")
    assert Entry.objects.filter(topic="view").count() == 1


def test_pagination_is_complete_with_constant_query_count(get_client, users, advance_clock):
    supervisor, now = users["supervisor"], advance_clock()
    supervisor.memberships.create(clinic=users["outsider"].memberships.get().clinic, role="supervisor")
    supervised_clinics = [membership.clinic for membership in supervisor.memberships.all()]
    entries = Entry.objects.bulk_create(  # ties, and times out of the order of ids
        Entry(
            clinic=supervised_clinics[index % 2], actor=supervisor, created=now - timedelta(index % 7), text=str(index)
        )
        for index in range(130)
    )
    client, listed_entries, query, query_counts = get_client("supervisor"), [], {}, []
    while None not in query.values():
        with CaptureQueriesContext(connection) as queries:
            page = client.get("/api/review/log/", query).json()
        listed_entries, query, query_counts = (
            listed_entries + page["results"],
            {"before": page["next"]},
            [*query_counts, len(queries)],
        )
    assert [entry["id"] for entry in listed_entries] == [
        entry.pk for entry in sorted(entries, key=lambda entry: (entry.created, entry.pk))
    ][::-1]
    assert query_counts[1] == query_counts[2] < 10
    texts_in_range = get_entry_texts(client, since=now - timedelta(1), until=now, clinic=supervised_clinics[0].pk)
    assert sorted(map(int, texts_in_range)) == [index for index in range(130) if index % 7 == 1 and index % 2 == 0]


def test_log_export_is_complete_escaped_and_audited(get_client, monkeypatch):
    monkeypatch.setattr(api, "EXPORT_BATCH_SIZE", 2)
    client, name = get_client("supervisor"), '=1+1,"染色体"'
    case, item = create_cell_case(client, name=name)
    label_chromosome(client, item, "c13", "7")
    rows = list(csv.DictReader(StringIO(export_log(client, "csv", case=case))))
    assert [row["kind"] for row in rows] == ["label", "viewed", "proposed", "uploaded", "created"]
    assert {row["case"] for row in rows} == {f"'{name}"}
    (record, _) = map(json.loads, export_log(client, "jsonl", topic="edit").splitlines())
    assert (record["case"], record["event"], len(record["changes"])) == (name, 4, 2)
    assert get_entry_texts(client, topic="export") == ["exported review/log.jsonl", "exported review/log.csv"]
    assert client.get("/api/review/log.xml").status_code == 404


def test_purge_erases_entry_text(get_client, users):
    client = get_client("annotator")
    case, item = create_cell_case(client, name="Private")
    label_chromosome(client, item, "c1", "2")
    client.get(f"/api/cases/{case}/exports/case.json")
    trash.trash_case(users["annotator"], case)
    purge.purge_case(users["administrator"], case, "asked for")
    exported_text = export_log(get_client("supervisor"), "jsonl")
    assert "purged the case: asked for" in exported_text
    assert '"label"' in exported_text
    assert not any(text in exported_text for text in ("Private", "cell 0", "object 1"))


def test_blind_reading_is_hidden_until_unblinding(get_client, users):
    reader, other_reader = get_client("supervisor"), get_client("annotator")
    case, item = create_cell_case(other_reader)
    get_client("teammate").accept(item)
    first_reading, second_reading = readings.start_double_reading(
        users["administrator"], case, [users["supervisor"], users["annotator"]]
    )
    label_chromosome(other_reader, second_reading.items.get().pk, "c1", "2")
    other_reader.accept(second_reading.items.get().pk)
    signing.submit_case(users["annotator"], second_reading.pk)
    flag = get_review_results(get_client("administrator"), "pointers")[0]

    def get_visibility():
        dashboard = reader.get("/api/review/dashboard/", {"person": users["annotator"].pk}).json()
        shows_edit = (
            "moved object 1" in export_log(reader, "csv"),
            any("moved" in text for text in get_entry_texts(reader)),
        )
        return [
            *shows_edit,
            bool(get_review_results(reader, "pointers", case=second_reading.pk)),
            bool(dashboard["total"]["corrections"]),
        ]

    assert not any(get_visibility())
    assert reader.post_json(f"/api/review/pointers/{flag['id']}/", {"checked": True}).status_code == 404
    reader.accept(first_reading.items.get().pk)
    signing.submit_case(users["supervisor"], first_reading.pk)
    assert all(get_visibility())


@pytest.mark.parametrize("page", ["log/", "log.csv", "pointers/", "dashboard/"])
def test_extreme_filter_values_cause_no_server_error(get_client, page):
    client, huge_number = get_client("supervisor"), 10**30
    extreme_values = {
        "person": [huge_number, "x", 2**62],
        "before": [huge_number, 2**62],
        "clinic": [huge_number],
        "case": ["x"],
        "grain": ["\0"],
        "name": ["\0", "(", "\\", "x" * 201],
    }
    extreme_values["since"] = extreme_values["until"] = [
        "0001-01-01T00:00+05:00",
        "9999-12-31T23:59-05:00",
        "0001-01-01",
        "9999-12-31",
    ]
    for name, values in extreme_values.items():
        for value in values:
            assert client.get(f"/api/review/{page}", {name: value}).status_code in (200, 400, 403)
    assert get_client("annotator").get(f"/api/review/{page}").status_code == 403


@pytest.mark.parametrize(
    ("kind", "has_clinic", "expected_topic"),
    [
        ("sign_in_failed", False, "failure"),
        *((kind, False, "account") for kind in ("sign_in", "sign_out", "account", "token")),
        *((kind, True, "people") for kind in ("account", "clinic", "invitation", "role")),
    ],
)
def test_account_event_topic(users, kind, has_clinic, expected_topic):
    clinic = users["guest"].memberships.get().clinic if has_clinic else None
    recording.record_account_event(AuditKind(kind), users["guest"], clinic, "text", None)
    assert Entry.objects.get(kind=kind).topic == expected_topic
