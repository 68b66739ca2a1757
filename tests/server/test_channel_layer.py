import asyncio
import weakref

from structip_web.common import broadcast
from structip_web.server.channel_layer import LocalChannelLayer


def test_messages_from_a_thread_reach_only_the_group_in_order():
    async def exchange_messages():
        layer = LocalChannelLayer()
        for group, channel in [("a", "first"), ("a", "second"), ("b", "third")]:
            await layer.group_add(group, channel)
        for number, group in enumerate("aab"):
            await asyncio.to_thread(layer.submit_message, group, {"number": number})
        return [(await layer.receive(channel))["number"] for channel in ("first", "first", "second", "third")]

    assert asyncio.run(exchange_messages()) == [0, 1, 0, 2]


def test_full_channel_does_not_affect_the_others():
    async def exchange_messages():
        layer = LocalChannelLayer()
        for channel in ("stalled", "reading"):
            await layer.group_add("group", channel)
        for number in range(2 * layer.capacity):
            await layer.group_send("group", {"number": number})
            assert await layer.receive("reading") == {"number": number}
        assert layer.groups["group"]["stalled"].qsize() == layer.capacity

    asyncio.run(exchange_messages())


def test_departed_socket_leaves_no_group_or_queue(monkeypatch):
    layer = LocalChannelLayer()
    monkeypatch.setattr(broadcast, "get_channel_layer", lambda: layer)
    asyncio.run(layer.group_add(broadcast.ALL_SOCKETS_GROUP, "socket"))
    queue_reference = weakref.ref(layer.groups[broadcast.ALL_SOCKETS_GROUP]["socket"])
    assert broadcast.has_local_sockets()
    asyncio.run(layer.group_discard(broadcast.ALL_SOCKETS_GROUP, "socket"))
    assert not broadcast.has_local_sockets()
    assert (layer.groups, queue_reference()) == ({}, None)
