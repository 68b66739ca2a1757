"""Describes what each audit entry changed, from what to what.

The descriptions are derived from the events when they are read. They therefore exist for old events too, and a purge
has nothing more to erase.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import UUID

from structip_web.accounts.models import User
from structip_web.cases.models import Case, Item
from structip_web.interaction.event_kinds import EventKind
from structip_web.interaction.merge_patch import Json
from structip_web.interaction.models import Event
from structip_web.interaction.registry import get_task
from structip_web.review.models import Entry

MAX_CHANGES_PER_ENTRY = 50  # solving again can change thousands of points
DETAIL_FIELDS = ("name", "specimen", "indication", "acquired_in", "collected", "received")
# The payload of each of these kinds holds new values of the case's fields.
FIELD_EVENT_KINDS = (EventKind.CREATED, EventKind.DESCRIBED, EventKind.ASSIGNED, EventKind.PRIORITISED)


@dataclass(frozen=True)
class ValueChange:
    """A change of a field or an answer. None stands for no value. The API has these field names."""

    subject: str
    before: str | None
    after: str | None
    by_solver: bool = False

    def __str__(self) -> str:
        values = " → ".join(value or "(none)" for value in (self.before, self.after))
        return f"{self.subject}: {values}{' (solver)' if self.by_solver else ''}"


@dataclass(frozen=True)
class EntryDetails:
    """The names and changes of one entry. `change_count` includes the changes that `changes` omits."""

    item_name: str | None
    reader_name: str | None
    changes: list[ValueChange]
    change_count: int


def describe_entries(entries: Sequence[Entry]) -> dict[int, EntryDetails]:
    """Return the details of `entries` by entry id, with a bounded number of queries."""
    events = [entry.event for entry in entries if entry.event and entry.event.text]  # a purge erases the text
    changes = _find_field_changes(events) | _find_text_changes(events) | _find_answer_changes(events)
    items = Item.objects.filter(pk__in={entry.item_id for entry in entries if entry.item_id})
    item_names: dict[UUID | None, str] = dict(items.values_list("pk", "name"))
    readers = User.objects.in_bulk({entry.case.reader_id for entry in entries if entry.case and entry.case.reader_id})
    details = {}
    for entry in entries:
        reader = readers.get(entry.case.reader_id) if entry.case else None
        entry_changes = changes.get(entry.event_id or 0, [])
        change_count = max(len(entry_changes), len(entry.event.changes) if entry.event else 0)
        details[entry.pk] = EntryDetails(
            item_names.get(entry.item_id), str(reader) if reader else None, entry_changes, change_count
        )
    return details


def _find_answer_changes(events: Sequence[Event]) -> dict[int, list[ValueChange]]:
    """Return the changed answers by event id, those that a person chose first."""
    events_by_item_id = defaultdict(list)
    for event in events:
        if event.item_id and event.changes:
            events_by_item_id[event.item_id].append(event)
    items = Item.objects.filter(pk__in=events_by_item_id).values_list("pk", "case__task", "hypothesis")
    return {
        event.pk: [
            _describe_answer_change(change, task_name, hypothesis)
            for change in sorted(event.changes, key=lambda change: change["by_solver"])[:MAX_CHANGES_PER_ENTRY]
        ]
        for item_id, task_name, hypothesis in items.iterator(chunk_size=10)
        for event in events_by_item_id[item_id]
    }


def _describe_answer_change(change: Json, task_name: str, hypothesis: Json) -> ValueChange:
    """Name the entity and its answers as in `hypothesis`, the current one. A deleted entity is named by its id."""
    format_answer = partial(get_task(task_name).format_answer, hypothesis)
    name = hypothesis["things"].get(change["thing"], {}).get("name", change["thing"])
    before, after = (change[key] and format_answer(change[key]) for key in ("before", "after"))
    return ValueChange(name, before, after, change["by_solver"])


def _find_text_changes(events: Sequence[Event]) -> dict[int, list[ValueChange]]:
    """Return, by event id, the changes of a task's own fields.

    Such an event is named after its field. Its payload has the old value under "was", and the new value under the
    field's name or "text".
    """
    event_ids = [event.pk for event in events if not event.revision]
    rows = Event.objects.filter(pk__in=event_ids, payload__has_key="was").values_list("pk", "kind", "payload")
    return {
        event_id: [ValueChange(kind, payload["was"] or None, payload.get(kind) or payload.get("text") or None)]
        for event_id, kind, payload in rows
    }


def _find_field_changes(events: Sequence[Event]) -> dict[int, list[ValueChange]]:
    """Return the changes of the cases' details, assignees and priorities, by event id."""
    raw_changes = list(_replay_case_fields({event.case_id for event in events if event.kind in FIELD_EVENT_KINDS}))
    users = User.objects.in_bulk(
        {user_id for _, name, *values in raw_changes if name == "assignee" for user_id in values if user_id}
    )

    def format_value(field_name: str, value: Any) -> str | None:
        if field_name == "priority":
            return str(Case.Priority(value or Case.Priority.ROUTINE).label).lower()
        return str(users[value] if field_name == "assignee" else value) if value else None

    changes = defaultdict(list)
    for event_id, name, before, after in raw_changes:
        changes[event_id].append(
            ValueChange(name.replace("_", " "), format_value(name, before), format_value(name, after))
        )
    return changes


def _replay_case_fields(case_ids: set[UUID]) -> Iterator[tuple[int, str, Any, Any]]:
    """Yield (event id, field name, old value, new value) for each logged change of a field of the cases."""
    events = Event.objects.filter(case__in=case_ids, kind__in=[*FIELD_EVENT_KINDS, EventKind.SUBMITTED])
    rows = events.order_by("number").values_list("pk", "case", "kind", "actor", "payload")
    values_by_case_id: dict[UUID, Json] = defaultdict(dict)
    for event_id, case_id, kind, actor_id, payload in rows:
        values = values_by_case_id[case_id]
        if kind == EventKind.SUBMITTED:  # submitting an unassigned case assigns it to the submitter
            values["assignee"] = values.get("assignee") or actor_id
        for name in (*DETAIL_FIELDS, "assignee", "priority"):
            if name in payload and (payload[name] or values.get(name)):
                yield event_id, name, values.get(name), payload[name]
                values[name] = payload[name]
