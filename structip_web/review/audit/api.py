"""HTTP API for reading and exporting the audit log."""

import asyncio
import codecs
import json
import re
import zlib
from collections.abc import AsyncIterator
from typing import Any

from django.db.models import Q, QuerySet
from django.http import Http404, StreamingHttpResponse
from django.middleware.gzip import re_accepts_gzip
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from structip_web.accounts.api.me import PersonSerializer
from structip_web.accounts.models import User
from structip_web.cases.models import Case
from structip_web.common.api import BINARY_RESPONSE, get_user, mark_as_export, validate_data
from structip_web.interaction.background.calls import call_in_process
from structip_web.interaction.event_kinds import EventKind
from structip_web.review.audit.changes import MAX_CHANGES_PER_ENTRY, EntryDetails, ValueChange, describe_entries
from structip_web.review.models import Entry
from structip_web.review.scope import PAGE_SIZE, FilterSerializer, filter_readable, get_page, get_supervised_clinic_ids

EXPORT_BATCH_SIZE = 2000
CONTENT_TYPES = {"csv": "text/csv; charset=utf-8", "jsonl": "application/jsonl"}
CSV_COLUMNS = ["time", "clinic", "person", "username", "topic", "kind", "text"]
CSV_COLUMNS += ["case", "case_id", "item_id", "event", "address", "seal", "item", "reader", "details"]


class AuditQuerySerializer(FilterSerializer):
    topic = serializers.ChoiceField(Entry.Topic.values, required=False)
    name = serializers.CharField(required=False, max_length=200, help_text="Part of a case's current or earlier name.")


class ValueChangeSerializer(serializers.Serializer[ValueChange]):
    subject = serializers.CharField(help_text="A field of the case, or the name of a chromosome or point.")
    before = serializers.CharField(allow_null=True)
    after = serializers.CharField(allow_null=True)
    by_solver = serializers.BooleanField()


class AuditDetailsSerializer(serializers.Serializer[EntryDetails]):
    item_name = serializers.CharField(allow_null=True, help_text="Empty if purged.")
    reader_name = serializers.CharField(allow_null=True, help_text="For an entry of a blind reading, its reader.")
    changes = ValueChangeSerializer(many=True, help_text=f"At most {MAX_CHANGES_PER_ENTRY}.")
    change_count = serializers.IntegerField()


# One instance serves every entry, since building its fields is slower than serialising them.
_serialize_details = AuditDetailsSerializer().to_representation


class AuditEntrySerializer(serializers.ModelSerializer[Entry]):
    actor = PersonSerializer(allow_null=True, read_only=True)
    clinic = serializers.CharField(source="clinic.name", allow_null=True, read_only=True)
    case = serializers.UUIDField(source="case_id", allow_null=True, read_only=True)
    case_name = serializers.CharField(source="case.name", allow_null=True, read_only=True, help_text="Empty if purged.")
    item = serializers.UUIDField(source="item_id", allow_null=True, read_only=True)
    revision = serializers.IntegerField(source="event.revision", allow_null=True, read_only=True)
    text = serializers.CharField(source="__str__", read_only=True, help_text="Empty if purged.")
    details = serializers.SerializerMethodField()

    class Meta:
        model = Entry
        fields = ["id", "created", "actor", "clinic", "topic", "kind", "text", "address"]
        fields = read_only_fields = [*fields, "case", "case_name", "item", "revision", "details"]

    @extend_schema_field(AuditDetailsSerializer)
    def get_details(self, entry: Entry) -> object:
        return _serialize_details(self.context["details"][entry.pk])


class AuditPageSerializer(serializers.Serializer[dict[str, object]]):
    results = AuditEntrySerializer(many=True)
    next = serializers.IntegerField(allow_null=True)


def _find_cases_by_name(name: str, clinic_ids: list[int | None]) -> QuerySet[Case]:
    """Return the cases that have or had a name containing `name`, and their blind readings."""
    case_ids = Entry.objects.filter(
        clinic__in=clinic_ids,
        topic=Entry.Topic.CASE,
        kind__in=[EventKind.CREATED, EventKind.DESCRIBED],
        event__payload__name__iregex=re.escape(name),  # SQLite's LIKE ignores the case of ASCII letters only
    ).values("case")
    return Case.objects.filter(Q(pk__in=case_ids) | Q(original__in=case_ids))


def _get_clinic_ids(user: User, query: dict[str, Any]) -> list[int | None]:
    clinic_ids: list[int | None] = [*get_supervised_clinic_ids(user, query.get("clinic"))]
    if user.is_superuser and "clinic" not in query:
        clinic_ids.append(None)  # entries with no clinic, such as sign-in attempts under an unknown username
    return clinic_ids


def _get_entry_page(user: User, query: dict[str, Any], page_size: int = PAGE_SIZE) -> tuple[list[Entry], int | None]:
    """Return a page of the entries that match `query`, and the cursor of the next page or None."""
    clinic_ids = _get_clinic_ids(user, query)
    entries = Entry.objects.filter(topic=query["topic"]) if "topic" in query else Entry.objects.all()
    if "name" in query:
        entries = entries.filter(case__in=_find_cases_by_name(query["name"], clinic_ids))
    return get_page(filter_readable(entries, user, query), clinic_ids, query.get("before"), page_size)


@extend_schema(operation_id="review_log_list", parameters=[AuditQuerySerializer], responses=AuditPageSerializer)
@api_view(["GET"])
def list_entries(request: Request) -> Response:
    """List the audit log of the clinics that you supervise, 50 entries at a time, latest first."""
    entries, next_cursor = _get_entry_page(get_user(request), validate_data(AuditQuerySerializer, request.query_params))
    context = {"details": describe_entries(entries)}
    return Response(AuditPageSerializer({"results": entries, "next": next_cursor}, context=context).data)


@extend_schema(
    parameters=[OpenApiParameter("suffix", str, "path", enum=[*CONTENT_TYPES]), AuditQuerySerializer],
    responses=BINARY_RESPONSE,
)
@api_view(["GET"])
def export_entries(request: Request, suffix: str) -> StreamingHttpResponse:
    """Export the audit entries that match the filters, as CSV or JSON Lines."""
    query = validate_data(AuditQuerySerializer, request.query_params)
    clinic_id = get_supervised_clinic_ids(get_user(request), query.get("clinic"))[0]
    if suffix not in CONTENT_TYPES:
        raise Http404(f"The log is exported as {' or '.join(CONTENT_TYPES)}.")
    file_name = f"audit-log.{suffix}"
    headers = {"Content-Disposition": f'attachment; filename="{file_name}"', "Cache-Control": "no-store"}
    chunks = _stream_export(request, clinic_id, query, suffix)
    if re_accepts_gzip.search(request.headers.get("Accept-Encoding", "")):
        chunks, headers["Content-Encoding"] = _compress_stream(chunks), "gzip"
    response = StreamingHttpResponse(chunks, CONTENT_TYPES[suffix], headers=headers)
    mark_as_export(response)
    return response


async def _compress_stream(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Compress `chunks` as one gzip member. Django's middleware writes many, and Chromium reads only the first."""
    compressor = zlib.compressobj(wbits=31)
    async for chunk in chunks:
        yield await asyncio.to_thread(compressor.compress, chunk)
    yield compressor.flush()


async def _stream_export(request: Request, clinic_id: int, query: dict[str, Any], suffix: str) -> AsyncIterator[bytes]:
    """Yield the export in batches. It is asynchronous because Django buffers a synchronous stream in memory."""
    from structip_web.imaging.tables import write_csv

    if suffix == "csv":
        yield codecs.BOM_UTF8 + write_csv([CSV_COLUMNS])
    while True:
        data, before = await call_in_process(request, clinic_id, _encode_batch, request.user.pk, query, suffix)
        yield data
        if before is None:
            return
        query = query | {"before": before}


def _encode_batch(user_id: int, query: dict[str, Any], suffix: str) -> tuple[bytes, int | None]:
    from structip_web.imaging.tables import write_csv

    entries, next_cursor = _get_entry_page(User.objects.get(pk=user_id), query, EXPORT_BATCH_SIZE)
    details = describe_entries(entries)
    records = (_serialize_entry(entry, details[entry.pk]) for entry in entries)
    if suffix == "jsonl":
        return "".join(f"{json.dumps(record)}\n" for record in records).encode(), next_cursor
    return write_csv(([record[name] for name in CSV_COLUMNS] for record in records), include_bom=False), next_cursor


def _serialize_entry(entry: Entry, details: EntryDetails) -> dict[str, Any]:
    actor, event = entry.actor, entry.event
    change_texts = [str(change) for change in details.changes]
    if omitted_count := details.change_count - len(details.changes):
        change_texts.append(f"and {omitted_count} more")
    return {
        "time": entry.created.isoformat(),
        "clinic": entry.clinic and entry.clinic.name,
        "person": actor and str(actor),
        "username": actor and actor.username,
        "topic": entry.topic,
        "kind": entry.kind,
        "text": str(entry),
        "case": entry.case and entry.case.name,
        "case_id": entry.case_id and str(entry.case_id),
        "item_id": entry.item_id and str(entry.item_id),
        "event": event and event.number,
        "address": entry.address,
        "seal": event.seal if event else entry.seal,
        "item": details.item_name,
        "reader": details.reader_name,
        "details": "; ".join(change_texts),
        "changes": event.changes if event else [],  # too long for a spreadsheet's cell, so JSON Lines only
    }
