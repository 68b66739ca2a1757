"""HTTP API for workflow transitions. Each responds with the updated case."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.db.models import Model
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from structip_web.accounts.api.me import PersonSerializer
from structip_web.accounts.auth import credentials
from structip_web.accounts.models import Clinic, Role, User
from structip_web.cases.access import can_view_trash, get_case, get_item
from structip_web.cases.models import Case, Signature
from structip_web.common.api import BINARY_RESPONSE, build_file_response, get_user, validate_data
from structip_web.interaction.background.api import start_job
from structip_web.interaction.background.definitions import JobFunction
from structip_web.interaction.merge_patch import Json
from structip_web.workflow import next_case, purge, reports, sharing, signing, trash, worklist
from structip_web.workflow.api.cases import build_case_response, serialize_case
from structip_web.workflow.api.serializers import CaseSerializer, ClinicNameSerializer

PlainSerializer = serializers.Serializer[None]
View = Callable[..., Any]


def build_primary_key_field(model: type[Model], **options: Any) -> Any:
    """Return a field for the id of a `model` row. Integer parsing keeps values such as 1e999 out of queries."""
    queryset = model._default_manager.all()
    return serializers.PrimaryKeyRelatedField(queryset=queryset, pk_field=serializers.IntegerField(), **options)


class ReasonSerializer(PlainSerializer):
    reason = serializers.CharField(max_length=2000)


class TriageSerializer(PlainSerializer):
    assignee = build_primary_key_field(User, allow_null=True, required=False)
    priority = serializers.ChoiceField(Case.Priority.choices, required=False)


class ShareSerializer(PlainSerializer):
    clinic = build_primary_key_field(Clinic)


class SigningSerializer(PlainSerializer):
    revision = serializers.IntegerField(help_text="The case's revision on screen. Any other is refused.")
    meaning = serializers.ChoiceField(Signature.Meaning.choices, default=Signature.Meaning.APPROVED)
    password = serializers.CharField(default="", allow_blank=True, trim_whitespace=False)
    code = serializers.CharField(default="", allow_blank=True, help_text="From an authenticator, if one is set up.")


class NextCaseSerializer(PlainSerializer):
    after = serializers.UUIDField(required=False, help_text="A case to pass over.")


class FoundCaseSerializer(PlainSerializer):
    id = serializers.UUIDField(allow_null=True)


class ChoicesSerializer(PlainSerializer):
    people = PersonSerializer(many=True, help_text="Those who can work on the case.")
    clinics = ClinicNameSerializer(many=True, help_text="For a supervisor, those that it can be shared with.")


def build_case_view(
    transition: Callable[..., object], description: str, serializer_class: type[PlainSerializer] | None = None
) -> View:
    """Return a POST view that calls `transition(user, case_id, **validated_data)`."""

    @extend_schema(description=description, request=serializer_class, responses=CaseSerializer)
    @api_view(["POST"])
    def view(request: Request, case_id: UUID) -> Response:
        transition(
            get_user(request), case_id, **(validate_data(serializer_class, request.data) if serializer_class else {})
        )
        return build_case_response(request, case_id)

    return view


def build_item_view(
    transition: Callable[..., object], description: str, serializer_class: type[PlainSerializer] | None = None
) -> View:
    """Return a POST view that calls `transition(user, item_id, **validated_data)`."""

    @extend_schema(description=description, request=serializer_class, responses=CaseSerializer)
    @api_view(["POST"])
    def view(request: Request, item_id: UUID) -> Response:
        case_id = get_item(get_user(request), item_id, load_state=False).case_id
        transition(
            get_user(request), item_id, **(validate_data(serializer_class, request.data) if serializer_class else {})
        )
        return build_case_response(request, case_id)

    return view


@extend_schema(request=SigningSerializer, responses=CaseSerializer)
@api_view(["POST"])
def sign_case(request: Request, case_id: UUID) -> HttpResponseBase:
    """Sign a submitted case, with the supervisor's credentials."""
    case = get_case(get_user(request), case_id, Role.SUPERVISOR)
    body = validate_data(SigningSerializer, request.data)
    signing.check_unchanged(case, body["revision"])  # first, because an authenticator's code is valid only once
    credentials.confirm_credentials(request, body["password"], body["code"])
    arguments = {"revision": body["revision"], "meaning": body["meaning"]}
    return start_job(request, render_and_sign_case, case, arguments, role=Role.SUPERVISOR)


@JobFunction
def render_and_sign_case(user: User, case: Case, revision: int, meaning: str) -> Json:
    signing.sign_case(user, case.pk, revision, meaning)
    return serialize_case(user, case.pk)


@extend_schema(responses=BINARY_RESPONSE)
@api_view(["GET"])
def download_signed_report(request: Request, case_id: UUID, version: int) -> HttpResponse:
    """Download the report of a signed version, byte for byte: a PDF for karyotyping, and JSON for matching."""
    case = get_case(get_user(request), case_id)
    signature = get_object_or_404(case.signatures, version=version)
    if not can_view_trash(case) and reports.includes_trashed_item(signature):
        raise Http404(f"The report of version {version} includes an item that is now in the trash.")
    return build_file_response(reports.read_signed_report(signature))


@extend_schema(request=ReasonSerializer, responses={204: None})
@api_view(["POST"])
def purge_case(request: Request, case_id: UUID) -> Response:
    """Erase a trashed or signed case permanently. The reason stays in the audit log."""
    purge.purge_case(get_user(request), case_id, **validate_data(ReasonSerializer, request.data))
    return Response(status=204)


@extend_schema(responses={200: CaseSerializer})
@api_view(["DELETE"])
def withdraw_share(request: Request, case_id: UUID, clinic_id: int) -> Response:
    """End a clinic's access to the case, and close its members' sockets."""
    sharing.withdraw_share(get_user(request), case_id, clinic_id)
    return build_case_response(request, case_id)


@extend_schema(responses=ChoicesSerializer)
@api_view(["GET"])
def get_choices(request: Request, case_id: UUID) -> Response:
    """List the users to whom the case can be assigned, and the clinics with which it can be shared."""
    case = get_case(get_user(request), case_id, Role.ANNOTATOR)
    is_supervisor = Role(case.role).is_at_least(Role.SUPERVISOR)  # type: ignore[attr-defined]
    clinics = Clinic.objects.exclude(pk=case.clinic_id).order_by("name") if is_supervisor else []
    users = worklist.get_assignable_users([case.clinic_id])
    return Response(ChoicesSerializer({"people": users, "clinics": clinics}).data)  # type: ignore[arg-type]


@extend_schema(responses=PersonSerializer(many=True))
@api_view(["GET"])
def list_assignees(request: Request) -> Response:
    """List the annotators, supervisors and administrators of the clinics in which you work."""
    return Response(
        PersonSerializer(
            worklist.get_assignable_users(worklist.get_editable_clinic_ids(get_user(request))), many=True
        ).data
    )


@extend_schema(request=NextCaseSerializer, responses=FoundCaseSerializer)
@api_view(["POST"])
def claim_next_case(request: Request) -> Response:
    """Return the next case to work on. If it is unassigned, assign it to you."""
    case = next_case.claim_next_case(get_user(request), **validate_data(NextCaseSerializer, request.data))
    return Response({"id": case and case.pk})


def _bind_restore(transition: Callable[..., None]) -> Callable[..., None]:
    return lambda user, object_id: transition(user, object_id, trashed=False)


triage_case = build_case_view(worklist.triage_case, "Assign the case, or set its priority.", TriageSerializer)
submit_case = build_case_view(signing.submit_case, "Submit the case for review, or submit a blind reading.")
recall_submission = build_case_view(signing.recall_submission, "Recall your own submission.")
return_case = build_case_view(signing.return_case, "Return a submitted case, with reasons.", ReasonSerializer)
amend_case = build_case_view(signing.amend_case, "Open the next version of a signed case.", ReasonSerializer)
share_case = build_case_view(sharing.share_case, "Let another clinic read the case and comment on it.", ShareSerializer)
trash_case = build_case_view(trash.trash_case, "Move a case that was never signed to the trash.")
restore_case = build_case_view(_bind_restore(trash.trash_case), "Restore the case from the trash.")
trash_item = build_item_view(trash.trash_item, "Move the item to the trash.")
restore_item = build_item_view(_bind_restore(trash.trash_item), "Restore the item from the trash.")
purge_item = build_item_view(purge.purge_item, "Erase a trashed item permanently.", ReasonSerializer)
