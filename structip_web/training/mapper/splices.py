"""Random plans for synthetic chromosomes, each spliced from the normal chromosomes of one cell.

Normal chromosomes are spliced too, across homologues, so that a junction alone is no evidence. Positions are
fractions of the ideogram, from the p tip.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from structip_web.karyotype.classes import CLASSES
from structip_web.karyotype.structure.genome import (
    ACROCENTRIC_INDICES,
    BIN_COUNTS,
    BIN_STARTS,
    CENTROMERE_FRACTIONS,
    count_euchromatic_bins,
    locate_band,
)
from structip_web.karyotype.structure.kinds import BREAKPOINT_COUNT, Kind
from structip_web.training.mapper.examples import Role

SEGMENT_COUNT = 4
ALL_CLASSES = np.arange(len(CLASSES))
TIP_LENGTH_WIDTHS = 0.3  # the rounded end, which a broken end also gets
MIN_CHANGE_BINS = 1.1
PLAN_DTYPE = np.dtype(
    [
        ("kind", "i8"),
        ("sources", "i8", SEGMENT_COUNT),  # rows of the examples
        ("starts", "f4", SEGMENT_COUNT),
        ("ends", "f4", SEGMENT_COUNT),
        ("stretches", "f4", SEGMENT_COUNT),
        ("breakpoints", "f4", BREAKPOINT_COUNT),  # in genome bins; NaN if unused
        ("is_reversed", "?"),  # the segments run from the q tip to the p tip
    ]
)
HETEROCHROMATIC_BANDS = {"1": "q12", "9": "q12", "16": "q11.2", "Y": "q12"}

type Value = np.ndarray | float
type Segment = tuple[np.ndarray, Value, Value]  # sources, starts and ends


def _choose(condition: np.ndarray, if_true: ArrayLike, if_false: ArrayLike) -> np.ndarray:
    """Call np.where through one signature, since mypy takes minutes over nested NumPy overloads."""
    return np.where(condition, if_true, if_false)


class Splicer:
    """Samples plans from the sources among `rows`. Each `plan_` method returns at most `count` plans."""

    def __init__(self, rows: np.ndarray, cell_indices: np.ndarray, weights: np.ndarray, seed: int) -> None:
        self.rng, self.cell_indices, self.weights = np.random.default_rng(seed), cell_indices, weights
        self.labels, self.roles = rows["label"].astype(int), rows["role"]
        self.tip_fractions = np.minimum(TIP_LENGTH_WIDTHS / rows["length"].astype(float), 0.12)
        self.bin_counts, self.bin_starts = BIN_COUNTS[self.labels], BIN_STARTS[self.labels]
        self.centromeres = CENTROMERE_FRACTIONS[self.labels]
        self.is_acrocentric = np.isin(self.labels, ACROCENTRIC_INDICES)
        # The first and the last source of each class in each cell, or -1.
        self.class_table = np.full((cell_indices.max() + 1, len(CLASSES), 2), -1)
        sources = np.flatnonzero(self.roles == Role.SOURCE)
        for column, ordered in enumerate((sources[::-1], sources)):
            self.class_table[cell_indices[ordered], self.labels[ordered], column] = ordered

    def sample_plans(self, plan: Callable[[int], np.ndarray], count: int) -> np.ndarray:
        """Return `count` plans from `plan`, repeating some to replace invalid ones, or none if no source suits."""
        plans = plan(count + 20)
        return np.resize(plans, count if len(plans) else 0)

    def plan_normal(self, count: int) -> np.ndarray:
        a = self._sample_rows(count)
        x, y = np.sort(self._sample_uniform(0.03, 0.97, (2, count)), 0)
        segments: list[Segment] = [
            (a, 0, x),
            (self._get_homologues(a, 0.75), x, y),
            (self._get_homologues(a, 0.4), y, 1),
        ]
        return self._build_plans(Kind.NORMAL, segments)

    def plan_heterochromatin_variant(self, count: int) -> np.ndarray:
        """Plan 1qh, 9qh, 16qh and Yqh of other lengths, and inv(9)(p12q13)."""
        bounds = np.zeros((len(CLASSES), 2))
        for label, band in HETEROCHROMATIC_BANDS.items():
            bounds[CLASSES.index(label)] = locate_band(label, band)
        a = self._sample_rows(count, bounds[self.labels, 1] > 0)
        labels, limits = self.labels[a], 1 - self.tip_fractions[a]
        band_bounds = bounds[labels].T
        x, y = np.minimum(band_bounds, limits)
        is_inverted = (labels == CLASSES.index("9")) & (self._sample_uniform(0, 1, len(a)) < 0.6)
        x = _choose(
            is_inverted, self._sample_uniform(locate_band("9", "p12")[0], locate_band("9", "p11")[1], len(a)), x
        )
        y = _choose(is_inverted, y + self._sample_uniform(-0.04, 0.03, len(a)), y)
        middle = (self._get_homologues(a), _choose(is_inverted, y, x), _choose(is_inverted, x, y))
        log_stretch = self.rng.standard_normal(len(a)) * _choose(is_inverted, 0.15, 0.45)
        stretch = np.exp(log_stretch.clip(-1, 0.8))
        return self._build_plans(Kind.NORMAL, [(a, 0, x), middle, (a, y, 1)], middle_stretch=stretch)

    def plan_satellite_variant(self, count: int) -> np.ndarray:
        a = self._sample_rows(count, self.is_acrocentric)
        b = self._sample_partners(a, ACROCENTRIC_INDICES)
        tip = self.tip_fractions[b]
        segments: list[Segment] = [(b, 0, tip), (b, tip, self.centromeres[b]), (a, self.centromeres[a], 1)]
        return self._build_plans(Kind.NORMAL, segments, middle_stretch=self.rng.lognormal(0, 0.4, len(a)))

    def plan_translocation(self, count: int) -> np.ndarray:
        a = self._sample_rows(count)
        b = self._sample_partners(a)
        (x, tip_a), (y, tip_b) = self._sample_breakpoints(a), self._sample_breakpoints(b)
        change = np.maximum(self._measure_change(a, x, tip_a), self._measure_change(b, y, tip_b))
        middle = (1 - tip_a + x) / 2
        return self._build_plans(
            Kind.TRANSLOCATION,
            [(a, 1 - tip_a, middle), (a, middle, x), (b, y, tip_b)],
            [(a, x), (b, y)],
            is_valid=(change > 1.3 * MIN_CHANGE_BINS) & (self.labels[a] != self.labels[b]),
            is_reversed=tip_a == 0,
        )

    def plan_deletion(self, count: int) -> np.ndarray:
        a = self._sample_rows(count)
        x, y, is_valid = self._sample_spans(a, terminal_probability=0.45)
        b = self._get_homologues(a, 0.3)
        segments: list[Segment] = [(a, 0, x), (b, y, (y + 1) / 2), (b, (y + 1) / 2, 1)]
        # A terminal deletion keeps a rounded tip, but its breakpoint is the end of the chromosome.
        start, end = _choose(x <= self.tip_fractions[a], 0, x), _choose(y >= 1 - self.tip_fractions[a], 1, y)
        return self._build_plans(Kind.DELETION, segments, [(a, start), (a, end)], is_valid)

    def plan_duplication(self, count: int) -> np.ndarray:
        a = self._sample_rows(count)
        x, y, is_valid = self._sample_spans(a, terminal_probability=0.15)
        b, is_inverted = self._get_homologues(a), self._sample_uniform(0, 1, count) < 0.3
        segments: list[Segment] = [(a, 0, y), (b, _choose(is_inverted, y, x), _choose(is_inverted, x, y)), (a, y, 1)]
        return self._build_plans(Kind.DUPLICATION, segments, [(a, x), (a, y)], is_valid & (a != b))

    def plan_inversion(self, count: int) -> np.ndarray:
        a = self._sample_rows(count)
        tip = self.tip_fractions[a]
        x, y = np.sort(self._sample_uniform(tip, 1 - tip, (2, count)), 0)
        is_variant = (x > locate_band("9", "p13")[0]) & (y < locate_band("9", "q21.1")[1])
        is_valid = (self._measure_change(a, x, y) > 2.5) & ~(is_variant & (self.labels[a] == CLASSES.index("9")))
        segments: list[Segment] = [(a, 0, x), (self._get_homologues(a, 0.3), y, x), (a, y, 1)]
        return self._build_plans(Kind.INVERSION, segments, [(a, x), (a, y)], is_valid)

    def plan_insertion(self, count: int) -> np.ndarray:
        a = self._sample_rows(count)
        b = self._sample_partners(a)
        x, (y, z, _) = self._sample_breakpoints(a)[0], self._sample_spans(b, terminal_probability=0.1)
        is_inverted = self._sample_uniform(0, 1, count) < 0.5
        segments: list[Segment] = [(a, 0, x), (b, _choose(is_inverted, z, y), _choose(is_inverted, y, z)), (a, x, 1)]
        is_valid = (self._measure_change(b, y, z) > 1.5) & (self.labels[a] != self.labels[b])
        return self._build_plans(Kind.INSERTION, segments, [(a, x), (b, y), (b, z)], is_valid)

    def plan_robertsonian(self, count: int) -> np.ndarray:
        a = self._sample_rows(count, self.is_acrocentric)
        return self._join_arms(a, self._sample_partners(a, ACROCENTRIC_INDICES), Kind.WHOLE_ARM)

    def plan_whole_arm(self, count: int) -> np.ndarray:
        a = self._sample_rows(count)
        return self._join_arms(a, self._sample_partners(a), Kind.WHOLE_ARM)

    def plan_isochromosome(self, count: int) -> np.ndarray:
        a = self._sample_rows(count)
        return self._join_arms(a, self._get_homologues(a), Kind.ISOCHROMOSOME)

    def plan_dicentric(self, count: int) -> np.ndarray:
        a = self._sample_rows(count)
        is_isodicentric = self._sample_uniform(0, 1, count) < 0.3
        a, b = self._sort_by_class(a, _choose(is_isodicentric, self._get_homologues(a), self._sample_partners(a)))
        x, tip_a = self._sample_breakpoints(a)
        y, tip_b = _choose(is_isodicentric, (x, tip_a), self._sample_breakpoints(b))
        middle = (1 - tip_a + x) / 2
        is_robertsonian = self.is_acrocentric[a] & self.is_acrocentric[b] & (tip_a + tip_b == 0)
        return self._build_plans(
            Kind.DICENTRIC,
            [(a, 1 - tip_a, middle), (a, middle, x), (b, y, 1 - tip_b)],
            [(a, x), (b, y)],
            is_valid=~is_robertsonian & (is_isodicentric == (self.labels[a] == self.labels[b])),
            is_reversed=tip_a == 0,
        )

    def plan_fragment(self, count: int) -> np.ndarray:
        a = self._sample_rows(count)
        x, y, _ = self._sample_spans(a, terminal_probability=0.5)
        return self._add_tips(Kind.FRAGMENT, a, x, y)

    def plan_marker(self, count: int) -> np.ndarray:
        a = self._sample_rows(count)
        tip, centromere = self.tip_fractions[a], self.centromeres[a]
        lengths = self._sample_uniform(0, 2.5, (2, count)) / self.bin_counts[a]
        p_length, q_length = lengths.clip(max=0.2)
        return self._add_tips(Kind.MARKER, a, np.maximum(centromere - p_length, tip), centromere + q_length)

    def plan_satellite_association(self, count: int) -> np.ndarray:
        """Plan two whole acrocentrics whose short arms touch, which is not a fusion."""
        a = self._sample_rows(count, self.is_acrocentric)
        b = self._sample_partners(a, ACROCENTRIC_INDICES)
        x, y = self._sample_uniform(-0.5, 0.6, (2, len(a))) * self.tip_fractions[[a, b]]
        return self._build_plans(Kind.ARTEFACT, [(a, 1, 0.5), (a, 0.5, x), (b, y, 1)])

    def plan_unspliced(self, role: Role, count: int) -> np.ndarray:
        rows = self._sample_rows(count, role=role)
        kind = {Role.ARTEFACT: Kind.ARTEFACT, Role.DEBRIS: Kind.ARTEFACT, Role.RING: Kind.RING}.get(role, Kind.NORMAL)
        return self._build_plans(kind, [(rows, 0, 0.3), (rows, 0.3, 0.7), (rows, 0.7, 1)], splice_probability=0)

    def _sample_uniform(self, low: Value, high: Value, shape: int | tuple[int, ...]) -> np.ndarray:
        return self.rng.uniform(low, high, shape)

    def _sample_rows(self, count: int, is_allowed: np.ndarray | bool = True, role: Role = Role.SOURCE) -> np.ndarray:
        weights = self.weights * is_allowed * (self.roles == role)
        return self.rng.choice(len(weights), count, p=weights / weights.sum()) if weights.any() else np.zeros(0, int)

    def _sample_partners(self, rows: np.ndarray, classes: np.ndarray = ALL_CLASSES) -> np.ndarray:
        """Return a source of one of `classes` from the cell of each of `rows`, or -1 if that class is missing."""
        labels, columns = self.rng.choice(classes, len(rows)), self.rng.integers(2, size=len(rows))
        return self.class_table[self.cell_indices[rows], labels, columns]

    def _get_homologues(self, rows: np.ndarray, probability: float = 1.0) -> np.ndarray:
        """Replace each of `rows` by its homologue with `probability`, if it has one."""
        cell_indices, labels = self.cell_indices[rows], self.labels[rows]
        first, last = self.class_table[cell_indices, labels].T
        is_replaced = (self._sample_uniform(0, 1, len(rows)) < probability) & (rows >= 0)
        return _choose(is_replaced, _choose(first == rows, last, first), rows)

    def _sort_by_class(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return _choose(self.labels[a] <= self.labels[b], (a, b), (b, a))

    def _sample_breakpoints(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a breakpoint for each of `rows`, and the tip (0 or 1) of its arm."""
        is_q = self._sample_uniform(0, 1, len(rows)) > self.centromeres[rows]
        arm_length = abs(is_q - self.centromeres[rows]) - 0.015
        margin = np.minimum(self.tip_fractions[rows], arm_length)
        distance = margin + (arm_length - margin) * self._sample_uniform(0, 1, len(rows)) ** 1.2
        return _choose(is_q, 1 - distance, distance), is_q.astype(float)

    def _sample_spans(self, rows: np.ndarray, terminal_probability: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the start and end of a span within one arm of each of `rows`, and whether it is long enough."""
        is_q, tip = self._sample_uniform(0, 1, len(rows)) > self.centromeres[rows], self.tip_fractions[rows]
        arm_length, bin_counts = abs(is_q - self.centromeres[rows]) - 0.015, self.bin_counts[rows]
        available = (arm_length - tip).clip(min=0.01)
        shortest = available.clip(max=MIN_CHANGE_BINS / bin_counts)
        length = shortest * (available / shortest) ** self._sample_uniform(0, 1, len(rows)) ** 0.8
        is_interstitial = self._sample_uniform(0, 1, len(rows)) > terminal_probability
        distance = tip + (available - length) * self._sample_uniform(0, 1, len(rows)) * is_interstitial
        start, end = _choose(is_q, (1 - distance - length, 1 - distance), (distance, distance + length))
        return start, end, self._measure_change(rows, start, end) > 0.9 * MIN_CHANGE_BINS

    def _measure_change(self, rows: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Return the bins of euchromatin between `start` and `end`. A change in the rest is a normal variant."""
        return count_euchromatic_bins(self._to_bins(rows, start), self._to_bins(rows, end))

    def _to_bins(self, rows: np.ndarray, fractions: np.ndarray) -> np.ndarray:
        return self.bin_starts[rows] + self.bin_counts[rows] * fractions.clip(0, 0.9999)

    def _join_arms(self, a: np.ndarray, b: np.ndarray, kind: Kind) -> np.ndarray:
        rows = self._sort_by_class(a, b)
        tips = (self.is_acrocentric[rows] | (self._sample_uniform(0, 1, rows.shape) < 0.55)).astype(float)
        if kind == Kind.ISOCHROMOSOME:
            tips[1] = tips[0]
        # Most Robertsonian fusions keep some of the short arms.
        overhangs = self._sample_uniform(-0.3, _choose(self.is_acrocentric[rows].all(0), 0.6, 0.3), rows.shape)
        cuts = self.centromeres[rows] - (2 * tips - 1) * overhangs / self.bin_counts[rows]
        (a, b), middles = rows, (tips + self.centromeres[rows]) / 2
        segments: list[Segment] = [(a, tips[0], middles[0]), (a, middles[0], cuts[0]), (b, cuts[1], tips[1])]
        is_valid = (self.labels[a] == self.labels[b]) == (kind == Kind.ISOCHROMOSOME)
        return self._build_plans(kind, segments, [(a, middles[0]), (b, middles[1])], is_valid & (a != b))

    def _add_tips(self, kind: Kind, rows: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Plan the span from `start` to `end` of `rows`, between two rounded tips."""
        first_tips, tip = self.is_acrocentric[rows].astype(float), self.tip_fractions[rows]
        return self._build_plans(
            kind, [(rows, first_tips, abs(first_tips - tip)), (rows, start, end), (rows, 1 - tip, 1)]
        )

    def _build_plans(
        self,
        kind: Kind,
        segments: list[Segment],
        breakpoints: list[tuple[np.ndarray, np.ndarray]] | None = None,
        is_valid: np.ndarray | bool = True,
        *,
        is_reversed: np.ndarray | bool = False,
        middle_stretch: Value = 1.0,
        splice_probability: float = 0.6,
    ) -> np.ndarray:
        """Return the valid plans for three `segments`. One segment is divided, and may continue in its homologue."""
        count = len(segments[0][0])
        plans, rows = np.zeros(count, PLAN_DTYPE), np.arange(count)
        plans["kind"], plans["is_reversed"], plans["breakpoints"] = kind, is_reversed, np.nan
        for column, (sources, fractions) in enumerate(breakpoints or ()):
            plans["breakpoints"][:, column] = self._to_bins(sources, fractions)
        table = np.ones((count, len(segments), 4))
        for column, segment in enumerate(segments):
            table[:, column, :3] = np.transpose(np.broadcast_arrays(*segment))
        table[:, 1, 3] = middle_stretch
        spans = table[..., 2] - table[..., 1]
        divided = (abs(spans) * self._sample_uniform(0, 1, spans.shape)).argmax(1)
        columns = np.arange(SEGMENT_COUNT)
        source_columns = columns - (columns > divided[:, None])
        table = np.take_along_axis(table, source_columns[..., None], 1)
        sources, starts, ends, _ = table[rows, divided].T
        table[rows, divided, 2] = table[rows, divided + 1, 1] = starts + (ends - starts) * self._sample_uniform(
            0.1, 0.9, count
        )
        table[rows, divided + 1, 0] = self._get_homologues(sources.astype(int), splice_probability)
        plans["sources"], plans["starts"], plans["ends"], plans["stretches"] = table.transpose(2, 0, 1)
        has_sources = plans["sources"].min(1) >= 0
        return plans[is_valid & has_sources]
