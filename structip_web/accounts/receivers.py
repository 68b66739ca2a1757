"""Receivers for the signals that allauth sends when users change their credentials or enter a wrong code."""

from typing import Any

from allauth.account.signals import password_changed, user_logged_in
from allauth.mfa import signals as mfa
from allauth.mfa.models import Authenticator
from allauth.socialaccount.signals import social_account_added, social_account_removed
from django.contrib.auth import update_session_auth_hash
from django.dispatch import receiver
from django.http import HttpRequest

from structip_web.accounts.auth.sso import get_auth_time
from structip_web.accounts.models import User
from structip_web.accounts.services.users import revoke_access
from structip_web.accounts.signals import send_audit_event
from structip_web.common import broadcast


@receiver(user_logged_in)
def backdate_sso_sign_in(request: HttpRequest, user: User, sociallogin: Any = None, **_: Any) -> None:
    """Start the reauthentication timeout when credentials were entered, which a provider's session may long precede."""
    if sociallogin and not user.has_totp:
        request.session["signed_in"] = min(request.session["signed_in"], get_auth_time(sociallogin) or 0)


@receiver(password_changed)
def handle_password_changed(user: User, **_: Any) -> None:
    user.resets.all().delete()
    broadcast.recheck_access(user_id=user.pk)
    send_audit_event("account", user, "changed their password")


@receiver(mfa.authenticator_added)
def handle_authenticator_added(request: HttpRequest, user: User, authenticator: Authenticator, **_: Any) -> None:
    if authenticator.type == Authenticator.Type.TOTP:
        revoke_access(user)  # other sessions and tokens were obtained without a TOTP code
        update_session_auth_hash(request, user)
        send_audit_event("account", user, "set up an authenticator app")


@receiver(mfa.authenticator_removed)
def handle_authenticator_removed(user: User, authenticator: Authenticator, **_: Any) -> None:
    if authenticator.type == Authenticator.Type.TOTP:
        broadcast.recheck_access(user_id=user.pk)
        send_audit_event("account", user, "removed their authenticator app")


@receiver(mfa.authenticator_reset)
def audit_recovery_codes_reset(user: User, **_: Any) -> None:
    send_audit_event("account", user, "made new recovery codes")


@receiver(mfa.authentication_failed)
def audit_failed_code(user: User, **_: Any) -> None:
    send_audit_event("sign_in_failed", user, "gave a wrong authenticator code")


@receiver(social_account_added)
def audit_sso_connected(sociallogin: Any, **_: Any) -> None:
    send_audit_event("account", sociallogin.user, "connected single sign-on")


@receiver(social_account_removed)
def audit_sso_disconnected(socialaccount: Any, **_: Any) -> None:
    send_audit_event("account", socialaccount.user, "disconnected single sign-on")
