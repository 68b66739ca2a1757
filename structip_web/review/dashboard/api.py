"""HTTP API for the dashboard, and for the users that the review pages can filter by."""

from datetime import date

from django.conf import settings
from django.core.validators import MinValueValidator
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from structip_web.accounts.api.me import PersonSerializer
from structip_web.accounts.models import Membership, User
from structip_web.common.api import get_user, validate_data
from structip_web.review.dashboard.queries import compute_dashboard
from structip_web.review.models import Entry, Tally
from structip_web.review.scope import ScopeSerializer, get_supervised_clinic_ids


class DashboardQuerySerializer(ScopeSerializer):
    task = serializers.ChoiceField(list(settings.TASK_CLASSES), required=False)
    grain = serializers.ChoiceField(
        Tally.Granularity.values, default="week", help_text="30 days, 12 weeks or 12 months."
    )
    until = serializers.DateField(
        default=lambda: timezone.now().date(),
        validators=[MinValueValidator(date(2000, 1, 1))],
        help_text="The last day (UTC) to include; by default, today.",
    )


class MeasuresSerializer(serializers.Serializer[None]):
    items = serializers.IntegerField(help_text="Accepted items.")
    corrections = serializers.FloatField(allow_null=True, help_text="Actions that changed an answer, for each item.")
    saved = serializers.FloatField(allow_null=True, help_text="Answers that re-solving mended, less those it broke.")
    seconds = serializers.FloatField(allow_null=True, help_text="Active time for each item.")
    reviews = serializers.IntegerField(help_text="Submissions that were returned or signed.")
    return_rate = serializers.FloatField(allow_null=True)
    turnaround = serializers.FloatField(allow_null=True, help_text="Mean seconds from creation to first signature.")


class GroupSerializer(MeasuresSerializer):
    key = serializers.CharField(help_text="A person's or clinic's id, a task, or a period's first day.")
    name = serializers.CharField()


class ConfusionSerializer(serializers.Serializer[None]):
    proposed = serializers.CharField()
    accepted = serializers.CharField()
    count = serializers.IntegerField()


class CurvePointSerializer(serializers.Serializer[None]):
    corrections = serializers.IntegerField()
    wrong = serializers.FloatField(help_text="Answers in an item that still differed from the accepted ones.")
    unaided = serializers.FloatField(help_text="The same, had each correction mended exactly one.")


class DashboardSerializer(serializers.Serializer[None]):
    total = MeasuresSerializer()
    periods = GroupSerializer(many=True)
    people = GroupSerializer(many=True)
    clinics = GroupSerializer(many=True)
    tasks = GroupSerializer(many=True)
    confusions = ConfusionSerializer(many=True)
    curve = CurvePointSerializer(many=True)


@extend_schema(parameters=[DashboardQuerySerializer], responses=DashboardSerializer)
@api_view(["GET"])
def get_dashboard(request: Request) -> Response:
    """Return effort and outcome metrics for the clinics that you supervise, by period, person, clinic and task."""
    query = validate_data(DashboardQuerySerializer, request.query_params)
    clinic_ids = get_supervised_clinic_ids(get_user(request), query.get("clinic"))
    return Response(
        compute_dashboard(clinic_ids, query["grain"], query["until"], query.get("person"), query.get("task", ""))
    )


@extend_schema(responses=PersonSerializer(many=True))
@api_view(["GET"])
def list_users(request: Request) -> Response:
    """List the members of the clinics that you supervise, and the other users in their audit logs."""
    clinic_filter = {"clinic__in": get_supervised_clinic_ids(get_user(request))}
    is_member = Exists(Membership.objects.filter(user=OuterRef("pk"), **clinic_filter))
    has_entries = Exists(Entry.objects.filter(actor=OuterRef("pk"), **clinic_filter))
    return Response(
        PersonSerializer(sorted(User.objects.filter(Q(is_member) | Q(has_entries)), key=str), many=True).data
    )
