"""A supervisor's screens."""

import csv
import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.e2e.checks import assert_accessible, wait_for_revision
from tests.review.steps import SWAPPED_BELIEFS, create_pair_case, label_chromosome
from tests.support.cells import seed_cell


@pytest.fixture(scope="module")
def edited_cell(server):
    """A cell at revision 4: proposed, a correction of two labels, an override of a confident one, accepted."""
    case, item = seed_cell(server, f"make_bar_cell({SWAPPED_BELIEFS})")
    with closing(server.create_client("annotator")) as client:
        label_chromosome(client, item, "c13", "7")
        label_chromosome(client, item, "c46", "X")
        client.accept(item)
        client.post_json(f"/api/cases/{case}/submit/", {})
    return case, item


def test_replay_steps_scrubs_plays_and_compares(open_as, edited_cell):
    case, item = edited_cell
    page = open_as("supervisor", f"/cases/{case}/replay/{item}")
    tile, headline = page.locator("button[data-id=c15]"), page.locator(".headline")
    by_hand, by_solver = (page.get_by_role("region", name=name) for name in ("By hand", "By the solver"))
    expect(tile).to_have_attribute("data-answer", "7")
    page.keyboard.press(".")
    expect(tile).to_have_attribute("data-answer", "8")
    expect(by_hand).to_contain_text("object 13")
    expect(by_solver).to_contain_text("object 15")
    assert_accessible(page)

    page.get_by_role("slider", name="Timeline").fill("3")
    expect(headline).to_have_text("46,XX")
    expect(page.locator("[aria-current=step]")).to_contain_text("Overrode a sure model")
    page.get_by_role("button", name="Compare").click()
    page.keyboard.press("Home")
    expect(headline).to_have_text("46,XY")
    expect(by_hand.get_by_role("button")).to_have_count(2)
    expect(by_solver.get_by_role("button")).to_have_count(1)
    page.get_by_role("button", name="Show 3").click()
    expect(page).to_have_url(re.compile(r"\?at=3&with=1$"))
    page.reload()
    expect(page.get_by_role("heading", name="Step 1 to step 3")).to_be_visible()

    page.get_by_role("button", name="Play").click()
    wait_for_revision(page, 4)
    expect(page.get_by_role("button", name="Play")).to_be_visible()


def test_replay_follows_new_events(open_as, server):
    with closing(server.create_client("annotator")) as client:
        case, item = create_pair_case(client)
        page = open_as("guest", f"/cases/{case}/replay/{item}")
        expect(page.locator(".position")).to_have_text("1 of 1")
        client.act(item, {"type": "set", "point": "m1", "partner": "none"})
    expect(page.locator(".position")).to_have_text("1 of 2")
    page.get_by_role("button", name="Next step").click()
    expect(page.get_by_role("region", name="By hand")).to_contain_text("→ none")
    assert_accessible(page)


def test_dashboard_flags_and_audit_log(open_as, edited_cell):
    case, _ = edited_cell
    page = open_as("supervisor", "/review")
    expect(page.get_by_role("img", name=re.compile("^Errors against corrections"))).to_be_visible()
    page.get_by_role("button", name="Active time").click()
    page.get_by_label("Period").select_option("30 days")
    expect(page.get_by_role("heading", name="Active time, by day")).to_be_visible()
    assert_accessible(page)
    page.get_by_role("button", name="Annotator").click()
    expect(page.get_by_label("Person", exact=True).locator(":checked")).to_have_text("Annotator")

    page.goto(f"/review/pointers?case={case}")
    row = page.get_by_role("row").filter(has_text="Overrode a sure model")
    row.get_by_role("checkbox").click()  # it is checked asynchronously, which `check` does not wait for
    expect(row.get_by_role("checkbox")).to_be_checked()
    expect(row).to_contain_text("Supervisor")
    assert_accessible(page)
    row.get_by_role("link").click()
    wait_for_revision(page, 3)
    expect(page.locator("button[data-id=c46]")).to_have_attribute("aria-pressed", "true")

    page.goto(f"/review/log?case={case}")
    expect(page.get_by_role("row").filter(has_text="Supervisor viewed the case")).to_be_visible()
    assert_accessible(page)
    page.get_by_label("Topic").select_option("Edit")
    expect(page.locator("tbody tr")).to_have_count(4)
    row = page.get_by_role("row").filter(has_text="moved object 13")
    expect(row.get_by_role("listitem")).to_have_text(["object 13: 8 → 7", "object 15: 7 → 8 (solver)"])
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert [row["kind"] for row in rows] == ["accept", "label", "label", "proposed"]


def test_audit_log_finds_case_by_earlier_name(open_as, server):
    with closing(server.create_client("annotator")) as client:
        case, _ = create_pair_case(client, name="Mistyped 27-0041")
        assert client.patch(f"/api/cases/{case}/", json={"name": "27-0014"}).is_success
        client.create_case(name="Another case")
    page = open_as("supervisor", "/review/log")
    expect(page.get_by_role("link", name="Another case").first).to_be_visible()
    page.get_by_role("searchbox").fill("mistyped 27")
    expect(page.get_by_role("link", name="Another case")).to_have_count(0)
    expect(page.get_by_text("name: Mistyped 27-0041 → 27-0014")).to_be_visible()
    assert_accessible(page)
