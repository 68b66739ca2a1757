"""Read-only endpoints for a matching item: exports, point mapping, import preparation and snapping."""

from typing import Any, get_args
from uuid import UUID

from django.http import HttpResponse, HttpResponseBase
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import parsers, serializers
from rest_framework.decorators import api_view, parser_classes
from rest_framework.request import Request

from structip_web.cases.access import get_item
from structip_web.cases.models import Item
from structip_web.common.api import BINARY_RESPONSE, build_file_response, get_user, validate_data
from structip_web.errors import ConflictError
from structip_web.imaging import Source
from structip_web.imaging.calibration import MAX_PIXEL_SIZE, MIN_PIXEL_SIZE
from structip_web.imaging.limits import MAX_COORDINATE
from structip_web.interaction.background.api import JOB_RESPONSES, start_job
from structip_web.interaction.models import Job
from structip_web.interaction.protocol import State
from structip_web.tasks.matching import TASK_NAME, jobs
from structip_web.tasks.matching.actions import PairImport, Unit

SIDES = ["moving", "fixed"]


# Serializer class names are OpenAPI component names. "Moment" is a revision, and "Place" is a position on one side.
class MomentSerializer(serializers.Serializer[None]):
    revision = serializers.IntegerField(required=False, help_text="The expected revision. Returns 409 if it is stale.")


class PairsQuerySerializer(MomentSerializer):
    confirmed = serializers.BooleanField(default=False, help_text="Only the pairs that a user confirmed.")


class PlaceSerializer(serializers.Serializer[None]):
    side = serializers.ChoiceField(SIDES)
    x = serializers.FloatField(min_value=-MAX_COORDINATE, max_value=MAX_COORDINATE)
    y = serializers.FloatField(min_value=-MAX_COORDINATE, max_value=MAX_COORDINATE)


class PointFileSerializer(serializers.Serializer[None]):
    file = serializers.FileField()
    unit = serializers.ChoiceField(get_args(Unit), default="auto", help_text="The unit, if the file states none.")


class PointsToMapSerializer(PointFileSerializer):
    side = serializers.ChoiceField(SIDES, help_text="The side that the file lies on.")
    labels = serializers.BooleanField(
        default=None, allow_null=True, help_text="Whether an image is a label mask. By default this is detected."
    )
    pixel_size = serializers.FloatField(
        default=None,
        allow_null=True,
        min_value=MIN_PIXEL_SIZE,
        max_value=MAX_PIXEL_SIZE,
        help_text="In µm. Replaces that of the image on `side`.",
    )


class PointsToReadSerializer(PointFileSerializer):
    role = serializers.ChoiceField([*SIDES, "pairs"], help_text="What the file contains.")


@extend_schema_field(PairImport)  # type: ignore[arg-type]
class ImportField(serializers.DictField):
    pass


class ReadPointsSerializer(serializers.Serializer[None]):
    action = ImportField(help_text="Send this as an action to import the file.")
    notes = serializers.ListField(child=serializers.CharField(), help_text="Messages about units and skipped points.")


@extend_schema(parameters=[PairsQuerySerializer], responses=JOB_RESPONSES)
@api_view(["GET"])
def export_pairs(request: Request, item_id: UUID, point_format: str) -> HttpResponseBase:
    """Export the pairs in a format of `structip match --format`. Without an alignment, `confirmed` is required.

    Points with no partner are omitted.
    """
    item, query = _get_pair(request, item_id), validate_data(PairsQuerySerializer, request.query_params.dict())
    arguments = {"point_format": point_format, **query}
    return start_job(request, jobs.export_pairs, item, arguments, queue=Job.Queue.INTERACTIVE)


@extend_schema(parameters=[MomentSerializer], responses=BINARY_RESPONSE)
@api_view(["GET"])
def export_transform(request: Request, item_id: UUID) -> HttpResponse:
    """Export the transform from moving to fixed as JSON, with its conventions. Returns 409 if not aligned."""
    from structip_web.tasks.matching.exports import build_transform_file

    item, state = _get_item_and_state(request, item_id)
    return _build_download_response(item, build_transform_file(state))


@extend_schema(parameters=[MomentSerializer], responses=JOB_RESPONSES)
@api_view(["GET"])
def export_warped_image(request: Request, item_id: UUID) -> HttpResponseBase:
    """Export the moving image warped onto the fixed image, at its original bit depth. Returns 409 if not aligned."""
    return start_job(request, jobs.export_warped_image, _get_pair(request, item_id), _get_revision_query(request))


@extend_schema(parameters=[MomentSerializer], responses=BINARY_RESPONSE)
@api_view(["GET"])
def export_itk_transform(request: Request, item_id: UUID) -> HttpResponse:
    """Export the transform with which ITK resamples the moving image. Returns 409 if not aligned."""
    from structip_web.tasks.matching.exports import build_itk_transform_file

    item, state = _get_item_and_state(request, item_id)
    return _build_download_response(item, build_itk_transform_file(state))


@extend_schema(parameters=[MomentSerializer], responses=JOB_RESPONSES)
@api_view(["GET"])
def export_displacement_field(request: Request, item_id: UUID) -> HttpResponseBase:
    """Export the ITK transform as a displacement field on the fixed image. Returns 409 if not aligned."""
    return start_job(request, jobs.export_displacement_field, _get_pair(request, item_id), _get_revision_query(request))


@extend_schema(parameters=[MomentSerializer], request=PointsToMapSerializer, responses=JOB_RESPONSES)
@api_view(["POST"])
@parser_classes([parsers.MultiPartParser])
def map_points(request: Request, item_id: UUID) -> HttpResponseBase:
    """Map a table, point file, GeoJSON file, image or mask to the other side. Returns 409 if not aligned.

    The header StructIP-Notes has percent-encoded messages about what was inferred, such as a unit.
    """
    item = _get_pair(request, item_id)
    arguments = validate_data(PointsToMapSerializer, request.data) | _get_revision_query(request)
    upload = arguments.pop("file")
    return start_job(request, jobs.map_file, item, arguments, upload=upload)


@extend_schema(request=PointsToReadSerializer, responses=ReadPointsSerializer)
@api_view(["POST"])
@parser_classes([parsers.MultiPartParser])
def read_points(request: Request, item_id: UUID) -> HttpResponseBase:
    """Parse a point file of any format into an import action, without applying it."""
    item, arguments = _get_pair(request, item_id), validate_data(PointsToReadSerializer, request.data)
    upload = arguments.pop("file")
    return start_job(request, jobs.read_points, item, arguments, queue=Job.Queue.INTERACTIVE, upload=upload)


@extend_schema(parameters=[PlaceSerializer], responses=PlaceSerializer)
@api_view(["GET"])
def snap_point(request: Request, item_id: UUID) -> HttpResponseBase:
    """Find the position on the other side that best matches a position on `side`. Returns 409 if not aligned."""
    item, query = _get_pair(request, item_id), validate_data(PlaceSerializer, request.query_params)
    return start_job(request, jobs.snap_point, item, query, queue=Job.Queue.INTERACTIVE)


def _get_pair(request: Request, item_id: UUID, *, load_state: bool = False) -> Item:
    """Return the item. Raise ConflictError if it is not an analysed pair."""
    item = get_item(get_user(request), item_id, load_state=load_state)
    if item.case.task != TASK_NAME or item.status != Item.Status.READY:
        raise ConflictError(f"{item} is not a pair that has been analysed.")
    return item


def _get_revision_query(request: Request) -> dict[str, Any]:
    return validate_data(MomentSerializer, request.query_params)


def _get_item_and_state(request: Request, item_id: UUID) -> tuple[Item, State]:
    item = _get_pair(request, item_id, load_state=True)
    return item, jobs.get_state_at(item, _get_revision_query(request).get("revision"))


def _build_download_response(item: Item, file: Source) -> HttpResponse:
    return build_file_response(Source(jobs.format_download_name(item, file), file.data))
