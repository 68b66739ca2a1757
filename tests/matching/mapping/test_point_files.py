import csv
import json
from dataclasses import replace
from io import StringIO

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from structip_web.errors import InputError
from structip_web.imaging import Source, limits
from structip_web.imaging.calibration import Calibration
from structip_web.matching import Transform, apply_transform
from structip_web.matching.formats import FORMATS, ImageInfo, read_points, write_point_list
from structip_web.matching.mapping.point_files import map_point_file
from structip_web.matching.mapping.registration import Direction, Registration

TRANSFORM = Transform("similarity", np.array([[2.0, 0, 0.5], [0, 2, 10], [0, 0, 1]]))
MOVING_IMAGE = ImageInfo(100, 100, "moving.tif", Calibration((0.5, 0.5), (0.5, 0.5)))
FIXED_IMAGE = ImageInfo(220, 220, "fixed.png")
REGISTRATION = Registration(TRANSFORM, MOVING_IMAGE, FIXED_IMAGE)


def map_text(text, registration=REGISTRATION, unit="auto"):
    return map_point_file(Source("a.csv", text.encode()), Direction(registration), unit).data.decode()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id,x,y,type\n007,80,2,=CD8\n\n3, 1,90, b \n", "id,x,y,type\n007,160.5,14,=CD8\n\n3, 2.5,190, b \n"),
        ("\ufeffTitle\r\nY;n;X\r\n2;1,5;80\r\n", "\ufeffTitle\r\nY;n;X\r\n14;1,5;160,5\r\n"),
        ('n,x,y\r"a\r""b"",",80,"2,0"\r', 'n,x,y\r"a\r""b"",","160,5","14"\r'),
        ("  80   2\n 1 90 \n", "  160.5   14\n 2.5 190 \n"),
        ("Centroid X px\tCentroid Y px\n80.5\t2.5\n", "Centroid X px\tCentroid Y px\n161\t14.5\n"),
        ("x (µm),y (µm)\n40,1\n", "x (µm),y (µm)\n40.125,3.5\n"),
        (" ,Area,X,Y\n1,9,40,1\n", " ,Area,X,Y\n1,9,160.5,14\n"),
        ("label,r,a,s,defined\na,-80,-2,5,1\nb,0,0,0,0\n", "label,r,a,s,defined\na,-160.5,-14,5,1\nb,0,0,0,0\n"),
    ],
)
def test_only_coordinates_change(text, expected):
    assert map_text(text) == expected


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.text('a,;"\n é#', max_size=6), min_size=1, max_size=4), st.sampled_from(",;\t"))
def test_other_columns_are_preserved(notes, delimiter):
    rows = [[f"n{note}", 60 + index, index, f"n{note}"] for index, note in enumerate(notes)]
    csv.writer(file := StringIO(), delimiter=delimiter).writerows([["a", "x (px)", "y (px)", "b"], *rows])
    try:
        read_points(Source("a.csv", file.getvalue().encode()))
    except InputError:  # The delimiter cannot be detected if every row spans several lines.
        return
    _, *mapped_rows = csv.reader(StringIO(map_text(file.getvalue()), newline=""), delimiter=delimiter)
    assert [(row[0], int(row[2]), row[3]) for row in mapped_rows] == [(row[0], 2 * row[2] + 10, row[3]) for row in rows]


@pytest.mark.parametrize("format", [name for name in FORMATS if FORMATS[name].write_list])
def test_every_format_maps_in_both_directions(format):
    points = np.array([[80.0, 2], [10, 90]])
    file = write_point_list(format, points, image=MOVING_IMAGE)
    mapped_file = map_point_file(file, Direction(REGISTRATION), "auto")
    np.testing.assert_allclose(read_points(mapped_file, image=FIXED_IMAGE).points, TRANSFORM(points))
    restored_file = map_point_file(mapped_file, Direction(REGISTRATION, inverse=True), "auto")
    np.testing.assert_allclose(read_points(restored_file, image=MOVING_IMAGE).points, points)


def test_tps_keeps_missing_landmarks_curves_and_fields():
    text = "LM=2\n-1 -1\n10 89\nCURVES=1\nPOINTS=1\n20 79\nIMAGE=moving.tif\nID=sp17\nSCALE=0.001\n"
    assert map_text(text) == (
        "LM=2\n-1.0 -1.0\n20.5 189.0\nCURVES=1\nPOINTS=1\n40.5 169.0\nIMAGE=fixed.png\nID=sp17\nSCALE=0.0005\n"
    )
    assert map_text(text, replace(REGISTRATION, transform=Transform())).endswith("SCALE=0.001\n")


def test_transform_file_restores_image_geometry():
    restored = Registration.from_file(REGISTRATION.build_file())
    assert (restored.moving, restored.fixed) == (MOVING_IMAGE, FIXED_IMAGE)
    document = REGISTRATION.to_json() | {"fixed": {"width": 0, "height": 5}}
    with pytest.raises(InputError, match=r"t\.json: fixed\.width"):
        Registration.from_file(Source("t.json", json.dumps(document).encode()))


def test_transform_without_image_geometry_maps_only_pixels():
    registration = Registration.from_file(Source("t.json", json.dumps(TRANSFORM.to_json()).encode()))
    assert map_text("x,y\n1,2\n", registration) == "x,y\n2.5,14\n"
    with pytest.raises(InputError, match="the transform has no pixel sizes"):
        map_text("x (µm),y (µm)\n1,2\n", registration)
    with pytest.raises(InputError, match="the transform has no image sizes"):
        map_text("LM=1\n1 2\n", registration)


def test_large_table_is_mapped_as_a_small_one(monkeypatch):
    rows = [f'{index % 97}.5,{index % 89},"{"a\n" * (index % 5 == 0)}b"\r\n' for index in range(600)]
    text = "\ufeffTitle\r\nx (px),y (px),note\r\n" + "".join(rows)
    expected = map_text(text)
    monkeypatch.setattr(limits, "MAX_TABLE_BYTES", 1000)
    assert apply_transform(REGISTRATION, Source("a.csv", text.encode())).data.decode() == expected
    with pytest.raises(InputError, match=r"a\.csv, line 723: 'n/a' is not"):
        apply_transform(REGISTRATION, Source("a.csv", f"{text}n/a,1,b\r\n".encode()))


def test_minutia_angles_rotate_with_transform():
    quarter_turn = Transform("rigid", np.array([[0.0, -1, 100], [1, 0, 0], [0, 0, 1]]))
    file = map_point_file(Source("a.xyt", b"10 20 0 80\n30 40 300 7\n"), Direction(Registration(quarter_turn)), "auto")
    assert (file.name, file.data) == ("mapped-to-fixed.xyt", b"80 10 90 80\n60 30 30 7\n")


@pytest.mark.parametrize(
    ("y", "angles", "mapped_y", "mapped_angles"),
    [(80, [11, 22, 124, 349], 210, [281, 292, 34, 259]), (20, [5, 11, 62, 174], 10, [140, 146, 17, 129])],
    ids=["default", "m1"],
)
def test_mindtct_minutiae_keep_their_convention(y, angles, mapped_y, mapped_angles):
    source = Source("a.xyt", "".join(f"10 {y} {angle} 9\n" for angle in angles).encode())
    point_file = read_points(source, image=MOVING_IMAGE)
    assert point_file.points.tolist() == [[10, 20]] * 4
    np.testing.assert_allclose(point_file.angles % 360, [349, 338, 236, 11], atol=1)
    quarter_turn = Transform("rigid", np.array([[0.0, -1, 100], [1, 0, 0], [0, 0, 1]]))
    registration = replace(REGISTRATION, transform=quarter_turn)
    file = map_point_file(source, Direction(registration), "auto")
    assert file.data.decode() == "".join(f"80 {mapped_y} {angle} 9\n" for angle in mapped_angles)
    assert map_point_file(file, Direction(registration, inverse=True), "auto").data == source.data
