"""Effort metrics computed from an item's events. docs/supervising.md defines each metric."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import OuterRef, Subquery

from structip_web.cases.models import Item
from structip_web.interaction.merge_patch import Json
from structip_web.interaction.registry import get_task
from structip_web.review.models import Entry

MAX_IDLE_TIME = timedelta(minutes=5)  # a longer pause counts as this long
MAX_CURVE_CORRECTIONS = 15  # the error curves end after this many corrections
# The first words of the keys in `Tally.details`.
WRONG_PREFIX, UNAIDED_PREFIX, CONFUSED_PREFIX = "wrong", "unaided", "confused"

Counts = Counter[str]


@dataclass(frozen=True)
class TimedAction:
    """One action of a user on an item, with the active time that preceded it."""

    user_id: int
    seconds: float
    changes: list[Json]


def get_timed_actions(item: Item) -> list[TimedAction]:
    """Return the users' actions on `item`, in order.

    An action's time runs from the user's previous action in the clinic or, after a pause, from their latest view.
    """
    earlier_entries = Entry.objects.filter(
        clinic=item.case.clinic_id, actor=OuterRef("actor"), created__lt=OuterRef("created")
    )
    times = earlier_entries.order_by("-created").values("created")
    # A long visit records a view periodically, which must not shorten the action during which it is recorded.
    last_acted = Subquery(times.exclude(case=item.case_id, event=None)[:1])
    events = item.events.filter(revision__isnull=False).annotate(last_acted=last_acted, last_seen=Subquery(times[:1]))
    (proposal_time, *_), *action_rows = events.order_by("revision").values_list(
        "created", "last_acted", "last_seen", "actor", "changes"
    )
    return [
        TimedAction(
            user_id,
            _compute_active_seconds(
                proposal_time, last_acted if last_acted and created - last_acted < MAX_IDLE_TIME else last_seen, created
            ),
            changes,
        )
        for created, last_acted, last_seen, user_id, changes in action_rows
        if user_id
    ]


def _compute_active_seconds(proposal_time: datetime, start: datetime | None, end: datetime) -> float:
    return max(min(end - max(start or proposal_time, proposal_time), MAX_IDLE_TIME).total_seconds(), 0)


def compute_counts(
    actions: Sequence[TimedAction], task_name: str, reading_actions: Sequence[TimedAction] = ()
) -> dict[int | None, Counts]:
    """Return the counts by user id, with the totals under None. The final answers are taken to be correct.

    `reading_actions`, from the item's blind readings, add time and corrections. Their answers are not the item's.
    """
    counts: dict[int | None, Counts] = defaultdict(Counter)
    for action in (*actions, *reading_actions):
        counts[action.user_id].update(seconds=round(action.seconds), corrections=int(bool(action.changes)))

    corrections = [action for action in actions if action.changes]
    histories: dict[str, dict[int, Json]] = defaultdict(dict)
    for number, action in enumerate(corrections, 1):
        for change in action.changes:
            histories[change["thing"]][number] = change
    for history in histories.values():
        first_change, last_change = history[min(history)], history[max(history)]
        user_counts = counts[corrections[max(history) - 1].user_id]
        if first_change["before"] is None or last_change["after"] is None:
            continue
        if first_change["before"] != last_change["after"]:
            user_counts["saved"] += last_change["by_solver"]
            if get_task(task_name).has_class_labels:
                user_counts[f"{CONFUSED_PREFIX} {first_change['before']} {last_change['after']}"] += 1
        elif first_change["by_solver"] and not last_change["by_solver"]:
            user_counts["saved"] -= 1  # the solver changed a correct answer, and a user restored it

    error_counts = _compute_error_curve(list(histories.values()))
    item_counts = Counter({f"{WRONG_PREFIX} {number}": error_count for number, error_count in enumerate(error_counts)})
    item_counts.update(
        {f"{UNAIDED_PREFIX} {number}": max(error_counts[0] - number, 0) for number in range(MAX_CURVE_CORRECTIONS + 1)},
        items=1,
    )
    total_counts: Counts = Counter()
    for user_counts in counts.values():
        total_counts.update(user_counts)
    counts[None] = total_counts
    for user_counts in counts.values():
        user_counts.update(item_counts)
    return {
        user_id: Counter({name: count for name, count in user_counts.items() if count})
        for user_id, user_counts in counts.items()
    }


def _compute_error_curve(histories: list[dict[int, Json]]) -> list[int]:
    """Return the number of answers that differ from the final ones after 0, 1, 2, ... corrections.

    `histories` holds each entity's changes by correction number. An action that permanently added or removed entities,
    such as a split, fixed one error. Entities that the solver adds and removes, such as points in an image, are not
    errors.
    """
    error_counts, structural_corrections = [0] * (MAX_CURVE_CORRECTIONS + 1), set()
    for history in histories:
        answer, final_answer = history[min(history)]["before"], history[max(history)]["after"]
        if answer is not None and final_answer is not None:
            for number in range(MAX_CURVE_CORRECTIONS + 1):
                answer = history[number]["after"] if number in history else answer
                error_counts[number] += answer != final_answer
        elif answer != final_answer:
            number = min(history) if answer is None else max(history)
            if not history[number]["by_solver"]:
                structural_corrections.add(number)
    return [
        error_count + sum(correction_number > number for correction_number in structural_corrections)
        for number, error_count in enumerate(error_counts)
    ]
