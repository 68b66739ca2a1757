"""Both jobs from upload to a corrected result, with the shipped models, a real worker and a colleague watching."""

import pytest
from playwright.sync_api import expect

from structip_web.imaging import Source, encode_image
from structip_web.karyotype.synthetic import draw_spread
from structip_web.matching.images.synthetic import demo_pair
from tests.e2e.cells import assert_answer, get_tile
from tests.e2e.checks import wait_for_revision
from tests.e2e.karyogram import CellPage, get_centre
from tests.e2e.landmarks import PairPage, to_file_payload
from tests.support.instance import Instance, wait_until


def open_case_as_two_users(open_as, server, task):
    path = f"/cases/{server.create_client('annotator').create_case(task)}"
    author, viewer = open_as("annotator", path), open_as("teammate", path)
    expect(viewer.get_by_role("img", name="Annotator")).to_be_visible()
    return author, viewer


def upload_images(page, **images):
    files = [to_file_payload(Source(f"{name}.png", encode_image(image, "png"))) for name, image in images.items()]
    page.locator("input[type=file]").set_input_files(files)


def test_karyotyping_from_upload_to_correction(open_as, server):
    author, viewer = open_case_as_two_users(open_as, server, "karyotype")
    upload_images(author, spread=draw_spread().image)
    wait_for_revision(viewer, 1)
    expect(viewer.locator(".headline")).to_have_text("46,XY")

    workspace = CellPage(author, None)
    chromosome_id = author.locator(".cell-tile[data-answer='7']").first.get_attribute("data-id")
    with workspace.expect_action():
        workspace.drag(get_centre(get_tile(author, chromosome_id)), get_centre(workspace.get_slot("8")))
    assert_answer(viewer, chromosome_id, "8")
    workspace.act_by_keys("Control+z")
    assert_answer(viewer, chromosome_id, "7")
    workspace.act_by_keys("Control+y")
    viewer.reload()
    assert_answer(viewer, chromosome_id, "8")
    viewer.get_by_role("button", name="History").click()
    expect(viewer.locator(".history p")).to_contain_text(
        ["Annotator redid", "Annotator undid", "Annotator", "proposed"]
    )


def test_matching_from_upload_to_acceptance(open_as, server):
    author, viewer = open_case_as_two_users(open_as, server, "matching")
    moving, fixed, _ = demo_pair()
    upload_images(author, moving=moving, fixed=fixed)
    author.get_by_role("button", name="Match").click()
    author_page, viewer_page = PairPage(author), PairPage(viewer)
    expect(viewer_page.get_button("Overlay")).to_be_enabled()

    point = author.locator("tr[data-point^=m]").first.get_attribute("data-point")
    author_page.get_row(point).click()
    author_page.get_button("No partner").click()
    author_page.wait_for_action()
    viewer_page.wait_for_action()
    author_page.get_button("Accept all").click()
    expect(viewer.locator(".item .badge.good")).to_have_text("Accepted")


@pytest.mark.slow
def test_first_start_adds_demo_cases(tmp_path):
    instance = Instance(tmp_path / "data", "--demo").with_users()
    with instance:
        client = instance.create_client("annotator")
        cases = client.get("/api/cases/").json()["results"]
        assert sorted((case["task"], case["synthetic"]) for case in cases) == [("karyotype", True)] * 2 + [
            ("matching", True)
        ]

        def get_analysed_items():
            items = [item for case in cases for item in client.get(f"/api/cases/{case['id']}/").json()["items"]]
            return all(item["status"] != "waiting" for item in items) and items

        headlines = [item["summary"]["headline"] for item in wait_until(get_analysed_items)]
        assert headlines.count("47,XY,+21") == 3
        assert len(headlines) == 8
    with instance:
        assert len(client.get("/api/cases/").json()["results"]) == 3
