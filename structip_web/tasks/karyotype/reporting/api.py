"""API views for a karyotyping case's result, report texts and exports."""

from uuid import UUID

from django.http import Http404, HttpResponseBase
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import BaseModel, Field
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from structip_web.accounts.models import Role
from structip_web.cases.access import get_case, get_item, require_role
from structip_web.cases.models import Case, Item
from structip_web.common.api import get_user, validate_data
from structip_web.interaction.background.api import JOB_RESPONSES, start_job
from structip_web.interaction.background.calls import respond_with_case_json
from structip_web.interaction.models import Job
from structip_web.karyotype.export.result import CaseResult, compute_result
from structip_web.karyotype.iscn import IscnError, parse_iscn
from structip_web.tasks.karyotype.reporting import changes, downloads
from structip_web.tasks.karyotype.reporting.records import load_case_record


class CaseReport(CaseResult):
    revision: int = Field(description="The report includes the case's events up to this revision.")
    interpretation: str
    items: list[UUID] = Field(description="The id of cell 1, of cell 2, and so on.")


class IscnFault(BaseModel):
    reason: str
    position: int = Field(description="The zero-based index of the character at which the error starts.")


class IscnCheck(BaseModel):
    text: str = Field(description="The normalised string, as it would be saved.")
    fault: IscnFault | None
    disagreements: list[str] = Field(description="The ways in which the string disagrees with the cells.")


class IscnSerializer(serializers.Serializer[None]):
    text = serializers.CharField(max_length=4000, trim_whitespace=False)


class ReportTextSerializer(serializers.Serializer[None]):
    field = serializers.ChoiceField(list(changes.TEXT_FIELD_DESCRIPTIONS))
    text = serializers.CharField(max_length=10000, allow_blank=True, help_text="Empty restores the automatic string.")
    was = serializers.CharField(
        max_length=10000, allow_blank=True, help_text="The expected current text. If it differs, nothing changes."
    )


class CellUseSerializer(serializers.Serializer[None]):
    use = serializers.ChoiceField(Item.Use.choices)
    reason = serializers.CharField(max_length=500, required=False, allow_blank=True, help_text="Required to exclude.")


class CellDetailsSerializer(serializers.Serializer[None]):
    band_resolution = serializers.IntegerField(
        min_value=100, max_value=2000, required=False, allow_null=True, help_text="Null restores the estimate."
    )
    culture = serializers.CharField(max_length=50, required=False, allow_blank=True)
    slide = serializers.CharField(max_length=100, required=False, allow_blank=True)


class KaryogramQuerySerializer(serializers.Serializer[None]):
    partial = serializers.BooleanField(  # type: ignore[assignment]
        source="is_partial", default=False, help_text="Draw only the rearrangements, with their ideograms."
    )


def _build_report(case: Case) -> CaseReport:
    record, items = load_case_record(case)
    result, item_ids = vars(compute_result(record)), [item.pk for item in items]
    return CaseReport(**result, revision=case.revision, interpretation=case.interpretation, items=item_ids)


@extend_schema(responses=CaseReport)
@api_view(["GET"])
def get_report(request: Request, case_id: UUID) -> HttpResponseBase:
    """Return the ISCN string of the case and of each cell, with the chromosome counts."""
    return respond_with_case_json(request, _build_report, get_case(get_user(request), case_id))


@extend_schema(request=ReportTextSerializer, responses=CaseReport)
@api_view(["POST"])
def update_report_text(request: Request, case_id: UUID) -> Response:
    """Set the ISCN string or the interpretation."""
    get_case(get_user(request), case_id, Role.ANNOTATOR)
    changes.set_report_text(get_user(request), case_id, **validate_data(ReportTextSerializer, request.data))
    return Response(_build_report(get_case(get_user(request), case_id)).model_dump(mode="json"))


@extend_schema(request=IscnSerializer, responses=IscnCheck)
@api_view(["POST"])
def check_iscn(request: Request, case_id: UUID) -> Response:
    """Parse an ISCN string and compare it with the cells, without saving it."""
    case = get_case(get_user(request), case_id)
    record, _ = load_case_record(case)
    iscn_text = validate_data(IscnSerializer, request.data)["text"]
    try:
        result = IscnCheck(
            text=parse_iscn(iscn_text).text, fault=None, disagreements=record.find_disagreements(iscn_text)
        )
    except IscnError as error:
        result = IscnCheck(
            text=iscn_text, fault=IscnFault(reason=error.reason, position=error.position), disagreements=[]
        )
    return Response(result.model_dump())


@extend_schema(request=CellUseSerializer, responses={204: None})
@api_view(["POST"])
def set_cell_use(request: Request, item_id: UUID) -> Response:
    """Set whether a cell is karyotyped, analysed, only counted, or excluded."""
    get_item(get_user(request), item_id, Role.ANNOTATOR, load_state=False)
    changes.set_use(get_user(request), item_id, **validate_data(CellUseSerializer, request.data))
    return Response(status=204)


@extend_schema(request=CellDetailsSerializer, responses={204: None})
@api_view(["POST"])
def set_cell_details(request: Request, item_id: UUID) -> Response:
    """Set a cell's band resolution, culture or slide coordinates. Omitted fields keep their values."""
    get_item(get_user(request), item_id, Role.ANNOTATOR, load_state=False)
    changes.set_cell_details(get_user(request), item_id, **validate_data(CellDetailsSerializer, request.data))
    return Response(status=204)


@extend_schema(parameters=[OpenApiParameter("name", str, "path", enum=downloads.EXPORT_NAMES)], responses=JOB_RESPONSES)
@api_view(["GET"])
def export_case(request: Request, case_id: UUID, name: str) -> HttpResponseBase:
    """Export the case as a file. While the case is signed, report.pdf is the stored, signed file."""
    case = get_case(get_user(request), case_id)
    if name not in downloads.EXPORT_NAMES:
        raise Http404(f"A case can be exported as {', '.join(downloads.EXPORT_NAMES)}.")
    is_rendered = name.endswith(".zip") or (name == "report.pdf" and case.status != Case.Status.SIGNED)
    queue = Job.Queue.EXPORT if is_rendered else Job.Queue.INTERACTIVE
    return start_job(request, downloads.build_case_export, case, {"name": name}, queue=queue)


@extend_schema(
    parameters=[OpenApiParameter("extension", str, "path", enum=downloads.KARYOGRAM_FORMATS), KaryogramQuerySerializer],
    responses=JOB_RESPONSES,
)
@api_view(["GET"])
def export_karyogram(request: Request, item_id: UUID, extension: str) -> HttpResponseBase:
    """Export a cell's karyogram."""
    item = get_item(get_user(request), item_id, load_state=False)
    if extension not in downloads.KARYOGRAM_FORMATS:
        raise Http404(f"A karyogram can be exported as {', '.join(downloads.KARYOGRAM_FORMATS)}.")
    arguments = {"file_format": extension, **validate_data(KaryogramQuerySerializer, request.query_params)}
    return start_job(request, downloads.build_karyogram_export, item, arguments, queue=Job.Queue.INTERACTIVE)


@extend_schema(responses=JOB_RESPONSES)
@api_view(["GET"])
def export_training_set(request: Request, clinic_id: int) -> HttpResponseBase:
    """Export the accepted cells of a clinic's latest cases, for `structip train --adapt`. Supervisors only."""
    membership = get_object_or_404(get_user(request).memberships, clinic=clinic_id)
    require_role(membership.role, Role.SUPERVISOR)
    return start_job(request, downloads.build_training_export, membership.clinic, role=Role.SUPERVISOR)
