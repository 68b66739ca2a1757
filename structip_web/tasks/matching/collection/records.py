"""The feedback of a specimen, and what it shares with the other specimens of its case.

The record of a landmark or curve point is {"at": [x, y]} or {"missing": true}. A specimen that has an acceptance record
is an example for the others, also while it is being edited again.
"""

import hashlib
import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

from django.db.models import Q

from structip_web.cases.models import Case, Item
from structip_web.interaction.merge_patch import Json

# The feedback keys that are not point ids. These strings are stored in events.
ACCEPTED_KEY = "accepted"  # {"digest"}
FIELDS_KEY = "fields"  # changes to the tpsDig fields
LABEL_KEY_PREFIX = "label:"  # before a landmark's id: {"label", "version"}. The highest version in the case applies.

LANDMARK_PREFIX = "l"
CURVE_KEYWORD_BY_PREFIX = {"c": "CURVES", "o": "OUTLINES"}


def get_point_records(feedback: Json) -> Json:
    return {key: record for key, record in feedback.items() if "at" in record or "missing" in record}


def compute_acceptance(feedback: Json) -> Json:
    """Return the acceptance record that covers the points in `feedback`."""
    return {"digest": hashlib.sha256(json.dumps(get_point_records(feedback), sort_keys=True).encode()).hexdigest()}


def parse_point_id(point_id: str) -> tuple[str, list[int]]:
    """Return the prefix and the numbers of `point_id`. The results sort in the order of a curve's points."""
    return point_id[0], [int(number) for number in point_id[1:].split(".")]


def list_landmark_ids(count: int) -> list[str]:
    return [f"{LANDMARK_PREFIX}{number}" for number in range(1, count + 1)]


def count_landmarks(point_ids: Iterable[str]) -> int:
    """Return the highest number of a landmark among `point_ids`. Row k of an export is always landmark k."""
    return max((int(point_id[1:]) for point_id in point_ids if point_id[0] == LANDMARK_PREFIX), default=0)


def list_curve_ids(point_ids: Collection[str]) -> list[str]:
    return sorted((point_id for point_id in point_ids if point_id[0] != LANDMARK_PREFIX), key=parse_point_id)


class StoredSpecimen(NamedTuple):
    id: UUID
    case_id: UUID
    revision: int
    trashed: bool
    evidence: Json
    feedback: Json


@dataclass(frozen=True)
class SharedState:
    """The analysed specimens of case `case_id`. Those of a blind reading's original give only the landmarks' names."""

    case_id: UUID
    specimens: list[StoredSpecimen]

    @classmethod
    def load(cls, item_id: UUID | str, feedback: Json | None = None) -> SharedState:
        """Read the case of item `item_id`. `feedback` replaces that item's stored feedback."""
        case_id, original_id = Case.objects.values_list("pk", "original").get(items__pk=item_id)
        items = Item.objects.filter(Q(case=case_id) | Q(case=original_id or case_id), status=Item.Status.READY)
        rows = items.values_list("pk", "case", "revision", "trashed", "evidence", "feedback")
        state = cls(case_id, [StoredSpecimen(*row) for row in rows])
        return state if feedback is None else state.with_feedback(item_id, feedback)

    def with_feedback(self, item_id: UUID | str, feedback: Json) -> SharedState:
        specimens = [
            specimen._replace(feedback=feedback) if str(specimen.id) == str(item_id) else specimen
            for specimen in self.specimens
        ]
        return SharedState(self.case_id, specimens)

    def list_examples(self, excluded_id: str = "") -> list[StoredSpecimen]:
        return [
            specimen
            for specimen in self._list_accepted_specimens()
            if specimen.case_id == self.case_id and str(specimen.id) != excluded_id
        ]

    def count_landmarks(self) -> int:
        accepted_records = [get_point_records(specimen.feedback) for specimen in self._list_accepted_specimens()]
        return max(map(count_landmarks, accepted_records), default=0)

    def get_label_records(self) -> Json:
        """Return the latest label record by landmark id. Trashing the specimen that holds one does not remove it."""
        records = [
            (key.removeprefix(LABEL_KEY_PREFIX), record)
            for specimen in self.specimens
            for key, record in specimen.feedback.items()
            if key.startswith(LABEL_KEY_PREFIX)
        ]
        return dict(sorted(records, key=lambda entry: entry[1]["version"]))

    def get_labels(self) -> dict[str, str]:
        return {point_id: record["label"] for point_id, record in self.get_label_records().items() if record["label"]}

    def _list_accepted_specimens(self) -> list[StoredSpecimen]:
        return [specimen for specimen in self.specimens if ACCEPTED_KEY in specimen.feedback and not specimen.trashed]
