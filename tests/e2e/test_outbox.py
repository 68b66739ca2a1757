"""Everything that a user types goes through the outbox, and workflow steps wait for it."""

import pytest
from playwright.sync_api import expect

from tests.e2e.checks import assert_accessible, assert_save_state, sign_in, wait_until_saved
from tests.e2e.karyogram import make_cell_fixture
from tests.support.instance import wait_until

TEXT_ROUTE = "**/report/text/"

open_cell = make_cell_fixture("make_bar_cell()", 5)


@pytest.fixture
def workspace(open_cell):
    return open_cell()


def get_api_paths(workspace):
    """Return the API paths of the workspace's case and item."""
    _, _, case_id, _, item_id = workspace.path.split("/")
    return f"/api/cases/{case_id}/", f"/api/items/{item_id}/"


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def open_report(page):
    page.get_by_role("link", name="Report").click()
    expect(page.get_by_label("ISCN string")).to_be_visible()
    return page.get_by_label("ISCN string"), page.get_by_role("textbox", name="Interpretation")


def test_offline_text_survives_closed_tab(workspace, server):
    page, context, client = workspace.page, workspace.page.context, server.create_client("teammate")
    case_path, item_path = get_api_paths(workspace)
    iscn_input, interpretation = open_report(page)
    context.set_offline(True)
    # The server normalises the first string, which must not make the second a conflict.
    for text in ("46, XY, inv(9)(p12q13)", "46,XY,inv(9)(p11q13)"):
        iscn_input.fill(text)
        iscn_input.press("Enter")
    interpretation.fill("A common variant")
    page.go_back()
    click_button(page, "Comments")
    page.get_by_label("Your comment").fill("Written offline")
    click_button(page, "Comment")
    expect(page.locator(".comment")).to_contain_text("Waiting to be sent")
    page.get_by_label("Your comment").fill("Half a sent")
    assert_save_state(page, "Offline, 4 waiting")
    page.close()

    context.set_offline(False)
    page = context.new_page()
    page.goto(workspace.path)
    assert_save_state(page, "1 unsaved")
    report = client.get(f"{case_path}report/").json()
    assert (report["iscn"], report["interpretation"]) == ("46,XY,inv(9)(p11q13)", "A common variant")
    assert [comment["text"] for comment in client.get(f"{item_path}comments/").json()] == ["Written offline"]
    click_button(page, "1 unsaved")
    expect(page.get_by_role("dialog")).to_contain_text("Half a sent")
    assert_accessible(page)
    click_button(page, "Discard")
    wait_until_saved(page)


def test_comment_is_not_sent_as_another_user(workspace, server):
    page = workspace.page
    click_button(page, "Comments")
    page.get_by_label("Your comment").fill("Mine")
    page.context.clear_cookies(name="structip_session")
    other_page = page.context.new_page()
    other_page.goto("/")
    sign_in(other_page, "supervisor")
    wait_until_saved(other_page)
    with page.expect_response("**/api/me/"):
        click_button(page, "Comment")
    assert_save_state(page, "Signed out, 1 waiting")
    assert server.create_client("teammate").get(f"{get_api_paths(workspace)[1]}comments/").json() == []


def test_submit_export_and_sign_wait_for_text(workspace, server, open_as):
    page, client, case_path = workspace.page, server.create_client("teammate"), get_api_paths(workspace)[0]

    def assert_submit_stops(reason):
        click_button(page, "Submit")
        expect(page.get_by_role("dialog", name="Not submitted")).to_contain_text(reason)
        click_button(page, "Close")

    workspace.act_by_keys("Shift+A")
    iscn_input, interpretation = open_report(page)
    iscn_input.fill("47,XY,+25")
    expect(page.get_by_role("alert")).to_contain_text("At character")
    assert_save_state(page, "1 unsaved")
    assert_submit_stops("The ISCN string is not saved")
    click_button(page, "Draft PDF")
    expect(page.get_by_text("Not exported. The ISCN string is not saved")).to_be_visible()
    click_button(page, "Discard")

    page.route(TEXT_ROUTE, lambda route: route.abort())
    interpretation.fill("Normal male karyotype")
    assert_submit_stops("the server cannot be reached")

    held_routes = []
    page.route(TEXT_ROUTE, lambda route: held_routes.append(route))
    wait_until(lambda: page.wait_for_timeout(1) or held_routes)
    click_button(page, "Submit")
    expect(page.get_by_role("button", name="Submit")).to_have_attribute("data-pending", "true")
    assert client.get(case_path).json()["status"] == "in_progress"
    held_routes[0].continue_()
    expect(page.get_by_role("region", name="Submitted by Annotator")).to_be_visible()
    assert client.get(f"{case_path}report/").json()["interpretation"] == "Normal male karyotype"

    supervisor = open_as("supervisor", workspace.path)
    click_button(supervisor, "Comments")
    supervisor.get_by_label("Your comment").fill("Agreed")
    click_button(supervisor, "Sign")
    expect(supervisor.get_by_role("dialog", name="Not signed")).to_contain_text("Your comment in cell.png is not saved")


def test_report_first_opened_offline_recovers(workspace):
    page = workspace.page
    page.context.set_offline(True)
    page.get_by_role("link", name="Report").click()
    click_button(page, "Try again")
    page.get_by_role("link", name="Cells").click()
    expect(workspace.get_tile("c1")).to_be_visible()
    page.get_by_role("link", name="Report").click()
    expect(page.get_by_text("This page could not be downloaded")).to_be_visible()
    page.context.set_offline(False)
    click_button(page, "Try again")
    expect(page.get_by_label("ISCN string")).to_have_value("46,XY")


def test_reload_keeps_review_mode_and_sign_out_warns_of_waiting_edit(workspace):
    page = workspace.page
    page.get_by_label("Way of working").select_option("Passive")
    page.reload()
    expect(page.get_by_label("Way of working")).to_have_value("passive")

    page.route("**/actions/", lambda route: route.abort())
    workspace.get_tile("c1").click()
    workspace.press_keys("x")
    click_button(page, "Your account")
    page.get_by_role("menuitem", name="Sign out").click()
    expect(page.get_by_role("dialog", name="Sign out?")).to_contain_text("1 unsaved change")
    click_button(page, "Sign out")
    page.wait_for_url("**/accounts/login/")
