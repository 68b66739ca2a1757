import os

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.services import BROWSERS, find_program
from tests.support.users import PASSWORD

expect.set_options(timeout=30_000)
BROWSER_ARGUMENTS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture(scope="package")
def browser():
    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"  # Playwright keeps an event loop on this thread
    path = find_program(*BROWSERS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=BROWSER_ARGUMENTS)


@pytest.fixture
def open_page(browser):
    """Open a page in a new browser context. A script error or a CSP violation fails the test."""
    contexts, errors = [], []

    def create_page(url, **options):
        contexts.append(browser.new_context(base_url=url, **{"viewport": {"width": 1280, "height": 720}, **options}))
        contexts[-1].on("weberror", lambda error: errors.append(error.error))
        contexts[-1].on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
        return contexts[-1].new_page()

    yield create_page
    for context in contexts:
        context.close()
    assert not errors


@pytest.fixture
def open_as(open_page, request):
    """Open `path` as one of the test users, on the shared server unless `url` is given."""

    def open_signed_in(username, path="/", url=None, **options):
        url = url or request.getfixturevalue("server").url
        page = open_page(url, **options)
        # Two API requests are quicker than the form, which has tests of its own.
        page.request.get(f"{url}/accounts/login/")
        token = next(cookie["value"] for cookie in page.context.cookies() if cookie["name"] == "structip_csrf")
        form = {"login": username, "password": PASSWORD, "csrfmiddlewaretoken": token}
        assert page.request.post(f"{url}/accounts/login/", form=form, max_redirects=0).status == 302
        page.goto(url + path)
        expect(page.get_by_role("button", name="Your account")).to_be_visible()
        return page

    return open_signed_in
