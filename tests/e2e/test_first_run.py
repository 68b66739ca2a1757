import re

from playwright.sync_api import expect

from tests.e2e.checks import assert_accessible
from tests.support.instance import Instance
from tests.support.users import PASSWORD


def test_setup_link_creates_one_administrator(open_page, tmp_path):
    instance = Instance(tmp_path / "data")
    del instance.env["DJANGO_SETTINGS_MODULE"]  # this test covers the default settings
    with instance:
        link = re.search(r"link: (\S+)", instance.log_path.read_text())[1]
        page = open_page(instance.url)
        page.goto(link)
        assert_accessible(page)
        for name, value in {
            "clinic": "A lab",
            "username": "first",
            "password1": PASSWORD,
            "password2": PASSWORD,
        }.items():
            page.locator(f"[name={name}]").fill(value)
        page.keyboard.press("Enter")
        page.get_by_role("button", name="New case").first.click()
        page.get_by_label("Accession or title").fill("24-0117")
        page.keyboard.press("Enter")
        expect(page.get_by_text("No cells yet")).to_be_visible()
        assert_accessible(page)
        assert page.goto(link).status == 404
