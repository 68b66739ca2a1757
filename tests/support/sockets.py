"""Real WebSockets to a running instance."""

import json
from contextlib import contextmanager

from websockets.sync.client import connect


@contextmanager
def open_socket(client, case, item=None, origin=None):
    """Yield a socket with the cookies of `client`, once the server has subscribed it to `item`.

    If `case` is None, it is the socket of the pages outside a case.
    """
    url = str(client.base_url).rstrip("/")
    cookies = {"Cookie": "; ".join(f"{cookie.name}={cookie.value}" for cookie in client.cookies.jar)}
    address = f"{url.replace('http', 'ws', 1)}/ws/{f'cases/{case}' if case else 'me'}/"
    with connect(address, origin=origin or url, additional_headers=cookies, proxy=None, open_timeout=60) as socket:
        socket.send(json.dumps({"item": item}))
        receive_message(socket, "heartbeat")
        socket.ping().wait()
        yield socket


def receive_message(socket, kind, predicate=lambda message: True):
    """Return the next message of type `kind` that satisfies `predicate`."""
    for _ in range(1000):
        if (message := json.loads(socket.recv(60)))["type"] == kind and predicate(message):
            return message
    raise AssertionError(f"no message of type {kind!r} was received")
