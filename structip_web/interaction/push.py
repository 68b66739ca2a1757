"""Broadcasts committed events. Delivery is not guaranteed: heartbeats let a client detect what it missed."""

import asyncio
import logging
from collections import deque
from threading import Lock

from channels.db import database_sync_to_async
from channels.layers import get_channel_layer
from django.conf import settings
from django.db import DatabaseError
from django.db.models import Max, QuerySet
from rest_framework.renderers import JSONRenderer

from structip_web.common import broadcast
from structip_web.common.compiled_queries import CompiledGet
from structip_web.interaction.models import Event
from structip_web.interaction.serializers import serialize_event

logger = logging.getLogger(__name__)
POLL_INTERVAL_SECONDS = 0.15
_recent_event_ids: deque[int] = deque(maxlen=2000)
_recent_event_ids_lock = Lock()
_poller_task: asyncio.Task[None] | None = None


def broadcast_event(event: Event) -> None:
    """Send `event` in full to the viewers of its item, and a summary to the case's other viewers."""
    with _recent_event_ids_lock:  # the writing thread and the poller can both broadcast an event
        if event.pk in _recent_event_ids:
            return
        _recent_event_ids.append(event.pk)
    data, render = serialize_event(event), JSONRenderer().render
    full_message = render({"type": "event", "event": data}).decode()
    summary_message = render(
        {"type": "news", "number": event.number, "item": data["item"], "kind": event.kind}
    ).decode()
    revised_item_id = data["item"] if event.revision else None
    broadcast.send_to_group(
        broadcast.get_case_group(event.case_id),
        {"type": "event", "item": revised_item_id, "full": full_message, "summary": summary_message},
    )


@CompiledGet
def _select_later_events(event_id: int) -> QuerySet[Event]:
    return Event.objects.filter(pk__gt=event_id).order_by("pk").only("pk")


@database_sync_to_async
def _broadcast_new_events(last_event_id: int) -> int:
    """Broadcast the events after `last_event_id`, and return the id of the last one."""
    for (event_id,) in _select_later_events.fetch_rows(last_event_id):
        if event_id not in _recent_event_ids:
            broadcast_event(Event.objects.select_related("actor").get(pk=event_id))
        last_event_id = event_id
    return last_event_id


def _is_poller_running() -> bool:
    return _poller_task is not None and not _poller_task.done()


async def _poll_events(last_event_id: int) -> None:
    while broadcast.has_local_sockets():
        await asyncio.sleep(POLL_INTERVAL_SECONDS)
        if broadcast.RECHECK_FLAG_FILE.exists():
            broadcast.RECHECK_FLAG_FILE.unlink()
            await get_channel_layer().group_send(broadcast.ALL_SOCKETS_GROUP, {"type": "recheck"})
        try:
            last_event_id = await _broadcast_new_events(last_event_id)
        except DatabaseError:
            logger.exception("Could not poll the event table")


async def start_event_poller() -> None:
    """Without Redis, poll the event table while this process has sockets.

    The in-memory channel layer receives no messages from a worker or a command, which run in other processes.
    """
    global _poller_task
    if not settings.REDIS_URL and not _is_poller_running():
        aggregates = await database_sync_to_async(Event.objects.aggregate)(last_id=Max("pk", default=0))
        _poller_task = (
            _poller_task if _is_poller_running() else asyncio.create_task(_poll_events(aggregates["last_id"]))
        )
