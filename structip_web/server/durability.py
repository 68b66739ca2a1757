"""Flushing to disk, so that what was acknowledged survives a power failure."""

import os
from pathlib import Path


def sync_paths(*paths: Path) -> None:
    """Flush each file or directory in `paths` to disk. A new or deleted name needs its directory flushed."""
    for path in paths:
        if os.name == "nt" and path.is_dir():  # Windows cannot open a directory
            continue
        descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
