"""HTTP API for comments."""

from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from structip_web.accounts.api.me import PersonSerializer
from structip_web.cases.access import get_item
from structip_web.cases.models import Comment
from structip_web.common.api import get_user, validate_data
from structip_web.workflow.comments import add_comment, resolve_comment


class CommentSerializer(serializers.ModelSerializer[Comment]):
    author = PersonSerializer(read_only=True)
    resolver = PersonSerializer(read_only=True, allow_null=True)

    class Meta:
        model = Comment
        fields = read_only_fields = ["id", "thing", "about", "author", "text", "created", "resolver"]


class NewCommentSerializer(serializers.Serializer[None]):
    id = serializers.UUIDField(
        source="comment_id", required=False, help_text="Made by the client. Sending it again adds nothing."
    )
    text = serializers.CharField(max_length=2000)
    thing = serializers.CharField(
        source="entity_id", default="", allow_blank=True, help_text="The chromosome or point to pin it to."
    )


class ResolutionSerializer(serializers.Serializer[None]):
    resolved = serializers.BooleanField()


def _build_comments_response(request: Request, item_id: UUID) -> Response:
    comments = get_item(get_user(request), item_id, load_state=False).comments.select_related("author", "resolver")
    return Response(CommentSerializer(comments, many=True).data)


@extend_schema(request=NewCommentSerializer, responses=CommentSerializer(many=True))
@api_view(["GET", "POST"])
def list_or_add_comments(request: Request, item_id: UUID) -> Response:
    """List the item's comments, oldest first. A POST adds one first."""
    if request.method == "POST":
        add_comment(get_user(request), item_id, **validate_data(NewCommentSerializer, request.data))
    return _build_comments_response(request, item_id)


@extend_schema(request=ResolutionSerializer, responses=CommentSerializer(many=True))
@api_view(["PUT"])
def set_resolution(request: Request, item_id: UUID, comment_id: UUID) -> Response:
    """Resolve or reopen a comment."""
    resolve_comment(get_user(request), item_id, comment_id, **validate_data(ResolutionSerializer, request.data))
    return _build_comments_response(request, item_id)
