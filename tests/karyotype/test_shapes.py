import cv2
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

from structip_web.karyotype.cell import compute_distances_to_path
from structip_web.karyotype.geometry.shapes import compute_arc_lengths, extract_shape


def draw_thick_path(path, width=16):
    return cv2.polylines(np.zeros((300, 300), np.uint8), [np.round(path).astype(np.int32)], False, 1, width)


@pytest.mark.parametrize("bend_angle", [0.01, 1.0, 2.0, 3.5])
@pytest.mark.parametrize("heading", [0, 0.7, 2])
def test_axis_follows_bent_chromosome_from_tip_to_tip(bend_angle, heading):
    headings = heading + np.linspace(0, bend_angle, 130)
    path = np.stack([np.cos(headings), np.sin(headings)], 1).cumsum(0) + 145
    shape = extract_shape(draw_thick_path(path), np.zeros(2))
    assert compute_distances_to_path(shape.axis[1:-1], path).max() < 3
    assert shape.length == pytest.approx(compute_arc_lengths(path)[-1] + 16, rel=0.07)


def test_core_determines_axis_of_tight_fold():
    path = [(40, 100), (110, 100), (118, 108), (110, 116), (60, 116)]
    shape = extract_shape(draw_thick_path(path), np.zeros(2), core_probability=draw_thick_path(path, 6).astype(float))
    assert compute_distances_to_path(shape.axis[1:-1], np.array(path)).max() < 8  # half a width
    assert shape.length > 130


def test_split_divides_length_and_area():
    shape = extract_shape(draw_thick_path([(20, 50), (120, 50), (160, 90)]), np.zeros(2))
    (first_part,), (second_part,) = shape.split_at(np.array([0.25]))
    assert (first_part.length, second_part.length) == pytest.approx((shape.length / 4, 3 * shape.length / 4), rel=0.02)
    assert (first_part.area, second_part.area) == pytest.approx((shape.area / 4, 3 * shape.area / 4), rel=0.1)


def test_large_components_are_bridged_and_small_ones_dropped():
    mask = draw_thick_path([(20, 50), (80, 50)]) | draw_thick_path([(120, 50), (180, 50)])
    mask[200:203, 200:203] = 1
    assert extract_shape(mask, np.array([1000, 0])).box == pytest.approx([1012, 42, 1188, 58], abs=1)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(arrays(bool, st.tuples(st.integers(1, 25), st.integers(1, 25))))
@example(np.ones((3, 3), bool))
@example(np.ones((1, 9), bool))
def test_any_mask_gives_finite_shape_unless_degenerate(mask):
    shape = extract_shape(mask, np.zeros(2))
    if shape is None:
        # A thin or tiny mask may have no outline, but one whose largest component contains a 3x3 square has one.
        component_labels, component_count = ndimage.label(mask, np.ones((3, 3)))
        if component_count:
            largest_component = component_labels == 1 + np.bincount(component_labels[mask] - 1).argmax()
            assert not ndimage.binary_erosion(largest_component, np.ones((3, 3))).any()
    else:
        assert np.isfinite(shape.axis).all()
        assert len(shape.outline) >= 3


@pytest.mark.parametrize("mask", [np.zeros((5, 5)), np.ones((1, 1)), np.ones((1, 9))], ids=["empty", "pixel", "line"])
def test_degenerate_mask_gives_none(mask):
    assert extract_shape(mask, np.zeros(2)) is None
