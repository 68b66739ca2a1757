"""The hypothesis of a specimen. An answer is a position as "x, y", "missing" or "unplaced"."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from structip_web.hypothesis import Entity, Hypothesis
from structip_web.tasks.matching.hypothesis import PairImage

MISSING, UNPLACED = "missing", "unplaced"

ProposalStatus = Literal["waiting", "no_examples", "proposed", "not_aligned", "complete"]


class SpecimenLandmark(Entity):
    label: str | None = Field(None, description="The name that a user gave it.")
    at: tuple[float, float] | None = Field(None, description="Absent if it is missing or unplaced.")
    error: float | None = Field(None, description="The expected error of a proposed position, in pixels.")
    doubtful: bool | None = Field(None, description="It is counted in `summary.to_check`.")


class SpecimenHypothesis(Hypothesis):
    things: Mapping[str, SpecimenLandmark]
    image: PairImage = Field(description="Its tiles have the SIDE `specimen`.")
    fields: dict[str, str] = Field(description="The tpsDig fields, such as ID and SCALE.")
    status: ProposalStatus = Field(description="Of the proposal. It is `complete` if a user gave every answer.")
    notes: list[str] = Field(description="Messages about file content that is not used.")
