"""Single sign-on against Django OAuth Toolkit, which obeys `prompt=login` and ignores `max_age`."""

import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import httpx
import pytest
from django.test import Client

from tests.accounts.provider import configure_sso
from tests.accounts.steps import create_invitation_path, get_username
from tests.accounts.toolkit_provider import CREDENTIALS, LOGIN_PATH
from tests.support.instance import ROOT, find_free_port, wait_until


class ProviderSession:
    """A browser's session at the provider. `login_count` counts the times that it was asked for credentials."""

    def __init__(self, http, database_path):
        self.http, self.database_path, self.login_count = http, database_path, 0

    def sign_in(self, client, removed_parameter="", **form):
        """Follow single sign-on from the Django test `client` until it leaves the provider for the last time."""
        response = client.post("/accounts/sso/login/", form)
        while response.status_code == 302 and response.url.startswith(str(self.http.base_url)):
            response = client.get(self.authorize(httpx.URL(response.url).copy_remove_param(removed_parameter)))
        return response

    def authorize(self, url):
        """Follow `url`, enter credentials if they are requested, and return the callback URL."""
        while url.host == self.http.base_url.host:
            response = self.http.get(url)
            if url.path == LOGIN_PATH:
                self.login_count += 1
                response = self.http.post(
                    url, data={**CREDENTIALS, "csrfmiddlewaretoken": response.cookies["csrftoken"]}
                )
            assert response.next_request, response.text
            url = response.next_request.url
        return str(url)

    def backdate_login(self, seconds):
        with closing(sqlite3.connect(self.database_path)) as database, database:
            database.execute("UPDATE auth_user SET last_login = datetime('now', ?)", [f"-{seconds} seconds"])


@pytest.fixture
def provider_session(settings, monkeypatch, tmp_path):
    port, database_path = find_free_port(), tmp_path / "provider.sqlite3"
    command = [sys.executable, "-m", "tests.accounts.toolkit_provider", str(port), database_path]
    url = f"http://127.0.0.1:{port}"
    configure_sso(settings, monkeypatch, url)

    def is_listening():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, cwd=ROOT) as process, httpx.Client(base_url=url, trust_env=False) as http:
        try:
            wait_until(is_listening)
            yield ProviderSession(http, database_path)
        finally:
            process.kill()


def test_credentials_are_requested_whenever_they_are_too_old(provider_session, clinic_admin, main_clinic, settings):
    provider_session.sign_in(client := Client(), next=create_invitation_path(clinic_admin, main_clinic))
    username = get_username(client)
    assert (bool(username), provider_session.login_count) == (True, 1)

    provider_session.backdate_login(600)  # recent enough to sign in, but not to change credentials
    provider_session.sign_in(client := Client())
    assert (get_username(client), provider_session.login_count) == (username, 1)
    assert provider_session.sign_in(client, removed_parameter="prompt").status_code == 401
    assert client.get("/accounts/totp/add/").status_code == 302
    provider_session.sign_in(client)
    assert (client.get("/accounts/totp/add/").status_code, provider_session.login_count) == (200, 2)

    provider_session.backdate_login(2 * settings.SESSION_COOKIE_AGE)
    client = Client()
    assert provider_session.sign_in(client, next="/review").url == "/review"
    assert (get_username(client), provider_session.login_count) == (username, 3)
