"""Alignment of two images of an isolated specimen by shape and mutual information.

A functional image, such as PET, shares no edges with an anatomical one. Its intensities are still a function of the
blurred tissue classes of the other. Mutual information is estimated by a regression of the soft intensity bins of one
image, the response, on those of the other, the predictor, which allows any false-colour scale. The two directions of
that regression have different errors, so their results are averaged.

Any two round specimens share concentric layers, and a cortex fits a skull as well as it fits itself. Structure that
the depth below the outline explains therefore has a lower weight. If the images also share fine detail, its correlation
adds to the evidence, and locates the pose more precisely.
"""

from typing import NamedTuple

import cv2
import numpy as np

from structip_web.matching.images import specimen
from structip_web.matching.images.pyramid import ImagePyramid, build_similarity, transform_points
from structip_web.matching.images.refine import Alignment
from structip_web.matching.images.specimen import Specimen
from structip_web.matching.images.specimen_detail import DetailCorrelation
from structip_web.matching.images.specimen_features import (
    GRID_CENTRE,
    TO_HALF_SIZE,
    compute_predictor_features,
    compute_ramps,
    compute_response_features,
    compute_whitener,
    search_poses,
)

# A fundus photograph is also a disc on black, but its coarse structure is illumination, which is not evidence.
MIN_STRUCTURE_CONTRAST = 0.045
NOMINAL_SAMPLE_COUNT = 100  # independent samples in a blurred specimen, which converts information to evidence
ANISOTROPY_STD = 0.1  # of the prior on the relative difference between the transform's two scale factors
SHAPE_WEIGHT = 0.5  # fraction of the depth's effect that is kept, so that the outlines still constrain the pose
CHANCE_DETAIL_CORRELATION = 0.13  # typical of different specimens of one anatomy, so only an excess is evidence
DETAIL_WEIGHT = 250  # evidence per unit of correlation
POINT_SPACING_PIXELS = 6


class Residuals(NamedTuple):
    """The whitened regression residuals at one pose, and their derivatives with respect to the position."""

    information: float  # in nats per sample
    values: np.ndarray  # indexed [sample, bin]
    gradients: np.ndarray  # indexed [sample, bin, axis]
    regressors: np.ndarray  # orthonormal columns


def find_alignments(moving: ImagePyramid, fixed: ImagePyramid, handednesses: tuple[bool, ...]) -> list[Alignment]:
    """Return local maxima of the information, best first, or none unless both images show an isolated specimen."""
    moving_specimen, fixed_specimen = specimen.find_specimen(moving), specimen.find_specimen(fixed)
    if moving_specimen is None or fixed_specimen is None:
        return []
    if (
        moving_specimen.compute_structure_contrast() + fixed_specimen.compute_structure_contrast()
        < 2 * MIN_STRUCTURE_CONTRAST
    ):
        return []
    forward, backward = _Registration(moving_specimen, fixed_specimen), _Registration(fixed_specimen, moving_specimen)
    detail = DetailCorrelation(moving_specimen, fixed_specimen)
    alignments: list[Alignment] = []

    def add_alignments(starts: list[np.ndarray]) -> None:
        for start in starts:
            if not any(alignment.is_near(start, 0.04) for alignment in alignments):
                alignments.append(_refine_start(start, forward, backward, detail))
        alignments.sort(key=lambda alignment: -alignment.evidence)

    for mirrored in handednesses:
        add_alignments([*forward.search_matrices(mirrored), *map(np.linalg.inv, backward.search_matrices(mirrored))])
    if len(handednesses) == 2:  # if the search missed the mirror image of the best pose, that pose would seem decisive
        add_alignments([alignments[0].matrix @ symmetry for symmetry in forward.find_symmetries()])
    return alignments


def _refine_start(
    start: np.ndarray, forward: _Registration, backward: _Registration, detail: DetailCorrelation
) -> Alignment:
    """Return the better of two optima near `start`: the mean of the two directions' optima, and that of `detail`."""

    def compute_evidence(matrix: np.ndarray) -> float:
        poses = forward.to_pose(matrix), backward.to_pose(np.linalg.inv(matrix))
        excess_correlation = max(detail.compute_correlation(matrix) - CHANCE_DETAIL_CORRELATION, 0)
        mean_evidence = (forward.compute_evidence(poses[0]) + backward.compute_evidence(poses[1])) / 2
        return mean_evidence + DETAIL_WEIGHT * excess_correlation

    inverse = backward.refine_matrix(np.linalg.inv(start))
    coarse_matrix = (forward.refine_matrix(start) + np.linalg.inv(inverse)) / 2
    matrix = max(coarse_matrix, detail.refine_matrix(coarse_matrix), key=compute_evidence)
    forward_pose, backward_pose = forward.to_pose(matrix), backward.to_pose(np.linalg.inv(matrix))
    evidence = compute_evidence(matrix)
    if abs(np.linalg.det(forward_pose[:, :2])) < 1:  # the points cover the smaller specimen, which both images show
        return forward.build_alignment(forward_pose, evidence)
    return backward.build_alignment(backward_pose, evidence).invert()


class _Registration:
    """One direction. A pose is a 2x3 matrix from the centred grid of `response` to the grid of `predictor`."""

    def __init__(self, response: Specimen, predictor: Specimen) -> None:
        self.response_features = compute_response_features(response)
        self.predictor_features = compute_predictor_features(predictor)
        depth = response.compute_depth()[::2, ::2] / 2
        rows, columns = np.nonzero(depth > -2.5)
        self.design = np.column_stack([columns - GRID_CENTRE[0], rows - GRID_CENTRE[1], np.ones(len(rows))])
        self.design = self.design.astype(np.float32)
        self.is_pair_position = (depth[rows, columns] > 1) & ~(
            rows % POINT_SPACING_PIXELS | columns % POINT_SPACING_PIXELS
        ).astype(bool)
        depth_knots = np.array([-3, 0, 2, 4, 7, 11, 22])
        self.depth_bins = _orthonormalise(compute_ramps(depth[rows, columns], depth_knots), 1e-3)
        self.targets = self.remove_depth(_orthonormalise(self.response_features[rows, columns], 1e-3))
        planes = np.dstack([self.predictor_features, *np.gradient(self.predictor_features, axis=(1, 0))])
        self.planes = [np.ascontiguousarray(group) for group in np.dsplit(planes, 9)]  # OpenCV remaps four at a time
        self.from_response = build_similarity(source=GRID_CENTRE) @ TO_HALF_SIZE @ response.matrix
        self.to_predictor = np.linalg.inv(TO_HALF_SIZE @ predictor.matrix)

    def search_matrices(self, mirrored: bool) -> list[np.ndarray]:
        """Return the best local maxima of one handedness, as matrices from the response image to the predictor."""
        starts = search_poses(self.response_features, self.predictor_features, mirrored, 12)
        coarse_poses = [self.optimise_pose(start, 3) for start in starts]
        poses = [self.optimise_pose(pose, 5) for pose in self.select_poses(coarse_poses, 3)]
        # Each layer of the specimen gives a local maximum at its own scale.
        (best_pose,) = self.select_poses(poses, 1)
        poses += [self.optimise_pose(best_pose * [scale, scale, 1], 6) for scale in (0.9, 1.1)]
        return [self.to_matrix(pose) for pose in self.select_poses(poses, 2)]

    def find_symmetries(self) -> list[np.ndarray]:
        """Return the reflections that best map the response image onto itself."""
        to_response = np.linalg.inv(self.from_response) @ build_similarity(source=GRID_CENTRE)
        poses = search_poses(self.response_features, self.response_features, True, 2)
        return [to_response @ np.vstack([pose, [0, 0, 1]]) @ self.from_response for pose in poses]

    def refine_matrix(self, matrix: np.ndarray) -> np.ndarray:
        return self.to_matrix(self.optimise_pose(self.to_pose(matrix), 8))

    def to_matrix(self, pose: np.ndarray) -> np.ndarray:
        return self.to_predictor @ np.vstack([pose, [0, 0, 1]]) @ self.from_response

    def to_pose(self, matrix: np.ndarray) -> np.ndarray:
        return np.linalg.solve(self.to_predictor, matrix)[:2] @ np.linalg.inv(self.from_response)

    def select_poses(self, poses: list[np.ndarray], max_count: int) -> list[np.ndarray]:
        """Return up to `max_count` distinct `poses`, by decreasing evidence."""
        selected: list[np.ndarray] = []
        for pose in sorted(poses, key=self.compute_evidence, reverse=True):
            distances = (np.linalg.norm(self.design[::20] @ (pose - other).T, axis=1).mean() for other in selected)
            if len(selected) < max_count and all(distance > 1 for distance in distances):
                selected.append(pose)
        return selected

    def compute_evidence(self, pose: np.ndarray) -> float:
        anisotropy = _build_anisotropy_matrix(pose) @ pose.ravel()
        return float(NOMINAL_SAMPLE_COUNT * self.compute_residuals(pose).information - anisotropy @ anisotropy / 2)

    def compute_residuals(self, pose: np.ndarray) -> Residuals:
        positions = (self.design @ pose.T.astype(np.float32))[None]
        samples = np.hstack([cv2.remap(group, positions, None, cv2.INTER_LINEAR)[0] for group in self.planes])
        bins, x_slopes, y_slopes = np.hsplit(samples, 3)
        bins, targets = self.remove_depth(bins), self.targets
        bin_whitener = compute_whitener(bins, 3e-4 * len(bins))
        regressors = bins @ bin_whitener
        coefficients = regressors.T @ targets
        residuals = targets - regressors @ coefficients
        whitener = compute_whitener(residuals, 0.02)
        information = np.log(whitener.diagonal() / compute_whitener(targets, 0.02).diagonal()).sum()
        bin_weights = bin_whitener @ coefficients @ whitener
        gradients = np.dstack([x_slopes @ bin_weights, y_slopes @ bin_weights])
        return Residuals(float(information), residuals @ whitener, gradients, regressors)

    def remove_depth(self, columns: np.ndarray) -> np.ndarray:
        """Centre `columns`, and scale the component that the depth explains by SHAPE_WEIGHT."""
        explained = self.depth_bins @ (self.depth_bins.T @ columns)
        return columns - np.ones(len(columns), np.float32) @ columns / len(columns) - (1 - SHAPE_WEIGHT) * explained

    def optimise_pose(self, pose: np.ndarray, step_count: int) -> np.ndarray:
        """Take Gauss-Newton steps, with the regression coefficients eliminated by variable projection."""
        for _ in range(step_count):
            residuals = self.compute_residuals(pose)
            derivatives = residuals.gradients.reshape(len(self.design), -1, 1) * self.design[:, None]
            derivatives = self.remove_depth(derivatives.reshape(len(self.design), -1))
            jacobian = (derivatives - residuals.regressors @ (residuals.regressors.T @ derivatives)).reshape(-1, 6)
            anisotropy_matrix = _build_anisotropy_matrix(pose)
            prior_hessian = anisotropy_matrix.T @ anisotropy_matrix / NOMINAL_SAMPLE_COUNT
            gradient = jacobian.T @ residuals.values.ravel() - prior_hessian @ pose.ravel()
            step = np.linalg.solve(jacobian.T @ jacobian + prior_hessian + 1e-4 * np.eye(6), gradient)
            pose = pose + 1.5 * step.reshape(2, 3)  # noise inflates the Hessian, so full steps are too short
        return pose

    def build_alignment(self, pose: np.ndarray, evidence: float) -> Alignment:
        """Return the alignment of `pose`. Each pair has its own local correction, which is shrunk towards zero."""
        residuals = self.compute_residuals(pose)
        points = self.design[self.is_pair_position]
        offsets = points[:, None, :2] - self.design[:, :2]
        windows = np.exp(-np.vecdot(offsets, offsets) / POINT_SPACING_PIXELS**2)
        hessians = np.tensordot(windows, residuals.gradients.mT @ residuals.gradients, 1)
        gradients = windows @ (residuals.values[:, None] @ residuals.gradients)[:, 0]
        damping = (np.trace(hessians.mean(axis=0)) / 2 + 1e-9) * np.eye(2)
        shifts = np.linalg.solve(hessians + damping, gradients[..., None])[..., 0]
        shifts -= points @ np.linalg.lstsq(points, shifts)[0]  # so that a fit to the pairs gives `pose`
        return Alignment(
            self.to_matrix(pose),
            transform_points(np.linalg.inv(self.from_response), points[:, :2].astype(float)),
            transform_points(self.to_predictor, points @ pose.T + shifts),
            np.full(len(points), np.sqrt(1 - np.exp(-2 * max(residuals.information, 0)))),  # equivalent correlation
            evidence,
            inlier_fraction=1.0,
            method="information",
        )


def _build_anisotropy_matrix(pose: np.ndarray) -> np.ndarray:
    """Return the matrix that maps a flattened pose near `pose` to its anisotropy, in prior standard deviations."""
    determinant = pose[0, 0] * pose[1, 1] - pose[0, 1] * pose[1, 0]
    sign, scale = np.sign(determinant), np.sqrt(abs(determinant)) + 1e-3
    return np.array([[1, 0, 0, 0, -sign, 0], [0, 1, 0, sign, 0, 0]]) / (scale * ANISOTROPY_STD)


def _orthonormalise(columns: np.ndarray, ridge_per_row: float) -> np.ndarray:
    centred = columns - columns.mean(axis=0)
    return centred @ compute_whitener(centred, ridge_per_row * len(columns))
