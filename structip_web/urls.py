"""The root URL configuration."""

from django.conf import settings
from django.urls import include, path, re_path
from django.utils.csp import CSP
from django.views.decorators.csp import csp_override
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

from structip_web.interaction.registry import get_tasks
from structip_web.server import health, pages

allow_inline_styles = csp_override(settings.SECURE_CSP | {"style-src": [CSP.SELF, CSP.UNSAFE_INLINE]})
api_docs = allow_inline_styles(SpectacularSwaggerSplitView.as_view(url_name="schema"))

handler404 = "structip_web.common.api.handle_not_found"
handler500 = "structip_web.common.api.handle_server_error"
urlpatterns = [
    path("healthz", health.check_liveness),
    path("readyz", health.check_readiness),
    path("metrics", health.get_metrics),
    path("api/schema/", SpectacularAPIView.as_view(), name="schema"),
    path("api/docs/", api_docs),
    path("", include("structip_web.accounts.urls")),
    path("", include("structip_web.workflow.api.urls")),
    path("", include("structip_web.interaction.urls")),
    *(path("", include(task.urlconf)) for task in get_tasks() if task.urlconf),
    path("", include("structip_web.review.urls")),
    path("", pages.render_app, name="app"),
    re_path(r"^(?P<route>(cases|review|people)(/.*)?)$", pages.render_app),
]
