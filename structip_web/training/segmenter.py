"""Training of the segmenter without mask annotations, on synthetic clusters composed of isolated chromosomes."""

from collections import deque
from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from structip_web.errors import InputError
from structip_web.karyotype.geometry.boxes import compute_median_diagonal
from structip_web.karyotype.geometry.shapes import scale_points
from structip_web.karyotype.vision.detection import HINT_POINT_COUNT
from structip_web.karyotype.vision.segmentation import (
    CROP_SIZE_PIXELS,
    compute_crop_transform,
    downsample_crop,
    draw_hint,
)
from structip_web.training.augment import augment_appearance
from structip_web.training.templates import ChromosomeTemplate, extract_templates

TEMPLATE_DIAGONAL_PIXELS = 70  # the median box diagonal at the scale of the stored templates
CANVAS_SIZE_PIXELS = 2 * CROP_SIZE_PIXELS
BATCH_SIZE = 48
NEW_CLUSTERS_PER_BATCH = 20  # to save time, the other examples are earlier clusters, rotated or mirrored


class SegmenterTrainer:
    """Samples batches and computes losses, given the (normalized_image, boxes) of each of `spreads`."""

    def __init__(self, spreads: Iterable[tuple[np.ndarray, np.ndarray]], seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.cells: list[tuple[np.ndarray, list[ChromosomeTemplate]]] = []
        for normalized_image, boxes in spreads:
            scale = TEMPLATE_DIAGONAL_PIXELS / compute_median_diagonal(boxes)
            scaled_image = cv2.resize(normalized_image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            if templates := extract_templates(scaled_image, scale_points(boxes, scale), self.rng):
                self.cells.append(((170 * scaled_image).clip(0, 255).astype(np.uint8), templates))
        if not self.cells:
            raise InputError("No spread has chromosomes that lie alone in their boxes. Check the boxes.")
        self.cluster_buffer: deque[np.ndarray] = deque(maxlen=3000)

    def compute_losses(self, network: nn.Module, progress: float) -> dict[str, Tensor]:
        rng = self.rng
        self.cluster_buffer.extend(self._sample_cluster() for _ in range(NEW_CLUSTERS_PER_BATCH))
        batch = np.stack(
            [np.rot90(self._sample_item(self.cluster_buffer), int(rng.integers(4)), (1, 2)) for _ in range(BATCH_SIZE)]
        )
        batch[::2] = batch[::2, :, ::-1]
        batch[:, 0] = [augment_appearance(image, rng) for image in batch[:, 0]]
        crops, targets = torch.from_numpy(batch).split(2, 1)
        logits = network(crops.contiguous(memory_format=torch.channels_last))
        mask_loss, core_loss = F.binary_cross_entropy_with_logits(logits, targets, reduction="none").mean((0, 2, 3))
        return {"mask": 4 * mask_loss, "core": 4 * core_loss}

    def _sample_item(self, items: Any) -> Any:
        return items[self.rng.integers(len(items))]

    def _sample_cluster(self) -> np.ndarray:
        """Return a synthetic crop with four channels: intensity, hint, and the target chromosome's mask and core."""
        rng = self.rng
        spread_image, templates = self._sample_item(self.cells)
        target_options = [self._sample_item(templates) for _ in range(rng.integers(1, 4))]
        target = max(target_options, key=lambda template: len(template.axis))
        orientation = _build_rotation_matrix(rng.uniform(0, 2 * np.pi)) * [1, rng.choice([-1, 1])]
        contour = target.contour @ orientation.T
        box, box_sides = np.concatenate([contour.min(0), contour.max(0)]), np.tile(np.ptp(contour, axis=0), 2)
        margins = rng.uniform(1, 6) + rng.normal(0, 1, 4) * (1 + rng.uniform(0, 0.05) * box_sides)
        box += margins * [-1, -1, 1, 1]
        canvas_transform = compute_crop_transform(box, CANVAS_SIZE_PIXELS)
        linear_map, offset = canvas_transform[:, :2] @ orientation, canvas_transform[:, 2]

        def warp_image(image: np.ndarray, angle: float, anchor: np.ndarray, destination: np.ndarray) -> np.ndarray:
            """Draw `image` on a canvas, rotated by `angle`, with its point `anchor` at the target's `destination`."""
            rotated_map = linear_map @ _build_rotation_matrix(angle)
            transform = np.column_stack([rotated_map, linear_map @ destination + offset - rotated_map @ anchor])
            canvas = cv2.warpAffine(image, transform, (CANVAS_SIZE_PIXELS, CANVAS_SIZE_PIXELS))
            return np.array(cv2.split(canvas), np.float32) / 255

        intensity, mask, core = warp_image(target.channels, 0, np.zeros(2), np.zeros(2))
        intensity *= 1.5
        for _ in range(rng.integers(0, 7)):
            neighbour, is_crossing = self._sample_item(templates), rng.random() < 0.3
            if is_crossing:
                angle = rng.uniform(0, 2 * np.pi)
                anchor, destination = self._sample_item(neighbour.axis), self._sample_item(target.axis)
            else:  # touching, with opposite normals at one point of each contour
                i, j = rng.integers([len(target.contour), len(neighbour.contour)])
                gap = rng.uniform(-5, 2) + rng.exponential(2)
                anchor = neighbour.contour[j]
                destination = target.contour[i] + gap * _build_rotation_matrix(target.normal_angles[i])[:, 0]
                angle = target.normal_angles[i] - neighbour.normal_angles[j] + np.pi + rng.normal(0, 0.15)
            neighbour_intensity, neighbour_mask, _ = warp_image(neighbour.channels, angle, anchor, destination)
            if np.vdot(neighbour_mask, mask) < (0.5 if is_crossing else 0.3) * mask.sum():
                intensity = _blend_images(intensity, 1.5 * neighbour_intensity, rng)
        if rng.random() < 0.5:  # add a real background, with nuclei, debris and other clusters
            anchor = rng.uniform(0.1, 0.9, 2) * spread_image.shape[::-1]
            angle = rng.uniform(0, 2 * np.pi)
            (background,) = 1.5 * warp_image(spread_image, angle, anchor, self._sample_item(target.axis))
            if np.vdot(background, mask) < 0.25 * mask.sum():
                intensity = _blend_images(intensity, background, rng)
        hint = draw_hint(self._sample_hint(target) @ orientation.T, box)
        return np.stack([downsample_crop(intensity), hint, downsample_crop(mask), downsample_crop(core)])

    def _sample_hint(self, template: ChromosomeTemplate) -> np.ndarray:
        """Return points that imitate a click, a stroke, or detector votes, which may be partial and have outliers."""
        rng = self.rng
        count_options = [0, 1, int(rng.integers(2, HINT_POINT_COUNT)), HINT_POINT_COUNT]
        point_count = rng.choice(count_options, p=[0.12, 0.08, 0.4, 0.4])
        start, end = rng.uniform([-0.8, 0.5], [0.5, 1.8]).clip(0, 1)
        points = template.axis[(rng.uniform(start, end, point_count) * (len(template.axis) - 1)).astype(int)]
        is_outlier = rng.random((point_count, 1)) < rng.choice([0, 0.15])
        noise = rng.normal(0, template.width, (point_count, 2))
        return points + noise * np.where(is_outlier, 1.0, rng.uniform(0.1, 0.3))


def _build_rotation_matrix(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def _blend_images(first_image: np.ndarray, second_image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Combine two intensity images. Where objects overlap, the result lies between their maximum and their sum."""
    maximum = np.maximum(first_image, second_image)
    return maximum + rng.uniform(0.0, 0.7) * np.minimum(first_image, second_image) * (1 - maximum / 1.3)
