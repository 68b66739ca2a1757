"""Finds rings, fragments and markers in a spread. The detector and the rescorer have learnt to take them for debris."""

from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp

from structip_web.karyotype.cell import Finding
from structip_web.karyotype.geometry.boxes import compute_ious
from structip_web.karyotype.structure.kinds import LOCATED_KIND_COUNT, Kind
from structip_web.karyotype.structure.markers import raise_marker_score
from structip_web.karyotype.structure.priors import CELL_RATES
from structip_web.karyotype.vision.classification import classify_shapes, to_shape
from structip_web.karyotype.vision.description import Description, describe_shapes
from structip_web.karyotype.vision.networks import Models
from structip_web.karyotype.vision.normalization import Banding
from structip_web.karyotype.vision.other_objects import find_other_objects
from structip_web.karyotype.vision.straightening import CellStatistics

DEBRIS_RATE = 0.3  # the objects that `find_other_objects` yields in a normal validation cell
MAX_RING_ELONGATION = 2.0  # of a finding's length to its width
MIN_SAME_BOX_IOU = 0.5
MIN_LOG_ODDS = -2.5  # a less probable marker is not listed
# A curled chromosome imitates a ring, so a missing class may outweigh one. Debris imitates the other kinds too well to
# count them.
MAX_RING_LOG_ODDS, MAX_OTHER_LOG_ODDS = 1.5, -0.3
UNDETECTED_OBJECTNESS = -6.0  # of a normal chromosome that the detector has missed


def add_markers(
    models: Models,
    normalized_image: np.ndarray,
    banding: Banding,
    statistics: CellStatistics,
    findings: Sequence[Finding],
    scale: float,
) -> list[Finding]:
    """Return `findings` with each plausible marker, which replaces any other finding of the same object.

    `scale` maps `normalized_image` to the coordinates of `findings`.
    """
    chromosomes = [
        to_shape(finding).scale_by(1 / scale)
        for finding in findings
        if finding.scores[-1] < np.log(0.5) and finding.length > MAX_RING_ELONGATION * finding.width
    ]
    shapes = list(find_other_objects(normalized_image, chromosomes, statistics))
    classifications = classify_shapes(
        models.classifier, normalized_image, shapes, statistics, banding, average_views=False
    )
    results = list(findings)
    for description in describe_shapes(models.mapper, normalized_image, classifications, statistics):
        marker = description.to_finding("", scale, UNDETECTED_OBJECTNESS)
        ious = compute_ious(np.array([marker.box]), np.array([finding.box for finding in results]))[0]
        rivals = [finding for finding, iou in zip(results, ious, strict=True) if iou > MIN_SAME_BOX_IOU]
        scores = np.array(min([marker, *rivals], key=lambda finding: finding.scores[-1]).scores)
        if (log_odds := scores[-1] + _compute_log_odds(description)) > MIN_LOG_ODDS:
            is_ring = description.band_map.kind_scores[Kind.RING : Kind.NORMAL].argmax() == 0
            limit = scores.max() + (MAX_RING_LOG_ODDS if is_ring else MAX_OTHER_LOG_ODDS)
            scores = raise_marker_score(scores, min(log_odds, limit)).round(3)
            marker = marker.model_copy(update={"scores": tuple(scores.tolist())})
            results = [*(finding for finding in results if finding not in rivals), marker]
    return results


def _compute_log_odds(description: Description) -> float:
    """Return the log-odds of a ring, fragment or marker, against debris."""
    scores = description.band_map.kind_scores
    likelihood = logsumexp(scores[LOCATED_KIND_COUNT : Kind.NORMAL], b=CELL_RATES[LOCATED_KIND_COUNT:])
    return float(likelihood - scores[Kind.ARTEFACT] - np.log(DEBRIS_RATE))
