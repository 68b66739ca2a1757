"""The actions that users can apply to a cell. The names of the concrete classes are OpenAPI component names."""

from collections.abc import Collection
from typing import Annotated, Literal

from pydantic import Field

from structip_web.interaction.protocol import Accept, Action, Confirmation, EntityId, Text
from structip_web.karyotype.hypothesis import CellAnswer, CellNote, Point

Stroke = Annotated[list[Point], Field(min_length=1, max_length=1000)]


class SingleTargetAction(Action):
    chromosome: EntityId

    def get_target_ids(self) -> Collection[str]:
        return [self.chromosome]


class MultiTargetAction(Action):
    chromosomes: list[EntityId] = Field(min_length=1, max_length=1000)

    def get_target_ids(self) -> Collection[str]:
        return self.chromosomes


class Correction(Confirmation):
    seen: dict[EntityId, Text] = Field({}, description="Displayed answers to confirm as well, as in passive review.")
    resolve: bool = Field(True, description="If false, no other chromosome's label changes.")


class CellLabel(Correction, SingleTargetAction):
    """Locks a chromosome in a class, or discards it."""

    type: Literal["label"]
    label: CellAnswer


class CellSwap(Correction, MultiTargetAction):
    """Locks each of two chromosomes in the other's class. Put both in `seen` to detect a concurrent change."""

    type: Literal["swap"]
    chromosomes: list[EntityId] = Field(min_length=2, max_length=2)


class CellConfirm(Correction):
    """Locks the chromosomes in `seen` in their current classes."""

    type: Literal["confirm"]
    seen: dict[EntityId, Text] = Field(min_length=1)


class CellUnlock(MultiTargetAction):
    type: Literal["unlock"]


class CellAdjust(MultiTargetAction):
    """Changes how chromosomes are displayed. Omitted fields keep their values."""

    type: Literal["adjust"]
    angle: float | None = Field(None, ge=-360, le=360)
    centromere: Point | None = None
    straight: bool | None = None
    contrast: float | None = Field(None, ge=0.25, le=4)
    brightness: float | None = Field(None, ge=-0.5, le=0.5)


class CellAnnotate(SingleTargetAction):
    """Replaces a chromosome's arrows and notes."""

    type: Literal["annotate"]
    notes: list[CellNote] = Field(max_length=20)


class CellRearrange(MultiTargetAction):
    """Confirms chromosomes, in any order, as the products of a rearrangement. It replaces their earlier records."""

    type: Literal["rearrange"]
    iscn: Text
    source: Text | None = Field(None, description="The model version or colleague's action that led to the proposal.")


class CellReject(MultiTargetAction):
    """Marks chromosomes as normal, and removes their rearrangements from every product."""

    type: Literal["reject"]


class CellCheckStructure(Action):
    """Checks a cell that lacks `structure_checked` for rearrangements. Every correction is kept."""

    type: Literal["check_structure"]


class CellReorder(MultiTargetAction):
    """Displays homologues in the given order, from left to right."""

    type: Literal["reorder"]


class CellDivide(SingleTargetAction):
    """Splits an object at a stroke across it, or separates the chromosome along a stroke from one that it crosses."""

    type: Literal["split", "separate"]
    stroke: Stroke


class CellJoin(MultiTargetAction):
    type: Literal["join"]


class CellAdd(Action):
    """Adds the chromosome under one point, or along a stroke from tip to tip."""

    type: Literal["add"]
    stroke: Stroke


class CellRedraw(SingleTargetAction):
    """Replaces an object by the chromosome along a stroke from tip to tip."""

    type: Literal["redraw"]
    stroke: Stroke


class CellRetouch(SingleTargetAction):
    type: Literal["paint", "erase"]
    stroke: Stroke
    radius: float = Field(gt=0)


class CellRegion(Action):
    """Analyses a spread again within a polygon, or a rectangle if given two corners. Every correction is kept."""

    type: Literal["region"]
    stroke: Stroke


class CellCount(Action):
    """Replaces the marks of a count by clicking. It changes no label."""

    type: Literal["count"]
    marks: list[Point] = Field(max_length=500)


LabellingAction = Accept | CellLabel | CellSwap | CellConfirm
OutliningAction = CellDivide | CellJoin | CellAdd | CellRedraw | CellRetouch
StructureAction = CellRearrange | CellReject | CellReorder
WholeCellAction = CellCheckStructure | CellRegion | CellCount
CellAction = Annotated[
    LabellingAction | OutliningAction | StructureAction | WholeCellAction | CellUnlock | CellAdjust | CellAnnotate,
    Field(discriminator="type"),
]
