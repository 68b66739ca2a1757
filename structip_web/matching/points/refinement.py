"""Local optimisation of a labelling, by alternately fitting the warp and reassigning the points."""

from functools import cached_property

import numpy as np

from structip_web.matching.points.assignment import Candidates
from structip_web.matching.points.feedback import NO_PARTNER
from structip_web.matching.points.prediction import MAX_INLIER_SQUARED_DISTANCE, Prediction
from structip_web.matching.points.problem import Problem
from structip_web.matching.transforms import warp
from structip_web.matching.transforms.complex_plane import fit_similarity, to_complex, to_xy

_MAX_ITERATIONS = 8
_NEGLIGIBLE_CHANGE_FRACTION = 0.03  # of the pairs of a large set; so few hardly change its warp
_PAIR_PENALTY_NATS = 0.5  # the existing pairs include chance matches, which inflate the odds of another
# Flexible kernels, so that a growing warp stays uncertain far from its pairs.
_GROWTH_KERNELS = np.array([[3e3, 1e3, 300, 10], [1e4, 1e4, 3e3, 100]])
_MAX_CONFIDENT_AMBIGUITY = 0.01  # predictive variance times point density, below which a chance match is unlikely
_MAX_STALLED_ITERATIONS = 3  # consecutive iterations without progress after which growth stops
_MAX_DILATATION = 0.85  # of a local linear map: 0 for a similarity, 1 if it is singular, and more if it reflects
_MAX_FOLDED_FRACTION = 0.25  # of the neighbourhoods; parallax or a tear folds a few


class Labelling:
    """A partner for each moving point, with the warp fitted to the inlier pairs and the resulting evidence.

    Parameters
    ----------
    problem : Problem
        The point sets.
    partner : (n,) ndarray of int
        The fixed index of each moving point's partner, or NO_PARTNER.
    is_inlier : (n,) ndarray of bool
        The pairs to which the warp is fitted.
    kernels : ndarray, optional
        The candidate kernels of the warp.

    Attributes
    ----------
    evidence : float
        The log odds of this labelling against the two sets being unrelated, with the warp integrated out.
    prediction : Prediction
        Leave-one-out predictions, so that an incorrect pair cannot support itself.
    """

    def __init__(
        self, problem: Problem, partner: np.ndarray, is_inlier: np.ndarray, kernels: np.ndarray = warp.KERNELS
    ) -> None:
        self.problem, self.partner, self.is_inlier = problem, partner, is_inlier
        targets = problem.w[partner[is_inlier]]
        self.rotation_scale, self.shift = fit_similarity(problem.z[is_inlier], targets)
        positions = self.rotation_scale * problem.z + self.shift
        posterior = warp.Posterior(
            problem.features.T.compress(is_inlier, axis=1).T,
            to_xy(targets - positions[is_inlier]),
            kernels,
            problem.spectra,
        )
        self.kernels, self.noise_variance = posterior.kernels, posterior.noise_variance

        positions += to_complex(problem.features @ posterior.coefficients)
        leverage, axes = posterior.compute_leverage(problem.features), posterior.axes
        residuals = warp.compute_leave_one_out(to_xy(targets - positions[is_inlier]) @ axes, leverage[is_inlier])
        positions[is_inlier] = targets - to_complex(residuals @ axes.T)
        leverage[is_inlier] = warp.compute_leave_one_out(leverage[is_inlier], leverage[is_inlier])
        variances = self.noise_variance * (1 + leverage)
        squared_z_scores = residuals**2 / variances[is_inlier]
        gaussian_log_likelihood = -(np.log(2 * np.pi * variances[is_inlier]) + squared_z_scores).sum() / 2
        # Leave each pair out of the noise estimate too.
        variances[is_inlier] *= np.maximum(1 - squared_z_scores / (len(targets) + 1), 0.1) * (1 + 1 / len(targets))
        self.prediction = Prediction(problem, positions, variances, axes)

        rows = np.flatnonzero(partner != NO_PARTNER)
        unlocked_rows = rows[problem.locked_partner[rows] == NO_PARTNER]
        # Log odds of one more pair, without its distance term.
        self.log_odds = problem.compute_pair_log_odds(len(unlocked_rows)) - _PAIR_PENALTY_NATS
        # The warp's evidence assumes Gaussian noise. Replace each pair's term with its heavy-tailed one.
        geometric_evidence = (
            posterior.log_evidence - gaussian_log_likelihood + self.prediction.log_ratios(rows, partner[rows]).sum()
        )
        self.evidence = float(
            geometric_evidence
            + problem.compute_node_terms(unlocked_rows, partner[unlocked_rows]).sum()
            + problem.log_prior(len(unlocked_rows))
        )

    @cached_property
    def candidates(self) -> Candidates:
        return self.prediction.find_candidates(self.log_odds)

    def get_confirmed_inliers(self) -> np.ndarray:
        """Return a mask of the confirmed pairs that the warp passes near."""
        return self.prediction.compute_squared_distances(*self.problem.confirmed.T) < 2.5 * MAX_INLIER_SQUARED_DISTANCE

    def is_mirrored(self) -> bool:
        """Return whether the warp reflects the point set, which its affine component allows."""
        z, positions = self.problem.z, self.prediction.positions
        return bool(abs(np.dot(z, positions)) > 1.05 * abs(np.vdot(z, positions)) + 1e-9)

    def is_folded(self) -> bool:
        """Return whether the warp reflects or collapses many neighbourhoods, as it does to fit a mirror image."""
        problem, rows = self.problem, np.flatnonzero(self.is_inlier)
        centres = to_xy(problem.z[rows[:: 1 + len(rows) // 200]])
        neighbours = problem.moving_tree.query(centres, range(1, min(8, problem.n) + 1))[1]
        z, w = problem.z[neighbours], self.prediction.positions[neighbours]
        z = z - z.mean(axis=1, keepdims=True)
        scatter, elongation = np.vecdot(z, z).real, (z * z).sum(axis=1)
        # The least-squares fit w = a z + b conj(z) + c, with a and b multiplied by the same determinant.
        direct, conjugate = np.vecdot(z, w), (z * w).sum(axis=1)
        a, b = scatter * direct - elongation.conj() * conjugate, scatter * conjugate - elongation * direct
        is_determined = np.abs(elongation) < 0.8 * scatter  # nearly collinear points have no handedness
        return bool(np.mean(is_determined & (np.abs(b) > _MAX_DILATATION * np.abs(a))) > _MAX_FOLDED_FRACTION)


def refine_labelling(
    problem: Problem,
    partner: np.ndarray,
    is_inlier: np.ndarray | None = None,
    cache: dict[bytes, Labelling] | None = None,
) -> Labelling | None:
    """Iterate from `partner` towards a fixed point and return the best labelling, or None if there are no pairs.

    `cache` stores the labellings evaluated, for later calls that reach the same ones.
    """
    cache = {} if cache is None else cache
    is_inlier = partner != NO_PARTNER if is_inlier is None else is_inlier
    best = None
    for _ in range(_MAX_ITERATIONS):
        if not is_inlier.any():
            break
        if (key := partner.tobytes() + is_inlier.tobytes()) not in cache:
            cache[key] = Labelling(problem, partner, is_inlier)
        labelling = cache[key]
        if best is not None and labelling.evidence < best.evidence + 0.5:
            return max(best, labelling, key=lambda candidate: candidate.evidence)
        best = labelling
        partner = best.candidates.assign(problem.locked_partner)
        is_inlier = best.prediction.get_inliers(partner)
        change_count = ((partner != best.partner) | (is_inlier != best.is_inlier)).sum()
        if change_count <= problem.is_large * _NEGLIGIBLE_CHANGE_FRACTION * problem.n:
            break
    return best


def refine_from_positions(problem: Problem, positions: np.ndarray) -> Labelling | None:
    """Refine from approximate partner `positions`, with a variance estimated from their nearest fixed points."""
    distances = np.abs(problem.w[problem.find_nearest_fixed(positions)[:, 0]] - positions)
    typical_distance = max(np.quantile(distances, 0.3 * min(1, problem.m / problem.n)), 1e-3)
    prediction = Prediction(problem, positions, np.full((problem.n, 2), 2 * typical_distance**2), np.eye(2))
    partner = prediction.find_candidates(np.log(20 / problem.m)).assign(problem.locked_partner)
    return refine_labelling(problem, partner, prediction.get_inliers(partner))


def grow_labelling(problem: Problem, seed: np.ndarray) -> Labelling | None:
    """Grow a labelling from the (k, 2) pairs in `seed`, adding the most certain predictions first."""
    partner = problem.locked_partner.copy()
    seed = seed[np.isfinite(problem.compute_node_terms(*seed.T)) | (partner[seed[:, 0]] == seed[:, 1])]
    partner[seed[:, 0]] = seed[:, 1]
    is_inlier = np.isin(np.arange(problem.n), seed[:, 0])
    reliable_count = len(seed)
    max_reliable_count = 0
    stalled_iterations = 0
    while is_inlier.any() and stalled_iterations < _MAX_STALLED_ITERATIONS:
        prediction = Labelling(problem, partner, is_inlier, _GROWTH_KERNELS).prediction
        ambiguity = np.sqrt(prediction.variances.prod(axis=1)) * problem.point_density
        active_count = max(int(1.4 * reliable_count) + 4, int((ambiguity < _MAX_CONFIDENT_AMBIGUITY).sum()))
        active_rows = np.argsort(ambiguity, kind="stable")[:active_count]
        partner = prediction.find_candidates(-np.log(problem.m), active_rows).assign(problem.locked_partner)
        # Where few neighbours found a partner the warp is wrong, and the pairs found there are chance matches.
        is_active, is_matched = np.isin(np.arange(problem.n), active_rows), partner != NO_PARTNER
        active_neighbour_counts = np.maximum(is_active[problem.neighbours].sum(axis=1), 1)
        local_match_rate = is_matched[problem.neighbours].sum(axis=1) / active_neighbour_counts
        is_reliable = local_match_rate >= 0.8 * is_matched[active_rows].mean()
        partner = np.where(is_reliable, partner, problem.locked_partner)
        is_inlier, reliable_count = prediction.get_inliers(partner), int(is_reliable[active_rows].sum())
        if is_active.all() and reliable_count > 0.9 * problem.n:
            break
        stalled_iterations = stalled_iterations + 1 if reliable_count < 1.03 * max_reliable_count + 1 else 0
        max_reliable_count = max(max_reliable_count, reliable_count)
    return refine_labelling(problem, partner, is_inlier)
