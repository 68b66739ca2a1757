"""Steps and checks that apply to any screen."""

from playwright.sync_api import expect

from tests.support.instance import ROOT
from tests.support.users import PASSWORD

AXE_SCRIPT = ROOT / "frontend/node_modules/axe-core/axe.min.js"


def sign_in(page, username, password=PASSWORD):
    page.locator("[name=login]").fill(username)
    page.locator("[name=password]").fill(password)
    page.keyboard.press("Enter")


def assert_accessible(page):
    """Assert that axe finds no serious violation: by any rule in the light theme, and of contrast in the dark one."""
    page.evaluate(AXE_SCRIPT.read_text())
    for scheme, options in (("dark", {"runOnly": ["color-contrast", "link-in-text-block"]}), ("light", {})):
        page.emulate_media(color_scheme=scheme)
        # For some seconds react-aria's announcer refers to removed buttons.
        violations = page.evaluate("options => axe.run({exclude: '[data-live-announcer]'}, options)", options)[
            "violations"
        ]
        serious_violations = [violation for violation in violations if violation["impact"] in ("serious", "critical")]
        assert not serious_violations, [
            (scheme, violation["id"], [node["html"] for node in violation["nodes"][:3]])
            for violation in serious_violations
        ]


def assert_save_state(page, text):
    expect(page.locator(".save-state")).to_have_text(text)


def wait_until_saved(page):
    assert_save_state(page, "Saved")


def wait_for_revision(page, revision):
    expect(page.locator(".item")).to_have_attribute("data-revision", str(revision))
