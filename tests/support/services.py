"""Real PostgreSQL, Redis, SeaweedFS and nginx, on loopback, each in a temporary directory.

`python -m tests.support.services COMMAND...` runs a command with the tests' database on PostgreSQL.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import boto3
import psycopg
import pytest
from botocore.exceptions import BotoCoreError, ClientError

from tests.support.instance import ROOT, find_free_port, wait_until

SEARCH_PATH = os.pathsep.join([os.environ["PATH"], "/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))])
BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")  # the first is the lightest


def find_program(*names):
    """Return the path of the first of `names` that is installed, or skip the test."""
    paths = (shutil.which(name, path=SEARCH_PATH) for name in names)
    return next(filter(None, paths), None) or pytest.skip(f"{names[0]} is not installed")


class Service:
    user = None
    stop_signal = signal.SIGKILL

    def __enter__(self):
        self.directory, self.port = Path(tempfile.mkdtemp(prefix="structip-service-")), find_free_port()
        if self.user:
            shutil.chown(self.directory, self.user)
        self.command = list(map(str, self.build_command()))
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.directory)

    def start(self):
        log = self.directory / "output.log"
        with log.open("a") as output:
            self.process = subprocess.Popen(
                self.command, cwd=self.directory, user=self.user, stdout=output, stderr=output
            )
        wait_until(lambda: self.process.poll() is not None or self.is_ready())
        assert self.process.poll() is None, log.read_text()

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()

    @contextmanager
    def stall(self):
        """Suspend the service while the block runs. Connections to it succeed, and receive no response."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def is_ready(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class PostgreSQL(Service):
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    stop_signal = signal.SIGQUIT  # as in a crash: no checkpoint, and clients are not notified

    def build_command(self):
        init = [find_program("initdb"), "--pgdata=data", "-Ustructip", "-Atrust", "-EUTF8", "--locale=C.UTF-8", "-N"]
        subprocess.run(init, cwd=self.directory, user=self.user, check=True, capture_output=True)
        self.url = f"postgres://structip@127.0.0.1:{self.port}/postgres"
        return [find_program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", self.port, "-k", self.directory]

    def is_ready(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url):
            return True

    def create_database(self):
        name = f"test_{uuid4().hex}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url.removesuffix("postgres") + name


class Redis(Service):
    def build_command(self):
        self.url = f"redis://127.0.0.1:{self.port}/0"
        return [find_program("redis-server"), "--bind", "127.0.0.1", "--port", self.port, "--save", ""]


class SeaweedFS(Service):
    KEY, SECRET, BUCKET = "tests", "a/secret+for/tests", "structip"

    def build_command(self):
        self.endpoint = f"http://127.0.0.1:{self.port}"
        self.url = f"s3://{self.KEY}:{self.SECRET}@{self.BUCKET}/files?endpoint_url={self.endpoint}"
        self.s3 = boto3.client(
            "s3", endpoint_url=self.endpoint, aws_access_key_id=self.KEY, aws_secret_access_key=self.SECRET
        )
        keys = [{"accessKey": self.KEY, "secretKey": self.SECRET}]
        identities = [{"name": self.KEY, "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}]
        (self.directory / "s3.json").write_text(json.dumps({"identities": identities}))
        ports = [
            f"-{part}.port{kind}={find_free_port()}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")
        ]
        ports += [f"-s3.port={self.port}", f"-s3.port.grpc={find_free_port()}", "-s3.port.iceberg=0"]
        local = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=64"]
        return [find_program("weed"), "server", "-dir=.", "-s3", "-s3.config=s3.json", *local, *ports]

    def is_ready(self):
        with suppress(BotoCoreError, ClientError):
            return super().is_ready() and self.s3.create_bucket(Bucket=self.BUCKET)


class Nginx(Service):
    """The example in deploy/, with its addresses and certificate replaced. `extra` goes into its location block."""

    stop_signal = signal.SIGTERM

    def __init__(self, upstream_port, extra=""):
        self.upstream_port, self.extra = upstream_port, extra

    def build_command(self):
        certificate_arguments = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
        files = ["-keyout", "privkey.pem", "-out", "fullchain.pem"]
        subprocess.run(
            [find_program("openssl"), *certificate_arguments, *files],
            cwd=self.directory,
            check=True,
            capture_output=True,
        )
        site = (ROOT / "deploy/nginx.conf").read_text().replace("/etc/ssl/structip", str(self.directory))
        site = site.replace("listen 443", f"listen 127.0.0.1:{self.port}").replace(":8000", f":{self.upstream_port}")
        site = site.replace("proxy_pass", f"{self.extra} proxy_pass")
        temp_paths = "".join(
            f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        main = "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}"
        (self.directory / "nginx.conf").write_text(f"{main}\nhttp {{ {temp_paths}\n{site} }}")
        self.url = f"https://localhost:{self.port}/lab"
        return [find_program("nginx"), "-p", self.directory, "-c", "nginx.conf", "-e", "stderr"]


if __name__ == "__main__":
    with PostgreSQL() as database:
        sys.exit(subprocess.call(sys.argv[1:], env={**os.environ, "STRUCTIP_TEST_DATABASE_URL": database.url}))
