"""Synthetic point sets with known partners, for tests and benchmarks."""

import numpy as np

from structip_web.matching.points.feedback import NO_PARTNER
from structip_web.matching.transforms.complex_plane import to_complex, to_xy


def make_warped_points(
    point_count: int, rng: np.random.Generator, warp_amplitude: float = 15, noise: float = 0.5
) -> tuple[np.ndarray, np.ndarray]:
    """Return `point_count` random points in a 1,000-pixel square, and a warped, noisy copy in the same order.

    `warp_amplitude` scales the smooth warp and `noise` is the standard deviation of the noise, both in pixels.
    """
    xy = rng.uniform(0, 1000, (point_count, 2))
    return xy, xy + warp_amplitude * np.cos(xy @ rng.normal(0, 1 / 300, (2, 2))) + rng.normal(0, noise, xy.shape)


def scramble_points(
    moving: np.ndarray,
    fixed: np.ndarray,
    rng: np.random.Generator,
    *,
    drop_fraction: float = 0.15,
    apply_similarity: bool = True,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Shuffle two point sets whose rows correspond, and remove `drop_fraction` of the points of each.

    Unless disabled, a random similarity transform is also applied to `fixed`. Return (moving, fixed, true_partner).
    """
    moving_indices, fixed_indices = (
        rng.permutation(len(moving))[: round(len(moving) * (1 - drop_fraction))] for _ in range(2)
    )
    if apply_similarity:
        rotation_scale = np.exp(rng.normal(0, 0.4) + 2j * np.pi * rng.random())
        fixed = to_xy(to_complex(fixed) * rotation_scale) + rng.normal(0, 300, 2)
    fixed_row = np.full(len(moving), NO_PARTNER)
    fixed_row[fixed_indices] = np.arange(len(fixed_indices))
    return moving[moving_indices], fixed[fixed_indices], fixed_row[moving_indices]
