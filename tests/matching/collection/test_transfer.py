import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from structip_web import matching
from structip_web.errors import InputError
from tests.support.pairs import make_texture
from tests.support.specimens import MEAN_SHAPE, make_specimen

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def model():
    examples = [make_specimen(0), make_specimen(1, angle=2), make_specimen(2, mirrored=True), make_specimen(3)]
    examples[3][1][5] = np.nan
    return matching.LandmarkModel(examples)


@pytest.mark.parametrize("pose", [{}, {"angle": 3.5, "scale": 0.65}, {"angle": 1, "mirrored": True}])
def test_landmarks_are_found_in_any_pose(model, pose):
    image, expected = make_specimen(10, **pose)
    result = model.propose(image)
    assert (result.aligned, result.mirrored) == (True, pose.get("mirrored", False))
    assert np.linalg.norm(result.points - expected, axis=1).max() < 2.5


def test_smooth_specimen_is_not_located_by_its_noise():
    rng, landmarks = np.random.default_rng(0), MEAN_SHAPE + 200
    pattern, *noises = (gaussian_filter(rng.normal(size=(400, 400)), sigma) for sigma in (8, 2, 2, 2, 2))
    image, *example_images = (
        (128 + 35 * pattern / pattern.std() + 12 * noise / noise.std()).clip(0, 255).astype(np.uint8)
        for noise in noises
    )
    result = matching.transfer_landmarks(image, [(example_image, landmarks) for example_image in example_images])
    assert np.linalg.norm(result.points - landmarks, axis=1).mean() < 2


def test_occluded_landmark_is_first_to_check_and_follows_corrections(model):
    image, expected = make_specimen(11)
    x, y = expected[3].astype(int)
    image[y - 35 : y + 35, x - 35 : x + 35] = 200
    result = model.propose(image)
    assert result.doubtful[0] == 3
    corrected_position = expected[6] + (12, 0)
    corrected = model.propose(image, {6: corrected_position, 0: None})
    assert (corrected.points[6].tolist(), corrected.uncertainty[6]) == (corrected_position.tolist(), 0)
    assert np.isnan(corrected.points[0]).all()
    assert np.linalg.norm(corrected.points[3] - result.points[3]) > 0.5


@pytest.mark.parametrize("image", [make_texture(400, 400), np.zeros((50, 50))])
def test_unrelated_image_is_not_aligned(image):
    result = matching.transfer_landmarks(image, [make_specimen(0)])
    assert (result.aligned, sorted(result.doubtful)) == (False, list(range(len(MEAN_SHAPE))))


@pytest.mark.parametrize(
    ("landmark_lists", "corrections", "message"),
    [
        ([], None, "one or more"),
        ([MEAN_SHAPE, MEAN_SHAPE[:4]], None, "the same number"),
        ([MEAN_SHAPE[:2]], None, "fewer than 3"),
        ([np.vstack([MEAN_SHAPE, [np.nan, np.nan]])], None, "Landmark 9 is missing from every example"),
        ([MEAN_SHAPE], {8: (0, 0)}, "from 0 to 7, got 8"),
    ],
)
def test_invalid_arguments_are_rejected(landmark_lists, corrections, message):
    image = np.zeros((20, 20))
    with pytest.raises(InputError, match=message):
        matching.transfer_landmarks(image, [(image, landmarks) for landmarks in landmark_lists], corrections)
