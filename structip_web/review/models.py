"""The audit log and the tables derived from events.

Migrations and backups name the tables of Head, Pointer, Effort and Tally, so these classes keep their names.
"""

from django.db import models
from django.db.models import DO_NOTHING, PROTECT, Q

from structip_web.accounts.models import Clinic, User
from structip_web.cases.models import Case, Item, get_task_choices
from structip_web.interaction.models import Event


class Entry(models.Model):
    """An audit log entry: either a case's event, or an occurrence outside any case's log, such as a sign-in.

    Its foreign keys have no database constraint, so that it outlives a deleted row as evidence of it, and so that
    recording a view never waits for a case's lock.
    """

    class Topic(models.TextChoices):
        EDIT = "edit"
        CASE = "case"
        VIEW = "view"
        EXPORT = "export"
        ACCOUNT = "account"
        FAILURE = "failure"
        PEOPLE = "people"

    clinic = models.ForeignKey(Clinic, DO_NOTHING, null=True, related_name="+", db_index=False, db_constraint=False)
    actor = models.ForeignKey(User, DO_NOTHING, null=True, related_name="+", db_index=False, db_constraint=False)
    case = models.ForeignKey(Case, DO_NOTHING, null=True, related_name="+", db_index=False, db_constraint=False)
    item = models.ForeignKey(Item, DO_NOTHING, null=True, related_name="+", db_index=False, db_constraint=False)
    event = models.OneToOneField(Event, DO_NOTHING, null=True, related_name="entry", db_constraint=False)
    created = models.DateTimeField()
    topic = models.CharField(max_length=8, choices=Topic)
    kind = models.CharField(max_length=32)
    text = models.TextField(blank=True, help_text="Empty for an event. Never a case's text, which a purge must erase.")
    address = models.CharField(max_length=64, blank=True)
    number = models.PositiveIntegerField(null=True, help_text="Its place in the clinic's trail, if it is sealed there.")
    seal = models.CharField(max_length=64, blank=True)

    class Meta:
        indexes = [  # each audit log view reads a prefix of one of these
            models.Index(fields=["clinic", "created"]),
            models.Index(fields=["clinic", "actor", "created"]),
            models.Index(fields=["clinic", "topic", "created"]),
            models.Index(fields=["case", "clinic", "created"]),
        ]

    def __str__(self) -> str:
        return self.event.text if self.event else self.text


class Head(models.Model):
    """The length and keyed checksum of a case's or a clinic's chain. See `audit.checksums`."""

    name = models.CharField(max_length=64, primary_key=True)
    length = models.PositiveIntegerField(default=0)
    checksum = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return self.name


class Pointer(models.Model):
    """A review flag: an event that a supervisor should check."""

    class Kind(models.TextChoices):
        OVERRIDE = "override"
        UNSEEN = "unseen"
        QUICK = "quick"
        ISCN = "iscn"

    event = models.ForeignKey(Event, PROTECT, related_name="pointers")
    clinic = models.ForeignKey(Clinic, PROTECT, related_name="+", db_index=False)
    case = models.ForeignKey(Case, PROTECT, related_name="+")
    actor = models.ForeignKey(User, PROTECT, related_name="+", db_index=False)
    created = models.DateTimeField()
    kind = models.CharField(max_length=8, choices=Kind)
    text = models.TextField(help_text="To follow the actor's name.")
    thing = models.CharField(max_length=64, blank=True, help_text="What to select in the replay.")
    undone = models.BooleanField(default=False)
    checker = models.ForeignKey(User, PROTECT, null=True, related_name="+", db_index=False)

    class Meta:
        indexes = [
            models.Index(fields=["clinic", "created"]),
            models.Index(fields=["clinic", "created"], condition=Q(checker=None), name="unchecked_pointers"),
            models.Index(fields=["clinic", "kind", "created"]),
            models.Index(fields=["clinic", "actor", "created"]),
        ]

    def __str__(self) -> str:
        return self.text


class Effort(models.Model):
    """The metrics that an accepted item added to the rollups, stored so that later work can replace them."""

    item = models.OneToOneField(Item, PROTECT, primary_key=True, related_name="effort")
    revision = models.PositiveIntegerField(default=0)
    day = models.DateField(help_text="When it last became accepted.")
    counts = models.JSONField(default=list, help_text="Pairs of a person's id, or null for everyone, and counts.")

    def __str__(self) -> str:
        return f"effort on {self.item}"


class Tally(models.Model):
    """A metrics rollup for one period. The dashboard reads only these, so its cost does not grow with the log."""

    class Granularity(models.TextChoices):
        DAY = "day"
        WEEK = "week"
        MONTH = "month"

    clinic = models.ForeignKey(Clinic, PROTECT, related_name="+", db_index=False)
    task = models.CharField(max_length=16, choices=get_task_choices)
    person = models.ForeignKey(User, PROTECT, null=True, related_name="+", db_index=False, help_text="Null: everyone.")
    grain = models.CharField(max_length=8, choices=Granularity)
    start = models.DateField()

    items = models.IntegerField(default=0)
    corrections = models.IntegerField(default=0)
    saved = models.IntegerField(default=0)
    seconds = models.BigIntegerField(default=0)
    returned = models.IntegerField(default=0)
    signed = models.IntegerField(default=0)
    finished = models.IntegerField(default=0, help_text="Cases signed for the first time.")
    turnaround = models.BigIntegerField(default=0, help_text="Their seconds from creation to signature.")
    details = models.JSONField(default=dict, help_text="Confused classes and the error curves, as further counts.")

    SUM_FIELDS = ("items", "corrections", "saved", "seconds", "returned", "signed", "finished", "turnaround")

    class Meta:
        indexes = [
            models.Index(fields=["clinic", "grain", "start"]),
            models.Index(fields=["clinic", "grain", "person", "start"]),
        ]

    def __str__(self) -> str:
        return f"the {self.grain} from {self.start}"
