"""One table, saved in many ways, gives the same numbers."""

import re
from unittest.mock import patch

import numpy as np
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from hybridopt.errors import InputError
from hybridopt.options import ColumnOptions, ReadOptions
from hybridopt.tables.inspection import inspect_table
from hybridopt.tables.io import text as text_files
from hybridopt.tables.io.read import read_table

CHINESE = ["温度", "水灰比", "龄期", "用量", "抗压强度"]
WESTERN = ["Température", "T(°C)", "âge", "x_1", "=y"]


@st.composite
def sheets(draw, names, blanks=True, lengths=(6, 12)):
    """Rows of cells with things around the table, the names that it should get, and its numbers."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    width, length = draw(st.integers(2, 5)), draw(st.sampled_from(lengths))
    values = rng.normal(size=(length, width)) * 10.0 ** rng.integers(0, 5, width)
    values = values.round(draw(st.sampled_from([1, 2, 6])))
    rows = values.tolist()
    if blanks and draw(st.booleans()):
        row, column = rng.integers(1, length), rng.integers(width)
        values[row, column], rows[row][column] = np.nan, None
    if draw(st.booleans()):
        rows.insert(rng.integers(1, length), [])
    names = names[:width] if draw(st.booleans()) else None
    if names:
        rows = [names, *draw(st.sampled_from([[], [["(kg)"] * width]])), *rows]
    rows = draw(st.sampled_from([[], [["Report"]], [["Report"], []]])) + rows
    rows += draw(st.sampled_from([[], [[], []], [[], ["Unchecked"]], [[], ["key", "value"], ["rate", 0.5]]]))
    if blanks and draw(st.booleans()):
        gap = rng.integers(width + 1)
        rows = [[*row[:gap], None, *row[gap:]] if len(row) >= width else row for row in rows]
    return rows, names, values


def assert_same(table, names, values):
    np.testing.assert_array_equal(table.frame.to_numpy(), values)
    assert list(table.frame) == names if names else not table.has_header
    assert not table.problems


@settings(phases=[Phase.generate], derandomize=True, deadline=None, max_examples=120)
@given(st.data())
def test_text_files(read, data):
    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    encoding = pick("utf-8", "utf-8-sig", "utf-16", "gbk", "cp1252")
    separator, end = pick(",", ", ", ";", "\t", " ", "   "), pick("\n", "\r\n", "\r")
    decimal = pick(".", ",") if separator in ";\t" else "."
    quote = pick("", '"') if separator.strip() else ""
    names = WESTERN if encoding == "cp1252" else CHINESE
    rows, names, values = data.draw(sheets(names, " " not in separator[0], lengths=(6, 12, 250)))
    cells = [["" if c is None else quote + str(c).replace(".", decimal) + quote for c in row] for row in rows]
    content = (end.join(map(separator.join, cells)) + pick("", end)).encode(encoding)
    with patch.object(text_files, "LONG_BYTES", 0):
        assert_same(read(content), names, values)


@settings(phases=[Phase.generate], derandomize=True, deadline=None, max_examples=60)
@given(sheets(CHINESE), st.sampled_from(["xlsx", "xls", "ods"]), st.booleans())
def test_workbooks(save_sheets, sheet, form, transpose):
    rows, names, values = sheet
    if transpose:
        rows = [[row[c] if c < len(row) else None for row in rows] for c in range(max(map(len, rows)))]
    path = save_sheets({"About": [["Our data"]], "Data": rows}, form)
    assert_same(read_table(path, ReadOptions(transpose=transpose)), names, values)


CELLS = st.sampled_from(
    ["", " ", "1", "2", "2.5", "-3", "1,5", "1.234", "a", "b", "Total", "max", "NA", "-", "#REF!", "5%",
     "3 kg", "2024-01-05", "1/2/2024", "1e999", "inf", '"', "#", "x:", "True", "007", "温度",
     "(m)", "\u200b", "²"]
)  # fmt: skip
REFUSALS = [
    r"(`header=2`: row 2 of )?any\.csv is empty\.",
    r"any\.csv has no (samples|column of numbers to predict|column that can be an input)\. ",
    r"any\.csv is not a readable table: a quotation mark in row \d+ is not closed\.",
    r"any\.csv may be one column with decimal commas, or two without names\. ",
    r"any\.csv has \d+ rows and \d+ columns\. If each sample is a column, ",
    r"any\.csv: row \d+ has \d+ values, but the (other rows have|header \(row \d\) has) \d+\. ",
    r"any\.csv: row \d+, column \d+ holds '.+' among numbers\. Add `header=\d+` ",
    r"any\.csv: '.+' mixes numbers with \d+ cells of text: ",
    r"any\.csv: '1[.,]234' in row \d+, column \d+ could be 1234 or 1\.234\. ",
    r"any\.csv: the dates in '.+' could be day first or month first, ",
    r"The last column of any\.csv, '.+', (is empty|never changes), so it cannot be the target\. ",
    r"The last column of any\.csv, '.+', holds text\. Is it the class to predict\? ",
]


@settings(phases=[Phase.generate], derandomize=True, deadline=None, max_examples=250)
@given(st.lists(st.lists(CELLS, max_size=4), max_size=9), st.sampled_from(",;\t "), st.data())
def test_any_text_is_read_or_refused(folder, rows, separator, data):
    path = folder / "any.csv"
    path.write_text("\n".join(map(separator.join, rows)), encoding="utf-8")
    options = data.draw(st.sampled_from([{}, {}, {"header": 2}, {"header": "none"}, {"transpose": True}]))
    try:
        found = inspect_table(path, ColumnOptions(**options))
    except InputError as error:
        assert any(re.match(refusal, str(error)) for refusal in REFUSALS)
    else:
        assert 0 < found["rows"] <= max(len(rows), 8)
