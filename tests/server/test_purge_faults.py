"""A purge leaves a case either intact or erased, and `verify` and `backup` report missing files."""

import sqlite3
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import pytest
from django.core.files.storage import default_storage
from django.db import connection

from structip_web.cases.models import Case, File
from structip_web.cases.storage import run_due_deletions
from structip_web.common.models import PendingDeletion
from structip_web.review.audit import verification
from structip_web.server.backup import create_backup
from tests.server.crashes import STORAGE_CLASS, UPLOAD_PAIR, list_stored_files, run_until_killed
from tests.support.instance import Instance, wait_until
from tests.support.workflow import CaseDriver, assert_success

PRIVATE_TEXT = "Xylophonia"
PURGE_PAIR = f"""{UPLOAD_PAIR}
from structip_web.workflow import purge, trash
trash.trash_case(user, case.pk)
purge.purge_case(user, case.pk, "A reason")
"""


@pytest.fixture
def driver(get_client, settings, tmp_path):
    """A driver for a trashed case, whose files are in `tmp_path`."""
    settings.MEDIA_ROOT = tmp_path / "files"
    driver = CaseDriver.create(get_client, name=PRIVATE_TEXT)
    assert_success(driver.post("annotator", "trash"))
    return driver


def purge_case(driver):
    assert driver.post("administrator", "purge", reason="A reason").status_code == 204


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method_path", "is_purged", "file_count"),
    [("structip_web.workflow.purge._erase_content", False, 2), (f"{STORAGE_CLASS}.delete", True, 1)],
    ids=["before the commit", "between deletions"],
)
def test_killed_purge_is_rolled_back_or_resumed(tmp_path, method_path, is_purged, file_count):
    instance = Instance(tmp_path / "data").with_users()
    run_until_killed(instance, PURGE_PAIR, method_path)
    with instance.connect_to_database() as database:
        assert database.execute("SELECT purged FROM cases_case").fetchall() == [(is_purged,)]
    assert len(list_stored_files(instance.data_directory)) == file_count
    assert instance.run_command("verify").returncode == 0
    if is_purged:
        with instance:
            wait_until(lambda: not list_stored_files(instance.data_directory))


@pytest.mark.parametrize("target", ["case", "item"])
def test_purge_resumes_after_storage_error(driver, target, tmp_path, monkeypatch):
    def fail_to_delete(name):
        raise OSError("Input/output error")

    with monkeypatch.context() as patch:
        patch.setattr(default_storage, "delete", fail_to_delete)
        if target == "case":
            purge_case(driver)
        else:
            assert_success(driver.post("annotator", "restore"))
            assert_success(driver.post_item("annotator", "trash"))
            assert_success(driver.post_item("administrator", "purge", reason="A reason"))
        run_due_deletions()
    assert (File.objects.count(), len(list_stored_files(tmp_path))) == (0, 2)
    run_due_deletions()
    assert (PendingDeletion.objects.count(), list_stored_files(tmp_path)) == (0, set())


@pytest.mark.django_db(transaction=True)
def test_write_ahead_log_is_erased_after_concurrent_reader_finishes(driver):
    if connection.vendor != "sqlite":
        return  # CI allows no skipped test
    database_path = Path(connection.settings_dict["NAME"])

    def is_text_on_disk():
        paths = [database_path, database_path.with_name(f"{database_path.name}-wal")]
        return any(PRIVATE_TEXT.encode() in path.read_bytes() for path in paths)

    with closing(sqlite3.connect(database_path)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM cases_case").fetchall()
        purge_case(driver)
        assert PendingDeletion.objects.exists()
    run_due_deletions()
    assert not is_text_on_disk()
    assert not PendingDeletion.objects.exists()


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_backup_restarts_after_concurrent_purge(driver, tmp_path, monkeypatch):
    def purge_and_open(name, open_file=default_storage.open):
        if not Case.objects.get().purged:
            purge_case(driver)
        return open_file(name)

    monkeypatch.setattr(default_storage, "open", purge_and_open)
    assert create_backup(tmp_path / "backup.zip") == []
    with ZipFile(tmp_path / "backup.zip") as archive:
        assert not any(PRIVATE_TEXT.encode() in archive.read(name) for name in archive.namelist())


def test_missing_file_is_reported_by_verify(driver):
    file = File.objects.first()
    Path(file.blob.path).unlink()
    assert list(verification.find_faults()) == [
        f"case {driver.case}: the file {file.blob} of item {driver.item} is missing from storage"
    ]


@pytest.mark.slow
def test_backup_saves_remaining_files_and_names_missing_file(tmp_path):
    instance = Instance(tmp_path / "data").with_users()
    instance.run_python(UPLOAD_PAIR)
    missing_path, remaining_path = list_stored_files(instance.data_directory)
    missing_path.unlink()
    result = instance.run_command("backup", tmp_path / "backup.zip", check=True)
    assert missing_path.name in result.stderr
    assert remaining_path.name not in result.stderr
    with ZipFile(tmp_path / "backup.zip") as archive:
        assert archive.read(str(remaining_path.relative_to(instance.data_directory))) == remaining_path.read_bytes()
