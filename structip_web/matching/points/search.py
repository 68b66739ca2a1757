"""The order of initialisations and the stopping rule. All labellings are compared by the same evidence."""

from collections.abc import Iterable, Iterator

import numpy as np

from structip_web.matching.points import initialization
from structip_web.matching.points.beam_search import BeamConfig, run_beam_search
from structip_web.matching.points.feedback import NO_PARTNER
from structip_web.matching.points.problem import Problem
from structip_web.matching.points.refinement import Labelling, grow_labelling, refine_from_positions, refine_labelling
from structip_web.matching.points.symmetry import find_rival_labellings, is_tied
from structip_web.matching.transforms.complex_plane import fit_similarity

MIN_ALIGNED_EVIDENCE_NATS = 6.0  # evidence above which a result is reported as aligned
_STOP_EVIDENCE_NATS = 15.0  # evidence at which the search stops, before a per-point term is added
_SKIP_POLISH_EVIDENCE = 2.0  # evidence per point, in nats, above which polishing may be skipped
_START_BONUS_NATS = 5.0  # bonus for a labelling that agrees with the start transform
_KIND_PENALTY_NATS = 10.0  # penalty for a rotation or scale that the requested kind cannot represent
_MAX_BEAM_STEPS = 128  # moving points labelled by beam search; growth extends the labelling to the others
_MAX_BEAM_FIXED_POINTS = 400  # beam search is too slow with more fixed points
_MAX_POLISH_ITERATIONS = 3
_MAX_SYMMETRY_ITERATIONS = 6

# Prior standard deviations of the offsets, relative to the RMS radius. Each row is for one beam, and the columns are
# the affine, long-wave, short-wave and rough components and the noise.
_BEAM_PRIORS = np.array(
    [
        [0.15, 0.1, 0.03, 0, 0.004],
        [0.07, 0.02, 0, 0.04, 0.025],
        [0.2, 0.05, 0, 0.05, 0.015],
        [0.25, 0.15, 0.03, 0, 0.002],
    ]
)


class LabellingSearch:
    """A search for labellings of `problem`. After `run`, `labellings` holds the distinct results, best first.

    `tie_count` is then the number of other poses of a symmetric set that fit as well as the best one.
    `start_positions` are the moving points under the caller's start transform, in normalised coordinates, or None.
    """

    def __init__(self, problem: Problem, kind: str, start_positions: np.ndarray | None) -> None:
        self.problem, self.kind, self.start_positions = problem, kind, start_positions
        self.labellings: list[Labelling] = []
        self.tie_count = self._beam_count = self._finalist_count = 0
        self._labelling_cache: dict[bytes, Labelling] = {}
        # A large set is not polished, so it needs enough evidence to rule out a labelling shifted along an outline.
        evidence_per_point = 0.3 if problem.n <= _MAX_BEAM_STEPS else _SKIP_POLISH_EVIDENCE
        self._stop_evidence = _STOP_EVIDENCE_NATS + evidence_per_point * min(problem.n, problem.m)

    def run(self) -> None:
        """Try the warm start and then each stage until the stopping rule holds, and polish the best labelling."""
        warm_start = None if self.start_positions is None else refine_from_positions(self.problem, self.start_positions)
        if warm_start and self._is_near_start(warm_start):
            self._add_labellings([warm_start])
            if (
                self.labellings
                and warm_start.evidence > MIN_ALIGNED_EVIDENCE_NATS
                and warm_start.get_confirmed_inliers().all()
            ):
                return
        stages = self._generate_stages(warm_start)
        while not self._should_stop() and (labellings := next(stages, None)) is not None:
            self._add_labellings(labellings)
        self._add_labellings([warm_start])
        is_unanimous = len(self.labellings) == 1 and self._finalist_count >= 3
        matches_warm_start = warm_start and self.labellings and (warm_start.partner == self.labellings[0].partner).all()
        if not (self._has_strong_evidence() and (is_unanimous or matches_warm_start)):
            self._polish_best_labelling()
        self._compare_symmetric_poses()

    def compute_score(self, labelling: Labelling) -> float:
        """Return the evidence of `labelling` plus pose priors from the start and `kind`, which only break near ties."""
        score, log_rotation_scale = labelling.evidence, np.log(labelling.rotation_scale / self.problem.identity_scale)
        if self.kind in ("translation", "rigid"):
            deviation = abs(log_rotation_scale if self.kind == "translation" else log_rotation_scale.real)
            score -= _KIND_PENALTY_NATS * min(deviation / 0.3, 1) ** 2
        if self.start_positions is not None:
            mean_squared_distance = np.mean(np.abs(labelling.prediction.positions - self.start_positions) ** 2)
            score += _START_BONUS_NATS * np.exp(-mean_squared_distance / 0.1)
        return float(score)

    def _generate_stages(self, warm_start: Labelling | None) -> Iterator[Iterable[Labelling | None]]:
        """Yield the labellings of each initialisation method, the cheapest and most likely to succeed first."""
        problem, confirmed = self.problem, self.problem.confirmed
        if len(problem.affinity_pairs) >= 2:
            yield self._grow_seed(initialization.find_consensus_pairs(problem, problem.affinity_pairs))
        if directions := problem.attributes.directions:
            yield from map(self._grow_seed, initialization.match_constellations(problem, 300, 3, directions))
        if problem.n <= _MAX_BEAM_STEPS:
            yield self._run_beams(*self._propose_poses(6), beam_count=3, beam_width=48)
        yield from map(self._grow_seed, initialization.match_constellations(problem, sample_count=100, seed_count=2))
        if len(confirmed) >= 2:
            yield self._grow_seed(initialization.make_one_to_one(confirmed))
            yield self._grow_seed(initialization.find_consensus_pairs(problem, confirmed))
        if self._has_strong_evidence() or (problem.m > _MAX_BEAM_FIXED_POINTS and self._get_decisive_labellings()):
            return  # only an outlying confirmed pair is unexplained, and the remaining stages are slow
        if warm_start:
            yield self._grow_seed(_to_pairs(warm_start.partner))
        yield from map(self._grow_seed, initialization.match_constellations(problem, sample_count=600, seed_count=3))
        rotation_scales, shifts = self._propose_poses(12)
        yield [refine_from_positions(problem, rotation_scales[k] * problem.z + shifts[k]) for k in range(2)]
        yield self._run_beams(rotation_scales, shifts, beam_count=4, beam_width=96)

    def _polish_best_labelling(self) -> None:
        """Rerun beam search from the best pose in other point orders, which repairs a locally shifted labelling."""
        for _ in range(_MAX_POLISH_ITERATIONS if self.labellings and self.problem.n <= _MAX_BEAM_STEPS else 0):
            best = self.labellings[0]
            self._add_labellings(
                self._run_beams(np.array([best.rotation_scale]), np.array([best.shift]), beam_count=4, beam_width=32)
            )
            if self.labellings[0].evidence < best.evidence + 2:
                return

    def _compare_symmetric_poses(self) -> None:
        """Add the poses that a symmetry makes of the best one, which the stopping rule skips, and count the ties."""
        if len(self.problem.confirmed) or not self.labellings:  # a confirmed pair selects the pose
            return
        if self.labellings[0].evidence <= MIN_ALIGNED_EVIDENCE_NATS:
            return
        poses = [self.labellings[0]]
        for _ in range(_MAX_SYMMETRY_ITERATIONS):
            best = self.labellings[0]
            poses += [rival for rival in find_rival_labellings(best) if self._is_plausible_rival(rival, best)]
            self._add_labellings(poses)
            if np.array_equal(self.labellings[0].partner, best.partner):
                break
        else:  # the best pose has not been compared with its own rivals
            self.tie_count = 1
            return
        self.tie_count = len(
            {pose.partner.tobytes() for pose in poses if self._is_plausible_rival(pose, best) and is_tied(best, pose)}
        )

    def _is_plausible_rival(self, rival: Labelling, best: Labelling) -> bool:
        """Return whether `rival` would be aligned by itself, and the caller's hints do not favour `best` over it."""
        rival_prior, best_prior = map(self._compute_hint_score, (rival, best))
        return rival.evidence > MIN_ALIGNED_EVIDENCE_NATS and rival_prior > best_prior - _START_BONUS_NATS / 2

    def _compute_hint_score(self, labelling: Labelling) -> float:
        """Return the part of the score that comes from the start, `kind`, descriptors, types and rejections."""
        node_terms = self.problem.compute_node_terms(*_to_pairs(labelling.partner).T)
        return self.compute_score(labelling) - labelling.evidence + float(node_terms.sum())

    def _propose_poses(self, pose_count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return (rotation_scales, shifts): the poses implied by the caller, then `pose_count` estimates."""
        problem, (rows, columns) = self.problem, self.problem.confirmed.T
        poses = list(zip(*initialization.estimate_poses(problem, pose_count), strict=True))
        if self.kind == "translation":
            poses.insert(0, (problem.identity_scale, 0))
        if self.start_positions is not None:
            poses.insert(0, fit_similarity(problem.z, self.start_positions))
        if len(rows) >= 2:
            poses.insert(0, fit_similarity(problem.z[rows], problem.w[columns]))
        rotation_scales, shifts = np.transpose(poses)
        return rotation_scales, shifts

    def _run_beams(
        self, rotation_scales: np.ndarray, shifts: np.ndarray, beam_count: int, beam_width: int
    ) -> list[Labelling | None]:
        problem, configs = self.problem, []
        if problem.m > _MAX_BEAM_FIXED_POINTS:
            return []
        for k in range(self._beam_count, self._beam_count + beam_count):
            # The golden angle spreads out the starting points of the beams.
            beam_origin = 0.7 * np.exp(2.4j * k) * (k > 0)
            distance = np.abs(problem.z - beam_origin)
            # Confirmed pairs come first in half of the beams. In the others they come last, so that an incorrect one
            # cannot mislead the search.
            distance[problem.confirmed[:, 0]] = np.inf if k % 2 and k > 2 else -1
            *component_variances, noise_variance = _BEAM_PRIORS[(k + k // 8) % len(_BEAM_PRIORS)] ** 2
            order = np.argsort(distance, kind="stable")[:_MAX_BEAM_STEPS]
            configs.append(BeamConfig(order, component_variances @ problem.spectra, noise_variance))
        self._beam_count += beam_count
        finalists = run_beam_search(problem, configs, rotation_scales, shifts, beam_width)
        self._finalist_count += len(finalists)
        if problem.n <= _MAX_BEAM_STEPS:
            return [refine_labelling(problem, partner, cache=self._labelling_cache) for partner in finalists]
        return [grow_labelling(problem, _to_pairs(partner)) for partner in np.unique(finalists, axis=0)]

    def _grow_seed(self, seed: np.ndarray) -> list[Labelling | None]:
        """Grow a labelling from the pairs in `seed`, unless a decisive labelling already contains most of them."""
        rows, columns = seed.T
        if not len(seed) or any(
            np.mean(labelling.is_inlier[rows] & (labelling.partner[rows] == columns)) > 0.6
            for labelling in self._get_decisive_labellings()
        ):
            return []
        return [grow_labelling(self.problem, seed)]

    def _add_labellings(self, labellings: Iterable[Labelling | None]) -> None:
        valid = [labelling for labelling in labellings if labelling and not labelling.is_mirrored()]
        distinct = {
            labelling.partner.tobytes(): labelling
            for labelling in sorted(self.labellings + valid, key=self.compute_score)
        }
        self.labellings = sorted(distinct.values(), key=self.compute_score, reverse=True)

    def _get_decisive_labellings(self) -> list[Labelling]:
        return [labelling for labelling in self.labellings if labelling.evidence > self._stop_evidence]

    def _has_strong_evidence(self) -> bool:
        threshold = max(_SKIP_POLISH_EVIDENCE * self.problem.n, self._stop_evidence)
        return bool(self.labellings) and self.labellings[0].evidence > threshold

    def _should_stop(self) -> bool:
        """Return whether a labelling is decisive and most confirmed pairs are inliers of the best one."""
        if not self._get_decisive_labellings():
            return False
        is_inlier = self.labellings[0].get_confirmed_inliers()
        # The remaining stages are slow on a large set, whose other points outweigh a tie.
        return bool(is_inlier.all() or 2 * is_inlier.sum() + self.problem.is_large > len(is_inlier))

    def _is_near_start(self, warm_start: Labelling) -> bool:
        """Return whether refinement moved the points little enough, for their spacing, to trust the start."""
        displacements = np.abs(warm_start.prediction.positions - self.start_positions)
        return bool(np.quantile(displacements, 0.9) ** 2 * self.problem.point_density < 0.1)


def _to_pairs(partner: np.ndarray) -> np.ndarray:
    return np.column_stack([np.arange(len(partner)), partner])[partner != NO_PARTNER]
