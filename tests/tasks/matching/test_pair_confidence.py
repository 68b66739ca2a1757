"""Tests that doubt about an alignment of synthetic images reaches the displayed probabilities."""

import numpy as np
import pytest

from structip_web.matching.images import confidence
from tests.support.pairs import PairDriver, make_shifted_images

pytestmark = pytest.mark.slow


def test_doubtful_alignment_makes_every_pair_doubtful_until_one_is_confirmed(get_client, monkeypatch):
    monkeypatch.setattr(confidence, "ALIGNMENT_WEIGHTS", np.array([0.7, 0, 0, 0, 0]))  # a probability of 0.668
    pair = PairDriver(get_client("annotator"), **make_shifted_images())
    hypothesis = pair.hypothesis
    assert hypothesis["alignment_probability"] == 0.66
    assert max(entity["confidence"] for entity in hypothesis["things"].values()) <= 0.66
    assert hypothesis["summary"]["to_check"] == len(hypothesis["things"])

    pair.act("confirm", seen={"m1": "f1"})
    assert "alignment_probability" not in pair.hypothesis
    assert pair["m1"]["confidence"] == 1
    assert pair["m2"]["confidence"] == pytest.approx(0.95, abs=0.02)
