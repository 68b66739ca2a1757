"""The example in deploy/nginx.conf."""

import http.client
import ssl
from contextlib import closing

import httpx
import pytest

from structip_web.server.middleware import MAX_UPLOAD_BYTES
from tests.support.instance import find_free_port
from tests.support.services import Nginx

pytestmark = pytest.mark.slow


def create_tls_context(proxy):
    return ssl.create_default_context(cafile=proxy.directory / "fullchain.pem")


def test_failed_request_logs_no_url():
    with Nginx(find_free_port()) as proxy:
        for path in ("/accounts/reset/xylophonia/", "/api/cases/?search=xylophonia"):
            assert httpx.get(proxy.url + path, verify=create_tls_context(proxy), trust_env=False).status_code == 502
        assert "xylophonia" not in (proxy.directory / "output.log").read_text()


def test_large_request_is_rejected_before_body_is_sent(server):
    with Nginx(server.port) as proxy:
        options = {"timeout": 30, "context": create_tls_context(proxy)}
        with closing(http.client.HTTPSConnection("localhost", proxy.port, **options)) as connection:
            connection.request("POST", "/lab/api/cases/", b"{", {"Content-Length": MAX_UPLOAD_BYTES // 2})
            response = connection.getresponse()
            assert (response.status, response.headers["Content-Type"]) == (413, "application/json")
