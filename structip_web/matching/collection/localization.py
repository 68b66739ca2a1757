"""Localisation of all landmarks near an estimate, by expectation propagation over appearance and shape."""

from dataclasses import dataclass, replace

import numpy as np

from structip_web.matching.collection.appearance import (
    FINAL_WINDOWS,
    SEARCH_RADIUS_PIXELS,
    SEARCH_WINDOWS,
    FrameView,
    Templates,
    compute_log_likelihood,
)
from structip_web.matching.collection.shape_model import fit_pose, predict_from_others
from structip_web.matching.images.pyramid import ImagePyramid
from structip_web.matching.transforms.complex_plane import project_points

ITERATION_COUNT = 4
INITIAL_STD_PIXELS = 20
FINAL_RADIUS_PIXELS, FINAL_STD_PIXELS = 10, 5  # of the final step's search, and of its prior
MAX_DISAGREEMENT_RATIO = 1.25  # of a smaller window to the best one, for the smaller one to be chosen
PRIOR_DEGREES_OF_FREEDOM = 5  # of a Student's t distribution, so that clear appearance can overrule the shape
OCCLUSION_LEVEL = 0.4  # A peak below this fraction of the typical peak's log-likelihood is no evidence.
MIN_VARIANCE, MAX_VARIANCE = 0.25, 1e4  # of a landmark's measurement, in square pixels of the frame
MAX_FRAME_COORDINATE = 1500
_OFFSETS = np.dstack(np.meshgrid(*[np.arange(-SEARCH_RADIUS_PIXELS, SEARCH_RADIUS_PIXELS + 1.0)] * 2))


@dataclass(frozen=True, eq=False)
class Localization:
    """Landmarks and their expected errors in image pixels, with the mean coarse correlation and log-likelihood."""

    points: np.ndarray
    uncertainty: np.ndarray
    mirrored: bool
    correlation: float = 0.0
    score: float = 0.0


@dataclass(frozen=True, eq=False)
class Localizer:
    """The inputs that stay constant for one image. `confirmed` is NaN except where a user placed a landmark."""

    pyramid: ImagePyramid
    mean: np.ndarray
    covariance: np.ndarray
    confirmed: np.ndarray
    missing_mask: np.ndarray

    def refine(self, estimate: np.ndarray, mirrored: bool, examples: list[Templates]) -> Localization:
        """Search around `estimate`. Each landmark must have a template in one of `examples`."""
        is_confirmed = ~np.isnan(self.confirmed[:, 0])
        is_searched = ~is_confirmed & ~self.missing_mask
        estimate = np.where(is_confirmed[:, None], self.confirmed, estimate)
        pose = fit_pose(estimate, self.mean, mirrored)
        centres = project_points(pose, estimate).clip(-MAX_FRAME_COORDINATE, MAX_FRAME_COORDINATE)
        view = FrameView(self.pyramid, pose, centres)
        example_maps, correlation_maps = [], []
        for index, centre in enumerate(centres):
            patches = [example[index] for example in examples if example[index]]
            correlations = view.correlate_templates(centre, patches, SEARCH_WINDOWS, SEARCH_RADIUS_PIXELS)
            example_maps.append(compute_log_likelihood(correlations).sum(axis=1))
            correlation_maps.append(correlations[:, 0].mean(axis=0))  # A small window also correlates by chance.
        likelihood_maps = np.array([maps.mean(axis=0) for maps in example_maps], float)
        occlusion_level = OCCLUSION_LEVEL * np.median(likelihood_maps.max(axis=(1, 2)))
        robust_maps = np.logaddexp(likelihood_maps, occlusion_level)

        variances = np.select([is_confirmed, self.missing_mask], [MIN_VARIANCE, MAX_VARIANCE], INITIAL_STD_PIXELS**2)
        positions, noise = centres.copy(), variances[:, None, None] * np.eye(2)
        errors, correlation, score = np.zeros((3, len(centres)))
        for _ in range(ITERATION_COUNT):
            prior_means, prior_covariances = predict_from_others(self.mean, self.covariance, positions, noise)
            positions[self.missing_mask] = prior_means[self.missing_mask]
            for index in np.flatnonzero(is_searched).tolist():
                log_prior = _compute_log_prior(prior_means[index] - centres[index], prior_covariances[index])
                peak, offset, spread = _summarize_posterior(log_prior + robust_maps[index])
                positions[index] = centres[index] + offset
                noise[index] = _compute_site_covariance(spread, prior_covariances[index])
                example_peaks = (example_maps[index] + log_prior).reshape(len(example_maps[index]), -1).argmax(axis=1)
                disagreement = np.median(np.linalg.norm(_OFFSETS.reshape(-1, 2)[example_peaks] - offset, axis=1))
                errors[index] = np.sqrt(np.trace(spread) + disagreement**2)
                correlation[index] = correlation_maps[index][peak]
                score[index] = likelihood_maps[index][peak] + log_prior[peak]

        points = np.where(is_confirmed[:, None], self.confirmed, project_points(np.linalg.inv(pose), positions))
        uncertainty = errors / np.sqrt(abs(np.linalg.det(pose)))
        return Localization(
            points, uncertainty, mirrored, float(correlation[is_searched].mean()), float(score[is_searched].mean())
        )

    def average_examples(self, result: Localization, examples: list[Templates]) -> Localization:
        """Move each searched landmark of `result` to the mean of the examples' nearby peaks.

        The joint peak follows the most similar example, with its annotation error, and the mean averages those errors.
        The window is the smallest one in which the examples agree, since a smooth specimen has only noise in it.
        """
        indices = np.flatnonzero(np.isnan(self.confirmed[:, 0]) & ~self.missing_mask)
        pose = fit_pose(result.points, self.mean, result.mirrored)
        centres = project_points(pose, result.points).clip(-MAX_FRAME_COORDINATE, MAX_FRAME_COORDINATE)
        view = FrameView(self.pyramid, pose, centres)
        squares = (np.arange(-FINAL_RADIUS_PIXELS, FINAL_RADIUS_PIXELS + 1) / FINAL_STD_PIXELS) ** 2
        log_prior = -0.5 * np.add.outer(squares, squares)
        offsets, disagreements = [], np.zeros(len(FINAL_WINDOWS))
        for index in indices.tolist():
            patches = [example[index] for example in examples if example[index]]
            correlations = view.correlate_templates(centres[index], patches, FINAL_WINDOWS, FINAL_RADIUS_PIXELS)
            peaks = np.array(
                [list(map(_locate_peak, maps)) for maps in compute_log_likelihood(correlations) + log_prior]
            )
            offsets.append(peaks.mean(axis=0))
            disagreements += np.linalg.norm(peaks - offsets[-1], axis=2).mean(axis=0)
        window_index = (disagreements <= MAX_DISAGREEMENT_RATIO * disagreements.min()).argmax()
        points = result.points.copy()
        points[indices] = project_points(np.linalg.inv(pose), centres[indices] + np.array(offsets)[:, window_index])
        return replace(result, points=points)


def _compute_log_prior(mean: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    residuals = _OFFSETS - mean
    squared_distances = ((residuals @ np.linalg.inv(covariance)) * residuals).sum(axis=2)
    return -(PRIOR_DEGREES_OF_FREEDOM + 2) / 2 * np.log1p(squared_distances / PRIOR_DEGREES_OF_FREEDOM)


def _locate_peak(log_posterior: np.ndarray) -> np.ndarray:
    """Return the subpixel (x, y) offset of the maximum from the centre of the square `log_posterior`."""
    row, column = divmod(int(log_posterior.argmax()), len(log_posterior))
    offset = np.array([column, row], float) - len(log_posterior) // 2
    for axis, values in enumerate(
        (log_posterior[row, column - 1 : column + 2], log_posterior[row - 1 : row + 2, column])
    ):
        if len(values) == 3:
            offset[axis] += (values[2] - values[0]) / (2 * max(2 * values[1] - values[0] - values[2], 1e-9))
    return offset


def _summarize_posterior(log_posterior: np.ndarray) -> tuple[tuple[int, int], np.ndarray, np.ndarray]:
    """Return the index of the peak, its subpixel offset, and the second moment about that offset."""
    row, column = divmod(int(log_posterior.argmax()), len(log_posterior))
    offset = _locate_peak(log_posterior)
    weights = np.exp(log_posterior - log_posterior[row, column]).ravel()
    residuals = _OFFSETS.reshape(-1, 2) - offset
    spread = (residuals.T * weights) @ residuals / weights.sum()
    return (row, column), offset, spread + MIN_VARIANCE * np.eye(2)


def _compute_site_covariance(posterior: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Return the covariance of the Gaussian measurement that turns the covariance `prior` into `posterior`."""
    precisions, axes = np.linalg.eigh(np.linalg.inv(posterior) - np.linalg.inv(prior))
    return (axes / precisions.clip(1 / MAX_VARIANCE, 1 / MIN_VARIANCE)) @ axes.T
