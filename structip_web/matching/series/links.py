"""Links between sections, and the fit of a section's transform to the reference from its links."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from structip_web.matching.transforms.fitting import fit_transform
from structip_web.matching.transforms.transform import KINDS, Transform

MIN_ERROR_PIXELS = 0.05
COMPOSITION_GRID_SIZE = 20


@dataclass(frozen=True, eq=False)
class Link:
    """The pairs of points between two sections.

    Attributes
    ----------
    moving_index, fixed_index : int
        The two sections.
    moving, fixed : (n, 2) ndarray
        The pairs. Empty if no alignment was found.
    error : float or None
        The median leave-one-out error in pixels of the fixed section, if there are enough pairs.
    mirrored : bool
        Whether one section is a mirror image of the other.
    corrected : bool
        Whether a user gave some of the pairs.
    """

    moving_index: int
    fixed_index: int
    moving: np.ndarray
    fixed: np.ndarray
    error: float | None = None
    mirrored: bool = False
    corrected: bool = False

    @property
    def aligned(self) -> bool:
        return len(self.moving) > 0

    @property
    def standard_error(self) -> float:
        """The error per square root of the pair count, which ranks links. It is infinite if it is unknown."""
        return np.inf if self.error is None else max(self.error, MIN_ERROR_PIXELS) / float(np.sqrt(len(self.moving)))

    @property
    def variance(self) -> float:
        """The square of `standard_error`, limited to a finite weight."""
        return min(self.standard_error, 1e3) ** 2


@dataclass(frozen=True, eq=False)
class Placement:
    """A section's transform to the reference, with the variance that it has accumulated along its links.

    `keyframe_index` is the section to which the next one is matched, besides this one.
    """

    transform: Transform
    variance: float = 0.0
    mirrored: bool = False
    keyframe_index: int = 0


def fit_placement(links: Sequence[Link], placements: Mapping[int, Placement], kind: str = "auto") -> Placement:
    """Fit one transform to all `links` of a section, whose fixed sections are in `placements`.

    A link is weighted by the inverse variance of its path to the reference, so a shorter path limits the drift.
    """
    variances = np.array([link.variance + placements[link.fixed_index].variance for link in links])
    pair_counts = np.array([len(link.moving) for link in links])
    mirrored = links[0].mirrored != placements[links[0].fixed_index].mirrored
    fit = fit_transform(
        np.vstack([link.moving for link in links]),
        np.vstack([placements[link.fixed_index].transform(link.fixed) for link in links]),
        kind=kind,
        weights=np.repeat(1 / (variances * pair_counts), pair_counts),
        mirrored=mirrored,
    )
    return Placement(fit.transform, float(variances.min()), mirrored)


def compose_transforms(first: Transform, second: Transform, width: int, height: int) -> Transform:
    """Return the transform that applies `first` and then `second` on an image of `width` by `height` pixels.

    It is exact for two matrices. Otherwise it is a warp that is fitted to the composition on a grid.
    """
    if first.matrix is not None and second.matrix is not None:
        return Transform(max(first.kind, second.kind, key=KINDS.index), second.matrix @ first.matrix)
    axes = [np.linspace(0, length - 1, COMPOSITION_GRID_SIZE) for length in (width, height)]
    grid = np.dstack(np.meshgrid(*axes)).reshape(-1, 2)
    mapped_grid = second(first(grid))
    is_mirrored = np.linalg.det(mapped_grid[[COMPOSITION_GRID_SIZE - 1, -COMPOSITION_GRID_SIZE]] - mapped_grid[0]) < 0
    return fit_transform(grid, mapped_grid, kind="warp", mirrored=bool(is_mirrored)).transform
