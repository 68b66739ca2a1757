"""JSON log formatting that omits user input."""

import json
import logging
import traceback
from datetime import UTC, datetime
from typing import Any

from django.db import OperationalError


def get_route_pattern(request: Any) -> str:
    """Return the URL pattern that `request` matched. The URL itself may contain a search term or a secret."""
    return getattr(getattr(request, "resolver_match", None), "route", "other")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": get_route_pattern(record.request) if hasattr(record, "request") else record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            # Most exception messages quote the invalid value, so only database and OS messages are logged.
            cause = str(error) if isinstance(error, OperationalError) else getattr(error, "strerror", None)
            frames = [
                f"{frame.filename}:{frame.lineno} {frame.name}" for frame in traceback.extract_tb(error.__traceback__)
            ]
            entry |= {"error": type(error).__name__, "cause": cause, "traceback": frames}
        return json.dumps(entry)
