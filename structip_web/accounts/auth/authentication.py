"""Authentication and permission classes of the API."""

from typing import Any, cast

from django.utils import timezone
from drf_spectacular.authentication import SessionScheme
from rest_framework import authentication, exceptions, permissions
from rest_framework.request import Request

from structip_web.accounts.auth.sessions import SessionStore
from structip_web.accounts.backend import get_active_user
from structip_web.accounts.models import Token, User


class TokenAuthentication(authentication.TokenAuthentication):
    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[User, Token]:
        token = Token.filter_by_secret(key).first()
        if not token or not (user := get_active_user(token.user_id)):
            raise exceptions.AuthenticationFailed("This token is wrong, has expired or has been revoked.")
        if user.lacks_totp:
            raise exceptions.AuthenticationFailed("Your clinic requires an authenticator app. Sign in to set one up.")
        if token.last_used != (today := timezone.localdate()):
            Token.objects.filter(pk=token.pk).update(last_used=today)
        return user, token


class SessionAuthentication(authentication.SessionAuthentication):
    """Returns 401 wherever signing in again would help, so that a client keeps its queued actions."""

    def authenticate(self, request: Request) -> tuple[Any, None] | None:
        result = super().authenticate(request)
        # Only writes count as activity, because the app also reads without user input.
        if result and request.method not in permissions.SAFE_METHODS:
            cast(SessionStore, request.session).renew()
        return result

    def enforce_csrf(self, request: Request) -> None:
        try:
            super().enforce_csrf(request)
        except exceptions.PermissionDenied as error:
            raise exceptions.AuthenticationFailed(error.detail) from error


class SessionAuthenticationScheme(SessionScheme):
    target_class = f"{__name__}.SessionAuthentication"


class IsSessionAuthenticated(permissions.IsAuthenticated):
    """Rejects API tokens, so that a leaked token cannot create a credential that outlives it."""

    message = "An API token cannot manage people or accounts. Sign in instead."

    def has_permission(self, request: Request, view: Any) -> bool:
        return super().has_permission(request, view) and request.auth is None
