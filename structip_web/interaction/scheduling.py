"""Leases and fair ordering, for the queues of analyses and of jobs."""

from collections.abc import Hashable, Iterable
from datetime import datetime, timedelta
from itertools import count

from cachetools import LRUCache
from django.conf import settings
from django.db.models import Q
from django.utils import timezone

LEASE_DURATION = timedelta(seconds=settings.JOB_LEASE_SECONDS)
RENEWAL_INTERVAL_SECONDS = settings.JOB_LEASE_SECONDS / 3
MAX_REMEMBERED_KEYS = 10_000


def compute_lease_expiry() -> datetime:
    return timezone.now() + LEASE_DURATION


def build_valid_lease_filter() -> Q:
    """Return the condition that a row's `lease` is held.

    A lease that ends too far ahead was taken before the clock was set back. The margin allows for clock skew.
    """
    now = timezone.now()
    return Q(lease__range=(now, now + 2 * LEASE_DURATION))


class RoundRobin[K: Hashable]:
    """Selects the key that this process selected least recently."""

    def __init__(self) -> None:
        self._turns: LRUCache[K, int] = LRUCache(MAX_REMEMBERED_KEYS)
        self._counter = count(1)

    def select_key(self, keys: Iterable[K]) -> K:
        """Return one of `keys`, which must not be empty. Of those never selected, the first is preferred."""
        selected_key = min(keys, key=lambda key: self._turns.get(key, 0))
        self._turns[selected_key] = next(self._counter)
        return selected_key
