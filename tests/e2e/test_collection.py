"""A collection, from the upload to its results."""

import numpy as np
from playwright.sync_api import expect

from tests.e2e.checks import assert_accessible, assert_save_state, wait_until_saved
from tests.e2e.landmarks import to_file_payload
from tests.support.specimens import IMAGE_SIDE, make_specimen, make_specimen_file, make_tps_file


def add_files(page, files):
    page.locator("input[type=file]:not([webkitdirectory])").first.set_input_files(list(map(to_file_payload, files)))
    page.get_by_role("dialog").get_by_role("button", name="Add", exact=True).click()


def to_screen(page, position):
    """Return the page coordinates of `position` in the fitted view of a wide pane."""
    box = page.locator(".pair-pane canvas[data-loaded]").bounding_box()
    offset = (np.add(position, 0.5) - IMAGE_SIDE / 2) * (box["height"] - 16) / IMAGE_SIDE
    return (offset + np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])).tolist()


def test_first_specimen_is_landmarked_and_others_are_corrected(server, open_as):
    client = server.create_client("annotator")
    case = client.create_case("collection")
    page = open_as("annotator", f"/cases/{case}")
    add_files(page, map(make_specimen_file, range(2)))
    expect(page.get_by_text("Click to add landmark 1.")).to_be_visible(timeout=120_000)
    expect(page.get_by_role("link", name="No landmarks yet")).to_have_count(2)
    viewer = open_as("teammate", f"/cases/{case}")
    viewer.get_by_role("link", name="s1").click()

    page.context.set_offline(True)
    for position in make_specimen(0)[1]:
        page.mouse.click(*to_screen(page, position))
    page.keyboard.press("n")
    page.get_by_role("textbox", name="Name").fill("<b>tip")
    page.keyboard.press("Enter")
    expect(page.locator("[data-landmark=l8]")).to_contain_text("8 <b>tip")
    page.context.set_offline(False)
    assert_save_state(page, "Saved")
    page.get_by_role("button", name="Accept all").click()
    expect(viewer.locator("[data-landmark=l8]")).to_contain_text("8 <b>tip±")

    item, expected = viewer.url.rpartition("/")[2], make_specimen(1)[1]
    viewer.mouse.move(*to_screen(viewer, expected[4]))
    viewer.mouse.down()
    viewer.mouse.move(*to_screen(viewer, expected[4] + (0, 30)), steps=3)
    viewer.mouse.up()
    viewer.locator("[data-landmark=l2]").click()
    viewer.keyboard.press("x")
    expect(viewer.locator(".headline")).to_have_text("7 landmarks, 1 missing")
    wait_until_saved(viewer)
    landmarks = client.get_snapshot(item)["hypothesis"]["things"]
    np.testing.assert_allclose(landmarks["l5"]["at"], expected[4] + (0, 30), atol=3)
    assert_accessible(viewer)
    viewer.keyboard.press("Control+z")
    expect(viewer.locator(".headline")).to_have_text("8 landmarks")

    page.get_by_role("link", name="Results").click()
    add_files(page, [make_tps_file(range(2, 6)), *map(make_specimen_file, range(2, 6))])
    expect(page.get_by_text("5 of 6 specimens accepted")).to_be_visible(timeout=120_000)
    expect(page.get_by_role("row").nth(1)).to_contain_text("s1")
    assert_accessible(page)
    page.get_by_role("button", name="Export").click()
    with page.expect_download(timeout=120_000) as download:
        page.get_by_role("menuitem", name="Accepted specimens (TPS)").click()
    assert download.value.path().read_text().count("LM=8") == 5
