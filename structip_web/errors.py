"""Errors whose messages every interface shows to the user unchanged."""


class InputError(ValueError):
    """The user's input is invalid. The message names the file or value, and the cause."""


class ConflictError(Exception):
    """A valid request conflicts with the current state. The message names the cause, and any user responsible."""
