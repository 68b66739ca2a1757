import csv
import json
from contextlib import suppress
from io import StringIO

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from structip_web.errors import InputError
from structip_web.imaging import Source, limits
from structip_web.matching.formats import FORMATS, ImageInfo, read_points, write_point_list, write_points

POINTS = [[10.5, 20.0], [30.0, 4.25]]
PARTNERS = [[1.0, 2.0], [3.0, 4.0]]
IMAGE = ImageInfo(60, 50, "wing.png")
FCSV_HEADER = (
    "# Markups fiducial file version = 5.6\n# CoordinateSystem = {}\n"
    "# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID\n"
)
QGIS_ROWS = "1.5,-2.5,11,-20.5,1,0,0,0\n3.5,-4.5,30.5,-4.75,1,0,0,0\n"


def parse_text(text, **options):
    return read_points(Source("p.txt", text if isinstance(text, bytes) else text.encode()), **options)


def build_markups_json(coordinate_system, *points):
    return json.dumps(
        {"markups": [{"type": "Fiducial", "coordinateSystem": coordinate_system, "controlPoints": points}]}
    )


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("csv", "x,y\n10.5,20\n30,4.25"),
        ("csv", "\ufeffY;X\r\n20;10,5\r\n\r\n4,25;30\r\n;\r\n"),
        ("csv", "Wing 3\nImage size,60,50\n\nName\tX (px)\tY (px)\tnote\t\n#1\t10.5\t20\t\t\nb\t30\t4.25\tok\t\n"),
        ("csv", 'sep=,\nx,y\n"10,5",20\n30,"4,25"\n'),
        ("csv", "row,col\r20,10.5\r4.25,30\r"),
        ("csv", "x,y,z\n10.5,20,7\n# checked\n30,4.25,7\n"),
        ("csv", "x,y,\n10.5,20,a\n30,4.25\n"),
        ("csv", "# y x\n2.0e+01 1.05e+01\n4.25e+00 3.0e+01\n"),
        ("csv", "10.5,20\n30,4.25\n"),
        ("csv", "Landmarks\n10,5;20\n30;4,25\n"),
        ("csv", "  10,5   20\n  30   4,25\n"),
        ("csv", "left eye,10.5,20\nright eye,30,4.25\n"),
        ("imagej", " ,Area,Mean,X,Y,Slice\n1,0,9,10.500,20,3\n2,0,8,30,4.250,3\n"),
        ("imagej", " \tLabel\tX\tY\n1\twing.png\t10.5\t20\n2\twing.png\t30\t4.25\n"),
        ("napari", "index,axis-0,axis-1\n0.0,20,10.5\n1.0,4.25,30\n"),
        ("napari", "index,axis-0,axis-1,axis-2\n0.0,31,20,10.5\n1.0,31,4.25,30\n"),
        ("elastix", "point\n2\n10.5 20\n30 4.25"),
        ("elastix", "index\r\n2\r\n10.5\t20\t0\r\n30\t4.25\t0\r\n"),
        ("tps", "LM=2\n10.5 29\n30 44.75\nCURVES=1\nPOINTS=1\n1 1\nIMAGE=x.jpg\nID=0\nSCALE=0.01\n"),
        ("tps", "LM=1\n1 1\nIMAGE=leg.jpg\nlm=2\n10,5 29\n30 44,75\nIMAGE=C:\\flies\\Wing.JPG\n"),
        ("slicer", FCSV_HEADER.format("LPS") + "0,10.5,20,0,0,0,0,1,1,1,0,a,,\n1,30,4.25,0,0,0,0,1,1,1,0,b,,\n"),
        (
            "slicer-ras",
            FCSV_HEADER.format("0") + "0,-10.5,-20,5,0,0,0,1,1,1,0,a,,\r,2,0\n1,-30,-4.25,5,0,0,0,1,1,1,0,b,,\r,2,0\n",
        ),
        ("slicer-ras", "label,r,a,s,defined\na,-10.5,-20,0,1\nc,0,0,9,0\nb,-30,-4.25,0,1\n"),
        ("slicer-json", build_markups_json("RAS", {"position": [-10.5, -20, 1]}, {"position": [-30, -4.25, 1]})),
    ],
)
def test_point_list_variants_parse_to_same_points(format, text):
    point_file = parse_text(text, image=IMAGE)
    assert (point_file.format, point_file.points.tolist(), point_file.partners) == (format, POINTS, None)


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("csv-pairs", "Fixed X;Fixed Y;Moving X;Moving Y\n1;2;10,5;20\n3;4;30;4,25\n"),
        ("bigwarp", '"Pt-0","true","10.5","20","1","2"\n"Pt-1","true","30","4.25","3","4"\n'),
        ("bigwarp", "Pt-0;TRUE;10,5;20;0;1;2;5\nPt-1;TRUE;30;4,25;0;3;4;5\n"),
        ("qgis-old", "mapX,mapY,pixelX,pixelY,enable,dX,dY,residual\n" + QGIS_ROWS),
        (
            "qgis",
            '#CRS: GEOGCRS["WGS 84",ID["EPSG",4326],AXIS[1,2,"x"]]\nmapX,mapY,sourceX,sourceY,enable,dX,dY,residual\n'
            + QGIS_ROWS,
        ),
    ],
)
def test_pair_formats_parse_to_moving_and_fixed_points(format, text):
    point_file = parse_text(text)
    assert (point_file.format, point_file.points.tolist(), point_file.partners.tolist()) == (format, POINTS, PARTNERS)


@pytest.mark.parametrize(
    ("text", "names", "skipped"),
    [
        ("a,false,1,2,3,4\nb,true,1,2,3,4\nc,true,1,2,Infinity,Infinity\n", ["b"], ["a", "c"]),
        ("mapX,mapY,pixelX,pixelY,enable\n1,2,3,4,0\n1,2,3,4,1\n", ["2"], ["1"]),
        ("LM=2\n-1 -1\n3 4\n", ["2"], ["1"]),
        (FCSV_HEADER.format("LPS") + "0,0,0,0,0,0,0,1,1,1,0,a,,,3,0\n1,3,4,5,0,0,0,1,1,1,0,b,,,2,0\n", ["b"], ["a"]),
        (
            build_markups_json(
                "LPS", {"label": "a", "position": "", "positionStatus": "undefined"}, {"position": [1, 2, 3]}
            ),
            ["2"],
            ["a"],
        ),
    ],
)
def test_disabled_points_are_listed_as_skipped(text, names, skipped):
    point_file = parse_text(text)
    assert (point_file.names, point_file.skipped, len(point_file.points)) == (names, skipped, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "is empty"),
        ("x,y\n", "holds no points"),
        (b"x,y,name\n1,2,\xe9\n", "line 2: this is not UTF-8"),
        (b"PK\3\4", "is a workbook"),
        ("x,y\n1,2\n\n3,\n", "line 4: a number is missing"),
        ("x,y\n1,2\nnan,4\n", "line 3: 'nan' is not a plain number"),
        ("x,y\n#DIV/0!,2\n3,4\n", "line 2: '#DIV/0!' is not"),
        ("x,y\n1,2\n1e999,4\n", "line 3: a coordinate is beyond"),
        ("x,y\n1,5,2,5\n", "line 2: expected 2 cells, but found 4. With decimal commas"),
        ("name,x,y,size\na,1,2,3\n1,2,3\n", "line 3: expected 4 cells"),
        ('x,y\n"1,234",56\n', "line 2: '1,234' could be 1234 or 1.234"),
        ("x;y\n56;1.234\n", "line 2: '1.234' could be 1234 or 1,234"),
        ("x;y\n1,5;2\n1.234;2\n", "line 3: '1.234' and '1,5' use different marks"),
        ('x,y,name\n1,2,"a\n3,4,b\n', "line 2: a quotation mark"),
        ("name,x,y\na,1,2\nTotal,1,2\n", "line 3: 'Total' looks like a summary"),
        ("x,y,x,y\n1,2,3,4\n", "line 1: two columns are named x"),
        ("lat,lon\n1,2\n", "line 1: 'lat,lon' is neither a point nor a header"),
        ("1,2\nx,y\n3,4\n", "line 2: 'x' is not"),
        ("5,1,2\n9,3,4\n", "line 1: these 3 columns could be"),
        ("1,5,2,5\n", "line 1: these 4 columns could be"),
        ("point\n3\n1 2\n3 4\n", "line 2: '3' points are announced, but 2 lines follow"),
        ("LM=1\n1 2\nLM=1\n3 4\n", "line 3: the file holds 2 specimens"),
        ("a,true,1,2,3,4\nb,maybe,1,2,3,4\n", "line 2: 'maybe' should say whether"),
        ("a,tru,1,2,3,4\nb,true,1,2,3,4\n", "line 1"),
        (FCSV_HEADER.format("2") + "0,1,2,0,0,0,0,1,1,1,0,a,,\n", "needs a line '# CoordinateSystem"),
        ('{"markups": [', "is not a 3D Slicer point list: Invalid JSON"),
        ("x,y,z\n1,2,3\n1,2,4\n", "line 3: the points are 3D"),
        (" ,X,Y,Slice\n1,1,2,1\n2,1,2,2\n", "line 3: the points are 3D"),
        ("index,axis-0,axis-1,axis-2\n0,1,2,3\n1,2,2,3\n", "line 3: the points are 3D"),
        ("a,true,1,2,0,4,5,6\nb,true,1,2,0,4,5,7\n", "line 2: the points are 3D"),
        ("point\n2\n1 2 3\n1 2 4\n", "line 4: the points are 3D"),
        ("LM3=2\n1 2 3\n1 2 4\n", "line 3: the points are 3D"),
        (
            FCSV_HEADER.format("RAS") + "0,1,2,0,0,0,0,1,1,1,0,a,,\n1,1,2,3,0,0,0,1,1,1,0,b,,\n",
            "line 5: the points are 3D",
        ),
        (
            build_markups_json("LPS", {"position": [1, 2, 3]}, {"label": "b", "position": [1, 2, 4]}),
            "point b: the points are 3D",
        ),
    ],
)
def test_invalid_or_ambiguous_file_error_names_cause(text, message):
    with pytest.raises(InputError) as error_info:
        parse_text(text)
    assert str(error_info.value).startswith("p.txt")
    assert message in str(error_info.value)


def test_headerless_row_numbers_are_not_coordinates():
    assert parse_text("1,5,6\n2,7,8\n3,9,9\n").points.tolist() == [[5, 6], [7, 8], [9, 9]]


def test_points_outside_image_are_rejected():
    with pytest.raises(InputError, match="2 of its 2 points lie outside wing"):
        parse_text("x,y\n100,2\n3,-40\n", image=IMAGE)


def test_explicit_format_overrides_detection():
    with pytest.raises(InputError, match="no header with the columns axis0, axis1"):
        parse_text("x,y\n1,2\n", format="napari")
    with pytest.raises(InputError, match="'svg' is not a point format"):
        parse_text("x,y\n1,2\n", format="svg")


def test_point_count_over_limit_is_rejected(monkeypatch):
    monkeypatch.setattr(limits, "MAX_POINTS", 2)
    with pytest.raises(InputError, match="the limit is 2"):
        parse_text("1,2\n" * 3)


def test_oversized_table_is_rejected_before_parsing():
    with pytest.raises(InputError, match="line 1: there are more than 1,000 cells"):
        parse_text("1," * 1001)
    with pytest.raises(InputError, match="too many rows"):
        parse_text("1,2\n" * 200_000)


def test_writers_reject_invalid_arguments():
    with pytest.raises(InputError, match="2 moving points cannot be paired with 1"):
        write_points("csv", POINTS, PARTNERS[:1])
    with pytest.raises(InputError, match="holds pairs"):
        write_point_list("qgis", POINTS)
    with pytest.raises(InputError, match="names must have one entry for each of the 2 points, got 1"):
        write_point_list("csv", POINTS, ["a"])


DETERMINISTIC_SETTINGS = settings(max_examples=25, derandomize=True, deadline=None)
point_lists = st.lists(st.tuples(st.floats(0, 49), st.floats(0, 49)), min_size=1, max_size=6).map(np.array)
special_character_names = st.text("=+-@'\",;#é点1 ", min_size=1, max_size=6).map(
    lambda name: " ".join(name.split()) or "a"
)


@pytest.mark.parametrize("format", FORMATS)
@DETERMINISTIC_SETTINGS
@given(point_lists, special_character_names)
def test_format_round_trips(format, moving, name):
    fixed, names = 49 - moving, [f"{name}{index}" for index in range(len(moving))]
    first_file, *other_files = (
        read_points(file, image=IMAGE) for file in write_points(format, moving, fixed, names, images=(IMAGE, IMAGE))
    )
    assert first_file.format == ("csv" if format == "imagej" else format)  # two columns have no signature
    np.testing.assert_allclose(first_file.points, moving, atol=1e-12)
    np.testing.assert_allclose(other_files[0].points if other_files else first_file.partners, fixed, atol=1e-12)
    assert first_file.names == names or format in ("imagej", "qgis", "qgis-old", "elastix", "tps")


@settings(DETERMINISTIC_SETTINGS, max_examples=200)
@given(
    point_lists,
    st.sampled_from([",", ";", "\t"]),
    st.sampled_from(".,"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.permutations(["x", "y", "name", "size"]),
    st.sampled_from(["", "\ufeff", "Day 3, wing\n\n"]),
)
def test_csv_dialects_parse_to_same_points(points, delimiter, decimal_mark, newline, columns, preamble):
    file = StringIO()
    writer = csv.DictWriter(file, columns, delimiter=delimiter, lineterminator=newline)
    writer.writeheader()
    for x, y in points:
        writer.writerow(
            {
                "x": f"{x:.2f}".replace(".", decimal_mark),
                "y": f"{y:.4f}".replace(".", decimal_mark),
                "name": "a 1",
                "size": 3,
            }
        )
    np.testing.assert_allclose(parse_text(preamble + file.getvalue()).points, points, atol=0.0051)


@pytest.mark.parametrize("format", FORMATS)
@settings(DETERMINISTIC_SETTINGS, max_examples=60)
@given(st.integers(0, 500), st.integers(0, 20), st.text('0,;. \t\n\r"#=-ex{\0', max_size=3))
def test_corrupted_file_parses_or_raises_input_error(format, offset, deleted_length, inserted_text):
    text = write_points(format, POINTS, PARTNERS)[0].data.decode()
    offset %= len(text)
    for requested_format in (None, format):
        with suppress(InputError):
            point_file = parse_text(
                text[:offset] + inserted_text + text[offset + deleted_length :], format=requested_format
            )
            assert point_file.points.shape == (len(point_file.names), 2)
            assert np.isfinite(point_file.points).all()
