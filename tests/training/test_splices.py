"""The band mapper's synthetic examples, spliced from a synthetic cell."""

import numpy as np
import pytest

from structip_web.karyotype.classes import CLASSES
from structip_web.karyotype.structure.genome import BIN_CLASSES, BIN_COUNTS, BIN_STARTS, CENTROMERE_FRACTIONS
from structip_web.karyotype.vision.band_mapping import select_row_counts
from structip_web.training.mapper.examples import ROW_DTYPE, MapperExamples
from structip_web.training.mapper.splices import Splicer

LABELS = np.arange(len(CLASSES)).repeat(2)
ROWS = np.array([(0, label, BIN_COUNTS[label] / 4, 5) for label in LABELS], ROW_DTYPE)


def sample_plans(name, count=300):
    splicer = Splicer(ROWS, np.zeros(len(ROWS), int), np.ones(len(ROWS)), seed=0)
    return splicer.sample_plans(getattr(splicer, f"plan_{name}"), count)


def count_centromeres(plans):
    centromeres = CENTROMERE_FRACTIONS[LABELS[plans["sources"]]]
    return ((plans["starts"] - centromeres) * (plans["ends"] - centromeres) < 0).sum(1)


@pytest.mark.parametrize(
    ("name", "expected_count"),
    [
        *((name, 1) for name in ("normal", "translocation", "deletion", "duplication", "inversion", "insertion")),
        ("dicentric", 2),
        ("fragment", 0),
        ("marker", 1),
    ],
)
def test_plans_have_two_tips_and_their_kinds_centromeres(name, expected_count):
    plans = sample_plans(name)
    assert np.isin([plans["starts"][:, 0], plans["ends"][:, -1]], [0, 1]).all()
    assert (count_centromeres(plans) == expected_count).all()


def test_normal_plans_are_whole_but_mostly_spliced():
    plans = sample_plans("normal")
    assert (plans["starts"][:, 1:] == plans["ends"][:, :-1]).all()
    assert not np.ptp(LABELS[plans["sources"]], axis=1).any()
    assert np.ptp(plans["sources"], axis=1).astype(bool).mean() > 0.8


@pytest.mark.slow
def test_rendered_targets_follow_the_plan():
    torch = pytest.importorskip("torch")
    from structip_web.training.mapper.rendering import Renderer
    from structip_web.training.mapper.trainer import to_tensors

    torch.manual_seed(0)
    strips = np.zeros((len(ROWS), 2, 128, 24), np.uint8)
    strips[:, 0] = 10 * LABELS[:, None, None]  # a strip's intensity encodes its class
    strips[:, 1, :, 6:18] = 255
    renderer = Renderer(MapperExamples(strips, ROWS, np.zeros(len(ROWS), int)), torch.device("cpu"))

    batches = list(renderer.render_plans(to_tensors(sample_plans("translocation", 50), torch.device("cpu")), 0))

    assert len(batches) > 1
    assert sum(len(batch.strips) for batch in batches) == 50
    for batch in batches:
        assert (select_row_counts(batch.size_features.numpy()) == batch.strips.shape[2]).all()
        token_bins, breakpoint_classes = (
            batch.token_bins.numpy(),
            BIN_CLASSES[batch.plans["breakpoints"][:, :2].long().numpy()],
        )
        token_classes, hosts = BIN_CLASSES[token_bins.astype(int)], breakpoint_classes[:, :1]
        drawn_classes = ((batch.strips[:, 0, 2::4, 12] + 0.25) / 1.75 * 25.5).round().numpy()
        assert (token_classes == drawn_classes).mean() > 0.8
        assert (np.sort(token_classes[:, [0, -1]]) == np.sort(breakpoint_classes)).all()
        host_bins = np.where(token_classes == hosts, token_bins - BIN_STARTS[hosts], np.nan)
        assert ((np.nanargmax(host_bins, 1) > np.nanargmin(host_bins, 1)) == batch.is_upright.numpy()).all()
