"""Under any network failure, each action is applied exactly once or refused with a message."""

import pytest
from playwright.sync_api import expect

from structip_web.imaging import encode_image
from tests.e2e.cells import assert_answer, relabel
from tests.e2e.checks import assert_accessible, assert_save_state, sign_in, wait_for_revision, wait_until_saved
from tests.support.cells import make_bar_cell, seed_cell, seed_cells
from tests.support.instance import Instance, wait_until

ACTIONS_ROUTE = "**/actions/"


class SharedCell:
    def __init__(self, instance, ids):
        self.case, self.item = ids
        self.path, self.colleague = f"/cases/{self.case}/items/{self.item}", instance.create_client("teammate")

    def list_actions(self):
        events = self.colleague.get(f"/api/items/{self.item}/events/", params={"after": 1}).json()
        return [(event["actor"]["name"], event["kind"]) for event in events]

    def label_as_colleague(self, chromosome, label):
        self.colleague.act(self.item, {"type": "label", "chromosome": chromosome, "label": label}).raise_for_status()


@pytest.fixture(scope="module")
def seeded_ids(server):
    return seed_cells(server, "make_bar_cell()", 12)


@pytest.fixture
def cell(server, seeded_ids):
    return SharedCell(server, seeded_ids.pop())


@pytest.fixture
def page(open_as, cell):
    cell_page = open_as("annotator", cell.path)
    assert_answer(cell_page, "c1", "1")
    return cell_page


def test_offline_actions_are_displayed_and_sent_on_reconnect(page, cell):
    page.context.set_offline(True)
    relabel(page, "c1", "x")
    relabel(page, "c3", "y")
    assert_save_state(page, "Offline, 2 waiting")
    page.context.set_offline(False)
    wait_until_saved(page)
    assert cell.list_actions() == [("Annotator", "label")] * 2


def test_offline_undo_is_displayed_and_leaves_saved_edits(page, cell):
    page.keyboard.press("Control+z")
    expect(page.get_by_text("You have nothing to undo here.")).to_be_visible()
    wait_until_saved(page)
    relabel(page, "c1", "x")
    wait_until_saved(page)
    page.context.set_offline(True)
    relabel(page, "c3", "y")
    page.keyboard.press("Control+z")
    assert_answer(page, "c3", "2")
    page.keyboard.press("Control+z")
    expect(page.get_by_text("saved changes cannot be undone or redone now")).to_be_visible()
    assert_save_state(page, "Offline, 2 waiting")
    page.context.set_offline(False)
    wait_until_saved(page)
    assert_answer(page, "c1", "X")
    assert [kind for _, kind in cell.list_actions()] == ["label", "label", "undo"]


def test_queued_redo_of_refused_edit_applies_nothing(page, cell):
    relabel(page, "c3", "y")
    wait_until_saved(page)
    page.keyboard.press("Control+z")
    expect(page.get_by_text("You undid")).to_be_visible()
    wait_until_saved(page)
    page.context.set_offline(True)
    relabel(page, "c1", "x")
    page.keyboard.press("Control+z")
    page.keyboard.press("Control+y")
    assert_save_state(page, "Offline, 3 waiting")
    cell.label_as_colleague("c1", "5")
    page.context.set_offline(False)
    assert_save_state(page, "1 refused")
    assert cell.list_actions() == [("Annotator", "label"), ("Annotator", "undo"), ("Teammate", "label")]


def test_refused_edits_are_one_list_with_retry_and_dismiss_all(page, cell):
    page.context.set_offline(True)
    for chromosome, key in [("c1", "x"), ("c3", "y"), ("c5", "9")]:
        relabel(page, chromosome, key)
        cell.label_as_colleague(chromosome, "5")
    page.context.set_offline(False)
    assert_save_state(page, "3 refused")
    rows = page.get_by_role("alert").get_by_role("listitem")
    descriptions = ["object 1 (1) as X", "object 3 (2) as Y", "object 5 (3) as 9"]
    expect(rows).to_contain_text([f"Label {description} in Planted / cell.png" for description in descriptions])
    assert_accessible(page)
    rows.nth(1).get_by_role("button", name="Retry").click()
    assert_save_state(page, "2 refused")
    page.get_by_role("button", name="Dismiss all").click()
    wait_until_saved(page)
    assert_answer(page, "c3", "Y")
    assert cell.list_actions() == [("Teammate", "label")] * 3 + [("Annotator", "label")]


def test_action_with_lost_response_applies_once(page, cell):
    page.route(ACTIONS_ROUTE, lambda route: (route.fetch(), route.abort()), times=2)
    relabel(page, "c1", "x")
    wait_for_revision(page, 2)
    wait_until_saved(page)
    assert cell.list_actions() == [("Annotator", "label")]


def test_action_is_resent_after_proxy_error_page(page, cell):
    page.route("**/api/**", lambda route: route.fulfill(status=404, content_type="text/html", body="Not Found"))
    relabel(page, "c1", "x")
    assert_save_state(page, "Offline, 1 waiting")
    page.unroute("**/api/**")
    wait_until_saved(page)
    assert cell.list_actions() == [("Annotator", "label")]


def test_comment_that_proxy_always_rejects_delays_no_other_change(page, cell):
    def reject_posts(route):
        return route.fulfill(status=403, body="Forbidden") if route.request.method == "POST" else route.continue_()

    page.route("**/comments/", reject_posts)
    page.get_by_role("button", name="Comments").click()
    page.get_by_label("Your comment").fill("Select one from each pair")
    page.keyboard.press("Control+Enter")
    relabel(page, "c1", "x")
    wait_for_revision(page, 2)
    assert_save_state(page, "Blocked, 1 waiting")
    expect(page.get_by_role("alert")).to_contain_text("Select one from each pair")
    expect(page.get_by_role("alert")).to_contain_text("rejects it with error 403")
    page.get_by_role("alert").get_by_role("button", name="Discard").click()
    wait_until_saved(page)


def test_outbox_survives_closed_tab_and_conflict_names_colleague(page, cell):
    context = page.context
    context.set_offline(True)
    relabel(page, "c1", "x")
    relabel(page, "c3", "y")
    context.route(ACTIONS_ROUTE, lambda route: route.abort())  # a closing page can briefly come back online
    cell.label_as_colleague("c1", "5")
    page.close()
    context.unroute(ACTIONS_ROUTE)
    context.set_offline(False)
    page = context.new_page()
    page.goto(cell.path)
    expect(page.get_by_role("alert")).to_contain_text("Teammate changed the same thing first")
    assert_save_state(page, "1 refused")
    assert_answer(page, "c1", "5")
    assert_answer(page, "c3", "Y")
    assert cell.list_actions() == [("Teammate", "label"), ("Annotator", "label")]


def test_outbox_survives_session_expiry_and_belongs_to_its_author(page, cell):
    page.context.clear_cookies(name="structip_session")
    relabel(page, "c1", "x")
    assert_save_state(page, "Signed out, 1 waiting")
    page.get_by_role("link", name="Sign in again").click()
    sign_in(page, "supervisor")
    assert_answer(page, "c1", "1")
    relabel(page, "c3", "y")
    wait_until_saved(page)
    assert cell.list_actions() == [("Supervisor", "label")]

    page.context.clear_cookies(name="structip_session")
    page.reload()
    sign_in(page, "annotator")
    wait_for_revision(page, 3)
    assert cell.list_actions() == [("Supervisor", "label"), ("Annotator", "label")]


def test_unresponsive_socket_is_replaced(page, cell):
    def ignore_first_socket(socket):
        if sockets:
            socket.connect_to_server()
        sockets.append(socket)

    sockets = []
    page.route_web_socket("**/ws/**", ignore_first_socket)
    page.clock.install()
    page.reload()
    assert_answer(page, "c1", "1")
    cell.label_as_colleague("c1", "5")
    page.clock.fast_forward(30_000)
    assert_answer(page, "c1", "5")
    wait_until(lambda: page.wait_for_timeout(1) or len(sockets) > 1)
    cell.label_as_colleague("c3", "6")
    assert_answer(page, "c3", "6")


def test_polling_replaces_blocked_sockets(page, cell):
    page.route_web_socket("**/ws/**", lambda socket: socket.close())
    page.reload()
    relabel(page, "c1", "x")
    wait_for_revision(page, 2)
    cell.label_as_colleague("c3", "6")
    assert_answer(page, "c3", "6")


def test_outbox_survives_server_restart(open_as, tmp_path):
    with Instance(tmp_path / "data").with_users() as instance:
        cell = SharedCell(instance, seed_cell(instance))
        page = open_as("annotator", cell.path, instance.url)
        relabel(page, "c1", "x")
        wait_for_revision(page, 2)
        instance.stop(kill=True)
        relabel(page, "c3", "y")
        assert_save_state(page, "Offline, 1 waiting")
        instance.start()
        wait_for_revision(page, 3)
        cell.label_as_colleague("c5", "6")
        assert_answer(page, "c5", "6")
        assert cell.list_actions() == [("Annotator", "label")] * 2 + [("Teammate", "label")]


def test_uploads_retry_per_file_and_name_invalid_file(page, cell):
    page.evaluate("""() => {
        const send = XMLHttpRequest.prototype.send, tried = new Set();
        XMLHttpRequest.prototype.send = function (body) {  // each upload arrives, but its first response is lost
            if (!tried.has(body)) Object.defineProperty(this, "status", { value: 0 });
            tried.add(body);
            send.call(this, body);
        };
    }""")
    spreads = {
        f"{seed}.png": encode_image(make_bar_cell(seed=seed).image.repeat(3, 0).repeat(3, 1), "png") for seed in (1, 2)
    }
    files = [{"name": name, "mimeType": "image/png", "buffer": data} for name, data in spreads.items()]
    files.insert(1, {"name": "cut.png", "mimeType": "image/png", "buffer": spreads["1.png"][:500]})
    page.locator("body > * input[type=file]").last.set_input_files(files)
    expect(page.get_by_role("alert")).to_contain_text("cut.png")
    expect(page.locator(".item-list li.upload")).to_have_count(0)
    names = [item["name"] for item in cell.colleague.get(f"/api/cases/{cell.case}/").json()["items"]]
    assert sorted(name for name in names if name != "cut.png") == ["1.png", "2.png", "cell.png"]
