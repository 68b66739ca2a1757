import numpy as np
import pytest

from structip_web import karyotype
from structip_web.errors import InputError
from structip_web.imaging import Source, encode_image
from structip_web.karyotype.geometry.regions import Region
from structip_web.karyotype.synthetic import NORMAL_MALE, draw_spread
from tests.support.cells import CellDriver, upload_cell


@pytest.fixture(scope="module")
def field():
    """Return an image of two adjacent metaphases, and the x at which the second, a 47,XY,+21, starts."""
    left, right = draw_spread(1).image, draw_spread(2, (*NORMAL_MALE, "21")).image
    left = np.pad(left, ((0, len(right) - len(left)), (0, 0)), "edge")
    return Source("field.png", encode_image(np.hstack([left, right]), "png")), left.shape[1]


@pytest.mark.parametrize("points", [[(10, 10), (90, 60)], [(90, 10), (10, 60)]])
def test_two_corners_are_rectangle(points):
    region = Region.from_points(points, (100, 100))
    assert [region.contains_middle([point]) for point in [(12, 12), (88, 58), (50, 70)]] == [True, True, False]


@pytest.mark.parametrize("points", [[], [(1, 1)], [(1, 1), (5, 90)], [(200, 200), (300, 300)], [(0, 0), (np.nan, 50)]])
def test_invalid_region_is_refused(points):
    with pytest.raises(InputError, match="region"):
        Region.from_points(points, (100, 100))


@pytest.mark.slow
def test_region_selects_one_of_two_metaphases(field):
    source, x = field
    cell = karyotype.analyze(source, region=[(x, 0), (9000, 9000)])
    assert cell.iscn == "47,XY,+21"
    assert min(chromosome.centromere[0] for chromosome in cell.chromosomes) > x


@pytest.mark.slow
def test_region_keeps_corrections_and_can_be_undone(get_client, field):
    (source, x), client = field, get_client("annotator")
    cell = CellDriver(client, client.upload(client.create_case(), cell=source))
    cell.act("region", stroke=[[0, 0], [x, 9000]])
    assert cell.hypothesis["summary"]["headline"] == "46,XY"
    entity_id = next(key for key, entity in cell.hypothesis["things"].items() if entity["answer"] == "5")
    cell.act("annotate", chromosome=entity_id, notes=[{"text": "pale"}])
    cell.act("label", chromosome=entity_id, label="4")

    cell.act("region", stroke=[[0, 0], [x, 8000]])
    assert cell.hypothesis["summary"]["headline"] == "46,XY,+4,-5"
    before = cell.hypothesis
    cell.act("region", stroke=[[x, 0], [9000, 9000]])
    assert cell.hypothesis["summary"]["headline"] == "47,XY,+21"
    assert (cell[entity_id]["answer"], cell[entity_id]["notes"]) == ("discarded", [{"text": "pale"}])
    names = [entity["name"] for entity in cell.hypothesis["things"].values()]
    assert len(set(names)) == len(names)
    cell.act("undo")
    assert cell.hypothesis == before

    assert "No cell was found" in cell.act("region", 400, stroke=[[0, 0], [40, 40]])["detail"]
    assert cell.hypothesis == before


def test_count_that_differs_from_outlines_makes_result_provisional(get_client):
    client = get_client("annotator")
    case = client.create_case()
    cell = CellDriver(client, upload_cell(client, case))

    def get_reasons(mark_count):
        cell.act("count", marks=[[index, 5] for index in range(mark_count)])
        assert len(cell.hypothesis.get("count_marks", ())) == mark_count
        return [text for text in client.get(f"/api/cases/{case}/report/").json()["provisional"] if "counted as" in text]

    assert get_reasons(47) == ["Cell 1 was counted as 47, but has 46 outlines."]
    assert get_reasons(46) == get_reasons(0) == []
