"""Tests that an upload of two images determines the mirrored setting."""

import numpy as np
import pytest

from tests.support.pairs import PairDriver, make_image_file
from tests.support.sections import make_symmetric_section

pytestmark = pytest.mark.slow


def upload_flipped_section(client, section):
    moving, fixed = make_image_file("moving.png", section[:, ::-1].copy()), make_image_file("fixed.png", section)
    return PairDriver(client, moving=moving, fixed=fixed)


def test_upload_of_mirror_image_sets_mirrored(get_client):
    pair = upload_flipped_section(get_client("annotator"), make_symmetric_section(has_lesion=True))
    assert pair.hypothesis["settings"]["mirrored"] is True
    np.testing.assert_allclose(pair.transform([(60, 100)]), [(195, 100)], atol=1)


def test_upload_of_symmetric_image_is_not_aligned_until_handedness_is_set(get_client):
    pair = upload_flipped_section(get_client("annotator"), make_symmetric_section())
    assert "transform" not in pair.hypothesis
    assert "too symmetric" in pair.hypothesis["notes"][0]
    pair.act("configure", mirrored=True)
    np.testing.assert_allclose(pair.transform([(60, 100)]), [(195, 100)], atol=1)


def test_placed_pair_determines_handedness_of_symmetric_image(get_client):
    pair = upload_flipped_section(get_client("annotator"), make_symmetric_section())
    pair.add_pair(1, (60, 100), (195, 100))
    assert pair.hypothesis["settings"]["mirrored"] is True
    assert "mirrored" in pair.hypothesis["summary"]["headline"]
    np.testing.assert_allclose(pair.transform([(30, 200)]), [(225, 200)], atol=1)
    pair.act("undo")
    assert pair.hypothesis["settings"]["mirrored"] is False
