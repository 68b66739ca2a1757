from datetime import timedelta

import pytest
from django.utils import timezone

from structip_web.review.audit import middleware


@pytest.fixture(autouse=True)
def clear_recent_views():
    middleware._recent_views.clear()


@pytest.fixture
def advance_clock(monkeypatch):
    """Freeze `timezone.now`, except for a microsecond per call. `advance_clock(seconds=30)` advances it."""
    now = [timezone.now()]

    def advance(**duration):
        now[0] += timedelta(**duration)
        return now[0]

    monkeypatch.setattr(timezone, "now", lambda: advance(microseconds=1))
    return advance
