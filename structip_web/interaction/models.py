"""The tables of the event log and of the jobs."""

from uuid import uuid4

from django.db import models

from structip_web.accounts.models import Clinic, Role, User
from structip_web.cases.fields import StateField
from structip_web.cases.models import Case, Item
from structip_web.cases.storage import JOB_DIRECTORY


class Event(models.Model):
    """One entry of a case's append-only log. Only `event_log.EventLog` writes these."""

    case = models.ForeignKey(Case, models.PROTECT, related_name="events", db_index=False)
    number = models.PositiveIntegerField(help_text="Counts the case's events from 1.")
    item = models.ForeignKey(Item, models.PROTECT, null=True, related_name="events", db_index=False)
    revision = models.PositiveIntegerField(null=True, help_text="The item's revision, if this changed its hypothesis.")
    actor = models.ForeignKey(User, models.PROTECT, null=True, related_name="events", help_text="Null for the machine.")
    created = models.DateTimeField()
    kind = models.CharField(max_length=32)
    action_id = models.UUIDField(null=True, unique=True)
    model = models.CharField(max_length=100, blank=True)

    text = models.TextField(help_text='What happened, to follow the name of who did it: "moved an 8 to 10".')
    payload = models.JSONField(default=dict, help_text="What was asked for.")
    edits = models.JSONField(default=dict, help_text="The feedback before and after, for each thing edited.")
    changes = models.JSONField(default=list, help_text="The answers that changed, and whether the solver did it.")
    patch = models.JSONField(default=dict, help_text="What the hypothesis became, as a JSON merge patch (RFC 7386).")

    digest = models.CharField(max_length=64)
    seal = models.CharField(max_length=64)

    CONTENT_FIELDS = ("text", "payload", "edits", "changes", "patch")  # covered by `digest`; erased by a purge

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["case", "number"], name="events_in_case_order"),
            models.UniqueConstraint(fields=["item", "revision"], name="events_in_item_order"),
        ]

    def __str__(self) -> str:
        return f"event {self.number} of case {self.case_id}"


class Job(models.Model):
    """The slow part of a request, and its result. See `background/`. Backups omit these rows."""

    class Queue(models.TextChoices):
        INTERACTIVE = "interactive"  # seconds at most, so it does not wait behind an export
        EXPORT = "export"
        UPLOAD = "upload"
        SMALL_UPLOAD = "small_upload"  # so that one cell does not wait behind a slide

    class Status(models.TextChoices):
        WAITING = "waiting"
        RUNNING = "running"
        SUCCEEDED = "succeeded"
        FAILED = "failed"

    key = models.UUIDField(default=uuid4, help_text="The id in the API. The primary key gives the order of arrival.")
    user = models.ForeignKey(User, models.CASCADE, related_name="jobs", db_index=False)
    clinic = models.ForeignKey(Clinic, models.CASCADE, related_name="+")
    case = models.ForeignKey(Case, models.CASCADE, null=True, related_name="+")
    item = models.ForeignKey(Item, models.CASCADE, null=True, related_name="+")
    role = models.CharField(max_length=16, choices=Role, help_text="The role that running and downloading require.")
    path = models.TextField(help_text="The route that started it.")
    created = models.DateTimeField(auto_now_add=True)

    queue = models.CharField(max_length=16, choices=Queue)
    function = models.CharField(max_length=200)
    arguments = models.JSONField(default=dict)
    upload_name = models.TextField(null=True)  # noqa: DJ001

    status = models.CharField(max_length=16, choices=Status, default=Status.WAITING)
    lease = models.DateTimeField(null=True)
    progress = models.FloatField(null=True, help_text="From 0 to 1, or null if it is unknown.")
    committed = models.BooleanField(default=False, help_text="It has changed a case, so it cannot be cancelled.")

    response_status = models.PositiveSmallIntegerField(null=True)
    response_body = StateField(default=dict, help_text="The result or the error, unless the result is a file.")
    file_name = models.TextField(blank=True)
    file_size = models.BigIntegerField(null=True, help_text="In bytes, or null if the result is not a file.")
    notes = models.TextField(blank=True, help_text="Messages about what was inferred, such as a unit.")

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["user", "key"], name="job_started_once")]

    def __str__(self) -> str:
        return f"job {self.key}"

    @property
    def upload_blob_name(self) -> str:
        """In the case's directory, so that a purge finds it even if a crash preceded the saving of this row."""
        return f"{self.case_id or JOB_DIRECTORY}/{self.user_id}-{self.key.hex}.upload"

    @property
    def result_blob_name(self) -> str:
        return f"{JOB_DIRECTORY}/{self.user_id}-{self.key.hex}.result"


UNFINISHED_JOB_STATUSES = (Job.Status.WAITING, Job.Status.RUNNING)
