"""Image pairs with a known transform, or with none, for the benchmarks of image matching. Each depends on its seed."""

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from skimage import data

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from structip_web.imaging import to_grey
from structip_web.matching.images.synthetic import simulate_view
from tests.support.modalities import crop_field, make_head_pair, make_noise, simulate_field, simulate_sensor

PHOTOGRAPH_NAMES = ("astronaut", "camera", "coffee", "chelsea", "immunohistochemistry", "moon", "gravel")


class ImageCase(NamedTuple):
    moving: np.ndarray
    fixed: np.ndarray
    truth: Callable[[np.ndarray], np.ndarray] | None  # None if the images show different scenes or specimens


@cache
def load_photograph(index: int) -> np.ndarray:
    return cv2.resize(to_grey(getattr(data, PHOTOGRAPH_NAMES[index])()), (400, 400), interpolation=cv2.INTER_AREA)


def make_head_case(seed: int) -> ImageCase:
    return ImageCase(*make_head_pair(seed, has_artefacts=seed % 3 > 0))


def make_different_heads_case(seed: int) -> ImageCase:
    return ImageCase(*make_head_pair(seed, is_same_head=False, has_artefacts=seed % 3 > 0)[:2], None)


def make_sensor_case(seed: int) -> ImageCase:
    """Return a photograph and another sensor's partly changed view of it."""
    rng = np.random.default_rng(seed)
    scene, clutter = map(load_photograph, rng.permutation(len(PHOTOGRAPH_NAMES))[:2])
    view = simulate_sensor(scene, clutter, rng, rng.uniform(0.3, 0.6))
    pose = {"angle": rng.normal(0, 0.2), "scale": rng.uniform(0.85, 1.3), "x_scale": rng.uniform(0.9, 1.1)}
    return ImageCase(scene, *simulate_view(view, rng, **pose))


def make_deformed_case(seed: int) -> ImageCase:
    """Return a photograph and a copy that is deformed, blurred and partly replaced, as a neighbouring section is."""
    rng = np.random.default_rng(seed)
    scene, clutter = map(load_photograph, rng.permutation(len(PHOTOGRAPH_NAMES))[:2])
    amplitude = rng.uniform(2, 6)
    shifts = amplitude * np.dstack([make_noise(rng, scene.shape, 30) for _ in range(2)])
    positions = np.dstack(np.meshgrid(range(400), range(400))) + shifts
    moving = cv2.remap(scene, positions.astype(np.float32), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    is_changed = (rng.uniform(-2, 0) - make_noise(rng, scene.shape, 20)).clip(-0.5, 0.5) + 0.5
    fixed = cv2.GaussianBlur(scene + is_changed * (clutter - scene), (0, 0), rng.uniform(1, 4))
    fixed += rng.uniform(0.02, 0.06) * make_noise(rng, scene.shape, 2)
    return ImageCase(moving, fixed, lambda xy: xy + shifts[tuple(xy.round().astype(int).clip(0, 399).T[::-1])])


def crop_moving_image(case: ImageCase, seed: int, width_ratio: int) -> ImageCase:
    """Return `case` with only a field of 1 / `width_ratio` of the width of its moving image."""
    field, to_moving = crop_field(case.moving, np.random.default_rng(seed), width_ratio)
    return ImageCase(field, case.fixed, case.truth and (lambda xy: case.truth(to_moving(xy))))


def make_field_case(seed: int) -> ImageCase:
    """Return a field of a quarter to a sixth of the width of an overview in another modality."""
    rng = np.random.default_rng(seed)
    scene = to_grey(getattr(data, ("immunohistochemistry", "gravel", "astronaut", "grass")[seed % 4])())
    return ImageCase(*simulate_field(scene, rng, (4, 5, 6)[seed % 3]))
