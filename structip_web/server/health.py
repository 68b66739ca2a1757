"""Liveness, readiness and metrics endpoints, for load balancers and monitoring."""

import logging
from collections.abc import Callable

from django.core.cache import cache
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, JsonResponse
from drf_spectacular.utils import extend_schema
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from rest_framework.decorators import api_view
from rest_framework.request import Request

from structip_web.cases.models import Item
from structip_web.cases.storage import check_storage
from structip_web.common.api import get_user
from structip_web.common.metrics import WAITING_ITEMS_GAUGE
from structip_web.interaction.jobs import huey

logger = logging.getLogger(__name__)
READINESS_PROBES: dict[str, Callable[[], object]] = {
    "database": Item.objects.exists,
    "cache": lambda: cache.get("probe"),
    "queue": huey.pending_count,
    "storage": check_storage,
}


def check_liveness(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"status": "ok"})


def check_readiness(request: HttpRequest) -> JsonResponse:
    """Return the names of the failing services, with status 503 if there are any."""
    failing = []
    for name, probe in READINESS_PROBES.items():
        try:
            probe()
        except Exception:
            logger.exception("The %s readiness probe failed", name)
            failing.append(name)
    return JsonResponse({"failing": failing}, status=503 if failing else 200)


@extend_schema(exclude=True)
@api_view(["GET"])
def get_metrics(request: Request) -> HttpResponse:
    if not get_user(request).is_superuser:
        raise PermissionDenied("Metrics are for the instance's administrators.")
    WAITING_ITEMS_GAUGE.set(Item.objects.filter(status=Item.Status.WAITING, trashed=False).count())
    return HttpResponse(generate_latest(), CONTENT_TYPE_LATEST)
