"""The life cycle of a job's row and blobs."""

from collections.abc import Collection
from datetime import timedelta
from functools import partial
from typing import IO, Any

from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.dispatch import receiver
from django.http import Http404
from django.utils import timezone

from structip_web.accounts.models import Clinic, Role, User
from structip_web.cases.access import get_case, get_item, require_role
from structip_web.cases.models import Case, Item
from structip_web.cases.storage import ORPHAN_RETENTION, delete_blobs
from structip_web.common.models import PendingDeletion
from structip_web.interaction.event_kinds import EventKind
from structip_web.interaction.event_log import event_appended
from structip_web.interaction.models import UNFINISHED_JOB_STATUSES, Event, Job
from structip_web.interaction.scheduling import build_valid_lease_filter

JOB_RETENTION = timedelta(hours=1)  # from its start, unless it is still waiting or running
CANCELLED_MESSAGE = "It was cancelled."


def get_subject(user: User, job: Job, *, load_state: bool) -> Item | Case | Clinic:
    """Return the item, case or clinic of `job`. Raise Http404 or PermissionDenied if `user` has lost access to it."""
    role = Role(job.role)
    if job.item_id:
        return get_item(user, job.item_id, role, load_state=load_state)
    if job.case_id:
        return get_case(user, job.case_id, role)
    if not (membership := user.memberships.filter(clinic=job.clinic_id).first()):
        raise Http404("You are not a member of that clinic.")
    require_role(membership.role, role)
    return membership.clinic


def save_blob(name: str, content: IO[bytes]) -> None:
    """Store `content` as the blob `name`, which is deleted after ORPHAN_RETENTION even if this process is killed."""
    PendingDeletion.objects.create(name=name, due=timezone.now() + ORPHAN_RETENTION)
    if (saved_name := default_storage.save(name, File(content))) != name:  # a concurrent retry has stored it
        default_storage.delete(saved_name)


def delete_job_blobs(jobs: list[Job]) -> None:
    """Delete the blobs of `jobs` after the commit. If that fails, a worker deletes them."""
    names = [name for job in jobs for name in (job.upload_blob_name, job.result_blob_name)]
    deletions = PendingDeletion.objects.filter(name__in=names)
    if deletions.exists():
        deletions.update(due=None)
        transaction.on_commit(partial(_run_blob_deletions, list(deletions)))


def _run_blob_deletions(deletions: list[PendingDeletion]) -> None:
    PendingDeletion.objects.filter(pk__in=delete_blobs(deletions)).delete()


def delete_jobs(jobs: QuerySet[Job]) -> None:
    """Delete `jobs` and their blobs. The process of one that is running is killed."""
    if deleted_jobs := list(jobs.only("key", "user", "case")):
        with transaction.atomic():
            Job.objects.filter(pk__in=[job.pk for job in deleted_jobs]).delete()
            delete_job_blobs(deleted_jobs)


def fail_jobs(jobs: QuerySet[Job], status: int, message: str, *, kill: bool = True) -> None:
    """Replace the arguments and result of `jobs` with an error. If `kill` is true, their processes are killed."""
    if not jobs.exists():  # on SQLite, a transaction waits for the write lock
        return
    with transaction.atomic():
        failed_jobs = list(jobs.select_for_update().only("key", "user", "case"))
        Job.objects.filter(pk__in=[job.pk for job in failed_jobs]).update(
            status=Job.Status.FAILED,
            lease=None if kill else F("lease"),  # a runner kills the process of a job that has no lease
            response_status=status,
            response_body={"detail": message},
            arguments={},
            upload_name=None,
            file_name="",
            file_size=None,
            notes="",
        )
        delete_job_blobs(failed_jobs)


def clean_up_jobs(own_job_ids: Collection[int] = ()) -> None:
    """Fail the jobs whose server has stopped, and delete those that finished and are older than JOB_RETENTION.

    The caller is running `own_job_ids`, so they are kept even if a slow database made their leases expire.
    """
    interrupted_jobs = Job.objects.filter(~build_valid_lease_filter(), status=Job.Status.RUNNING)
    fail_jobs(
        interrupted_jobs.exclude(pk__in=own_job_ids), 503, "The server stopped while it was working on this. Try again."
    )
    now = timezone.now()
    expired_jobs = Job.objects.exclude(created__range=(now - JOB_RETENTION, now + JOB_RETENTION))
    delete_jobs(expired_jobs.exclude(status__in=UNFINISHED_JOB_STATUSES))


@receiver(event_appended)
def discard_removed_content(event: Event, case: Case, **_: Any) -> None:
    """Fail the jobs that may have read what `event` moves to the trash or purges."""
    if event.kind in (EventKind.TRASHED, EventKind.PURGED):
        is_affected = Q(case=case, item=None) | Q(item=event.item_id) if event.item_id else Q(case=case)
        jobs = Job.objects.filter(is_affected | Q(case=None, clinic=case.clinic_id))
        if event.kind == EventKind.TRASHED:
            jobs = jobs.filter(committed=False)  # the response to a change that was applied must say so
            if event.item_id:  # an upload reads no other item
                jobs = jobs.exclude(queue__in=[Job.Queue.UPLOAD, Job.Queue.SMALL_UPLOAD])
        fail_jobs(jobs, 409, "Something that it includes was moved to the trash or purged. Try again.")
