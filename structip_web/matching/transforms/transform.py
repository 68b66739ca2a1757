"""Transforms from moving to fixed coordinates."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from structip_web.errors import InputError
from structip_web.matching.transforms import linear, warp
from structip_web.matching.transforms.complex_plane import (
    project_points,
    to_complex,
)
from structip_web.matching.transforms.spline import MAX_CONTROL_POINT_COUNT, SplineBasis
from structip_web.matching.validation import validate_points

KINDS = (*linear.PARAMETER_COUNTS, "warp", "spline")  # ordered from simplest to most flexible
_CHUNK_POINT_COUNT = 16_384  # points mapped per batch, which bounds the memory needed to map a whole image


@dataclass(frozen=True, eq=False)
class Transform:
    """A map from moving to fixed coordinates.

    `Transform()` is the identity, and `Transform("affine", matrix)` wraps a 3x3 matrix.

    Parameters
    ----------
    kind : str, optional
        One of `KINDS`.
    base : (3, 3) ndarray, optional
        The matrix, which acts on columns (x, y, 1).
    basis : warp.Basis or SplineBasis, optional
        The features of the smooth displacement that a warp or a spline adds to `base`. None for every other kind.
    coefficients : (feature_count, 2) ndarray, optional
        The weights of the features of `basis`.
    """

    kind: str = "translation"
    base: np.ndarray = field(default_factory=lambda: np.eye(3))
    basis: warp.Basis | SplineBasis | None = None
    coefficients: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))

    @property
    def matrix(self) -> np.ndarray | None:
        """The 3x3 matrix that acts on columns (x, y, 1), as in scikit-image, or None for a warp or a spline."""
        return self.base if self.basis is None else None

    def __call__(self, xy: ArrayLike) -> np.ndarray:
        """Map moving points to fixed coordinates.

        Parameters
        ----------
        xy : (n, 2) array_like
            The moving points.

        Returns
        -------
        (n, 2) ndarray
            The mapped points.

        Raises
        ------
        InputError
            If `xy` is not an (n, 2) array of finite numbers.
        """
        return self._map_forward(validate_points(xy, "moving"))

    def inverse(self, xy: ArrayLike) -> np.ndarray:
        """Map fixed points to moving coordinates.

        Parameters
        ----------
        xy : (n, 2) array_like
            The fixed points.

        Returns
        -------
        (n, 2) ndarray
            The mapped points. Where a warp folds, each is the closest solution that Newton's method finds.

        Raises
        ------
        InputError
            If `xy` is not an (n, 2) array of finite numbers.
        """
        targets = validate_points(xy, "fixed")
        estimates = project_points(np.linalg.inv(self.base), targets)
        if self.basis is not None:
            for start in range(0, len(estimates), _CHUNK_POINT_COUNT):
                self._refine_inverse(
                    estimates[start : start + _CHUNK_POINT_COUNT],
                    targets[start : start + _CHUNK_POINT_COUNT],
                    self.basis.reach,
                )
        return estimates

    def map_angles(self, xy: ArrayLike, angles: ArrayLike, *, inverse: bool = False) -> np.ndarray:
        """Map the directions of oriented points.

        Parameters
        ----------
        xy : (n, 2) array_like
            Moving points, or fixed ones if `inverse` is true.
        angles : (n,) array_like
            Their directions, in degrees from the x axis towards the y axis.
        inverse : bool, optional
            Whether to map from fixed to moving.

        Returns
        -------
        (n,) ndarray
            The directions at the mapped points, from 0 to 360. NaN where `angles` is.
        """
        points, radians = np.asarray(xy, dtype=float).reshape(-1, 2), np.radians(np.nan_to_num(angles))
        step = 1e-4 * np.abs(points).max(initial=1)
        tips = points + step * np.column_stack([np.cos(radians), np.sin(radians)])
        map_points = self.inverse if inverse else self.__call__
        dx, dy = (map_points(tips) - map_points(points)).T
        mapped_angles = np.degrees(np.arctan2(dy, dx))
        return np.where(np.isnan(np.asarray(angles, dtype=float)), np.nan, mapped_angles.round(6) % 360)

    def to_json(self) -> dict[str, Any]:
        """Serialise the transform.

        Returns
        -------
        dict
            Plain lists, strings and numbers, from which `from_json` restores the same transform.
        """
        if self.basis is None:
            return {"kind": self.kind, "matrix": self.base.tolist()}
        basis_fields = {"centre": self.basis.centre.tolist(), "reach": self.basis.reach}
        if isinstance(self.basis, SplineBasis):
            basis_fields["control_points"] = self.basis.control_points.tolist()
        return {
            "kind": self.kind,
            "base": self.base.tolist(),
            **basis_fields,
            "coefficients": self.coefficients.tolist(),
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Transform:
        """Restore a serialised transform.

        Parameters
        ----------
        data : dict
            The result of `to_json`.

        Returns
        -------
        Transform
            The transform that `data` describes.

        Raises
        ------
        InputError
            If a key is missing, a value has the wrong shape or is not finite, or the matrix is singular.
        """

        def read_array(key: str, *shape: int) -> np.ndarray:
            values = np.array(data[key], dtype=float)
            if values.shape != shape or not np.isfinite(values).all():
                raise ValueError(f"{key} must be finite numbers of shape {shape}")
            return values

        try:
            if (kind := data["kind"]) not in KINDS:
                raise ValueError(f"kind must be one of {', '.join(KINDS)}, got {kind!r}")
            base = read_array("matrix" if kind in linear.PARAMETER_COUNTS else "base", 3, 3)
            np.linalg.inv(base)
            if kind in linear.PARAMETER_COUNTS:
                return cls(kind, base)
            if (reach := float(read_array("reach"))) <= 0:
                raise ValueError(f"reach must be positive, got {reach!r}")
            centre = read_array("centre", 2)
            if kind == "warp":
                return cls(kind, base, warp.Basis(centre, reach), read_array("coefficients", warp.RANK, 2))
            if (point_count := len(data["control_points"])) > MAX_CONTROL_POINT_COUNT:
                raise ValueError(f"control_points may have at most {MAX_CONTROL_POINT_COUNT} rows, got {point_count}")
            basis = SplineBasis(centre, reach, read_array("control_points", point_count, 2))
            return cls(kind, base, basis, read_array("coefficients", 3 + point_count, 2))
        except KeyError as error:
            raise InputError(f"data is not a transform: the key {error} is missing.") from error
        except (TypeError, ValueError) as error:
            raise InputError(f"data is not a transform: {error}.") from error

    def _map_forward(self, xy: np.ndarray) -> np.ndarray:
        mapped = project_points(self.base, xy)
        if self.basis is not None:
            for start in range(0, len(xy), _CHUNK_POINT_COUNT):
                mapped[start : start + _CHUNK_POINT_COUNT] += self.basis.compute_displacement(
                    xy[start : start + _CHUNK_POINT_COUNT], self.coefficients
                )
        return mapped

    def _refine_inverse(self, estimates: np.ndarray, targets: np.ndarray, reach: float) -> None:
        """Refine `estimates` in place by Newton's method, shrinking a point's step until its residual decreases."""
        tolerance, epsilon = 1e-8 * reach * np.abs(self.base[:2, :2]).max(), 1e-5 * reach
        residuals, step_sizes = to_complex(self._map_forward(estimates) - targets), np.ones(len(estimates))
        for _ in range(40):
            if not len(active := np.flatnonzero((np.abs(residuals) > tolerance) & (step_sizes > 1e-3))):
                return
            current, target, residual = estimates[active], targets[active], residuals[active]
            dx, dy = (
                (to_complex(self._map_forward(current + epsilon * direction) - target) - residual) / epsilon
                for direction in np.eye(2)
            )
            determinant = (dx.conj() * dy).imag
            step = np.column_stack([(residual.conj() * dy).imag, (dx.conj() * residual).imag])
            trial = current - step * (step_sizes[active] / np.where(determinant == 0, np.inf, determinant))[:, None]
            trial_residual = to_complex(self._map_forward(trial) - target)
            is_improved = np.abs(trial_residual) < np.abs(residual)
            estimates[active[is_improved]] = trial[is_improved]
            residuals[active[is_improved]] = trial_residual[is_improved]
            step_sizes[active] = np.where(is_improved, 1, step_sizes[active] / 3)
