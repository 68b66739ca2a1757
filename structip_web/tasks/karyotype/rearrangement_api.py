"""API views that describe one rearrangement, and those of a case."""

from dataclasses import asdict
from uuid import UUID

from django.http import HttpResponseBase
from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import BaseModel, Field, RootModel
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from structip_web.accounts.models import User
from structip_web.cases.access import get_case
from structip_web.cases.models import Case
from structip_web.common.api import get_user
from structip_web.interaction.background.api import start_job
from structip_web.interaction.background.calls import respond_with_case_json
from structip_web.interaction.background.definitions import JobFunction
from structip_web.interaction.models import Job
from structip_web.karyotype.hypothesis import CellSegment
from structip_web.karyotype.iscn import IscnError
from structip_web.karyotype.rearrangements import parse_rearrangement
from structip_web.tasks.karyotype.pooling import CaseRearrangement, pool_rearrangements
from structip_web.tasks.karyotype.reporting.api import IscnFault
from structip_web.tasks.karyotype.reporting.records import get_cell_items

MAX_CELLS_IN_CALL = 24  # pooling takes about 10 ms for each cell, and a longer call would delay tiles


class RearrangementProduct(BaseModel):
    name: str
    label: str = Field(description='The class under which it is displayed; "mar" if its origin is unknown.')
    segments: list[CellSegment] = Field(description="From the p tip to the q tip.")


class RearrangementPreview(BaseModel):
    iscn: str = Field(description="The normalised text, as it would be recorded.")
    products: list[RearrangementProduct]


class RearrangementFault(IscnFault):
    detail: str


class CaseRearrangements(RootModel[list[CaseRearrangement]]):
    pass


@extend_schema(
    parameters=[OpenApiParameter("iscn", str, required=True)],
    responses={200: RearrangementPreview, 400: RearrangementFault},
)
@api_view(["GET"])
def preview_rearrangement(request: Request) -> Response:
    """Parse one rearrangement, and return the segments of its products."""
    try:
        rearrangement = parse_rearrangement(request.query_params.get("iscn", ""))
    except IscnError as error:
        return Response({"detail": str(error), "reason": error.reason, "position": error.position}, 400)
    return Response(RearrangementPreview(**asdict(rearrangement)).model_dump())


@extend_schema(responses=CaseRearrangements)
@api_view(["GET"])
def list_rearrangements(request: Request, case_id: UUID) -> HttpResponseBase:
    """List the rearrangements recorded or suggested in a case, each with its status in every included cell."""
    case = get_case(get_user(request), case_id)
    if get_cell_items(case).count() > MAX_CELLS_IN_CALL:
        return start_job(request, pool_case, case, queue=Job.Queue.INTERACTIVE)
    return respond_with_case_json(request, pool_rearrangements, case)


@JobFunction
def pool_case(_: User, case: Case) -> list[CaseRearrangement]:
    return pool_rearrangements(case)
