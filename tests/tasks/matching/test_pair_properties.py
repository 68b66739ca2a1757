"""Invariants of seeded random action sequences, on synthetic data."""

import numpy as np
import pytest

from structip_web.tasks.matching.hypothesis import PairHypothesis
from tests.support.pairs import PairDriver, make_reversed_point_files, make_shifted_images
from tests.tasks.matching.assertions import assert_accept_changes_nothing, assert_not_paired_near, drag_partner

pytestmark = pytest.mark.slow

POINT_ACTIONS = ("drag", "nudge", "place", "add", "reject", "delete", "confirm")


def get_positions(hypothesis):
    return {point_id: point["at"] for point_id, point in (hypothesis["things"] | hypothesis["fixed_points"]).items()}


def get_pairs(hypothesis):
    return {point_id: point["answer"] for point_id, point in hypothesis["things"].items() if point["answer"] != "none"}


def apply_point_action(pair, action_type, point_id, rng, step):
    """Apply a random action of `action_type`, to the pair of `point_id` if it needs one. Return the edited ids."""
    partner_id = pair[point_id]["answer"]
    match action_type:
        case "drag" | "nudge":
            angle, distance = rng.uniform(0, 2 * np.pi), 70 if action_type == "drag" else 4
            drag_partner(pair, point_id, distance * np.array([np.cos(angle), np.sin(angle)]))
            return {partner_id}
        case "place":
            pair.add_pair(step, *rng.uniform(20, 300, (2, 2)).tolist())
        case "add":
            pair.act("add", points={f"{rng.choice(['m', 'f'])}0.{step}": rng.uniform(20, 300, 2).tolist()})
        case "confirm":
            pair.act("confirm", seen={point_id: partner_id})
        case "reject":
            pair.act("reject", point=point_id, partner=partner_id)
            return {point_id}
        case "delete":
            pair.act("delete", points=[point_id, partner_id])
            return {point_id, partner_id}
    return set()


@pytest.mark.parametrize(("has_images", "seed"), [(False, 0), (False, 1), (False, 2), (True, 3), (True, 4)])
def test_random_actions_preserve_other_points_and_pairs(get_client, has_images, seed):
    rng = np.random.default_rng(seed)
    files = make_shifted_images() if has_images else make_reversed_point_files(40, seed)
    pair = PairDriver(get_client("annotator"), **files)
    removed_positions = []
    action_types = [*POINT_ACTIONS, "accept", "kind", *["detector"] * has_images]
    # Two shuffled rounds, so that every sequence has each action type both before and after the others.
    for step, action_type in enumerate([*rng.permutation(action_types), *rng.permutation(action_types)]):
        before = pair.hypothesis
        if action_type == "accept":
            assert_accept_changes_nothing(pair)
            if rng.random() < 0.7:
                pair.act("undo")
                assert pair.hypothesis == before
            continue
        pairs, positions = get_pairs(before), get_positions(before)
        if action_type == "detector":
            pair.act("configure", detector="harris" if before["settings"]["detector"] == "auto" else "auto")
            pairs = {point_id: pairs[point_id] for point_id in pairs if before["things"][point_id]["locked"]}
            positions = {point_id: positions[point_id] for point_id in (*pairs, *pairs.values())}
            edited_ids = set()
        elif action_type == "kind":
            pair.act(
                "configure", kind=str(rng.choice(sorted({"auto", "affine", "spline"} - {before["settings"]["kind"]})))
            )
            edited_ids = set()
        else:
            point_id = str(rng.choice(list(pairs)))
            edited_ids = apply_point_action(pair, action_type, point_id, rng, step)
            if action_type in ("reject", "delete"):
                removed_positions.append(positions[point_id])

        after, context = pair.hypothesis, f"step {step}: {action_type}"
        assert PairHypothesis.model_validate(after).model_dump(mode="json", exclude_none=True) == after, context
        assert "transform" in after, context
        assert {key for key in pairs if get_pairs(after).get(key) != pairs[key]} <= edited_ids, context
        assert {key for key in positions if get_positions(after).get(key) != positions[key]} <= edited_ids, context
        if has_images:
            assert_not_paired_near(after, removed_positions)
