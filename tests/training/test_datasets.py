from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from structip_web.errors import InputError
from structip_web.training.datasets import read_cells

CELLS_CSV = "cell,case,split,file\n7.1,A,train,images/a.png\n7.10,B,test,images/b.png\n"
BOXES_CSV = "cell,label,x0,y0,x1,y1\n7.1,1,1,2,3,4\n7.10,X,10.5,20,30,40\n7.10,mar,5,6,7,8\n"


@pytest.fixture
def read_dataset(tmp_path):
    (tmp_path / "images").mkdir()
    (tmp_path / "images/b.png").touch()

    def write_and_read_tables(cells_csv=CELLS_CSV, annotations_csv=BOXES_CSV):
        (tmp_path / "cells.csv").write_bytes(cells_csv.encode(errors="surrogateescape"))
        (tmp_path / ("labels.csv" if "member" in annotations_csv else "boxes.csv")).write_bytes(
            annotations_csv.encode()
        )
        return read_cells(tmp_path, "test")

    return write_and_read_tables


@pytest.mark.parametrize(
    "reformat_table",
    [
        lambda text: text,
        lambda text: text.replace(",", ";").replace("10.5", "10,5"),
        lambda text: "\ufeff" + text.replace(",", "\t").replace("\n", "\r\n"),
        lambda text: "Labelled cells, 2024\n\n" + text.replace("\n", "\n,,,\n# a note\n"),
        lambda text: text.replace("cell,", " Cell ,").replace("test", "Test").replace("X", "x").replace("/", "\\"),
        lambda text: "".join('"' + '";"'.join([*line.split(",")[::-1], "a, b"]) + '"\n' for line in text.splitlines()),
    ],
)
def test_csv_dialects_give_the_same_cells(read_dataset, reformat_table):
    (cell,) = read_dataset(reformat_table(CELLS_CSV), reformat_table(BOXES_CSV))
    assert (cell.path.name, cell.case, cell.labels) == ("b.png", "B", ["X", "mar"])
    assert cell.boxes.tolist() == [[10.5, 20, 30, 40], [5, 6, 7, 8]]


@pytest.mark.parametrize(
    ("old_text", "new_text", "expected_message"),
    [
        (",X,", ",Z,", "boxes.csv, line 3: the label 'Z'"),
        ("10.5", "99", "boxes.csv, line 3: a box needs x0 < x1"),
        ("10.5", "10,5", "boxes.csv, line 3: expected 6 cells, but found 7"),
        ("label", "class", "boxes.csv has no column label"),
        ("y1", "y1,Label", "boxes.csv, line 1: two columns are named label"),
        ("7.10", "7.1", "cells.csv, line 3: '7.1' is on line 2 too"),
        ("7.10,B", "8,B", "cells.csv, line 3: boxes.csv has no row for the cell '8'"),
        (",B,", ",,", "cells.csv, line 3: the column case is empty"),
        (",B,", ",\udce9,", "cells.csv, line 3: this is not UTF-8 text. Save it as CSV UTF-8"),
        ("b.png", "lost.png", "cells.csv, line 3: .*lost.png does not exist"),
        ("train", "trian", "cells.csv, line 2: the split 'trian' is not one of"),
        ("test", "val", "no cell whose split is 'test'"),
    ],
)
def test_invalid_table_error_names_line_and_cause(read_dataset, old_text, new_text, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_dataset(CELLS_CSV.replace(old_text, new_text), BOXES_CSV.replace(old_text, new_text))


def test_duplicate_member_is_rejected(read_dataset):
    annotations_csv = "cell,member,label\n7.1,1.png,1\n7.10,1.png,2\n7.10,deep\\2.png,3\n"
    assert read_dataset(annotations_csv=annotations_csv)[0].members == ["1.png", "deep/2.png"]
    with pytest.raises(InputError, match=r"line 5: '1.png' is on line 3 too"):
        read_dataset(annotations_csv=annotations_csv + "7.10,1.png,4\n")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, len(BOXES_CSV)), st.integers(0, 3), st.text(',;\t\r\n"#.-e19x \0', max_size=3))
def test_corrupted_table_gives_valid_boxes_or_input_error(read_dataset, start, length, inserted_text):
    with suppress(InputError):
        (cell,) = read_dataset(annotations_csv=BOXES_CSV[:start] + inserted_text + BOXES_CSV[start + length :])
        assert cell.boxes.shape == (len(cell.labels), 4)
        assert (cell.boxes[:, 2:] > cell.boxes[:, :2]).all()
