"""The slower methods, which run only if block matching finds no alignment."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from structip_web.matching.images import intensity_correlation, mutual_information, pooled_correlation, pose_search
from structip_web.matching.images.pyramid import ImagePyramid
from structip_web.matching.images.refine import DECISIVE_EVIDENCE, MAX_VARIANT_DISTANCE, Alignment, refine_alignment

MIN_PAIR_COUNT = 10
MIN_COARSE_FIELD_EVIDENCE = 6  # a field that stands out in a thumbnail exceeds this, and chance rarely does


class AcceptanceRule(NamedTuple):
    """The evidence must reach `min_evidence`, and `margin` plus `ratio` times that of any different alignment."""

    min_evidence: float
    ratio: float
    margin: float


RULES_BY_METHOD = {
    "information": AcceptanceRule(40, 1, 7),
    "pooled": AcceptanceRule(7.5, 1.3, 0),
    "intensity": AcceptanceRule(5.6, 1.2, 0),
}
# A mirror image is less likely, so it needs more evidence unless the caller has requested it.
MIRRORED_RULES_BY_METHOD = {
    "information": AcceptanceRule(40, 1, 14),
    "pooled": AcceptanceRule(7.5, 1.4, 0),
    "intensity": AcceptanceRule(5.6, 1.3, 0),
}


class SearchResult(NamedTuple):
    alignment: Alignment | None  # None if the best one is weak or ambiguous
    mirrored: bool | None  # None if both handednesses fit equally well


class FallbackSearch:
    """A search that caches its results. `reflect_alignment` returns starts of the opposite handedness."""

    def __init__(
        self, moving: ImagePyramid, fixed: ImagePyramid, reflect_alignment: Callable[[Alignment], list[np.ndarray]]
    ) -> None:
        self.moving, self.fixed, self._reflect_alignment = moving, fixed, reflect_alignment
        self._candidate_cache: dict[tuple[str, tuple[bool, ...]], list[Alignment]] = {}

    def find_best_alignment(
        self,
        handednesses: tuple[bool, ...],
        starts: list[np.ndarray],
        anchor_starts: list[np.ndarray],
        is_consistent: Callable[[Alignment], bool],
    ) -> SearchResult | None:
        """Return the first decisive result among the alignments that satisfy `is_consistent`, or None.

        `starts` are the matrices that block matching has tried on the images alone, and `anchor_starts` the fits to
        the anchors.
        """
        poses = self._find_specimen_poses(handednesses, is_consistent)
        if result := self._select_alignment(poses, handednesses):
            return result
        methods: dict[str, Callable[[], list[Alignment]]] = {
            "faint": lambda: self._find_faint_alignments(handednesses, starts),
            "field": lambda: self._find_field_alignments(handednesses),
            "intensity": lambda: intensity_correlation.find_alignments(self.moving, self.fixed, handednesses),
        }
        for name, method in methods.items():
            candidates = self._get_candidates(name, handednesses, method)
            if name == "faint":
                candidates = candidates + self._pool_correlations(anchor_starts, handednesses)
            result = self._select_alignment([*filter(is_consistent, candidates)], handednesses)
            if result and result.alignment and not self.is_contradicted(result.alignment, handednesses, is_consistent):
                return result
        is_only_handedness_unknown = len(handednesses) == 2 and all(
            self._select_alignment(poses, (mirrored,)) for mirrored in handednesses
        )
        return SearchResult(None, None) if is_only_handedness_unknown else None

    def is_contradicted(
        self, alignment: Alignment, handednesses: tuple[bool, ...], is_consistent: Callable[[Alignment], bool]
    ) -> bool:
        """Return whether the images show isolated specimens, whose mutual information is highest at another pose.

        Edges alone can match a blurred specimen by its outline, which fits as well in the opposite handedness.
        """
        poses = self._find_specimen_poses(handednesses, is_consistent)
        has_strong_pose = bool(poses) and poses[0].evidence >= RULES_BY_METHOD["information"].min_evidence
        return has_strong_pose and not poses[0].is_near(alignment.matrix, MAX_VARIANT_DISTANCE)

    def _get_candidates(
        self, name: str, handednesses: tuple[bool, ...], method: Callable[[], list[Alignment]]
    ) -> list[Alignment]:
        if (name, handednesses) not in self._candidate_cache:
            self._candidate_cache[name, handednesses] = method()
        return self._candidate_cache[name, handednesses]

    def _find_specimen_poses(
        self, handednesses: tuple[bool, ...], is_consistent: Callable[[Alignment], bool]
    ) -> list[Alignment]:
        """Return the maxima of the mutual information that satisfy `is_consistent`, best first."""
        method = partial(mutual_information.find_alignments, self.moving, self.fixed, handednesses)
        return [*filter(is_consistent, self._get_candidates("information", handednesses, method))]

    def _find_faint_alignments(self, handednesses: tuple[bool, ...], tried_starts: list[np.ndarray]) -> list[Alignment]:
        starts = list(tried_starts)
        for mirrored in handednesses:
            starts += pose_search.search_upright_poses(self.moving, self.fixed, mirrored, 5)
        return self._pool_correlations(starts, handednesses)

    def _find_field_alignments(self, handednesses: tuple[bool, ...]) -> list[Alignment]:
        starts = pose_search.search_field_poses(self.moving, self.fixed, handednesses, pose_search.EDGE_POSE_GRIDS)
        return self._pool_correlations(starts, handednesses, MIN_COARSE_FIELD_EVIDENCE)

    def _pool_correlations(
        self, starts: list[np.ndarray], handednesses: tuple[bool, ...], min_coarse_evidence: float = 0
    ) -> list[Alignment]:
        alignments = pooled_correlation.find_alignments(starts, self.moving, self.fixed, min_coarse_evidence)
        best = max(alignments, key=lambda alignment: alignment.evidence, default=Alignment(np.eye(3)))
        if len(handednesses) == 2 and best.evidence >= RULES_BY_METHOD["pooled"].min_evidence and len(best.moving):
            alignments += pooled_correlation.find_alignments(self._reflect_alignment(best), self.moving, self.fixed)
        return alignments

    def _select_alignment(self, candidates: list[Alignment], handednesses: tuple[bool, ...]) -> SearchResult | None:
        candidates = [candidate for candidate in candidates if candidate.is_mirrored in handednesses]
        best = max(candidates, key=lambda candidate: candidate.evidence, default=None)
        if best is None or len(best.moving) < MIN_PAIR_COUNT:
            return None
        rules = MIRRORED_RULES_BY_METHOD if best.is_mirrored and len(handednesses) == 2 else RULES_BY_METHOD
        rule = rules[best.method]
        rivals = [other for other in candidates if not best.is_near(other.matrix, MAX_VARIANT_DISTANCE)]
        threshold = max([rule.min_evidence, *(rule.margin + rule.ratio * rival.evidence for rival in rivals)])
        if best.evidence < threshold:
            return None
        if best.method != "information":  # given the pose, block matching may succeed, and it can follow a deformation
            refined = refine_alignment(best.matrix, self.moving, self.fixed)
            if refined.evidence >= DECISIVE_EVIDENCE and best.is_near(refined.matrix, MAX_VARIANT_DISTANCE):
                return SearchResult(refined, best.is_mirrored)
        return SearchResult(replace(best, threshold=threshold), best.is_mirrored)
