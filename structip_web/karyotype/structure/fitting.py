"""Finds the chromosomes of a cell that fit the products of a rearrangement that is already named."""

from itertools import pairwise

import numpy as np

from structip_web.karyotype.classes import CLASSES
from structip_web.karyotype.rearrangements import Product
from structip_web.karyotype.structure.genome import BIN_COUNTS, get_bin_slice, locate_breakpoint
from structip_web.karyotype.structure.kinds import Kind
from structip_web.karyotype.structure.observations import CellObservations, Observation
from structip_web.karyotype.structure.priors import CONFIRMED_ODDS, FUSION_KINDS

BREAKPOINT_TOLERANCE_BINS = 2.5
_KIND_BY_OPERATION = {
    "del": Kind.DELETION,
    "dup": Kind.DUPLICATION,
    "inv": Kind.INVERSION,
    "ins": Kind.INVERSION,  # within one chromosome, which the band mapper reads as its nearest kind
    "i": Kind.ISOCHROMOSOME,
    "dic": Kind.DICENTRIC,
    "idic": Kind.DICENTRIC,
}


def match_products(products: tuple[Product, ...], cell: CellObservations) -> tuple[tuple[int, ...], float]:
    """Return the index of the best chromosome for each of `products`, and the probability that they are those.

    It assumes that the rearrangement is confirmed elsewhere. If the cell has no chromosome for one of `products`,
    return no indices and 0.
    """
    indices: list[int] = []
    odds = CONFIRMED_ODDS
    for product in products:
        ratios = {
            observation.index: _compute_ratio(product, observation)
            for label in product.replaced_labels
            for observation in cell.get(CLASSES.index(label), ())
            if observation.index not in indices
        }
        if not ratios:
            return (), 0.0
        indices.append(max(ratios, key=ratios.__getitem__))
        odds *= sum(ratios.values()) / 2
    return tuple(indices), odds / (1 + odds)


def _compute_ratio(product: Product, observation: Observation) -> float:
    kind, host = _infer_kind(product), CLASSES.index(product.label)
    first, second = observation.breakpoints[kind, :2]
    ratio = float(observation.ratios[kind])
    if kind in (*FUSION_KINDS, Kind.ISOCHROMOSOME):
        low, *_, high = sorted(2 * list(map(CLASSES.index, product.replaced_labels)))
        return ratio * len(CLASSES) * float(first[get_bin_slice(low)].sum() * second[get_bin_slice(high)].sum())
    donors = {segment.label for segment in product.segments} & set(CLASSES) - {product.label}
    if donors:
        ratio *= len(CLASSES) * sum(float(second[get_bin_slice(CLASSES.index(donor))].sum()) for donor in donors)
    bands = [segment.end_band for segment, _ in pairwise(product.segments) if segment.label == product.label]
    bands += [segment.start_band for _, segment in pairwise(product.segments) if segment.label == product.label]
    bands = bands or [product.segments[0].start_band, product.segments[0].end_band]  # a terminal deletion
    distances = np.arange(BIN_COUNTS[host])[:, None] + 0.5 - [locate_breakpoint(product.label, band) for band in bands]
    is_near = np.abs(distances).min(1) < BREAKPOINT_TOLERANCE_BINS
    return ratio * float(first[get_bin_slice(host)][is_near].sum() / is_near.mean())


def _infer_kind(product: Product) -> Kind:
    if (kind := _KIND_BY_OPERATION.get(product.name.partition("(")[0])) is not None:
        return kind
    if len(product.replaced_labels) > 1:
        return Kind.WHOLE_ARM
    labels = [segment.label for segment in product.segments]
    if set(labels) == {product.label}:
        return Kind.DELETION
    return Kind.INSERTION if labels[0] == labels[-1] == product.label else Kind.TRANSLOCATION
