from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Barrier

import pytest
from django.core.exceptions import PermissionDenied
from django.db import connection
from django.http import Http404
from django.test import Client
from django.utils import timezone

from structip_web.accounts.models import Invitation, User
from structip_web.accounts.permissions import get_admin_memberships
from structip_web.accounts.services import clinics
from structip_web.accounts.services.users import set_active
from structip_web.errors import ConflictError
from tests.accounts.steps import create_invitation_path, get_username, send_json
from tests.support.users import PASSWORD

SIGN_UP_FORM = {"name": "A newcomer", "username": "NewComer", "password1": PASSWORD, "password2": PASSWORD}


def get_member_path(clinic, user):
    return f"/api/clinics/{clinic.pk}/members/{user.pk}/"


def get_roles(client):
    return {clinic["name"]: clinic["role"] for clinic in client.get("/api/me/").json()["clinics"]}


def run_concurrently(*operations):
    barrier = Barrier(len(operations))

    def run_operation(operation):
        barrier.wait()
        with suppress(ConflictError, PermissionDenied, Http404):
            operation()
        connection.close()

    with ThreadPoolExecutor(len(operations)) as pool:
        list(pool.map(run_operation, operations))


def test_only_instance_admin_creates_clinics(clinic_admin, instance_admin):
    assert send_json(clinic_admin, "post", "/api/clinics/", name="Third").status_code == 403
    assert send_json(instance_admin, "post", "/api/clinics/", name="main CLINIC").status_code == 400
    assert send_json(instance_admin, "post", "/api/clinics/", name="Third").status_code == 201
    assert get_roles(instance_admin) == {"Third": "administrator"}
    assert [len(client.get("/api/clinics/").json()) for client in (clinic_admin, instance_admin)] == [1, 3]


def test_only_clinic_admin_updates_name_and_policy(get_client, clinic_admin, main_clinic, audit_events):
    path = f"/api/clinics/{main_clinic.pk}/"
    assert send_json(get_client("supervisor"), "patch", path, self_signing=True).status_code == 403
    assert send_json(get_client("outsider"), "patch", path, self_signing=True).status_code == 404
    for name in ("Other clinic", "", "x" * 151, "a\0b", None):
        assert send_json(clinic_admin, "patch", path, name=name).status_code == 400
    assert send_json(clinic_admin, "patch", path).status_code == 204
    assert (
        send_json(clinic_admin, "patch", path, name="Renamed", self_signing=True, totp_required=False).status_code
        == 204
    )
    clinic = {"id": main_clinic.pk, "name": "Renamed", "self_signing": True, "totp_required": False}
    assert clinic_admin.get(path).json()["clinic"] == clinic
    assert [text for *_, text in audit_events] == ["renamed Main clinic to Renamed", "turned on self-signing"]


def test_invitation_creates_one_account(clinic_admin, main_clinic):
    link, session_client = create_invitation_path(clinic_admin, main_clinic, "supervisor"), Client()
    assert link.split("/")[-2] not in str(list(Invitation.objects.values()))
    for invalid_fields in (
        {"username": "Guest"},
        {"username": "a b"},
        {"password1": "password123", "password2": "password123"},
    ):
        assert session_client.post(link, SIGN_UP_FORM | invalid_fields).context["form"].errors
    assert session_client.post(link, SIGN_UP_FORM).url == "/"
    assert (get_username(session_client), get_roles(session_client)) == ("newcomer", {"Main clinic": "supervisor"})
    assert Client().post(link, SIGN_UP_FORM | {"username": "second"}).status_code == 404


def test_invitation_adds_membership_but_does_not_change_role(get_client, clinic_admin, main_clinic):
    link, outsider = create_invitation_path(clinic_admin, main_clinic, "guest"), get_client("outsider")
    assert clinic_admin.post(link).status_code == 409
    assert outsider.get(link).status_code == 200
    assert list(get_roles(outsider)) == ["Other clinic"]
    outsider.post(link)
    assert get_roles(outsider) == {"Other clinic": "administrator", "Main clinic": "guest"}


@pytest.mark.parametrize("cause", ["expiry", "withdrawal", "demotion", "removal", "deactivation"])
def test_invitation_is_invalid_after_expiry_or_inviter_losing_role(cause, clinic_admin, main_clinic, users):
    link, inviter = create_invitation_path(clinic_admin, main_clinic), users["administrator"].pk
    clinics.set_role(None, main_clinic.pk, users["supervisor"].pk, "administrator")
    assert Client().get(link).status_code == 200
    {
        "expiry": lambda: Invitation.objects.update(expires=timezone.now()),
        "withdrawal": lambda: clinic_admin.delete(
            f"/api/clinics/{main_clinic.pk}/invitations/{Invitation.objects.get().pk}/"
        ),
        "demotion": lambda: clinics.set_role(None, main_clinic.pk, inviter, "guest"),
        "removal": lambda: clinics.remove_member(None, main_clinic.pk, inviter),
        "deactivation": lambda: set_active(None, inviter, False),
    }[cause]()
    assert Client().post(link, SIGN_UP_FORM).status_code == 404


def test_role_change_and_removal_keep_account(get_client, clinic_admin, main_clinic, users, audit_events):
    path, guest = get_member_path(main_clinic, users["guest"]), get_client("guest")
    assert send_json(guest, "put", path, role="administrator").status_code == 403
    assert send_json(clinic_admin, "put", path, role="king").status_code == 400
    assert (
        send_json(clinic_admin, "put", get_member_path(main_clinic, users["outsider"]), role="guest").status_code == 404
    )
    send_json(clinic_admin, "put", path, role="supervisor")
    assert get_roles(guest) == {"Main clinic": "supervisor"}
    clinic_admin.delete(path)
    assert get_roles(guest) == {}
    expected_texts = ["changed guest from guest to supervisor", "removed guest"]
    assert audit_events == [("role", "administrator", text) for text in expected_texts]


def test_last_active_admin_cannot_be_removed(clinic_admin, instance_admin, main_clinic, users):
    administrator, second_administrator = users["administrator"], users["supervisor"]
    clinics.set_role(None, main_clinic.pk, second_administrator.pk, "administrator")
    set_active(None, second_administrator.pk, False)
    for response in (
        send_json(clinic_admin, "put", get_member_path(main_clinic, administrator), role="guest"),
        clinic_admin.delete(get_member_path(main_clinic, administrator)),
        send_json(instance_admin, "put", f"/api/people/{administrator.pk}/", active=False),
    ):
        assert (response.status_code, "last administrator" in response.json()["detail"]) == (409, True)
    with pytest.raises(ConflictError, match="of the instance"):
        set_active(None, users["operator"].pk, False)
    set_active(None, second_administrator.pk, True)
    assert clinic_admin.delete(get_member_path(main_clinic, administrator)).status_code == 204


@pytest.mark.django_db(transaction=True)
def test_concurrent_changes_leave_one_admin(main_clinic, users):
    first_user, second_user = users["administrator"], users["supervisor"]
    for _ in range(5):
        main_clinic.memberships.filter(user__in=[first_user, second_user]).update(role="administrator")
        User.objects.update(is_active=True)
        run_concurrently(
            lambda: clinics.set_role(first_user, main_clinic.pk, first_user.pk, "guest"),
            lambda: set_active(None, second_user.pk, False),
        )
        assert get_admin_memberships().filter(clinic=main_clinic).count() == 1


@pytest.mark.django_db(transaction=True)
def test_concurrent_acceptance_uses_invitation_once(main_clinic):
    invitation = clinics.create_invitation(None, main_clinic.pk, "guest")
    run_concurrently(
        *(lambda name=name: clinics.accept_invitation(invitation, User(username=name)) for name in ("new1", "new2"))
    )
    assert User.objects.filter(username__startswith="new").count() == 1
