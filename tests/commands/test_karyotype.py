import json
import re
import subprocess
import sys
import zipfile

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from structip_web.cli import main
from structip_web.imaging import encode_image
from structip_web.karyotype.synthetic import draw_spread
from tests.support.cells import make_bar_cell


def run_command(*arguments):
    return CliRunner().invoke(main, ["karyotype", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture(scope="module")
def spread_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("spreads")
    for seed in (1, 2):
        (directory / f"細胞 {seed}.png").write_bytes(encode_image(draw_spread(seed, crossings=0).image, "png"))
    return directory


@pytest.mark.slow
def test_directory_forms_one_case_and_rerun_removes_stale_files(spread_directory, tmp_path):
    result = run_command(spread_directory, "--json", "--out", tmp_path)
    case = json.loads(result.stdout)
    assert (result.exit_code, case["problems"], case["tally"]["counted"]) == (0, [], 2)
    assert case == json.loads((tmp_path / "karyotype.json").read_text())
    assert case["provisional"]
    for cell in case["cells"]:
        assert 40 < cell["total"] == sum(chromosome["label"] != "discarded" for chromosome in cell["chromosomes"]) < 52
    assert Image.open(tmp_path / "2-細胞_2-karyogram.png").width == 2000
    assert list(Image.open(tmp_path / "1-細胞_1-outlines.png").size) == case["cells"][0]["size"]

    second_result = run_command(spread_directory / "細胞 1.png", "--out", tmp_path, "--format", "svg")
    assert f"Result: {case['cells'][0]['iscn']}\nProvisional." in second_result.stdout
    assert sorted(path.name for path in tmp_path.glob("*karyogram*")) == ["1-細胞_1-karyogram.svg"]


@pytest.mark.slow
def test_invalid_and_duplicate_files_are_reported_and_skipped(spread_directory, tmp_path):
    valid_path = spread_directory / "細胞 1.png"
    (tmp_path / "cut.png").write_bytes(valid_path.read_bytes()[:500])
    Image.open(valid_path).save(tmp_path / "copy.bmp")
    result = run_command(tmp_path / "cut.png", tmp_path / "absent.png", valid_path, tmp_path / "copy.bmp", "--json")
    case = json.loads(result.stdout)
    assert (result.exit_code, [cell["name"] for cell in case["cells"]]) == (1, [valid_path.name])
    assert len(case["problems"]) == 3
    assert sorted(cell["name"] for cell in case["failed_cells"]) == ["absent.png", "cut.png"]
    assert (case["tally"]["failed"], "Could not be analysed" in case["provisional"][-1]) == (2, True)
    assert all(phrase in result.stderr for phrase in ("cut.png is damaged", "absent.png", "copy.bmp is the same as"))


def test_zip_of_cutouts_is_one_cell(tmp_path):
    cell = make_bar_cell()
    with zipfile.ZipFile(tmp_path / "cell.zip", "w") as archive:
        for number, finding in enumerate(cell.findings):
            x0, y0, x1, y1 = np.add(finding.box, [-5, -5, 5, 5]).astype(int)
            archive.writestr(f"{number}.png", encode_image(cell.image[y0:y1, x0:x1], "png"))
    (exported_cell,) = json.loads(run_command(tmp_path / "cell.zip", "--json", "--out", tmp_path / "out").stdout)[
        "cells"
    ]
    assert (exported_cell["kind"], len(exported_cell["chromosomes"])) == ("cutouts", 46)


def test_kind_option_applies_and_equal_names_become_distinct(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, directory in enumerate([tmp_path / "a/cell", tmp_path / "b/cell"]):
        directory.mkdir(parents=True)
        (directory / "1.png").write_bytes(encode_image(make_bar_cell(seed=seed).image[:100, :40], "png"))
    cells = json.loads(run_command("a/cell", "b/cell", "--kind", "cutouts", "--json").stdout)["cells"]
    assert [(cell["name"], cell["kind"]) for cell in cells] == [("a/cell", "cutouts"), ("b/cell", "cutouts")]


@pytest.mark.slow
def test_line_of_a_cell_counts_what_was_left_out_of_its_string(tmp_path):
    spread = draw_spread(1, crossings=0)
    image = np.pad(spread.image, ((0, 0), (0, 600)), constant_values=np.median(spread.image))
    x1 = int(spread.boxes[0, 2])
    mask = cv2.polylines(np.zeros_like(image), [spread.axes[0].astype(np.int32)], False, 1, 22) > 0
    image[:, -(x1 + 30) :][mask[:, : x1 + 30]] = image[mask]
    image[20:45, 20:45] = 60
    (tmp_path / "cell.png").write_bytes(encode_image(image, "png"))
    assert re.search(r"46,XY  \(\d to check, 1 set aside, \d unexplained\)", run_command(tmp_path).stdout)


@pytest.mark.slow
def test_blank_image_gives_no_karyogram(tmp_path):
    (tmp_path / "blank.png").write_bytes(encode_image(np.full((300, 300), 240, np.uint8), "png"))
    result = run_command(tmp_path / "blank.png", "--out", tmp_path / "out")
    assert "Result: none found" in result.stdout
    assert not list(tmp_path.glob("out/*karyogram*"))


@pytest.mark.slow
def test_command_does_not_import_django(tmp_path):
    (tmp_path / "blank.png").write_bytes(encode_image(np.full((300, 300), 240, np.uint8), "png"))
    code = (
        "import sys; from structip_web.cli import main\n"
        "main(['karyotype', 'blank.png', '--out', 'out'], standalone_mode=False)\n"
        "assert 'django' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert (tmp_path / "out/report.pdf").exists()


def test_invalid_options_are_rejected_before_analysis(spread_directory):
    assert "inside an input folder" in run_command(spread_directory, "--out", spread_directory / "out").stderr
    assert "constitutional karyotype" in run_command(spread_directory, "--acquired-in", "45,X/46,XX").stderr
