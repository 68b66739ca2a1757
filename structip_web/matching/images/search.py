"""The search for an alignment of two images. It tries the cheapest method first and caches its results."""

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np

from structip_web.matching.images import keypoints, rotation_search
from structip_web.matching.images.fallback_search import FallbackSearch, SearchResult
from structip_web.matching.images.handedness import are_anchors_mirrored, choose_handedness
from structip_web.matching.images.pyramid import ImagePyramid, compute_local_scales, get_reflection, transform_points
from structip_web.matching.images.refine import DECISIVE_EVIDENCE, MIN_EVIDENCE, Alignment, refine_alignment
from structip_web.matching.images.verification import verify_alignment
from structip_web.matching.transforms.fitting import MIN_PAIR_COUNTS, MIRROR_MATRIX, fit_transform

# For 0, 1, and 2 or more anchors. Anchors rule out starts, so chance alignments are rarer and less evidence is needed.
MIN_EVIDENCE_BY_ANCHOR_COUNT = (MIN_EVIDENCE, 22, 18)
MAX_ANCHOR_ERROR_FRACTION = 0.05  # largest median error at the anchors, as a fraction of the fixed diagonal
MAX_DUPLICATE_ERROR_FRACTION = 0.03  # alignments closer than this fraction of the fixed diagonal are equivalent
AMBIGUOUS_SCORE_RATIO = 0.8  # a different alignment with this fraction of the best score makes it ambiguous

NEAR_SCALE_STEPS = (-1, 0, 1)  # in sixths of an octave
FAR_SCALE_STEPS = (-6, -5, -4, -3, -2, 2, 3, 4, 5, 6)
SMALL_KEYPOINT_EXTENT_PIXELS = 260
MIN_SIGNIFICANT_VOTE_COUNT = 7  # fewer keypoints often agree on a transform by chance
TILT_MATRICES = keypoints.build_tilt_matrices()


class AlignmentSearch:
    def __init__(self, moving: ImagePyramid, fixed: ImagePyramid, *, is_exhaustive: bool = True) -> None:
        """Unless `is_exhaustive`, only the two cheapest methods run, which suffice for two images from one camera."""
        self.moving, self.fixed, self._is_exhaustive = moving, fixed, is_exhaustive
        self._get_keypoints = cache(self._find_keypoints)
        self._get_symmetries = cache(self._find_symmetries)
        self._initializers: list[Callable[[bool], list[np.ndarray]]] = [
            lambda mirrored: self._match_keypoints(SMALL_KEYPOINT_EXTENT_PIXELS, mirrored),
            lambda mirrored: self._search_rotations(NEAR_SCALE_STEPS, mirrored),
            lambda mirrored: self._search_rotations(FAR_SCALE_STEPS, mirrored),
            lambda mirrored: self._match_keypoints(640, mirrored),
            lambda mirrored: self._match_tilted_keypoints(360, mirrored),
        ]
        self._alignment_cache: dict[tuple[int, bool], list[Alignment]] = {}
        self._start_cache: dict[tuple[int, bool], list[np.ndarray]] = {}
        self._fallback = FallbackSearch(moving, fixed, partial(self._reflect_alignment, has_shared_keypoints=False))

    def find_best_alignment(self, anchors: np.ndarray, mirrored: bool | None) -> SearchResult:
        """Find the best alignment consistent with the (n, 2, 2) `anchors`. If `mirrored` is None, try both values."""
        is_blank = self.moving.is_blank or self.fixed.is_blank
        handednesses = (False, True) if mirrored is None else (mirrored,)
        candidates = {} if is_blank else self._collect_candidates(anchors, handednesses)
        best_by_handedness = {
            handedness: max(alignments, key=lambda alignment: alignment.rank_score)
            for handedness, alignments in candidates.items()
        }
        accepted = [
            handedness
            for handedness, best in best_by_handedness.items()
            if self._is_accepted(best, anchors, handednesses)
        ]
        if not accepted:
            result = self._run_fallback_search(anchors, handednesses) if self._is_exhaustive and not is_blank else None
            return result or SearchResult(None, are_anchors_mirrored(anchors) if mirrored is None else mirrored)
        winner: bool | None = accepted[0]
        # The opposite handedness competes even if it is just below the threshold of acceptance.
        if sum(best.evidence >= min(MIN_EVIDENCE_BY_ANCHOR_COUNT) for best in best_by_handedness.values()) == 2:
            winner = choose_handedness(best_by_handedness[False], best_by_handedness[True], self.moving, self.fixed)
        if winner is None or winner not in accepted:
            return SearchResult(None, winner)
        best = best_by_handedness[winner]
        # A symmetric or periodic pattern has several alignments, and only the user can choose between them.
        is_ambiguous = any(
            other.rank_score > AMBIGUOUS_SCORE_RATIO * best.rank_score and not self._is_equivalent(other.matrix, best)
            for other in candidates[winner]
        )
        return SearchResult(None if is_ambiguous else best, winner)

    def _run_fallback_search(self, anchors: np.ndarray, handednesses: tuple[bool, ...]) -> SearchResult | None:
        starts = [
            start for (_, mirrored), starts in self._start_cache.items() if mirrored in handednesses for start in starts
        ]
        anchor_starts = [start for mirrored in handednesses for start in self._fit_anchors(anchors, mirrored)[:2]]
        is_consistent = partial(self._is_consistent, anchors=anchors)
        return self._fallback.find_best_alignment(handednesses, starts, anchor_starts, is_consistent)

    def _is_accepted(self, alignment: Alignment, anchors: np.ndarray, handednesses: tuple[bool, ...]) -> bool:
        if alignment.evidence >= DECISIVE_EVIDENCE:
            return True
        if alignment.evidence < MIN_EVIDENCE_BY_ANCHOR_COUNT[min(len(anchors), 2)] or len(alignment.moving) < 20:
            return False
        # Two anchors determine a similarity, which verifies the alignment independently of the images.
        if len(anchors) >= 2:
            return True
        is_consistent = partial(self._is_consistent, anchors=anchors)
        is_verified = verify_alignment(alignment, self.moving, self.fixed)
        return is_verified and not self._fallback.is_contradicted(alignment, handednesses, is_consistent)

    def _collect_candidates(self, anchors: np.ndarray, handednesses: tuple[bool, ...]) -> dict[bool, list[Alignment]]:
        """Return the alignments of each handedness. The searches alternate until one alignment is decisive."""
        candidates = {mirrored: [Alignment(np.eye(3))] for mirrored in handednesses}

        def add_batch(mirrored: bool, batch: list[Alignment]) -> bool:
            """Add the alignments in `batch` that fit the anchors, and return whether one of them is decisive."""
            consistent = [alignment for alignment in batch if self._is_consistent(alignment, anchors)]
            for alignment in consistent:
                # An affine fit to anchors has their handedness, whichever one was requested.
                candidates.get(alignment.is_mirrored, candidates[mirrored]).append(alignment)
            return any(alignment.evidence >= DECISIVE_EVIDENCE for alignment in consistent)

        has_shared_keypoints = False
        for mirrored, batch, is_first_method in self._generate_batches(anchors, handednesses):
            if add_batch(mirrored, batch):
                has_shared_keypoints = is_first_method
                break
        if len(handednesses) == 2:
            # The opposite handedness can fit as well only if the scene is symmetric, and the symmetry then gives its
            # start. That is much cheaper than the rest of its search.
            mirrored, best = max(
                ((mirrored, alignment) for mirrored in handednesses for alignment in candidates[mirrored]),
                key=lambda candidate: candidate[1].rank_score,
            )
            if best.evidence >= min(MIN_EVIDENCE_BY_ANCHOR_COUNT):
                starts = self._reflect_alignment(best, has_shared_keypoints=has_shared_keypoints)
                add_batch(not mirrored, self._refine_starts(starts))
        return candidates

    def _generate_batches(
        self, anchors: np.ndarray, handednesses: tuple[bool, ...]
    ) -> Iterator[tuple[bool, list[Alignment], bool]]:
        """Yield (mirrored, alignments, whether they are from the first keypoint search), cheapest first."""
        for mirrored in handednesses:
            yield mirrored, self._refine_starts(self._fit_anchors(anchors, mirrored)), False
        for mirrored in handednesses:
            starts = [start for anchor in anchors[-2:] for start in self._search_about_anchor(anchor, mirrored)]
            yield mirrored, self._refine_starts(starts), False
        for index, initializer in enumerate(self._initializers if self._is_exhaustive else self._initializers[:2]):
            for mirrored in handednesses:
                if (index, mirrored) not in self._alignment_cache:
                    self._start_cache[index, mirrored] = initializer(mirrored)
                    self._alignment_cache[index, mirrored] = self._refine_starts(self._start_cache[index, mirrored])
                yield mirrored, self._alignment_cache[index, mirrored], index == 0

    def _reflect_alignment(self, alignment: Alignment, *, has_shared_keypoints: bool) -> list[np.ndarray]:
        """Return the matrix of `alignment` composed with each likely mirror symmetry of the smaller scene."""
        area_ratio = compute_local_scales(alignment.matrix, alignment.moving.mean(axis=0)).prod()
        if area_ratio * self.moving.extent**2 < self.fixed.extent**2:
            return [alignment.matrix @ symmetry for symmetry in self._get_symmetries(self.moving, has_shared_keypoints)]
        return [symmetry @ alignment.matrix for symmetry in self._get_symmetries(self.fixed, has_shared_keypoints)]

    def _find_symmetries(self, pyramid: ImagePyramid, has_shared_keypoints: bool) -> list[np.ndarray]:
        """Return reflections that may map `pyramid` onto itself.

        Keypoints that match between two images also match within one. Otherwise, the thumbnail is searched too.
        """
        own_keypoints = self._get_keypoints(pyramid, SMALL_KEYPOINT_EXTENT_PIXELS, None)
        votes = keypoints.vote_transforms(own_keypoints.reflect(), own_keypoints, 2, may_be_inverted=False)
        symmetries = [matrix for vote_count, matrix in votes if vote_count >= MIN_SIGNIFICANT_VOTE_COUNT]
        if not has_shared_keypoints:
            symmetries += rotation_search.search_rotations(pyramid, pyramid, MIRROR_MATRIX, np.ones(1), 2)
        return symmetries

    def _refine_starts(self, starts: list[np.ndarray]) -> list[Alignment]:
        alignments: list[Alignment] = []
        for start in starts:
            if not any(
                previous.evidence >= DECISIVE_EVIDENCE and self._is_equivalent(start, previous)
                for previous in alignments
            ):
                alignments.append(refine_alignment(start, self.moving, self.fixed))
        return alignments

    def _is_equivalent(self, matrix: np.ndarray, alignment: Alignment) -> bool:
        return self._compute_relative_error(matrix, alignment.moving, alignment.fixed) < MAX_DUPLICATE_ERROR_FRACTION

    def _is_consistent(self, alignment: Alignment, anchors: np.ndarray) -> bool:
        return (
            not len(anchors)
            or self._compute_relative_error(alignment.matrix, anchors[:, 0], anchors[:, 1]) < MAX_ANCHOR_ERROR_FRACTION
        )

    def _compute_relative_error(self, matrix: np.ndarray, moving: np.ndarray, fixed: np.ndarray) -> float:
        """Return the median error of `matrix` on the pairs, as a fraction of the fixed diagonal."""
        return float(np.median(np.linalg.norm(transform_points(matrix, moving) - fixed, axis=1))) / self.fixed.diagonal

    def _fit_anchors(self, anchors: np.ndarray, mirrored: bool) -> list[np.ndarray]:
        kinds = [kind for kind in ("similarity", "affine", "projective") if MIN_PAIR_COUNTS[kind] <= len(anchors)]
        fits = (fit_transform(anchors[:, 0], anchors[:, 1], kind=kind, mirrored=mirrored) for kind in kinds)
        return [fit.transform.base for fit in fits]

    def _search_about_anchor(self, anchor: np.ndarray, mirrored: bool) -> list[np.ndarray]:
        return rotation_search.search_about_anchor(self.moving, self.fixed, get_reflection(mirrored), anchor, 3)

    def _search_rotations(self, scale_steps: tuple[int, ...], mirrored: bool) -> list[np.ndarray]:
        scales = 2 ** (np.array(scale_steps) / 6)
        return rotation_search.search_rotations(self.moving, self.fixed, get_reflection(mirrored), scales, 4)

    def _find_keypoints(self, pyramid: ImagePyramid, extent: int, tilt_index: int | None) -> keypoints.Keypoints:
        return keypoints.find_keypoints(pyramid, extent, np.eye(3) if tilt_index is None else TILT_MATRICES[tilt_index])

    def _vote_transforms(
        self, extent: int, tilt_indices: tuple[int | None, int | None], mirrored: bool, max_count: int
    ) -> list[tuple[int, np.ndarray]]:
        moving = self._get_keypoints(self.moving, extent, tilt_indices[0])
        fixed = self._get_keypoints(self.fixed, extent, tilt_indices[1])
        return keypoints.vote_transforms(moving.reflect() if mirrored else moving, fixed, max_count)

    def _match_keypoints(self, extent: int, mirrored: bool) -> list[np.ndarray]:
        votes = self._vote_transforms(extent, (None, None), mirrored, 2)
        # Refinement is slow, so a start with chance support is tried only if no other has strong support.
        has_strong_start = any(vote_count >= 2 * MIN_SIGNIFICANT_VOTE_COUNT for vote_count, _ in votes)
        min_vote_count = MIN_SIGNIFICANT_VOTE_COUNT if has_strong_start else 0
        return [matrix for vote_count, matrix in votes if vote_count >= min_vote_count]

    def _match_tilted_keypoints(self, extent: int, mirrored: bool) -> list[np.ndarray]:
        """Match keypoints under simulated tilts of each image, because either may be the oblique view."""
        votes = []
        for tilt_index in range(len(TILT_MATRICES)):
            votes += self._vote_transforms(extent, (tilt_index, None), mirrored, 1)
            votes += self._vote_transforms(extent, (None, tilt_index), mirrored, 1)
        best_votes = sorted(votes, key=lambda vote: -vote[0])[:3]
        return [matrix for vote_count, matrix in best_votes if vote_count >= MIN_SIGNIFICANT_VOTE_COUNT]
