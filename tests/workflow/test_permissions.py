"""Requests every route and socket as every role, as an outsider and anonymously. routes.py has the expected results."""

import re
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache
from urllib.parse import urlsplit

import pytest
from django.core.files.storage import FileSystemStorage
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from django.urls import URLResolver, get_resolver
from django.utils import timezone
from websockets.exceptions import InvalidStatus

from structip_web.accounts.models import Clinic, Invitation, Token, User
from structip_web.cases.models import Case, Comment, File, Item, Signature
from structip_web.interaction.models import Event
from structip_web.review.models import Pointer
from tests.conftest import read_body
from tests.support.cells import MALE_LABELS, upload_cell
from tests.support.instance import Client
from tests.support.jobs import create_finished_job
from tests.support.sockets import open_socket
from tests.support.workflow import CaseDriver, assert_success
from tests.workflow.routes import ALL_USERNAMES, MEMBER_USERNAMES, ROUTE_RULES, SOCKET_RULES, fill_arguments

PRIVATE_TEXT = "Xylophonia"  # in every case's name


def to_route_template(pattern):
    """Return a URL pattern in the notation of routes.py."""
    return re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", re.sub(r"^\^\(\?P(<\w+>).*", r"\1", str(pattern)))


def list_served_requests(patterns, prefix=""):
    """Yield "METHOD route" for each method of each API view, and GET for each page."""
    for url_pattern in patterns:
        route = prefix + to_route_template(url_pattern.pattern)
        if isinstance(url_pattern, URLResolver):
            yield from list_served_requests(url_pattern.url_patterns, route)
        else:
            methods = (
                set(url_pattern.callback.cls().allowed_methods) if hasattr(url_pattern.callback, "cls") else {"GET"}
            )
            yield from (f"{method} {route}" for method in methods - {"OPTIONS", "HEAD"})


def test_rules_cover_every_route_and_socket():
    from structip_web.asgi import websocket_urlpatterns

    assert {rule.request for rule in ROUTE_RULES} == set(list_served_requests(get_resolver().url_patterns))
    assert set(SOCKET_RULES) == {to_route_template(url_pattern.pattern) for url_pattern in websocket_urlpatterns}


class PermissionFixture:
    """Creates a case for each stage on demand, and shares it with the consultant's clinic."""

    def __init__(self, users, get_client):
        self.get_client, self.main_clinic = cache(get_client), Clinic.objects.get(name="Main clinic")
        self.consulted_clinic = Clinic.objects.create(name="Consulted clinic")
        for name, clinic, role in [
            ("consultant", self.consulted_clinic, "administrator"),
            ("reader", self.main_clinic, "annotator"),
        ]:
            users[name] = User.objects.create(username=name, password=users["guest"].password)
            users[name].memberships.create(clinic=clinic, role=role)
        self.users, self.get_arguments = users, cache(self.build_arguments)

    def create_case(self, stage):
        client, task = self.get_client("annotator"), "karyotype" if "cell" in stage else "matching"
        if task == "karyotype":
            case = client.create_case(task, PRIVATE_TEXT)
            driver = CaseDriver(self.get_client, task, case, upload_cell(client, case, MALE_LABELS[:3]))
        else:
            driver = CaseDriver.create(
                self.get_client, "collection" if stage == "specimen" else task, name=PRIVATE_TEXT
            )
        assert_success(driver.post("supervisor", "shares", clinic=self.consulted_clinic.pk))
        assert_success(driver.post_item("annotator", "comments", text="A comment"))
        assert_success(client.accept(driver.item))
        if stage in ("being read", "read", "signed pair"):
            for reading, reader in zip(
                driver.start_double_reading(["teammate", "reader"]), ["teammate", "reader"], strict=True
            ):
                if stage != "being read":
                    reading.accept_and_submit(reader)
        if stage.startswith(("submitted", "signed")):
            assert_success(driver.post("annotator", "submit"))
        if stage.startswith("signed"):
            assert_success(driver.sign())
        if stage.startswith("trashed"):
            assert_success((driver.post_item if "item" in stage else driver.post)("annotator", "trash"))
        return driver

    def build_arguments(self, stage):
        driver, expires = self.create_case(stage), timezone.now() + timedelta(days=1)
        case = Case.objects.get(pk=driver.case)
        return {
            "case_id": driver.case,
            "item_id": driver.item,
            "revision": case.revision,
            "comment_id": Comment.objects.get(item=driver.item).pk,
            "reading_id": case.readings.values_list("pk", flat=True).first(),
            "clinic_id": self.main_clinic.pk,
            "shared_clinic": self.consulted_clinic.pk,
            "other_clinic": Clinic.objects.get(name="Other clinic").pk,
            "user_id": self.users["teammate"].pk,
            "reader_id": self.users["reader"].pk,
            "token_id": Token.issue(user=self.users["annotator"], name="A token", expires=expires).pk,
            "invitation_id": Invitation.issue(clinic=self.main_clinic, role="guest", expires=expires).pk,
            "pointer_id": Pointer.objects.values_list("pk", flat=True).first(),
            "job_id": create_finished_job(self.users["annotator"], case).key,
            "token": "wrong",
            "secret": "wrong",
        }

    @contextmanager
    def send_request(self, rule, username, stage):
        """Yield the response to the request of `rule`, then roll back its changes."""
        arguments, client = self.get_arguments(stage), self.get_client(username)
        method, route = rule.request.split(" ")
        path = f"/{route}?{rule.query}".format(**arguments | fill_arguments(rule.arguments, arguments))
        body = fill_arguments(rule.body or {}, arguments)
        is_upload = any(isinstance(value, SimpleUploadedFile) for value in body.values())
        options = {} if is_upload or method == "GET" else {"content_type": "application/json"}
        with transaction.atomic():
            yield getattr(client, method.lower())(path, body, **options)
            transaction.set_rollback(True)


@pytest.fixture
def permissions(users, get_client, monkeypatch):
    monkeypatch.setattr(FileSystemStorage, "delete", lambda *_: None)  # a rollback would not restore a deleted file
    return PermissionFixture(users, get_client)


@pytest.mark.slow
def test_route_statuses_match_rules(permissions):
    failures = []
    for rule in ROUTE_RULES:
        for username in ALL_USERNAMES:
            expected = rule.error_statuses.get(username) or rule.status
            with permissions.send_request(rule, username, rule.stage) as response:
                text = read_body(response)
            if response.status_code not in (expected if isinstance(expected, set) else {expected}):
                failures.append(f"{rule.request} as {username}: {response.status_code}, not {expected}: {text[:100]}")
            elif username == "nobody" and expected == 302 and urlsplit(response.url).path != "/accounts/login/":
                failures.append(f"{rule.request} does not redirect an anonymous user to the sign-in page")
            elif (
                username in ("outsider", "nobody") or rule.error_statuses.get(username)
            ) and PRIVATE_TEXT.encode() in text:
                failures.append(f"{rule.request} shows a case to {username}")
    assert not failures, "\n".join(failures)


def dump_tables():
    return [list(model.objects.order_by("pk").values()) for model in (Case, Item, File, Comment, Signature, Event)]


@pytest.mark.slow
def test_signed_case_rejects_every_write(permissions):
    """Each request succeeds on an unsigned case, as the test above shows."""
    write_rules = [
        rule
        for rule in ROUTE_RULES
        if re.match(r"(?!GET).*\{(case|item)_id\}", rule.request) and not rule.after_signing
    ]
    for rule in write_rules:
        stage = "signed cell" if rule.stage == "cell" else "signed pair"
        permissions.get_arguments(stage)
        before = dump_tables()
        with permissions.send_request(rule, "administrator", stage) as response:
            assert (rule.request, response.status_code) == (rule.request, 409)
            assert dump_tables() == before, rule.request


@pytest.mark.parametrize(("route", "error_statuses"), SOCKET_RULES.items())
def test_socket_access_matches_rules(server, route, error_statuses):
    get_client = cache(server.create_client)
    driver = CaseDriver.create(get_client)

    def can_connect(client):
        with suppress(InvalidStatus), open_socket(client, driver.case if "{case_id}" in route else None):
            return True
        return False

    is_admitted = {username: can_connect(get_client(username)) for username in (*MEMBER_USERNAMES, "outsider")} | {
        "nobody": can_connect(Client(server.url))
    }
    assert_success(
        driver.post(
            "supervisor", "shares", clinic=assert_success(get_client("outsider").get("/api/me/"))["clinics"][0]["id"]
        )
    )
    is_admitted["consultant"] = can_connect(get_client("outsider"))
    assert is_admitted == {username: not error_statuses.get(username) for username in ALL_USERNAMES}
