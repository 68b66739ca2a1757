"""Disambiguation of names that users see side by side."""

from collections.abc import Container
from itertools import chain, count


def make_unique_name(name: str, existing_names: Container[str]) -> str:
    """Return `name`, with a suffix such as " (2)" if it is in `existing_names`."""
    candidates = chain([name], (f"{name} ({suffix})" for suffix in count(2)))
    return next(candidate for candidate in candidates if candidate not in existing_names)
