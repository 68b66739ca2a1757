import http.client
import json
import logging
import socket
import sys
from contextlib import closing

import pytest
from click.testing import CliRunner

from structip_web.cli import main
from structip_web.common.logs import JsonFormatter
from structip_web.server.middleware import MAX_UPLOAD_BYTES
from structip_web.server.startup import server_lock
from tests.support.instance import Client, Instance

CASE_ID = "00000000-0000-4000-8000-000000000001"


@pytest.fixture
def run_serve(db, monkeypatch):
    """Run `structip serve` in this process, with arguments that make it fail before it serves."""
    monkeypatch.setattr("structip_web.commands.serve.start_django", lambda: None)  # pytest has started it
    monkeypatch.setattr("uvicorn.Server.run", lambda *args: pytest.fail("The server started."))
    return lambda *arguments: CliRunner().invoke(
        main, ["serve", "--no-worker", "--no-demo", *arguments], catch_exceptions=False
    )


@pytest.mark.slow
def test_data_directory_is_readable_only_by_owner(tmp_path):
    data_directory = tmp_path / "data"
    with Instance(data_directory):  # not the shared server, whose database is copied from a template
        assert [file.name for file in data_directory.iterdir() if file.stat().st_mode & 0o077] == []
    assert len((data_directory / "secret-key").read_text()) >= 50


@pytest.mark.slow
def test_second_server_is_refused_until_first_is_killed(tmp_path):
    with Instance(tmp_path / "data", "--no-demo", "--no-worker").with_users() as instance:
        result = instance.run_command("serve", "--port", 0, "--no-worker", timeout=90)
        assert result.returncode == 1
        assert f"Another `structip serve` is using {instance.data_directory}" in result.stderr
        instance.stop(kill=True)
        instance.start()


def test_servers_share_data_directory_only_if_all_use_redis(run_serve, settings):
    settings.REDIS_URL = "redis://127.0.0.1:1/0"  # never connected to
    with server_lock(), server_lock():
        settings.REDIS_URL = ""
        assert "STRUCTIP_REDIS_URL" in run_serve("--port", "0").stderr


def test_non_loopback_host_requires_public_url(run_serve):
    result = run_serve("--host", "0.0.0.0")
    assert result.exit_code == 1
    assert "STRUCTIP_PUBLIC_URL" in result.stderr


def test_port_in_use_gives_error_message(run_serve):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert "Try another --port" in run_serve("--port", str(listener.getsockname()[1])).stderr


@pytest.mark.parametrize(
    ("path", "header", "value", "status"),
    [
        ("/api/cases/", "Content-Length", 11 * 2**20, 413),
        (f"/api/cases/{CASE_ID}/items/", "Content-Length", MAX_UPLOAD_BYTES + 1, 413),
        (f"/api/cases/{CASE_ID}/items/", "Content-Length", MAX_UPLOAD_BYTES, 401),
        ("/api/cases/", "Transfer-Encoding", "chunked", 411),
    ],
)
def test_large_request_is_rejected_before_body_is_read(server, path, header, value, status):
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        connection.request("POST", path, headers={header: value})
        assert connection.getresponse().status == status


def test_readiness_is_public_and_metrics_require_instance_admin(server):
    assert Client(server.url).get("/readyz").json() == {"failing": []}
    client = server.create_client("administrator")
    assert client.get("/metrics").status_code == 403


def test_metrics_count_requests_by_route(get_client, users):
    users["administrator"].is_superuser = True
    users["administrator"].save()
    client = get_client("administrator")
    client.get("/api/cases/?search=a-secret")
    text = client.get("/metrics").content.decode()
    assert 'structip_request_seconds_count{route="api/cases/",status="200"}' in text
    assert "a-secret" not in text


def test_logged_exception_omits_user_input():
    try:
        int("what someone typed")
    except ValueError:
        record = logging.makeLogRecord({"msg": "It failed", "exc_info": sys.exc_info()})
    line = JsonFormatter().format(record)
    assert json.loads(line)["error"] == "ValueError"
    assert "someone" not in line
