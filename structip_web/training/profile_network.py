"""An ensemble of one-dimensional networks that classifies a chromosome from its band profile and centromere."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

PROFILE_POINT_COUNT = 64  # every profile is resampled to this length; its true length is a separate channel
EPOCH_COUNT = 150
ENSEMBLE_SIZE = 3
_BATCH_SIZE = 64
_TEST_AUGMENTATION_COUNT = 8  # for each network
_LOGIT_SCALE = 1.7  # corrects the underconfidence that mixup and label smoothing cause


class ProfileDataset:
    """Band profiles of any length, from which randomly distorted batches are sampled."""

    def __init__(self, profiles: Sequence[np.ndarray], centromeres: Sequence[int]) -> None:
        grid = np.linspace(0, 1, 4 * PROFILE_POINT_COUNT)
        intensities = [np.interp(grid, np.linspace(0, 1, len(profile)), profile) for profile in profiles]
        self.intensities = torch.tensor(np.array(intensities), dtype=torch.float32)
        self.lengths = torch.tensor([[float(len(profile))] for profile in profiles])
        self.centromere_fractions = torch.tensor(centromeres)[:, None] / self.lengths

    def __len__(self) -> int:
        return len(self.intensities)

    def sample_batch(self, rows: torch.Tensor, strength: float) -> torch.Tensor:
        """Return (len(rows), 6, PROFILE_POINT_COUNT) inputs, with local stretch and contrast noise of `strength`."""
        row_count = len(rows)

        def sample_noise(knot_count: int, sigma: float) -> torch.Tensor:
            knots = strength * sigma * torch.randn(row_count, 1, knot_count)
            return F.interpolate(knots, PROFILE_POINT_COUNT, mode="linear", align_corners=True)[:, 0]

        positions = sample_noise(8, 0.15).exp().cumsum(dim=1)
        positions = (positions - positions[:, :1]) / (positions[:, -1:] - positions[:, :1])
        intensities = self.intensities[rows].gather(1, (positions * (self.intensities.shape[1] - 1)).round().long())
        intensities = (intensities * sample_noise(5, 0.12).exp() + sample_noise(16, 0.3) - 3) / 1.5
        lengths = self.lengths[rows] * sample_noise(1, 0.005).exp()
        centromere_offsets = (positions - self.centromere_fractions[rows]) * lengths + sample_noise(1, 0.5)
        channels = [
            intensities,
            intensities.diff(dim=1, prepend=intensities[:, :1]) * PROFILE_POINT_COUNT / lengths,
            torch.tanh(centromere_offsets / 2),
            centromere_offsets / 20,
            3 * torch.log(lengths / 45),
            torch.linspace(-1.5, 1.5, PROFILE_POINT_COUNT).expand(row_count, -1),
        ]
        return torch.stack(channels, dim=1)


def _build_network(class_count: int) -> nn.Module:
    layers: list[nn.Module] = []
    in_channels = 6
    for out_channels, kernel_size, stride in [(32, 5, 1), (48, 5, 2), (48, 3, 1), (64, 5, 2), (64, 3, 1), (96, 3, 2)]:
        convolution = nn.Conv1d(in_channels, out_channels, kernel_size, stride, kernel_size // 2, bias=False)
        layers += [convolution, nn.BatchNorm1d(out_channels), nn.ReLU()]
        in_channels = out_channels
    head = nn.Linear(in_channels * PROFILE_POINT_COUNT // 8, class_count)
    return nn.Sequential(*layers, nn.Flatten(), nn.Dropout(0.3), head)


def train_ensemble(
    profiles: ProfileDataset,
    labels: Sequence[int],
    epochs: int = EPOCH_COUNT,
    report_progress: Callable[[float], None] = lambda _: None,
) -> list[nn.Module]:
    """Train the ensemble from a fixed seed. The callback receives the fraction of the work that each epoch did."""
    targets = F.one_hot(torch.tensor(labels)).float()
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return [
            _fit_network(profiles, targets, epochs, lambda: report_progress(1 / epochs / ENSEMBLE_SIZE))
            for _ in range(ENSEMBLE_SIZE)
        ]


def _fit_network(
    profiles: ProfileDataset, targets: torch.Tensor, epochs: int, on_epoch_end: Callable[[], None]
) -> nn.Module:
    network = _build_network(targets.shape[1])
    batch_count = max(1, len(profiles) // _BATCH_SIZE)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, total_steps=epochs * batch_count, pct_start=0.15)
    for _ in range(epochs):
        order = torch.randperm(len(profiles))
        inputs, epoch_targets = profiles.sample_batch(order, strength=1), targets[order]
        mixup_weights = torch.rand(len(order), 1) ** 2 / 2
        inputs = inputs.lerp(inputs.roll(1, 0), mixup_weights[..., None])
        epoch_targets = epoch_targets.lerp(epoch_targets.roll(1, 0), mixup_weights)
        batches = zip(inputs.tensor_split(batch_count), epoch_targets.tensor_split(batch_count), strict=True)
        for batch_inputs, batch_targets in batches:
            optimizer.zero_grad()
            F.cross_entropy(network(batch_inputs), batch_targets, label_smoothing=0.02).backward()
            optimizer.step()
            scheduler.step()
        on_epoch_end()
    return network.eval()


def compute_log_posteriors(networks: Sequence[nn.Module], profiles: ProfileDataset) -> np.ndarray:
    """Return (n, class_count) log-probabilities, from the mean logits over `networks` and mild augmentations."""
    rows = torch.arange(len(profiles))
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        logits = [
            network(profiles.sample_batch(rows, strength=0.5))
            for network in networks
            for _ in range(_TEST_AUGMENTATION_COUNT)
        ]
    return (_LOGIT_SCALE * torch.stack(logits).mean(dim=0)).double().log_softmax(dim=1).numpy()
