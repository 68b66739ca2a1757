"""The current points of a matching item: the uploaded points, then the detected points, then the user edits.

The feedback has a record for each edited point, with any of these keys: "number", "label" and "at" for an added or
moved point; "attributes"; "deleted"; "partner"; "rejected". A confirmed pair is stored in the records of both points,
so an undo or a concurrent action that would give a point two partners fails the ordinary conflict check.
"""

import hashlib
import json
from bisect import insort
from collections import deque
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from structip_web.interaction.merge_patch import Json
from structip_web.matching import Hypothesis, Transform, match_points
from structip_web.matching.points.attributes import build_attribute_options
from structip_web.tasks.matching.actions import NO_PARTNER, PairSettings

SIDE_BY_ID_PREFIX = {"m": "moving", "f": "fixed"}

# The feedback keys that are not point ids. These strings are stored in events.
SETTINGS_KEY = "settings"
COARSE_ALIGNMENT_KEY = "found"
ACCEPTED_KEY = "accepted"
GEOREFERENCE_KEY = "georeference"
CHANNELS_KEY = "channels"
PLACEMENT_KEY = "placement"
NON_POINT_KEYS = (SETTINGS_KEY, COARSE_ALIGNMENT_KEY, ACCEPTED_KEY, GEOREFERENCE_KEY, CHANNELS_KEY, PLACEMENT_KEY)


class Point(NamedTuple):
    number: int  # the sort key within its side
    label: str
    at: list[float]  # the (x, y) position; the field names are stored as JSON keys

    def serialize(self) -> Json:
        """Return the serialised `FixedPoint`."""
        return {"label": self.label, "at": self.at}


class UploadedPoints(NamedTuple):
    evidence: Json
    points: dict[str, Point]
    ids_by_side: dict[str, list[str]]
    serialized_fixed_points: Json


_recent_uploads: deque[UploadedPoints] = deque(maxlen=4)


def _get_uploaded_points(evidence: Json) -> UploadedPoints:
    """Return the points in `evidence`. They are cached by its identity, which successive actions on an item share."""
    if uploaded := next((entry for entry in list(_recent_uploads) if entry.evidence is evidence), None):
        return uploaded
    uploaded = UploadedPoints(evidence, {}, {}, {})
    for id_prefix, side in SIDE_BY_ID_PREFIX.items():
        rows = enumerate(zip(evidence[side]["labels"], evidence[side]["points"], strict=True), 1)
        points = {f"{id_prefix}{number}": Point(number, label, position) for number, (label, position) in rows}
        uploaded.points.update(points)
        uploaded.ids_by_side[side] = list(points)
    for point_id in uploaded.ids_by_side["fixed"]:
        uploaded.serialized_fixed_points[point_id] = uploaded.points[point_id].serialize()
    _recent_uploads.append(uploaded)
    return uploaded


class PointSetState:
    """The points, assignments and settings that result from merging `evidence` and `feedback`."""

    def __init__(self, evidence: Json, feedback: Json) -> None:
        self.evidence, self.feedback = evidence, feedback
        self.settings = PairSettings(**evidence[SETTINGS_KEY] | feedback.get(SETTINGS_KEY, {}))
        # alignment.py describes this record.
        self.coarse_alignment: Json = feedback.get(COARSE_ALIGNMENT_KEY) or evidence.get(COARSE_ALIGNMENT_KEY, {})
        self._uploads = _get_uploaded_points(evidence)
        self.uploaded_points = self._uploads.points
        self.records = {point_id: record for point_id, record in feedback.items() if point_id not in NON_POINT_KEYS}
        positioned_records = {point_id: record for point_id, record in self.records.items() if "at" in record}
        # Includes deleted points, so that their numbers are not reused.
        self._other_points = {
            point_id: Point(record["number"], record["label"], record["at"])
            for point_id, record in (self.coarse_alignment.get("points", {}) | positioned_records).items()
        }
        self._deleted_ids = {point_id for point_id, record in self.records.items() if "deleted" in record}
        self.points = self.uploaded_points | self._other_points
        for point_id in self._deleted_ids:
            self.points.pop(point_id, None)

    def with_edits(self, edits: Json) -> PointSetState:
        """Return a new state with `edits` merged into the feedback. An empty record is removed."""
        return PointSetState(
            self.evidence, {point_id: record for point_id, record in (self.feedback | edits).items() if record}
        )

    @property
    def next_number(self) -> int:
        """The number of the next new point. It is also that point's label, so it exceeds every numeric label."""
        points = (self.uploaded_points | self._other_points).values()
        label_numbers = [int(point.label) for point in points if point.label.isdecimal() and len(point.label) < 10]
        return 1 + max([0, *label_numbers, *(point.number for point in points)])

    @property
    def has_images(self) -> bool:
        return all("image" in self.evidence[side] for side in SIDE_BY_ID_PREFIX.values())

    @property
    def channel_indices(self) -> tuple[int | None, ...]:
        """The channel that each side is matched on, or None for a side with only one."""
        edited_indices = self.feedback.get(CHANNELS_KEY, {})
        return tuple(
            edited_indices.get(side, self.evidence[side].get("channel")) for side in SIDE_BY_ID_PREFIX.values()
        )

    @property
    def detects_points(self) -> bool:
        return self.has_images and not all(self.evidence[side]["points"] for side in SIDE_BY_ID_PREFIX.values())

    @property
    def initial_transform(self) -> Transform | None:
        return Transform.from_json(self.coarse_alignment["transform"]) if "transform" in self.coarse_alignment else None

    @property
    def fixed_diagonal(self) -> float:
        return self.get_diagonal("fixed")

    def list_uploaded_rows(self, id_prefix: str) -> list[str]:
        """Return the point id in each row of a side's uploaded file, or "" where the file skips a point."""
        point_ids = list(self._uploads.ids_by_side[SIDE_BY_ID_PREFIX[id_prefix]])
        for row_index in self.evidence[SIDE_BY_ID_PREFIX[id_prefix]].get("skipped_rows", ()):
            point_ids.insert(row_index, "")
        return point_ids

    def serialize_fixed_points(self) -> Json:
        """Return the hypothesis's fixed points. Unedited ones share their objects, so a patch compares them quickly."""
        edited_points = {point_id: point.serialize() for point_id, point in self._other_points.items()}
        points = self._uploads.serialized_fixed_points | edited_points
        return {point_id: points[point_id] for point_id in self.ids_by_side["fixed"]}

    def get_diagonal(self, side: str) -> float:
        """Return the diagonal length of the bounding box of `side`."""
        left, top, right, bottom = self.evidence[side]["box"]
        return float(np.hypot(right - left, bottom - top))

    @cached_property
    def ids_by_side(self) -> dict[str, list[str]]:
        """The point ids of each side, sorted by point number."""
        ids_by_side = {
            side: [point_id for point_id in point_ids if point_id not in self._deleted_ids]
            for side, point_ids in self._uploads.ids_by_side.items()
        }
        for point_id in self._other_points:
            if point_id in self.points and point_id not in self.uploaded_points:
                insort(ids_by_side[SIDE_BY_ID_PREFIX[point_id[0]]], point_id, key=self._get_sort_key)
        return ids_by_side

    def _get_sort_key(self, point_id: str) -> tuple[int, str]:
        return self.points[point_id].number, point_id

    @cached_property
    def _edited_moving_ids(self) -> list[str]:
        point_ids = (point_id for point_id in self.records if point_id[0] == "m" and point_id in self.points)
        return sorted(point_ids, key=self._get_sort_key)

    @cached_property
    def user_assignments(self) -> dict[str, str]:
        """The partner id, or NONE, that a user assigned to each moving point."""
        answers = {point_id: self.records[point_id].get("partner") for point_id in self._edited_moving_ids}
        return {
            point_id: answer for point_id, answer in answers.items() if answer == NO_PARTNER or answer in self.points
        }

    @cached_property
    def rejected_partners(self) -> dict[str, list[str]]:
        rejections = {point_id: self.records[point_id].get("rejected", []) for point_id in self._edited_moving_ids}
        current_rejections = {
            point_id: [fixed_id for fixed_id in fixed_ids if fixed_id in self.points]
            for point_id, fixed_ids in rejections.items()
        }
        return {point_id: fixed_ids for point_id, fixed_ids in current_rejections.items() if fixed_ids}

    @cached_property
    def attributes(self) -> Json:
        """The "angle" and "type" of each point that has any, by id."""
        attributes = {point_id: record.get("attributes") for point_id, record in self.records.items()}
        for side, point_ids in self._uploads.ids_by_side.items():
            attributes.update(zip(point_ids, self.evidence[side].get("attributes", ()), strict=False))
        return {point_id: values for point_id, values in attributes.items() if values and point_id in self.points}

    @cached_property
    def anchors(self) -> np.ndarray:
        """The coordinates of the confirmed pairs, with axes (pair, side, coordinate)."""
        return self.get_coordinates(
            [point_id for pair in self.user_assignments.items() if pair[1] != NO_PARTNER for point_id in pair]
        ).reshape(-1, 2, 2)

    @cached_property
    def is_accepted(self) -> bool:
        """Whether there is an acceptance, and nothing that it covers has changed since."""
        return ACCEPTED_KEY in self.feedback and self.feedback[ACCEPTED_KEY]["digest"] == self.compute_digest()

    def get_coordinates(self, point_ids: list[str]) -> np.ndarray:
        positions = [self.points[point_id].at for point_id in point_ids]
        return np.fromiter(chain.from_iterable(positions), float, 2 * len(positions)).reshape(-1, 2)

    def run_solver(self, initial_transform: Transform | None) -> Hypothesis:
        """Match the points, starting from `initial_transform`. The indices in the result refer to `ids_by_side`."""
        index_by_id = {
            point_id: index for point_ids in self.ids_by_side.values() for index, point_id in enumerate(point_ids)
        }
        attributes = ([self.attributes.get(point_id, {}) for point_id in ids] for ids in self.ids_by_side.values())
        return match_points(
            self.get_coordinates(self.ids_by_side["moving"]),
            self.get_coordinates(self.ids_by_side["fixed"]),
            [(index_by_id[point_id], index_by_id.get(answer)) for point_id, answer in self.user_assignments.items()],
            [
                (index_by_id[point_id], index_by_id[fixed_id])
                for point_id, fixed_ids in self.rejected_partners.items()
                for fixed_id in fixed_ids
            ],
            kind=self.settings.kind,
            mirrored=self.settings.mirrored,
            trust=self.settings.trust,
            start=initial_transform,
            keep_alignment=initial_transform is not None,
            affinity={
                (index_by_id[moving_id], index_by_id[fixed_id]): affinity
                for moving_id, fixed_id, affinity in self.coarse_alignment.get("alike", [])
                if moving_id in index_by_id and fixed_id in index_by_id
            },
            **(build_attribute_options(*attributes) if self.attributes else {}),
        )

    def compute_digest(self) -> str:
        """Return a hash of everything that an acceptance covers: user assignments, settings and coordinates."""
        # Adding 0.0 converts -0.0 to 0.0, as PostgreSQL does when it stores the value.
        coordinates = self.get_coordinates(self.ids_by_side["moving"] + self.ids_by_side["fixed"]) + 0.0
        return hashlib.sha256(
            json.dumps([self.user_assignments, self.settings.model_dump()]).encode() + coordinates.tobytes()
        ).hexdigest()
