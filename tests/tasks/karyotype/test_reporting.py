import csv
import zipfile
from io import BytesIO, StringIO

import pytest
from PIL import Image
from pypdf import PdfReader

from structip_web.cases.models import Case, File, Item
from structip_web.errors import InputError
from structip_web.interaction.models import Event
from structip_web.interaction.registry import get_task
from structip_web.tasks.karyotype.reporting.downloads import EXPORT_NAMES, KARYOGRAM_FORMATS
from structip_web.training.datasets import read_cells, split_by_case
from structip_web.workflow import signing
from tests.conftest import read_body
from tests.support.cells import MALE_LABELS, make_bar_cell, upload_cell

TRISOMY = (*MALE_LABELS, "21")


@pytest.fixture
def client(get_client):
    return get_client("annotator")


def make_case(client, *cells, seed=0, accept=True, **details):
    case = client.create_case(**details)
    items = [upload_cell(client, case, predictions, seed + index) for index, predictions in enumerate(cells)]
    for item in items if accept else ():
        client.accept(item)
    return case, items


def get_report(client, case):
    return client.get(f"/api/cases/{case}/report/").json()


def set_text(client, case, field, text, was=""):
    return client.post_json(f"/api/cases/{case}/report/text/", {"field": field, "text": text, "was": was})


def set_use(client, item, use, **fields):
    return client.post_json(f"/api/items/{item}/use/", {"use": use, **fields})


def get_export(client, case, name):
    return client.get(f"/api/cases/{case}/exports/{name}")


def extract_pdf_text(response):
    return " ".join(" ".join(page.extract_text() for page in PdfReader(BytesIO(response.content)).pages).split())


def test_iscn_reflects_labels_uses_and_trashed_cells(client):
    case, items = make_case(client, TRISOMY, TRISOMY, MALE_LABELS, MALE_LABELS, MALE_LABELS, accept=False)
    first = get_report(client, case)
    assert (first["iscn"], first["items"]) == ("47,XY,+21[2]/46,XY[3]", items)
    assert first["provisional"] == ["Not yet checked by a person: 5 cells."]

    client.act(items[0], {"type": "label", "chromosome": "c47", "label": "discarded"})
    assert get_report(client, case)["other_findings"] == [{"text": "+21", "cells": [2]}]
    assert set_use(client, items[1], "excluded", reason="Two cells overlap").status_code == 204
    client.post_json(f"/api/items/{items[2]}/trash/")
    set_use(client, items[3], "counted")
    for item in (items[0], *items[3:]):
        client.accept(item)
    last = get_report(client, case)
    assert (last["iscn"], last["other_findings"], last["provisional"]) == ("46,XY", [], [])
    assert last["tally"] == {"counted": 3, "analysed": 2, "karyotyped": 2, "excluded": 1, "failed": 0}


def test_failed_cell_is_listed_until_trashed(client):
    case, items = make_case(client, *[MALE_LABELS] * 4)
    Item.objects.filter(pk=items[1]).update(status=Item.Status.FAILED, problem="Truncated file", hypothesis={})
    report = get_report(client, case)
    assert (report["tally"]["counted"], report["tally"]["excluded"], report["tally"]["failed"]) == (3, 0, 1)
    assert report["provisional"] == ["Could not be analysed, and not counted: cell 2 (cell 1.png)."]

    failed_cells = get_export(client, case, "case.json").json()["failed_cells"]
    assert failed_cells == [{"number": 2, "name": "cell 1.png", "reason": "Truncated file"}]
    rows = list(csv.DictReader(StringIO(get_export(client, case, "cells.csv").content.decode())))
    assert [row["cell"] for row in rows] == ["1", "2", "3", "4"]
    assert (rows[1]["use"], rows[1]["reason"], rows[1]["mar"]) == ("failed", "Truncated file", "0")
    pdf_text = extract_pdf_text(get_export(client, case, "report.pdf"))
    assert all(phrase in pdf_text for phrase in ("1 cell could not be analysed", "Truncated file", "Provisional"))

    client.post_json(f"/api/items/{items[1]}/trash/")
    assert get_report(client, case)["provisional"] == []


def test_exclusion_requires_reason_and_each_change_logs_one_event(client):
    case, (item,) = make_case(client, MALE_LABELS)
    assert set_use(client, item, "excluded", reason=" ").status_code == 400
    for _ in range(2):
        set_use(client, item, "excluded", reason="Overspread")
    set_use(client, item, "analysed", reason="Overspread")
    events = Event.objects.filter(kind="use", item=item).order_by("number")
    assert [event.text for event in events] == ["excluded cell 0.png: Overspread", "marked cell 0.png as analysed"]
    assert get_report(client, case)["cells"][0]["reason"] == ""


def test_edited_iscn_is_validated_normalized_and_compared(client):
    case, _ = make_case(client, MALE_LABELS, MALE_LABELS, MALE_LABELS)

    def check_iscn(text):
        return client.post_json(f"/api/cases/{case}/report/check/", {"text": text}).json()

    assert check_iscn("  46,XY,t(9;23)(q34;q11)")["fault"]["position"] in range(8, 14)
    assert check_iscn("45, XY, –7")["text"] == "45,XY,-7"
    assert "No cell fits" in check_iscn("45, XY, –7")["disagreements"][0]
    assert set_text(client, case, "iscn", "46,XY,+21").status_code == 400

    saved = set_text(client, case, "iscn", "46, XY, t(9;22)(q34;q11.2)").json()
    assert (saved["iscn"], saved["automatic"]) == ("46,XY,t(9;22)(q34;q11.2)", "46,XY")
    assert saved["disagreements"] == [
        "Not checked: t(9;22)(q34;q11.2). Only counts and recorded rearrangements are compared."
    ]
    pdf_text = extract_pdf_text(get_export(client, case, "report.pdf"))
    assert "Not checked against the cells t(9;22)(q34;q11.2)" in pdf_text
    assert "disagrees" not in pdf_text
    for seed in (8, 9):
        upload_cell(client, case, TRISOMY, seed)
    assert "leaves out 47,XY,+21" in get_report(client, case)["disagreements"][0]
    assert set_text(client, case, "iscn", "", was=saved["iscn"]).json()["iscn"] == "47,XY,+21[2]/46,XY[3]"


def test_stored_strings_that_are_now_rejected_still_open(client):
    case, _ = make_case(client, MALE_LABELS)
    stored_text = "46,XY,i(17)(q21)"
    assert set_text(client, case, "iscn", stored_text).status_code == 400
    with pytest.raises(InputError, match="centromere"):
        get_task("karyotype").validate_case_details({"acquired_in": stored_text})
    Case.objects.filter(pk=case).update(iscn=stored_text, acquired_in="46,XY,inv(9)(q13p12)")
    report = get_report(client, case)
    assert report["iscn"] == get_export(client, case, "case.json").json()["iscn"] == stored_text
    assert "not valid ISCN at character 13" in report["disagreements"][0]
    assert stored_text in extract_pdf_text(get_export(client, case, "report.pdf"))
    assert set_text(client, case, "iscn", "", was=stored_text).json()["iscn"] == "46,XY,inv(9)(q13p12)c[1]"


def test_stale_text_update_conflicts(client, get_client):
    case, _ = make_case(client)
    for _ in range(2):  # a retry is idempotent
        assert set_text(get_client("teammate"), case, "interpretation", "Theirs").status_code == 200
    response = set_text(client, case, "interpretation", "Mine")
    assert (response.status_code, response.json()["detail"]) == (409, "Teammate changed the interpretation meanwhile.")
    assert set_text(client, case, "interpretation", "Mine", was="Theirs").json()["interpretation"] == "Mine"
    assert Event.objects.filter(kind="interpretation").count() == 2


def test_signing_freezes_report_and_amendment_shows_reason(client, users):
    case, (item,) = make_case(client, MALE_LABELS, name="24-0117")
    set_text(client, case, "interpretation", "Nothing found.")
    assert "DRAFT" in extract_pdf_text(get_export(client, case, "report.pdf"))
    signing.submit_case(users["annotator"], case)
    signing.sign_case(users["supervisor"], case, Case.objects.get(pk=case).revision)

    signed = get_export(client, case, "report.pdf")
    assert signed.content == client.get(f"/api/cases/{case}/versions/1/report/").content
    text = extract_pdf_text(signed)
    assert all(phrase in text for phrase in ("24-0117", "Supervisor", "Annotator", "Nothing found.", "46,XY"))
    assert "DRAFT" not in text
    assert set_text(client, case, "iscn", "45,X").status_code == set_use(client, item, "counted").status_code == 409

    signing.amend_case(users["supervisor"], case, "A cell was misread")
    text = extract_pdf_text(get_export(client, case, "report.pdf"))
    assert all(phrase in text for phrase in ("DRAFT", "Version 2", "A cell was misread", "Supervisor"))
    assert "Superseded" not in text


@pytest.mark.slow
def test_exports_are_attachments_without_source_metadata(client):
    case, (item,) = make_case(client, MALE_LABELS, name='a"; b=\r\n../名')
    exif, tagged_png = Image.Exif(), BytesIO()
    exif[0x010E] = "PATIENT NAME"
    Image.fromarray(make_bar_cell().image).save(tagged_png, "png", exif=exif)
    upload = File.objects.get(item=item, role="cell")
    upload.blob.save("tagged", tagged_png)
    assert b"PATIENT NAME" in upload.read().data

    paths = [f"/api/cases/{case}/exports/{name}" for name in EXPORT_NAMES]
    for path in paths + [f"/api/items/{item}/karyogram.{file_format}" for file_format in KARYOGRAM_FORMATS]:
        response = client.get(path)
        assert response["Content-Disposition"].startswith(
            "attachment; filename*=utf-8''a%22%3B%20b%3D__.._%E5%90%8D"
        ), path
        assert b"PATIENT NAME" not in read_body(response), path
    assert get_export(client, case, "case.json").json()["cells"][0]["chromosomes"][0]["box"] == [13, 10, 27, 90]


@pytest.mark.slow
def test_zip_is_sent_without_gzip(client):
    case, items = make_case(client, MALE_LABELS, TRISOMY, MALE_LABELS)
    client.post_json(f"/api/items/{items[0]}/trash/")
    response = client.get(f"/api/cases/{case}/exports/karyograms.zip", headers={"Accept-Encoding": "gzip"})
    assert (response.get("Content-Encoding"), response["Content-Type"]) == (None, "application/zip")
    with zipfile.ZipFile(BytesIO(read_body(response))) as archive:
        assert archive.namelist() == ["cell-1.png", "cell-2.png"]
        zipped_png = archive.read("cell-2.png")
    response = client.get(f"/api/items/{items[2]}/karyogram.png")
    assert (response.content, response["Content-Disposition"][-11:]) == (zipped_png, 'cell 2.png"')


def test_unavailable_exports_return_errors(client):
    case, (item,) = make_case(client, MALE_LABELS, accept=False)
    assert get_export(client, case, "other.pdf").status_code == 404
    assert client.get(f"/api/items/{item}/karyogram.gif").status_code == 404
    assert "no checked cell" in get_export(client, case, "training.zip").json()["detail"]
    client.post_json(f"/api/items/{item}/trash/")
    assert (
        client.get(f"/api/items/{item}/karyogram.png").status_code
        == set_use(client, item, "counted").status_code
        == 409
    )

    matching_case = client.create_case("matching")
    assert (
        client.get(f"/api/cases/{matching_case}/report/").status_code
        == get_export(client, matching_case, "cells.csv").status_code
        == 404
    )
    assert set_text(client, matching_case, "iscn", "46,XY").status_code == 409


@pytest.mark.slow
def test_clinic_training_set_has_distinct_accepted_cells_from_several_cases(client, get_client, tmp_path):
    first, _ = make_case(client, TRISOMY, name="Accession 1")
    make_case(client, TRISOMY, MALE_LABELS)  # its first image duplicates that of the first case
    make_case(client, MALE_LABELS, seed=2)
    make_case(client, MALE_LABELS, seed=3, accept=False)
    make_case(get_client("outsider"), MALE_LABELS, seed=4)
    for seed, field_name in enumerate(("synthetic", "trashed"), 5):
        Case.objects.filter(pk=make_case(client, MALE_LABELS, seed=seed)[0]).update(**{field_name: True})

    path = f"/api/clinics/{Case.objects.get(pk=first).clinic_id}/training.zip"
    assert (client.get(path).status_code, get_client("outsider").get(path).status_code) == (403, 404)
    zipfile.ZipFile(BytesIO(read_body(get_client("supervisor").get(path)))).extractall(tmp_path)
    cells = read_cells(tmp_path / "spreads", "train")
    assert sorted(len(cell.labels) for cell in cells) == [46, 46, 47]
    assert all(split_by_case(cells))
    assert "Accession" not in (tmp_path / "spreads/cells.csv").read_text()
