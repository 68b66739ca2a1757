import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
from django.db.models import F

from structip_web.accounts.signals import send_audit_event
from structip_web.cases.models import Case, File, Item, Signature
from structip_web.interaction.models import Event
from structip_web.review.audit import verification
from structip_web.review.models import Effort, Entry, Head, Pointer
from structip_web.workflow import purge, signing, trash
from tests.review.steps import create_cell_case, create_pair_case, label_chromosome, sign_latest_revision
from tests.support.cells import seed_cell
from tests.support.instance import Instance


@pytest.fixture
def edited_case(get_client):
    """A case with six events. The database also holds a second case."""
    client = get_client("annotator")
    case_id, item = create_cell_case(client)
    for answer in ("7", "9", "7"):
        label_chromosome(client, item, "c13", answer)
    create_pair_case(client)
    assert not list(verification.find_faults())
    return Case.objects.get(pk=case_id)


def delete_events(events):
    Pointer.objects.filter(event__in=events).delete()
    Entry.objects.filter(event__in=events).delete()
    events.delete()


def truncate_log(case, number):
    """Delete the events after `number`, and update every row that can be updated without the secret key."""
    delete_events(case.events.filter(number__gt=number))
    Case.objects.filter(pk=case.pk).update(revision=number, seal=case.events.get(number=number).seal)
    Head.objects.filter(pk=f"case {case.pk}").update(length=number)


@pytest.mark.parametrize(
    "change",
    [
        {"text": "did nothing"},
        {"payload": {}},
        {"edits": {}},
        {"changes": []},
        {"patch": {}},
        {"actor": None},
        {"kind": "confirm"},
        {"model": "another"},
        {"created": F("created") + timedelta(microseconds=1)},
        {"digest": "0" * 64},
        {"seal": "0" * 64},
    ],
    ids=lambda change: next(iter(change)),
)
def test_altered_event_is_reported(edited_case, change):
    edited_case.events.filter(number=4).update(**change)
    first, *_ = faults = list(verification.find_faults())
    assert "event 4 was altered" in first
    assert all(fault.startswith(f"case {edited_case.pk}: ") for fault in faults)


@pytest.mark.parametrize("number", [1, 4, 6])
def test_deleted_event_is_reported(edited_case, number):
    delete_events(edited_case.events.filter(number=number))
    assert f"case {edited_case.pk}: event {number} is missing" in list(verification.find_faults())


def test_truncation_is_still_reported_after_further_events(edited_case, get_client):
    truncate_log(edited_case, 5)
    assert "did not end at event 5" in next(verification.find_faults())
    get_client("annotator").patch(f"/api/cases/{edited_case.pk}/", {"name": "New"}, content_type="application/json")
    assert "did not end at event 6" in next(verification.find_faults())


@pytest.mark.parametrize("expected_fault", ["the whole case was removed", "audit entry 1 is missing"])
def test_deleted_case_is_reported(edited_case, expected_fault):
    first = Entry.objects.get(case=edited_case, kind="created")
    delete_events(edited_case.events.all())
    for rows in (
        File.objects.filter(item__case=edited_case),
        edited_case.items,
        Head.objects.filter(pk=f"case {edited_case.pk}"),
    ):
        rows.all().delete()
    edited_case.delete()
    if "whole" in expected_fault:
        first.save()
    assert any(expected_fault in fault for fault in verification.find_faults())


def test_altered_and_deleted_clinic_entries_are_reported(edited_case, users):
    for _ in range(2):
        send_audit_event("signed_in", users["guest"], "signed in")
    first, last = Entry.objects.filter(kind="signed_in").order_by("pk")
    prefix = f"clinic {edited_case.clinic_id}: audit entry"
    Entry.objects.filter(pk=first.pk).update(actor=users["teammate"])
    last.delete()
    assert list(verification.find_faults()) == [
        f"{prefix} {first.number} was altered",
        f"{prefix} {last.number} is missing",
    ]


def test_altered_hypothesis_and_deleted_audit_entry_are_reported(edited_case):
    (item,) = edited_case.items.all()
    item.hypothesis["things"]["c1"]["answer"] = "2"
    item.save()
    assert list(verification.find_faults()) == [
        f"case {edited_case.pk}: item {item.pk} does not hold the result that its log gives"
    ]
    Entry.objects.filter(event__number=5).delete()
    assert list(verification.find_faults()) == [f"case {edited_case.pk}: event 5 and its line in the audit log differ"]


def test_altered_signature_and_report_are_reported(edited_case, get_client, users):
    get_client("annotator").accept(edited_case.items.get().pk)
    signing.submit_case(users["annotator"], edited_case.pk)
    report = sign_latest_revision(users["supervisor"], edited_case.pk).report
    assert not list(verification.find_faults())
    with report.open("ab") as file:
        file.write(b" ")
    assert "the signed report of version 1 was altered" in next(verification.find_faults())
    Signature.objects.update(name="Someone else")
    assert "the signature of version 1 was altered" in next(verification.find_faults())


def test_purge_is_valid_and_forged_purge_is_reported(edited_case, get_client, users):
    item = edited_case.items.get().pk
    get_client("annotator").accept(item)
    trash.trash_item(users["annotator"], item)
    purge.purge_item(users["administrator"], item, "a wrong upload")
    assert not list(verification.find_faults())
    assert not Pointer.objects.exists()
    assert not Effort.objects.exists()
    trash.trash_case(users["annotator"], edited_case.pk)
    purge.purge_case(users["administrator"], edited_case.pk, "asked for")
    assert not list(verification.find_faults())

    Item.objects.update(purged=True)
    Event.objects.exclude(case=edited_case).update(text="", payload={}, patch={})
    edited_case.events.filter(number=4).update(text="did something else")
    faults = "\n".join(verification.find_faults())
    assert "the content of event 1 was altered" in faults
    assert "event 4 was purged, but holds content" in faults


def test_restored_older_copy_is_detected_only_with_checkpoint(edited_case, get_client):
    older_rows = [*Head.objects.all(), Case.objects.get(pk=edited_case.pk)]

    def rename_case(name):
        get_client("annotator").patch(f"/api/cases/{edited_case.pk}/", {"name": name}, content_type="application/json")

    rename_case("New")
    checkpoint = verification.create_checkpoint()
    assert not list(verification.find_faults(checkpoint))
    delete_events(edited_case.events.filter(number=7))
    for row in older_rows:
        row.save()
    assert not list(verification.find_faults())
    assert list(verification.find_faults(checkpoint)) == [f"case {edited_case.pk}: event 7 is missing"]
    rename_case("Other")
    assert "not what the checkpoint saw" in next(verification.find_faults(checkpoint))


@pytest.mark.slow
def test_verify_command(tmp_path):
    instance, checkpoint = Instance(tmp_path / "data"), tmp_path / "checkpoint.json"
    assert "There is no instance" in instance.run_command("verify").stderr
    case_id, _ = seed_cell(instance.with_users())
    assert (
        "The log is intact. Cases: 1." in instance.run_command("verify", "--checkpoint", checkpoint, check=True).stdout
    )
    with closing(sqlite3.connect(instance.data_directory / "structip.sqlite3")) as database, database:
        database.execute("UPDATE interaction_event SET text = 'nothing' WHERE number = 2")
    result = instance.run_command("verify", "--checkpoint", checkpoint)
    assert (result.returncode, result.stdout) == (1, f"case {case_id}: the content of event 2 was altered\n")
    checkpoint.write_text('{"case x": [1, 2]}')
    assert "is not a checkpoint" in instance.run_command("verify", "--checkpoint", checkpoint).stderr
