import numpy as np

from structip_web.matching import Transform, fit_transform
from structip_web.matching.series.links import Link, Placement, compose_transforms, fit_placement

POINTS = np.random.default_rng(0).uniform(0, 400, (60, 2))


def test_direct_link_outweighs_a_long_chain():
    drifted_neighbour = Placement(Transform(base=np.array([[1.0, 0, 5], [0, 1, 0], [0, 0, 1]])), variance=1)
    links = [Link(9, 8, POINTS, POINTS, error=1), Link(9, 0, POINTS, POINTS, error=1)]
    placement = fit_placement(links, {0: Placement(Transform()), 8: drifted_neighbour}, "translation")
    np.testing.assert_allclose(placement.transform(POINTS), POINTS, atol=0.1)


def test_composition_of_warp_and_reflection_matches_both_in_turn():
    warp = fit_transform(POINTS, POINTS + 6 * np.sin(POINTS[:, ::-1] / 80), kind="warp").transform
    reflection = Transform("affine", np.array([[-1.0, 0.1, 400], [0, 1, 0], [0, 0, 1]]))
    composition = compose_transforms(warp, reflection, 400, 400)
    np.testing.assert_allclose(composition(POINTS), reflection(warp(POINTS)), atol=0.3)
