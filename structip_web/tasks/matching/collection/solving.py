"""Computation of a specimen's hypothesis, from its feedback and the current examples of its case."""

import math

from structip_web.interaction.merge_patch import Json
from structip_web.interaction.protocol import State
from structip_web.matching.collection.transfer import DOUBTFUL_ERROR_FRACTION
from structip_web.tasks.matching.collection.hypothesis import MISSING, UNPLACED, ProposalStatus, SpecimenHypothesis
from structip_web.tasks.matching.collection.proposals import Proposal, list_shared_curve_ids, propose_points
from structip_web.tasks.matching.collection.records import (
    ACCEPTED_KEY,
    CURVE_KEYWORD_BY_PREFIX,
    FIELDS_KEY,
    LANDMARK_PREFIX,
    SharedState,
    compute_acceptance,
    count_landmarks,
    get_point_records,
    list_curve_ids,
    list_landmark_ids,
    parse_point_id,
)

MIN_SHIFT_FRACTION = 0.003  # of the radius. A smaller shift of a displayed landmark is not applied.
MIN_PLACED_COUNT = 2  # of landmarks that define a pose, without which an unaligned proposal is not shown


def format_point_name(point_id: str, label: str | None = None) -> str:
    prefix, numbers = parse_point_id(point_id)
    if prefix == LANDMARK_PREFIX:
        return f"landmark {numbers[0]} ({label})" if label else f"landmark {numbers[0]}"
    return f"point {numbers[1]} of {CURVE_KEYWORD_BY_PREFIX[prefix].lower().removesuffix('s')} {numbers[0]}"


def compute_hypothesis(state: State) -> Json:
    """Return the serialised `SpecimenHypothesis`.

    The first one has no proposals, because a blind reading starts from it. A refresh adds them.
    """
    shared_state, records = SharedState.load(state.id, state.feedback), get_point_records(state.feedback)
    examples, labels = shared_state.list_examples(state.id), shared_state.get_labels()
    landmark_ids = list_landmark_ids(max(shared_state.count_landmarks(), count_landmarks(records)))
    curve_ids = state.evidence["curve_ids"] or list_curve_ids({*list_shared_curve_ids(examples), *records})
    unanswered_ids = [point_id for point_id in landmark_ids + curve_ids if point_id not in records]
    proposal = propose_points(state, examples) if unanswered_ids and state.hypothesis else None

    status: ProposalStatus = "waiting" if examples and not state.hypothesis else "no_examples"
    entities = {point_id: _serialize_record(records.get(point_id)) for point_id in landmark_ids + curve_ids}
    if proposal:
        status = "proposed" if proposal.aligned else "not_aligned"
        if proposal.aligned or sum("at" in record for record in records.values()) >= MIN_PLACED_COUNT:
            entities |= {
                point_id: _serialize_proposed_point(point_id, proposal, state.hypothesis["things"].get(point_id, {}))
                for point_id in proposal.points
            }
    elif records and not unanswered_ids:
        status = "complete"
    for point_id, entity in entities.items():
        entity |= {"name": format_point_name(point_id, labels.get(point_id)), "label": labels.get(point_id)}

    doubtful_ids = [point_id for point_id, entity in entities.items() if entity.get("doubtful")]
    fields = state.evidence["fields"] | state.feedback.get(FIELDS_KEY, {})
    hypothesis = {
        "things": entities,
        "summary": {
            "headline": _format_headline([entities[point_id]["answer"] for point_id in landmark_ids], status),
            "to_check": len(doubtful_ids),
            "accepted": status == "complete" and state.feedback.get(ACCEPTED_KEY) == compute_acceptance(records),
        },
        "next": max(doubtful_ids, key=lambda point_id: entities[point_id].get("error", math.inf), default=None),
        "image": state.evidence["image"],
        "fields": {keyword: value for keyword, value in fields.items() if value},
        "status": status,
        "notes": state.evidence["notes"],
    }
    return SpecimenHypothesis.model_validate(hypothesis).model_dump(mode="json", exclude_none=True)


def _serialize_position(position: list[float]) -> Json:
    return {"at": position, "answer": f"{position[0]:.2f}, {position[1]:.2f}"}


def _serialize_record(record: Json | None) -> Json:
    if record is None:
        return {"answer": UNPLACED, "confidence": 0, "locked": False, "doubtful": True}
    answer = _serialize_position(record["at"]) if "at" in record else {"answer": MISSING}
    return answer | {"confidence": 1, "locked": True}


def _serialize_proposed_point(point_id: str, proposal: Proposal, previous_entity: Json) -> Json:
    """Return the entity of a proposed point. It stays as `previous_entity` if the difference is negligible."""
    position, error, is_doubtful = proposal.points[point_id]
    is_doubtful = is_doubtful and point_id[0] == LANDMARK_PREFIX  # The position along a curve is always uncertain.
    if "at" in previous_entity and math.dist(position, previous_entity["at"]) < MIN_SHIFT_FRACTION * proposal.radius:
        position = previous_entity["at"]
        if not previous_entity["locked"] and previous_entity.get("doubtful", False) == is_doubtful:
            return dict(previous_entity)
    # The probability of an error below the threshold for doubt, for a circular Gaussian.
    confidence = -math.expm1(-((DOUBTFUL_ERROR_FRACTION * proposal.radius / max(error, 1e-6)) ** 2))
    assessment = {"confidence": min(round(confidence, 2), 0.99), "error": round(error, 1)}
    return _serialize_position(position) | assessment | {"locked": False, "doubtful": is_doubtful or None}


def _format_headline(answers: list[str], status: ProposalStatus) -> str:
    missing_count, unplaced_count = answers.count(MISSING), answers.count(UNPLACED)
    if status == "not_aligned":
        return "Not aligned"
    if unplaced_count == len(answers):
        return "No landmarks yet"
    placed_count = len(answers) - missing_count - unplaced_count
    remainders = [f", {count} {answer}" for answer in (MISSING, UNPLACED) if (count := answers.count(answer))]
    return f"{placed_count} landmark{'s' * (placed_count != 1)}{''.join(remainders)}"
