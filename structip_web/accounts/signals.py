"""The signal that reports account events to the audit log."""

from allauth.core import context
from django.dispatch import Signal

from structip_web.accounts.models import Clinic, User

audit_event_signal = Signal()


def send_audit_event(kind: str, actor: User | None, text: str, clinic: Clinic | None = None) -> None:
    """Send an account event to the audit log.

    The log shows `text` after the name of `actor`. If `clinic` is None, the event concerns the account of `actor`.
    `kind` is stored and hashed.
    """
    if actor is None and context.request is None:
        text = f"A command on the server {text}"
    audit_event_signal.send(User, kind=kind, actor=actor, clinic=clinic, text=text, request=context.request)
