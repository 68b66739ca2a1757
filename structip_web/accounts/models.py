"""Users, clinics, memberships, and the secrets behind links and API tokens."""

import secrets
from datetime import datetime
from hashlib import sha256
from typing import Any, Self

from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone
from django.utils.crypto import salted_hmac


class User(AbstractUser):
    """An account. A superuser is an administrator of the instance, who creates clinics and manages all users."""

    name = models.CharField(max_length=150, blank=True)
    epoch = models.PositiveIntegerField(default=0, help_text="Raising it ends every session.")
    lacks_totp: bool  # annotation on an authenticated user: a clinic requires TOTP, and it is not set up
    session_expires_at: datetime  # set only on the user of a socket: when the idle timeout expires

    def __str__(self) -> str:
        return self.name or self.username

    def _get_session_auth_hash(self, secret: str | None = None) -> str:
        """Override Django's hash to include `epoch`, so that incrementing it invalidates every session."""
        return salted_hmac("structip.session", f"{self.epoch} {self.password}", secret, algorithm="sha256").hexdigest()

    @property
    def has_totp(self) -> bool:
        return self.authenticator_set.filter(type="totp").exists()  # type: ignore[attr-defined]


class Clinic(models.Model):
    name = models.CharField(max_length=150, unique=True)
    self_signing = models.BooleanField(default=False, help_text="A supervisor may sign out a case that they analysed.")
    totp_required = models.BooleanField(default=False, help_text="Everyone must use an authenticator app.")

    def __str__(self) -> str:
        return self.name


class Role(models.TextChoices):
    """Roles in ascending order. Each has all the permissions of those before it."""

    GUEST = "guest"
    ANNOTATOR = "annotator"
    SUPERVISOR = "supervisor"
    ADMINISTRATOR = "administrator"

    def is_at_least(self, other: Role) -> bool:
        """Return whether this role has all the permissions of `other`."""
        roles = list(Role)
        return roles.index(self) >= roles.index(other)


class Membership(models.Model):
    user = models.ForeignKey(User, models.PROTECT, related_name="memberships")
    clinic = models.ForeignKey(Clinic, models.PROTECT, related_name="memberships")
    role = models.CharField(max_length=16, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "clinic"], name="one_role_in_a_clinic")]

    def __str__(self) -> str:
        return f"{self.user}, {self.role} of {self.clinic}"


class Secret(models.Model):
    """A random string that is shown once. Only its digest is stored, so a database copy reveals no credential."""

    PREFIX = ""
    digest = models.CharField(max_length=64, unique=True)
    created = models.DateTimeField(auto_now_add=True)
    expires = models.DateTimeField()
    secret: str  # set only on the instance that `issue` returns

    class Meta:
        abstract = True

    @classmethod
    def issue(cls, **fields: Any) -> Self:
        """Create a row with `fields` and a new random secret, whose plain text is in its `secret` attribute."""
        secret = cls.PREFIX + secrets.token_urlsafe(32)
        instance = cls._default_manager.create(digest=sha256(secret.encode()).hexdigest(), **fields)
        instance.secret = secret
        return instance

    @classmethod
    def filter_unexpired(cls) -> models.QuerySet[Self]:
        return cls._default_manager.filter(expires__gt=timezone.now())

    @classmethod
    def filter_by_secret(cls, secret: str) -> models.QuerySet[Self]:
        """Return a queryset of the unexpired row, if any, whose digest is that of `secret`."""
        return cls.filter_unexpired().filter(digest=sha256(secret.encode()).hexdigest())


class Invitation(Secret):
    clinic = models.ForeignKey(Clinic, models.PROTECT, related_name="invitations")
    role = models.CharField(max_length=16, choices=Role)
    note = models.CharField(max_length=150, blank=True, help_text="Whom it is for.")
    inviter = models.ForeignKey(User, models.PROTECT, null=True, related_name="invitations")

    def __str__(self) -> str:
        return f"{self.note or 'someone'} as {self.role}"


class Token(Secret):
    PREFIX = "structip_"  # so that secret scanners can detect a token
    user = models.ForeignKey(User, models.PROTECT, related_name="tokens")
    name = models.CharField(max_length=150)
    last_used = models.DateField(null=True)

    def __str__(self) -> str:
        return self.name


class Reset(Secret):
    """A password reset link."""

    user = models.ForeignKey(User, models.PROTECT, related_name="resets")
    issuer = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    removes_totp = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"a new password for {self.user}"
