"""Rendering of splice plans as strips, with random changes of condensation, focus, stain and outline."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from structip_web.karyotype.structure.genome import BIN_COUNTS, BIN_STARTS, CENTROMERE_FRACTIONS
from structip_web.karyotype.structure.kinds import Kind
from structip_web.karyotype.vision.band_mapping import select_row_counts
from structip_web.karyotype.vision.straightening import STRIP_WIDTH_PIXELS, TIP_MARGIN_WIDTHS
from structip_web.training.mapper.alignment import align_strips, interpolate_rows, invert_warps
from structip_web.training.mapper.examples import INTENSITY_RANGE, MapperExamples, Role
from structip_web.training.mapper.network import ROWS_PER_TOKEN
from structip_web.training.strip_augmentation import StripAugmenter

ISOLATED_PROBABILITY = 0.22  # that a strip is rendered as a cut-out with no cell around it
CUTOUT_PROBABILITY = 0.25  # that another loses its surroundings
TRUNCATION_PROBABILITY = 0.03  # that a mask covers only part of its chromosome


class Layout(NamedTuple):
    """What is decided for each plan before the height of its strip is known."""

    kinds: Tensor
    size_features: Tensor
    width: Tensor  # its unit of length
    starts: Tensor  # of each segment, as a fraction of its source strip
    spans: Tensor  # signed, in the same unit
    lengths: Tensor  # of each segment
    visible_lengths: Tensor
    is_truncated: Tensor
    is_harsh: Tensor
    is_cutout: Tensor
    is_isolated: Tensor


@dataclass(frozen=True)
class Batch:
    """Strips of one height."""

    plans: dict[str, Tensor]
    strips: Tensor
    size_features: Tensor
    kinds: Tensor
    token_bins: Tensor  # each token's position in the genome
    is_token_forward: Tensor  # each token's source runs from p to q
    centromere_weights: Tensor  # each token's proximity to a centromere
    is_upright: Tensor


class Renderer(StripAugmenter):
    """Holds `examples` on `device`. Lengths are in median chromosome widths."""

    def __init__(self, examples: MapperExamples, device: torch.device) -> None:
        super().__init__(device)
        rows = examples.rows
        self.strips = torch.as_tensor(examples.strips, device=device)
        self.labels, self.roles = (torch.as_tensor(rows[name].astype(int), device=device) for name in ("label", "role"))
        self.lengths, self.median_lengths = (
            torch.as_tensor(rows[name].astype("f4"), device=device) for name in ("length", "median_length")
        )
        mask_fractions = torch.cat([chunk[:, 1].float().mean((1, 2)) / 255 for chunk in self.strips.split(4096)])
        self.widths = (2 * mask_fractions * (1 + 2 * TIP_MARGIN_WIDTHS / self.lengths)).clamp(0.5, 2)
        is_source = self.roles == Role.SOURCE
        source_warps = align_strips(self.strips[is_source], self.lengths[is_source], self.labels[is_source])
        self.warps = torch.linspace(0, 1, source_warps.shape[1], device=device).repeat(len(rows), 1)
        self.warps[is_source] = source_warps
        self.inverse_warps = invert_warps(self.warps)
        self.bin_starts, self.bin_counts, self.centromeres = (
            torch.as_tensor(table, device=device).float() for table in (BIN_STARTS, BIN_COUNTS, CENTROMERE_FRACTIONS)
        )

    def render_plans(self, plans: dict[str, Tensor], strength: float = 1.0) -> Iterator[Batch]:
        """Render `plans`, which has the fields of PLAN_DTYPE. At a `strength` of 0, the appearance is unchanged."""
        layout = self._sample_layout(plans, strength)
        row_counts = select_row_counts(layout.size_features.numpy(force=True))
        for row_count in np.unique(row_counts).tolist():
            rows = torch.as_tensor(np.flatnonzero(row_counts == row_count), device=self.device)
            batch_plans = {name: values[rows] for name, values in plans.items()}
            yield self._draw_batch(batch_plans, Layout(*(values[rows] for values in layout)), row_count, strength)

    def _sample_layout(self, plans: dict[str, Tensor], strength: float) -> Layout:
        sources, count = plans["sources"], len(plans["kind"])
        is_truncated = self.sample_uniform(count) < strength * TRUNCATION_PROBABILITY * (plans["kind"] != Kind.RING)
        kinds = torch.where(is_truncated, Kind.ARTEFACT, plans["kind"])
        # An artefact is recognised by its surroundings, and a cut-out is supplied as one object.
        modes = self.sample_uniform(count) + (kinds == Kind.ARTEFACT) + (1 - strength)
        is_isolated, is_cutout = modes < ISOLATED_PROBABILITY, modes < ISOLATED_PROBABILITY + CUTOUT_PROBABILITY
        is_harsh = self.sample_uniform(count) < strength * torch.where(is_isolated, 0.7, 0.25)
        condensation = self.sample_condensation(is_harsh, strength)
        width = torch.where(is_isolated, self.widths[sources].mean(1), 1)

        bounds = interpolate_rows(self.warps[sources], torch.stack([plans["starts"], plans["ends"]], 2))
        starts, spans, source_lengths = bounds[..., 0], bounds[..., 1] - bounds[..., 0], self.lengths[sources]
        length_scales = plans["stretches"] * (condensation / width)[:, None]
        lengths = (spans.abs() * source_lengths * length_scales).clamp(min=1e-3)
        visible_lengths = lengths.sum(1) * torch.where(is_truncated, 0.3 + 0.55 * self.sample_uniform(count), 1)
        measured_lengths = visible_lengths * (0.025 * strength * self.sample_normal(count)).exp()
        median_lengths = self.median_lengths[sources[:, 0]] * condensation * ~is_isolated
        size_features = torch.stack([measured_lengths, median_lengths], 1)
        flags = is_truncated, is_harsh, is_cutout, is_isolated
        return Layout(kinds, size_features, width, starts, spans, lengths, visible_lengths, *flags)

    def _draw_batch(self, plans: dict[str, Tensor], layout: Layout, row_count: int, strength: float) -> Batch:
        kinds, size_features, width, starts, spans, lengths, total_lengths, is_truncated, *appearance_flags = layout
        sources, count = plans["sources"], len(kinds)
        junctions = F.pad(lengths.cumsum(1), (1, 0))
        is_flipped = self.sample_uniform(count) < 0.5
        distances = self._sample_row_distances(total_lengths, row_count, strength)
        offsets = (junctions[:, -1] - total_lengths) * (self.sample_uniform(count) < 0.5)
        is_inside = ~is_truncated[:, None] | ((distances > 0) & (distances < total_lengths[:, None]))
        distances, is_inside = (
            torch.where(is_flipped[:, None], x.flip(1), x) for x in (distances + offsets[:, None], is_inside)
        )

        # Each segment is extended to every row, and neighbours are cross-faded at their junction.
        fractions = starts[..., None] + (distances[:, None] - junctions[:, :-1, None]) * (spans / lengths)[..., None]
        fade_lengths = 0.015 + 0.09 * self.sample_uniform(count, 1, 1)
        fades = ((distances[:, None] - junctions[:, 1:-1, None]) / fade_lengths).sigmoid()
        weights = F.pad(fades, (0, 0, 1, 0), value=1) - F.pad(fades, (0, 0, 0, 1))
        strips = self._sample_sources(sources, fractions, weights, width, strength)
        intensity, mask = strips[:, 0], strips[:, 1] * is_inside[..., None]
        if strength:
            intensity, mask = self.augment_appearance(intensity, mask, total_lengths, *appearance_flags)
            intensity = intensity.clamp(*INTENSITY_RANGE)

        segments = F.avg_pool1d(weights, ROWS_PER_TOKEN).argmax(1)
        token_fractions = F.avg_pool1d(fractions, ROWS_PER_TOKEN).clamp(0, 1)
        positions = interpolate_rows(self.inverse_warps[sources], token_fractions).gather(1, segments[:, None])[:, 0]
        labels = self.labels[sources.gather(1, segments)]
        return Batch(
            plans=plans,
            strips=torch.stack([intensity, mask], 1).contiguous(memory_format=torch.channels_last),
            size_features=size_features,
            kinds=kinds,
            token_bins=self.bin_starts[labels] + self.bin_counts[labels] * positions.clamp(0, 0.9999),
            is_token_forward=(spans.gather(1, segments) > 0) != is_flipped[:, None],
            centromere_weights=(-4 * (positions - self.centromeres[labels]).abs() * self.bin_counts[labels]).softmax(1),
            is_upright=plans["is_reversed"] == is_flipped,
        )

    def _sample_row_distances(self, lengths: Tensor, row_count: int, strength: float) -> Tensor:
        """Return each row's distance from the first tip, with uneven condensation and misplaced tips."""
        steps = (0.07 * strength * self.sample_smooth(len(lengths), 5, row_count)).exp().cumsum(1)
        steps = (steps - steps[:, :1]) / (steps[:, -1:] - steps[:, :1])
        margins = TIP_MARGIN_WIDTHS + 0.06 * strength * self.sample_normal(len(lengths), 2)
        return steps * (lengths + margins.sum(1))[:, None] - margins[:, :1]

    def _sample_sources(
        self, sources: Tensor, fractions: Tensor, weights: Tensor, width: Tensor, strength: float
    ) -> Tensor:
        """Sample each of `sources` at `fractions` of its length, and sum them with `weights`."""
        (count, _, row_count), source_lengths = fractions.shape, self.lengths[sources][..., None]
        distances = fractions * source_lengths + TIP_MARGIN_WIDTHS
        y = distances / (source_lengths / 2 + TIP_MARGIN_WIDTHS) - 1
        log_scales = 0.08 * self.sample_normal(count, 1) + 0.04 * self.sample_smooth(count, 8, row_count)
        scales = width[:, None] * (strength * log_scales).exp() * self.sample_normal(count, 1).sign()
        x = torch.linspace(-1, 1, STRIP_WIDTH_PIXELS, device=self.device) * scales[..., None]
        x = x + 0.035 * strength * self.sample_smooth(count, 9, row_count)[..., None]
        grid = torch.stack(torch.broadcast_tensors(x[:, None], y[..., None]), 4).flatten(0, 1)
        parts = F.grid_sample(self.strips[sources.flatten()].float(), grid, padding_mode="border", align_corners=True)
        intensity, mask = ((parts.unflatten(0, sources.shape) * weights[:, :, None, :, None]).sum(1) / 255).unbind(1)
        low, high = INTENSITY_RANGE
        return torch.stack([low + (high - low) * intensity, ((mask - 0.5) * 1.5 + 0.5).clamp(0, 1)], 1)
