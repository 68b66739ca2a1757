"""A cache of recently edited items' state, so that an action need not fetch and parse it again.

The state changes only with the item's revision, which is always read from the database, so a write by another process
cannot make the cache return stale state.
"""

from threading import Lock
from typing import NamedTuple
from uuid import UUID

from cachetools import TTLCache

from structip_web.accounts.models import User
from structip_web.cases.access import get_item
from structip_web.cases.models import Item
from structip_web.interaction.merge_patch import Json

MAX_CACHED_ENTITIES = 25_000  # about 440 cells, or the largest point set
TTL_SECONDS = 600


class CachedState(NamedTuple):
    revision: int
    evidence: Json
    feedback: Json
    hypothesis: Json
    solver_cache: Json

    def get_size(self) -> int:
        return 10 + len(self.hypothesis["things"])


_cache: TTLCache[UUID, CachedState] = TTLCache(MAX_CACHED_ENTITIES, TTL_SECONDS, getsizeof=CachedState.get_size)
_lock = Lock()


def cache_state(item_id: UUID, state: CachedState) -> None:
    """Cache `state`, which must be committed already."""
    if state.get_size() <= MAX_CACHED_ENTITIES:
        with _lock:
            _cache[item_id] = state


def get_cached_item(user: User, item_id: UUID) -> Item:
    """Return the item as `get_item` does. Its state may be shared between threads, and must not be modified."""
    with _lock:
        cached_state = _cache.get(item_id)
    if cached_state and (item := get_item(user, item_id, load_state=False)).revision == cached_state.revision:
        item.evidence = cached_state.evidence
        item.feedback = cached_state.feedback
        item.hypothesis = cached_state.hypothesis
        item.solver_cache = cached_state.solver_cache
        return item
    return get_item(user, item_id)
