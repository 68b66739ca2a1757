"""Edge orientation fields, which two modalities share regardless of the sign of their contrast."""

import cv2
import numpy as np
from scipy import fft

from structip_web.matching.images.pyramid import View

HARMONICS = np.array([1, 2])  # phase rotations of each of the two fields per rotation of the image


def compute_edge_fields(view: View) -> np.ndarray:
    """Return two complex images: the contrast-normalised gradient, and the same with doubled angle (no sign)."""
    smoothed = cv2.GaussianBlur(view.grey, (0, 0), 0.8)
    mask = cv2.erode(view.mask, np.ones((7, 7), np.uint8)).astype(np.float32)
    dx, dy = (cv2.Sobel(smoothed, cv2.CV_32F, *order) * mask for order in ((1, 0), (0, 1)))
    coverage = cv2.blur(mask, (21, 21)) + 1e-6
    # Removes uneven illumination.
    dx, dy = (gradient - mask * cv2.blur(gradient, (21, 21)) / coverage for gradient in (dx, dy))
    energy = dx * dx + dy * dy
    gain = compute_contrast_gain(energy, mask, 15)
    fields = np.empty((2, *energy.shape), np.complex64)
    fields[0].real, fields[0].imag = dx * gain, dy * gain
    fields[1] = fields[0] * fields[0] * (1 / (np.sqrt(energy) * gain + 1e-6))
    return fields


def compute_contrast_gain(energy: np.ndarray, mask: np.ndarray, window_size: int) -> np.ndarray:
    """Return the per-pixel gain that normalises local contrast to 1 without amplifying the noise in flat regions."""
    local_energy = cv2.blur(cv2.blur(energy, (window_size, window_size)), (window_size, window_size)).clip(min=0)
    typical_energy = float(np.sqrt(local_energy).sum() / max(mask.sum(), 1)) ** 2
    return 1 / np.sqrt(local_energy + np.float32(typical_energy + 1e-8))


def compute_spectra(fields: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Return the Fourier transforms of `fields` over the last two axes, zero-padded to `shape`."""
    return fft.fft2(fields, shape)


def correlate_fields(
    fixed: np.ndarray, moving: np.ndarray, shift_count: int | None = None, *, has_shared_sign: bool = False
) -> np.ndarray:
    """Cross-correlate edge fields, given as spectra of shape (2, n, rows, columns), at each shift of `moving`.

    The signed gradient is more selective than the unsigned one, but the contrast may be inverted. With
    `has_shared_sign`, one sign is chosen for all n entries. Otherwise each entry accepts either sign. With
    `shift_count`, only that many shifts per axis are returned.
    """
    rows = fft.ifft(fixed * moving.conj(), axis=-2, overwrite_x=True)[..., :shift_count, :]
    signed, unsigned = fft.ifft(rows, overwrite_x=True)[..., :shift_count].real
    if not has_shared_sign:
        return (np.abs(signed) + unsigned) / 2
    return max((unsigned + signed) / 2, (unsigned - signed) / 2, key=lambda scores: scores.max(axis=(1, 2)).sum())
