"""A synthetic case with two clones, from its records to the signed report; and readers who conclude differently."""

from pathlib import Path

from playwright.sync_api import expect

from tests.e2e.checks import assert_accessible, wait_until_saved
from tests.karyotype.test_export import extract_page_texts
from tests.support.cells import CellDriver, seed_cell
from tests.support.users import PASSWORD
from tests.support.workflow import CaseDriver, assert_success

TRANSLOCATION, ISOCHROMOSOME = "t(9;22)(q34;q11.2)", "i(17)(q10)"
CASE_ISCN = f"46,XY,{TRANSLOCATION}[2]/46,sl,{ISOCHROMOSOME}[2]/46,XY[1]"


def test_two_clones_reach_the_signed_report(open_as, server):
    case, *items = server.run_python("from tests.e2e.rearranged_case import seed_case; print(*seed_case(5))").split()
    client, page = server.create_client("annotator"), open_as("annotator", f"/cases/{case}/report")
    assert_success(client.patch(f"/api/cases/{case}/", json={"acquired_in": "46,XY", "collected": "2026-05-01"}))
    for index, item in enumerate(items):
        if index < 4:
            CellDriver(client, item).act("rearrange", iscn=TRANSLOCATION, chromosomes=["c17", "c44"])
        if index < 2:
            CellDriver(client, item).act("rearrange", iscn=ISOCHROMOSOME, chromosomes=["c33"])
        assert_success(client.accept(item))
    expect(page.get_by_label("ISCN string")).to_have_value(CASE_ISCN)
    expect(page.get_by_title(TRANSLOCATION)).to_have_count(8)

    page.get_by_role("button", name="Karyotyped: the use of").first.click()
    page.get_by_role("menuitem", name="Details").click()
    page.get_by_label("Band resolution").fill("550")
    page.get_by_label("Culture").fill("B")
    page.get_by_label("Slide and coordinates").fill("2: 112.4, 18.9")
    assert_accessible(page)
    page.keyboard.press("Enter")
    expect(page.get_by_text("G, 250 to 550 bands (partly estimated)")).to_be_visible()
    wait_until_saved(page)
    assert_accessible(page)
    page.get_by_role("button", name="Export the karyogram of cell 1").click()
    with page.expect_download() as download:
        page.get_by_role("menuitem", name="Partial karyogram as SVG").click()
    assert b">der(22)<" in Path(download.value.path()).read_bytes()

    page.get_by_role("button", name="Submit", exact=True).click()
    supervisor = open_as("supervisor", f"/cases/{case}/report")
    supervisor.get_by_role("button", name="Sign", exact=True).click()
    expect(supervisor.get_by_role("dialog")).to_contain_text(CASE_ISCN)
    supervisor.get_by_label("Your password").fill(PASSWORD)
    supervisor.keyboard.press("Enter")
    with supervisor.expect_download() as download:
        supervisor.get_by_role("button", name="Signed PDF").click()
    text = "".join(extract_page_texts(Path(download.value.path()).read_bytes())).replace(" ", "")
    assert [part for part in (CASE_ISCN, "Partialkaryograms", "01May2026", "112.4") if part not in text] == []
    assert "DRAFT" not in text


def test_readers_who_wrote_different_strings_do_not_agree(open_as, server):
    driver = CaseDriver(server.create_client, "karyotype", *seed_cell(server))
    for reading, reader, change in zip(
        driver.start_double_reading(), ("annotator", "teammate"), (TRANSLOCATION, ISOCHROMOSOME), strict=True
    ):
        assert_success(reading.post(reader, "report/text", field="iscn", text=f"46,XY,{change}", was=""))
        reading.accept_and_submit(reader)
    page = open_as("supervisor", f"/cases/{driver.case}")
    page.get_by_role("link", name="Compare the readings").click()
    expect(page.get_by_role("heading", name="The readers differ on the ISCN string")).to_be_visible()
    expect(page.get_by_text("1 to settle", exact=True)).to_be_visible()
    assert_accessible(page)
    page.get_by_role("button", name=f"Teammate 46,XY,{ISOCHROMOSOME}").click()
    expect(page.get_by_text("All settled")).to_be_visible()
    assert assert_success(driver.get("guest", "report/"))["iscn"] == f"46,XY,{ISOCHROMOSOME}"
