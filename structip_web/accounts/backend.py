"""Resolves the user of a session or token, for pages, the API and sockets.

Sessions store the dotted path of `Backend`: moving or renaming it signs every user out.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

from allauth.account.auth_backends import AuthenticationBackend
from allauth.core import context
from allauth.mfa.models import Authenticator
from django.db.models import Exists, QuerySet
from django.http import HttpRequest, HttpResponse

from structip_web.accounts.models import Membership, User
from structip_web.common.compiled_queries import CompiledGet

type View = Callable[..., HttpResponse]


@CompiledGet
def get_active_user(user_id: int) -> QuerySet[User]:
    """Return the active user `user_id`, annotated with `lacks_totp`."""
    is_totp_required = Exists(Membership.objects.filter(user=user_id, clinic__totp_required=True))
    has_totp = Exists(Authenticator.objects.filter(user=user_id, type="totp"))
    active_users = User.objects.filter(pk=user_id, is_active=True)
    return active_users.annotate(lacks_totp=is_totp_required & ~has_totp)  # type: ignore[no-redef]


class Backend(AuthenticationBackend):
    def get_user(self, user_id: int) -> User | None:
        """Return the active user, or None if they lack required TOTP and the view does not allow that."""
        user = get_active_user(user_id)
        return None if user and user.lacks_totp and not hasattr(context.request, "allows_missing_totp") else user


def allow_missing_totp(view: View) -> View:
    """Make `view` available to users who have not yet set up the TOTP that their clinic requires."""

    @wraps(view)
    def wrapper(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        request.allows_missing_totp = True  # type: ignore[attr-defined]
        return view(request, **kwargs)

    return wrapper
