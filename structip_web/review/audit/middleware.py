"""Middleware that records case views and exports in the audit log, for the routes of every app."""

import logging
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from django.core.cache.backends.locmem import LocMemCache
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse
from django.urls import resolve

from structip_web.accounts.models import User
from structip_web.cases.models import Case
from structip_web.common.metrics import RequestHandler
from structip_web.interaction.event_kinds import AuditKind
from structip_web.review.audit import recording
from structip_web.review.models import Entry

logger = logging.getLogger(__name__)
VIEW_WINDOW = timedelta(minutes=15)  # a user's reads of one case within this time are recorded as one view
ITEM_VIEW_TTL_SECONDS = 60
SUBJECT_PARAMETERS = ("item_id", "case_id", "clinic_id")  # route parameters, the most specific first

# The cache is local to the process, because a view that two processes record twice is harmless.
_recent_views = LocMemCache("visits", {"TIMEOUT": VIEW_WINDOW.total_seconds(), "OPTIONS": {"MAX_ENTRIES": 50_000}})


def audit_reads(get_response: RequestHandler) -> RequestHandler:
    """Return the middleware. A response is an export if `common.api.mark_as_export` was called on it."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if response.status_code != 200 or not request.resolver_match or not request.path_info.startswith("/api/"):
            return response
        route_arguments = request.resolver_match.kwargs
        subject_id = route_arguments.get("item_id") or route_arguments.get("case_id")
        if hasattr(response, "export_path"):
            _record_export(request, response.export_path or request.path_info)
        elif subject_id and request.method == "GET" and not _recent_views.has_key(f"{request.user.pk}:{subject_id}"):
            _record_view(request, route_arguments)
        return response

    return middleware


def _get_scope_fields(route_arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `clinic_id` of the route's subject, and its `case_id` if it has one."""
    if "item_id" in route_arguments:
        cases = Case.objects.filter(items=route_arguments["item_id"])
    elif "case_id" in route_arguments:
        cases = Case.objects.filter(pk=route_arguments["case_id"])
    else:
        return {"clinic_id": route_arguments["clinic_id"]}
    case_id, clinic_id = cases.values_list("pk", "clinic").get()
    return {"case_id": case_id, "clinic_id": clinic_id}


def _record_export(request: HttpRequest, path: str) -> None:
    """Record an export. Errors propagate, so that an export that cannot be recorded fails.

    The entry holds the URL path, because the file name can contain case text, which a purge must erase.
    """
    route_arguments = resolve(path).kwargs
    actor = request.user if isinstance(request.user, User) else None
    subject_id = next((route_arguments[name] for name in SUBJECT_PARAMETERS if name in route_arguments), None)
    text = "exported " + path.partition(f"/{subject_id or 'api'}/")[2].strip("/")
    if subject_id:
        fields = {"actor": actor, "item_id": route_arguments.get("item_id"), **_get_scope_fields(route_arguments)}
        recording.record_entry(Entry.Topic.EXPORT, AuditKind.EXPORTED, text, request, **fields)
    else:
        recording.record_in_actor_clinics(Entry.Topic.EXPORT, AuditKind.EXPORTED, text, request, actor)


def _record_view(request: HttpRequest, route_arguments: Mapping[str, Any]) -> None:
    scope_fields = _get_scope_fields(route_arguments)
    cache_key = f"{request.user.pk}:{scope_fields['case_id']}"
    try:
        if _recent_views.add(cache_key, True):
            recording.record_view(request.user, request, **scope_fields)
    except DatabaseError:  # reads must keep working when the disk is full
        _recent_views.delete(cache_key)
        logger.exception("Could not log a view")
    else:  # caching the item id avoids the case query for each of its tiles
        _recent_views.add(f"{request.user.pk}:{route_arguments.get('item_id')}", True, timeout=ITEM_VIEW_TTL_SECONDS)
