"""Short, read-only calls in a job process, such as rendering a tile. Unlike a job, a call has no database row."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple
from uuid import UUID

from asgiref.sync import sync_to_async
from django.http import HttpResponse, HttpResponseBase
from pydantic_core import to_json
from rest_framework.request import Request
from rest_framework.response import Response

from structip_web.cases.models import Case
from structip_web.interaction.background.execution import describe_error
from structip_web.interaction.background.runner import KILLED_MESSAGE, runner

FINISHED_CALL_KEY = "structip.finished_call"  # in the ASGI scope of the repeated request


class CallFailure(NamedTuple):
    status: int
    message: str


class DeferredResponse(HttpResponse):
    """Makes the server's handler wait for `call` without a thread, and then repeat the GET request."""

    def __init__(self, call: Future[bytes | CallFailure]) -> None:
        super().__init__(status=202)
        self.call = call


def respond_from_process(
    request: Request, clinic_id: int, headers: dict[str, str], function: Callable[..., bytes], *arguments: Any
) -> HttpResponseBase:
    """Return a response whose content is `function(*arguments)`. The view authorises before and after the call."""
    if not hasattr(request, "scope"):  # only an ASGI handler can wait without a thread
        result = _run_function(function, *arguments)
    elif call := request.scope.get(FINISHED_CALL_KEY):
        result = CallFailure(500, KILLED_MESSAGE) if call.exception() else call.result()
    else:
        return DeferredResponse(runner.submit_call(clinic_id, _run_function, function, *arguments))
    if isinstance(result, CallFailure):
        return Response({"detail": result.message}, result.status)
    return HttpResponse(result, headers=headers)


async def call_in_process[T](request: Request, clinic_id: int, function: Callable[..., T], *arguments: Any) -> T:
    """Return `function(*arguments)`, for a chunk of a streamed response. If it fails, raise ChildProcessError."""
    if not hasattr(request, "scope"):
        return await sync_to_async(function)(*arguments)
    result = await asyncio.wrap_future(runner.submit_call(clinic_id, _run_function, function, *arguments))
    if isinstance(result, CallFailure):
        raise ChildProcessError(f"{function.__name__} failed with status {result.status}.")
    return result


def respond_with_case_json(request: Request, function: Callable[[Case], object], case: Case) -> HttpResponseBase:
    """Return a response whose content is the JSON of `function(case)`, which may hold pydantic models."""
    headers = {"Content-Type": "application/json"}
    return respond_from_process(request, case.clinic_id, headers, _encode_case_result, function, case.pk)


def _encode_case_result(function: Callable[[Case], object], case_id: UUID) -> bytes:
    return to_json(function(Case.objects.get(pk=case_id)), inf_nan_mode="null")


def _run_function[T](function: Callable[..., T], *arguments: Any) -> T | CallFailure:
    try:
        return function(*arguments)
    except Exception as error:
        return CallFailure(*describe_error(error, function.__name__))
