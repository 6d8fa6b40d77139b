import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hybridopt import InputError
from hybridopt.inverse.expressions import ColumnNames, plain, read_comparisons, read_expression

VALUES = {
    "fly ash": 2,
    "fly": 3,
    "水泥(kg/m³)": 5,
    "w/c": 7,
    "T": 11,
    "t": 13,
    "400": 17,
    "e": 19,
    "peak_load": 23,
    "max": 29,
}
UNREADABLE = "Cannot read '{text}'. {allowed}"
NO_COLUMN = "'{text}' names no column. Put a name that is a number in backquotes: `400`."
ROW = np.array([list(VALUES.values())], dtype=float)


def value(text):
    return read_expression(text, ColumnNames(list(VALUES)))(ROW.copy())[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Fly Ash*fly", 6),
        ("fly_ash + peak load", 25),
        ("水泥（kg/m³）×２ − 水泥", 5),
        ("w/c/fly ash", 3.5),
        ("T - t", -2),
        ("`400` + 400", 417),
        ("400", 17),
        ("1e2*e", 1900),
        ("1 + 2*load^2", 1059),
        ("-fly^2", -9),
        ("MAX(max, 30, fly) + sqrt(fly ash + 2)", 32),
        ("fly + 9**9**9", np.inf),
    ],
)
def test_expressions_as_users_type_them(text, expected):
    assert value(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "2 + 2",
        "2fly",
        "fly²",
        "fly % 2",
        "fly.real",
        "fly[0]",
        "'fly' * 9",
        "sqrt(fly, e)",
        "sqrt + fly",
        "fly(2)",
        "min()",
        "fly # + e",
        "fly; e",
        "fly < e",
        "__import__('os')",
        "(lambda: fly)()",
        "fly * 1" + "0" * 400,
        "-" * 4000 + "fly",
        "(" * 500 + "fly" + ")" * 500,
        "fly+" * 5000,
    ],
    ids=lambda text: text[:20],
)
def test_anything_but_arithmetic_is_refused(text):
    with pytest.raises(InputError):
        value(text)


def test_a_name_that_fits_two_columns_is_refused():
    with pytest.raises(InputError, match="several columns: coarse_sand, fine_sand"):
        read_expression("sand * 2", ColumnNames(["coarse_sand", "fine_sand"]))


def test_a_chain_is_two_comparisons():
    first, second = read_comparisons("10 > fly = e", ColumnNames(list(VALUES)))
    assert (first.difference(ROW)[0], first.strict, first.equal) == (-7, True, False)
    assert (second.difference(ROW)[0], second.equal) == (-16, True)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(st.sampled_from([*VALUES, *"+-*/^()[],.`'=<:_ 0j\\\0", "min", "abs", "if", "and"]), max_size=7)
)
def test_any_text_gives_a_number_or_a_clear_error(parts):
    text = "".join(parts)
    try:
        result = value(text)
    except InputError as error:
        message = error.message
        if "parts" in message.arguments:
            unknown = message.arguments["parts"][0]
            assert (unknown.id, unknown.arguments["what"]) == ("Unknown {what} '{name}'.", "column")
            assert unknown.arguments["name"] in plain(text) and unknown.arguments["name"] not in VALUES
        else:
            assert message.id in (UNREADABLE, NO_COLUMN) and message.arguments["text"] == text
    else:
        assert isinstance(result, float)
