"""Operations on a user's account, which apply in all of their clinics."""

from datetime import timedelta

from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount
from django.db.models import F
from django.http import Http404
from django.shortcuts import get_object_or_404
from django.utils import timezone

from structip_web.accounts.models import Clinic, Reset, User
from structip_web.accounts.permissions import account_lock, check_not_last_admin, get_managed_user, get_managed_users
from structip_web.accounts.signals import send_audit_event
from structip_web.common import broadcast
from structip_web.errors import ConflictError

RESET_LIFETIME = timedelta(days=1)


def revoke_access(user: User) -> None:
    """Revoke every session, socket, API token and reset link of `user`."""
    User.objects.filter(pk=user.pk).update(epoch=F("epoch") + 1)
    user.refresh_from_db(fields=["epoch"])
    user.tokens.all().delete()
    user.resets.all().delete()
    broadcast.recheck_access(user_id=user.pk)


def _audit_in_user_clinics(actor: User | None, user: User, text: str) -> None:
    clinics: list[Clinic | None] = [*Clinic.objects.filter(memberships__user=user).order_by("pk")]
    for clinic in clinics or [None]:
        send_audit_event("account", actor, text, clinic)


@account_lock()
def set_active(actor: User | None, user_id: int, active: bool) -> None:
    user = get_managed_user(actor, user_id)
    if active == user.is_active:
        return
    if not active:
        for membership in user.memberships.all():
            check_not_last_admin(membership)
        if list(User.objects.filter(is_superuser=True, is_active=True)[:2]) == [user]:
            raise ConflictError(f"{user} is the last administrator of the instance. Appoint another first.")
        user.invitations.all().delete()
        revoke_access(user)
    user.is_active = active
    user.save(update_fields=["is_active"])
    _audit_in_user_clinics(actor, user, f"{'reactivated' if active else 'deactivated'} {user.username}")


@account_lock()
def promote_to_instance_admin(user: User) -> None:
    User.objects.filter(pk=user.pk).update(is_superuser=True)
    _audit_in_user_clinics(None, user, f"made {user.username} an administrator of the instance")
    broadcast.recheck_access(user_id=user.pk)


@account_lock()
def issue_reset(actor: User | None, user_id: int, removes_totp: bool = False) -> Reset:
    user = get_managed_user(actor, user_id)
    if not user.is_active:
        raise ConflictError(f"{user} is deactivated. Reactivate them first.")
    user.resets.all().delete()
    totp_suffix = ", which removes their authenticator app" if removes_totp else ""
    _audit_in_user_clinics(actor, user, f"made a password reset link for {user.username}{totp_suffix}")
    return Reset.issue(user=user, issuer=actor, removes_totp=removes_totp, expires=timezone.now() + RESET_LIFETIME)


def get_reset(secret: str) -> Reset:
    """Return the password reset for `secret`, or raise Http404.

    The permission of its issuer is checked again, because the user may have joined another clinic since it was issued.
    """
    reset = get_object_or_404(Reset.filter_by_secret(secret))
    if not get_managed_users(reset.issuer).filter(pk=reset.user_id).exists():
        raise Http404
    return reset


@account_lock()
def redeem_reset(secret: str, password_hash: str) -> User:
    """Consume the password reset for `secret`, store `password_hash`, and return the user.

    Sessions, tokens and single sign-on are revoked, because whoever controlled the account before may still hold one of
    them.
    """
    reset = get_reset(secret)
    user = reset.user
    user.password = password_hash
    user.save(update_fields=["password"])
    SocialAccount.objects.filter(user=user).delete()
    if reset.removes_totp:
        Authenticator.objects.filter(user=user).delete()
    revoke_access(user)
    send_audit_event("account", user, "set a new password with a reset link")
    return user
