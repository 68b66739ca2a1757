import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner

from structip_web.cli import main
from structip_web.imaging import encode_image
from structip_web.matching import Registration, Transform
from structip_web.matching.formats import write_points
from structip_web.matching.images.pyramid import build_similarity
from structip_web.matching.io.export import warp_image
from tests.support.pairs import make_texture

POINTS = np.array([[60.0, 60], [200, 70], [190, 190], [70, 200]])
FROM_SCENE = [
    Transform("similarity", build_similarity(1, 0.2 * index, (130, 130), (128, 125 + index))) for index in range(4)
]


@pytest.fixture(autouse=True)
def sections(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index, transform in enumerate(FROM_SCENE):
        Path(f"s{index}.png").write_bytes(
            encode_image(warp_image(make_texture(260, 260), transform, (256, 256)), "png")
        )


def run_series(arguments, exit_code=0):
    result = CliRunner().invoke(main, ["series", *arguments.split()], catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.output


def assert_section_is_aligned(file_name, index, reference_index):
    transform = Registration.from_file(f"out/{file_name}").transform
    np.testing.assert_allclose(transform(FROM_SCENE[index](POINTS)), FROM_SCENE[reference_index](POINTS), atol=0.5)


@pytest.mark.slow
def test_series_is_aligned_across_a_blank_section():
    Path("s2.png").write_bytes(encode_image(np.zeros((256, 256), np.uint8), "png"))
    output = run_series("s0.png s1.png s2.png s3.png --reference s0.png --out out", 3)
    assert "No alignment was found between s2.png and s1.png" in output
    sections = json.loads(Path("out/series.json").read_text())["sections"]
    assert [section["aligned"] for section in sections] == [True, True, False, True]
    assert_section_is_aligned(sections[3]["transform"], 3, 0)
    stack = tifffile.imread("out/stack.ome.tif")[:, 80:180, 80:180].reshape(3, -1)
    assert np.corrcoef(stack).min() > 0.98


@pytest.mark.slow
def test_known_pairs_repair_a_link():
    Path("s0.png").write_bytes(encode_image(np.zeros((256, 256), np.uint8), "png"))
    Path("pairs.csv").write_bytes(write_points("csv-pairs", FROM_SCENE[1](POINTS), FROM_SCENE[0](POINTS))[0].data)
    run_series("s0.png s1.png --reference s1.png --pairs s1.png s0.png pairs.csv --out out")
    assert_section_is_aligned("001-s0.transform.json", 0, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("s0.png", "two or more"),
        ("s0.png s1.png --reference s2.png", "s2.png is not one of the images"),
        ("s0.png s1.png s2.png --pairs s0.png s2.png s1.png", "not neighbours"),
    ],
)
def test_invalid_arguments_print_error(arguments, message):
    assert message in run_series(f"{arguments} --out out", 1)
