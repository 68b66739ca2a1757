"""The pipeline for a spread: scale estimation, detection, segmentation, classification and rescoring."""

from collections.abc import Sequence

import numpy as np

from structip_web.karyotype.cell import Finding
from structip_web.karyotype.geometry.shapes import Shape
from structip_web.karyotype.vision.candidate_search import FirstPass, run_second_pass
from structip_web.karyotype.vision.classification import classify_shapes
from structip_web.karyotype.vision.description import describe_shapes
from structip_web.karyotype.vision.detection import rescale_image
from structip_web.karyotype.vision.networks import Models
from structip_web.karyotype.vision.normalization import Banding, correct_illumination, normalize_intensity
from structip_web.karyotype.vision.reversal import limit_confidence
from structip_web.karyotype.vision.scale_search import MAX_WORKING_PIXEL_COUNT, find_best_first_pass
from structip_web.karyotype.vision.selection import select_findings
from structip_web.karyotype.vision.straightening import compute_cell_statistics

WORKING_LENGTH_PIXELS = 90  # the median chromosome length at the working scale
WINDOW_MARGIN_LENGTHS = 2.5
MAX_WINDOW_FRACTION = 0.25  # of the frame's area
TEMPERATURE_BY_CONFIDENT_FRACTION = ((0.0, 0.5), (2.5, 1.0))  # (fractions, temperatures), interpolated linearly


def find_chromosomes(models: Models, grey: np.ndarray, banding: Banding) -> list[Finding]:
    """Return the findings in the spread `grey`, longest first, or an empty list if it shows no cell."""
    # Downsample first: the working scale is never finer than this, and illumination correction copies the image.
    initial_scale = min(1, (MAX_WORKING_PIXEL_COUNT / grey.size) ** 0.5)
    corrected_image = correct_illumination(rescale_image(grey, initial_scale) if initial_scale < 1 else grey, banding)
    if (best_result := find_best_first_pass(models, corrected_image, banding)) is None:
        return []
    first_pass, scale = best_result
    # A large frame cannot be enlarged to the working scale, so a small spread is analysed again by itself.
    x0, y0, x1, y1 = (_get_spread_box(first_pass) / (scale * initial_scale)).astype(int).clip(0)
    window = grey[y0:y1, x0:x1]
    if window.size < MAX_WINDOW_FRACTION * grey.size and (findings := find_chromosomes(models, window, banding)):
        return [finding.translate_by(np.array([x0, y0])) for finding in findings]
    candidate_set = run_second_pass(models.detector, models.segmenter, models.classifier, first_pass, banding)
    # The classifier is overconfident on a spread in which it recognises few chromosomes.
    temperature = float(np.interp(first_pass.confident_fraction, *TEMPERATURE_BY_CONFIDENT_FRACTION))
    findings = select_findings(
        models, first_pass.normalized_image, banding, candidate_set, 1 / (scale * initial_scale), temperature
    )
    return list(map(limit_confidence, findings)) if first_pass.is_reversed else findings


def _get_spread_box(first_pass: FirstPass) -> np.ndarray:
    """Return a box around the objects of `first_pass`, with a margin for those that it missed."""
    points = np.vstack([result.shape.axis for result in first_pass.supported_results])
    margin = WINDOW_MARGIN_LENGTHS * first_pass.statistics.length
    return np.r_[points.min(0) - margin, points.max(0) + margin]


def describe_cutouts(
    models: Models, sheet: np.ndarray, banding: Banding, shapes: Sequence[Shape], names: Sequence[str]
) -> list[Finding]:
    """Return a finding for each of `shapes` on `sheet`, each of which was supplied as one chromosome."""
    normalized_image, shapes, scale = resample_to_working_scale(sheet, banding, shapes)
    statistics = compute_cell_statistics(normalized_image, shapes)
    classifications = classify_shapes(models.classifier, normalized_image, shapes, statistics, banding)
    descriptions = describe_shapes(models.mapper, normalized_image, classifications, statistics)
    return [description.to_finding(name, 1 / scale) for description, name in zip(descriptions, names, strict=True)]


def resample_to_working_scale(
    image: np.ndarray, banding: Banding, shapes: Sequence[Shape]
) -> tuple[np.ndarray, list[Shape], float]:
    """Return (normalized_image, scaled_shapes, scale), with the scale estimated from the lengths of `shapes`."""
    median_length = np.median([shape.length for shape in shapes]) if shapes else image.size**0.5 / 8
    scale = min(WORKING_LENGTH_PIXELS / float(median_length), (MAX_WORKING_PIXEL_COUNT / image.size) ** 0.5)
    normalized_image = normalize_intensity(correct_illumination(rescale_image(image, scale), banding), banding)
    return normalized_image, [shape.scale_by(scale) for shape in shapes], scale
