"""Refinement of matches on a slide's own pixels. The search sees only an overview, whose pixels are far larger."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from structip_web.imaging import to_grey
from structip_web.imaging.slide_levels import OVERVIEW_SIDE_PIXELS, Raster, SlideImage, to_slide_image
from structip_web.matching.images.pyramid import View, build_similarity, compute_local_scales, transform_points
from structip_web.matching.images.refine import FINE_STAGES, Alignment
from structip_web.matching.images.snap import compute_jacobian, match_patch

MAX_SCALE_STEP = 4.5  # The error of one stage is then well within the search radius of the next.
MIN_MATCHED_FRACTION = 0.6
TRIAL_POINT_COUNT = 24  # A stage is abandoned early if most of these fail.


@dataclass(frozen=True)
class SlidePair:
    """Two images at full resolution. `fixed_extent` is the size of the fixed scene, as in `ImagePyramid`."""

    moving: SlideImage
    fixed: SlideImage
    fixed_extent: float

    @classmethod
    def from_images(cls, moving: Raster, fixed: Raster, fixed_extent: float) -> SlidePair | None:
        """Return None unless one of the images is a slide with more pixels than its overview."""
        if any(isinstance(image, SlideImage) and max(image.shape) > OVERVIEW_SIDE_PIXELS for image in (moving, fixed)):
            return cls(to_slide_image(moving), to_slide_image(fixed), fixed_extent)
        return None

    def refine_alignment(self, alignment: Alignment) -> Alignment:
        """Return `alignment` with its pairs located at the finest scale at which most of them agree."""
        if alignment.method != "blocks":  # single blocks cannot be located
            return alignment
        fixed_xy, is_kept = self.refine_points(
            alignment.moving, alignment.fixed, partial(transform_points, alignment.matrix)
        )
        return replace(
            alignment, moving=alignment.moving[is_kept], fixed=fixed_xy[is_kept], scores=alignment.scores[is_kept]
        )

    def refine_points(
        self, moving_xy: np.ndarray, fixed_xy: np.ndarray, map_points: Callable[[np.ndarray], np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the refined `fixed_xy`, and a mask of the points that matched in every accepted stage.

        Serial sections agree in their structure but not in their cells, so a stage counts only if most points match.
        """
        jacobians = [compute_jacobian(map_points, xy) for xy in moving_xy]
        is_kept = np.ones(len(moving_xy), bool)
        for scale in self._list_scales(jacobians):
            refined_xy, is_matched = fixed_xy.copy(), np.zeros_like(is_kept)
            indices = np.random.default_rng(0).permutation(np.flatnonzero(is_kept))
            for tried_count, index in enumerate(indices, 1):
                match = match_patch(
                    partial(render_slide_view, self.moving),
                    partial(render_slide_view, self.fixed),
                    moving_xy[index],
                    fixed_xy[index],
                    jacobians[index],
                    scale,
                )
                if match is not None:
                    refined_xy[index], is_matched[index] = match, True
                if tried_count == TRIAL_POINT_COUNT and 3 * is_matched.sum() < tried_count:
                    break
            if is_matched.sum() < MIN_MATCHED_FRACTION * len(moving_xy):
                break
            fixed_xy, is_kept = refined_xy, is_matched
        return fixed_xy, is_kept

    def _list_scales(self, jacobians: list[np.ndarray]) -> list[float]:
        """Return the scales of the fixed image after the search's finest, up to the resolution of the coarser side."""
        area_ratio = float(np.median(np.abs(np.linalg.det(jacobians)))) if jacobians else 0.0
        if not 1e-6 < area_ratio < 1e6:
            return []
        first_scale, last_scale = FINE_STAGES[-1].extent / self.fixed_extent, min(1, area_ratio**-0.5)
        step_count = int(np.ceil(np.log(last_scale / first_scale) / np.log(MAX_SCALE_STEP)))
        return np.geomspace(first_scale, last_scale, max(0, step_count) + 1)[1:].tolist()


def render_slide_view(image: SlideImage, matrix: np.ndarray, shape: tuple[int, int]) -> View:
    """Resample `image` through the affine `matrix` into a small array of `shape`, reading only what that covers."""
    scale = compute_local_scales(matrix, np.zeros(2))[0]
    level, factors = image.select_level(1 / scale)
    to_full = np.array([[factors[0], 0, (factors[0] - 1) / 2], [0, factors[1], (factors[1] - 1) / 2], [0, 0, 1]])
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * shape[::-1]
    level_corners = transform_points(np.linalg.inv(matrix @ to_full), corners)
    level_size = np.array(level.shape[1::-1])
    start = np.floor(level_corners.min(axis=0) - 1).clip(0, level_size - 1).astype(int)
    end = np.ceil(level_corners.max(axis=0) + 1).clip(start + 1, level_size).astype(int)
    grey = to_grey(level[start[1] : end[1], start[0] : end[0]])
    if (reduction := 1 / (scale * factors.max())) > 1.3:
        grey = cv2.GaussianBlur(grey, (0, 0), 0.4 * reduction)
    patch_matrix = (matrix @ to_full @ build_similarity(target=start))[:2]
    mask = cv2.warpAffine(np.ones(grey.shape, np.uint8), patch_matrix, shape[::-1], flags=cv2.INTER_NEAREST)
    return View(cv2.warpAffine(grey, patch_matrix, shape[::-1], borderMode=cv2.BORDER_REPLICATE), mask, matrix)
