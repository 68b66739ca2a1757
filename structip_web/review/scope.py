"""Which rows a supervisor may review, and keyset pagination over them."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import Any
from uuid import UUID

from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet
from rest_framework import serializers

from structip_web.accounts.models import User
from structip_web.cases.access import SUPERVISOR_ROLES, get_hidden_cases
from structip_web.cases.models import Case
from structip_web.review.models import Entry, Pointer

PAGE_SIZE = 50
MAX_INT64 = 2**63 - 1


class ScopeSerializer(serializers.Serializer[None]):
    clinic = serializers.IntegerField(required=False, help_text="By default, all that you supervise.")
    person = serializers.IntegerField(required=False, min_value=1, max_value=MAX_INT64)


class FilterSerializer(ScopeSerializer):
    case = serializers.UUIDField(required=False, help_text="Includes the case's blind readings.")
    since = serializers.DateTimeField(required=False)
    until = serializers.DateTimeField(required=False, help_text="Up to, but without, this time.")
    before = serializers.IntegerField(required=False, min_value=1, max_value=MAX_INT64, help_text="A page's `next`.")


def get_supervised_clinic_ids(user: User, clinic_filter: int | None = None) -> list[int]:
    """Return the ids of the clinics that `user` supervises, or only `clinic_filter` if it is given."""
    supervised_ids = user.memberships.filter(role__in=SUPERVISOR_ROLES).values_list("clinic", flat=True)
    if not (clinic_ids := [clinic_id for clinic_id in supervised_ids if clinic_filter in (None, clinic_id)]):
        raise PermissionDenied("This needs the role of supervisor in the clinic.")
    return clinic_ids


def _get_reading_ids(case_id: UUID) -> list[UUID]:
    return list(Case.objects.filter(original=case_id).values_list("pk", flat=True))


def filter_readable[Row: (Entry, Pointer)](rows: QuerySet[Row], user: User, query: dict[str, Any]) -> QuerySet[Row]:
    """Return the `rows` that match `query`, except those of a case that blind reading hides from `user`."""
    lookups = {"person": "actor", "since": "created__gte", "until": "created__lt"}
    filters = {lookup: query[name] for name, lookup in lookups.items() if name in query}
    if "case" in query:
        filters["case__in"] = [query["case"], *_get_reading_ids(query["case"])]
    return rows.filter(**filters).exclude(case__in=get_hidden_cases(user))


def get_page[Row: (Entry, Pointer)](
    rows: QuerySet[Row], clinic_ids: Sequence[int | None], before: int | None, page_size: int = PAGE_SIZE
) -> tuple[list[Row], int | None]:
    """Return the latest `rows` that precede the row with id `before`, and the cursor of the next page or None.

    Each clinic's rows are read from an index, so the cost does not grow with the log.
    """
    rows = rows.order_by("-created", "-pk")
    if before:
        cursor_time = rows.model.objects.filter(pk=before).values_list("created", flat=True).first()
        rows = (
            rows.filter(created__lte=cursor_time).exclude(created=cursor_time, pk__gte=before)
            if cursor_time
            else rows.none()
        )
    is_candidate = reduce(
        or_, (Q(pk__in=rows.filter(clinic=clinic_id).values("pk")[: page_size + 1]) for clinic_id in clinic_ids)
    )
    candidates = rows.model.objects.filter(is_candidate).select_related("actor", "clinic", "case", "event")
    page_rows = list(
        candidates.defer("event__patch", "event__edits", "event__payload").order_by("-created", "-pk")[: page_size + 1]
    )
    return page_rows[:page_size], page_rows[page_size - 1].pk if len(page_rows) > page_size else None
