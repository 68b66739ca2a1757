"""Account URLs. Only the allauth views listed here are served; they refer to each other by these URL names."""

from allauth.account import views as account
from allauth.account.decorators import reauthentication_required
from allauth.mfa.base import views as mfa
from allauth.mfa.recovery_codes import views as recovery
from allauth.mfa.totp import views as totp
from allauth.socialaccount.providers.openid_connect import views as oidc
from allauth.socialaccount.views import connections
from django.urls import include, path
from django.views.decorators.cache import never_cache

from structip_web.accounts import receivers  # noqa: F401
from structip_web.accounts.api import clinics, me, tokens
from structip_web.accounts.auth.sso import require_sso, start_sign_in
from structip_web.accounts.backend import allow_missing_totp
from structip_web.accounts.pages import views
from structip_web.accounts.services import first_run

PROVIDER_KWARGS = {"provider_id": "sso"}

page_patterns = [
    path("setup/<str:token>/", first_run.create_first_admin, name="setup"),
    path("invitation/<str:secret>/", allow_missing_totp(views.accept_invitation), name="invitation"),
    path("reset/<str:secret>/", allow_missing_totp(views.reset_password), name="reset"),
    path("login/", allow_missing_totp(views.SignInView.as_view()), name="account_login"),
    path("login/code/", views.enter_code, name="mfa_authenticate"),
    path("logout/", allow_missing_totp(account.logout), name="account_logout"),
    path("confirm/", allow_missing_totp(account.reauthenticate), name="account_reauthenticate"),
    path("confirm/code/", mfa.reauthenticate, name="mfa_reauthenticate"),
    path("password/", views.change_password, name="account_change_password"),
    path("totp/", views.redirect_to_account, name="mfa_index"),
    path("totp/add/", allow_missing_totp(never_cache(totp.activate_totp)), name="mfa_activate_totp"),
    path("totp/remove/", totp.deactivate_totp, name="mfa_deactivate_totp"),
    path("totp/codes/", recovery.view_recovery_codes, name="mfa_view_recovery_codes"),
    path("totp/codes/new/", recovery.generate_recovery_codes, name="mfa_generate_recovery_codes"),
    path("sso/", require_sso(reauthentication_required(connections)), name="socialaccount_connections"),
    path("sso/login/", require_sso(start_sign_in), PROVIDER_KWARGS, name="openid_connect_login"),
    path("sso/callback/", require_sso(oidc.callback), PROVIDER_KWARGS, name="openid_connect_callback"),
]

urlpatterns = [
    path("accounts/", include(page_patterns)),
    path("api/me/", me.CurrentUserDetail.as_view()),
    path("api/me/activity/", me.record_activity),
    path("api/me/tokens/", tokens.TokenList.as_view()),
    path("api/me/tokens/<int:token_id>/", tokens.TokenDetail.as_view()),
    path("api/clinics/", clinics.ClinicList.as_view()),
    path("api/clinics/<int:clinic_id>/", clinics.ClinicDetail.as_view()),
    path("api/clinics/<int:clinic_id>/members/<int:user_id>/", clinics.MemberDetail.as_view()),
    path("api/clinics/<int:clinic_id>/invitations/", clinics.InvitationList.as_view()),
    path("api/clinics/<int:clinic_id>/invitations/<int:invitation_id>/", clinics.InvitationDetail.as_view()),
    path("api/people/<int:user_id>/", clinics.UserDetail.as_view()),
    path("api/people/<int:user_id>/reset/", clinics.UserPasswordReset.as_view()),
]
