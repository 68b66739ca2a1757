import pytest

from structip_web.interaction.models import Event
from tests.support.cells import MALE_LABELS, CellDriver, upload_cell

PHILADELPHIA, PRODUCT_IDS = "t(9;22)(q34;q11.2)", ["c17", "c44"]


@pytest.fixture
def client(get_client):
    return get_client("annotator")


@pytest.fixture
def cell(client):
    return CellDriver(client, upload_cell(client, client.create_case()))


@pytest.fixture
def suggested_cell(client):
    return CellDriver(client, upload_cell(client, client.create_case(), suggestions=[(PHILADELPHIA, PRODUCT_IDS)]))


def get_product_ids(cell):
    return sorted(entity_id for entity_id, entity in cell.hypothesis["things"].items() if "rearrangement" in entity)


def test_rearrange_records_every_product_and_undo_removes_them(cell):
    proposal = cell.hypothesis
    event = cell.act("rearrange", iscn="t(22;9)(q11.2;q34)", chromosomes=PRODUCT_IDS[::-1], source="model 1")
    assert event["text"] == f"recorded {PHILADELPHIA}"
    assert Event.objects.get(kind="rearrange").payload["source"] == "model 1"
    assert cell.hypothesis["summary"]["headline"] == f"46,XY,{PHILADELPHIA}"
    assert cell.locked_ids == set(PRODUCT_IDS)
    assert cell["c44"]["rearrangement"] == {
        "iscn": PHILADELPHIA,
        "confirmed": True,
        "probability": 1,
        "chromosomes": PRODUCT_IDS,
        "name": "der(22)",
        "segments": [
            {"label": "22", "start_band": "pter", "end_band": "q11.2"},
            {"label": "9", "start_band": "q34", "end_band": "qter"},
        ],
    }
    cell.act("undo")
    assert cell.hypothesis == proposal


@pytest.mark.parametrize(
    "action",
    [
        {"type": "label", "chromosome": "c17", "label": "10"},
        {"type": "label", "chromosome": "c17", "label": "10", "resolve": False},
        {"type": "swap", "chromosomes": ["c17", "c1"]},
        {"type": "unlock", "chromosomes": ["c17"]},
        {"type": "reject", "chromosomes": ["c17"]},
    ],
)
def test_editing_one_product_removes_the_whole_record(cell, action):
    cell.act("rearrange", iscn=PHILADELPHIA, chromosomes=PRODUCT_IDS)
    cell.act(**action)
    assert get_product_ids(cell) == []
    cell.act("label", chromosome="c17", label="9")
    assert get_product_ids(cell) == []


def test_splitting_one_product_voids_the_record_until_undo(cell):
    cell.act("rearrange", iscn=PHILADELPHIA, chromosomes=PRODUCT_IDS)
    cell.act("split", chromosome="c17", stroke=[[245, 140], [275, 140]])
    assert get_product_ids(cell) == []
    cell.act("undo")
    assert get_product_ids(cell) == PRODUCT_IDS
    cell.act("rearrange", iscn="del(9)(q22)", chromosomes=["c17"])
    assert get_product_ids(cell) == ["c17"]


@pytest.mark.parametrize(
    ("action", "expected_iscn"),
    [
        ({"type": "rearrange", "iscn": PHILADELPHIA, "chromosomes": PRODUCT_IDS}, f"46,XY,{PHILADELPHIA}"),
        ({"type": "reject", "chromosomes": ["c44"]}, "46,XY"),
    ],
)
def test_accept_leaves_a_suggestion_pending(suggested_cell, action, expected_iscn):
    cell = suggested_cell
    assert not cell.locked_ids
    assert cell.client.accept(cell.id).status_code == 200
    assert cell.hypothesis["summary"] == {"headline": f"46,XY,?{PHILADELPHIA}", "to_check": 2, "accepted": False}
    assert cell.hypothesis["next"] in PRODUCT_IDS
    cell.act(**action)
    assert cell.hypothesis["summary"] == {"headline": expected_iscn, "to_check": 0, "accepted": True}


def test_order_lasts_until_the_class_changes(cell):
    cell.act("reorder", chromosomes=["c2", "c1"])
    cell.act("label", chromosome="c2", label="1")
    cell.act("label", chromosome="c1", label="2")
    assert (cell["c2"]["order"], cell["c1"].get("order")) == (0, None)


def test_invalid_structural_actions_are_refused(cell):
    cell.act("rearrange", 400, iscn=PHILADELPHIA, chromosomes=["c17"])
    cell.act("rearrange", 400, iscn=PHILADELPHIA, chromosomes=["c17", "c17"])
    cell.act("rearrange", 400, iscn="del(9)(q99)", chromosomes=["c17"])
    cell.act("rearrange", 409, iscn="mar", chromosomes=["c99"])
    cell.act("reorder", 400, chromosomes=["c1", "c3"])


def test_preview_returns_products_or_the_error_position(client):
    products = client.get("/api/rearrangement/?iscn=i(17)(q10)").json()["products"]
    assert [(product["name"], product["label"], len(product["segments"])) for product in products] == [
        ("i(17)", "17", 2)
    ]
    response = client.get("/api/rearrangement/?iscn=del(5)(q99)")
    assert (response.status_code, response.json()["position"]) == (400, 7)


@pytest.mark.parametrize("max_cell_count", [24, 0], ids=["request", "job"])
def test_case_lists_the_status_of_a_rearrangement_in_each_cell(client, monkeypatch, max_cell_count):
    monkeypatch.setattr("structip_web.tasks.karyotype.rearrangement_api.MAX_CELLS_IN_CALL", max_cell_count)
    case = client.create_case()
    suggestions = [(), [(PHILADELPHIA, ["c18", "c43"])], (), (), [("del(5)(q13)", ["c9"])]]
    cells = [
        CellDriver(client, upload_cell(client, case, seed=i, suggestions=each)) for i, each in enumerate(suggestions)
    ]
    upload_cell(client, case, MALE_LABELS[:42], seed=9)
    cells[0].act("rearrange", iscn=PHILADELPHIA, chromosomes=PRODUCT_IDS)
    cells[2].act("reject", chromosomes=["c18", "c43"])
    client.post_json(f"/api/items/{cells[4].id}/use/", {"use": "excluded", "reason": "Overlaps"})
    (entry,) = client.get(f"/api/cases/{case}/rearrangements/").json()
    assert (entry["iscn"], entry["labels"], entry["probability"]) == (PHILADELPHIA, ["9", "22"], 1)
    assert [(cell["status"], cell["chromosomes"]) for cell in entry["cells"]] == [
        ("confirmed", PRODUCT_IDS),
        ("suggested", ["c18", "c43"]),
        ("rejected", ["c18", "c43"]),
        ("candidate", PRODUCT_IDS),  # the longer 9 and the shorter 22
        ("candidate", []),
    ]
