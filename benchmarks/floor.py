"""The floor for latency.py: a bare Django view that inserts one row and broadcasts. Usage: floor.py PORT URL"""

import sys
from typing import Any

import environ
import uvicorn
from asgiref.sync import async_to_sync
from channels.generic.websocket import AsyncWebsocketConsumer
from channels.layers import get_channel_layer
from channels.routing import ProtocolTypeRouter
from django.conf import settings
from django.core.asgi import get_asgi_application
from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.urls import path


def insert_and_broadcast(request: HttpRequest) -> HttpResponse:
    with connection.cursor() as cursor:
        cursor.execute("INSERT INTO log VALUES (%s)", [request.body.decode()])
    async_to_sync(get_channel_layer().group_send)("all", {"type": "send_row", "text": request.body.decode()})
    return HttpResponse()


class Viewer(AsyncWebsocketConsumer):
    groups = ["all"]

    async def send_row(self, message: dict[str, Any]) -> None:
        await self.send(message["text"])


urlpatterns = [path("", insert_and_broadcast)]

if __name__ == "__main__":
    port, url = sys.argv[1:]
    options = {"init_command": "PRAGMA journal_mode=WAL"} if url.startswith("sqlite") else {"pool": True}
    settings.configure(
        ROOT_URLCONF=__name__,
        DATABASES={"default": {**environ.Env.db_url_config(url), "OPTIONS": options}},
        CHANNEL_LAYERS={"default": {"BACKEND": "channels.layers.InMemoryChannelLayer"}},
    )
    application = ProtocolTypeRouter({"http": get_asgi_application(), "websocket": Viewer.as_asgi()})
    with connection.cursor() as setup:  # this connection stays open, which spares each request a checkpoint
        setup.execute("CREATE TABLE log (line text)")
    uvicorn.run(application, port=int(port), lifespan="off", log_level="warning")
