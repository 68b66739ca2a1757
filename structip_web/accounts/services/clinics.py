"""Operations on clinics, their memberships and their invitations."""

from datetime import timedelta
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404
from django.shortcuts import get_object_or_404
from django.utils import timezone

from structip_web.accounts.models import Clinic, Invitation, Membership, Role, User
from structip_web.accounts.permissions import (
    account_lock,
    check_not_last_admin,
    get_administered_clinic,
    is_instance_admin,
)
from structip_web.accounts.signals import send_audit_event
from structip_web.common import broadcast
from structip_web.errors import ConflictError, InputError

INVITATION_LIFETIME = timedelta(days=7)
POLICY_DESCRIPTIONS = {"self_signing": "self-signing", "totp_required": "the requirement of an authenticator app"}


def _check_name_available(name: str, clinic_id: int = 0) -> None:
    if Clinic.objects.filter(name__iexact=name).exclude(pk=clinic_id).exists():
        raise InputError(f"There is already a clinic named {name}.")


@account_lock()
def create_clinic(actor: User, name: str) -> Clinic:
    if not is_instance_admin(actor):
        raise PermissionDenied("Clinics are made by the instance's administrators.")
    _check_name_available(name)
    clinic = Clinic.objects.create(name=name)
    send_audit_event("clinic", actor, f"made the clinic {name}", clinic)
    add_member(actor, actor, clinic, Role.ADMINISTRATOR)
    return clinic


@account_lock()
def update_clinic(actor: User, clinic_id: int, **changes: Any) -> None:
    clinic = get_administered_clinic(actor, clinic_id)
    changes = {field: value for field, value in changes.items() if getattr(clinic, field) != value}
    if "name" in changes:
        _check_name_available(changes["name"], clinic.pk)
        send_audit_event("clinic", actor, f"renamed {clinic} to {changes['name']}", clinic)
    for field in POLICY_DESCRIPTIONS.keys() & changes:
        send_audit_event(
            "clinic", actor, f"turned {'on' if changes[field] else 'off'} {POLICY_DESCRIPTIONS[field]}", clinic
        )
    Clinic.objects.filter(pk=clinic.pk).update(**changes)
    if changes.get("totp_required"):
        for user_id in clinic.memberships.values_list("user", flat=True):
            broadcast.recheck_access(user_id=user_id)
        for case_id in clinic.cases.filter(shares__isnull=False).values_list("pk", flat=True).distinct():
            broadcast.recheck_access(case_id=case_id)


def add_member(actor: User | None, user: User, clinic: Clinic, role: str) -> None:
    if not user.memberships.get_or_create(clinic=clinic, defaults={"role": role})[1]:
        raise ConflictError(f"{user} already belongs to {clinic}.")
    send_audit_event(
        "role", actor, f"joined as {role}" if actor == user else f"added {user.username} as {role}", clinic
    )
    broadcast.recheck_access(user_id=user.pk)


def _revoke_role(membership: Membership) -> None:
    """Check that `membership` may lose its role, and delete the invitations that its user issued to the clinic.

    Otherwise the user could regain the role by accepting one of them.
    """
    check_not_last_admin(membership)
    membership.user.invitations.filter(clinic=membership.clinic).delete()


@account_lock()
def set_role(actor: User | None, clinic_id: int, user_id: int, role: str) -> None:
    membership = get_object_or_404(get_administered_clinic(actor, clinic_id).memberships, user=user_id)
    if role != membership.role:
        _revoke_role(membership)
        send_audit_event(
            "role", actor, f"changed {membership.user.username} from {membership.role} to {role}", membership.clinic
        )
        membership.role = role
        membership.save()
        broadcast.recheck_access(user_id=user_id)


@account_lock()
def remove_member(actor: User | None, clinic_id: int, user_id: int) -> None:
    membership = get_object_or_404(get_administered_clinic(actor, clinic_id).memberships, user=user_id)
    _revoke_role(membership)
    send_audit_event("role", actor, f"removed {membership.user.username}", membership.clinic)
    membership.delete()
    broadcast.recheck_access(user_id=user_id)


@account_lock()
def create_invitation(actor: User | None, clinic_id: int, role: str, note: str = "") -> Invitation:
    clinic, expires = get_administered_clinic(actor, clinic_id), timezone.now() + INVITATION_LIFETIME
    invitation = Invitation.issue(clinic=clinic, role=role, note=note, inviter=actor, expires=expires)
    send_audit_event("invitation", actor, f"invited {invitation}", clinic)
    return invitation


@account_lock()
def withdraw_invitation(actor: User, clinic_id: int, invitation_id: int) -> None:
    invitation = get_object_or_404(get_administered_clinic(actor, clinic_id).invitations, pk=invitation_id)
    send_audit_event("invitation", actor, f"withdrew the invitation of {invitation}", invitation.clinic)
    invitation.delete()


@account_lock()
def accept_invitation(invitation: Invitation, user: User) -> None:
    """Consume `invitation` and add `user` to its clinic.

    An unsaved `user` is saved only if the invitation is still valid. Raise Http404 if it is not.
    """
    if not Invitation.filter_unexpired().filter(pk=invitation.pk).delete()[0]:
        raise Http404
    if user.pk is None:
        if User.objects.filter(username=user.username).exists():
            raise ConflictError("Someone has just taken that username.")
        user.save()
    send_audit_event("invitation", user, f"accepted the invitation of {invitation}", invitation.clinic)
    add_member(user, user, invitation.clinic, invitation.role)
