import numpy as np
import pytest

from structip_web.errors import InputError
from structip_web.imaging import Source
from structip_web.matching import Registration, Transform, apply_transform, match_points
from structip_web.matching.formats import read_points
from structip_web.matching.io.batch import match_inputs
from structip_web.matching.io.inputs import read_match_input
from tests.support.minutiae import make_impressions

QUARTER_TURN = Transform("rigid", np.array([[0.0, -1, 100], [1, 0, 0], [0, 0, 1]]))


def match_minutiae(moving, fixed):
    return match_points(
        moving.points, fixed.points, angles=(moving.angles, fixed.angles), types=(moving.types, fixed.types)
    )


@pytest.mark.slow
def test_attributes_align_more_impressions_and_no_other_fingers():
    aligned_counts = np.zeros(2, int)
    for seed in range(8):
        moving, fixed, expected = make_impressions(seed, keep_fraction=0.55, noise=5)
        for index, result in enumerate([match_points(moving.points, fixed.points), match_minutiae(moving, fixed)]):
            aligned_counts[index] += result.aligned and (result.partner == expected).mean() > 0.7
        assert not match_minutiae(moving, make_impressions(seed + 100)[1]).aligned
    assert aligned_counts[1] >= aligned_counts[0] + 2


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("attribute", ["angles", "types"])
def test_attribute_resolves_symmetric_grid(attribute, mirrored):
    rng, moving = np.random.default_rng(0), 30.0 * np.mgrid[:4, :4].reshape(2, -1).T
    transform = Transform("affine", QUARTER_TURN.matrix @ np.diag([-1 if mirrored else 1, 1, 1]))
    angles, types = rng.uniform(0, 360, 16), rng.choice(list("abcd"), 16)
    angles[5] = np.nan
    values = {"angles": (angles, transform.map_angles(moving, angles)), "types": (types, types)}[attribute]
    result = match_points(moving, transform(moving), mirrored=mirrored, **{attribute: values})
    assert (result.aligned, result.partner.tolist()) == (True, list(range(16)))
    assert not match_points(moving, transform(moving), mirrored=mirrored).aligned


@pytest.mark.slow
@pytest.mark.parametrize("change_angles", [np.negative, np.random.default_rng(0).permutation])
def test_misleading_angles_lose_no_alignment(change_angles):
    for seed in range(4):
        moving, fixed, _ = make_impressions(seed, keep_fraction=0.7)
        result = match_points(
            moving.points, fixed.points, angles=tuple(map(change_angles, (moving.angles, fixed.angles)))
        )
        assert result.aligned >= match_points(moving.points, fixed.points).aligned


def test_constant_attributes_are_no_evidence():
    moving, fixed, _ = make_impressions(0)
    counts = len(moving.points), len(fixed.points)
    result = match_points(
        moving.points, fixed.points, angles=[[0] * n for n in counts], types=[["a"] * n for n in counts]
    )
    np.testing.assert_allclose(result.probability, match_points(moving.points, fixed.points).probability)


@pytest.mark.parametrize(
    "options", [{"angles": ([0], [0, 1])}, {"angles": ("a", "b")}, {"types": (["a"],)}, {"types": 3}]
)
def test_malformed_attributes_are_rejected(options):
    with pytest.raises(InputError, match=f"{next(iter(options))} must"):
        match_points([[0, 0]], [[1, 1]], **options)


@pytest.mark.parametrize(
    ("heading", "cell", "angle", "mapped_cell"),
    [
        ("Angle", "30", 30, "30"),
        ("theta", "3.141592654", 180, "3.141592654"),
        ("angle (deg; cw)", "3", 3, "93"),
        ("theta_cw", "3.141592654", 180, "4.71238898"),
        ("direction_rad_clockwise", "-1.570796327", 270, "0"),
        ("angle (ccw)", "30", 330, "300"),
        ("Angle (counter-clockwise)", "30", 330, "300"),
        ("direction", "north", None, "north"),
    ],
)
def test_angle_column_is_rotated_only_in_a_stated_sense(heading, cell, angle, mapped_cell):
    source = Source("a.csv", f"{heading},x,y,Type\n{cell},10.5,20,ending\nNA,30,40,\n".encode())
    assert read_points(source).list_attributes() == [{"type": "ending"} | ({"angle": angle} if angle else {}), {}]
    mapped_file = apply_transform(Registration(QUARTER_TURN), source)
    header, first_row, second_row = mapped_file.data.decode().splitlines()
    assert (header, first_row, second_row) == (f"{heading},x,y,Type", f"{mapped_cell},80,10.5,ending", "NA,60,30,")
    restored_file = apply_transform(Registration(QUARTER_TURN), mapped_file, inverse=True)
    assert read_points(restored_file).list_attributes() == read_points(source).list_attributes()


def test_files_are_matched_with_their_attributes():
    moving, fixed, expected = make_impressions(3, keep_fraction=0.55, noise=5)
    assert not match_points(moving.points, fixed.points).aligned
    result = match_inputs(read_match_input(moving.to_file("a.csv")), read_match_input(fixed.to_file("b.csv")))
    assert (result.partner == expected).mean() > 0.7
    pair = result.to_json()["pairs"][0]["moving"]
    assert (pair["type"], pair["angle"]) == (moving.types[pair["index"]], moving.angles[pair["index"]].round(1))
    assert "overlay.png" in [file.name for file in result.build_files()]
