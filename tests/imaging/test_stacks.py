from io import BytesIO

import cv2
import numpy as np
import pytest
import tifffile

from structip_web.errors import InputError
from structip_web.imaging import Source, limits, read_fields, split_pages
from tests.support.image_files import encode_dicom, encode_tiff


def draw_field(seed, *, blur_sigma=0.5, radius=6):
    """Return discs under a vignette that is the same for every seed, with noise."""
    image, rng = np.zeros((160, 200), np.float32), np.random.default_rng(seed)
    for centre in rng.integers(10, 150, (25, 2)):
        cv2.circle(image, centre.tolist(), radius, 1500, -1)
    image = cv2.GaussianBlur(image, (0, 0), blur_sigma) + 300 * np.hanning(200)
    return (image + rng.normal(200, 15, image.shape)).astype(np.uint16)


FOCUS_SERIES = np.stack([draw_field(0, blur_sigma=sigma) for sigma in (4, 2, 0.5, 2)])
SHARP_PLANE, OTHER_FIELD, PROBE_SIGNALS = FOCUS_SERIES[2], draw_field(1), draw_field(2, radius=1)
CHANNELS = np.stack([PROBE_SIGNALS, SHARP_PLANE])
HYPERSTACK = np.stack([np.stack([PROBE_SIGNALS] * 4), FOCUS_SERIES])  # CZYX


def encode_series(images, *, ome=False, **options):
    with tifffile.TiffWriter(buffer := BytesIO(), ome=ome) as writer:
        for image in images:
            writer.write(image, photometric="minisblack", **options)
    return buffer.getvalue()


def assert_fields_equal(data, expected):
    np.testing.assert_array_equal(list(read_fields(Source("a.tif", data))), expected)


SINGLE_FIELD_FILES = {
    "imagej focus": encode_tiff(FOCUS_SERIES, imagej=True, metadata={"axes": "ZYX"}),
    "imagej hyperstack": encode_tiff(HYPERSTACK.swapaxes(0, 1), imagej=True, metadata={"axes": "ZCYX"}),
    "ome hyperstack": encode_series([HYPERSTACK], ome=True, metadata={"axes": "CZYX"}),
    "tifffile channels": encode_series([CHANNELS], metadata={"axes": "CYX"}),
    "interleaved channels": encode_series([np.moveaxis(CHANNELS, 0, -1)], planarconfig="contig"),
    "focus without metadata": encode_series(FOCUS_SERIES, metadata=None),
    "pyramid without flags": encode_series([SHARP_PLANE[::2, ::2], SHARP_PLANE, SHARP_PLANE[::2, ::2]], metadata=None),
    "invalid metadata": encode_series(FOCUS_SERIES, metadata=None, description="<OME><Image"),
    "dicom focus": encode_dicom(FOCUS_SERIES),
}


@pytest.mark.parametrize("name", SINGLE_FIELD_FILES)
def test_stack_gives_sharpest_plane_of_counterstain(name):
    assert_fields_equal(SINGLE_FIELD_FILES[name], [SHARP_PLANE])
    source = Source("a.tif", SINGLE_FIELD_FILES[name])
    assert split_pages(source) == [source]


def test_channel_named_dapi_is_preferred():
    metadata = {"axes": "CYX", "Channel": {"Name": ["DAPI", "FITC"]}}
    assert_fields_equal(encode_series([CHANNELS], ome=True, metadata=metadata), [PROBE_SIGNALS])


def test_different_fields_stay_separate():
    assert_fields_equal(encode_series([*FOCUS_SERIES, OTHER_FIELD], metadata=None), [SHARP_PLANE, OTHER_FIELD])
    ome_file = encode_series([CHANNELS, np.stack([OTHER_FIELD, PROBE_SIGNALS])], ome=True, metadata={"axes": "CYX"})
    assert_fields_equal(ome_file, [SHARP_PLANE, OTHER_FIELD])


def test_declared_size_beyond_the_page_count_is_harmless():
    data = encode_series(FOCUS_SERIES, metadata=None, description="ImageJ=1.54\nslices=99999999999999\n")
    assert_fields_equal(data, [SHARP_PLANE])


def test_channel_count_over_limit_is_rejected(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CHANNELS", 1)
    with pytest.raises(InputError, match="2 channels; the limit is 1"):
        split_pages(Source("a.tif", SINGLE_FIELD_FILES["interleaved channels"]))
