"""The shared interaction loop, through the HTTP API."""

from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from uuid import uuid4

import numpy as np
import pytest
from django.db import connection

from structip_web.cases.models import Case, Item
from structip_web.interaction import actions, hash_chain
from structip_web.interaction.merge_patch import apply_patch
from structip_web.interaction.models import Event
from structip_web.interaction.registry import get_task
from tests.support.cells import upload_cell
from tests.support.samples import build_set_action, make_point_files

UNDO, REDO = {"type": "undo"}, {"type": "redo"}


@pytest.fixture
def annotator(get_client):
    return get_client("annotator")


@pytest.fixture
def teammate(get_client):
    return get_client("teammate")


@pytest.fixture
def item(annotator):
    return annotator.upload(annotator.create_case("matching"), **make_point_files())


def get_answer(client, item, entity_id):
    return client.get_snapshot(item)["hypothesis"]["things"][entity_id]["answer"]


def test_correction_is_locked_and_solver_updates_other_answers(annotator, item):
    event = annotator.act(item, build_set_action("m1", "f2")).json()
    changes = {change["thing"]: change for change in event["changes"]}
    assert (changes["m1"]["before"], changes["m1"]["after"], changes["m1"]["by_solver"]) == ("f1", "f2", False)
    assert changes["m2"]["by_solver"]
    assert (event["actor"]["name"], event["revision"]) == ("Annotator", 2)
    assert annotator.get_snapshot(item)["hypothesis"]["things"]["m1"]["locked"]


def test_retried_action_is_applied_once(annotator, teammate, item):
    first, retry = (
        annotator.act(item, build_set_action("m1", "none"), revision=1, id=action_id) for action_id in [uuid4()] * 2
    )
    assert first.json() == retry.json()
    assert annotator.get_snapshot(item)["revision"] == 2
    assert teammate.act(item, build_set_action("m5", "none"), id=first.json()["action_id"]).status_code == 409


def test_stale_revision_conflicts_only_on_same_entity(annotator, teammate, item):
    teammate.act(item, build_set_action("m1", "none"))
    assert annotator.act(item, build_set_action("m2", "none"), revision=1).status_code == 200
    response = annotator.act(item, build_set_action("m1", "f1"), revision=1)
    assert response.status_code == 409
    assert "Teammate" in response.json()["detail"]
    assert get_answer(annotator, item, "m1") == "none"
    assert annotator.act(item, build_set_action("m1", "f1")).status_code == 200


def test_accept_is_rejected_if_expected_answers_differ(annotator, teammate, item):
    expected_answers = {
        entity_id: entity["answer"]
        for entity_id, entity in annotator.get_snapshot(item)["hypothesis"]["things"].items()
    }
    assert annotator.act(item, {"type": "accept", "seen": {"m1": expected_answers["m1"]}}).status_code == 409
    teammate.act(item, build_set_action("m3", "none"))
    response = annotator.act(item, {"type": "accept", "seen": expected_answers}, revision=1)
    assert response.status_code == 409
    assert "Teammate" in response.json()["detail"]
    assert annotator.accept(item).status_code == 200
    assert annotator.get_snapshot(item)["hypothesis"]["summary"]["accepted"]


def test_undo_reverts_own_action_and_redo_restores_it(annotator, teammate, item):
    annotator.act(item, build_set_action("m1", "none"))
    teammate.act(item, build_set_action("m2", "none"))
    annotator.act(item, UNDO)
    assert (get_answer(annotator, item, "m1"), get_answer(annotator, item, "m2")) == ("f1", "none")
    assert annotator.act(item, UNDO).status_code == 409
    annotator.act(item, REDO)
    assert get_answer(annotator, item, "m1") == "none"
    assert annotator.act(item, REDO).status_code == 409


def test_undo_does_not_overwrite_another_users_edit(annotator, teammate, item):
    annotator.act(item, build_set_action("m1", "none"))
    teammate.act(item, build_set_action("m1", "f1"))
    assert "Teammate" in annotator.act(item, UNDO).json()["detail"]


def test_undo_skips_edits_that_another_user_overwrote(annotator, teammate, item):
    for point, partner in [("m2", "none"), ("m1", "none"), ("m1", "f1")]:
        annotator.act(item, build_set_action(point, partner))
    teammate.act(item, build_set_action("m1", "none"))  # equals the annotator's earlier edit, which must stay blocked
    assert annotator.act(item, UNDO).status_code == 200
    assert (get_answer(annotator, item, "m1"), get_answer(annotator, item, "m2")) == ("none", "f2")
    assert "Teammate" in annotator.act(item, UNDO).json()["detail"]
    annotator.act(item, REDO)
    assert get_answer(annotator, item, "m2") == "none"


@pytest.mark.slow
def test_undo_of_acceptance_retains_later_change_and_reaches_earlier_edits(annotator, teammate):
    def get_feedback():
        return Item.objects.get(pk=item).feedback

    item = upload_cell(annotator, annotator.create_case("karyotype"))
    annotator.act(item, {"type": "adjust", "chromosomes": ["c3"], "angle": 20})
    annotator.accept(item)
    teammate.act(item, {"type": "label", "chromosome": "c1", "label": "X"})
    final_feedback = get_feedback()
    assert "except where" in annotator.act(item, UNDO).json()["text"]
    assert get_feedback() == {"c1": {"label": "X"}, "c3": {"angle": 20}}
    annotator.act(item, UNDO)
    assert get_feedback() == {"c1": {"label": "X"}}
    for _ in range(2):
        annotator.act(item, REDO)
    assert get_feedback() == final_feedback

    annotator.act(item, UNDO)
    teammate.act(item, {"type": "unlock", "chromosomes": ["c1"]})
    annotator.act(item, REDO)
    assert get_feedback().keys() == final_feedback.keys() - {"c1"}


def test_undo_of_acceptance_retains_both_points_of_changed_pair(annotator, teammate, item):
    annotator.accept(item)
    assert teammate.act(item, {"type": "move", "point": "f2", "to": [5, 5]}).status_code == 200
    assert annotator.act(item, UNDO).status_code == 200
    feedback = Item.objects.get(pk=item).feedback
    assert {point: record["partner"] for point, record in feedback.items()} == {"m2": "f2", "f2": "m2"}


def test_undo_and_redo_revert_only_their_target(annotator, teammate, item):
    first_id, second_id = (
        annotator.act(item, build_set_action(point, "none")).json()["action_id"] for point in ("m1", "m2")
    )
    assert annotator.act(item, {**UNDO, "target": str(uuid4())}).status_code == 409
    assert teammate.act(item, {**UNDO, "target": first_id}).status_code == 409
    undo_id = annotator.act(item, {**UNDO, "target": first_id}).json()["action_id"]
    assert (get_answer(annotator, item, "m1"), get_answer(annotator, item, "m2")) == ("f1", "none")
    assert annotator.act(item, {**REDO, "target": second_id}).status_code == 409
    assert annotator.act(item, {**REDO, "target": undo_id}).status_code == 200
    teammate.act(item, build_set_action("m1", "f1"))
    assert "Teammate" in annotator.act(item, {**UNDO, "target": first_id}).json()["detail"]
    assert get_answer(annotator, item, "m2") == "none"


def test_action_with_different_author_is_rejected(annotator, users, item):
    body = {"id": str(uuid4()), "revision": 1, "author": users["teammate"].pk, "action": build_set_action("m1", "none")}
    assert annotator.post_json(f"/api/items/{item}/actions/", body).status_code == 401


@pytest.mark.parametrize(
    "action",
    [{}, {"type": []}, {"type": "label"}, build_set_action("m1", "\0"), {**UNDO, "extra": 1}],
)
def test_malformed_action_is_rejected_without_change(annotator, item, action):
    response = annotator.act(item, action)
    assert response.status_code == 400
    assert response.json()["detail"]
    assert annotator.get_snapshot(item)["revision"] == 1


def test_commit_is_rejected_if_case_is_signed_during_solve(annotator, item, monkeypatch):
    solve = get_task("matching").solve

    def solve_while_signing(*arguments):
        Case.objects.update(status=Case.Status.SIGNED)
        return solve(*arguments)

    monkeypatch.setattr(get_task("matching"), "solve", solve_while_signing)
    assert annotator.act(item, build_set_action("m1", "none")).status_code == 409
    assert annotator.get_snapshot(item)["revision"] == 1


@pytest.mark.slow
def test_any_snapshot_plus_later_patches_equals_latest_hypothesis(annotator, teammate, item):
    rng, snapshots = np.random.default_rng(0), [{"revision": 0, "hypothesis": {}}]
    for _ in range(25):
        point, partner = rng.integers(1, 13, 2)
        choices = [build_set_action(f"m{point}", f"f{partner}"), build_set_action(f"m{point}", "none"), UNDO, REDO]
        assert [annotator, teammate][rng.integers(2)].act(item, choices[rng.integers(4)]).status_code in (200, 400, 409)
        snapshots.append(annotator.get_snapshot(item))
    assert snapshots[-1]["revision"] > 12
    for snapshot in snapshots:
        events = annotator.get(f"/api/items/{item}/events/", {"after": snapshot["revision"]}).json()
        assert (
            reduce(apply_patch, [event["patch"] for event in events], snapshot["hypothesis"])
            == snapshots[-1]["hypothesis"]
        )


@pytest.mark.django_db(transaction=True)
def test_concurrent_actions_form_one_valid_chain(users, item):
    def apply_request(request):
        number, action_id = request
        try:
            return actions.apply_action(
                users["annotator"], item, action_id, 1, build_set_action(f"m{number}", "none")
            ).revision
        finally:
            connection.close()

    requests = [
        request for number in range(1, 9) for request in [(number, uuid4())] * 2
    ]  # each is also sent twice at once
    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(apply_request, requests)) == sorted(list(range(2, 10)) * 2)
    assert len(Item.objects.get().feedback) == 8
    previous_hmac = ""
    for number, event in enumerate(Event.objects.order_by("number"), 1):
        assert (event.number, event.digest) == (number, hash_chain.compute_content_digest(event))
        assert event.seal == (previous_hmac := hash_chain.compute_event_hmac(event, previous_hmac))
