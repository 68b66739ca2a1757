"""The interface between a task and the shared interaction loop.

A hypothesis gives an answer for each entity (a chromosome, a point), which has a stable id. Feedback holds one record
for each entity that a user has edited. Undo, conflict detection, replay and effort metrics use only these.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, Literal
from uuid import UUID

from django.core.serializers.json import DjangoJSONEncoder
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from structip_web.errors import InputError
from structip_web.hypothesis import Hypothesis
from structip_web.imaging import Source
from structip_web.imaging.limits import MAX_FILE_BYTES
from structip_web.interaction.merge_patch import Json

if TYPE_CHECKING:
    from structip_web.cases.models import Case, Item, Signature
    from structip_web.interaction.models import Event

REPORT_CASE_FIELDS = ("id", "name", "specimen", "indication", "synthetic")
REPORT_SIGNATURE_FIELDS = (
    "version",
    "amendment",
    "name",
    "created",
    "meaning",
    "analysts",
    "self_signed",
    "revision",
    "seal",
)

REFERENCE_SEPARATOR = "|"  # in a full answer, precedes each entity id

Uploads = Mapping[str, Sequence[Source]]  # by role
EntityId = Annotated[str, Field(pattern=r"^[\w.-]{1,64}$")]
Text = Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*$")]  # PostgreSQL cannot store NUL


class JobRequiredError(Exception):
    """An action is too slow for a request thread."""


class Action(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    type: str

    def get_target_ids(self) -> Collection[str]:
        """Return the ids of the entities that the action refers to, for conflict detection."""
        return ()


class Confirmation(Action):
    # The expected answers, a precondition of the write. The name is part of the API and of stored events.
    seen: dict[EntityId, Text] = Field(description="The answers on screen. If one has changed, this is refused.")


class Accept(Confirmation):
    """Confirms every answer, so `seen` must hold them all."""

    type: Literal["accept"]


@dataclass(frozen=True)
class ItemUpload:
    """The uploads that make one item."""

    name: str
    files: Uploads
    fingerprint: str


@dataclass(frozen=True)
class Analysis:
    """The result of analysing an item. `model` is the version of the model that produced `evidence`."""

    evidence: Json
    pictures: Sequence[Source]
    model: str
    feedback: Json = field(default_factory=dict)  # initial feedback from the files, such as imported pairs


@dataclass(frozen=True)
class State:
    """An item's state, as a task receives it. It may be shared between threads, so a task must not modify it."""

    id: str
    evidence: Json
    feedback: Json
    hypothesis: Json  # the previous hypothesis; empty for the first proposal
    read_files: Callable[[str], list[Source]]  # returns the item's files with the given role
    is_in_request: bool = False
    # The one field that a task may modify: values derived from the evidence, kept while the item's state is cached.
    solver_cache: dict[str, Any] = field(default_factory=dict)

    def require_job(self) -> None:
        """Call this in `apply_action` before work that can take seconds. The action then restarts as a job."""
        if self.is_in_request:
            raise JobRequiredError


@dataclass(frozen=True)
class Edit:
    """A change to the feedback. `text` describes it, and follows the actor's name."""

    text: str
    feedback: Mapping[str, Json | None]  # the complete new record by entity id; None deletes the record


@dataclass(frozen=True)
class AlignmentKeys:
    """Keys that identify the same object in several hypotheses of one item."""

    entities: dict[str, str]  # by entity id
    answers: dict[str, str] = field(default_factory=dict)  # by answer, where an answer is the id of an object


@dataclass(frozen=True)
class FlagDescription:
    """A review flag for an event. `kind` is a value of `review.models.Pointer.Kind`."""

    kind: str
    text: str
    entity_id: str = ""


class Task(ABC):
    """A plug-in for the shared loop. Register a subclass in `settings.TASK_CLASSES`.

    The abstract methods are required. The others have defaults that suit a task whose entity ids are stable.
    """

    roles: Collection[str]  # the form fields under which files are uploaded
    options: type[BaseModel]  # the options of an upload
    actions: TypeAdapter[Any]
    action_type: Any  # with `hypothesis_type`, describes the task in the OpenAPI schema
    hypothesis_type: type[Hypothesis]

    urlconf: str | None = None  # dotted path of a module with the task's own routes
    max_upload_bytes = 2 * MAX_FILE_BYTES  # `group_uploads` may hold all the files in memory
    report_extension = "json"  # of what `render_report` returns
    has_class_labels = False  # answers are class names without spaces, so the dashboard can count confusions
    analysis_event_kinds: Collection[str] = ()  # events without a new revision that make their actor an analyst

    @abstractmethod
    def group_uploads(self, uploads: Uploads, options: Json) -> Iterator[ItemUpload | InputError]:
        """Group `uploads` into items, quickly. Yield an error for each unusable file, and continue with the others."""

    @abstractmethod
    def analyse(self, uploads: Uploads, options: Json) -> Analysis:
        """Compute an item's evidence. This is the slow step, and a worker runs it once."""

    @abstractmethod
    def apply_action(self, state: State, action: Any) -> Edit:
        """Return the change that `action` makes to the feedback."""

    @abstractmethod
    def solve(self, state: State) -> Json:
        """Return a serialised `Hypothesis`. Ignore feedback on deleted entities, which an undo can leave behind."""

    @abstractmethod
    def build_assignment_action(self, state: State, entity_id: str, answer: str) -> Json:
        """Return the action that assigns `answer`, taken from another reading of the same evidence, to an entity."""

    def render_picture(self, state: State, name: str) -> Source | None:
        """Return a picture that `analyse` did not store, or None if there is none. It runs in a job process."""
        return None

    def align_entities(self, hypotheses: Sequence[Json]) -> list[AlignmentKeys]:
        """Return the keys for each of `hypotheses`. They must not depend on the hypotheses later in the sequence."""
        return [AlignmentKeys({key: key for key in hypothesis["things"]}) for hypothesis in hypotheses]

    def get_full_answer(self, entity: Json) -> str:
        """Return all that a user concluded about `entity`, for double reading: by default, its answer.

        A conclusion about several entities lists them, each after REFERENCE_SEPARATOR, and is the same for each.
        `format_answer` and `build_assignment_action` must accept the result.
        """
        return entity["answer"]

    def format_answer(self, hypothesis: Json, answer: str) -> str:
        """Return `answer` as it is displayed to users."""
        return answer

    def find_doubtful_entities(self, hypothesis: Json) -> list[str]:
        """Return the ids of the entities that a user should still check: by default, those with `doubtful` set."""
        return [entity_id for entity_id, entity in hypothesis["things"].items() if entity.get("doubtful")]

    def validate_case_details(self, details: Mapping[str, Any]) -> None:  # noqa: B027
        """Raise InputError if `details`, the new values of a case's fields, are invalid for this task."""

    def find_outdated_items(self, event: Event) -> Collection[UUID]:
        """Return the ids of the case's items that a worker must refresh after `event`. This runs in its transaction."""
        return ()

    def build_refresh_edit(self, item: Item) -> Edit | None:
        """Return the edit with which a worker solves the outdated `item` again, or None if there is no need."""
        return None

    def find_review_flags(self, event: Event) -> Iterable[FlagDescription]:
        """Return the task's own flags for a user's `event`. `event.item` still holds the previous hypothesis."""
        return ()

    def render_report(self, case: Case, signature: Signature) -> bytes:
        """Return the report to store with `signature`, which is not saved yet."""
        items = case.items.filter(trashed=False, summary__isnull=False)
        report = {
            "case": {name: getattr(case, name) for name in REPORT_CASE_FIELDS},
            "signature": {name: getattr(signature, name) for name in REPORT_SIGNATURE_FIELDS},
            "items": list(items.values("id", "name", "revision", "model", "hypothesis")),
        }
        return json.dumps(report, cls=DjangoJSONEncoder, ensure_ascii=False).encode()
