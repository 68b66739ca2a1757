"""Helpers that the workflow's transitions share."""

from typing import Any

from structip_web.cases.models import Case
from structip_web.errors import ConflictError
from structip_web.interaction.event_log import EventLog

ALL_STATUSES = Case.Status.values


def update_fields(row: Any, **fields: Any) -> None:
    """Set and save only `fields` of `row`, which the case's lock must cover."""
    for name, value in fields.items():
        setattr(row, name, value)
    row.save(update_fields=fields)


def lock_reading_logs(log: EventLog) -> list[EventLog]:
    """Lock the case's readings, including cancelled ones, and return their logs.

    To avoid deadlocks, an original case is always locked before its readings.
    """
    return [
        EventLog(reading, log.actor) for reading in log.case.readings.select_for_update(no_key=True).order_by("created")
    ]


def require_original_case(case: Case) -> None:
    """Raise ConflictError if `case` is a blind reading."""
    if case.original_id:
        raise ConflictError("That can be done to a case, but not to a blind reading of it.")
