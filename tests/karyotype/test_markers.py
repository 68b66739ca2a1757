"""Rings and other supernumerary objects are neither dropped nor shown as a sure normal class."""

import cv2
import numpy as np
import pytest

from structip_web import karyotype
from structip_web.imaging import Source, encode_image
from structip_web.karyotype.structure.kinds import Kind
from structip_web.karyotype.synthetic import draw_spread
from tests.support.cells import MALE_LABELS, make_bar_cell
from tests.support.structure import plant_evidence


def add_ring(spread, radius):
    """Return the image of `spread` with a synthetic banded ring in the free position nearest to its centre."""
    y, x = np.mgrid[-40:40, -40:40]
    bands = 0.62 + 0.14 * np.sin(5 * np.arctan2(y, x)) + 0.1 * np.cos(3 * np.arctan2(y, x))
    ring = cv2.GaussianBlur(bands * (np.abs(np.hypot(x, y) - radius) < 7), (0, 0), 1.5)
    clearances = cv2.distanceTransform(np.pad(spread.image[41:-41, 41:-41] > 200, 41).astype(np.uint8), cv2.DIST_L2, 3)
    positions = np.argwhere(clearances > radius + 15)
    row, column = positions[np.linalg.norm(positions - len(spread.image) / 2, axis=1).argmin()]
    image = spread.image.copy()
    image[row - 40 : row + 40, column - 40 : column + 40] -= (200 * ring).astype(np.uint8)
    return image


@pytest.mark.slow
@pytest.mark.parametrize("radius", [11, 20])
def test_ring_in_a_spread_is_named_and_never_sure(radius):
    cell = karyotype.analyze(Source("ring.png", encode_image(add_ring(draw_spread(0), radius), "png")))
    (ring,) = (chromosome for chromosome in cell.chromosomes if chromosome.label == "mar")
    assert cell.iscn == "47,XY,+?r"
    assert ring.needs_review
    assert ring.confidence < 0.9


def test_marker_is_not_sure_until_it_is_locked():
    cell = make_bar_cell([*MALE_LABELS, "mar"])
    *normal, marker = cell.chromosomes
    assert (marker.label, marker.confidence, marker.needs_review) == ("mar", 0.8, True)
    assert marker.alternatives[0] == (None, pytest.approx(0.2, abs=0.02))
    assert not any(chromosome.needs_review for chromosome in normal)
    assert cell.with_labels({46: "mar"}).chromosomes[46].confidence == 1


@pytest.mark.parametrize(
    ("extra_labels", "log_ratio", "expected_iscn", "expected_review_count"),
    [
        (["Y"], -6, "47,XYY", 0),
        (["Y"], 0, "47,XYY", 1),
        (["21"], 0, "47,XY,+21", 1),
        (["21"], 4, "47,XY,+mar", 1),
        ([], 0, "46,XY", 0),
        (MALE_LABELS[::2], 0, "69,XXY", 0),
    ],
)
def test_viable_gain_competes_with_a_marker(extra_labels, log_ratio, expected_iscn, expected_review_count):
    cell = make_bar_cell([*MALE_LABELS, *extra_labels])
    cell = plant_evidence(cell, len(cell.findings) - 1, Kind.MARKER, log_ratio=log_ratio)
    assert cell.iscn == expected_iscn
    assert sum(chromosome.needs_review for chromosome in cell.chromosomes) == expected_review_count


def test_gain_that_an_edit_creates_competes_with_a_marker():
    index = MALE_LABELS.index("21")
    cell = plant_evidence(make_bar_cell([*MALE_LABELS, "21"]), index, Kind.MARKER, log_ratio=4).with_labels({46: None})
    assert cell.iscn == "46,XY"
    assert cell.with_labels({46: "21"}).iscn == "47,XY,+mar"
    assert cell.with_labels({46: "21", index: "21"}).iscn == "47,XY,+21"
