"""HMACs that chain a case's events. They cover content only through its digest, so they stay valid after a purge."""

import json
from hashlib import sha256
from typing import Any

from django.utils.crypto import salted_hmac

from structip_web.interaction.models import Event


def _parse_number(text: str) -> float:
    return float(text) + 0.0  # PostgreSQL returns -0.0 as 0.0, and 1e22 as an integer


def compute_digest(content: Any) -> str:
    """Return the SHA-256 of `content` as canonical JSON, which is the same on SQLite and PostgreSQL."""
    normalized = json.loads(json.dumps(content), parse_float=_parse_number, parse_int=float)
    return sha256(json.dumps(normalized, sort_keys=True).encode()).hexdigest()


def compute_content_digest(event: Event) -> str:
    return compute_digest([getattr(event, name) for name in Event.CONTENT_FIELDS])


def compute_event_hmac(event: Event, previous_hmac: str) -> str:
    """Return the HMAC of the header of `event` and `previous_hmac`. It is stored under the name `seal`."""
    timestamp = f"{event.created.timestamp():.6f}"
    position = (event.case_id, event.number, event.item_id, event.revision)
    header = (previous_hmac, *position, event.actor_id, timestamp, event.kind, event.model, event.digest)
    return salted_hmac("structip.log", "\n".join(map(str, header)), algorithm="sha256").hexdigest()
