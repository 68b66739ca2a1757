"""Reading, storing and deleting an item's files."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import timedelta
from itertools import batched
from uuid import UUID

from django.core.files import File as DjangoFile
from django.core.files.storage import default_storage
from django.db import connection
from django.db.models import Q
from django.utils import timezone

from structip_web.cases.models import File, Item, Signature
from structip_web.cases.stored_source import StoredSource
from structip_web.common.models import PendingDeletion
from structip_web.common.transactions import override_busy_timeout
from structip_web.imaging import Source

logger = logging.getLogger(__name__)
# Far longer than any request, so that a blob whose row is about to be committed is not deleted.
ORPHAN_RETENTION = timedelta(days=1)
DELETION_BATCH_SIZE = 1000
JOB_DIRECTORY = "jobs"  # every other directory is named after a case
CHECKPOINT_TIMEOUT_MILLISECONDS = 100  # writers are blocked while a checkpoint waits for readers


def check_storage() -> None:
    """Raise the storage's error if it is unavailable. `exists` would return False for a missing bucket."""
    with suppress(FileNotFoundError):
        default_storage.listdir("probe")


def read_files(item: Item, role: str) -> list[Source]:
    return [StoredSource(file.name, str(file.blob)) for file in item.files.filter(role=role)]


@contextmanager
def store_files(item: Item, sources: Mapping[str, Sequence[Source]]) -> Iterator[list[File]]:
    """Store `sources`, given by role, and yield their unsaved File rows.

    Enter this before the transaction that calls `save_file_rows`.
    """
    files, contents = [], []
    for role, role_sources in sources.items():
        for source in role_sources:
            file = File(item=item, role=role, name=source.name)
            file.blob.name = file.blob.field.generate_filename(file, "blob")
            files.append(file)
            contents.append(source)
    with _store_blobs([str(file.blob) for file in files], contents):
        yield files


def save_file_rows(files: list[File]) -> None:
    """Insert the rows of `store_files`, under the case's lock. Raise InterruptedError if their blobs were revoked."""
    for batch in batched(files, DELETION_BATCH_SIZE, strict=False):
        pending_deletions = PendingDeletion.objects.filter(name__in=[str(file.blob) for file in batch])
        if pending_deletions.exclude(due=None).count() < len(batch):
            raise InterruptedError("A purge deleted the files before they were committed.")
    File.objects.bulk_create(files)


def revoke_uncommitted_blobs(case_id: UUID) -> list[str]:
    """Return the names of the case's blobs that were stored but not committed, and prevent their commit.

    Call this under the case's lock. A blob that a crash left behind cannot be told from one of a running upload.
    """
    deletions = PendingDeletion.objects.filter(name__startswith=f"{case_id}/").exclude(due=None)
    names = list(deletions.values_list("name", flat=True))
    deletions.filter(name__in=names).delete()
    return names


def store_report(signature: Signature, report: bytes) -> AbstractContextManager[None]:
    """Store the `report` of the unsaved `signature`. Enter the result before the transaction that saves it."""
    signature.report.name = signature.report.field.generate_filename(signature, "report")
    return _store_blobs([str(signature.report)], [Source("report", report)])


@contextmanager
def _store_blobs(names: Sequence[str], contents: Sequence[Source]) -> Iterator[None]:
    """Store `contents` under `names`, and delete them if the block raises.

    If the process is killed, `run_due_deletions` deletes them after ORPHAN_RETENTION.
    """
    due = timezone.now() + ORPHAN_RETENTION
    deletions = PendingDeletion.objects.bulk_create(PendingDeletion(name=name, due=due) for name in names)
    stored_count = 0
    try:
        for name, content in zip(names, contents, strict=True):
            with content.open() as stream:
                default_storage.save(name, DjangoFile(stream))
            stored_count += 1
        yield
    except Exception:
        # A commit whose acknowledgement was lost may have succeeded, in which case the blobs are referenced and stay.
        for deletion in deletions[:stored_count]:
            _delete_unreferenced_blobs(deletion.name)
            deletion.delete()
        raise
    PendingDeletion.objects.filter(pk__in=[deletion.pk for deletion in deletions]).delete()


def _delete_unreferenced_blobs(name: str) -> None:
    """Delete the blob `name` unless a row refers to it, or every blob if `name` is a purged case's directory."""
    case_id, _, blob_name = name.partition("/")
    if not blob_name:
        with suppress(FileNotFoundError):
            for child_name in default_storage.listdir(case_id)[1]:
                default_storage.delete(name + child_name)
    elif case_id == JOB_DIRECTORY or not (
        File.objects.filter(item__case=UUID(case_id), blob=name).exists()
        or Signature.objects.filter(case=UUID(case_id), report=name).exists()
    ):
        default_storage.delete(name)


def _truncate_write_ahead_log() -> bool:
    """Empty SQLite's write-ahead log, which holds old versions of rows. Return False if a reader prevents that."""
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        return True
    with override_busy_timeout(CHECKPOINT_TIMEOUT_MILLISECONDS), connection.cursor() as cursor:
        is_busy, _, _ = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    return not is_busy


def delete_blobs(deletions: Iterable[PendingDeletion]) -> list[int]:
    """Delete the blobs of the committed `deletions` until one fails, and return the ids of the finished ones."""
    finished_ids = []
    for deletion in deletions:
        try:
            _delete_unreferenced_blobs(deletion.name)
        except Exception:  # if storage is unavailable, each further call would take a whole timeout
            logger.exception("Could not delete %s from storage", deletion.name)
            break
        else:
            finished_ids.append(deletion.pk)
    return finished_ids


def run_deletions(deletions: Iterable[PendingDeletion]) -> None:
    """Delete the blobs of the committed `deletions`, and erased rows from the write-ahead log.

    Errors are logged. A deletion stays pending until both steps have succeeded.
    """
    if (finished_ids := delete_blobs(deletions)) and _truncate_write_ahead_log():
        PendingDeletion.objects.filter(pk__in=finished_ids).delete()


def run_due_deletions() -> None:
    """Run a batch of the due deletions, in random order so that one that always fails does not block the others."""
    due_deletions = PendingDeletion.objects.filter(Q(due=None) | Q(due__lte=timezone.now()))
    run_deletions(due_deletions.order_by("?")[:DELETION_BATCH_SIZE])
