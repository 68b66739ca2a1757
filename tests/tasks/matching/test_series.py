from io import BytesIO
from itertools import pairwise

import numpy as np
import pytest
import tifffile

from structip_web.cases.models import Item
from structip_web.imaging import Source, read_image, unpack_zip
from structip_web.matching import Registration, Transform, register_series
from tests.support.pairs import make_image_file, make_texture
from tests.support.slides import make_slide_file
from tests.support.workflow import assert_success, run_worker

POINTS = np.array([[60.0, 60], [200, 70], [190, 190], [70, 200]])


def make_sections(count):
    """Return aligned sections. Neighbours also share a shifted texture, which biases their link."""
    link_textures = [make_texture(258, 256, seed) for seed in range(1, count + 2)]
    return [
        (0.5 * make_texture(256, 256) + 0.25 * inner[:, 2:] + 0.25 * outer[:, :-2]).astype(np.uint8)
        for inner, outer in pairwise(link_textures)
    ]


class SeriesDriver:
    def __init__(self, client, sections):
        self.client, self.case = client, client.create_case("matching")
        files = [make_image_file(f"s{index}.png", pixels) for index, pixels in enumerate(sections)]
        self.items = [client.upload(self.case, moving=moving, fixed=fixed) for fixed, moving in pairwise(files)]
        self.route = f"/api/cases/{self.case}/landmarks/"
        run_worker()

    def get_sections(self):
        return self.client.get(self.route).json()["series"]

    def get_transform(self, index):
        return Transform.from_json(self.get_sections()[index]["transform"])

    def export_last_transform(self):
        members = unpack_zip(Source("a.zip", self.client.get(f"{self.route}transforms.zip").content))
        return Registration.from_file(max(members, key=lambda member: member.name)).transform


def test_drift_is_corrected_as_by_register_series(get_client):
    client, sections = get_client("annotator"), make_sections(4)
    series, chained_points = SeriesDriver(client, sections), POINTS
    for item in reversed(series.items):
        chained_points = Transform.from_json(client.get_snapshot(item)["hypothesis"]["transform"])(chained_points)
    corrected_points = series.get_transform(3)(POINTS)
    assert np.abs(corrected_points - POINTS).mean() < 0.5 * np.abs(chained_points - POINTS).mean()
    np.testing.assert_allclose(corrected_points, register_series(sections, 0).transforms[3](POINTS), atol=0.1)

    # Accepting is not a correction, and an export does not wait for a worker.
    for item in series.items:
        assert_success(client.accept(item))
    assert all(section["current"] for section in series.get_sections())
    for item in Item.objects.all():
        item.feedback.pop("placement", None)
        item.save()
    assert [section["current"] for section in series.get_sections()] == [True, True, False, False]
    np.testing.assert_allclose(series.export_last_transform()(POINTS), corrected_points, atol=0.01)


def test_damaged_section_is_bypassed_until_its_links_are_corrected(get_client):
    client, sections = get_client("annotator"), [make_texture(256, 256)] * 4
    sections[2] = np.zeros((256, 256), np.uint8)
    series = SeriesDriver(client, sections)
    assert series.get_sections()[2]["transform"] is None
    np.testing.assert_allclose(series.get_transform(3)(POINTS), POINTS, atol=0.1)

    transform = {"kind": "translation", "matrix": [[1, 0, 4], [0, 1, 4], [0, 0, 1]]}
    for item in series.items[1:]:
        assert_success(client.act(item, {"type": "import", "transform": transform}))
    run_worker()
    assert all(section["current"] for section in series.get_sections())
    np.testing.assert_allclose(series.get_transform(3)(POINTS), POINTS + 8, atol=0.1)
    members = unpack_zip(Source("a.zip", client.get(f"{series.route}sections.zip").content))
    assert [member.name for member in members] == [f"00{index + 1} s{index}.png" for index in range(4)]
    np.testing.assert_allclose(read_image(members[3])[8:, 8:], sections[3][:-8, :-8], atol=2)
    assert_success(client.act(series.items[2], {"type": "undo"}))
    run_worker()
    np.testing.assert_allclose(series.get_transform(3)(POINTS), POINTS, atol=0.1)


@pytest.mark.slow
def test_aligned_sections_of_slides_are_exported_at_full_resolution(get_client):
    client = get_client("annotator")
    case = client.create_case("matching")
    first, second, third = (make_slide_file(f"s{degrees}.svs", degrees=degrees) for degrees in (None, 5, 9))
    client.upload(case, moving=second, fixed=first)
    client.upload(case, moving=third, fixed=second)
    run_worker()
    members = unpack_zip(Source("a.zip", client.get(f"/api/cases/{case}/landmarks/sections.zip").content))
    sections = [tifffile.imread(BytesIO(member.data)) for member in members]
    assert [section.shape[:2] for section in sections] == [(2600, 2600)] * 3
    assert np.corrcoef([section[1000:1400, 1000:1400].ravel() for section in sections]).min() > 0.9
