"""API for the current user.

Serializer class and field names, such as `PersonSerializer` and `runs_instance`, are part of the OpenAPI schema and
keep their spelling.
"""

from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import permissions, serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from structip_web.accounts.auth.authentication import IsSessionAuthenticated
from structip_web.accounts.models import Membership, User
from structip_web.accounts.signals import send_audit_event
from structip_web.common.api import get_user, validate_data


class PersonSerializer(serializers.ModelSerializer[User]):
    name = serializers.CharField(source="__str__", read_only=True)

    class Meta:
        model = User
        fields = ["id", "name"]


class MyClinicSerializer(serializers.ModelSerializer[Membership]):
    id = serializers.IntegerField(source="clinic_id")
    name = serializers.CharField(source="clinic.name")

    class Meta:
        model = Membership
        fields = ["id", "name", "role"]


class SsoSerializer(serializers.Serializer[None]):
    name = serializers.CharField()
    connected = serializers.BooleanField()


class MeSerializer(PersonSerializer):
    clinics = serializers.SerializerMethodField()
    runs_instance = serializers.BooleanField(source="is_superuser", help_text="An administrator of the instance.")
    has_password = serializers.BooleanField(source="has_usable_password")
    totp = serializers.BooleanField(source="has_totp")
    sso = serializers.SerializerMethodField()
    idle_seconds = serializers.SerializerMethodField(help_text="How long a session lasts without activity.")

    class Meta:
        model = User
        fields = ["id", "name", "username", "clinics", "runs_instance", "has_password", "totp", "sso", "idle_seconds"]

    @extend_schema_field(MyClinicSerializer(many=True))
    def get_clinics(self, user: User) -> object:
        return MyClinicSerializer(user.memberships.select_related("clinic").order_by("pk"), many=True).data

    @extend_schema_field(SsoSerializer(allow_null=True))
    def get_sso(self, user: User) -> dict[str, object] | None:
        if not settings.OIDC_ISSUER:
            return None
        return {"name": settings.OIDC_NAME, "connected": SocialAccount.objects.filter(user=user).exists()}

    def get_idle_seconds(self, user: User) -> int:
        return settings.SESSION_COOKIE_AGE


class NameSerializer(serializers.Serializer[None]):
    name = serializers.CharField(max_length=150)


class CurrentUserDetail(APIView):
    def get_permissions(self) -> list[permissions.BasePermission]:
        return [IsSessionAuthenticated() if self.request.method == "PUT" else permissions.IsAuthenticated()]

    @extend_schema(responses=MeSerializer)
    def get(self, request: Request) -> Response:
        """Return the current user, with their role in each clinic."""
        return Response(MeSerializer(get_user(request)).data)

    @extend_schema(request=NameSerializer, responses=MeSerializer)
    def put(self, request: Request) -> Response:
        """Change the current user's display name."""
        user, name = get_user(request), validate_data(NameSerializer, request.data)["name"]
        send_audit_event("account", user, f"changed their name from {user} to {name}")
        user.name = name
        user.save(update_fields=["name"])
        return self.get(request)


@extend_schema(request=None, responses={204: None})
@api_view(["POST"])
def record_activity(request: Request) -> Response:
    """Restart the idle timeout, as any write does. The app sends this during pointer or keyboard input."""
    return Response(status=204)
