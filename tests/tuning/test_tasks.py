"""A task owns what a target means, and a model is held to what it declares."""

import json
import zipfile
from dataclasses import dataclass

import numpy as np
import pytest

import hybridopt
from hybridopt import Capabilities, InputError, Model, tasks
from hybridopt.tasks.regression import Regression


class Counts(Regression):
    """A new kind of task in one class: other metrics, and another column in the predictions."""

    name, main_metric = "counts", "mae"

    def metrics(self, *given):
        return [scores | {"exact": 0.5} for scores in super().metrics(*given)]

    def outputs(self, *given):
        outputs = super().outputs(*given)
        return outputs | {"whole": outputs["pred"].round()}


def test_a_new_task_needs_no_change_elsewhere(table, tune, monkeypatch, tmp_path):
    monkeypatch.setitem(tasks.TASKS, "regression", Counts())
    with pytest.raises(InputError, match="ridge cannot do counts"):
        tune(table, model="ridge")
    monkeypatch.setattr(Counts, "name", "regression")
    run = tune(table, model="ridge")
    assert run.metrics["y"]["test"]["exact"] == run.baselines["mean"]["y"]["cv"]["exact"] == 0.5
    predicted = hybridopt.load(run.model.save(tmp_path / "m")).predict_table(table)
    assert predicted["y_whole"].tolist() == predicted["y_pred"].round().tolist()


@pytest.mark.parametrize(("lags", "task"), [(0, "regression"), (2, "forecasting")])
def test_the_file_names_the_task_and_keeps_each_members_settings(table, tune, tmp_path, lags, task):
    run = tune(table, model="ridge", lags=lags, settings={"model.penalty": 3})
    first = run.model.save(tmp_path / "first")
    manifest = json.loads(zipfile.ZipFile(first).read("manifest.json"))
    assert manifest["task"] == task and {one["settings"]["penalty"] for one in manifest["members"]} == {3}
    assert hybridopt.load(first).save(tmp_path / "again").read_bytes() == first.read_bytes()


@dataclass
class Doubtful:
    """It predicts the mean, and is ten times less sure where the first input is positive."""

    def predict(self, X):
        return np.zeros((len(X), 1))

    def spread(self, X):
        return np.where(X[:, :1] > 0, 10.0, 1.0)


def declaring(**capabilities):
    class Declared(Model):
        def capabilities(self):
            return Capabilities(**capabilities)

        def fit(self, X, y, rng):
            return Doubtful()

        def restore(self, arrays, version):
            return Doubtful()

    return Declared()


@pytest.mark.parametrize(
    ("capabilities", "options", "message"),
    [
        ({}, {"weights": "w"}, "cannot use .?weights="),
        ({"sequence_input": True}, {}, "reads a series"),
        ({"tasks": ("regression",)}, {"lags": 1}, "cannot do forecasting"),
    ],
)
def test_a_model_is_refused_what_it_does_not_declare(table, tune, capabilities, options, message):
    with pytest.raises(InputError, match=f"Declared {message}"):
        tune(table.assign(w=table["a"] ** 2), model=declaring(**capabilities), target="y", **options)


@pytest.mark.parametrize("declared", [False, True])
def test_a_declared_spread_shapes_the_intervals(table, tune, declared):
    rows = tune(table, model=declaring(predictive_spread=declared)).model.predict_table(table)
    widths = (rows["y_high"] - rows["y_low"])[table["a"].abs() > 0.5].groupby(table["a"] > 0).mean()
    assert (widths[True] > 4 * widths[False]) == declared


def test_a_model_that_holds_rows_says_so(table, tune):
    assert "holds training rows" in " ".join(tune(table, model="svr").notes)
