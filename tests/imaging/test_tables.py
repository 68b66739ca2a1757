import csv
from decimal import Decimal
from io import StringIO

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from structip_web.imaging import Source
from structip_web.imaging.tables import Row, read_table, unescape_formula, write_csv


def test_rows_record_starting_line_number():
    table = read_table(Source("t", b'Title\r\n\r\n"two\nlines"; 1,5 ;2\r;;\rb;3;4'))
    assert table.rows == [Row(1, ["Title"]), Row(3, ["two\nlines", "1,5", "2"]), Row(6, ["b", "3", "4"])]


def test_write_csv_escapes_formulas_but_not_numbers():
    row = [
        "=1+1",
        " @SUM(A1)",
        "-2+3",
        "+x",
        "\tx",
        "a=b",
        -2,
        np.float64(-0.1),
        np.int64(-3),
        Decimal("-1.5"),
        None,
        np.nan,
    ]
    assert write_csv([row]) == b"'=1+1,' @SUM(A1),'-2+3,'+x,'\tx,a=b,-2,-0.1,-3,-1.5,,\r\n"


def test_byte_order_mark_is_written_only_for_non_ascii_text():
    assert write_csv([["é"]]) == "é\r\n".encode("utf-8-sig")
    assert write_csv([["é"]], include_bom=False) == "é\r\n".encode()


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.text("=+-@'\t\r\n\",; aé1"), min_size=2, max_size=4))
def test_formula_escaping_round_trips(row):
    (cells,) = csv.reader(StringIO(write_csv([row]).decode("utf-8-sig"), newline=""))
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)
    assert [unescape_formula(cell) for cell in cells] == row
