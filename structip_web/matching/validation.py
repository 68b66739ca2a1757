"""Validation of the arguments that callers pass to the matching library."""

import numpy as np
from numpy.typing import ArrayLike

from structip_web.errors import InputError

MAX_ABS_COORDINATE = 1e12


def validate_points(points: ArrayLike, side_name: str) -> np.ndarray:
    """Return `points` as an (n, 2) array of finite floats, or raise an `InputError` that names `side_name`."""
    try:
        xy = np.asarray(points, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {side_name} points must be rows of two numbers, x and y: {error}") from error
    if xy.shape == (0,):
        return np.empty((0, 2))
    if xy.ndim != 2 or xy.shape[1] != 2:
        raise InputError(f"The {side_name} points must be rows of two numbers, x and y, got shape {xy.shape}.")
    if not (is_valid := np.abs(xy) <= MAX_ABS_COORDINATE).all():
        row = int(np.argmin(is_valid.all(axis=1)))
        raise InputError(
            f"Row {row} of the {side_name} points is {tuple(xy[row].tolist())}: "
            f"coordinates must be finite, and at most {MAX_ABS_COORDINATE:g} in magnitude."
        )
    return xy
