"""Serializers for cases and items."""

from contextlib import suppress
from datetime import date

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from structip_web.accounts.api.me import PersonSerializer
from structip_web.accounts.models import Clinic, Role
from structip_web.cases.access import can_view_trash
from structip_web.cases.models import Case, Item, Signature
from structip_web.hypothesis import Summary
from structip_web.workflow import signing
from structip_web.workflow.comments import can_comment, get_open_comment_targets
from structip_web.workflow.double_reading import readings


@extend_schema_field(Summary)  # type: ignore[arg-type]
class SummaryField(serializers.JSONField):
    pass


class ItemSerializer(serializers.ModelSerializer[Item]):
    summary = SummaryField(read_only=True, allow_null=True)
    open_comments = serializers.SerializerMethodField()
    commented = serializers.SerializerMethodField(help_text="The things that open comments are pinned to.")

    class Meta:
        model = Item
        fields = ["id", "name", "status", "problem", "revision", "summary", "use", "use_reason", "trashed"]
        fields = read_only_fields = [*fields, "band_resolution", "culture", "slide", "open_comments", "commented"]

    def get_open_comments(self, item: Item) -> int:
        return len(self._get_comment_targets(item))

    def get_commented(self, item: Item) -> list[str]:
        return sorted(set(self._get_comment_targets(item)) - {""})

    def _get_comment_targets(self, item: Item) -> list[str]:
        return self.context.get("comment_targets", {}).get(item.pk, [])


def validate_iso_date(text: str) -> None:
    with suppress(ValueError):
        if date.fromisoformat(text).isoformat() == text:
            return
    raise serializers.ValidationError(f"Write a date as YYYY-MM-DD, not {text!r}.")


class DetailsSerializer(serializers.ModelSerializer[Case]):
    class Meta:
        model = Case
        fields = ["name", "specimen", "indication", "acquired_in", "collected", "received"]
        extra_kwargs = {name: {"validators": [validate_iso_date]} for name in ("collected", "received")}


class NewCaseSerializer(DetailsSerializer):
    class Meta(DetailsSerializer.Meta):
        fields = ["clinic", "task", *DetailsSerializer.Meta.fields]


class ClinicNameSerializer(serializers.ModelSerializer[Clinic]):
    class Meta:
        model = Clinic
        fields = read_only_fields = ["id", "name"]


class SignatureSerializer(serializers.ModelSerializer[Signature]):
    meaning = serializers.CharField(source="get_meaning_display", read_only=True)
    analysts = serializers.ListField(child=serializers.CharField(), read_only=True)

    class Meta:
        model = Signature
        fields = ["version", "amendment", "revision", "name", "created", "meaning", "analysts", "self_signed"]
        read_only_fields = fields


class ReadingSerializer(serializers.ModelSerializer[Case]):
    reader = PersonSerializer(read_only=True)

    class Meta:
        model = Case
        fields = read_only_fields = ["id", "reader", "status"]


class CaseRowSerializer(serializers.ModelSerializer[Case]):
    role = serializers.ChoiceField(Role.choices, read_only=True, help_text="Yours, in this case.")
    clinic_name = serializers.CharField(source="clinic.name", read_only=True)
    assignee = PersonSerializer(read_only=True, allow_null=True)
    original = serializers.UUIDField(
        source="original_id", read_only=True, allow_null=True, help_text="The case of which this is a blind reading."
    )

    class Meta:
        model = Case
        fields = [*NewCaseSerializer.Meta.fields, "id", "clinic_name", "role", "status", "synthetic", "trashed"]
        fields += ["created", "updated", "revision", "priority", "assignee", "version", "original"]
        read_only_fields = fields


class WorklistRowSerializer(CaseRowSerializer):
    """A case in the worklist."""

    # The context must hold `item_counts`, by case id.

    size = serializers.SerializerMethodField(help_text="How many items it holds.")

    class Meta(CaseRowSerializer.Meta):
        fields = read_only_fields = [*CaseRowSerializer.Meta.fields, "size"]

    def get_size(self, case: Case) -> int:
        return self.context["item_counts"].get(case.pk, 0)


class CaseSerializer(CaseRowSerializer):
    """A case with its items, signatures and readings."""

    # The context must hold the requesting `user`.

    items = serializers.SerializerMethodField()
    submitter = PersonSerializer(read_only=True, allow_null=True)
    signatures = SignatureSerializer(many=True, read_only=True)
    shared_with = serializers.SerializerMethodField()
    readings = serializers.SerializerMethodField()
    may_comment = serializers.SerializerMethodField()
    analysts = serializers.SerializerMethodField(help_text="While it is submitted, the people who worked on it.")
    self_signing = serializers.BooleanField(source="clinic.self_signing", read_only=True)

    class Meta(CaseRowSerializer.Meta):
        fields = [*CaseRowSerializer.Meta.fields, "items", "submitter", "return_reason", "amendment", "signatures"]
        fields = read_only_fields = [
            *fields,
            "shared_with",
            "readings",
            "blind",
            "may_comment",
            "analysts",
            "self_signing",
        ]

    @extend_schema_field(ItemSerializer(many=True))
    def get_items(self, case: Case) -> object:
        items = case.items.filter(purged=False) if can_view_trash(case) else case.items.filter(trashed=False)
        return ItemSerializer(
            items.defer(*Item.STATE_FIELDS), many=True, context={"comment_targets": get_open_comment_targets(case)}
        ).data

    @extend_schema_field(PersonSerializer(many=True))
    def get_analysts(self, case: Case) -> object:
        return (
            PersonSerializer(signing.get_analysts(case), many=True).data if case.status == Case.Status.SUBMITTED else []
        )

    @extend_schema_field(ClinicNameSerializer(many=True))
    def get_shared_with(self, case: Case) -> object:
        return ClinicNameSerializer(Clinic.objects.filter(shares__case=case).order_by("name"), many=True).data

    @extend_schema_field(ReadingSerializer(many=True))
    def get_readings(self, case: Case) -> object:
        return ReadingSerializer(readings.get_readings(case).select_related("reader"), many=True).data

    def get_may_comment(self, case: Case) -> bool:
        return can_comment(self.context["user"], case)
