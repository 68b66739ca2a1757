"""Least-squares fitting of a transform to pairs of points, and selection of its kind."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from structip_web.errors import InputError
from structip_web.matching.transforms import linear, spline, warp
from structip_web.matching.transforms.complex_plane import (
    build_similarity_matrix,
    compute_rms_radius,
    fit_similarity,
    project_points,
    to_complex,
    to_xy,
)
from structip_web.matching.transforms.transform import KINDS, Transform
from structip_web.matching.validation import validate_points

MIN_PAIR_COUNTS = {"translation": 1, "rigid": 2, "similarity": 2, "affine": 3, "projective": 4, "warp": 4, "spline": 3}
MIRROR_MATRIX = np.diag([-1.0, 1.0, 1.0])
# Neighbouring pairs from images have correlated errors, which a warp fits even on a flat scene. A warp has no matrix to
# export, so "auto" chooses it only if it lowers the RMS error by this factor or by this fraction of the RMS radius.
_WARP_ERROR_FACTOR, _WARP_ERROR_MARGIN = 1.5, 0.001
_SAMPLE_PAIR_COUNT = 500


@dataclass(frozen=True, eq=False)
class Fit:
    """The result of `fit_transform`.

    Attributes
    ----------
    transform : Transform
        The fitted transform.
    errors : (n,) ndarray
        The leave-one-out error of each pair, in fixed coordinates. NaN where the other pairs do not determine a fit.
    fallback : str or None
        Why `transform` is of a simpler kind than the requested one, as a sentence for users.
    at_fault : tuple of int
        The indices of the pairs that caused the fallback.
    """

    transform: Transform
    errors: np.ndarray
    fallback: str | None = None
    at_fault: tuple[int, ...] = ()


def fit_transform(
    moving: ArrayLike,
    fixed: ArrayLike,
    *,
    kind: str = "auto",
    weights: ArrayLike | None = None,
    mirrored: bool = False,
    exact: ArrayLike | None = None,
) -> Fit:
    """Fit a transform to known pairs of points by weighted least squares.

    Parameters
    ----------
    moving, fixed : (n, 2) array_like
        The pairs: row k of `moving` corresponds to row k of `fixed`.
    kind : str, optional
        One of `KINDS`, or "auto" for the simplest kind whose leave-one-out error is close to the lowest. "auto"
        never chooses "spline".
    weights : (n,) array_like, optional
        Relative inverse variances. A weight of 0 excludes the pair.
    mirrored : bool, optional
        Whether one side is a mirror image of the other.
    exact : (n,) array_like of bool, optional
        The pairs through which a "spline" passes exactly, by default all. It approximates the others.

    Returns
    -------
    Fit
        The transform and the error of each pair. If the pairs do not determine `kind`, the transform is of a simpler
        kind and `fallback` gives the reason.

    Raises
    ------
    InputError
        If the points, `weights` or `exact` are malformed, their lengths differ, or `kind` is unknown.
    """
    moving_xy, fixed_xy = validate_points(moving, "moving"), validate_points(fixed, "fixed")
    validate_kind(kind)
    if len(moving_xy) != len(fixed_xy):
        raise InputError(f"moving and fixed must have the same length, got {len(moving_xy)} and {len(fixed_xy)}.")
    pair_weights = np.ones(len(moving_xy)) if weights is None else np.asarray(weights, dtype=float)
    if pair_weights.shape != (len(moving_xy),) or not (np.isfinite(pair_weights) & (pair_weights >= 0)).all():
        raise InputError(f"weights must be {len(moving_xy)} finite, non-negative numbers, got {pair_weights!r}.")
    is_exact = np.ones(len(moving_xy), bool) if exact is None else np.asarray(exact, dtype=bool)
    if is_exact.shape != (len(moving_xy),):
        raise InputError(f"exact must be {len(moving_xy)} booleans, got {exact!r}.")
    reflection = MIRROR_MATRIX if mirrored else np.eye(3)
    if not len(used_indices := np.flatnonzero(pair_weights)):
        return Fit(
            Transform(base=reflection.copy()),
            np.full(len(moving_xy), np.nan),
            "There are no pairs to fit a transform to.",
        )

    pairs = _NormalizedPairs(
        moving_xy[used_indices],
        fixed_xy[used_indices],
        pair_weights[used_indices] / pair_weights[used_indices].mean(),
        reflection,
        is_exact[used_indices],
    )
    fit = pairs.select_best_fit() if kind == "auto" else pairs.fit_with_fallback(kind)
    errors, is_unused = np.empty(len(moving_xy)), pair_weights == 0
    errors[is_unused] = np.linalg.norm(fit.transform(moving_xy[is_unused]) - fixed_xy[is_unused], axis=1)
    errors[used_indices] = np.where(np.isfinite(fit.errors), fit.errors, np.nan)
    return replace(fit, errors=errors, at_fault=tuple(used_indices[list(fit.at_fault)].tolist()))


def get_min_anchor_count(kind: str) -> int:
    """Return how many known pairs define an alignment of `kind`. A kind that needs more falls back to a similarity."""
    return 1 if kind == "translation" else 2


def validate_kind(kind: str) -> None:
    """Raise an `InputError` unless `kind` is "auto" or one of KINDS."""
    if kind != "auto" and kind not in KINDS:
        raise InputError(f"kind must be one of auto, {', '.join(KINDS)}, got {kind!r}.")


class _NormalizedPairs:
    """Pairs to fit. Both sides are centred and divided by one shared scale, which keeps a rigid transform rigid."""

    def __init__(
        self, moving: np.ndarray, fixed: np.ndarray, weights: np.ndarray, reflection: np.ndarray, is_exact: np.ndarray
    ) -> None:
        self.moving, self.weights, self.scale = moving, weights, compute_rms_radius(to_complex(fixed))
        self.pair_count, self.is_exact = len(moving), is_exact
        self._sample_stride = (
            self.pair_count // _SAMPLE_PAIR_COUNT if self.pair_count >= warp.MIN_LARGE_SET_POINT_COUNT else 1
        )
        self._sample: _NormalizedPairs | None = None  # a subset of a large set, which rules out a kind cheaply
        if self._sample_stride > 1:
            rows = slice(None, None, self._sample_stride)
            self._sample = _NormalizedPairs(moving[rows], fixed[rows], weights[rows], reflection, is_exact[rows])
        inverse_scale = complex(1 / self.scale)
        self.normalize_matrix = reflection @ build_similarity_matrix(
            inverse_scale, -inverse_scale * to_complex(moving).mean()
        )
        self.denormalize_matrix = build_similarity_matrix(complex(self.scale), to_complex(fixed).mean())
        self.normalized_moving = project_points(self.normalize_matrix, moving)
        self.normalized_fixed = (fixed - self.denormalize_matrix[:2, 2]) / self.scale

    def fit_kind(self, kind: str) -> Fit | None:
        """Fit a transform of `kind`, or return None if the pairs do not determine it."""
        linear_kind = kind if kind in linear.PARAMETER_COUNTS else "affine"
        if self.pair_count < MIN_PAIR_COUNTS[kind] or not self._is_determined(linear_kind):
            return None
        if kind != linear_kind:
            return self._fit_warp() if kind == "warp" else self._fit_spline()
        if (matrix := linear.fit_matrix(kind, self.normalized_moving, self.normalized_fixed, self.weights)) is None:
            return None
        derivatives = linear.compute_jacobian(kind, matrix, self.normalized_moving)
        errors = linear.compute_leave_one_out_errors(
            derivatives, self.normalized_fixed - project_points(matrix, self.normalized_moving), self.weights
        )
        return Fit(Transform(kind, self.denormalize_matrix @ matrix @ self.normalize_matrix), errors * self.scale)

    def fit_with_fallback(self, kind: str) -> Fit:
        """Fit `kind`, or else the most flexible simpler kind that the pairs determine."""
        fallback_kinds = [
            candidate for candidate in KINDS[KINDS.index(kind) :: -1] if candidate != "projective" or candidate == kind
        ]
        fit = next(filter(None, map(self.fit_kind, fallback_kinds)))
        return fit if fit.transform.kind == kind else self._add_fallback_reason(fit, kind)

    def select_best_fit(self) -> Fit:
        """Return the fit of the simplest kind whose leave-one-out loss is close to the lowest."""
        if self.pair_count < 3:  # too few pairs for leave-one-out errors
            return self.fit_with_fallback("similarity" if self.pair_count == 2 else "translation")
        warp_fit = self.fit_kind("warp")
        if warp_fit and self._sample and (projective_fit := self._sample.fit_kind("projective")):
            sample_fits = [projective_fit, replace(warp_fit, errors=warp_fit.errors[:: self._sample_stride])]
            if self._sample._choose_fit(sample_fits) is not projective_fit:
                return warp_fit  # the other matrices are special cases of the projective one, so they cannot fit better
        fits = list(filter(None, [*map(self.fit_kind, linear.PARAMETER_COUNTS), warp_fit]))
        if len(fits) == 1:
            return self._add_fallback_reason(fits[0], "similarity")
        best_fit = self._choose_fit(fits)
        return best_fit if self._is_determined("affine") else self._add_fallback_reason(best_fit, "affine")

    def _choose_fit(self, fits: list[Fit]) -> Fit:
        # A more flexible kind must lower the loss by a margin, which shrinks as the pair count grows.
        losses = np.array([np.mean(self.weights * fit.errors**2) for fit in fits]) + (1e-9 * self.scale) ** 2
        if fits[-1].transform.kind == "warp":
            warp_error = np.sqrt(losses[-1])
            losses[-1] = min(_WARP_ERROR_FACTOR * warp_error, warp_error + _WARP_ERROR_MARGIN * self.scale) ** 2
        return fits[int(np.argmax(losses <= losses.min() * (1.02 + 3 / self.pair_count)))]

    def _is_determined(self, kind: str) -> bool:
        return (self._sample or self)._determines_all_kinds or all(
            linear.is_determined(kind, xy) for xy in (self.normalized_moving, self.normalized_fixed)
        )

    @cached_property
    def _determines_all_kinds(self) -> bool:
        return all(linear.is_determined("projective", xy) for xy in (self.normalized_moving, self.normalized_fixed))

    def _fit_base_similarity(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the matrix of the best similarity, and the normalised offsets that remain."""
        z, w = to_complex(self.normalized_moving), to_complex(self.normalized_fixed)
        rotation_scale, shift = fit_similarity(z, w, self.weights)
        base = self.denormalize_matrix @ build_similarity_matrix(rotation_scale, shift) @ self.normalize_matrix
        return base, to_xy(w - rotation_scale * z - shift)

    def _find_coincident_exact_pairs(self) -> np.ndarray:
        """Return the indices of the exact pairs that share a moving point, which no spline can interpolate."""
        xy = self.normalized_moving[self.is_exact]
        close_pairs = KDTree(xy).query_pairs(1e-5 * np.abs(self.normalized_moving).max(), output_type="ndarray")
        return np.flatnonzero(self.is_exact)[np.unique(close_pairs)]

    def _fit_spline(self) -> Fit | None:
        if self.is_exact.sum() > spline.MAX_EXACT_PAIR_COUNT or len(self._find_coincident_exact_pairs()):
            return None
        indices = spline.select_control_points(self.moving, self.weights, self.is_exact)
        if not linear.is_determined("affine", self.moving[indices]):
            return None
        base, offsets = self._fit_base_similarity()
        basis = spline.SplineBasis.from_points(self.moving[indices])
        variances = np.where(self.is_exact, 0, 1 / self.weights)
        coefficients, control_errors = spline.fit_spline(basis, offsets[indices], variances[indices])
        errors = np.linalg.norm(offsets - basis.compute_displacement(self.moving, coefficients), axis=1)
        errors[indices] = control_errors
        return Fit(Transform("spline", base, basis, coefficients * self.scale), errors * self.scale)

    def _fit_warp(self) -> Fit:
        base, offsets = self._fit_base_similarity()
        basis, sqrt_weights = warp.Basis.from_points(self.moving), np.sqrt(self.weights)[:, None]
        weighted_features = basis(self.moving)
        weighted_features *= sqrt_weights
        posterior = warp.Posterior(weighted_features, offsets * sqrt_weights, warp.NONLINEAR_KERNELS)
        residuals = (offsets - weighted_features @ posterior.coefficients / sqrt_weights) @ posterior.axes
        errors = np.linalg.norm(
            warp.compute_leave_one_out(residuals, posterior.compute_leverage(weighted_features)), axis=1
        )
        return Fit(Transform("warp", base, basis, posterior.coefficients * self.scale), errors * self.scale)

    def _add_fallback_reason(self, fit: Fit, requested_kind: str) -> Fit:
        """Return a copy of `fit` with the reason why it is not of `requested_kind`, and the pairs responsible."""
        min_pair_count, all_indices = MIN_PAIR_COUNTS[requested_kind], np.arange(self.pair_count)
        unique_by_side = [
            np.unique(to_complex(xy), return_inverse=True, return_counts=True)
            for xy in (self.normalized_moving, self.normalized_fixed)
        ]
        if self.pair_count < min_pair_count:
            cause, at_fault = f"it needs {min_pair_count} pairs and has {self.pair_count}", all_indices[:0]
        elif min(len(unique_points) for unique_points, _, _ in unique_by_side) < min_pair_count:
            is_duplicate = np.any([counts[inverse] > 1 for _, inverse, counts in unique_by_side], axis=0)
            cause, at_fault = "some points are in the same place", all_indices[is_duplicate]
        elif not self._is_determined("affine"):
            cause, at_fault = "the points lie on one line", all_indices
        elif not self._is_determined("projective") and requested_kind == "projective":
            is_collinear = fit.errors < np.inf  # only the point off the line has an infinite leave-one-out error
            cause, at_fault = "all the points but one lie on one line", all_indices[is_collinear]
        elif requested_kind == "spline" and self.is_exact.sum() > spline.MAX_EXACT_PAIR_COUNT:
            cause, at_fault = f"it can pass through at most {spline.MAX_EXACT_PAIR_COUNT:,} pairs", all_indices[:0]
        elif requested_kind == "spline" and len(coincident_indices := self._find_coincident_exact_pairs()):
            cause, at_fault = "some points are in the same place", coincident_indices
        else:
            cause, at_fault = "these pairs would fold or flatten the image", all_indices
        reason = f"No {requested_kind} transform can be fitted, as {cause}. This one is {fit.transform.kind}."
        return replace(fit, fallback=reason, at_fault=tuple(at_fault.tolist()))
