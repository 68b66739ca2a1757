"""The appearance of each landmark: patches of the examples, compared by normalised correlation in several windows."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import NamedTuple

import cv2
import numpy as np

from structip_web.matching.images.pyramid import ImagePyramid, build_similarity


class Window(NamedTuple):
    """A Gaussian window on the band-pass filtered image, or on its gradient features."""

    sigma_pixels: int
    uses_gradients: bool = False


SEARCH_WINDOWS = (Window(16), Window(8), Window(4))  # A large window is distinctive, and a small one is precise.
FINAL_WINDOWS = (Window(4, uses_gradients=True), Window(8), Window(16))
SEARCH_RADIUS_PIXELS = 28
MARGIN_PIXELS = 2 * max(SEARCH_WINDOWS).sigma_pixels + SEARCH_RADIUS_PIXELS + 2
INDEPENDENT_SAMPLE_COUNT = 12  # in one window, whose pixels are strongly correlated
MAX_EXPLAINED_VARIANCE = 0.9  # No two specimens are identical.
CONTRAST_FLOOR = 0.02  # of the frame's variance, so that noise in a flat region does not correlate
GRADIENT_FLOOR = 0.3  # of the frame's mean squared gradient, for the same reason

type Patches = dict[Window, np.ndarray]
type Templates = list[Patches]  # by landmark, and empty for a missing one


class FrameView:
    """An image, resampled through `pose` into the frame around `points`."""

    def __init__(self, pyramid: ImagePyramid, pose: np.ndarray, points: np.ndarray) -> None:
        self._origin = np.floor(np.nanmin(points, axis=0)) - MARGIN_PIXELS
        width, height = (np.nanmax(points, axis=0) - self._origin + MARGIN_PIXELS).astype(int)
        self._grey = pyramid.render_view(build_similarity(source=self._origin) @ pose, (height, width)).grey
        detail = _blur(self._grey, 0.8) - _blur(self._grey, 12)
        self._detail = [detail / np.float32(detail.std() + 1e-4)]
        self._deviations: Patches = {}

    def extract_templates(self, point: np.ndarray) -> Patches:
        """Return, for each window, the weighted patch at `point` with zero mean and unit variance."""
        templates = {}
        for window in {*SEARCH_WINDOWS, *FINAL_WINDOWS}:
            patch, kernel = self._crop(self._get_channels(window), point, 2 * window.sigma_pixels), _get_kernel(window)
            weights = (kernel @ kernel.T)[..., None]
            patch = patch - (weights * patch).sum(axis=(0, 1))
            templates[window] = weights * patch / np.sqrt((weights * patch**2).sum() + np.float32(CONTRAST_FLOOR))
        return templates

    def correlate_templates(
        self, centre: np.ndarray, examples: list[Patches], windows: Sequence[Window], radius: int
    ) -> np.ndarray:
        """Return the correlation at each offset within `radius` of `centre`, indexed [example, window, row, column]."""
        correlations = np.empty((len(examples), len(windows), 2 * radius + 1, 2 * radius + 1), np.float32)
        for window_index, window in enumerate(windows):
            region = self._crop(self._get_channels(window), centre, 2 * window.sigma_pixels + radius)
            deviation = self._crop([self._get_local_deviation(window)], centre, radius)[..., 0]
            for example_index, templates in enumerate(examples):
                products = cv2.matchTemplate(region, templates[window], cv2.TM_CCORR)
                correlations[example_index, window_index] = products / deviation
        return correlations.clip(0, 1)

    @cached_property
    def _gradient_features(self) -> list[np.ndarray]:
        """The gradient, and the gradient with its angle doubled, which is equal on both sides of a line.

        Their contrast is normalised locally, so that a faint line counts beside a dark one.
        """
        smoothed = _blur(self._grey, 1)
        x, y = cv2.Sobel(smoothed, -1, 1, 0), cv2.Sobel(smoothed, -1, 0, 1)
        energy = x**2 + y**2
        contrast = np.sqrt(_blur(energy, 3) + GRADIENT_FLOOR * energy.mean() + 1e-8)
        magnitude = np.sqrt(energy + 1e-12)
        return [_blur(values / contrast, 1) for values in (x, y, (x**2 - y**2) / magnitude, 2 * x * y / magnitude)]

    def _get_channels(self, window: Window) -> list[np.ndarray]:
        return self._gradient_features if window.uses_gradients else self._detail

    def _get_local_deviation(self, window: Window) -> np.ndarray:
        if window not in self._deviations:
            kernel, variance = _get_kernel(window), np.zeros_like(self._grey)
            for channel in self._get_channels(window):
                mean, mean_square = (cv2.sepFilter2D(values, -1, kernel, kernel) for values in (channel, channel**2))
                variance += (mean_square - mean**2).clip(min=0)
            self._deviations[window] = np.sqrt(variance + np.float32(CONTRAST_FLOOR))
        return self._deviations[window]

    def _crop(self, channels: list[np.ndarray], point: np.ndarray, radius: int) -> np.ndarray:
        x, y = (point - self._origin).tolist()
        return np.dstack([cv2.getRectSubPix(channel, (2 * radius + 1, 2 * radius + 1), (x, y)) for channel in channels])


def compute_log_likelihood(correlations: np.ndarray) -> np.ndarray:
    """Return the log-likelihood ratio of a match for each of `correlations`, for Gaussian residuals."""
    return -INDEPENDENT_SAMPLE_COUNT / 2 * np.log1p(-MAX_EXPLAINED_VARIANCE * correlations**2)


def _blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma)


@cache
def _get_kernel(window: Window) -> np.ndarray:
    return cv2.getGaussianKernel(4 * window.sigma_pixels + 1, window.sigma_pixels, cv2.CV_32F)
