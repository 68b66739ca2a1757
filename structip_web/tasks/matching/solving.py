"""Computation of the hypothesis. It is a pure function of the state, so an undo restores it exactly."""

from math import floor

from structip_web.interaction.merge_patch import Json
from structip_web.matching import Transform
from structip_web.matching.io.batch import AMBIGUOUS_HANDEDNESS_NOTE
from structip_web.matching.points.solver import REVIEW_PROBABILITY_THRESHOLD
from structip_web.tasks.matching.actions import NO_PARTNER
from structip_web.tasks.matching.alignment import fits_anchors
from structip_web.tasks.matching.channels import describe_channels
from structip_web.tasks.matching.hypothesis import PairHypothesis
from structip_web.tasks.matching.solution import Solution, compute_solution
from structip_web.tasks.matching.state import PointSetState


def compute_hypothesis(point_sets: PointSetState) -> Json:
    """Solve `point_sets` and return the serialised `PairHypothesis` that clients display."""
    solution = compute_solution(point_sets)
    fit, entities, notes = solution.fit, _serialize_entities(point_sets, solution), point_sets.evidence["notes"]
    sides, channel_notes = describe_channels(point_sets)
    sides = {side: fields | {"rows": len(point_sets.list_uploaded_rows(side[0]))} for side, fields in sides.items()}
    notes = [*channel_notes, *notes]
    hypothesis = PairHypothesis.model_validate(
        {
            "things": {},
            "fixed_points": {},
            "summary": {
                "headline": fit["headline"],
                "to_check": sum("doubtful" in entity for entity in entities.values()),
                "accepted": point_sets.is_accepted and fit["transform"] is not None and not solution.overruled_ids,
            },
            "next": solution.next_id,
            **sides,
            "settings": point_sets.settings,
            "finds_points": point_sets.detects_points,
            "transform": fit["transform"],
            "similarity": solution.similarity,
            "fallback": fit["fallback"],
            "at_fault": fit["at_fault"],
            "can_realign": _can_realign(point_sets, solution) or None,
            "alignment_probability": _get_doubtful_alignment_probability(solution),
            "notes": [note for note in notes if fit["transform"] is None or note != AMBIGUOUS_HANDEDNESS_NOTE],
        }
    )
    # The points bypass pydantic, which would take as long as the solver.
    fixed_points = point_sets.serialize_fixed_points()
    for point_id, attributes in point_sets.attributes.items():
        points = entities if point_id in entities else fixed_points
        points[point_id] = points[point_id] | attributes  # a copy, because hypotheses share their fixed points
    return hypothesis.model_dump(mode="json", exclude_none=True) | {"things": entities, "fixed_points": fixed_points}


def _serialize_entities(point_sets: PointSetState, solution: Solution) -> Json:
    """Return the serialised `MovingPoint` of each moving point, without the fields that are None."""
    points, user_assignments, errors = point_sets.points, point_sets.user_assignments, solution.fit["errors"]
    outlier_ids, entities = set(solution.fit["outliers"]), {}
    suspect_ids = outlier_ids | solution.overruled_ids
    for point_id, answer in solution.answers.items():
        (_, label, position), confidence = points[point_id], solution.probabilities[point_id]
        is_locked = answer == user_assignments.get(point_id)
        entity = entities[point_id] = {
            "label": label,
            "at": position,
            "name": f"point {label}",
            "answer": answer,
            "confidence": confidence if is_locked or confidence < 1 else 0.99,
            "locked": is_locked,
        }
        if point_id in errors:
            entity["error"] = errors[point_id]
        if not is_locked and (confidence < REVIEW_PROBABILITY_THRESHOLD or point_id in suspect_ids):
            entity["doubtful"] = True
    sparse_fields: dict[str, Json] = {
        "rejected": point_sets.rejected_partners,
        "said": {point_id: answer for point_id, answer in user_assignments.items() if not entities[point_id]["locked"]},
        "overruled": dict.fromkeys(solution.overruled_ids, True),
        "far": dict.fromkeys(outlier_ids, True),
    }
    for field_name, values_by_id in sparse_fields.items():
        for point_id, value in values_by_id.items():
            entities[point_id][field_name] = value
    return entities


def _get_doubtful_alignment_probability(solution: Solution) -> float | None:
    probability = solution.alignment_probability
    return floor(100 * probability) / 100 if probability and probability < REVIEW_PROBABILITY_THRESHOLD else None


def _can_realign(point_sets: PointSetState, solution: Solution) -> bool:
    """Return whether there are proposed pairs, and most confirmed pairs contradict their transform."""
    # Without images, the solver has already run the search that a single confirmed pair would constrain.
    min_anchor_count = 1 if point_sets.has_images else 2
    if solution.fit["transform"] is None or len(point_sets.anchors) < min_anchor_count:
        return False
    has_proposals = any(
        answer not in (NO_PARTNER, point_sets.user_assignments.get(point_id))
        for point_id, answer in solution.answers.items()
    )
    return has_proposals and not fits_anchors(Transform.from_json(solution.fit["transform"]), point_sets)
