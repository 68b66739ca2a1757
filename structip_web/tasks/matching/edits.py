"""Conversion of actions to feedback edits."""

from uuid import uuid4

import numpy as np

from structip_web.common.names import make_unique_name
from structip_web.errors import ConflictError, InputError
from structip_web.interaction.merge_patch import Json
from structip_web.interaction.protocol import Accept
from structip_web.matching import Transform
from structip_web.matching.io.inputs import MatchInput
from structip_web.tasks.matching import actions
from structip_web.tasks.matching.actions import NO_PARTNER, NamedPlace
from structip_web.tasks.matching.channels import select_channel
from structip_web.tasks.matching.imported_transform import build_transform_edits
from structip_web.tasks.matching.state import (
    ACCEPTED_KEY,
    CHANNELS_KEY,
    GEOREFERENCE_KEY,
    SETTINGS_KEY,
    SIDE_BY_ID_PREFIX,
    Point,
    PointSetState,
)


class FeedbackEditor:
    """Accumulates the feedback records that one action changes, in `edits`.

    Methods that return a string return the text of the action's event.
    """

    def __init__(self, point_sets: PointSetState) -> None:
        self.point_sets = point_sets
        self.points = dict(point_sets.points)
        self.edits: Json = {}

    def apply_action(self, action: actions.AnyPairAction) -> str:
        """Apply `action` and return its event text. Raise ConflictError if it refers to a deleted point."""
        for point_id in action.get_target_ids():
            if point_id not in self.points:
                raise ConflictError(f"The point {point_id} is no longer there.")
        match action:
            case Accept(seen=expected_answers):
                self.confirm_answers(expected_answers)
                self.edits[ACCEPTED_KEY] = {"digest": self.point_sets.with_edits(self.edits).compute_digest()}
                return "accepted all"
            case actions.PairConfirm(seen=expected_answers):
                self.confirm_answers(expected_answers)
                if len(expected_answers) == 1:
                    return f"confirmed {self.format_point_names(*expected_answers)}"
                return f"confirmed {len(expected_answers):,} points"
            case actions.PairSet(point=point_id, partner=partner_id):
                self.set_partner(point_id, partner_id)
                if partner_id == NO_PARTNER:
                    return f"said that {self.format_point_names(point_id)} has no partner"
                return f"paired {self.format_point_names(point_id)} with {self.format_point_names(partner_id)}"
            case actions.PairReject(point=point_id, partner=partner_id):
                if self.get_record(point_id).get("partner") == partner_id:
                    self.clear_partner(point_id)
                self.update_record(
                    point_id, rejected=sorted({*self.get_record(point_id).get("rejected", []), partner_id})
                )
                if partner_id not in self.point_sets.uploaded_points:
                    self.update_record(partner_id)
                return f"rejected {self.format_point_names(partner_id)} for {self.format_point_names(point_id)}"
            case actions.PairUnlock(point=point_id):
                self.clear_partner(point_id)
                self.update_record(point_id, rejected=None)
                return f"left {self.format_point_names(point_id)} to the solver"
            case actions.PairAdd():
                return self.add_points(action)
            case actions.PairMove(point=point_id, to=position, pair=pair):
                self.set_point(point_id, self.points[point_id]._replace(at=list(position)))
                self.confirm_answers(dict([pair] if pair else []))
                return f"moved {self.format_point_names(point_id)}"
            case actions.PairDelete(points=point_ids):
                for point_id in point_ids:
                    self.clear_partner(point_id)
                    self.update_record(point_id, deleted=True)
                return f"deleted {self.format_point_names(*point_ids)}"
            case actions.PairImport(transform=transform):
                if transform is None:
                    return self.import_points(action)
                points_text = f"{self.import_points(action)} and" if action.moving or action.fixed else "imported"
                self.import_transform(Transform.from_json(transform.model_dump(exclude_none=True)))
                return f"{points_text} the {transform.kind} transform"
            case actions.PairRows():
                return self.pair_uploaded_rows()
            case actions.PairRealign():
                return "replaced the proposed pairs"
            case actions.PairConfigure():
                return self.update_settings(action.model_dump(exclude={"type"}, exclude_none=True))
            case actions.PairChannel(side=side, channel=channel):
                index, label = select_channel(self.point_sets, side, channel)
                self.edits[CHANNELS_KEY] = self.point_sets.feedback.get(CHANNELS_KEY, {}) | {side: index}
                return f"set the {side} channel to {label}"

    def format_point_names(self, *point_ids: str) -> str:
        return " and ".join(
            f"{'fixed ' * (point_id[0] == 'f')}point {self.points[point_id].label}" for point_id in point_ids
        )

    def get_record(self, point_id: str) -> Json:
        return self.edits.get(point_id, self.point_sets.records.get(point_id)) or {}

    def update_record(self, point_id: str, **fields: object) -> None:
        """Set `fields` in the record of `point_id`. A value of None or [] removes the field.

        For a point that was not uploaded, the record also stores its position, so that it survives a new search.
        """
        point_fields = (
            self.points[point_id]._asdict()
            if point_id in self.points and point_id not in self.point_sets.uploaded_points
            else {}
        )
        self.edits[point_id] = {
            key: value
            for key, value in (self.get_record(point_id) | point_fields | fields).items()
            if value not in (None, [])
        }

    def set_point(self, point_id: str, point: Point) -> None:
        self.points[point_id] = point
        self.update_record(point_id, **point._asdict())

    def clear_partner(self, point_id: str) -> None:
        """Remove the confirmed partner of `point_id`, a moving or fixed point, from the records of both points."""
        if partner_id := self.get_record(point_id).get("partner"):
            for endpoint_id in {point_id, partner_id} - {NO_PARTNER}:
                self.update_record(endpoint_id, partner=None)

    def set_partner(self, point_id: str, partner_id: str) -> None:
        self.clear_partner(point_id)
        if partner_id != NO_PARTNER:
            self.clear_partner(partner_id)
            self.update_record(partner_id, partner=point_id)
        rejected_ids = [
            fixed_id for fixed_id in self.get_record(point_id).get("rejected", []) if fixed_id != partner_id
        ]
        self.update_record(point_id, partner=partner_id, rejected=rejected_ids)

    def confirm_answers(self, answers: dict[str, str]) -> None:
        for point_id, partner_id in answers.items():
            if self.get_record(point_id).get("partner") != partner_id:
                self.set_partner(point_id, partner_id)

    def add_points(self, action: actions.PairAdd) -> str:
        number = self.point_sets.next_number
        for point_id, position in action.points.items():
            if point_id in self.points or point_id in self.point_sets.records:
                raise InputError(f"There is a point with the id {point_id} already.")
            self.set_point(point_id, Point(number, str(number), list(position)))
        if not action.pair:
            return f"added {self.format_point_names(*action.points)}"
        self.set_partner(*action.pair)
        return f"placed a pair: {self.format_point_names(*action.pair)}"

    def import_points(self, action: actions.PairImport) -> str:
        if not action.moving and not action.fixed:
            raise InputError("There are no points to import.")
        moving_ids, fixed_ids = self._merge_points("m", action.moving), self._merge_points("f", action.fixed)
        if action.crs:
            self.edits[GEOREFERENCE_KEY] = {"crs": action.crs}
        if not action.in_order:
            return f"imported {len(moving_ids):,} moving and {len(fixed_ids):,} fixed points"
        self._pair_in_order(moving_ids, fixed_ids)
        return f"imported {len(moving_ids):,} pairs"

    def import_transform(self, transform: Transform) -> None:
        self.edits |= build_transform_edits(self.point_sets.with_edits(self.edits), transform)

    def pair_uploaded_rows(self) -> str:
        moving_ids, fixed_ids = map(self.point_sets.list_uploaded_rows, SIDE_BY_ID_PREFIX)
        self._pair_in_order(moving_ids, fixed_ids)
        return "paired the uploaded points row by row"

    def update_settings(self, changed_settings: Json) -> str:
        if not changed_settings:
            raise InputError("Name a setting to change.")
        self.edits[SETTINGS_KEY] = self.point_sets.feedback.get(SETTINGS_KEY, {}) | changed_settings
        setting_labels = {
            "kind": "the transform",
            "mirrored": "mirroring",
            "detector": "the detector",
            "trust": "trust",
        }
        value_labels = {
            key: ("off", "on")[value] if isinstance(value, bool) else value for key, value in changed_settings.items()
        }
        return "set " + " and ".join(f"{setting_labels[key]} to {value}" for key, value in value_labels.items())

    def _pair_in_order(self, moving_ids: list[str], fixed_ids: list[str]) -> None:
        if len(moving_ids) != len(fixed_ids) or not moving_ids:
            raise InputError(
                f"{len(moving_ids):,} moving points cannot be paired row by row with {len(fixed_ids):,} fixed ones."
            )
        self.confirm_answers(
            {
                moving_id: fixed_id
                for moving_id, fixed_id in zip(moving_ids, fixed_ids, strict=True)
                if moving_id in self.points and fixed_id in self.points
            }
        )

    def _merge_points(self, id_prefix: str, rows: list[NamedPlace]) -> list[str]:
        """Return a point id for each of `rows`: that of the existing point at its position, or of a new point."""
        existing_ids = self.point_sets.ids_by_side[SIDE_BY_ID_PREFIX[id_prefix]]
        first_number = self.point_sets.next_number
        id_suffix = uuid4().hex[:6]
        positions = np.array([row.at for row in rows]).reshape(-1, 2)
        existing_points = MatchInput("", points=self.point_sets.get_coordinates(existing_ids))
        _, indices = existing_points.merge_points(positions, [row.label for row in rows])
        existing_labels = {self.points[point_id].label for point_id in existing_ids}
        point_ids = []
        for row, index in zip(rows, indices, strict=True):
            number = first_number + index - len(existing_ids)
            point_ids.append(existing_ids[index] if index < len(existing_ids) else f"{id_prefix}{number}.{id_suffix}")
            if index >= len(existing_ids):
                label = make_unique_name(row.label or str(number), existing_labels)
                self.set_point(point_ids[-1], Point(number, label, list(row.at)))
                if attributes := row.model_dump(include={"angle", "type"}, exclude_none=True):
                    self.update_record(point_ids[-1], attributes=attributes)
        return point_ids
