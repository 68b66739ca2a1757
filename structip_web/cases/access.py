"""Access rules for cases. Every view, socket and write is authorised here."""

from functools import lru_cache
from uuid import UUID

from allauth.mfa.models import Authenticator
from django.core.exceptions import PermissionDenied
from django.db import models
from django.db.models import Exists, F, FilteredRelation, OuterRef, Q, QuerySet, Value, When
from django.db.models.functions import Coalesce
from django.http import Http404

from structip_web.accounts.models import Role, User
from structip_web.cases.models import Case, Item, Share
from structip_web.common.compiled_queries import CompiledGet

SUPERVISOR_ROLES = (Role.SUPERVISOR, Role.ADMINISTRATOR)
EDITOR_ROLES = (Role.ANNOTATOR, *SUPERVISOR_ROLES)
CASE_NOT_FOUND_MESSAGE = "There is no such case in your clinics."  # identical for a missing and a hidden case


def get_visible_cases(user: User) -> QuerySet[Case]:
    """Return the cases that `user` may read, each annotated with the user's `role` in it.

    The role is the user's role in the case's clinic. It is guest in a case that is shared with one of the user's
    clinics, and in another user's blind reading. Guests see neither readings nor trashed cases. Until both readings are
    submitted, a reader sees only their own reading, and of the other users only supervisors see either one.
    """
    return _build_visibility_query(user.pk).all()


@lru_cache(maxsize=1024)
def _build_visibility_query(user_id: int) -> QuerySet[Case]:
    """Return the unevaluated queryset, which is cached because building it is slower than running it.

    Callers must clone it, so that no rows are cached.
    """
    membership = FilteredRelation("clinic__memberships", condition=Q(clinic__memberships__user=user_id))
    is_member, is_reader = Q(membership__role__isnull=False), Q(reader=user_id)
    # Sign-in enforces the TOTP policy of the user's clinics, but not that of a clinic that shares a case.
    meets_totp_policy = Q(case__clinic__totp_required=False) | Exists(
        Authenticator.objects.filter(user=user_id, type="totp")
    )
    is_shared = Exists(Share.objects.filter(meets_totp_policy, case=OuterRef("pk"), clinic__memberships__user=user_id))
    has_access = Q(membership__role__in=EDITOR_ROLES) | (is_member | is_shared) & Q(trashed=False, reader=None)
    originals_being_read = Case.objects.filter(is_reader, blind=True, trashed=False).values("original")
    is_supervised = Q(membership__role__in=SUPERVISOR_ROLES, trashed=False)
    role = models.Case(
        When(is_member & (Q(reader=None) | is_reader), then=F("membership__role")), default=Value(Role.GUEST)
    )
    return (
        Case.objects.alias(membership=membership, root_id=Coalesce("original", "pk"))
        .filter(
            has_access,
            is_reader | ~Q(root_id__in=originals_being_read) & (Q(blind=False) | is_supervised),
            purged=False,
        )
        .annotate(role=role)
    )


@CompiledGet
def _get_visible_case(user_id: int, case_id: UUID) -> QuerySet[Case]:
    return _build_visibility_query(user_id).filter(pk=case_id)


@CompiledGet
def _get_item_with_state(item_id: UUID) -> QuerySet[Item]:
    return Item.objects.filter(pk=item_id, purged=False).order_by()


@CompiledGet
def _get_item_without_state(item_id: UUID) -> QuerySet[Item]:
    return Item.objects.filter(pk=item_id, purged=False).order_by().defer(*Item.STATE_FIELDS)


def get_hidden_cases(user: User) -> QuerySet[Case]:
    """Return the cases that blind reading hides from `user`, for queries that select cases by clinic."""
    blind_readings = Case.objects.filter(blind=True)
    is_blinded = Q(pk__in=blind_readings.values("pk")) | Q(pk__in=blind_readings.values("original"))
    return Case.objects.filter(is_blinded, ~Exists(get_visible_cases(user).filter(pk=OuterRef("pk"))), purged=False)


def require_role(role: str | None, required_role: Role) -> None:
    """Raise PermissionDenied unless `role` includes `required_role`."""
    if role is None or not Role(role).is_at_least(required_role):
        raise PermissionDenied(f"This needs the role of {required_role.label.lower()} in the clinic.")


def get_case(user: User, case_id: UUID | str, required_role: Role = Role.GUEST) -> Case:
    """Return the case, annotated with the `role` of `user`.

    Raise Http404 if it is missing or hidden from `user`, and PermissionDenied if the user lacks `required_role`.
    """
    if not (case := _get_visible_case(user.pk, UUID(str(case_id)))):
        raise Http404(CASE_NOT_FOUND_MESSAGE)
    require_role(case.role, required_role)  # type: ignore[attr-defined]
    return case


def can_view_trash(case: Case) -> bool:
    """Return whether the user's role in `case` shows trashed items.

    A wrong upload may be another patient's image, so guests and other clinics lose access to it.
    """
    return case.role != Role.GUEST  # type: ignore[attr-defined]


def get_item(user: User, item_id: UUID | str, required_role: Role = Role.GUEST, *, load_state: bool = True) -> Item:
    """Return the item, authorised as in `get_case`. If `load_state` is false, defer the large state fields."""
    if not (item := (_get_item_with_state if load_state else _get_item_without_state)(UUID(str(item_id)))):
        raise Http404(CASE_NOT_FOUND_MESSAGE)
    item.case = get_case(user, item.case_id, required_role)
    if item.trashed and not can_view_trash(item.case):
        raise Http404("That item is in the trash.")
    return item
