"""Random changes of focus, stain and outline in a batch of strips, which imitate other labs' preparations."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from structip_web.karyotype.vision.straightening import STRIP_WIDTH_PIXELS, TIP_MARGIN_WIDTHS

MAX_LOG_SHORTENING = 0.65


def interpolate_knots(knots: Tensor, sample_count: int) -> Tensor:
    """Resample the last dimension of `knots` linearly. On a GPU, F.interpolate would loop over the other dimensions."""
    identity = torch.eye(knots.shape[-1], device=knots.device)
    return knots @ F.interpolate(identity[None], sample_count, mode="linear", align_corners=True)[0]


@dataclass
class StripAugmenter:
    """Augments strips on `device`. Lengths are in median chromosome widths."""

    device: torch.device

    def sample_uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, device=self.device)

    def sample_normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, device=self.device)

    def sample_smooth(self, count: int, knot_count: int, row_count: int) -> Tensor:
        """Return `count` piecewise linear noise signals of `row_count` values."""
        return interpolate_knots(self.sample_normal(count, knot_count), row_count)

    def sample_condensation(self, is_harsh: Tensor, strength: float = 1.0) -> Tensor:
        """Return a factor for each strip's length. Where `is_harsh`, it may be nearly halved."""
        shortening = MAX_LOG_SHORTENING * is_harsh * self.sample_uniform(len(is_harsh)).pow(1.5)
        return (0.1 * strength * self.sample_normal(len(is_harsh)) - shortening).exp()

    def augment_appearance(
        self, image: Tensor, mask: Tensor, lengths: Tensor, is_harsh: Tensor, is_cutout: Tensor, is_isolated: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the changed `image` and `mask`.

        A strip that `is_cutout` loses its surroundings. One that `is_isolated` has no cell to normalize its intensity.
        """
        count, row_count, _ = image.shape
        strength = torch.where(is_harsh, 1.0, 0.25)[:, None, None]

        def sample(exponent: float = 1) -> Tensor:
            return self.sample_uniform(count, 1, 1) ** exponent

        def blur(array: Tensor, sigma: Tensor) -> Tensor:
            row_scale = row_count / (lengths + 2 * TIP_MARGIN_WIDTHS)[:, None, None]
            row_kernels = self._build_blur_kernels(row_count, sigma * row_scale)
            return row_kernels @ array @ self._build_blur_kernels(STRIP_WIDTH_PIXELS, sigma * STRIP_WIDTH_PIXELS / 2).mT

        columns = torch.linspace(-1, 1, STRIP_WIDTH_PIXELS, device=self.device)
        gap_profiles = (0.5 + 0.5 * self.sample_smooth(count, 4, row_count)).clamp(0, 1)[..., None]
        gaps = 0.6 * strength * sample(4) * gap_profiles
        image = image * (1 - gaps * (columns / 0.13).square().neg().exp())  # separated chromatids
        image = blur(image, 0.01 + 0.16 * strength * sample(2))
        noise = blur(self.sample_normal(*image.shape), 0.02 + 0.07 * sample())
        noise = noise / noise.std((1, 2), keepdim=True) * (image.clamp(0, 0.4) + 0.1)
        image = image + noise * 0.1 * strength * sample(2)
        sharpening = (sample() < 0.4) * 2.5 * strength * sample()
        details = image - blur(image, 0.06 + 0.15 * sample())
        image = image + sharpening * details
        gamma = (0.35 * strength * self.sample_normal(count, 1, 1)).clamp(-0.7, 0.7).exp()
        image = 0.6 * (image.clamp(min=1e-3) / 0.6) ** gamma + image.clamp(max=0)
        image = torch.minimum(image, 0.75 + 3 * sample() / strength)  # saturated dark bands
        soft_mask = blur(mask, 0.03 + 0.06 * sample())
        threshold = 0.5 + 0.15 * self.sample_normal(count, 1, 1).clamp(-2, 2)
        mask = ((soft_mask - threshold) * (2 + 4 * sample()) + 0.5).clamp(0, 1)
        image = torch.where(
            is_cutout[:, None, None], (image * (soft_mask * (1.3 + 4 * sample())).clamp(max=1)).clamp(min=0), image
        )
        axis_mask = mask * (columns.abs() < 0.1)
        axis_intensity = (image * axis_mask).sum((1, 2)) / (axis_mask.sum((1, 2)) + 1e-3)
        gain = torch.where(is_isolated, 0.6 / axis_intensity.clamp(min=0.2), 1)[:, None]
        gain = gain * (0.08 * self.sample_normal(count, 1) + 0.04 * self.sample_smooth(count, 5, row_count)).exp()
        return image * gain[..., None], mask

    def _build_blur_kernels(self, size: int, sigmas: Tensor) -> Tensor:
        offsets = torch.arange(size, device=self.device)
        return (-0.5 * (offsets[:, None] - offsets) ** 2 / sigmas**2).softmax(2)
