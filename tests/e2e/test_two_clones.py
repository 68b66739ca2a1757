"""A synthetic case with two structural clones, from upload to a signed PDF, with the shipped models."""

import re

import numpy as np
from playwright.sync_api import expect
from pypdf import PdfReader

from structip_web.imaging import Source, encode_image
from structip_web.karyotype.rearrangements import parse_rearrangement
from structip_web.karyotype.synthetic import draw_spread
from tests.e2e.cells import get_tile
from tests.e2e.checks import wait_until_saved
from tests.e2e.landmarks import to_file_payload
from tests.support.cells import CellDriver
from tests.support.instance import wait_until
from tests.support.users import PASSWORD

TRANSLOCATION, DELETION = "t(4;11)(q21;q23)", "del(5)(q13q33)"
CELL_REARRANGEMENTS = (TRANSLOCATION, DELETION, TRANSLOCATION, DELETION)
EXPECTED_ISCN = f"46,XY,{TRANSLOCATION}[2]/46,XY,{DELETION}[2]"


class SyntheticCell:
    """An uploaded cell, with the true class of each object and the ids of the true products."""

    def __init__(self, page, driver, spread, iscn):
        self.page, self.driver, self.iscn = page, driver, iscn
        entities = driver.hypothesis["things"]
        centres = np.array([np.mean(entity["axis"], 0) for entity in entities.values()])
        ids = [list(entities)[np.linalg.norm(centres - axis.mean(0), axis=1).argmin()] for axis in spread.axes]
        self.labels = dict.fromkeys(entities, "discarded") | dict(zip(ids, spread.labels, strict=True))
        # `draw_spread` draws each product in place of the last chromosome of its class.
        last_ids = dict(zip(spread.labels, ids, strict=True))
        self.product_ids = {product.name: last_ids[product.label] for product in parse_rearrangement(iscn).products}

    def open(self):
        self.page.get_by_role("link", name="Cells", exact=True).click()
        self.page.locator(f".item-list a[href$='{self.driver.id}']").click()
        expect(self.page).to_have_url(re.compile(self.driver.id))
        expect(get_tile(self.page, "c1")).to_be_visible()

    def apply_keys(self, get_keys):
        """Select each object for which `get_keys(id, entity)` returns keys, and press them, until there is none."""
        for _ in self.labels:
            wait_until_saved(self.page)
            entities = self.driver.hypothesis["things"]
            entity_id = next((key for key, entity in entities.items() if get_keys(key, entity)), None)
            if not entity_id:
                return
            get_tile(self.page, entity_id).click()
            for key in get_keys(entity_id, entities[entity_id]):
                self.page.keyboard.press(key)

    def get_correction_keys(self, entity_id, entity):
        label = self.labels[entity_id]
        if entity["answer"] == label:
            return []
        return ["Delete"] if label == "discarded" else [*label.lower(), *["Enter"] * (label in ("1", "2"))]


def get_rejection_keys(_, entity):
    is_suggested = "rearrangement" in entity and not entity["rearrangement"]["confirmed"]
    return ["/"] if is_suggested or entity.get("warning") == "structure" else []


def record_rearrangement(page, cell):
    get_tile(page, next(iter(cell.product_ids.values()))).click()
    page.keyboard.press("Shift+E")
    page.get_by_label("ISCN").fill(cell.iscn)
    for name, entity_id in cell.product_ids.items():
        page.get_by_role("combobox", name=f"{name} is").select_option(entity_id)
    page.get_by_role("button", name="Record", exact=True).click()
    expect(page.get_by_text(f"{cell.iscn} is undecided in")).to_be_visible()


def review_other_cells(page, iscn, cells):
    page.get_by_role("paragraph").filter(has_text=f"{iscn} is undecided in").get_by_role("link").click()
    review = page.get_by_role("region", name=iscn)
    for number, cell in enumerate(cells, 1):
        card = review.get_by_role("listitem", name=f"Cell {number}")
        expect(card.locator("canvas").first).to_be_visible()
        if card.get_attribute("data-status") in ("confirmed", "rejected"):
            continue
        expect(card).to_have_attribute("aria-current", "true")
        for name, entity_id in cell.product_ids.items() if cell.iscn == iscn else ():
            card.get_by_role("button", name=f"{cell.driver[entity_id]['name']} is {name}").click()
        page.keyboard.press("Enter" if cell.iscn == iscn else "/")
    expect(review.get_by_role("status")).to_have_text("2 confirmed2 rejected All decided")


def test_two_clones_from_upload_to_signed_report(server, open_as):
    client = server.create_client("annotator")
    case_id = client.create_case(acquired_in="46,XY")
    page = open_as("annotator", f"/cases/{case_id}", reduced_motion="reduce")
    spreads = [draw_spread(seed, crossings=0, rearrangement=iscn) for seed, iscn in enumerate(CELL_REARRANGEMENTS)]
    sources = [Source(f"{index}.png", encode_image(spread.image, "png")) for index, spread in enumerate(spreads)]
    page.locator("input[type=file]").set_input_files([to_file_payload(source) for source in sources])

    def get_analysed_items():
        items = client.get(f"/api/cases/{case_id}/").json()["items"]
        return [item["status"] for item in items] == ["ready"] * len(spreads) and items

    cells = [
        SyntheticCell(page, CellDriver(client, item["id"]), spread, iscn)
        for item, spread, iscn in zip(wait_until(get_analysed_items, 180), spreads, CELL_REARRANGEMENTS, strict=True)
    ]
    for cell in cells:
        cell.open()
        cell.apply_keys(cell.get_correction_keys)
    for cell in cells[:2]:
        cell.open()
        record_rearrangement(page, cell)
        review_other_cells(page, cell.iscn, cells)
    for cell in cells:
        cell.open()
        cell.apply_keys(get_rejection_keys)
        expect(page.locator(".headline")).to_have_text(f"46,XY,{cell.iscn}")
        page.get_by_role("button", name="Accept all").click()
        expect(page.locator(".item > .toolbar .badge.good")).to_have_text("Accepted")

    page.get_by_role("link", name="Report", exact=True).click()
    expect(page.get_by_label("ISCN string")).to_have_value(EXPECTED_ISCN)
    page.get_by_role("button", name="Submit").click()
    supervisor = open_as("supervisor", f"/cases/{case_id}")
    supervisor.get_by_role("button", name="Sign", exact=True).click()
    supervisor.get_by_label("Your password").fill(PASSWORD)
    supervisor.keyboard.press("Enter")
    with supervisor.expect_download() as download:
        supervisor.get_by_role("link", name="Report, version 1").click()
    page_texts = [re.sub(r"[\s\u200b]", "", each.extract_text()) for each in PdfReader(download.value.path()).pages]
    assert EXPECTED_ISCN in page_texts[0]
    assert "Supervisor" in "".join(page_texts)
    assert all(f"46,XY,{iscn}" in "".join(page_texts[1:]) for iscn in (TRANSLOCATION, DELETION))
