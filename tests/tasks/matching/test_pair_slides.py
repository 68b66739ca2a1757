"""Whole slides and channels over HTTP."""

from io import BytesIO

import numpy as np
import pytest
import tifffile

from structip_web.cases.models import File
from structip_web.imaging import Source, limits, read_image
from structip_web.matching.formats import write_points
from tests.support.calibrated import make_multichannel_file
from tests.support.pairs import IMAGE_SHIFT, PairDriver, make_point_file, make_shifted_images, make_texture
from tests.support.slides import build_rigid_matrix, make_pyramid_file, make_slide_file, make_sparse_slide_file

POINTS = np.array([[10.0, 10], [250, 12], [245, 140], [12, 135]])


@pytest.fixture
def client(get_client):
    return get_client("annotator")


def get_tile(pair, name):
    return pair.client.get(f"/api/items/{pair.id}/pictures/{name}.webp")


def assert_tile_shows(pair, name, expected):
    tile = np.atleast_3d(read_image(Source(name, get_tile(pair, name).content)))
    assert np.abs(tile.astype(int) - np.atleast_3d(expected)).mean() < 4


def test_slides_are_matched_viewed_snapped_and_exported(client, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PIXELS", 1_000_000)
    moving, fixed = make_slide_file("moving.svs", degrees=7), make_slide_file("fixed.svs")
    pair = PairDriver(client, moving=moving, fixed=fixed)
    assert pair.hypothesis["fixed"]["image"] == {"width": 2600, "height": 2600, "levels": 4, "tile": 512}
    assert pair.hypothesis["fixed"]["pixel_size"] == [0.25, 0.25]
    assert not File.objects.filter(role=File.PICTURE).exists()
    pixels = tifffile.imread(BytesIO(fixed.data))
    assert_tile_shows(pair, "fixed-0-5-1", pixels[512:1024, 2560:])
    assert_tile_shows(pair, "fixed-1-1-0", pixels[:1024, 1024:2048].reshape(512, 2, 512, 2, 3).mean(axis=(1, 3)))
    for name in ("fixed-0-6-0", "fixed-4-0-0", "fixed.1-0-0-0", "other-0-0-0"):
        assert get_tile(pair, name).status_code == 404

    snapped = pair.get("snap/?side=moving&x=1500&y=700").json()
    assert (snapped["x"], snapped["y"], 1) == pytest.approx(build_rigid_matrix(2600) @ [1500, 700, 1], abs=0.2)
    for response in (pair.get("warped/"), pair.post_file("map", moving, side="moving")):
        assert response["Content-Disposition"].endswith('.ome.tif"')
        warped = tifffile.imread(BytesIO(response.content))
        assert np.abs(warped.astype(int) - pixels)[500:-500, 500:-500].mean() < 4
    assert "limit" in pair.get("displacement/").json()["detail"]


def test_every_channel_of_deep_slide_has_its_own_display_range(client):
    texture = make_texture(2100, 300)
    metadata = {"axes": "CYX", "Channel": {"Name": ["CD3", "DAPI"]}}
    planes = np.stack([texture[::-1] * np.uint16(200), texture * np.uint16(4) + 100])
    slide = make_pyramid_file("a.ome.tif", planes, ome=True, metadata=metadata)
    pair = PairDriver(client, moving=slide, fixed=make_point_file("b.csv", POINTS))
    low, high = np.quantile(texture, [0.0001, 0.9999])
    stretched = ((texture - low) * 255 / (high - low)).clip(0, 255)
    assert_tile_shows(pair, "moving-0-1-0", stretched[:, 512:1024])
    assert_tile_shows(pair, "moving.0-0-1-0", stretched[::-1, 512:1024])


def test_errors_on_large_slide_keep_their_decimals(client):
    partners = 100 * POINTS + np.array([[0.03, 0], [0, 0], [0, 0], [0, 0]])
    files = {side: make_sparse_slide_file(f"{side}.tif", 40_000, 20_000) for side in ("moving", "fixed")}
    pair = PairDriver(client, **files, pairs=write_points("csv-pairs", 100 * POINTS, partners)[0])
    assert max(point["error"] for point in pair.hypothesis["things"].values()) == 0.03


def test_pair_on_large_slide_is_suspect_at_a_few_cells_of_error(client):
    points = np.random.default_rng(0).uniform(1000, 19_000, (12, 2))
    partners = points + np.eye(12, 2)[:, :1] * 40
    files = {side: make_sparse_slide_file(f"{side}.tif", 40_000, 20_000) for side in ("moving", "fixed")}
    pair = PairDriver(client, **files, pairs=write_points("csv-pairs", points, partners)[0])
    assert [point["label"] for point in pair.hypothesis["things"].values() if point.get("far")] == ["1"]


def test_unusable_slides_are_rejected_at_upload(client):
    case, fixed = client.create_case("matching"), make_point_file("b.csv", POINTS)
    for slide, cause in (
        (make_sparse_slide_file("a.tif", 250_001, 1024), "the limit is 250,000 a side"),
        (make_sparse_slide_file("a.tif", 20_000, 20_000, factors=()), "without a full pyramid"),
        (Source("a.svs", make_slide_file("fixed.svs").data[:200_000]), "damaged or incomplete"),
    ):
        (problem,) = client.send_files(case, moving=slide, fixed=fixed).json()["problems"]
        assert cause in problem


def test_changing_channel_repeats_search_and_keeps_confirmed_pairs(client):
    files = make_shifted_images()
    signal, blank = read_image(files["moving"]), np.full((320, 400), 90, np.uint8)
    files["moving"] = make_multichannel_file("a.ome.tif", {"DAPI": blank, "CD3": signal})
    pair = PairDriver(client, **files)
    assert (pair.hypothesis["moving"]["channels"], "transform" in pair.hypothesis) == (["DAPI", "CD3"], False)
    pair.add_pair(1, (100, 100), (100 + IMAGE_SHIFT).tolist())
    previous = pair.hypothesis

    assert pair.act("channel", side="moving", channel="cd3")["text"] == "set the moving channel to CD3"
    hypothesis = pair.hypothesis
    assert (hypothesis["moving"]["image"]["channel"], hypothesis["notes"]) == (
        1,
        ["a.ome.tif has 2 channels; CD3 is used."],
    )
    assert len(hypothesis["things"]) > 20
    assert (pair["m0.1"]["at"], pair["m0.1"]["answer"], pair["m0.1"]["locked"]) == ([100, 100], "f0.1", True)
    np.testing.assert_allclose(pair.transform(POINTS), POINTS + IMAGE_SHIFT, atol=0.5)
    assert_tile_shows(pair, "moving.1-0-0-0", signal)
    assert_tile_shows(pair, "moving-0-0-0", blank)

    pair.act("undo")
    assert pair.hypothesis == previous
    assert "Choose from DAPI, CD3" in pair.act("channel", 400, side="moving", channel=3)["detail"]
    assert "not a multichannel image" in pair.act("channel", 400, side="fixed", channel=1)["detail"]


def test_integer_channel_is_a_number_even_if_channels_are_named_by_digits(client):
    moving = make_multichannel_file("a.ome.tif", {"2": make_texture(), "1": make_texture()})
    pair = PairDriver(
        client,
        moving=moving,
        fixed=make_point_file("b.csv", POINTS),
        pairs=write_points("csv-pairs", POINTS, POINTS)[0],
    )
    for channel, expected_index in ((2, 1), ("2", 0)):
        pair.act("channel", side="moving", channel=channel)
        assert pair.hypothesis["moving"]["image"]["channel"] == expected_index
