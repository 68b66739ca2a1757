import numpy as np

from structip_web.imaging import Source
from tests.support.minutiae import make_impressions
from tests.support.pairs import PairDriver


def test_attributes_are_evidence_and_survive_edits(get_client):
    moving, fixed, expected = make_impressions(3, keep_fraction=0.55, noise=5)
    pair = PairDriver(get_client("annotator"), moving=moving.to_file("a.csv"), fixed=fixed.to_file("b.csv"))
    expected_answers = [f"f{index + 1}" if index >= 0 else "none" for index in expected]
    assert "transform" in pair.hypothesis
    assert np.mean([pair.answers[f"m{k}"] == answer for k, answer in enumerate(expected_answers, 1)]) > 0.7

    pair.act("move", point="m1", to=[1, 2])
    pair.act("delete", points=["m2"])
    assert (pair["m1"]["angle"], pair["m3"]["type"]) == (moving.angles[0].round(1), moving.types[2])
    action = pair.post_file("read", Source("more.xyt", b"5 6 45 80\n"), role="fixed").json()["action"]
    pair.act(**action)
    assert [point["angle"] for point in pair.hypothesis["fixed_points"].values() if point["at"] == [5, 6]] == [45]
