import pytest
from django.test import Client
from django.utils import timezone

from structip_web.accounts.models import Reset, User
from tests.accounts.steps import (
    NEW_PASSWORD,
    create_reset_path,
    create_token_client,
    get_username,
    send_json,
    submit_reset_form,
    submit_sign_in_form,
)
from tests.accounts.totp import enrol_totp, generate_totp_code
from tests.support.users import PASSWORD


def test_sign_in_and_out_are_audited_without_unknown_username(users, audit_events):
    submit_sign_in_form("my secret in the wrong box")
    submit_sign_in_form("guest", "wrong")
    session_client = submit_sign_in_form("GUEST").client
    assert get_username(session_client) == "guest"
    session_client.post("/accounts/logout/")
    assert get_username(session_client) is None
    failures = [("sign_in_failed", None), ("sign_in_failed", "guest")]
    assert [event[:2] for event in audit_events] == [*failures, ("sign_in", "guest"), ("sign_out", "guest")]
    assert "secret" not in str(audit_events)


def test_failed_sign_ins_are_limited_per_username(users):
    for attempt in range(10):
        submit_sign_in_form("guest", "wrong", REMOTE_ADDR=f"127.0.0.{attempt + 2}")
    assert b"Too many failed attempts" in submit_sign_in_form("Guest").content
    assert get_username(submit_sign_in_form("annotator").client) == "annotator"


def test_failed_sign_ins_are_limited_per_ip_address(users, settings):
    settings.ACCOUNT_RATE_LIMITS = {"login_failed": settings.ACCOUNT_RATE_LIMITS["login_failed"].replace("100/", "3/")}
    for name in "abc":
        submit_sign_in_form(name)
    assert get_username(submit_sign_in_form("guest").client) is None
    assert get_username(submit_sign_in_form("guest", REMOTE_ADDR="127.0.0.2").client) == "guest"


@pytest.mark.parametrize("path", ["signup", "email", "password/reset", "3rdparty", "sso", "sso/login", "sso/callback"])
def test_unused_allauth_pages_return_404(path, clinic_admin):
    assert clinic_admin.get(f"/accounts/{path}/").status_code == 404


def test_sign_in_redirects_only_within_site(users):
    assert submit_sign_in_form("guest", QUERY_STRING="next=/people/account").url == "/people/account"
    assert submit_sign_in_form("guest", QUERY_STRING="next=https://elsewhere.invalid/").url == "/"


def test_password_change_revokes_other_sessions_and_reset_links(get_client, clinic_admin, users):
    current_session, other_session, link = (
        get_client("guest"),
        get_client("guest"),
        create_reset_path(clinic_admin, users["guest"]),
    )
    new_password_fields = {"password1": NEW_PASSWORD, "password2": NEW_PASSWORD}
    assert (
        current_session.post("/accounts/password/", {"oldpassword": "wrong", **new_password_fields})
        .context["form"]
        .errors
    )
    current_session.post("/accounts/password/", {"oldpassword": PASSWORD, **new_password_fields})
    assert (get_username(current_session), get_username(other_session), Client().get(link).status_code) == (
        "guest",
        None,
        404,
    )
    assert get_username(submit_sign_in_form("guest", NEW_PASSWORD).client) == "guest"


def test_reset_link_works_once_and_revokes_other_credentials(get_client, clinic_admin, users):
    session, session_client = get_client("guest"), get_client("teammate")
    token_client, superseded_link = create_token_client(session), create_reset_path(clinic_admin, users["guest"])
    link = create_reset_path(clinic_admin, users["guest"])
    assert (submit_reset_form(session_client, superseded_link).status_code, get_username(session)) == (404, "guest")
    submit_reset_form(session_client, link)
    assert (get_username(session_client), get_username(session), get_username(token_client)) == ("guest", None, None)
    assert submit_reset_form(Client(), link).status_code == 404
    assert [get_username(submit_sign_in_form("guest", password).client) for password in (PASSWORD, NEW_PASSWORD)] == [
        None,
        "guest",
    ]


def test_reset_link_expires(clinic_admin, users):
    link = create_reset_path(clinic_admin, users["guest"])
    Reset.objects.update(expires=timezone.now())
    assert submit_reset_form(Client(), link).status_code == 404


def test_reset_keeps_totp_unless_removes_totp_is_set(clinic_admin, users):
    guest, session_client = users["guest"], Client()
    enrol_totp(guest)
    assert submit_reset_form(session_client, create_reset_path(clinic_admin, guest)).url == "/accounts/login/code/"
    assert get_username(session_client) is None
    session_client.post("/accounts/login/code/", {"code": generate_totp_code()})
    assert get_username(session_client) == "guest"
    link = create_reset_path(clinic_admin, guest, removes_totp=True)
    assert guest.has_totp
    submit_reset_form(session_client, link)
    assert (get_username(session_client), guest.has_totp) == ("guest", False)


@pytest.mark.parametrize("extra_access", ["another clinic", "the instance"])
def test_admin_cannot_manage_user_with_wider_access(
    extra_access, clinic_admin, instance_admin, main_clinic, other_clinic, users
):
    guest = users["guest"]
    existing_link = create_reset_path(clinic_admin, guest)
    if extra_access == "another clinic":
        guest.memberships.create(clinic=other_clinic, role="guest")
    else:
        User.objects.filter(pk=guest.pk).update(is_superuser=True)
    assert submit_reset_form(Client(), existing_link).status_code == 404
    assert send_json(clinic_admin, "post", f"/api/people/{guest.pk}/reset/").status_code == 403
    assert send_json(clinic_admin, "put", f"/api/people/{guest.pk}/", active=False).status_code == 403
    members = clinic_admin.get(f"/api/clinics/{main_clinic.pk}/").json()["members"]
    assert {member["username"] for member in members if not member["managed"]} == {"guest", "administrator"}
    assert submit_reset_form(Client(), create_reset_path(instance_admin, guest)).status_code == 302


def test_admin_cannot_reset_self_or_non_member(clinic_admin, main_clinic, users):
    main_clinic.memberships.filter(user=users["guest"]).delete()
    for name, status in {"administrator": 403, "outsider": 404, "guest": 404}.items():
        assert send_json(clinic_admin, "post", f"/api/people/{users[name].pk}/reset/").status_code == status


def test_reactivation_restores_password_but_not_sessions_tokens_or_links(get_client, clinic_admin, users):
    path, session = f"/api/people/{users['guest'].pk}/", get_client("guest")
    token_client, link = create_token_client(session), create_reset_path(clinic_admin, users["guest"])
    assert clinic_admin.delete(path).status_code == 405
    send_json(clinic_admin, "put", path, active=False)
    assert b"deactivated" in submit_sign_in_form("guest").content
    assert send_json(clinic_admin, "post", f"{path}reset/").status_code == 409
    send_json(clinic_admin, "put", path, active=True)
    assert (get_username(session), get_username(token_client), Client().get(link).status_code) == (None, None, 404)
    assert get_username(submit_sign_in_form("guest").client) == "guest"
