"""A series of sections, from the upload to the case's results."""

import numpy as np
from playwright.sync_api import expect

from tests.e2e.checks import assert_accessible
from tests.e2e.landmarks import to_file_payload
from tests.support.pairs import make_image_file, make_texture

READ_PIXELS_SCRIPT = """canvas => [
    ...canvas.getContext('2d').getImageData(canvas.width / 2 - 100, canvas.height / 2, 200, 1).data
]"""


def test_series_is_uploaded_aligned_and_exported(server, open_as):
    case, scene = server.create_client("annotator").create_case("matching"), make_texture(340, 340)
    files = [make_image_file(f"s{index}.png", scene[15 * index :, 10 * index :][:300, :300]) for index in range(3)]
    page = open_as("annotator", f"/cases/{case}")
    page.locator("input[type=file]:not([webkitdirectory])").first.set_input_files(list(map(to_file_payload, files)))
    page.get_by_label("Serial sections").check()
    page.get_by_text("Pixel sizes and channels").click()
    page.get_by_label("Fixed pixel size").fill("0.5")
    assert_accessible(page)
    page.get_by_role("button", name="Match", exact=True).click()
    page.wait_for_url("**/items/*")
    page.get_by_role("link", name="Results").click()
    expect(page.get_by_text("2 of 2 pairs aligned")).to_be_visible(timeout=180_000)
    expect(page.get_by_role("row").filter(has_text="s0 to s1")).to_contain_text("µm")

    canvas, rows = page.locator(".pair-series canvas"), []
    for index in range(3):
        expect(page.locator(".pair-series strong")).to_have_text(f"s{index}.png")
        expect(canvas).to_have_attribute("data-drawn", f"s{index}.png")
        rows.append(canvas.evaluate(READ_PIXELS_SCRIPT)[::4])
        page.keyboard.press("j")
    expect(page.get_by_text("not yet corrected for drift")).to_have_count(0, timeout=120_000)
    assert np.corrcoef(rows).min() > 0.98
    scale = (canvas.bounding_box()["height"] - 16) / 300  # The whole reference, which is the last file, is in view.
    expected_row = np.interp(169.5 + (np.arange(200) - 99.5) / scale, np.arange(340), scene[179:181].mean(axis=0))
    assert np.corrcoef(rows[2], expected_row)[0, 1] > 0.9
    assert_accessible(page)
    page.get_by_role("button", name="Export").click()
    with page.expect_download(timeout=120_000) as download:
        page.get_by_role("menuitem", name="All paired points").click()
    assert download.value.path().read_text().startswith("pair,name,moving_x")
    weakest_name = page.locator(".pair-results .notice strong").inner_text()
    page.get_by_role("link", name="Check this pair").click()
    expect(page.get_by_role("region", name=weakest_name)).to_be_visible()
