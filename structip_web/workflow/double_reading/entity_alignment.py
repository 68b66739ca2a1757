"""Matching the entities in several hypotheses of one item.

Ids are not sufficient: two users who split the same cluster or mark the same landmark create different ids, and a
landmark that one user moved keeps its id. A task can therefore match entities by position.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from structip_web.interaction.merge_patch import Json
from structip_web.interaction.protocol import REFERENCE_SEPARATOR, Task

Positions = dict[str, Sequence[float]]


@dataclass(frozen=True)
class AlignedHypothesis:
    """A hypothesis, with keys that identify its entities across the other hypotheses of the item."""

    task: Task
    hypothesis: Json
    entity_ids: dict[str, str]  # by key
    answer_keys: dict[str, str]  # by answer, where an answer is the id of an object

    @cached_property
    def keys_by_id(self) -> dict[str, str]:
        return {entity_id: key for key, entity_id in self.entity_ids.items()}

    def get_entity(self, key: str) -> Json:
        return self.hypothesis["things"].get(self.entity_ids.get(key), {})

    def get_answer(self, key: str) -> str | None:
        """Return the entity's answer in a form that is equal wherever it means the same, or None if it is absent."""
        if not (entity := self.get_entity(key)):
            return None
        return _translate_answer(self.task.get_full_answer(entity), self.answer_keys, self.keys_by_id)

    def localize_answer(self, answer: str) -> str:
        """Invert `get_answer`, so that the result refers to the ids of this hypothesis."""
        return _translate_answer(answer, {key: local for local, key in self.answer_keys.items()}, self.entity_ids)

    def format_answer(self, key: str) -> str:
        entity = self.get_entity(key)
        return self.task.format_answer(self.hypothesis, self.task.get_full_answer(entity)) if entity else "absent"


def get_references(answer: str | None) -> list[str]:
    """Return the entities that a full `answer` refers to."""
    return (answer or "").split(REFERENCE_SEPARATOR)[1:]


def _translate_answer(answer: str, heads: dict[str, str], references: dict[str, str]) -> str:
    head, *names = answer.split(REFERENCE_SEPARATOR)
    return REFERENCE_SEPARATOR.join([heads.get(head, head), *(references[name] for name in names)])


def assign_keys_by_position(position_sets: list[Positions], tolerance: float) -> list[dict[str, str]]:
    """Return a map from id to key for each of `position_sets`. Positions within `tolerance` share a key.

    The keys of one set do not depend on the sets after it.
    """
    from scipy.spatial import KDTree  # slow to import

    known_positions: Positions = {}
    key_maps = []
    for set_index, positions in enumerate(position_sets):
        keys = {
            entity_id: entity_id
            for entity_id, position in positions.items()
            if entity_id in known_positions and math.dist(position, known_positions[entity_id]) <= tolerance
        }
        unmatched_keys = sorted(known_positions.keys() - keys.keys())
        unmatched_ids = sorted(positions.keys() - keys.keys())
        if unmatched_keys and unmatched_ids:
            new_tree = KDTree([positions[entity_id] for entity_id in unmatched_ids])
            known_tree = KDTree([known_positions[key] for key in unmatched_keys])
            distances = new_tree.sparse_distance_matrix(known_tree, tolerance)
            matched_columns = set()
            for (row, column), _ in sorted(distances.items(), key=lambda pair: (pair[1], pair[0])):
                if unmatched_ids[row] not in keys and column not in matched_columns:
                    keys[unmatched_ids[row]] = unmatched_keys[column]
                    matched_columns.add(column)
        keys |= {
            entity_id: f"{entity_id}~{set_index}" if entity_id in known_positions else entity_id
            for entity_id in unmatched_ids
            if entity_id not in keys
        }
        known_positions = {keys[entity_id]: position for entity_id, position in positions.items()} | known_positions
        key_maps.append(keys)
    return key_maps


def align_hypotheses(task: Task, hypotheses: list[Json]) -> list[AlignedHypothesis]:
    return [
        AlignedHypothesis(task, hypothesis, {key: entity_id for entity_id, key in keys.entities.items()}, keys.answers)
        for hypothesis, keys in zip(hypotheses, task.align_entities(hypotheses), strict=True)
    ]
