"""The actions that a user can apply to a specimen."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from structip_web.interaction.protocol import Accept, Action
from structip_web.tasks.matching.actions import Position

LandmarkId = Annotated[str, Field(pattern=r"^l[1-9][0-9]{0,2}$", description="l3 is the third landmark.")]
SpecimenPointId = Annotated[
    str,
    Field(
        pattern=r"^(l[1-9][0-9]{0,2}|[co][1-9][0-9]{0,3}\.[1-9][0-9]{0,3})$",
        description="l3 is the third landmark, c1.3 the third point of the first curve, and o1.3 that of an outline.",
    ),
]
Line = Annotated[str, Field(max_length=100, pattern=r"^[^\x00-\x1f]*$")]


class SpecimenOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    finished: bool = Field(True, description="Accept each specimen that has landmarks in the tpsDig file.")


class SpecimenPlace(Action):
    """Set or confirm the position of `landmark`. A number after the last adds a landmark."""

    type: Literal["place"]
    landmark: SpecimenPointId
    at: Position


class SpecimenMarkMissing(Action):
    """Record that the specimen lacks `landmark`."""

    type: Literal["mark_missing"]
    landmark: SpecimenPointId


class SpecimenUnlock(Action):
    """Clear the user's answer for `landmark`. The last landmark is removed if no accepted specimen has it."""

    type: Literal["unlock"]
    landmark: SpecimenPointId


class SpecimenRename(Action):
    """Name `landmark` throughout the collection. An empty `label` removes its name."""

    type: Literal["rename"]
    landmark: LandmarkId
    label: Line


class SpecimenDescribe(Action):
    """Change the given tpsDig fields of the specimen."""

    type: Literal["describe"]
    identifier: Line | None = Field(None, min_length=1, description="The ID.")
    scale: float | None = Field(None, ge=0, description="The SCALE, in units of length for each pixel. 0 removes it.")


AnySpecimenAction = Accept | SpecimenPlace | SpecimenMarkMissing | SpecimenUnlock | SpecimenRename | SpecimenDescribe
SpecimenAction = Annotated[AnySpecimenAction, Field(discriminator="type")]
