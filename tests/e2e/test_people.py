"""Account management in a browser, on an instance with a path prefix and an OIDC provider."""

import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.accounts.provider import CLIENT_ID, CLIENT_SECRET, run_mock_provider
from tests.accounts.steps import NEW_PASSWORD
from tests.accounts.totp import generate_totp_code
from tests.e2e.checks import assert_accessible
from tests.support.instance import Instance
from tests.support.users import PASSWORD


@pytest.fixture(scope="module")
def instance(tmp_path_factory):
    with run_mock_provider() as provider:
        oidc = {"OIDC_ISSUER": provider.url, "OIDC_CLIENT_ID": CLIENT_ID, "OIDC_CLIENT_SECRET": CLIENT_SECRET}
        instance = Instance(
            tmp_path_factory.mktemp("lab") / "data", "--no-demo", "--no-worker", OIDC_NAME="Campus", **oidc
        )
        instance.url += "/lab"
        instance.env |= {"STRUCTIP_PUBLIC_URL": instance.url, "no_proxy": "127.0.0.1"}
        assert instance.with_users().run_command("user", "promote", "outsider").returncode == 0
        with instance:
            yield instance


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def submit_form(page, **fields):
    for name, value in fields.items():
        page.locator(f"[name={name}]").fill(value)
    page.keyboard.press("Enter")


def assert_signed_in(page):
    expect(page.get_by_role("button", name="Your account")).to_be_visible()


def select_menu_item(page, menu, item):
    click_button(page, menu)
    page.get_by_role("menuitem", name=item).click()


def read_secret(page, noun):
    secret = page.get_by_label(f"The {noun}", exact=True).input_value()
    assert_accessible(page)
    click_button(page, "Close")
    return secret


def create_invitation(page, note):
    click_button(page, "Invite")
    submit_form(page, note=note)
    return read_secret(page, "link")


def test_invite_promote_reset_and_deactivate_user(instance, open_as, open_page):
    admin, page, name = open_as("administrator", "/people", instance.url), open_page(instance.url), "<b>Newcomer</b>"
    page.goto(create_invitation(admin, "A colleague"))
    expect(admin.get_by_role("region", name="Open invitations")).to_contain_text("A colleague")
    assert_accessible(page)
    submit_form(page, name=name, username="colleague", password1=PASSWORD, password2=PASSWORD)
    assert_signed_in(page)

    admin.reload()
    admin.get_by_label(f"Role of {name}").select_option("supervisor")
    page.get_by_role("link", name="Review", exact=True).click()
    expect(page.get_by_role("link", name="Audit log")).to_be_visible()
    admin.get_by_label(f"Role of {name}").select_option("annotator")
    expect(page.get_by_text("This is for supervisors")).to_be_visible()
    admin.get_by_label("Role of Administrator").select_option("guest")
    click_button(admin, "Change")
    expect(admin.get_by_role("alert")).to_contain_text("last administrator")
    click_button(admin, "Cancel")
    assert_accessible(admin)

    select_menu_item(admin, f"Manage {name}", "Reset password")
    click_button(admin, "Make link")
    page.goto(read_secret(admin, "link"))
    assert_accessible(page)
    submit_form(page, new_password1=NEW_PASSWORD, new_password2=NEW_PASSWORD)
    select_menu_item(page, "Your account", "Account settings")
    expect(page.get_by_role("region", name="Your clinics")).to_contain_text("Annotator")

    select_menu_item(admin, f"Manage {name}", "Deactivate")
    click_button(admin, "Deactivate")
    expect(admin.get_by_text("Deactivated")).to_be_visible()
    page.get_by_role("dialog", name="Signed out").get_by_role("link", name="Sign in again").click()
    page.wait_for_url("**/accounts/login/*")
    assert_accessible(page)
    submit_form(page, login="colleague", password=NEW_PASSWORD)
    expect(page.get_by_role("heading")).to_have_text("This account is deactivated")


def test_role_change_reaches_open_case_without_losing_typed_text(instance, open_as):
    admin = instance.create_client("administrator")
    page = open_as("annotator", f"/cases/{admin.create_case()}", instance.url)
    user = instance.create_client("annotator").get("/api/me/").json()
    member_path = f"/api/clinics/{user['clinics'][0]['id']}/members/{user['id']}/"
    click_button(page, "Case details")
    page.locator("[name=specimen]").fill("Half a sent")
    admin.put(member_path, json={"role": "guest"}).raise_for_status()
    expect(page.get_by_text("Choose files")).to_be_hidden()
    admin.put(member_path, json={"role": "annotator"}).raise_for_status()
    expect(page.get_by_text("Choose files")).to_be_visible()
    expect(page.locator("[name=specimen]")).to_have_value("Half a sent")


def test_clinic_can_require_totp(instance, open_as):
    page = open_as("outsider", "/people", instance.url)
    click_button(page, "New clinic")
    submit_form(page, name="Third clinic")
    expect(page.get_by_role("heading", level=1)).to_have_text("Third clinic")
    click_button(page, "Require")
    page.get_by_role("dialog").get_by_role("button", name="Require").click()
    secret = page.locator(".key").inner_text()
    assert_accessible(page)
    submit_form(page, code=generate_totp_code(secret))
    expect(page.locator(".codes li")).to_have_count(10)
    assert_accessible(page)
    page.get_by_role("link", name="I have kept them").click()
    select_menu_item(page, "Your account", "Sign out")
    submit_form(page, login="outsider", password=PASSWORD)
    expect(page.get_by_role("heading")).to_have_text("Enter your code")
    assert_accessible(page)
    submit_form(page, code=generate_totp_code(secret, periods_ahead=1))
    assert_signed_in(page)


def test_change_password_and_create_token(instance, open_as, open_page):
    page = open_as("teammate", "/people/account", instance.url)
    page.get_by_role("link", name="Change password").click()
    page.wait_for_url("**/lab/accounts/password/")
    assert_accessible(page)
    submit_form(page, oldpassword=PASSWORD, password1=NEW_PASSWORD, password2=NEW_PASSWORD)
    expect(page.get_by_text("Your password is changed")).to_be_visible()
    click_button(page, "New token")
    submit_form(page, name="A script", password=NEW_PASSWORD)
    script = open_page(instance.url, extra_http_headers={"Authorization": f"Bearer {read_secret(page, 'token')}"})
    assert script.goto(f"{instance.url}/api/me/").json()["username"] == "teammate"
    assert_accessible(page)
    click_button(page, "Revoke")
    expect(page.get_by_text("A script", exact=True)).to_be_hidden()
    assert script.reload().status == 401


def test_join_and_sign_in_through_oidc(instance, open_as, open_page):
    page = open_page(instance.url)
    page.goto(create_invitation(open_as("administrator", "/people", instance.url), "Someone on campus"))
    click_button(page, "Join with Campus")
    select_menu_item(page, "Your account", "Sign out")
    page.wait_for_url("**/lab/accounts/login/")
    page.goto(f"{instance.url}/people/account")
    click_button(page, "Sign in with Campus")
    page.get_by_role("link", name="Manage").click()
    expect(page.get_by_text("Connected as")).to_be_visible()
    assert_accessible(page)


def test_idle_page_is_locked_when_session_expires(instance, open_as):
    page = open_as("guest", "/", instance.url)
    page.clock.install()
    page.reload()
    assert_signed_in(page)
    with page.expect_response("**/lab/api/me/activity/") as activity_response:
        page.keyboard.press("Shift")
    assert activity_response.value.status == 204
    with closing(sqlite3.connect(instance.data_directory / "structip.sqlite3", timeout=60)) as database, database:
        database.execute("UPDATE django_session SET expire_date = datetime('now')")
    page.clock.fast_forward("31:00")
    expect(page.get_by_role("dialog", name="Signed out")).to_be_visible()
    page.clock.resume()
    assert_accessible(page)
    page.get_by_role("link", name="Sign in again").last.click()
    submit_form(page, login="guest", password=PASSWORD)
    assert_signed_in(page)
