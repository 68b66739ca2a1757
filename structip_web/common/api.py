"""Helpers for API views, and the conversion of exceptions to error responses."""

import mimetypes
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, cast

import pydantic
from django.conf import settings
from django.core.exceptions import TooManyFilesSent
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.utils.http import content_disposition_header
from django.views import defaults
from drf_spectacular.types import OpenApiTypes
from rest_framework import exceptions, serializers
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response

from structip_web.errors import ConflictError, InputError
from structip_web.imaging import Source

if TYPE_CHECKING:
    from django.contrib.auth.models import _User  # django-stubs resolves this to AUTH_USER_MODEL

# These packages are optional, so their exceptions are recognised by module name.
SERVICE_CLIENT_MODULES = ("redis", "botocore", "boto3", "s3transfer")
BINARY_RESPONSE = {(200, "*/*"): OpenApiTypes.BINARY}


def get_user(request: Request) -> _User:
    """Return the authenticated user. The default permission class has already refused anonymous requests."""
    return cast("_User", request.user)


def validate_data(serializer_class: type[serializers.Serializer[Any]], data: Any, **options: Any) -> dict[str, Any]:
    """Return `data` as validated by `serializer_class`, or raise ValidationError."""
    serializer = serializer_class(data=data, **options)
    serializer.is_valid(raise_exception=True)
    return serializer.validated_data


def encode_with_stored_json(fields: dict[str, Any], name: str, stored_json: str) -> bytes:
    """Return the JSON of the non-empty `fields`, with `stored_json` under `name`.

    `stored_json` is not parsed, because its objects would take ten times the memory of its text.
    """
    return b'%b,"%b":%b}' % (JSONRenderer().render(fields).removesuffix(b"}"), name.encode(), stored_json.encode())


def mark_as_export(response: HttpResponseBase, path: str = "") -> None:
    """Make the audit middleware record `response` as an export from the route `path`, by default the request's."""
    response.export_path = path  # type: ignore[attr-defined]


def build_download_headers(file_name: str) -> dict[str, str]:
    name = "".join(character if character.isprintable() and character not in "/\\" else "_" for character in file_name)
    return {
        "Content-Type": mimetypes.guess_file_type(name)[0] or "application/octet-stream",
        "Content-Disposition": content_disposition_header(True, name) or "",
        "Cache-Control": "no-store",
    }


def build_file_response(file: Source) -> HttpResponse:
    """Return `file` as a download, which is audited as an export."""
    response = HttpResponse(file.data, headers=build_download_headers(file.name))
    mark_as_export(response)
    return response


def _flatten_messages(detail: Any, prefix: str = "") -> Iterator[str]:
    if isinstance(detail, dict):
        for field_name, nested_detail in detail.items():
            field_prefix = "" if field_name == "non_field_errors" else f"{field_name}: "
            yield from _flatten_messages(nested_detail, prefix + field_prefix)
    elif isinstance(detail, list):
        for nested_detail in detail:
            yield from _flatten_messages(nested_detail, prefix)
    else:
        yield f"{prefix}{detail}"


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    """Convert `error` to a response whose body is `{"detail": message}`."""
    from rest_framework.views import exception_handler  # it imports this module, through the settings

    match error:
        case InputError():
            return Response({"detail": str(error)}, 400)
        case exceptions.ValidationError():
            return Response({"detail": " ".join(_flatten_messages(error.detail))}, 400)
        case pydantic.ValidationError():
            messages = (f"{'.'.join(map(str, entry['loc']))}: {entry['msg']}." for entry in error.errors()[:5])
            return Response({"detail": " ".join(messages).encode(errors="replace").decode()}, 400)
        case TooManyFilesSent():
            limit = settings.DATA_UPLOAD_MAX_NUMBER_FILES
            return Response({"detail": f"An upload holds at most {limit} files. Send fewer at a time."}, 400)
        case ConflictError():
            return Response({"detail": str(error)}, 409)
    return exception_handler(error, context)


def handle_not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    """Respond to a path that matches no route: in JSON under /api/, else with the HTML page."""
    if request.path_info.startswith("/api/"):
        return JsonResponse({"detail": "No API route matches this path."}, status=404)
    return defaults.page_not_found(request, exception)


def describe_server_error(error: BaseException | None) -> tuple[int, str]:
    """Return a status and a message: 503, which clients retry, if storage is unavailable, and else 500."""
    is_service_error = type(error).__module__.startswith(SERVICE_CLIENT_MODULES)
    if is_service_error or isinstance(error, OperationalError | InterfaceError | OSError):
        return 503, "The server cannot reach or write to its storage just now."
    return 500, "The server failed. Its log has the details."


def handle_server_error(request: HttpRequest) -> JsonResponse:
    status, message = describe_server_error(sys.exception())
    return JsonResponse({"detail": message}, status=status)
