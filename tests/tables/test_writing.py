import csv
import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hybridopt.errors import InputError
from hybridopt.tables.io import write
from hybridopt.tables.io.read import read_table
from hybridopt.tables.io.write import csv_bytes, write_table, write_workbook

TEXTS = ["=1+1", "@SUM(A1)", "+cmd", "-x", "{=1+1}", "<r>a&b%</r>", "http://example.com", "强度"]
FRAME = pd.DataFrame(
    {"=name": TEXTS, "n": [-1.5, np.nan, *range(6)], "day": pd.date_range("2024-01-01", periods=8)}
)


def test_text_stays_text_in_a_workbook(tmp_path):
    sheet = openpyxl.load_workbook(write_table(FRAME, tmp_path / "t.xlsx")).active
    assert [(c.value, c.data_type, c.hyperlink) for c in sheet["A"]] == [
        (t, "s", None) for t in ["=name", *TEXTS]
    ]
    assert sheet["B2"].value == -1.5


def test_a_csv_opens_right_and_runs_nothing(tmp_path):
    path = write_table(FRAME.assign(whole=540.0), tmp_path / "t.csv")
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    rows = list(csv.reader(path.read_text("utf-8-sig").splitlines()))
    assert not any(row[0][0] in "=+-@" for row in rows)
    assert rows[1] == ["'=1+1", "-1.5", "2024-01-01", "540"]


@pytest.mark.parametrize("name", ["t.csv", "t.XLSX"])
def test_what_is_written_is_read_back(tmp_path, name):
    pd.testing.assert_frame_equal(read_table(write_table(FRAME, tmp_path / name)).frame, FRAME)


def test_sheet_names_and_the_row_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(write, "EXCEL_ROWS", 5)
    path = write_workbook({"a/b": FRAME, "x" * 40: FRAME[:0], "X" * 41: FRAME[:1]}, tmp_path / "t.xlsx")
    sizes = {sheet.title: sheet.max_row for sheet in openpyxl.load_workbook(path)}
    assert sizes == {"a_b": 6, "a_b (2)": 4, "x" * 31: 1, "X" * 27 + " (2)": 2}
    for name in "t.xlsx", "t.xls":
        with pytest.raises(InputError, match=r"\.csv"):
            write_table(FRAME, tmp_path / name)


def test_a_file_open_in_excel_is_left_alone(tmp_path, monkeypatch):
    path, replace = tmp_path / "t.xlsx", Path.replace
    path.write_bytes(b"open")

    def as_on_windows(draft, final):
        if final == path:
            raise PermissionError(13, "The file is in use")
        return replace(draft, final)

    with monkeypatch.context() as windows:
        windows.setattr(Path, "replace", as_on_windows)
        assert write_table(FRAME, path).name == "t (2).xlsx"
    (tmp_path / "~$t.xlsx").touch()
    assert write_table(FRAME, path).name == "t (3).xlsx"
    assert path.read_bytes() == b"open"
    assert len(list(tmp_path.iterdir())) == 4


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.floats(), st.text('a ,"\r\n强', max_size=4)), max_size=6))
def test_a_csv_holds_every_digit_and_letter(rows):
    frame = pd.DataFrame(rows, columns=["x", 'a "b", c']).astype({"x": float})
    header, *back = csv.reader(io.StringIO(csv_bytes(frame).decode("utf-8-sig"), newline=""))
    assert header == list(frame)
    np.testing.assert_array_equal([float(x or "nan") for x, _ in back], frame["x"])
    assert [text.removeprefix("'") for _, text in back] == [text for _, text in rows]


def test_a_long_csv_of_every_type_is_as_pandas_writes_it():
    frame = pd.DataFrame(
        {
            "float": [0.1, np.nan, -1 / 3],
            "count": pd.array([1, None, 2**62 + 1], dtype="Int64"),
            "truth": [True, False, True],
            "mixed": [1, True, None],
            "kind": pd.Categorical(["a", None, "b,c"]),
            "time": pd.to_datetime(["2024-01-01", None, "2024-01-02 10:30"], format="ISO8601"),
        }
    ).iloc[[0, 1, 2] * 1000]
    assert csv_bytes(frame) == frame.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig")
