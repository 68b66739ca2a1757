"""Training of the detector from boxes alone.

Every stained pixel predicts the box of its chromosome. Where boxes overlap, the annotations do not say which chromosome
a pixel belongs to, so it is assigned to the box that it already predicts best. The pixels that lie in only one box
constrain that assignment.
"""

from collections.abc import Iterable, Sequence
from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from structip_web.karyotype.geometry.boxes import (
    compute_areas,
    compute_intersection_areas,
    compute_ious,
    compute_median_diagonal,
)
from structip_web.karyotype.geometry.shapes import scale_points
from structip_web.karyotype.vision.detection import DETECTOR_DIAGONAL_PIXELS, DETECTOR_STRIDE_PIXELS
from structip_web.training.augment import augment_appearance, augment_preparation

CROP_SIZE_PIXELS = 192
BATCH_SIZES = {"cpu": 12, "cuda": 32}
STORAGE_SCALE = 1.25  # spreads are stored above the detector's resolution, so that an enlarged crop has real detail
MIN_PIXELS_PER_BOX = 4  # assigned to each box, even if they predict another box better


class DetectorTrainer:
    """Samples batches and computes losses, given the (normalized_image, boxes) and sampling weight of each spread."""

    def __init__(
        self,
        spreads: Iterable[tuple[np.ndarray, np.ndarray]],
        weights: Sequence[float],
        device: torch.device,
        seed: int,
    ) -> None:
        self.rng, self.device = np.random.default_rng(seed), device
        self.spreads, overlap_weights = [], []
        for (normalized_image, boxes), weight in zip(spreads, weights, strict=True):
            scale = STORAGE_SCALE * DETECTOR_DIAGONAL_PIXELS / compute_median_diagonal(boxes)
            scaled_image = cv2.resize(normalized_image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            self.spreads.append((scaled_image.astype(np.float16), scale_points(boxes, scale)))
            overlap_weights.append(weight * (compute_ious(boxes, boxes).sum(1) - 0.97))
        # Nearly all errors occur in clusters, so crops are centred mostly on boxes that overlap others.
        self.anchor_boxes = [(index, box) for index, (_, boxes) in enumerate(self.spreads) for box in boxes]
        self.cumulative_weights = np.cumsum(np.concatenate(overlap_weights), dtype=float)

    def compute_losses(self, network: nn.Module, progress: float) -> dict[str, Tensor]:
        images, true_boxes = zip(*(self._sample_crop() for _ in range(BATCH_SIZES[self.device.type])), strict=True)
        clean_batch = torch.from_numpy(np.stack(images))[:, None]
        augmented_images = [augment_appearance(augment_preparation(image, self.rng), self.rng) for image in images]
        logits, side_distances = network(torch.as_tensor(np.stack(augmented_images), device=self.device)[:, None])
        grid = torch.arange(0.0, CROP_SIZE_PIXELS, DETECTOR_STRIDE_PIXELS, device=self.device)
        points = torch.cartesian_prod(grid, grid).flip(1)
        logits, side_distances = logits.flatten(1), side_distances.flatten(2).mT
        predicted_boxes = torch.cat([points - side_distances[..., :2], points + side_distances[..., 2:]], -1)
        is_foreground = (F.avg_pool2d(clean_batch, 3, DETECTOR_STRIDE_PIXELS, 1).flatten(1) > 0.17).numpy()
        crops = is_foreground, predicted_boxes.numpy(force=True), true_boxes
        assignments = map(partial(_assign_targets, points.numpy(force=True)), *crops, strict=True)
        target_boxes, weights, is_valid = (
            torch.as_tensor(np.stack(rows), device=self.device) for rows in zip(*assignments, strict=True)
        )

        is_positive = weights > 0
        ious = _compute_paired_ious(predicted_boxes[is_positive], target_boxes[is_positive])
        target_quality = torch.zeros_like(logits).masked_scatter(is_positive, (ious.detach() - 0.4).clamp(0) / 0.6)
        quality_losses = F.binary_cross_entropy_with_logits(logits, target_quality, reduction="none")
        total_weight = weights.sum() + 1
        return {
            "box": 2 * (weights[is_positive] * -ious.log()).sum() / total_weight,
            "quality": (quality_losses * torch.where(is_positive, weights, is_valid * 0.15)).sum() / total_weight,
        }

    def _sample_crop(self) -> tuple[np.ndarray, np.ndarray]:
        """Return a random crop, and all of its spread's boxes in the crop's coordinates."""
        rng = self.rng
        anchor_index = np.searchsorted(self.cumulative_weights, rng.uniform(0, self.cumulative_weights[-1]))
        spread_index, box = self.anchor_boxes[anchor_index]
        image, boxes = self.spreads[spread_index]
        centre = (box[:2] + box[2:]) / 2 + rng.normal(0, 12, 2)
        if rng.random() < 0.08:  # nuclei and debris lie away from the chromosomes
            centre = rng.uniform(0.1, 0.9, 2) * image.shape[::-1]
        scales = np.exp(rng.normal(0, 0.12) + rng.normal(0, 0.05, 2)) / STORAGE_SCALE
        linear_map = np.diag(scales * rng.choice([-1, 1], 2))[rng.permutation(2)]  # only right angles keep boxes tight
        offset = CROP_SIZE_PIXELS / 2 - linear_map @ centre
        crop = cv2.warpAffine(image.astype(np.float32), np.c_[linear_map, offset], (CROP_SIZE_PIXELS, CROP_SIZE_PIXELS))
        corners = boxes.reshape(-1, 2, 2) @ linear_map.T + offset
        return crop, np.c_[corners.min(1), corners.max(1)].astype(np.float32)


def _compute_paired_ious(boxes: Tensor, targets: Tensor) -> Tensor:
    """Return the IoU of each of `boxes` with the same row of `targets`, which it must intersect."""
    intersections = (boxes[:, 2:].minimum(targets[:, 2:]) - boxes[:, :2].maximum(targets[:, :2])).prod(1)
    areas, target_areas = (boxes[:, 2:] - boxes[:, :2]).prod(1), (targets[:, 2:] - targets[:, :2]).prod(1)
    return intersections / (areas + target_areas - intersections)


def _assign_targets(
    points: np.ndarray, is_foreground: np.ndarray, predicted_boxes: np.ndarray, true_boxes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return, for each of `points`, its target box, its weight (0 for background), and whether the loss includes it."""
    target_boxes = np.zeros_like(predicted_boxes)
    weights, is_valid = np.zeros(len(points), np.float32), np.ones(len(points), bool)
    crop_box = np.array([[0, 0, CROP_SIZE_PIXELS, CROP_SIZE_PIXELS]])
    visible_fractions = compute_intersection_areas(true_boxes, crop_box)[:, 0] / compute_areas(true_boxes)
    boxes, visible_fractions = true_boxes[visible_fractions > 0], visible_fractions[visible_fractions > 0]
    rows = np.flatnonzero(is_foreground)
    x, y = points[rows].T[..., None]
    is_inside = (x > boxes[:, 0] + 1) & (y > boxes[:, 1] + 1) & (x < boxes[:, 2] - 1) & (y < boxes[:, 3] - 1)
    rows, is_inside = rows[is_inside.any(1)], is_inside[is_inside.any(1)]
    if len(rows):
        ious = is_inside * compute_ious(predicted_boxes[rows], boxes)
        reservation_ious = np.sort(ious, 0)[-MIN_PIXELS_PER_BOX:][0]
        is_reserved = is_inside & (ious >= reservation_ious) & (visible_fractions > 0.8)
        box_indices = (ious + is_reserved).argmax(1)
        is_visible = visible_fractions[box_indices] > 0.8
        target_boxes[rows] = boxes[box_indices]
        weights[rows] = is_visible / np.sqrt(np.bincount(box_indices)[box_indices])  # balances small and large boxes
        is_valid[rows] = is_visible
    return target_boxes, weights, is_valid
