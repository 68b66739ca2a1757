"""Prometheus metrics of this process."""

import logging
from collections.abc import Callable
from time import perf_counter

from django.http import HttpRequest, HttpResponse
from prometheus_client import Gauge, Histogram

from structip_web.common.logs import get_route_pattern

logger = logging.getLogger(__name__)
type RequestHandler = Callable[[HttpRequest], HttpResponse]

REQUEST_DURATION_HISTOGRAM = Histogram("structip_request_seconds", "Time to answer a request.", ["route", "status"])
OPEN_SOCKETS_GAUGE = Gauge("structip_sockets", "Open sockets of this process.")
WAITING_ITEMS_GAUGE = Gauge("structip_waiting_items", "Items of the whole instance that wait for analysis.")


def observe_requests(get_response: RequestHandler) -> RequestHandler:
    """Return middleware that logs each request and records its duration by route and status."""

    def middleware(request: HttpRequest) -> HttpResponse:
        start_time = perf_counter()
        response = get_response(request)
        route, status, duration_seconds = get_route_pattern(request), response.status_code, perf_counter() - start_time
        REQUEST_DURATION_HISTOGRAM.labels(route, status).observe(duration_seconds)
        logger.info(
            route, extra={"fields": {"method": request.method, "status": status, "ms": round(1000 * duration_seconds)}}
        )
        return response

    return middleware
