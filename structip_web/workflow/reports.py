"""The report that is stored with a signature."""

from structip_web.cases.models import Case, Signature
from structip_web.imaging import Source
from structip_web.interaction.event_kinds import EventKind
from structip_web.interaction.registry import get_task


def render_signed_report(case: Case, signature: Signature) -> bytes:
    """Render the report of `case` as it will read once `signature` is saved."""
    case.status = Case.Status.SIGNED
    return get_task(case.task).render_report(case, signature)


def includes_trashed_item(signature: Signature) -> bool:
    """Return whether an item of the signed version was moved to the trash in a later version."""
    signing_event = signature.case.events.get(kind=EventKind.SIGNED, payload__version=signature.version)
    return signature.case.items.filter(pk__in=signing_event.payload["items"], trashed=True).exists()


def read_signed_report(signature: Signature) -> Source:
    extension = get_task(signature.case.task).report_extension
    with signature.report.open() as file:
        return Source(f"{signature.case.name} version {signature.version}.{extension}", file.read())
