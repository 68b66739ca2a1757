"""Two-pass candidate search. The second pass covers only what the confident candidates of the first leave uncovered."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from heapq import nlargest
from operator import attrgetter

import numpy as np

from structip_web.karyotype.vision.candidates import (
    Candidate,
    compute_residual_mask,
    detect_candidates,
    detect_residual_candidates,
    merge_candidates,
    trim_branches,
)
from structip_web.karyotype.vision.classification import MIN_CONFIDENT_PROBABILITY, Classification, classify_shapes
from structip_web.karyotype.vision.networks import Network
from structip_web.karyotype.vision.normalization import Banding
from structip_web.karyotype.vision.recombination import add_recombined_candidates
from structip_web.karyotype.vision.reversal import reverse_bands
from structip_web.karyotype.vision.straightening import CellStatistics, compute_cell_statistics

RESIDUAL_VIEWS = ((0, 1.2), (45, 1.0))  # (angle_degrees, scale)
MIN_CLASS_COUNT = 5
MIN_CONFIDENT_FRACTION = 0.25
# Without clear bands, these separate chromosomes from print, textures, and fields of similar objects such as nuclei.
MIN_COMPLETE_OBJECTNESS = 0.5
MIN_COMPLETE_FRACTION = 0.6
MIN_UNBANDED_CLASS_COUNT = 10
MAX_UNBANDED_COUNT = 150
MIN_UNBANDED_WIDTH_PIXELS = 14  # at the scale where they are best detected; chromosomes are then about 21 wide
MAX_UNBANDED_RADIUS = 8  # the median distance from the centre of the spread, in chromosome lengths; about 3 is usual
MAX_SPLIT_CANDIDATE_COUNT = 4
SPLIT_POSITION_COUNT = 9


@dataclass(frozen=True)
class FirstPass:
    normalized_image: np.ndarray
    candidates: list[Candidate]
    classifications: list[Classification]  # one for each candidate
    statistics: CellStatistics
    outline_image: np.ndarray  # what the detector and the segmenter read
    is_reversed: bool = False  # `normalized_image` has its dark and pale bands exchanged

    @cached_property
    def supported_results(self) -> list[Classification]:
        pairs = zip(self.candidates, self.classifications, strict=True)
        return [result for candidate, result in pairs if candidate.is_well_supported]

    @cached_property
    def complete_results(self) -> list[Classification]:
        """The supported results that are shaped like one complete chromosome, whatever their bands."""
        return [result for result in self.supported_results if result.objectness > MIN_COMPLETE_OBJECTNESS]

    @cached_property
    def confident_results(self) -> list[Classification]:
        """The supported results whose class is also clear."""
        return [result for result in self.supported_results if result.confidence > MIN_CONFIDENT_PROBABILITY]

    @property
    def confident_fraction(self) -> float:
        return len(self.confident_results) / len(self.supported_results)

    @property
    def score(self) -> int:
        """A measure for comparing passes over the same image."""
        return len(self.complete_results) + len(self.confident_results)

    @property
    def has_plausible_count(self) -> bool:
        return len(self.supported_results) <= MAX_UNBANDED_COUNT

    @property
    def shows_chromosomes(self) -> bool:
        """Whether the bands, or else the shapes and their variety, are those of chromosomes."""
        if (
            self.confident_fraction >= MIN_CONFIDENT_FRACTION
            and _count_classes(self.confident_results) >= MIN_CLASS_COUNT
        ):
            return True
        centres = np.array([result.shape.axis.mean(0) for result in self.supported_results])
        distances = np.linalg.norm(centres - np.median(centres, axis=0), axis=1)
        return (
            self.has_plausible_count
            and self.statistics.width >= MIN_UNBANDED_WIDTH_PIXELS
            and float(np.median(distances)) <= MAX_UNBANDED_RADIUS * self.statistics.length
            and len(self.complete_results) >= MIN_COMPLETE_FRACTION * len(self.supported_results)
            and _count_classes(self.complete_results) >= MIN_UNBANDED_CLASS_COUNT
        )


@dataclass(frozen=True)
class CandidateSet:
    candidates: list[Candidate]
    classifications: list[Classification]  # one for each candidate
    statistics: CellStatistics
    confident_count: int  # in the first pass
    residual_fractions: np.ndarray  # the fraction of each candidate's area that lies outside the confident candidates


def estimate_cell_statistics(normalized_image: np.ndarray, candidates: list[Candidate]) -> CellStatistics | None:
    """Return the statistics of the well-supported `candidates`, or None if there are none."""
    shapes = [candidate.shape for candidate in candidates if candidate.is_well_supported]
    return compute_cell_statistics(normalized_image, shapes) if shapes else None


def run_first_pass(
    detector: Network,
    segmenter: Network,
    classifier: Network,
    normalized_image: np.ndarray,
    banding: Banding,
    outline_image: np.ndarray | None = None,
) -> FirstPass | None:
    """Detect, segment and classify the candidates in `normalized_image`, or return None if none is well supported.

    If `outline_image` is given, the candidates are detected and segmented in it instead.
    """
    outline_image = normalized_image if outline_image is None else outline_image
    candidates = merge_candidates([], detect_candidates(detector, segmenter, outline_image, view_count=4))
    if (statistics := estimate_cell_statistics(normalized_image, candidates)) is None:
        return None
    candidates = [trim_branches(candidate, statistics.width) for candidate in candidates]
    shapes = [candidate.shape for candidate in candidates]
    classifications = classify_shapes(classifier, normalized_image, shapes, statistics, banding)
    return FirstPass(normalized_image, candidates, classifications, statistics, outline_image)


def reverse_first_pass(classifier: Network, first_pass: FirstPass, banding: Banding) -> FirstPass:
    """Classify the candidates of `first_pass` again, as if they had R bands."""
    statistics, supported_shapes = first_pass.statistics, [result.shape for result in first_pass.supported_results]
    image = reverse_bands(first_pass.normalized_image, supported_shapes, statistics)
    shapes = [candidate.shape for candidate in first_pass.candidates]
    classifications = classify_shapes(classifier, image, shapes, statistics, banding, average_views=False)
    return FirstPass(
        image, first_pass.candidates, classifications, statistics, first_pass.outline_image, is_reversed=True
    )


def find_candidates(
    detector: Network, segmenter: Network, classifier: Network, normalized_image: np.ndarray, banding: Banding
) -> CandidateSet | None:
    """Run both passes on `normalized_image`, at the working scale. Return None if it shows no chromosomes."""
    first_pass = run_first_pass(detector, segmenter, classifier, normalized_image, banding)
    if first_pass is None or not first_pass.shows_chromosomes:
        return None
    return run_second_pass(detector, segmenter, classifier, first_pass, banding)


def run_second_pass(
    detector: Network, segmenter: Network, classifier: Network, first_pass: FirstPass, banding: Banding
) -> CandidateSet:
    """Add the candidates in what the confident candidates of `first_pass` leave uncovered."""
    normalized_image, statistics = first_pass.normalized_image, first_pass.statistics
    candidates, classifications = first_pass.candidates, list(first_pass.classifications)
    run_classifier = partial(classify_shapes, classifier, normalized_image, statistics=statistics, banding=banding)
    confident_shapes = [result.shape for result in first_pass.confident_results]
    foreground_mask = first_pass.outline_image > 0.3 * statistics.intensity
    residual_mask = compute_residual_mask(foreground_mask, confident_shapes, statistics.width)
    residual_candidates = [
        trim_branches(candidate, statistics.width)
        for view in RESIDUAL_VIEWS
        for candidate in detect_residual_candidates(detector, segmenter, first_pass.outline_image, residual_mask, *view)
    ]
    candidates = merge_candidates(candidates, residual_candidates)

    # The detector proposes one box for two chromosomes that lie end to end. Only the classifier can find the boundary.
    long_candidates = [
        candidate
        for candidate in candidates
        if candidate.shape not in confident_shapes
        and candidate.shape.compute_fraction_inside(residual_mask) > 0.6
        and candidate.shape.length > 0.65 * statistics.length
    ]
    candidates = merge_candidates(candidates, _split_candidates(long_candidates, statistics.length, run_classifier))

    def classify_new_candidates() -> None:
        classifications.extend(run_classifier([candidate.shape for candidate in candidates[len(classifications) :]]))

    classify_new_candidates()
    candidates = add_recombined_candidates(candidates, classifications, statistics.width, run_classifier)
    classify_new_candidates()
    residual_fractions = np.array([candidate.shape.compute_fraction_inside(residual_mask) for candidate in candidates])
    return CandidateSet(candidates, classifications, statistics, len(confident_shapes), residual_fractions)


def _split_candidates(
    candidates: Sequence[Candidate], median_length: float, classify: Callable[..., list[Classification]]
) -> list[Candidate]:
    """Return the most recognisable first part and last part of each of the best supported `candidates`."""
    parts = []
    for candidate in nlargest(MAX_SPLIT_CANDIDATE_COUNT, candidates, attrgetter("total_vote_area")):
        min_fraction = min(0.3 * median_length / candidate.shape.length, 0.4)
        for segments in candidate.shape.split_at(np.linspace(min_fraction, 1 - min_fraction, SPLIT_POSITION_COUNT)):
            best_result = max(classify(segments, average_views=False), key=attrgetter("confidence"), default=None)
            if best_result and best_result.confidence > 0.1:
                parts.append(Candidate(best_result.shape, candidate.quality, box_iou=0.0, vote_area=0.0))
    return parts


def _count_classes(classifications: list[Classification]) -> int:
    return len({classification.class_log_probabilities.argmax() for classification in classifications})
