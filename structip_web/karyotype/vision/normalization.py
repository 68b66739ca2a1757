"""Intensity normalization. A normalized image is about 0 on the background and 1 on the most strongly stained bands."""

import math
from typing import Literal

import cv2
import numpy as np

Banding = Literal["G", "Q"]

THUMBNAIL_SIZE_PIXELS = 75
MIN_STAIN_INTENSITY = 0.3
REFERENCE_STAIN_RATIO = 0.68  # of the stained pixels' median to their 95th percentile, in a typical G-banded spread
MAX_FAMILIAR_GAMMA = 1.5  # the networks were trained on uncorrected spreads, of which 95% would need less
MAX_GAMMA = 5.0
MAX_LOCAL_GAIN = 12.0
PEAK_PERCENT = 0.5  # of the pixels are above the peak intensity, if the spread is not small in its frame
MIN_OCCUPIED_FRACTION = 0.2  # of the frame's tiles; a spread that has fewer is small
MIN_FILL_SIDE_PIXELS = 11  # larger than a JPEG block, which may be constant in any image
TILE_SIDE_PIXELS = 10  # in the subsampled image


def select_stain_channel(pixels: np.ndarray) -> np.ndarray:
    """Return the blue channel of a colour image of DAPI, whose FISH signals would outshine it in grey, or `pixels`."""
    if pixels.ndim == 2:
        return pixels
    red, green, blue = pixels[::4, ::4].mean((0, 1))
    return pixels[..., 2] if blue > 2 * max(red, green) else pixels


def normalize_intensity(grey: np.ndarray, banding: Banding) -> np.ndarray:
    """Return `grey` as a normalized float32 image, whatever the camera's range and the polarity of `banding`."""
    intensity = grey.astype(np.float32) * (1 if banding == "Q" else -1)
    sample = _subsample_image(intensity)
    peak_percent = PEAK_PERCENT * min(_compute_occupied_fraction(sample) / MIN_OCCUPIED_FRACTION, 1)
    background, peak = np.percentile(sample, [35, 100 - peak_percent])
    normalized_image = ((intensity - background) / max(peak - background, 1e-6)).astype(np.float32)
    return (_expand_dark_tones(normalized_image) if banding == "G" else normalized_image).clip(-0.5, 1.5)


def _compute_occupied_fraction(intensity: np.ndarray) -> float:
    """Return the fraction of `intensity` that has some stain within a tile around it."""
    background, peak = np.percentile(intensity, [35, 99.98])
    is_stained = (intensity > background + 0.2 * (peak - background)).astype(np.uint8)
    return float(cv2.dilate(is_stained, np.ones((TILE_SIDE_PIXELS,) * 2)).mean())


def _expand_dark_tones(normalized_image: np.ndarray) -> np.ndarray:
    """Apply the gamma that gives the reference contrast. Heavy staining compresses all bands towards black."""
    sample = _subsample_image(normalized_image)
    if not (stain := sample[sample > MIN_STAIN_INTENSITY]).size:
        return normalized_image
    median, peak = np.percentile(stain, [50, 95]).tolist()
    matching_gamma = math.log(REFERENCE_STAIN_RATIO) / math.log(min(median / peak, 0.99))
    if matching_gamma <= MAX_FAMILIAR_GAMMA:
        return normalized_image
    gamma = min(matching_gamma, 1 + 2 * (matching_gamma - MAX_FAMILIAR_GAMMA), MAX_GAMMA)
    magnitude = np.abs(normalized_image / peak).clip(max=2) ** gamma
    return np.copysign(min(peak, 1) * magnitude, normalized_image)


def equalize_contrast(normalized_image: np.ndarray, chromosome_width: float) -> np.ndarray:
    """Remove nuclei and haze, and bring each object to full contrast, however dim it is beside the others."""
    smoothed = cv2.GaussianBlur(normalized_image, (0, 0), 0.08 * chromosome_width)
    background = cv2.morphologyEx(smoothed, cv2.MORPH_OPEN, create_disc_kernel(2.6 * chromosome_width))
    detail = smoothed - cv2.GaussianBlur(background, (0, 0), 0.15 * chromosome_width)
    sample = _subsample_image(detail)
    noise_level, peak = np.percentile(sample[sample > 0], [50, 99.9]) if sample.max() > 0 else (0, 1)
    local_peak = cv2.dilate(detail, create_disc_kernel(1.5 * chromosome_width))
    local_peak = cv2.GaussianBlur(local_peak, (0, 0), 0.4 * chromosome_width)
    equalized_image = (detail - noise_level) / local_peak.clip(max(peak / MAX_LOCAL_GAIN, 6 * noise_level))
    return (0.9 * equalized_image).clip(-0.5, 1.5).astype(np.float32)


def close_chromatid_gaps(normalized_image: np.ndarray, chromosome_width: float) -> np.ndarray:
    """Fill the gap between separated sister chromatids. Pale bands are filled too, so use it for outlines only."""
    return cv2.morphologyEx(normalized_image, cv2.MORPH_CLOSE, create_disc_kernel(0.4 * chromosome_width))


def create_disc_kernel(diameter: float) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (round(diameter / 2) * 2 + 1,) * 2)


def correct_illumination(grey: np.ndarray, banding: Banding) -> np.ndarray:
    """Remove uneven lighting from `grey`."""
    grey = _remove_padding(grey, banding)
    background = estimate_background(grey, banding)
    return grey - background if banding == "Q" else (grey - background) / background.clip(0.3 * background.max() + 1e-6)


def estimate_background(grey: np.ndarray, banding: Banding) -> np.ndarray:
    """Return `grey` without its stain. The background is any structure wider than a cluster or a nucleus."""
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (THUMBNAIL_SIZE_PIXELS // 3,) * 2)
    operation = cv2.MORPH_OPEN if banding == "Q" else cv2.MORPH_CLOSE
    background = cv2.morphologyEx(_create_thumbnail(grey, THUMBNAIL_SIZE_PIXELS), operation, kernel)
    return cv2.resize(background, grey.shape[::-1])


def _remove_padding(grey: np.ndarray, banding: Banding) -> np.ndarray:
    """Fill a frame, or the corners of a rotated image, whose edges would be detected as chromosomes."""
    is_fill = _find_fill_pixels(grey.max() - grey if banding == "Q" else grey - grey.min())
    if not 0.005 < is_fill.mean() < 0.9:
        return grey
    flood_mask = np.pad(is_fill.astype(np.uint8), 1, constant_values=1)
    cv2.floodFill(flood_mask, None, (0, 0), (2,))
    is_padding = cv2.dilate((flood_mask[1:-1, 1:-1] == 2).astype(np.uint8), np.ones((7, 7))) > 0
    return np.where(is_padding, np.median(grey[~is_fill]).astype(grey.dtype), grey)


def _find_fill_pixels(brightness: np.ndarray) -> np.ndarray:
    """Return a mask of where `brightness` is 0, or is constant and low, as in a dark window around a screenshot."""
    kernel = np.ones((MIN_FILL_SIDE_PIXELS,) * 2)
    is_constant = cv2.morphologyEx(brightness, cv2.MORPH_GRADIENT, kernel) == 0
    if not (details := _subsample_image(brightness)[~_subsample_image(is_constant)]).size:
        return is_constant
    median, background = np.percentile(details, [50, 90])
    is_dark_constant = is_constant & (brightness < min(median, background / 2))
    return (brightness == 0) | (cv2.dilate(is_dark_constant.astype(np.uint8), kernel) > 0)


def detect_banding(grey: np.ndarray) -> Banding:
    """Return "G" if the objects in `grey` are darker than the background, and "Q" if they are brighter."""
    thumbnail = _create_thumbnail(grey, 3 * THUMBNAIL_SIZE_PIXELS)
    thumbnail = cv2.normalize(thumbnail, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    background = cv2.medianBlur(thumbnail, 31)
    is_flat = cv2.morphologyEx(background, cv2.MORPH_GRADIENT, np.ones((31, 31))) < 100  # excludes frames and padding
    residual = (thumbnail - background.astype(float)) * is_flat
    return "Q" if np.mean(residual.clip(*np.percentile(residual, [0.1, 99.9])) ** 3) > 0 else "G"


def _create_thumbnail(grey: np.ndarray, mean_side: int) -> np.ndarray:
    size = np.clip(np.array(grey.shape[::-1]) * mean_side / grey.size**0.5, 1, 8 * mean_side).astype(int)
    return cv2.resize(grey, size.tolist(), interpolation=cv2.INTER_AREA).astype(np.float32)


def _subsample_image(image: np.ndarray) -> np.ndarray:
    step = max(1, round((image.size / 40_000) ** 0.5))
    return image[::step, ::step]
