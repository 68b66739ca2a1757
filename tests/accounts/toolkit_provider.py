"""A real OpenID Connect provider on loopback: Django OAuth Toolkit, with one user and one client.

python -m tests.accounts.toolkit_provider PORT DATABASE_PATH
"""

import sys

import django
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from django.conf import settings
from django.core.management import call_command
from django.core.servers.basehttp import run
from django.core.wsgi import get_wsgi_application
from django.urls import include, path

from tests.accounts.provider import CLIENT_ID, CLIENT_SECRET

CREDENTIALS = {"username": "newcomer", "password": "a password at the provider"}
LOGIN_PATH = "/accounts/login/"
urlpatterns = []


def configure_django(database_path):
    private_key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    loader = ("django.template.loaders.locmem.Loader", {"registration/login.html": "{% csrf_token %}{{ form }}"})
    settings.configure(
        SECRET_KEY="the test provider's key",
        ALLOWED_HOSTS=["127.0.0.1"],
        ROOT_URLCONF=__name__,
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": database_path}},
        INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "oauth2_provider"],
        MIDDLEWARE=[
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
        ],
        SESSION_ENGINE="django.contrib.sessions.backends.signed_cookies",
        PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
        TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates", "OPTIONS": {"loaders": [loader]}}],
        OAUTH2_PROVIDER={
            "OIDC_ENABLED": True,
            "OIDC_RSA_PRIVATE_KEY": private_key.decode(),
            "SCOPES": {"openid": "Identity", "profile": "Name", "email": "Email address"},
        },
    )
    django.setup()


def run_provider(port, database_path):
    configure_django(database_path)
    from django.contrib.auth.models import User
    from django.contrib.auth.views import LoginView
    from oauth2_provider.models import Application

    urlpatterns.extend([path(LOGIN_PATH[1:], LoginView.as_view()), path("", include("oauth2_provider.urls"))])
    call_command("migrate", verbosity=0)
    User.objects.create_user(**CREDENTIALS)
    Application.objects.create(
        client_id=CLIENT_ID,
        client_secret=CLIENT_SECRET,
        client_type=Application.CLIENT_CONFIDENTIAL,
        authorization_grant_type=Application.GRANT_AUTHORIZATION_CODE,
        algorithm=Application.RS256_ALGORITHM,
        redirect_uris="http://testserver/accounts/sso/callback/",
        skip_authorization=True,
    )
    run("127.0.0.1", int(port), get_wsgi_application(), threading=True)


if __name__ == "__main__":
    run_provider(*sys.argv[1:])
