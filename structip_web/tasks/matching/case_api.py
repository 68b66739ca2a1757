"""Read-only endpoints for a whole matching case."""

from uuid import UUID

from django.http import HttpResponseBase
from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import BaseModel, Field
from rest_framework.decorators import api_view
from rest_framework.request import Request

from structip_web.cases.access import get_case
from structip_web.cases.models import Case
from structip_web.common.api import get_user
from structip_web.interaction.background.api import JOB_RESPONSES, start_job
from structip_web.interaction.background.calls import respond_with_case_json
from structip_web.tasks.matching import jobs
from structip_web.tasks.matching.actions import PairTransform
from structip_web.tasks.matching.hypothesis import PairImage

EXPORT_NAMES = ["summary.csv", "pairs.csv", "transforms.zip", "sections.zip"]


class PairResult(BaseModel):
    id: UUID
    name: str
    status: str
    aligned: bool
    accepted: bool
    kind: str | None
    pair_count: int
    to_check: int
    error: float | None = Field(description="The median leave-one-out error, in fixed coordinates.")
    standard_error: float | None = Field(description="`error` over the square root of `pair_count`. It ranks links.")
    error_um: float | None = Field(description="The same in µm, if the fixed image has square pixels of a known size.")


class SeriesSection(BaseModel):
    name: str
    item: UUID
    side: str = Field(description="The side of `item` that holds the image.")
    image: PairImage
    transform: PairTransform | None = Field(description="To the reference. Null if it cannot be aligned.")
    current: bool = Field(description="False until a worker has corrected `transform` for drift.")


class MatchingResults(BaseModel):
    pairs: list[PairResult]
    series: list[SeriesSection] = Field(description="The reference is first. Empty unless the pairs form a series.")


@extend_schema(responses=MatchingResults)
@api_view(["GET"])
def get_case_results(request: Request, case_id: UUID) -> HttpResponseBase:
    """Return a summary of each pair, and each image's transform to the reference if the pairs form a series."""
    return respond_with_case_json(request, _build_case_results, get_case(get_user(request), case_id))


def _build_case_results(case: Case) -> MatchingResults:
    from structip_web.tasks.matching import case_results
    from structip_web.tasks.matching.series import find_series

    items = case_results.get_pair_items(case)
    series = [
        {
            "name": section.name,
            "item": section.item.pk,
            "side": section.side,
            "image": section.item.evidence[section.side]["image"],
            "transform": section.placement and section.placement.transform.to_json(),
            "current": section.is_current,
        }
        for section in find_series(items)
    ]
    return MatchingResults.model_validate({"pairs": list(map(case_results.summarize_pair, items)), "series": series})


@extend_schema(
    operation_id="cases_landmarks_export",
    parameters=[OpenApiParameter("name", str, "path", enum=EXPORT_NAMES)],
    responses=JOB_RESPONSES,
)
@api_view(["GET"])
def export_case_results(request: Request, case_id: UUID, name: str) -> HttpResponseBase:
    """Export a row for each pair, every pair of points, every transform, or the aligned images of a series."""
    return start_job(request, jobs.export_case_results, get_case(get_user(request), case_id), {"name": name})
