"""Administration API: clinics, roles, invitations, password resets and deactivation."""

from allauth.mfa.models import Authenticator
from django.db.models import Exists, OuterRef
from django.db.models.functions import Lower
from django.urls import reverse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from structip_web.accounts.api.me import NameSerializer
from structip_web.accounts.auth.authentication import IsSessionAuthenticated
from structip_web.accounts.models import Invitation, Role, Secret
from structip_web.accounts.permissions import get_administered_clinic, get_administered_clinics, get_managed_users
from structip_web.accounts.services import clinics, users
from structip_web.common.api import get_user, validate_data

NO_CONTENT_RESPONSE = {204: None}


class ManagedClinicSerializer(serializers.Serializer[object]):
    id = serializers.IntegerField(read_only=True)
    name = serializers.CharField(max_length=150)
    self_signing = serializers.BooleanField(help_text="A supervisor may sign out a case that they analysed.")
    totp_required = serializers.BooleanField(help_text="Everyone must use an authenticator app.")


class RoleSerializer(serializers.Serializer[None]):
    role = serializers.ChoiceField(Role.choices)


class MemberSerializer(RoleSerializer):
    id = serializers.IntegerField(source="user_id")
    name = serializers.CharField(source="user")
    username = serializers.CharField(source="user.username")
    active = serializers.BooleanField(source="user.is_active")
    last_sign_in = serializers.DateTimeField(source="user.last_login", allow_null=True)
    totp = serializers.BooleanField()
    managed = serializers.BooleanField(help_text="You may reset their password and deactivate them.")


class InvitationSerializer(RoleSerializer):
    id = serializers.IntegerField(read_only=True)
    note = serializers.CharField(max_length=150, default="", allow_blank=True, help_text="Whom it is for.")
    expires = serializers.DateTimeField(read_only=True)


class RosterSerializer(serializers.Serializer[object]):
    clinic = ManagedClinicSerializer()
    members = MemberSerializer(many=True)
    invitations = InvitationSerializer(many=True)


class LinkSerializer(serializers.Serializer[None]):
    link = serializers.CharField(help_text="Shown only now. It works once.")
    expires = serializers.DateTimeField()


class ActiveSerializer(serializers.Serializer[None]):
    active = serializers.BooleanField()


class ResetSerializer(serializers.Serializer[None]):
    removes_totp = serializers.BooleanField(default=False, help_text="For someone who lost their authenticator app.")


def _build_link_response(request: Request, url_name: str, secret: Secret) -> Response:
    link = request.build_absolute_uri(reverse(url_name, args=[secret.secret]))
    return Response({"link": link, "expires": secret.expires}, 201)


class AdministrationView(APIView):
    permission_classes = [IsSessionAuthenticated]


class ClinicList(AdministrationView):
    @extend_schema(responses=ManagedClinicSerializer(many=True))
    def get(self, request: Request) -> Response:
        """List the clinics that you administer."""
        administered = get_administered_clinics(get_user(request)).order_by(Lower("name"))
        return Response(ManagedClinicSerializer(administered, many=True).data)

    @extend_schema(request=NameSerializer, responses={201: ManagedClinicSerializer})
    def post(self, request: Request) -> Response:
        """Create a clinic, with you as its first administrator. Only an administrator of the instance may."""
        clinic = clinics.create_clinic(get_user(request), **validate_data(NameSerializer, request.data))
        return Response(ManagedClinicSerializer(clinic).data, 201)


class ClinicDetail(AdministrationView):
    @extend_schema(responses=RosterSerializer)
    def get(self, request: Request, clinic_id: int) -> Response:
        """Return a clinic's policy, members and open invitations."""
        clinic = get_administered_clinic(get_user(request), clinic_id)
        members = clinic.memberships.select_related("user").annotate(
            totp=Exists(Authenticator.objects.filter(user=OuterRef("user"), type=Authenticator.Type.TOTP)),
            managed=Exists(get_managed_users(get_user(request)).filter(pk=OuterRef("user"))),
        )
        roster = {
            "clinic": clinic,
            "members": sorted(members, key=lambda member: (not member.user.is_active, str(member.user).casefold())),
            "invitations": Invitation.filter_unexpired().filter(clinic=clinic).order_by("pk"),
        }
        return Response(RosterSerializer(roster).data)

    @extend_schema(request=ManagedClinicSerializer, responses=NO_CONTENT_RESPONSE)
    def patch(self, request: Request, clinic_id: int) -> Response:
        changes = validate_data(ManagedClinicSerializer, request.data, partial=True)
        clinics.update_clinic(get_user(request), clinic_id, **changes)
        return Response(status=204)


class MemberDetail(AdministrationView):
    @extend_schema(request=RoleSerializer, responses=NO_CONTENT_RESPONSE)
    def put(self, request: Request, clinic_id: int, user_id: int) -> Response:
        """Change a member's role."""
        clinics.set_role(get_user(request), clinic_id, user_id, **validate_data(RoleSerializer, request.data))
        return Response(status=204)

    @extend_schema(responses=NO_CONTENT_RESPONSE)
    def delete(self, request: Request, clinic_id: int, user_id: int) -> Response:
        """Remove a member from the clinic. Their account and their work are not deleted."""
        clinics.remove_member(get_user(request), clinic_id, user_id)
        return Response(status=204)


class InvitationList(AdministrationView):
    @extend_schema(request=InvitationSerializer, responses={201: LinkSerializer})
    def post(self, request: Request, clinic_id: int) -> Response:
        data = validate_data(InvitationSerializer, request.data)
        return _build_link_response(
            request, "invitation", clinics.create_invitation(get_user(request), clinic_id, **data)
        )


class InvitationDetail(AdministrationView):
    @extend_schema(responses=NO_CONTENT_RESPONSE)
    def delete(self, request: Request, clinic_id: int, invitation_id: int) -> Response:
        clinics.withdraw_invitation(get_user(request), clinic_id, invitation_id)
        return Response(status=204)


class UserDetail(AdministrationView):
    @extend_schema(request=ActiveSerializer, responses=NO_CONTENT_RESPONSE)
    def put(self, request: Request, user_id: int) -> Response:
        """Deactivate or reactivate a user. You must administer every clinic that they belong to."""
        users.set_active(get_user(request), user_id, **validate_data(ActiveSerializer, request.data))
        return Response(status=204)


class UserPasswordReset(AdministrationView):
    @extend_schema(request=ResetSerializer, responses={201: LinkSerializer})
    def post(self, request: Request, user_id: int) -> Response:
        """Create a password reset link for a user. You must administer every clinic that they belong to."""
        data = validate_data(ResetSerializer, request.data)
        return _build_link_response(request, "reset", users.issue_reset(get_user(request), user_id, **data))
