"""Files as people save them: formats, encodings and layouts."""

import datetime
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.io
import xlsxwriter

from hybridopt.errors import InputError
from hybridopt.options import ReadOptions
from hybridopt.tables.io import grid
from hybridopt.tables.io import text as text_files
from hybridopt.tables.io.read import read_table

NAMES = ["a", "b", "y"]
ROWS = [[1.5, 20, 3.25], [4.5, 50, 6.5], [2.25, 30, 9.75], [8.5, 10, 1.25], [7.5, 40, 2.5], [3.5, 70, 4.5]]
LINES = "".join(",".join(map(str, row)) + "\n" for row in ROWS)


def assert_clean(table, names=NAMES):
    assert list(table.frame) == names
    assert table.frame.to_numpy().tolist() == ROWS


@pytest.mark.parametrize("form", ["xlsx", "xls", "ods"])
@pytest.mark.parametrize("ending", ["xlsx", "xls", "ods", "csv"])
def test_a_workbook_is_known_by_its_content(save_sheets, form, ending):
    path = save_sheets({"S": [["Title"], [], NAMES, *ROWS]}, form)
    table = read_table(path.replace(path.with_suffix(f".{ending}")))
    assert_clean(table)
    assert table.row_numbers.tolist() == [4, 5, 6, 7, 8, 9]
    assert form in table.origin


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        *(
            (code, ["温度", "水灰比", "强度"])
            for code in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "gbk")
        ),
        ("cp1252", ["T (°C)", "µm", "Résistance"]),
    ],
)
def test_encodings(read, encoding, names):
    assert_clean(read((",".join(names) + "\n" + LINES).encode(encoding)), names)


def test_a_stated_encoding_is_used_or_refused(read):
    content = ("温度,b,y\n" + LINES).encode("gbk")
    assert "GBK" in read(content, encoding="gbk").origin
    for wrong in "utf-8", "no-such", "hex":
        with pytest.raises(InputError, match="encoding="):
            read(content, encoding=wrong)


@pytest.mark.parametrize(
    "top",
    [
        "Mix report\n\na,b,y\n",
        "Mix report,,\n,,\na,b,y\n",
        "# Exported by Li, Wang\n# on 2024-01-05\na,b,y\n",
        "Operator:,Li\nTemperature:,25\na,b,y\n",
        "Temperature,25\nPressure,3\nSpeed,4\n\na,b,y\n",
        "Inputs,,Output\na,b,y\n",
        "in,in,out\na,b,y\n",
        ",,y\na,b,\n",
        "a,b,y\nkg,s,MPa\n",
        "a,b,y\n-,-,-\n",
        "a,b,y\n(kg),,(m/s)\n\n",
        "a,b,y\nfirst,second,third\n",
        "1,2,3\na,b,y\n",
        "sep=,\na,b,y\n",
        '"a"," b ","y"\n',
        "# a,b,y\n",
    ],
)
def test_rows_above_the_data(read, top):
    assert_clean(read(top + LINES))


@pytest.mark.parametrize(
    "bottom",
    [
        "\n\n,,\n",
        "Source: our laboratory\n",
        "\nMeasured by Li, in May\n",
        "\nname,value\nrate,0.1\nepochs,100\n",
        "\nmean,sd,n\n3.1,0.2,6\n",
        "\nrate,0.1\nepochs,100\n",
        "\n,,0.93\n,,0.12\n",
        "Total,220,27.75\n",
        "平均值,36.67,4.63\n标准差,21.6,3.1\n",
        "27.75,220,27.75\n",
        "A,B,Y\n",
        "RMSE,,0.4\n",
        "k,v,w\n1,2,3\n",
        "\nscratch\n100,2000,300\n",
        "\n4.625,36.666667,4.625\n2.8,21.6,3.1\n",
    ],
)
def test_rows_below_the_data(read, bottom):
    table = read("a,b,y\n" + LINES + bottom)
    assert_clean(table)
    assert bool(table.notes) == bool(bottom.strip(",\n"))


def test_samples_go_on_after_gaps_headings_and_repeated_names(read):
    table = read("a,b,y\n1,2,3\n\n4,5,6\n\nBatch two\n7,8,9\n\na,b,y\n2,1,5\n\n6,6,\n3,,\n4,1,\n")
    assert table.row_numbers.tolist() == [2, 4, 7, 10, 12, 13, 14]


@pytest.mark.parametrize(
    "text",
    [
        "q,a,y\ngood,1,5\npoor,2,9\ngood,3,4\naverage,9,1\n",
        "a,b\n1,1\n1,3\n3,1\n3,3\n1,2\n3,2\n2,2\n",
        "q,a,b\nx,1,2\nz,3,4\nx,,\n",
        "a\n1\n2\nabout 3\n4\n",
        "a,b,c\n,,7\n1,2,3\nNA,NA,NA\n",
    ],
)
def test_samples_that_resemble_notes_are_kept(read, text):
    assert len(read(text).frame) == text.count("\n") - 1


def test_labelled_scratch_work_under_a_column_of_categories(read):
    assert len(read("m,a,y\n" + "p,1,2.5\nq,3,4.5\n" * 3 + "\nslope,,0.4\nbias,,0.9\n").frame) == 6


def test_a_longer_second_table_needs_a_choice(read):
    text = "p,q,r\n" + "1,2,3\n" * 4 + "\na,b,y\n" + LINES * 3
    with pytest.raises(InputError, match="header=7"):
        read(text)
    assert len(read(text, header=7).frame) == 18


def test_no_header(read):
    for top in "", "Mix report\n":
        table = read(top + LINES)
        assert_clean(table, ["column1", "column2", "column3"])
        assert not table.has_header
    assert not read("steel,1,2\niron,3,4\nsteel,5,7\n").has_header
    assert len(read("0，87,2,3\n" + LINES).frame) == 7


@pytest.mark.parametrize("names", ["2019,2020,y", "7d,28d,y", "400nm,410nm,420nm", "0,1,2"])
def test_names_that_look_like_numbers(read, names):
    assert_clean(read(f"{names}\n{LINES}"), names.split(","))


def test_a_header_of_wavelengths(read):
    assert read("400,402,404,406,408,410\n" + "1,5,2,8,3,3\n" * 3).has_header
    assert not read("1,2,3,4,5,6\n2,3,4,5,6,7\n3,4,5,6,7,8\n").has_header


def test_a_first_row_that_may_be_either(read):
    text = "0.5,7,broken\n" + LINES
    with pytest.raises(InputError, match=r"`header=1` .* `header='none'`"):
        read(text)
    assert len(read(text, header="none").frame) == 7
    assert len(read(text, header=1).frame) == 6


def test_blank_columns_count_and_repeated_names_are_told_apart(read):
    table = read("x,x,,X,,y,\n1,2,,3,9,4,\n5,6,,7,9,8,\n")
    assert table.positions == {"x": 1, "x_2": 2, "X": 4, "column5": 5, "y": 6}
    assert list(read("A,,B,\nmean,sd,mean,sd\n1,2,3,4\n").frame) == ["A mean", "A sd", "B mean", "B sd"]


@pytest.mark.parametrize(
    ("top", "names"),
    [
        ("a b y", NAMES),
        ("# a b y", NAMES),
        ("% made on 5 May, by Li\n  a\tb   y", NAMES),
        ("Mix test report\na b y", NAMES),
        ("a (kg) b y (m)", ["a (kg)", "b", "y (m)"]),
        ("dry mass   age   y", ["dry mass", "age", "y"]),
        ('"dry mass" age y', ["dry mass", "age", "y"]),
    ],
)
def test_values_between_blanks(read, top, names):
    assert_clean(read(top + "\n" + "".join(f"  {a:.7e}\t{b}   {y} \n" for a, b, y in ROWS)), names)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,y\n" + LINES + "1,5,2,3\n", "row 8 has 4 values"),
        ("a b y\n1 2 3\n4 6\n7 8 9\n", "row 3 has 2 values"),
        ('a,b,y\n1,"2,3\n' + LINES, "quotation mark in row 2"),
        ("a\n1,5\n2,25\n", "decimal="),
        ("a,b,y\n", "has no samples"),
        ("\n\n", "empty"),
        ("<html><table><tr><td>1</td></tr></table>", "web page"),
        (b"PK\x03\x04 cut off", "cannot be read as a workbook"),
        (b"\xd0\xcf\x11\xe0 cut off", "cannot be read as a workbook"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a table"),
    ],
)
def test_bad_files_get_a_message(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_missing_files_and_folders(tmp_path):
    for path in tmp_path, tmp_path / "none.csv":
        with pytest.raises(InputError, match=path.name):
            read_table(path)


def test_a_short_row_is_marked(read):
    table = read("a,b,y\n" + LINES + "1,5\n")
    assert table.row_numbers[table.short_rows].tolist() == [8]


def test_transposed(save_sheets):
    a, b, y = map(list, zip(*ROWS, strict=True))
    y[2] = "oops"
    path = save_sheets({"S": [["Input"], ["a", *a], ["b", *b], [], ["output"], ["y", *y]]})
    table = read_table(path, ReadOptions(transpose=True))
    assert table.frame["a"].tolist() == a
    assert table.positions["y"] == 6
    assert "cell D6" in table.notes[0]


def test_sheets(save_sheets):
    notes = [["Read me"], ["Version", 2]]
    assert_clean(read_table(save_sheets({"Notes": notes, "Empty": [], "Data": [NAMES, *ROWS]})))
    path = save_sheets({"Train": [NAMES, *ROWS[:2]], "Test": [NAMES, *ROWS]})
    with pytest.raises(InputError, match=r"'Train', 'Test'.*sheet="):
        read_table(path)
    for sheet in " test", 2:
        assert_clean(read_table(path, ReadOptions(sheet=sheet)))
    with pytest.raises(InputError, match="Train, Test"):
        read_table(path, ReadOptions(sheet=3))


def test_the_caller_says_which_option_chooses_the_sheet(save_sheets, tmp_path):
    book, matlab, data = (
        save_sheets({"Notes": [["Read me"]], "Data": [NAMES, *ROWS]}),
        tmp_path / "t.mat",
        np.array(ROWS),
    )
    scipy.io.savemat(matlab, {"X": data[:, :2], "y": data[:, 2]})
    for path in book, matlab:
        assert read_table(path).notes[0].options == ["sheet"]
        assert read_table(path, sheet_option="test_sheet").notes[0].options == ["test_sheet"]
    scipy.io.savemat(matlab, {"old": data, "new": data})
    for path in save_sheets({"A": [NAMES, *ROWS], "B": [NAMES, *ROWS]}), matlab:
        with pytest.raises(InputError) as caught:
            read_table(path, sheet_option="test_sheet")
        assert set(caught.value.message.options) == {"test_sheet"}


def test_merged_cells_errors_and_dates_in_a_workbook(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx", {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet("试验")
        sheet.write_row(0, 0, ["mix", "day", "y"])
        sheet.merge_range("A2:A3", "C30")
        sheet.merge_range("A4:A5", "C40")
        sheet.write_column("B2", [datetime.datetime(2024, 1, 5, hour) for hour in range(4)])
        sheet.write_column("C2", [1, 2, 3])
        sheet.write_formula("C5", "=1/0", None, "#DIV/0!")
    table = read_table(tmp_path / "t.xlsx")
    assert table.frame["mix"].tolist() == ["C30", "C30", "C40", "C40"]
    assert table.frame["day"].tolist() == list(pd.date_range("2024-01-05", periods=4, freq="h"))
    assert table.column("y").kind == "number"
    assert all(part in table.notes[0] for part in ("试验", "#DIV/0!", "row 5, column 3", "C5"))


def test_matlab(tmp_path):
    path, data = tmp_path / "t.mat", np.array(ROWS)

    def read(variables, **options):
        scipy.io.savemat(path, variables)
        return read_table(path, ReadOptions(**options))

    numbered = ["column1", "column2", "column3"]
    assert_clean(read({"data": data, "n": 6, "about": "text"}), numbered)
    assert_clean(read({"s": {"data": data.T}}, transpose=True), numbered)
    assert_clean(read({"T": data[:, 2], "X": data[:, :2].T}), ["X_1", "X_2", "T"])
    assert_clean(read({"raw": np.array([NAMES, *ROWS], dtype=object)}))
    assert_clean(read({"old": data * 2, "new": data}, sheet="new"), numbered)
    with pytest.raises(InputError, match=r"old \(6x3\).*sheet="):
        read({"old": data * 2, "new": data})
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="cannot be read"):
        read_table(path)
    path.write_bytes(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM" + bytes(400))
    with pytest.raises(InputError, match="-v7'"):
        read_table(path)
    np.savetxt(path, data)
    assert_clean(read_table(path), numbered)


def test_frames_and_arrays():
    frame = pd.DataFrame(ROWS, columns=NAMES, index=[9, 8, 7, 6, 5, 4])
    for source in frame, frame.astype(str), frame.to_dict("list"), frame.convert_dtypes():
        assert_clean(read_table(source))
    assert not read_table(np.array(ROWS)).has_header
    assert read_table(frame.iloc[0]).frame.shape == read_table({"a": 1, "b": 2, "y": 3}).frame.shape == (1, 3)
    assert read_table(frame.set_axis(pd.date_range("2024", periods=6))).column("date").kind == "date"
    assert read_table(frame.astype({"b": "category"})).frame["b"][0] == "20"
    assert read_table(frame.assign(a=[[1]] * 6)).column("a").kind == "category"
    for wrong in np.zeros((2, 2, 2)), 5, pd.DataFrame():
        with pytest.raises(InputError):
            read_table(wrong)


@pytest.mark.parametrize(
    "last",
    ["", "1,2,\n", "1,2\n", "1,oops,3\n", "\nA note\n", "\nk,v,w,z\n1,2,3,4\n", "温度很高，数据可疑\n"],
)
def test_a_long_file_is_read_like_a_short_one(read, monkeypatch, last):
    content = ("Title\n\nid,b,y\n" + "007,2.5,3\n012,4,5.5\n" * 300 + last).encode("gbk")
    short = read(content)
    monkeypatch.setattr(text_files, "LONG_BYTES", 3000)
    long = read(content)
    pd.testing.assert_frame_equal(long.frame, short.frame)
    assert (long.notes, long.row_numbers.tolist()) == (short.notes, short.row_numbers.tolist())
    assert long.originals["id"][0] == "007"


def test_a_code_keeps_its_zeros_however_late_in_a_long_file_it_comes(read, monkeypatch):
    monkeypatch.setattr(text_files, "LONG_BYTES", 0)
    table = read("batch,y\n" + "1200,2.5\n1300,4\n" * 150 + "0042,7\n")
    assert table.originals["batch"].tolist()[-2:] == ["1300", "0042"]


@pytest.mark.parametrize("last", ["2024-02-01", "", "soon", "1/31/2024", "2024-02-01T08:00+08:00", "小计"])
@pytest.mark.parametrize("top", ["", '"a title\nin two lines"\n'])
def test_dates_in_a_long_file(read, monkeypatch, top, last):
    content = top + "day,y\n" + "2024-01-05,2.5\n2024-01-06 10:00,4\n" * 150 + f"{last},7\n"
    short = read(content)
    monkeypatch.setattr(text_files, "LONG_BYTES", 0)
    pd.testing.assert_frame_equal(read(content).frame, short.frame)


def test_limits(read, tmp_path, monkeypatch):
    path = tmp_path / "far.xlsx"
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, [1, 2])
        sheet.write(1_000_000, 90, "stray")
    with pytest.raises(InputError, match="1,000,001 rows by 91 columns"):
        read_table(path)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/big.xml", bytes(3_000_000))
    monkeypatch.setattr(grid, "MAX_BYTES", 2_000_000)
    with pytest.raises(InputError, match="once unpacked, has 3 MB, and the limit is 2 MB"):
        read_table(path)
    with pytest.raises(InputError, match="transpose=True"):
        read("1," * 20_000)
    monkeypatch.setattr(grid, "MAX_CELLS", 10)
    with pytest.raises(InputError, match="10 cells"):
        read(LINES)


def test_the_limit_on_columns_holds_after_transposing(tmp_path, monkeypatch):
    monkeypatch.setattr(grid, "MAX_COLUMNS", 300)
    monkeypatch.setattr(text_files, "LONG_BYTES", 0)
    wide = np.random.default_rng(0).uniform(size=(250, 400)).round(2)
    scipy.io.savemat(tmp_path / "t.mat", {"data": wide})
    np.savetxt(tmp_path / "t.csv", wide, fmt="%g", delimiter=",")
    for path in tmp_path / "t.mat", tmp_path / "t.csv":
        assert read_table(path, ReadOptions(transpose=True)).frame.shape == (400, 250)
        with pytest.raises(InputError, match="has 400 columns, and the limit is 300"):
            read_table(path)


def test_a_far_cell_in_an_ods_file(tmp_path):
    rows = '<table:table-row table:number-rows-repeated="1000000">'
    cells = '<table:table-cell office:value-type="float" table:number-columns-repeated="90"/>'
    with zipfile.ZipFile(tmp_path / "far.ods", "w") as archive:
        archive.writestr("content.xml", f"<table:table>{rows}{cells}</table:table-row></table:table>")
    with pytest.raises(InputError, match="1,000,000 rows by 90 columns"):
        read_table(tmp_path / "far.ods")


def test_a_plain_csv_loads_no_detector(tmp_path):
    (tmp_path / "t.csv").write_text("dry mass,b,y\n" + LINES, encoding="ascii")
    code = "import sys; from hybridopt.tables.io.read import read_table as r; r('t.csv'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    assert not {"chardet", "clevercsv", "scipy", "python_calamine", "numba"} & set(loaded)
