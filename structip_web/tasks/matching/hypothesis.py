"""The hypothesis of a matching item. Its entities are the moving points; an answer is a partner id or "none"."""

from collections.abc import Mapping

from pydantic import BaseModel, Field

from structip_web.hypothesis import Entity, Hypothesis
from structip_web.tasks.matching.actions import PairSettings, PairTransform


# Field names are stored in events and sent by the API: `at` is a position, `said` a user assignment, `far` an outlier
# flag, and `reach` the radius of a warp.
class FixedPoint(BaseModel):
    label: str
    at: tuple[float, float]
    angle: float | None = Field(None, description="Its direction, in degrees from the x axis towards the y axis.")
    type: str | None = None


class MovingPoint(Entity, FixedPoint):
    error: float | None = Field(None, description="The leave-one-out error of its pair, in fixed coordinates.")
    rejected: list[str] | None = Field(None, description="Fixed points that a user rejected as its partner.")
    said: str | None = Field(None, description="The user's answer, if the solver overruled it.")
    overruled: bool | None = Field(None, description="The solver overruled a user, which a trust below 1 allows.")
    doubtful: bool | None = Field(None, description="It is counted in `summary.to_check`.")
    far: bool | None = Field(None, description="Its error is many times the median error.")


class PairImage(BaseModel):
    """An image pyramid with tiles named SIDE-LEVEL-COLUMN-ROW.webp. Each level is half the size of the previous.

    The tiles of any channel of a multichannel image are named SIDE.CHANNEL-LEVEL-COLUMN-ROW.webp.
    """

    width: int
    height: int
    levels: int
    tile: int
    channel: int | None = Field(default=None, description="The index of the channel that is matched on, from 0.")


class PairSide(BaseModel):
    name: str
    rows: int = Field(description="The number of rows in the uploaded point file.")
    box: tuple[float, float, float, float] = Field(description="The bounding box of the image or uploaded points.")
    image: PairImage | None = None
    channels: list[str] | None = Field(None, description="The name or number of each channel, if there are several.")
    pixel_size: tuple[float, float] | None = Field(None, description="The width and height of a pixel, in µm.")


class PairHypothesis(Hypothesis):
    things: Mapping[str, MovingPoint]
    fixed_points: Mapping[str, FixedPoint]
    moving: PairSide
    fixed: PairSide
    settings: PairSettings
    finds_points: bool = Field(description="The solver detects points in the images.")
    transform: PairTransform | None = Field(
        None, description="Absent if not aligned; unlocked answers are then unreliable."
    )
    similarity: float = Field(description="The fraction of user actions that the answers agree with.")
    fallback: str | None = Field(None, description="Why the transform is simpler than the requested kind.")
    at_fault: list[str] = Field(description="The moving points that caused the fallback.")
    can_realign: bool | None = Field(
        None, description="Most confirmed pairs contradict the proposed ones, which the action `realign` replaces."
    )
    alignment_probability: float | None = Field(
        None, description="The probability that the alignment of detected points is correct at all, if it is doubtful."
    )
    notes: list[str] = Field(description="Messages about file content that is not used.")
