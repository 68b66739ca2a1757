"""Alignment of each source strip with its class's ideogram, so that a splice at a named band cuts at that band."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from structip_web.karyotype.classes import CLASSES
from structip_web.karyotype.structure.genome import CENTROMERE_FRACTIONS, sample_ideogram
from structip_web.karyotype.vision.straightening import STRIP_WIDTH_PIXELS, TIP_MARGIN_WIDTHS
from structip_web.training.strip_augmentation import interpolate_knots

SAMPLE_COUNT = 96  # along a profile, from tip to tip
KNOT_COUNT = 9  # of a warp's piecewise linear log-slope
WARP_STIFFNESS = 2.0
CHUNK_SIZE = 16_384


def interpolate_rows(tables: Tensor, fractions: Tensor) -> Tensor:
    """Interpolate the last dimension of `tables` at `fractions` of its length, extrapolating linearly."""
    positions = fractions * (tables.shape[-1] - 1)
    indices = positions.detach().floor().clamp(0, tables.shape[-1] - 2).long()
    return torch.lerp(tables.gather(-1, indices), tables.gather(-1, indices + 1), positions - indices)


def invert_warps(warps: Tensor) -> Tensor:
    """Return the inverses of `warps`, which are increasing tables from [0, 1] to [0, 1]."""
    grid = torch.linspace(0, 1, warps.shape[1], device=warps.device).expand_as(warps).contiguous()
    indices = torch.searchsorted(warps, grid).clamp(1, warps.shape[1] - 1)
    lower, upper = warps.gather(1, indices - 1), warps.gather(1, indices)
    return (indices - 1 + (grid - lower) / (upper - lower)) / (warps.shape[1] - 1)


def align_strips(strips: Tensor, lengths: Tensor, labels: Tensor) -> Tensor:
    """Return for each strip a table from fractions of its ideogram to fractions of its own length.

    The strips are aligned with their class's mean profile, which has less noise, and that with the ideogram.
    """
    profiles = torch.cat(list(map(_extract_profiles, strips.split(CHUNK_SIZE), lengths.split(CHUNK_SIZE), strict=True)))
    warps = torch.linspace(0, 1, SAMPLE_COUNT, device=strips.device).expand(len(strips), -1)
    for _ in range(2):
        templates = _average_by_class(profiles, warps, labels)
        warps = torch.cat(
            list(map(_fit_warps, profiles.split(CHUNK_SIZE), templates[labels].split(CHUNK_SIZE), strict=True))
        )
    class_warps = _fit_warps(_average_by_class(profiles, warps, labels), _draw_ideogram_profiles().to(strips.device))
    return interpolate_rows(warps, class_warps[labels])


def _extract_profiles(strips: Tensor, lengths: Tensor) -> Tensor:
    """Return the intensity and width profiles of `strips`, from tip to tip."""
    intensity, mask = (strips.float() / 255).unbind(1)
    quarter = STRIP_WIDTH_PIXELS // 8
    profiles = torch.stack([intensity[..., 3 * quarter : -3 * quarter].mean(2), (mask * intensity).mean(2)], 1)
    profiles[:, 1] /= profiles[:, 0] + 0.05
    distances = torch.linspace(0, 1, SAMPLE_COUNT, device=strips.device) * lengths[:, None]
    fractions = (distances + TIP_MARGIN_WIDTHS) / (lengths[:, None] + 2 * TIP_MARGIN_WIDTHS)
    return interpolate_rows(profiles, fractions[:, None].expand(-1, 2, -1))


def _average_by_class(profiles: Tensor, warps: Tensor, labels: Tensor) -> Tensor:
    aligned_profiles = interpolate_rows(profiles, warps[:, None].expand_as(profiles))
    return profiles.new_zeros(len(CLASSES), *profiles.shape[1:]).index_add(0, labels, aligned_profiles)


def _draw_ideogram_profiles() -> Tensor:
    fractions = np.linspace(0, 1, SAMPLE_COUNT)
    intensities = np.array([sample_ideogram(label, fractions)[0] for label in CLASSES])
    widths = 1 - np.exp(-(((fractions - CENTROMERE_FRACTIONS[:, None]) / 0.04) ** 2))
    return torch.tensor(np.stack([intensities, widths], 1), dtype=torch.float32)


def _filter_profiles(profiles: Tensor, sigma: float) -> Tensor:
    """Band-pass `profiles`, fade out the tips, whose edges would dominate, and scale them to unit norm."""
    offsets = torch.arange(SAMPLE_COUNT, device=profiles.device)
    window = (torch.minimum(offsets, offsets.flip(0)) / 5 - 0.6).clamp(1e-3, 1)
    fine, coarse = (
        (window.log() - 0.5 * ((offsets[:, None] - offsets) / each) ** 2).softmax(1) for each in (sigma, 12)
    )
    return F.normalize(profiles @ (fine - coarse).T * window, dim=2)


def _fit_warps(profiles: Tensor, targets: Tensor) -> Tensor:
    """Return the smooth warps that best correlate `profiles` with `targets`, fitted from coarse to fine."""
    log_slopes = profiles.new_zeros(len(profiles), 1, KNOT_COUNT, requires_grad=True)
    optimizer = torch.optim.Adam([log_slopes], 0.02)
    for sigma in (3.0, 1.2):
        filtered_profiles, filtered_targets = _filter_profiles(profiles, sigma), _filter_profiles(targets, sigma)
        for _ in range(25):
            steps = interpolate_knots(log_slopes, SAMPLE_COUNT - 1).softmax(2)
            warps = F.pad(steps.cumsum(2), (1, 0))
            warped = F.normalize(interpolate_rows(filtered_profiles, warps.expand_as(profiles)), dim=2)
            correlations = (warped * filtered_targets).sum(2)
            losses = WARP_STIFFNESS * log_slopes.var(2)[:, 0] - correlations[:, 0] - 0.4 * correlations[:, 1]
            optimizer.zero_grad()
            losses.sum().backward()
            optimizer.step()
    return warps.detach()[:, 0]
