"""HTTP API for double reading."""

from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from structip_web.accounts.models import User
from structip_web.cases.access import get_case
from structip_web.common.api import get_user
from structip_web.workflow.api.transitions import (
    PlainSerializer,
    build_case_view,
    build_item_view,
    build_primary_key_field,
)
from structip_web.workflow.double_reading import adjudication, conclusions, readings


class ReadersSerializer(PlainSerializer):
    readers = serializers.ListField(child=build_primary_key_field(User), min_length=2, max_length=2)


class SettlementSerializer(PlainSerializer):
    thing = serializers.CharField(source="entity_key", max_length=80, help_text="As the comparison names it.")
    answer = serializers.CharField(max_length=2000, allow_null=True, help_text="Null leaves out a reader's object.")


class ConclusionSerializer(PlainSerializer):
    thing = serializers.CharField(source="key", max_length=80, help_text="As the list of conclusions names it.")
    answer = serializers.CharField(max_length=10000, allow_blank=True, trim_whitespace=False)


class AdoptionSerializer(PlainSerializer):
    reading = serializers.UUIDField(source="reading_id")


class OpinionSerializer(PlainSerializer):
    id = serializers.CharField(allow_null=True, help_text="The thing's id there. Null where there is no such thing.")
    answer = serializers.CharField(allow_null=True, help_text="Equal wherever it means the same.")
    text = serializers.CharField(help_text="The answer, for people.")
    possible = serializers.BooleanField(help_text="The case has the objects that settling it this way needs.")


class DifferenceSerializer(PlainSerializer):
    thing = serializers.CharField()
    name = serializers.CharField()
    opinions = OpinionSerializer(many=True, help_text="Each reader's.")
    present = OpinionSerializer(help_text="The case's, now.")
    settled = serializers.BooleanField()


class ReadCopySerializer(PlainSerializer):
    id = serializers.UUIDField()
    headline = serializers.CharField(source="summary.headline")
    use = serializers.CharField()
    use_reason = serializers.CharField()


class AgreementSerializer(PlainSerializer):
    item = serializers.UUIDField(source="item.pk")
    copies = ReadCopySerializer(many=True, help_text="In the order of the case's readings.")
    things = serializers.IntegerField(help_text="How many things are in either reading.")
    agreed = serializers.IntegerField(help_text="How many have the same answer in both.")
    differences = DifferenceSerializer(many=True)


@extend_schema(responses=AgreementSerializer(many=True))
@api_view(["GET"])
def get_comparison(request: Request, case_id: UUID) -> Response:
    """Compare the case's two readings, item by item. The list is empty until both are submitted."""
    comparisons = adjudication.compare_readings(get_case(get_user(request), case_id))
    return Response(AgreementSerializer(comparisons, many=True).data)  # type: ignore[arg-type]


@extend_schema(responses=DifferenceSerializer(many=True))
@api_view(["GET"])
def list_conclusions(request: Request, case_id: UUID) -> Response:
    """List the readings' differences in the ISCN string, the type of study, the interpretation and exclusions."""
    differences = conclusions.compare_conclusions(get_case(get_user(request), case_id))
    return Response(DifferenceSerializer(differences, many=True).data)  # type: ignore[arg-type]


settle_conclusion = build_case_view(
    conclusions.settle_conclusion, "Decide one conclusion on which the readings differ.", ConclusionSerializer
)
start_double_reading = build_case_view(
    readings.start_double_reading, "Give each of two users a blind copy of the case.", ReadersSerializer
)
cancel_double_reading = build_case_view(readings.cancel_double_reading, "Cancel a double reading in progress.")
resolve_discrepancy = build_item_view(
    adjudication.resolve_discrepancy, "Decide one answer on which the readings differ.", SettlementSerializer
)
adopt_reading = build_item_view(
    adjudication.adopt_reading, "Replace the item's feedback with one reader's.", AdoptionSerializer
)
