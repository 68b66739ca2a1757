"""Static file serving."""

from asgiref.sync import async_to_sync, sync_to_async
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from servestatic.middleware import ServeStaticMiddleware

from structip_web.common.metrics import RequestHandler


def serve_static(get_response: RequestHandler) -> RequestHandler:
    """Return middleware that passes only static paths to ServeStatic.

    ServeStatic runs on the event loop, which would cost every other request two thread switches.
    """
    serve_file = async_to_sync(ServeStaticMiddleware(sync_to_async(get_response)))

    def middleware(request: HttpRequest) -> HttpResponse:
        is_static = request.path_info.startswith(settings.SERVESTATIC_STATIC_PREFIX)
        return serve_file(request) if is_static else get_response(request)

    return middleware
