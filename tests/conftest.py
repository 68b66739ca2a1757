import os

import pytest
from asgiref.sync import async_to_sync
from django.core.cache import cache
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test import Client, TestCase
from hypothesis import settings

from structip_web.server.throttle import PerUserThrottle
from tests.support.instance import ApiMixin, Instance
from tests.support.users import create_users

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(config, items):
    if connection.vendor != "sqlite":
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("sqlite")])
        items[:] = [item for item in items if not item.get_closest_marker("sqlite")]
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.e2e)
        # Of the tests that use the database, the quick tier keeps those of the shared loop.
        uses_database = {"django_db_setup", "db", "transactional_db"} & set(item.fixturenames)
        if {"browser", "server"} & set(item.fixturenames) or (uses_database and item.path.parent.name != "interaction"):
            item.add_marker(pytest.mark.slow)


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session):
    if os.environ.get("CI") and session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped"):
        print("\nCI allows no skipped test.")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def read_body(response):
    """Return the body of `response`, streamed or not."""

    async def read_chunks():
        return b"".join([part async for part in response])

    return async_to_sync(read_chunks)() if response.streaming else response.content


class LocalClient(ApiMixin, Client):
    """Calls Django in this process. Uploads are analysed at once."""

    def post_json(self, path, body=None):
        return self.post(path, body or {}, content_type="application/json")

    def act(self, *arguments, **options):
        with TestCase.captureOnCommitCallbacks(execute=True):  # a test's own transaction never commits
            return super().act(*arguments, **options)

    def send_files(self, case, fields=None, **sources):
        """Upload `sources`, a Source or a list of them for each role, and analyse the new items."""
        from structip_web.interaction import item_queue, jobs

        groups = {role: group if isinstance(group, list) else [group] for role, group in sources.items()}
        files = {role: [SimpleUploadedFile(s.name, s.data) for s in group] for role, group in groups.items()}
        response = self.post(f"/api/cases/{case}/items/", {**files, **(fields or {})})
        for item in item_queue.get_unclaimed_items():
            jobs.run_analysis(item)
        return response

    def upload(self, case, **sources):
        result = self.send_files(case, **sources).json()
        assert result.get("items"), result
        return result["items"][0]["id"]


@pytest.fixture
def users(db):
    cache.clear()
    PerUserThrottle.reset_counts()
    return create_users()


@pytest.fixture
def get_client(users):
    """Return a client signed in as one of the test users, or an anonymous client for "nobody"."""

    def sign_in(username):
        client = LocalClient()
        if username != "nobody":
            client.force_login(users[username])
        return client

    return sign_in


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One running instance with the test users. Tests share it, so each creates its own case and removes no user."""
    with Instance(tmp_path_factory.mktemp("server") / "data").with_users() as instance:
        yield instance
