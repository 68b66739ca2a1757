"""The in-memory channel layer, used when there is no Redis."""

import asyncio
from contextlib import suppress
from typing import Any
from uuid import uuid4
from weakref import WeakValueDictionary

from channels.layers import BaseChannelLayer

type Message = dict[str, Any]


class LocalChannelLayer(BaseChannelLayer):
    """Delivers group messages to the sockets of this process. Receivers share a message, and must not modify it.

    Channels' in-memory layer is not thread-safe, and scans every channel for each message.
    """

    extensions = ["groups"]

    def __init__(self) -> None:
        super().__init__()
        self.groups: dict[str, dict[str, asyncio.Queue[Message]]] = {}
        # A queue lives while its channel is in a group or is being read.
        self._queues: WeakValueDictionary[str, asyncio.Queue[Message]] = WeakValueDictionary()
        self._loop: asyncio.AbstractEventLoop | None = None

    async def new_channel(self) -> str:
        return uuid4().hex

    async def receive(self, channel: str) -> Message:
        return await self._get_queue(channel).get()

    async def group_add(self, group: str, channel: str) -> None:
        self._loop = asyncio.get_running_loop()
        self.groups.setdefault(group, {})[channel] = self._get_queue(channel)

    async def group_discard(self, group: str, channel: str) -> None:
        if (queues := self.groups.get(group)) and queues.pop(channel, None) and not queues:
            del self.groups[group]

    async def group_send(self, group: str, message: Message) -> None:
        self._deliver_message(group, message)

    def submit_message(self, group: str, message: Message) -> None:
        """Send `message` from any thread, without waiting."""
        if self._loop and group in self.groups:
            self._loop.call_soon_threadsafe(self._deliver_message, group, message)

    def _deliver_message(self, group: str, message: Message) -> None:
        for queue in self.groups.get(group, {}).values():
            with suppress(asyncio.QueueFull):  # the client is not reading, and catches up at a later heartbeat
                queue.put_nowait(message)

    def _get_queue(self, channel: str) -> asyncio.Queue[Message]:
        return self._queues.get(channel) or self._queues.setdefault(channel, asyncio.Queue(self.capacity))
