"""The order in which workers take items."""

import logging
from uuid import UUID

from django.db import DatabaseError
from django.db.models import Count, F, Q, QuerySet
from django.utils import timezone

from structip_web.cases.models import IS_QUEUED, OPEN_STATUSES, Item
from structip_web.interaction.scheduling import RoundRobin, build_valid_lease_filter, compute_lease_expiry

logger = logging.getLogger(__name__)


def get_unclaimed_items() -> QuerySet[Item]:
    """Return the items that have no unexpired lease: those that are waiting, then the outdated ones of open cases."""
    is_runnable = Q(status=Item.Status.WAITING) | Q(case__status__in=OPEN_STATUSES, case__trashed=False)
    queued_items = Item.objects.filter(IS_QUEUED, is_runnable, ~build_valid_lease_filter(), trashed=False)
    return queued_items.order_by("-status", "position", "created")


def mark_as_viewed(case_id: UUID, item_id: UUID) -> None:
    """If the item is queued, move it to the front of its clinic's queue."""
    item_query = Item.objects.filter(IS_QUEUED, pk=item_id, case=case_id, viewed=None)
    try:
        if item_query.exists():  # on SQLite, an update waits for the write lock
            item_query.update(viewed=timezone.now())
    except DatabaseError:  # reads must keep working when the disk is full
        logger.exception("Could not mark item %s as viewed", item_id)


class ItemSelector:
    """Claims items for one worker.

    Clinics take turns. In a clinic, a viewed item is first. Then the cases of the highest priority take turns.
    """

    def __init__(self) -> None:
        self._clinic_turns, self._case_turns = RoundRobin[int](), RoundRobin[UUID]()

    def claim_item(self) -> UUID | None:
        """Lease the next item and return its id, or return None if there is none."""
        while case_id := self._select_case():
            items = get_unclaimed_items()
            ordering = (F("viewed").desc(nulls_last=True), "-status", "position", "created")
            item_id = items.filter(case=case_id).order_by(*ordering).values_list("pk", flat=True).first()
            claim = {"lease": compute_lease_expiry(), "attempts": F("attempts") + 1, "viewed": None}
            if item_id and items.filter(pk=item_id).update(**claim):
                return item_id
        return None

    def _select_case(self) -> UUID | None:
        cases = list(
            get_unclaimed_items()
            .values("case", clinic=F("case__clinic"), priority=F("case__priority"))
            .annotate(viewed_count=Count("viewed"))
            .order_by("case__created")
        )
        if not cases:
            return None
        clinic_id = self._clinic_turns.select_key(case["clinic"] for case in cases)
        ranks = {
            case["case"]: (case["viewed_count"] > 0, case["priority"]) for case in cases if case["clinic"] == clinic_id
        }
        best_rank = max(ranks.values())
        return self._case_turns.select_key(case_id for case_id, rank in ranks.items() if rank == best_rank)
