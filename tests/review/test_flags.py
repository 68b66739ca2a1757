import pytest

from structip_web.tasks.karyotype.reporting import changes
from structip_web.workflow import signing
from tests.review.steps import (
    create_cell_case,
    create_pair_case,
    get_review_results,
    label_chromosome,
    sign_latest_revision,
)
from tests.support.workflow import CaseDriver


@pytest.fixture
def get_flag_texts(get_client):
    supervisor = get_client("supervisor")
    return lambda kind, **query: [
        flag["text"] for flag in get_review_results(supervisor, "pointers", kind=kind, **query)
    ]


def test_override_is_flagged_only_if_model_was_confident(get_client, get_flag_texts):
    client = get_client("annotator")
    _, item = create_cell_case(client)
    label_chromosome(client, item, "c13", "7")  # the model was unsure
    label_chromosome(client, item, "c13", "9")  # the answer was already locked
    label_chromosome(client, item, "c3", "2")  # no change
    assert get_flag_texts("override") == []
    label_chromosome(client, item, "c1", "3")
    expected = ["moved object 1 (1) to 3, though the model was 99% sure"]
    assert get_flag_texts("override") == expected
    client.act(item, {"type": "undo"})
    assert get_flag_texts("override") == []
    client.act(item, {"type": "redo"})
    assert get_flag_texts("override") == expected


def test_matching_actions_are_flagged(get_client):
    client = get_client("annotator")
    create_cell_case(client)
    _, item = create_pair_case(client)
    client.act(item, {"type": "set", "point": "m1", "partner": "none"})
    client.accept(item)
    flags_by_kind = {flag["kind"]: flag for flag in get_review_results(get_client("supervisor"), "pointers", item=item)}
    assert (flags_by_kind["override"]["thing"], flags_by_kind["override"]["revision"]) == ("m1", 2)
    assert "iscn" not in flags_by_kind


def test_accepting_unchecked_doubtful_entities_is_flagged(get_client, get_flag_texts):
    client = get_client("annotator")
    (_, checked_item), (_, unchecked_item) = create_cell_case(client), create_cell_case(client)
    label_chromosome(client, checked_item, "c13", "8")
    client.accept(checked_item)
    client.accept(unchecked_item)
    assert get_flag_texts("unseen") == ["accepted all with object 13, object 15 still to check"]


def test_quick_acceptances_and_signatures_are_flagged(get_client, users, advance_clock):
    for annotation_seconds, review_seconds in ((60, 60), (3, 8), (60, None)):
        client, supervisor = get_client("annotator"), get_client("supervisor")
        case, item = create_cell_case(client)
        advance_clock(minutes=6)
        client.get(f"/api/cases/{case}/")
        advance_clock(seconds=annotation_seconds)
        client.accept(item)
        signing.submit_case(users["annotator"], case)
        advance_clock(minutes=2)
        if review_seconds:
            supervisor.get(f"/api/cases/{case}/")
            advance_clock(seconds=review_seconds)
        sign_latest_revision(users["supervisor"], case)
    assert [flag["text"] for flag in get_review_results(supervisor, "pointers", kind="quick")] == [
        "signed the case without opening it",
        "signed the case after 8 s with it",
        "accepted all after 3 s of work",
    ]


def test_iscn_changes_are_flagged(get_client, users, get_flag_texts):
    client, user = get_client("annotator"), users["annotator"]
    case, item = create_cell_case(client)
    label_chromosome(client, item, "c13", "7")  # the solver moves the other, so the string stays
    label_chromosome(client, item, "c46", "X")
    changes.set_use(user, item, "counted")
    changes.set_use(user, item, "excluded", "overspread")
    changes.set_report_text(user, case, "iscn", "46,XY", "")
    assert get_flag_texts("iscn") == [
        "wrote the ISCN string 46,XY",
        "excluded cell 0.png: overspread (that cell reads 46,XX)",
        "moved object 46 (Y) to X: 46,XY became 46,XX",
    ]


def test_only_another_supervisor_checks_flag(get_client, get_flag_texts):
    author, colleague = get_client("supervisor"), get_client("administrator")
    label_chromosome(author, create_cell_case(author)[1], "c1", "3")
    (flag,) = get_review_results(colleague, "pointers", kind="override")

    def set_checked(client, checked=True):
        return client.post_json(f"/api/review/pointers/{flag['id']}/", {"checked": checked})

    assert [set_checked(client).status_code for client in (author, get_client("outsider"))] == [409, 404]
    assert set_checked(colleague).json()["checker"]["name"] == "Administrator"
    assert (len(get_flag_texts("override")), len(get_flag_texts("override", checked=True))) == (0, 1)
    assert get_review_results(colleague, "log")[0]["text"] == "checked a pointer to event 4 (override)"
    set_checked(colleague, False)
    assert len(get_flag_texts("override")) == 1


def test_case_filter_includes_flags_of_readings(get_client, get_flag_texts):
    driver, other_driver = CaseDriver.create(get_client, "karyotype"), CaseDriver.create(get_client, "karyotype")
    driver.start_double_reading()[0].act("annotator")
    assert len(get_flag_texts("override", case=driver.case)) == 1
    assert get_flag_texts("override", case=other_driver.case) == []
