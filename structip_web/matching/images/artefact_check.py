"""The check that an alignment follows the specimen, and not artefacts that are stationary in the camera's frame."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from structip_web.matching.images import stationary
from structip_web.matching.images.confidence import TOLERANCE_FRACTION
from structip_web.matching.images.pyramid import ImagePyramid, transform_points
from structip_web.matching.images.refine import SCORING_STAGE, Alignment, run_stage
from structip_web.matching.images.search import AlignmentSearch

MAX_UNSHARED_FRACTION = 0.35  # below this, the images show one scene at the same pixels
MAX_STATIONARY_SHIFT_FRACTION = 0.003  # of the diagonal; artefacts align to within this of the identity
MIN_RETAINED_EVIDENCE_FRACTION = 0.5
MIN_RETAINED_EVIDENCE = 12  # chance rarely exceeds this at one given pose


class CheckedAlignment(NamedTuple):
    alignment: Alignment | None
    pyramids: tuple[ImagePyramid, ImagePyramid]  # the images in which to place its points
    is_doubtful: bool = False  # whether the images do not tell the specimen from the artefacts


class ArtefactCheck:
    """A check that caches the images without their stationary structure, and the search on them."""

    def __init__(self, moving: ImagePyramid, fixed: ImagePyramid) -> None:
        self._pyramids = moving, fixed

    def check_alignment(self, alignment: Alignment | None, anchors: np.ndarray) -> CheckedAlignment:
        """Return `alignment`, or the specimen's own if stationary structure explains it, or else none."""
        if alignment is None or not self._has_stationary_structure:
            return CheckedAlignment(alignment, self._pyramids)
        is_identity = self._is_near(alignment, np.eye(3))
        if is_identity and self._is_one_scene:
            return CheckedAlignment(alignment, self._pyramids)
        # Fixed-pattern noise survives the removal, so it would still support the exact identity.
        has_moved = not self._is_near(alignment, np.eye(3), MAX_STATIONARY_SHIFT_FRACTION)
        if has_moved and self._is_supported_without_artefacts(alignment):
            return CheckedAlignment(alignment, self._pyramids)
        rival = self._cleaned_search.find_best_alignment(anchors, alignment.is_mirrored).alignment
        if rival is not None and not self._is_near(rival, np.eye(3)):
            # What moved may also be an object in front of a stationary scene.
            return CheckedAlignment(rival, self._cleaned_pyramids, not self._is_near(rival, alignment.matrix))
        # Two channels of one field also share only part of their structure, so the identity is not rejected. Nor is
        # the result of a fallback method, which block matching cannot confirm.
        is_kept = is_identity or alignment.method != "blocks" or len(anchors) >= 2
        return CheckedAlignment(alignment if is_kept else None, self._pyramids, is_doubtful=True)

    @cached_property
    def _has_stationary_structure(self) -> bool:
        return stationary.has_stationary_structure(*self._pyramids)

    @cached_property
    def _is_one_scene(self) -> bool:
        return stationary.compute_unshared_fraction(*self._pyramids) < MAX_UNSHARED_FRACTION

    @cached_property
    def _cleaned_pyramids(self) -> tuple[ImagePyramid, ImagePyramid]:
        return stationary.remove_stationary_structure(*self._pyramids)

    @cached_property
    def _cleaned_search(self) -> AlignmentSearch:
        return AlignmentSearch(*self._cleaned_pyramids, is_exhaustive=False)

    def _is_near(self, alignment: Alignment, matrix: np.ndarray, tolerance: float = TOLERANCE_FRACTION) -> bool:
        """Return whether `matrix` and `alignment.matrix` agree at its points, to `tolerance` times the diagonal."""
        offsets = transform_points(alignment.matrix, alignment.moving) - transform_points(matrix, alignment.moving)
        return bool(np.median(np.linalg.norm(offsets, axis=1)) < tolerance * self._pyramids[1].diagonal)

    def _is_supported_without_artefacts(self, alignment: Alignment) -> bool:
        """Return False for a shift by the period of a grid, or for the reflection of a banner onto itself."""
        original, cleaned = (
            run_stage(alignment, *pyramids, SCORING_STAGE) for pyramids in (self._pyramids, self._cleaned_pyramids)
        )
        min_evidence = max(MIN_RETAINED_EVIDENCE_FRACTION * original.evidence, MIN_RETAINED_EVIDENCE)
        return cleaned.evidence >= min_evidence and self._is_near(cleaned, original.matrix)
