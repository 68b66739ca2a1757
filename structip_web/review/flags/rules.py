"""Rules that flag an event for a supervisor as it is logged."""

from collections.abc import Iterator
from datetime import timedelta

from structip_web.cases.models import Item
from structip_web.common.row_writes import insert_row, update_rows
from structip_web.interaction.event_kinds import UNDO_KINDS, EventKind
from structip_web.interaction.models import Event
from structip_web.interaction.registry import get_task
from structip_web.interaction.undo import get_revision_event
from structip_web.review.audit.middleware import VIEW_WINDOW
from structip_web.review.dashboard.measures import get_timed_actions
from structip_web.review.models import Entry, Pointer

MIN_OVERRIDE_CONFIDENCE = 0.95
MIN_ITEM_ACTIVE_TIME = timedelta(seconds=10)  # summed over all users
MIN_REVIEW_TIME = timedelta(seconds=20)
MIN_REVIEW_TIME_PER_ITEM = timedelta(seconds=5)

Kind = Pointer.Kind
Flags = Iterator[Pointer]


def create_review_flags(event: Event) -> None:
    """Save the flags for `event`. For an undo or a redo, update the flags of the action that it reverses."""
    if event.kind in UNDO_KINDS:
        if event.item_id and (reversed_event := get_revision_event(event.item_id, event.payload["of"])):
            update_rows(Pointer, {"event": reversed_event.pk}, {"undone": event.kind == EventKind.UNDO})
    elif event.actor_id:
        for flag in _find_flags(event):
            flag.event, flag.actor_id, flag.created = event, event.actor_id, event.created
            flag.case_id, flag.clinic_id = event.case_id, event.case.clinic_id
            insert_row(flag)


def _find_flags(event: Event) -> Flags:
    if event.item and event.revision:  # the item still holds the hypothesis that the person acted on
        yield from _find_overrides(event, event.item)
        if event.kind == EventKind.ACCEPT:
            yield from _find_unchecked_acceptance(event, event.item)
            yield from _find_quick_acceptance(event.item)
    if event.kind == EventKind.SIGNED:
        yield from _find_quick_signing(event)
    for flag in get_task(event.case.task).find_review_flags(event):
        yield Pointer(kind=flag.kind, text=flag.text, thing=flag.entity_id)


def _find_overrides(event: Event, item: Item) -> Flags:
    entities = item.hypothesis["things"]
    user_changes = [
        change for change in event.changes if change["before"] and change["after"] and not change["by_solver"]
    ]
    overrides = [
        change
        for change in user_changes
        if change["confidence"] >= MIN_OVERRIDE_CONFIDENCE and not entities[change["thing"]]["locked"]
    ]
    if overrides:
        text = f"{event.text}, though the model was {int(100 * overrides[0]['confidence'] + 1e-9)}% sure"
        yield Pointer(kind=Kind.OVERRIDE, text=text, thing=overrides[0]["thing"])


def _find_unchecked_acceptance(event: Event, item: Item) -> Flags:
    if doubtful_ids := get_task(event.case.task).find_doubtful_entities(item.hypothesis):
        names = [item.hypothesis["things"][entity_id]["name"] for entity_id in doubtful_ids]
        name_list = ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")
        yield Pointer(kind=Kind.UNSEEN, text=f"accepted all with {name_list} still to check", thing=doubtful_ids[0])


def _find_quick_acceptance(item: Item) -> Flags:
    if (seconds := sum(action.seconds for action in get_timed_actions(item))) < MIN_ITEM_ACTIVE_TIME.total_seconds():
        yield Pointer(kind=Kind.QUICK, text=f"accepted all after {int(seconds)} s of work")


def _find_quick_signing(event: Event) -> Flags:
    """Flag a signature after a short review.

    A view that began within VIEW_WINDOW before the submission is not recorded again, so it counts from the submission.
    """
    submission_time = event.case.events.filter(kind=EventKind.SUBMITTED).latest("number").created
    signer_entries = Entry.objects.filter(case=event.case_id, clinic=event.case.clinic_id, actor=event.actor_id)
    first_entry = (
        signer_entries.filter(created__gte=submission_time - VIEW_WINDOW, created__lt=event.created)
        .order_by("created")
        .first()
    )
    if first_entry is None:
        yield Pointer(kind=Kind.QUICK, text="signed the case without opening it")
        return
    review_time = event.created - max(first_entry.created, submission_time)
    if review_time < max(MIN_REVIEW_TIME, MIN_REVIEW_TIME_PER_ITEM * len(event.payload["items"])):
        yield Pointer(kind=Kind.QUICK, text=f"signed the case after {int(review_time.total_seconds())} s with it")
