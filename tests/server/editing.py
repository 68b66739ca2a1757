"""Sends actions with retries, as the app's outbox does."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Event
from uuid import uuid4

import httpx

from tests.support.instance import wait_until
from tests.support.samples import build_set_action


def deliver_action(client, item, action):
    """Send `action` until the server acknowledges it, and return its id."""
    action_id = str(uuid4())

    def try_send():
        with suppress(httpx.TransportError):
            response = client.act(item, action, revision=1, id=action_id)
            assert response.status_code in (200, 503), response.text
            return response.is_success

    wait_until(try_send)
    return action_id


@contextmanager
def edit_continuously(client, item):
    """Send actions from a background thread, and yield the growing list of their acknowledged ids.

    On exit, assert that the event log contains exactly those actions, in order.
    """
    acknowledged_ids, stop_event = [], Event()

    def send_actions():
        while not stop_event.wait(0.02):
            acknowledged_ids.append(
                deliver_action(client, item, build_set_action("m1", ["none", "f1"][len(acknowledged_ids) % 2]))
            )

    def wait_for_progress():
        target_count = len(acknowledged_ids) + 5
        wait_until(lambda: len(acknowledged_ids) >= target_count or (editor.done() and editor.result()))

    with ThreadPoolExecutor(1) as pool:
        editor = pool.submit(send_actions)
        try:
            wait_for_progress()
            yield acknowledged_ids
            wait_for_progress()
        finally:
            stop_event.set()
    editor.result()
    logged_ids = []
    while events := client.get(f"/api/items/{item}/events/", params={"after": len(logged_ids) + 1}).json():
        logged_ids += [event["action_id"] for event in events]
    assert logged_ids == acknowledged_ids
