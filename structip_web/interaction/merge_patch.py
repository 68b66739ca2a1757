"""JSON merge patches (RFC 7386) between hypotheses, which hold no nulls."""

from typing import Any

Json = dict[str, Any]


def compute_patch(old: Json, new: Json) -> Json:
    """Return the merge patch that turns `old` into `new`."""
    patch: Json = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if (old_value := old.get(key)) != value:
            patch[key] = (
                compute_patch(old_value, value) if isinstance(old_value, dict) and isinstance(value, dict) else value
            )
    return patch


def apply_patch(document: Json, patch: Json) -> Json:
    """Return `document` with `patch` applied. Neither argument is modified."""
    merged = dict(document)
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict) and isinstance(document.get(key), dict):
            merged[key] = apply_patch(document[key], value)
        else:
            merged[key] = value
    return merged
