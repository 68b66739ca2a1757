"""The normal genome as the band mapper sees it: the 550-band ideograms end to end, in bins of about 7 Mb.

The network's outputs and stored evidence are indexed by these bins, so they must not change.
"""

import numpy as np

from structip_web.karyotype.classes import CLASSES
from structip_web.karyotype.iscn.bands import Band, get_band_position, load_bands

BAND_LEVEL = 550
BIN_LENGTH = 400  # in the ideograms' unit
_IDEOGRAMS = load_bands(BAND_LEVEL)
_LENGTHS = np.array([_IDEOGRAMS[label][-1].end for label in CLASSES])
_DARKNESS_BY_STAIN = {"acen": 70, "gvar": 60, "stalk": 0}

BIN_COUNTS = np.round(_LENGTHS / BIN_LENGTH).astype(int)
BIN_STARTS = BIN_COUNTS.cumsum() - BIN_COUNTS
BIN_TOTAL = int(BIN_COUNTS.sum())
BIN_CLASSES = np.arange(len(CLASSES)).repeat(BIN_COUNTS)
CENTROMERE_FRACTIONS = np.array([get_band_position(label, "cen", BAND_LEVEL) for label in CLASSES]) / _LENGTHS
ACROCENTRIC_INDICES = np.array([CLASSES.index(label) for label in ("13", "14", "15", "21", "22")])


def get_bin_slice(class_index: int) -> slice:
    return slice(BIN_STARTS[class_index], BIN_STARTS[class_index] + BIN_COUNTS[class_index])


def sum_by_class(probabilities: np.ndarray) -> np.ndarray:
    """Sum the last axis of `probabilities`, which is indexed by genome bin, within each class."""
    return np.add.reduceat(probabilities, BIN_STARTS, axis=-1)


def is_in_q_arm(bin_index: int) -> bool:
    class_index = BIN_CLASSES.item(bin_index)
    fraction = (bin_index + 0.5 - BIN_STARTS.item(class_index)) / BIN_COUNTS.item(class_index)
    return bool(fraction > CENTROMERE_FRACTIONS.item(class_index))


def locate_band(label: str, name: str) -> tuple[float, float]:
    """Return the start and end of a band, as fractions of its chromosome."""
    band, length = next(band for band in _IDEOGRAMS[label] if band.name == name), _IDEOGRAMS[label][-1].end
    return band.start / length, band.end / length


def locate_breakpoint(label: str, band: str) -> float:
    """Return the position of an ISCN breakpoint, in bins from the p tip."""
    class_index = CLASSES.index(label)
    return float(get_band_position(label, band, BAND_LEVEL) / _LENGTHS[class_index] * BIN_COUNTS[class_index])


def get_band(label: str, fraction: float) -> Band:
    """Return the band at `fraction` of the length of class `label`, from the p tip."""
    bands = _IDEOGRAMS[label]
    return next((band for band in bands if band.end > fraction * bands[-1].end), bands[-1])


def sample_ideogram(label: str, fractions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the darkness (0 to 100) of class `label` at each of `fractions`, and whether it is euchromatin."""
    stains = [get_band(label, fraction).stain for fraction in fractions.tolist()]
    darkness = [_DARKNESS_BY_STAIN[stain] if isinstance(stain, str) else stain for stain in stains]
    return np.array(darkness), np.array([isinstance(stain, int) for stain in stains])


def count_euchromatic_bins(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Return the bins of euchromatin between the genome positions `starts` and `ends`, in either order."""
    totals = np.interp([starts, ends], np.arange(BIN_TOTAL + 1), _CUMULATIVE_EUCHROMATIN)
    return np.abs(totals[1] - totals[0])


def _accumulate_euchromatin() -> np.ndarray:
    samples = [
        sample_ideogram(label, (np.arange(4 * count) + 0.5) / (4 * count))[1]
        for label, count in zip(CLASSES, BIN_COUNTS, strict=True)
    ]
    bin_fractions = np.concatenate(samples).reshape(-1, 4).mean(1)
    return np.append(0, bin_fractions.cumsum())


_CUMULATIVE_EUCHROMATIN = _accumulate_euchromatin()
