import json
from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
import SimpleITK
import tifffile
from PIL import Image
from scipy.spatial import KDTree

from structip_web.errors import InputError
from structip_web.imaging import Source, read_image
from structip_web.imaging.calibration import Calibration, read_calibration
from structip_web.matching import Registration, Transform, apply_transform, fit_transform
from structip_web.matching.formats import ImageInfo
from structip_web.matching.io.export import warp_image
from structip_web.matching.io.inputs import read_image_input
from structip_web.matching.mapping import itk
from tests.support.calibrated import make_multichannel_file, make_tiff_file
from tests.support.pairs import make_image_file, make_texture

POINTS = np.random.default_rng(0).uniform(10, 90, (40, 2))
TRANSFORMS = {
    "similarity": Transform("similarity", np.array([[1.92, -0.56, 40], [0.56, 1.92, 3], [0, 0, 1]])),
    "projective": Transform("projective", np.array([[2, 0.2, 5], [-0.1, 1.9, 20], [1e-3, -5e-4, 1]])),
    "warp": fit_transform(POINTS, 2 * POINTS + 10 + 6 * np.sin(POINTS[:, ::-1] / 20), kind="warp").transform,
}
REGISTRATION = Registration(TRANSFORMS["similarity"], ImageInfo(100, 110), ImageInfo(240, 250))
WARP_REGISTRATION = replace(REGISTRATION, transform=TRANSFORMS["warp"])
TEXTURE = make_texture(100, 110)
RING = [[15, 15], [85, 20], [80, 85], [15, 15]]


def map_document(document, registration=REGISTRATION, **options):
    return json.loads(apply_transform(registration, Source("a.json", json.dumps(document).encode()), **options).data)


def test_geojson_geometries_are_mapped_and_properties_kept():
    def build_document(points):
        feature = {
            "type": "Feature",
            "geometry": {"type": "MultiPolygon", "coordinates": [[points, points]], "plane": {"z": 2}},
            "nucleusGeometry": {"type": "LineString", "coordinates": points},
            "properties": {"name": "é", "geometry": {"coordinates": [1, 2]}},
        }
        geometries = [{"type": "Point", "coordinates": [*points[0], 7]}, {"type": "MultiPoint", "coordinates": points}]
        return [feature, {"type": "Feature", "geometry": {"type": "GeometryCollection", "geometries": geometries}}]

    expected_points = (REGISTRATION.transform(np.subtract(RING, 0.5)) + 0.5).round(3).tolist()
    assert map_document(build_document(RING)) == build_document(expected_points)
    assert map_document(build_document(expected_points), inverse=True) == build_document(RING)


def test_geojson_edges_follow_a_warp():
    (ring,) = map_document({"type": "Polygon", "coordinates": [RING]}, WARP_REGISTRATION)["coordinates"]
    exact_outline = WARP_REGISTRATION.transform(np.linspace(RING[:-1], RING[1:], 5000).reshape(-1, 2) - 0.5) + 0.5
    assert ring[0] == ring[-1]
    assert KDTree(exact_outline).query(np.add(ring[1:], ring[:-1]) / 2)[0].max() < 0.1


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"kind": "affine"}, "expected a feature"),
        ({"type": "Polygon", "coordinates": [1, 2]}, "not valid GeoJSON"),
        ({"type": "Point", "coordinates": [1, None]}, "a position must be"),
        ({"type": "Point", "coordinates": [900, 900]}, "lie outside"),
    ],
)
def test_invalid_geojson_is_rejected(document, message):
    with pytest.raises(InputError, match=message):
        map_document(document)


@pytest.mark.parametrize("labels", [True, None])
def test_label_mask_gains_no_values_in_either_direction(labels):
    mask = np.zeros((110, 100), np.uint32)
    mask[20:50, 20:60], mask[50:80, 30:70] = 10, 4_000_000_000
    mapped_file = apply_transform(WARP_REGISTRATION, make_tiff_file("mask.tif", mask), labels=labels)
    assert np.unique(read_image(mapped_file)).tolist() == [0, 10, 4_000_000_000]
    restored = read_image(apply_transform(WARP_REGISTRATION, mapped_file, inverse=True, labels=labels))
    np.testing.assert_array_equal(restored, mask, strict=True)


def test_palette_mask_keeps_its_indices():
    image = Image.fromarray(np.repeat(np.uint8([[0, 3]]), 110, axis=0).repeat(50, axis=1))
    image.putpalette(range(12))
    image.save(file := BytesIO(), "png")
    mapped = Image.open(BytesIO(apply_transform(REGISTRATION, Source("mask.png", file.getvalue())).data))
    assert (mapped.mode, np.unique(mapped).tolist(), mapped.getpalette()[9:12]) == ("P", [0, 3], [9, 10, 11])


def test_every_channel_is_warped_with_its_name_and_pixel_size():
    channels = {"CD3": TEXTURE[::-1], "DAPI": TEXTURE, "CD8 é": TEXTURE // 2, "PanCK": TEXTURE[:, ::-1]}
    mapped_file = apply_transform(REGISTRATION, make_multichannel_file("a.ome.tif", channels))
    expected = [warp_image(plane, REGISTRATION.transform, (250, 240)) for plane in channels.values()]
    with tifffile.TiffFile(BytesIO(mapped_file.data)) as tiff:
        np.testing.assert_array_equal(tiff.asarray(), expected)
        pixels = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
    assert [channel["Name"] for channel in pixels["Channel"]] == list(channels)
    assert read_calibration(mapped_file).pixel_size == (0.25, 0.25)


def test_channel_to_match_on_is_nuclear_or_else_has_most_structure():
    noise = np.random.default_rng(0).integers(0, 255, TEXTURE.shape, np.uint8) // 64
    noise[0, 0] = 255
    named_file = make_multichannel_file("a.tif", {"CD3": TEXTURE, "Hoechst 33342": noise})
    assert [read_image_input(named_file, channel=name).channel_index for name in (None, "cd3", "2")] == [1, 0, 1]
    assert read_image_input(make_multichannel_file("a.tif", {"a": noise, "b": TEXTURE})).channel_index == 1
    with pytest.raises(InputError, match=r"no channel 'x'\. Choose from CD3, Hoechst 33342"):
        read_image_input(named_file, channel="x")


def test_image_of_another_size_is_rejected():
    with pytest.raises(InputError, match="100 x 110 pixels, but the fixed image has 240 x 250"):
        apply_transform(REGISTRATION, make_image_file("a.png", TEXTURE), inverse=True)


@pytest.mark.parametrize("kind", TRANSFORMS)
def test_simpleitk_reads_transform_and_displacement_field(tmp_path, kind):
    moving_spacing, fixed_spacing = (0.5, 0.4), (0.25, 0.3)
    registration = Registration(
        TRANSFORMS[kind],
        ImageInfo(100, 110, calibration=Calibration(itk_spacing=moving_spacing)),
        ImageInfo(240, 250, calibration=Calibration(itk_spacing=fixed_spacing)),
    )
    for file in (itk.build_itk_transform_file(registration), itk.build_displacement_file(registration)):
        (tmp_path / file.name).write_bytes(file.data)
    field = SimpleITK.ReadImage(tmp_path / "displacement.mha", SimpleITK.sitkVectorFloat64)
    assert field.GetSize() == (240, 250)
    for transform in (SimpleITK.ReadTransform(tmp_path / "transform.tfm"), SimpleITK.DisplacementFieldTransform(field)):
        mapped = [transform.TransformPoint(point) for point in (TRANSFORMS[kind](POINTS) * fixed_spacing).tolist()]
        np.testing.assert_allclose(np.divide(mapped, moving_spacing), POINTS, atol=0.02)
