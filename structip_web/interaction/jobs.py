"""Analysis in a worker. The item's row is the job and the queue only wakes a worker, so a lost message is harmless."""

import json
import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from threading import Event, Thread
from time import monotonic
from typing import Any

from django.conf import settings
from django.db import DatabaseError, connection, transaction
from django.db.models import QuerySet
from django.dispatch import receiver
from huey import RedisHuey, SqliteHuey
from huey.registry import Message
from huey.serializer import Serializer

from structip_web.cases.models import UNSIGNED_STATUSES, Case, File, Item
from structip_web.cases.storage import read_files, save_file_rows, store_files
from structip_web.errors import InputError
from structip_web.interaction.event_kinds import EventKind
from structip_web.interaction.event_log import StaleRevisionError, case_transaction, event_appended
from structip_web.interaction.item_queue import ItemSelector
from structip_web.interaction.protocol import Analysis, State
from structip_web.interaction.refresh import mark_outdated_items, refresh_item
from structip_web.interaction.registry import get_task
from structip_web.interaction.scheduling import RENEWAL_INTERVAL_SECONDS, compute_lease_expiry

logger = logging.getLogger(__name__)
MAX_ATTEMPTS = 3
WAKE_TIMEOUT_SECONDS = 5


class JsonSerializer(Serializer):
    """Replaces huey's default, pickle, which would let anyone with write access to the queue run code."""

    def _serialize(self, data: Message) -> bytes:
        return json.dumps(data._asdict()).encode()

    def _deserialize(self, data: bytes) -> Message:
        return Message(**json.loads(data))


_huey_options: dict[str, Any] = {"name": "structip", "results": False, "serializer": JsonSerializer()}
if settings.REDIS_URL:
    from redis import ConnectionPool  # an optional dependency

    huey = RedisHuey(
        connection_pool=ConnectionPool.from_url(settings.REDIS_URL, **settings.REDIS_OPTIONS), **_huey_options
    )
else:
    huey = SqliteHuey(filename=str(settings.DATA_DIR / "queue.sqlite3"), **_huey_options)
_wake_executor = ThreadPoolExecutor(1, "wake")
_item_selector = ItemSelector()


@receiver(event_appended)
def queue_outdated_items(event: Any, **_: Any) -> None:
    if mark_outdated_items(event):
        transaction.on_commit(wake_worker)


def wake_worker() -> None:
    """Queue a message for a worker, without waiting for Redis."""
    deadline = monotonic() + WAKE_TIMEOUT_SECONDS
    if settings.REDIS_URL:
        _wake_executor.submit(_send_wake_message, deadline)
    else:
        _send_wake_message(deadline)


def _send_wake_message(deadline: float) -> None:
    try:
        if monotonic() < deadline:  # bounds the backlog while Redis is stalled
            analyse_waiting()
    except Exception:  # the upload is stored, and the workers' periodic scan will find it
        logger.exception("Could not wake a worker")


@huey.task()
def analyse_waiting() -> None:
    """Lease and analyse items until none is unclaimed. Queued messages refer to this function by name."""
    try:
        while item_id := _item_selector.claim_item():
            with _renew_lease(Item.objects.filter(pk=item_id)):
                run_analysis(Item.objects.select_related("case").get(pk=item_id))
    finally:
        connection.close()


@contextmanager
def _renew_lease(item_query: QuerySet[Item]) -> Iterator[None]:
    """Extend the lease of the item in `item_query` from a background thread while the block runs."""
    finished = Event()

    def renew_until_finished() -> None:
        while not finished.wait(RENEWAL_INTERVAL_SECONDS):
            with suppress(DatabaseError):
                item_query.update(lease=compute_lease_expiry())
            connection.close()

    Thread(target=renew_until_finished, daemon=True).start()
    try:
        yield
    finally:
        finished.set()


def run_analysis(item: Item) -> None:
    """Analyse `item`. After an unexpected error or a killed worker, its lease expires and it is retried."""
    if item.status == Item.Status.READY:
        refresh_item(item, MAX_ATTEMPTS)
        return
    if item.attempts > MAX_ATTEMPTS:
        _mark_failed(item, f"{item}: the analysis failed {MAX_ATTEMPTS} times. The server's log has the details.")
        return
    try:
        save_proposal(item, _analyse_item(item))
    except InputError as error:
        _mark_failed(item, str(error))
    except StaleRevisionError:
        pass  # another worker finished first, or the item was trashed
    except Exception:
        logger.exception("Analysis of item %s failed", item.pk)


def _analyse_item(item: Item) -> Analysis:
    task = get_task(item.case.task)
    return task.analyse({role: read_files(item, role) for role in task.roles}, item.options)


def save_proposal(item: Item, analysis: Analysis) -> None:
    """Save the evidence in `analysis`, and the first hypothesis, for a waiting `item`."""
    task, read_role_files = get_task(item.case.task), partial(read_files, item)
    hypothesis = task.solve(State(str(item.pk), analysis.evidence, analysis.feedback, {}, read_role_files))
    item_fields = {"status": Item.Status.READY, "evidence": analysis.evidence, "model": analysis.model}
    with (
        store_files(item, {File.PICTURE: analysis.pictures}) as pictures,
        case_transaction(None, item.case_id, statuses=UNSIGNED_STATUSES, allow_trashed=True) as log,
    ):
        text = f"proposed {hypothesis['summary']['headline']}"
        log.commit_revision(item, hypothesis, analysis.feedback, EventKind.PROPOSED, text, item_fields=item_fields)
        save_file_rows(pictures)


def _mark_failed(item: Item, problem: str) -> None:
    with case_transaction(None, item.case_id, statuses=Case.Status.values, allow_trashed=True) as log:
        waiting_items = Item.objects.filter(pk=item.pk, status=Item.Status.WAITING, trashed=False)
        if waiting_items.update(status=Item.Status.FAILED, problem=problem):
            log.append(EventKind.FAILED, f"could not analyse {problem}", item=item)
