"""The actions that a user can apply to a pair of images or point sets."""

from collections.abc import Collection
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from structip_web.imaging.calibration import MAX_PIXEL_SIZE, MIN_PIXEL_SIZE
from structip_web.imaging.limits import MAX_COORDINATE
from structip_web.interaction.protocol import Accept, Action, Confirmation, Text

NO_PARTNER = "none"  # the answer of a moving point that has no partner

# Duplicated from the library, so that starting Django does not import SciPy and OpenCV. A test checks that they match.
Kind = Literal["auto", "translation", "rigid", "similarity", "affine", "projective", "warp", "spline"]
Detector = Literal["auto", "harris", "sift"]
Unit = Literal["auto", "px", "nm", "um", "mm"]
PixelSize = Annotated[
    float, Field(ge=MIN_PIXEL_SIZE, le=MAX_PIXEL_SIZE, description="In µm. Replaces the image's own.")
]
Trust = Annotated[
    float, Field(ge=0.5, le=1, description="The probability that an action is right. 1 is never overruled.")
]

PointId = Annotated[str, Field(pattern=r"^[mf][0-9][\w.-]{0,40}$", description="m… is a moving point, f… a fixed one.")]
MovingId = Annotated[str, Field(pattern=r"^m[0-9][\w.-]{0,40}$")]
FixedId = Annotated[str, Field(pattern=r"^f[0-9][\w.-]{0,40}$")]
Coordinate = Annotated[float, Field(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]
Position = tuple[Coordinate, Coordinate]


class PairSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    kind: Kind = "auto"
    mirrored: bool = False
    detector: Detector = "auto"
    trust: Trust = 1.0


class PairTransform(BaseModel):
    """The transform from moving to fixed, as `Transform.to_json` returns it."""

    kind: str
    matrix: list[list[float]] | None = None
    base: list[list[float]] | None = None
    centre: tuple[float, float] | None = None
    reach: float | None = None
    control_points: list[tuple[float, float]] | None = None
    coefficients: list[tuple[float, float]] | None = None


class PairOptions(PairSettings):
    in_order: bool = Field(False, description="Row k of one point file is row k of the other.")
    unit: Unit = Field("auto", description="The unit of point files that do not state one.")
    moving_pixel_size: PixelSize | None = None
    fixed_pixel_size: PixelSize | None = None
    moving_channel: Text | None = Field(None, description="The channel to match on, by name or number from 1.")
    fixed_channel: Text | None = None


class PairConfirm(Confirmation):
    """Confirm the answers in `seen`."""

    type: Literal["confirm"]

    def get_target_ids(self) -> Collection[str]:
        return self.seen.keys()


class PairSet(Action):
    """Set the partner of `point`, or mark it as unpaired. Any other point with that partner is unpaired."""

    type: Literal["set"]
    point: MovingId
    partner: FixedId | Literal["none"]

    def get_target_ids(self) -> Collection[str]:
        return {self.point, self.partner} - {NO_PARTNER}


class PairReject(Action):
    """Exclude `partner` as the partner of `point`."""

    type: Literal["reject"]
    point: MovingId
    partner: FixedId

    def get_target_ids(self) -> Collection[str]:
        return self.point, self.partner


class PairUnlock(Action):
    """Clear the confirmed partner and the rejected partners of `point`."""

    type: Literal["unlock"]
    point: MovingId

    def get_target_ids(self) -> Collection[str]:
        return (self.point,)


class PairAdd(Action):
    """Add one or two points under client-generated ids, and optionally confirm a pair of new or existing points."""

    type: Literal["add"]
    points: dict[PointId, Position] = Field(min_length=1, max_length=2)
    pair: tuple[MovingId, FixedId] | None = None

    def get_target_ids(self) -> Collection[str]:
        return set(self.pair or ()) - self.points.keys()


class PairMove(Action):
    """Move a point, and optionally confirm its pair."""

    type: Literal["move"]
    point: PointId
    to: Position
    pair: tuple[MovingId, FixedId] | None = None

    def get_target_ids(self) -> Collection[str]:
        return {self.point, *(self.pair or ())}


class PairDelete(Action):
    """Delete one or two points."""

    type: Literal["delete"]
    points: list[PointId] = Field(min_length=1, max_length=2)

    def get_target_ids(self) -> Collection[str]:
        return self.points


# The class name is an OpenAPI component name, and `at` (the position) is stored in events.
class NamedPlace(BaseModel):
    label: Text
    at: Position
    angle: Coordinate | None = Field(default=None, description="In degrees from the x axis towards the y axis.")
    type: Text | None = None


class PairImport(Action):
    """Add points, skipping duplicates of existing points. With `in_order`, confirm row k of each list as a pair."""

    type: Literal["import"]
    moving: list[NamedPlace] = []
    fixed: list[NamedPlace] = []
    in_order: bool = False
    transform: PairTransform | None = Field(default=None, description="Applied exactly until the next edit.")
    crs: str | None = Field(
        default=None, max_length=20_000, pattern=r"^[^\x00]*$", description="The CRS of the fixed points, for QGIS."
    )


class PairRows(Action):
    """Confirm row k of the uploaded moving points and row k of the uploaded fixed points as a pair."""

    type: Literal["pair_rows"]


class PairRealign(Action):
    """Replace the alignment and the proposed pairs with the result of a search constrained by the confirmed pairs."""

    type: Literal["realign"]


class PairConfigure(Action):
    """Change the given settings."""

    type: Literal["configure"]
    kind: Kind | None = None
    mirrored: bool | None = None
    detector: Detector | None = None
    trust: Trust | None = None


class PairChannel(Action):
    """Match on another channel of one side's image. The search is repeated, and the pairs that users edited stay."""

    type: Literal["channel"]
    side: Literal["moving", "fixed"]
    channel: Text | int = Field(description="A name, or a number from 1. An integer is never taken as a name.")


AnyPairAction = (
    Accept
    | PairConfirm
    | PairSet
    | PairReject
    | PairUnlock
    | PairAdd
    | PairMove
    | PairDelete
    | PairImport
    | PairRows
    | PairRealign
    | PairConfigure
    | PairChannel
)
PairAction = Annotated[AnyPairAction, Field(discriminator="type")]
