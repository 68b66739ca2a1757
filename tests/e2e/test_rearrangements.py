"""Suggested and recorded rearrangements in the workspace, and their candidates in the other cells of a case."""

import re

import pytest
from playwright.sync_api import expect

from tests.e2e.checks import assert_accessible, assert_save_state, wait_until_saved
from tests.e2e.karyogram import CellPage, get_centre, make_cell_fixture
from tests.support.cells import CellDriver

TRANSLOCATION = "t(9;22)(q34;q11.2)"
FIRST_9_ID, SECOND_9_ID, FIRST_22_ID, SECOND_22_ID = "c17", "c18", "c43", "c44"
PRODUCT_IDS = [FIRST_9_ID, FIRST_22_ID]

open_cell = make_cell_fixture("make_bar_cell()", 4)
open_suggested_cell = make_cell_fixture(f"make_bar_cell(), [({TRANSLOCATION!r}, {PRODUCT_IDS})]", 3)


def seed_case(server, cells):
    """Return the ids of a new case and of its cells. `cells` is a Python expression in `rearranged_case`."""
    return server.run_python(f"from tests.e2e.rearranged_case import *; print(*insert_case({cells}))").split()


def get_records(cell):
    """Return (iscn, confirmed, product ids) for each distinct rearrangement of `cell`."""
    records = [entity["rearrangement"] for entity in cell.hypothesis["things"].values() if "rearrangement" in entity]
    return {(record["iscn"], record["confirmed"], *record["chromosomes"]) for record in records}


def assert_left_of(workspace, left_id, right_id):
    workspace.page.wait_for_function(
        "([left, right]) => left.getBoundingClientRect().x < right.getBoundingClientRect().x",
        arg=[workspace.get_tile(left_id).element_handle(), workspace.get_tile(right_id).element_handle()],
    )


def get_band_centre(page, label, band):
    return get_centre(
        page.get_by_role("img", name=f"Ideogram of {label}").locator(f"rect:has(:text-is('{label}{band}'))")
    )


def test_suggestion_is_confirmed_rejected_undone_and_replayed(open_suggested_cell, open_as):
    workspace = open_suggested_cell()
    page, viewer = workspace.page, CellPage(open_as("supervisor", workspace.path), None)
    expect(page.get_by_text(f"{TRANSLOCATION} is undecided in 1 cell, including this one")).to_be_visible()
    workspace.act_by_keys("Shift+A")
    assert get_records(workspace.cell) == {(TRANSLOCATION, False, *PRODUCT_IDS)}

    workspace.press_keys("n")
    expect(page.get_by_role("img", name="der(9): 9pter→9q34::22q11.2→22qter")).to_contain_text("22q11.2")
    expect(page.get_by_role("img", name="der(22): 22pter→22q11.2::9q34→9qter")).to_be_visible()
    expect(workspace.get_tile(FIRST_9_ID).locator(".breakpoint")).to_have_count(1)
    assert_left_of(workspace, SECOND_9_ID, FIRST_9_ID)
    assert_accessible(page)
    workspace.act_by_keys("/")
    expect(viewer.page.locator(".headline")).to_have_text("46,XY")
    workspace.act_by_keys("Control+z")
    workspace.act_by_keys("Enter")
    assert get_records(workspace.cell) == {(TRANSLOCATION, True, *PRODUCT_IDS)}
    expect(viewer.get_tile(FIRST_22_ID)).to_have_accessible_name(re.compile(r"der\(22\) of .*Confirmed"))
    workspace.act_by_keys("Shift+L")
    assert get_records(workspace.cell) == {(TRANSLOCATION, True, *PRODUCT_IDS)}

    workspace.press_keys("?")
    for label in ("Reject it, or remove a record", "Edit the rearrangement", "Review in every cell"):
        expect(page.get_by_role("dialog")).to_contain_text(label)
    viewer.page.goto(workspace.path.replace("/items/", "/replay/"))
    expect(viewer.get_tile(FIRST_22_ID)).to_have_accessible_name(re.compile("Suggested"))
    viewer.page.keyboard.press("End")
    expect(viewer.get_tile(FIRST_22_ID)).to_have_accessible_name(re.compile("Confirmed"))


def test_balanced_insertion_and_ring_are_legible_and_decided(server, open_as):
    case_id, item_id = seed_case(server, "[make_insertion_and_ring_cell()]")
    cell, insertion = CellDriver(server.create_client("annotator"), item_id), "ins(9;5)(q22;q14q31)"
    workspace = CellPage(open_as("annotator", f"/cases/{case_id}/items/{item_id}"), cell)
    page = workspace.page
    expect(page.get_by_text("Ring (r) is undecided in 1 cell")).to_be_visible()
    marker_sign, ring_sign = (workspace.get_tile(key).locator(".cell-signs").bounding_box() for key in ("c48", "c47"))
    assert marker_sign["x"] + marker_sign["width"] <= ring_sign["x"]

    workspace.get_tile(FIRST_9_ID).click()
    expect(page.get_by_role("img", name="der(9): 9pter→9q22::5q14→5q31::9q22→9qter")).to_be_visible()
    expect(page.get_by_role("img", name="der(5): 5pter→5q14::5q31→5qter")).to_be_visible()
    workspace.act_by_keys("Enter")
    assert (insertion, True, FIRST_9_ID, "c9") in get_records(cell)
    workspace.act_by_keys("Control+z")
    assert (insertion, False, FIRST_9_ID, "c9") in get_records(cell)

    page.get_by_role("link", name="Report").click()
    expect(page.locator(".report-change.suggested").first).to_have_css("outline-style", "dashed")
    assert page.locator(".report-grid .string").bounding_box()["height"] < 40  # two lines
    assert_accessible(page)


def test_active_mode_asks_about_suggestion_first(open_suggested_cell):
    workspace = open_suggested_cell()
    workspace.press_keys("g g")
    expect(workspace.page.get_by_role("heading", name=f"?{TRANSLOCATION}", exact=True)).to_be_visible()
    workspace.act_by_keys("Enter")
    assert workspace.cell.locked_ids == set(PRODUCT_IDS)
    expect(workspace.page.get_by_role("heading", name=re.compile(r"Chromosome \w+\?"))).to_be_visible()


def test_passive_mode_returns_to_skipped_suggestion(open_suggested_cell):
    workspace = open_suggested_cell()
    workspace.press_keys("g")
    workspace.act_by_keys("ArrowRight " * 19 + "Enter")
    expect(workspace.get_tile(FIRST_9_ID)).to_be_focused()
    assert get_records(workspace.cell) == {(TRANSLOCATION, False, *PRODUCT_IDS)}
    workspace.act_by_keys("/")
    assert not get_records(workspace.cell)


def test_suggestion_takes_breakpoints_that_another_cell_confirmed(server, open_as):
    case_id, first_id, second_id = seed_case(server, f"make_suggested_cells({TRANSLOCATION!r}, {PRODUCT_IDS})")
    client, confirmed_iscn = server.create_client("teammate"), "t(9;22)(q33;q11.2)"
    CellDriver(client, first_id).act("rearrange", iscn=confirmed_iscn, chromosomes=PRODUCT_IDS)
    workspace = CellPage(open_as("annotator", f"/cases/{case_id}/items/{second_id}"), CellDriver(client, second_id))
    workspace.press_keys("n")
    expect(workspace.page.get_by_text(f"Confirming records {confirmed_iscn}")).to_be_visible()
    workspace.act_by_keys("Enter")
    assert get_records(workspace.cell) == {(confirmed_iscn, True, *PRODUCT_IDS)}


def test_warnings_and_unchecked_cell(server, open_as):
    case_id, warned_id, _ = seed_case(server, "[make_warned_cell(), make_unchecked_cell()]")
    client = server.create_client("annotator")
    workspace = CellPage(open_as("annotator", f"/cases/{case_id}/items/{warned_id}"), CellDriver(client, warned_id))
    page = workspace.page
    expect(workspace.get_tile("c1")).to_have_accessible_name(re.compile("May be rearranged"))
    expect(workspace.get_tile("c3")).to_have_accessible_name(re.compile("The outline may be wrong"))
    workspace.press_keys("n Enter")
    expect(page.get_by_role("dialog", name="Record a rearrangement")).to_be_visible()
    workspace.press_keys("Escape")
    expect(workspace.get_tile("c1")).to_be_focused()
    assert_accessible(page)
    workspace.act_by_keys("/")
    expect(page.get_by_role("region", name="The selected chromosome")).to_contain_text("The outline may be wrong")
    workspace.act_by_keys("Enter")
    expect(page.get_by_text("Nothing is in doubt")).to_be_visible()

    workspace.press_keys("]")
    expect(page.get_by_text("This cell was not checked for structure")).to_be_visible()
    expect(page.get_by_text("Nothing is in doubt")).to_have_count(0)
    workspace.act_by_keys("Shift+S")
    expect(page.get_by_text("This cell was not checked for structure")).to_have_count(0)


def test_recording_by_pointer(open_cell):
    workspace = open_cell()
    page = workspace.page
    workspace.get_tile(FIRST_22_ID).click()
    workspace.get_tile(FIRST_9_ID).click(modifiers=["Control"])
    workspace.get_button("Record a rearrangement").click()
    page.mouse.click(*get_band_centre(page, "22", "q11.2"))
    page.mouse.click(*get_band_centre(page, "9", "q22"))
    expect(page.get_by_role("img", name="der(9): 9pter→9q22::22q11.2→22qter")).to_be_visible()
    workspace.drag(get_centre(page.get_by_role("slider", name="Breakpoint 1 of 9")), get_band_centre(page, "9", "q34"))
    expect(page.get_by_label("ISCN")).to_have_value(TRANSLOCATION)
    page.get_by_role("button", name="object 44 is der(22)").click()
    assert_accessible(page)
    workspace.act_by_button("Record")
    assert get_records(workspace.cell) == {(TRANSLOCATION, True, FIRST_9_ID, SECOND_22_ID)}

    assert_left_of(workspace, SECOND_9_ID, FIRST_9_ID)
    x, y = get_centre(workspace.get_tile(SECOND_9_ID))
    with workspace.expect_action():
        workspace.drag(get_centre(workspace.get_tile(FIRST_9_ID)), (x - 4, y))
    assert_left_of(workspace, FIRST_9_ID, SECOND_9_ID)
    workspace.act_by_keys("Shift+ArrowRight")
    assert_left_of(workspace, SECOND_9_ID, FIRST_9_ID)


def test_recording_by_keyboard(open_cell):
    workspace = open_cell()
    page = workspace.page
    workspace.press_keys("ArrowRight Shift+E Tab " + "ArrowDown " * 6)
    workspace.press_keys("Tab Tab Tab ArrowUp ArrowUp Tab PageDown Enter")
    expect(page.locator(".headline")).to_have_text("46,XY,inv(1)(p12q22)")

    workspace.press_keys("Shift+E Control+a")
    page.keyboard.type("del(1)(q99)\n")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("q99")
    page.keyboard.press("Control+a")
    with workspace.expect_action():
        page.keyboard.type("del(1)(q32)\n")
    assert get_records(workspace.cell) == {("del(1)(q32)", True, "c1")}
    workspace.act_by_keys("/")
    assert not get_records(workspace.cell)


def test_recording_without_server(open_cell):
    workspace = open_cell()
    page = workspace.page
    expect(page.get_by_text("Nothing is in doubt")).to_be_visible()
    page.route("**/api/**", lambda route: route.abort())
    workspace.get_tile(FIRST_9_ID).click()
    workspace.press_keys("Shift+E")
    page.keyboard.type(f"{TRANSLOCATION}\n")
    expect(page.get_by_text("Click the chromosome that is der(22)")).to_be_visible()
    page.get_by_role("button", name="object 43 is der(22)").click()
    workspace.get_button("Record").click()
    expect(workspace.get_tile(FIRST_22_ID)).to_have_accessible_name(re.compile(r"der\(22\) of .*Confirmed"))
    assert not get_records(workspace.cell)
    with workspace.expect_action():
        page.unroute("**/api/**")
    expect(page.get_by_role("img", name="der(9): 9pter→9q34::22q11.2→22qter")).to_be_visible()


@pytest.mark.slow
def test_each_other_cell_is_decided_with_one_key(server, open_as):
    case_id, *item_ids = seed_case(server, "[make_bar_cell(seed=seed) for seed in range(6)]")
    client = server.create_client("teammate")
    cells = [CellDriver(client, item_id) for item_id in item_ids]
    page = open_as("annotator", f"/cases/{case_id}/items/{item_ids[1]}")
    expect(page.get_by_text("Nothing is in doubt")).to_be_visible()
    cells[0].act("rearrange", iscn=TRANSLOCATION, chromosomes=PRODUCT_IDS)
    expect(page.get_by_text("is undecided in 5 cells, including this one")).to_be_visible()
    expect(page.get_by_text("Nothing is in doubt")).to_have_count(0)
    page.goto(f"/cases/{case_id}/report")
    expect(page.get_by_role("region", name="Undecided rearrangements")).to_contain_text("is undecided in 5 cells")

    page.keyboard.press("Shift+V")
    expect(page.get_by_role("main").locator("li canvas")).to_have_count(6 * 4)
    assert_accessible(page)
    candidate_ids = [
        cell["chromosomes"] for cell in client.get(f"/api/cases/{case_id}/rearrangements/").json()[0]["cells"]
    ]
    page.get_by_role("navigation", name="Rearrangements").get_by_role("link").press("Enter")
    expect(page.get_by_role("listitem", name="Cell 2")).to_be_focused()
    page.route("**/api/**", lambda route: route.abort())
    for key in ("Enter", "/", "2", "Enter", "/", "Control+z", "Enter", "/", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("region", name=TRANSLOCATION)).to_contain_text("4 confirmed2 rejected All decided")
    assert_save_state(page, re.compile("waiting"))
    page.unroute("**/api/**")
    wait_until_saved(page)
    expect(page.get_by_role("link", name=re.compile("Confirmed in 4 cells$"))).to_be_visible()

    (other_22_id,) = {FIRST_22_ID, SECOND_22_ID} - {candidate_ids[3][1]}
    assert [get_records(cell) for cell in cells[1:]] == [
        {(TRANSLOCATION, True, *candidate_ids[1])},
        set(),
        {(TRANSLOCATION, True, candidate_ids[3][0], other_22_id)},
        {(TRANSLOCATION, True, *candidate_ids[4])},
        set(),
    ]
    page.get_by_role("listitem", name="Cell 3").get_by_role("link").click()
    expect(page.get_by_text("Nothing is in doubt")).to_be_visible()
