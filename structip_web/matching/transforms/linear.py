"""Weighted least-squares fits of 3x3 matrix transforms. Coordinates must be centred and of about unit scale."""

import numpy as np

from structip_web.matching.transforms.complex_plane import (
    build_similarity_matrix,
    fit_similarity,
    project_points,
    to_complex,
)

PARAMETER_COUNTS = {"translation": 2, "rigid": 3, "similarity": 4, "affine": 6, "projective": 8}
_MIN_CONDITION_RATIO = 1e-3  # lower bound on min / max of a matrix's singular values and of the point depths


def fit_matrix(kind: str, moving: np.ndarray, fixed: np.ndarray, weights: np.ndarray) -> np.ndarray | None:
    """Fit a matrix of the given `kind`. Return None if it is near singular or its horizon crosses `moving`."""
    if kind in ("affine", "projective"):
        matrix = _fit_affine(moving, fixed, weights) if kind == "affine" else _fit_projective(moving, fixed, weights)
        return matrix if _is_well_conditioned(matrix, moving) else None
    z, w = to_complex(moving), to_complex(fixed)
    rotation_scale = 1 + 0j if kind == "translation" else fit_similarity(z, w, weights)[0]
    if kind == "rigid":
        rotation_scale /= abs(rotation_scale)
    return build_similarity_matrix(rotation_scale, complex(np.average(w - rotation_scale * z, weights=weights)))


def compute_jacobian(kind: str, matrix: np.ndarray, moving: np.ndarray) -> np.ndarray:
    """Return the derivatives of the mapped points with respect to the parameters, shape (n, 2, parameter_count)."""
    mapped = project_points(matrix, moving)
    if kind in ("affine", "projective"):
        depth = moving @ matrix[2, :2] + matrix[2, 2]
        return _build_projective_design(moving, mapped)[:, :, : PARAMETER_COUNTS[kind]] / depth[:, None, None]
    shifts = np.broadcast_to(np.eye(2), (len(moving), 2, 2))
    return np.dstack([shifts, mapped[:, ::-1] * [-1, 1], mapped])[:, :, : PARAMETER_COUNTS[kind]]


def compute_leave_one_out_errors(derivatives: np.ndarray, residuals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the leave-one-out error of each pair: exact for a linear model, and to first order otherwise.

    The error is infinite where the other pairs do not determine the fit.
    """
    rows = (derivatives * np.sqrt(weights)[:, None, None]).reshape(-1, derivatives.shape[2])
    u, v = np.linalg.qr(rows)[0].reshape(len(derivatives), 2, -1).transpose(1, 0, 2)
    a, b, d = 1 - np.vecdot(u, u), np.vecdot(u, v), 1 - np.vecdot(v, v)
    x, y = residuals.T
    determinant = a * d - b * b
    errors = np.hypot(d * x + b * y, b * x + a * y) / np.maximum(determinant, 1e-12)
    return np.where(determinant > 1e-12, errors, np.inf)


def is_determined(kind: str, xy: np.ndarray) -> bool:
    """Return whether the points `xy` determine every parameter of `kind`, with a margin for noise."""
    if kind == "translation":
        return len(xy) > 0
    if 2 * len(xy) < PARAMETER_COUNTS[kind] or (xy == xy[0]).all():
        return False
    xy = xy - xy.mean(axis=0)
    rows = compute_jacobian(kind, np.eye(3), xy / np.abs(xy).max()).reshape(-1, PARAMETER_COUNTS[kind])
    eigenvalues = np.linalg.eigvalsh(rows.T @ rows)
    return bool(eigenvalues[0] > 1e-5 * eigenvalues[-1])


def _fit_affine(moving: np.ndarray, fixed: np.ndarray, weights: np.ndarray) -> np.ndarray:
    sqrt_weights = np.sqrt(weights)[:, None]
    design = np.column_stack([moving, np.ones(len(moving))])
    return np.vstack([np.linalg.lstsq(design * sqrt_weights, fixed * sqrt_weights)[0].T, [0, 0, 1]])


def _fit_projective(moving: np.ndarray, fixed: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Compute the linear estimate, then refine it with Gauss-Newton steps on the geometric error."""

    def solve_normal_equations(derivatives: np.ndarray, targets: np.ndarray) -> np.ndarray:
        weighted = (derivatives * weights[:, None, None]).reshape(-1, 8).T
        step = np.linalg.lstsq(weighted @ derivatives.reshape(-1, 8), weighted @ targets.ravel())[0]
        return np.append(step, 0).reshape(3, 3)

    matrix = solve_normal_equations(_build_projective_design(moving, fixed), fixed) + np.diag([0, 0, 1])
    for _ in range(2):
        if _is_well_conditioned(matrix, moving):
            matrix = matrix + solve_normal_equations(
                compute_jacobian("projective", matrix, moving), fixed - project_points(matrix, moving)
            )
    return matrix


def _build_projective_design(moving: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    rows = np.zeros((len(moving), 2, 8))
    rows[:, 0, :2] = rows[:, 1, 3:5] = moving
    rows[:, 0, 2] = rows[:, 1, 5] = 1
    rows[:, :, 6:] = -fixed[:, :, None] * moving[:, None]
    return rows


def _is_well_conditioned(matrix: np.ndarray, moving: np.ndarray) -> bool:
    depth = moving @ matrix[2, :2] + matrix[2, 2]
    singular_values = np.linalg.svd(matrix[:2, :2] - np.outer(matrix[:2, 2], matrix[2, :2]), compute_uv=False)
    return bool(
        depth.min() > _MIN_CONDITION_RATIO * depth.max()
        and singular_values[1] > _MIN_CONDITION_RATIO * singular_values[0]
    )
