"""The progress and cancellation of jobs in the browser. A job's process is paused, so that the job stays running."""

from playwright.sync_api import expect

from structip_web.imaging import read_image
from tests.e2e.landmarks import PairPage
from tests.support.instance import Instance
from tests.support.job_processes import signal_job_processes
from tests.support.pairs import PairDriver, make_shifted_images


def export_warped_image(page):
    page.get_by_role("button", name="Export", exact=True).click()
    page.get_by_label("What").select_option("warped")
    page.get_by_role("button", name="Save", exact=True).click()


def test_export_and_search_show_progress_and_can_be_cancelled(open_as, tmp_path):
    with Instance(tmp_path / "data").with_users() as instance:
        pair = PairDriver(instance.create_client("annotator"), **make_shifted_images())
        page = PairPage(open_as("annotator", pair.path, instance.url)).page
        notice = page.locator(".job-notice")

        with page.expect_download() as download, signal_job_processes(instance):
            export_warped_image(page)
            expect(notice).to_contain_text("Warped image")
            expect(page.get_by_role("dialog")).to_have_count(0)
        assert read_image(download.value.path()).shape == (320, 400)

        with signal_job_processes(instance):
            export_warped_image(page)
            notice.get_by_role("button", name="Cancel").click()
            expect(notice).to_have_count(0)
            expect(page.get_by_role("alert")).to_have_count(0)

        assert pair.get("warped/").is_success  # its process replaces the cancelled one
        with signal_job_processes(instance):
            page.get_by_role("button", name="Solver settings").click()
            page.get_by_label("mirror image").check()
            page.get_by_role("button", name="Solve again").click()
            expect(notice).to_contain_text("Solving again")
            notice.get_by_role("button", name="Cancel").click()
            expect(page.locator(".refusals")).to_contain_text("It was cancelled.")
        assert pair.client.get_snapshot(pair.id)["revision"] == 1
