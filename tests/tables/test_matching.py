import numpy as np
import pandas as pd
import pytest

from hybridopt.errors import InputError
from hybridopt.options import ColumnOptions
from hybridopt.tables.io.read import read_table
from hybridopt.tables.matching import match_columns
from hybridopt.tables.roles import choose_roles
from hybridopt.tables.table import Column

WANTED = [Column("Dry mass(kg)", "number", 1), Column("grade", "category", 2)]
TARGET = [Column("y", "number", 3)]


def match(table):
    return match_columns(table, WANTED, by_name=True, optional=TARGET)


@pytest.mark.parametrize(
    "text", ["GRADE ,extra,dry  mass（KG）\n01,x,2.5\n", "Dry mass(kg),grade,y\n2.5,01,\n", "2.5,01\n"]
)
def test_one_row_under_the_models_names_and_kinds(read, text):
    frame = match(read(text))
    assert list(frame) == ["Dry mass(kg)", "grade", "y"]
    assert frame.iloc[0, :2].tolist() == [2.5, "01"]
    assert np.isnan(frame["y"][0])


def test_a_frame_with_empty_and_numeric_categories():
    for grade, expected in (2, "2"), (None, "empty"):
        frame = match(read_table(pd.DataFrame({"grade": [grade], "dry_mass(kg)": [None]})))
        assert frame["grade"].fillna("empty")[0] == expected
        assert frame["Dry mass(kg)"].dtype == float


def test_a_category_that_looks_like_no_value(read):
    table = read("Dry mass(kg),grade\n1,none\n2,无\n")
    assert match(table)["grade"].tolist() == ["none", "无"]
    assert not table.notes


def test_names_that_differ_only_in_case_stay_apart(read):
    wanted = [Column("T", "number", 1), Column("t", "number", 2)]
    assert match_columns(read("t,T\n1,2\n"), wanted, by_name=True).iloc[0].tolist() == [2, 1]
    with pytest.raises(InputError, match="lacks the column 't'"):
        match_columns(read("T,z\n1,2\n"), wanted, by_name=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mass,y\n1,2\n", r"'Dry mass\(kg\)', 'grade'. It has 'mass', 'y'"),
        ("Dry mass(kg),grade,y\nlow,a,1\nhigh,b,2\n", "row 2, column 1 is 'low'"),
        ("1,2,3,4\n", "do not fit"),
        ("name,first,second\nDry mass(kg),1,2\ngrade,3,4\n", "transpose=True"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(InputError, match=message):
        match(read(text))


@pytest.fixture
def by_position(read):
    """A model of a file without names: a counter, the target, a blank column and two inputs."""
    roles = choose_roles(read("1,9,,5,6\n2,7,,8,3\n3,4,,1,1\n"), ColumnOptions(target=2))
    return lambda table: match_columns(table, roles.inputs, by_name=False, optional=roles.targets)


@pytest.mark.parametrize(
    ("text", "target"),
    [
        ("4,9.5,,2.5,3.5\n", 9.5),
        ("4,,,2.5,3.5\n", np.nan),
        ("4,9.5,2.5,3.5\n", 9.5),
        ("9.5,2.5,3.5\n", 9.5),
        ("4,2.5,3.5\n5,1,1\n6,2,2\n", np.nan),
        ("2.5,3.5\n", np.nan),
        ("p,q\n2.5,3.5\n", np.nan),
        ("column5,column4\n3.5,2.5\n", np.nan),
    ],
)
def test_by_position(read, by_position, text, target):
    np.testing.assert_array_equal(by_position(read(text)).iloc[0], [2.5, 3.5, target])


def test_positions_are_never_guessed(by_position):
    for wrong in np.ones((1, 6)), np.ones(2):
        with pytest.raises(InputError, match="do not fit"):
            by_position(read_table(wrong))
    wanted, target = [Column("a", "number", 2), Column("b", "number", 3)], [Column("y", "number", 4, "#nnn")]
    with pytest.raises(InputError, match="more than one way"):
        match_columns(read_table([[4, 5, 6]]), wanted, by_name=False, optional=target)
