"""Flags the events that change a cell's or a case's ISCN string."""

from collections.abc import Iterator

from structip_web.cases.models import Item
from structip_web.interaction.models import Event
from structip_web.interaction.protocol import FlagDescription
from structip_web.review.models import Pointer


def find_iscn_flags(event: Event) -> Iterator[FlagDescription]:
    if event.item and (new_iscn := event.patch.get("summary", {}).get("headline")):
        entity_id = next(
            (change["thing"] for change in event.changes if change["after"] and not change["by_solver"]), ""
        )
        text = f"{event.text}: {event.item.hypothesis['summary']['headline']} became {new_iscn}"
        yield FlagDescription(kind=Pointer.Kind.ISCN, text=text, entity_id=entity_id)
    elif event.kind == "iscn":
        previous_iscn = event.payload["was"]
        yield FlagDescription(
            kind=Pointer.Kind.ISCN, text=f"{event.text}, in place of {previous_iscn}" if previous_iscn else event.text
        )
    elif event.item and event.item.summary and _is_inclusion_change(event):
        yield FlagDescription(
            kind=Pointer.Kind.ISCN, text=f"{event.text} (that cell reads {event.item.summary['headline']})"
        )


def _is_inclusion_change(event: Event) -> bool:
    """Return whether `event` included or excluded a cell, which changes the case's string or its cell counts."""
    if event.kind == "use":
        return (event.payload["use"] == Item.Use.EXCLUDED) != (event.payload["was"] == Item.Use.EXCLUDED)
    return event.kind in ("trashed", "restored") and bool(event.item and event.item.use != Item.Use.EXCLUDED)
