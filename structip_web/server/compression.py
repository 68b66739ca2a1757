"""Response compression."""

from django.http import HttpRequest, HttpResponseBase
from django.middleware.gzip import GZipMiddleware

COMPRESSED_CONTENT_TYPES = {"application/pdf", "application/zip", "image/png", "image/tiff", "image/webp"}


class SelectiveGZipMiddleware(GZipMiddleware):
    """Skips content types that are already compressed, and streamed files.

    A streamed file would be compressed on the event loop, into several gzip members, of which Chromium reads only the
    first.
    """

    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        if response.get("Content-Type") in COMPRESSED_CONTENT_TYPES or (
            response.streaming and "Content-Length" in response
        ):
            return response
        return super().process_response(request, response)
