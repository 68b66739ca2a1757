"""Serializers for events."""

from rest_framework import serializers

from structip_web.accounts.api.me import PersonSerializer
from structip_web.interaction.merge_patch import Json
from structip_web.interaction.models import Event


class ChangeSerializer(serializers.Serializer[None]):
    thing = serializers.CharField()
    before = serializers.CharField(allow_null=True, help_text="Null for a new thing.")
    after = serializers.CharField(allow_null=True, help_text="Null for a thing that is gone.")
    confidence = serializers.FloatField(allow_null=True, help_text="In the answer before.")
    by_solver = serializers.BooleanField()


class EntrySerializer(serializers.ModelSerializer[Event]):
    """An event as a history lists it."""

    actor = PersonSerializer(allow_null=True, read_only=True)
    item = serializers.UUIDField(source="item_id", allow_null=True, read_only=True)
    changes = ChangeSerializer(many=True, read_only=True)

    class Meta:
        model = Event
        fields = ["number", "item", "revision", "actor", "created", "kind", "action_id", "model", "text", "changes"]
        read_only_fields = fields


class EventSerializer(EntrySerializer):
    patch = serializers.DictField(read_only=True, help_text="Merge this into the previous revision's hypothesis.")

    class Meta(EntrySerializer.Meta):
        fields = [*EntrySerializer.Meta.fields, "patch"]


# One instance serves every action, since building its fields is slower than serialising an event.
_event_serializer = EventSerializer()


def serialize_event(event: Event) -> Json:
    return _event_serializer.to_representation(event)
