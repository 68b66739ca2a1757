"""Page object for the landmark matching workspace."""

import base64
import re
from io import BytesIO

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from tests.e2e.checks import wait_until_saved


class PairPage:
    def __init__(self, page):
        self.page, self.revision = page, 1
        self.question = page.locator(".pair-answers [role=status]")
        self.remarks = page.locator(".pair-remarks")
        expect(self.get_pane("fixed")).to_have_attribute("aria-busy", "false")

    def get_pane(self, side):
        return self.page.locator(f".pair-pane[data-side={side}]")

    def get_row(self, point):
        return self.page.locator(f'tr[data-point="{point}"]')

    def get_button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def wait_for_render(self):
        """Wait three animation frames, so that the canvases are current."""
        self.page.evaluate("async () => { for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame) }")

    def get_view_matrix(self, side):
        """Return the 2x3 matrix from image to pane coordinates."""
        self.wait_for_render()
        numbers = re.search(r"\((.*)\)", self.get_pane(side).get_attribute("data-matrix"))[1]
        return np.array(numbers.split(","), float).reshape(3, 2).T

    def to_screen_point(self, side, point):
        box = self.get_pane(side).bounding_box()
        return (self.get_view_matrix(side) @ [*point, 1] + (box["x"], box["y"])).tolist()

    def get_view_centre(self, side):
        matrix, box = self.get_view_matrix(side), self.get_pane(side).bounding_box()
        return np.linalg.solve(matrix[:, :2], (box["width"] / 2, box["height"] / 2) - matrix[:, 2])

    def click_point(self, side, point):
        self.page.mouse.click(*self.to_screen_point(side, point))

    def drag(self, side, start, end):
        start, end = self.to_screen_point(side, start), self.to_screen_point(side, end)
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=3)
        self.page.mouse.up()

    def press_keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def wait_for_action(self):
        """Wait until exactly one more action has been solved."""
        self.revision += 1
        search_timeout_ms = 180_000  # an action may trigger a search of the images
        expect(self.page.locator(".item")).to_have_attribute(
            "data-revision", str(self.revision), timeout=search_timeout_ms
        )
        wait_until_saved(self.page)

    def read_canvas(self, selector):
        """Return the RGBA pixels of the canvas at `selector`."""
        self.wait_for_render()
        url = self.page.locator(selector).evaluate("canvas => canvas.toDataURL()")
        return np.asarray(Image.open(BytesIO(base64.b64decode(url.split(",")[1]))))

    def capture_pane(self, side):
        """Return a greyscale screenshot of the pane."""
        self.wait_for_render()
        return np.asarray(Image.open(BytesIO(self.get_pane(side).screenshot())).convert("L"), float)

    def download_file(self, button):
        with self.page.expect_download() as download:
            self.get_button(button).click()
        expect(self.page.get_by_role("dialog")).to_be_hidden()
        return download.value


def to_file_payload(source):
    return {"name": source.name, "mimeType": "application/octet-stream", "buffer": source.data}
