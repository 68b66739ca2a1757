import cv2
import numpy as np
import pytest

from structip_web.karyotype.geometry.shapes import extract_shape
from structip_web.karyotype.vision.recombination import recombine_arms

WIDTH = 16
LEFT, RIGHT, TOP, BOTTOM, CENTRE = (50, 150), (250, 150), (150, 70), (150, 230), (150, 150)


def make_shape(*points):
    mask = cv2.polylines(np.zeros((300, 300), np.uint8), [np.array(points, np.int32)], False, 1, WIDTH)
    return extract_shape(mask, np.zeros(2))


def find_tip_pairs(shapes):
    tips = [LEFT, RIGHT, TOP, BOTTOM]
    return sorted(
        sorted(tips[np.linalg.norm(np.subtract(tips, tip), axis=1).argmin()] for tip in shape.axis[[0, -1]])
        for shape in shapes
    )


def test_crossing_shapes_give_every_other_pairing_of_arms():
    unions = list(recombine_arms(make_shape(LEFT, RIGHT), make_shape(TOP, BOTTOM), WIDTH))
    assert find_tip_pairs(unions) == [[LEFT, TOP], [LEFT, BOTTOM], [TOP, RIGHT], [BOTTOM, RIGHT]]
    assert [union.length for union in unions] == pytest.approx([180 + WIDTH] * 4, rel=0.1)


def test_shapes_that_exchanged_arms_give_the_straight_ones():
    unions = recombine_arms(make_shape(LEFT, CENTRE, TOP), make_shape(BOTTOM, CENTRE, RIGHT), WIDTH)
    assert [pair for pair in find_tip_pairs(unions) if np.ptp(pair, axis=0).min() == 0] == [
        [LEFT, RIGHT],
        [TOP, BOTTOM],
    ]


def test_shapes_that_do_not_touch_are_not_recombined():
    assert not list(recombine_arms(make_shape(LEFT, RIGHT), make_shape((50, 175), (250, 175)), WIDTH))
