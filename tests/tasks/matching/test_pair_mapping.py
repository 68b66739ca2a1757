"""Multichannel uploads, the mapping of images, and the results of a whole case."""

import csv
import json
from io import BytesIO

import numpy as np
import pytest
import tifffile

from structip_web.imaging import Source, read_image, unpack_zip
from structip_web.matching import Registration, Transform
from structip_web.matching.formats import write_points
from tests.support.calibrated import make_multichannel_file
from tests.support.pairs import IMAGE_SHIFT, PairDriver, make_image_file, make_shifted_images, make_texture

POINTS = np.array([[10.0, 10], [50, 12], [45, 40], [12, 35]])


@pytest.fixture
def client(get_client):
    return get_client("annotator")


@pytest.mark.slow
def test_multichannel_image_is_matched_on_one_channel_and_exported_whole(client):
    files = make_shifted_images()
    nuclei = read_image(files["moving"])
    files["moving"] = make_multichannel_file("a.ome.tif", {"CD3": nuclei[::-1, ::-1] * 0, "DAPI": nuclei})
    pair = PairDriver(client, **files)
    assert "DAPI is used" in pair.hypothesis["notes"][0]
    assert tifffile.imread(BytesIO(pair.get("warped/").content)).shape == (2, 320, 400)
    pair.act("import", transform=Transform(base=np.array([[1.0, 0, 33], [0, 1, 22], [0, 0, 1]])).to_json())
    snapped = pair.get("snap/?side=moving&x=200&y=150").json()
    assert (snapped["x"], snapped["y"]) == pytest.approx(IMAGE_SHIFT + np.array([200, 150]), abs=0.5)


def upload_link(client, case, moving_name, fixed_name, shift):
    images = {
        name: make_image_file(name, np.full((60, 60), ord(name[0]), np.uint8)) for name in (moving_name, fixed_name)
    }
    (pairs,) = write_points("csv-pairs", POINTS, POINTS + shift)
    return client.upload(case, moving=images[moving_name], fixed=images[fixed_name], pairs=pairs)


def test_mask_is_mapped_without_interpolation_on_request(client):
    pair = PairDriver(
        client,
        **make_shifted_images() | {"fixed": make_image_file("b.png", np.zeros((320, 400), np.uint8))},
        pairs=write_points("csv-pairs", POINTS, POINTS + 0.3)[0],
    )
    mask = make_image_file("mask.png", make_texture() // 2 * 2)
    for labels, has_odd_values in (("true", False), ("null", True)):
        mapped = read_image(Source("mapped", pair.post_file("map", mask, side="moving", labels=labels).content))
        assert (mapped % 2).any() == has_odd_values


def test_neighbouring_pairs_form_a_series_that_follows_corrections(client):
    case = client.create_case("matching")
    upload_link(client, case, "c.png", "b.png", 2)
    item = upload_link(client, case, "b.png", "a.png", 3)
    client.act(
        item, {"type": "import", "transform": {"kind": "translation", "matrix": [[1, 0, 4], [0, 1, 4], [0, 0, 1]]}}
    )
    route = f"/api/cases/{case}/landmarks/"
    assert [section["name"] for section in client.get(route).json()["series"]] == ["a.png", "b.png", "c.png"]
    members = {file.name: file for file in unpack_zip(Source("a.zip", client.get(f"{route}transforms.zip").content))}
    registration = Registration.from_file(members["series/003 c.json"])
    np.testing.assert_allclose(registration.transform(POINTS), POINTS + 6)
    assert json.loads(members["pairs/001 c to b.json"].data)["fixed"]["name"] == "b.png"

    summary_rows, pair_rows = (
        list(csv.DictReader(client.get(route + name).text.splitlines())) for name in ("summary.csv", "pairs.csv")
    )
    assert [(row["name"], row["pair_count"]) for row in summary_rows] == [("c to b", "4"), ("b to a", "4")]
    assert (len(pair_rows), pair_rows[0]["fixed_x"]) == (8, "12.0")
    upload_link(client, case, "d.png", "e.png", 1)
    assert client.get(route).json()["series"] == []
