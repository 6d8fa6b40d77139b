"""Numbers, dates and categories as people type them."""

import numpy as np
import pandas as pd
import pytest

from hybridopt.tables.io.write import as_given


@pytest.fixture
def column(read):
    def column(cells, other="1", **options):
        return read("x;y\n" + "".join(f"{cell};{other}\n" for cell in cells), **options)

    return column


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "2", "-0,25", "1,5E-03"], [1.5, 2, -0.25, 0.0015]),
        (["1.234,5", "2.000", "3,25"], [1234.5, 2000, 3.25]),
        (["1,234.5", "2,000", "3.25"], [1234.5, 2000, 3.25]),
        (["1\xa0234,5", "1'000", "0,5"], [1234.5, 1000, 0.5]),
        (["１２．５", "−3", "(4.5)", "6-", "1.5D+02"], [12.5, -3, -4.5, -6, 150]),
        (["12.3%", "50 %", "0"], [0.123, 0.5, 0]),
        (["7 kg", "8.5kg"], [7, 8.5]),
        (["$1,200.50", "-$3"], [1200.5, -3]),
        (["TRUE", "false"], [1, 0]),
        (["1", "NA", "-", "无", "n/a", " "], [1, *[np.nan] * 5]),
    ],
)
def test_spellings_of_numbers(column, cells, values):
    np.testing.assert_array_equal(column(cells).frame["x"], values)


@pytest.mark.parametrize(
    "slip", ["0，87", "#DIV/0!", "0,87", "1..2", "about 3", "inf", "1_2", "5 kg", "<0.1"]
)
def test_one_slip_is_named_and_the_column_stays_numbers(column, slip):
    table = column(["1.5", slip, "2.5", "4.25"])
    np.testing.assert_array_equal(table.frame["x"], [1.5, np.nan, 2.5, 4.25])
    assert f"'{slip}' in row 3, column 1" in table.notes[0]
    assert as_given(table)["x"].tolist() == [1.5, slip, 2.5, 4.25]


@pytest.mark.parametrize("mark", [",", "."])
def test_a_mark_that_could_be_either(column, mark):
    cells = [f"1{mark}234", "567"]
    assert "decimal=" in column(cells).problems["x"]
    for table in column(cells, decimal=mark), column(cells, other=f"0{mark}5"):
        assert table.frame["x"][0] == 1.234
        assert not table.problems
    assert column(cells, decimal=",."[mark == ","]).frame["x"][0] == 1234


def test_much_text_among_numbers(column):
    assert column(["1", "2", "2a"] * 4).column("x").kind == "category"
    assert "4 cells of text" in column([*"123456", "<1", "<2", "low", "high"]).problems["x"]
    assert "x" in column(["5 kg", "300 g", "7 kg", "200 g"]).problems
    assert column(["1", *["#DIV/0!"] * 5]).column("x").kind == "number"


def test_categories(column):
    table = column(["Steel", " steel", "Steel", "Co", "CO", "None", "café", "cafe\u0301", "n/a"])
    assert table.frame["x"].tolist()[:-1] == ["Steel", "Steel", "Steel", "Co", "CO", "None", "café", "café"]
    assert table.frame["x"].isna().tolist()[-1]


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%Y/%m/%d 00:00", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%m/%d/%Y 12:00 AM",
     "%Y年%m月%d日", "%Y-%m-%dT08:00+08:00"],
)  # fmt: skip
def test_dates(column, form):
    days = pd.date_range("2024-01-30", periods=4)
    parts = {"%Y": "{0.year}", "%m": "{0.month:02}", "%d": "{0.day:02}", "%y": "24", "%b": "{1}"}
    for code, field in parts.items():
        form = form.replace(code, field)
    table = column([form.format(day, day.month_name()[:3]) for day in days])
    assert table.frame["x"].tolist() == list(days)
    assert not table.problems


def test_dates_that_could_be_either(column):
    assert "day first or month first" in column(["01/02/2024", "01/03/2024"]).problems["x"]
    assert column(["11/01/2024", "12/01/2024", "01/02/2024"]).frame["x"][0] == pd.Timestamp("2024-01-11")


def test_dates_that_a_spreadsheet_left_as_numbers(read):
    for cells in ("45292", "45293"), ("20240101", "20240102"):
        table = read("日期,load\n" + "".join(f"{cell},{cell}\n" for cell in cells))
        assert table.frame["日期"].tolist() == list(pd.date_range("2024-01-01", periods=2))
        assert table.column("load").kind == "number"


def test_codes_are_given_back_as_typed(column):
    for codes in ["007", "012"], ["110101199003074514", "110101199003074515"]:
        assert as_given(column(codes))["x"].tolist() == codes
