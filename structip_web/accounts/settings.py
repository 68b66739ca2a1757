"""Authentication settings. docs/people.md lists their environment variables."""

import environ

_env = environ.Env()
_env.prefix = "STRUCTIP_"

ACCOUNTS_APPS = [
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
]
ACCOUNTS_MIDDLEWARE = ["allauth.account.middleware.AccountMiddleware"]
ACCOUNTS_AUTHENTICATION = [
    "structip_web.accounts.auth.authentication.TokenAuthentication",
    "structip_web.accounts.auth.authentication.SessionAuthentication",
]

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["structip_web.accounts.backend.Backend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
FORM_RENDERER = "structip_web.accounts.pages.rendering.FormRenderer"
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "app"

SESSION_ENGINE = "structip_web.accounts.auth.sessions"
SESSION_COOKIE_AGE = round(60 * _env.float("IDLE_MINUTES", 30))
SESSION_EXPIRE_AT_BROWSER_CLOSE = True

ACCOUNT_ADAPTER = "structip_web.accounts.auth.adapter.AccountAdapter"
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_LOGOUT_REDIRECT_URL = "account_login"
ACCOUNT_PRESERVE_USERNAME_CASING = False
ACCOUNT_REAUTHENTICATION_REQUIRED = True
ACCOUNT_SESSION_REMEMBER = False
# Only failures are limited, since all users of a hospital may share one IP address.
ACCOUNT_RATE_LIMITS = {"login": None, "login_failed": "100/10m/ip,10/10m/key"}
# Without Redis, failures are counted in this cache. With the default MAX_ENTRIES of 300, attempts on other
# usernames would evict a username's count.
CACHES = {"default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache", "OPTIONS": {"MAX_ENTRIES": 100_000}}}

MFA_ADAPTER = "structip_web.accounts.auth.adapter.MfaAdapter"
MFA_RECOVERY_CODES_SHOW_ONCE = True
MFA_TOTP_ISSUER = "StructIP"
MFA_TOTP_TOLERANCE = 1

OIDC_ISSUER = _env.str("OIDC_ISSUER", "").rstrip("/")
OIDC_NAME = _env.str("OIDC_NAME", "single sign-on") if OIDC_ISSUER else ""
SOCIALACCOUNT_ADAPTER = "structip_web.accounts.auth.sso.SsoAdapter"
if OIDC_ISSUER:
    _oidc_app = {
        "provider_id": "sso",
        "name": OIDC_NAME,
        "client_id": _env.str("OIDC_CLIENT_ID"),
        "secret": _env.str("OIDC_CLIENT_SECRET"),
        "settings": {"server_url": OIDC_ISSUER, "scope": ["openid", "profile"], "oauth_pkce_enabled": True},
    }
    SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [_oidc_app]}}
