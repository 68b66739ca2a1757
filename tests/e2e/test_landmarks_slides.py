"""Whole slides and channels in the browser."""

from io import BytesIO

import numpy as np
import pytest
import tifffile
from playwright.sync_api import expect
from scipy.ndimage import map_coordinates

from structip_web.imaging import read_image
from tests.e2e.landmarks import PairPage
from tests.support.calibrated import make_multichannel_file
from tests.support.pairs import PairDriver, make_shifted_images
from tests.support.slides import make_slide_file


@pytest.fixture(scope="module")
def client(server):
    return server.create_client("annotator")


def compute_display_error(workspace, side, pixels):
    """Return the mean difference between the middle of the pane's red channel and the grey `pixels`."""
    workspace.wait_for_render()
    expect(workspace.get_pane(side)).to_have_attribute("aria-busy", "false")
    matrix = workspace.get_view_matrix(side)
    canvas = workspace.read_canvas(f".pair-pane[data-side={side}] > .pair-picture")
    rows, columns = np.mgrid[-60:60, -60:60].reshape(2, -1) + np.array(canvas.shape[:2])[:, None] // 2
    x, y = np.linalg.solve(matrix[:, :2], np.array([columns, rows]) + 0.5 - matrix[:, 2:])
    return np.abs(canvas[rows, columns, 0] - map_coordinates(pixels.astype(float), [y, x], order=1)).mean()


def test_slide_is_shown_at_full_resolution_and_exported(client, open_as):
    fixed = make_slide_file("fixed.svs")
    pair = PairDriver(client, moving=make_slide_file("moving.svs", degrees=7), fixed=fixed)
    page = open_as("annotator", pair.path)
    workspace = PairPage(page)
    page.mouse.move(*workspace.to_screen_point("fixed", (1700, 900)))
    while workspace.get_view_matrix("fixed")[0, 0] < 2:
        page.mouse.wheel(0, -300)
    assert compute_display_error(workspace, "fixed", tifffile.imread(BytesIO(fixed.data))[..., 0]) < 3

    workspace.press_keys("Shift+E")
    page.get_by_label("What").select_option("warped")
    download = workspace.download_file("Save")
    assert download.suggested_filename == "moving to fixed warped.ome.tif"
    assert tifffile.imread(download.path(), level=1).shape == (1300, 1300, 3)


def test_changed_channel_is_matched_and_displayed(client, open_as):
    files = make_shifted_images()
    signal, blank = read_image(files["moving"]), np.full((320, 400), 90, np.uint8)
    files["moving"] = make_multichannel_file("a.ome.tif", {"DAPI": blank, "CD3": signal})
    page = open_as("annotator", PairDriver(client, **files).path)
    workspace = PairPage(page)
    assert compute_display_error(workspace, "moving", blank) < 3
    workspace.press_keys("Shift+S")
    expect(page.get_by_label("Fixed channel")).to_be_hidden()
    page.get_by_label("Moving channel").select_option("CD3")
    workspace.get_button("Solve again").click()
    workspace.wait_for_action()
    expect(workspace.get_button("Overlay")).to_be_enabled()
    assert compute_display_error(workspace, "moving", signal) < 3
