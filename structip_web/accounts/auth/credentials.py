"""Reauthentication before a sensitive operation."""

from typing import cast

from allauth.account.adapter import get_adapter
from allauth.mfa.base.forms import ReauthenticateForm
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from rest_framework.request import Request

from structip_web.accounts.models import User
from structip_web.errors import InputError


def confirm_credentials(request: HttpRequest | Request, password: str, code: str = "") -> None:
    """Raise InputError unless `password` and the TOTP `code` are correct for the request's user.

    Each is checked only if the user has that credential. Call this outside any transaction: a failure counts against
    the sign-in rate limits and is audited, and must not be rolled back.
    """
    user = cast(User, request.user)
    if not user.has_usable_password() and not user.has_totp:
        raise InputError("You have no password to confirm this with. Set up an authenticator app in Account settings.")
    try:
        if user.has_usable_password() and not get_adapter().reauthenticate(user, password):
            raise InputError("The password is not correct.")
    except ValidationError as error:
        raise InputError(error.messages[0]) from error
    if user.has_totp:
        if not code:
            raise InputError("Enter the code from your authenticator app.")
        if errors := ReauthenticateForm({"code": code}, user=user).errors:
            raise InputError(errors["code"][0])
