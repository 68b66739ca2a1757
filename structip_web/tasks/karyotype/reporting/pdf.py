"""A case's PDF report, as a draft or for signing."""

from collections.abc import Sequence
from datetime import date

from structip_web.cases.models import Case, Signature
from structip_web.karyotype.export.report import ReportVersion, render_report
from structip_web.tasks.karyotype.reporting.records import load_export_record

DATE_FORMAT = "%d %B %Y"
TIME_FORMAT = f"{DATE_FORMAT}, %H:%M UTC"


def render_case_report(case: Case, signatures: Sequence[Signature]) -> bytes:
    """Render the PDF. It is a draft unless the last of `signatures` is for the case's current version."""
    versions = [_build_version(signature) for signature in signatures]
    if not versions or versions[-1].number != case.version:
        versions.append(ReportVersion(case.version, case.amendment))
    details = {"Clinic": case.clinic.name, "Specimen": case.specimen, "Indication": case.indication}
    for name, text in (("Collected", case.collected), ("Received", case.received)):
        details[name] = text and f"{date.fromisoformat(text):{DATE_FORMAT}}"
    details["Opened"] = f"{case.created:{TIME_FORMAT}}"
    if case.original_id:
        details["Blind reading by"] = str(case.reader)
    return render_report(load_export_record(case), case.name, details, case.interpretation, versions)


def _build_version(signature: Signature) -> ReportVersion:
    return ReportVersion(
        number=signature.version,
        amendment=signature.amendment,
        signer=signature.name,
        meaning=signature.get_meaning_display(),
        time=f"{signature.created:{TIME_FORMAT}}",
        analysts=signature.analysts,
        self_signed=signature.self_signed,
        log_reference=(
            f"Bound to event {signature.revision} of the case's log, whose seal begins {signature.seal[:16]}."
        ),
    )
