from pathlib import Path

import pytest
from click.testing import CliRunner

from structip_web.cli import main
from tests.server.editing import edit_continuously
from tests.support.instance import Instance
from tests.support.samples import build_set_action, make_point_files

STORED_BACKUP_PATH = Path(__file__).with_name("format-1.zip")


@pytest.fixture(scope="module")
def backup(server, tmp_path_factory):
    """A backup made during editing, as (path, case, item, API responses) for a case that was not being edited."""
    client, path = server.create_client("annotator"), tmp_path_factory.mktemp("backup") / "instance.zip"
    case = client.create_case("matching", name="Проба 24-0117")
    item = client.upload(case, **make_point_files())
    client.act(item, build_set_action("m1", "none"))
    with edit_continuously(client, client.upload(client.create_case("matching"), **make_point_files())):
        assert server.run_command("backup", path).returncode == 0
    api_paths = [f"/api/cases/{case}/", f"/api/cases/{case}/history/", f"/api/items/{item}/snapshot/"]
    return path, case, item, {api_path: client.get(api_path).json() for api_path in api_paths}


@pytest.fixture
def run_failing_command(db, monkeypatch):
    """Run a command in this process, assert that it fails, and return its output."""
    for name in ("backup", "restore"):
        monkeypatch.setattr(f"structip_web.commands.{name}.start_django", lambda: None)  # pytest has started it

    def run_command(name, path):
        result = CliRunner().invoke(main, [name, str(path)], catch_exceptions=False)
        assert result.exit_code == 1, result.output
        return result.stderr

    return run_command


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_backup_restores_to_either_database(server, backup, database, request, tmp_path):
    path, case, item, expected_responses = backup
    database_url = request.getfixturevalue("postgresql").create_database() if database == "postgresql" else ""
    restored_instance = Instance(tmp_path / "data", DATABASE_URL=database_url)
    restored_instance.env = server.env | restored_instance.env  # for the test users' password hasher
    assert restored_instance.run_command("restore", path).stderr == ""
    assert restored_instance.run_command("verify").returncode == 0
    files = [
        {file.name: file.read_bytes() for file in (instance.data_directory / "files" / case).iterdir()}
        for instance in (server, restored_instance)
    ]
    assert files[0] == files[1] != {}
    with restored_instance:
        client = restored_instance.create_client("annotator")
        assert {api_path: client.get(api_path).json() for api_path in expected_responses} == expected_responses
        assert client.act(item, {"type": "undo"}).json()["revision"] == 3
        assert client.upload(case, **make_point_files(seed=1))


def test_backup_is_readable_only_by_owner(backup):
    assert backup[0].stat().st_mode & 0o077 == 0


def test_existing_file_and_instance_are_not_overwritten(users, tmp_path, run_failing_command):
    (tmp_path / "existing.zip").touch()
    assert "exists already" in run_failing_command("backup", tmp_path / "existing.zip")
    assert "has people or cases" in run_failing_command("restore", STORED_BACKUP_PATH)


def test_truncated_backup_is_rejected(tmp_path, run_failing_command):
    (tmp_path / "truncated.zip").write_bytes(STORED_BACKUP_PATH.read_bytes()[:-200])
    assert "damaged" in run_failing_command("restore", tmp_path / "truncated.zip")
