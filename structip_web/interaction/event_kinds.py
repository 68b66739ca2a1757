"""The kinds that shared code stores in events and audit entries. The values are hashed, so they must not change.

A task's own kinds, such as the `type` of each of its actions, are plain strings.
"""

from enum import StrEnum, auto


class EventKind(StrEnum):
    """The `kind` of an event in a case's log."""

    # Cases and items
    CREATED = auto()
    DESCRIBED = auto()
    UPLOADED = auto()
    PROPOSED = auto()
    REFRESHED = auto()
    FAILED = auto()

    # Actions that every task has
    ACCEPT = auto()
    UNDO = auto()
    REDO = auto()

    # Triage, comments and sharing
    ASSIGNED = auto()
    PRIORITISED = auto()
    COMMENTED = auto()
    RESOLVED = auto()
    REOPENED = auto()
    SHARED = auto()
    UNSHARED = auto()

    # Double reading
    READING_STARTED = auto()
    READING_CANCELLED = auto()
    READINGS_IN = auto()
    SETTLED = auto()
    ADOPTED = auto()

    # Signing
    SUBMITTED = auto()
    RECALLED = auto()
    RETURNED = auto()
    SIGNED = auto()
    AMENDED = auto()

    # Deletion
    TRASHED = auto()
    RESTORED = auto()
    PURGED = auto()


class AuditKind(StrEnum):
    """The `kind` of an audit entry that has no event."""

    VIEWED = auto()
    EXPORTED = auto()
    CHECKED = auto()
    UNCHECKED = auto()

    # The accounts app sends these as strings, because it is in a lower layer.
    SIGN_IN = auto()
    SIGN_IN_FAILED = auto()
    SIGN_OUT = auto()
    ACCOUNT = auto()
    CLINIC = auto()
    INVITATION = auto()
    ROLE = auto()
    TOKEN = auto()


UNDO_KINDS = (EventKind.UNDO, EventKind.REDO)
ADJUDICATION_KINDS = (EventKind.SETTLED, EventKind.ADOPTED)
