"""An ASGI handler that runs Django on a persistent thread pool."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from io import BytesIO
from typing import Any, cast

from asgiref.sync import ThreadSensitiveContext
from channels.db import DatabaseSyncToAsync
from django.core.handlers.asgi import ASGIHandler, ASGIRequest
from django.core.signals import request_started
from django.db import close_old_connections, reset_queries
from django.http import HttpRequest, HttpResponseBase

from structip_web.interaction.background.api import PendingResponse, delete_jobs_async
from structip_web.interaction.background.calls import FINISHED_CALL_KEY, DeferredResponse
from structip_web.interaction.background.runner import runner
from structip_web.interaction.models import Job
from structip_web.server.admission import AdmissionQueue

# Fewer threads than the PostgreSQL pool has connections, because sockets use the same pool.
REQUEST_EXECUTOR = ThreadPoolExecutor(16, "request")
# For the short synchronous calls outside a view, such as closing a response.
CLEANUP_EXECUTOR = ThreadPoolExecutor(1, "cleanup")


class ThreadPoolASGIHandler(ASGIHandler):
    """Runs the middleware and the view of a request synchronously, on one thread of a pool.

    Django's handler starts a thread, and therefore a database connection, for each request, and switches threads twice
    for each middleware.
    """

    def __init__(self) -> None:
        self.load_middleware(is_async=False)
        self._admission_queue = AdmissionQueue(time_slice_seconds=0.05)
        # These synchronous receivers would start a thread for each request, with no connection to clean up.
        for receiver in (close_old_connections, reset_queries):
            request_started.disconnect(receiver)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        async with ThreadSensitiveContext(executor=CLEANUP_EXECUTOR):
            await super().__call__(scope, receive, send)

    async def get_response_async(self, request: HttpRequest) -> HttpResponseBase:
        """Return the view's response. If the view started a job or a call, wait for its result without a thread.

        The result is fetched by a second request with the same credentials, so access is checked again.
        """
        response = await self._run_in_thread(request)
        if isinstance(response, DeferredResponse):
            with suppress(ChildProcessError):
                await asyncio.wrap_future(response.call)  # a disconnection cancels a call that has not started
            scope = {**cast(ASGIRequest, request).scope, FINISHED_CALL_KEY: response.call}
            return await self._run_in_thread(ASGIRequest(scope, BytesIO()))
        while isinstance(response, PendingResponse) and await _wait_for_job(response):
            request.close()  # frees any uploaded files
            response = await self._run_in_thread(_build_result_request(cast(ASGIRequest, request), response))
        return response

    async def _run_in_thread(self, request: HttpRequest) -> HttpResponseBase:
        get_response = DatabaseSyncToAsync(self.get_response, thread_sensitive=False, executor=REQUEST_EXECUTOR)
        async with self._admission_queue.admit_request():
            return await get_response(request)


async def _wait_for_job(response: PendingResponse) -> bool:
    """Return True when the job of `response` has finished, or False at the timeout that the client asked for."""
    try:
        async with asyncio.timeout(response.timeout_seconds):
            await runner.wait_for_job(response.job_id)
    except TimeoutError:
        return False
    except asyncio.CancelledError:  # the client has disconnected
        if response.is_owner:
            await delete_jobs_async(Job.objects.filter(pk=response.job_id, committed=False))
        raise
    return True


def _build_result_request(request: ASGIRequest, response: PendingResponse) -> ASGIRequest:
    scope = {
        **request.scope,
        "method": "GET",
        "path": response.result_path,
        "query_string": b"delete=true" if response.is_owner else b"",
        "headers": [header for header in request.scope["headers"] if not header[0].startswith(b"content-")],
    }
    return ASGIRequest(scope, BytesIO())
