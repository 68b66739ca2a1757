"""Every download route is recorded in the audit log."""

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from drf_spectacular.generators import SchemaGenerator

from structip_web.cases.models import Case
from structip_web.review.models import Entry
from tests.support.jobs import create_job
from tests.support.pairs import make_shifted_images
from tests.support.workflow import CaseDriver, assert_success
from tests.workflow.routes import ROUTE_RULES, fill_arguments

PICTURE_ROUTE = "GET api/items/{item_id}/pictures/{name}"


def list_binary_routes():
    """Return "METHOD route" for each operation whose response is binary in the OpenAPI schema."""
    return {
        f"{method.upper()} {path.removeprefix('/')}"
        for path, operations in SchemaGenerator().get_schema(public=True)["paths"].items()
        for method, operation in operations.items()
        for content in operation["responses"].get("200", {}).get("content", {}).values()
        if content["schema"].get("format") == "binary"
    }


@pytest.mark.slow
def test_every_binary_route_except_pictures_records_one_export(get_client, users):
    supervisor = get_client("supervisor")
    cell = CaseDriver.create(get_client, "karyotype").submit_and_sign()
    matching_case_id = supervisor.create_case("matching")
    pair_id = supervisor.upload(matching_case_id, **make_shifted_images())
    clinic_id = assert_success(cell.get("supervisor"))["clinic"]
    collection = CaseDriver.create(get_client, "collection")
    job_fields = {"status": "succeeded", "response_status": 200, "file_name": "cells.csv", "file_size": 1}
    case_path = f"/api/cases/{cell.case}/report/"
    job = create_job(users["supervisor"], Case.objects.get(pk=cell.case), path=case_path, **job_fields)
    default_storage.save(job.result_blob_name, ContentFile(b"1"))
    ids_by_stage = {"pair": (matching_case_id, pair_id), "specimen": (collection.case, collection.item)}
    binary_routes = list_binary_routes()
    rules = [rule for rule in ROUTE_RULES if rule.request in binary_routes]
    assert {rule.request for rule in rules} == binary_routes > {PICTURE_ROUTE}

    exports = Entry.objects.filter(topic=Entry.Topic.EXPORT, actor=users["supervisor"])
    for rule in rules:
        method, route = rule.request.split(" ")
        case_id, item_id = ids_by_stage.get(rule.stage, (cell.case, cell.item))
        path = route.format(case_id=case_id, item_id=item_id, clinic_id=clinic_id, job_id=job.key, **rule.arguments)
        previous_count = exports.count()
        response = getattr(supervisor, method.lower())(f"/{path}", fill_arguments(rule.body or {}, {}))
        assert response.status_code == 200, path
        assert exports.count() - previous_count == (rule.request != PICTURE_ROUTE), path
