"""Read-only endpoints for a whole collection."""

from typing import Literal
from uuid import UUID

from django.http import HttpResponseBase
from django.urls import path
from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import BaseModel, Field
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from structip_web.cases.access import get_case
from structip_web.common.api import get_user, validate_data
from structip_web.interaction.background.api import JOB_RESPONSES, start_job
from structip_web.tasks.matching.collection import jobs

Shape = list[tuple[float, float] | None]


class SpecimenResult(BaseModel):
    id: UUID
    name: str
    status: Literal["accepted", "provisional", "not aligned"]
    to_check: int
    shape: Shape = Field(description="The landmarks superimposed on `mean`, with null for a missing one.")
    distance: float | None = Field(description="The Procrustes distance from the mean, if it has enough landmarks.")
    outlier: bool
    worst_landmark: int | None = Field(description="The number of the landmark that is furthest from the mean.")


class CollectionResults(BaseModel):
    labels: list[str] = Field(description="Each landmark's name, or an empty string.")
    mean: Shape = Field(description="The mean shape, centred and with a root-mean-square radius of 1.")
    specimens: list[SpecimenResult]
    pending_count: int = Field(description="The number of specimens that a worker has yet to analyse or refresh.")


class CollectionExportSerializer(serializers.Serializer[None]):
    accepted = serializers.BooleanField(default=False, help_text="Omit the specimens that are not accepted.")


@extend_schema(responses=CollectionResults)
@api_view(["GET"])
def get_collection_results(request: Request, case_id: UUID) -> Response:
    """Return the Procrustes superimposition of a collection's specimens, in the order of their upload."""
    from structip_web.tasks.matching.collection.case_results import summarize_collection

    results = CollectionResults.model_validate(summarize_collection(get_case(get_user(request), case_id)))
    return Response(results.model_dump(mode="json"))


@extend_schema(
    operation_id="cases_collection_export",
    parameters=[
        OpenApiParameter("name", str, "path", enum=["landmarks.tps", "landmarks.csv"]),
        CollectionExportSerializer,
    ],
    responses=JOB_RESPONSES,
)
@api_view(["GET"])
def export_collection(request: Request, case_id: UUID, name: str) -> HttpResponseBase:
    """Export the specimens as one tpsDig file, or as a table with a row for each."""
    case = get_case(get_user(request), case_id)
    accepted_only = validate_data(CollectionExportSerializer, request.query_params)["accepted"]
    return start_job(request, jobs.export_collection, case, {"name": name, "accepted_only": accepted_only})


urlpatterns = [
    path("api/cases/<uuid:case_id>/collection/", get_collection_results),
    path("api/cases/<uuid:case_id>/collection/<filename:name>", export_collection),
]
