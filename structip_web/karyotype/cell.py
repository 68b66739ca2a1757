"""A cell: the evidence for each detected object, computed once, and the labels decoded from it after each edit."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import count, pairwise, starmap
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from structip_web.errors import InputError
from structip_web.karyotype.assignment import format_cell_iscn
from structip_web.karyotype.classes import CLASSES, LABELS, Label
from structip_web.karyotype.geometry.boxes import compute_intersection_areas
from structip_web.karyotype.hypothesis import BandWarning, CellWarning
from structip_web.karyotype.interpretation import Feedback, interpret_cell
from structip_web.karyotype.rearrangements import Product, RearrangementRecord, Segment, build_record
from structip_web.karyotype.rearrangements.segments import UNKNOWN_SEGMENT
from structip_web.karyotype.structure.evidence import StructureEvidence
from structip_web.karyotype.structure.pooling import CellStructure, PooledRearrangement, pool_cells
from structip_web.karyotype.vision.normalization import Banding

Point = tuple[float, float]
type ObjectGeometry = tuple[tuple[float, float, float, float], tuple[Point, ...], float]  # box, axis and width

ALTERNATIVE_COUNT = 4
# An object is a duplicate detection if more than this fraction of its axis lies along another object's axis.
MIN_DUPLICATE_AXIS_FRACTION = 0.7


# `Finding`, `Cell.findings` and `solve` are public names of the library, and so keep their spelling.
class Finding(BaseModel):
    """One detected object with its class scores. Coordinates are (x, y) pixels of the cell's image.

    Attributes
    ----------
    name : str
        The file name of a cut-out, or "object N".
    box : tuple of float
        The bounding box, as (x0, y0, x1, y1).
    outline : tuple of points
        The polygon that bounds the object.
    axis : tuple of points
        The medial axis, from the tip of the p arm to the tip of the q arm.
    width : float
        The width in pixels.
    centromere : point
        The position of the centromere.
    angle : float
        The anticlockwise rotation in degrees, as displayed, that puts the p arm up.
    scores : tuple of float
        The log-probability of each of `classes.LABELS`.
    sheet_label : str or None
        The class under which a finished karyogram sheet shows the object. It is the label unless a user changes it.
    structure : StructureEvidence or None
        The band mapper's reading, or None if it was not checked for structure.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    name: str
    box: tuple[float, float, float, float]
    outline: Annotated[tuple[Point, ...], Field(min_length=3)]
    axis: Annotated[tuple[Point, ...], Field(min_length=2)]
    width: float
    centromere: Point
    angle: float
    scores: Annotated[tuple[float, ...], Field(min_length=len(LABELS), max_length=len(LABELS))]
    sheet_label: Label = None
    structure: StructureEvidence | None = None

    @property
    def length(self) -> float:
        """The length of `axis` in pixels."""
        return sum(starmap(math.dist, pairwise(self.axis)))

    @property
    def objectness(self) -> float:
        """The log-odds that it is a chromosome, and not debris."""
        return float(np.logaddexp.reduce(self.scores[:-1])) - self.scores[-1]

    def translate_by(self, offset: np.ndarray) -> Finding:
        """Return a copy that is moved by `offset`, an (x, y) vector."""
        fields = {name: np.add(getattr(self, name), offset) for name in ("outline", "axis", "centromere")}
        fields["box"] = np.add(self.box, np.tile(offset, 2))
        return Finding(**vars(self) | {name: values.round(1).tolist() for name, values in fields.items()})


def generate_names(findings: Collection[Finding]) -> Iterator[str]:
    """Yield names that none of `findings` has."""
    used_names = {finding.name for finding in findings}
    return (name for number in count(len(used_names) + 1) if (name := f"object {number}") not in used_names)


class Chromosome(Finding):
    """A `Finding` with the label that joint decoding of the cell assigns to it.

    Attributes
    ----------
    label : str or None
        "1" to "22", "X", "Y" or "mar"; None if the object is discarded.
    confidence : float
        The marginal probability of `label`, calibrated on validation cells.
    flagged : bool
        Whether the count prior, `sheet_label` or a suggested rearrangement overruled the object's scores.
    locked : bool
        Whether the caller fixed `label`.
    alternatives : tuple of (label, float)
        Other labels and their probabilities, in descending order.
    rearrangement : RearrangementRecord or None
        The confirmed or suggested rearrangement that produced it.
    product : Product or None
        The product of `rearrangement` that it is.
    abnormal_probability : float
        The probability that it is not one whole normal chromosome, given `label`. Normal variants are normal.
    warning : {"structure", "outline"} or None
        It may be rearranged, though no description is probable; or its outline may be wrong.
    needs_review : bool
        Whether the workspace counts it as "to check", for any reason.
    """

    label: Label
    confidence: float
    flagged: bool
    locked: bool
    alternatives: tuple[tuple[Label, float], ...]
    rearrangement: RearrangementRecord | None = None
    product: Product | None = None
    abnormal_probability: float = 0.0
    warning: CellWarning | None = None
    needs_review: bool = False

    @property
    def segments(self) -> tuple[Segment, ...]:
        """Its parts, from the p tip to the q tip. A normal chromosome has one, and a discarded object none."""
        if self.product:
            return self.product.segments
        return () if self.label is None else (Segment(self.label) if self.label in CLASSES else UNKNOWN_SEGMENT,)


def solve(
    findings: Sequence[Finding],
    locked: Mapping[int, Label] | None = None,
    records: Iterable[RearrangementRecord] = (),
    normal_indices: Collection[int] = (),
) -> tuple[Chromosome, ...]:
    """Label the objects of one cell jointly.

    Parameters
    ----------
    findings : sequence of Finding
        The detected objects.
    locked : mapping of int to label, optional
        Fixed labels, by index into `findings`. The label None discards an object.
    records : iterable of RearrangementRecord, optional
        The cell's rearrangements. One that disagrees with `locked` is ignored.
    normal_indices : collection of int, optional
        The objects that are known not to be rearranged.

    Returns
    -------
    tuple of Chromosome
        One for each of `findings`, in the same order.

    Raises
    ------
    ValueError
        If `locked` holds an invalid index or label.
    """
    interpretations = interpret_cell(
        [finding.scores for finding in findings],
        [finding.structure for finding in findings],
        find_exclusive_pairs(findings),
        Feedback(locked or {}, tuple(records), normal_indices),
        sheet_labels=[finding.sheet_label for finding in findings],
        alternative_count=ALTERNATIVE_COUNT,
    )
    return tuple(
        Chromosome.model_construct(
            **vars(finding) | assignment._asdict(),
            abnormal_probability=probability,
            warning=warning,
            needs_review=needs_review,
        )
        for finding, (assignment, probability, warning, needs_review) in zip(findings, interpretations, strict=True)
    )


def find_exclusive_pairs(findings: Sequence[Finding]) -> tuple[tuple[int, int], ...]:
    """Return the index pairs of `findings` that lie along each other, so that at most one is a chromosome."""
    return find_collinear_pairs(tuple((finding.box, finding.axis, finding.width) for finding in findings))


@lru_cache(maxsize=256)  # relabelling does not change the geometry
def find_collinear_pairs(geometries: tuple[ObjectGeometry, ...]) -> tuple[tuple[int, int], ...]:
    """Return the sorted index pairs of `geometries` in which one axis lies mostly along the other."""
    boxes = np.array([box for box, _, _ in geometries]).reshape(-1, 4)
    axes = [np.array(axis) for _, axis, _ in geometries]
    intersection_areas = compute_intersection_areas(boxes, boxes)
    is_overlapping = intersection_areas > 0.4 * intersection_areas.diagonal()[:, None]
    np.fill_diagonal(is_overlapping, False)
    pairs = {
        (min(i, j), max(i, j))
        for i, j in np.argwhere(is_overlapping).tolist()
        if np.mean(compute_distances_to_path(axes[i], axes[j]) < 0.4 * geometries[j][2]) > MIN_DUPLICATE_AXIS_FRACTION
    }
    return tuple(sorted(pairs))


def compute_distances_to_path(points: np.ndarray, path: np.ndarray) -> np.ndarray:
    """Return the distance from each of `points` to the polyline `path`."""
    segments, offsets = path[1:] - path[:-1], points[:, None] - path[:-1]
    projections = ((offsets * segments).sum(2) / (np.square(segments).sum(1) + 1e-9)).clip(0, 1)
    return np.sqrt(np.square(offsets - projections[..., None] * segments).sum(2).min(1))


@dataclass(frozen=True, eq=False)
class Cell:
    """An analysed cell. It is immutable: each `with_` method returns a corrected copy.

    Attributes
    ----------
    image : ndarray of uint8
        The greyscale spread, or the sheet on which the cut-outs are laid out.
    banding : {"G", "Q"}
        The staining method.
    model : str
        The version of the networks that produced `findings`.
    findings : tuple of Finding
        The detected objects.
    locked : mapping of int to label
        Fixed labels, by index into `findings`.
    records : tuple of RearrangementRecord
        Rearrangements, whose products are given by index into `findings`.
    normal_indices : frozenset of int
        The objects that are known not to be rearranged.
    band_warning : {"reversed", "unknown"} or None
        The bands are R bands, or cannot be read. Every label is then doubtful, and structure is not checked.
    """

    image: np.ndarray = field(repr=False)
    banding: Banding
    model: str
    findings: tuple[Finding, ...] = field(repr=False)
    locked: Mapping[int, Label] = field(default_factory=dict)
    records: tuple[RearrangementRecord, ...] = ()
    normal_indices: frozenset[int] = frozenset()
    band_warning: BandWarning | None = None

    @cached_property
    def chromosomes(self) -> tuple[Chromosome, ...]:
        """The labelled objects, in the order of `findings`. A discarded object has the label None."""
        return solve(self.findings, self.locked, self.records, self.normal_indices)

    @property
    def iscn(self) -> str:
        """The ISCN string, or "none found" if the cell has no chromosomes. A suggestion is written with "?"."""
        labels = [chromosome.label for chromosome in self.chromosomes]
        return format_cell_iscn(labels, [chromosome.rearrangement for chromosome in self.chromosomes])

    def with_labels(self, labels: Mapping[int, Label]) -> Cell:
        """Return a copy in which `labels` are also locked and the other objects are decoded again.

        Parameters
        ----------
        labels : mapping of int to label
            Labels by index into `chromosomes`. The label None discards an object.

        Returns
        -------
        Cell
            The corrected cell.

        Raises
        ------
        ValueError
            If `labels` holds an invalid index or label.
        """
        cell = replace(self, locked={**self.locked, **labels})
        _ = cell.chromosomes  # decode now, so that this call raises for an invalid index or label
        return cell

    def with_rearrangement(self, iscn: str, indices: Sequence[int]) -> Cell:
        """Return a copy in which the objects at `indices` are confirmed as the products of a rearrangement.

        Parameters
        ----------
        iscn : str
            One rearrangement, such as "t(9;22)(q34;q11.2)". It replaces every record that has one of `indices`.
        indices : sequence of int
            One index into `chromosomes` for each product, in any order.

        Returns
        -------
        Cell
            The corrected cell.

        Raises
        ------
        ValueError
            If `iscn` is invalid, or if `indices` does not hold one valid index for each product.
        """
        record = build_record(iscn, indices, [finding.scores for finding in self.findings], self.locked)
        other_records = [other for other in self.records if set(other.indices).isdisjoint(record.indices)]
        labels = {index: product.label for index, product in zip(record.indices, record.products, strict=True)}
        return replace(
            self,
            locked={**self.locked, **labels},
            records=(*other_records, record),
            normal_indices=self.normal_indices.difference(record.indices),
        )

    def with_normal(self, indices: Collection[int]) -> Cell:
        """Return a copy in which the objects at `indices` are not rearranged, which rejects their suggestions.

        Raises
        ------
        ValueError
            If `indices` holds an invalid index.
        """
        if invalid_indices := set(indices).difference(range(len(self.findings))):
            raise InputError(f"There is no object {min(invalid_indices)} in a cell of {len(self.findings)} objects.")
        records = tuple(record for record in self.records if set(record.indices).isdisjoint(indices))
        return replace(self, records=records, normal_indices=self.normal_indices.union(indices))


def find_rearrangements(cells: Iterable[Cell]) -> list[PooledRearrangement]:
    """Pool the cells of one case, and return its confirmed and probable rearrangements.

    Parameters
    ----------
    cells : iterable of Cell
        One or more cells. A confirmation or a rejection in one re-ranks the others.

    Returns
    -------
    list of PooledRearrangement
        The most probable first.
    """
    return pool_cells(
        [
            CellStructure(
                [finding.structure for finding in cell.findings],
                [chromosome.label for chromosome in cell.chromosomes],
                {chromosome.rearrangement for chromosome in cell.chromosomes if chromosome.rearrangement},
                cell.normal_indices,
            )
            for cell in cells
        ]
    )
