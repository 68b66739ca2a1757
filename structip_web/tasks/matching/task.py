"""The landmark matching task. Its methods import the library on first use, to defer SciPy and OpenCV."""

import math
from collections.abc import Collection, Iterator, Sequence
from uuid import UUID

from django.db.models import Exists, OuterRef
from pydantic import TypeAdapter

from structip_web.cases.models import File, Item
from structip_web.errors import ConflictError, InputError
from structip_web.imaging import Source
from structip_web.imaging.limits import MAX_UPLOAD_BYTES
from structip_web.interaction.event_kinds import EventKind
from structip_web.interaction.merge_patch import Json
from structip_web.interaction.models import Event
from structip_web.interaction.protocol import Accept, AlignmentKeys, Analysis, Edit, ItemUpload, State, Task, Uploads
from structip_web.tasks.matching.actions import NO_PARTNER, AnyPairAction, PairAction, PairOptions, PairRealign
from structip_web.tasks.matching.hypothesis import PairHypothesis
from structip_web.workflow.double_reading.entity_alignment import assign_keys_by_position

SAME_POINT_TOLERANCE = 0.005  # as a fraction of the side's diagonal
SERIES_EVENT_KINDS = (EventKind.PROPOSED, EventKind.REFRESHED, EventKind.TRASHED, EventKind.RESTORED)


class MatchingTask(Task):
    roles = ("moving", "fixed", "moving_points", "fixed_points", "pairs")
    options = PairOptions
    max_upload_bytes = MAX_UPLOAD_BYTES
    actions = TypeAdapter(PairAction)
    action_type = PairAction
    hypothesis_type = PairHypothesis
    urlconf = "structip_web.tasks.matching.urls"

    def group_uploads(self, uploads: Uploads, options: Json) -> Iterator[ItemUpload | InputError]:
        from structip_web.tasks.matching.uploads import build_item_upload

        try:
            yield build_item_upload(uploads)
        except InputError as error:
            yield error

    def analyse(self, uploads: Uploads, options: Json) -> Analysis:
        from structip_web.tasks.matching.uploads import analyse_uploads

        return analyse_uploads(uploads, PairOptions(**options))

    def render_picture(self, state: State, name: str) -> Source | None:
        from structip_web.tasks.matching.tiles import render_tile

        return render_tile(state, name)

    def apply_action(self, state: State, action: AnyPairAction) -> Edit:
        from structip_web.tasks.matching.alignment import realign_if_needed, replace_alignment
        from structip_web.tasks.matching.edits import FeedbackEditor
        from structip_web.tasks.matching.solution import extract_fit_record
        from structip_web.tasks.matching.state import ACCEPTED_KEY, COARSE_ALIGNMENT_KEY, PointSetState

        is_accept = isinstance(action, Accept)
        if is_accept and "transform" not in state.hypothesis:
            raise ConflictError("No alignment has been found, so there is nothing to accept. Place a pair first.")
        point_sets = PointSetState(state.evidence, state.feedback)
        editor = FeedbackEditor(point_sets)
        event_text = editor.apply_action(action)
        if is_accept:
            # Confirmed pairs change the solver's input, so the displayed fit is stored instead of being recomputed.
            acceptance = editor.edits[ACCEPTED_KEY] | {"fit": extract_fit_record(state.hypothesis)}
            return Edit(event_text, editor.edits | {ACCEPTED_KEY: acceptance})
        if isinstance(action, PairRealign):
            return Edit(event_text, replace_alignment(state, point_sets))
        if COARSE_ALIGNMENT_KEY in editor.edits:  # an imported transform
            return Edit(event_text, editor.edits)
        alignment_edits = realign_if_needed(state, point_sets, point_sets.with_edits(editor.edits))
        return Edit(event_text, editor.edits | alignment_edits)

    def solve(self, state: State) -> Json:
        from structip_web.tasks.matching.solving import compute_hypothesis
        from structip_web.tasks.matching.state import PointSetState

        return compute_hypothesis(PointSetState(state.evidence, state.feedback))

    def find_outdated_items(self, event: Event) -> Collection[UUID]:
        """Return one pair if the case may be a series that `event` changes. Its refresh finds the outdated ones."""
        if not event.item or not (event.kind in SERIES_EVENT_KINDS or "transform" in event.patch):
            return ()
        files = File.objects.filter(item__case=event.case_id, item__trashed=False)
        moving_names = files.filter(role="moving").exclude(item=OuterRef("item")).filter(name=OuterRef("name"))
        linked_files = files.filter(Exists(moving_names), role="fixed", item__status=Item.Status.READY)
        return list(linked_files.values_list("item", flat=True)[:1])

    def build_refresh_edit(self, item: Item) -> Edit | None:
        from structip_web.tasks.matching.series import build_placement_edit

        return build_placement_edit(item)

    def build_assignment_action(self, state: State, entity_id: str, answer: str) -> Json:
        if answer != NO_PARTNER and answer not in state.hypothesis["fixed_points"]:
            raise InputError("That partner was added in one reading only. Place it here by hand.")
        return {"type": "set", "point": entity_id, "partner": answer}

    def align_entities(self, hypotheses: Sequence[Json]) -> list[AlignmentKeys]:
        moving_keys = _align_points(hypotheses, "things", "moving")
        fixed_keys = _align_points(hypotheses, "fixed_points", "fixed")
        return list(map(AlignmentKeys, moving_keys, fixed_keys, strict=True))

    def format_answer(self, hypothesis: Json, answer: str) -> str:
        partner = hypothesis["fixed_points"].get(answer)
        return partner["label"] if partner else answer


def _align_points(hypotheses: Sequence[Json], points_key: str, side: str) -> list[dict[str, str]]:
    """Return, for each hypothesis, a map from point id to a key shared by the points at the same position."""
    box = hypotheses[0][side]["box"]
    positions = [
        {point_id: point["at"] for point_id, point in hypothesis[points_key].items()} for hypothesis in hypotheses
    ]
    return assign_keys_by_position(positions, SAME_POINT_TOLERANCE * math.dist(box[:2], box[2:]))
