"""Write transactions that get SQLite's lock soon after it is released."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock
from time import monotonic

from django.db import OperationalError, connection, transaction

POLL_TIMEOUT_MILLISECONDS = 3  # SQLite tries for the lock after 0, 1 and 3 ms
_write_lock = Lock()


@contextmanager
def queued_transaction() -> Iterator[None]:
    """Like `transaction.atomic`, but threads queue for SQLite's write lock, and the first polls for it often.

    SQLite's own waiters poll at intervals that grow to 100 ms. So the earliest are the last to be served, and all miss
    the gaps between the transactions of a busy job process.
    """
    with ExitStack() as lock_stack, ExitStack() as transaction_stack:
        if connection.vendor == "sqlite" and not connection.in_atomic_block:
            timeout_seconds = connection.settings_dict["OPTIONS"]["timeout"]
            if not _write_lock.acquire(timeout=timeout_seconds):
                raise TimeoutError("Another transaction has not released the database's write lock.")
            lock_stack.callback(_write_lock.release)
            _begin_transaction(transaction_stack, deadline=monotonic() + timeout_seconds)
        else:
            transaction_stack.enter_context(transaction.atomic())
        transaction.on_commit(lock_stack.close)  # before the other callbacks, which may be slow
        yield


def _begin_transaction(stack: ExitStack, deadline: float) -> None:
    with override_busy_timeout(POLL_TIMEOUT_MILLISECONDS):
        while True:
            try:
                return stack.enter_context(transaction.atomic())
            except OperationalError as error:
                is_busy = getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
                if not is_busy or monotonic() > deadline:
                    raise


@contextmanager
def override_busy_timeout(milliseconds: int) -> Iterator[None]:
    """Limit the time for which each statement of this thread's SQLite connection waits for a lock."""
    with connection.cursor() as cursor:
        cursor.execute(f"PRAGMA busy_timeout = {milliseconds}")
        try:
            yield
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {round(1000 * connection.settings_dict['OPTIONS']['timeout'])}")
