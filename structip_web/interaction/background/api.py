"""Starting a job from a view, and the HTTP API for a job's progress, result and cancellation."""

import asyncio
import re
from collections.abc import AsyncIterator
from typing import IO, Any, cast
from urllib.parse import quote
from uuid import UUID

from channels.db import DatabaseSyncToAsync
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import UploadedFile
from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions, serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from structip_web.accounts.models import Clinic, Role
from structip_web.cases.models import Case, Item
from structip_web.common.api import BINARY_RESPONSE, build_download_headers, get_user, mark_as_export, validate_data
from structip_web.errors import ConflictError
from structip_web.interaction.background import records
from structip_web.interaction.background.definitions import JobFunction
from structip_web.interaction.background.execution import execute_job
from structip_web.interaction.background.runner import runner
from structip_web.interaction.models import UNFINISHED_JOB_STATUSES, Job
from structip_web.interaction.scheduling import compute_lease_expiry

MAX_JOBS_PER_USER = 100  # waiting, running, or with a file that has not been deleted
MAX_NOTES_LENGTH = 300  # proxies limit the size of response headers
CHUNK_BYTES = 1 << 20


class JobSerializer(serializers.ModelSerializer[Job]):
    id = serializers.UUIDField(source="key", read_only=True)

    class Meta:
        model = Job
        fields = ["id", "path", "status", "progress", "file_size", "notes"]
        read_only_fields = fields


class ResultQuerySerializer(serializers.Serializer[None]):
    delete = serializers.BooleanField(default=False, help_text="Delete the job once its result has been sent.")


JOB_RESPONSES: dict[Any, Any] = {**BINARY_RESPONSE, 202: JobSerializer}


class PendingResponse(Response):
    """The 202 response for an unfinished job. The server's handler waits, and replaces it with the job's result.

    If `is_owner` is true, the job is deleted when the request that receives its result ends, or disconnects.
    """

    def __init__(self, request: Request, job: Job, *, is_owner: bool) -> None:
        super().__init__(JobSerializer(job).data, 202, headers={"Location": reverse("job", args=[job.key])})
        self.job_id, self.is_owner, self.result_path = job.pk, is_owner, reverse("job-result", args=[job.key])
        preferences = request.headers.get("Prefer", "").lower()  # RFC 7240
        wait_match = re.search(r"\bwait=([0-9]{1,6})\b", preferences)
        self.timeout_seconds = (int(wait_match[1]) if wait_match else 0) if "respond-async" in preferences else None


def start_job(
    request: Request,
    function: JobFunction,
    subject: Item | Case | Clinic,
    arguments: dict[str, Any] | None = None,
    *,
    queue: Job.Queue = Job.Queue.EXPORT,
    role: Role = Role.GUEST,
    upload: UploadedFile[bytes] | None = None,
    key: UUID | None = None,
) -> HttpResponseBase:
    """Queue `function`, and return the response that a view should return.

    The user must have `role` for `subject` when the job runs and when its result is sent. `arguments` must be JSON.
    The function receives `upload` as a `Source` of that name. A job with a `key` outlives its request, and a request
    with the same `key` receives the same job.
    """
    jobs = get_user(request).jobs.all()
    if key:
        records.delete_jobs(jobs.filter(key=key, status=Job.Status.FAILED))
        if job := jobs.filter(key=key).first():
            if job.path != request.path_info:
                raise ConflictError(f"The id {key} was already used for another job.")
            return _build_job_response(request, job, is_owner=False)
    if jobs.filter(Q(status__in=UNFINISHED_JOB_STATUSES) | Q(file_size__isnull=False)).count() >= MAX_JOBS_PER_USER:
        raise exceptions.Throttled(detail=f"You have {MAX_JOBS_PER_USER} jobs. Wait for one, or delete one.")

    job = Job(user=get_user(request), path=request.path_info, role=role, queue=queue, function=function.import_path)
    job.key, job.arguments, job.upload_name = key or job.key, arguments or {}, None if upload is None else upload.name
    job.item = subject if isinstance(subject, Item) else None
    job.case = job.item.case if job.item else subject if isinstance(subject, Case) else None
    job.clinic_id = job.case.clinic_id if job.case else cast("int", subject.pk)
    if upload is not None:
        records.save_blob(job.upload_blob_name, cast("IO[bytes]", upload))
    if is_inline := not hasattr(request, "scope"):  # only an ASGI handler can wait without a thread
        job.status, job.lease = Job.Status.RUNNING, compute_lease_expiry()
    try:
        with transaction.atomic():
            job.save()
    except IntegrityError:  # a concurrent request has the same key
        return _build_job_response(request, jobs.get(key=job.key), is_owner=False)
    if is_inline:
        execute_job(job.pk)
        job.refresh_from_db()
    else:
        runner.wake()
    return _build_job_response(request, job, is_owner=not key)


def _build_job_response(request: Request, job: Job, *, is_owner: bool) -> HttpResponseBase:
    """Return the result or error of `job`, or a PendingResponse. If `is_owner` is true, delete a finished job."""
    records.get_subject(get_user(request), job, load_state=False)
    if job.status in UNFINISHED_JOB_STATUSES:
        return PendingResponse(request, job, is_owner=is_owner)
    jobs_to_delete = Job.objects.filter(pk=job.pk) if is_owner else Job.objects.none()
    response: HttpResponseBase
    if job.file_size is None:
        response = Response(job.response_body, job.response_status)
    else:
        headers = build_download_headers(job.file_name)
        if job.notes:
            headers["StructIP-Notes"] = quote(job.notes[:MAX_NOTES_LENGTH])
        if job.file_size > CHUNK_BYTES and hasattr(request, "scope"):
            headers["Content-Length"] = str(job.file_size)
            response = StreamingHttpResponse(_stream_blob(job.result_blob_name, jobs_to_delete), headers=headers)
        else:
            with default_storage.open(job.result_blob_name) as blob:
                response = HttpResponse(blob.read(), headers=headers)
        mark_as_export(response, job.path)
    if not response.streaming:
        records.delete_jobs(jobs_to_delete)
    return response


async def _stream_blob(name: str, jobs_to_delete: QuerySet[Job]) -> AsyncIterator[bytes]:
    """Yield the blob `name` in chunks. Django would buffer a synchronous iterator."""
    try:
        with await asyncio.to_thread(default_storage.open, name) as blob:
            while chunk := await asyncio.to_thread(blob.read, CHUNK_BYTES):
                yield chunk
    finally:
        await delete_jobs_async(jobs_to_delete)


async def delete_jobs_async(jobs: QuerySet[Job]) -> None:
    await asyncio.shield(DatabaseSyncToAsync(records.delete_jobs, thread_sensitive=False)(jobs))


@extend_schema(operation_id="jobs_list", responses=JobSerializer(many=True))
@api_view(["GET"])
def list_jobs(request: Request) -> Response:
    """List your jobs that are waiting or running, oldest first."""
    return Response(JobSerializer(get_user(request).jobs.filter(status__in=UNFINISHED_JOB_STATUSES), many=True).data)


class JobDetail(APIView):
    @extend_schema(responses=JobSerializer)
    def get(self, request: Request, job_id: UUID) -> Response:
        """Return the status and progress of one of your jobs."""
        job = get_object_or_404(get_user(request).jobs, key=job_id)
        records.get_subject(get_user(request), job, load_state=False)
        return Response(JobSerializer(job).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, job_id: UUID) -> Response:
        """Cancel a job, or delete the result of a finished one. Returns 409 if it has already changed the case."""
        jobs = Job.objects.filter(pk=get_object_or_404(get_user(request).jobs, key=job_id).pk)
        if jobs.filter(committed=False, status__in=UNFINISHED_JOB_STATUSES).exists():
            records.fail_jobs(jobs.filter(committed=False), 409, records.CANCELLED_MESSAGE)
        else:
            records.delete_jobs(jobs.filter(committed=False))
        if jobs.filter(committed=True).exists():
            raise ConflictError("It is too late to cancel that: the change has been made.")
        return Response(status=204)


@extend_schema(parameters=[ResultQuerySerializer], responses=JOB_RESPONSES)
@api_view(["GET"])
def get_job_result(request: Request, job_id: UUID) -> HttpResponseBase:
    """Wait for a job, and return what its route would have returned: a file, JSON or an error."""
    is_owner = validate_data(ResultQuerySerializer, request.query_params.dict())["delete"]
    return _build_job_response(request, get_object_or_404(get_user(request).jobs, key=job_id), is_owner=is_owner)
