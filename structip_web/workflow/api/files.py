"""HTTP API for uploads and pictures."""

from mimetypes import guess_file_type
from typing import Any
from uuid import UUID, uuid4, uuid5

from django.core.files.uploadedfile import UploadedFile
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.utils.http import content_disposition_header
from drf_spectacular.utils import extend_schema
from rest_framework import parsers, serializers
from rest_framework.decorators import api_view, parser_classes
from rest_framework.request import Request

from structip_web.accounts.models import Role, User
from structip_web.cases.access import get_case, get_item
from structip_web.cases.models import Case, File, Item
from structip_web.common.api import BINARY_RESPONSE, get_user, validate_data
from structip_web.errors import InputError
from structip_web.imaging import Source
from structip_web.imaging.lazy_sources import CompositeSource, Extent, StreamSource
from structip_web.imaging.limits import MEGABYTE
from structip_web.interaction.actions import get_state
from structip_web.interaction.background.api import start_job
from structip_web.interaction.background.calls import respond_from_process
from structip_web.interaction.background.definitions import JobFunction
from structip_web.interaction.merge_patch import Json
from structip_web.interaction.models import Job
from structip_web.interaction.protocol import Uploads
from structip_web.interaction.registry import get_task, get_tasks
from structip_web.workflow.api.serializers import ItemSerializer
from structip_web.workflow.cases import UploadResult, add_items, count_upload_bytes, validate_upload

MAX_SMALL_UPLOAD_BYTES = 20 * MEGABYTE


class UploadSerializer(serializers.Serializer[None]):
    id = serializers.UUIDField(required=False, help_text="Made by the client. Sending it again adds nothing.")
    options = serializers.JSONField(required=False, help_text='For example {"banding": "Q"}.')


class UploadFilesSerializer(UploadSerializer):
    # A role needs a declaration only for a help text or for several files.
    cell = serializers.ListField(
        child=serializers.FileField(), required=False, help_text="Spreads, zips, or the cut-outs of one cell."
    )
    specimen = serializers.ListField(child=serializers.FileField(), required=False, help_text="A collection's images.")
    landmarks = serializers.ListField(
        child=serializers.FileField(), required=False, help_text="tpsDig files with landmarks of those images."
    )
    pairs = serializers.FileField(required=False, help_text="Known pairs, with the two images or alone.")

    def get_fields(self) -> dict[str, serializers.Field[Any, Any, Any, Any]]:
        """Return the upload's fields, with one for each role of each task. Only the OpenAPI schema uses them."""
        declared_fields = super().get_fields()
        roles = [role for task in get_tasks() for role in task.roles]
        return {
            name: declared_fields.get(name, serializers.FileField(required=False)) for name in ("id", "options", *roles)
        }


class ReceiptSerializer(serializers.Serializer[UploadResult]):
    items = ItemSerializer(many=True)
    problems = serializers.ListField(child=serializers.CharField(), help_text="One for each file that was not used.")


@extend_schema(request=UploadFilesSerializer, responses=ReceiptSerializer)
@api_view(["POST"])
@parser_classes([parsers.MultiPartParser])
def upload_files(request: Request, case_id: UUID) -> HttpResponseBase:
    """Add items to a case, and queue their analysis. The case's task determines which file fields are allowed."""
    user = get_user(request)
    case, body = get_case(user, case_id, Role.ANNOTATOR), validate_data(UploadSerializer, request.POST)
    uploads = {role: [StreamSource(file.name or "", file) for file in files] for role, files in request.FILES.lists()}
    if not uploads:
        raise InputError("The upload holds no file.")
    options = validate_upload(case, uploads, body.get("options"))
    return _start_upload_job(request, case, uploads, options, body.get("id"))


def _start_upload_job(
    request: Request, case: Case, uploads: Uploads, options: Json, upload_id: UUID | None
) -> HttpResponseBase:
    """Pass the files to a job as one blob. With an `upload_id`, a retry receives the result of the same job."""
    files = [(role, file) for role, role_files in uploads.items() for file in role_files]
    arguments = {
        "members": [(role, file.name, file.size) for role, file in files],
        "options": options,
        "upload_id": str(upload_id or uuid4()),
    }
    key = upload_id and uuid5(upload_id, repr((case.pk, arguments)))  # a client may use one id for several uploads
    with CompositeSource("files", [Extent(file, 0, file.size) for _, file in files]).open() as stream:
        return start_job(
            request,
            add_uploaded_items,
            case,
            arguments,
            queue=Job.Queue.UPLOAD if count_upload_bytes(uploads) > MAX_SMALL_UPLOAD_BYTES else Job.Queue.SMALL_UPLOAD,
            role=Role.ANNOTATOR,
            upload=UploadedFile(stream, "files"),
            key=key,
        )


@JobFunction
def add_uploaded_items(
    user: User, case: Case, upload: Source, members: list[tuple[str, str, int]], options: Json, upload_id: str
) -> Json:
    """Add the files that are concatenated in `upload`. Each of `members` is (role, name, size)."""
    uploads: dict[str, list[Source]] = {}
    start = 0
    for role, name, size in members:
        uploads.setdefault(role, []).append(CompositeSource(name, [Extent(upload, start, size)]))
        start += size
    return ReceiptSerializer(add_items(user, case, uploads, options, UUID(upload_id))).data


@extend_schema(responses=BINARY_RESPONSE)
@api_view(["GET"])
def get_picture(request: Request, item_id: UUID, name: str) -> HttpResponseBase:
    """Return a picture that the item's hypothesis refers to."""
    item = get_item(get_user(request), item_id, load_state=False)
    # A picture is displayed, not downloaded, so it is audited as a view and not as an export.
    headers = {
        "Content-Type": guess_file_type(name)[0] or "application/octet-stream",
        "Content-Disposition": content_disposition_header(False, name) or "",
        "Cache-Control": "private, max-age=3600",  # the response varies by cookie, so signing out invalidates it
    }
    if file := item.files.filter(role=File.PICTURE, name=name).first():
        return HttpResponse(file.read().data, headers=headers)
    return respond_from_process(request, item.case.clinic_id, headers, _render_picture, item.case.task, item_id, name)


def _render_picture(task_name: str, item_id: UUID, name: str) -> bytes:
    item = get_object_or_404(Item, pk=item_id, purged=False)
    if picture := get_task(task_name).render_picture(get_state(item), name):
        return picture.data
    raise Http404("The item has no picture of that name.")
