"""Acknowledged files are on disk, and a crash leaves no unreferenced copy of an upload."""

import os
from contextlib import suppress
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test import RequestFactory

from structip_web.cases.models import File, Signature
from structip_web.cases.storage import run_due_deletions
from structip_web.common.models import PendingDeletion
from structip_web.server.local_storage import SyncedFileSystemStorage
from tests.server.crashes import STORAGE_CLASS, UPLOAD_PAIR, list_stored_files, run_until_killed
from tests.support.instance import Instance, wait_until
from tests.support.workflow import CaseDriver

linux_only = pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="needs Linux")


def test_uploads_and_reports_are_synced_with_their_directories(get_client, settings, tmp_path, monkeypatch):
    settings.MEDIA_ROOT = tmp_path / "files"
    synced_sizes = {}

    def record_sync(descriptor, sync=os.fsync):
        sync(descriptor)
        synced_sizes[os.fstat(descriptor).st_ino] = os.fstat(descriptor).st_size

    monkeypatch.setattr(os, "fsync", record_sync)
    CaseDriver.create(get_client).submit_and_sign()
    assert len(list_stored_files(tmp_path)) == File.objects.count() + Signature.objects.count() == 3
    for path in [tmp_path, *tmp_path.rglob("*")]:
        assert path.stat().st_ino in synced_sizes
        assert path.is_dir() or synced_sizes[path.stat().st_ino] == path.stat().st_size
    assert not PendingDeletion.objects.exists()


@linux_only
@pytest.mark.django_db(transaction=True)
def test_no_file_is_stored_inside_a_transaction(get_client, monkeypatch):
    save, transaction_states = SyncedFileSystemStorage.save, []

    def record_transaction_state(*arguments):
        transaction_states.append(connection.in_atomic_block)
        return save(*arguments)

    monkeypatch.setattr(SyncedFileSystemStorage, "save", record_transaction_state)
    CaseDriver.create(get_client).submit_and_sign()
    assert transaction_states == [False] * 4  # the job's copy, two uploads and the report


def test_large_upload_is_spooled_to_unnamed_file_in_data_directory(settings):
    content = os.urandom(settings.FILE_UPLOAD_MAX_MEMORY_SIZE + 1)
    request = RequestFactory().post("/", {"cell": SimpleUploadedFile("large.png", content)})
    with request.FILES["cell"] as file:
        assert (file.name, file.size, file.read()) == ("large.png", len(content), content)
        assert os.fstat(file.fileno()).st_nlink == 0
        assert Path(f"/proc/self/fd/{file.fileno()}").readlink().parent == settings.DATA_DIR / "tmp"


@linux_only
def test_request_body_is_spooled_in_data_directory(server):
    def has_temporary_file():
        with suppress(FileNotFoundError):  # a descriptor was closed meanwhile
            paths = [link.readlink() for link in Path(f"/proc/{server.process.pid}/fd").iterdir()]
            return any(path.parent == server.data_directory / "tmp" for path in paths)

    def generate_body():
        yield bytes(4_000_000)
        wait_until(has_temporary_file, 30)
        assert not any((server.data_directory / "tmp").iterdir())
        yield b"0"

    server.create_client("annotator").post(
        "/api/cases/", content=generate_body(), headers={"Content-Length": "4000001"}
    )


@pytest.mark.slow
def test_worker_deletes_blobs_of_killed_upload_when_due(tmp_path):
    instance = Instance(tmp_path / "data").with_users()
    run_until_killed(instance, UPLOAD_PAIR, f"{STORAGE_CLASS}.save", call_count=2)
    retained_path, due_path = list_stored_files(instance.data_directory)
    with instance.connect_to_database() as database, database:
        database.execute(
            "UPDATE common_pendingdeletion SET due = '2000-01-01' WHERE name LIKE ?", [f"%{due_path.name}"]
        )
    with instance:
        wait_until(lambda: not due_path.exists())
    assert retained_path.exists()


def test_pending_deletion_retains_referenced_blob(get_client):
    CaseDriver.create(get_client)
    file = File.objects.first()
    PendingDeletion.objects.create(name=file.blob.name)  # as after a crash that follows the upload's commit
    run_due_deletions()
    assert file.read().data
    assert not PendingDeletion.objects.exists()
