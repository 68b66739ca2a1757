"""The schema of a cell's hypothesis. A hypothesis and the cell's picture suffice to draw the karyogram."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from structip_web.hypothesis import Entity, Hypothesis
from structip_web.karyotype.classes import CLASSES, MARKER
from structip_web.karyotype.vision.normalization import Banding

DISCARDED = "discarded"  # the answer that stands for the label None
ANSWERS = (*CLASSES, MARKER, DISCARDED)
EMPTY_CELL_TEXT = "none found"  # shown instead of an ISCN string

# A `type` statement would add these aliases to the OpenAPI schema.
CellKind = Literal["spread", "cutouts"]
CellWarning = Literal["structure", "outline"]
BandWarning = Literal["reversed", "unknown"]
CellAnswer = Annotated[str, Field(pattern=f"^({'|'.join(ANSWERS)})$")]
Coordinate = Annotated[float, Field(ge=-100_000, le=100_000)]
Point = tuple[Coordinate, Coordinate]


class CellNote(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: str = Field(max_length=2000, pattern=r"^[^\x00]*$")  # PostgreSQL cannot store NUL
    at: Point | None = Field(None, description="The image position that the note's arrow points to.")


class CellSegment(BaseModel):
    label: str = Field(description='The class of origin, or "?" for unknown material, whose bands are also "?".')
    start_band: str = Field(description='The band at the upper end, or "pter" or "qter".')
    end_band: str


class CellRearrangement(BaseModel):
    iscn: str = Field(description='The whole rearrangement, without "?".')
    confirmed: bool = Field(description="If false, it is a suggestion.")
    probability: float
    chromosomes: list[str] = Field(description="The ids of all its products, in the order of the string.")
    name: str = Field(description='The name of this product, such as "der(9)".')
    segments: list[CellSegment] = Field(description="The parts of this product, from the p tip to the q tip.")


# The entity of the karyotyping task. The class name is an OpenAPI component name, and so keeps its spelling.
class CellThing(Entity):
    """A chromosome, or a discarded object. Points are (x, y) pixels of the cell's image."""

    flagged: bool = Field(description="The count prior, the sheet's label or a suggestion overruled its scores.")
    sheet_label: str | None = Field(None, description="Its class on the finished karyogram sheet that was uploaded.")
    doubtful: bool = Field(description="Unlocked and flagged or of low confidence; or with a warning or a suggestion.")
    alternatives: list[tuple[str, float]] = Field(description="Other answers and their probabilities, best first.")
    outline: tuple[tuple[float, float], ...]
    axis: tuple[tuple[float, float], ...] = Field(description="From the tip of the p arm to the tip of the q arm.")
    width: float
    centromere: tuple[float, float]
    angle: float = Field(description="The anticlockwise rotation in degrees, as displayed, that puts the p arm up.")
    straight: bool | None = Field(None, description="Displayed straightened along its axis.")
    contrast: float | None = Field(None, description="Multiplies each pixel's difference from mid grey; 1 if absent.")
    brightness: float | None = Field(None, description="Added after the contrast, on an intensity scale of 0 to 1.")
    notes: list[CellNote] | None = None
    rearrangement: CellRearrangement | None = None
    warning: CellWarning | None = Field(None, description="It may be rearranged, or its outline may be wrong.")
    order: int | None = Field(None, description="The position among its homologues, from the left, if a user set it.")

    @property
    def box(self) -> tuple[float, float, float, float]:
        """The bounding box of the outline, as (x0, y0, x1, y1)."""
        xs, ys = zip(*self.outline, strict=True)
        return min(xs), min(ys), max(xs), max(ys)


class CellHypothesis(Hypothesis):
    things: dict[str, CellThing]
    kind: CellKind = Field(description="Cut-outs are laid out on a sheet, which is the cell's image.")
    banding: Banding
    size: tuple[int, int] = Field(description="The image's width and height. The picture may be a smaller copy.")
    levels: tuple[int, int] = Field(description="The grey levels that the karyogram displays as black and white.")
    structure_checked: bool | None = Field(None, description="Absent until the band mapper has read every object.")
    unexplained: list[tuple[float, float, float, float]] = Field(description="Boxes of stained, undetected objects.")
    band_warning: BandWarning | None = Field(None, description="The bands are R bands, or cannot be read.")
    region: list[tuple[float, float]] | None = Field(None, description="The polygon to which a user limited the cell.")
    count_marks: list[tuple[float, float]] | None = Field(None, description="Where a user clicked to count the cell.")
