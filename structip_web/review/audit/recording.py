"""Writing the audit log."""

from typing import Any

from django.db import transaction
from django.http import HttpRequest
from django.utils import timezone
from rest_framework.throttling import BaseThrottle

from structip_web.accounts.models import Clinic, User
from structip_web.common.row_writes import insert_row
from structip_web.interaction.event_kinds import AuditKind
from structip_web.interaction.models import Event
from structip_web.review.audit import checksums
from structip_web.review.models import Entry, Head

Topic = Entry.Topic
# An account event of any other kind has the topic PEOPLE if it concerns a clinic, and otherwise ACCOUNT.
TOPICS_BY_KIND: dict[str, str] = {AuditKind.SIGN_IN_FAILED: Topic.FAILURE}


def build_event_entry(event: Event, clinic_id: int) -> Entry:
    return Entry(
        clinic_id=clinic_id,
        event_id=event.pk,
        topic=Topic.EDIT if event.revision else Topic.CASE,
        **{name: getattr(event, name) for name in ("actor_id", "case_id", "item_id", "created", "kind")},
    )


def record_event(event: Event) -> None:
    """Save the audit entry of `event`, and add the event to its case's checksum."""
    entry, chain_name = build_event_entry(event, event.case.clinic_id), checksums.get_case_chain_name(event.case_id)
    if event.number == 1:
        Head.objects.create(pk=chain_name)
        _append_to_clinic_chain(entry)
    else:
        insert_row(entry)
    checksums.extend_chain(chain_name, event.seal)


@transaction.atomic
def record_entry(topic: str, kind: str, text: str, request: HttpRequest | None = None, **fields: Any) -> None:
    """Save an entry that has no event. `fields` are further fields of the Entry."""
    address = BaseThrottle().get_ident(request) if request else ""  # type: ignore[arg-type]
    text_fields = {
        "kind": kind,
        "text": _replace_unprintable(text),
        "address": _replace_unprintable(address or "")[:64],
    }
    _append_to_clinic_chain(Entry(topic=topic, created=timezone.now(), **text_fields, **fields))


@transaction.atomic
def record_in_actor_clinics(topic: str, kind: str, text: str, request: HttpRequest | None, actor: User | None) -> None:
    """Save an entry in each clinic of `actor`, or in the instance's chain if there is none."""
    clinic_ids = list(actor.memberships.order_by("clinic_id").values_list("clinic", flat=True)) if actor else []
    for clinic_id in clinic_ids or [None]:  # type: ignore[list-item]
        record_entry(topic, kind, text, request, actor=actor, clinic_id=clinic_id)


def record_account_event(
    kind: str, actor: User | None, clinic: Clinic | None, text: str, request: HttpRequest | None
) -> None:
    """Save an entry for an event that the accounts app sent."""
    topic = TOPICS_BY_KIND.get(kind, Topic.PEOPLE if clinic else Topic.ACCOUNT)
    if clinic:
        record_entry(topic, kind, text, request, actor=actor, clinic=clinic)
    else:
        record_in_actor_clinics(topic, kind, text, request, actor)


def record_view(actor: Any, request: HttpRequest | None = None, **scope_fields: Any) -> None:
    record_entry(Topic.VIEW, AuditKind.VIEWED, "viewed the case", request, actor=actor, **scope_fields)


def _append_to_clinic_chain(entry: Entry) -> None:
    head = checksums.lock_clinic_chain(entry.clinic_id)
    entry.number = head.length + 1
    entry.seal = checksums.compute_entry_hmac(entry)
    entry.save()
    checksums.extend_chain(head.name, entry.seal)


def _replace_unprintable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
