"""A supervisor's work on a phone that is 390 px wide."""

from functools import cache

from playwright.sync_api import expect

from tests.e2e.cells import get_tile
from tests.e2e.checks import assert_accessible, wait_until_saved
from tests.e2e.karyogram import CellPage, get_centre
from tests.support.cells import seed_cell
from tests.support.users import PASSWORD
from tests.support.workflow import CaseDriver

PHONE_OPTIONS = {"viewport": {"width": 390, "height": 750}, "has_touch": True, "is_mobile": True}
FIND_COVERED_CONTROLS = """() => [...document.querySelectorAll("header :is(a, button)")].filter((control) => {
    const { left, right, top, bottom, width } = control.getBoundingClientRect();
    const isHit = (x) => control.contains(document.elementFromPoint(x, (top + bottom) / 2));
    return width > 0 && ![left + 2, right - 2].every(isHit);
}).map((control) => control.outerHTML)"""


def assert_fits_screen(page):
    """Assert that the page does not scroll sideways, and that no control of the header covers another."""
    page.evaluate("scrollTo(0, 0)")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.evaluate(FIND_COVERED_CONTROLS) == []


def tap_button(page, name):
    page.get_by_role("button", name=name, exact=True).tap()


def test_case_is_found_viewed_commented_on_and_signed(open_as, server):
    driver = CaseDriver(cache(server.create_client), "karyotype", *seed_cell(server))
    driver.get_client("annotator").patch(f"/api/cases/{driver.case}/", json={"name": "PHONE-2027-000123"})
    page = open_as("supervisor", "/?q=PHONE-2027", **PHONE_OPTIONS)
    case_link = page.get_by_role("link", name="PHONE-2027-000123")
    assert case_link.evaluate("link => link.clientWidth > 0 && link.scrollWidth <= link.clientWidth")
    assert_fits_screen(page)
    case_link.tap()

    workspace = CellPage(page, None)
    expect(page.get_by_role("button", name="Submit")).to_be_visible()
    assert_fits_screen(page)
    assert get_tile(page, "c1").bounding_box()["height"] > 80
    workspace.swipe(get_centre(get_tile(page, "c7")), get_centre(get_tile(page, "c1")))
    page.wait_for_function("scrollY > 0")
    expect(page.locator(".cell-tile[aria-pressed=true]")).to_have_count(0)

    driver.accept_and_submit()
    expect(page.get_by_role("button", name="Sign", exact=True)).to_be_visible()
    get_tile(page, "c1").tap()
    expect(page.get_by_role("heading", name="Chromosome 1", exact=True)).to_be_in_viewport()
    tap_button(page, "Comments")
    page.get_by_label("Your comment").fill("Agreed")
    tap_button(page, "Comment")
    wait_until_saved(page)
    expect(page.locator(".comment")).to_contain_text("object 1 (1)")
    assert_fits_screen(page)
    assert_accessible(page)

    page.get_by_role("link", name="Report").tap()
    expect(page.get_by_label("ISCN string")).to_have_value("46,XY")
    assert_fits_screen(page)
    tap_button(page, "Sign")
    page.get_by_label("Your password").fill(PASSWORD)
    tap_button(page, "Sign as Supervisor")
    expect(page.get_by_role("region", name="Signed")).to_be_visible()
    assert_fits_screen(page)


def test_tap_does_not_reach_close_up_that_it_opens(open_as, server):
    case_id, item_id = seed_cell(server)
    page = open_as("annotator", f"/cases/{case_id}/items/{item_id}", **PHONE_OPTIONS)
    workspace = CellPage(page, None)
    workspace.get_tile("c17").evaluate("tile => tile.scrollIntoView({block: 'end'})")
    page.evaluate("addEventListener('click', ({target}) => { window.clickedPane = target.closest('.cell-close-up') })")
    workspace.get_tile("c17").tap()
    expect(page.get_by_role("heading", name="Chromosome 9", exact=True)).to_be_visible()
    expect(workspace.get_tile("c17")).to_be_focused()
    assert page.evaluate("Boolean(window.clickedPane)") is False


def test_pair_has_two_full_width_panes(open_as, server):
    driver = CaseDriver.create(cache(server.create_client))
    page = open_as("supervisor", f"/cases/{driver.case}", **PHONE_OPTIONS)
    expect(page.locator(".pair-pane")).to_have_count(2)
    assert all(
        box["width"] == 390 and box["height"] > 250
        for box in (pane.bounding_box() for pane in page.locator(".pair-pane").all())
    )
    assert_fits_screen(page)
