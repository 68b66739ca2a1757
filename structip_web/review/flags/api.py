"""HTTP API for review flags, which the API calls pointers."""

from django.db import transaction
from django.db.models import Prefetch, prefetch_related_objects
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from structip_web.accounts.api.me import PersonSerializer
from structip_web.cases.models import Item
from structip_web.common.api import get_user, validate_data
from structip_web.errors import ConflictError
from structip_web.interaction.event_kinds import AuditKind
from structip_web.review.audit import recording
from structip_web.review.models import Entry, Pointer
from structip_web.review.scope import FilterSerializer, filter_readable, get_page, get_supervised_clinic_ids


class PointerQuerySerializer(FilterSerializer):
    kind = serializers.ChoiceField(Pointer.Kind.values, required=False)
    item = serializers.UUIDField(required=False)
    checked = serializers.BooleanField(default=False, help_text="List those that have been checked too.")


class PointerSerializer(serializers.ModelSerializer[Pointer]):
    actor = PersonSerializer(read_only=True)
    checker = PersonSerializer(read_only=True, allow_null=True)
    case = serializers.UUIDField(source="case_id", read_only=True)
    case_name = serializers.CharField(source="case.name", read_only=True)
    item = serializers.UUIDField(source="event.item_id", allow_null=True, read_only=True)
    item_name = serializers.CharField(source="event.item.name", allow_null=True, read_only=True)
    revision = serializers.IntegerField(source="event.revision", allow_null=True, read_only=True)

    class Meta:
        model = Pointer
        fields = ["id", "created", "actor", "kind", "text", "thing", "checker"]
        fields = read_only_fields = [*fields, "case", "case_name", "item", "item_name", "revision"]


class PointerPageSerializer(serializers.Serializer[dict[str, object]]):
    results = PointerSerializer(many=True)
    next = serializers.IntegerField(allow_null=True)


class CheckSerializer(serializers.Serializer[None]):
    checked = serializers.BooleanField()


@extend_schema(parameters=[PointerQuerySerializer], responses=PointerPageSerializer)
@api_view(["GET"])
def list_flags(request: Request) -> Response:
    """List overrides of a confident model, unchecked acceptances, quick sign-offs and ISCN changes, latest first."""
    user, query = get_user(request), validate_data(PointerQuerySerializer, request.query_params)
    filters = {lookup: query[name] for name, lookup in (("kind", "kind"), ("item", "event__item")) if name in query}
    rows = Pointer.objects.filter(undone=False, **filters, **({} if query["checked"] else {"checker": None}))
    flags, next_cursor = get_page(
        filter_readable(rows, user, query), get_supervised_clinic_ids(user, query.get("clinic")), query.get("before")
    )
    prefetch_related_objects(flags, "checker", Prefetch("event__item", Item.objects.only("name")))
    return Response(PointerPageSerializer({"results": flags, "next": next_cursor}).data)


@extend_schema(request=CheckSerializer, responses=PointerSerializer)
@api_view(["POST"])
def check_flag(request: Request, pointer_id: int) -> Response:
    """Mark a pointer as checked, or as unchecked."""
    user = get_user(request)
    flag = get_object_or_404(
        filter_readable(Pointer.objects.filter(clinic__in=get_supervised_clinic_ids(user)), user, {}), pk=pointer_id
    )
    checked = validate_data(CheckSerializer, request.data)["checked"]
    if flag.actor == user and not flag.clinic.self_signing:
        raise ConflictError("This is about your own work, so another supervisor must check it.")
    if checked != bool(flag.checker):
        kind, flag.checker = (AuditKind.CHECKED, user) if checked else (AuditKind.UNCHECKED, None)
        text = f"{kind} a pointer to event {flag.event.number} ({flag.kind})"
        with transaction.atomic():
            Pointer.objects.filter(pk=flag.pk).update(checker=flag.checker)
            recording.record_entry(
                Entry.Topic.CASE, kind, text, request, actor=user, clinic=flag.clinic, case=flag.case
            )
    return Response(PointerSerializer(flag).data)
