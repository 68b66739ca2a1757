"""The evidence from the points' directions and types.

A partner usually has the expected value, and otherwise one that is typical of its neighbourhood. A chance match always
has such a value, so agreement counts for little where all points are alike, as along the ridges of a fingerprint.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from scipy.special import i0e

from structip_web.errors import InputError

type SideAngles = tuple[ArrayLike, ArrayLike]
type SideTypes = tuple[Sequence[Hashable], Sequence[Hashable]]

_ANGLE_CONCENTRATION = 16.0  # of a von Mises distribution, whose standard deviation is then 14 degrees
_ANGLE_AGREEMENT, _TYPE_AGREEMENT = 0.85, 0.7  # the probability that a partner has the expected value
_LOCAL_WEIGHT, _NEIGHBOUR_COUNT = 0.7, 6  # of the null model's local component
_GLOBAL_SAMPLE_COUNT = 256
_UNKNOWN_TYPE = -1


def build_attribute_options(*sides: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Return the `angles` and `types` for `match_points`, from each side's mappings with any "angle" and "type"."""
    return {
        "angles": tuple([point.get("angle", np.nan) for point in points] for points in sides),
        "types": tuple([point.get("type", "").casefold() for point in points] for points in sides),
    }


def generate_angle_readings(angles: SideAngles | None) -> Iterator[SideAngles | None]:
    """Yield `angles`, their opposite sense, and None. Programs disagree on the sense, and on what "angle" means."""
    if angles is not None:
        yield angles
        moving, fixed = (np.asarray(side, dtype=float) for side in angles)
        yield -moving, -fixed
    yield None


class Attributes:
    """The directions and types of two point sets. An attribute is unused unless both sides have it.

    Attributes
    ----------
    directions : (moving, fixed) ndarrays of complex, or None
        Unit vectors, or 0 where the angle is unknown. The moving ones are reflected if the points are.
    """

    def __init__(
        self, angles: SideAngles | None, types: SideTypes | None, moving_count: int, fixed_tree: KDTree, mirrored: bool
    ) -> None:
        point_counts = moving_count, fixed_tree.n
        self.directions: tuple[np.ndarray, np.ndarray] | None = None
        self._types: tuple[np.ndarray, np.ndarray] | None = None
        if angles is not None:
            moving, fixed = map(_to_directions, _validate_angles(angles, point_counts))
            # A constant angle is a placeholder, which would not rotate with the points.
            if all(len(np.unique(side[side != 0])) > 1 for side in (moving, fixed)):
                self.directions = -moving.conj() if mirrored else moving, fixed
                self._angle_null = _estimate_null_density(fixed, fixed != 0, fixed_tree, _compute_angle_density)
        if types is not None:
            moving, fixed = _encode_types(types, point_counts)
            if (moving != _UNKNOWN_TYPE).any():
                self._types = moving, fixed
                self._type_null = _estimate_null_density(fixed, fixed != _UNKNOWN_TYPE, fixed_tree, np.equal)

    def compute_type_terms(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray | float:
        """Return the log-likelihood ratio of a match that the types give each pair."""
        if self._types is None:
            return 0.0
        moving, fixed = self._types[0][rows], self._types[1][columns]
        terms = np.log(1 - _TYPE_AGREEMENT + _TYPE_AGREEMENT * (moving == fixed) / self._type_null[columns])
        return np.where((moving == _UNKNOWN_TYPE) | (fixed == _UNKNOWN_TYPE), 0, terms)

    def compute_angle_terms(self, predicted_directions: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the log-likelihood ratio of a match for the fixed points `columns`. There must be `directions`."""
        assert self.directions is not None
        fixed = self.directions[1][columns]
        density = _compute_angle_density(predicted_directions, fixed)
        terms = np.log(1 - _ANGLE_AGREEMENT + _ANGLE_AGREEMENT * density / self._angle_null[columns])
        return np.where(predicted_directions * fixed == 0, 0, terms)


def map_directions(directions: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Map each of `directions` by the affine transform from its row of `sources` to that of `targets`, all complex."""
    z, w = (points - points.mean(axis=1, keepdims=True) for points in (sources, targets))
    scatter, elongation = np.vecdot(z, z).real, (z * z).sum(axis=1)
    direct, conjugate = np.vecdot(z, w), (z * w).sum(axis=1)
    # Solve w = a z + b conj(z) up to a positive factor. The penalty on b makes collinear points give a similarity.
    a, b = 1.05 * scatter * direct - elongation.conj() * conjugate, scatter * conjugate - elongation * direct
    return np.sign(a * directions + b * directions.conj())


def _to_directions(angles: np.ndarray) -> np.ndarray:
    radians = np.radians(angles)
    return np.nan_to_num(np.exp(1j * radians))


def _compute_angle_density(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the density of the angle between two directions, relative to a uniform one."""
    cosines = (first * second.conj()).real
    return np.exp(_ANGLE_CONCENTRATION * (cosines - 1)) / i0e(_ANGLE_CONCENTRATION)


def _estimate_null_density(
    values: np.ndarray, is_known: np.ndarray, tree: KDTree, kernel: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> np.ndarray:
    """Return the density of each fixed point's value, given those of its neighbours and of the whole set."""
    known_values = values[is_known]
    sample = known_values[:: 1 + len(known_values) // _GLOBAL_SAMPLE_COUNT]
    global_density = (kernel(values[:, None], sample).sum(axis=1) + kernel(values, values)) / (len(sample) + 1)
    neighbours = tree.query(tree.data, range(1, min(_NEIGHBOUR_COUNT + 1, tree.n) + 1))[1]
    weights = is_known[neighbours] & (neighbours != np.arange(tree.n)[:, None])
    local_sums = (kernel(values[:, None], values[neighbours]) * weights).sum(axis=1)
    local_density = (local_sums + global_density) / (weights.sum(axis=1) + 1)
    return np.maximum(_LOCAL_WEIGHT * local_density + (1 - _LOCAL_WEIGHT) * global_density, 1e-9)


def _validate_angles(angles: SideAngles, point_counts: tuple[int, int]) -> list[np.ndarray]:
    try:
        sides = [np.asarray(side, dtype=float) for side in angles]
    except (TypeError, ValueError) as error:
        raise InputError(f"angles must be two sequences of numbers: {error}") from error
    shapes = [side.shape for side in sides]
    if shapes != [(count,) for count in point_counts] or any(np.isinf(side).any() for side in sides):
        raise InputError(f"angles must have a finite number or NaN for each of {point_counts} points, got {shapes}.")
    return sides


def _encode_types(types: SideTypes, point_counts: tuple[int, int]) -> list[np.ndarray]:
    """Return each side's types as integers. A type that only one side has is unknown."""
    try:
        lengths, shared_types = tuple(map(len, types)), set(types[0]) & set(types[-1]) - {None, ""}
    except (TypeError, IndexError) as error:
        raise InputError(f"types must be two sequences of strings or numbers: {error}") from error
    if lengths != point_counts:
        raise InputError(f"types must have a value for each of {point_counts} points, got {lengths}.")
    code_by_type = {value: code for code, value in enumerate(shared_types)}
    return [np.array([code_by_type.get(value, _UNKNOWN_TYPE) for value in side]) for side in types]
