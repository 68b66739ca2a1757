"""Moving cases and items to the trash, and restoring them."""

from uuid import UUID

from structip_web.accounts.models import Role, User
from structip_web.cases.access import get_item
from structip_web.cases.models import OPEN_STATUSES, Case, Item
from structip_web.common import broadcast
from structip_web.errors import ConflictError
from structip_web.interaction.event_kinds import EventKind
from structip_web.interaction.event_log import EventLog, case_transaction
from structip_web.interaction.jobs import wake_worker
from structip_web.workflow.cases import MAX_ITEMS_PER_CASE
from structip_web.workflow.helpers import require_original_case, update_fields


def _log_trash_change(log: EventLog, subject: object, trashed: bool, item: Item | None = None) -> None:
    if trashed:
        log.append(EventKind.TRASHED, f"moved {subject} to the trash", item=item)
    else:
        log.append(EventKind.RESTORED, f"restored {subject} from the trash", item=item)


def trash_case(user: User, case_id: UUID, trashed: bool = True) -> None:
    """Move the case to the trash, or restore it if `trashed` is false."""
    with case_transaction(user, case_id, statuses=[*OPEN_STATUSES, Case.Status.SUBMITTED], allow_trashed=True) as log:
        require_original_case(log.case)
        if log.case.signatures.exists():
            raise ConflictError("A version of this case has been signed, so it cannot go to the trash.")
        if log.case.trashed != trashed:
            update_fields(log.case, trashed=trashed)
            broadcast.recheck_access(case_id=case_id)
            _log_trash_change(log, "the case", trashed)


def _check_restorable(item: Item) -> None:
    current_items = item.case.items.filter(trashed=False).defer(*Item.STATE_FIELDS)
    if duplicate := current_items.filter(fingerprint=item.fingerprint).exclude(status=Item.Status.FAILED).first():
        raise ConflictError(f"{item} is the same as {duplicate}, which has been added since.")
    if current_items.count() >= MAX_ITEMS_PER_CASE:
        raise ConflictError(f"A case holds at most {MAX_ITEMS_PER_CASE} items.")


def trash_item(user: User, item_id: UUID, trashed: bool = True) -> None:
    """Move the item to the trash, or restore it if `trashed` is false."""
    with case_transaction(user, get_item(user, item_id, Role.ANNOTATOR, load_state=False).case_id) as log:
        require_original_case(log.case)
        item = get_item(user, item_id, load_state=False)  # read again under the lock
        if item.trashed == trashed:
            return
        if not trashed:
            _check_restorable(item)
        update_fields(item, trashed=trashed, attempts=0, lease=None)
        _log_trash_change(log, item, trashed, item)
    if item.status == Item.Status.WAITING:
        wake_worker()
