"""Inputs are selected inside the training rows, and the model then asks only for those that it kept."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import hybridopt
from hybridopt.reports import run_tables
from hybridopt.tuning import selection
from hybridopt.tuning.context import LEFT_OUT

KERNEL = {"model.gamma": 100, "model.sigma2": 4}
NOISE = [f"n{place}" for place in range(10)]


@pytest.fixture(scope="module")
def wide():
    """Neither a nor b goes with y on its own."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(-2, 2, (130, 12)), columns=[*NOISE[:5], "a", "b", *NOISE[5:]])
    frame["colour"], frame["shop"] = rng.choice([*"rgb"], 130), rng.choice([*"xyz"], 130)
    return frame.assign(y=frame["a"] * frame["b"] + 2 * (frame["colour"] == "g") + rng.normal(0, 0.1, 130))


@pytest.fixture(scope="module")
def run(wide, tune):
    return tune(wide, model="lssvm", select="auto")


def test_association_is_the_f_test_of_the_ranks():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.random(40), rng.integers(2, size=40), np.ones(40)])
    y = (X[:, 0] - 0.5) ** 2 + rng.normal(0, 0.1, 40)
    x, ranks = stats.rankdata(X[:, 0]), stats.rankdata(y)
    explained = np.corrcoef(np.polyval(np.polyfit(x, ranks, 3), x), ranks)[0, 1] ** 2
    cubic = stats.f.sf(explained / 3 / ((1 - explained) / 36), 3, 36)
    assert_allclose(selection.association(X, y[:, None]), [cubic, stats.spearmanr(X[:, 1], y).pvalue, 1])


def test_discoveries_are_those_of_benjamini_and_hochberg():
    p_values = np.random.default_rng(0).random(50) ** 4
    assert_array_equal(selection.discoveries(p_values, 0.1), stats.false_discovery_control(p_values) <= 0.1)


def test_screening_keeps_an_interaction_and_lowers_the_error(run, wide, tune):
    assert run.summary()["selected_inputs"] == ["a", "b", "colour"] and len(run.summary()["inputs"]) == 14
    assert run.model.about["left_out"] == [*NOISE, "shop"]
    everything = tune(wide, model="lssvm", select="off")
    assert len(everything.model.inputs) == 14 and not run_tables.selection_sentence(everything)
    assert run.metrics["y"]["test"]["rmse"] < everything.metrics["y"]["test"]["rmse"] / 2
    assert run_tables.workbook_sheets(run)["selection"].iloc[0].tolist() == ["a", "yes", 100]


def test_the_untuned_baseline_reads_the_screened_inputs_too(wide, tune):
    run = tune(wide, model="lssvm", settings=KERNEL)  # nothing is left to tune
    assert len(run.model.inputs) < 14
    assert run.baselines["untuned lssvm"]["y"]["test"] == pytest.approx(run.metrics["y"]["test"])


def test_the_model_takes_the_kept_columns_or_the_whole_table(run, wide, tmp_path):
    model, expected = hybridopt.load(run.model.save(tmp_path / "m.hybridopt")), run.model.predict(wide)
    for rows in (
        wide[["colour", "b", "a"]],
        wide[["a", "b", "colour"]].to_numpy(),
        wide.iloc[:, :-1].to_numpy(),
    ):
        assert_array_equal(model.predict(rows), expected)
    assert hybridopt.update(model, wide, jobs=1).inputs == model.inputs


def test_the_test_rows_and_the_workers_change_nothing(run, wide, tune, weights_of):
    tested = run.predictions.loc[run.predictions["part"] == "test", "row"] - 1
    altered = wide.assign(y=wide["y"].mask(wide.index.isin(tested), 3 * wide["n0"]))
    other = tune(altered, model="lssvm", select="auto", jobs=2)
    assert other.input_shares == run.input_shares and weights_of(other) == weights_of(run)


def test_chance_links_do_not_reach_the_cross_validated_score(tune, monkeypatch):
    monkeypatch.setattr(selection, "_gain", lambda *_: np.inf)
    monkeypatch.setattr(selection, "discoveries", lambda p, share: p <= np.sort(p)[4])
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 81))).add_prefix("x")
    run = tune(frame, model="ridge", select="auto", test_size=0)
    assert len(run.model.inputs) < 10
    assert run.metrics["x80"]["cv"]["r2"] < 0.05 < run.metrics["x80"]["train"]["r2"]


def test_a_table_whose_inputs_all_matter_keeps_them(table, tune):
    run = tune(table, select="auto")
    assert run.model.inputs == ["a", "b", "c"] and run.input_shares == {}


def test_the_estimator_reads_the_kept_columns_of_an_array(wide):
    X, y = wide[[*NOISE, "a", "b"]].to_numpy(), wide["a"] * wide["b"]
    fitted = hybridopt.HybridRegressor("woa", "lssvm", budget=6, effort="quick", n_jobs=1).fit(
        X[:100], y[:100]
    )
    assert {"x10", "x11"} <= set(fitted.model_.inputs) and len(fitted.model_.inputs) < 5
    assert fitted.score(X[100:], y[100:]) > 0.9


@pytest.mark.parametrize("optimizer", ["ga", "woa", "hybrid"])
def test_the_model_has_the_mask_of_the_best_candidate(wide, tune, optimizer):
    frame = wide[["n0", "n1", "a", "n2", "b", "n3"]].assign(y=np.sin(wide["a"]) + wide["b"] ** 2 / 2)[:60]
    run = tune(frame, optimizer, "lssvm", select="search", budget=150, warm_start=False, settings=KERNEL)
    best = run.history.loc[run.history["cost"].idxmin(), "settings"]
    assert best.endswith(f"data.{LEFT_OUT}={','.join(run.model.about['left_out'])}")
    assert optimizer != "hybrid" or run.model.inputs == ["a", "b"]
    assert not any(LEFT_OUT in member.preprocessing for member in run.model.members)
    assert "optimistic" in run_tables.selection_sentence(run)


def test_a_mask_covers_every_lag_of_a_series(tune, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(120, 4)), columns=["n0", "a", "n1", "n2"])
    frame["y"] = frame["a"].shift(2, fill_value=0) + rng.normal(0, 0.1, 120)
    for lags in 3, "auto":
        run = tune(frame, "hybrid", "ridge", select="search", budget=40, lags=lags, horizon=2)
        model = hybridopt.load(run.model.save(tmp_path / "m.hybridopt"))
        assert "a" in model.inputs and len(model.inputs) < 4
        assert_array_equal(model.predict(frame[[*model.inputs, "y"]]), run.model.predict(frame))


def test_a_mask_is_searched_before_the_weights(wide, tune):
    frame = wide[["n0", "a", "n1"]].assign(y=np.sin(wide["a"]))[:60]
    run = tune(frame, "pso", "bp", select="search", search="weights", budget=40)
    assert run.history["stage"].unique().tolist() == ["bp", "weights"] and "a" in run.model.inputs
    assert "hidden" not in run.chosen[0]["settings"]


def test_shared_errors_show_two_columns_that_act_only_together():
    rng = np.random.default_rng(0)
    X, place = rng.integers(4, size=(200, 12)), rng.integers(5, size=200)
    errors = rng.normal(size=(5, 4, 4))[place, X[:, 3], X[:, 8]] + rng.normal(0, 0.3, 200)
    scores = selection.shared_errors(X, place[:, None] + rng.normal(0, 0.01, (200, 1)), errors[:, None])
    assert scores[3, 8] == np.triu(scores, 1).max() > 5
    assert selection.shared_errors(X, rng.random((200, 1)), rng.permutation(errors)[:, None]).max() < 4
