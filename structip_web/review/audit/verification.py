"""Verification of every case's and clinic's chain. Each check yields a sentence for each fault that it finds."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from hashlib import sha256
from itertools import accumulate
from typing import Annotated
from uuid import UUID

from django.core.files.storage import default_storage
from django.db import transaction
from django.forms import model_to_dict
from pydantic import Field, NonNegativeInt, TypeAdapter

from structip_web.cases.models import Case, File, Item, Signature
from structip_web.interaction import hash_chain
from structip_web.interaction.event_kinds import EventKind
from structip_web.interaction.merge_patch import Json, apply_patch
from structip_web.interaction.models import Event
from structip_web.review.audit import checksums, recording
from structip_web.review.models import Entry, Head

HeadName = Annotated[
    str, Field(pattern=r"^(instance|clinic [1-9][0-9]{0,9}|case [0-9a-f]{8}(-[0-9a-f]{4}){4}[0-9a-f]{8})$")
]
Checkpoint = dict[HeadName, tuple[NonNegativeInt, int]]  # each head's length and checksum
CHECKPOINT_ADAPTER = TypeAdapter(Checkpoint)
Faults = Iterator[str]
BATCH_SIZE = 200


def create_checkpoint() -> Checkpoint:
    """Return the current length and checksum of every chain."""
    return {head.name: (head.length, head.checksum) for head in Head.objects.iterator()}


def find_faults(checkpoint: Checkpoint | None = None) -> Faults:
    """Yield every fault, prefixed with its chain's name. The chains must still contain what `checkpoint` records."""
    checkpoint = checkpoint or {}
    chain_names = {*Head.objects.values_list("pk", flat=True), *checkpoint}
    chained_entries = Entry.objects.filter(number__isnull=False)
    case_ids = {
        *Case.objects.values_list("pk", flat=True),
        *chained_entries.filter(event__isnull=False).values_list("case", flat=True),
    }
    case_ids |= {UUID(name.removeprefix("case ")) for name in chain_names if name.startswith("case ")}
    clinic_ids = set(Entry.objects.values_list("clinic", flat=True).distinct()) | {None}
    clinic_ids |= {int(name.removeprefix("clinic ")) for name in chain_names if name.startswith("clinic ")}
    checks: dict[str, Callable[[str, Checkpoint], Faults]] = {
        **{checksums.get_case_chain_name(case_id): partial(_check_case, case_id) for case_id in case_ids},
        **{
            checksums.get_clinic_chain_name(clinic_id): partial(_check_clinic_chain, clinic_id)
            for clinic_id in clinic_ids
        },
    }
    for name, check in sorted(checks.items()):
        if list(check(name, checkpoint)):
            with transaction.atomic():  # a concurrent write can look like a fault, so check again under the lock
                Head.objects.select_for_update().filter(pk=name).first()
                confirmed_faults = list(check(name, checkpoint))
            yield from (f"{name}: {fault}" for fault in confirmed_faults)
    for case_id in sorted(case_ids):
        yield from (f"{checksums.get_case_chain_name(case_id)}: {fault}" for fault in _check_files(case_id))


def _describe_gap(noun: str, first_number: int, last_number: int) -> str:
    return (
        f"{noun} {first_number} is missing"
        if first_number == last_number
        else f"{noun} {first_number} is missing, and all up to {last_number}"
    )


def _check_chain_head(
    chain_name: str, noun: str, hmacs: Sequence[str], last_number: int, checkpoint: Checkpoint
) -> Faults:
    """Compare the stored `hmacs`, which end at `last_number`, with the chain's head and with `checkpoint`."""
    head = Head.objects.filter(pk=chain_name).first() or Head()
    running_checksums = [
        *accumulate(
            map(checksums.compute_checksum_term, hmacs),
            lambda total, term: (total + term) % checksums.CHECKSUM_MODULUS,
            initial=0,
        )
    ]
    length, checksum = checkpoint.get(chain_name, (0, 0))
    if max(head.length, length) > last_number:
        yield _describe_gap(noun, last_number + 1, max(head.length, length))
    elif len(hmacs) != last_number:
        return  # the gap was reported already
    elif (head.length, head.checksum) != (last_number, running_checksums[-1]):
        yield f"it did not end at {noun} {last_number}: what followed was removed, or the record of its end was altered"
    elif running_checksums[length] != checksum:
        yield f"up to {noun} {length}, it is not what the checkpoint saw"


def _check_clinic_chain(clinic_id: int | None, chain_name: str, checkpoint: Checkpoint) -> Faults:
    entries = Entry.objects.filter(clinic=clinic_id)
    for entry in entries.filter(number=None, event=None):
        yield f"an entry dated {entry.created:%Y-%m-%d %H:%M} has no seal"
    hmacs, last_number = [], 0
    for entry in entries.filter(number__isnull=False).order_by("number").iterator(BATCH_SIZE):
        number = entry.number or 0
        if number > last_number + 1:
            yield _describe_gap("audit entry", last_number + 1, number - 1)
        if number == last_number or entry.seal != checksums.compute_entry_hmac(entry):
            yield f"audit entry {number} was altered"
        hmacs.append(entry.seal)
        last_number = number
    yield from _check_chain_head(chain_name, "audit entry", hmacs, last_number, checkpoint)


def _check_case(case_id: UUID, chain_name: str, checkpoint: Checkpoint) -> Faults:
    case = Case.objects.filter(pk=case_id).first()
    if case is None:
        yield "the whole case was removed"
        return
    events = Event.objects.filter(case=case)
    purge_numbers: dict[UUID | None, int] = dict(
        events.filter(kind=EventKind.PURGED).order_by("number").values_list("item", "number")
    )
    entries_by_event_id = {entry.event_id: entry for entry in Entry.objects.filter(case=case, event__isnull=False)}
    hypotheses: dict[UUID | None, Json] = {}
    hmacs: list[str] = []
    signing_events, last_number, chain_faults = [], 0, []
    for event in events.order_by("number").iterator(BATCH_SIZE):
        if event.number > last_number + 1:
            chain_faults.append(_describe_gap("event", last_number + 1, event.number - 1))
        elif event.seal != hash_chain.compute_event_hmac(event, hmacs[-1] if hmacs else ""):
            chain_faults.append(f"event {event.number} was altered")
        if event.kind != EventKind.PURGED and event.number < max(
            purge_numbers.get(None, 0), purge_numbers.get(event.item_id, 0)
        ):
            if any(getattr(event, field_name) for field_name in Event.CONTENT_FIELDS):
                chain_faults.append(f"event {event.number} was purged, but holds content")
        elif event.digest != hash_chain.compute_content_digest(event):
            chain_faults.append(f"the content of event {event.number} was altered")
        elif event.revision:
            hypotheses[event.item_id] = apply_patch(hypotheses.get(event.item_id, {}), event.patch)
        elif event.kind == EventKind.SIGNED:
            signing_events.append(event)
        if not _is_entry_for_event(entries_by_event_id.pop(event.pk, None), event, case):
            chain_faults.append(f"event {event.number} and its line in the audit log differ")
        hmacs.append(event.seal)
        last_number = event.number
    chain_faults += _check_chain_head(chain_name, "event", hmacs, last_number, checkpoint)
    yield from chain_faults
    if chain_faults:
        return  # the remaining checks rely on an intact log
    if entries_by_event_id or not hmacs or (case.revision, case.seal) != (last_number, hmacs[-1]):
        yield f"the case or its audit log does not end where its log does, at event {last_number}"
    if case.purged != (None in purge_numbers):
        yield "the case and its log disagree on whether it was purged"
    yield from _check_items(case, hypotheses)
    for event in signing_events:
        yield from _check_signature(event)


def _is_entry_for_event(entry: Entry | None, event: Event, case: Case) -> bool:
    get_fields = partial(model_to_dict, exclude=["id", "number", "seal"])
    return entry is not None and get_fields(entry) == get_fields(recording.build_event_entry(event, case.clinic_id))


def _check_items(case: Case, hypotheses: dict[UUID | None, Json]) -> Faults:
    """Compare each item's stored hypothesis with the one in `hypotheses`, which was replayed from the log."""
    for item_id, stored_hypothesis in Item.objects.filter(case=case).values_list("pk", "hypothesis").iterator(10):
        if stored_hypothesis != hypotheses.get(item_id, {}):
            yield f"item {item_id} does not hold the result that its log gives"


def _check_signature(event: Event) -> Faults:
    payload, version = event.payload, event.payload["version"]
    expected_fields = {
        name: payload[name] for name in ("version", "revision", "seal", "name", "meaning", "self_signed")
    }
    signature = Signature.objects.filter(case=event.case_id, signer=event.actor_id, **expected_fields).first()
    if signature is None:
        yield f"the signature of version {version} was altered or removed (event {event.number})"
    elif "report_sha256" in payload:
        digest = None
        with suppress(OSError, ValueError), signature.report.open() as report:
            digest = sha256(report.read()).hexdigest()
        if digest != payload["report_sha256"]:
            yield f"the signed report of version {version} was altered or removed (event {event.number})"


def _check_files(case_id: UUID) -> Faults:
    for file in File.objects.filter(item__case=case_id):
        # A purge deletes the row before the blob, so a row that outlives its blob is not a concurrent purge.
        if not default_storage.exists(str(file.blob)) and File.objects.filter(pk=file.pk).exists():
            yield f"the file {file.blob} of item {file.item_id} is missing from storage"
