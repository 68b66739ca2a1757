"""A mock OpenID Connect provider on loopback, which authenticates the identity in its `claims` attribute."""

import json
import secrets
import time
from base64 import urlsafe_b64encode
from contextlib import contextmanager
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt

CLIENT_ID, CLIENT_SECRET = "structip", "a client secret for tests, 32 bytes or more"


class ProviderRequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        request_url, url = urlsplit(self.path), self.server.url
        if request_url.path == "/authorize":
            query, code = dict(parse_qsl(request_url.query)), secrets.token_hex()
            self.server.last_query = query
            is_too_old = time.time() - self.server.auth_time > int(query.get("max_age", 2**32))
            if query.get("prompt") == "login" or is_too_old:
                self.server.auth_time = int(time.time())
            self.server.challenges[code] = query["code_challenge"]
            callback_query = urlencode({"code": code, "state": query["state"]})
            self.send_json({}, 302, Location=f"{query['redirect_uri']}?{callback_query}")
        elif request_url.path == "/userinfo":
            self.send_json(self.server.claims)
        else:
            endpoints = {"authorization": "authorize", "token": "token", "userinfo": "userinfo"}
            endpoint_urls = {f"{name}_endpoint": f"{url}/{path}" for name, path in endpoints.items()}
            self.send_json({"issuer": url, "jwks_uri": f"{url}/keys", **endpoint_urls})

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        challenge = urlsafe_b64encode(sha256(form["code_verifier"].encode()).digest()).decode().rstrip("=")
        if (form["client_secret"], challenge) != (CLIENT_SECRET, self.server.challenges.pop(form["code"], None)):
            self.send_json({"error": "invalid_grant"}, 400)
            return
        claims = {"iss": self.server.url, "aud": CLIENT_ID, "exp": time.time() + 600}
        claims |= {"auth_time": self.server.auth_time, **self.server.claims}
        claims = {name: value for name, value in claims.items() if value is not None}
        id_token = jwt.encode(claims, jwt.Key.load(CLIENT_SECRET, "HS256"), "HS256")
        self.send_json({"access_token": secrets.token_hex(), "id_token": id_token})

    def send_json(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *args):
        pass


@contextmanager
def run_mock_provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), ProviderRequestHandler) as server:
        server.url, server.challenges = f"http://127.0.0.1:{server.server_port}", {}
        server.auth_time = 0  # when the user of the provider's session last entered credentials
        server.claims = {"sub": "1", "preferred_username": "Newcomer", "name": "A newcomer"}
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def configure_sso(settings, monkeypatch, issuer_url):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    options = {"server_url": issuer_url, "oauth_pkce_enabled": True}
    app = {"provider_id": "sso", "client_id": CLIENT_ID, "secret": CLIENT_SECRET, "settings": options}
    settings.OIDC_ISSUER, settings.SOCIALACCOUNT_PROVIDERS = issuer_url, {"openid_connect": {"APPS": [app]}}
