"""The task of landmarking a collection. Its methods import the library on first use, to defer SciPy and OpenCV."""

import math
from collections.abc import Collection, Iterator, Sequence
from uuid import UUID

from pydantic import TypeAdapter

from structip_web.cases.models import Item
from structip_web.errors import InputError
from structip_web.interaction.event_kinds import EventKind
from structip_web.interaction.merge_patch import Json
from structip_web.interaction.models import Event
from structip_web.interaction.protocol import AlignmentKeys, Analysis, Edit, ItemUpload, State, Task, Uploads
from structip_web.tasks.matching.collection import IMAGE_ROLE, LANDMARKS_ROLE
from structip_web.tasks.matching.collection.actions import AnySpecimenAction, SpecimenAction, SpecimenOptions
from structip_web.tasks.matching.collection.hypothesis import MISSING, UNPLACED, SpecimenHypothesis
from structip_web.tasks.matching.collection.records import ACCEPTED_KEY, FIELDS_KEY, SharedState
from structip_web.tasks.matching.task import SAME_POINT_TOLERANCE


class CollectionTask(Task):
    roles = (IMAGE_ROLE, LANDMARKS_ROLE)
    options = SpecimenOptions
    actions = TypeAdapter(SpecimenAction)
    action_type = SpecimenAction
    hypothesis_type = SpecimenHypothesis
    urlconf = "structip_web.tasks.matching.collection.api"

    def group_uploads(self, uploads: Uploads, options: Json) -> Iterator[ItemUpload | InputError]:
        from structip_web.tasks.matching.collection.uploads import group_uploads

        return group_uploads(uploads)

    def analyse(self, uploads: Uploads, options: Json) -> Analysis:
        from structip_web.tasks.matching.collection.uploads import analyse_uploads

        return analyse_uploads(uploads, finished=SpecimenOptions(**options).finished)

    def apply_action(self, state: State, action: AnySpecimenAction) -> Edit:
        from structip_web.tasks.matching.collection.edits import build_edit

        return build_edit(state, action)

    def solve(self, state: State) -> Json:
        from structip_web.tasks.matching.collection.solving import compute_hypothesis

        return compute_hypothesis(state)

    def find_outdated_items(self, event: Event) -> Collection[UUID]:
        item = event.item  # It still holds the previous feedback.
        if item is None:
            return ()
        if event.kind in (EventKind.TRASHED, EventKind.RESTORED):
            return list(event.case.items.values_list("pk", flat=True))
        is_first_proposal = event.kind == EventKind.PROPOSED
        if not is_first_proposal and not event.edits.keys() - {FIELDS_KEY}:
            return ()
        new_state = SharedState.load(item.pk)
        old_state, outdated_ids = new_state.with_feedback(item.pk, item.feedback), [item.pk] * is_first_proposal
        other_items = event.case.items.exclude(pk=item.pk)
        if (old_state.count_landmarks(), old_state.get_labels()) != (
            new_state.count_landmarks(),
            new_state.get_labels(),
        ):
            outdated_ids += other_items.values_list("pk", flat=True)
        elif ACCEPTED_KEY in item.feedback or item.pk in (example.id for example in new_state.list_examples()):
            outdated_ids += other_items.filter(summary__accepted=False).values_list("pk", flat=True)
        return outdated_ids

    def build_refresh_edit(self, item: Item) -> Edit:
        assert item.outdated_by is not None
        cause = item.case.events.select_related("actor").defer("patch").get(number=item.outdated_by)
        if cause.actor is None:
            return Edit("proposed landmarks from the accepted specimens", {})
        # The text does not name the other specimen, because a purge of that one would not erase it.
        verb = "accepted" if cause.kind == EventKind.ACCEPT else "changed"
        return Edit(f"updated the landmarks after {cause.actor} {verb} a specimen", {})

    def build_assignment_action(self, state: State, entity_id: str, answer: str) -> Json:
        if answer in (MISSING, UNPLACED):
            return {"type": "mark_missing" if answer == MISSING else "unlock", "landmark": entity_id}
        return {"type": "place", "landmark": entity_id, "at": answer.split(", ")}

    def align_entities(self, hypotheses: Sequence[Json]) -> list[AlignmentKeys]:
        """Give a position the key of an earlier hypothesis's answer for that landmark, if the two are close."""
        image = hypotheses[0]["image"]
        tolerance = SAME_POINT_TOLERANCE * math.hypot(image["width"], image["height"])
        distinct_entities: dict[str, list[Json]] = {}
        alignments = []
        for hypothesis in hypotheses:
            # Any earlier position can be assigned, whether or not this hypothesis has it.
            keys = {entity["answer"]: entity["answer"] for group in distinct_entities.values() for entity in group}
            for entity_id, entity in hypothesis["things"].items():
                if "at" in entity:
                    group = distinct_entities.setdefault(entity_id, [])
                    close_entities = [other for other in group if math.dist(other["at"], entity["at"]) <= tolerance]
                    if not close_entities:
                        group.append(entity)
                    keys[entity["answer"]] = (close_entities or [entity])[0]["answer"]
            alignments.append(AlignmentKeys({entity_id: entity_id for entity_id in hypothesis["things"]}, keys))
        return alignments
