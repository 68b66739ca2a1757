"""Case-level edits: the use and details of each cell, the ISCN string and the interpretation."""

from uuid import UUID

from structip_web import karyotype
from structip_web.accounts.models import Role, User
from structip_web.cases.access import get_item
from structip_web.cases.models import Case, Item
from structip_web.errors import ConflictError, InputError
from structip_web.interaction.event_log import EventLog, case_transaction
from structip_web.tasks.karyotype import TASK_NAME
from structip_web.workflow.helpers import update_fields

# Each key is both a field of Case and the kind of the event that changes it.
TEXT_FIELD_DESCRIPTIONS = {"iscn": "the ISCN string", "interpretation": "the interpretation"}
# The same, for the fields of Item.
CELL_DETAIL_DESCRIPTIONS = {"band_resolution": "band resolution", "culture": "culture", "slide": "slide coordinates"}


def _check_case_task(log: EventLog) -> None:
    if log.case.task != TASK_NAME:
        raise ConflictError("This is not a karyotyping case.")


def _get_open_cell(user: User, item_id: UUID, log: EventLog) -> Item:
    _check_case_task(log)
    item = get_item(user, item_id, load_state=False)
    if item.trashed:
        raise ConflictError(f"{item} is in the trash.")
    return item


def set_use(user: User, item_id: UUID, use: str, reason: str = "") -> None:
    """Set how a cell contributes to its case. `reason` is required for an exclusion, and otherwise ignored."""
    if use != Item.Use.EXCLUDED:
        reason = ""
    elif not reason:
        raise InputError("Give a reason for excluding the cell.")
    with case_transaction(user, get_item(user, item_id, Role.ANNOTATOR, load_state=False).case_id) as log:
        item = _get_open_cell(user, item_id, log)
        if (item.use, item.use_reason) != (use, reason):
            payload = {"use": use, "reason": reason, "was": item.use}
            update_fields(item, use=use, use_reason=reason)
            log.append("use", f"excluded {item}: {reason}" if reason else f"marked {item} as {use}", payload, item=item)


def set_cell_details(user: User, item_id: UUID, **details: str | int | None) -> None:
    """Set the given fields of CELL_DETAIL_DESCRIPTIONS, and log each change."""
    with case_transaction(user, get_item(user, item_id, Role.ANNOTATOR, load_state=False).case_id) as log:
        item = _get_open_cell(user, item_id, log)
        for field, value in details.items():
            if (previous_value := getattr(item, field)) != value:
                update_fields(item, **{field: value})
                subject = f"the {CELL_DETAIL_DESCRIPTIONS[field]} of {item}"
                payload = {"text": str(value or ""), "was": str(previous_value or "")}
                log.append(field, f"set {subject} to {value}" if value else f"removed {subject}", payload, item=item)


def set_report_text(user: User, case_id: UUID, field: str, text: str, was: str) -> None:
    """Set the case's `field` to `text`. Raise ConflictError if its current value is neither `was` nor `text`.

    `was`, the expected current value, is named after its key in the request and in the event.
    """
    if field == "iscn" and text:
        text = karyotype.parse_iscn(text).text
        if len(text) > (max_length := Case._meta.get_field("iscn").max_length or 0):
            raise InputError(f"The ISCN string may have at most {max_length:,} characters.")
    with case_transaction(user, case_id) as log:
        _check_case_task(log)
        current_text = getattr(log.case, field)
        if current_text == text:
            return
        if current_text != was:
            latest_event = log.case.events.filter(kind=field).order_by("number").last()
            actor = latest_event.actor if latest_event else "Someone"
            raise ConflictError(f"{actor} changed {TEXT_FIELD_DESCRIPTIONS[field]} meanwhile.")
        update_fields(log.case, **{field: text})
        if field == "iscn":
            event_text = f"wrote the ISCN string {text}" if text else "went back to the automatic ISCN string"
        else:
            event_text = "wrote the interpretation" if text else "removed the interpretation"
        log.append(field, event_text, {"text": text, "was": was})
