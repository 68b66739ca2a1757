"""Single sign-on with OpenID Connect. The provider authenticates a user; only an invitation creates one."""

import time
from functools import wraps
from hashlib import sha256
from pathlib import PurePosixPath
from typing import Any

from allauth.account.adapter import get_adapter
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialLogin
from allauth.socialaccount.providers.base import Provider
from allauth.socialaccount.providers.openid_connect import views as oidc
from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.http import Http404, HttpRequest, HttpResponse
from requests import RequestException

from structip_web.accounts.auth.adapter import render_error_page
from structip_web.accounts.backend import View
from structip_web.accounts.models import Invitation, User
from structip_web.accounts.services import clinics
from structip_web.accounts.signals import send_audit_event

MAX_CLOCK_SKEW_SECONDS = 60


def start_sign_in(request: HttpRequest, provider_id: str) -> HttpResponse:
    """Redirect to the provider, with a limit on the age of the user's authentication there.

    A user who is signed in is reauthenticating, and must enter their credentials again. Anyone else must have entered
    them within the idle timeout, or the provider's own session would silently replace an expired one.
    """
    if request.method != "POST":
        return oidc.login(request, provider_id)
    provider = SsoAdapter().get_provider(request, provider_id)
    options = provider.get_redirect_from_request_kwargs(request)
    # `request.user` is anonymous while the user lacks a required authenticator.
    is_reauthentication = SESSION_KEY in request.session and options["process"] != "connect"
    return _redirect_to_provider(request, provider, options, prompts=is_reauthentication)


def _redirect_to_provider(
    request: HttpRequest, provider: Provider, options: dict[str, Any], *, prompts: bool
) -> HttpResponse:
    """If `prompts` is true, require that the user enters their credentials now."""
    max_age = 0 if prompts else settings.SESSION_COOKIE_AGE
    auth_params = options.get("auth_params", {}) | {"max_age": max_age} | ({"prompt": "login"} if prompts else {})
    # The browser can remove those parameters, so the callback checks the ID token against this server-side state.
    data = {"min_auth_time": time.time() - max_age - MAX_CLOCK_SKEW_SECONDS, "requires_auth_time": prompts}
    try:
        return provider.redirect(request, data=data, **options | {"auth_params": auth_params})
    except ImmediateHttpResponse as error:
        return error.response


def get_auth_time(sociallogin: SocialLogin) -> float | None:
    """Return the Unix time at which the user entered their credentials, or None if the ID token does not state it."""
    auth_time = sociallogin.account.extra_data.get("id_token", {}).get("auth_time")
    return auth_time if isinstance(auth_time, int | float) else None


def _is_authentication_fresh(sociallogin: SocialLogin) -> bool:
    limits, auth_time = sociallogin.state.get("data"), get_auth_time(sociallogin)
    if not limits:  # the sign-in was started by an earlier release
        return False
    return not limits["requires_auth_time"] if auth_time is None else auth_time >= limits["min_auth_time"]


class SsoAdapter(DefaultSocialAccountAdapter):
    def populate_user(self, request: HttpRequest, sociallogin: SocialLogin, data: dict[str, Any]) -> User:
        # A subject is unique only to its issuer, and OIDC_ISSUER may change.
        sociallogin.account.uid = sha256(f"{settings.OIDC_ISSUER} {sociallogin.account.uid}".encode()).hexdigest()
        user = sociallogin.user
        user.name, user.username = (data["name"] or "")[:150], data["username"] or ""
        return user

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        """Create an account for an unknown identity if its sign-in started on an invitation page, else reject it.

        An identity is never matched to an existing user by name or email address.
        """
        if not _is_authentication_fresh(sociallogin):
            if not (sociallogin.state.get("data") or {}).get("requires_auth_time"):  # some providers ignore `max_age`
                options = {"process": sociallogin.state["process"], "next_url": sociallogin.state.get("next")}
                raise ImmediateHttpResponse(_redirect_to_provider(request, sociallogin.provider, options, prompts=True))
            user = sociallogin.user if sociallogin.is_existing else None
            text = "tried single sign-on without a recent sign-in at the provider"
            send_audit_event("sign_in_failed", user, text if user else f"Someone {text}")
            text = "The provider did not confirm a recent sign-in. Sign out there, then try again."
            raise ImmediateHttpResponse(render_error_page(request, "Signing in did not finish", text, 401))
        if sociallogin.is_existing or sociallogin.state["process"] == "connect":
            return
        invitation = Invitation.filter_by_secret(PurePosixPath(sociallogin.state.pop("next", "")).name).first()
        if not invitation:
            send_audit_event("sign_in_failed", None, "Someone with no account tried single sign-on")
            text = "Open your invitation link, or sign in with your password and connect it in Account settings."
            raise ImmediateHttpResponse(render_error_page(request, "No account is connected to this identity", text))
        user = sociallogin.user
        user.username = get_adapter().generate_unique_username([user.username, user.name, "person"])
        clinics.accept_invitation(invitation, user)
        sociallogin.connect(request, user)

    def on_authentication_error(
        self, request: HttpRequest, *args: Any, exception: Exception | None = None, **kwargs: Any
    ) -> None:
        if isinstance(exception, RequestException):
            text = "Try again later, or use your password."
            raise ImmediateHttpResponse(render_error_page(request, "The provider cannot be reached", text, 502))
        text = "It was cancelled, took too long, or was refused by the provider. Try again."
        raise ImmediateHttpResponse(render_error_page(request, "Signing in did not finish", text, 401))


def require_sso(view: View) -> View:
    """Make `view` return 404 unless OIDC_ISSUER is set."""

    @wraps(view)
    def wrapper(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        if not settings.OIDC_ISSUER:
            raise Http404
        return view(request, **kwargs)

    return wrapper
