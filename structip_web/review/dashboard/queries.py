"""The dashboard's queries, which read only the rollups."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from typing import Any

from django.conf import settings
from django.db.models import Q, Sum

from structip_web.accounts.models import Clinic, User
from structip_web.interaction.merge_patch import Json
from structip_web.review.dashboard.measures import CONFUSED_PREFIX, MAX_CURVE_CORRECTIONS, UNAIDED_PREFIX, WRONG_PREFIX
from structip_web.review.dashboard.rollups import Granularity, get_period_start
from structip_web.review.models import Tally

PERIOD_COUNTS = {Granularity.DAY: 30, Granularity.WEEK: 12, Granularity.MONTH: 12}
MAX_CONFUSION_COUNT = 8


def compute_dashboard(
    clinic_ids: Sequence[int], granularity: str, until: date, user_id: int | None = None, task: str = ""
) -> Json:
    """Return the dashboard for consecutive periods, the last of which is truncated after the day `until`."""
    period_starts = [get_period_start(until, granularity)]
    while len(period_starts) < PERIOD_COUNTS[Granularity(granularity)]:
        period_starts.insert(0, get_period_start(period_starts[0] - timedelta(1), granularity))
    is_complete_period = Q(clinic__in=clinic_ids, grain=granularity, start__range=(period_starts[0], period_starts[-2]))
    is_last_period_day = Q(clinic__in=clinic_ids, grain=Granularity.DAY, start__range=(period_starts[-1], until))
    rollups = Tally.objects.filter(is_complete_period | is_last_period_day)
    rollups = rollups.filter(task=task) if task else rollups
    rows = list(rollups.filter(person=user_id).values("clinic", "task", "start", "details", *Tally.SUM_FIELDS))
    user_rollups = rollups.filter(person=user_id) if user_id else rollups.filter(person__isnull=False)
    sums = user_rollups.values_list("person").annotate(*(Sum(name) for name in Tally.SUM_FIELDS))
    user_rows = [
        {"person": row_user_id, **dict(zip(Tally.SUM_FIELDS, user_sums, strict=True))}
        for row_user_id, *user_sums in sums
        if any(user_sums)  # a withdrawn acceptance leaves rows of zeros
    ]
    users = User.objects.filter(pk__in=[row["person"] for row in user_rows]).only("name", "username")

    details: Counter[str] = Counter()
    for row in rows:
        details.update(row["details"])
        row["start"] = min(row["start"], period_starts[-1])
    total = _compute_measures(rows)
    return {
        "total": total,
        "periods": _aggregate_by(rows, "start", {start: str(start) for start in period_starts}),
        "people": _aggregate_by(user_rows, "person", {user.pk: str(user) for user in sorted(users, key=str)}),
        "clinics": _aggregate_by(
            rows, "clinic", dict(Clinic.objects.filter(pk__in=clinic_ids).order_by("name").values_list("pk", "name"))
        ),
        "tasks": _aggregate_by(rows, "task", {name: name for name in settings.TASK_CLASSES if task in ("", name)}),
        "confusions": _rank_confusions(details),
        "curve": _compute_mean_curves(details, total["items"]),
    }


def _aggregate_by(rows: Iterable[Any], key_field: str, names: dict[Any, str]) -> list[Json]:
    """Return the measures of `rows` grouped by `key_field`. `names` gives the groups' order and display names."""
    groups: dict[Any, list[Json]] = {key: [] for key in names}
    for row in rows:
        groups[row[key_field]].append(row)
    return [{"key": str(key), "name": names[key], **_compute_measures(group)} for key, group in groups.items()]


def _compute_measures(rows: Sequence[Any]) -> Json:
    sums = {name: sum(row[name] for row in rows) for name in Tally.SUM_FIELDS}
    reviews = sums["returned"] + sums["signed"]

    def compute_mean(name: str, count: int) -> float | None:
        return round(sums[name] / count, 3) if count else None

    return {
        "items": sums["items"],
        "reviews": reviews,
        **{name: compute_mean(name, sums["items"]) for name in ("corrections", "saved", "seconds")},
        "return_rate": compute_mean("returned", reviews),
        "turnaround": compute_mean("turnaround", sums["finished"]),
    }


def _rank_confusions(details: Counter[str]) -> list[Json]:
    ranked_keys = sorted(
        (name for name in details if name.startswith(CONFUSED_PREFIX)), key=lambda name: (-details[name], name)
    )
    confusions = ((name.split(), details[name]) for name in ranked_keys[:MAX_CONFUSION_COUNT])
    return [
        {"proposed": proposed, "accepted": accepted, "count": count} for (_, proposed, accepted), count in confusions
    ]


def _compute_mean_curves(details: Counter[str], item_count: int) -> list[Json]:
    return [
        {
            "corrections": number,
            **{
                prefix: round(details[f"{prefix} {number}"] / item_count, 3)
                for prefix in (WRONG_PREFIX, UNAIDED_PREFIX)
            },
        }
        for number in range(MAX_CURVE_CORRECTIONS + 1 if item_count else 0)
    ]
