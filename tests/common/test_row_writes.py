from uuid import uuid4

from django.utils import timezone

from structip_web.accounts.models import Clinic
from structip_web.cases.models import Case, Item
from structip_web.common.row_writes import insert_row, update_rows
from structip_web.interaction.models import Event

JSON_VALUE = {"text": "100% 'quoted' %s 名", "numbers": [1.5, None]}


def create_case():
    return Case.objects.create(clinic=Clinic.objects.create(name="A clinic"), task="karyotype")


def test_insert_stores_what_the_orm_stores(db):
    fields = {"case": create_case(), "created": timezone.now(), "text": JSON_VALUE["text"], "payload": JSON_VALUE}
    insert_row(event := Event(number=1, **fields))
    expected = Event.objects.create(number=2, **fields)
    row, expected_row = (Event.objects.values().get(pk=each.pk) for each in (event, expected))
    assert row == expected_row | {"id": event.pk, "number": 1}


def test_update_changes_only_matching_rows(db):
    case = create_case()
    item, other_item = (Item.objects.create(case=case, upload=uuid4(), summary={}) for _ in range(2))
    values = {"hypothesis": JSON_VALUE, "summary": None, "options": JSON_VALUE, "lease": timezone.now()}
    assert update_rows(Item, {"id": item.pk, "trashed": True}, values) == 0
    assert update_rows(Item, {"id": item.pk, "case": case.pk, "trashed": False}, values) == 1
    assert Item.objects.values(*values).get(summary__isnull=True) == values
    assert Item.objects.get(pk=other_item.pk).hypothesis == {}
