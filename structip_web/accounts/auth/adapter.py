"""Overrides of allauth's default behaviour for accounts and TOTP."""

import time
from base64 import urlsafe_b64encode
from typing import Any, cast

from allauth.account import app_settings
from allauth.account.adapter import DefaultAccountAdapter
from allauth.mfa.adapter import DefaultMFAAdapter
from cryptography.fernet import Fernet
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.crypto import salted_hmac

from structip_web.accounts.models import User
from structip_web.accounts.signals import send_audit_event
from structip_web.common import broadcast


def get_account_page_url() -> str:
    return f"{reverse('app')}people/account"


def render_error_page(request: HttpRequest, title: str, text: str, status: int = 403) -> HttpResponse:
    return render(request, "accounts/error.html", {"title": title, "text": text}, status=status)


class AccountAdapter(DefaultAccountAdapter):
    error_messages = DefaultAccountAdapter.error_messages | {
        "username_password_mismatch": "The username or password is not correct.",
        "too_many_login_attempts": "Too many failed attempts. Try again in 10 minutes.",
    }

    def add_message(self, request: HttpRequest, level: int, *args: Any, **kwargs: Any) -> None:
        if level == messages.ERROR:  # a success redirects to the app, which shows no flash messages
            super().add_message(request, level, *args, **kwargs)

    def login(self, request: HttpRequest, user: User) -> None:
        super().login(request, user)
        request.session["signed_in"] = time.time()
        request.session.clear_expired()
        send_audit_event("sign_in", user, "signed in")

    def logout(self, request: HttpRequest) -> None:
        user = cast(User, request.user)
        super().logout(request)
        broadcast.recheck_access(user_id=user.pk)
        send_audit_event("sign_out", user, "signed out")

    def authentication_failed(self, request: HttpRequest, **credentials: str) -> None:
        # An unknown username is not recorded: it is often a password typed into the wrong field.
        user = User.objects.filter(username=credentials["username"].lower()).first()
        send_audit_event(
            "sign_in_failed", user, "gave a wrong password" if user else "Someone tried an unknown username"
        )

    def respond_user_inactive(self, request: HttpRequest, user: User) -> HttpResponse:
        send_audit_event("sign_in_failed", user, "tried to sign in while deactivated")
        return render_error_page(
            request, "This account is deactivated", "An administrator of your clinic can reactivate it."
        )

    def set_password(self, user: User, password: str) -> None:
        user.set_password(password)
        user.save(update_fields=["password"])

    def get_password_change_redirect_url(self, request: HttpRequest) -> str:
        return f"{get_account_page_url()}?changed"

    def is_reauthentication_required(self, **kwargs: Any) -> bool:
        return time.time() - self.request.session.get("signed_in", 0) > app_settings.REAUTHENTICATION_TIMEOUT

    def get_reauthentication_methods(self, user: User) -> list[dict[str, str]]:
        """Return allauth's methods, or single sign-on if `user` has neither a password nor TOTP."""
        sso_methods = [
            {"id": "sso", "url": reverse("openid_connect_login"), "description": f"Use {settings.OIDC_NAME}"}
        ]
        return super().get_reauthentication_methods(user) or sso_methods


class MfaAdapter(DefaultMFAAdapter):
    """Encrypts stored TOTP secrets with a key derived from SECRET_KEY."""

    error_messages = DefaultMFAAdapter.error_messages | {
        "incorrect_code": "The code is not correct, or has been used. Try the next one."
    }

    @property
    def cipher(self) -> Fernet:
        return Fernet(urlsafe_b64encode(salted_hmac("structip.totp", "", algorithm="sha256").digest()))

    def encrypt(self, text: str) -> str:
        return self.cipher.encrypt(text.encode()).decode()

    def decrypt(self, encrypted_text: str) -> str:
        return self.cipher.decrypt(encrypted_text).decode()
