"""Status transitions: submitting, recalling, returning, signing and amending a case."""

from hashlib import sha256
from uuid import UUID

from django.db.models import Q
from django.utils import timezone

from structip_web.accounts.models import Role, User
from structip_web.cases.access import get_case
from structip_web.cases.models import Case, Item, Signature
from structip_web.cases.storage import store_report
from structip_web.errors import ConflictError
from structip_web.interaction.event_kinds import ADJUDICATION_KINDS, UNDO_KINDS, EventKind
from structip_web.interaction.event_log import case_transaction
from structip_web.interaction.models import Event
from structip_web.interaction.registry import get_task
from structip_web.workflow import reports
from structip_web.workflow.double_reading import adjudication, conclusions, readings
from structip_web.workflow.helpers import require_original_case, update_fields
from structip_web.workflow.worklist import NEEDS_ADJUDICATION

Status = Case.Status


def get_analysts(case: Case) -> list[User]:
    """Return the readers of `case`, and the users who changed a result or submitted it other than to adjudicate."""
    analysis_kinds = [*get_task(case.task).analysis_event_kinds, EventKind.SUBMITTED]
    analyst_ids = case.events.filter(Q(revision__isnull=False) | Q(kind__in=analysis_kinds)).values("actor")
    adjudicator_ids = case.events.filter(kind__in=ADJUDICATION_KINDS).values("actor")
    # A supervisor who only compared two readings goes on to accept and submit the result.
    is_adjudication_step = Q(kind__in=[*ADJUDICATION_KINDS, EventKind.ACCEPT, *UNDO_KINDS, EventKind.SUBMITTED])
    if reader_ids := list(readings.get_readings(case).values_list("reader", flat=True)):
        analyst_ids = analyst_ids.exclude(is_adjudication_step, actor__in=adjudicator_ids)
    return list(User.objects.filter(Q(pk__in=analyst_ids) | Q(pk__in=reader_ids)).order_by("pk"))


def _check_complete(case: Case) -> None:
    """Raise ConflictError unless every included result is accepted and any adjudication is complete."""
    items = list(case.items.filter(trashed=False).defer(*Item.STATE_FIELDS))
    if waiting_items := [item for item in items if item.status == Item.Status.WAITING or item.outdated_by]:
        raise ConflictError(f"{waiting_items[0]} is still being analysed.")
    included_items = [item for item in items if item.summary and item.use != Item.Use.EXCLUDED]
    if not included_items:
        raise ConflictError("The case holds no result yet.")
    if provisional_names := [item.name for item in included_items if item.summary and not item.summary["accepted"]]:
        suffix = f" and {len(provisional_names) - 3} more" if len(provisional_names) > 3 else ""
        raise ConflictError(f"Accept each result first. Still provisional: {', '.join(provisional_names[:3])}{suffix}.")
    if not Case.objects.filter(NEEDS_ADJUDICATION, pk=case.pk).exists():
        return
    differences = [each for comparison in adjudication.compare_readings(case) for each in comparison.differences]
    differences += conclusions.compare_conclusions(case)
    if unsettled_count := sum(not difference.settled for difference in differences):
        raise ConflictError(
            f"A supervisor must first settle the double reading's differences ({unsettled_count} left)."
        )


def submit_case(user: User, case_id: UUID) -> None:
    """Submit the case for review. If it is the second of two blind readings, unblind both."""
    with readings.unblind_on_exit(user, case_id), case_transaction(user, case_id) as log:
        case = log.case
        _check_complete(case)
        update_fields(case, status=Status.SUBMITTED, submitter=user, return_reason="", assignee=case.assignee or user)
        log.append(
            EventKind.SUBMITTED, "handed in the reading" if case.original_id else "submitted the case for review"
        )


def recall_submission(user: User, case_id: UUID) -> None:
    """Reopen a case that `user` submitted."""
    with case_transaction(user, case_id, statuses=[Status.SUBMITTED]) as log:
        if log.case.submitter != user:
            raise ConflictError(f"Only {log.case.submitter}, who submitted it, can take it back.")
        if log.case.original_id and not log.case.blind:
            raise ConflictError("Both readings are in, so neither can change.")
        update_fields(log.case, status=Status.IN_PROGRESS)
        log.append(EventKind.RECALLED, "took back the submission")


def return_case(user: User, case_id: UUID, reason: str) -> None:
    with case_transaction(user, case_id, Role.SUPERVISOR, statuses=[Status.SUBMITTED]) as log:
        require_original_case(log.case)
        update_fields(log.case, status=Status.RETURNED, return_reason=reason)
        log.append(EventKind.RETURNED, f"returned the case: {reason}", {"reason": reason})


def _build_signature(user: User, case: Case, meaning: str) -> Signature:
    analysts = get_analysts(case)
    if user in analysts and not case.clinic.self_signing:
        raise ConflictError("You worked on this case, so another supervisor must sign it.")
    return Signature(
        case=case,
        version=case.version,
        amendment=case.amendment,
        revision=case.revision,
        seal=case.seal,
        signer=user,
        name=str(user),
        created=timezone.now(),
        meaning=meaning,
        analysts=[str(analyst) for analyst in analysts],
        self_signed=user in analysts,
    )


def check_unchanged(case: Case, revision: int) -> None:
    """Raise ConflictError unless `case` is at `revision`, the one that the signer reviewed."""
    require_original_case(case)
    if case.revision != revision:
        latest_event = Event.objects.get(case=case, number=case.revision)
        raise ConflictError(
            f"The case has changed: {latest_event.actor or 'StructIP'} {latest_event.text}. Look again, then sign."
        )


def sign_case(user: User, case_id: UUID, revision: int, meaning: str = Signature.Meaning.APPROVED) -> Signature:
    """Sign the case at `revision`, and store its report. The caller must have checked the user's credentials."""
    # The report is rendered between two transactions, and the second checks that the revision is unchanged.
    with case_transaction(user, case_id, Role.SUPERVISOR, statuses=[Status.SUBMITTED]) as log:
        check_unchanged(log.case, revision)
        signature = _build_signature(user, log.case, meaning)
    report = reports.render_signed_report(get_case(user, case_id), signature)
    with (
        store_report(signature, report),
        case_transaction(user, case_id, Role.SUPERVISOR, statuses=[Status.SUBMITTED]) as log,
    ):
        check_unchanged(log.case, revision)
        signature.save()
        update_fields(log.case, status=Status.SIGNED)
        item_revisions = log.case.items.filter(trashed=False).values_list("pk", "revision")
        payload = {name: getattr(signature, name) for name in ("version", "revision", "seal", "name", "self_signed")}
        payload |= {
            "meaning": str(meaning),
            "items": {str(item_id): item_revision for item_id, item_revision in item_revisions},
            "report_sha256": sha256(report).hexdigest(),
        }
        log.append(
            EventKind.SIGNED, f"signed version {signature.version}: {signature.get_meaning_display().lower()}", payload
        )
    return signature


def amend_case(user: User, case_id: UUID, reason: str) -> None:
    """Open the next version of a signed case. The signed version and its report are retained."""
    with case_transaction(user, case_id, Role.SUPERVISOR, statuses=[Status.SIGNED]) as log:
        version = log.case.version + 1
        update_fields(log.case, status=Status.IN_PROGRESS, version=version, amendment=reason)
        log.append(EventKind.AMENDED, f"opened version {version}: {reason}", {"reason": reason, "version": version})
