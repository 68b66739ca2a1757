"""HTTP API for an item's snapshot, events and actions."""

from typing import Any, Union
from uuid import UUID

from django.db.models import TextField
from django.db.models.functions import Cast
from django.http import HttpResponse, HttpResponseBase
from drf_spectacular.utils import extend_schema, extend_schema_field
from pydantic import RootModel
from rest_framework import exceptions, serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from structip_web.accounts.models import User
from structip_web.cases.access import can_view_trash, get_case, get_item
from structip_web.cases.models import Item
from structip_web.common.api import encode_with_stored_json, get_user, validate_data
from structip_web.interaction.actions import Undo, apply_action
from structip_web.interaction.background.api import start_job
from structip_web.interaction.background.definitions import JobFunction
from structip_web.interaction.item_queue import mark_as_viewed
from structip_web.interaction.merge_patch import Json
from structip_web.interaction.models import Job
from structip_web.interaction.protocol import JobRequiredError
from structip_web.interaction.registry import get_tasks
from structip_web.interaction.serializers import EntrySerializer, EventSerializer, serialize_event

PAGE_SIZE = 500
MAX_INT32 = 2**31 - 1


class TaskAction(RootModel[Union[*(task.action_type for task in get_tasks())]]):  # type: ignore[misc]
    """An action of any task."""


class TaskHypothesis(RootModel[Union[*(task.hypothesis_type for task in get_tasks())]]):  # type: ignore[misc]
    """The hypothesis of any task."""


class AnyAction(RootModel[TaskAction | Undo]):
    """An action of the item's task, or an undo or redo."""


@extend_schema_field(AnyAction)  # type: ignore[arg-type]
class ActionField(serializers.DictField):
    pass


@extend_schema_field(TaskHypothesis)
class HypothesisField(serializers.JSONField):
    pass


class SnapshotSerializer(serializers.ModelSerializer[Item]):
    hypothesis = HypothesisField(read_only=True, help_text="Empty at revision 0, until the item has been analysed.")

    class Meta:
        model = Item
        fields = ["id", "case", "revision", "model", "hypothesis"]
        read_only_fields = fields


class SubmissionSerializer(serializers.Serializer[None]):
    id = serializers.UUIDField(help_text="Made by the client. Sending it again applies the action once.")
    revision = serializers.IntegerField(min_value=0, max_value=MAX_INT32, help_text="The revision on screen.")
    author = serializers.IntegerField(required=False, help_text="Gives 401 if someone else is signed in by now.")
    action = ActionField()


# One instance serves every action, since building its fields is slower than validating a body.
validate_submission = SubmissionSerializer().run_validation


class AfterSerializer(serializers.Serializer[None]):
    after = serializers.IntegerField(default=0, min_value=0, max_value=MAX_INT32)


class HistoryQuerySerializer(serializers.Serializer[None]):
    item = serializers.UUIDField(required=False)
    before = serializers.IntegerField(default=MAX_INT32, min_value=0, max_value=MAX_INT32)


@extend_schema(responses=SnapshotSerializer)
@api_view(["GET"])
def get_snapshot(request: Request, item_id: UUID) -> HttpResponse:
    """Return the item's current hypothesis. If the item is waiting, it moves to the front of its clinic's queue."""
    item = get_item(get_user(request), item_id, load_state=False)
    if item.status == Item.Status.WAITING or item.outdated_by:
        mark_as_viewed(item.case_id, item.pk)
    rows = Item.objects.filter(pk=item.pk, purged=False)
    if not (row := rows.values("id", "case", "revision", "model", text=Cast("hypothesis", TextField())).first()):
        raise exceptions.NotFound
    fields: dict[str, Any] = dict(row)
    hypothesis_text = fields.pop("text")
    return HttpResponse(encode_with_stored_json(fields, "hypothesis", hypothesis_text), "application/json")


@extend_schema(request=SubmissionSerializer, responses=EventSerializer)
@api_view(["POST"])
def submit_action(request: Request, item_id: UUID) -> HttpResponseBase:
    """Apply an action and solve again. A 409 response says why the action was refused.

    An action that starts a search runs as a job, whose id is that of the action.
    """
    user, body = get_user(request), validate_submission(request.data)
    if body.get("author", user.pk) != user.pk:
        raise exceptions.AuthenticationFailed("Someone else is signed in.")
    try:
        event = apply_action(user, item_id, body["id"], body["revision"], body["action"], is_in_request=True)
    except JobRequiredError:
        item = get_item(user, item_id, load_state=False)
        arguments = {"action_id": str(body["id"]), "revision": body["revision"], "action_data": body["action"]}
        return start_job(request, apply_slow_action, item, arguments, queue=Job.Queue.INTERACTIVE, key=body["id"])
    return Response(serialize_event(event))


@JobFunction
def apply_slow_action(user: User, item: Item, action_id: str, revision: int, action_data: Json) -> Json:
    return serialize_event(apply_action(user, item.pk, UUID(action_id), revision, action_data))


@extend_schema(parameters=[AfterSerializer], responses=EventSerializer(many=True))
@api_view(["GET"])
def list_events(request: Request, item_id: UUID) -> HttpResponse:
    """List up to 500 changes of the hypothesis after a revision, oldest first, for synchronisation and replay."""
    item = get_item(get_user(request), item_id, load_state=False)
    later_events = item.events.filter(revision__gt=validate_data(AfterSerializer, request.query_params)["after"])
    page = later_events.select_related("actor").defer("patch", "edits", "payload").order_by("revision")
    serialize_entry = EntrySerializer().to_representation
    parts = (
        encode_with_stored_json(serialize_entry(event), "patch", event.patch_text)
        for event in page.annotate(patch_text=Cast("patch", TextField()))[:PAGE_SIZE]
    )
    return HttpResponse(b"[%b]" % b",".join(parts), "application/json")


@extend_schema(parameters=[HistoryQuerySerializer], responses=EntrySerializer(many=True))
@api_view(["GET"])
def list_history(request: Request, case_id: UUID) -> Response:
    """List up to 500 events of the case, or of one item, before an event number, latest first."""
    query = validate_data(HistoryQuerySerializer, request.query_params)
    case = get_case(get_user(request), case_id)
    entries = case.events.filter(number__lt=query["before"])
    if not can_view_trash(case):
        entries = entries.exclude(item__trashed=True)
    if "item" in query:
        entries = entries.filter(item=query["item"])
    entries = entries.select_related("actor").defer("patch", "edits", "payload").order_by("-number")
    return Response(EntrySerializer(entries[:PAGE_SIZE], many=True).data)
