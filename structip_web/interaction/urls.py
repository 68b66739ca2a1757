from django.urls import path

from structip_web.interaction import api
from structip_web.interaction.background import api as job_api

urlpatterns = [
    path("api/items/<uuid:item_id>/snapshot/", api.get_snapshot),
    path("api/items/<uuid:item_id>/actions/", api.submit_action),
    path("api/items/<uuid:item_id>/events/", api.list_events),
    path("api/cases/<uuid:case_id>/history/", api.list_history),
    path("api/jobs/", job_api.list_jobs),
    path("api/jobs/<uuid:job_id>/", job_api.JobDetail.as_view(), name="job"),
    path("api/jobs/<uuid:job_id>/result/", job_api.get_job_result, name="job-result"),
]
