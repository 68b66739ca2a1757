"""Runs one job in the calling thread, and stores its result."""

import logging
from contextvars import ContextVar, copy_context
from tempfile import TemporaryFile
from time import monotonic
from typing import Any

from django.conf import settings
from django.core.files.storage import default_storage
from django.db.models import QuerySet
from django.dispatch import receiver
from django.utils.module_loading import import_string
from pydantic_core import to_jsonable_python

from structip_web.cases.stored_source import StoredSource
from structip_web.common.api import describe_server_error, handle_exception
from structip_web.common.models import PendingDeletion
from structip_web.errors import ConflictError
from structip_web.interaction.background.definitions import Download, JobFunction, progress_callback
from structip_web.interaction.background.records import (
    CANCELLED_MESSAGE,
    delete_job_blobs,
    fail_jobs,
    get_subject,
    save_blob,
)
from structip_web.interaction.event_log import event_appended
from structip_web.interaction.models import Job

logger = logging.getLogger(__name__)
PROGRESS_INTERVAL_SECONDS = 0.5
_current_job: ContextVar[QuerySet[Job] | None] = ContextVar("current_job", default=None)


class ProgressWriter:
    """Writes increases in progress to `job_query`, at most once every PROGRESS_INTERVAL_SECONDS."""

    def __init__(self, job_query: QuerySet[Job]) -> None:
        self.job_query, self.fraction, self.next_write_time = job_query, 0.0, 0.0

    def __call__(self, fraction: float) -> None:
        if fraction > self.fraction and monotonic() >= self.next_write_time:
            self.fraction, self.next_write_time = fraction, monotonic() + PROGRESS_INTERVAL_SECONDS
            self.job_query.update(progress=round(min(fraction, 1), 3))


@receiver(event_appended)
def prevent_cancellation(**_: Any) -> None:
    """Roll back a change by a job that was cancelled. Otherwise, prevent the job from being cancelled."""
    job_query = _current_job.get()
    if job_query is not None and not job_query.update(committed=True):
        raise ConflictError(CANCELLED_MESSAGE)


def execute_job(job_id: int) -> None:
    """Run the job with the primary key `job_id`, unless its status is no longer RUNNING."""
    job_query = Job.objects.filter(pk=job_id, status=Job.Status.RUNNING)
    if not (job := job_query.select_related("user").first()):
        return
    try:
        fields = _save_result(job, job_query)
    except Exception as error:
        fail_jobs(job_query, *describe_error(error, job.function), kill=False)
    else:
        if job_query.update(status=Job.Status.SUCCEEDED, response_status=200, progress=1, arguments={}, **fields):
            return
    delete_job_blobs([job])  # a purge or cancellation may have preceded the saving of the result


def describe_error(error: Exception, function_name: str) -> tuple[int, str]:
    """Return the status and message that a view would give for `error`, and log it if it is unexpected."""
    if response := handle_exception(error, {}):
        return response.status_code, str(response.data["detail"])
    logger.error("The job function %s failed", function_name, exc_info=error)
    return describe_server_error(error)


def _save_result(job: Job, job_query: QuerySet[Job]) -> dict[str, Any]:
    """Call the function of `job`, store any file that it returns, and return the row's new field values."""

    def call_with_context() -> dict[str, Any]:
        _current_job.set(job_query)
        progress_callback.set(ProgressWriter(job_query))
        result = _call_function(job)
        if not isinstance(result, Download):
            if job.upload_name is not None:  # a job with a key is retained, but its upload may take gigabytes
                default_storage.delete(job.upload_blob_name)
                PendingDeletion.objects.filter(name=job.upload_blob_name).delete()
            return {"response_body": to_jsonable_python(result)}
        with TemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR) as output:
            result.write(output)
            size = output.seek(0, 2)
            output.seek(0)
            save_blob(job.result_blob_name, output)
        return {"file_name": result.name, "file_size": size, "notes": " ".join(result.notes)}

    return copy_context().run(call_with_context)


def _call_function(job: Job) -> Any:
    function = import_string(job.function) if job.function.startswith("structip_web.") else None
    if not isinstance(function, JobFunction):
        raise TypeError(f"function must name a JobFunction, got {job.function!r}.")
    subject, arguments = get_subject(job.user, job, load_state=True), dict(job.arguments)
    if job.upload_name is not None:
        arguments["upload"] = StoredSource(job.upload_name, job.upload_blob_name)
    return function.run(job.user, subject, **arguments)
