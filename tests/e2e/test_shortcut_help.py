"""`?` lists every key of a workspace, including those that work only in another state."""

from functools import cache

from playwright.sync_api import expect

from tests.e2e.cells import get_tile
from tests.support.cells import seed_cell
from tests.support.workflow import CaseDriver

READ_SHORTCUTS = """rows => rows.map((row) => [
    row.parentElement.querySelector("h3").textContent, ...[...row.querySelectorAll("kbd")].map((key) => key.textContent)
].join(" "))"""


def read_shortcuts(page):
    """Return the group and keys of each row of the help dialog."""
    page.keyboard.press("?")
    dialog = page.get_by_role("dialog", name="Keyboard shortcuts")
    expect(dialog).to_contain_text("Everywhere")
    shortcuts = set(dialog.locator(".shortcuts .row").evaluate_all(READ_SHORTCUTS))
    dialog.get_by_role("button", name="Close").click()
    expect(dialog).to_be_hidden()
    return shortcuts


def test_cell_help_does_not_depend_on_selection_or_tool(open_as, server):
    page = open_as("annotator", f"/cases/{seed_cell(server)[0]}")
    expect(get_tile(page, "c1")).to_be_visible()
    initial_shortcuts = read_shortcuts(page)
    assert {"The selected chromosome F", "Comments Ctrl+Enter"} <= initial_shortcuts
    get_tile(page, "c1").click()
    assert read_shortcuts(page) - initial_shortcuts == set()
    page.locator(".cell-spread .cell-bar button").first.click()
    expect(page.locator(".cell-spread .cell-bar button").first).to_have_attribute("aria-pressed", "true")
    assert read_shortcuts(page) - initial_shortcuts == set()


def test_pair_help_does_not_depend_on_selection_or_view(open_as, server):
    page = open_as("annotator", f"/cases/{CaseDriver.create(cache(server.create_client)).case}")
    expect(page.locator("tr[data-point=m1]")).to_be_visible()
    initial_shortcuts = read_shortcuts(page)
    for key in "jso":  # select a point, start to place its partner, and open the overlay
        page.keyboard.press(key)
        assert read_shortcuts(page) - initial_shortcuts == set()
