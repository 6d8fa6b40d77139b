"""Designs on a classifier, on a model that left inputs out, and on a Gaussian process."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import hybridopt
from hybridopt import InputError, design
from hybridopt.cli import main
from hybridopt.inverse.expressions import ColumnNames, read_expression
from hybridopt.predictors.member import Member

LABELS = ["not good", "good", "过烧"]


def trained(frame, model="ridge", **options):
    options = {"optimizer": "random", "budget": 2, "test_size": 0, "jobs": 1, "select": "off"} | options
    return hybridopt.combine(frame, model=model, **options).model


@pytest.fixture(scope="module")
def kiln():
    """The classes follow each other as the heat rises, and the middle one is likeliest at 0.5."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((300, 2)), columns=["heat", "load"])
    grade = np.array(LABELS)[np.digitize(frame.heat + rng.normal(0, 0.08, 300), [0.35, 0.65])]
    return trained(frame.assign(grade=grade), target="grade")


@pytest.mark.parametrize("typed", ["grade_prob_good", "P(good)", "good", "grade=good"])
def test_a_class_is_made_likely(kiln, typed):
    result = design(kiln, maximize=typed, budget=300)
    assert str(result.goals[0]) == "maximize grade_prob_good"
    assert result.best.inputs["heat"] == pytest.approx(0.5, abs=0.08)
    assert result.best.outputs["grade_pred"] == "good"


def test_the_table_of_a_design_is_what_predict_gives(kiln, tmp_path):
    path = kiln.save(tmp_path / "m.hybridopt")
    arguments = ["design", str(path), "--maximize", "heat", "--where", "P(过烧) + not good <= 0.3"]
    done = CliRunner().invoke(main, [*arguments, "--budget", "600", "--out", str(tmp_path / "d"), "--json"])
    assert json.loads(done.stdout)["candidates"][0]["predicted"]["grade_prob_good"] == pytest.approx(
        0.7, abs=0.01
    )
    table = pd.read_excel(tmp_path / "d" / "candidates.xlsx", engine="openpyxl")
    columns = ["grade_pred", *kiln.output_names, "grade_set"]
    pd.testing.assert_frame_equal(table[columns], kiln.predict_table(table[kiln.inputs])[columns])


def test_classes_can_be_traded_and_explored(kiln):
    front = design(kiln, maximize=["good", "heat"], budget=600).table()
    assert len(front) > 3 and front.heat.is_monotonic_increasing
    assert len(design(kiln, minimize="P(not good)", explore=3, budget=300).candidates) == 3


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"maximize": "grade"}, "holds classes: 'good', 'not good', '过烧'.*P\\(过烧\\)"),
        ({"match": "grade=good"}, "holds classes"),
        ({"maximize": "heat", "where": "grade = good"}, "holds classes"),
        ({"maximize": "P(god)"}, "Unknown class 'god'. Did you mean 'good'"),
        ({"maximize": "heat", "fix": "good=1"}, "is predicted"),
    ],
)
def test_a_misnamed_class_is_explained(kiln, asked, message):
    with pytest.raises(InputError, match=message):
        design(kiln, **asked)


def test_labels_do_not_hide_numbers_or_inputs():
    labels = ["1", "10", "Fe", "A+", "<=50K", "b (wet)"]
    classes = {label: f"y_prob_{label}" for label in labels}
    columns, row = ColumnNames(["Fe (%)", "P", *classes.values()], classes, "y"), 2.0 ** np.arange(8)[None]
    for text, value in {
        "P(1) + 10": 14,
        "y_prob_10 - y_prob_1": 4,
        "Fe + P * p（Fe）": 33,
        "P(A+)+P(<=50K)": 96,
        "P(b (wet)) / 2": 64,
    }.items():
        assert read_expression(text, columns)(row) == value
    for goal in "10", "y = 10":
        assert read_expression(columns.as_probability(goal), columns)(row) == 8


@pytest.fixture(scope="module")
def selective():
    """It left out `water`, which must not be taken for the input that has this word."""
    frame = pd.DataFrame(np.random.default_rng(0).random((60, 2)), columns=["cement", "water reducer"])
    model = trained(frame.assign(y=np.sin(frame).sum(axis=1)))
    return replace(model, about={**model.about, "left_out": ["water", "sand", "site", "bags"]})


def test_limits_on_inputs_that_were_left_out_change_nothing(selective):
    limits = {"fix": ["water=0.1", "site=north"], "integer": "bags", "where": "0 < sand/water < 2"}
    result = design(selective, maximize="y", budget=200, **limits)
    assert result.candidates == design(selective, maximize="y", budget=200).candidates
    assert any("no effect: water, site, bags, sand" in note for note in result.notes)


@pytest.mark.parametrize("asked", [{"where": "cement + water = 1"}, {"minimize": "cost = 3*water"}])
def test_a_formula_that_needs_such_an_input_names_the_cause(selective, asked):
    with pytest.raises(InputError, match=r"left out.*'water'.*select='off'"):
        design(selective, maximize="y", **asked)


def test_a_gaussian_process_explores_the_gap_between_its_rows(monkeypatch):
    """Only the model's own spread knows of the gap."""
    x = np.concatenate([np.linspace(0, 3, 20), np.linspace(7, 10, 20)])
    model = trained(pd.DataFrame({"x": x, "y": np.cos(4 * x) * np.exp(-(np.sin(x) ** 2))}), "gp", ensemble=1)
    model = replace(
        model, domain=replace(model.domain, centres=np.empty((0, 1)), whiteners=np.empty((0, 1, 1)))
    )

    def in_the_gap(**options):
        found = design(model, maximize="y", budget=300, **options).candidates
        return any(3.3 < each.inputs["x"] < 6.7 for each in found)

    assert in_the_gap(explore=2) and not in_the_gap(candidates=2)
    monkeypatch.setattr(Member, "spread", lambda _, X: np.zeros((len(X), 1)))
    assert not in_the_gap(explore=2)
