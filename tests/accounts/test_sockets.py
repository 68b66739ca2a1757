"""Sockets on a real server close as soon as their user loses access, before the next change is pushed."""

import json
import sqlite3
from contextlib import closing
from urllib.parse import urlsplit
from uuid import uuid4

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.accounts.steps import NEW_PASSWORD
from tests.support.instance import Client, Instance
from tests.support.sockets import open_socket, receive_message
from tests.support.users import PASSWORD

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def instance(tmp_path_factory):
    with Instance(
        tmp_path_factory.mktemp("sockets") / "data", "--no-demo", "--no-worker"
    ).with_users() as running_instance:
        yield running_instance


@pytest.fixture(scope="module")
def clinic_admin(instance):
    return instance.create_client("administrator")


@pytest.fixture(scope="module")
def clinic_path(clinic_admin):
    return f"/api/clinics/{clinic_admin.get('/api/clinics/').json()[0]['id']}/"


def submit_form(client, link, **form):
    client.get(path := urlsplit(link).path)
    assert client.post(path, data={**form, "csrfmiddlewaretoken": client.cookies["structip_csrf"]}).is_redirect


@pytest.fixture
def viewer(instance, clinic_admin, clinic_path):
    client, link = (
        Client(instance.url),
        clinic_admin.post_json(f"{clinic_path}invitations/", {"role": "guest"}).json()["link"],
    )
    submit_form(client, link, username=uuid4().hex, password1=PASSWORD, password2=PASSWORD)
    client.profile = client.get("/api/me/").json()
    return client


def assert_closes(socket, viewer, case):
    message_types = []
    with pytest.raises(ConnectionClosed):  # noqa: PT012
        while message_types.count("heartbeat") < 20:
            message_types.append(json.loads(socket.recv(60))["type"])
    assert (socket.close_code, "news" in message_types) == (4403, False)
    with pytest.raises(InvalidStatus), open_socket(viewer, case):
        pass


@pytest.mark.parametrize("cause", ["sign-out", "removal", "deactivation", "reset", "new password"])
def test_socket_closes_when_access_is_revoked(cause, instance, clinic_admin, clinic_path, viewer):
    case, user_id = clinic_admin.create_case(), viewer.profile["id"]
    with open_socket(viewer, case) as socket, open_socket(clinic_admin, case) as admin_socket:
        if cause == "sign-out":
            submit_form(viewer, "/accounts/logout/")
        elif cause == "removal":
            clinic_admin.delete(f"{clinic_path}members/{user_id}/")
        elif cause == "deactivation":
            clinic_admin.put(f"/api/people/{user_id}/", json={"active": False})
        elif cause == "reset":
            link = clinic_admin.post_json(f"/api/people/{user_id}/reset/", {}).json()["link"]
            submit_form(Client(instance.url), link, new_password1=NEW_PASSWORD, new_password2=NEW_PASSWORD)
        else:
            other_session = instance.create_client(viewer.profile["username"])
            submit_form(
                other_session,
                "/accounts/password/",
                oldpassword=PASSWORD,
                password1=NEW_PASSWORD,
                password2=NEW_PASSWORD,
            )
        clinic_admin.patch(f"/api/cases/{case}/", json={"name": "Renamed"})
        assert receive_message(admin_socket, "news")
        assert_closes(socket, viewer, case)


@pytest.mark.parametrize("is_in_case", [False, True])
def test_heartbeat_carries_changed_role(clinic_admin, clinic_path, viewer, is_in_case):
    clinic_id = str(viewer.profile["clinics"][0]["id"])
    with open_socket(viewer, clinic_admin.create_case() if is_in_case else None) as socket:
        clinic_admin.put(f"{clinic_path}members/{viewer.profile['id']}/", json={"role": "supervisor"})
        assert receive_message(socket, "heartbeat", lambda message: message["roles"] == {clinic_id: "supervisor"})


def test_deactivate_command_closes_socket(instance, clinic_admin, viewer):
    case = clinic_admin.create_case()
    with open_socket(viewer, case) as socket:
        assert instance.run_command("user", "deactivate", viewer.profile["username"]).returncode == 0
        assert_closes(socket, viewer, case)


def test_socket_closes_on_idle_timeout(instance, clinic_admin, viewer):
    case = clinic_admin.create_case()
    with open_socket(viewer, case) as socket:
        with closing(sqlite3.connect(instance.data_directory / "structip.sqlite3", timeout=60)) as database, database:
            statement = "UPDATE django_session SET expire_date = datetime('now') WHERE session_key = ?"
            database.execute(statement, [viewer.cookies["structip_session"]])
        assert_closes(socket, viewer, case)


def test_socket_closes_when_clinic_requires_totp(instance):
    outsider = instance.create_client("outsider")
    case, clinic_id = outsider.create_case(), outsider.get("/api/clinics/").json()[0]["id"]
    with open_socket(outsider, case) as socket:
        outsider.patch(f"/api/clinics/{clinic_id}/", json={"totp_required": True})
        assert_closes(socket, outsider, case)
