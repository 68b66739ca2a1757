"""API for the current user's API tokens."""

from datetime import timedelta

from django.shortcuts import get_object_or_404
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from structip_web.accounts.auth import credentials
from structip_web.accounts.auth.authentication import IsSessionAuthenticated
from structip_web.accounts.models import Token
from structip_web.accounts.signals import send_audit_event
from structip_web.common.api import get_user, validate_data


class TokenSerializer(serializers.ModelSerializer[Token]):
    class Meta:
        model = Token
        fields = read_only_fields = ["id", "name", "expires", "last_used"]


class NewTokenSerializer(serializers.Serializer[None]):
    name = serializers.CharField(max_length=150)
    days = serializers.IntegerField(min_value=1, max_value=365, default=90)
    password = serializers.CharField(default="", allow_blank=True, trim_whitespace=False, max_length=4096)
    code = serializers.CharField(default="", allow_blank=True, max_length=32)


class SecretSerializer(serializers.Serializer[None]):
    secret = serializers.CharField(help_text="Shown only now. Send it as `Authorization: Bearer SECRET`.")


class TokenList(APIView):
    permission_classes = [IsSessionAuthenticated]

    @extend_schema(responses=TokenSerializer(many=True))
    def get(self, request: Request) -> Response:
        return Response(
            TokenSerializer(Token.filter_unexpired().filter(user=get_user(request)).order_by("pk"), many=True).data
        )

    @extend_schema(request=NewTokenSerializer, responses={201: SecretSerializer})
    def post(self, request: Request) -> Response:
        """Create a token that acts as you. Send your password, and your authenticator code if you have one."""
        user, data = get_user(request), validate_data(NewTokenSerializer, request.data)
        credentials.confirm_credentials(request, data["password"], data["code"])
        token = Token.issue(user=user, name=data["name"], expires=timezone.now() + timedelta(days=data["days"]))
        send_audit_event("token", user, f"made the API token {token}")
        return Response({"secret": token.secret}, 201)


class TokenDetail(APIView):
    permission_classes = [IsSessionAuthenticated]

    @extend_schema(responses={204: None})
    def delete(self, request: Request, token_id: int) -> Response:
        token = get_object_or_404(get_user(request).tokens, pk=token_id)
        token.delete()
        send_audit_event("token", get_user(request), f"revoked the API token {token}")
        return Response(status=204)
