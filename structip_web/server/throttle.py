"""API rate limiting."""

from collections import Counter
from threading import Lock
from time import monotonic
from typing import Any

from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

WINDOW_SECONDS = 60


class PerUserThrottle(BaseThrottle):
    """Limits each user's requests in each window. Counts are per process, so that editing continues if Redis is down.

    DRF's throttles pickle a timestamp for every recent request, and lock users out if the clock is set back.
    """

    max_request_count = 6000
    request_counts: Counter[object] = Counter()
    window_end = 0.0
    _lock = Lock()

    def allow_request(self, request: Request, view: Any) -> bool:
        key = request.user.pk or self.get_ident(request)
        with self._lock:
            if monotonic() >= self.window_end:
                self.reset_counts()
            self.request_counts[key] += 1
            return self.request_counts[key] <= self.max_request_count

    def wait(self) -> float:
        return max(self.window_end - monotonic(), 0)

    @classmethod
    def reset_counts(cls) -> None:
        cls.request_counts.clear()
        cls.window_end = monotonic() + WINDOW_SECONDS
