"""Synthetic spreads for demonstrations and tests.

profiles.csv gives each class's relative length and its intensity from p to q, averaged over the training spreads.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from structip_web.errors import InputError
from structip_web.karyotype.classes import AUTOSOMES, CLASSES
from structip_web.karyotype.iscn.bands import get_band_position
from structip_web.karyotype.rearrangements import Product, parse_rearrangement
from structip_web.karyotype.vision.classification import CENTROMERIC_INDICES
from structip_web.karyotype.vision.normalization import Banding

NORMAL_MALE = (*AUTOSOMES, *AUTOSOMES, "X", "Y")
MEDIAN_LENGTH_PIXELS = 105.0
CHROMOSOME_RADIUS_PIXELS = 9.0  # half the width of a chromosome, in pixels
IMAGE_PIXELS_PER_CHROMOSOME = 12_500
SAMPLES_PER_UNIT = 64  # of a spliced profile, for each unit of relative length


class _Profile(NamedTuple):
    relative_length: float
    intensities: np.ndarray  # from p to q
    centromeric_index: float


@dataclass(frozen=True, eq=False)
class SyntheticSpread:
    """An image and its ground truth, with one label, box and axis for each chromosome."""

    image: np.ndarray  # 8-bit grey
    labels: tuple[str, ...]
    boxes: np.ndarray
    axes: tuple[np.ndarray, ...]  # each runs from the p tip to the q tip


def draw_spread(
    seed: int = 0,
    labels: Sequence[str] = NORMAL_MALE,
    *,
    banding: Banding = "G",
    crossings: int = 1,
    rearrangement: str = "",
) -> SyntheticSpread:
    """Draw a nucleus and one chromosome for each of `labels`. The first `crossings` pairs of them cross each other.

    Each product of `rearrangement`, which must have known segments, is drawn in place of the last of its class.
    """
    if unknown_labels := set(labels) - set(CLASSES):
        raise InputError(f"labels must be 1 to 22, X or Y, got {sorted(map(str, unknown_labels))}.")
    profiles = [_get_normal_profile(label) for label in labels]
    free_indices = list(range(len(labels)))
    for product in parse_rearrangement(rearrangement).products if rearrangement else ():
        index = max(index for index in free_indices if labels[index] == product.label)
        free_indices.remove(index)
        profiles[index] = _splice_profile(product)
    rng = np.random.default_rng(seed)
    image_size = round((IMAGE_PIXELS_PER_CHROMOSOME * max(len(labels), 20)) ** 0.5)
    intensity = _draw_nucleus(image_size, rng)
    occupied_mask = cv2.dilate((intensity > 0.05).astype(np.uint8), np.ones((31, 31)))
    axes: dict[int, np.ndarray] = {}
    boxes = np.zeros((len(labels), 4))
    crossed_count = min(2 * crossings, len(labels) // 2 * 2)
    groups = [[index, index + 1] for index in range(0, crossed_count, 2)]
    single_indices = sorted(range(crossed_count, len(labels)), key=lambda index: CLASSES.index(labels[index]))
    groups += [[index] for index in single_indices]
    for group in groups:
        heading = rng.uniform(0, 2 * np.pi)
        curves = [_sample_axis(profiles[index], heading + 1.2 * rank, rng) for rank, index in enumerate(group)]
        offset = _find_free_offset(np.vstack(curves), occupied_mask, rng)
        for index, curve in zip(group, curves, strict=True):
            axes[index] = curve + offset
            boxes[index] = _draw_chromosome(intensity, axes[index], profiles[index], rng)
            cv2.polylines(
                occupied_mask,
                [axes[index].round().astype(np.int32)],
                False,
                (1,),
                round(4.2 * CHROMOSOME_RADIUS_PIXELS),
            )
    background = 0.006 * _sample_texture(intensity.shape, 12, rng)
    debris = 0.25 * (_sample_texture(intensity.shape, 1.5, rng) - 3.4).clip(0)
    intensity = cv2.GaussianBlur(intensity + (background + debris), (0, 0), 0.8) + rng.normal(0, 0.008, intensity.shape)
    grey = 0.94 - 0.8 * intensity if banding == "G" else 0.04 + 0.8 * intensity
    image = (255 * grey).clip(0, 255).round().astype(np.uint8)
    return SyntheticSpread(image, tuple(labels), boxes, tuple(axes[index] for index in range(len(labels))))


@cache
def _load_profiles() -> dict[str, np.ndarray]:
    table = np.loadtxt(Path(__file__).with_name("profiles.csv"), str, delimiter=",")
    return {row[0]: row[1:].astype(float) / 100 for row in table}


def _get_normal_profile(label: str) -> _Profile:
    row = _load_profiles()[label]
    return _Profile(row[0], row[1:], CENTROMERIC_INDICES[CLASSES.index(label)])


def _splice_profile(product: Product) -> _Profile:
    parts: list[np.ndarray] = []
    centromere_sample = 0
    for segment in product.segments:
        source = _get_normal_profile(segment.label)
        start, end = np.divide(segment.get_positions(), get_band_position(segment.label, "qter"))
        fractions = np.linspace(start, end, max(round(abs(end - start) * source.relative_length * SAMPLES_PER_UNIT), 2))
        if segment.label == product.label and fractions.min() <= source.centromeric_index <= fractions.max():
            centromere_sample = sum(map(len, parts)) + int(np.abs(fractions - source.centromeric_index).argmin())
        parts.append(np.interp(fractions, np.linspace(0, 1, len(source.intensities)), source.intensities))
    intensities = np.concatenate(parts)
    return _Profile(len(intensities) / SAMPLES_PER_UNIT, intensities, centromere_sample / len(intensities))


def _sample_texture(shape: tuple[int, ...], sigma: float, rng: np.random.Generator) -> np.ndarray:
    noise = cv2.GaussianBlur(rng.standard_normal(shape, np.float32), (0, 0), sigma)
    return noise / noise.std()


def _draw_nucleus(image_size: int, rng: np.random.Generator) -> np.ndarray:
    y, x = np.ogrid[:image_size, :image_size]
    centre_x, centre_y = rng.choice([0.05, 0.95], 2) * image_size
    coverage = ((95 - np.hypot(x - centre_x, 1.1 * (y - centre_y))) / 4).clip(0, 1)
    return (coverage * (0.5 + 0.04 * _sample_texture((image_size, image_size), 2, rng))).astype(np.float32)


def _sample_axis(profile: _Profile, heading: float, rng: np.random.Generator) -> np.ndarray:
    """Return a slightly curved axis with one point per pixel, centred on the origin. `heading` is in radians."""
    length = round(MEDIAN_LENGTH_PIXELS * profile.relative_length * rng.normal(1, 0.025))
    t = np.linspace(-1, 1, length)
    headings = heading + length / 400 * (rng.normal() * t + 0.5 * rng.normal() * np.cos(np.pi * t))
    curve = np.stack([np.cos(headings), np.sin(headings)], 1).cumsum(0)
    return curve - curve[length // 2]


def _find_free_offset(points: np.ndarray, occupied_mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a translation that keeps `points` outside `occupied_mask`, preferring the centre of the image."""
    image_size = len(occupied_mask)
    for attempt in range(3000):
        offset = image_size / 2 + rng.normal(0, image_size * min(0.12 + attempt / 500, 0.4), 2)
        x, y = pixels = (points + offset).astype(int).T
        if (
            pixels.min() > 2 * CHROMOSOME_RADIUS_PIXELS
            and pixels.max() < image_size - 2 * CHROMOSOME_RADIUS_PIXELS
            and not occupied_mask[y, x].any()
        ):
            return offset
    raise InputError(f"The chromosomes in labels do not fit in an image of {image_size} by {image_size} pixels.")


def _draw_chromosome(
    intensity: np.ndarray, axis: np.ndarray, profile: _Profile, rng: np.random.Generator
) -> np.ndarray:
    """Add one chromosome to `intensity` in place, and return its box."""
    top_left, bottom_right = (
        (axis.min(0) - CHROMOSOME_RADIUS_PIXELS - 3).astype(int),
        (axis.max(0) + CHROMOSOME_RADIUS_PIXELS + 3).astype(int),
    )
    pixels = np.stack(np.meshgrid(*map(np.arange, top_left, bottom_right, strict=False)), -1)
    distance, arc_position = KDTree(axis).query(pixels)
    bands, length = profile.intensities, len(axis) - 1
    centromere_offset = arc_position - profile.centromeric_index * length
    tip_proximity = 1 - (np.minimum(arc_position, length - arc_position) / (0.8 * CHROMOSOME_RADIUS_PIXELS)).clip(max=1)
    radius = (
        CHROMOSOME_RADIUS_PIXELS
        * (1 - 0.28 * np.exp(-((centromere_offset / 6) ** 2)))
        * (1 - tip_proximity**2.5) ** 0.4
    )
    radius = radius * (1 + 0.04 * _sample_texture(distance.shape, 3, rng))
    coverage = ((radius - distance) / 3 + 0.5).clip(0, 1)
    bands = 1.1 * (bands + 0.9 * (bands - gaussian_filter1d(bands, 6)))  # sharpen: averaging over cells blurred them
    patch = np.interp(arc_position / length, np.linspace(0, 1, len(bands)), bands) * rng.normal(1, 0.03)
    chromatid_gap = 0.07 * np.exp(-((distance / 2) ** 2))
    texture = _sample_texture(coverage.shape, 1.5, rng)
    patch = patch * coverage * (1 - chromatid_gap - 0.2 * (distance / CHROMOSOME_RADIUS_PIXELS) ** 2 + 0.05 * texture)
    window = intensity[top_left[1] : bottom_right[1], top_left[0] : bottom_right[0]]
    window[:] = np.maximum(window, patch) + 0.2 * np.minimum(window, patch)
    covered_pixels = pixels[coverage > 0]
    return np.r_[covered_pixels.min(0), covered_pixels.max(0)]
