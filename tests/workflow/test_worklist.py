from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from structip_web.accounts.models import Clinic
from structip_web.cases.models import Case
from tests.support.workflow import assert_error, assert_success


@pytest.fixture
def create_case(users):
    """A factory of cases, each with a later `created` and `updated` time than the previous one."""

    def create(name, clinic="Main clinic", assignee=None, **fields):
        fields = {"task": "karyotype", "assignee": users.get(assignee), **fields}
        case = Case.objects.create(name=name, clinic=Clinic.objects.get(name=clinic), **fields)
        timestamp = timezone.now() + timedelta(minutes=Case.objects.count())
        Case.objects.filter(pk=case.pk).update(created=timestamp, updated=timestamp)
        return case

    return create


def list_case_names(client, **query):
    return [row["name"] for row in assert_success(client.get("/api/cases/", query))["results"]]


def test_filters_and_orderings(create_case, get_client, users):
    create_case("a", status="signed", specimen="Blood", indication="Short stature")
    create_case("b", priority=2, assignee="annotator", specimen="Bone marrow")
    create_case("c", task="matching", status="submitted", assignee="teammate", priority=1)
    create_case("d", status="returned", assignee="annotator")
    create_case("e", trashed=True)
    create_case("f", clinic="Other clinic")
    client = get_client("annotator")
    for query, expected in [
        ({}, "dcba"),
        ({"order": "priority"}, "bcad"),
        ({"status": "unsigned"}, "dcb"),
        ({"status": "open"}, "db"),
        ({"status": "submitted"}, "c"),
        ({"task": "matching"}, "c"),
        ({"priority": 0}, "da"),
        ({"assignee": "me"}, "db"),
        ({"assignee": "nobody"}, "a"),
        ({"assignee": users["teammate"].pk}, "c"),
        ({"trashed": "true"}, "e"),
        ({"q": "STATURE blood"}, "a"),
        ({"q": "marrow", "status": "signed"}, ""),
        ({"clinic": Clinic.objects.get(name="Other clinic").pk}, ""),
    ]:
        assert list_case_names(client, **query) == list(expected), query
    assert list_case_names(get_client("guest"), trashed="true") == []
    assert list_case_names(get_client("outsider")) == ["f"]


@pytest.mark.parametrize(
    ("words", "expected_name"),
    [
        *[(words, "ÉTUDE (7)") for words in ("étude", "Étude (7")],
        *[(words, None) for words in ("é.ude", "é?ude", "é*e", "é[t]", "5_")],
        ("%", "50%"),
        ("иванов[*]", "ИВАНОВ[*] 染色体"),
        ("色体", "ИВАНОВ[*] 染色体"),
    ],
)
def test_search_ignores_case_in_any_script_and_has_no_wildcards(create_case, get_client, words, expected_name):
    create_case("ÉTUDE (7)")
    create_case("50%")
    create_case("ИВАНОВ[*] 染色体")
    assert list_case_names(get_client("guest"), q=words) == ([expected_name] if expected_name else [])


@pytest.mark.parametrize(
    "query", [{"status": "x"}, {"offset": -1}, {"assignee": "1" * 30}, {"q": "\0"}, {"order": "id"}]
)
def test_invalid_filter_is_named_in_error(get_client, query):
    assert next(iter(query)) in assert_error(get_client("guest").get("/api/cases/", query), 400)


def test_pages_interleave_two_clinics_with_a_constant_number_of_queries(
    create_case, get_client, users, other_clinic_id
):
    users["annotator"].memberships.create(clinic_id=other_clinic_id, role="guest")
    client, query_counts = get_client("annotator"), []
    for numbers in (range(2), range(2, 120)):
        for number in numbers:
            create_case(str(number), "Other clinic" if number % 3 else "Main clinic", assignee="teammate")
        list_case_names(client)  # the session's first request may write to it
        with CaptureQueriesContext(connection) as queries:
            list_case_names(client)
        query_counts.append(len(queries))
    assert query_counts[0] == query_counts[1]
    pages = [assert_success(client.get("/api/cases/", {"offset": offset})) for offset in (0, 50, 100)]
    assert [page["next"] for page in pages] == [50, 100, None]
    assert [int(row["name"]) for page in pages for row in page["results"]] == list(range(119, -1, -1))


def test_triage_is_logged_and_requires_assignable_user(driver, users):
    case_data = assert_success(driver.post("annotator", "triage", assignee=users["teammate"].pk, priority=2))
    assert (case_data["assignee"]["name"], case_data["priority"]) == ("Teammate", 2)
    texts = [entry["text"] for entry in assert_success(driver.get("guest", "history/"))[:2]]
    assert texts == ["made the case urgent", "assigned the case to Teammate"]
    assert (
        assert_success(driver.get_client("teammate").get("/api/cases/", {"assignee": "me"}))["results"][0]["size"] == 1
    )

    users["administrator"].is_active = False
    users["administrator"].save()
    for assignee in [*(users[name].pk for name in ("guest", "outsider", "administrator")), 10**30, "x", [1]]:
        assert_error(driver.post("annotator", "triage", assignee=assignee), 400)
    assignee_lists = [
        assert_success(driver.get("annotator", "choices/"))["people"],
        assert_success(driver.get_client("annotator").get("/api/cases/assignees/")),
    ]
    assert [[user["name"] for user in assignees] for assignees in assignee_lists] == [
        ["Annotator", "Supervisor", "Teammate"]
    ] * 2
    assert assert_success(driver.post("annotator", "triage", assignee=None))["assignee"] is None


def claim_all_cases(client):
    """Claim and sign the next case until there is none, and return the case names in order."""
    case_names = []
    while case_id := assert_success(client.post_json("/api/cases/next/"))["id"]:
        case_names.append(Case.objects.get(pk=case_id).name)
        Case.objects.filter(pk=case_id).update(status="signed")
    return case_names


def test_next_case_prefers_urgent_then_assigned_then_oldest(create_case, get_client):
    create_case("free")
    create_case("free, later")
    create_case("mine", assignee="annotator", status="returned")
    create_case("urgent", priority=2)
    create_case("theirs", assignee="teammate", priority=2)
    create_case("trashed", trashed=True)
    create_case("submitted", assignee="annotator", status="submitted")
    create_case("elsewhere", clinic="Other clinic")
    assert claim_all_cases(get_client("guest")) == []
    assert claim_all_cases(get_client("annotator")) == ["urgent", "mine", "free", "free, later"]
    assert Case.objects.get(name="free").assignee.username == "annotator"


def test_next_case_for_supervisor_excludes_own_submission(create_case, get_client, users):
    create_case("free")
    create_case("own", status="submitted", submitter=users["supervisor"])
    submitted_case = create_case("to review", status="submitted", submitter=users["annotator"])
    client = get_client("supervisor")
    assert assert_success(client.post_json("/api/cases/next/", {"after": str(submitted_case.pk)}))["id"] != str(
        submitted_case.pk
    )
    assert sorted(claim_all_cases(client)) == ["free", "to review"]
