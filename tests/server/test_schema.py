"""Requests generated from the OpenAPI schema, sent to objects that exist."""

import os

import pytest
import requests
import schemathesis
from django.core.cache import cache
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.db import transaction
from drf_spectacular.generators import SchemaGenerator
from hypothesis import HealthCheck, Phase, given, settings

from structip_web.accounts.models import Invitation, Token
from structip_web.cases.models import Case
from structip_web.server.throttle import PerUserThrottle
from tests.conftest import LocalClient
from tests.support.jobs import create_finished_job
from tests.support.samples import build_set_action, make_point_files
from tests.support.users import PASSWORD, create_users
from tests.support.workflow import CaseDriver, assert_success

pytestmark = pytest.mark.django_db

EXAMPLE_COUNT = int(os.environ.get("STRUCTIP_TEST_EXAMPLES", 6))
SCHEMA = schemathesis.openapi.from_dict(SchemaGenerator().get_schema(public=True))
OPERATIONS = [result.ok() for result in SCHEMA.get_all_operations()]
GENERATE_ONLY = settings(phases=[Phase.generate], suppress_health_check=list(HealthCheck))
for_each_operation = pytest.mark.parametrize("operation", OPERATIONS, ids=lambda operation: operation.label)

# A valid request succeeds, except for these operations, which need a state or a role that this module does not set
# up. The permission tests cover their success.
EXPECTED_ERROR_STATUSES = {
    "POST /api/cases/{case_id}/purge/": 409,
    "POST /api/cases/{case_id}/readings/cancel/": 409,
    "POST /api/cases/{case_id}/readings/settle/": 409,
    "POST /api/cases/{case_id}/recall/": 409,
    "POST /api/cases/{case_id}/return/": 409,
    "POST /api/cases/{case_id}/sign/": 409,
    "POST /api/clinics/": 403,
    "POST /api/items/{item_id}/adopt/": 409,
    "GET /api/items/{item_id}/landmarks/displacement/": 409,
    "GET /api/items/{item_id}/landmarks/warped/": 409,
    "POST /api/items/{item_id}/purge/": 409,
    "POST /api/items/{item_id}/settle/": 409,
}


@pytest.fixture(scope="module")
def committed_users(django_db_setup, django_db_blocker):
    """Users that are committed once for the module. Everything committed is flushed afterwards."""
    with django_db_blocker.unblock():
        try:
            yield create_users()
        finally:
            call_command("flush", interactive=False)


@pytest.fixture(scope="module")
def clients(committed_users):
    clients = {username: LocalClient() for username in committed_users}
    for username, client in clients.items():
        client.force_login(committed_users[username])
    return clients


@pytest.fixture
def client(clients):
    cache.clear()  # generated passwords count against the sign-in rate limit
    PerUserThrottle.reset_counts()
    return clients["administrator"]


@pytest.fixture(scope="module")
def parameter_sets(clients, committed_users):
    """Path parameters for an open case of each task, and for a signed case."""
    cache.clear()
    administrator = clients["administrator"]
    clinic_id = committed_users["guest"].memberships.get().clinic_id
    assert_success(administrator.post_json("/api/me/tokens/", {"name": "A script", "password": PASSWORD}))
    assert_success(administrator.post_json(f"/api/clinics/{clinic_id}/invitations/", {"role": "guest"}))
    shared_parameters = {
        "clinic_id": clinic_id,
        "user_id": committed_users["guest"].pk,
        "token_id": Token.objects.get().pk,
        "invitation_id": Invitation.objects.get().pk,
    }
    drivers = [CaseDriver.create(clients.get, task) for task in ("karyotype", "matching", "collection", "karyotype")]
    parameter_sets = []
    for driver in drivers:
        assert_success(driver.post_item("annotator", "comments", text="A comment"))
        [comment] = administrator.get(f"/api/items/{driver.item}/comments/").json()
        case_parameters = {"case_id": driver.case, "item_id": driver.item, "comment_id": comment["id"]}
        job = create_finished_job(committed_users["administrator"], Case.objects.get(pk=driver.case))
        case_parameters["job_id"] = str(job.key)
        parameter_sets.append(shared_parameters | case_parameters)
    drivers[-1].submit_and_sign()  # signing this quickly raises a review flag
    pointer_id = administrator.get("/api/review/pointers/").json()["results"][0]["id"]
    return [parameters | {"pointer_id": pointer_id} for parameters in parameter_sets]


@pytest.fixture(scope="module")
def valid_overrides(committed_users):
    """By operation, valid values that the schema cannot describe: `path`, `query`, `body`, `form` and `files`."""
    clinic_ids = {username: user.memberships.get().clinic_id for username, user in committed_users.items()}
    reader_ids = [committed_users[username].pk for username in ("teammate", "supervisor")]
    files = make_point_files(seed=1)
    action = {"id": "00000000-0000-4000-8000-000000000001", "revision": 1, "action": build_set_action("m1", "none")}
    return {
        "POST /api/cases/": {"body": {"clinic": clinic_ids["guest"], "name": "A case", "task": "matching"}},
        "POST /api/cases/{case_id}/items/": {"files": files},
        "POST /api/cases/{case_id}/readings/": {"body": {"readers": reader_ids}},
        "POST /api/cases/{case_id}/shares/": {"body": {"clinic": clinic_ids["outsider"]}},
        "POST /api/cases/{case_id}/sign/": {"body": {"revision": 1, "password": PASSWORD}},
        "GET /api/cases/{case_id}/versions/{version}/report/": {"path": {"version": 1}},
        "POST /api/items/{item_id}/actions/": {"body": action},
        "POST /api/items/{item_id}/landmarks/map/": {"form": {"side": "moving"}, "files": {"file": files["moving"]}},
        "GET /api/items/{item_id}/landmarks/pairs/{point_format}/": {"path": {"point_format": "csv"}},
        "POST /api/items/{item_id}/landmarks/read/": {"form": {"role": "moving"}, "files": {"file": files["moving"]}},
        "GET /api/items/{item_id}/pictures/{name}": {"path": {"name": "cell.webp"}},
        "GET /api/cases/{case_id}/collection/{name}": {"path": {"name": "landmarks.tps"}},
        "GET /api/rearrangement/": {"query": {"iscn": "t(9;22)(q34;q11.2)"}},
        "POST /api/me/tokens/": {"body": {"name": "A script", "password": PASSWORD}},
    }


def send_and_roll_back(client, case, path_parameters, overrides):
    """Send a generated `case` with real `path_parameters` and any `overrides`, then roll back its changes."""
    path_parameters = path_parameters | overrides.get("path", {})
    case.path_parameters = {
        name: path_parameters.get(name, value) for name, value in (case.path_parameters or {}).items()
    }
    case.query = overrides.get("query", case.query)
    request = requests.Request(**case.as_transport_kwargs(base_url="http://testserver")).prepare()
    with transaction.atomic():
        if "body" in overrides:
            response = client.post_json(request.path_url, overrides["body"])
        elif "files" in overrides:
            files = {field: SimpleUploadedFile(file.name, file.data) for field, file in overrides["files"].items()}
            response = client.post(request.path_url, overrides.get("form", {}) | files)
        else:
            content_type = request.headers.get("Content-Type", "")
            response = client.generic(request.method, request.path_url, request.body or "", content_type)
        transaction.set_rollback(True)
    return response


@for_each_operation
def test_valid_request_is_accepted(operation, client, parameter_sets, valid_overrides):
    overrides = valid_overrides.get(operation.label, {})
    if operation.path.endswith("/purge/"):
        parameter_sets = parameter_sets[:2]  # purging the signed case would delete files, which no rollback restores

    @settings(GENERATE_ONLY, max_examples=1)  # the first example is the simplest one
    @given(case=operation.as_strategy())
    def check_request(case):
        responses = [send_and_roll_back(client, case, parameters, overrides) for parameters in parameter_sets]
        status_codes = {response.status_code for response in responses}
        if operation.label in EXPECTED_ERROR_STATUSES:
            assert status_codes == {EXPECTED_ERROR_STATUSES[operation.label]}
        else:
            assert status_codes & {200, 201, 204}, [response.content for response in responses]

    check_request()


@for_each_operation
def test_no_request_is_a_server_error(operation, client, parameter_sets):
    @settings(GENERATE_ONLY, max_examples=EXAMPLE_COUNT)
    @given(case=operation.as_strategy() | operation.as_strategy(schemathesis.GenerationMode.NEGATIVE))
    def check_request(case):
        for parameters in parameter_sets[:2]:  # the open cases, since a signed one rejects most writes early
            response = send_and_roll_back(client, case, parameters, {})
            assert response.status_code < 500
            if response.status_code in (400, 403, 409):
                assert response.json()["detail"]

    check_request()


def test_schema_and_docs_page_are_served(client):
    assert b"/api/items/{item_id}/actions/" in client.get("/api/schema/").content
    assert b"swagger-ui" in client.get("/api/docs/").content
