"""Backups in each earlier format restore completely. `make_fixture.py` wrote these files; never regenerate them."""

from functools import reduce
from pathlib import Path

import pytest

from structip_web.interaction.merge_patch import apply_patch
from tests.support.instance import Instance


@pytest.mark.slow
def test_format_1_restores_completely(tmp_path):
    instance = Instance(tmp_path / "data", "--no-demo", "--no-worker")
    assert instance.run_command("restore", Path(__file__).with_name("format-1.zip")).stderr == ""
    assert instance.run_command("verify").returncode == 0
    with instance:
        client = instance.create_client("annotator")
        cases = [client.get(f"/api/cases/{row['id']}/").json() for row in client.get("/api/cases/").json()["results"]]
        assert sorted((case["task"], case["status"]) for case in cases) == [
            (task, status) for task in ("karyotype", "matching") for status in ("in_progress", "signed")
        ]
        for case in cases:
            item = case["items"][0]["id"]
            patches = [event["patch"] for event in client.get(f"/api/items/{item}/events/").json()]
            assert reduce(apply_patch, patches, {}) == client.get_snapshot(item)["hypothesis"]
            assert [comment["text"] for comment in client.get(f"/api/items/{item}/comments/").json()] == ["Проверено?"]
            if case["task"] == "karyotype":
                assert client.get(f"/api/items/{item}/pictures/cell.webp").content.startswith(b"RIFF")
            if case["status"] == "signed":
                assert client.get(f"/api/cases/{case['id']}/versions/1/report/").is_success
            else:  # the stored evidence and feedback still solve
                assert client.act(item, {"type": "undo"}).json()["changes"]
