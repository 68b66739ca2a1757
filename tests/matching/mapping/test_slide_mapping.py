"""Matching and mapping of whole slides, in Python and by command."""

import json
from io import BytesIO

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner

from structip_web.cli import main
from structip_web.errors import InputError
from structip_web.imaging import limits, read_image
from structip_web.imaging.calibration import read_calibration
from structip_web.matching import Registration, Transform, apply_transform, match_images
from structip_web.matching.formats import ImageInfo
from structip_web.matching.images import ImagePair
from structip_web.matching.io.channels import read_raster
from structip_web.matching.io.export import warp_image
from tests.support.pairs import make_image_file, make_texture
from tests.support.slides import build_rigid_matrix, make_pyramid_file, make_slide_file, make_sparse_slide_file

SIDE = 2600
TRUE_TRANSFORM = Transform("rigid", build_rigid_matrix(SIDE))
STRIP_TRANSFORM = Transform("affine", np.array([[1, 0.05, 20.3], [0.02, 1, -11.6], [0, 0, 1]]))
STRIP_REGISTRATION = Registration(STRIP_TRANSFORM, ImageInfo(2100, 300), ImageInfo(1100, 600))


def compute_pair_errors(result):
    return np.linalg.norm(TRUE_TRANSFORM(result.moving) - result.fixed, axis=1)


@pytest.mark.slow
def test_pairs_and_snapping_are_accurate_at_full_resolution():
    moving, fixed = make_slide_file("moving.svs", degrees=7), make_slide_file("fixed.svs")
    result = match_images(moving, fixed, mirrored=False)
    assert result.aligned
    assert np.quantile(compute_pair_errors(result), 0.9) < 0.15
    inexact_transform = Transform("rigid", TRUE_TRANSFORM.matrix + np.array([[0, 0, 14], [0, 0, -9], [0, 0, 0]]))
    snapped = ImagePair(read_raster(moving), read_raster(fixed)).snap((1234, 987), inexact_transform)
    np.testing.assert_allclose(snapped, TRUE_TRANSFORM([[1234, 987]])[0], atol=0.15)


@pytest.mark.slow
def test_unrelated_fine_detail_does_not_move_pairs():
    moving = make_slide_file("moving.svs", degrees=7, fine_seed=1)
    result = match_images(moving, make_slide_file("fixed.svs"), mirrored=False)
    assert result.aligned
    assert np.quantile(compute_pair_errors(result), 0.9) < 2


@pytest.mark.slow
def test_commands_match_and_warp_slides_beyond_memory_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PIXELS", 1_000_000)
    monkeypatch.chdir(tmp_path)
    for file in (make_slide_file("moving.svs", degrees=7), make_slide_file("fixed.svs")):
        file.save(file.name)
    result = CliRunner().invoke(main, ["match", "moving.svs", "fixed.svs", "--itk", "--json", "--out", "result"])
    report = json.loads(result.stdout)
    assert {"warped.ome.tif", "transform.tfm", "overlay.png"} <= set(report["files"])
    assert "too large for a displacement field" in report["notes"][0]
    assert read_calibration("result/warped.ome.tif").pixel_size == (0.25, 0.25)
    arguments = ["apply", "result/transform.json", "fixed.svs", "--inverse", "--out"]
    assert CliRunner().invoke(main, [*arguments, "back.tif"]).exit_code == 0
    assert "too large for a PNG file" in CliRunner().invoke(main, [*arguments, "back.png"]).output
    for paths in (("result/warped.ome.tif", "fixed.svs"), ("back.tif", "moving.svs")):
        warped, expected = (tifffile.imread(path)[500:-500, 500:-500].astype(int) for path in paths)
        assert np.abs(warped - expected).mean() < 4


@pytest.mark.slow
def test_series_of_slides_is_registered_beyond_memory_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PIXELS", 1_000_000)
    monkeypatch.chdir(tmp_path)
    for file in (make_slide_file("moving.svs", degrees=7), make_slide_file("fixed.svs")):
        file.save(file.name)
    result = CliRunner().invoke(main, ["series", "fixed.svs", "moving.svs", "--out", "result"])
    assert result.exit_code == 0, result.output
    assert tifffile.imread("result/002-moving.ome.tif", level=2).shape == (650, 650, 3)
    first, second = tifffile.imread("result/stack.ome.tif")[:, 200:-200, 200:-200].astype(int)
    assert np.abs(first - second).mean() < 5


def test_multichannel_slide_is_warped_exactly_as_in_memory():
    planes = np.stack([make_texture(2100, 300, seed) for seed in (0, 1)]).astype(np.uint16) * 16
    metadata = {"axes": "CYX", "Channel": {"Name": ["CD3", "DAPI"]}}
    mapped = apply_transform(STRIP_REGISTRATION, make_pyramid_file("a.tif", planes, ome=True, metadata=metadata))
    with tifffile.TiffFile(BytesIO(mapped.data)) as tiff:
        assert ('Name="DAPI"' in tiff.ome_metadata, len(tiff.series[0].levels), mapped.notes) == (True, 3, ())
        np.testing.assert_array_equal(
            tiff.asarray(), [warp_image(plane, STRIP_TRANSFORM, (600, 1100)) for plane in planes]
        )


def test_mask_gains_no_values_at_any_level():
    mask = (make_texture(2100, 300) // 90).astype(np.int32) * 70_000
    mapped = apply_transform(STRIP_REGISTRATION, make_pyramid_file("mask.tif", mask))
    assert "looks like a label mask" in mapped.notes[0]
    with tifffile.TiffFile(BytesIO(mapped.data)) as tiff:
        for level in tiff.series[0].levels:
            np.testing.assert_array_equal(np.unique(level.asarray()), np.unique(mask))


def test_sparse_mask_is_detected_even_if_no_sampled_tile_has_an_object():
    mask = np.zeros((300, 2100), np.uint8)
    mask[20:25, 100:105] = 200
    mapped = apply_transform(STRIP_REGISTRATION, make_pyramid_file("mask.tif", mask, tile=(32, 32), compression=None))
    assert np.unique(read_image(mapped)).tolist() == [0, 200]


def test_slide_is_warped_onto_small_image_from_reduced_level():
    ramp = np.tile(np.arange(2100, dtype=np.float32), (300, 1))
    file = make_pyramid_file("a.tif", ramp + 1.5, factors=(4,))  # Its second level is then the average of `ramp`.
    transform = Transform("similarity", np.diag([0.2, 0.2, 1]))
    mapped = apply_transform(Registration(transform, ImageInfo(2100, 300), ImageInfo(400, 50)), file)
    np.testing.assert_allclose(read_image(mapped)[20, 1:], 5 * np.arange(1, 400), atol=0.1)


def test_small_image_is_warped_onto_target_beyond_memory_limit(monkeypatch):
    pixels = make_texture(2100, 300)
    monkeypatch.setattr(limits, "MAX_PIXELS", 640_000)
    mapped = apply_transform(STRIP_REGISTRATION, make_image_file("a.png", pixels))
    monkeypatch.undo()
    assert mapped.name == "mapped-to-fixed.ome.tif"
    np.testing.assert_array_equal(read_image(mapped), warp_image(pixels, STRIP_TRANSFORM, (600, 1100)))


def test_interrupted_export_leaves_no_file(tmp_path):
    def cancel(fraction):
        raise KeyboardInterrupt

    mapped = apply_transform(STRIP_REGISTRATION, make_pyramid_file("a.tif", make_texture(2100, 300)))
    with pytest.raises(KeyboardInterrupt):
        mapped.save(tmp_path / "out.tif", cancel)
    assert not list(tmp_path.iterdir())


def test_large_slide_without_pyramid_cannot_be_matched():
    with pytest.raises(InputError, match=r"flat\.tif is too large to match without a full pyramid"):
        read_raster(make_sparse_slide_file("flat.tif", 20_000, 20_000, factors=()))
