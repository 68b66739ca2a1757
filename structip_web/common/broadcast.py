"""Messages to groups of sockets. Delivery is not guaranteed: heartbeats let a client detect what it missed."""

from typing import Any
from uuid import UUID

from channels.layers import get_channel_layer
from django.conf import settings
from django.db import transaction

from structip_web.common.publisher import BackgroundPublisher

ALL_SOCKETS_GROUP = "everyone"
# Without Redis, a command touches this file to reach the sockets of the server process, which polls for it.
RECHECK_FLAG_FILE = settings.DATA_DIR / "recheck"
_publisher = BackgroundPublisher()


def get_case_group(case_id: UUID) -> str:
    return f"case.{case_id}"


def get_user_group(user_id: int) -> str:
    return f"person.{user_id}"


def send_to_group(group: str, message: dict[str, Any]) -> None:
    """Send `message` to the sockets in `group`, without waiting for the network."""
    (_publisher if settings.REDIS_URL else get_channel_layer()).submit_message(group, message)


def has_local_sockets() -> bool:
    """Return whether this process serves a socket. Valid only with the in-memory channel layer."""
    return bool(get_channel_layer().groups.get(ALL_SOCKETS_GROUP))


def recheck_access(*, user_id: int | None = None, case_id: UUID | None = None) -> None:
    """After the commit, make the sockets of a user or a case authorise again, and close if access was lost."""
    group = get_case_group(case_id) if case_id else get_user_group(user_id or 0)
    transaction.on_commit(lambda: send_to_group(group, {"type": "recheck"}))
    if not settings.REDIS_URL and not has_local_sockets():
        transaction.on_commit(RECHECK_FLAG_FILE.touch)
