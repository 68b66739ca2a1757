"""The search for the scale and the normalization at which a spread's chromosomes are best detected."""

import numpy as np

from structip_web.karyotype.geometry.boxes import compute_median_diagonal
from structip_web.karyotype.structure.markers import MAX_DIPLOID_COUNT
from structip_web.karyotype.vision.candidate_search import (
    MIN_CLASS_COUNT,
    MIN_CONFIDENT_FRACTION,
    FirstPass,
    reverse_first_pass,
    run_first_pass,
)
from structip_web.karyotype.vision.detection import (
    DETECTOR_DIAGONAL_PIXELS,
    DETECTOR_SCALE,
    Proposals,
    cluster_votes,
    predict_votes,
    rescale_image,
)
from structip_web.karyotype.vision.networks import Models, Network
from structip_web.karyotype.vision.normalization import (
    Banding,
    close_chromatid_gaps,
    equalize_contrast,
    normalize_intensity,
)

INITIAL_IMAGE_SIZES_PIXELS = (385, 770, 190, 1300)  # detector input sizes from which the scale search starts, in order
SCANNED_IMAGE_SIZES_PIXELS = (190, 270, 385, 545, 770, 1090)
MAX_WORKING_PIXEL_COUNT = 12_000_000
WORKING_WIDTH_PIXELS = 21  # a typical chromosome's width at the working scale
CHROMATID_WIDTH_FRACTION = 0.4  # of its chromosome
DIPLOID_COUNT_RANGE = range(35, MAX_DIPLOID_COUNT + 1)
MIN_CONFIDENT_QUALITY = 0.6
MIN_CONFIDENT_SUPPORT = 2.2
MAX_CONFIDENT_BOX_COUNT = 250  # more confident boxes indicate a texture, not a cell
SUFFICIENT_SCORE = 58  # of a first pass; a perfect one of 46 chromosomes scores 92
MIN_SCORE_RATIO = 1.1  # by which a fallback must improve the score


def find_best_first_pass(models: Models, grey: np.ndarray, banding: Banding) -> tuple[FirstPass, float] | None:
    """Return the best first pass over `grey` and its scale, or None if no pass shows chromosomes.

    The standard pass brings the median chromosome to a fixed length. That fails for condensed chromosomes, which
    become too wide, and for dim ones, so a poor result is compared with passes at the scale that the detector prefers.
    The last passes are for separated chromatids, which the detector takes for two chromosomes.
    """
    best_result: tuple[FirstPass, float] | None = None
    best_score = 0.0

    def try_pass(normalized_image: np.ndarray, scale: float, outline_image: np.ndarray | None = None) -> None:
        nonlocal best_result, best_score
        networks = models.detector, models.segmenter, models.classifier
        first_pass = run_first_pass(*networks, normalized_image, banding, outline_image)
        if first_pass and first_pass.confident_fraction < MIN_CONFIDENT_FRACTION and first_pass.has_plausible_count:
            reversed_pass = reverse_first_pass(models.classifier, first_pass, banding)
            if reversed_pass.confident_fraction > MIN_CONFIDENT_FRACTION + first_pass.confident_fraction:
                first_pass = reversed_pass
        if first_pass and first_pass.shows_chromosomes and first_pass.score > MIN_SCORE_RATIO * best_score:
            best_result, best_score = (first_pass, scale), first_pass.score

    def try_closed_pass(normalized_image: np.ndarray, scale: float) -> None:
        try_pass(normalized_image, scale, close_chromatid_gaps(normalized_image, WORKING_WIDTH_PIXELS))

    if scale := _estimate_scale_from_length(models.detector, grey, banding):
        try_pass(normalize_intensity(rescale_image(grey, scale), banding), scale)
    if best_score < SUFFICIENT_SCORE and (scale := _scan_scales(models.detector, grey, banding)):
        normalized_image = normalize_intensity(rescale_image(grey, scale), banding)
        try_pass(normalized_image, scale)
        try_pass(equalize_contrast(normalized_image, WORKING_WIDTH_PIXELS), scale)
    if best_result and best_score < SUFFICIENT_SCORE:
        try_closed_pass(best_result[0].outline_image, best_result[1])
    elif scale and not best_result:
        # The detector may have preferred the scale at which a chromatid has the usual width.
        scale *= CHROMATID_WIDTH_FRACTION
        try_closed_pass(normalize_intensity(rescale_image(grey, scale), banding), scale)
        if best_result and not _resembles_diploid_cell(best_result[0]):  # closing makes blobs of printed words too
            return None
    return best_result


def _resembles_diploid_cell(first_pass: FirstPass) -> bool:
    object_count = len(first_pass.supported_results)
    return object_count in DIPLOID_COUNT_RANGE and len(first_pass.complete_results) > 0.9 * object_count


def _estimate_scale_from_length(detector: Network, grey: np.ndarray, banding: Banding) -> float | None:
    """Return the factor that resizes `grey` to the working scale, or None if the estimate does not converge."""
    best_scale, best_score, visited_log_scales = None, 0.0, [np.inf]
    for image_size in INITIAL_IMAGE_SIZES_PIXELS:
        scale = image_size / grey.size**0.5 / DETECTOR_SCALE
        for _ in range(4):  # fixed-point iteration: boxes detected at a wrong scale still improve the estimate
            if not _is_usable_scale(grey, scale) or np.abs(np.log(scale) - np.array(visited_log_scales)).min() < 0.09:
                break
            visited_log_scales.append(np.log(scale))
            normalized_image = normalize_intensity(rescale_image(grey, scale * DETECTOR_SCALE), banding)
            if (proposals := _detect_confident_boxes(detector, normalized_image)) is None:
                break
            correction = DETECTOR_DIAGONAL_PIXELS / compute_median_diagonal(proposals.boxes)
            scale *= correction
            if abs(np.log(correction)) < 0.1:
                if (score := _score_proposals(proposals)) > best_score:
                    best_scale, best_score = scale, score
                break
        if best_score > 12:
            break
    return best_scale


def _scan_scales(detector: Network, grey: np.ndarray, banding: Banding) -> float | None:
    """Return the scale at which the equalized image has the best boxes, or None if it has too few at every scale."""
    best_scale, best_score = None, 0.0
    for image_size in SCANNED_IMAGE_SIZES_PIXELS:
        if not _is_usable_scale(grey, scale := image_size / grey.size**0.5 / DETECTOR_SCALE):
            continue
        normalized_image = normalize_intensity(rescale_image(grey, scale * DETECTOR_SCALE), banding)
        equalized_image = equalize_contrast(normalized_image, WORKING_WIDTH_PIXELS * DETECTOR_SCALE)
        proposals = _detect_confident_boxes(detector, equalized_image)
        score = _score_proposals(proposals) if proposals else 0
        if score > best_score:
            best_scale, best_score = scale, score
        elif best_score > 4 and score < 0.7 * best_score:  # past the peak; larger scales only cost more
            break
    return best_scale


def _is_usable_scale(grey: np.ndarray, scale: float) -> bool:
    return scale**2 * grey.size <= MAX_WORKING_PIXEL_COUNT and scale * DETECTOR_SCALE * min(grey.shape) >= 16


def _detect_confident_boxes(detector: Network, normalized_image: np.ndarray) -> Proposals | None:
    """Return the confident proposals, or None if their number is implausible for a cell."""
    proposals = cluster_votes(predict_votes(detector, normalized_image, 1.0))
    is_confident = (proposals.quality > MIN_CONFIDENT_QUALITY) & (proposals.support > MIN_CONFIDENT_SUPPORT)
    return proposals[is_confident] if MIN_CLASS_COUNT <= is_confident.sum() <= MAX_CONFIDENT_BOX_COUNT else None


def _score_proposals(proposals: Proposals) -> float:
    return float(np.sum(proposals.quality**4))
