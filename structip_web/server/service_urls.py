"""Parsing of the URLs of external services."""

import re
from typing import Any
from urllib.parse import parse_qsl, unquote

from structip_web.errors import InputError

# `urlsplit` ends the authority at the first slash, and about half of AWS's secrets contain one.
S3_URL_PATTERN = re.compile(
    r"\w+://(?:(?P<key>[^:/?]*):(?P<secret>.*?)@)?(?P<bucket>[\w.-]+)(?:/(?P<prefix>[^?]*))?(?:\?(?P<query>.*))?"
)


def parse_s3_url(url: str) -> dict[str, Any]:
    """Return the options of django-storages for `url`, whose secret may be percent-encoded or not."""
    if not (match := S3_URL_PATTERN.fullmatch(url)):  # the message omits the value, which holds the secret
        raise InputError("STRUCTIP_STORAGE_URL must have the form s3://key:secret@bucket/prefix?endpoint_url=URL.")
    parts = match.groupdict("")
    return {
        "bucket_name": parts["bucket"].lower(),
        "location": parts["prefix"].strip("/"),
        "access_key": unquote(parts["key"]) or None,
        "secret_key": unquote(parts["secret"]) or None,
        **dict(parse_qsl(parts["query"])),
    }


def get_channel_prefix(redis_url: str) -> str:
    """Return a prefix that is specific to the database number in `redis_url`, which Redis's pub/sub ignores."""
    from redis.connection import parse_url  # an optional dependency

    return f"structip.{parse_url(redis_url).get('db', 0)}."
