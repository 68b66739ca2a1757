"""Calibrated point files, and what an export keeps of an imported file."""

from urllib.parse import unquote

import numpy as np
import pytest

from structip_web.cases.models import Item
from structip_web.imaging import Source, unpack_zip
from structip_web.matching.formats import write_points
from structip_web.matching.formats.tps import Specimen
from tests.support.calibrated import make_calibrated_file
from tests.support.pairs import PairDriver, make_point_file, make_point_sets, make_reversed_point_files

BLANK_PIXELS = np.zeros((200, 200), np.uint8)
POINTS = np.array([[20.0, 30], [180, 40], [170, 180], [40, 160], [90, 110]])
IMAGES = {
    "moving": make_calibrated_file("moving.tif", BLANK_PIXELS, 0.5),
    "fixed": make_calibrated_file("fixed.tif", BLANK_PIXELS, 0.25),
}


@pytest.fixture
def client(get_client):
    return get_client("annotator")


@pytest.fixture
def calibrated_pair(client):
    return PairDriver(client, **IMAGES, pairs=write_points("bigwarp", POINTS * 0.5, (POINTS + 8) * 0.25)[0])


def test_bigwarp_pairs_are_read_in_micrometres(calibrated_pair):
    np.testing.assert_allclose(calibrated_pair.transform(POINTS), POINTS + 8)
    assert calibrated_pair.hypothesis["fixed"]["pixel_size"] == [0.25, 0.25]
    assert calibrated_pair.hypothesis["summary"]["headline"].endswith(" µm)")
    assert calibrated_pair.get("pairs/bigwarp/").content.startswith(b"1,true,10.0,15.0,7.0,9.5")


def test_ambiguous_table_is_mapped_once_its_unit_is_chosen(calibrated_pair):
    file = Source("cells.csv", b"x,y\n10,15\n")
    assert "Choose the unit" in calibrated_pair.post_file("map", file, side="moving").json()["detail"]
    assert calibrated_pair.post_file("map", file, side="moving", unit="um").content == b"x,y\n7,9.5\n"
    response = calibrated_pair.post_file("map", Source("results.csv", b" ,X,Y\n1,10,15\n"), side="moving")
    assert "read in µm" in unquote(response["StructIP-Notes"])


def test_pixel_size_can_be_given_when_mapping(calibrated_pair):
    file = Source("cells.csv", "X (µm),Y (µm)\n10,15\n".encode())
    for pixel_size, expected in (("", b"7,9.5\n"), (1, b"4.5,5.75\n")):
        assert calibrated_pair.post_file("map", file, side="moving", pixel_size=pixel_size).content.endswith(expected)


def test_calibration_of_released_item_is_read_from_its_images(calibrated_pair):
    item = Item.objects.get(pk=calibrated_pair.id)
    for side in IMAGES:
        for key in ("pixel_size", "imagej_spacing", "itk_spacing"):
            del item.evidence[side][key]
    item.save()
    assert calibrated_pair.get("transform/").json()["fixed"]["pixel_size"] == [0.25, 0.25]


@pytest.mark.parametrize(("options", "expected"), [("{}", None), ('{"unit": "um"}', [20, 30])])
def test_upload_with_ambiguous_points_needs_unit_option(client, options, expected):
    files = IMAGES | {"moving_points": make_point_file("a.csv", POINTS * 0.5)}
    result = client.send_files(client.create_case("matching"), {"options": options}, **files).json()
    item = Item.objects.get(pk=result["items"][0]["id"])
    assert (item.hypothesis["things"]["m1"]["at"] if item.hypothesis else None) == expected
    assert ("Choose the unit" in item.problem) == (expected is None)


def test_missing_landmarks_keep_their_rows_through_pairing_export_and_import(client):
    moving, fixed = make_point_sets()
    fixed = fixed[::-1].copy()
    moving[1], fixed[4] = np.nan, np.nan
    files = {
        side: Source(f"{side}.tps", Specimen(points, fields={"ID": side}).encode(None))
        for side, points in (("moving", moving), ("fixed", fixed))
    }
    pair = PairDriver(client, **files)
    pair.act("pair_rows")
    archive = Source("pairs.zip", pair.get("pairs/tps/").content)
    exported = {member.name: member.data for member in unpack_zip(archive)}
    assert [exported[f"{side}-points.tps"] for side in files] == [file.data for file in files.values()]
    action = pair.post_file("read", archive, role="pairs").json()["action"]
    expected_labels = [str(number) for number in range(1, 13) if number not in (2, 5)]
    assert [[row["label"] for row in action[side]] for side in files] == [expected_labels] * 2


def test_qgis_export_keeps_imported_crs(client):
    (file,) = write_points("qgis", POINTS, POINTS + 8, crs='PROJCRS["Bärn",ID["EPSG",2056]]')
    imported_pair = PairDriver(client, **make_reversed_point_files())
    imported_pair.act(**imported_pair.post_file("read", file, role="pairs").json()["action"])
    for pair in (imported_pair, PairDriver(client, pairs=file)):
        assert pair.get("pairs/qgis/?confirmed=true").content.splitlines()[0] == file.data.splitlines()[0]
