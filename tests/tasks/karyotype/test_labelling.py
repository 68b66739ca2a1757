import json

import pytest

from tests.support.cells import AMBIGUOUS_PREDICTIONS, FIRST_8_ID, MALE_LABELS, SECOND_7_ID, CellDriver, upload_cell


@pytest.fixture
def create_cell(get_client):
    client = get_client("annotator")
    return lambda predictions=AMBIGUOUS_PREDICTIONS: CellDriver(
        client, upload_cell(client, client.create_case(), predictions)
    )


@pytest.fixture
def cell(create_cell):
    return create_cell()


def test_initial_hypothesis_reports_doubtful_chromosomes(cell):
    assert cell.hypothesis["summary"] == {"headline": "46,XY", "to_check": 2, "accepted": False}
    assert cell.hypothesis["next"] in (SECOND_7_ID, FIRST_8_ID)
    assert cell[SECOND_7_ID]["alternatives"][0] == ["8", pytest.approx(0.3, abs=0.03)]
    assert cell.client.get(f"/api/items/{cell.id}/pictures/cell.webp").content[8:12] == b"WEBP"


def test_label_locks_one_chromosome_and_solver_relabels_another(cell):
    event = cell.act("label", chromosome=SECOND_7_ID, label="8")
    assert {(change["thing"], change["after"], change["by_solver"]) for change in event["changes"]} == {
        (SECOND_7_ID, "8", False),
        (FIRST_8_ID, "7", True),
    }
    assert event["text"] == "moved object 14 (7) to 8"
    assert len(json.dumps(event["patch"])) < 600
    assert cell.locked_ids == {SECOND_7_ID}


@pytest.mark.parametrize("reverting_action", [{"type": "undo"}, {"type": "unlock", "chromosomes": [SECOND_7_ID]}])
def test_undo_and_unlock_restore_initial_hypothesis(cell, reverting_action):
    proposal = cell.hypothesis
    cell.act("label", chromosome=SECOND_7_ID, label="discarded")
    assert cell.hypothesis["summary"]["headline"].startswith("45,XY,-")
    cell.act(**reverting_action)
    assert cell.hypothesis == proposal


def test_override_changes_no_other_label_until_next_solve(cell):
    cell.act("label", chromosome=SECOND_7_ID, label="8", resolve=False)
    assert cell.hypothesis["summary"]["headline"] == "46,XY,-7,+8"
    cell.act("confirm", seen={"c1": "1"})
    assert (cell[SECOND_7_ID]["answer"], cell[FIRST_8_ID]["answer"]) == ("8", "7")


def test_override_of_locked_chromosome_changes_no_other_label(cell):
    cell.act("label", chromosome=SECOND_7_ID, label="8")
    event = cell.act("label", chromosome=SECOND_7_ID, label="9", resolve=False)
    assert [change["thing"] for change in event["changes"]] == [SECOND_7_ID]


def test_correction_confirms_seen_answers_unless_stale(cell):
    cell.act("label", 409, chromosome=SECOND_7_ID, label="8", seen={"c1": "2"})
    event = cell.act("label", chromosome=SECOND_7_ID, label="8", seen={"c1": "1", "c2": "1"})
    assert event["text"].endswith("confirming 2 chromosomes")
    assert cell.locked_ids == {"c1", "c2", SECOND_7_ID}


def test_swap_locks_both_chromosomes(cell):
    cell.act("swap", 400, chromosomes=["c1", "c2"])
    cell.act("swap", chromosomes=["c1", "c3"], seen={"c1": "1", "c3": "2"})
    assert (cell["c1"]["answer"], cell["c3"]["answer"], cell.locked_ids) == ("2", "1", {"c1", "c3"})


def test_cell_is_accepted_while_all_objects_are_locked(cell):
    assert cell.client.accept(cell.id).status_code == 200
    assert cell.hypothesis["summary"] == {"headline": "46,XY", "to_check": 0, "accepted": True}
    assert "next" not in cell.hypothesis
    cell.act("unlock", chromosomes=["c1"])
    assert not cell.hypothesis["summary"]["accepted"]


def test_empty_cell_requires_explicit_acceptance(create_cell):
    cell = create_cell(())
    assert cell.hypothesis["summary"] == {"headline": "none found", "to_check": 0, "accepted": False}
    cell.act("accept", seen={})
    assert cell.hypothesis["summary"]["accepted"]


def test_flagged_chromosome_is_doubtful_until_confirmed(create_cell):
    cell = create_cell((*MALE_LABELS[:14], {"7": 0.7, "8": 0.3}, *MALE_LABELS[15:]))
    assert (cell[FIRST_8_ID]["answer"], cell[FIRST_8_ID]["flagged"], cell[FIRST_8_ID]["doubtful"]) == ("8", True, True)
    cell.act("confirm", seen={FIRST_8_ID: "8"})
    assert cell.hypothesis["summary"]["to_check"] == 0


def test_rotating_180_degrees_reverses_axis_without_locking(cell):
    axis = cell["c1"]["axis"]
    cell.act("adjust", chromosomes=["c1"], angle=20, straight=True)
    assert cell["c1"]["axis"] == axis
    cell.act("adjust", chromosomes=["c1"], angle=180, centromere=[20, 50])
    assert cell["c1"].items() >= {"axis": axis[::-1], "centromere": [20, 50], "straight": True, "locked": False}.items()


def test_relabelling_preserves_notes(cell):
    notes = [{"text": "<b>欠失?</b>", "at": [20, 30]}, {"text": "pale"}]
    cell.act("annotate", chromosome="c1", notes=notes)
    cell.act("label", chromosome="c1", label="mar")
    assert cell["c1"]["notes"] == notes
    cell.act("annotate", chromosome="c1", notes=[])
    assert "notes" not in cell["c1"]


def test_concurrent_edits_conflict_only_on_same_chromosome(cell, get_client):
    cell.act("label", chromosome=SECOND_7_ID, label="8")
    stale_client = get_client("teammate")
    assert stale_client.act(cell.id, {"type": "label", "chromosome": "c1", "label": "1"}, revision=1).status_code == 200
    response = stale_client.act(cell.id, {"type": "label", "chromosome": SECOND_7_ID, "label": "9"}, revision=1)
    assert (response.status_code, "Annotator" in response.text) == (409, True)


@pytest.mark.parametrize(
    ("expected_status", "action"),
    [
        (400, {"type": "label", "chromosome": "c1", "label": "23"}),
        (409, {"type": "label", "chromosome": "c99", "label": "1"}),
        (409, {"type": "confirm", "seen": {"c99": "1"}}),
        (400, {"type": "adjust", "chromosomes": ["c1"]}),
        (400, {"type": "adjust", "chromosomes": ["c1"], "centromere": [1e300, 0]}),
        (400, {"type": "annotate", "chromosome": "c1", "notes": [{"text": "\0"}]}),
        (400, {"type": "join", "chromosomes": ["c1", "c1"]}),
        (400, {"type": "add", "stroke": []}),
    ],
)
def test_invalid_action_does_not_change_revision(cell, expected_status, action):
    cell.act(expected_status=expected_status, **action)
    assert cell.client.get_snapshot(cell.id)["revision"] == 1
