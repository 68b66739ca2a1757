"""Searching, assigning and prioritising cases."""

import operator
import re
from collections.abc import Sequence
from functools import reduce
from typing import Any
from uuid import UUID

from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Value
from django.db.models.functions import Concat

from structip_web.accounts.models import User
from structip_web.cases.access import EDITOR_ROLES, get_visible_cases
from structip_web.cases.models import OPEN_STATUSES, UNSIGNED_STATUSES, Case, Item, Share
from structip_web.errors import InputError
from structip_web.interaction.event_kinds import EventKind
from structip_web.interaction.event_log import case_transaction
from structip_web.interaction.models import Event
from structip_web.workflow.helpers import require_original_case, update_fields

ORDERINGS = {"latest": ("-updated",), "priority": ("-priority", "created")}
SEARCH_TEXT = Concat("name", Value(" "), "specimen", Value(" "), "indication")
IS_UNSIGNED = ~Q(status=Case.Status.SIGNED)
_REVIEWS_AFTER_READING = Event.objects.filter(
    case=OuterRef("original"), kind__in=[EventKind.RETURNED, EventKind.SIGNED], created__gt=OuterRef("created")
)
# Both readings are in, and no supervisor has returned or signed the result. After that, edits are ordinary corrections.
NEEDS_ADJUDICATION = Q(
    Q(status=Case.Status.IN_PROGRESS),
    Exists(Case.objects.filter(~Exists(_REVIEWS_AFTER_READING), original=OuterRef("pk"), blind=False)),
)
# These repeat the condition of the partial index, because SQLite would not use the index otherwise.
STATUS_FILTERS = {
    "unsigned": IS_UNSIGNED,
    "open": IS_UNSIGNED & Q(status__in=OPEN_STATUSES),
    "review": IS_UNSIGNED & (Q(status=Case.Status.SUBMITTED, reader=None) | NEEDS_ADJUDICATION),
}


def get_top_cases(user: User, condition: Q, order: str, limit: int, clinic_ids: Sequence[int]) -> QuerySet[Case]:
    """Return, in `order`, the first `limit` cases that meet `condition` in each clinic and among its shared cases.

    One query over all of `clinic_ids` would sort all their cases. A subquery for each clinic reads from an index.
    """
    cases = get_visible_cases(user).order_by(*ORDERINGS[order])
    matching_cases = cases.alias(search_text=SEARCH_TEXT).filter(
        condition, Q(reader=None) | Q(reader=user, blind=True, trashed=False)
    )
    is_shared = Q(pk__in=Share.objects.filter(clinic__in=clinic_ids).values("case"))
    sources = [is_shared, *(Q(clinic=clinic_id) for clinic_id in clinic_ids)]
    return cases.filter(
        reduce(operator.or_, (Q(pk__in=matching_cases.filter(source).values("pk")[:limit]) for source in sources))
    )


def build_filter(user: User, *, q: str = "", status: str = "", assignee: str = "", **exact_filters: Any) -> Q:
    """Return the condition for the worklist's query parameters. `q` holds the search words."""
    condition = Q(**exact_filters)
    for word in q.split():
        # SQLite's LIKE ignores the case of ASCII letters only. A regular expression is slow, so it comes last.
        parts = "".join(char if char.isascii() or char.lower() == char.upper() else " " for char in word).split()
        condition &= Q(*[("search_text__icontains", part) for part in parts])
        if parts != [word]:
            condition &= Q(search_text__iregex=re.escape(word))
    if status:
        condition &= STATUS_FILTERS.get(status, Q(status=status))
    if assignee:
        condition &= Q(assignee={"me": user.pk, "nobody": None}.get(assignee, assignee))
    return condition


def count_items(cases: Sequence[Case]) -> dict[UUID, int]:
    """Return the number of items outside the trash, by case id."""
    return dict(Item.objects.filter(case__in=cases, trashed=False).values_list("case").annotate(Count("pk")))


def get_editable_clinic_ids(user: User) -> list[int]:
    """Return the ids of the clinics in which `user` is at least an annotator."""
    return list(user.memberships.filter(role__in=EDITOR_ROLES).values_list("clinic", flat=True))


def get_assignable_users(clinic_ids: Sequence[int]) -> QuerySet[User]:
    """Return the active users to whom the cases of `clinic_ids` can be assigned."""
    members = User.objects.filter(
        is_active=True, memberships__clinic__in=clinic_ids, memberships__role__in=EDITOR_ROLES
    )
    return members.distinct().order_by("name", "username")


def require_assignable(user: User, case: Case) -> None:
    if not get_assignable_users([case.clinic_id]).contains(user):
        raise InputError("That person is not an annotator or supervisor in the case's clinic.")


def triage_case(user: User, case_id: UUID, **changes: Any) -> None:
    """Set the case's `assignee` (a user or None), its `priority`, or both."""
    with case_transaction(user, case_id, statuses=UNSIGNED_STATUSES) as log:
        case = log.case
        require_original_case(case)
        if (assignee := changes.get("assignee", case.assignee)) != case.assignee:
            if assignee:
                require_assignable(assignee, case)
            update_fields(case, assignee=assignee)
            log.append(
                EventKind.ASSIGNED, f"assigned the case to {assignee or 'nobody'}", {"assignee": case.assignee_id}
            )
        if (priority := changes.get("priority", case.priority)) != case.priority:
            update_fields(case, priority=priority)
            log.append(
                EventKind.PRIORITISED, f"made the case {case.get_priority_display().lower()}", {"priority": priority}
            )
