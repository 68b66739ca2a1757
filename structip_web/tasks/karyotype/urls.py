from django.urls import path

from structip_web.tasks.karyotype import rearrangement_api
from structip_web.tasks.karyotype.reporting import api

urlpatterns = [
    path("api/rearrangement/", rearrangement_api.preview_rearrangement),
    path("api/cases/<uuid:case_id>/rearrangements/", rearrangement_api.list_rearrangements),
    path("api/cases/<uuid:case_id>/report/", api.get_report),
    path("api/cases/<uuid:case_id>/report/text/", api.update_report_text),
    path("api/cases/<uuid:case_id>/report/check/", api.check_iscn),
    path("api/cases/<uuid:case_id>/exports/<filename:name>", api.export_case),
    path("api/items/<uuid:item_id>/use/", api.set_cell_use),
    path("api/items/<uuid:item_id>/details/", api.set_cell_details),
    path("api/items/<uuid:item_id>/karyogram.<slug:extension>", api.export_karyogram),
    path("api/clinics/<int:clinic_id>/training.zip", api.export_training_set),
]
