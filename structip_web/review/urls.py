from django.urls import path

from structip_web.review.audit import api as audit_api
from structip_web.review.dashboard import api as dashboard_api
from structip_web.review.flags import api as flags_api

urlpatterns = [
    path("api/review/dashboard/", dashboard_api.get_dashboard),
    path("api/review/people/", dashboard_api.list_users),
    path("api/review/pointers/", flags_api.list_flags),
    path("api/review/pointers/<int:pointer_id>/", flags_api.check_flag),
    path("api/review/log/", audit_api.list_entries),
    path("api/review/log.<slug:suffix>", audit_api.export_entries),
]
