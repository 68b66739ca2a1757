"""The instance's secret key, which signs sessions and keys the HMAC chain of the event log."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from structip_web.server.durability import sync_paths


def load_or_create_secret_key(path: Path) -> str:
    """Return the key stored at `path`. If there is none, create one that only the current user can read."""
    if not path.exists():
        with NamedTemporaryFile("w", dir=path.parent) as temporary_file:
            temporary_file.write(secrets.token_urlsafe(50))
            temporary_file.flush()
            os.fsync(temporary_file.fileno())
            with suppress(FileExistsError):  # linking is atomic, so concurrent processes get the same key
                path.hardlink_to(temporary_file.name)
        sync_paths(path.parent)
    return path.read_text().strip()
