"""Combines the classifier's and the band mapper's readings of each shape into a finding."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, log_expit, log_softmax

from structip_web.karyotype.cell import Finding
from structip_web.karyotype.structure.evidence import StructureEvidence, decode_breakpoints, encode_breakpoints
from structip_web.karyotype.structure.kinds import Kind
from structip_web.karyotype.structure.priors import CHROMOSOME_RATES, compute_abnormal_weights
from structip_web.karyotype.vision.band_mapping import BandMap, map_shapes
from structip_web.karyotype.vision.classification import (
    CONFIRMED_OBJECTNESS,
    Classification,
    build_finding,
    orient_shape,
)
from structip_web.karyotype.vision.networks import Network
from structip_web.karyotype.vision.straightening import MIN_RELIABLE_SHAPE_COUNT, CellStatistics

CLASSIFIER_WEIGHT, MAPPER_WEIGHT = 0.75, 0.3  # of their class scores
ARTEFACT_LOG_ODDS = -2.5  # the prior, against a normal chromosome
# The median chromosome's log-odds of being abnormal exceed this only if the stain or the optics are unfamiliar.
MAX_BASELINE_LOG_ODDS = -8.0
MIN_DERIVATIVE_POSE_ODDS = 0.3  # above these odds of being abnormal, the classifier's polarity is not trusted


@dataclass(frozen=True)
class Description:
    """One shape's readings. Odds are relative to its being a normal chromosome."""

    classification: Classification
    band_map: BandMap
    structure: StructureEvidence
    abnormal_weights: np.ndarray  # the odds of a derivative of each class, and of an unknown origin
    normal_objectness: float  # the log-odds of a normal chromosome, against an artefact
    abnormal_objectness: float  # the same for an abnormal one

    @property
    def abnormal_odds(self) -> float:
        return float(CHROMOSOME_RATES @ np.exp(self.structure.log_ratios))

    def to_finding(self, name: str, scale: float, objectness: float = CONFIRMED_OBJECTNESS) -> Finding:
        """Build its finding. `objectness` is the logit of one whole chromosome; `scale` maps it to the cell's image."""
        classification, centromere_fraction = self.classification, None
        if self.abnormal_odds > MIN_DERIVATIVE_POSE_ODDS:
            centromere_fraction = self.band_map.centromere_fraction
            if not self.band_map.is_upright:
                classification = replace(classification, direction=(classification.direction + 2) % 4)
                centromere_fraction = 1 - centromere_fraction
        weights = np.append(np.exp(classification.class_log_probabilities), 0) + self.abnormal_weights
        scores = np.append(np.log(weights / weights.sum()) + log_expit(objectness), log_expit(-objectness))
        finding = build_finding(classification, name, scale, centromere_fraction)
        return finding.model_copy(update={"scores": tuple(scores.round(3).tolist()), "structure": self.structure})


def describe_shapes(
    mapper: Network,
    normalized_image: np.ndarray,
    classifications: Sequence[Classification],
    statistics: CellStatistics,
    temperature: float = 1.0,
) -> list[Description]:
    """Run the band mapper on the shape of each of `classifications`. `temperature` divides the class scores."""
    shapes = list(map(orient_shape, classifications))
    band_maps = map_shapes(mapper, normalized_image, shapes, statistics)
    kind_scores = np.reshape([band_map.kind_scores for band_map in band_maps], (-1, len(Kind)))
    artefact_scores = kind_scores[:, Kind.ARTEFACT] + ARTEFACT_LOG_ODDS
    normal_scores, abnormal_scores = kind_scores[:, Kind.NORMAL], kind_scores[:, : Kind.NORMAL]
    normal_objectness = normal_scores - artefact_scores
    abnormal_objectness = np.logaddexp.reduce(abnormal_scores + np.log(CHROMOSOME_RATES), 1) - artefact_scores
    # A normal chromosome with a faulty outline is no rearrangement, so both explain an odd appearance.
    log_ratios = abnormal_scores - np.logaddexp(normal_scores, artefact_scores)[:, None]
    if len(shapes) >= MIN_RELIABLE_SHAPE_COUNT:
        baseline = np.median(np.log(np.exp(log_ratios) @ CHROMOSOME_RATES))
        log_ratios -= max(baseline - MAX_BASELINE_LOG_ODDS, 0)
    rows = zip(classifications, band_maps, log_ratios, normal_objectness, abnormal_objectness, strict=True)
    return [_build_description(temperature, *row) for row in rows]


def _build_description(
    temperature: float,
    classification: Classification,
    band_map: BandMap,
    log_ratios: np.ndarray,
    normal_objectness: float,
    abnormal_objectness: float,
) -> Description:
    class_scores = log_softmax(
        (CLASSIFIER_WEIGHT * classification.class_log_probabilities + MAPPER_WEIGHT * band_map.class_scores)
        / temperature
    ).astype(float)
    structure = StructureEvidence(
        class_scores=class_scores.round(1).tolist(),
        log_ratios=log_ratios.round(1).tolist(),
        breakpoints=encode_breakpoints(band_map.breakpoints, log_ratios),
        artefact_probability=round(float(expit(-np.logaddexp(normal_objectness, abnormal_objectness))), 2),
    )
    abnormal_weights = compute_abnormal_weights(log_ratios, decode_breakpoints(structure.breakpoints))
    classification = replace(classification, class_log_probabilities=class_scores)
    return Description(classification, band_map, structure, abnormal_weights, normal_objectness, abnormal_objectness)
