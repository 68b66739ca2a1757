"""Refinement of an initial transform into point pairs. All initial transforms are scored by the same evidence."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import bdtrc

from structip_web.matching.images.block_matching import BlockLayout, Overlap, match_blocks
from structip_web.matching.images.pyramid import ImagePyramid, View, transform_points
from structip_web.matching.transforms.complex_plane import compute_rms_radius, to_complex


@dataclass(frozen=True)
class Stage:
    """The parameters of one block matching pass, in pixels of a grid on which the overlap is `extent` across."""

    extent: int
    block_radius: int  # half the side of a block
    search_radius: int
    spacing: int
    tolerance: float

    @property
    def chance_probability(self) -> float:
        """The probability that a random position in the search window is within `tolerance` of a given one."""
        return np.pi * self.tolerance**2 / (2 * self.search_radius - 1) ** 2

    def get_spacing(self, overlap: Overlap) -> float:
        """Return the spacing of the blocks, which is smaller if the images have too few pixels to fill the grid."""
        return self.spacing * max(overlap.extent / self.extent, 0.5)


# Converges from a start with a large error.
COARSE_STAGE = Stage(extent=100, block_radius=14, search_radius=10, spacing=12, tolerance=2.3)
LARGE_BLOCK_STAGE = Stage(extent=130, block_radius=18, search_radius=10, spacing=11, tolerance=2.3)
SCORING_STAGE = Stage(extent=170, block_radius=20, search_radius=10, spacing=14, tolerance=2.3)
# Gives the final points if no finer stage is accepted.
DENSE_STAGE = Stage(extent=150, block_radius=18, search_radius=7, spacing=11, tolerance=2.7)
FINE_STAGES = (
    Stage(extent=280, block_radius=22, search_radius=10, spacing=21, tolerance=3),
    Stage(extent=560, block_radius=24, search_radius=8, spacing=42, tolerance=3),
)
METHODS = ("blocks", "pooled", "information", "intensity")
MIN_REFINEMENT_EVIDENCE = 7  # evidence that justifies another iteration
MIN_EVIDENCE = 25  # evidence at which an alignment without anchors is reported
DECISIVE_EVIDENCE = 60  # evidence at which the search stops
MAX_VARIANT_DISTANCE = 0.15  # between two variants of one alignment, relative to the RMS radius of its points


@dataclass(frozen=True)
class Alignment:
    """A moving-to-fixed matrix, with the matched points that support it and their correlation `scores`."""

    matrix: np.ndarray
    moving: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    fixed: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    scores: np.ndarray = field(default_factory=lambda: np.empty(0))
    evidence: float = 0.0  # for "blocks", the negative log probability that this many blocks agree by chance
    inlier_fraction: float = 0.0  # fraction of the searched blocks that are inliers
    method: str = "blocks"  # one of METHODS, each of which has its own scale of evidence
    threshold: float = MIN_EVIDENCE  # the evidence that it needed to be reported

    @property
    def is_mirrored(self) -> bool:
        """Whether `matrix` reverses handedness. The sign of a homography's determinant depends on its scale factor."""
        return bool(np.linalg.det(self.matrix) * self.matrix[2, 2] < 0)

    @property
    def rank_score(self) -> float:
        """The score that ranks alignments. Evidence alone cannot distinguish shifts of a periodic pattern."""
        return self.evidence * float(self.scores.mean()) if len(self.scores) else 0.0

    def is_near(self, matrix: np.ndarray, max_distance: float) -> bool:
        """Return whether `matrix` maps the points to within a median of `max_distance` RMS radii of `self.matrix`."""
        if len(self.moving) < 3:
            return False
        mapped = transform_points(self.matrix, self.moving)
        distances = np.linalg.norm(transform_points(matrix, self.moving) - mapped, axis=1)
        return bool(np.median(distances) < max_distance * compute_rms_radius(to_complex(mapped)))

    def invert(self) -> Alignment:
        """Return this alignment with the roles of the two images exchanged."""
        return replace(self, matrix=np.linalg.inv(self.matrix), moving=self.fixed, fixed=self.moving)


def refine_alignment(start: np.ndarray, moving: ImagePyramid, fixed: ImagePyramid) -> Alignment:
    """Refine the matrix `start` for as long as its evidence increases."""

    def try_stage(best: Alignment, initial: Alignment, stage: Stage) -> Alignment:
        return max(best, run_stage(initial, moving, fixed, stage), key=lambda alignment: alignment.evidence)

    best = run_stage(Alignment(start), moving, fixed, SCORING_STAGE)
    if (
        best.evidence < DECISIVE_EVIDENCE
        and (coarse := run_stage(Alignment(start), moving, fixed, COARSE_STAGE)).evidence > MIN_REFINEMENT_EVIDENCE
    ):
        best = try_stage(best, Alignment(coarse.matrix), SCORING_STAGE)
    for _ in range(4):
        if best.evidence < MIN_REFINEMENT_EVIDENCE or best.inlier_fraction > 0.8:
            break
        previous, best = best, try_stage(best, best, SCORING_STAGE)
        if best.evidence < 1.1 * previous.evidence:
            break
    # Tissue sections may agree only at a coarse scale, and faint vessels only at a fine one.
    for stage in (LARGE_BLOCK_STAGE, FINE_STAGES[0]):
        if MIN_REFINEMENT_EVIDENCE < best.evidence < DECISIVE_EVIDENCE:
            best = try_stage(best, Alignment(best.matrix), stage)
    return best


def finalize_alignment(alignment: Alignment, moving: ImagePyramid, fixed: ImagePyramid, detector: str) -> Alignment:
    """Detect and match the final points at the finest scale at which the images still agree."""
    if alignment.method != "blocks":  # single blocks cannot be located
        return alignment
    for stage in (DENSE_STAGE, *FINE_STAGES):
        finer = run_stage(alignment, moving, fixed, stage, detector)
        uses_requested_detector = stage is DENSE_STAGE and detector != "auto" and len(finer.moving) >= 8
        if uses_requested_detector or finer.inlier_fraction >= min(0.85 * alignment.inlier_fraction, 0.65):
            alignment = finer
    return alignment


def run_stage(
    initial: Alignment, moving: ImagePyramid, fixed: ImagePyramid, stage: Stage, detector: str = "auto"
) -> Alignment:
    """Match blocks near the positions that `initial` predicts, and return the alignment of the consistent ones."""
    layout = BlockLayout.from_matrix(initial.matrix, moving, fixed, stage.extent, stage.get_spacing, detector)
    if layout is None:
        return Alignment(initial.matrix)
    overlap, fields, source_points = layout.overlap, layout.fields, layout.positions
    moving_view, fixed_view = overlap.moving, overlap.fixed
    predicted = predict_positions(initial, moving_view, fixed_view, source_points, overlap.extent)
    expected = layout.round_to_grid(predicted)
    target_points, scores = match_blocks(*fields, source_points, expected, stage.block_radius, stage.search_radius)

    block_count = len(source_points)
    source_points, target_points, scores = (
        values[scores > 0] for values in (source_points.astype(float), target_points, scores)
    )
    correction, is_consensus = _fit_ransac(source_points, target_points, stage.tolerance)
    if correction is None:
        return Alignment(initial.matrix)
    # The binomial tail probability. Any three blocks fit an affine matrix, so three are excluded.
    p_value = bdtrc(is_consensus.sum() - 4, block_count - 3, stage.chance_probability)
    evidence = -np.log(max(p_value, np.finfo(float).tiny))
    is_inlier = _select_smooth_inliers(
        source_points,
        target_points - transform_points(correction, source_points),
        is_consensus,
        stage.tolerance,
        overlap.extent / 10,
    )
    to_moving, to_fixed = np.linalg.inv(moving_view.matrix), np.linalg.inv(fixed_view.matrix)
    return Alignment(
        to_fixed @ correction @ moving_view.matrix,
        transform_points(to_moving, source_points[is_inlier]),
        transform_points(to_fixed, target_points[is_inlier]),
        scores[is_inlier],
        float(evidence),
        is_inlier.sum() / block_count,
    )


def predict_positions(
    alignment: Alignment, moving: View, fixed: View, positions: np.ndarray, extent: float
) -> np.ndarray:
    """Map `positions` from `moving` to `fixed` by the local shifts of the pairs in `alignment`.

    The views are already aligned by `alignment.matrix`, on a grid on which their overlap is `extent` pixels across.
    """
    source_points = transform_points(moving.matrix, alignment.moving)
    shifts = transform_points(fixed.matrix, alignment.fixed) - source_points
    return positions + _interpolate_shifts(source_points, shifts, positions, extent / 10)


def _fit_ransac(
    source_points: np.ndarray, target_points: np.ndarray, tolerance: float
) -> tuple[np.ndarray | None, np.ndarray]:
    """Fit a 3x3 transform with RANSAC and return (matrix, inlier_mask). `tolerance` is in pixels.

    Use a homography only if its inlier score clearly exceeds the affine fit's. `matrix` is None if there are fewer than
    6 pairs or the fit fails.
    """
    if len(source_points) < 6:
        return None, np.empty(0, bool)
    affine, _ = cv2.estimateAffine2D(source_points, target_points, ransacReprojThreshold=tolerance, maxIters=500)
    if affine is None:
        return None, np.empty(0, bool)
    matrix = np.vstack([affine, [0, 0, 1]])
    errors = np.linalg.norm(transform_points(matrix, source_points) - target_points, axis=1) / tolerance
    if (errors < 1).sum() >= 15:
        projective, _ = cv2.findHomography(source_points, target_points, cv2.RANSAC, tolerance, maxIters=200)
        if projective is not None:
            projective_errors = (
                np.linalg.norm(transform_points(projective, source_points) - target_points, axis=1) / tolerance
            )
            if (1 - projective_errors**2).clip(0).sum() > 1.05 * (1 - errors**2).clip(0).sum() + 2:
                matrix, errors = projective, projective_errors
    return matrix, errors < 1


def _select_smooth_inliers(
    source_points: np.ndarray, shifts: np.ndarray, is_inlier: np.ndarray, tolerance: float, bandwidth: float
) -> np.ndarray:
    """Extend `is_inlier` into smoothly deformed regions, and remove pairs that disagree with their neighbours."""
    for _ in range(4):
        errors = np.linalg.norm(
            shifts - _interpolate_shifts(source_points[is_inlier], shifts[is_inlier], source_points, bandwidth), axis=1
        )
        if not is_inlier.any():
            break
        is_inlier = errors < np.clip(4 * np.median(errors[is_inlier]), tolerance / 3, 1.3 * tolerance)
    return is_inlier


def _interpolate_shifts(
    source_points: np.ndarray, shifts: np.ndarray, query_points: np.ndarray, bandwidth: float
) -> np.ndarray:
    """Return the Gaussian-weighted mean of `shifts` at `query_points`, decaying to zero far from `source_points`.

    A source point does not contribute to a query point at the same position.
    """
    distances = cdist(query_points, source_points, "sqeuclidean")
    weights = np.exp(-distances / (2 * bandwidth**2)) * (distances > 0)
    return weights @ shifts / (weights.sum(axis=1, keepdims=True) + 0.05)
