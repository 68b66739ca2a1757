from django.urls import include, path, register_converter
from django.urls.converters import StringConverter

from structip_web.workflow.api import cases, comments, files, readings, transitions


class FileNameConverter(StringConverter):
    regex = r"[\w.-]+"


register_converter(FileNameConverter, "filename")

case_routes = [
    path("triage/", transitions.triage_case),
    path("choices/", transitions.get_choices),
    path("submit/", transitions.submit_case),
    path("recall/", transitions.recall_submission),
    path("return/", transitions.return_case),
    path("sign/", transitions.sign_case),
    path("amend/", transitions.amend_case),
    path("versions/<int:version>/report/", transitions.download_signed_report),
    path("shares/", transitions.share_case),
    path("shares/<int:clinic_id>/", transitions.withdraw_share),
    path("trash/", transitions.trash_case),
    path("restore/", transitions.restore_case),
    path("purge/", transitions.purge_case),
    path("readings/", readings.start_double_reading),
    path("readings/cancel/", readings.cancel_double_reading),
    path("readings/conclusions/", readings.list_conclusions),
    path("readings/settle/", readings.settle_conclusion),
    path("readings/comparison/", readings.get_comparison),
]
item_routes = [
    path("comments/", comments.list_or_add_comments),
    path("comments/<uuid:comment_id>/", comments.set_resolution),
    path("trash/", transitions.trash_item),
    path("restore/", transitions.restore_item),
    path("purge/", transitions.purge_item),
    path("settle/", readings.resolve_discrepancy),
    path("adopt/", readings.adopt_reading),
]
urlpatterns = [
    path("api/cases/", cases.CaseList.as_view()),
    path("api/cases/<uuid:case_id>/", cases.CaseDetail.as_view()),
    path("api/cases/<uuid:case_id>/items/", files.upload_files, name="upload"),
    path("api/items/<uuid:item_id>/pictures/<filename:name>", files.get_picture),
    path("api/cases/next/", transitions.claim_next_case),
    path("api/cases/assignees/", transitions.list_assignees),
    path("api/cases/<uuid:case_id>/", include(case_routes)),
    path("api/items/<uuid:item_id>/", include(item_routes)),
]
