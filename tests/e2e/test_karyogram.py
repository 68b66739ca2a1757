"""Classification, the review modes, and the close-up. The spread's tools are in test_karyogram_spread.py."""

import re

import pytest
from playwright.sync_api import expect

from tests.e2e.checks import assert_accessible, assert_save_state, wait_until_saved
from tests.e2e.karyogram import CellPage, get_centre, make_cell_fixture
from tests.support.cells import FIRST_8_ID, SECOND_7_ID

open_cell = make_cell_fixture("make_bar_cell(AMBIGUOUS_PREDICTIONS)", 14)


@pytest.fixture
def workspace(open_cell):
    return open_cell()


def test_drag_is_solved_and_pushed_to_viewer(workspace, open_as):
    viewer = CellPage(open_as("teammate", workspace.path), workspace.cell)
    with workspace.expect_action():
        workspace.drag(get_centre(workspace.get_tile(SECOND_7_ID)), get_centre(workspace.get_slot("8")))
    assert workspace.cell.locked_ids == {SECOND_7_ID}
    viewer.assert_answers({SECOND_7_ID: "8", FIRST_8_ID: "7"})
    expect(viewer.page.locator("[data-by=solver]")).to_contain_text("8 → 7")
    expect(viewer.get_tile(SECOND_7_ID)).to_have_accessible_name(re.compile("Locked.*held by Annotator"))
    assert_accessible(viewer.page)

    with workspace.expect_action():
        workspace.page.keyboard.down("Shift")
        workspace.drag(get_centre(workspace.get_tile("c1")), get_centre(workspace.get_tile("c3")))
        workspace.page.keyboard.up("Shift")
    viewer.assert_answers({"c1": "2", "c3": "1"})
    expect(viewer.page.locator("[data-by=solver]")).to_contain_text("8 → 7")
    assert_accessible(workspace.page)


def test_touch_drag_is_displayed_before_response(open_cell):
    workspace = open_cell(has_touch=True, is_mobile=True, viewport={"width": 820, "height": 1180})
    workspace.page.route("**/actions/", lambda route: route.abort())
    workspace.swipe(get_centre(workspace.get_tile("c1")), get_centre(workspace.get_slot("mar")))
    workspace.assert_answers({"c1": "mar"})
    expect(workspace.page.get_by_text("Before your waiting changes")).to_be_visible()
    assert workspace.cell["c1"]["answer"] == "1"
    with workspace.expect_action():
        workspace.page.unroute("**/actions/")
    assert workspace.cell["c1"]["answer"] == "mar"
    workspace.get_button("History").tap()
    assert workspace.page.locator(".cell-stage").bounding_box()["width"] > 300


def test_classification_by_pointer(workspace):
    workspace.get_tile(SECOND_7_ID).click()
    workspace.act_by_button("Move to 8")
    workspace.assert_answers({SECOND_7_ID: "8", FIRST_8_ID: "7"})
    workspace.act_by_button("Lock")
    workspace.assert_answers({SECOND_7_ID: "7", FIRST_8_ID: "8"})
    workspace.get_button("Swap with another").click()
    with workspace.expect_action():
        workspace.get_tile("c1").click()
    workspace.act_by_button("Discard")
    workspace.assert_answers({SECOND_7_ID: "1", "c1": "discarded"})
    workspace.act_by_button("Unlock all")
    workspace.act_by_button("Lock")
    assert workspace.cell.locked_ids == {"c1"}
    workspace.act_by_button("Undo")
    workspace.act_by_keys("Enter")  # confirms the selected one, and does not press the button again
    assert workspace.cell.locked_ids == {"c1"}


def test_classification_by_keyboard(workspace):
    workspace.press_keys("n")
    expect(workspace.get_tile(SECOND_7_ID)).to_be_focused()
    for keys, answer in [("a", "8"), ("1 2", "12"), ("2 Enter", "2"), ("x", "X"), ("m", "mar"), ("1", "1")]:
        workspace.act_by_keys(keys)
        assert workspace.cell[SECOND_7_ID]["answer"] == answer
    workspace.act_by_keys("Delete")
    workspace.assert_answers({SECOND_7_ID: "discarded"})
    workspace.press_keys("Escape")
    workspace.page.get_by_role("button", name="1 → discarded").press("Enter")
    expect(workspace.get_tile(SECOND_7_ID)).to_be_focused()
    workspace.act_by_keys("l")
    workspace.act_by_keys("Escape ArrowRight s ArrowRight ArrowRight Enter")
    workspace.assert_answers({SECOND_7_ID: "7", "c1": "2", "c3": "1"})
    workspace.act_by_keys("Control+z")
    workspace.act_by_keys("Enter")
    assert workspace.cell.locked_ids == {"c3"}
    expect(workspace.get_tile(SECOND_7_ID)).to_be_focused()


def test_pending_digit_never_applies_after_later_command(workspace):
    page = workspace.page
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)  # so that the digit's timeout cannot expire early

    def wait_past_digit_timeout():
        page.clock.run_for(2000)
        wait_until_saved(page)

    for chromosome_id, keys, expected_answer in [("c1", "2 Delete", "discarded"), ("c11", "2 Control+z", "6")]:
        workspace.get_tile(chromosome_id).click()
        workspace.press_keys(keys)
        wait_past_digit_timeout()
        assert workspace.cell[chromosome_id]["answer"] == expected_answer
    workspace.press_keys("2 Shift+A")
    wait_past_digit_timeout()
    events = page.request.get(f"/api/items/{workspace.path.split('/')[-1]}/events/").json()
    assert [event["kind"] for event in events[-2:]] == ["undo", "label"]

    workspace.press_keys("1")
    page.get_by_role("button", name="Accept all").click()
    wait_past_digit_timeout()
    assert workspace.cell["c11"]["answer"] == "2"


def test_note_is_saved_when_another_chromosome_is_clicked(workspace):
    workspace.get_tile("c1").click()
    workspace.press_keys("o p a l e")
    assert_save_state(workspace.page, "1 unsaved")
    with workspace.expect_action():
        workspace.get_tile("c3").click()
    assert_save_state(workspace.page, "Saved")
    assert workspace.cell["c1"]["notes"] == [{"text": "pale"}]
    assert not workspace.cell["c3"].get("notes")


def test_offline_mode_changes_no_other_label(workspace):
    workspace.page.get_by_label("Way of working").select_option("Offline")
    workspace.act_by_keys("n 8")
    assert (workspace.cell[SECOND_7_ID]["answer"], workspace.cell[FIRST_8_ID]["answer"]) == ("8", "8")


def test_passive_mode_confirms_preceding_chromosomes(workspace):
    workspace.press_keys("g")
    expect(workspace.get_tile("c1")).to_be_focused()
    workspace.act_by_keys("ArrowRight " * 13 + "8")
    assert workspace.cell.locked_ids == {f"c{number}" for number in range(1, 15)}
    expect(workspace.get_tile(FIRST_8_ID)).to_be_focused()


@pytest.mark.parametrize(("keys", "doubtful"), [("g g", True), ("g g g", False)])
def test_active_mode_asks_least_or_most_confident(workspace, keys, doubtful):
    workspace.press_keys(keys)
    workspace.act_by_keys("Enter")
    (asked_id,) = workspace.cell.locked_ids
    assert (asked_id in (SECOND_7_ID, FIRST_8_ID)) == doubtful
    expect(workspace.page.get_by_role("heading", name=re.compile(r"Chromosome \w+\?"))).to_be_visible()
    expect(workspace.get_tile(asked_id)).to_have_attribute("aria-pressed", "false")


def test_close_up_by_pointer(workspace):
    page, initial_pixels = workspace.page, workspace.read_tile_pixels("c1")
    workspace.get_tile("c1").dblclick()
    expect(page.locator(".cell-companion")).to_have_text(["1", "selected"])
    workspace.get_button("Ideogram at 400").click()
    expect(page.get_by_role("img", name="ideogram 1 at 550 bands")).to_contain_text("p31")
    workspace.act_by_button("Turn over")
    assert (abs(workspace.cell["c1"]["angle"]), workspace.read_tile_pixels("c1") != initial_pixels) == (180, True)
    workspace.act_by_button("Turn over")
    workspace.act_by_button("Straighten")
    workspace.act_by_button("Add an arrow")
    before = workspace.cell["c1"]
    for name in ("Centromere", "Arrow 1"):
        x, y = get_centre(page.get_by_role("slider", name=name))
        with workspace.expect_action():
            workspace.drag((x, y), (x, y + 30))
    page.get_by_label("Tone the whole cell").check()
    for name in ("Turn", "Contrast", "Brightness"):
        with workspace.expect_action():
            page.get_by_role("slider", name=name).click(position={"x": 110, "y": 8})
    after, other = workspace.cell["c1"], workspace.cell["c2"]
    assert after["straight"]
    assert after["centromere"][1] > before["centromere"][1]
    assert after["notes"][0]["at"][1] > before["notes"][0]["at"][1]
    assert after["angle"] > other["angle"] == 0
    assert (other["contrast"] > 1, other["brightness"] > 0) == (True, True)
    assert_accessible(page)


def test_close_up_by_keyboard(workspace):
    before, initial_pixels = workspace.cell["c1"], workspace.read_tile_pixels("c1")
    workspace.press_keys("ArrowRight e i i")
    expect(workspace.page.get_by_role("img", name="ideogram 1 at 850 bands")).to_contain_text("p31.1")
    workspace.act_by_keys(".")
    assert workspace.read_tile_pixels("c1") != initial_pixels
    for keys in (">", "r", "Shift+ArrowDown", "v", "o p a l e Enter", "Shift+T"):
        workspace.act_by_keys(keys)
    after = workspace.cell["c1"]
    assert after.items() >= {"contrast": 1.1, "brightness": 0.05, "angle": 5, "straight": True}.items()
    assert after["centromere"][1] > before["centromere"][1]
    assert [(note["text"], "at" in note) for note in after["notes"]] == [("", True), ("pale", False)]
    workspace.act_by_keys("t")
    workspace.act_by_keys("f")
    assert workspace.cell["c1"].items() >= {"angle": -175, "straight": False, "locked": False}.items()
    assert workspace.cell["c2"]["straight"]


def test_guest_cannot_edit(open_cell):
    workspace = open_cell("guest")
    workspace.drag(get_centre(workspace.get_tile(SECOND_7_ID)), get_centre(workspace.get_slot("8")))
    workspace.press_keys("8 Delete")
    expect(workspace.page.get_by_role("heading", name="Chromosome 7")).to_be_visible()
    expect(workspace.get_button("Split a cluster")).to_have_count(0)
    workspace.assert_answers({SECOND_7_ID: "7"})
