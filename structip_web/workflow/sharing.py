"""Sharing for second opinions. It changes access and not content, so a signed case can be shared too."""

from uuid import UUID

from structip_web.accounts.models import Clinic, Role, User
from structip_web.common import broadcast
from structip_web.errors import InputError
from structip_web.interaction.event_kinds import EventKind
from structip_web.interaction.event_log import case_transaction
from structip_web.workflow.helpers import ALL_STATUSES, require_original_case


def share_case(user: User, case_id: UUID, clinic: Clinic) -> None:
    with case_transaction(user, case_id, Role.SUPERVISOR, statuses=ALL_STATUSES) as log:
        require_original_case(log.case)
        if clinic.pk == log.case.clinic_id:
            raise InputError(f"The case belongs to {clinic} already.")
        if log.case.shares.get_or_create(clinic=clinic)[1]:
            log.append(EventKind.SHARED, f"shared the case with {clinic}", {"clinic": clinic.pk})


def withdraw_share(user: User, case_id: UUID, clinic_id: int) -> None:
    with case_transaction(user, case_id, Role.SUPERVISOR, statuses=ALL_STATUSES, allow_trashed=True) as log:
        if share := log.case.shares.filter(clinic=clinic_id).first():
            share.delete()
            broadcast.recheck_access(case_id=case_id)  # before the event, which those sockets must not receive
            log.append(EventKind.UNSHARED, f"withdrew the case from {share.clinic}", {"clinic": clinic_id})
