"""The main jobs and the outbox in Firefox. A colleague acts through the API."""

import pytest
from selenium.webdriver import Keys

from structip_web.imaging import encode_image
from structip_web.karyotype.synthetic import draw_spread
from structip_web.matching.images.synthetic import demo_pair
from tests.e2e.firefox import FirefoxPage, launch_firefox
from tests.support.cells import seed_cells
from tests.support.users import PASSWORD

pytestmark = pytest.mark.e2e


@pytest.fixture(scope="module")
def signed_in_page(server):
    with launch_firefox() as driver:
        page = FirefoxPage(driver, server.url)
        page.open_path("/")
        page.find_element("[name=login]").send_keys("annotator")
        page.find_element("[name=password]").send_keys(PASSWORD, Keys.ENTER)
        page.find_element(".save-state")
        yield page


@pytest.fixture
def page(signed_in_page):
    """A script error fails the test."""
    errors, script = [], signed_in_page.driver.script
    handler_id = script.add_javascript_error_handler(lambda entry: errors.append(entry.text))
    yield signed_in_page
    script.remove_javascript_error_handler(handler_id)
    signed_in_page.set_offline(False)
    signed_in_page.driver.execute_script("localStorage.clear()")
    assert not errors


@pytest.fixture(scope="module")
def colleague(server):
    return server.create_client("teammate")


@pytest.fixture(scope="module")
def seeded_ids(server):
    return seed_cells(server, "make_bar_cell()", 2)


def upload_images(page, directory, **images):
    for name, image in images.items():
        (directory / f"{name}.png").write_bytes(encode_image(image, "png"))
    page.upload_files(directory / f"{name}.png" for name in images)


def assert_answer(page, chromosome_id, answer):
    page.find_element(f".cell-tile[data-id='{chromosome_id}'][data-answer='{answer}']")


def relabel_chromosome(page, chromosome_id, key):
    page.find_element(f".cell-tile[data-id='{chromosome_id}']").click()
    page.press_keys(key)
    assert_answer(page, chromosome_id, key.upper())


def wait_for_revision(page, revision):
    page.find_element(f".item[data-revision='{revision}']")
    page.find_element(".save-state", "Saved")


def get_item_id(page):
    return page.driver.current_url.rpartition("/")[2]


def test_karyotyping_from_upload_to_correction(page, colleague, tmp_path):
    page.open_path(f"/cases/{colleague.create_case()}")
    upload_images(page, tmp_path, spread=draw_spread().image)
    page.find_element(".headline", "46,XY")
    tile = page.find_element(".cell-tile[data-answer='7']")
    chromosome_id = tile.get_attribute("data-id")
    page.drag_element(tile, page.find_element("[data-slot='8']"))
    for revision, key, answer in [(2, "z", "8"), (3, "y", "7"), (4, None, "8")]:
        wait_for_revision(page, revision)
        assert_answer(page, chromosome_id, answer)
        if key:
            page.press_keys(key, Keys.CONTROL)
    colleague.act(get_item_id(page), {"type": "label", "chromosome": chromosome_id, "label": "9"})
    assert_answer(page, chromosome_id, "9")


def test_matching_from_upload_to_acceptance(page, colleague, tmp_path):
    page.open_path(f"/cases/{colleague.create_case('matching')}")
    moving, fixed, _ = demo_pair()
    upload_images(page, tmp_path, moving=moving, fixed=fixed)
    page.click_control("Match")
    page.find_element(".pair-pane[data-side=fixed][aria-busy=false]")
    page.find_element("tr[data-point^=m] td").click()
    page.find_element(".pair-answers button:enabled", "No partner").click()
    wait_for_revision(page, 2)
    page.click_control("Accept all")
    page.find_element(".item .badge.good", "Accepted")
    assert colleague.get_snapshot(get_item_id(page))["hypothesis"]["summary"]["accepted"]


def test_report_first_opened_offline_recovers_and_submit_waits_for_its_text(page, colleague, seeded_ids):
    case_id, item_id = seeded_ids.pop()
    colleague.accept(item_id)
    page.open_path(f"/cases/{case_id}")
    assert_answer(page, "c1", "1")
    page.set_offline(True)
    page.click_control("Report")
    page.find_element(".state", "This page could not be downloaded")
    page.set_offline(False)
    page.click_control("Try again")
    page.find_element(".report-string").send_keys(Keys.END, ",+25")
    page.find_element("[role=alert]", "At character")
    page.click_control("Submit")
    page.find_element("[role=dialog]", "The ISCN string is not saved")
    page.click_control("Close")
    page.click_control("Discard")
    page.find_element("textarea[dir=auto]").send_keys("Normal male karyotype")
    page.click_control("Submit")
    page.find_element(".case-banner", "Submitted by Annotator")
    assert colleague.get(f"/api/cases/{case_id}/report/").json()["interpretation"] == "Normal male karyotype"


def test_offline_changes_survive_closed_tab_and_refused_edit_is_retried(page, colleague, seeded_ids):
    case_id, item_id = seeded_ids.pop()
    page.open_path(f"/cases/{case_id}")
    assert_answer(page, "c1", "1")
    page.set_offline(True)
    for chromosome_id, key in [("c1", "x"), ("c3", "y"), ("c5", "9")]:
        relabel_chromosome(page, chromosome_id, key)
    page.press_keys("z", Keys.CONTROL)
    assert_answer(page, "c5", "3")
    page.click_control("Comments")
    page.find_element(".composer textarea").send_keys("Written offline")
    page.click_control("Comment")
    page.find_element(".save-state", "Offline, 5 waiting")
    colleague.act(item_id, {"type": "label", "chromosome": "c1", "label": "5"}).raise_for_status()

    page.replace_tab()
    page.set_offline(False)
    page.open_path(f"/cases/{case_id}")
    page.find_element(".save-state", "1 refused")
    page.find_element("[role=alert]", "Teammate changed the same thing first")
    page.click_control("Retry")
    wait_for_revision(page, 6)
    entities = colleague.get_snapshot(item_id)["hypothesis"]["things"]
    assert [entities[chromosome_id]["answer"] for chromosome_id in ("c1", "c3", "c5")] == ["X", "Y", "3"]
    assert [comment["text"] for comment in colleague.get(f"/api/items/{item_id}/comments/").json()] == [
        "Written offline"
    ]
