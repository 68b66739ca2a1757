"""Writes an event in ISCN, with its most probable bands."""

from collections import defaultdict
from collections.abc import Collection
from functools import cache

import numpy as np

from structip_web.karyotype.classes import AUTOSOMES, CLASSES, SEX_CHROMOSOMES
from structip_web.karyotype.structure.events import ONE_ARM_KINDS, Event
from structip_web.karyotype.structure.genome import ACROCENTRIC_INDICES, BIN_COUNTS, get_band, get_bin_slice
from structip_web.karyotype.structure.kinds import Kind

SAMPLES_PER_BIN = 4
_WRITTEN_ORDER = (*SEX_CHROMOSOMES, *AUTOSOMES)
_OPERATION_NAMES = {Kind.DELETION: "del", Kind.DUPLICATION: "dup", Kind.INVERSION: "inv"}


def format_event(event: Event, is_donor_known: bool = True) -> str:
    """Return the ISCN of `event`. Unless `is_donor_known`, the origin of a foreign segment is left open."""
    kind, first_class, second_class, is_balanced = event.key
    first_label, second_label = CLASSES[first_class], CLASSES[second_class]
    first_weights, second_weights = event.posterior.sum(1), event.posterior.sum(0)
    choose = _choose_arm if kind in (Kind.WHOLE_ARM, Kind.ISOCHROMOSOME) else _choose_band
    first_band, second_band = choose(first_class, first_weights), choose(second_class, second_weights)
    is_in_order = _WRITTEN_ORDER.index(first_label) <= _WRITTEN_ORDER.index(second_label)
    step = 1 if is_in_order else -1
    operands = "({};{})({};{})".format(*(first_label, second_label)[::step], *(first_band, second_band)[::step])
    match kind:
        case Kind.TRANSLOCATION if is_balanced:
            return f"t{operands}"
        case Kind.TRANSLOCATION:
            return f"der({first_label})t{operands}" if is_donor_known else f"add({first_label})({first_band})"
        case Kind.WHOLE_ARM:
            return f"der{operands}"
        case Kind.ISOCHROMOSOME:
            return f"i({first_label})({first_band})"
        case Kind.DICENTRIC:
            return f"idic({first_label})({first_band})" if first_class == second_class else f"dic{operands}"
        case Kind.INSERTION if not is_donor_known:
            return f"der({first_label})ins({first_label};?)({first_band};?)"
        case Kind.INSERTION:
            span = _choose_span(second_class, second_weights, _compute_end_weights(event), in_one_arm=True)
            insertion = f"ins({first_label};{second_label})({first_band};{span})"
            return insertion if is_balanced else f"der({first_label}){insertion}"
        case Kind.DELETION if second_weights[-1] > 0.5 and first_band[0] == "q":
            return f"del({first_label})({first_band})"
        case Kind.DELETION if first_weights[0] > 0.5 and second_band[0] == "p":
            return f"del({first_label})({second_band})"
    span = _choose_span(first_class, first_weights, second_weights, in_one_arm=kind in ONE_ARM_KINDS)
    return f"{_OPERATION_NAMES[kind]}({first_label})({span})"


def _compute_end_weights(event: Event) -> np.ndarray:
    """Return the weight of each bin of an insertion's donor as the end of the segment, summed over the cells."""
    bins, weights = get_bin_slice(event.key.second_class), []
    for recipient, *donors in filter(None, event.products):
        ends = recipient.breakpoints[Kind.INSERTION, 2, bins]
        weights.append(ends * donors[0].breakpoints[Kind.DELETION, 1, bins] if donors else ends)
    return np.sum(weights, 0)


def _choose_arm(class_index: int, weights: np.ndarray) -> str:
    return "q10" if class_index in ACROCENTRIC_INDICES or weights[1] >= weights[0] else "p10"


def _choose_span(class_index: int, start_weights: np.ndarray, end_weights: np.ndarray, in_one_arm: bool) -> str:
    """Return two bands in order from pter. Only a span `in_one_arm` may lie within one band."""
    bands = list(dict.fromkeys(_get_sample_bands(class_index)))
    start = _choose_band(class_index, start_weights, bands if in_one_arm else bands[:-1])
    later_bands = bands[bands.index(start) :]
    end_bands = [band for band in later_bands if band[0] == start[0]] if in_one_arm else later_bands[1:]
    return start + _choose_band(class_index, end_weights, end_bands)


def _choose_band(class_index: int, weights: np.ndarray, allowed_bands: Collection[str] = ()) -> str:
    """Return the band, of `allowed_bands` if any are given, that has the most of `weights`, which are by bin."""
    totals: defaultdict[str, float] = defaultdict(float)
    for band, weight in zip(_get_sample_bands(class_index), weights.repeat(SAMPLES_PER_BIN).tolist(), strict=True):
        totals[band] += weight
    return max(allowed_bands or totals, key=totals.__getitem__)


@cache
def _get_sample_bands(class_index: int) -> list[str]:
    """Return the band at evenly spaced positions. Sub-bands are finer than the model resolves, but for band 11."""
    count = SAMPLES_PER_BIN * int(BIN_COUNTS[class_index])
    names = [get_band(CLASSES[class_index], (index + 0.5) / count).name for index in range(count)]
    return [name[:5] if name[1:4] == "11." else name[:3] for name in names]
