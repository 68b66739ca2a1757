"""Synthetic minutiae of two impressions of a finger."""

from typing import NamedTuple

import numpy as np

from structip_web.imaging import Source
from structip_web.imaging.tables import write_csv


class Minutiae(NamedTuple):
    points: np.ndarray
    angles: np.ndarray
    types: list

    def to_file(self, name):
        rows = zip(*self.points.T.round(2), self.angles.round(1), self.types, strict=True)
        return Source(name, write_csv([("x", "y", "angle (cw)", "type"), *rows]))


def make_impressions(seed, point_count=40, keep_fraction=0.7, noise=3.0):
    """Return (moving, fixed, the true partners). The directions follow the ridges of a loop, either way.

    Each impression misses some minutiae and has 15% false ones, and a tenth of its types are wrong.
    """
    rng, false_count = np.random.default_rng(seed), round(0.15 * point_count)
    z = rng.uniform(-200, 200, (point_count + 2 * false_count, 2)) @ [1, 1j]
    core, delta = rng.normal(0, 30, (2, 2)) @ [1, 1j] + [-30j, 100 + 150j]
    directions = np.exp(0.5j * np.angle((z - core) / (z - delta))) * rng.choice([-1, 1], len(z))
    is_ending, rotation = rng.random(len(z)) < 0.5, np.exp(2j * np.pi * rng.random())
    sides, indices = [], []
    for side_index, pose in enumerate([1, rotation]):
        false_indices = point_count + side_index * false_count + np.arange(false_count)
        kept = rng.permutation(np.append(np.flatnonzero(rng.random(point_count) < keep_fraction), false_indices))
        w = pose * (z[kept] + side_index * 8 * np.sin(z[kept].imag / 120)) + 300 + 300j
        points = np.column_stack([w.real, w.imag]) + rng.normal(0, noise / np.sqrt(2), (len(w), 2))
        angles = (np.angle(pose * directions[kept], deg=True) + rng.normal(0, 6, len(w))) % 360
        types = np.where(is_ending[kept] ^ (rng.random(len(w)) < 0.1), "ending", "bifurcation").tolist()
        sides.append(Minutiae(points, angles, types))
        indices.append(kept.tolist())
    return *sides, np.array([indices[1].index(index) if index in indices[1] else -1 for index in indices[0]])
