import json
import tracemalloc
from io import BytesIO

import numpy as np
import pytest
from PIL import ExifTags, Image
from scipy import ndimage
from skimage.transform import ProjectiveTransform, warp

from structip_web.imaging import Source, encode_image, read_image
from structip_web.matching import Transform, fit_transform
from structip_web.matching.formats import FORMATS, ImageInfo, read_points, write_points
from structip_web.matching.io.export import warp_image
from structip_web.matching.io.visualization import BACKGROUND_COLOUR, MAGENTA, draw_matches, draw_overlay
from structip_web.matching.mapping.images import map_image
from structip_web.matching.mapping.registration import Direction, Registration

TEXTURE = ndimage.zoom(np.random.default_rng(0).random((30, 40)), 15, order=1)
MATRICES = {
    "translation": [[1, 0, 7.25], [0, 1, -3.5], [0, 0, 1]],
    "affine": [[-0.8, 0.5, 500], [0.4, 1.1, -60], [0, 0, 1]],
    "projective": [[1.1, 0.2, -20], [-0.1, 0.9, 60], [3e-4, -2e-4, 1]],
}


def build_warped_file(moving, transform, shape):
    direction = Direction(Registration(transform, None, ImageInfo(shape[1], shape[0])))
    return map_image(Source("moving.tif", encode_image(moving, "tiff")), direction, "warped")


def fit_nonlinear_transform():
    moving = np.random.default_rng(1).uniform(0, (600, 450), (60, 2))
    return fit_transform(moving, moving + 20 + 8 * np.sin(moving[:, ::-1] / 90), kind="warp").transform


@pytest.mark.parametrize("kind", MATRICES)
def test_warp_matches_scikit_image_with_exported_matrix(kind):
    transform = Transform(kind, np.array(MATRICES[kind], float))
    matrix = np.array(json.loads(Registration(transform).build_file().data)["matrix"])
    expected = warp(TEXTURE, ProjectiveTransform(matrix).inverse, output_shape=(530, 650), order=1, clip=False)
    warped = warp_image(TEXTURE, transform, (530, 650))
    assert expected.mean() > 0.2
    # OpenCV may round sample coordinates to 1/32 of a pixel, which shows most at the image's edge.
    assert np.abs(warped - expected).max() < 0.03
    assert np.abs(warped - expected).mean() < 0.001


def test_nonlinear_warp_matches_exported_transform():
    exported = Transform.from_json(json.loads(Registration(fit_nonlinear_transform()).build_file().data))
    rows, columns = np.indices(TEXTURE.shape, np.float32)
    source_coordinates = warp_image(np.dstack([columns, rows, rows]), fit_nonlinear_transform(), (530, 650))[..., :2]
    fixed_points = np.random.default_rng(2).integers(60, (560, 420), (500, 2))
    np.testing.assert_allclose(
        exported(source_coordinates[fixed_points[:, 1], fixed_points[:, 0]]), fixed_points, atol=0.1
    )


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16, np.uint32, np.float32, np.float64])
@pytest.mark.parametrize("channels", [(), (3,)])
def test_warped_file_is_lossless(dtype, channels):
    max_value = np.iinfo(dtype).max if np.issubdtype(dtype, np.integer) else 1
    moving = (np.random.default_rng(0).random((20, 30, *channels)) * max_value).astype(dtype)
    translation = Transform(base=np.array([[1.0, 0, 2], [0, 1, 1], [0, 0, 1]]))
    warped = read_image(build_warped_file(moving, translation, (21, 32)))
    np.testing.assert_array_equal(warped[1:, 2:], moving, strict=True)
    assert not warped[0].any()


def test_image_over_opencv_size_limit_is_warped():
    strip = np.arange(40_000, dtype=np.uint16)[None].repeat(2, axis=0)
    downscale = Transform("affine", np.diag([0.01, 1, 1]))
    np.testing.assert_array_equal(warp_image(strip, downscale, (2, 400)), strip[:, ::100])
    np.testing.assert_array_equal(warp_image(strip, Transform(), strip.shape), strip)


def test_warp_peak_memory_is_close_to_output_size():
    moving = np.ones((3000, 3000), np.uint16)
    tracemalloc.start()
    warp_image(moving, Transform("affine", np.array(MATRICES["affine"], float)), moving.shape)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < moving.nbytes + 25_000_000


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exported_point_locates_same_feature_in_every_orientation(orientation):
    stored, exif, file = np.zeros((30, 50), np.uint8), Image.Exif(), BytesIO()
    stored[4, 11], exif[ExifTags.Base.Orientation] = 255, orientation
    Image.fromarray(stored).save(file, "JPEG", exif=exif)
    displayed = read_image(Source("a.jpg", file.getvalue()))
    clicked_points, image_info = np.argwhere(displayed == displayed.max())[:, ::-1], ImageInfo(*displayed.shape[::-1])
    exported = read_image(build_warped_file(displayed, Transform(), displayed.shape))
    for format in FORMATS:
        ((x, y),) = read_points(
            write_points(format, clicked_points, clicked_points, images=(image_info, image_info))[0], image=image_info
        ).points
        assert exported[round(y), round(x)] > 200


def test_overlay_is_grey_only_with_correct_transform():
    upscale = Transform("similarity", np.array([[3.0, 0, 1], [0, 3, 1], [0, 0, 1]]))
    fixed = ndimage.zoom(TEXTURE, 3, order=1, grid_mode=True, mode="nearest")

    def compute_colour_difference(transform):
        overlay = draw_overlay(TEXTURE, fixed, transform).astype(int)
        assert overlay.shape == (1200, 1600, 3)
        return np.abs(overlay[..., 0] - overlay[..., 1]).mean()

    assert compute_colour_difference(upscale) < 1.5
    assert compute_colour_difference(Transform("similarity", np.array([[3.0, 0, 10], [0, 3, 1], [0, 0, 1]]))) > 5


def test_draw_matches_joins_pairs_and_rings_unpaired_points():
    points = np.array([[50.0, 20], [50, 70]])
    background = np.full((100, 100, 3), BACKGROUND_COLOUR, np.uint8)
    canvas = draw_matches(points, points, np.array([0, -1]), background, background).astype(int)
    assert np.abs(canvas[20, 80] - BACKGROUND_COLOUR).max() > 100
    assert canvas[70, 80].tolist() == list(BACKGROUND_COLOUR)
    assert np.abs(canvas[70, 55] - MAGENTA).max() < 80
