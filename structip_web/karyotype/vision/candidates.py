"""Detection and merging of chromosome candidates over several passes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.sparse import csr_array

from structip_web.karyotype.cell import compute_distances_to_path
from structip_web.karyotype.geometry.boxes import compute_ious
from structip_web.karyotype.geometry.shapes import Shape, extract_shape
from structip_web.karyotype.vision.detection import DETECTOR_SCALE, cluster_votes, predict_votes
from structip_web.karyotype.vision.networks import Network
from structip_web.karyotype.vision.normalization import create_disc_kernel
from structip_web.karyotype.vision.segmentation import segment_boxes

MIN_PROPOSAL_SUPPORT = 0.3
MIN_DUPLICATE_IOU = 0.8  # of two candidates' masks
MIN_BRANCH_WIDTHS = 1.5  # from the axis; the outline of a folded chromosome stays nearer
TRIMMED_WIDTHS = 1.3


@dataclass(frozen=True)
class Candidate:
    shape: Shape
    quality: float  # of its proposal
    box_iou: float  # between the proposed box and the mask's box
    vote_area: float  # the quality-weighted area that voted for it
    residual_vote_area: float = 0.0  # the same, after the confident chromosomes were masked out

    @property
    def total_vote_area(self) -> float:
        return self.vote_area + self.residual_vote_area

    @property
    def is_well_supported(self) -> bool:
        return self.vote_area > 0.25 * self.shape.area


def detect_candidates(
    detector: Network,
    segmenter: Network,
    normalized_image: np.ndarray,
    view_count: int,
    masked_image: np.ndarray | None = None,
    scale: float = 1,
) -> list[Candidate]:
    """Return the candidates in `normalized_image`, which must be at the working scale, in order of decreasing support.

    If `masked_image` is given, it replaces `normalized_image` as the detector's input. `scale` enlarges that input.
    """
    detector_input = normalized_image if masked_image is None else masked_image
    proposals = cluster_votes(predict_votes(detector, detector_input, scale * DETECTOR_SCALE, view_count))
    proposals = proposals[proposals.support > MIN_PROPOSAL_SUPPORT]
    proposals = proposals[np.argsort(-proposals.support)]
    shapes = segment_boxes(segmenter, normalized_image, proposals.boxes, list(proposals.hints))
    return [
        Candidate(
            shape, quality, compute_ious(shape.box[None], box[None]).item(), support * np.hypot(*(box[2:] - box[:2]))
        )
        for shape, box, quality, support in zip(
            shapes, proposals.boxes, proposals.quality, proposals.support, strict=True
        )
        if shape
    ]


def detect_residual_candidates(
    detector: Network,
    segmenter: Network,
    normalized_image: np.ndarray,
    residual_mask: np.ndarray,
    angle_degrees: float,
    scale: float,
) -> list[Candidate]:
    """Detect candidates within `residual_mask`, in the image rotated by `angle_degrees`.

    Rotation separates chromosomes whose axis-aligned boxes coincide at another angle.
    """
    if not residual_mask[::4, ::4].any():
        return []
    transform = cv2.getRotationMatrix2D((0, 0), angle_degrees, 1)
    points = np.argwhere(residual_mask[::4, ::4])[:, ::-1] * 4 @ transform[:, :2].T
    transform[:, 2] = 40 - points.min(0)
    output_size = (np.ptp(points, axis=0) + 80).astype(int).tolist()
    rotated_image = cv2.warpAffine(normalized_image, transform, output_size)
    masked_image = normalized_image * cv2.blur(residual_mask.astype(np.float32), (5, 5))
    masked_image = cv2.warpAffine(masked_image, transform, output_size)
    inverse_transform = cv2.invertAffineTransform(transform)
    return [
        replace(
            candidate,
            shape=candidate.shape.apply_affine(inverse_transform),
            vote_area=0.0,
            residual_vote_area=candidate.vote_area,
        )
        for candidate in detect_candidates(detector, segmenter, rotated_image, 2, masked_image, scale)
    ]


def trim_branches(candidate: Candidate, chromosome_width: float) -> Candidate:
    """Cut off what lies far from the axis. Two crossing chromosomes with the same box may be given one mask."""
    shape = candidate.shape
    if compute_distances_to_path(shape.outline, shape.axis).max() < MIN_BRANCH_WIDTHS * chromosome_width:
        return candidate
    mask, origin = shape.to_mask()
    axis, thickness = (shape.axis - origin).round().astype(np.int32), round(TRIMMED_WIDTHS * chromosome_width)
    trimmed_shape = extract_shape(mask & cv2.polylines(np.zeros_like(mask), [axis], False, (1,), thickness), origin)
    return replace(candidate, shape=Shape(trimmed_shape.outline, shape.axis)) if trimmed_shape else candidate


def compute_residual_mask(foreground_mask: np.ndarray, shapes: Sequence[Shape], chromosome_width: float) -> np.ndarray:
    """Subtract `shapes` from `foreground_mask`, and close the gaps where one of them crosses another object."""
    covered_mask = np.zeros(foreground_mask.shape, np.uint8)
    for shape in shapes:
        cv2.fillPoly(covered_mask, [shape.outline.round().astype(np.int32)], (1,))
    uncovered_mask = (foreground_mask > covered_mask).astype(np.uint8)
    residual_mask = cv2.morphologyEx(uncovered_mask, cv2.MORPH_OPEN, create_disc_kernel(0.4 * chromosome_width))
    coarse_mask = cv2.morphologyEx(residual_mask[::2, ::2], cv2.MORPH_CLOSE, create_disc_kernel(1.3 * chromosome_width))
    closed_mask = cv2.resize(coarse_mask, residual_mask.shape[::-1])
    return cv2.dilate(closed_mask, create_disc_kernel(0.35 * chromosome_width)) > 0


def merge_candidates(existing_candidates: Sequence[Candidate], new_candidates: Sequence[Candidate]) -> list[Candidate]:
    """Append `new_candidates` to `existing_candidates`. A duplicate of an earlier mask only adds its votes to it."""
    all_candidates = [*existing_candidates, *new_candidates]
    if not new_candidates:
        return all_candidates
    masks = build_mask_matrix([candidate.shape for candidate in all_candidates])
    intersections = (masks @ masks.T).toarray()
    ious = intersections / (intersections.diagonal() + intersections.diagonal()[:, None] - intersections)
    candidates_by_row = dict(enumerate(existing_candidates))
    for row, candidate in enumerate(new_candidates, len(existing_candidates)):
        nearest_row = max(candidates_by_row, key=ious[row].item, default=row)
        if nearest_row == row or ious[row, nearest_row] < MIN_DUPLICATE_IOU:
            candidates_by_row[row] = candidate
        else:
            original = candidates_by_row[nearest_row]
            candidates_by_row[nearest_row] = replace(
                original,
                vote_area=original.vote_area + candidate.vote_area,
                residual_vote_area=original.residual_vote_area + candidate.residual_vote_area,
            )
    return list(candidates_by_row.values())


def build_mask_matrix(shapes: Sequence[Shape]) -> csr_array:
    """Return an incidence matrix with a row for each of `shapes` and a column for each pixel that they cover."""
    pixel_ids = [shape.sampled_pixels @ [1, 2**20] for shape in shapes]
    _, columns = np.unique(np.concatenate(pixel_ids), return_inverse=True)
    row_offsets = np.r_[0, np.cumsum([len(ids) for ids in pixel_ids])]
    return csr_array((np.ones(len(columns), np.float32), columns, row_offsets))
