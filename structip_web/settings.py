"""Settings, from STRUCTIP_* environment variables. docs/deploying.md lists them."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext
import environ
from django.utils.csp import CSP
from platformdirs import user_data_path

from structip_web.accounts.settings import *  # noqa: F403
from structip_web.accounts.settings import ACCOUNTS_APPS, ACCOUNTS_AUTHENTICATION, ACCOUNTS_MIDDLEWARE
from structip_web.server.keys import load_or_create_secret_key
from structip_web.server.service_urls import get_channel_prefix, parse_s3_url

django_stubs_ext.monkeypatch()
env = environ.Env()
env.prefix = "STRUCTIP_"

PACKAGE_DIR = Path(__file__).resolve().parent
# A wheel has templates/ and static/ inside the package; a checkout has them beside it.
ASSETS_DIR = PACKAGE_DIR if (PACKAGE_DIR / "templates").is_dir() else PACKAGE_DIR.parent
DATA_DIR = Path(env.str("DATA_DIR", "") or user_data_path("structip", appauthor=False)).expanduser().resolve()
DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)

DEBUG = False
SECRET_KEY_FILE = DATA_DIR / "secret-key"
SECRET_KEY_FROM_ENVIRONMENT = env.str("SECRET_KEY", "")
SECRET_KEY = SECRET_KEY_FROM_ENVIRONMENT or load_or_create_secret_key(SECRET_KEY_FILE)

# Hosts, origins, cookie attributes and the path prefix are derived from PUBLIC_URL.
PUBLIC_URL = env.str("PUBLIC_URL", "").rstrip("/")
_public_url_parts = urlsplit(PUBLIC_URL)
PATH_PREFIX = _public_url_parts.path
PUBLIC_ORIGIN = f"{_public_url_parts.scheme}://{_public_url_parts.netloc.lower()}" if PUBLIC_URL else ""
PUBLIC_ORIGIN = PUBLIC_ORIGIN.removesuffix(
    ":443" if _public_url_parts.scheme == "https" else ":80"
)  # as in an Origin header
PROXY_COUNT = env.int("PROXY_COUNT", 1 if PUBLIC_URL else 0)
ALLAUTH_TRUSTED_PROXY_COUNT = PROXY_COUNT
FORCE_SCRIPT_NAME = PATH_PREFIX or None
ALLOWED_HOSTS = [
    "127.0.0.1",
    "localhost",
    "[::1]",
    *([_public_url_parts.hostname] if _public_url_parts.hostname else []),
]
CSRF_TRUSTED_ORIGINS = [PUBLIC_ORIGIN] if PUBLIC_URL else []
SESSION_COOKIE_NAME, CSRF_COOKIE_NAME = "structip_session", "structip_csrf"
SESSION_COOKIE_PATH = CSRF_COOKIE_PATH = f"{PATH_PREFIX}/"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _public_url_parts.scheme == "https"
SECURE_HSTS_SECONDS = 365 * 86400 if SECURE_SSL_REDIRECT else 0
# HSTS includeSubDomains and preload affect other hosts, so they are left to the domain's owner.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
SECURE_CSP: dict[str, list[str]] = {
    "default-src": [CSP.SELF],
    "style-src": [CSP.SELF, CSP.NONCE],
    "img-src": [CSP.SELF, "data:", "blob:"],
    "object-src": [CSP.NONE],
    "base-uri": [CSP.NONE],
    "frame-ancestors": [CSP.NONE],
}

# By the name that a case stores, of at most 16 characters. Django reserves the name TASKS for its own framework.
TASK_CLASSES = {
    "karyotype": "structip_web.tasks.karyotype.task.KaryotypeTask",
    "matching": "structip_web.tasks.matching.task.MatchingTask",
    "collection": "structip_web.tasks.matching.collection.task.CollectionTask",
}

# A running job whose worker has not renewed its lease for this long is taken over by another worker.
JOB_LEASE_SECONDS = env.float("JOB_LEASE_SECONDS", 15)
JOB_PROCESS_COUNT = env.int("JOB_PROCESSES", 2)  # for each queue of each web process

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.contrib.humanize",
    "structip_web.common",
    "structip_web.accounts",
    "structip_web.cases",
    "structip_web.interaction",
    "structip_web.review",
    *ACCOUNTS_APPS,
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
]
MIDDLEWARE = [
    "structip_web.common.metrics.observe_requests",
    "django.middleware.security.SecurityMiddleware",
    "structip_web.server.static.serve_static",
    "structip_web.server.compression.SelectiveGZipMiddleware",
    "django.middleware.csp.ContentSecurityPolicyMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    *ACCOUNTS_MIDDLEWARE,
    "structip_web.review.audit.middleware.audit_reads",
]
ROOT_URLCONF = "structip_web.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.template.context_processors.csp",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "structip_web.server.pages.get_bundle_context",
            ]
        },
    }
]
STATIC_URL = f"{PATH_PREFIX}/static/"
STATICFILES_DIRS = [ASSETS_DIR / "static"]
SERVESTATIC_USE_FINDERS = True
SERVESTATIC_STATIC_PREFIX = "/static/"
SERVESTATIC_IMMUTABLE_FILE_TEST = "/static/app/assets/"
LANGUAGE_CODE, TIME_ZONE = "en-gb", "UTC"

DATABASES: dict[str, Any]
if _database_url := env.str("DATABASE_URL", ""):
    DATABASES = {"default": {**env.db_url_config(_database_url), "CONN_HEALTH_CHECKS": True}}
    DATABASES["default"]["OPTIONS"] = {
        "pool": {"min_size": 2, "max_size": 20, "timeout": 10},
        "connect_timeout": 10,
        # A query on a connection whose server is unreachable fails after about 30 s.
        "keepalives_idle": 10,
        "keepalives_interval": 5,
        "tcp_user_timeout": 30_000,
        # Prepared statements: planning the access query takes longer than running it.
        "server_side_binding": True,
        "prepare_threshold": 2,
        **DATABASES["default"].get("OPTIONS", {}),
    }
else:
    DATABASES = {
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": DATA_DIR / "structip.sqlite3",
            "CONN_MAX_AGE": None,
            "OPTIONS": {
                # A deferred transaction that starts to write fails at once instead of waiting for the lock.
                "transaction_mode": "IMMEDIATE",
                "timeout": 30,
                "init_command": "PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON",
            },
        }
    }

REDIS_URL = env.str("REDIS_URL", "")
# Longer than the 1 s for which a worker blocks on the queue. The query of REDIS_URL takes precedence.
REDIS_OPTIONS = {"socket_timeout": 2, "socket_connect_timeout": 2}
CHANNEL_LAYERS: dict[str, Any]
if REDIS_URL:
    CHANNEL_LAYERS = {
        "default": {
            "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
            "CONFIG": {"hosts": [{"address": REDIS_URL, **REDIS_OPTIONS}], "prefix": get_channel_prefix(REDIS_URL)},
        }
    }
    CACHES = {
        "default": {
            "BACKEND": "django.core.cache.backends.redis.RedisCache",
            "LOCATION": REDIS_URL,
            "OPTIONS": REDIS_OPTIONS,
        }
    }
else:
    CHANNEL_LAYERS = {"default": {"BACKEND": "structip_web.server.channel_layer.LocalChannelLayer"}}

MEDIA_ROOT = DATA_DIR / "files"
FILE_UPLOAD_PERMISSIONS, FILE_UPLOAD_DIRECTORY_PERMISSIONS = 0o600, 0o700
DATA_UPLOAD_MAX_NUMBER_FILES = 500
DATA_UPLOAD_MAX_MEMORY_SIZE = 10_000_000
FILE_UPLOAD_MAX_MEMORY_SIZE = 500_000  # for each open request; a larger body is spooled to disk
FILE_UPLOAD_TEMP_DIR = DATA_DIR / "tmp"
FILE_UPLOAD_TEMP_DIR.mkdir(mode=0o700, exist_ok=True)
FILE_UPLOAD_HANDLERS = [
    "django.core.files.uploadhandler.MemoryFileUploadHandler",
    "structip_web.server.local_storage.UnnamedFileUploadHandler",
]
STORAGE_TIMEOUT_SECONDS = env.float("STORAGE_TIMEOUT_SECONDS", 10)
STORAGES: dict[str, Any] = {
    "default": {"BACKEND": "structip_web.server.local_storage.SyncedFileSystemStorage"},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
if _storage_url := env.str("STORAGE_URL", ""):
    STORAGES["default"] = {
        "BACKEND": "structip_web.server.s3_storage.TimeoutS3Storage",
        "OPTIONS": parse_s3_url(_storage_url),
    }

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ACCOUNTS_AUTHENTICATION,
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_THROTTLE_CLASSES": ["structip_web.server.throttle.PerUserThrottle"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "structip_web.common.api.handle_exception",
    "URL_FORMAT_OVERRIDE": None,
    "NUM_PROXIES": PROXY_COUNT,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "StructIP",
    "DESCRIPTION": "Interactive karyotyping and landmark matching, for research and teaching.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "COMPONENT_SPLIT_REQUEST": True,
    "SCHEMA_PATH_PREFIX": "/api/",
    "POSTPROCESSING_HOOKS": [],  # enums stay inline, so that two fields named `status` need no generated names
    "SERVERS": [{"url": PATH_PREFIX}] if PATH_PREFIX else [],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "structip_web.common.logs.JsonFormatter"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "django": {"level": "ERROR", "handlers": []},
        "structip_web": {"level": env.str("LOG_LEVEL", "INFO" if PUBLIC_URL else "WARNING").upper()},
    },
}
