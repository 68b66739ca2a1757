from datetime import timedelta

from django.contrib.sessions.models import Session
from django.db import connection
from django.db.models import F
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from structip_web.accounts.auth.sessions import SessionStore
from structip_web.accounts.auth.sockets import get_socket_user
from structip_web.accounts.models import Token, User
from tests.accounts.steps import create_token_client, get_username, send_json, submit_sign_in_form

# Written by release 0.1.0 for the user in `test_session_stored_by_first_release_stays_signed_in`.
RELEASED_SESSION_DATA = (
    ".eJxVi8sKwjAQRf8lawnTTp4u_ZGQySSkCFWahC7Ef7dCF7q895zzEiGOXsNoeQsLi6vwAJO4_N4U0z2vX9b6NlJfnmHPJGNKj7H"
    "2Jk8ub6f3F9fY6lESIJLBwtGWWRevsvEM4C2lOLEiYqexIDn2xaTsZwegMhZtGY6lxfsDlDw3qw:1xly0u:NZlgH-Mkcm5TASWew"
    "MxC8QtDkKccTB6mnd6EdQMI7zo"
)


def age_sessions(minutes):
    Session.objects.update(expire_date=F("expire_date") - timedelta(minutes=minutes))


def capture_sql_verbs(send_request):
    with CaptureQueriesContext(connection) as queries:
        assert send_request().status_code == 204
    return [query["sql"].split()[0] for query in queries]


def test_reads_and_heartbeats_do_not_renew_session(users):
    session_client = submit_sign_in_form("guest").client
    age_sessions(20)
    assert get_socket_user({name: cookie.value for name, cookie in session_client.cookies.items()})
    assert session_client.get("/api/cases/").status_code == 200
    age_sessions(11)
    assert session_client.post("/api/me/activity/").status_code == 401


def test_activity_renews_session(users):
    session_client = submit_sign_in_form("annotator").client
    for _ in range(3):
        age_sessions(20)
        session_client.post("/api/me/activity/")
    assert get_username(session_client) == "annotator"


def test_authentication_takes_two_selects_and_rarely_an_update(get_client):
    session_client = get_client("guest")
    token_client = create_token_client(session_client)
    age_sessions(5)
    for client in (session_client, token_client):
        assert capture_sql_verbs(lambda client=client: client.post("/api/me/activity/")) == [
            "SELECT",
            "SELECT",
            "UPDATE",
        ]
    for client in (session_client, token_client):
        assert capture_sql_verbs(lambda client=client: client.post("/api/me/activity/")) == ["SELECT", "SELECT"]


def test_token_authenticates_until_expired_or_revoked(get_client, clinic_admin, main_clinic):
    session_client = get_client("annotator")
    expiring_client, revoked_client = create_token_client(session_client), create_token_client(session_client)
    assert (
        send_json(
            revoked_client, "post", "/api/cases/", task="matching", name="A case", clinic=main_clinic.pk
        ).status_code
        == 201
    )
    first_token, second_token = session_client.get("/api/me/tokens/").json()
    assert (first_token["last_used"], second_token["last_used"] is not None) == (None, True)
    assert clinic_admin.delete(f"/api/me/tokens/{second_token['id']}/").status_code == 404
    session_client.delete(f"/api/me/tokens/{second_token['id']}/")
    assert (get_username(expiring_client), get_username(revoked_client)) == ("annotator", None)
    Token.objects.update(expires=timezone.now())
    assert get_username(expiring_client) is None


def test_token_cannot_create_credentials(clinic_admin, main_clinic, users):
    token_client = create_token_client(clinic_admin)
    for path in (
        "/api/me/tokens/",
        f"/api/clinics/{main_clinic.pk}/invitations/",
        f"/api/people/{users['guest'].pk}/reset/",
    ):
        assert send_json(token_client, "post", path, role="guest").status_code == 403
    assert send_json(token_client, "put", "/api/me/", name="Another").status_code == 403


def test_malformed_token_gets_401(users):
    for header in ("Bearer", "Bearer a b", "Bearer structip_wrong", "Bearer é"):
        assert Client(headers={"Authorization": header}).get("/api/me/").status_code == 401


def test_user_changes_display_name(clinic_admin):
    assert send_json(clinic_admin, "put", "/api/me/", name=" ").status_code == 400
    assert send_json(clinic_admin, "put", "/api/me/", name="Another").json()["name"] == "Another"


def test_session_stored_by_first_release_stays_signed_in(db, settings):
    """Fails if the backend's path, the session store's class name or the salt of the session hash changes."""
    settings.SECRET_KEY = "a secret key for tests"
    User.objects.create(pk=9001, username="stored", password="!unusable", epoch=2)
    expire_date = timezone.now() + timedelta(minutes=5)
    session = Session.objects.create(session_key="k" * 32, session_data=RELEASED_SESSION_DATA, expire_date=expire_date)
    client = Client()
    client.cookies["structip_session"] = session.session_key
    assert get_username(client) == "stored"


def test_django_loads_session_through_overridden_hook(get_client):
    """Fails if Django stops calling the private `_get_session_from_db`."""
    store = SessionStore(get_client("guest").session.session_key)
    assert store.load()
    assert store.expires_at == Session.objects.get().expire_date


def test_unknown_session_key_is_discarded(db):
    """Fails if Django stops storing the key in the private `_session_key`."""
    store = SessionStore("k" * 32)
    assert store.load() == {}
    assert store.session_key is None


def test_session_hash_depends_on_epoch():
    """Fails if Django stops calling the private `_get_session_auth_hash`."""
    assert User(epoch=0).get_session_auth_hash() != User(epoch=1).get_session_auth_hash()
