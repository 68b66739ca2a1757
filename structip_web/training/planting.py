"""Plants synthetic rearrangements in an analysed cell, to measure what the band mapper finds. It needs no torch.

The derivative is drawn as an image and segmented afresh, so this shares no rendering code with training.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from structip_web.karyotype.cell import Cell
from structip_web.karyotype.classes import CLASSES, Label
from structip_web.karyotype.geometry.shapes import Shape, extract_shape, interpolate_path
from structip_web.karyotype.rearrangements import Product
from structip_web.karyotype.structure.genome import (
    BIN_CLASSES,
    BIN_COUNTS,
    BIN_STARTS,
    CENTROMERE_FRACTIONS,
    locate_breakpoint,
)
from structip_web.karyotype.structure.kinds import Kind
from structip_web.karyotype.vision.classification import classify_shapes
from structip_web.karyotype.vision.description import describe_shapes
from structip_web.karyotype.vision.editing import EditContext
from structip_web.karyotype.vision.networks import Models
from structip_web.karyotype.vision.straightening import TIP_MARGIN_WIDTHS, straighten_shapes
from structip_web.training.examples import to_class_indices
from structip_web.training.mapper.examples import ROW_DTYPE, SOURCE_ROW_COUNT, Role, draw_ring
from structip_web.training.mapper.splices import Splicer

MEGABASES_PER_BIN = 6.8
_OPERATIONS = {
    "reciprocal translocation": "t",
    "unbalanced translocation": "der",
    "deletion": "del",
    "duplication": "dup",
    "inversion": "inv",
    "balanced insertion": "ins",
    "unbalanced insertion": "der",
    "Robertsonian fusion": "der",
    "isochromosome": "i",
    "dicentric": "dic",
    "ring": "r",
}

type Piece = tuple[int, float, float]  # an object's index, and a start and an end as fractions of its ideogram


@dataclass(frozen=True)
class PlantedScore:
    kind: str
    size_megabases: float  # of the largest segment that is moved, lost or gained; NaN for whole arms
    is_marked: bool  # a product needs review
    is_named: bool  # the suggestion has the right operation and classes
    breakpoint_error_megabases: float  # NaN unless it is named and has bands


def score_planted(cell: Cell, true_labels: Sequence[Label], models: Models, seed: int) -> Iterator[PlantedScore]:
    """Plant each kind of rearrangement in turn among the correctly labelled chromosomes of `cell`."""
    context = EditContext(cell)
    rows = np.zeros(len(true_labels), ROW_DTYPE)
    rows["label"] = to_class_indices([label or "" for label in true_labels])
    rows["length"] = [finding.length * context.scale / context.width for finding in cell.findings]
    is_correct = np.array([each.label == label for each, label in zip(cell.chromosomes, true_labels, strict=True)])
    rows["role"] = np.where(is_correct & (rows["label"] >= 0), Role.SOURCE, Role.ARTEFACT)
    if not (rows["role"] == Role.SOURCE).any():
        return
    splicer = Splicer(rows, np.zeros(len(rows), int), np.ones(len(rows)), seed)
    planners = (
        *(splicer.plan_translocation, splicer.plan_translocation, splicer.plan_deletion, splicer.plan_duplication),
        *(splicer.plan_inversion, splicer.plan_insertion, splicer.plan_insertion, splicer.plan_robertsonian),
        *(splicer.plan_isochromosome, splicer.plan_dicentric, splicer.plan_normal),
    )
    for (kind, operation), planner in zip(_OPERATIONS.items(), planners, strict=True):
        for plan in splicer.sample_plans(planner, 1):
            pieces = list(zip(*(plan[name].tolist() for name in ("sources", "starts", "ends")), strict=True))
            host, donor = pieces[0][0], pieces[-1][0]
            products = {host: _draw_pieces(context, rows["label"], pieces)}
            if kind == "reciprocal translocation":
                products[donor] = _draw_pieces(context, rows["label"], _find_reciprocal_pieces(plan, host, donor))
            elif kind == "balanced insertion":
                donor = next(index for index, _, _ in pieces if rows["label"][index] != rows["label"][host])
                start, end = _to_fractions(plan["breakpoints"][1:]).tolist()
                products[donor] = _draw_pieces(context, rows["label"], [(donor, 0, start), (donor, end, 1)])
            elif kind == "ring":
                shape = _get_shape(context, host)
                (strip,) = straighten_shapes(context.normalized_image, [shape], context.statistics, SOURCE_ROW_COUNT)
                products[host] = draw_ring(strip, shape.length, context.width, splicer.rng)
            is_fusion = plan["kind"] in (Kind.WHOLE_ARM, Kind.DICENTRIC) and rows["label"][host] != rows["label"][donor]
            planted = _replace_findings(context, models, products).with_labels({donor: None} if is_fusion else {})
            yield _score_suggestion(kind, operation, plan, planted, list(products))


def _get_shape(context: EditContext, index: int) -> Shape:
    finding = context.cell.findings[index]
    return Shape(np.array(finding.outline), np.array(finding.axis)).scale_by(context.scale)


def _to_fractions(positions: np.ndarray) -> np.ndarray:
    classes = BIN_CLASSES[positions.astype(int)]
    return (positions - BIN_STARTS[classes]) / BIN_COUNTS[classes]


def _find_reciprocal_pieces(plan: np.void, host: int, donor: int) -> list[Piece]:
    host_break, donor_break = _to_fractions(plan["breakpoints"][:2]).tolist()
    return [(donor, 1 - float(plan["ends"][-1]), donor_break), (host, host_break, 1 - float(plan["starts"][0]))]


def _draw_pieces(context: EditContext, labels: np.ndarray, pieces: list[Piece]) -> tuple[np.ndarray, np.ndarray]:
    """Stack the straightened `pieces`, and return the image and the mask. Bands are located from the centromere."""
    margin, parts = round(TIP_MARGIN_WIDTHS * context.width), []
    for number, (index, start, end) in enumerate(pieces):
        shape = _get_shape(context, index)
        row_count = round(shape.length) + 2 * margin
        (strip,) = straighten_shapes(context.normalized_image, [shape], context.statistics, row_count)
        path = interpolate_path(shape.axis, np.linspace(0, shape.length, 101))
        offsets = path / context.scale - context.cell.findings[index].centromere
        centromere = np.linalg.norm(offsets, axis=1).argmin()
        expected_centromere = CENTROMERE_FRACTIONS.item(labels.item(index))
        fractions = np.interp([start, end], [0, expected_centromere, 1], [0, int(centromere) / 100, 1])
        first_row, last_row = np.round(margin + fractions * shape.length).astype(int)
        step = 1 if end > start else -1
        first_row, last_row = (
            first_row - step * margin * (number == 0),
            last_row + step * margin * (number == len(pieces) - 1),
        )
        strip_rows = np.arange(first_row, last_row, step)
        parts.append(strip.take(strip_rows, axis=1, mode="clip"))
    channels = np.concatenate(parts, 1).transpose(1, 2, 0)
    channels = cv2.resize(channels, (round(2 * context.width), len(channels)), interpolation=cv2.INTER_CUBIC)
    channels = np.pad(channels, [(margin, margin), (margin, margin), (0, 0)])
    return channels[..., 0].copy(), cv2.GaussianBlur(channels[..., 1].copy(), (0, 0), 1) > 0.5


def _replace_findings(context: EditContext, models: Models, products: dict[int, tuple[np.ndarray, np.ndarray]]) -> Cell:
    """Return the cell with the evidence of each object in `products` replaced. Its outline stays where it was."""
    cell, statistics = context.cell, replace(context.statistics, intensity=0.6)
    findings = list(cell.findings)
    for index, (image, mask) in products.items():
        shapes = list(filter(None, [extract_shape(mask, np.zeros(2))]))
        classifications = classify_shapes(models.classifier, image, shapes, statistics, cell.banding)
        for description in describe_shapes(models.mapper, image, classifications, statistics):
            finding = description.to_finding("", 1)
            findings[index] = findings[index].model_copy(
                update={"scores": finding.scores, "structure": finding.structure}
            )
    return replace(cell, findings=tuple(findings))


def _score_suggestion(kind: str, operation: str, plan: np.void, cell: Cell, indices: list[int]) -> PlantedScore:
    chromosomes = [cell.chromosomes[index] for index in indices]
    positions = np.array([value for value in plan["breakpoints"].tolist() if math.isfinite(value)])
    classes = BIN_CLASSES[positions.astype(int)]
    record, product = chromosomes[0].rearrangement, chromosomes[0].product
    is_named = False
    if record and product:
        labels = {segment.label for segment in product.segments} - {"?"}
        has_operation = record.iscn.partition("(")[0].replace("idic", "dic") == operation
        is_named = has_operation and labels == {CLASSES[index] for index in classes}
    size = error = np.nan
    if plan["kind"] == Kind.TRANSLOCATION:
        tips = [1 - plan["starts"][0], plan["ends"][-1]]
        distances = abs(_to_fractions(positions) - tips) * BIN_COUNTS[classes]
        size = float(distances.max())
    elif plan["kind"] <= Kind.INSERTION:
        size = positions[-1] - positions[-2]
    if is_named and product and plan["kind"] <= Kind.INSERTION:
        error = float(np.mean([_measure_error(product, position) for position in positions]))
    is_marked = any(chromosome.needs_review for chromosome in chromosomes)
    return PlantedScore(kind, MEGABASES_PER_BIN * size, is_marked, is_named, MEGABASES_PER_BIN * error)


def _measure_error(product: Product, position: float) -> float:
    """Return the bins from the genome `position` to the nearest end of a segment of `product`, or of its class."""
    class_index = BIN_CLASSES[int(position)]
    label = CLASSES[class_index]
    bands = [band for each in product.segments if each.label == label for band in (each.start_band, each.end_band)]
    offset = position - BIN_STARTS[class_index]
    is_tip = min(offset, BIN_COUNTS[class_index] - offset) < 0.01
    bands = ["pter", "qter"] if is_tip else [band for band in bands if not band.endswith("ter")]
    return min(abs(locate_breakpoint(label, band) - offset) for band in bands)
