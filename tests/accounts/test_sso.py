import time

import httpx
import pytest
from django.test import Client

from structip_web.accounts.models import User
from structip_web.accounts.services.users import set_active
from tests.accounts.provider import configure_sso, run_mock_provider
from tests.accounts.steps import (
    create_invitation_path,
    create_reset_path,
    create_token_client,
    get_username,
    send_json,
    submit_reset_form,
    submit_sign_in_form,
)
from tests.accounts.totp import enrol_totp, generate_totp_code

SSO_LOGIN_PATH = "/accounts/sso/login/"


@pytest.fixture
def provider(settings, monkeypatch):
    with run_mock_provider() as server:
        configure_sso(settings, monkeypatch, server.url)
        yield server


def get_callback_url(session_client, **form):
    """Start single sign-on, and return the URL that the provider redirects back to."""
    return httpx.get(session_client.post(SSO_LOGIN_PATH, form).url, trust_env=False).headers["Location"]


def sign_in_with_sso(session_client=None, **form):
    session_client = session_client or Client()
    return session_client.get(get_callback_url(session_client, **form))


@pytest.fixture
def connected_client(provider, users):
    session_client = submit_sign_in_form("guest").client
    sign_in_with_sso(session_client, process="connect")
    assert session_client.get("/api/me/").json()["sso"]["connected"]
    assert get_username(sign_in_with_sso().client) == "guest"
    return session_client


def test_uninvited_identity_is_rejected(provider, users):
    provider.claims |= {"preferred_username": "administrator"}
    for form in ({}, {"next": "/accounts/invitation/wrong/"}):
        response = sign_in_with_sso(**form)
        assert (response.status_code, get_username(response.client)) == (403, None)
    assert User.objects.count() == len(users)


def test_invitation_creates_account_without_password(provider, clinic_admin, main_clinic):
    provider.claims |= {"preferred_username": "guest"}
    link = create_invitation_path(clinic_admin, main_clinic, "supervisor")
    response = sign_in_with_sso(next=link)
    profile = response.client.get("/api/me/").json()
    assert response.url == "/"
    assert (profile["name"], profile["has_password"], profile["clinics"][0]["role"]) == (
        "A newcomer",
        False,
        "supervisor",
    )
    assert get_username(sign_in_with_sso().client) == profile["username"] != "guest"
    assert Client().get(link).status_code == 404


def test_user_without_password_reauthenticates_with_totp(provider, clinic_admin, main_clinic):
    session_client = sign_in_with_sso(next=create_invitation_path(clinic_admin, main_clinic)).client
    assert "authenticator app" in send_json(session_client, "post", "/api/me/tokens/", name="A script").json()["detail"]
    social_account = session_client.get("/accounts/sso/").context["form"].accounts[0]
    assert session_client.post("/accounts/sso/", {"account": social_account.pk}).context["form"].errors
    session = session_client.session
    session["signed_in"] = 0
    session.save()
    assert session_client.get("/accounts/totp/add/").url.startswith(SSO_LOGIN_PATH)
    assert session_client.get("/accounts/confirm/", follow=True).status_code == 200
    enrol_totp(User.objects.get(username="newcomer"))
    assert get_username(create_token_client(session_client, password="", code=generate_totp_code())) == "newcomer"


@pytest.mark.parametrize("totp_required", [False, True])
def test_reauthentication_needs_credentials_entered_at_provider(provider, clinic_admin, main_clinic, totp_required):
    invitation_path = create_invitation_path(clinic_admin, main_clinic)
    main_clinic.totp_required = totp_required
    main_clinic.save()
    provider.auth_time = int(time.time()) - 600  # recent enough to sign in, but not to change credentials
    session_client = sign_in_with_sso(next=invitation_path).client
    assert "prompt" not in provider.last_query
    assert session_client.get("/accounts/totp/add/").url.startswith(SSO_LOGIN_PATH)

    for auth_time in (provider.auth_time, None, "now"):  # the provider ignores the request to reauthenticate
        provider.claims["auth_time"] = auth_time
        assert sign_in_with_sso(session_client).status_code == 401
        assert session_client.get("/accounts/totp/add/").url.startswith(SSO_LOGIN_PATH)

    del provider.claims["auth_time"]
    sign_in_with_sso(session_client)
    assert (provider.last_query["prompt"], provider.last_query["max_age"]) == ("login", "0")
    assert session_client.get("/accounts/totp/add/").status_code == 200


def test_provider_session_older_than_idle_timeout_is_rejected(connected_client, provider, settings):
    assert provider.last_query["max_age"] == str(settings.SESSION_COOKIE_AGE)
    provider.claims["auth_time"] = int(time.time()) - 2 * settings.SESSION_COOKIE_AGE
    response = sign_in_with_sso()
    response = response.client.get(httpx.get(response.url, trust_env=False).headers["Location"])
    assert provider.last_query["prompt"] == "login"
    assert (response.status_code, get_username(response.client)) == (401, None)


def test_sign_in_without_auth_time_does_not_count_as_reauthentication(connected_client, provider):
    provider.claims["auth_time"] = None
    session_client = sign_in_with_sso().client
    assert get_username(session_client) == "guest"
    assert session_client.get("/accounts/totp/add/").url.startswith("/accounts/confirm/")


def test_connecting_requires_reauthentication(provider, get_client):
    assert sign_in_with_sso(get_client("guest"), process="connect").url == "/accounts/confirm/"
    assert get_username(sign_in_with_sso().client) is None


def test_sso_sign_in_still_requires_totp_code(connected_client, users):
    enrol_totp(users["guest"])
    response = sign_in_with_sso()
    assert (response.url, get_username(response.client)) == ("/accounts/login/code/", None)


@pytest.mark.parametrize("cause", ["deactivation", "reset", "another issuer", "disconnection"])
def test_sso_sign_in_fails_after_connection_is_revoked(cause, connected_client, clinic_admin, users, settings):
    guest = users["guest"]
    {
        "deactivation": lambda: set_active(None, guest.pk, False),
        "reset": lambda: submit_reset_form(Client(), create_reset_path(clinic_admin, guest)),
        "another issuer": lambda: setattr(settings, "OIDC_ISSUER", f"{settings.OIDC_ISSUER}/other"),
        "disconnection": lambda: connected_client.post("/accounts/sso/", {"account": guest.socialaccount_set.get().pk}),
    }[cause]()
    assert get_username(sign_in_with_sso().client) is None


@pytest.mark.parametrize("claim", [{"aud": "another app"}, {"iss": "another issuer"}, {"exp": 1}])
def test_id_token_with_invalid_claim_is_rejected(claim, connected_client, provider):
    provider.claims |= claim
    assert sign_in_with_sso().status_code == 401


def test_callback_from_another_session_is_rejected(connected_client):
    assert Client().get(get_callback_url(Client())).status_code == 401


def test_unreachable_provider_shows_error_page(provider, users):
    session_client = Client()
    callback_url = get_callback_url(session_client)
    provider.RequestHandlerClass = lambda *connection: None
    for response in (Client().post(SSO_LOGIN_PATH), session_client.get(callback_url)):
        assert response.status_code == 502
        assert b"cannot be reached" in response.content
