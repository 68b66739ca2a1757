"""The expected permissions of every route. A new route needs a rule here for each of its methods.

A rule gives the method and the route, with its parameter names; then the error status for each user who is denied;
then, if needed, the `stage` of the case, the `body` or `query`, the route's `arguments`, and the `status` for the other
users. Names in braces are filled from `PermissionFixture.build_arguments` in test_permissions.py.
"""

from dataclasses import dataclass, field

from django.core.files.uploadedfile import SimpleUploadedFile

from structip_web.imaging import Source
from tests.support.pairs import make_point_file
from tests.support.samples import build_set_action, make_point_files
from tests.support.users import PASSWORD

MEMBER_USERNAMES = ("guest", "annotator", "supervisor", "administrator")
# The consultant administers a clinic with which every case is shared, and the outsider one with which none is.
ALL_USERNAMES = (*MEMBER_USERNAMES, "consultant", "outsider", "nobody")


def build_error_statuses(minimum_role, **overrides):
    """Return the error status by username for a route that needs `minimum_role`. None means allowed."""
    error_statuses = dict.fromkeys(MEMBER_USERNAMES[: MEMBER_USERNAMES.index(minimum_role)], 403)
    return {**error_statuses, "consultant": error_statuses.get("guest"), "outsider": 404, "nobody": 401, **overrides}


GUESTS, ANNOTATORS, SUPERVISORS, ADMINISTRATORS = map(build_error_statuses, MEMBER_USERNAMES)
COMMENTERS = build_error_statuses("annotator", consultant=None)
CLINIC_ADMINISTRATORS = build_error_statuses("administrator", consultant=404)
ANY_SUPERVISOR = build_error_statuses("supervisor", consultant=None, outsider=None)  # of their own clinics' work
ANYONE, SIGNED_IN, SIGNED_IN_PAGE = {}, {"nobody": 401}, {"nobody": 302}
INSTANCE_ADMINISTRATORS = dict.fromkeys(ALL_USERNAMES, 403) | SIGNED_IN  # no test user is one
NOT_FOUND = dict.fromkeys(ALL_USERNAMES, 404)  # without its secret, or while it is not configured
ONLY_ANNOTATOR = NOT_FOUND | SIGNED_IN | {"annotator": None}  # who owns the object


@dataclass
class RouteRule:
    request: str
    error_statuses: dict
    stage: str = "cell"
    body: dict | None = None
    query: str = ""
    status: int | set = 200
    arguments: dict = field(default_factory=dict)
    after_signing: bool = False  # a write that a signed case allows, because it changes nothing that was signed


CASE, ITEM, CLINIC = "api/cases/{case_id}/", "api/items/{item_id}/", "api/clinics/{clinic_id}/"
REASON, POINTS = {"reason": "A test"}, make_point_file("points.csv", [[1, 2], [3, 5]])
ACTION = {"id": "00000000-0000-4000-8000-000000000001", "revision": 2, "action": build_set_action("m1", "none")}
EXPORTS = ("report.pdf", "case.json", "cells.csv", "chromosomes.csv", "karyograms.zip", "coco.zip", "training.zip")
OK_OR_REDIRECT = {200, 302}

ROUTE_RULES = [
    # The instance
    RouteRule("GET healthz", ANYONE),
    RouteRule("GET readyz", ANYONE),
    RouteRule("GET metrics", INSTANCE_ADMINISTRATORS),
    RouteRule("GET api/schema/", ANYONE),
    RouteRule("GET api/docs/", ANYONE),
    RouteRule("GET ", SIGNED_IN_PAGE),
    RouteRule("GET {route}", SIGNED_IN_PAGE, arguments={"route": "cases/{case_id}"}),
    # Signing in
    *(
        RouteRule(f"GET accounts/{page}/", ANYONE, status=OK_OR_REDIRECT)
        for page in ("login", "login/code", "logout", "totp")
    ),
    *(
        RouteRule(f"GET accounts/{page}/", NOT_FOUND)
        for page in ("setup/{token}", "invitation/{secret}", "reset/{secret}")
    ),
    *(RouteRule(f"GET accounts/{page}/", NOT_FOUND) for page in ("sso", "sso/login", "sso/callback")),
    *(
        RouteRule(f"GET accounts/{page}/", SIGNED_IN_PAGE, status={200, 302, 404})  # nobody here has an authenticator
        for page in ("confirm", "confirm/code", "password", "totp/add", "totp/remove", "totp/codes", "totp/codes/new")
    ),
    # People
    RouteRule("GET api/me/", SIGNED_IN),
    RouteRule("PUT api/me/", SIGNED_IN, body={"name": "A name"}),
    RouteRule("POST api/me/activity/", SIGNED_IN, status=204),
    RouteRule("GET api/me/tokens/", SIGNED_IN),
    RouteRule("POST api/me/tokens/", SIGNED_IN, body={"name": "A script", "password": PASSWORD}, status=201),
    RouteRule("DELETE api/me/tokens/{token_id}/", ONLY_ANNOTATOR, status=204),
    RouteRule("GET api/clinics/", SIGNED_IN),
    RouteRule("POST api/clinics/", INSTANCE_ADMINISTRATORS, body={"name": "A clinic"}),
    RouteRule(f"GET {CLINIC}", CLINIC_ADMINISTRATORS),
    RouteRule(f"PATCH {CLINIC}", CLINIC_ADMINISTRATORS, body={"self_signing": True}, status=204),
    RouteRule(f"PUT {CLINIC}members/{{user_id}}/", CLINIC_ADMINISTRATORS, body={"role": "guest"}, status=204),
    RouteRule(f"DELETE {CLINIC}members/{{user_id}}/", CLINIC_ADMINISTRATORS, status=204),
    RouteRule(f"POST {CLINIC}invitations/", CLINIC_ADMINISTRATORS, body={"role": "guest"}, status=201),
    RouteRule(f"DELETE {CLINIC}invitations/{{invitation_id}}/", CLINIC_ADMINISTRATORS, status=204),
    RouteRule("PUT api/people/{user_id}/", CLINIC_ADMINISTRATORS, body={"active": False}, status=204),
    RouteRule("POST api/people/{user_id}/reset/", CLINIC_ADMINISTRATORS, status=201),
    # Cases
    RouteRule("GET api/cases/", SIGNED_IN),
    RouteRule(
        "POST api/cases/",
        build_error_statuses("annotator", outsider=403),
        body={"clinic": "{clinic_id}", "task": "matching", "name": "A case"},
        status=201,
    ),
    RouteRule("POST api/cases/next/", SIGNED_IN),
    RouteRule("GET api/cases/assignees/", SIGNED_IN),
    RouteRule(f"GET {CASE}", GUESTS),
    RouteRule(f"PATCH {CASE}", ANNOTATORS, body={"name": "Another name"}),
    RouteRule(f"POST {CASE}items/", ANNOTATORS, "pair", make_point_files(seed=9)),
    RouteRule(f"GET {CASE}history/", GUESTS),
    RouteRule(f"GET {ITEM}pictures/{{name}}", GUESTS, arguments={"name": "cell.webp"}),
    RouteRule(f"GET {ITEM}snapshot/", GUESTS),
    RouteRule(f"GET {ITEM}events/", GUESTS),
    RouteRule(f"POST {ITEM}actions/", ANNOTATORS, "pair", ACTION),
    RouteRule("GET api/jobs/", SIGNED_IN),
    RouteRule("GET api/jobs/{job_id}/", ONLY_ANNOTATOR),
    RouteRule("DELETE api/jobs/{job_id}/", ONLY_ANNOTATOR, status=204),
    RouteRule("GET api/jobs/{job_id}/result/", ONLY_ANNOTATOR),
    # The workflow
    RouteRule(f"GET {CASE}choices/", ANNOTATORS),
    RouteRule(f"POST {CASE}triage/", ANNOTATORS, body={"priority": 2}),
    RouteRule(f"POST {CASE}submit/", ANNOTATORS),
    RouteRule(f"POST {CASE}recall/", build_error_statuses("annotator", supervisor=409, administrator=409), "submitted"),
    RouteRule(f"POST {CASE}return/", SUPERVISORS, "submitted", REASON),
    RouteRule(f"POST {CASE}sign/", SUPERVISORS, "submitted", {"revision": "{revision}", "password": PASSWORD}),
    RouteRule(f"POST {CASE}amend/", SUPERVISORS, "signed pair", REASON, after_signing=True),
    RouteRule(f"GET {CASE}versions/{{version}}/report/", GUESTS, "signed cell", arguments={"version": 1}),
    RouteRule(f"POST {CASE}shares/", SUPERVISORS, body={"clinic": "{other_clinic}"}, after_signing=True),
    RouteRule(
        f"DELETE {CASE}shares/{{clinic_id}}/",
        SUPERVISORS,
        arguments={"clinic_id": "{shared_clinic}"},
        after_signing=True,
    ),
    RouteRule(f"POST {CASE}trash/", ANNOTATORS),
    RouteRule(f"POST {CASE}restore/", build_error_statuses("annotator", guest=404, consultant=404), "trashed"),
    RouteRule(f"POST {CASE}purge/", ADMINISTRATORS, "signed pair", REASON, status=204, after_signing=True),
    RouteRule(f"POST {ITEM}trash/", ANNOTATORS),
    RouteRule(f"POST {ITEM}restore/", build_error_statuses("annotator", guest=404, consultant=404), "trashed item"),
    RouteRule(
        f"POST {ITEM}purge/", build_error_statuses("administrator", guest=404, consultant=404), "trashed item", REASON
    ),
    RouteRule(f"GET {ITEM}comments/", GUESTS),
    RouteRule(f"POST {ITEM}comments/", COMMENTERS, body={"text": "A comment"}, after_signing=True),
    RouteRule(f"PUT {ITEM}comments/{{comment_id}}/", ANNOTATORS, body={"resolved": True}, after_signing=True),
    RouteRule(f"POST {CASE}readings/", SUPERVISORS, "pair", {"readers": ["{user_id}", "{reader_id}"]}),
    RouteRule(f"POST {CASE}readings/cancel/", SUPERVISORS, "being read"),
    RouteRule(f"GET {CASE}readings/comparison/", GUESTS, "read"),
    RouteRule(f"GET {CASE}readings/conclusions/", GUESTS, "read"),
    RouteRule(f"POST {CASE}readings/settle/", SUPERVISORS, "read", {"thing": "iscn", "answer": ""}),
    RouteRule(f"POST {ITEM}settle/", SUPERVISORS, "read", {"thing": "m1", "answer": "none"}),
    RouteRule(f"POST {ITEM}adopt/", SUPERVISORS, "read", {"reading": "{reading_id}"}),
    # Karyotyping's reports
    RouteRule("GET api/rearrangement/", SIGNED_IN, query="iscn=mar"),
    RouteRule(f"GET {CASE}rearrangements/", GUESTS),
    RouteRule(f"GET {CASE}report/", GUESTS),
    RouteRule(f"POST {CASE}report/check/", GUESTS, body={"text": "46,XY"}, after_signing=True),
    RouteRule(f"POST {CASE}report/text/", ANNOTATORS, body={"field": "iscn", "text": "46,XY", "was": ""}),
    RouteRule(f"POST {ITEM}details/", ANNOTATORS, body={"culture": "A"}, status=204),
    RouteRule(f"POST {ITEM}use/", ANNOTATORS, body={"use": "counted"}, status=204),
    *(RouteRule(f"GET {CASE}exports/{{name}}", GUESTS, "signed cell", arguments={"name": name}) for name in EXPORTS),
    RouteRule(f"GET {ITEM}karyogram.{{extension}}", GUESTS, arguments={"extension": "svg"}),
    RouteRule(f"GET {CLINIC}training.zip", build_error_statuses("supervisor", consultant=404)),
    # Matching's exports. The pair has no images, so three of these return an error to authorised users too.
    RouteRule(f"GET {ITEM}landmarks/pairs/{{point_format}}/", GUESTS, "pair", arguments={"point_format": "csv"}),
    RouteRule(f"GET {ITEM}landmarks/transform/", GUESTS, "pair"),
    RouteRule(f"GET {ITEM}landmarks/warped/", GUESTS, "pair", status={400, 409}),
    RouteRule(f"GET {ITEM}landmarks/itk/", GUESTS, "pair"),
    RouteRule(f"GET {ITEM}landmarks/displacement/", GUESTS, "pair", status=409),
    RouteRule(f"GET {CASE}landmarks/", GUESTS, "pair"),
    RouteRule(f"GET {CASE}landmarks/{{name}}", GUESTS, "pair", arguments={"name": "transforms.zip"}),
    RouteRule(f"GET {ITEM}landmarks/snap/", GUESTS, "pair", query="side=moving&x=1&y=1", status={200, 400, 409}),
    RouteRule(f"POST {ITEM}landmarks/map/", GUESTS, "pair", {"file": POINTS, "side": "moving"}, after_signing=True),
    RouteRule(f"POST {ITEM}landmarks/read/", GUESTS, "pair", {"file": POINTS, "role": "moving"}, after_signing=True),
    RouteRule(f"GET {CASE}collection/", GUESTS, "specimen"),
    RouteRule(f"GET {CASE}collection/{{name}}", GUESTS, "specimen", arguments={"name": "landmarks.tps"}),
    # Review
    *(RouteRule(f"GET api/review/{view}/", ANY_SUPERVISOR) for view in ("dashboard", "people", "pointers", "log")),
    RouteRule("GET api/review/log.{suffix}", ANY_SUPERVISOR, arguments={"suffix": "csv"}),
    RouteRule(
        "POST api/review/pointers/{pointer_id}/",
        build_error_statuses("supervisor", consultant=404),
        body={"checked": True},
    ),
]

SOCKET_RULES = {"ws/cases/{case_id}/": GUESTS, "ws/me/": SIGNED_IN}


def fill_arguments(value, arguments):
    """Return `value` with its placeholders filled from `arguments`, and each Source as an uploaded file."""
    match value:
        case Source():
            return SimpleUploadedFile(value.name, value.data)
        case dict():
            return {key: fill_arguments(element, arguments) for key, element in value.items()}
        case list():
            return [fill_arguments(element, arguments) for element in value]
    return value.format(**arguments) if isinstance(value, str) else value
