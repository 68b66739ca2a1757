"""Refreshing an item whose result depends on other items of its case. `Item.outdated_by` queues it for a worker."""

import logging
from collections.abc import Collection
from uuid import UUID

from structip_web.cases.models import Case, Item
from structip_web.errors import ConflictError
from structip_web.interaction.actions import commit_edit, solve_edit
from structip_web.interaction.event_kinds import EventKind
from structip_web.interaction.event_log import StaleRevisionError
from structip_web.interaction.models import Event
from structip_web.interaction.registry import get_task

logger = logging.getLogger(__name__)


def mark_outdated_items(event: Event) -> bool:
    """Queue the analysed items that `event` makes outdated, in its transaction. Return whether there are any."""
    item_ids = get_task(event.case.task).find_outdated_items(event)
    return bool(item_ids) and queue_refresh(event.case, item_ids, event.number)


def queue_refresh(case: Case, item_ids: Collection[UUID], event_number: int | None) -> bool:
    """Mark the analysed ones among `item_ids` as outdated by an event of `case`. Return whether there are any."""
    items = case.items.filter(pk__in=item_ids, status=Item.Status.READY, trashed=False)
    return bool(items.update(outdated_by=event_number, attempts=0, lease=None))


def refresh_item(item: Item, max_attempts: int) -> None:
    """Solve the outdated `item` again. After an unexpected error, its lease expires and it is retried."""
    item_query = Item.objects.filter(pk=item.pk)
    try:
        if item.attempts > max_attempts:
            logger.error("Item %s keeps its result, because its refresh failed %s times", item.pk, max_attempts)
        else:
            _commit_refresh(item)
        item_query.filter(outdated_by=item.outdated_by).update(outdated_by=None)  # unless it was queued again
    except StaleRevisionError, ConflictError:
        pass  # a user edited the item or closed the case meanwhile, so it stays queued
    except Exception:
        logger.exception("Refresh of item %s failed", item.pk)
        return
    item_query.update(lease=None, attempts=0)


def _commit_refresh(item: Item) -> None:
    if item.outdated_by and (edit := get_task(item.case.task).build_refresh_edit(item)):
        state = solve_edit(item, edit)
        if (state.feedback, state.hypothesis) != (item.feedback, item.hypothesis):
            commit_edit(None, item, EventKind.REFRESHED, edit, state, payload={"cause": item.outdated_by})
