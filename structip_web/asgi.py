"""The ASGI application: Django for HTTP, and Channels for WebSockets."""

import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "structip_web.settings")
django.setup(set_prefix=False)  # models can be imported only after this

from channels.routing import ProtocolTypeRouter, URLRouter
from channels.security.websocket import WebsocketDenier
from channels.sessions import CookieMiddleware
from django.urls import path, re_path

from structip_web.interaction.consumer import AccountConsumer, CaseConsumer
from structip_web.server.handler import ThreadPoolASGIHandler
from structip_web.server.middleware import RequestValidationMiddleware

websocket_urlpatterns = [
    path("ws/cases/<uuid:case_id>/", CaseConsumer.as_asgi()),
    path("ws/me/", AccountConsumer.as_asgi()),
]
router = URLRouter([*websocket_urlpatterns, re_path("", WebsocketDenier.as_asgi())])
application = RequestValidationMiddleware(
    ProtocolTypeRouter({"http": ThreadPoolASGIHandler(), "websocket": CookieMiddleware(router)})
)
