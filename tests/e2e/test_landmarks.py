"""Confirming and correcting pairs, and editing points."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.e2e.checks import assert_accessible
from tests.e2e.landmarks import PairPage, to_file_payload
from tests.support.pairs import (
    IMAGE_SHIFT,
    PairDriver,
    make_point_file,
    make_reversed_point_files,
    make_shifted_images,
    make_unrelated_images,
)


@pytest.fixture(scope="module")
def client(server):
    return server.create_client("annotator")


def test_answers_are_solved_and_pushed_to_viewer(client, open_as):
    pair = PairDriver(client, **make_reversed_point_files())
    author, viewer = (PairPage(open_as(name, pair.path)) for name in ("annotator", "guest"))
    expect(viewer.get_button("Right")).to_have_count(0)

    author.click_point("moving", pair["m1"]["at"])
    expect(author.question).to_contain_text("Point 1 → 12")
    expect(viewer.get_row("m1").get_by_role("img", name="Annotator")).to_be_visible()
    author.get_button("Set partner").click()
    author.click_point("fixed", pair["f11"]["at"])
    author.wait_for_action()
    expect(viewer.get_row("m1")).to_contain_text("1 → 11")
    expect(viewer.remarks).to_contain_text("Re-solved2: 11 → none")
    expect(viewer.page.locator("tbody tr").first.get_by_role("img", name="Suspect")).to_be_visible()
    assert_accessible(author.page)

    for button, answer, locked in [
        ("Leave it to the solver", "f12", False),
        ("Right", "f12", True),
        ("Wrong", "none", False),
        ("No partner", "none", True),
    ]:
        author.get_button(button).click()
        author.wait_for_action()
        assert (pair["m1"]["answer"], pair["m1"]["locked"]) == (answer, locked)
    author.get_button("Accept all").click()
    expect(viewer.page.locator(".item .badge.good")).to_have_text("Accepted")


def test_guide_advances_after_each_answer(client, open_as):
    pair = PairDriver(client, **make_reversed_point_files(30))
    workspace = PairPage(open_as("annotator", pair.path))
    workspace.press_keys("g")
    asked_ids = []
    for key in "yx1n":
        current_row = workspace.page.locator("tr[aria-current=true]")
        if asked_ids:
            expect(current_row).not_to_have_attribute("data-point", asked_ids[-1])
        asked_ids.append(point := current_row.get_attribute("data-point"))
        before = pair[point]
        assert workspace.get_view_centre("moving") == pytest.approx(before["at"], abs=0.5)
        workspace.press_keys(key)
        workspace.wait_for_action()
        after = pair[point]
        assert after["locked"] == (key != "n")
        assert (after["answer"] == before["answer"]) == (key == "y")
        assert (after["answer"] == "none") == (key in "xn")


def test_add_snap_drag_nudge_and_delete_pair(client, open_as):
    corners = np.array([[30.0, 30], [330, 40], [320, 260], [40, 250]])
    points = {
        "moving_points": make_point_file("a.csv", corners),
        "fixed_points": make_point_file("b.csv", corners + IMAGE_SHIFT + 3),
    }
    pair = PairDriver(client, **make_shifted_images(), **points)
    pair.act("pair_rows")
    workspace = PairPage(open_as("annotator", pair.path))
    workspace.revision = 2

    workspace.press_keys("a")
    with workspace.page.expect_response("**/snap/*") as snap_response:
        workspace.click_point("moving", (180, 150))
    snap_response.value.finished()
    workspace.wait_for_render()
    workspace.press_keys("Enter")
    workspace.wait_for_action()
    point = workspace.page.locator("tr[aria-current=true]").get_attribute("data-point")
    partner, match = pair[point]["answer"], pair[point]["at"] + IMAGE_SHIFT
    assert pair[point]["at"] == pytest.approx((180, 150), abs=1)
    assert pair[partner]["at"] == pytest.approx(match, abs=0.5)  # the transform alone would be 3 off

    workspace.press_keys("Escape")
    workspace.drag("fixed", match, match + (8, 0))  # noqa: RUF005
    workspace.wait_for_action()
    dragged_position = pair[partner]["at"]
    assert dragged_position == pytest.approx((match[0] + 8, match[1]), abs=1.5)

    for _ in range(3):
        workspace.page.keyboard.down("ArrowUp")
    workspace.page.keyboard.up("ArrowUp")
    workspace.wait_for_action()
    assert pair[partner]["at"] == pytest.approx(
        (dragged_position[0], dragged_position[1] - 3 / workspace.get_view_matrix("fixed")[0, 0])
    )

    workspace.press_keys("e", "m")
    workspace.wait_for_action()
    assert pair[partner]["at"] == pytest.approx(match, abs=0.5)

    workspace.press_keys("Shift+Delete")
    workspace.wait_for_action()
    workspace.get_row("m2").click()
    workspace.press_keys("Delete")
    workspace.wait_for_action()
    assert pair.answers == {"m1": "f1", "m3": "f3", "m4": "f4"}
    expect(workspace.get_row("f2")).to_contain_text("– → 2")


def test_overlay_nudge_pan_beside_point_and_delete_fixed_point(client, open_as):
    pair = PairDriver(client, **make_reversed_point_files())
    workspace = PairPage(open_as("annotator", pair.path))
    transform, position = pair.transform, pair["m1"]["at"]
    workspace.get_row("m1").click()
    workspace.press_keys("o")
    scale = workspace.get_view_matrix("fixed")[0, 0]
    workspace.press_keys("ArrowRight")
    workspace.wait_for_action()
    screen_offset = scale * (transform([pair["m1"]["at"]]) - transform([position]))[0]
    assert screen_offset == pytest.approx((1, 0), abs=0.01)

    workspace.press_keys("o", "Escape")
    centre = workspace.get_view_centre("moving")
    start = np.add(pair["m5"]["at"], (10 / workspace.get_view_matrix("moving")[0, 0], 0))
    workspace.drag("moving", start, start + 30)
    assert workspace.get_view_centre("moving") == pytest.approx(centre - 30, abs=2)

    pair.act("delete", points=["f10"])
    workspace.wait_for_action()
    assert pair["m3"]["answer"] == "none"
    expect(workspace.remarks).to_be_empty()


def test_unaligned_images_prompt_for_pairs(client, open_as):
    page = open_as("annotator", f"/cases/{client.create_case('matching')}")
    expect(page.get_by_text("No pairs yet")).to_be_visible()
    page.locator("input[type=file]").set_input_files(
        [to_file_payload(file) for file in make_unrelated_images().values()]
    )
    page.get_by_role("button", name="Swap sides").click()
    expect(page.get_by_label("moving.png")).to_have_value("fixed")
    assert_accessible(page)
    page.get_by_role("button", name="Match").click()
    expect(page.get_by_text("Moving fixed.png")).to_be_visible(timeout=120_000)

    workspace = PairPage(page)
    expect(workspace.remarks).to_contain_text("Not aligned. Place a pair")
    expect(workspace.get_button("Overlay")).to_be_disabled()
    workspace.click_point("moving", (60, 70))
    workspace.click_point("fixed", (80, 70))
    workspace.wait_for_action()
    expect(workspace.remarks).to_contain_text("Place another pair")

    page.mouse.move(0, 0)  # the second pair, by keys alone
    workspace.press_keys("Space", "Shift+ArrowRight", "Space", *["Shift+ArrowRight"] * 3, "Enter")
    workspace.wait_for_action()
    expect(page.locator(".headline")).to_contain_text("2 pairs, similarity")
    expect(workspace.remarks).not_to_contain_text("Not aligned")
    expect(workspace.get_button("Add points")).to_have_attribute("aria-pressed", "true")


def test_replacing_proposals_is_offered_after_contradicting_moves(client, open_as):
    pair = PairDriver(client, **make_reversed_point_files())
    workspace = PairPage(open_as("annotator", pair.path))
    for point_id, partner_id, offset in (("m3", "f10", (90, 0)), ("m9", "f4", (0, -90))):
        position = np.add(pair[partner_id]["at"], offset).tolist()
        pair.act("move", point=partner_id, to=position, pair=[point_id, partner_id])
        workspace.wait_for_action()
    expect(workspace.page.locator(".headline")).to_contain_text("12 pairs")
    expect(workspace.page.locator("tbody").get_by_role("img", name="Suspect")).to_have_count(2)
    assert_accessible(workspace.page)
    workspace.get_button("Replace the proposals").click()
    workspace.wait_for_action()
    expect(workspace.remarks).to_contain_text("Not aligned")


def test_undo_notice_does_not_cover_answer_bar(client, open_as):
    page = open_as("annotator", PairDriver(client, **make_reversed_point_files()).path)
    workspace = PairPage(page)
    workspace.get_row("m1").click()
    for key in ("y", "Control+z"):
        workspace.press_keys(key)
        workspace.wait_for_action()
    notice_box = page.get_by_text("You undid").bounding_box()
    assert notice_box["y"] + notice_box["height"] < page.locator(".pair-answers").bounding_box()["y"]


def test_solver_settings_and_remarks(client, open_as):
    pair = PairDriver(client, **make_reversed_point_files())
    page = open_as("annotator", pair.path)
    workspace = PairPage(page)
    workspace.press_keys("Shift+S")
    page.get_by_label("Trust").fill("70")
    workspace.press_keys("Enter")
    workspace.wait_for_action()
    workspace.get_row("m1").click()
    page.keyboard.down("Shift")
    workspace.click_point("fixed", pair["f3"]["at"])
    page.keyboard.up("Shift")
    workspace.wait_for_action()
    expect(workspace.remarks).to_contain_text("agrees with 0% of people's answers")
    expect(workspace.question).to_contain_text("Overruled: a person said 3")

    line = np.outer([0, 1, 3, 7], [10, 5])
    pair = PairDriver(client, moving=make_point_file("a.csv", line * (-1, 1)), fixed=make_point_file("b.csv", line))
    page.goto(pair.path)
    workspace = PairPage(page)
    workspace.press_keys("i")
    workspace.get_button("Or pair the uploaded points row by row").click()
    workspace.wait_for_action()
    workspace.get_button("Automatic transform").click()
    page.get_by_role("menuitem", name="Projective").click()
    workspace.wait_for_action()
    expect(workspace.remarks).to_contain_text("No projective transform can be fitted, as the points lie on one line")
    workspace.remarks.get_by_role("button", name="3").click()
    expect(workspace.question).to_contain_text("Point 3 → 3")
    workspace.get_button("Solver settings").click()
    page.get_by_label("mirror image").check()
    workspace.get_button("Solve again").click()
    workspace.wait_for_action()
    assert np.linalg.det(pair.transform.matrix) < 0


def test_large_table_is_virtualised_and_dense_points_can_be_panned(client, open_as):
    pair = PairDriver(client, **make_reversed_point_files(700))
    workspace = PairPage(open_as("annotator", pair.path, has_touch=True))
    assert workspace.page.locator("tbody tr").count() < 100
    workspace.get_button("Pair").click()
    workspace.press_keys("j", "j")
    expect(workspace.get_row("m2")).to_have_attribute("aria-current", "true")
    workspace.get_row("m2").hover()
    workspace.page.mouse.wheel(0, 32 * 600)
    expect(workspace.get_row("m605")).to_be_in_viewport()

    before, start = workspace.get_view_centre("moving"), np.array(pair["m9"]["at"])
    workspace.drag("moving", start, start + 30)
    assert workspace.get_view_centre("moving") == pytest.approx(before - 30, abs=2)
    workspace.press_keys("f")
    workspace.page.touchscreen.tap(*workspace.to_screen_point("moving", start))
    expect(workspace.question).to_contain_text("Point 9 →")
    assert client.get_snapshot(pair.id)["revision"] == 1
