"""Queries whose SQL is compiled once, for the path that every action takes.

The ORM takes longer to compile a small query than the database takes to run it. `CompiledGet` relies only on Django's
documented interfaces: `execute_wrapper`, `Expression.as_sql` and `Model.from_db`.
"""

import inspect
import sys
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import cache, cached_property
from typing import Any
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connection, connections, models

type Converter = Callable[[Any], Any] | None

FIELD_CLASSES = {
    UUID: models.UUIDField,
    datetime: models.DateTimeField,
    int: models.BigIntegerField,
    str: models.TextField,
}


class ParameterName(str):
    """Stands for a value among the compiled parameters. It is a string, so that query logging can quote it."""


class Placeholder(models.Expression):
    """Marks where the value of the parameter `name` goes in the compiled SQL."""

    def __init__(self, name: str, value_type: type) -> None:
        if value_type not in FIELD_CLASSES:  # a flag or an optional value would invite a branch
            supported_names = ", ".join(supported_type.__name__ for supported_type in FIELD_CLASSES)
            raise TypeError(f"The type of {name!r} must be one of {supported_names}, got {value_type}.")
        super().__init__(FIELD_CLASSES[value_type]())
        self.name = name

    def __bool__(self) -> bool:
        """Refuse a truth test, whose result would be fixed in the SQL. The ORM's own test for presence is allowed."""
        if sys._getframe(1).f_globals["__name__"].startswith("django."):
            return True
        raise TypeError(f"A compiled query cannot branch on its parameter {self.name!r}.")

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        return "%s", (ParameterName(self.name),)


class CompiledGet[**P, M: models.Model]:
    """Decorate a function that builds a queryset, so that calling it returns the first object or None.

    The function runs once, with a `Placeholder` for each parameter, so it may only pass its parameters to the ORM.
    Annotations are set on the object as the database returns them. `select_related` is not supported.
    """

    def __init__(self, build_queryset: Callable[P, models.QuerySet[M]]) -> None:
        self.build_queryset = build_queryset
        self._column_names: tuple[str, ...] = ()
        self.signature = inspect.signature(build_queryset)
        self.placeholders = {
            name: Placeholder(name, value.annotation) for name, value in self.signature.parameters.items()
        }

    @cached_property
    def compiled_query(self) -> tuple[type[M], str, Sequence[Any]]:
        """The model, the SQL and its parameters, captured as the ORM is about to execute them."""
        statements = []

        def capture_statement(execute: Callable[..., Any], sql: str, parameters: Any, *options: Any) -> Any:
            statements.append((sql, parameters))
            return execute("SELECT 1 WHERE 1 = 0", (), *options)

        queryset = self.build_queryset(*self.placeholders.values())  # type: ignore[arg-type, call-arg]
        connection.ensure_connection()  # a new connection runs statements of its own
        with connection.execute_wrapper(capture_statement):
            list(queryset.all())
        [(sql, parameters)] = statements
        return queryset.model, sql, parameters

    def fetch_rows(self, *args: P.args, **kwargs: P.kwargs) -> list[Any]:
        """Return all rows, as the database driver gives them."""
        _, sql, parameters = self.compiled_query
        database = connections[DEFAULT_DB_ALIAS]  # the proxy `connection` looks it up at each use
        arguments = {
            name: self.placeholders[name].output_field.get_db_prep_value(value, database)
            for name, value in self.signature.bind(*args, **kwargs).arguments.items()
        }
        values = [arguments[value] if isinstance(value, ParameterName) else value for value in parameters]
        with database.cursor() as cursor:
            cursor.execute(sql, values)
            # psycopg builds the description anew for each result.
            self._column_names = self._column_names or tuple(column[0] for column in cursor.description)
            return cursor.fetchall()

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> M | None:
        rows = self.fetch_rows(*args, **kwargs)
        return _build_instance(self.compiled_query[0], self._column_names, rows[0]) if rows else None


def _build_instance[M: models.Model](model: type[M], column_names: tuple[str, ...], row: Sequence[Any]) -> M:
    attribute_names, converters = _get_row_layout(model, column_names)
    values = [
        value if convert is None or value is None else convert(value)
        for convert, value in zip(converters, row, strict=False)
    ]
    instance = model.from_db(DEFAULT_DB_ALIAS, attribute_names, values)
    vars(instance).update(zip(column_names[len(values) :], row[len(values) :], strict=True))  # the annotations
    return instance


@cache
def _get_row_layout(model: type[models.Model], column_names: tuple[str, ...]) -> tuple[list[str], list[Converter]]:
    """Return the attribute name and converter of each field in `column_names`. Fields precede annotations."""
    fields = [field for field in model._meta.concrete_fields if field.column in column_names]
    return [field.attname for field in fields], [_get_converter(field) for field in fields]


def _get_converter(field: Any) -> Converter:
    """Return the function that converts the database driver's value for `field`, or None if none is needed."""
    field = field.target_field if field.is_relation else field
    if hasattr(field, "from_db_value"):
        return lambda value: field.from_db_value(value, None, connection)
    if isinstance(field, models.DateTimeField):
        return lambda value: value if value.tzinfo else value.replace(tzinfo=UTC)  # SQLite stores UTC, with no zone
    return field.to_python if isinstance(field, models.UUIDField | models.BooleanField) else None
