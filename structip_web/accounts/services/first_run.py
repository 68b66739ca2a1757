"""The one-time link that creates the first administrator."""

from allauth.account.utils import perform_login
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.crypto import constant_time_compare, salted_hmac
from django.views.decorators.cache import never_cache

from structip_web.accounts.models import Clinic, Role, User
from structip_web.accounts.pages.forms import SetupForm
from structip_web.accounts.permissions import account_lock
from structip_web.accounts.services.clinics import add_member


def _compute_setup_token() -> str | None:
    """Return the token of the setup link, or None once the instance has an administrator."""
    if User.objects.filter(is_superuser=True).exists():
        return None
    return salted_hmac("structip.first-run", "", algorithm="sha256").hexdigest()[:32]


def _check_setup_token(token: str) -> None:
    if not (expected := _compute_setup_token()) or not constant_time_compare(token, expected):
        raise Http404


def get_setup_path() -> str | None:
    """Return the URL path of the setup page, or None once the instance has an administrator."""
    return reverse("setup", args=[token]) if (token := _compute_setup_token()) else None


def get_or_create_first_clinic() -> Clinic:
    return Clinic.objects.order_by("pk").first() or Clinic.objects.create(name="My clinic")


@never_cache
def create_first_admin(request: HttpRequest, token: str) -> HttpResponse:
    _check_setup_token(token)
    clinic = get_or_create_first_clinic()
    form = SetupForm(request.POST or None, initial={"clinic": clinic.name}, instance=User(is_superuser=True))
    if not form.is_valid():
        return render(request, "accounts/setup.html", {"form": form})
    with account_lock():
        _check_setup_token(token)  # a concurrent request may have used the token
        user = form.save()
        clinic.name = form.cleaned_data["clinic"]
        clinic.save()
        add_member(user, user, clinic, Role.ADMINISTRATOR)
    return perform_login(request, user)
