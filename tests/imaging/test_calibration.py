from io import BytesIO

import numpy as np
import pydicom
import pytest
import SimpleITK
from PIL import Image

from structip_web.errors import InputError
from structip_web.imaging import Source
from structip_web.imaging.calibration import read_calibration
from tests.support.calibrated import make_calibrated_file, make_tiff_file

PIXELS = np.zeros((8, 8), np.uint8)
OME_SIZES = {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.5}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, None),
        ({"resolution": (300, 300), "resolutionunit": "inch"}, None),
        ({"resolution": (20000, 10000), "resolutionunit": "centimeter"}, (0.5, 1)),
        ({"description": "ImageJ=1.54f\nunit=\\u00B5m\n", "resolution": (2, 4), "metadata": None}, (0.5, 0.25)),
        ({"imagej": True, "resolution": (2, 2), "metadata": {"unit": "mm"}}, (500, 500)),
        ({"imagej": True, "resolution": (2, 2), "metadata": {"unit": "pixel"}}, None),
        ({"ome": True, "metadata": OME_SIZES}, (0.25, 0.5)),
        ({"ome": True, "metadata": {"PhysicalSizeX": -1}}, None),
        ({"description": "Aperio Image Library|AppMag = 20|MPP = 0.499", "metadata": None}, (0.499, 0.499)),
    ],
)
def test_tiff_pixel_size_is_read_in_micrometres(options, expected):
    assert read_calibration(make_tiff_file("a.tif", PIXELS, **options)).pixel_size == expected


def test_dicom_spacing_is_row_then_column():
    dataset = pydicom.examples.ct
    dataset.PixelSpacing = [0.5, 0.25]
    dataset.save_as(file := BytesIO())
    assert read_calibration(Source("a.dcm", file.getvalue())).pixel_size == (250, 500)


@pytest.mark.parametrize("extension", ["png", "jpg", "tif"])
@pytest.mark.parametrize("options", [{}, {"dpi": (300, 150)}])
def test_itk_spacing_matches_simpleitk(tmp_path, extension, options):
    Image.fromarray(PIXELS).save(path := tmp_path / f"a.{extension}", **options)
    assert read_calibration(path).itk_spacing == pytest.approx(SimpleITK.ReadImage(path).GetSpacing())


def test_given_pixel_size_replaces_that_of_file():
    file = make_calibrated_file("a.tif", PIXELS, 0.5)
    assert read_calibration(file, 2).pixel_size == (2, 2)
    with pytest.raises(InputError, match="pixel_size must be from"):
        read_calibration(file, float("nan"))
