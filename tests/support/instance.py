"""A real `structip serve`, in processes of its own, and HTTP clients for it."""

import os
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from functools import cache
from pathlib import Path
from uuid import uuid4

import httpx

from tests.support.users import PASSWORD

ROOT = Path(__file__).resolve().parents[2]
CREATE_USERS = "from tests.support.users import create_users; create_users()"


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=90):
    """Poll `condition()` and return its first truthy value. Fail after `seconds`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.1)
    return value


def assert_success(response):
    assert response.status_code in (200, 201), response.content
    return response.json()


class Instance:
    """A server process. Keyword arguments are settings, without their STRUCTIP_ prefix."""

    def __init__(self, data_directory, *arguments, **settings):
        self.data_directory, self.port = Path(data_directory), find_free_port()
        self.arguments = arguments or ("--no-demo",)
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("STRUCTIP_", "DJANGO_"))}
        self.env |= {f"STRUCTIP_{name}": str(value) for name, value in {"DATA_DIR": data_directory, **settings}.items()}
        self.env |= {"DJANGO_SETTINGS_MODULE": "tests.support.server_settings", "PYTHONPATH": str(ROOT)}
        self.data_directory.mkdir(parents=True, exist_ok=True)
        self.log_path = self.data_directory.with_name(f"{self.data_directory.name}-{self.port}.log")
        self.process = None

    def run_command(self, *arguments, **options):
        command = [sys.executable, "-m", "structip_web", *map(str, arguments)]
        return subprocess.run(command, env=self.env, capture_output=True, text=True, **options)

    def run_python(self, code):
        preamble = "from structip_web.server.startup import start_django; start_django(migrate=True)\n"
        return subprocess.check_output([sys.executable, "-c", preamble + code], env=self.env, cwd=ROOT, text=True)

    def with_users(self):
        database_path = self.data_directory / "structip.sqlite3"
        if self.env.get("STRUCTIP_DATABASE_URL") or database_path.exists():
            self.run_python(CREATE_USERS)
        else:
            database_path.write_bytes(build_template_database())
        return self

    def start(self):
        command = [sys.executable, "-m", "structip_web", "serve", "--port", str(self.port), *self.arguments]
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen(command, env=self.env, stdout=log, stderr=log)
        try:
            wait_until(self._is_ready)
        except BaseException:
            self.stop(kill=True)
            raise
        return self

    def _is_ready(self):
        assert self.process.poll() is None, self.log_path.read_text()
        try:
            return httpx.get(f"{self.url}/healthz", trust_env=False).is_success
        except httpx.TransportError:
            return False

    def stop(self, *, kill=False):
        (self.process.kill if kill else self.process.terminate)()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.stop()

    def connect_to_database(self):
        """Return a context manager for a connection to the SQLite database."""
        return closing(sqlite3.connect(self.data_directory / "structip.sqlite3", timeout=90))

    def create_client(self, username):
        return Client(self.url).sign_in(username)


@cache
def build_template_database():
    """Return a migrated SQLite database with the test users. Copying it is much quicker than migrating."""
    with tempfile.TemporaryDirectory() as directory:
        instance = Instance(Path(directory, "data"))
        instance.run_python(CREATE_USERS)
        with instance.connect_to_database() as database:
            return database.serialize()


class ApiMixin:
    """Shorthands for a client that has `get` and `post_json`."""

    def create_case(self, task="karyotype", name="A case", **details):
        clinic = assert_success(self.get("/api/me/"))["clinics"][0]["id"]
        response = self.post_json("/api/cases/", {"task": task, "name": name, "clinic": clinic, **details})
        return assert_success(response)["id"]

    def get_snapshot(self, item):
        return self.get(f"/api/items/{item}/snapshot/").json()

    def act(self, item, action, *, revision=None, id=None):
        revision = self.get_snapshot(item)["revision"] if revision is None else revision
        body = {"id": str(id or uuid4()), "revision": revision, "action": action}
        return self.post_json(f"/api/items/{item}/actions/", body)

    def accept(self, item):
        seen = {name: entity["answer"] for name, entity in self.get_snapshot(item)["hypothesis"]["things"].items()}
        return self.act(item, {"type": "accept", "seen": seen})


class Client(ApiMixin, httpx.Client):
    def __init__(self, url, **options):
        super().__init__(base_url=url, timeout=90, trust_env=False, **options)

    def sign_in(self, username, password=PASSWORD):
        self.get("/accounts/login/")
        form = {"login": username, "password": password, "csrfmiddlewaretoken": self.cookies["structip_csrf"]}
        assert self.post("/accounts/login/", data=form).is_redirect
        self.headers["X-CSRFToken"] = self.cookies["structip_csrf"]
        return self

    def post_json(self, path, body):
        return self.post(path, json=body)

    def upload(self, case, **sources):
        """Upload a Source for each role, and return the item's id once it has been analysed."""
        files = {role: (source.name, source.data) for role, source in sources.items()}
        result = assert_success(self.post(f"/api/cases/{case}/items/", files=files))
        assert result["items"], result
        item = result["items"][0]["id"]
        wait_until(lambda: self.get_snapshot(item)["revision"])
        return item
