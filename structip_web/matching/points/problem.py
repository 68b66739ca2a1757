"""Two normalised point sets, and the terms of the posterior that do not depend on the transform."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from math import lgamma, log

import numpy as np
from scipy.spatial import KDTree

from structip_web.matching.points.attributes import Attributes, SideAngles, SideTypes
from structip_web.matching.points.feedback import NO_PARTNER, Feedback
from structip_web.matching.transforms.complex_plane import compute_rms_radius, to_complex, to_xy
from structip_web.matching.transforms.warp import MIN_LARGE_SET_POINT_COUNT, compute_features_and_spectra

_DENSITY_NEIGHBOUR_COUNT = 7  # neighbours used to estimate the point density
_CANDIDATE_COUNT, _LARGE_SET_CANDIDATE_COUNT = 6, 4  # nearest fixed points considered for each moving point
_FULL_MATCH_PRIOR = 0.3  # prior probability that every point of the smaller set has a partner
_NEIGHBOURHOOD_SIZE = 14  # moving points per neighbourhood


class Problem:
    """A matching problem in normalised coordinates.

    `log_prior` and `node_terms` are named after the terms of the posterior, and docs/papers.md shows those names.

    Parameters
    ----------
    moving : (n, 2) ndarray
        The moving points.
    fixed : (m, 2) ndarray
        The fixed points.
    feedback : Feedback
        The user's confirmations and rejections.
    affinity : mapping of (int, int) to float
        Log-likelihood ratios of pairs, from descriptors.
    mirrored : bool
        Whether to reflect the moving points.
    angles, types : optional
        As in `match_points`.

    Attributes
    ----------
    z, w : ndarray of complex
        The moving and the fixed points, each set centred and scaled to unit RMS radius.
    locked_partner : (n,) ndarray of int
        The partner that hard feedback imposes on each moving point, or NO_PARTNER.
    """

    def __init__(
        self,
        moving: np.ndarray,
        fixed: np.ndarray,
        feedback: Feedback,
        affinity: Mapping[tuple[int, int], float],
        mirrored: bool,
        angles: SideAngles | None = None,
        types: SideTypes | None = None,
    ) -> None:
        self.n, self.m = len(moving), len(fixed)
        self.is_large = min(self.n, self.m) >= MIN_LARGE_SET_POINT_COUNT
        self._queried_positions, self._nearest_fixed = np.empty(0, complex), np.empty((0, 0), int)
        z, w = to_complex(moving), to_complex(fixed)
        self.z = ((z.mean() - z).conj() if mirrored else z - z.mean()) / compute_rms_radius(z)
        self._centre, self._scale = w.mean(), compute_rms_radius(w)
        self.w = self.normalize_fixed(fixed)
        self.identity_scale = compute_rms_radius(z) / self._scale  # the identity transform, in normalised coordinates
        self.features, self.spectra = compute_features_and_spectra(moving)
        self.fixed_tree, self.log_density = _index_fixed_points(self.w.tobytes())
        self.attributes = Attributes(angles, types, self.n, self.fixed_tree, mirrored)
        # Median number of fixed points per unit area.
        self.point_density = self.m * float(np.exp(np.median(self.log_density)))
        self.confirmed = feedback.pairs
        affinity_pairs = sorted((pair for pair in affinity if affinity[pair] > 0), key=lambda pair: -affinity[pair])
        self.affinity_pairs = np.array(affinity_pairs, dtype=int).reshape(-1, 2)
        self._build_node_terms(feedback, affinity)

    def normalize_fixed(self, fixed_xy: np.ndarray) -> np.ndarray:
        """Convert fixed coordinates to the normalised complex coordinates of `w`."""
        return (to_complex(fixed_xy) - self._centre) / self._scale

    @cached_property
    def moving_tree(self) -> KDTree:
        return KDTree(to_xy(self.z))

    @cached_property
    def neighbours(self) -> np.ndarray:
        """The indices of the nearest moving points to each moving point, including the point itself."""
        return self.moving_tree.query(self.moving_tree.data, range(1, min(_NEIGHBOURHOOD_SIZE, self.n) + 1))[1]

    def find_nearest_fixed(self, positions: np.ndarray) -> np.ndarray:
        """Return the indices of the fixed points nearest to each of `positions`, nearest first.

        For a large set, a position that has hardly moved since the previous call keeps its previous result.
        """
        ranks = range(1, min(_LARGE_SET_CANDIDATE_COUNT if self.is_large else _CANDIDATE_COUNT, self.m) + 1)
        if not self.is_large or positions.shape != self._queried_positions.shape:
            self._queried_positions = positions.copy()
            self._nearest_fixed = self.fixed_tree.query(to_xy(positions), ranks)[1]
            return self._nearest_fixed
        squared_spacings = np.exp(-self.log_density[self._nearest_fixed[:, 0]]) / self.m
        has_moved = np.abs(positions - self._queried_positions) ** 2 > 0.1**2 * squared_spacings
        self._queried_positions[has_moved] = positions[has_moved]
        self._nearest_fixed[has_moved] = self.fixed_tree.query(to_xy(positions[has_moved]), ranks)[1]
        return self._nearest_fixed

    def compute_node_terms(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the log odds that feedback, descriptors and types give the pairs, against an unmatched point.

        Every pair that contains a locked point gets -inf (equations 5 and 7). That includes the locked pair itself,
        which is not a free choice.
        """
        keys = rows * self.m + columns
        key_indices = np.searchsorted(self._keys, keys)
        return (
            np.where(self._keys[key_indices] == keys, self._terms[key_indices], 0)
            + self._row_terms[rows]
            + self._column_terms[columns]
            + self.attributes.compute_type_terms(rows, columns)
        )

    def log_prior(self, pair_count: int) -> float:
        """Return the log prior of one labelling that has `pair_count` unlocked pairs.

        The prior is a mixture: either the smaller set is fully matched, or the pair count is uniform. Given the pair
        count, all labellings are equally likely.
        """
        n, m = self._unlocked_counts
        log_labelling_count = (
            lgamma(n + 1)
            - lgamma(n - pair_count + 1)
            + lgamma(m + 1)
            - lgamma(m - pair_count + 1)
            - lgamma(pair_count + 1)
        )
        return (
            log((1 - _FULL_MATCH_PRIOR) / (min(n, m) + 1) + _FULL_MATCH_PRIOR * (pair_count == min(n, m)))
            - log_labelling_count
        )

    def compute_pair_log_odds(self, pair_count: int) -> float:
        """Return the mean change in `log_prior` per pair, from `pair_count` - 1 to slightly above `pair_count`."""
        low, high = max(pair_count - 1, 0), min(self._unlocked_counts)
        high = high if high - pair_count <= 2 else pair_count + 1
        return (self.log_prior(high) - self.log_prior(low)) / max(high - low, 1)

    def compute_clustering_penalty(self, columns: np.ndarray, noise_variance: float) -> float:
        """Return the evidence, in nats, that pairs with the fixed points `columns` gain from lines and tight clusters.

        `log_density` smooths such structure away, but the points of two lines lie close together even if the lines are
        unrelated.
        """
        if self.m <= _DENSITY_NEIGHBOUR_COUNT or not len(columns):
            return 0.0
        stride = 1 + len(columns) // 500 if self.is_large else 1
        columns = columns[::stride]
        neighbours = self.w[self.fixed_tree.query(to_xy(self.w[columns]), 5)[1]]
        neighbours -= neighbours.mean(axis=1, keepdims=True)
        trace = np.mean(np.abs(neighbours) ** 2, axis=1) + 2 * noise_variance
        elongation = np.abs(np.mean(neighbours**2, axis=1))
        area = 2 * np.pi * np.sqrt(trace**2 - elongation**2)  # area of a uniform ellipse with this scatter
        excess = np.log(4 / (self.m * area)) - self.log_density[columns]
        expected_excess = 0.7 + 12 / self.m  # measured excess per point of a uniform random set
        return max(stride * float((excess - expected_excess).sum()), 0.0)

    def _build_node_terms(self, feedback: Feedback, affinity: Mapping[tuple[int, int], float]) -> None:
        self.locked_partner = np.full(self.n, NO_PARTNER)
        self._row_terms, self._column_terms = np.zeros(self.n), np.zeros(self.m)
        confirmed_rows, has_partner = feedback.confirmed[:, 0], feedback.confirmed[:, 1] != NO_PARTNER
        terms = [*affinity.items(), *((pair, -feedback.log_odds(1)) for pair in feedback.rejected)]
        if feedback.is_hard:
            self.locked_partner[confirmed_rows] = feedback.confirmed[:, 1]
            self._row_terms[confirmed_rows] = self._column_terms[self.confirmed[:, 1]] = -np.inf
        else:
            np.subtract.at(self._row_terms, confirmed_rows[~has_partner], feedback.log_odds(self.m))
            terms += [(pair, feedback.log_odds(self.m)) for pair in feedback.confirmed[has_partner]]
        self._unlocked_counts = int(np.isfinite(self._row_terms).sum()), int(np.isfinite(self._column_terms).sum())
        terms.append(((self.n, 0), 0.0))  # sentinel key, which keeps searchsorted in range
        self._keys, key_indices = np.unique([i * self.m + j for (i, j), _ in terms], return_inverse=True)
        self._terms = np.bincount(key_indices, [term for _, term in terms])


@lru_cache(maxsize=4)  # most actions leave the fixed points unchanged
def _index_fixed_points(w_bytes: bytes) -> tuple[KDTree, np.ndarray]:
    """Return a tree of the normalised fixed points, and the log density at each, which is the null model of a pair."""
    tree = KDTree(to_xy(np.frombuffer(w_bytes, complex)))
    neighbour_count = min(_DENSITY_NEIGHBOUR_COUNT, tree.n - 1)
    if neighbour_count < 2:
        return tree, np.full(tree.n, -log(2 * np.pi))
    radius = np.maximum(tree.query(tree.data, [neighbour_count + 1])[0][:, 0], 1e-4)
    return tree, np.log(neighbour_count / (tree.n * np.pi * radius**2))
