"""A plain recomputation of the dashboard from the event log. It shares no code with the rollups."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import pairwise

from structip_web.cases.models import Case
from structip_web.interaction.merge_patch import apply_patch
from structip_web.interaction.models import Event
from structip_web.review.models import Entry

MAX_ACTION_TIME = timedelta(minutes=5)
CURVE_LENGTH = 16


@dataclass
class Fact:
    """An accepted item or a review. `counts` is by user id, and `errors` is an item's error curve."""

    case: Case
    day: date
    counts: dict[int, Counter]
    errors: list[int] = field(default_factory=list)


def compute_seconds(event, proposal, entries):
    earlier = [entry for entry in entries if entry.actor_id == event.actor_id and entry.created < event.created]
    acted = [entry.created for entry in earlier if entry.event_id or entry.case_id != event.case_id]
    is_continuous = acted and event.created - max(acted) < MAX_ACTION_TIME
    start = max([proposal.created, *(acted if is_continuous else (entry.created for entry in earlier))])
    return round(min(event.created - start, MAX_ACTION_TIME).total_seconds())


def replay_item(item):
    """Return (event, answers, is accepted) for each revision of `item`."""
    revisions, hypothesis = [], {}
    for event in item.events.exclude(revision=None).order_by("revision"):
        hypothesis = apply_patch(hypothesis, event.patch)
        answers = {entity_id: entity["answer"] for entity_id, entity in hypothesis["things"].items()}
        revisions.append((event, answers, hypothesis["summary"]["accepted"]))
    return revisions


def find_last_update_number(item, revisions):
    """Return the number of the last event that accepted `item`, submitted it or completed its readings."""
    numbers, is_trashed = [], False
    for event in item.case.events.order_by("number"):
        if event.item_id == item.pk and event.kind in ("trashed", "restored"):
            is_trashed = event.kind == "trashed"
        elif event.kind in ("submitted", "readings_in") and not is_trashed:
            numbers.append(event.number)
    for (_, _, was_accepted), (event, _, is_accepted) in pairwise(revisions):
        if is_accepted and (event.kind == "accept" or not was_accepted):
            numbers.append(event.number)
    return max(numbers)


def build_item_fact(item, entries):
    """Return the fact for `item`, or None if it is not accepted. The item's set of entities must be constant."""
    revisions = replay_item(item)
    if not revisions or not revisions[-1][2]:
        return None
    day = [after[0] for before, after in pairwise(revisions) if after[2] and not before[2]][-1].created.date()
    last_number = find_last_update_number(item, revisions)
    revisions = [revision for revision in revisions if revision[0].number <= last_number]
    counts = {}
    for history in [revisions, *map(replay_item, item.readings.filter(case__blind=False))]:
        for (_, old_answers, _), (event, answers, _) in pairwise(history):
            seconds = compute_seconds(event, history[0][0], entries)
            user_counts = counts.setdefault(event.actor_id, Counter())
            user_counts.update(seconds=seconds, corrections=int(answers != old_answers))

    proposed, accepted = revisions[0][1], revisions[-1][1]
    for entity_id in proposed:
        events = [after[0] for before, after in pairwise(revisions) if before[1][entity_id] != after[1][entity_id]]
        if not events:
            continue
        user_counts = counts[events[-1].actor_id]
        if proposed[entity_id] != accepted[entity_id]:
            user_counts["saved"] += entity_id not in events[-1].edits
            user_counts[proposed[entity_id], accepted[entity_id]] += item.case.task == "karyotype"
        elif entity_id not in events[0].edits and entity_id in events[-1].edits:
            user_counts["saved"] -= 1
    states = [proposed, *(after[1] for before, after in pairwise(revisions) if before[1] != after[1])]
    errors = [len(state.items() - accepted.items()) for state in states] + [0] * CURVE_LENGTH
    return Fact(item.case, day, counts, errors)


def build_facts():
    facts = []
    for case in Case.objects.filter(original=None):
        entries = list(Entry.objects.filter(clinic=case.clinic_id))
        facts += filter(None, (build_item_fact(item, entries) for item in case.items.all()))
        was_signed = False
        for event in Event.objects.filter(case=case).order_by("number"):
            if event.kind == "submitted":
                submitter_id = event.actor_id
            elif event.kind in ("returned", "signed"):
                counts = Counter(reviews=1, returned=int(event.kind == "returned"))
                if event.kind == "signed" and not was_signed:
                    counts.update(finished=1, turnaround=round((event.created - case.created).total_seconds()))
                    was_signed = True
                facts.append(Fact(case, event.created.date(), {submitter_id: counts}))
    return facts


def sum_counts(facts, user_id):
    """Return the sum of the counts of `user_id` in `facts`, or of all users for None."""
    sums = Counter()
    for fact in facts:
        if user_id in (None, *fact.counts):
            sums["items"] += bool(fact.errors)
            for user_counts in [fact.counts[user_id]] if user_id else fact.counts.values():
                sums.update(user_counts)
    return sums


def compute_measures(facts, user_id):
    sums = sum_counts(facts, user_id)
    ratios = {name: (name, "items") for name in ("corrections", "saved", "seconds")}
    ratios |= {"return_rate": ("returned", "reviews"), "turnaround": ("turnaround", "finished")}
    return {"items": sums["items"], "reviews": sums["reviews"]} | {
        name: round(sums[numerator] / sums[denominator], 3) if sums[denominator] else None
        for name, (numerator, denominator) in ratios.items()
    }


def compute_expected_dashboard(facts, clinic_ids, grain, until, person=None, task=None):
    """Return the dashboard, with each list of groups as a dict by key."""
    is_period_start = {
        "day": lambda day: True,
        "week": lambda day: day.weekday() == 0,
        "month": lambda day: day.day == 1,
    }
    starts = [day for offset in range(400) if is_period_start[grain](day := until - timedelta(offset))]
    starts = starts[: 30 if grain == "day" else 12]
    facts = [
        fact
        for fact in facts
        if starts[-1] <= fact.day <= until
        and fact.case.clinic_id in clinic_ids
        and task in (None, fact.case.task)
        and person in (None, *fact.counts)
    ]

    def group_by(keys, get_key):
        return {str(key): compute_measures([fact for fact in facts if get_key(fact) == key], person) for key in keys}

    user_ids = {user_id for fact in facts for user_id in fact.counts if person in (None, user_id)}
    confusions = sorted(
        (-count, *key) for key, count in sum_counts(facts, person).items() if type(key) is tuple and count
    )
    curves = [fact.errors for fact in facts if fact.errors]
    return {
        "total": compute_measures(facts, person),
        "periods": group_by(starts, lambda fact: next(start for start in starts if start <= fact.day)),
        "people": {str(user_id): compute_measures(facts, user_id) for user_id in user_ids},
        "clinics": group_by(clinic_ids, lambda fact: fact.case.clinic_id),
        "tasks": group_by([task] if task else ["karyotype", "matching", "collection"], lambda fact: fact.case.task),
        "confusions": [{"proposed": old, "accepted": new, "count": -count} for count, old, new in confusions[:8]],
        "curve": [
            {
                "corrections": number,
                "wrong": round(sum(errors[number] for errors in curves) / len(curves), 3),
                "unaided": round(sum(max(errors[0] - number, 0) for errors in curves) / len(curves), 3),
            }
            for number in range(CURVE_LENGTH if curves else 0)
        ],
    }


def index_groups(dashboard):
    """Return `dashboard` in the form that `compute_expected_dashboard` returns."""
    return dashboard | {
        name: {
            group["key"]: {measure: value for measure, value in group.items() if measure not in ("key", "name")}
            for group in dashboard[name]
        }
        for name in ("periods", "people", "clinics", "tasks")
    }
