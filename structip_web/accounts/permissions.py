"""Permissions to change clinics and accounts. An `actor` of None is the `structip user` command, which has all."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404

from structip_web.accounts.models import Clinic, Membership, Role, User
from structip_web.errors import ConflictError


@contextmanager
def account_lock() -> Iterator[None]:
    """Open a transaction that holds the global lock on account changes: the row lock of the first clinic.

    These changes are rare, so one lock is enough. It stops two administrators from removing each other concurrently.
    """
    with transaction.atomic():
        Clinic.objects.select_for_update(no_key=True).order_by("pk").first()
        yield


def is_instance_admin(actor: User | None) -> bool:
    return actor is None or User.objects.filter(pk=actor.pk, is_superuser=True, is_active=True).exists()


def get_admin_memberships() -> QuerySet[Membership]:
    """Return the administrator memberships of active users."""
    return Membership.objects.filter(role=Role.ADMINISTRATOR, user__is_active=True)


def get_administered_clinics(actor: User | None) -> QuerySet[Clinic]:
    if is_instance_admin(actor):
        return Clinic.objects.all()
    return Clinic.objects.filter(pk__in=get_admin_memberships().filter(user=actor).values("clinic"))


def get_administered_clinic(actor: User | None, clinic_id: int) -> Clinic:
    """Return the clinic `clinic_id` if `actor` administers it.

    Raise PermissionDenied for its other members, and Http404 for non-members, so as not to reveal that it exists.
    """
    if clinic := get_administered_clinics(actor).filter(pk=clinic_id).first():
        return clinic
    if Clinic.objects.filter(pk=clinic_id, memberships__user=actor).exists():
        raise PermissionDenied("This needs the role of administrator in the clinic.")
    raise Http404("There is no such clinic among yours.")


def get_managed_users(actor: User | None) -> QuerySet[User]:
    """Return the users whom `actor` may deactivate or issue a password reset for.

    A reset lets its issuer take over the account, so this excludes users with access to anything that `actor` does not
    administer.
    """
    other_users = User.objects.exclude(pk=actor.pk) if actor else User.objects.all()
    if is_instance_admin(actor):
        return other_users
    clinics = get_administered_clinics(actor)
    memberships_inside, memberships_outside = (
        Membership.objects.filter(clinic__in=clinics),
        Membership.objects.exclude(clinic__in=clinics),
    )
    return other_users.filter(pk__in=memberships_inside.values("user"), is_superuser=False).exclude(
        pk__in=memberships_outside.values("user")
    )


def get_managed_user(actor: User | None, user_id: int) -> User:
    """Return the user `user_id` if `actor` manages them.

    Raise PermissionDenied if the two share a clinic, and Http404 otherwise.
    """
    if user := get_managed_users(actor).filter(pk=user_id).first():
        return user
    if User.objects.filter(pk=user_id, memberships__clinic__memberships__user=actor).exists():
        raise PermissionDenied("This needs someone else who administers every clinic that this person belongs to.")
    raise Http404("There is no such person in your clinics.")


def check_not_last_admin(membership: Membership) -> None:
    """Raise ConflictError if `membership` is that of its clinic's last active administrator."""
    if list(get_admin_memberships().filter(clinic=membership.clinic_id)[:2]) == [membership]:
        raise ConflictError(
            f"{membership.user} is the last administrator of {membership.clinic}. Appoint another first."
        )
