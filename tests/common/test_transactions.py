import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.db import OperationalError, connection, transaction

from structip_web.common import transactions
from structip_web.common.models import PendingDeletion
from structip_web.common.transactions import queued_transaction

pytestmark = pytest.mark.django_db(transaction=True)


def write_row(name):
    try:
        with queued_transaction(), queued_transaction():
            PendingDeletion.objects.create(name=name)
    finally:
        connection.close()


def test_commit_callback_does_not_block_other_writers():
    with ThreadPoolExecutor(1) as executor, queued_transaction():
        assert transactions._write_lock.locked() == (connection.vendor == "sqlite")
        transaction.on_commit(lambda: executor.submit(write_row, "a").result())
    assert PendingDeletion.objects.count() == 1


def test_rollback_releases_the_lock():
    with pytest.raises(ValueError, match="test"), queued_transaction():
        raise ValueError("test")
    assert not transactions._write_lock.locked()


@pytest.fixture
def other_writer():
    """Hold SQLite's write lock on another connection, as a job process would."""
    with closing(sqlite3.connect(connection.settings_dict["NAME"])) as database:
        database.execute("BEGIN IMMEDIATE")
        yield database


def read_busy_timeout():
    with connection.cursor() as cursor:
        return cursor.execute("PRAGMA busy_timeout").fetchone()[0]


@pytest.mark.sqlite
def test_writer_polls_for_the_lock_of_another_process(other_writer):
    original_timeout, poll_timeouts = read_busy_timeout(), []

    def release_at_third_poll(execute, sql, *arguments):
        if sql.startswith("BEGIN"):
            poll_timeouts.append(read_busy_timeout())
            if len(poll_timeouts) == 3:
                other_writer.rollback()
        return execute(sql, *arguments)

    with connection.execute_wrapper(release_at_third_poll), queued_transaction():
        PendingDeletion.objects.create(name="a")
    assert poll_timeouts == 3 * [transactions.POLL_TIMEOUT_MILLISECONDS]
    assert (PendingDeletion.objects.count(), read_busy_timeout()) == (1, original_timeout)


@pytest.mark.sqlite
def test_polling_ends_at_the_timeout(other_writer, monkeypatch):
    monkeypatch.setitem(connection.settings_dict["OPTIONS"], "timeout", 0.02)
    with pytest.raises(OperationalError, match="locked"), queued_transaction():
        pass
    assert (transactions._write_lock.locked(), connection.in_atomic_block) == (False, False)
    connection.close()  # restores the configured busy timeout
