"""Choosing the next case that a user may act on."""

from collections.abc import Sequence
from uuid import UUID

from django.db.models import Exists, OuterRef, Q

from structip_web.accounts.models import Role, User
from structip_web.cases.access import SUPERVISOR_ROLES
from structip_web.cases.models import OPEN_STATUSES, Case
from structip_web.interaction.event_log import case_transaction
from structip_web.workflow import worklist
from structip_web.workflow.signing import get_analysts

MAX_REVIEW_CANDIDATES = 100  # for each clinic; it bounds the queries of one request


def _find_case_to_edit(user: User, condition: Q, clinic_ids: Sequence[int]) -> Case | None:
    is_editable = Q(status__in=OPEN_STATUSES) & ~Q(role=Role.GUEST) & ~worklist.NEEDS_ADJUDICATION
    return worklist.get_top_cases(user, condition & is_editable, "priority", 1, clinic_ids).first()


def _find_case_to_review(user: User, condition: Q, clinic_ids: Sequence[int]) -> Case | None:
    """Return the first case that `user` may sign or adjudicate."""
    readings = Case.objects.filter(original=OuterRef("pk"), trashed=False)
    # A supervisor who adjudicates a double reading also submits it, and is not thereby an analyst.
    is_independent = ~Q(Exists(readings.filter(reader=user))) & (~Q(submitter=user) | Q(Exists(readings)))
    condition &= worklist.STATUS_FILTERS["review"] & Q(role__in=SUPERVISOR_ROLES)
    condition &= is_independent | Q(clinic__self_signing=True)
    candidates = worklist.get_top_cases(user, condition, "priority", MAX_REVIEW_CANDIDATES, clinic_ids)
    for case in candidates.select_related("clinic"):
        if case.status != Case.Status.SUBMITTED or case.clinic.self_signing or user not in get_analysts(case):
            return case
    return None


def claim_next_case(user: User, after: UUID | None = None) -> Case | None:
    """Return the most urgent, then the oldest, case for `user`, other than `after`. Assign it if it is unclaimed."""
    clinic_ids = worklist.get_editable_clinic_ids(user)
    condition = worklist.IS_UNSIGNED & Q(trashed=False) & ~Q(pk=after)
    while True:
        assigned_case = _find_case_to_edit(user, condition & Q(assignee=user), clinic_ids)
        case_to_review = _find_case_to_review(user, condition, clinic_ids)
        unassigned_case = _find_case_to_edit(user, condition & Q(assignee=None), clinic_ids)
        candidates = filter(None, [assigned_case, case_to_review, unassigned_case])  # in order of preference
        case = max(candidates, key=lambda candidate: candidate.priority, default=None)
        if not case or case is not unassigned_case:
            return case
        with case_transaction(user, case.pk, statuses=Case.Status.values, allow_trashed=True) as log:
            if log.case.revision == case.revision:  # otherwise another user may have just claimed it
                worklist.triage_case(user, case.pk, assignee=user)
                return case
