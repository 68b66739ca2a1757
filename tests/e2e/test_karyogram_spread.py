"""Each of the spread's tools, on the segmentation errors of `make_missegmented_cell`, and uploads."""

import numpy as np
import pytest
from playwright.sync_api import expect

from structip_web.imaging import encode_image
from tests.e2e.checks import assert_accessible
from tests.e2e.karyogram import make_cell_fixture
from tests.support.cells import make_bar_cell

open_cell = make_cell_fixture("make_missegmented_cell()", 4)

VIEW_BOUNDS = np.array([(6, -4), (394, 454)])  # the axes, and a chromosome's width around them
COUNT_HINT_HEIGHT_PX = 52
EXPECTED_BOXES = [
    [33, 320, 47, 380],
    [33, 380, 47, 440],
    [110, 373, 190, 387],
    [143, 340, 157, 420],
    [243, 340, 257, 420],
    [323, 345, 337, 415],
]


def to_screen_points(workspace, *points, bottom_inset=0):
    """Convert image `points` to screen coordinates, assuming that the whole spread is in view."""
    box = workspace.page.locator(".cell-stage canvas").bounding_box()
    size = np.array([box["width"], box["height"] - bottom_inset])
    scale = min((size - 16) / np.ptp(VIEW_BOUNDS, axis=0))
    return ((points - VIEW_BOUNDS.mean(0)) * scale + size / 2 + (box["x"], box["y"])).tolist()


def assert_outlines_corrected(workspace):
    boxes = sorted(workspace.cell.user_created_boxes.values(), key=lambda box: 4 * box[0] + box[1])
    assert boxes == [pytest.approx(box, abs=10) for box in EXPECTED_BOXES]
    expect(workspace.page.get_by_role("button", name="unexplained")).to_have_count(0)


def measure_length(workspace, key):
    return np.ptp(workspace.cell[key]["outline"], axis=0)[1]


def test_outline_tools_by_pointer(open_cell):
    workspace = open_cell()
    page, mouse = workspace.page, workspace.page.mouse
    workspace.get_button("Enlarge the spread").click()
    mouse.move(*to_screen_points(workspace, (60, 150))[0])
    expect(workspace.get_tile("c12")).to_have_attribute("data-lit", "true")

    def draw_stroke(tool, *stroke):
        workspace.press_keys("Escape Escape")
        workspace.get_button(tool).click()
        with workspace.expect_action():
            workspace.drag(*to_screen_points(workspace, *stroke))

    draw_stroke("Split a cluster", (25, 380), (55, 380))
    draw_stroke("Separate a crossing", (150, 341), (150, 419))
    draw_stroke("Add a chromosome", (330, 380), (330, 380))
    (added,) = (key for key, box in workspace.cell.user_created_boxes.items() if box[0] > 300)
    expect(workspace.get_tile(added)).to_have_attribute("aria-pressed", "true")
    mouse.click(*to_screen_points(workspace, (250, 360))[0])
    workspace.get_button("Join with another").click()
    with workspace.expect_action():
        mouse.click(*to_screen_points(workspace, (250, 400))[0])
    assert_outlines_corrected(workspace)

    draw_stroke("Erase from the mask", (5, 87), (35, 87))
    erased_length = measure_length(workspace, "c1")
    draw_stroke("Paint the mask", (20, 70), (20, 90))
    assert erased_length < 76 < measure_length(workspace, "c1")
    draw_stroke("Redraw a wrong outline", (60, 11), (60, 88))
    expect(workspace.get_tile("c2")).to_have_count(0)
    assert_accessible(page)


def test_outline_tools_by_keyboard(open_cell):
    """The crosshair starts at the centromere, and steps by 14 pixels with Shift."""
    workspace = open_cell()
    left, right, up, down = (f"Shift+Arrow{direction} " for direction in ("Left", "Right", "Up", "Down"))

    def focus_tile(key):
        workspace.get_tile(key).focus()

    focus_tile("c31")
    workspace.act_by_keys(f"k {down} ArrowDown ArrowDown {left} Space {right * 2} Enter")
    focus_tile("c32")
    workspace.act_by_keys(f"p {up * 2} Space {down * 6} Enter")
    focus_tile("c33")
    workspace.press_keys("j")
    focus_tile("c34")
    workspace.act_by_keys("Enter")
    workspace.act_by_keys("u d Enter")
    assert_outlines_corrected(workspace)

    focus_tile("c1")
    workspace.act_by_keys(f"Shift+Q {down * 4} ) ) ) ) ) Enter")
    erased_length = measure_length(workspace, "c1")
    workspace.act_by_keys(f"q ( ( ( ( Space {down * 4} Enter")
    assert erased_length < 76 < measure_length(workspace, "c1")
    focus_tile("c2")
    workspace.act_by_keys(f"Shift+D {up * 2} Space {down * 6} Enter")
    assert next(iter(workspace.cell.user_created_boxes.values())) == pytest.approx([53, 10, 67, 89], abs=10)


def test_stroke_by_touch(open_cell):
    workspace = open_cell(has_touch=True, is_mobile=True, viewport={"width": 1180, "height": 820})
    workspace.get_button("Add a chromosome").tap()
    with workspace.expect_action():
        workspace.swipe(*to_screen_points(workspace, (330, 346), (330, 414)))
    assert list(workspace.cell.user_created_boxes.values()) == [pytest.approx(EXPECTED_BOXES[-1], abs=10)]


def test_upload_groups_spreads_and_cutout_directories(server, open_as, tmp_path):
    page = open_as("annotator", f"/cases/{server.create_client('annotator').create_case()}")
    images = [make_bar_cell(seed=seed).image for seed in range(3)]
    files = {f"spreads/{index}.png": encode_image(image, "png") for index, image in enumerate(images)}
    files |= {
        f"slide 4/{index}.png": encode_image(images[0][:100, 40 * index : 40 * index + 40], "png")
        for index in range(10)
    }
    for name, data in {**files, "slide 4/Thumbs.db": b"junk", "slide 4/__MACOSX/0.png": b"junk"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
    for button, paths, last_name in [
        ("Choose files", sorted(tmp_path.glob("spreads/*")), "2.png"),
        ("Add a folder", tmp_path / "slide 4", "slide 4"),
    ]:
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name=button).click()
        chooser.value.set_files(paths)
        expect(page.locator(".item-list").get_by_role("link", name=last_name)).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.locator(".item-list").get_by_role("link")).to_have_count(4)
    page.locator(".item-list").get_by_role("link", name="slide 4").click()
    expect(page.locator(".cell-tile")).to_have_count(10, timeout=120_000)
    expect(page.get_by_role("group", name="Karyogram")).to_be_focused()


def test_count_by_clicking_and_refused_region(open_cell):
    workspace = open_cell()
    page = workspace.page
    workspace.press_keys("w Shift+N")
    for point in [(20, 50), (60, 50), (100, 50), (60, 50)]:
        with workspace.expect_action():
            page.mouse.click(*to_screen_points(workspace, point, bottom_inset=COUNT_HINT_HEIGHT_PX)[0])
    assert workspace.cell.hypothesis["count_marks"] == [pytest.approx(point, abs=2) for point in ([20, 50], [100, 50])]
    assert page.locator(".cell-stage-foot").bounding_box()["height"] <= COUNT_HINT_HEIGHT_PX
    workspace.press_keys("Escape")
    outline_count = sum(entity["answer"] != "discarded" for entity in workspace.cell.hypothesis["things"].values())
    expect(page.get_by_text(f"Counted 2, outlined {outline_count}")).to_be_visible()
    assert_accessible(page)
    workspace.act_by_button("Clear the count")

    workspace.press_keys("Shift+G Space" + " Shift+ArrowRight Shift+ArrowDown" * 3 + " Enter")
    expect(page.get_by_text("No cell was found in this region")).to_be_visible(timeout=60_000)
