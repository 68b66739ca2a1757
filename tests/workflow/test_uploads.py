from uuid import uuid4

import pytest

from structip_web.cases.models import File
from structip_web.imaging import Source, encode_image
from structip_web.workflow import cases
from tests.support.cells import make_bar_cell
from tests.support.samples import make_point_files

pytestmark = pytest.mark.django_db(transaction=True)


def build_spread_file(name, seed=0):
    image = make_bar_cell(seed=seed).image.repeat(2, 0).repeat(2, 1)
    return Source(name, encode_image(image, "tiff" if name.endswith("tif") else "png"))


@pytest.fixture
def client(get_client, monkeypatch):
    monkeypatch.setattr("structip_web.interaction.jobs.run_analysis", lambda item: None)
    return get_client("annotator")


def get_item_names(result):
    return [item["name"] for item in result["items"]]


def test_unreadable_files_are_reported_and_others_are_added(client):
    files = [
        build_spread_file("first.png"),
        Source("cut.png", build_spread_file("", 1).data[:900]),
        Source("空.png", b""),
        build_spread_file("B.PNG", 2),
    ]
    result = client.send_files(client.create_case(), cell=files).json()
    assert sorted(get_item_names(result)) == ["B.PNG", "first.png"]
    assert [problem.split()[0] for problem in result["problems"]] == ["cut.png", "空.png"]


def test_duplicate_pixels_in_another_format_are_rejected(client):
    case = client.create_case()
    client.send_files(case, cell=build_spread_file("one.png"))
    result = client.send_files(case, cell=build_spread_file("copy.tif")).json()
    assert get_item_names(result) == []
    assert "copy.tif: the same as one.png" in result["problems"][0]
    assert File.objects.count() == 1


def test_upload_is_idempotent(client):
    case = client.create_case()
    fields = {"id": uuid4()}
    files = [build_spread_file("one.png"), build_spread_file("two.png", 1)]
    first, second = (client.send_files(case, fields, cell=files).json() for _ in range(2))
    assert first == second
    assert len(client.get(f"/api/cases/{case}/").json()["items"]) == 2


def test_uploaded_bytes_are_stored_unchanged(client):
    file = build_spread_file("one.tif")
    client.send_files(client.create_case(), cell=file)
    assert File.objects.get().read() == file


def test_upload_beyond_item_limit_is_rejected(client, monkeypatch):
    monkeypatch.setattr(cases, "MAX_ITEMS_PER_CASE", 1)
    result = client.send_files(
        client.create_case(), cell=[build_spread_file("one.png"), build_spread_file("two.png", 1)]
    ).json()
    assert result["problems"] == ["two.png: a case holds at most 1 items."]


def test_roles_of_another_task_are_rejected(client):
    response = client.send_files(client.create_case(), **make_point_files())
    assert (response.status_code, response.json()["detail"]) == (400, "Send files as cell, not as fixed, moving.")
