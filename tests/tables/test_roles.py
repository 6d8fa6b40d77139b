import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from hybridopt.cli import main
from hybridopt.errors import InputError
from hybridopt.options import DataOptions
from hybridopt.tables.io.read import read_table
from hybridopt.tables.roles import choose_roles
from hybridopt.tuning.dataset import prepare

BASE = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (30, 4)), columns=["a", "b", "c, d", "y"])
DAYS = pd.date_range("2024-01-01", periods=30)
SHUFFLED = np.random.default_rng(1).permutation(30)


def roles_of(frame, **options):
    return choose_roles(read_table(frame), DataOptions(**options))


def names(columns):
    return [column.name for column in columns]


def with_first(name, values):
    return pd.concat([pd.DataFrame({name: values}), BASE], axis=1)


@pytest.mark.parametrize(
    ("options", "inputs", "targets"),
    [
        ({}, ["a", "b", "c, d"], ["y"]),
        ({"target": " A "}, ["b", "c, d", "y"], ["a"]),
        ({"target": [4, "c, d"]}, ["a", "b"], ["y", "c, d"]),
        ({"target": "1，2", "ignore": "Y"}, ["c, d"], ["a", "b"]),
        ({"inputs": "2-4"}, ["b", "c, d", "y"], ["a"]),
        ({"inputs": "1-3", "target": 2}, ["a", "c, d"], ["b"]),
        ({"ignore": "y", "group": "A"}, ["b"], ["c, d"]),
    ],
)
def test_options(options, inputs, targets):
    roles = roles_of(BASE, **options)
    assert (names(roles.inputs), names(roles.targets)) == (inputs, targets)


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (BASE, {"target": "z"}, "Unknown `target=` column 'z'"),
        (BASE, {"inputs": "2-9"}, "from 1 to 4"),
        (BASE, {"target": "y", "ignore": "y"}, "is a target"),
        (BASE.assign(kind=["p", "q"] * 15), {}, "holds text.*target="),
        (BASE.assign(kind=["p", "q"] * 15), {"target": "kind", "task": "regression"}, "must hold numbers"),
        (BASE.assign(y=np.nan), {}, "is empty.*target="),
        (BASE.assign(y=7.0), {"target": "y"}, "never changes"),
        (BASE[["y"]], {}, "lags="),
        (BASE.to_numpy().T, {}, "transpose=True"),
        (BASE.assign(a=["1,234"] * 29 + ["5"]), {}, "decimal="),
    ],
)
def test_refusals(frame, options, message):
    with pytest.raises(InputError, match=message):
        roles_of(frame, **options)


@pytest.mark.parametrize(
    ("name", "values", "why"),
    [
        ("item", np.arange(1, 31), "counts the rows"),
        ("rep", [1, 2, 3] * 10, "numbers the replicates"),
        ("n", [*range(1, 10), *range(11, 31), 10], "counts the rows"),
        ("序号", SHUFFLED * 3, "counts the rows"),
        ("Unnamed: 0", SHUFFLED, "counts the rows"),
        ("k", [5] * 30, "never changes"),
        ("label", [f"S{i}" for i in range(30)], "hardly repeats"),
        ("y_predict", BASE["a"], "earlier predictions"),
    ],
)
def test_columns_left_out_are_said_and_can_be_asked_for(name, values, why):
    frame = with_first(name, values)
    roles = roles_of(frame)
    assert names(roles.inputs) == ["a", "b", "c, d"]
    assert why in roles.reasons[name][1]
    assert name in roles.notes[0]
    assert names(roles_of(frame, inputs=[name]).inputs) == [name]


def test_a_note_keeps_a_columns_name_apart_from_its_own_words():
    (note,) = roles_of(with_first("Temp. max", [5] * 30)).notes
    assert note == "Left out, because it never changes: 'Temp. max'."
    assert (note.arguments["columns"], note.arguments["why"].id) == (["Temp. max"], "never changes")


def test_only_the_users_choices_name_an_option():
    def named(**options):
        reasons = roles_of(with_first("k", [5] * 30), **options).reasons
        return {name: why.options for name, (_, why) in reasons.items() if why.options}

    assert named() == {}
    assert named(target="a", ignore="b", weights="y") == {"a": ["target"], "b": ["ignore"], "y": ["weights"]}
    assert named(inputs="a") == {name: ["inputs"] for name in ("k", "a", "b", "c, d")}


def test_real_inputs_that_resemble_counters():
    assert "dose" in names(roles_of(with_first("dose", np.arange(30) * 5)).inputs)
    assert "level" in names(roles_of(with_first("level", SHUFFLED + 1)).inputs)
    assert names(roles_of(with_first("x", np.arange(30))[["x", "y"]]).inputs) == ["x"]


def test_the_default_target_is_not_a_note_or_a_prediction(read):
    extra = {"y_pred": BASE["a"], "y_low": BASE["b"], "Remarks": ["ok", "odd"] * 15, "（mg/L）": np.nan}
    assert names(roles_of(BASE.assign(**extra)).targets) == ["y"]
    table = read("a,y,,mean\n1.5,2,,3.1\n4,9,,4.2\n" + "3,5,,\n2,7,,\n" * 3)
    assert names(choose_roles(table, DataOptions()).targets) == ["y"]


def test_time():
    for days, newest_first in (DAYS, False), (DAYS[::-1], True):
        roles = roles_of(with_first("day", days)[["day", "y"]], lags=2)
        assert (roles.time.name, roles.timing.backwards, roles.inputs) == ("day", newest_first, [])
    panel = with_first("day", [*DAYS[14::-1]] * 2).assign(site=["p"] * 15 + ["q"] * 15)
    assert roles_of(panel, lags=1, group="site").timing.backwards
    assert roles_of(with_first("day", DAYS), ignore="day").time is None


@pytest.mark.parametrize(
    ("y", "said"),
    [
        (BASE["a"], "exactly the input 'a'."),
        (BASE["a"].round(2), "exactly the input 'a'."),
        (BASE["a"] * 1.8 + 32, "exactly the input 'a' on another scale"),
        ((BASE["a"] + BASE["b"]).round(1), "exactly 'a' plus 'b'"),
        (BASE["a"] + BASE["b"] - BASE["c, d"], "exactly the sum of 'a', 'b' minus 'c, d'"),
        (BASE["a"] - BASE["b"], "exactly 'a' minus 'b'"),
        ((BASE["a"] * BASE["b"]).round(3), "exactly 'a' times 'b'"),
        (BASE["a"] / BASE["b"], "exactly 'a' divided by 'b'"),
    ],
)
def test_an_exact_leak_is_a_question_that_naming_the_inputs_answers(y, said):
    with pytest.raises(InputError, match=f"{said}.*ignore=.*inputs="):
        prepare(BASE.assign(y=y), DataOptions())
    assert not prepare(BASE.assign(y=y), DataOptions(inputs="1-3")).notes
    assert not prepare(BASE.assign(y=y), DataOptions(ignore="a")).notes


@pytest.mark.parametrize(
    ("y", "warning"),
    [
        (BASE["a"] + BASE["y"] / 500, "almost equals the input 'a'"),
        ((BASE["a"] * BASE["b"]).mask(BASE.index < 2, 7), "almost equals 'a' times 'b'"),
        (BASE["a"] + BASE["y"] / 4, None),
        (2 * BASE["a"] + BASE["b"], None),
    ],
)
def test_a_near_leak_may_be_real_and_is_only_named(y, warning):
    notes = prepare(BASE.assign(y=y), DataOptions()).notes
    assert warning in notes[0] if warning else not notes


def measured(seed, rows=100):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.uniform(10, 30, (rows, 3)), columns=[*"abc"])
    return frame.assign(y=frame["a"] + frame["b"] + rng.normal(0, 4, rows)).round(2)


COPIES = {
    "unit": lambda f: (f["y"] * 145.04).round(),
    "logarithm": lambda f: np.log(f["y"]).round(4),
    "root": lambda f: np.sqrt(f["y"]).round(3),
    "reciprocal": lambda f: (1 / f["y"]).round(6),
    "difference": lambda f: f["y"] - f["a"],
    "rest": lambda f: f["y"] - f["a"] - f["b"],
}


@pytest.mark.parametrize("wrong", [1, 0.3, 12])
@pytest.mark.parametrize("copy", COPIES)
def test_a_copy_on_any_scale_is_a_question_despite_a_wrong_cell(copy, wrong):
    for frame in measured(0), measured(1, rows=30), measured(2).sort_values("y", ignore_index=True):
        frame.insert(0, "z", COPIES[copy](frame))
        frame.loc[3, "z"] *= wrong
        assert "'z'" in roles_of(frame).question


def test_an_input_in_the_order_of_the_target_is_a_question():
    frame = measured(0)
    frame.insert(0, "z", np.tanh(2 - frame["y"] / 20).mask(frame.index == 3, 0.9))
    assert "'z' gives the exact order" in roles_of(frame).question


@pytest.mark.parametrize("seed", range(5))
def test_a_curve_a_strong_input_and_running_totals_are_no_leaks(seed):
    frame = measured(seed)
    curve = frame[["a"]].assign(y=np.log(frame["a"]))
    for table in curve, frame.assign(y=frame["a"] ** 3 + 30 * frame["b"]), (frame**3).cumsum():
        assert not roles_of(table).question


def test_a_straight_line_through_the_only_input_is_a_calibration():
    roles = roles_of(BASE[["a"]].assign(y=BASE["a"] * 1.8 + 32))
    assert not roles.question and "almost equals the input 'a' on another scale" in roles.notes[0]


def test_inspect(tmp_path):
    path = tmp_path / "t.csv"
    frame = with_first("序号", range(30)).rename(columns={"a": "[red]温度"})
    frame.assign(y=frame["y"].shift()).to_csv(path, index=False, encoding="gbk")
    shown = CliRunner().invoke(main, ["inspect", str(path)]).output
    assert all(part in shown for part in ("GB18030", "[red]温度", "only counts the rows", "without a target"))
    found = json.loads(CliRunner().invoke(main, ["inspect", str(path), "--target", "B", "--json"]).stdout)
    assert (found["rows"], found["inputs"], found["targets"]) == (30, ["[red]温度", "c, d", "y"], ["b"])
    assert CliRunner().invoke(main, ["inspect", str(path), "--target", "z"]).exit_code == 2


@pytest.mark.parametrize("name", ["a", "y"])
@pytest.mark.parametrize(("workable", "refused"), [(1e99, -1e200), (1e-99, 1e-200)])
def test_numbers_whose_squares_a_float_cannot_hold_are_refused(name, workable, refused):
    frame = pd.DataFrame({"a": [1.5, 0, 4, np.nan, 2], "y": [2.5, 1, 7, 3, 0]})
    assert roles_of(frame.assign(**{name: frame[name] * workable})).inputs
    with pytest.raises(InputError, match=rf"'{name}'.* row 3.*another unit"):
        roles_of(frame.assign(**{name: frame[name] * refused}))
