"""The example proxy of deploy/, with TLS, on a port of its own, under /lab/."""

from playwright.sync_api import expect

from structip_web.imaging import encode_image
from structip_web.karyotype.synthetic import draw_spread
from tests.e2e.cells import assert_answer, relabel
from tests.e2e.checks import sign_in, wait_for_revision
from tests.support.instance import Instance
from tests.support.services import Nginx


def test_sign_in_upload_deep_link_and_socket_work_behind_proxy(open_page, tmp_path):
    def open_by_form(username, url):
        page = open_page(proxy.url, ignore_https_errors=True)
        page.goto(url)
        sign_in(page, username)
        expect(page.get_by_role("button", name="Your account")).to_be_visible()
        return page

    instance = Instance(tmp_path / "data")
    with Nginx(instance.port) as proxy:
        instance.env["STRUCTIP_PUBLIC_URL"] = proxy.url
        with instance.with_users():
            author = open_by_form("annotator", proxy.url + "/")
            author.get_by_role("button", name="New case").first.click()
            author.get_by_label("Accession or title").fill("24-0117")
            author.keyboard.press("Enter")
            expect(author.get_by_text("No cells yet")).to_be_visible()
            spread = {"name": "spread.png", "mimeType": "image/png", "buffer": encode_image(draw_spread().image, "png")}
            author.locator("input[type=file]").last.set_input_files(spread)
            wait_for_revision(author, 1)

            viewer = open_by_form("teammate", author.url)
            assert viewer.url == author.url
            expect(author.locator("header").get_by_role("img", name="Teammate")).to_be_visible()  # only by socket
            relabel(author, "c1", "x")
            assert_answer(viewer, "c1", "X")
            assert {(cookie["secure"], cookie["path"]) for cookie in viewer.context.cookies()} == {(True, "/lab/")}

            picture = f"{proxy.url}/api/items/{author.url.rpartition('/')[2]}/pictures/cell.webp"
            assert viewer.request.get(picture).headers["cache-control"].startswith("private")
            viewer.context.clear_cookies()
            assert viewer.request.get(picture).status == 401
    log = instance.log_path.read_text()
    assert '"status": 200' in log
    assert "24-0117" not in log
    assert "spread.png" not in log
