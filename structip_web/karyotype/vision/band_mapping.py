"""Runs the band mapper, which reads each shape as segments of the normal genome."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax, softmax

from structip_web.karyotype.classes import AUTOSOMES
from structip_web.karyotype.geometry.shapes import Shape
from structip_web.karyotype.structure.genome import BIN_CLASSES, is_in_q_arm
from structip_web.karyotype.structure.kinds import Kind
from structip_web.karyotype.vision.networks import Network
from structip_web.karyotype.vision.straightening import (
    STRIP_FLIPS,
    TIP_MARGIN_WIDTHS,
    CellStatistics,
    straighten_shapes,
)

# A shape is read again, enlarged and mirrored, if it is alone or an abnormal kind leads all others by this many nats.
MIN_SUSPICIOUS_LOG_RATIO = -1.0
# A strip's height follows its length, so that a band has about the same size in a derivative as in its source.
ROW_COUNTS = np.array([56, 72, 96, 128])
ENLARGED_ROW_COUNTS = {56: 64, 72: 84, 96: 112, 128: 148}
ROWS_PER_MEDIAN_LENGTH = 66
DEFAULT_MEDIAN_LENGTH_WIDTHS = 4.0  # for a chromosome with no cell around it


@dataclass(frozen=True)
class BandMap:
    kind_scores: np.ndarray  # the log-likelihood of each Kind
    class_scores: np.ndarray  # log-probabilities, given that it is normal
    breakpoints: np.ndarray  # probabilities, by kind, breakpoint and genome bin
    is_upright: bool  # its axis runs from the p tip to the q tip
    centromere_fraction: float  # of its length, from the start of its axis


def select_row_counts(lengths: np.ndarray) -> np.ndarray:
    """Return one of ROW_COUNTS for each (length, median length of the cell or 0) in `lengths`, in chromosome widths."""
    median_lengths = np.where(lengths[:, 1] > 0, lengths[:, 1], DEFAULT_MEDIAN_LENGTH_WIDTHS)
    exact_counts = ROWS_PER_MEDIAN_LENGTH * (lengths[:, 0] + 2 * TIP_MARGIN_WIDTHS) / median_lengths
    return ROW_COUNTS[np.digitize(exact_counts, np.sqrt(ROW_COUNTS[:-1] * ROW_COUNTS[1:]))]


def map_shapes(
    mapper: Network, normalized_image: np.ndarray, shapes: Sequence[Shape], statistics: CellStatistics
) -> list[BandMap]:
    """Return a map for each of `shapes`."""
    lengths = np.array([(shape.length, statistics.length * statistics.is_reliable) for shape in shapes], np.float32)
    lengths = lengths.reshape(-1, 2) / np.float32(statistics.width)
    row_counts = select_row_counts(lengths)
    band_maps: dict[int, BandMap] = {}
    for row_count in np.unique(row_counts).tolist():
        indices = np.flatnonzero(row_counts == row_count).tolist()
        group = [shapes[index] for index in indices]
        strips = straighten_shapes(normalized_image, group, statistics, row_count)
        outputs = _run_views(mapper, strips, lengths[indices], STRIP_FLIPS[:1])
        log_ratios = outputs[0][:, : Kind.NORMAL].max(1) - outputs[0][:, Kind.NORMAL :].max(1)
        if len(rows := np.flatnonzero((log_ratios > MIN_SUSPICIOUS_LOG_RATIO) | (len(shapes) == 1))):
            suspects = [group[row] for row in rows]
            strips = straighten_shapes(normalized_image, suspects, statistics, ENLARGED_ROW_COUNTS[row_count])
            *view_sums, _ = _run_views(mapper, strips, lengths[indices][rows], STRIP_FLIPS)  # its tokens differ
            for output, view_sum in zip(outputs, view_sums, strict=False):
                output[rows] = (output[rows] + view_sum) / (1 + len(STRIP_FLIPS))
        band_maps.update(zip(indices, _build_band_maps(outputs, lengths[indices]), strict=True))
    return [band_maps[index] for index in range(len(shapes))]


def _build_band_maps(outputs: Sequence[np.ndarray], lengths: np.ndarray) -> list[BandMap]:
    kinds, classes, upright, breakpoints, centromeres = outputs
    strip_fractions = (centromeres.argmax(1) + 0.5) / centromeres.shape[1]
    fractions = strip_fractions + (2 * strip_fractions - 1) * TIP_MARGIN_WIDTHS / lengths[:, 0]
    is_fusion = kinds[:, : Kind.NORMAL].argmax(1) == Kind.WHOLE_ARM
    for row in np.flatnonzero(is_fusion).tolist():
        if is_second_arm_drawn_on_top(*breakpoints[row, Kind.WHOLE_ARM, :2].argmax(1).tolist()):
            upright[row] *= -1
    columns = kinds.astype(float), log_softmax(classes, 1), softmax(breakpoints, 3), upright > 0, fractions.clip(0, 1)
    return [BandMap(*values) for values in zip(*columns, strict=True)]


def is_second_arm_drawn_on_top(first_bin: int, second_bin: int) -> bool:
    """Return whether a whole-arm fusion is drawn the other way up from the network's, which has `first_bin` on top.

    The chromosome that ISCN writes first keeps its orientation, and a sex chromosome is written first.
    """
    is_sex_chromosome_second = BIN_CLASSES[first_bin] < len(AUTOSOMES) <= BIN_CLASSES[second_bin]
    return not is_in_q_arm(second_bin) if is_sex_chromosome_second else is_in_q_arm(first_bin)


def _run_views(
    mapper: Network, strips: np.ndarray, lengths: np.ndarray, flips: Sequence[tuple[tuple[int, ...], list[int]]]
) -> list[np.ndarray]:
    """Return the logits of kind, class, polarity, breakpoints and centromere, summed over `flips` of STRIP_FLIPS."""
    views = np.concatenate([np.flip(strips, dimensions) for dimensions, _ in flips])
    kinds, classes, upright, breakpoints, tokens = mapper(views, np.tile(lengths, (len(flips), 1)))
    is_inverted = np.repeat([-2 in dimensions for dimensions, _ in flips], len(strips))
    centromeres = np.where(is_inverted[:, None], tokens[:, ::-1, 0], tokens[..., 0])
    outputs = kinds, classes, np.where(is_inverted, -upright, upright), breakpoints, centromeres
    return [output.reshape(len(flips), len(strips), *output.shape[1:]).sum(0) for output in outputs]
