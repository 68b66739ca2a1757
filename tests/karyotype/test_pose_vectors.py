"""Check the export's chromosome pose against the vectors that the front end's `poseVectors.test.ts` also uses."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from structip_web.karyotype.export.cutting import create_pose
from structip_web.karyotype.hypothesis import CellThing

VECTORS = json.loads((Path(__file__).parents[1] / "vectors" / "poses.json").read_text())
TOLERANCE = 1e-5
NON_GEOMETRIC_FIELDS = {
    "name": "object 1",
    "answer": "1",
    "confidence": 1.0,
    "locked": False,
    "flagged": False,
    "doubtful": False,
    "alternatives": [],
}


@pytest.fixture(params=VECTORS, ids=lambda vector: vector["name"])
def vector(request):
    return request.param


@pytest.fixture
def pose(vector):
    return create_pose(CellThing.model_validate(NON_GEOMETRIC_FIELDS | vector["chromosome"]))


def test_bounding_box_matches_vector(pose, vector):
    assert_allclose(pose.box, vector["box"], rtol=0, atol=TOLERANCE)


def test_upright_rows_map_to_expected_image_positions(pose, vector):
    centres, directions = pose.locate_rows(np.array(vector["row_ys"]))
    assert_allclose(centres, vector["row_centres"], rtol=0, atol=TOLERANCE)
    assert_allclose(directions, vector["row_directions"], rtol=0, atol=TOLERANCE)


def test_image_points_map_to_expected_upright_y(pose, vector):
    upright_ys = [pose.compute_upright_y(tuple(point)) for point in vector["image_points"]]
    assert_allclose(upright_ys, vector["upright_ys"], rtol=0, atol=TOLERANCE)
