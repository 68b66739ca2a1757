"""Single-row writes for the path that every action takes. The ORM takes longer to compile one than to run it.

They send no signals, and do not call `save`.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any, cast

from django.db import DEFAULT_DB_ALIAS, connections, models

type Field = models.Field[Any, Any]


def update_rows(model: type[models.Model], conditions: Mapping[str, Any], values: Mapping[str, Any]) -> int:
    """Do `model.objects.filter(**conditions).update(**values)`, for equality conditions that are not None."""
    sql, fields = _build_update(model, tuple(conditions), tuple(values))
    pairs = zip(fields, [*values.values(), *conditions.values()], strict=True)
    connection = connections[DEFAULT_DB_ALIAS]  # the proxy in `django.db` looks it up at each use
    with connection.cursor() as cursor:
        cursor.execute(sql, [field.get_db_prep_save(value, connection) for field, value in pairs])
        return cursor.rowcount


def insert_row(instance: models.Model) -> None:
    """Do `instance.save()` for a new row with an automatic primary key."""
    sql, fields = _build_insert(type(instance))
    connection = connections[DEFAULT_DB_ALIAS]
    with connection.cursor() as cursor:
        cursor.execute(sql, [field.get_db_prep_save(field.pre_save(instance, True), connection) for field in fields])
        (instance.pk,) = cursor.fetchone()
    instance._state.adding, instance._state.db = False, connection.alias


@cache
def _build_update(
    model: type[models.Model], condition_names: tuple[str, ...], value_names: tuple[str, ...]
) -> tuple[str, list[Field]]:
    fields = [cast("Field", model._meta.get_field(name)) for name in (*value_names, *condition_names)]
    terms, value_count = [f'"{field.column}" = %s' for field in fields], len(value_names)
    assignments, condition = ", ".join(terms[:value_count]), " AND ".join(terms[value_count:])
    return f'UPDATE "{model._meta.db_table}" SET {assignments} WHERE {condition}', fields


@cache
def _build_insert(model: type[models.Model]) -> tuple[str, list[Field]]:
    fields = [field for field in model._meta.concrete_fields if not field.primary_key]
    columns, placeholders = ", ".join(f'"{field.column}"' for field in fields), ", ".join(["%s"] * len(fields))
    table, key_column = model._meta.db_table, model._meta.pk.column
    return f'INSERT INTO "{table}" ({columns}) VALUES ({placeholders}) RETURNING "{key_column}"', fields
