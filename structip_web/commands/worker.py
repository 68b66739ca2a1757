"""The `structip worker` command."""

import logging
import os
import sys
import tempfile
import time
from collections.abc import Callable
from threading import Thread

import click

from structip_web.common.priority import WORKER_NICE_INCREMENT, lower_priority
from structip_web.server.startup import check_secret_key, start_django

logger = logging.getLogger(__name__)
MAINTENANCE_INTERVAL_SECONDS = 5


@click.command()
@click.option("--attached", is_flag=True, hidden=True, help="Exit when standard input closes.")
@click.option("--jobs", is_flag=True, hidden=True, help="Run the calls that a server sends on standard input.")
def command(attached: bool, jobs: bool) -> None:
    """Analyse uploads, one at a time. Run as many as there are cores to spare."""
    if attached:
        Thread(target=_exit_on_stdin_close, daemon=True).start()
    lower_priority(WORKER_NICE_INCREMENT)
    start_django(migrate=not attached and not jobs)
    from django.conf import settings

    tempfile.tempdir = str(settings.FILE_UPLOAD_TEMP_DIR)  # the system's directory may be small, or in memory
    if jobs:
        from structip_web.interaction.background.processes import run_jobs_from_stdin

        run_jobs_from_stdin()
    check_secret_key()

    from structip_web.cases.storage import run_due_deletions
    from structip_web.interaction.jobs import huey

    for function in (_requeue_unclaimed_items, run_due_deletions):
        Thread(target=_run_periodically, args=[function], daemon=True).start()
    huey.create_consumer(periodic=False, initial_delay=0.05, max_delay=0.2).run()


def _exit_on_stdin_close() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    os._exit(0)  # an interrupted analysis is retried


def _requeue_unclaimed_items() -> None:
    """Wake a worker for items whose worker died or whose queue message was lost."""
    from structip_web.interaction.item_queue import get_unclaimed_items
    from structip_web.interaction.jobs import huey, wake_worker

    if get_unclaimed_items().exists() and not huey.pending_count():
        wake_worker()


def _run_periodically(function: Callable[[], None]) -> None:
    from django.db import connection

    while True:
        try:
            function()
        except Exception:
            logger.exception("The periodic call of %s failed", function.__name__)
        connection.close()
        time.sleep(MAINTENANCE_INTERVAL_SECONDS)
