"""A JSON column for an item's large state, which every action writes."""

from typing import Any

from django.db import models
from pydantic_core import from_json, to_json


class StateField(models.JSONField[Any, Any]):
    """A JSON field stored as text.

    No query reads inside it, and PostgreSQL takes 3 ms to convert a cell's outlines to jsonb. The codec is pydantic's,
    which is several times faster than the standard library's on lists of points.
    """

    def get_internal_type(self) -> str:
        return "TextField"

    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> str:
        return to_json(value).decode()

    def from_db_value(self, value: str | None, expression: Any, connection: Any) -> Any:
        return value and from_json(value)
