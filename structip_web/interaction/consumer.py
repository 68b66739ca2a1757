"""The WebSocket consumers, which send heartbeats, and a case's events and presence. Actions arrive over HTTP."""

import asyncio
import logging
import random
from contextlib import suppress
from functools import cached_property
from typing import Any
from uuid import UUID, uuid4

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncJsonWebsocketConsumer
from django.db.models import QuerySet
from django.http import Http404
from django.utils import timezone
from pydantic import BaseModel, ValidationError

from structip_web.accounts.auth.sockets import get_socket_user
from structip_web.accounts.models import Membership, User
from structip_web.cases.access import get_case
from structip_web.common import broadcast
from structip_web.common.batching import CallBatcher
from structip_web.common.compiled_queries import CompiledGet
from structip_web.common.metrics import OPEN_SOCKETS_GAUGE
from structip_web.interaction import push
from structip_web.interaction.item_queue import mark_as_viewed
from structip_web.interaction.protocol import EntityId

logger = logging.getLogger(__name__)
HEARTBEAT_INTERVAL_SECONDS = 10
CLOSE_FORBIDDEN, CLOSE_TRY_AGAIN_LATER = 4403, 1013
Message = dict[str, Any]
_access_checks = CallBatcher[Message | None](interval_seconds=0.25)


@CompiledGet
def _select_memberships(user_id: int) -> QuerySet[Membership]:
    return Membership.objects.filter(user=user_id).only("clinic", "role")


class Focus(BaseModel):
    """The only client message: the item that the user has open, and the entity that they are holding."""

    item: UUID | None = None
    holding: EntityId | None = None


class AccountConsumer(AsyncJsonWebsocketConsumer):
    """A signed-in page's connection. Its heartbeats carry the user's roles, and it closes when the session ends.

    Group messages go to the method named by their `type`.
    """

    heartbeat_task: asyncio.Task[None] | None = None
    is_open = False
    user: User

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        async def send_if_connected(message: Message) -> None:
            with suppress(OSError):  # the client has left; an exception would skip `disconnect`
                await send(message)

        await super().__call__(scope, receive, send_if_connected)

    async def connect(self) -> None:
        if not await database_sync_to_async(self.check_access)():
            await self.close()
            return
        self.groups = self.get_groups()  # on disconnect, Channels removes the socket from each of these
        await self.join_groups()
        await push.start_event_poller()
        await self.accept()
        self.is_open = True
        OPEN_SOCKETS_GAUGE.inc()
        self.heartbeat_task = asyncio.create_task(self.run_heartbeat())
        await self.broadcast_presence(arrived=True)

    async def disconnect(self, code: int) -> None:
        self.is_open = False
        if self.heartbeat_task:
            self.heartbeat_task.cancel()
            OPEN_SOCKETS_GAUGE.dec()
            await self.broadcast_presence(left=True)

    async def dispatch(self, message: Message) -> None:
        """Call the handler for `message`. After the socket has closed, handle only WebSocket messages.

        Channels' implementation closes stale database connections before every message, on the one thread that all
        sockets share. This override omits that, since `database_sync_to_async` does it around each query.
        """
        if self.is_open or message["type"].startswith("websocket."):
            await getattr(self, message["type"].replace(".", "_"))(message)

    def get_groups(self) -> list[str]:
        return [broadcast.get_user_group(self.user.pk), broadcast.ALL_SOCKETS_GROUP]

    async def join_groups(self) -> None:
        for group in self.groups:
            await self.channel_layer.group_add(group, self.channel_name)

    def build_heartbeat(self) -> Message:
        """Return the heartbeat of `self.user`. Raise Http404 if they may not use this socket."""
        roles = {clinic_id: role for _, clinic_id, role in _select_memberships.fetch_rows(self.user.pk)}
        return {"type": "heartbeat", "roles": roles, "runs_instance": self.user.is_superuser}

    def check_access(self) -> Message | None:
        """Load the user and return a heartbeat, or return None if the user has lost access."""
        if user := get_socket_user(self.scope["cookies"]):
            self.user = user
            with suppress(Http404):
                return self.build_heartbeat()
        return None

    async def run_heartbeat(self) -> None:
        # Add jitter, because all sockets reconnect at once after a restart.
        delay_seconds = random.uniform(0, HEARTBEAT_INTERVAL_SECONDS)
        try:
            await self.recheck()
            while self.is_open:
                await asyncio.sleep(min(delay_seconds, (self.user.session_expires_at - timezone.now()).total_seconds()))
                delay_seconds = HEARTBEAT_INTERVAL_SECONDS
                await self.join_groups()  # Redis may have restarted
                await self.broadcast_presence()
                await self.send_heartbeat(await _access_checks.run_function(self.check_access))
        except Exception:  # without the heartbeat, nothing would check this socket's access
            logger.exception("A socket lost the database or the channel layer")
            await self.close_once(CLOSE_TRY_AGAIN_LATER)

    async def recheck(self, message: Message | None = None) -> None:
        await self.send_heartbeat(await database_sync_to_async(self.check_access)())

    async def send_heartbeat(self, heartbeat: Message | None) -> None:
        """Send `heartbeat`, or close the socket if it is None."""
        if not heartbeat:
            await self.close_once(CLOSE_FORBIDDEN)
        elif self.is_open:
            await self.send_json(heartbeat)

    async def close_once(self, code: int) -> None:
        if self.is_open:
            self.is_open = False
            await self.close(code)

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None, **kwargs: Any) -> None:
        """Ignore the client's messages."""

    async def broadcast_presence(self, **flags: bool) -> None:
        """Do nothing, because only the viewers of a case see each other."""


class CaseConsumer(AccountConsumer):
    """One viewer's connection to a case. Its heartbeats also carry the case's revision.

    Presence is not stored: each socket broadcasts its own at every heartbeat, and clients expire peers that stop.
    """

    @property
    def case_id(self) -> UUID:
        return self.scope["url_route"]["kwargs"]["case_id"]

    @cached_property
    def presence(self) -> Message:
        return {"socket": uuid4().hex, "id": self.user.pk, "name": str(self.user), "item": None}

    def get_groups(self) -> list[str]:
        return [broadcast.get_case_group(self.case_id), *super().get_groups()]

    def build_heartbeat(self) -> Message:
        return {"number": get_case(self.user, self.case_id).revision, **super().build_heartbeat()}

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None, **kwargs: Any) -> None:
        with suppress(ValidationError):
            previous_item_id, focus = self.presence["item"], Focus.model_validate_json(text_data or "")
            self.presence |= focus.model_dump(mode="json")
            if focus.item and self.presence["item"] != previous_item_id:
                await database_sync_to_async(mark_as_viewed, thread_sensitive=False)(self.case_id, focus.item)
            await self.broadcast_presence()

    async def broadcast_presence(self, **flags: bool) -> None:
        if self.is_open or flags:
            message = {"type": "peer", "peer": dict(self.presence), **flags}
            await self.channel_layer.group_send(broadcast.get_case_group(self.case_id), message)

    async def peer(self, message: Message) -> None:
        if message["peer"]["socket"] != self.presence["socket"]:
            await self.send_json(message)
            if message.get("arrived"):
                await self.broadcast_presence()

    async def event(self, message: Message) -> None:
        is_viewing_item = message["item"] and message["item"] == self.presence["item"]
        await self.send(message["full" if is_viewing_item else "summary"])
