from io import BytesIO

import cv2
import numpy as np
import pytest
import tifffile

from structip_web.errors import InputError
from structip_web.imaging import Source, open_source
from structip_web.imaging.calibration import read_calibration
from structip_web.imaging.lazy_sources import StreamSource
from structip_web.imaging.slide_levels import read_overview
from structip_web.imaging.slide_writer import iter_tile_slices, write_pyramid
from structip_web.imaging.slides import open_slide
from tests.support.calibrated import make_tiff_file
from tests.support.slides import make_pyramid_file, make_sparse_slide_file

HEIGHT, WIDTH = 301, 2101


def make_pixels(*sample_shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, 250, (HEIGHT, WIDTH, *sample_shape)).astype(dtype)


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (make_pixels(), {}),
        (make_pixels(dtype=np.uint16), {"subifds": False, "compression": "lzw", "predictor": True}),
        (make_pixels(dtype=np.float32), {"compression": None, "tile": (48, 240)}),
        (make_pixels(3), {"photometric": "rgb", "subifds": False}),
        (make_pixels(4), {"photometric": "rgb"}),
        (make_pixels(3), {"photometric": "rgb", "compression": 33005, "compressionargs": {"reversible": True}}),
    ],
    ids=["subifds", "pages", "float", "rgb", "alpha", "jpeg2000"],
)
def test_regions_of_every_level_equal_stored_pixels(pixels, options):
    ((image,),) = open_slide(make_pyramid_file("a.tif", pixels, **options)).planes
    pixels, rng = pixels[..., :3] if pixels.ndim == 3 else pixels, np.random.default_rng(0)
    assert [factors.tolist() for factors in image.downsamples] == [[1, 1], [2, 2], [4, 4]]
    for factor, level in zip((1, 2, 4), image.levels, strict=True):
        for _ in range(5):
            slices = tuple(slice(*sorted(rng.integers(0, length + 9, 2))) for length in level.shape[:2])
            np.testing.assert_array_equal(level[slices], pixels[::factor, ::factor][slices])


@pytest.mark.parametrize(
    "options",
    [{"ome": True, "metadata": {"axes": "CYX"}}, {"planarconfig": "separate"}, {"subifds": False}],
    ids=["ome", "planar", "pages"],
)
def test_channels_are_separate_images(options):
    pixels = np.moveaxis(make_pixels(2), -1, 0)
    slide = open_slide(make_pyramid_file("a.tif", pixels, **options))
    for (image,), expected in zip(slide.planes, pixels, strict=True):
        np.testing.assert_array_equal(image.levels[1][:, :], expected[::2, ::2])


def test_thumbnail_and_label_of_svs_are_not_levels():
    pixels, options = make_pixels(3), {"compression": "zstd", "metadata": None}
    with tifffile.TiffWriter(file := BytesIO()) as writer:
        writer.write(pixels, tile=(240, 240), description="Aperio Image Library|MPP = 0.499", **options)
        writer.write(pixels[::3, ::3], **options)
        writer.write(pixels[::4, ::4], tile=(240, 240), **options)
        writer.write(pixels[:200, :200], subfiletype=1, tile=(240, 240), **options)
    source = Source("a.svs", file.getvalue())
    slide = open_slide(source)
    assert [level.shape[1] for level in slide.planes[0][0].levels] == [WIDTH, 526]
    assert (slide.has_unread_pages, read_calibration(source).pixel_size) == (False, (0.499, 0.499))


def test_overview_and_region_are_area_averages():
    pixels = make_pixels()[:300, :2100]
    ((image,),) = open_slide(make_pyramid_file("a.tif", pixels, factors=(4,))).planes
    expected = cv2.resize(pixels, (1050, 150), interpolation=cv2.INTER_AREA)
    np.testing.assert_array_equal(read_overview(image, 1050), expected)
    np.testing.assert_array_equal(image.read_region(500, 20, 300, 100, 2), expected[20:120, 500:800])


def test_only_headers_and_requested_tiles_are_read(tmp_path):
    class CountingStream(BytesIO):
        byte_count = 0

        def read(self, size):
            self.byte_count += size
            return super().read(size)

    file = make_pyramid_file("a.tif", np.tile(make_pixels(), (10, 1)))
    stream = CountingStream(file.data)
    open_slide(StreamSource("a.tif", stream)).planes[0][0].read_region(900, 900, 100, 100, 1)
    assert stream.byte_count < file.size / 4
    file.save(tmp_path / "a.tif")
    assert open_slide(open_source(tmp_path / "a.tif")).planes[0][0].shape == (10 * HEIGHT, WIDTH)


def test_storage_error_is_not_reported_as_damage():
    class FailingStream(BytesIO):
        def read(self, size):
            if self.tell() > 1000:
                raise ConnectionError
            return super().read(size)

    file = make_pyramid_file("a.tif", make_pixels())
    with pytest.raises(ConnectionError):
        open_slide(StreamSource("a.tif", FailingStream(file.data)))


def test_small_or_flat_images_are_not_slides():
    assert open_slide(make_pyramid_file("small.tif", make_pixels()[:, :2048])) is None
    assert open_slide(make_tiff_file("flat.tif", make_pixels(), tile=(256, 256))) is None
    assert open_slide(make_tiff_file("strips.tif", make_pixels())) is None
    assert not open_slide(make_sparse_slide_file("flat.tif", 20_000, 20_000, factors=())).has_pyramid
    assert not open_slide(make_sparse_slide_file("gap.tif", 20_000, 20_000, factors=(16,))).has_pyramid


def test_slides_beyond_limits_are_rejected():
    with pytest.raises(InputError, match=r"wide\.tif has 250,001 x 1,024 pixels; the limit is 250,000 a side"):
        open_slide(make_sparse_slide_file("wide.tif", 250_001, 1024))
    with pytest.raises(InputError, match=r"A tile of coarse\.tif takes 26 MB; the limit is 17 MB"):
        open_slide(make_sparse_slide_file("coarse.tif", 20_000, 20_000, factors=(), tile_side=5120))


def test_damaged_slide_raises_only_input_error():
    data, rng = make_pyramid_file("a.tif", make_pixels() // 100).data, np.random.default_rng(0)
    with pytest.raises(InputError, match=r"a\.tif is damaged or incomplete"):
        open_slide(Source("a.tif", data[: len(data) // 2]))
    error_count = 0
    for _ in range(150):
        damaged = bytearray(data)
        damaged[rng.integers(4, 450)] = rng.integers(256)
        try:
            if slide := open_slide(Source("a.tif", bytes(damaged))):
                slide.planes[0][0].levels[0][:300, :600]
        except InputError:
            error_count += 1
    assert error_count > 10


@pytest.mark.parametrize("labels", [False, True])
def test_written_pyramid_is_read_by_tifffile(labels):
    planes, fractions = np.moveaxis(make_pixels(2, dtype=np.uint16), -1, 0).repeat(4, 1)[:, :, :2100], []
    tiles = (plane[slices] for plane in planes for slices in iter_tile_slices(*plane.shape))
    options = {"channel_names": ["DAPI", "CD3"], "labels": labels, "on_progress": fractions.append}
    write_pyramid(file := BytesIO(), tiles, (1, *planes.shape), planes.dtype, pixel_size=(0.5, 0.5), **options)
    with tifffile.TiffFile(BytesIO(file.getvalue())) as tiff:
        assert 'Name="CD3"' in tiff.ome_metadata
        levels = [level.asarray() for level in tiff.series[0].levels]
    assert [level.shape[1:] for level in levels] == [(1204, 2100), (602, 1050), (301, 525), (151, 263)]
    np.testing.assert_array_equal(levels[0], planes)
    expected = planes[:, ::4, ::4] if labels else planes.reshape(2, 301, 4, 525, 4).mean(axis=(2, 4))
    np.testing.assert_allclose(levels[2], expected, atol=0 if labels else 1)
    assert (fractions == sorted(fractions), fractions[-1]) == (True, 1)
