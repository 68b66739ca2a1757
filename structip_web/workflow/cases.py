"""Creating a case, editing its details and adding items. Each change is logged as an event."""

from dataclasses import dataclass, field
from typing import Any
from uuid import UUID, uuid4

from django.db import transaction

from structip_web.accounts.models import Clinic, Role, User
from structip_web.cases.access import require_role
from structip_web.cases.models import Case, Item
from structip_web.cases.storage import save_file_rows, store_files
from structip_web.common.names import make_unique_name
from structip_web.errors import ConflictError, InputError
from structip_web.imaging.limits import check_byte_count
from structip_web.interaction.event_kinds import EventKind
from structip_web.interaction.event_log import case_transaction
from structip_web.interaction.jobs import wake_worker
from structip_web.interaction.merge_patch import Json
from structip_web.interaction.protocol import ItemUpload, Uploads
from structip_web.interaction.registry import get_task

MAX_ITEMS_PER_CASE = 500


class DuplicateItemError(Exception):
    """The case already has an item with this fingerprint. The argument is that item."""


@transaction.atomic
def create_case(user: User | None, clinic: Clinic, **details: Any) -> Case:
    if user:
        require_role(user.memberships.filter(clinic=clinic).values_list("role", flat=True).first(), Role.ANNOTATOR)
    get_task(details["task"]).validate_case_details(details)
    case = Case.objects.create(clinic=clinic, **details)
    with case_transaction(user, case.pk) as log:
        log.append(EventKind.CREATED, "made the case", details)
    return log.case


def update_case_details(user: User, case_id: UUID, **details: str) -> None:
    with case_transaction(user, case_id) as log:
        if changed_fields := {name: value for name, value in details.items() if getattr(log.case, name) != value}:
            get_task(log.case.task).validate_case_details(changed_fields)  # a stored value may predate a rule
            Case.objects.filter(pk=case_id).update(**changed_fields)
            log.append(
                EventKind.DESCRIBED, f"changed the case's {', '.join(changed_fields).replace('_', ' ')}", changed_fields
            )


@dataclass
class UploadResult:
    """The items that an upload added, and a message for each rejected file. The API has these field names."""

    items: list[Item] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def add_items(
    user: User | None, case: Case, uploads: Uploads, options: Json | None = None, upload_id: UUID | None = None
) -> UploadResult:
    """Store the valid `uploads` as items and queue their analysis. Repeating an `upload_id` adds nothing."""
    options = validate_upload(case, uploads, options)
    result, upload_id = UploadResult(), upload_id or uuid4()
    for item_upload in get_task(case.task).group_uploads(uploads, options):
        try:
            if isinstance(item_upload, InputError):
                raise item_upload
            item = Item(case=case, name=item_upload.name[-255:], fingerprint=item_upload.fingerprint, options=options)
            item.upload = upload_id
            result.items.append(_add_item(user, item, item_upload, result))
        except InputError as error:
            result.problems.append(str(error))
    return result


def validate_upload(case: Case, uploads: Uploads, options: Json | None) -> Json:
    """Check an upload without reading its files, and return its options with their defaults."""
    task = get_task(case.task)
    if case.original_id:
        raise ConflictError("A blind reading takes no uploads.")
    if unknown_roles := uploads.keys() - set(task.roles):
        raise InputError(f"Send files as {' or '.join(task.roles)}, not as {', '.join(sorted(unknown_roles))}.")
    check_byte_count("The upload", count_upload_bytes(uploads), task.max_upload_bytes)
    return task.options.model_validate(options or {}).model_dump(mode="json")


def count_upload_bytes(uploads: Uploads) -> int:
    return sum(file.size for files in uploads.values() for file in files)


def _add_item(user: User | None, item: Item, item_upload: ItemUpload, result: UploadResult) -> Item:
    try:
        with store_files(item, item_upload.files) as files, case_transaction(user, item.case_id) as log:
            # One query, since every other writer waits for this transaction on SQLite.
            current_items = log.case.items.filter(trashed=False)
            rows = current_items.order_by().values_list("pk", "fingerprint", "name", "status", named=True)
            usable_rows = [row for row in rows if row.status != Item.Status.FAILED]
            if duplicate_ids := [row.pk for row in usable_rows if row.fingerprint == item.fingerprint]:
                raise DuplicateItemError(current_items.filter(pk__in=duplicate_ids).defer(*Item.STATE_FIELDS).first())
            if len(rows) >= MAX_ITEMS_PER_CASE:
                raise InputError(f"{item}: a case holds at most {MAX_ITEMS_PER_CASE} items.")
            item.name = make_unique_name(item.name, {row.name for row in usable_rows})[-255:]
            item.position = log.case.revision
            item.save()
            save_file_rows(files)
            log.append(EventKind.UPLOADED, f"added {item}", item=item)
    except DuplicateItemError as error:
        duplicate = error.args[0]
        if duplicate.upload == item.upload and duplicate not in result.items:
            return duplicate
        raise InputError(
            f"{item}: the same as {duplicate}, which is already in this case, so it was not added."
        ) from None
    wake_worker()
    return item
