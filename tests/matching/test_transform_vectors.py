"""Check serialized transforms against the vectors that the front end's `transformVectors.test.ts` also uses."""

import json
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from structip_web.matching import KINDS, Transform

VECTORS = json.loads((Path(__file__).parents[1] / "vectors" / "transforms.json").read_text())


@pytest.fixture(params=VECTORS, ids=lambda vector: vector["name"])
def vector(request):
    return request.param


def test_vectors_cover_every_kind():
    assert {vector["transform"]["kind"] for vector in VECTORS} == set(KINDS)


def test_forward_mapping_matches_vector(vector):
    transform = Transform.from_json(vector["transform"])
    assert_allclose(transform(vector["moving_points"]), vector["fixed_points"], rtol=0, atol=1e-8)


def test_inverse_mapping_matches_vector(vector):
    transform = Transform.from_json(vector["transform"])
    assert_allclose(transform.inverse(vector["fixed_points"]), vector["moving_points"], rtol=0, atol=1e-4)


def test_serialization_round_trips(vector):
    assert Transform.from_json(vector["transform"]).to_json() == vector["transform"]
