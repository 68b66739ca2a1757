"""Cases and their items, files, shares, comments and signatures."""

from functools import cached_property
from typing import Any
from uuid import uuid4

from django.conf import settings
from django.db import models
from django.db.models import Q

from structip_web.accounts.models import Clinic, User
from structip_web.cases.fields import StateField
from structip_web.imaging import Source


def get_task_choices() -> list[tuple[str, str]]:
    """Return the registered tasks. Migrations refer to this function, so a new task needs no migration."""
    return [(name, name.capitalize()) for name in settings.TASK_CLASSES]


class Case(models.Model):
    """The unit of workflow: items of one task that are reviewed and signed together."""

    class Status(models.TextChoices):
        IN_PROGRESS = "in_progress"
        DOUBLE_READING = "double_reading", "Being double read"
        SUBMITTED = "submitted"
        RETURNED = "returned"
        SIGNED = "signed"

    class Priority(models.IntegerChoices):
        ROUTINE = 0
        HIGH = 1
        URGENT = 2

    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    clinic = models.ForeignKey(Clinic, models.PROTECT, related_name="cases")
    task = models.CharField(max_length=16, choices=get_task_choices)
    name = models.CharField(max_length=200, help_text="The accession number, or any title.")
    specimen = models.CharField(max_length=200, blank=True)
    indication = models.CharField(max_length=1000, blank=True)
    collected = models.CharField(max_length=10, blank=True, help_text="The specimen's collection date, as YYYY-MM-DD.")
    received = models.CharField(max_length=10, blank=True, help_text="The specimen's receipt date, as YYYY-MM-DD.")
    acquired_in = models.CharField(
        max_length=200, blank=True, help_text="For an acquired study, the constitutional karyotype; else empty."
    )
    iscn = models.CharField(max_length=2000, blank=True, help_text="A person's string, in place of the automatic one.")
    interpretation = models.TextField(max_length=10000, blank=True)
    synthetic = models.BooleanField(default=False)
    status = models.CharField(max_length=16, choices=Status, default=Status.IN_PROGRESS)
    priority = models.PositiveSmallIntegerField(choices=Priority, default=Priority.ROUTINE)
    assignee = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", db_index=False)
    submitter = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", db_index=False)
    return_reason = models.TextField(blank=True, help_text="Why it was returned, until it is submitted again.")
    version = models.PositiveSmallIntegerField(default=1, help_text="Each amendment adds one.")
    amendment = models.TextField(blank=True, help_text="The reason for this version, after the first.")

    # A blind reading is a separate Case row, so that every access check on cases also applies to readings.
    original = models.ForeignKey("self", models.PROTECT, null=True, related_name="readings")
    reader = models.ForeignKey(User, models.PROTECT, null=True, related_name="readings")
    blind = models.BooleanField(default=False, help_text="Of a reading, until both are in.")

    trashed = models.BooleanField(default=False)
    purged = models.BooleanField(default=False, help_text="Only the headers of its events remain.")
    created = models.DateTimeField(auto_now_add=True)
    updated = models.DateTimeField(auto_now_add=True)
    revision = models.PositiveIntegerField(default=0, help_text="The number of the case's latest event.")
    seal = models.CharField(max_length=64, blank=True, help_text="The seal of the case's latest event.")

    class Meta:
        indexes = [  # each worklist view reads a prefix of one of these
            models.Index(fields=["clinic", "-updated"]),
            models.Index(fields=["clinic", "status", "-updated"]),
            models.Index(fields=["clinic", "assignee", "-updated"]),
            models.Index(fields=["clinic", "-priority", "created"], condition=~Q(status="signed"), name="case_queue"),
            models.Index(fields=["clinic", "-updated"], condition=Q(trashed=True, purged=False), name="trashed_cases"),
            models.Index(fields=["original"], condition=Q(blind=True), name="blind_readings"),
        ]

    def __str__(self) -> str:
        return self.name


OPEN_STATUSES = (Case.Status.IN_PROGRESS, Case.Status.RETURNED)
UNSIGNED_STATUSES = set(Case.Status.values) - {Case.Status.SIGNED}
IS_QUEUED = Q(status="waiting") | Q(outdated_by__isnull=False)  # of an item that needs a worker


class Item(models.Model):
    """One input of the case's task, such as a cell or an image pair, with its current state."""

    class Status(models.TextChoices):
        WAITING = "waiting"
        READY = "ready"
        FAILED = "failed"

    class Use(models.TextChoices):
        KARYOTYPED = "karyotyped"
        ANALYSED = "analysed"
        COUNTED = "counted"
        EXCLUDED = "excluded"

    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    case = models.ForeignKey(Case, models.PROTECT, related_name="items")
    name = models.CharField(max_length=255)
    created = models.DateTimeField(auto_now_add=True)
    position = models.PositiveIntegerField(
        default=0, help_text="The case's revision when it was added, which orders items whatever the clock says."
    )
    trashed = models.BooleanField(default=False)
    purged = models.BooleanField(default=False)
    original = models.ForeignKey("self", models.PROTECT, null=True, related_name="readings")
    use = models.CharField(max_length=16, choices=Use, default=Use.KARYOTYPED, help_text="How a cell counts.")
    use_reason = models.CharField(max_length=500, blank=True)
    band_resolution = models.PositiveSmallIntegerField(
        null=True, help_text="Bands per haploid set, if a person gave it."
    )
    culture = models.CharField(max_length=50, blank=True)
    slide = models.CharField(max_length=100, blank=True, help_text="The slide, and the cell's coordinates on it.")

    upload = models.UUIDField(help_text="The client's id for the upload, so that a retry adds nothing.")
    fingerprint = models.CharField(max_length=64, help_text="Equal for the same pixels, whatever the file.")
    options = models.JSONField(default=dict)

    status = models.CharField(max_length=16, choices=Status, default=Status.WAITING)
    problem = models.TextField(blank=True)
    attempts = models.PositiveSmallIntegerField(default=0)
    lease = models.DateTimeField(null=True, help_text="Until when a worker is known to be analysing it.")
    viewed = models.DateTimeField(null=True, help_text="When a user opened it while it was queued.")
    outdated_by = models.PositiveIntegerField(
        null=True, help_text="The number of the event after which a worker must refresh it."
    )

    revision = models.PositiveIntegerField(default=0)
    model = models.CharField(max_length=100, blank=True, help_text="The version of the model that gave the evidence.")
    evidence = StateField(default=dict)
    feedback = StateField(default=dict)
    hypothesis = StateField(default=dict)
    summary = models.JSONField(null=True, help_text="A copy of the hypothesis's summary, for lists.")

    STATE_FIELDS = ("evidence", "feedback", "hypothesis")  # large fields, which list queries defer

    class Meta:
        ordering = ["position", "created"]  # the items of release 0.1.0 have position 0
        indexes = [models.Index(fields=["-status", "created"], condition=IS_QUEUED, name="queued_items")]

    def __str__(self) -> str:
        return self.name

    @cached_property
    def solver_cache(self) -> dict[str, Any]:
        """See `State.solver_cache`. It is not stored."""
        return {}


def _blob_path(file: File, filename: str) -> str:
    """Return a new storage path. Migrations refer to this function by name."""
    return f"{file.item.case_id}/{uuid4().hex}"


class File(models.Model):
    """An uploaded file, stored unchanged, or a picture derived from it for the browser."""

    PICTURE = "picture"

    item = models.ForeignKey(Item, models.PROTECT, related_name="files")
    role = models.CharField(max_length=32)
    name = models.TextField()
    blob = models.FileField(upload_to=_blob_path)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.name

    def read(self) -> Source:
        with self.blob.storage.open(str(self.blob)) as blob_file:
            return Source(self.name, blob_file.read())


class Share(models.Model):
    """A grant that lets another clinic read a case and comment on it."""

    case = models.ForeignKey(Case, models.PROTECT, related_name="shares", db_index=False)
    clinic = models.ForeignKey(Clinic, models.PROTECT, related_name="shares")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["case", "clinic"], name="shared_once")]

    def __str__(self) -> str:
        return f"{self.case}, shared with {self.clinic}"


class Comment(models.Model):
    """A comment on an item or on one of its entities. The field names `thing` and `about` are stored."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    item = models.ForeignKey(Item, models.PROTECT, related_name="comments")
    thing = models.CharField(max_length=64, blank=True, help_text="Empty for a comment on the whole item.")
    about = models.TextField(blank=True, help_text="What the thing was called when the comment was made.")
    author = models.ForeignKey(User, models.PROTECT, related_name="+")
    text = models.TextField(max_length=2000)
    created = models.DateTimeField(auto_now_add=True)
    resolver = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")

    class Meta:
        ordering = ["created"]

    def __str__(self) -> str:
        return self.text


def _report_path(signature: Signature, filename: str) -> str:
    """Return a new storage path. Migrations refer to this function by name."""
    return f"{signature.case_id}/{uuid4().hex}"


class Signature(models.Model):
    """One signed version of a case. Names are copied, so that renaming a user does not change the record."""

    class Meaning(models.TextChoices):
        APPROVED = "approved", "Reviewed and approved"
        REVIEWED = "reviewed", "Reviewed"
        RESPONSIBLE = "responsible", "Takes responsibility"

    case = models.ForeignKey(Case, models.PROTECT, related_name="signatures", db_index=False)
    version = models.PositiveSmallIntegerField()
    amendment = models.TextField(blank=True, help_text="The reason for this version, after the first.")
    revision = models.PositiveIntegerField(help_text="The last event that the signature covers.")
    seal = models.CharField(max_length=64, help_text="The seal of that event.")
    signer = models.ForeignKey(User, models.PROTECT, related_name="+")
    name = models.CharField(max_length=150)
    created = models.DateTimeField()
    meaning = models.CharField(max_length=16, choices=Meaning)
    analysts = models.JSONField(default=list, help_text="Their names.")
    self_signed = models.BooleanField(help_text="The signer is one of the analysts.")
    report = models.FileField(upload_to=_report_path, help_text="What was signed: see workflow/reports.py.")

    class Meta:
        ordering = ["version"]
        constraints = [models.UniqueConstraint(fields=["case", "version"], name="signed_once")]

    def __str__(self) -> str:
        return f"version {self.version} of {self.case}"
