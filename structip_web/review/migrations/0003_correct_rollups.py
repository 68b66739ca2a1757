"""Removes blind readings and withdrawn acceptances from the dashboard's rollups.

It applies differences instead of rebuilding the rollups, because they hold the only record of purged items. It needs
only the stored counts, so it imports nothing from the application.
"""

from collections import Counter, defaultdict
from datetime import timedelta
from typing import Any

from django.db import migrations, models

SUM_FIELDS = ("items", "corrections", "saved", "seconds")
READER_COUNT_NAMES = ("corrections", "seconds")
ITEM_COUNT_PREFIXES = ("items", "wrong ", "unaided ")  # the counts that are equal for all users of an item

UserCounts = list[Any]  # (user id, counts) pairs
Deltas = defaultdict[tuple[Any, ...], Counter[str]]  # by rollup


def merge_reading_counts(counts: UserCounts, reading_counts: UserCounts) -> UserCounts:
    """Return an item's `counts` with the corrections and seconds in `reading_counts`."""
    merged = {user_id: Counter(user_counts) for user_id, user_counts in counts}
    item_counts = {name: count for name, count in merged[None].items() if name.startswith(ITEM_COUNT_PREFIXES)}
    for user_id, user_counts in reading_counts:
        reader_counts = {name: user_counts[name] for name in READER_COUNT_NAMES if name in user_counts}
        merged.setdefault(user_id, Counter(item_counts)).update(reader_counts)
    return [[user_id, dict(user_counts)] for user_id, user_counts in merged.items()]


def add_counts(deltas: Deltas, effort: Any, sign: int) -> None:
    day = effort.day
    period_starts = {"day": day, "week": day - timedelta(day.weekday()), "month": day.replace(day=1)}
    for user_id, user_counts in effort.counts:
        signed_counts = {name: sign * count for name, count in user_counts.items()}
        for grain, start in period_starts.items():
            deltas[effort.clinic_id, effort.task, user_id, grain, start].update(signed_counts)


def apply_deltas(tally_model: Any, deltas: Deltas) -> None:
    for key, counts in deltas.items():
        if any(counts.values()):
            fields = dict(zip(("clinic_id", "task", "person_id", "grain", "start"), key, strict=True))
            rollup = tally_model.objects.filter(**fields).first() or tally_model(**fields)
            for name, count in counts.items():
                if name in SUM_FIELDS:
                    setattr(rollup, name, getattr(rollup, name) + count)
                elif total := rollup.details.pop(name, 0) + count:
                    rollup.details[name] = total
            rollup.save()


def correct_rollups(apps: Any, schema_editor: Any) -> None:
    efforts = apps.get_model("review", "Effort").objects
    acceptances = apps.get_model("interaction", "Event").objects.filter(
        item=models.OuterRef("item"), revision__isnull=False, actor__isnull=False, patch__summary__accepted=True
    )
    rows = efforts.annotate(
        clinic_id=models.F("item__case__clinic"),
        task=models.F("item__case__task"),
        original_id=models.F("item__original"),
        summary=models.F("item__summary"),
        acceptance_time=models.Subquery(acceptances.order_by("-revision").values("created")[:1]),
    )
    deltas: Deltas = defaultdict(Counter)
    reading_counts: dict[Any, UserCounts] = defaultdict(list)
    for effort in rows.filter(original_id__isnull=False).iterator():
        add_counts(deltas, effort, -1)
        reading_counts[effort.original_id] += effort.counts
    corrected_efforts, withdrawn_ids = [], []
    for effort in rows.filter(original_id=None).iterator():
        day = effort.acceptance_time.date() if effort.acceptance_time else effort.day
        if not effort.summary["accepted"]:
            add_counts(deltas, effort, -1)
            withdrawn_ids.append(effort.pk)
        elif day != effort.day or effort.pk in reading_counts:
            add_counts(deltas, effort, -1)
            effort.day, effort.counts = day, merge_reading_counts(effort.counts, reading_counts[effort.pk])
            add_counts(deltas, effort, 1)
            corrected_efforts.append(effort)

    efforts.bulk_update(corrected_efforts, ["day", "counts"], batch_size=100)
    efforts.filter(item__original__isnull=False).delete()
    for item_id in withdrawn_ids:
        efforts.filter(pk=item_id).delete()
    apply_deltas(apps.get_model("review", "Tally"), deltas)


class Migration(migrations.Migration):
    dependencies = [("review", "0002_task_choices")]

    operations = [
        migrations.AlterField(
            model_name="effort", name="day", field=models.DateField(help_text="When it last became accepted.")
        ),
        migrations.RunPython(correct_rollups, migrations.RunPython.noop),
    ]
