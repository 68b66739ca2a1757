"""Points as complex numbers, for which a similarity transform is one multiplication and one addition."""

import numpy as np


def to_complex(xy: np.ndarray) -> np.ndarray:
    """Convert (..., 2) coordinates to complex numbers x + iy."""
    return xy[..., 0] + 1j * xy[..., 1]


def to_xy(z: np.ndarray) -> np.ndarray:
    """Convert complex numbers to (..., 2) coordinates. The result may share memory with `z`."""
    return np.ascontiguousarray(z, dtype=complex)[..., None].view(float)


def compute_rms_radius(z: np.ndarray) -> float:
    """Return the root-mean-square distance of `z` from its centroid, or 1 if the points coincide."""
    return (float(np.std(z - z[0])) if len(z) else 0.0) or 1.0


def fit_similarity(z: np.ndarray, w: np.ndarray, weights: np.ndarray | None = None) -> tuple[complex, complex]:
    """Fit `w = rotation_scale * z + shift` by weighted least squares and return (rotation_scale, shift).

    `rotation_scale` is 1 if the points coincide.
    """
    normalized_weights = np.full(len(z), 1 / len(z)) if weights is None else weights / weights.sum()
    z_mean, w_mean = normalized_weights @ z, normalized_weights @ w
    z_centred = z - z_mean
    covariance = np.vdot(normalized_weights * z_centred, w - w_mean)
    variance = np.vdot(normalized_weights * z_centred, z_centred).real
    rotation_scale = covariance / variance if covariance and variance > 1e-24 * abs(z_mean) ** 2 else 1
    return complex(rotation_scale), complex(w_mean - rotation_scale * z_mean)


def build_similarity_matrix(rotation_scale: complex, shift: complex) -> np.ndarray:
    """Return the 3x3 matrix of the map `z -> rotation_scale * z + shift`."""
    return np.array(
        [
            [rotation_scale.real, -rotation_scale.imag, shift.real],
            [rotation_scale.imag, rotation_scale.real, shift.imag],
            [0, 0, 1],
        ],
        dtype=float,
    )


def project_points(matrix: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """Apply the 3x3 `matrix` to `xy`. A point on the horizon maps to large but finite coordinates."""
    mapped = xy @ matrix[:2, :2].T + matrix[:2, 2]
    depth = xy @ matrix[2, :2] + matrix[2, 2]
    return mapped / np.where(np.abs(depth) < 1e-12, 1e-12, depth)[:, None]
