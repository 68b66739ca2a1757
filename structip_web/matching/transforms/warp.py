"""A smooth warp as a low-rank Gaussian process, with its kernel and noise chosen by marginal likelihood.

The displacement is a sum of sine waves over a square around the points (Solin and Särkkä's reduced-rank form). Every
stationary kernel is then a diagonal prior over the same features, which makes it cheap to compare many kernels.
"""

from dataclasses import dataclass
from math import lgamma, log, pi

import numpy as np
from scipy.linalg import block_diag
from scipy.linalg.blas import strmm
from scipy.linalg.lapack import dtrtri

from structip_web.matching.transforms.complex_plane import compute_rms_radius, to_complex

# WAVES and MARGIN are part of the stored transform format, but are not stored in it: they define the features that a
# saved warp's coefficients multiply. Changing either one changes or invalidates every saved warp. The front end's
# transform.ts uses the same two values.
WAVES = 12  # maximum number of half-waves across the square
MARGIN = 1.5  # side of the square divided by the extent of the points
_X_WAVE_INDICES, _Y_WAVE_INDICES = np.nonzero(np.hypot(*np.mgrid[1 : WAVES + 1, 1 : WAVES + 1]) <= WAVES + 0.5)
_FREQUENCIES = np.hypot(_X_WAVE_INDICES + 1, _Y_WAVE_INDICES + 1) * np.pi / (2 * MARGIN)
RANK = 3 + len(_FREQUENCIES)
MAX_EXACT_KERNEL_POINTS = 128  # largest point count for which a dense covariance matrix is built
MIN_LARGE_SET_POINT_COUNT = 2500  # from this point count, the solver uses approximations that save time

# Prior variance of each feature. The rows are the affine, long-wave, short-wave and rough (all lengths) spectra.
SPECTRA = np.zeros((4, RANK))
SPECTRA[0, :3] = 1
SPECTRA[1:, 3:] = [
    np.exp(-0.5 * (0.7 * _FREQUENCIES) ** 2),
    np.exp(-0.5 * (0.4 * _FREQUENCIES) ** 2),
    (1 + (0.7 * _FREQUENCIES) ** 2) ** -2,
]
SPECTRA[1:] *= 2 / SPECTRA[1:].sum(axis=1, keepdims=True)

# A kernel is a vector of weights over SPECTRA, in units of the noise variance.
_AFFINE_KERNELS = [[1e3, 0, 0, 0], [1e6, 0, 0, 0]]
_VARIANCE_RATIOS = {1: (3, 30, 300, 3e3, 3e4, 3e5), 2: (3, 30, 300, 3e3, 3e4), 3: (1, 10, 100, 1e3)}
NONLINEAR_KERNELS = np.array(
    [
        [1e3 + ratio, *(ratio * (np.arange(1, 4) == spectrum))]
        for spectrum, ratios in _VARIANCE_RATIOS.items()
        for ratio in ratios
    ]
)
KERNELS = np.vstack([_AFFINE_KERNELS, NONLINEAR_KERNELS])

# A weak prior on the noise, relative to the RMS radius of the fixed points.
_PRIOR_NOISE_STD, _PRIOR_SAMPLE_COUNT = 0.005, 1.0
_ANISOTROPY_PENALTY_NATS = 4.0  # log evidence that one kernel per axis must gain over a shared kernel


@dataclass(frozen=True, eq=False)
class Basis:
    """The features over a square: 1, x, y, and sine waves that are zero on and beyond its boundary."""

    centre: np.ndarray
    reach: float  # half the extent of the points; named after its key in stored transforms

    @classmethod
    def from_points(cls, xy: np.ndarray) -> Basis:
        low, high = xy.min(axis=0), xy.max(axis=0)
        return cls((low + high) / 2, float((high - low).max()) / 2 or 1.0)

    def __call__(self, xy: np.ndarray) -> np.ndarray:
        """Return the features at `xy`, shape (n, RANK)."""
        normalized = (xy - self.centre) / self.reach
        x_waves, y_waves = self._compute_waves(normalized)
        features = np.empty((RANK, len(xy)))
        features[0], features[1:3] = 1, normalized.T
        for row, x_index, y_index in zip(features[3:], _X_WAVE_INDICES, _Y_WAVE_INDICES, strict=True):
            np.multiply(x_waves[:, x_index], y_waves[:, y_index], out=row)
        return features.T

    def compute_displacement(self, xy: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """Return `self(xy) @ coefficients` without building the feature matrix."""
        normalized = (xy - self.centre) / self.reach
        x_waves, y_waves = self._compute_waves(normalized)
        grid = np.zeros((2, WAVES, WAVES))
        grid[:, _X_WAVE_INDICES, _Y_WAVE_INDICES] = coefficients[3:].T
        return coefficients[0] + normalized @ coefficients[1:3] + np.einsum("dnk,nk->nd", x_waves @ grid, y_waves)

    @staticmethod
    def _compute_waves(normalized: np.ndarray) -> np.ndarray:
        phase = np.clip(normalized.T / MARGIN + 1, 0, 2) * (np.pi / 2)
        waves = np.zeros((WAVES + 1, *phase.shape))
        waves[1], double_cosine = np.sin(phase), 2 * np.cos(phase)
        for k in range(2, WAVES + 1):  # the Chebyshev recurrence is much cheaper than evaluating more sines
            waves[k] = double_cosine * waves[k - 1] - waves[k - 2]
        return waves[1:].transpose(1, 2, 0)


def compute_features_and_spectra(xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the features and spectra of a displacement field that is evaluated only at `xy`.

    Close neighbours move together even where the field is too rough for the sine waves to represent (the paper's edge
    terms). A set of up to MAX_EXACT_KERNEL_POINTS therefore gets one extra feature per point, which turns the rough
    spectrum into an exact exponential kernel.
    """
    features, z = Basis.from_points(xy)(xy), to_complex(xy)
    if len(z) > MAX_EXACT_KERNEL_POINTS:
        return features, SPECTRA
    rough_features = np.linalg.cholesky(np.exp(-np.abs(z[:, None] - z) / compute_rms_radius(z)) + 1e-9 * np.eye(len(z)))
    return np.hstack([features, rough_features]), block_diag(SPECTRA[:-1], np.ones(len(z)))


class Posterior:
    """The posterior of the displacement field under the kernel with the highest marginal likelihood.

    The noise level is integrated out. If the offsets lie mostly along one direction, as with parallax, that direction
    and its normal each get a separate kernel and noise level.

    Parameters
    ----------
    features : (n, rank) ndarray
        The features at the observed points.
    offsets : (n, 2) ndarray
        The observed displacements.
    kernels : (kernel_count, 4) ndarray, optional
        The candidate kernels, as weights over `spectra`.
    spectra : (4, rank) ndarray, optional
        The prior variance of each feature in each spectrum.

    Attributes
    ----------
    axes : (2, 2) ndarray
        The principal directions of the offsets, as columns.
    coefficients : (rank, 2) ndarray
        The posterior mean of the feature weights.
    log_evidence : float
        The log marginal likelihood of `offsets`.
    """

    def __init__(
        self, features: np.ndarray, offsets: np.ndarray, kernels: np.ndarray = KERNELS, spectra: np.ndarray = SPECTRA
    ) -> None:
        point_count, rank = features.shape
        if point_count > rank + 2:  # a triangular factor holds the same sufficient statistics in fewer rows
            cross_products = features.T @ offsets
            gram = np.block([[features.T @ features, cross_products], [cross_products.T, offsets.T @ offsets]])
            factor = np.linalg.cholesky(gram + 1e-12 * point_count * np.eye(rank + 2)).T
            features, offsets = factor[:, :rank], factor[:, rank:]
        factors, scatters, half_log_determinants = _factorise_covariances(features, offsets, kernels, spectra)

        isotropic_evidence = _compute_log_likelihood(
            np.trace(scatters, axis1=1, axis2=2), 2 * point_count, 2 * half_log_determinants, 2 * _PRIOR_SAMPLE_COUNT
        )
        best_index = int(isotropic_evidence.argmax())
        self.axes = np.linalg.eigh(scatters[best_index])[1]
        axis_scatters = np.einsum("ia,kij,ja->ka", self.axes, scatters, self.axes)
        axis_evidence = _compute_log_likelihood(
            axis_scatters, point_count, half_log_determinants[:, None], _PRIOR_SAMPLE_COUNT
        )
        evidence = axis_evidence.max(axis=0).sum() - _ANISOTROPY_PENALTY_NATS
        if evidence > isotropic_evidence[best_index]:
            kernel_indices = axis_evidence.argmax(axis=0)
            sum_squares = axis_scatters[kernel_indices, [0, 1]]
        else:
            kernel_indices = np.array([best_index, best_index])
            sum_squares = np.full(2, axis_scatters[best_index].mean())
            evidence = isotropic_evidence[best_index]

        self.kernels = kernels[kernel_indices]
        # One variance per axis.
        self.noise_variance = (sum_squares + _PRIOR_SAMPLE_COUNT * _PRIOR_NOISE_STD**2) / (
            point_count + _PRIOR_SAMPLE_COUNT
        )
        # The offsets are residuals of a similarity fitted to the same pairs, so penalise its four parameters.
        self.log_evidence = float(evidence - np.log1p(1 / (self.noise_variance * self.kernels[:, 0])).sum())
        self._priors, self._features = self.kernels @ spectra, features
        whiteners = {k: dtrtri(factors[k], lower=1)[0] for k in set(kernel_indices)}
        gains = {k: whiteners[k] @ (features * (kernels[k] @ spectra)) for k in whiteners}
        self._gains = [gains[k] for k in kernel_indices]
        axis_coefficients = [
            gains[k].T @ (whiteners[k] @ offsets @ axis) for k, axis in zip(kernel_indices, self.axes.T, strict=True)
        ]
        self.coefficients = np.transpose(axis_coefficients) @ self.axes.T

    def compute_leverage(self, features: np.ndarray) -> np.ndarray:
        """Return the posterior variance of the field along each axis, in units of that axis's noise variance."""
        if len(features) >= MIN_LARGE_SET_POINT_COUNT:
            return self._compute_leverage_in_single_precision(features)
        explained = [np.square(features @ self._gains[0].T).sum(axis=1)] * 2
        if self._gains[1] is not self._gains[0]:
            explained[1] = np.square(features @ self._gains[1].T).sum(axis=1)
        return np.maximum(np.square(features) @ self._priors.T - np.transpose(explained), 0)

    def _compute_leverage_in_single_precision(self, features: np.ndarray) -> np.ndarray:
        """Use a square root of the posterior covariance, so that no large terms have to cancel."""
        leverages = []
        for prior_stds in np.sqrt(self._priors[: 1 if self._gains[1] is self._gains[0] else 2]):
            scaled = self._features * prior_stds
            root = dtrtri(np.linalg.cholesky(scaled.T @ scaled + np.eye(len(prior_stds))), lower=1)[0] * prior_stds
            whitened = strmm(1, root, features.astype(np.float32, "F"), side=1, lower=1, trans_a=1, overwrite_b=1)
            leverages.append(np.einsum("nk,nk->n", whitened, whitened))
        return np.column_stack([leverages[0], leverages[-1]]).astype(float)


def compute_leave_one_out(residuals: np.ndarray, leverage: np.ndarray) -> np.ndarray:
    """Convert the `residuals` of a linear fit to their leave-one-out values, given each pair's `leverage`."""
    return residuals / np.maximum(1 - leverage, 1e-7)


def _factorise_covariances(
    features: np.ndarray, offsets: np.ndarray, kernels: np.ndarray, spectra: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return, per kernel, the Cholesky factor, the 2x2 scatter of whitened `offsets` and half the log determinant."""
    n = len(features)
    components = np.zeros((len(spectra), n + 2, n + 2))
    components[:, :n, :n] = (features * spectra[:, None]) @ features.T
    bordered = (kernels @ components.reshape(len(components), -1)).reshape(-1, n + 2, n + 2)
    # Bordering the matrix with the offsets makes the factorisation whiten them. The corner block only keeps the matrix
    # positive definite.
    bordered[:, n:, :n] = offsets.T
    bordered.reshape(len(kernels), -1)[:, :: n + 3] += np.r_[np.ones(n), [1 + 2 * np.square(offsets).sum()] * 2]
    factors = np.linalg.cholesky(bordered)
    whitened = factors[:, n:, :n]
    return factors[:, :n, :n], whitened @ whitened.mT, np.log(factors.diagonal(axis1=1, axis2=2)[:, :n]).sum(axis=1)


def _compute_log_likelihood(
    sum_squares: np.ndarray, sample_count: int, half_log_determinant: np.ndarray, prior_count: float
) -> np.ndarray:
    """Return the log likelihood of `sample_count` whitened values under an inverse-gamma prior on their variance."""
    prior_sum_squares, gamma_shape = prior_count * _PRIOR_NOISE_STD**2, (sample_count + prior_count) / 2
    constant = (
        lgamma(gamma_shape)
        - lgamma(prior_count / 2)
        + prior_count / 2 * log(prior_sum_squares)
        - sample_count / 2 * log(pi)
    )
    return constant - half_log_determinant - gamma_shape * np.log(sum_squares + prior_sum_squares)
