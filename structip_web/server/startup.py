"""Django start-up for commands."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import django
from django.conf import settings
from django.core.files import locks
from django.core.management import call_command
from django.db import OperationalError, connection

from structip_web.errors import InputError

MIGRATION_LOCK_ID = 0x53544950  # arbitrary, but no other client of the database may use it


def start_django(*, migrate: bool = False) -> None:
    """Set up Django and connect to the database. If `migrate` is true, apply any pending migrations."""
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "structip_web.settings")
    os.umask(0o077)  # the database, its journal and backups are readable only by this user
    django.setup()
    try:
        connection.ensure_connection()
    except OperationalError as error:
        raise InputError(f"Cannot open the database: {error}") from error
    if migrate:
        apply_migrations()


def apply_migrations() -> None:
    from django.db.migrations.executor import MigrationExecutor

    with migration_lock():
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0)


@contextmanager
def server_lock() -> Iterator[None]:
    """Lock the data directory for this web process, or raise InputError. Processes that use Redis share the lock.

    Without Redis, a second process would not be told to close the sockets of a user who lost access. The kernel
    releases the lock when the process exits for any reason, so the file's existence means nothing.
    """
    with (settings.DATA_DIR / "serve.lock").open("a+b") as lock_file:
        if not locks.lock(lock_file, (locks.LOCK_SH if settings.REDIS_URL else locks.LOCK_EX) | locks.LOCK_NB):
            raise InputError(
                f"Another `structip serve` is using {settings.DATA_DIR}. Stop it, or set a different "
                "STRUCTIP_DATA_DIR. To run several web processes, give each the same STRUCTIP_REDIS_URL."
            )
        yield


@contextmanager
def migration_lock() -> Iterator[None]:
    """Hold a PostgreSQL advisory lock, to serialise servers that start concurrently. Do nothing on SQLite."""
    if connection.vendor != "postgresql":
        yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK_ID])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [MIGRATION_LOCK_ID])


def check_secret_key() -> None:
    """Raise InputError if the event log was written with another SECRET_KEY.

    A process with a different key would write events that fail `structip verify`.
    """
    from structip_web.interaction.hash_chain import compute_event_hmac
    from structip_web.interaction.models import Event

    first_events = Event.objects.filter(number=1).order_by("pk")[:3]
    if first_events and not any(event.seal == compute_event_hmac(event, "") for event in first_events):
        raise InputError(
            "This database's log was sealed with another secret key. Give every process the same "
            "STRUCTIP_SECRET_KEY: the text of the file secret-key in the first server's data folder."
        )
