"""ASGI middleware that runs before Django."""

import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from channels.db import database_sync_to_async
from django.conf import settings
from django.contrib.auth.models import AnonymousUser
from django.http import HttpRequest, parse_cookie
from django.http.request import split_domain_port, validate_host
from django.urls import Resolver404, resolve
from rest_framework.exceptions import APIException
from rest_framework.request import Request
from rest_framework.views import APIView

from structip_web.accounts.auth.sockets import get_socket_user
from structip_web.imaging.limits import MAX_UPLOAD_BYTES, MEGABYTE

type Message = dict[str, Any]
type Receive = Callable[[], Awaitable[Message]]
type Send = Callable[[Message], Awaitable[None]]


@dataclass(frozen=True)
class RequestValidationMiddleware:
    """Applies the public URL to the scope, limits the size of request bodies, and checks the origin of sockets."""

    app: Callable[[Message, Receive, Send], Awaitable[None]]

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        scope = _build_public_scope(scope)
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        if scope["type"] == "websocket":
            await (self.app(scope, receive, send) if _is_same_origin(headers) else send({"type": "websocket.close"}))
            return
        # Django spools the entire body to disk before a view can reject it, so the length is checked here.
        content_length = int(headers.get("content-length", 0))
        is_large = content_length > settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        is_large_upload = is_large and _is_upload_path(scope["path"])
        max_bytes = MAX_UPLOAD_BYTES if is_large_upload else settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        if "transfer-encoding" in headers:
            await _send_error(send, 411, "State the request's Content-Length.")
        elif content_length > max_bytes:
            await _send_error(send, 413, f"The request is larger than the limit of {max_bytes // MEGABYTE} MB.")
        elif is_large and not await _is_authenticated(headers):
            await _send_error(send, 401, "Sign in first.")
        else:
            await self.app(scope, receive, send)


def _build_public_scope(scope: Message) -> Message:
    """Return `scope` with the scheme, host and path prefix of PUBLIC_URL, which a proxy may have changed."""
    if not settings.PUBLIC_URL:
        return scope
    public_origin, prefix = urlsplit(settings.PUBLIC_ORIGIN), settings.PATH_PREFIX
    path = scope["path"] if f"{scope['path']}/".startswith(f"{prefix}/") else prefix + scope["path"]
    headers = [
        (b"host", public_origin.netloc.encode()),
        *(header for header in scope["headers"] if header[0] != b"host"),
    ]
    scheme = public_origin.scheme if scope["type"] == "http" else public_origin.scheme.replace("http", "ws")
    return {**scope, "scheme": scheme, "headers": headers, "root_path": prefix, "path": path}


def _is_upload_path(path: str) -> bool:
    """Return whether `path`, which includes PATH_PREFIX, resolves to a view that receives images."""
    try:
        return resolve(path.removeprefix(settings.PATH_PREFIX)).url_name in ("upload", "map")
    except Resolver404:
        return False


def _is_same_origin(headers: dict[str, str]) -> bool:
    """Return whether the Origin header is this server's, including the port.

    Cookies and Channels' origin validator both ignore ports, so a page from another local server could otherwise open
    an authenticated socket.
    """
    host = headers.get("host", "")
    is_allowed_host = validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS)
    return is_allowed_host and headers.get("origin") == (settings.PUBLIC_ORIGIN or f"http://{host}")


@database_sync_to_async
def _is_authenticated(headers: dict[str, str]) -> bool:
    """Return whether the API would authenticate `headers`. Anonymous uploads could fill the disk."""
    request = HttpRequest()
    request.META = {"HTTP_AUTHORIZATION": headers.get("authorization", "")}
    request.method, request.user = "GET", get_socket_user(parse_cookie(headers.get("cookie", ""))) or AnonymousUser()
    with suppress(APIException):
        return Request(request, authenticators=APIView().get_authenticators()).user.is_authenticated
    return False


async def _send_error(send: Send, status: int, detail: str) -> None:
    await send({"type": "http.response.start", "status": status, "headers": [(b"content-type", b"application/json")]})
    await send({"type": "http.response.body", "body": json.dumps({"detail": detail}).encode()})
