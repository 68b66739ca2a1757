import csv
from io import StringIO

import pytest

from tests.karyotype.test_export import extract_page_texts
from tests.support.workflow import CaseDriver, assert_error, assert_success


@pytest.fixture
def driver(get_client):
    return CaseDriver.create(get_client, "karyotype", collected="2026-05-01", received="2026-05-03")


def get_banding(driver):
    return assert_success(driver.get("guest", "report/"))["banding"]


def test_details_are_in_the_report_and_the_exports(driver):
    assert get_banding(driver) == "G, 250 bands (estimated)"  # the bars are 4.1 widths long on average
    details = {"band_resolution": 550, "culture": "=B", "slide": "2: 112.4, 18.9"}
    assert driver.post_item("annotator", "details", **details).status_code == 204
    assert get_banding(driver) == "G, 550 bands"
    (row,) = csv.DictReader(StringIO(driver.get("guest", "exports/cells.csv").content.decode()))
    assert [row[name] for name in details] == ["550", "'=B", "2: 112.4, 18.9"]
    text = extract_page_texts(driver.get("guest", "exports/report.pdf").content)[0]
    assert [part for part in ("01 May 2026", "03 May 2026", "550 bands", "=B", "112.4") if part not in text] == []

    driver.post_item("annotator", "details", band_resolution=None)
    assert "estimated" in get_banding(driver)
    assert assert_success(driver.get("guest"))["items"][0]["culture"] == "=B"


def test_invalid_details_are_refused(driver):
    assert_error(driver.post_item("annotator", "details", band_resolution=5), 400)
    for text in ("2026-02-30", "20260501", "1 May"):
        response = driver.get_client("annotator").patch(
            f"/api/cases/{driver.case}/", {"collected": text}, content_type="application/json"
        )
        assert "YYYY-MM-DD" in assert_error(response, 400)
