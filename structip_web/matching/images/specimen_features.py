"""Band-pass intensity features of a specimen, and an exhaustive search for the poses at which two sets correlate.

A pose is a 2x3 matrix from the centred grid of the response specimen to the grid of the predictor specimen.
"""

import cv2
import numpy as np
from scipy import fft

from structip_web.matching.images import specimen
from structip_web.matching.images.pyramid import build_similarity, get_reflection
from structip_web.matching.images.rotation_search import find_peaks
from structip_web.matching.images.specimen import Specimen

GRID_SIDE_PIXELS = specimen.GRID_SIDE_PIXELS // 2
GRID_CENTRE = ((GRID_SIDE_PIXELS - 1) / 2,) * 2
TO_HALF_SIZE = build_similarity(0.5, 0, (-0.5, -0.5), (-0.5, -0.5))
# Most of the model's error is smooth, as from attenuation or a perfusion defect, so low frequencies are attenuated.
LOW_FREQUENCY_SIGMA_PIXELS, LOW_FREQUENCY_ATTENUATION = 4, 0.9
ANGLES = np.linspace(0, 2 * np.pi, 30, endpoint=False)
SCALES = 1.12 ** np.arange(-4, 3)  # either outline may omit the outer layers of the specimen


def compute_response_features(source: Specimen) -> np.ndarray:
    """Return the soft intensity bins of `source`, indexed [row, column, bin]."""
    return _filter_bins(_compute_intensity_bins(source, 4), 1.4)


def compute_predictor_features(source: Specimen) -> np.ndarray:
    """Return soft intensity bins of the core and of the shell of `source`, indexed [row, column, bin].

    They are separate because one intensity can mean different tissues in each, as scalp and brain do in CT.
    """
    is_core = source.find_core_mask()
    is_shell = ~is_core & (source.compute_depth() > -3)
    core_bins = _compute_intensity_bins(source, 8) * is_core[..., None]
    shell_bins = _compute_intensity_bins(source, 4) * is_shell[..., None]
    return _filter_bins(np.dstack([core_bins, shell_bins]), 1.6)


def search_poses(response: np.ndarray, predictor: np.ndarray, mirrored: bool, max_count: int) -> list[np.ndarray]:
    """Return up to `max_count` similarity poses, by the sum of the squared canonical correlations of the features."""
    shape = (GRID_SIDE_PIXELS // 2,) * 2
    templates, scene = (_whiten_features(cv2.GaussianBlur(features, (0, 0), 1)) for features in (response, predictor))
    scene_spectra = fft.rfft2(cv2.resize(scene, shape, interpolation=cv2.INTER_AREA).transpose(2, 0, 1))
    peak_scores, poses = np.empty((len(SCALES), len(ANGLES))), {}
    for row, column in np.ndindex(peak_scores.shape):
        pose = build_similarity(SCALES.item(row), ANGLES.item(column), target=GRID_CENTRE) @ get_reflection(mirrored)
        matrix = TO_HALF_SIZE @ pose @ build_similarity(source=GRID_CENTRE)
        warped = cv2.warpAffine(templates, matrix[:2], shape).transpose(2, 0, 1)
        products = fft.rfft2(warped[:2]).conj()[:, None] * scene_spectra
        scores = np.square(fft.irfft2(products, shape)).sum(axis=(0, 1)) / SCALES[row] ** 2
        peak_scores[row, column] = scores.max()
        peak = np.array(np.unravel_index(scores.argmax(), shape)[::-1])
        shift = (peak + shape[0] // 2) % shape[0] - shape[0] // 2
        poses[row, column] = (build_similarity(target=2 * shift) @ pose)[:2]
    return [poses[row, column] for row, column in find_peaks(peak_scores, max_count, (1, 3))]


def compute_ramps(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Return a ramp between each two consecutive `knots`, on a new last axis. They are cumulative soft bins."""
    ramps = (values[..., None] - knots[:-1]) / np.maximum(np.diff(knots), 0.02)
    return ramps.clip(0, 1).astype(np.float32)


def compute_whitener(columns: np.ndarray, ridge: float) -> np.ndarray:
    """Return the triangular matrix that makes `columns` orthonormal, with `ridge` added to their Gram matrix."""
    factor = np.linalg.cholesky(columns.T @ columns + ridge * np.eye(columns.shape[1]))
    return np.linalg.inv(factor).T.astype(np.float32)


def _whiten_features(features: np.ndarray) -> np.ndarray:
    """Return the principal components of `features`, largest first, each with about unit norm."""
    columns = features.reshape(-1, features.shape[2])
    variances, axes = np.linalg.eigh(columns.T @ columns)
    return features @ (axes / np.sqrt(variances + 0.01 * variances[-1] + 1e-6))[:, ::-1]


def _compute_intensity_bins(source: Specimen, bin_count: int) -> np.ndarray:
    quantiles = np.quantile(source.contrast[source.mask > 0], np.linspace(0.1, 0.98, bin_count))
    return compute_ramps(source.contrast, np.append(0, quantiles))


def _filter_bins(bins: np.ndarray, sigma: float) -> np.ndarray:
    """Blur `bins` by `sigma` pixels, halve their resolution, and attenuate their low frequencies."""
    blurred = cv2.resize(cv2.GaussianBlur(bins, (0, 0), sigma), (GRID_SIDE_PIXELS,) * 2, interpolation=cv2.INTER_AREA)
    return blurred - LOW_FREQUENCY_ATTENUATION * cv2.GaussianBlur(blurred, (0, 0), LOW_FREQUENCY_SIGMA_PIXELS)
