"""The consumer and the poller rely on Channels internals. Each test fails if one of those changes."""

import asyncio
from contextlib import asynccontextmanager
from datetime import timedelta
from unittest.mock import AsyncMock, Mock
from uuid import uuid4

import channels.consumer
import pytest
from asgiref.sync import async_to_sync
from asgiref.testing import ApplicationCommunicator
from channels.layers import channel_layers, get_channel_layer
from django.utils import timezone

from structip_web.common import broadcast
from structip_web.interaction import push
from structip_web.interaction.consumer import CaseConsumer

pytestmark = pytest.mark.django_db(transaction=True)
TIMEOUT_SECONDS = 10


class AuthorizedConsumer(CaseConsumer):
    def check_access(self):
        self.user = Mock(pk=1, session_expires_at=timezone.now() + timedelta(hours=1))
        return {"type": "heartbeat"}


@pytest.fixture(autouse=True)
def isolated_channel_layer(monkeypatch):
    monkeypatch.setattr(channel_layers, "backends", {})
    monkeypatch.setattr(push, "_poller_task", None)


@asynccontextmanager
async def connect_socket():
    """Run a consumer in this process, and yield once it has accepted the connection and sent a heartbeat."""
    scope = {"type": "websocket", "url_route": {"kwargs": {"case_id": uuid4()}}}
    communicator = ApplicationCommunicator(AuthorizedConsumer.as_asgi(), scope)
    await communicator.send_input({"type": "websocket.connect"})
    assert (await communicator.receive_output(TIMEOUT_SECONDS))["type"] == "websocket.accept"
    assert "heartbeat" in (await communicator.receive_output(TIMEOUT_SECONDS))["text"]
    yield communicator
    await communicator.send_input({"type": "websocket.disconnect", "code": 1000})
    await communicator.wait(TIMEOUT_SECONDS)


def test_dispatch_override_replaces_connection_cleanup_for_each_message(monkeypatch):
    monkeypatch.setattr(channels.consumer, "aclose_old_connections", close_connections := AsyncMock())
    message_types, dispatch = [], CaseConsumer.dispatch

    async def record_dispatch(consumer, message):
        message_types.append(message["type"])
        await dispatch(consumer, message)

    async def send_group_message():
        async with connect_socket() as communicator:
            message = {"type": "event", "item": None, "summary": "x"}
            await get_channel_layer().group_send(broadcast.ALL_SOCKETS_GROUP, message)
            while (await communicator.receive_output(TIMEOUT_SECONDS))["text"] != "x":
                pass

    monkeypatch.setattr(CaseConsumer, "dispatch", record_dispatch)
    async_to_sync(send_group_message)()
    assert {"websocket.connect", "event", "websocket.disconnect"} <= set(message_types)
    close_connections.assert_not_called()


def test_disconnect_leaves_groups_that_were_set_after_connecting():
    async def check_groups():
        async with connect_socket():
            assert len(get_channel_layer().groups) == 3
        assert not any(get_channel_layer().groups.values())

    async_to_sync(check_groups)()


def test_client_that_leaves_during_a_send_is_removed_from_groups(caplog):
    async def send_to_closed_socket(message):
        if message["type"] == "websocket.send":
            await messages.put({"type": "websocket.disconnect", "code": 1006})
            raise ConnectionResetError

    async def run_consumer():
        await messages.put({"type": "websocket.connect"})
        scope = {"type": "websocket", "url_route": {"kwargs": {"case_id": uuid4()}}}
        await AuthorizedConsumer.as_asgi()(scope, messages.get, send_to_closed_socket)
        assert not any(get_channel_layer().groups.values())

    messages = asyncio.Queue()
    async_to_sync(run_consumer)()
    assert not caplog.records


def test_poller_runs_only_while_the_layer_lists_a_socket():
    async def check_poller():
        assert not broadcast.has_local_sockets()
        async with connect_socket():
            await asyncio.sleep(2 * push.POLL_INTERVAL_SECONDS)
            assert not push._poller_task.done()
        await asyncio.wait_for(push._poller_task, TIMEOUT_SECONDS)

    async_to_sync(check_poller)()
