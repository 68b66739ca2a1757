import json
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from click.testing import CliRunner
from skimage import data

from structip_web.cli import main
from structip_web.commands import match, matching_options
from structip_web.imaging import Source, encode_image, read_image, stream_zip
from structip_web.matching import KINDS, Transform
from structip_web.matching.formats import FORMATS, ImageInfo, read_points, write_point_list, write_points
from structip_web.matching.formats.tps import Specimen
from structip_web.matching.formats.units import UNIT_CHOICES
from structip_web.matching.images import DETECTORS
from structip_web.matching.io.export import warp_image
from structip_web.tasks.matching.actions import Unit
from tests.support.calibrated import make_calibrated_file
from tests.support.sections import make_symmetric_section

TRUE_TRANSFORM = Transform("similarity", np.array([[0.9, -0.3, 50], [0.3, 0.9, -25], [0, 0, 1]]))
POINTS = np.random.default_rng(0).uniform(50, 200, (25, 2))


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_source(write_point_list("csv", POINTS, stem="a"))
    save_source(write_point_list("napari", TRUE_TRANSFORM(POINTS)[::-1], stem="b"))
    image = data.camera()[::2, ::2].astype(np.uint16) * 16
    Path("a.tif").write_bytes(encode_image(image, "tiff"))
    Path("b.png").write_bytes(encode_image(warp_image(image, TRUE_TRANSFORM, (270, 280)), "png"))
    Path("blank.png").write_bytes(encode_image(np.zeros((270, 280), np.uint8), "png"))


def save_source(source):
    Path(source.name).write_bytes(source.data)


def run_match(arguments, exit_code=0):
    result = CliRunner().invoke(main, ["match", *arguments.split()], catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.output


def compute_max_error(report):
    return np.abs(Transform.from_json(report["transform"])(POINTS) - TRUE_TRANSFORM(POINTS)).max()


def test_point_files_are_matched_and_mapped_in_both_directions():
    report = json.loads(run_match("a.csv b.csv --json --out out --format bigwarp --map a.csv --map-back b.csv"))
    assert report["partner"] == list(range(24, -1, -1))
    assert compute_max_error(report) < 1e-3
    assert report == json.loads(Path("out/match.json").read_bytes())
    assert {path.name for path in Path("out").iterdir()} == {*report["files"], "match.json"}
    np.testing.assert_allclose(read_points("out/pairs.csv", format="bigwarp").partners, TRUE_TRANSFORM(POINTS))
    np.testing.assert_allclose(read_points("out/mapped-to-fixed.csv").points, TRUE_TRANSFORM(POINTS), atol=1e-3)
    np.testing.assert_allclose(read_points("out/mapped-to-moving.csv", format="napari").points, POINTS[::-1], atol=1e-3)


def test_warped_image_preserves_bit_depth():
    assert run_match("a.tif b.png --out out").startswith("Aligned")
    assert compute_max_error(json.loads(Path("out/match.json").read_bytes())) < 1
    warped, fixed = read_image("out/warped.tif"), read_image("b.png")
    assert (warped.dtype, warped.shape) == (np.uint16, fixed.shape)
    assert np.corrcoef(warped.ravel(), fixed.ravel())[0, 1] > 0.98
    assert read_image("out/matches.png").shape[1] > 256 + 280


def test_tps_points_use_height_of_their_image():
    save_source(write_point_list("tps", TRUE_TRANSFORM(POINTS), stem="b", image=ImageInfo(280, 270)))
    assert (
        compute_max_error(
            json.loads(run_match("a.tif b.png --moving-points a.csv --fixed-points b.tps --json --kind affine"))
        )
        < 1e-3
    )


def test_mirrored_option_matches_reflected_points():
    save_source(write_point_list("csv", POINTS * (-1, 1), stem="flipped"))
    assert json.loads(run_match("a.csv flipped.csv --mirrored --json"))["partner"] == list(range(25))


def test_mirrored_image_is_detected_and_reported():
    Path("flipped.png").write_bytes(encode_image(read_image("a.tif")[:, ::-1].copy(), "png"))
    assert ", mirrored." in run_match("flipped.png b.png")
    assert json.loads(run_match("a.tif b.png --json"))["mirrored"] is False


@pytest.mark.slow
def test_symmetric_image_needs_stated_handedness():
    Path("section.png").write_bytes(encode_image(make_symmetric_section(), "png"))
    assert "too symmetric" in run_match("section.png section.png", 3)
    for option, expected in [("--mirrored", True), ("--not-mirrored", False)]:
        assert json.loads(run_match(f"section.png section.png {option} --json"))["mirrored"] is expected


@pytest.mark.parametrize(
    ("arguments", "expected_count"),
    [("pairs.points", 3), ("a.tif blank.png --pairs pairs.points", 3), ("a.csv b.csv --pairs pairs.points", 25)],
)
def test_known_pairs_are_preserved(arguments, expected_count):
    save_source(write_points("qgis", POINTS[:3], TRUE_TRANSFORM(POINTS[:3]))[0])
    report = json.loads(run_match(f"{arguments} --json"))
    assert (len(report["partner"]), len(report["pairs"])) == (expected_count, expected_count)
    assert compute_max_error(report) < 1e-3


def test_failed_alignment_is_reported_and_removes_previous_output():
    run_match("a.csv b.csv --out out")
    Path("out/notes.txt").touch()
    assert run_match("a.tif blank.png --out out --map a.csv", 3).startswith("No alignment was found")
    assert {path.name for path in Path("out").iterdir()} == {"match.json", "matches.png", "notes.txt"}
    report = json.loads(Path("out/match.json").read_bytes())
    assert (report["aligned"], report["transform"], report["pairs"]) == (False, None, [])


def test_calibrated_pairs_are_converted_and_error_is_in_micrometres():
    save_source(make_calibrated_file("a.tif", np.zeros((256, 256), np.uint8), 0.5))
    save_source(write_points("bigwarp", POINTS * 0.5, TRUE_TRANSFORM(POINTS) * 0.25)[0])
    assert " µm), largest" in run_match("a.tif blank.png --pairs pairs.csv --fixed-pixel-size 0.25 --out out")
    assert compute_max_error(json.loads(Path("out/match.json").read_bytes())) < 1e-3


def test_tps_export_keeps_missing_landmarks_and_fields():
    moving, fixed = POINTS[:12].copy(), TRUE_TRANSFORM(POINTS[:12])
    moving[[1, 2]] = np.nan
    Path("a.tps").write_bytes(Specimen(moving, fields={"ID": "sp17", "SCALE": "0.01"}).encode(None))
    Path("b.tps").write_bytes(Specimen(fixed).encode(None))
    run_match("a.tps b.tps --format tps --out out")
    assert Path("out/moving-points.tps").read_text() == Path("a.tps").read_text()
    assert Path("out/fixed-points.tps").read_text() == Path("b.tps").read_text()


def test_option_choices_match_library():
    assert tuple(map(tuple, (KINDS, DETECTORS, FORMATS))) == (match.KINDS, match.DETECTORS, match.FORMATS)
    assert UNIT_CHOICES == matching_options.UNITS == get_args(Unit)


def test_input_file_is_not_overwritten():
    (pairs,) = write_points("bigwarp", POINTS, TRUE_TRANSFORM(POINTS))
    save_source(pairs)
    assert "would be overwritten" in run_match("pairs.csv --out .", 1)
    assert Path("pairs.csv").read_bytes() == pairs.data


@pytest.mark.parametrize(
    ("arguments", "exit_code", "message"),
    [
        ("a.csv b.png", 1, "b.png has no points"),
        ("a.csv", 1, "a.csv holds one side's points"),
        ("a.csv b.csv --moving-points a.csv", 1, "a.csv is not a PNG"),
        ("a.csv book.xls", 1, "Save the sheet as CSV UTF-8"),
        ("a.csv book.xlsx", 1, "Save the sheet as CSV UTF-8"),
        ("many.csv a.csv", 1, "many.csv holds 20,001 points; the limit is 20,000"),
        ("a.csv b.csv --out a.csv/out", 1, "Error: a.csv/out: Not a directory."),
        ("a.tif", 2, "Missing argument 'FIXED'"),
        ("a.csv b.csv --map a.csv", 2, "add --out"),
    ],
)
def test_invalid_arguments_print_error(arguments, exit_code, message):
    Path("book.xls").write_bytes(b"\xd0\xcf\x11\xe0" + bytes(600))
    Path("book.xlsx").write_bytes(b"".join(stream_zip([Source("xl/workbook.xml", b"<workbook/>")])))
    Path("many.csv").write_text("x,y\n" + "1,2\n" * 20_001)
    assert message in run_match(arguments, exit_code)


def test_memory_error_prints_message(monkeypatch):
    monkeypatch.setattr("structip_web.matching.io.batch.match_inputs", lambda *_, **__: bytes(1 << 60))
    assert "ran out of memory" in run_match("a.csv b.csv", 1)
