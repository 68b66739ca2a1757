"""Training of the classifier, with polarity transferred from the upright datasets to the others.

A strip whose direction is unknown is presented in random orientations. The network's direction predictions for it are
accumulated, and become its pseudo-label.
"""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor, nn
from torch.nn import functional as F

from structip_web.karyotype.vision.straightening import (
    DIRECTION_COUNT,
    STRIP_FLIPS,
    STRIP_HEIGHT_PIXELS,
    STRIP_WIDTH_PIXELS,
    TIP_MARGIN_WIDTHS,
)
from structip_web.training.examples import DATASET_SIZE_EXPONENT, UNKNOWN, Examples
from structip_web.training.loop import use_mixed_precision
from structip_web.training.networks import Classifier
from structip_web.training.strip_augmentation import StripAugmenter

BATCH_SIZES = {"cpu": 128, "cuda": 1024}
HARSH_PROBABILITY = 0.3  # that a strip imitates another lab's
MIN_CONDENSED_LENGTH_WIDTHS = 1.3
UPRIGHT_WARMUP_FRACTION = 0.02  # training starts on upright examples only, which fixes the direction convention
MIN_SAMPLING_LOSS = 0.01  # all examples with a lower loss get the same, minimal sampling weight
RESAMPLING_INTERVAL_STEPS = 50  # between updates of the sampling probabilities


class ClassifierTrainer:
    """Samples batches and computes losses, given the examples of each of `datasets`."""

    def __init__(self, datasets: Sequence[Examples], device: torch.device, seed: int) -> None:
        self.rng, self.device, self.batch_size = np.random.default_rng(seed), device, BATCH_SIZES[device.type]
        self.augmenter = StripAugmenter(device)
        examples = Examples.from_parts(datasets)
        self.strips, self.size_features, self.classes, self.objectness = (
            torch.as_tensor(array, device=device)
            for array in (examples.strips, examples.size_features, examples.classes, examples.objectness)
        )
        example_counts = np.array([len(dataset.classes) for dataset in datasets])
        self.base_weights = np.repeat(example_counts**DATASET_SIZE_EXPONENT, example_counts)
        self.has_direction = examples.directions != UNKNOWN
        known_logits = 99 * np.eye(DIRECTION_COUNT)[examples.directions]
        self.direction_logits = np.where(self.has_direction[:, None], known_logits, [0, -4, 0, -4])
        self.difficulty = np.full(len(self.has_direction), 0.5)
        self.batch_queue: list[np.ndarray] = []

    def compute_losses(self, network: nn.Module, progress: float) -> dict[str, Tensor]:
        """Sample a batch and return its losses. Also update its examples' pseudo-labels and difficulty."""
        rows, flip_indices = self._sample_rows(progress), self.rng.integers(len(STRIP_FLIPS), size=self.batch_size)
        with torch.autocast(self.device.type, enabled=False):
            strips, size_features = self._augment_examples(rows, flip_indices)
        logits, objectness = network(strips.contiguous(memory_format=torch.channels_last), size_features)

        classes = self.classes[rows]
        has_class = classes != UNKNOWN
        log_probabilities = logits.flatten(1).log_softmax(1).view_as(logits)
        permutations = torch.tensor([STRIP_FLIPS[index][1] for index in flip_indices], device=self.device)
        true_class_scores = log_probabilities[torch.arange(self.batch_size), classes].gather(1, permutations)
        class_losses, direction_scores = -true_class_scores.logsumexp(1), true_class_scores.log_softmax(1)
        updated_logits = 0.7 * self.direction_logits[rows] + direction_scores.numpy(force=True).clip(-5)
        self.direction_logits[rows] = np.where(
            self.has_direction[rows, None], self.direction_logits[rows], updated_logits
        )
        direction_targets = logits.new_tensor(self.direction_logits[rows]).softmax(1)
        objectness_targets = self.objectness[rows].float()
        objectness_losses = F.binary_cross_entropy_with_logits(objectness, objectness_targets, reduction="none")
        example_losses = (class_losses * has_class + 0.3 * objectness_losses).numpy(force=True)
        self.difficulty[rows] = 0.25 * self.difficulty[rows] + 0.75 * np.sqrt(example_losses.clip(MIN_SAMPLING_LOSS, 1))
        return {
            "class": (has_class * (0.997 * class_losses - 0.003 * log_probabilities.logsumexp(2).mean(1))).mean(),
            "direction": 0.3 * (has_class * -(direction_targets * direction_scores).sum(1)).mean(),
            "objectness": 0.7 * objectness_losses.mean(),
        }

    def _sample_rows(self, progress: float) -> np.ndarray:
        """Sample a batch's rows, weighted towards recent errors, because most examples are learnt early."""
        if not self.batch_queue:
            is_warmup = progress < UPRIGHT_WARMUP_FRACTION and self.has_direction.any()
            weights = self.base_weights * (self.has_direction if is_warmup else 1) * self.difficulty
            queue_shape = (RESAMPLING_INTERVAL_STEPS, self.batch_size)
            self.batch_queue = list(self.rng.choice(len(weights), queue_shape, p=weights / weights.sum()))
        return self.batch_queue.pop()

    def _augment_examples(self, rows: np.ndarray, flip_indices: np.ndarray) -> tuple[Tensor, Tensor]:
        """Return the strips and size features of `rows`, changed at random and flipped as in STRIP_FLIPS."""
        augmenter, count, size_features = self.augmenter, len(rows), self.size_features[rows]
        is_harsh = augmenter.sample_uniform(count) < HARSH_PROBABILITY
        lengths = 4 * ((size_features[:, 0] + size_features[:, 2]) / 2).exp()  # see extract_strips
        condensation = augmenter.sample_condensation(is_harsh, strength=0.5)
        new_lengths = (lengths * condensation).maximum(lengths.clamp(max=MIN_CONDENSED_LENGTH_WIDTHS))
        relative_factors = new_lengths / lengths / condensation
        size_changes = 2 * torch.stack([relative_factors, relative_factors, condensation], 1).log()
        size_changes += augmenter.sample_normal(count, 3) * size_changes.new_tensor([0.05, 0.07, 0.15])
        size_features[:, :3] += size_changes * size_features[:, 3:4]
        is_isolated = augmenter.sample_uniform(count) < 0.04
        size_features[:, :4] *= ~is_isolated[:, None]
        # Mark some examples as Q-banded, because G-banded spreads provide most negative examples for objectness.
        size_features[:, 4] = size_features[:, 4].maximum(augmenter.sample_uniform(count) < 0.04)

        # The margins beyond the tips keep their length, so a condensed chromosome fills less of its strip.
        row_scales = (1 + 2 * TIP_MARGIN_WIDTHS / new_lengths) / (1 + 2 * TIP_MARGIN_WIDTHS / lengths)
        intensity, mask = self._warp_strips(self.strips[rows].float(), row_scales, flip_indices).unbind(1)
        is_cutout = is_isolated | (augmenter.sample_uniform(count) < 0.12)
        intensity = self._add_crossings(intensity)
        channels = augmenter.augment_appearance(intensity, mask, new_lengths, is_harsh, is_cutout, is_isolated)
        return torch.stack(channels, 1), size_features

    def _warp_strips(self, strips: Tensor, row_scales: Tensor, flip_indices: np.ndarray) -> Tensor:
        augmenter, count = self.augmenter, len(strips)
        signs = [[-1 if dimension in dimensions else 1 for dimension in (-1, -2)] for dimensions, _ in STRIP_FLIPS]
        x = torch.linspace(-1, 1, STRIP_WIDTH_PIXELS, device=self.device)
        y = torch.linspace(-1, 1, STRIP_HEIGHT_PIXELS, device=self.device)[:, None] * row_scales[:, None, None]
        x_noise, y_noise = (
            augmenter.sample_smooth(count, knot_count, STRIP_HEIGHT_PIXELS)[..., None] for knot_count in (6, 4)
        )
        width_noise, shear_noise = augmenter.sample_normal(2, count, 1, 1)
        grid = torch.stack(
            [x * (1 + 0.07 * width_noise) + 0.05 * x_noise, y + 0.025 * y_noise + 0.02 * shear_noise * x], 3
        )
        grid *= strips.new_tensor(signs)[flip_indices][:, None, None]
        return F.grid_sample(strips, grid, padding_mode="border", align_corners=True)

    def _add_crossings(self, intensity: Tensor) -> Tensor:
        """Lay the middle of another strip across some of the strips in `intensity`."""
        count, middle = len(intensity), (STRIP_HEIGHT_PIXELS - STRIP_WIDTH_PIXELS) // 2
        occluders = intensity.roll(1, 0)[:, middle : middle + STRIP_WIDTH_PIXELS].mT
        centres, scales, draws = self.augmenter.sample_uniform(3, count, 1)
        offsets = torch.arange(STRIP_HEIGHT_PIXELS, device=self.device) - centres * STRIP_HEIGHT_PIXELS
        offsets = (offsets * (0.8 + scales)).round().long()
        is_covered = (offsets.abs() < STRIP_WIDTH_PIXELS // 3) & (draws < 0.15)
        indices = (offsets + STRIP_WIDTH_PIXELS // 2).clamp(0, STRIP_WIDTH_PIXELS - 1)
        crossings = 1.2 * occluders.take_along_dim(indices[..., None], 1)
        return torch.where(is_covered[..., None], intensity.maximum(crossings), intensity)


@torch.no_grad()
def calibrate_temperature(network: Classifier, validation_examples: Examples) -> float:
    """Fit a softmax temperature on `validation_examples`, divide the class logits of `network` by it, and return it."""
    rows = np.flatnonzero(validation_examples.classes != UNKNOWN)
    batch_logits = []
    for batch_rows in np.array_split(rows, len(rows) // 256 + 1):
        strips = torch.from_numpy(validation_examples.strips[batch_rows]).float()
        size_features = torch.from_numpy(validation_examples.size_features[batch_rows])
        with use_mixed_precision():
            view_logits = [
                network(strips.flip(flip_dimensions), size_features)[0][..., permutation]
                for flip_dimensions, permutation in STRIP_FLIPS
            ]
        batch_logits.append(torch.stack(view_logits).mean(0))
    logits, classes = torch.cat(batch_logits), torch.from_numpy(validation_examples.classes[rows])

    def compute_loss(temperature: float) -> float:
        return F.cross_entropy((logits / temperature).logsumexp(2), classes).item()

    # A few hundred examples may contain no error, and their optimal temperature would then be zero.
    temperature = minimize_scalar(compute_loss, bounds=(0.5 if len(rows) > 2000 else 0.9, 3.0)).x
    network.head.weight[1:] /= temperature
    network.head.bias[1:] /= temperature
    return float(temperature)
