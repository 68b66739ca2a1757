import re
from functools import cache

import pytest
from playwright.sync_api import expect

from tests.e2e.cells import get_tile
from tests.e2e.checks import assert_accessible, assert_save_state, wait_until_saved
from tests.support.cells import seed_cell
from tests.support.samples import make_point_files
from tests.support.users import PASSWORD
from tests.support.workflow import CaseDriver, assert_success


@pytest.fixture(scope="module")
def get_client(server):
    return cache(server.create_client)


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def select_menu_item(page, entry, menu="Case actions"):
    click_button(page, menu)
    page.get_by_role("menuitem", name=entry).click()


def submit_reason(page, reason, button):
    page.get_by_label("Reason").fill(reason)
    click_button(page, button)


def test_worklist_search_assign_trash_restore_and_purge(open_as, get_client):
    for name, task, indication in [("W-1", "karyotype", "Short stature"), ("W-2", "matching", "Follow-up")]:
        get_client("annotator").create_case(task, name, specimen="Worklist test", indication=indication)
    page = open_as("administrator", "/?q=worklist")
    rows = page.get_by_role("table", name="Cases").get_by_role("link")
    expect(rows).to_have_text(["W-2", "W-1"])

    select_menu_item(page, "Assignee and priority", "Actions for W-1")
    page.get_by_label("Assigned to").select_option(label="Administrator")
    page.get_by_label("Priority", exact=True).select_option(label="Urgent")
    click_button(page, "Save")
    expect(page.get_by_role("row", name="W-1")).to_contain_text("Urgent")
    assert_accessible(page)
    page.get_by_label("Filter by task").select_option("matching")
    expect(rows).to_have_text(["W-2"])
    page.get_by_label("Search cases").fill("worklist stature")
    expect(page.get_by_text("No case matches")).to_be_visible()
    assert_accessible(page)
    click_button(page, "Clear the filters")
    expect(page.get_by_label("Search cases")).to_be_empty()

    for name in ("W-1", "W-2"):
        select_menu_item(page, "Move the case to the trash", f"Actions for {name}")
        expect(rows.filter(has_text=name)).to_have_count(0)
    page.get_by_role("link", name="Trash").click()
    select_menu_item(page, "Restore", "Actions for W-1")
    select_menu_item(page, "Purge", "Actions for W-2")
    page.get_by_role("checkbox").check()
    submit_reason(page, "Made by mistake", "Purge for good")
    expect(rows.filter(has_text="W-")).to_have_count(0)
    click_button(page, "Next case")
    expect(page.get_by_role("heading", name="W-1")).to_be_visible()

    page.route("**/api/cases/?*", lambda route: route.fulfill(status=500, json={"detail": "The server failed."}))
    page.get_by_role("link", name="Cases", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("The server failed.")
    page.get_by_role("link", name="Signed").click()
    expect(page.get_by_text("This could not be loaded")).to_be_visible()


def test_return_with_comment_then_sign_and_amend(open_as, server, get_client):
    driver = CaseDriver(get_client, "karyotype", *seed_cell(server))
    analyst, supervisor = (open_as(name, f"/cases/{driver.case}") for name in ("annotator", "supervisor"))
    click_button(analyst, "Submit")
    expect(analyst.get_by_role("alert")).to_contain_text("Accept each result first")
    click_button(analyst, "Close")
    click_button(analyst, "Accept all")
    wait_until_saved(analyst)
    click_button(analyst, "Submit")

    expect(supervisor.get_by_role("region", name="Submitted by Annotator")).to_be_visible()
    assert_success(driver.post_item("teammate", "comments", text="Is this a 2?", thing="c1"))
    expect(get_tile(supervisor, "c1")).to_have_accessible_name(re.compile("has a comment"))
    click_button(supervisor, "Comments")
    click_button(supervisor, "object 1 (1)")
    supervisor.get_by_label("Your comment").fill("<b>I think so.</b>")
    click_button(supervisor, "Comment")
    expect(supervisor.locator(".comment[aria-current] p")).to_have_text(["Is this a 2?", "<b>I think so.</b>"])
    assert_accessible(supervisor)
    click_button(supervisor, "Return")
    supervisor.get_by_label("Reason").fill("See the comments.")
    supervisor.reload()
    assert_save_state(supervisor, "1 unsaved")
    click_button(supervisor, "Return")
    click_button(supervisor, "Return the case")
    wait_until_saved(supervisor)

    expect(analyst.get_by_role("region", name="Returned")).to_contain_text("See the comments.")
    click_button(analyst, "Comments")
    analyst.get_by_role("button", name="Resolve", exact=True).first.click()
    expect(supervisor.get_by_role("img", name="1 open comment")).to_be_visible()
    click_button(analyst, "Submit")

    click_button(supervisor, "Sign")
    supervisor.get_by_label("Your password").fill("not the password")
    supervisor.keyboard.press("Enter")
    expect(supervisor.get_by_role("alert")).to_contain_text("password")
    expect(supervisor.get_by_role("dialog")).to_contain_text("46,XY")
    for text in ("One more thing", "And another"):
        assert_success(driver.post_item("teammate", "comments", text=text))
    supervisor.get_by_label("Your password").fill(PASSWORD)
    supervisor.keyboard.press("Enter")
    expect(supervisor.get_by_role("alert")).to_contain_text("Look again, then sign")
    changes = supervisor.get_by_role("region", name="Since you opened this dialog").get_by_role("listitem")
    expect(changes).to_contain_text(["And another", "One more thing"])
    assert_accessible(supervisor)
    supervisor.keyboard.press("Enter")
    expect(analyst.get_by_role("region", name="Signed")).to_contain_text("Reviewed and approved: Supervisor")

    select_menu_item(supervisor, "Amend")
    submit_reason(supervisor, "A cell was missed.", "Open version 2")
    expect(analyst.get_by_role("region", name="Amending to version 2")).to_contain_text("A cell was missed.")
    select_menu_item(analyst, "Signed versions")
    with analyst.expect_download() as download:
        analyst.get_by_role("link", name="Report, version 1").click()
    assert download.value.path().read_bytes().startswith(b"%PDF")


def test_to_review_view_lists_only_submitted_cases(open_as, get_client):
    drivers = [CaseDriver.create(get_client, name=f"Queue {state}") for state in ("open", "submitted", "signed")]
    drivers[1].accept_and_submit()
    drivers[2].submit_and_sign()
    page = open_as("supervisor")
    page.get_by_role("link", name="To review").click()
    page.get_by_label("Search cases").fill("Queue")
    expect(page.get_by_role("table", name="Cases").get_by_role("link")).to_have_text(["Queue submitted"])


def drop_file(locator, source):
    """Dispatch the drop of a file on `locator`, and return whether the page prevented the browser from opening it."""
    script = """(element, [name, bytes]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
        return !element.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
    }"""
    return locator.evaluate(script, [source.name, list(source.data)])


def test_file_dropped_anywhere_is_added_or_refused_with_reason(open_as, get_client):
    driver = CaseDriver.create(get_client)
    page = open_as("annotator", f"/cases/{driver.case}")
    expect(page.get_by_role("button", name="Accept all")).to_be_visible()
    moving_file, fixed_file = make_point_files(seed=1).values()
    assert drop_file(page.get_by_role("banner"), moving_file)
    assert drop_file(page.get_by_role("dialog", name="Add a pair"), fixed_file)
    expect(page.locator(".pair-files label")).to_have_count(2)
    click_button(page, "Match")
    expect(page.locator(".item-list a")).to_have_count(2)

    page = open_as("guest", f"/cases/{driver.case}")
    expect(page.locator(".item-list")).to_be_visible()
    assert drop_file(page.get_by_role("banner"), moving_file)
    expect(page.get_by_role("alert")).to_contain_text("Nothing was added. You may read this case")


def test_stale_tab_cannot_change_signed_case(open_as, get_client):
    driver = CaseDriver.create(get_client)
    page = open_as("teammate", f"/cases/{driver.case}")
    page.locator("tr[data-point=m1]").click()
    page.route(f"**/api/cases/{driver.case}/", lambda route: route.abort())  # so it does not receive the new status
    before = driver.submit_and_sign().get_client("guest").get_snapshot(driver.item)
    page.get_by_role("button", name="No partner").click()
    expect(page.get_by_role("alert")).to_contain_text("while the case is signed")
    click_button(page, "Dismiss")
    click_button(page, "Submit")
    expect(page.get_by_role("dialog")).to_contain_text("while the case is signed")
    assert get_client("guest").get_snapshot(driver.item) == before


def test_shared_clinic_comments_on_signed_case_until_share_is_withdrawn(open_as, get_client):
    driver = CaseDriver.create(get_client, name="For an opinion").submit_and_sign()
    owner = open_as("supervisor", f"/cases/{driver.case}")
    select_menu_item(owner, "Share")
    owner.get_by_label("Clinic", exact=True).select_option(label="Other clinic")
    click_button(owner, "Share")
    expect(owner.get_by_role("button", name="Withdraw from Other clinic")).to_be_visible()
    assert_accessible(owner)
    outsider = open_as("outsider", f"/cases/{driver.case}")
    expect(outsider.get_by_role("region", name="Shared by Main clinic")).to_be_visible()
    click_button(outsider, "Comments")
    outsider.get_by_label("Your comment").fill("I agree.")
    click_button(outsider, "Comment")
    expect(owner.locator(".comment-count")).to_have_text("1")
    click_button(owner, "Withdraw from Other clinic")
    expect(outsider.get_by_role("alert")).to_contain_text("no such case")


def test_blind_readings_are_compared_and_settled(open_as, server, get_client):
    driver = CaseDriver(get_client, "karyotype", *seed_cell(server))
    page, reader_page = (open_as(name, f"/cases/{driver.case}") for name in ("supervisor", "annotator"))
    select_menu_item(page, "Blind double reading")
    page.get_by_label("First reader").select_option(label="Annotator")
    page.get_by_label("Second reader").select_option(label="Teammate")
    click_button(page, "Start the readings")
    expect(page.get_by_role("region", name="Being double read")).to_contain_text("Teammate is reading")
    expect(reader_page.get_by_role("region", name="Your blind reading")).to_be_visible()
    click_button(reader_page, "Comments")
    reader_page.get_by_label("Your comment").fill("Possibly a marker")
    click_button(reader_page, "Comment")
    wait_until_saved(reader_page)

    for reading in assert_success(driver.get("supervisor"))["readings"]:
        reader = reading["reader"]["name"].lower()
        item = assert_success(get_client(reader).get(f"/api/cases/{reading['id']}/"))["items"][0]["id"]
        reading_driver = CaseDriver(get_client, driver.task, reading["id"], item)
        assert_success(reading_driver.act(reader, {"type": "label", "chromosome": "c46", "label": "mar"}))
        if reader == "teammate":
            assert_success(reading_driver.act(reader))
        reading_driver.accept_and_submit(reader)

    page.goto("/?view=review")
    page.locator(f"a[href='/cases/{driver.case}']").click()
    click_button(page, "Comments")
    expect(page.locator(".comment")).to_contain_text("Possibly a marker")
    page.get_by_role("link", name="Compare the readings").click()
    expect(page.get_by_role("heading", name="97% agreement")).to_be_visible()
    click_button(page, "Teammate's reading")
    expect(page.locator(".headline")).to_contain_text("-1,+2")
    assert_accessible(page)
    click_button(page, "Teammate 2")
    expect(page.get_by_text("1 to settle", exact=True)).to_be_visible()
    click_button(page, "Annotator Teammate mar")
    expect(page.get_by_text("All settled")).to_be_visible()
    chromosomes = get_client("guest").get_snapshot(driver.item)["hypothesis"]["things"]
    assert (chromosomes["c1"]["answer"], chromosomes["c46"]["answer"]) == ("2", "mar")
