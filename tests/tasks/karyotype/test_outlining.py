import pytest

from structip_web.interaction.models import Job
from tests.support.cells import CellDriver, make_missegmented_cell, upload_cell

TRANSVERSE_STROKE = [[25, 380], [55, 380]]
EDITS = {
    "split": (
        {"type": "split", "chromosome": "c31", "stroke": TRANSVERSE_STROKE},
        [[33, 320, 47, 380], [33, 380, 47, 440]],
    ),
    "separate": (
        {"type": "separate", "chromosome": "c32", "stroke": [[150, 341], [150, 419]]},
        [[143, 340, 157, 420], [110, 373, 190, 387]],
    ),
    "join": ({"type": "join", "chromosomes": ["c33", "c34"]}, [[243, 340, 257, 420]]),
    "redraw": ({"type": "redraw", "chromosome": "c33", "stroke": [[250, 341], [250, 419]]}, [[243, 340, 257, 420]]),
    "click": ({"type": "add", "stroke": [[330, 380]]}, [[323, 345, 337, 415]]),
    "stroke": ({"type": "add", "stroke": [[330, 346], [330, 414]]}, [[323, 345, 337, 415]]),
}


@pytest.fixture
def cell(get_client):
    client = get_client("annotator")
    return CellDriver(client, upload_cell(client, client.create_case(), cell=make_missegmented_cell()))


@pytest.mark.parametrize(("action", "expected_boxes"), EDITS.values(), ids=EDITS)
def test_edit_replaces_objects_and_can_be_undone(cell, action, expected_boxes):
    proposal = cell.hypothesis
    event = cell.act(**action)
    assert list(cell.user_created_boxes.values()) == [pytest.approx(box, abs=10) for box in expected_boxes]
    deleted_ids = set(action.get("chromosomes", [action.get("chromosome")])) - {None}
    assert proposal["things"].keys() - cell.hypothesis["things"].keys() == deleted_ids
    assert {
        change["thing"] for change in event["changes"] if not change["by_solver"]
    } == deleted_ids | cell.user_created_boxes.keys()
    edited = cell.hypothesis
    cell.act("undo")
    assert cell.hypothesis == proposal
    cell.act("redo")
    assert cell.hypothesis == edited


def test_edit_of_a_large_image_runs_as_a_job(cell, monkeypatch):
    cell.act(**EDITS["split"][0])
    assert not Job.objects.exists()
    monkeypatch.setattr("structip_web.tasks.karyotype.outlining.MAX_PIXELS_IN_REQUEST", 1000)
    cell.act(**EDITS["join"][0])
    assert Job.objects.get().committed


@pytest.mark.parametrize("edit_name", ["separate", "join", "redraw", "click", "stroke"])
def test_user_drawn_chromosome_is_neither_discarded_nor_locked(cell, edit_name):
    cell.act(**EDITS[edit_name][0])
    entity = cell[next(iter(cell.user_created_boxes))]
    assert (entity["answer"] != "discarded", entity["locked"]) == (True, False)


def test_undetected_chromosome_is_unexplained_until_added(cell):
    assert cell.hypothesis["unexplained"] == [pytest.approx([324, 345, 336, 415], abs=3)]
    cell.act(**EDITS["click"][0])
    assert cell.hypothesis["unexplained"] == []


def test_click_adds_chromosome_only_outside_existing_ones(cell):
    cell.act("add", 400, stroke=[[20, 50]])
    cell.act("label", chromosome="c1", label="discarded")
    cell.act("add", stroke=[[20, 50]])
    assert list(cell.user_created_boxes.values()) == [pytest.approx([13, 10, 27, 90], abs=10)]


def test_retouch_preserves_id_lock_and_notes(cell):
    def get_bottom_y():
        return max(y for _, y in cell["c1"]["outline"])

    cell.act("label", chromosome="c1", label="1")
    cell.act("annotate", chromosome="c1", notes=[{"text": "pale"}])
    cell.act("erase", chromosome="c1", stroke=[[5, 80], [35, 80]], radius=12)
    assert get_bottom_y() == pytest.approx(68, abs=2)
    cell.act("paint", chromosome="c1", stroke=[[20, 60], [20, 80]], radius=6)
    assert get_bottom_y() == pytest.approx(86, abs=2)
    assert cell["c1"].items() >= {"name": "object 1", "answer": "1", "notes": [{"text": "pale"}]}.items()


def test_split_moves_note_to_nearest_part(cell):
    note = {"text": "gap", "at": [40, 420]}
    cell.act("annotate", chromosome="c31", notes=[note])
    cell.act(**EDITS["split"][0])
    assert [cell[entity_id].get("notes") for entity_id in cell.user_created_boxes] == [None, [note]]


def test_labelling_concurrently_joined_object_conflicts_and_names_actor(cell, get_client):
    cell.act(**EDITS["join"][0])
    response = get_client("teammate").act(cell.id, {"type": "label", "chromosome": "c34", "label": "9"}, revision=1)
    assert (response.status_code, "Annotator" in response.text, "joined" in response.text) == (409, True, True)


@pytest.mark.parametrize(
    "action",
    [
        {"type": "split", "chromosome": "c1", "stroke": TRANSVERSE_STROKE},
        {"type": "split", "chromosome": "c31", "stroke": [[40, 380]] * 3},
        {"type": "separate", "chromosome": "c1", "stroke": [[20, 10], [20, 90]]},
        {"type": "add", "stroke": [[380, 440]]},
        {"type": "add", "stroke": [[-99_999, 99_999], [99_999, 99_999]]},
        {"type": "erase", "chromosome": "c1", "stroke": [[20, 50]], "radius": 100},
        {"type": "paint", "chromosome": "c1", "stroke": [[20, 50]], "radius": 1e300},
    ],
)
def test_invalid_stroke_does_not_change_revision(cell, action):
    cell.act(expected_status=400, **action)
    assert cell.client.get_snapshot(cell.id)["revision"] == 1
