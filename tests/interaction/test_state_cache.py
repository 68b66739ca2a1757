from uuid import UUID, uuid4

import pytest
from django.db import transaction

from structip_web.cases.models import Item
from structip_web.interaction import actions, state_cache
from structip_web.karyotype.solving import compute_hypothesis
from tests.support.cells import FIRST_8_ID, SECOND_7_ID, CellDriver, upload_cell


@pytest.fixture
def cell(get_client):
    client = get_client("annotator")
    return CellDriver(client, UUID(upload_cell(client, client.create_case())))


def test_cached_state_equals_stored_state_and_is_not_fetched(cell, users, django_assert_num_queries):
    cell.act("label", chromosome=SECOND_7_ID, label="8")
    cell.act("adjust", chromosomes=[FIRST_8_ID], angle=180, centromere=[3, 4])
    stored_state = Item.objects.values_list(*Item.STATE_FIELDS).get()
    with django_assert_num_queries(2) as queries:
        item = state_cache.get_cached_item(users["annotator"], cell.id)
        assert (item.evidence, item.feedback, item.hypothesis) == stored_state
    assert not any("hypothesis" in query["sql"] for query in queries)


def test_cache_is_bypassed_after_write_by_another_process(cell, monkeypatch):
    cell.act("label", chromosome="c1", label="1")
    with monkeypatch.context() as other_process:
        other_process.setattr(state_cache, "cache_state", lambda *_: None)
        cell.act("label", chromosome=SECOND_7_ID, label="8")
    cell.act("label", chromosome=FIRST_8_ID, label="7")
    assert cell.locked_ids == {"c1", SECOND_7_ID, FIRST_8_ID}


def test_rolled_back_action_is_not_cached(cell, users, monkeypatch, django_capture_on_commit_callbacks):
    with django_capture_on_commit_callbacks(execute=True), transaction.atomic():
        actions.apply_action(
            users["annotator"], cell.id, uuid4(), 1, {"type": "label", "chromosome": "c1", "label": "2"}
        )
        transaction.set_rollback(True)
    with monkeypatch.context() as other_process:
        other_process.setattr(state_cache, "cache_state", lambda *_: None)
        cell.act("label", chromosome=SECOND_7_ID, label="8")
    cell.act("label", chromosome=FIRST_8_ID, label="7")
    assert cell.locked_ids == {SECOND_7_ID, FIRST_8_ID}


def test_findings_are_parsed_again_only_after_they_change(cell, users):
    def get_parsed_findings():
        return state_cache.get_cached_item(users["annotator"], cell.id).solver_cache["findings"]

    cell.act("label", chromosome="c1", label="1")
    parsed_findings = get_parsed_findings()
    cell.act("label", chromosome=SECOND_7_ID, label="8")
    assert get_parsed_findings() is parsed_findings

    item = state_cache.get_cached_item(users["annotator"], cell.id)
    retouched = item.evidence["findings"]["c3"] | {"scores": item.evidence["findings"][FIRST_8_ID]["scores"]}
    feedback = item.feedback | {"c3": {"finding": retouched}}
    expected = compute_hypothesis(item.evidence, feedback)
    assert compute_hypothesis(item.evidence, feedback, item.solver_cache) == expected != item.hypothesis
