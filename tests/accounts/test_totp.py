import pytest
from allauth.mfa.models import Authenticator
from django.test import Client

from structip_web.accounts.auth.sockets import get_socket_user
from tests.accounts.steps import (
    create_invitation_path,
    create_token_client,
    get_username,
    send_json,
    submit_sign_in_form,
)
from tests.accounts.totp import enrol_totp, generate_totp_code
from tests.support.users import PASSWORD

TOTP_SETUP_PATH, TOTP_CODE_PATH = "/accounts/totp/add/", "/accounts/login/code/"


def set_up_totp(session_client):
    """Set up TOTP through its page, and return the secret and the recovery codes."""
    secret = session_client.get(TOTP_SETUP_PATH).context["form"].secret
    return secret, session_client.get(
        session_client.post(TOTP_SETUP_PATH, {"code": generate_totp_code(secret)}).url
    ).context["unused_codes"]


def sign_in_with_code(entered_code):
    session_client = submit_sign_in_form("guest").client
    assert get_username(session_client) is None
    session_client.post(TOTP_CODE_PATH, {"code": entered_code})
    return get_username(session_client)


@pytest.fixture
def require_totp(main_clinic):
    def require_totp():
        main_clinic.totp_required = True
        main_clinic.save()

    return require_totp


def test_totp_and_recovery_codes_work_once(users, audit_events):
    session_client = submit_sign_in_form("guest").client
    secret, recovery_codes = set_up_totp(session_client)
    assert secret not in str(list(Authenticator.objects.values()))
    assert recovery_codes[0].encode() not in session_client.get("/accounts/totp/codes/").content
    for entered_code in (generate_totp_code(secret, periods_ahead=1), recovery_codes[0]):
        assert (sign_in_with_code(entered_code), sign_in_with_code(entered_code)) == ("guest", None)
    assert ("sign_in_failed", "guest", "gave a wrong authenticator code") in audit_events


def test_wrong_codes_are_rate_limited(users):
    enrol_totp(users["guest"])
    assert submit_sign_in_form("guest").client.post(TOTP_CODE_PATH).status_code == 302
    for _ in range(10):
        sign_in_with_code("wrong")
    assert sign_in_with_code(generate_totp_code()) is None


@pytest.mark.django_db(transaction=True)  # allauth signals a new authenticator only after the commit
def test_required_totp_blocks_pages_api_tokens_and_sockets_until_set_up(get_client, other_clinic, users, require_totp):
    users["guest"].memberships.create(clinic=other_clinic, role="administrator")
    session_client, other_session = submit_sign_in_form("guest").client, get_client("guest")
    token_client, cookies = (
        create_token_client(session_client),
        {name: cookie.value for name, cookie in session_client.cookies.items()},
    )
    assert get_socket_user(cookies) == users["guest"]
    require_totp()
    assert get_socket_user(cookies) is None
    for path in ("/api/me/", "/api/cases/", f"/api/clinics/{other_clinic.pk}/", "/api/me/tokens/"):
        assert (session_client.get(path).status_code, token_client.get(path).status_code) == (401, 401)
    for path in ("/", "/people/account", "/accounts/password/", "/accounts/login/"):
        assert session_client.get(path, follow=True).request["PATH_INFO"] == TOTP_SETUP_PATH
    set_up_totp(session_client)
    assert (get_username(session_client), get_username(other_session), get_username(token_client)) == (
        "guest",
        None,
        None,
    )


def test_user_without_required_totp_can_sign_out(get_client, require_totp):
    require_totp()
    session_client = get_client("guest")
    session_client.post("/accounts/logout/")
    assert not dict(session_client.session)


def test_new_user_is_redirected_to_totp_setup(clinic_admin, main_clinic, require_totp):
    link = create_invitation_path(clinic_admin, main_clinic)
    require_totp()
    form = {"username": "newcomer", "password1": PASSWORD, "password2": PASSWORD}
    assert Client().post(link, form, follow=True).request["PATH_INFO"] == TOTP_SETUP_PATH


def test_removing_required_totp_needs_reauthentication_and_blocks_access(get_client, users, require_totp):
    enrol_totp(users["guest"])
    require_totp()
    session_client = get_client("guest")
    confirm_url = session_client.post("/accounts/totp/remove/").url
    assert users["guest"].has_totp
    assert session_client.post(confirm_url, {"password": PASSWORD}, follow=True).status_code == 200
    session_client.post("/accounts/totp/remove/")
    assert (users["guest"].has_totp, get_username(session_client)) == (False, None)


def test_confirming_credentials_requires_totp_code(get_client, users):
    enrol_totp(users["guest"])
    session_client = get_client("guest")
    for invalid_credentials in (
        {"password": PASSWORD},
        {"password": PASSWORD, "code": "wrong"},
        {"code": generate_totp_code()},
    ):
        assert (
            send_json(session_client, "post", "/api/me/tokens/", name="A script", **invalid_credentials).status_code
            == 400
        )
    assert get_username(create_token_client(session_client, code=generate_totp_code())) == "guest"
