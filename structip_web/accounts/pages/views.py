"""Views for invitation and password reset links, and wrappers around allauth's views."""

from allauth.account import views as account
from allauth.account.adapter import get_adapter
from allauth.account.utils import perform_login
from allauth.mfa.base import views as mfa
from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache

from structip_web.accounts.auth.adapter import get_account_page_url, render_error_page
from structip_web.accounts.models import Invitation, User
from structip_web.accounts.pages.forms import ResetForm, SignUpForm
from structip_web.accounts.services import clinics, users
from structip_web.errors import ConflictError


@never_cache
def accept_invitation(request: HttpRequest, secret: str) -> HttpResponse:
    invitation = get_object_or_404(Invitation.filter_by_secret(secret))
    current_user = request.user if isinstance(request.user, User) else None
    form = SignUpForm(request.POST or None)
    if request.method != "POST" or not (current_user or form.is_valid()):
        context = {"invitation": invitation, "form": None if current_user else form, "provider": settings.OIDC_NAME}
        return render(request, "accounts/invitation.html", context)
    user = current_user or form.save(commit=False)
    try:
        clinics.accept_invitation(invitation, user)
    except ConflictError as error:
        return render_error_page(request, "The invitation was not used", str(error), 409)
    return redirect("app") if current_user else perform_login(request, user)


@never_cache
def reset_password(request: HttpRequest, secret: str) -> HttpResponse:
    target_user = users.get_reset(secret).user
    form = ResetForm(target_user, request.POST or None)
    if not form.is_valid():
        return render(request, "accounts/reset.html", {"form": form, "target_user": target_user})
    if request.user.is_authenticated:
        get_adapter().logout(request)
    # `perform_login` asks for a TOTP code if the user still has an authenticator.
    return perform_login(request, users.redeem_reset(secret, form.save(commit=False).password))


class SignInView(account.LoginView):
    def dispatch(self, request: HttpRequest) -> HttpResponse:
        if isinstance(request.user, User) and request.user.lacks_totp:
            return redirect("mfa_activate_totp")
        return super().dispatch(request)

    def get_context_data(self, **context: object) -> dict[str, object]:
        return super().get_context_data(**context, provider=settings.OIDC_NAME)


def enter_code(request: HttpRequest) -> HttpResponse:
    if request.method == "POST" and "code" not in request.POST:  # allauth would treat it as WebAuthn
        return redirect("mfa_authenticate")
    return mfa.authenticate(request)


def change_password(request: HttpRequest) -> HttpResponse:
    if isinstance(request.user, User) and not request.user.has_usable_password():
        raise Http404
    return account.password_change(request)


def redirect_to_account(request: HttpRequest) -> HttpResponse:
    return redirect(get_account_page_url())
