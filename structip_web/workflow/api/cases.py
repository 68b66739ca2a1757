"""HTTP API for listing, creating and editing cases."""

from uuid import UUID

from django.conf import settings
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from structip_web.accounts.models import User
from structip_web.cases.access import get_case
from structip_web.cases.models import Case
from structip_web.common.api import get_user, validate_data
from structip_web.interaction.merge_patch import Json
from structip_web.workflow import worklist
from structip_web.workflow.api.serializers import (
    CaseSerializer,
    DetailsSerializer,
    NewCaseSerializer,
    WorklistRowSerializer,
)
from structip_web.workflow.cases import create_case, update_case_details

PAGE_SIZE = 50


class WorklistQuerySerializer(serializers.Serializer[None]):
    q = serializers.CharField(required=False, max_length=200, help_text="Words in the name, specimen or indication.")
    status = serializers.ChoiceField(
        [*worklist.STATUS_FILTERS, *Case.Status.values],
        required=False,
        help_text="Open is in progress or returned. Review is submitted, or double read and waiting for a supervisor.",
    )
    task = serializers.ChoiceField(list(settings.TASK_CLASSES), required=False)
    priority = serializers.ChoiceField(Case.Priority.choices, required=False)
    assignee = serializers.RegexField(r"^(me|nobody|[0-9]{1,9})$", required=False, help_text="me, nobody, or an id.")
    clinic = serializers.IntegerField(required=False, help_text="One of yours: its cases, and those shared with it.")
    original = serializers.UUIDField(required=False, help_text="A case that you are reading blind: your reading of it.")
    trashed = serializers.BooleanField(default=False)
    order = serializers.ChoiceField(list(worklist.ORDERINGS), default="latest")
    offset = serializers.IntegerField(default=0, min_value=0, max_value=10**7)


class WorklistSerializer(serializers.Serializer[None]):
    results = WorklistRowSerializer(many=True)
    next = serializers.IntegerField(allow_null=True, help_text="The offset of the next page, if there is one.")


def serialize_case(user: User, case_id: UUID) -> Json:
    return CaseSerializer(get_case(user, case_id), context={"user": user}).data


def build_case_response(request: Request, case_id: UUID, status: int = 200) -> Response:
    return Response(serialize_case(get_user(request), case_id), status)


class CaseList(APIView):
    @extend_schema(operation_id="cases_list", parameters=[WorklistQuerySerializer], responses=WorklistSerializer)
    def get(self, request: Request) -> Response:
        """List the worklist, 50 cases at a time."""
        user, query = get_user(request), validate_data(WorklistQuerySerializer, request.query_params)
        order, start, clinic_filter = query.pop("order"), query.pop("offset"), query.pop("clinic", None)
        clinic_ids = [
            clinic_id
            for clinic_id in user.memberships.values_list("clinic", flat=True)
            if clinic_filter in (None, clinic_id)
        ]
        end = start + PAGE_SIZE
        cases = worklist.get_top_cases(user, worklist.build_filter(user, **query), order, end + 1, clinic_ids)
        rows = list(cases.select_related("clinic", "assignee")[start : end + 1])
        results = WorklistRowSerializer(
            rows[:PAGE_SIZE], many=True, context={"item_counts": worklist.count_items(rows)}
        ).data
        return Response({"results": results, "next": end if len(rows) > PAGE_SIZE else None})

    @extend_schema(request=NewCaseSerializer, responses={201: CaseSerializer})
    def post(self, request: Request) -> Response:
        case = create_case(get_user(request), **validate_data(NewCaseSerializer, request.data))
        return build_case_response(request, case.pk, 201)


class CaseDetail(APIView):
    @extend_schema(responses=CaseSerializer)
    def get(self, request: Request, case_id: UUID) -> Response:
        return build_case_response(request, case_id)

    @extend_schema(request=DetailsSerializer, responses=CaseSerializer)
    def patch(self, request: Request, case_id: UUID) -> Response:
        update_case_details(get_user(request), case_id, **validate_data(DetailsSerializer, request.data, partial=True))
        return build_case_response(request, case_id)
