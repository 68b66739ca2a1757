"""Sends messages to Redis from a background thread, so that a stalled Redis delays no request."""

import asyncio
import atexit
import logging
from functools import cached_property
from threading import Lock, Thread
from typing import Any

from channels.layers import get_channel_layer

logger = logging.getLogger(__name__)
SEND_TIMEOUT_SECONDS = 5  # includes the wait behind earlier messages, so it bounds the backlog


class BackgroundPublisher:
    """Sends messages in the order of submission, and drops those that are not sent within SEND_TIMEOUT_SECONDS."""

    def __init__(self) -> None:
        self._start_lock = Lock()
        self._send_lock = asyncio.Lock()  # first in, first out

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        loop = asyncio.new_event_loop()
        Thread(target=loop.run_forever, name="publisher", daemon=True).start()
        # A command may exit immediately after its commit.
        atexit.register(lambda: asyncio.run_coroutine_threadsafe(self._wait_until_sent(), loop).result())
        return loop

    def submit_message(self, group: str, message: dict[str, Any]) -> None:
        with self._start_lock:
            asyncio.run_coroutine_threadsafe(self._send_message(group, message), self._loop)

    async def _send_message(self, group: str, message: dict[str, Any]) -> None:
        try:
            async with asyncio.timeout(SEND_TIMEOUT_SECONDS), self._send_lock:
                await get_channel_layer().group_send(group, message)
        except Exception:
            logger.exception("Could not send a message to a channel group")

    async def _wait_until_sent(self) -> None:
        async with self._send_lock:
            pass
