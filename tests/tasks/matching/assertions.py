"""Actions and assertions that the tests of preserved work share."""

import numpy as np


def drag_partner(pair, point_id, offset):
    """Move the partner of `point_id` by `offset` and confirm the pair, as a drag in the browser does."""
    partner_id = pair[point_id]["answer"]
    position = np.add(pair[partner_id]["at"], offset).tolist()
    pair.act("move", point=partner_id, to=position, pair=[point_id, partner_id])


def get_displayed_result(hypothesis):
    """Return everything in `hypothesis` that an acceptance must not change."""
    return {
        "points": {
            point_id: [entity.get(key) for key in ("label", "at", "answer", "error", "far")]
            for point_id, entity in hypothesis["things"].items()
        },
        "headline": hypothesis["summary"]["headline"],
        **{key: hypothesis.get(key) for key in ("fixed_points", "transform", "fallback", "at_fault")},
    }


def assert_accept_changes_nothing(pair):
    expected_result = get_displayed_result(pair.hypothesis)
    assert pair.client.accept(pair.id).status_code == 200
    hypothesis = pair.hypothesis
    assert hypothesis["summary"]["accepted"]
    assert get_displayed_result(hypothesis) == expected_result


def assert_not_paired_near(hypothesis, positions):
    paired_positions = [entity["at"] for entity in hypothesis["things"].values() if entity["answer"] != "none"]
    for position in positions:
        assert np.linalg.norm(np.subtract(paired_positions, position), axis=1).min() > 3
