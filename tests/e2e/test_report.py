import base64
from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from pypdf import PdfReader

from tests.e2e.cells import get_tile
from tests.e2e.checks import assert_accessible, wait_until_saved


@pytest.fixture
def case(server):
    """The ids of a case, and of its two trisomic and two normal cells."""
    return server.run_python("from tests.e2e.report_case import seed_case; print(*seed_case())").split()


def test_report_updates_when_colleague_changes_cell(open_as, case):
    report, cell = (
        open_as("teammate", f"/cases/{case[0]}/report"),
        open_as("annotator", f"/cases/{case[0]}/items/{case[1]}"),
    )
    iscn_input = report.get_by_label("ISCN string")
    expect(iscn_input).to_have_value("47,XY,+21[2]/46,XY[2]")
    expect(report.get_by_role("table").get_by_text("+1", exact=True)).to_have_count(2)
    expect(report.get_by_text("Not yet checked by a person: 4 cells")).to_be_visible()
    assert_accessible(report)

    expect(get_tile(cell, "c1")).to_be_visible()
    cell.keyboard.press("Shift+U")
    expect(report.get_by_text("4 analysed, 3 karyotyped")).to_be_visible()
    cell.keyboard.press("Shift+B")
    cell.get_by_label("Reason").fill("<b>Overspread</b>")
    cell.keyboard.press("Enter")
    expect(iscn_input).to_have_value("46,XY")
    expect(report.get_by_text("+21 in cell 2")).to_be_visible()
    expect(report.get_by_text("<b>Overspread</b>")).to_be_visible()

    report.get_by_role("button", name="Excluded: the use of").click()
    report.get_by_role("menuitem", name="Counted").click()
    expect(cell.get_by_role("button", name="Counted: the use of")).to_be_visible()

    report.get_by_role("button", name="Compare 21").click()
    expect(report.get_by_role("list", name="Chromosome 21 in each cell").locator("canvas")).to_have_count(10)
    assert_accessible(report)
    for _ in range(2):
        name = report.get_by_role("navigation", name="Class").locator("[aria-pressed=true]").inner_text()
        report.keyboard.press("ArrowRight")
        expect(report.get_by_role("list", name=f"Chromosome {name} in each cell")).to_have_count(0)
    expect(report.get_by_role("list", name="Chromosome X in each cell").locator("canvas")).to_have_count(4)


def test_report_text_is_validated_saved_and_recovered(open_as, server, case):
    page, path = open_as("annotator", f"/cases/{case[0]}/report"), f"/api/cases/{case[0]}/report/"
    iscn_input, colleague = page.get_by_label("ISCN string"), server.create_client("teammate")
    expect(iscn_input).to_be_visible()
    page.keyboard.press("i")
    expect(iscn_input).to_be_focused()
    iscn_input.fill("47,XY,+25")
    expect(page.get_by_role("alert")).to_contain_text("At character")
    expect(page.get_by_role("button", name="Save", exact=True)).to_be_disabled()
    iscn_input.fill("46,XY")
    expect(page.get_by_text("The string leaves out 47,XY,+21")).to_be_visible()
    iscn_input.fill("47, XY, inv(9)(p12q13), +21[2]/46,XY[2]")
    expect(page.get_by_text("inv(9)(p12q13). Only counts and recorded rearrangements are compared")).to_be_visible()
    expect(page.get_by_text("The string disagrees")).to_have_count(0)
    page.keyboard.press("Enter")
    expect(iscn_input).to_have_value("47,XY,inv(9)(p12q13),+21[2]/46,XY[2]")
    page.get_by_role("button", name="Use the automatic string").click()
    expect(page.get_by_text("Automatic", exact=True)).to_be_visible()

    interpretation = page.get_by_role("textbox", name="Interpretation")
    interpretation.fill("Mine")
    colleague.post_json(f"{path}text/", {"field": "interpretation", "text": "Theirs", "was": ""})
    expect(page.get_by_role("alert")).to_contain_text("Theirs")
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    expect(interpretation).to_have_value("Mine")
    page.get_by_role("button", name="Replace theirs").click()
    wait_until_saved(page)
    assert colleague.get(path).json()["interpretation"] == "Mine"

    interpretation.fill("Typed just before printing")
    with page.expect_download() as download:
        page.get_by_role("button", name="Draft PDF").click()
    assert download.value.suggested_filename == "Planted draft report.pdf"
    assert "Typed just before printing" in PdfReader(download.value.path()).pages[0].extract_text()

    page.keyboard.press("e")
    expect(page.get_by_role("menuitem").first).to_be_focused()
    page.keyboard.press("End")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("no checked cell")


def test_exported_chromosome_matches_screen(open_as, server, case):
    client, item = server.create_client("annotator"), case[1]
    client.act(item, {"type": "adjust", "chromosomes": ["c1"], "angle": 205, "contrast": 0.6, "brightness": 0.1})
    client.act(item, {"type": "adjust", "chromosomes": ["c2"], "angle": 180, "straight": True})
    page = open_as("guest", f"/cases/{case[0]}/items/{item}")
    page.get_by_role("button", name="Export the karyogram").click()
    with page.expect_download() as download:
        page.get_by_role("menuitem", name="SVG").click()
    exported = ElementTree.parse(download.value.path())

    def decode_data_url(url):
        picture = Image.open(BytesIO(base64.b64decode(url.split(",")[1]))).convert("RGBA")
        return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("L")

    for key in ("c1", "c2", "c3"):
        displayed = decode_data_url(get_tile(page, key).locator("canvas").evaluate("canvas => canvas.toDataURL()"))
        (element,) = (node for node in exported.iter() if node.get("id", "").endswith(f"-{key}"))
        exported_image = decode_data_url(element.get("{http://www.w3.org/1999/xlink}href")).resize(displayed.size)
        assert np.abs(np.array(displayed, int) - exported_image).mean() < 14, key
