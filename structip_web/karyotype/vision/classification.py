"""Prediction of each shape's class, polarity and centromere.

Objectness is the logit that a shape is exactly one complete chromosome, and not a fragment, a cluster or debris.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit, log_expit, log_softmax, logsumexp

from structip_web.karyotype.cell import Finding, ObjectGeometry, find_collinear_pairs
from structip_web.karyotype.geometry.shapes import AXIS_POINT_COUNT, Shape, interpolate_path, normalize_vectors
from structip_web.karyotype.vision.networks import Network
from structip_web.karyotype.vision.normalization import Banding
from structip_web.karyotype.vision.straightening import (
    STRIP_FLIPS,
    STRIP_HEIGHT_PIXELS,
    TIP_MARGIN_WIDTHS,
    CellStatistics,
    compute_axis_intensity,
    extract_strips,
)

# The p arm's fraction of the length, in the order of CLASSES.
CENTROMERIC_INDICES = (
    *(0.49, 0.39, 0.46, 0.28, 0.28, 0.37, 0.38, 0.32, 0.34, 0.30, 0.39, 0.28),
    *(0.17, 0.18, 0.19, 0.41, 0.32, 0.27, 0.45, 0.45, 0.28, 0.28, 0.38, 0.27),
)
CONFIRMED_OBJECTNESS = 30.0  # for an object that a user supplied as one chromosome
MIN_SINGLE_VIEW_PROBABILITY = 0.99  # a less confident prediction is averaged over mirrored views
MIN_CONFIDENT_PROBABILITY = 0.85  # the second pass does not search again where such a candidate lies
BOX_MARGIN_WIDTHS = 0.15


@dataclass(frozen=True)
class Classification:
    shape: Shape
    class_log_probabilities: np.ndarray  # conditional on the shape being one complete chromosome
    objectness: float  # from this shape alone, before rescoring
    direction: int  # of the p arm in the strip
    width_profile: np.ndarray  # the width in each row of the strip
    intensity: float
    tip_margin: float  # the pixels by which the strip extends beyond each tip

    @property
    def confidence(self) -> float:
        """The probability that the shape is one complete chromosome of its most probable class."""
        return float(expit(self.objectness) * np.exp(self.class_log_probabilities.max()))


def classify_shapes(
    classifier: Network,
    normalized_image: np.ndarray,
    shapes: Sequence[Shape],
    statistics: CellStatistics,
    banding: Banding,
    average_views: bool = True,
) -> list[Classification]:
    """Classify `shapes`. If `average_views` is true, average each uncertain prediction over mirrored views."""
    if not shapes:
        return []
    strips, size_features = extract_strips(normalized_image, shapes, statistics, banding)
    logits, objectness = classifier(strips, size_features)  # logits has shape (n, class, direction)
    best_log_probability = logsumexp(log_softmax(logits, axis=(1, 2)), 2).max(1)
    is_confident = (best_log_probability > np.log(MIN_SINGLE_VIEW_PROBABILITY)) & (objectness > 2.5)
    if average_views and len(rows := np.flatnonzero(~is_confident & (objectness > -3))):
        for flip_dimensions, permutation in STRIP_FLIPS[1:]:
            view_logits, view_objectness = classifier(
                np.flip(strips[rows], flip_dimensions).copy(), size_features[rows]
            )
            logits[rows] += view_logits[..., permutation]
            objectness[rows] += view_objectness
        logits[rows] /= len(STRIP_FLIPS)
        objectness[rows] /= len(STRIP_FLIPS)
    log_probabilities = log_softmax(logits, axis=(1, 2))
    class_log_probabilities, directions = logsumexp(log_probabilities, 2), logsumexp(log_probabilities, 1).argmax(1)
    width_profiles = (strips[:, 1] * (strips[:, 0] / 0.5).clip(0, 1)).sum(2)
    return [
        Classification(
            shape=shape,
            class_log_probabilities=class_log_probabilities[row],
            objectness=objectness.item(row),
            direction=directions.item(row),
            width_profile=width_profiles[row],
            intensity=compute_axis_intensity(normalized_image, shape),
            tip_margin=TIP_MARGIN_WIDTHS * statistics.width,
        )
        for row, shape in enumerate(shapes)
    ]


def compute_label_scores(classification: Classification, objectness: float) -> np.ndarray:
    """Return log-probabilities in the order of LABELS, given the logit `objectness`."""
    class_scores = classification.class_log_probabilities
    # The training data has no markers, so a marker is modelled as an object that matches no class well.
    marker_probability = 0.5 * (1.001 - np.exp(class_scores.max())) ** 2
    conditional_scores = np.append(class_scores + np.log1p(-marker_probability), np.log(marker_probability))
    return np.append(conditional_scores + log_expit(objectness), log_expit(-objectness)).astype(float).round(3)


def build_finding(
    classification: Classification, name: str, scale: float = 1.0, centromere_fraction: float | None = None
) -> Finding:
    """Build a finding that is scored as one complete chromosome. `scale` maps its shape to the cell's image."""
    shape = orient_shape(classification).scale_by(scale)
    (box, axis, width), (dx, dy) = _get_geometry(shape), shape.axis[0] - shape.axis[-1]
    if centromere_fraction is None:
        centromere_fraction = _locate_centromere(classification)
    centromere = interpolate_path(shape.axis, np.array(centromere_fraction * shape.length))
    return Finding(
        name=name,
        box=box,
        outline=shape.outline.round(1).tolist(),
        axis=axis,
        width=width,
        centromere=centromere.round(1).tolist(),
        angle=round(np.degrees(np.arctan2(dx, -dy)), 1),
        scores=compute_label_scores(classification, CONFIRMED_OBJECTNESS).tolist(),
    )


def find_exclusive_candidates(classifications: Sequence[Classification]) -> tuple[tuple[int, int], ...]:
    """Return the index pairs that `find_exclusive_pairs` would give for the findings of `classifications`."""
    return find_collinear_pairs(tuple(_get_geometry(orient_shape(each)) for each in classifications))


def _get_geometry(shape: Shape) -> ObjectGeometry:
    width = shape.area / shape.length
    box = (shape.box + BOX_MARGIN_WIDTHS * width * np.array([-1, -1, 1, 1])).clip(0)
    return tuple(box.round(1).tolist()), tuple(map(tuple, shape.axis.round(1).tolist())), round(width, 1)


def to_shape(finding: Finding) -> Shape:
    return Shape(np.array(finding.outline), np.array(finding.axis))


def orient_shape(classification: Classification) -> Shape:
    """Return the shape with its axis ordered from the p tip to the q tip."""
    axis, outline = classification.shape.axis, classification.shape.outline
    if classification.direction % 2:  # the chromosome is so short that its axis was found across the two chromatids
        centre, normal = axis.mean(0), normalize_vectors(axis[-1] - axis[0])[::-1] * [1, -1]
        projections = (outline - centre) @ normal
        axis = centre + np.outer(np.linspace(projections.min(), projections.max(), AXIS_POINT_COUNT), normal)
    return Shape(outline, axis[::-1] if classification.direction >= 2 else axis)


def _locate_centromere(classification: Classification) -> float:
    """Return the narrowest position near the class's expected centromere, as a fraction of the length from p."""
    expected_fraction = CENTROMERIC_INDICES[classification.class_log_probabilities.argmax()]
    if classification.direction % 2:
        return expected_fraction
    margin_fraction = classification.tip_margin / classification.shape.length
    fractions = np.linspace(-margin_fraction, 1 + margin_fraction, STRIP_HEIGHT_PIXELS)
    widths = gaussian_filter1d(classification.width_profile[:: -1 if classification.direction else 1], 1)
    width_residuals = (widths - gaussian_filter1d(widths, 5)) / (widths.max() + 1e-6)
    return float(fractions[np.argmin(width_residuals + 0.04 * ((fractions - expected_fraction) / 0.05) ** 2)])
