import csv
import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from structip_web.cli import main
from structip_web.imaging import encode_image
from structip_web.imaging.tables import read_table
from structip_web.matching.formats import ImageInfo
from structip_web.matching.formats.tps import Specimen, read_specimens
from tests.support.specimens import IMAGE_SIDE, make_specimen

IMAGE = ImageInfo(IMAGE_SIDE, IMAGE_SIDE)


@pytest.fixture
def landmarks(tmp_path, monkeypatch):
    """Write four specimens. The first two are the examples, with a curve along a vein."""
    monkeypatch.chdir(tmp_path)
    landmarks, records = [], []
    for index in range(4):
        image, points = make_specimen(index)
        Path(f"s{index}.png").write_bytes(encode_image(image, "png"))
        landmarks.append(points.round(2))
        fields = {"IMAGE": f"C:\\wings\\s{index}.png", "ID": f"fly {index}", "SCALE": "0.002"}
        records.append(Specimen(landmarks[-1], {"CURVES": [np.linspace(points[1], points[5], 4)[1:3]]}, fields))
    records[1].landmarks[2] = np.nan
    Path("examples.tps").write_bytes(b"".join(record.encode(IMAGE) for record in records[:2]))
    return landmarks


def run_landmark(arguments, exit_code=0):
    result = CliRunner().invoke(main, ["landmark", *arguments.split()], catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.output


@pytest.mark.slow
def test_collection_is_written_as_tps_and_wide_csv(landmarks):
    Path("corrections.csv").write_text("image;landmark;x;y\ns3.png;1;NA;NA\ns3;2;20,5;30\n")
    run_landmark("s1.png s2.png s3.png --examples examples.tps --corrections corrections.csv --out out")
    examples, specimens = (read_specimens(read_table(path)) for path in ("examples.tps", "out/landmarks.tps"))
    for example, specimen in zip(examples, specimens, strict=False):
        assert specimen.fields == example.fields
        np.testing.assert_allclose(specimen.landmarks, example.landmarks)
    assert [(specimen.fields["ID"], len(specimen.curves["CURVES"][0])) for specimen in specimens[2:]] == [
        ("s2", 2),
        ("s3", 2),
    ]
    np.testing.assert_allclose(specimens[2].flip_y_axis(IMAGE).landmarks, landmarks[2], atol=2.5)

    rows = list(csv.DictReader(Path("out/landmarks.csv").read_text().splitlines()))
    assert (rows[0]["scale"], rows[1]["x3"], rows[3]["x1"], rows[3]["x2"]) == ("0.002", "", "", "20.5")
    report = json.loads(Path("out/landmark.json").read_text())
    assert max(report["specimens"], key=lambda specimen: specimen["procrustes_distance"])["image"] == "s3.png"


@pytest.mark.slow
def test_unaligned_image_is_written_as_missing(landmarks):
    Path("blank.png").write_bytes(encode_image(np.zeros((50, 50), np.uint8), "png"))
    assert "blank.png: not aligned" in run_landmark("blank.png --examples examples.tps --out out", 3)
    assert not read_specimens(read_table("out/landmarks.tps"))[2].present_mask.any()


def test_example_without_image_is_rejected(landmarks):
    Path("s1.png").unlink()
    assert "the image 's1.png'" in run_landmark("s2.png --examples examples.tps --out out", 1)
