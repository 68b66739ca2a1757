"""The page that loads the single-page app."""

import json
from functools import cache
from typing import Any, cast

from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_safe

from structip_web.accounts.api.me import MeSerializer
from structip_web.accounts.models import User

MANIFEST_PATH = settings.ASSETS_DIR / "static/app/manifest.json"


@cache
def get_bundle_files() -> dict[str, Any]:
    """Return the static paths of the front end's entry script, its imports and its stylesheet."""
    manifest = json.loads(MANIFEST_PATH.read_bytes())
    entry = manifest["src/app/main.tsx"]
    return {
        "script": f"app/{entry['file']}",
        "imports": [f"app/{manifest[name]['file']}" for name in entry.get("imports", [])],
        "style": f"app/{manifest['style.css']['file']}",
    }


def get_bundle_context(request: HttpRequest) -> dict[str, Any]:
    """Provide the front end's files, whose names contain a content hash, to templates as `get_bundle_context`."""
    return {"bundle": get_bundle_files}


@require_safe
@never_cache
@login_required
@ensure_csrf_cookie
def render_app(request: HttpRequest, route: str = "") -> HttpResponse:
    # Embedding the current user in the page saves a round trip.
    initial_data = {"prefix": settings.PATH_PREFIX, "me": MeSerializer(cast(User, request.user)).data}
    return render(request, "app.html", {"initial_data": initial_data})
