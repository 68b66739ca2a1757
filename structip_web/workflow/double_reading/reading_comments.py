"""Copying the comments of a finished blind reading to its case."""

from structip_web.cases.models import Case, Comment, Item
from structip_web.interaction.event_kinds import EventKind
from structip_web.interaction.event_log import EventLog
from structip_web.interaction.registry import get_task
from structip_web.workflow.double_reading.entity_alignment import align_hypotheses


def _map_entity_ids(item_copy: Item, item: Item) -> dict[str, str]:
    """Return the ids of the entities of `item`, by the id of the same entity in `item_copy`."""
    source, target = align_hypotheses(get_task(item_copy.case.task), [item_copy.hypothesis, item.hypothesis])
    return {
        source.entity_ids[key]: entity_id for key, entity_id in target.entity_ids.items() if key in source.entity_ids
    }


def copy_comments(reading: Case, original_log: EventLog) -> None:
    """Add the comments of `reading` to its original case, with their authors and times.

    A comment on an entity that only the reading has keeps its `about`, and is pinned to nothing.
    """
    commented_ids = Comment.objects.filter(item__case=reading).values("item")
    for item_copy in reading.items.filter(pk__in=commented_ids).defer("evidence", "feedback"):
        item = Item.objects.defer("evidence", "feedback").get(readings=item_copy)
        entity_ids = _map_entity_ids(item_copy, item)
        for comment in item_copy.comments.select_related("author"):
            entity_id = entity_ids.get(comment.thing, "")
            new_comment = item.comments.create(
                author=comment.author,
                text=comment.text,
                thing=entity_id,
                about=comment.about,
                resolver_id=comment.resolver_id,
            )
            Comment.objects.filter(pk=new_comment.pk).update(created=comment.created)  # `auto_now_add` set another
            text = f"copied a comment on {comment.about or item} from the reading of {comment.author}: {comment.text}"
            original_log.append(
                EventKind.COMMENTED, text, {"comment": str(new_comment.pk), "thing": entity_id}, item=item
            )
