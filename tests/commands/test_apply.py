import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from structip_web.cli import main
from structip_web.imaging import encode_image, read_image
from structip_web.matching.formats import write_points
from tests.support.pairs import make_texture

POINTS = np.array([[10.0, 10], [50, 12], [45, 40], [12, 35]])
MOVING_PIXELS = make_texture(60, 50)


@pytest.fixture(autouse=True)
def transform_files(tmp_path, monkeypatch):
    """Write out/transform.json, a shift by 3 pixels, and the same in the format of release 0.1.0."""
    monkeypatch.chdir(tmp_path)
    Path("a.png").write_bytes(encode_image(MOVING_PIXELS, "png"))
    Path("b.png").write_bytes(encode_image(np.zeros((70, 80), np.uint8), "png"))
    Path("pairs.csv").write_bytes(write_points("csv-pairs", POINTS, POINTS + 3)[0].data)
    Path("cells.csv").write_text("id,x,y\n007,1,2\n")
    run_command("match a.png b.png --pairs pairs.csv --kind translation --itk --out out")
    document = json.loads(Path("out/transform.json").read_text())
    Path("released.json").write_text(json.dumps({key: document[key] for key in ("kind", "matrix", "conventions")}))


def run_command(arguments, exit_code=0):
    result = CliRunner().invoke(main, arguments.split(), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.output


def test_physical_points_on_uncalibrated_image_need_pixel_size():
    Path("cells.csv").write_text("X (µm),Y (µm)\n10,20\n", "utf-8")
    arguments = "apply out/transform.json cells.csv --inverse --out mapped.csv"
    assert "b.png has no pixel size" in run_command(arguments, 1)
    assert "pixel_size must be from" in run_command(f"{arguments} --pixel-size nan", 1)
    run_command(f"{arguments} --pixel-size 0.5")
    assert Path("mapped.csv").read_text("utf-8") == "X (µm),Y (µm)\n8.5,18.5\n"


@pytest.mark.parametrize("transform", ["out/transform.json", "released.json --fixed b.png"])
def test_table_and_image_are_mapped(transform):
    run_command(f"apply {transform} cells.csv --inverse --out new/cells.csv")
    assert Path("new/cells.csv").read_text() == "id,x,y\n007,-2,-1\n"
    run_command(f"apply {transform} a.png --out warped.tif")
    np.testing.assert_array_equal(read_image("warped.tif")[3:53, 3:63], MOVING_PIXELS)
    assert Path("out/transform.tfm").exists()


@pytest.mark.parametrize(
    ("arguments", "exit_code", "message"),
    [
        ("released.json a.png --out c.png", 2, "add --fixed IMAGE"),
        ("out/transform.json a.png --out c.jpg", 2, "PNG or TIFF"),
        ("out/transform.json cells.csv --out cells.csv", 1, "would be overwritten"),
        ("cells.csv a.png --out c.png", 1, "cells.csv is not a transform.json"),
    ],
)
def test_invalid_arguments_print_error(arguments, exit_code, message):
    assert message in run_command(f"apply {arguments}", exit_code)
