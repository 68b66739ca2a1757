"""These tests fail if Django changes the internals of its ASGI handler that the project overrides."""

import threading

from django.core.signals import request_started

from structip_web.server.handler import ThreadPoolASGIHandler
from tests.server.asgi_client import get_asgi_status


def test_request_runs_on_thread_pool(monkeypatch):
    handler = ThreadPoolASGIHandler()
    get_response, thread_names = handler.get_response, []

    def record_thread(request):
        thread_names.append(threading.current_thread().name)
        return get_response(request)

    monkeypatch.setattr(handler, "get_response", record_thread)
    assert get_asgi_status(handler, "GET", "/healthz") == 200
    assert [name.rpartition("_")[0] for name in thread_names] == ["request"]


def test_request_started_has_no_receiver_that_would_start_a_thread():
    ThreadPoolASGIHandler()
    assert not request_started.has_listeners()
