import zipfile
from io import BytesIO

import numpy as np
import pytest
from PIL import Image, ImageOps
from skimage.transform import ProjectiveTransform, warp

from structip_web.cases.models import Item
from structip_web.imaging import Source, read_image, stream_zip
from structip_web.matching import Transform, fit_transform
from structip_web.matching.formats import FORMATS, ImageInfo, read_points, write_point_list, write_points
from structip_web.matching.mapping.registration import Registration
from tests.support.pairs import (
    IMAGE_SHIFT,
    PairDriver,
    make_image_file,
    make_point_file,
    make_reversed_point_files,
    make_shifted_images,
    make_texture,
    make_warped_pairs_file,
)

CORNERS = np.array([[20.0, 30], [350, 40], [330, 280], [40, 260]])


@pytest.fixture
def upload_pair(get_client):
    return lambda **files: PairDriver(get_client("annotator"), **files)


def post_file(pair, route, file, **fields):
    return pair.post_file(route, file, **fields)


def import_file(pair, file, role):
    return pair.act(**post_file(pair, "read", file, role=role).json()["action"])


def export_files(pair, format):
    """Export the pairs in `format`, and return the files by import role."""
    data = pair.get(f"pairs/{format}/").content
    if FORMATS[format].write_pairs:
        return {"pairs": Source("pairs", data)}
    with zipfile.ZipFile(BytesIO(data)) as archive:
        return {name.split("-")[0]: Source(name, archive.read(name)) for name in archive.namelist() if "-" in name}


@pytest.mark.slow
def test_every_format_round_trips_through_export_and_import(upload_pair):
    pair = upload_pair(**make_shifted_images())
    entities, fixed = pair.hypothesis["things"], pair.hypothesis["fixed_points"]
    expected_positions = {"moving": sorted(entity["at"] for entity in entities.values() if entity["answer"] != "none")}
    expected_positions["fixed"] = sorted(
        fixed[entity["answer"]]["at"] for entity in entities.values() if entity["answer"] != "none"
    )
    for format in FORMATS:
        imported_positions = {}
        for role, file in export_files(pair, format).items():
            action = post_file(pair, "read", file, role=role).json()["action"]
            imported_positions |= {
                side: sorted(row["at"] for row in action[side]) for side in expected_positions if action[side]
            }
        for side, expected in expected_positions.items():
            np.testing.assert_allclose(imported_positions[side], expected, atol=1e-3, err_msg=format)


def test_importing_export_confirms_pairs_without_duplicates(upload_pair):
    pair = upload_pair(**make_reversed_point_files())
    initial_answers = pair.answers
    assert import_file(pair, export_files(pair, "bigwarp")["pairs"], "pairs")["text"] == "imported 12 pairs"
    assert pair.answers == initial_answers
    assert all(entity["locked"] for entity in pair.hypothesis["things"].values())


def get_label_pairs(pair):
    hypothesis = pair.hypothesis
    return {
        (point["label"], hypothesis["fixed_points"][point["answer"]]["label"])
        for point in hypothesis["things"].values()
    }


@pytest.mark.parametrize("format", ["csv-pairs", "csv", "slicer-json"])
def test_uploaded_export_keeps_names_of_both_sides(upload_pair, format):
    pair = upload_pair(**make_reversed_point_files())
    restored_pair = upload_pair(pairs=Source("export", pair.get(f"pairs/{format}/").content))
    assert get_label_pairs(restored_pair) == {(str(number), str(13 - number)) for number in range(1, 13)}


@pytest.mark.parametrize("kind", ["affine", "warp", "spline"])
@pytest.mark.parametrize("route", ["transform/", "pairs/csv/"])
def test_exported_transform_is_restored_by_import_and_upload(upload_pair, route, kind):
    pair = upload_pair(**make_reversed_point_files())
    pair.act("configure", kind=kind)
    pair.act("move", point="m1", to=np.add(pair["m1"]["at"], 1).tolist())
    file = Source("export", pair.get(route).content)
    imported_pair = upload_pair(**make_reversed_point_files())
    import_file(imported_pair, file, "pairs")
    for restored_pair in (imported_pair, upload_pair(**make_reversed_point_files(), pairs=file)):
        assert restored_pair.hypothesis["transform"] == pair.hypothesis["transform"]
        restored_pair.act("delete", points=["m2"])
        assert restored_pair.transform.kind == kind
        assert restored_pair.hypothesis["transform"] != pair.hypothesis["transform"]


def test_imported_transform_applies_until_pairs_determine_its_kind(upload_pair):
    pair = upload_pair(moving=make_image_file("a.png", make_texture()), fixed=make_point_file("b.csv", CORNERS))
    transform = Transform("affine", np.array([[-1.0, 0.2, 400], [0, 1, 5], [0, 0, 1]]))
    assert import_file(pair, Registration(transform).build_file(), "pairs")["text"] == "imported the affine transform"
    assert pair.hypothesis["settings"]["mirrored"]
    for number, position in enumerate(CORNERS[:3]):
        assert pair.transform.to_json() == transform.to_json()
        pair.add_pair(number, position, transform([position])[0] + 2)
    np.testing.assert_allclose(pair.transform(CORNERS), transform(CORNERS) + 2)
    pair.act("import", 400, transform={"kind": "affine", "matrix": np.diag([1e300, 1, 1]).tolist()})


def test_transform_for_image_of_another_size_is_rejected(upload_pair):
    pair = upload_pair(moving=make_image_file("a.png", make_texture()), fixed=make_point_file("b.csv", CORNERS))
    file = Registration(Transform("affine", np.eye(3)), ImageInfo(320, 400)).build_file()
    response = post_file(pair, "read", file, role="pairs")
    assert response.status_code == 400
    assert "moving image of 320 x 400 pixels, but a.png has 400 x 320" in response.json()["detail"]


def test_pairs_that_contradict_imported_transform_are_suspect(upload_pair):
    pair = upload_pair(pairs=write_points("csv-pairs", CORNERS, CORNERS + 50)[0])
    import_file(pair, Registration(Transform("affine", np.eye(3))).build_file(), "pairs")
    assert [entity.get("far") for entity in pair.hypothesis["things"].values()] == [True] * 4


def test_uploaded_pairs_determine_handedness(upload_pair):
    pair = upload_pair(pairs=write_points("bigwarp", CORNERS, CORNERS * (-1, 1) + (500, 0))[0])
    assert pair.hypothesis["summary"]["headline"].startswith("4 pairs, mirrored")
    np.testing.assert_allclose(pair.transform([(0, 0)]), [(500, 0)], atol=1e-6)


@pytest.mark.parametrize(
    ("moving_stem", "fixed_stem", "expected_name"),
    [
        ("2026_patient_0052_left_fundus", "2026_patient_0052_left_fa", "2026_patient_0052_left_fundus to …fa"),
        ("section_01", "section_02", "section_01 to section_02"),
    ],
)
def test_pair_name_does_not_repeat_long_prefix(upload_pair, moving_stem, fixed_stem, expected_name):
    moving, fixed = (make_point_file(f"{stem}.csv", CORNERS) for stem in (moving_stem, fixed_stem))
    assert Item.objects.get(id=upload_pair(moving=moving, fixed=fixed).id).name == expected_name


def test_archive_with_unequal_sides_is_rejected(upload_pair):
    files = [
        write_point_list("csv", CORNERS, stem="moving-points"),
        write_point_list("csv", CORNERS[:3], stem="fixed-points"),
    ]
    archive = Source("pairs.zip", b"".join(stream_zip(files)))
    response = post_file(upload_pair(**make_reversed_point_files()), "read", archive, role="pairs")
    assert response.status_code == 400
    assert "4 moving points cannot be paired" in response.json()["detail"]


def test_imported_and_added_points_get_unused_labels(upload_pair):
    pair = upload_pair(**make_reversed_point_files())
    import_file(pair, write_point_list("csv", CORNERS[:2], ["1", "15"]), "moving")
    pair.act("add", points={"m0.a": [5, 5]})
    labels = {point["label"] for point in pair.hypothesis["things"].values()}
    assert labels == {*map(str, range(1, 13)), "1 (2)", "15", "16"}


def test_transform_is_refitted_after_delete_import_and_undo(upload_pair):
    fixed_points = CORNERS + np.array([[0, 0], [5, 0], [0, 9], [-4, 3]])
    pair = upload_pair(pairs=write_points("csv-pairs", CORNERS, fixed_points)[0])
    pair.act("configure", kind="affine")

    def assert_transform_fits(moving, fixed):
        np.testing.assert_allclose(
            pair.transform.matrix, fit_transform(moving, fixed, kind="affine").transform.matrix, atol=1e-6
        )

    assert_transform_fits(CORNERS, fixed_points)
    pair.act("delete", points=[next(point_id for point_id in pair.answers if pair[point_id]["label"] == "4")])
    assert_transform_fits(CORNERS[:3], fixed_points[:3])
    import_file(pair, write_points("qgis", [[200, 150]], [[210, 150]])[0], "pairs")
    assert_transform_fits([*CORNERS[:3], [200, 150]], [*fixed_points[:3], [210, 150]])
    pair.act("undo")
    assert_transform_fits(CORNERS[:3], fixed_points[:3])
    pair.act("undo")
    assert_transform_fits(CORNERS, fixed_points)


def test_warped_image_preserves_bit_depth_and_matches_scikit_image(upload_pair):
    moving = make_texture().astype(np.uint16) * 16
    pair = upload_pair(
        moving=make_image_file("deep.tif", moving),
        fixed=make_image_file("fixed.png", np.zeros((300, 380), np.uint8)),
        pairs=write_points("csv-pairs", CORNERS, CORNERS @ [[0.9, 0.1], [-0.1, 0.9]] + (30, -10))[0],
    )
    warped = read_image(Source("warped", pair.get("warped/").content))
    to_fixed = ProjectiveTransform(np.array(pair.get("transform/").json()["matrix"]))
    expected = warp(moving, to_fixed.inverse, output_shape=(300, 380), order=1, preserve_range=True)
    assert (warped.dtype, warped.shape) == (np.uint16, (300, 380))
    np.testing.assert_allclose(warped[80:220, 80:300], expected[80:220, 80:300], atol=8)


def test_points_are_mapped_in_both_directions_in_original_format(upload_pair):
    pair = upload_pair(pairs=make_warped_pairs_file())
    mapped_data = post_file(pair, "map", write_point_list("napari", CORNERS), side="moving").content
    result = read_points(Source("mapped.csv", mapped_data))
    assert result.format == "napari"
    np.testing.assert_allclose(result.points, pair.transform(CORNERS), atol=1e-3)
    restored_data = post_file(pair, "map", Source("mapped.csv", mapped_data), side="fixed").content
    np.testing.assert_allclose(read_points(Source("restored.csv", restored_data)).points, CORNERS, atol=1e-2)


def test_snap_corrects_inaccurate_transform_from_either_side(upload_pair):
    pair = upload_pair(
        **make_shifted_images(),
        moving_points=make_point_file("a.csv", CORNERS),
        fixed_points=make_point_file("b.csv", CORNERS + IMAGE_SHIFT + 3),
    )
    pair.act("pair_rows")
    for side, sign in (("moving", 1), ("fixed", -1)):
        result = pair.get(f"snap/?side={side}&x=200&y=150").json()
        assert (result["x"], result["y"]) == pytest.approx((200, 150) + sign * IMAGE_SHIFT, abs=0.5)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exported_point_locates_same_feature_in_every_orientation(upload_pair, orientation):
    stored = np.zeros((60, 90), np.uint8)
    stored[9:12, 19:22], stored[10, 20] = 120, 255
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(stored).save(photo := BytesIO(), "png", exif=exif)
    pair = upload_pair(moving=Source("photo.png", photo.getvalue()), fixed=make_point_file("b.csv", [[1, 1], [9, 5]]))

    displayed = Image.open(BytesIO(pair.client.get(f"/api/items/{pair.id}/pictures/moving-0-0-0.webp").content))
    row, column = np.unravel_index(np.argmax(displayed.convert("L")), displayed.size[::-1])
    pair.act("add", points={"m0.a": [int(column), int(row)]}, pair=["m0.a", "f1"])

    with zipfile.ZipFile(BytesIO(pair.get("pairs/tps/?confirmed=true").content)) as archive:
        file = Source("moving.tps", archive.read("moving-points.tps"))
    oriented = ImageOps.exif_transpose(Image.open(photo))
    ((x, y),) = read_points(file, image=ImageInfo(*oriented.size)).points
    assert oriented.getpixel((round(x), round(y))) == 255


@pytest.mark.parametrize(
    ("data", "role", "cause"),
    [
        (b"index,axis-0,axis-1,axis-2\n0,1,2,3\n1,5,2,3\n", "moving", "3D"),
        (b'{"kind": "affine", "matrix": [[1]]}', "pairs", "not a transform"),
        (b"x,y\n1,2\n", "pairs", "not pairs"),
        (b"moving_x,moving_y,fixed_x,fixed_y\n1,2,3,4\n", "fixed", "holds pairs"),
        (b"x,y\n1,2\n3,oops\n", "moving", "line 3"),
    ],
)
def test_invalid_import_error_names_file_and_cause(upload_pair, data, role, cause):
    response = post_file(upload_pair(**make_reversed_point_files()), "read", Source("invalid.csv", data), role=role)
    assert response.status_code == 400
    assert "invalid.csv" in response.json()["detail"]
    assert cause in response.json()["detail"]


def test_export_rejects_stale_revision_and_invalid_requests(upload_pair):
    pair = upload_pair(**make_reversed_point_files())
    pair.act("set", point="m1", partner="none")
    assert [pair.get(f"transform/?revision={revision}").status_code for revision in (1, 2, "x")] == [409, 200, 400]
    assert pair.get("pairs/unknown/").status_code == 400
    assert pair.get("warped/").status_code == 409


def test_tile_sizes_match_pyramid_description(upload_pair):
    pair = upload_pair(
        moving=make_image_file("wide.png", make_texture(2100, 40)), fixed=make_point_file("b.csv", CORNERS)
    )
    assert pair.hypothesis["moving"]["image"] == {"width": 2100, "height": 40, "levels": 3, "tile": 1024}
    for name, size in {"0-2-0": (52, 40), "1-1-0": (26, 20), "2-0-0": (525, 10)}.items():
        assert (
            Image.open(BytesIO(pair.client.get(f"/api/items/{pair.id}/pictures/moving-{name}.webp").content)).size
            == size
        )
