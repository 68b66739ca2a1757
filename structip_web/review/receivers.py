"""Signal receivers, so that the lower layers need not import this app. Each runs in the sender's transaction."""

from typing import Any

from django.dispatch import receiver
from django.http import HttpRequest

from structip_web.accounts.models import Clinic, User
from structip_web.accounts.signals import audit_event_signal
from structip_web.cases.models import Case, Item
from structip_web.interaction.event_log import event_appended
from structip_web.interaction.models import Event
from structip_web.review.audit import recording
from structip_web.review.dashboard import rollups
from structip_web.review.flags import rules
from structip_web.review.models import Effort, Pointer
from structip_web.workflow.signals import purging


@receiver(event_appended)
def handle_case_event(event: Event, **_: Any) -> None:
    recording.record_event(event)
    rules.create_review_flags(event)
    rollups.update_rollups(event)


@receiver(audit_event_signal)
def handle_account_event(
    kind: str, actor: User | None, clinic: Clinic | None, text: str, request: HttpRequest | None, **_: Any
) -> None:
    recording.record_account_event(kind, actor, clinic, text, request)


@receiver(purging)
def delete_derived_rows(case: Case, item: Item | None, **_: Any) -> None:
    """Delete the flags and item metrics of a purged case or item. The rollups identify no case, so they stay."""
    items = [item] if item else case.items.all()
    Effort.objects.filter(item__in=items).delete()
    Pointer.objects.filter(case=case, **({"event__item": item} if item else {})).delete()
