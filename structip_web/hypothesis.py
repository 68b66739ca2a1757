"""The fields that every task's hypothesis has. The solver libraries and the web app share them."""

from collections.abc import Mapping

from pydantic import BaseModel, Field


class Entity(BaseModel):
    name: str = Field(description='How to refer to it in a sentence: "point 12".')
    answer: str
    confidence: float
    locked: bool = Field(description="A person gave or confirmed this answer.")


class Summary(BaseModel):
    headline: str
    to_check: int = Field(description="How many things are doubtful and have not been looked at.")
    accepted: bool


class Hypothesis(BaseModel):
    """Stored without its None fields. Round its numbers: whatever changes is logged and sent to every viewer."""

    things: Mapping[str, Entity]  # the entities by id; this key is stored, hashed and documented
    summary: Summary
    next: str | None = Field(None, description="The thing most worth checking.")
