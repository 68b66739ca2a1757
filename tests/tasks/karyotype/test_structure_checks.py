"""Structure warnings, pooling over a case, and the check of a cell that was stored without structure evidence."""

from dataclasses import replace

import pytest

from structip_web.karyotype import analyze_spread
from structip_web.karyotype.synthetic import draw_spread
from tests.support.cells import MALE_LABELS, CellDriver, make_bar_cell, upload_cell
from tests.support.structure import plant_rearrangement

DELETION, FIVE_INDEX, FIVE_ID = "del(5)(q13q33)", 8, "c9"


@pytest.fixture
def client(get_client):
    return get_client("annotator")


def upload_deletion(client, case, log_ratio, seed=0):
    cell = plant_rearrangement(make_bar_cell(seed=seed), DELETION, [FIVE_INDEX], log_ratio)
    return CellDriver(client, upload_cell(client, case, cell=cell, seed=seed))


def test_warning_survives_a_move_but_not_a_confirmation(client):
    cell = upload_deletion(client, client.create_case(), log_ratio=5)
    assert (cell[FIVE_ID]["warning"], cell.hypothesis["summary"]["to_check"]) == ("structure", 1)
    cell.act("label", chromosome=FIVE_ID, label="4")
    cell.act("label", chromosome=FIVE_ID, label="5")
    assert cell[FIVE_ID]["doubtful"]
    client.accept(cell.id)
    assert cell.hypothesis["summary"] == {"headline": "46,XY", "to_check": 0, "accepted": True}
    cell.act("unlock", chromosomes=[FIVE_ID])
    assert cell[FIVE_ID]["warning"] == "structure"


def test_case_lists_what_recurs_until_it_is_rejected(client):
    case = client.create_case()
    cells = [upload_deletion(client, case, log_ratio=1, seed=seed) for seed in range(3)]
    assert [cell.hypothesis["summary"]["headline"] for cell in cells] == ["46,XY"] * 3
    (entry,) = client.get(f"/api/cases/{case}/rearrangements/").json()
    assert entry["iscn"] == DELETION
    assert [(row["status"], row["chromosomes"]) for row in entry["cells"]] == [("candidate", [FIVE_ID])] * 3
    for cell in cells[:2]:
        cell.act("reject", chromosomes=[FIVE_ID])
    assert client.get(f"/api/cases/{case}/rearrangements/").json() == []


def test_rejected_fusion_stays_rejected_once_it_is_discarded_for_its_parts(client):
    labels, case = list(MALE_LABELS), client.create_case()
    labels.remove("14")
    for seed in range(3):
        fused = plant_rearrangement(make_bar_cell(labels, seed), "der(13;14)(q10;q10)", [24])
        cell = CellDriver(client, upload_cell(client, case, cell=fused, seed=seed))
    cell.act("reject", chromosomes=["c25"])
    cell.act("label", chromosome="c25", label="discarded")
    (entry,) = client.get(f"/api/cases/{case}/rearrangements/").json()
    assert [row["status"] for row in entry["cells"]] == ["suggested", "suggested", "rejected"]


@pytest.mark.slow
def test_check_adds_structure_evidence_and_keeps_corrections(client):
    analysed = analyze_spread(draw_spread(0).image)
    findings = tuple(finding.model_copy(update={"structure": None}) for finding in analysed.findings)
    cell = CellDriver(client, upload_cell(client, client.create_case(), cell=replace(analysed, findings=findings)))
    cell.act("label", chromosome="c5", label="X")
    cell.act("adjust", chromosomes=["c6"], angle=12)
    unchecked = cell.hypothesis
    assert "structure_checked" not in unchecked

    cell.act("check_structure")

    assert cell.hypothesis["structure_checked"]
    for entity_id, entity in unchecked["things"].items():
        kept_fields = {name: entity[name] for name in ("answer", "locked", "outline", "angle")}
        assert cell[entity_id].items() >= kept_fields.items()
    cell.act("check_structure", 400)
    cell.act("undo")
    assert cell.hypothesis == unchecked
