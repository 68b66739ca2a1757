"""Comments on an entity or on a whole item. A signature does not cover later ones, so a signed case accepts them."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID, uuid4

from django.core.exceptions import PermissionDenied
from django.shortcuts import get_object_or_404

from structip_web.accounts.models import Role, User
from structip_web.cases.access import get_item
from structip_web.cases.models import Case, Comment, Item
from structip_web.errors import ConflictError, InputError
from structip_web.interaction.event_kinds import EventKind
from structip_web.interaction.event_log import EventLog, case_transaction
from structip_web.workflow.helpers import ALL_STATUSES, update_fields


def can_comment(user: User, case: Case) -> bool:
    """Return whether `user` is at least an annotator in the case's clinic, or in one that it is shared with.

    `case` must be annotated with the user's `role`.
    """
    if case.original_id and not case.blind:
        return False  # after unblinding, comments belong on the original case
    if case.role != Role.GUEST:  # type: ignore[attr-defined]
        return True
    return user.memberships.filter(clinic__shares__case=case).exclude(role=Role.GUEST).exists()


def get_open_comment_targets(case: Case) -> dict[UUID, list[str]]:
    """Return the entity id of each open comment, by item id. It is "" for a comment on the whole item."""
    targets = defaultdict(list)
    for item_id, entity_id in Comment.objects.filter(item__case=case, resolver=None).values_list("item", "thing"):
        targets[item_id].append(entity_id)
    return targets


@contextmanager
def _comment_transaction(user: User, item_id: UUID) -> Iterator[tuple[EventLog, Item]]:
    with case_transaction(
        user, get_item(user, item_id, load_state=False).case_id, Role.GUEST, statuses=ALL_STATUSES
    ) as log:
        item = get_item(user, item_id)
        if item.case.original_id and not item.case.blind:
            raise PermissionDenied("Both readings are in, so comment on the case itself.")
        if not can_comment(user, item.case):
            raise PermissionDenied("You may read this case, but not comment on it.")
        if item.trashed:
            raise ConflictError(f"{item} is in the trash.")
        yield log, item


def add_comment(user: User, item_id: UUID, text: str, entity_id: str = "", comment_id: UUID | None = None) -> Comment:
    """Add a comment, on the entity `entity_id` if given. Repeating a `comment_id` adds nothing."""
    with _comment_transaction(user, item_id) as (log, item):
        if comment_id and (existing_comment := Comment.objects.filter(pk=comment_id).first()):
            if (existing_comment.author, existing_comment.item) != (user, item):
                raise ConflictError(f"Comment id {comment_id} was already used for another item or by another user.")
            return existing_comment
        entities = item.hypothesis.get("things", {})
        if entity_id and entity_id not in entities:
            raise InputError(f"{item} no longer has what this comment is pinned to.")
        entity_name = entities[entity_id]["name"] if entity_id else ""
        comment = item.comments.create(
            id=comment_id or uuid4(), author=user, text=text, thing=entity_id, about=entity_name
        )
        payload = {"comment": str(comment.pk), "thing": entity_id}
        log.append(EventKind.COMMENTED, f"commented on {entity_name or item}: {text}", payload, item=item)
    return comment


def resolve_comment(user: User, item_id: UUID, comment_id: UUID, resolved: bool = True) -> None:
    """Resolve a comment, or reopen it if `resolved` is false."""
    with _comment_transaction(user, item_id) as (log, item):
        comment = get_object_or_404(item.comments, pk=comment_id)
        if item.case.role == Role.GUEST and comment.author != user:  # type: ignore[attr-defined]
            raise PermissionDenied("From another clinic, you can resolve only your own comments.")
        if resolved != bool(comment.resolver):
            update_fields(comment, resolver=user if resolved else None)
            kind = EventKind.RESOLVED if resolved else EventKind.REOPENED
            log.append(kind, f"{kind} a comment on {comment.about or item}", {"comment": str(comment.pk)}, item=item)
