import numpy as np
import pytest

from structip_web.errors import InputError
from structip_web.imaging import Source
from structip_web.imaging.calibration import Calibration
from structip_web.matching.formats import FORMATS, ImageInfo, read_points, write_points
from structip_web.matching.formats.units import UnitError

POINTS = np.array([[40.0, 20], [180, 160]])
FINE_IMAGE = ImageInfo(200, 200, "fine.tif", Calibration((0.5, 0.5), (0.5, 0.5), (0.0005, 0.0005)))
COARSE_IMAGE = ImageInfo(200, 200, "coarse.tif", Calibration((2, 2), (2, 2)))
PRINTED_IMAGE = ImageInfo(200, 200, "photo.tif", Calibration(None, (0.01, 0.01), (0.254, 0.254)))


def parse_text(text, image, **options):
    return read_points(Source("p.txt", text.encode()), image=image, fixed_image=image, **options)


@pytest.mark.parametrize(
    ("text", "image"),
    [
        ("X (µm),Y (µm)\n20,10\n90,80\n", FINE_IMAGE),
        ("x_um,y_um\n20,10\n90,80\n", FINE_IMAGE),
        ("x [mm];y [mm]\n0,02;0,01\n0,09;0,08\n", FINE_IMAGE),
        ("Centroid X µm\tCentroid Y µm\n20.25\t10.25\n90.25\t80.25\n", FINE_IMAGE),
        ("Centroid X px\tCentroid Y px\n40.5\t20.5\n180.5\t160.5\n", FINE_IMAGE),
        ("x,y\n40,20\n180,160\n", FINE_IMAGE),
        ("x,y\n40,20\n180,160\n", COARSE_IMAGE),
        ("moving_x_um,moving_y_um,fixed_x_um,fixed_y_um\n20,10,1,1\n90,80,2,2\n", FINE_IMAGE),
        (" ,X,Y\n1,20,10\n2,90,80\n", FINE_IMAGE),
        (" ,X,Y\n1,80,40\n2,360,320\n", COARSE_IMAGE),
        (" ,X,Y\n1,0.4,0.2\n2,1.8,1.6\n", PRINTED_IMAGE),
        (" ,X,Y\n1,40,20\n2,180,160\n", FINE_IMAGE),
        ("a,true,20,10,20,10\nb,true,90,80,90,80\n", FINE_IMAGE),
        ("point\n2\n0.02 0.01\n0.09 0.08\n", FINE_IMAGE),
        ("point\n2\n80 40\n360 320\n", COARSE_IMAGE),
        ("point\n2\n40 20\n180 160\n", COARSE_IMAGE),
        ("point\n2\n10.16 5.08\n45.72 40.64\n", PRINTED_IMAGE),
        ("index\n2\n40 20\n180 160\n", FINE_IMAGE),
        ("label,r,a,s\na,-0.02,-0.01,0\nb,-0.09,-0.08,0\n", FINE_IMAGE),
    ],
)
def test_points_are_converted_to_pixels(text, image):
    np.testing.assert_allclose(parse_text(text, image).points, POINTS)


def test_inferred_unit_is_reported():
    assert parse_text(" ,X,Y\n1,20,10\n", FINE_IMAGE).notes == (
        "p.txt states no unit, and was read in µm (0.5 per pixel).",
    )


@pytest.mark.parametrize(
    ("text", "image", "unit"),
    [
        ("x,y\n20,10\n90,80\n", FINE_IMAGE, "um"),
        ("x,y\n80,40\n360,320\n", COARSE_IMAGE, "um"),
        (" ,X,Y\n1,40,20\n2,180,160\n", COARSE_IMAGE, "px"),
    ],
)
def test_ambiguous_unit_must_be_chosen(text, image, unit):
    with pytest.raises(UnitError, match="Choose the unit"):
        parse_text(text, image)
    np.testing.assert_allclose(parse_text(text, image, unit=unit).points, POINTS)


def test_unconvertible_unit_is_rejected():
    with pytest.raises(UnitError, match=r"photo\.tif has no pixel size"):
        parse_text("x (µm),y (µm)\n1,2\n", PRINTED_IMAGE)
    with pytest.raises(InputError, match="mix mm and um"):
        parse_text("x (µm),y (mm)\n1,2\n", FINE_IMAGE)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("image", [FINE_IMAGE, COARSE_IMAGE, PRINTED_IMAGE])
def test_format_round_trips_on_calibrated_image(format, image):
    file = write_points(format, POINTS, POINTS, images=(image, image))[0]
    np.testing.assert_allclose(read_points(file, image=image, fixed_image=image).points, POINTS)


def test_exports_are_in_the_unit_and_layout_that_each_program_imports():
    def export(format, **options):
        return write_points(format, POINTS, POINTS, images=(FINE_IMAGE, COARSE_IMAGE), **options)[0].data.decode()

    assert export("bigwarp").startswith("1,true,20.0,10.0,80.0,40.0")
    assert export("elastix").startswith("point\n2\n0.02 0.01\n")
    assert export("imagej") == "40.0\t20.0\n180.0\t160.0\n"
    assert export("qgis", crs='GEOGCRS["WGS 84"]').startswith('#CRS: GEOGCRS["WGS 84"]\r\nmapX,')
