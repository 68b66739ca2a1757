from pathlib import Path

import pytest
from django.core.files.storage import default_storage
from django.db import connection

from structip_web.cases.models import File, Item
from structip_web.imaging import Source
from structip_web.interaction import hash_chain
from structip_web.interaction.models import Event
from structip_web.tasks.karyotype.task import KaryotypeTask
from tests.support import cells, pairs
from tests.support.workflow import TASK_NAMES, add_item, assert_error, assert_success

PRIVATE_TEXT = "Xylophonia"


@pytest.fixture(autouse=True)
def temporary_storage(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path


def list_stored_files():
    return {path for path in Path(default_storage.location).rglob("*") if path.is_file()}


def find_tables_containing(text):
    with connection.cursor() as cursor:
        rows = {
            name: repr(cursor.execute(f'SELECT * FROM "{name}"').fetchall())
            for name in connection.introspection.table_names()
        }
    return {name for name, content in rows.items() if text in content}


def assert_chains_valid():
    previous_hmacs = {}
    for event in Event.objects.order_by("number"):
        assert event.seal == hash_chain.compute_event_hmac(event, previous_hmacs.get(event.case_id, ""))
        previous_hmacs[event.case_id] = event.seal


def test_trashed_case_is_read_only_and_restored_unchanged(task_driver):
    task_driver.accept_and_submit()
    before = task_driver.get_client("annotator").get_snapshot(task_driver.item)
    assert assert_success(task_driver.post("annotator", "trash"))["trashed"]
    assert "trash" in assert_error(task_driver.sign())
    assert task_driver.get("guest").status_code == 404
    assert assert_success(task_driver.get_client("annotator").get("/api/cases/"))["results"] == []
    assert assert_success(task_driver.post("teammate", "restore"))["status"] == "submitted"
    assert task_driver.get_client("guest").get_snapshot(task_driver.item) == before


def test_trashed_item_is_read_only_hidden_from_guests_and_restorable(task_driver):
    assert assert_success(task_driver.post_item("annotator", "trash"))["items"][0]["trashed"]
    assert "trash" in assert_error(task_driver.act("annotator"))
    assert assert_success(task_driver.get("guest"))["items"] == []
    assert task_driver.get_client("guest").get(f"/api/items/{task_driver.item}/snapshot/").status_code == 404
    assert not assert_success(task_driver.post_item("annotator", "restore"))["items"][0]["trashed"]
    assert_success(task_driver.act("annotator"))


def test_restoring_duplicate_item_is_rejected(task_driver):
    assert_success(task_driver.post_item("annotator", "trash"))
    add_item(task_driver.get_client("annotator"), task_driver.case, task_driver.task)
    assert "the same as" in assert_error(task_driver.post_item("annotator", "restore"))


def test_purge_requires_trashed_or_signed_target(driver):
    assert "trash first" in assert_error(driver.post("administrator", "purge", reason="Why"))
    assert "trash first" in assert_error(driver.post_item("administrator", "purge", reason="Why"))
    assert_success(driver.submit_and_sign().post("supervisor", "amend", reason="Why"))
    assert_success(driver.post_item("annotator", "trash"))
    assert "signed version" in assert_error(driver.post_item("administrator", "purge", reason="Why"))


def patch_upload_names(monkeypatch):
    """Prefix the name of each uploaded file with PRIVATE_TEXT."""
    for module in (cells, pairs):
        monkeypatch.setattr(module, "Source", lambda name, data: Source(f"{PRIVATE_TEXT} {name}", data))


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("task", TASK_NAMES)
@pytest.mark.slow
def test_case_purge_erases_all_files_and_text(create_driver, task, other_clinic_id, monkeypatch):
    other_driver, other_files = create_driver(task), list_stored_files()
    patch_upload_names(monkeypatch)
    driver = create_driver(task, name=PRIVATE_TEXT, specimen=PRIVATE_TEXT, indication=PRIVATE_TEXT)
    assert_success(driver.post_item("annotator", "comments", text=PRIVATE_TEXT))
    driver.start_double_reading()
    assert_success(driver.post("supervisor", "readings/cancel"))
    for reading, reader in zip(driver.start_double_reading(), ("annotator", "teammate"), strict=True):
        assert_success(reading.post_item(reader, "comments", text=PRIVATE_TEXT))
        reading.accept_and_submit(reader)
    assert_success(driver.post("supervisor", "shares", clinic=other_clinic_id))
    assert_success(driver.act("annotator"))
    assert_success(driver.post_item("supervisor", "adopt", reading=reading.case))
    assert_success(driver.accept_and_submit().post("supervisor", "return", reason=PRIVATE_TEXT))
    assert_success(driver.submit_and_sign().post("supervisor", "amend", reason=PRIVATE_TEXT))
    assert driver.submit_and_sign().get("outsider", "versions/2/report/").status_code == 200
    assert len(find_tables_containing(PRIVATE_TEXT)) >= 6

    assert driver.post("administrator", "purge", reason="Consent withdrawn").status_code == 204
    assert find_tables_containing(PRIVATE_TEXT) == set()
    assert list_stored_files() == other_files
    if connection.vendor == "sqlite":
        database = Path(connection.settings_dict["NAME"])
        assert not any(PRIVATE_TEXT.encode() in path.read_bytes() for path in database.parent.glob(f"{database.name}*"))
    assert [case_driver.get("administrator").status_code for case_driver in (driver, reading, other_driver)] == [
        404,
        404,
        200,
    ]
    purge_event = Event.objects.get(case=driver.case, kind="purged")
    assert (purge_event.actor.username, purge_event.text) == ("administrator", "purged the case: Consent withdrawn")
    assert_chains_valid()


@pytest.mark.parametrize("task", TASK_NAMES)
def test_item_purge_erases_its_copies_and_retains_other_items(create_driver, task, monkeypatch):
    driver, other_files = create_driver(task), list_stored_files()
    patch_upload_names(monkeypatch)
    other_item, driver.item = driver.item, add_item(driver.get_client("annotator"), driver.case, task, seed=1)
    assert_success(driver.act("annotator"))
    assert_success(driver.post_item("annotator", "comments", text=PRIVATE_TEXT))
    driver.start_double_reading()
    assert_success(driver.post("supervisor", "readings/cancel"))
    assert_success(driver.post_item("annotator", "trash"))
    assert [
        item["id"] for item in assert_success(driver.post_item("administrator", "purge", reason="Wrong case"))["items"]
    ] == [other_item]
    assert (find_tables_containing(PRIVATE_TEXT), list_stored_files()) == (set(), other_files)
    assert driver.post_item("administrator", "restore").status_code == 404
    assert_chains_valid()


def test_analysis_finishing_after_purge_stores_nothing(get_client, monkeypatch):
    client = get_client("administrator")
    case = client.create_case()

    def purge_during_solve(*arguments, solve=KaryotypeTask.solve):
        assert_success(client.post_json(f"/api/cases/{case}/trash/"))
        client.post_json(f"/api/cases/{case}/purge/", {"reason": "Wrong file"})
        return solve(*arguments)

    monkeypatch.setattr(KaryotypeTask, "solve", purge_during_solve)
    add_item(client, case, "karyotype")
    assert (list_stored_files(), File.objects.count()) == (set(), 0)
    assert list(Item.objects.values_list("purged", "name", "evidence")) == [(True, "", {})]
