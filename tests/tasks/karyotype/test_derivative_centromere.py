import pytest

from tests.support.cells import CellDriver, upload_cell


@pytest.fixture
def cell(get_client):
    client = get_client("annotator")
    return CellDriver(client, upload_cell(client, client.create_case()))


def get_centromere_fraction(entity):
    (_, top), (_, bottom) = entity["axis"]
    return (entity["centromere"][1] - top) / (bottom - top)


def test_centromere_follows_segments_unless_user_placed_it(cell):
    measured_centromere = cell["c1"]["centromere"]
    cell.act("rearrange", iscn="del(1)(q21)", chromosomes=["c1"])
    assert get_centromere_fraction(cell["c1"]) == pytest.approx(0.82, abs=0.03)
    cell.act("reject", chromosomes=["c1"])
    assert cell["c1"]["centromere"] == measured_centromere

    cell.act("adjust", chromosomes=["c1"], centromere=[20, 15])
    cell.act("rearrange", iscn="del(1)(q21)", chromosomes=["c1"])
    assert cell["c1"]["centromere"] == [20, 15]


@pytest.mark.parametrize("iscn", ["del(2)(q37)", "add(2)(q21)"])
def test_measured_centromere_is_kept_if_segments_do_not_contradict_it(cell, iscn):
    measured_centromere = cell["c3"]["centromere"]
    cell.act("rearrange", iscn=iscn, chromosomes=["c3"])
    assert cell["c3"]["centromere"] == measured_centromere
