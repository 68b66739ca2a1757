import gc
from datetime import timedelta
from itertools import product
from uuid import UUID, uuid4

import pytest
from django.contrib.sessions.models import Session
from django.db import connection
from django.db.models import Value
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from structip_web.accounts.models import Clinic
from structip_web.cases.models import Case
from structip_web.common.compiled_queries import CompiledGet
from structip_web.interaction.models import Event
from tests.support.workflow import CaseDriver, assert_success

NAMES = ["plain", "100% 'quoted' %s"]


@pytest.fixture
def cases(db):
    clinic = Clinic.objects.create(name="A clinic")
    return [Case.objects.create(clinic=clinic, task="karyotype", name=name) for name in NAMES]


@CompiledGet
def get_named_case(case_id: UUID, name: str):
    return Case.objects.filter(name=name, pk=case_id).defer("iscn").annotate(label=Value("100%"))


def get_fields(instance):
    return instance and {name: value for name, value in vars(instance).items() if name != "_state"}


def test_each_call_uses_its_own_arguments(cases):
    for case in cases:
        result = get_named_case(case.pk, case.name)
        assert (result.pk, result.name, result.created, result.label) == (case.pk, case.name, case.created, "100%")
        assert result.trashed is False
        assert result.get_deferred_fields() == {"iscn"}
        assert get_named_case(uuid4(), case.name) is None


def test_keyword_arguments_are_bound_by_name(cases):
    assert get_named_case(name=cases[1].name, case_id=cases[1].pk) == cases[1]
    with pytest.raises(TypeError, match="name"):
        get_named_case(cases[1].pk)


def test_compiling_works_while_queries_are_logged(cases):
    with CaptureQueriesContext(connection):
        assert CompiledGet(get_named_case.build_queryset)(cases[0].pk, cases[0].name) == cases[0]


def test_branching_on_a_parameter_raises(cases):
    @CompiledGet
    def get_case(name: str):
        return Case.objects.filter(name=name) if name else Case.objects.all()

    with pytest.raises(TypeError, match="cannot branch on its parameter 'name'"):
        get_case("")


@pytest.mark.parametrize("value_type", [bool, str | None])
def test_flag_and_optional_parameters_are_refused(value_type):
    def get_case(value: value_type):
        return Case.objects.all()

    with pytest.raises(TypeError, match="'value' must be one of"):
        CompiledGet(get_case)


def test_every_compiled_query_matches_the_orm(users, get_client):
    open_case, shared_case, read_case, trashed_case = (CaseDriver.create(get_client) for _ in range(4))
    assert_success(open_case.act("annotator"))
    assert_success(shared_case.post("supervisor", "shares", clinic=Clinic.objects.get(name="Other clinic").pk))
    assert_success(trashed_case.post("supervisor", "trash"))
    drivers = [open_case, shared_case, read_case, trashed_case, *read_case.start_double_reading()]
    Clinic.objects.filter(name="Other clinic").update(totp_required=True)
    values_by_parameter = {
        "user_id": [0, *(user.pk for user in users.values())],
        "case_id": [uuid4(), *(UUID(driver.case) for driver in drivers)],
        "item_id": [uuid4(), *(UUID(driver.item) for driver in drivers)],
        "action_id": [uuid4(), *Event.objects.exclude(action_id=None).values_list("action_id", flat=True)],
        "revision": [0, 2],
        "event_id": [0, Event.objects.latest("pk").pk],
        "session_key": ["", Session.objects.first().pk],
        "now": [timezone.now(), timezone.now() + timedelta(days=1000)],
    }
    queries = [
        query
        for query in gc.get_objects()
        if type(query) is CompiledGet and query.build_queryset.__module__.startswith("structip_web")
    ]
    assert queries
    for query in queries:
        outcomes = set()
        for arguments in product(*(values_by_parameter[name] for name in query.signature.parameters)):
            expected = next(iter(query.build_queryset(*arguments)), None)
            assert get_fields(query(*arguments)) == get_fields(expected), (query.build_queryset, arguments)
            outcomes.add(expected is None)
        assert outcomes == {True, False}, query.build_queryset
