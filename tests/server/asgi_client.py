"""Calls an ASGI application in this process."""

import asyncio

from asgiref.testing import ApplicationCommunicator


def get_asgi_status(application, method, path, headers=None):
    """Send a request with an empty body, and return the status of the response."""
    encoded_headers = [(name.encode(), str(value).encode()) for name, value in (headers or {}).items()]
    scope = {"type": "http", "method": method, "path": path, "headers": [(b"host", b"localhost"), *encoded_headers]}

    async def send_request():
        communicator = ApplicationCommunicator(application, scope)
        await communicator.send_input({"type": "http.request"})
        response_start = await communicator.receive_output(timeout=60)
        await communicator.wait(timeout=60)
        return response_start["status"]

    return asyncio.run(send_request())
