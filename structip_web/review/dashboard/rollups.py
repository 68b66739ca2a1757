"""Updates the dashboard's rollups when an item's acceptance changes, or a case is submitted, returned or signed."""

from collections import Counter
from collections.abc import Mapping
from datetime import date, timedelta
from functools import reduce
from operator import or_

from django.db.models import F, Q

from structip_web.cases.models import Case, Item
from structip_web.interaction.event_kinds import EventKind
from structip_web.interaction.models import Event
from structip_web.review.audit import checksums
from structip_web.review.dashboard.measures import Counts, compute_counts, get_timed_actions
from structip_web.review.models import Effort, Tally

Granularity = Tally.Granularity


def get_period_start(day: date, granularity: str) -> date:
    elapsed_days = {Granularity.DAY: 0, Granularity.WEEK: day.weekday(), Granularity.MONTH: day.day - 1}
    return day - timedelta(elapsed_days[Granularity(granularity)])


def update_rollups(event: Event) -> None:
    case, day = event.case, event.created.date()
    if case.original_id:
        return  # the work on a blind reading is counted with the original item
    if event.item and event.revision and event.actor_id:
        _handle_action(event, event.item)
    elif event.kind in (EventKind.SUBMITTED, EventKind.READINGS_IN):
        accepted_items = case.items.filter(trashed=False, summary__accepted=True).defer(*Item.STATE_FIELDS)
        if event.kind == EventKind.SUBMITTED:
            accepted_items = accepted_items.exclude(effort__revision=F("revision"))
        for item in accepted_items:
            _update_item_metrics(item, case, item.revision, day)
    elif event.kind in (EventKind.RETURNED, EventKind.SIGNED):
        counts = Counter({event.kind: 1})  # the rollup fields are named after these kinds
        if event.kind == EventKind.SIGNED and case.version == 1:
            counts.update(finished=1, turnaround=round((event.created - case.created).total_seconds()))
        _add_to_rollups(case, day, {None: counts, case.submitter_id: counts})


def _handle_action(event: Event, item: Item) -> None:
    """Count `item` if `event` accepted it, or withdraw it if its acceptance ended. Other actions make no query."""
    was_accepted = item.hypothesis["summary"]["accepted"]  # `item` still holds the previous hypothesis
    is_accepted = event.patch.get("summary", {}).get("accepted", was_accepted)
    if is_accepted and (event.kind == EventKind.ACCEPT or not was_accepted):
        _update_item_metrics(item, event.case, event.revision or 0, event.created.date())
    elif was_accepted and not is_accepted and (item_metrics := Effort.objects.filter(item=item).first()):
        _replace_counts(item_metrics, event.case, {})
        item_metrics.delete()


def _update_item_metrics(item: Item, case: Case, revision: int, day: date) -> None:
    """Recompute and save the metrics of the accepted `item`. If it is not counted yet, count it on `day`."""
    item_metrics = Effort.objects.filter(item=item).first() or Effort(item=item, day=day)
    # A reader's corrections must not show while a reading is blind. A cancelled reading stays blind.
    copies = item.readings.filter(case__blind=False, summary__accepted=True).select_related("case")
    reading_actions = [action for copy in copies.defer(*Item.STATE_FIELDS) for action in get_timed_actions(copy)]
    _replace_counts(item_metrics, case, compute_counts(get_timed_actions(item), case.task, reading_actions))
    item_metrics.revision = revision
    item_metrics.save()


def _replace_counts(item_metrics: Effort, case: Case, counts: Mapping[int | None, Counts]) -> None:
    """Replace the item's contribution to the rollups with `counts`, without saving `item_metrics`."""
    deltas = {user_id: user_counts.copy() for user_id, user_counts in counts.items()}
    for user_id, previous_counts in item_metrics.counts:
        deltas.setdefault(user_id, Counter()).subtract(previous_counts)
    _add_to_rollups(case, item_metrics.day, deltas)
    item_metrics.counts = list(counts.items())


def _add_to_rollups(case: Case, day: date, counts: Mapping[int | None, Counts]) -> None:
    """Add `counts`, given by user id, to the day, week and month rollups that contain `day`."""
    checksums.lock_clinic_chain(case.clinic_id)
    scope_fields = {"clinic_id": case.clinic_id, "task": case.task}
    period_starts = {granularity: get_period_start(day, granularity) for granularity in Granularity}
    period_filter = reduce(or_, (Q(grain=granularity, start=start) for granularity, start in period_starts.items()))
    rollups = Tally.objects.filter(
        period_filter, Q(person=None) | Q(person__in=[*filter(None, counts)]), **scope_fields
    )
    existing_rollups = {(rollup.person_id, rollup.grain): rollup for rollup in rollups}
    changed_rollups = []
    for user_id, user_counts in counts.items():
        for granularity, start in period_starts.items():
            rollup = existing_rollups.get((user_id, granularity)) or Tally(
                person_id=user_id, grain=granularity, start=start, **scope_fields
            )
            accumulate_counts(rollup, user_counts)
            changed_rollups.append(rollup)
    Tally.objects.bulk_create(  # an upsert, which is faster than saving each row or `bulk_update`
        changed_rollups, update_conflicts=True, unique_fields=["pk"], update_fields=[*Tally.SUM_FIELDS, "details"]
    )


def accumulate_counts(rollup: Tally, counts: Counts) -> None:
    """Add `counts` to the fields and details of `rollup`, without saving it."""
    for name, count in counts.items():
        if name in Tally.SUM_FIELDS:
            setattr(rollup, name, getattr(rollup, name) + count)
        elif total := rollup.details.pop(name, 0) + count:
            rollup.details[name] = total
