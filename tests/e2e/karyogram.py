"""Page object for the karyotyping workspace."""

import re
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.e2e.cells import assert_answer, get_tile
from tests.e2e.checks import wait_for_revision, wait_until_saved
from tests.support.cells import CellDriver, seed_cells
from tests.support.instance import Client


def make_cell_fixture(cell, copy_count):
    """Return a fixture that opens a new copy of `cell`. All copies are seeded by one process, to start it once."""
    unused_ids = []

    @pytest.fixture
    def open_cell(server, open_as):
        def open_next_copy(username="annotator", **options):
            unused_ids.extend([] if unused_ids else seed_cells(server, cell, copy_count))
            case, item = unused_ids.pop()
            page = open_as(username, f"/cases/{case}/items/{item}", **options)
            client.cookies.update({cookie["name"]: cookie["value"] for cookie in page.context.cookies()})
            return CellPage(page, CellDriver(client, item))

        with Client(server.url) as client:
            yield open_next_copy

    return open_cell


def get_centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


class CellPage:
    def __init__(self, page, cell):
        self.page, self.cell, self.path = page, cell, re.sub(r"^http://[^/]*", "", page.url)
        page.emulate_media(reduced_motion="reduce")  # so that measured positions stay valid
        expect(self.get_tile("c1")).to_be_visible()

    def get_tile(self, key):
        return get_tile(self.page, key)

    def get_slot(self, answer):
        return self.page.locator(f"[data-slot='{answer}']")

    def get_button(self, name):
        return self.page.get_by_role("button", name=re.compile(rf"^{name}($|,| bands)"))

    def read_tile_pixels(self, key):
        return self.get_tile(key).locator("canvas").evaluate("canvas => canvas.toDataURL()")

    def assert_answers(self, answers):
        for key, answer in answers.items():
            assert_answer(self.page, key, answer)

    @contextmanager
    def expect_action(self):
        """Assert that the block submits exactly one action."""
        revision = int(self.page.locator(".item").get_attribute("data-revision"))
        yield
        wait_for_revision(self.page, revision + 1)
        wait_until_saved(self.page)

    def press_keys(self, keys):
        for key in keys.split():
            self.page.keyboard.press(key)

    def act_by_keys(self, keys):
        with self.expect_action():
            self.press_keys(keys)

    def act_by_button(self, name):
        with self.expect_action():
            self.get_button(name).click()

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=4)
        self.page.mouse.up()

    def swipe(self, start, end):
        send = self.page.context.new_cdp_session(self.page).send
        for step, (x, y) in enumerate(np.linspace(start, end, 5).tolist()):
            touch = {"type": "touchMove" if step else "touchStart", "touchPoints": [{"x": x, "y": y}]}
            send("Input.dispatchTouchEvent", touch)
        send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
