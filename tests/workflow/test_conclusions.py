"""Double reading compares and settles rearrangements, exclusions and the case's texts."""

import pytest

from tests.support.workflow import CaseDriver, add_item, assert_error, assert_success
from tests.workflow.test_readings import complete_readings, get_comparison

TRANSLOCATION, DELETION = "t(9;22)(q34;q11.2)", "del(5)(q13q33)"


@pytest.fixture
def driver(get_client):
    return CaseDriver.create(get_client, "karyotype")


def get_conclusions(driver):
    return assert_success(driver.get("supervisor", "readings/conclusions/"))


def get_opinions(differences):
    return {each["thing"]: [opinion["text"] for opinion in each["opinions"]] for each in differences}


def test_rearrangements_are_compared_and_settled(driver):
    complete_readings(
        driver,
        [{"type": "rearrange", "iscn": TRANSLOCATION, "chromosomes": ["c17", "c43"]}],
        [{"type": "rearrange", "iscn": DELETION, "chromosomes": ["c9"]}],
    )
    comparison, text = get_comparison(driver), f"{TRANSLOCATION} in object 17 and object 43"
    assert get_opinions(comparison["differences"]) == {"c9": ["5", DELETION], "c17": [text, "9"], "c43": [text, "22"]}
    assert comparison["agreed"] == 43
    assert_success(driver.get_client("supervisor").accept(driver.item))
    assert "3 left" in assert_error(driver.post("supervisor", "submit"))

    deletion, translocation, _ = comparison["differences"]
    for difference, reader_index in [(translocation, 0), (deletion, 1), (deletion, 0)]:
        answer = difference["opinions"][reader_index]["answer"]
        assert_success(driver.post_item("supervisor", "settle", thing=difference["thing"], answer=answer))
    assert_error(driver.post_item("supervisor", "settle", thing="c9", answer=f"{DELETION}|c99"), 400)
    assert assert_success(driver.get("guest", "report/"))["iscn"] == f"46,XY,{TRANSLOCATION}"
    assert_success(driver.post("supervisor", "submit"))


def test_string_and_interpretation_must_be_settled(driver):
    readings = driver.start_double_reading()
    for reading, reader, change in zip(readings, ("annotator", "teammate"), (TRANSLOCATION, DELETION), strict=True):
        assert_success(reading.post(reader, "report/text", field="iscn", text=f"46,XY,{change}", was=""))
        assert_success(reading.post(reader, "report/text", field="interpretation", text="Abnormal", was=""))
        assert get_conclusions(driver) == []  # until both are submitted
        reading.accept_and_submit(reader)
    assert get_opinions(get_conclusions(driver)) == {
        "iscn": [f"46,XY,{TRANSLOCATION}", f"46,XY,{DELETION}"],
        "interpretation": ["Abnormal", "Abnormal"],
    }
    assert_success(driver.get_client("supervisor").accept(driver.item))
    assert "2 left" in assert_error(driver.post("supervisor", "submit"))

    assert_error(driver.post("supervisor", "readings/settle", thing="iscn", answer="47,XY,+8"), 400)
    assert_error(driver.post("supervisor", "readings/settle", thing="name", answer=""), 400)
    assert_success(driver.post("supervisor", "readings/settle", thing="iscn", answer=f"46,XY,{DELETION}"))
    assert_success(driver.post("supervisor", "readings/settle", thing="interpretation", answer="Abnormal"))
    assert_success(driver.post("supervisor", "report/text", field="iscn", text="", was=f"46,XY,{DELETION}"))
    assert "1 left" in assert_error(driver.post("supervisor", "submit"))  # the edit reopened it
    assert_success(driver.post("supervisor", "readings/settle", thing="iscn", answer=""))
    assert_success(driver.post("supervisor", "submit"))


def test_exclusion_by_one_reader_must_be_settled(driver):
    second_item = add_item(driver.get_client("annotator"), driver.case, "karyotype", seed=1)
    for reading, reader in zip(driver.start_double_reading(), ("annotator", "teammate"), strict=True):
        for item in assert_success(reading.get(reader))["items"]:
            assert_success(driver.get_client(reader).accept(item["id"]))
        if reader == "annotator":
            assert reading.post_item(reader, "use", use="excluded", reason="Overspread").status_code == 204
        assert_success(reading.post(reader, "submit"))
    key = f"use:{driver.item}"
    assert get_opinions(get_conclusions(driver)) == {key: ["Excluded: Overspread", "Included"]}
    for item in (driver.item, second_item):
        assert_success(driver.get_client("supervisor").accept(item))
    assert "1 left" in assert_error(driver.post("supervisor", "submit"))
    item = assert_success(driver.post("supervisor", "readings/settle", thing=key, answer="excluded"))["items"][0]
    assert (item["use"], item["use_reason"]) == ("excluded", "Overspread")
    assert_success(driver.post("supervisor", "submit"))
