"""Intervals hold in each kind of row, predictions keep to the limits, and a better simple model wins."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import hybridopt
from hybridopt import InputError
from hybridopt.cli import main
from hybridopt.tasks.intervals import Calibration

QUICK = {"effort": "quick", "jobs": 1}


def rows_of(count, seed, noise=lambda rng, frame: rng.normal(size=len(frame))):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.uniform(0, 10, (count, 3)), columns=[*"abc"])
    return frame.assign(y=30 + 3 * frame["a"] - frame["b"] + noise(rng, frame))


def linear(data, **options):
    return hybridopt.combine(data, "random", "ridge", budget=1, **QUICK, **options)


def held(model, frame):
    table = model.predict_table(frame)
    return table["y"].between(table["y_low"], table["y_high"])


@pytest.mark.parametrize("share", [0, 0.1])
def test_rows_with_an_empty_input_and_complete_rows_are_each_covered(share):
    train, new = rows_of(600, 0), rows_of(3000, 1)
    train[[*"abc"]] = train[[*"abc"]].mask(np.random.default_rng(2).random((600, 3)) < share)
    model = linear(train).model
    assert 0.87 < held(model, new).mean() < 0.95
    for names in "a", "b", "c", "ab":
        assert held(model, new.assign(**dict.fromkeys(names, np.nan))).mean() > 0.85


def test_an_input_that_goes_missing_when_it_is_high_is_covered():
    def lossy(frame):
        return frame.assign(a=frame["a"].mask((frame["a"] > 9) | (frame["c"] < 0.3)))

    new = lossy(rows_of(4000, 1))
    assert held(linear(lossy(rows_of(600, 0))).model, new[new["a"].isna()]).mean() > 0.85


def test_past_the_range_the_interval_widens_and_then_goes_blank():
    model = hybridopt.combine(rows_of(300, 0), "random", "forest", budget=1, **QUICK).model
    new = rows_of(500, 1).assign(a=lambda f: 12, y=lambda f: 66 - f["b"])
    assert held(model, new).mean() > 0.85
    far = model.predict_table(new.assign(a=20))
    assert far["y_low"].isna().all() and set(far["why_blank"]) == {"far outside the training range: a"}


def test_noise_that_grows_is_followed_on_a_small_table():
    def growing(rng, frame):
        return rng.normal(size=len(frame)) * (0.2 + 0.4 * frame["a"])

    new = rows_of(3000, 99, growing)
    fifths = [
        held(linear(rows_of(110, seed, growing)).model, new).groupby(new["a"] // 2).mean()
        for seed in range(24)
    ]
    assert np.mean(fifths, axis=0).min() > 0.85  # one width for all holds 70% of the last fifth


def test_a_chance_slope_in_constant_noise_leaves_no_rows_uncovered():
    new, worst = rows_of(3000, 999), []
    for seed in range(40):
        hits = held(linear(rows_of(100, seed)).model, new)
        worst.append(min(hits.groupby(new[name] // 1).mean().min() for name in "abc"))
    assert min(worst) > 0.7


def test_a_noise_line_is_read_back_with_its_floor_or_without_one():
    model = linear(rows_of(110, 0, lambda rng, frame: rng.normal(size=110) * frame["a"])).model
    folders, X = model.calibration.folders(), np.array([[0, 5, 5, 25.0], [10, 5, 5, 55]])
    stored = Calibration.from_folders(folders, model.schema).noise.predict(X)
    np.testing.assert_array_equal(stored, model.calibration.noise.predict(X))
    folders["noise/model"] = {name: folders["noise/model"][name] for name in ("weights", "bias")}
    plain = Calibration.from_folders(folders, model.schema).noise.predict(X)
    assert plain[0] < stored[0] and plain[1] == stored[1]


def test_skewed_errors_miss_equally_on_both_sides():
    def skewed(rng, frame):
        return rng.exponential(3, len(frame))

    table = linear(rows_of(1000, 0, skewed)).model.predict_table(rows_of(4000, 1, skewed))
    assert ((table["y_high"] - table["y_pred"]) / (table["y_pred"] - table["y_low"])).mean() > 1.6
    assert 0.02 < (table["y"] < table["y_low"]).mean() < 0.08 and (table["y"] > table["y_high"]).mean() < 0.08


def test_a_target_that_is_never_negative_stays_so(tmp_path):
    frame = rows_of(200, 0).eval("y = y - 38").clip(lower=0)
    model = hybridopt.load(linear(frame).model.save(tmp_path / "m.hybridopt"))
    assert model.predict_table(frame)[["y_pred", "y_low"]].min().tolist() == [0, 0]
    best = hybridopt.design(model, minimize="y").best
    assert best.predicted["y"] == best.low["y"] == 0
    assert linear(frame, limits="none").model.predict(frame).min() < -1


def test_stated_limits():
    frame = rows_of(200, 0).assign(y=lambda f: f["y"].clip(30, 50))
    for limits in "30:50", (30, 50):
        table = linear(frame, limits=limits).model.predict_table(frame)
        assert (table["y_low"].min(), table["y_high"].max()) == (30, 50)
    for limits, message in (
        ("35:", "outside .?limits="),
        ("9:1", "below"),
        ("5", "LOW:HIGH"),
        ("0:,1:", "one range"),
    ):
        with pytest.raises(InputError, match=message):
            linear(frame, limits=limits)


@pytest.mark.parametrize("case", ["noise", "line", "walk"])
def test_auto_saves_nothing_worse_than_a_simple_model(case, tmp_path):
    frame, rng = rows_of(120, 0), np.random.default_rng(5)
    frame["y"] = {"noise": rng.normal(size=120), "line": frame["y"], "walk": rng.normal(size=120).cumsum()}[
        case
    ]
    run = hybridopt.combine(frame, budget=6, lags=2 * (case == "walk"), **QUICK)
    simple = {name: own["y"]["cv"]["rmse"] for name, own in run.baselines.items() if "untuned" not in name}
    assert len(simple) == (5 if case == "walk" else 2) and run.metrics["y"]["cv"]["rmse"] <= min(
        simple.values()
    )
    assert ("found no link" in " ".join(run.notes)) == (case == "noise")
    saved = hybridopt.load(run.model.save(tmp_path / "m.hybridopt"))
    np.testing.assert_array_equal(saved.predict(frame), run.model.predict(frame))


def test_the_baselines_by_hand():
    frame = rows_of(100, 0).assign(y=np.random.default_rng(0).normal(size=100).cumsum())
    baselines, y = linear(frame, lags=1).baselines, frame["y"].to_numpy()
    for name, predicted in ("mean", y[1:80].mean()), ("repeat the last value", y[79:-1]):
        assert baselines[name]["y"]["test"]["rmse"] == pytest.approx(
            np.mean((y[80:] - predicted) ** 2) ** 0.5
        )


def test_predict_shows_the_coverage_beside_the_stored_score(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run, new = linear(rows_of(200, 0)), rows_of(100, 1)
    run.model.save("m.hybridopt")
    new.to_csv("new.csv", index=False)
    found = json.loads(CliRunner().invoke(main, "predict m.hybridopt new.csv --json").stdout)
    assert found["metrics"]["y"]["coverage"] == held(run.model, new).mean()
    assert found["test_metrics"]["y"] == run.metrics["y"]["test"] | {"coverage": run.coverage["y"]}
    shown = CliRunner().invoke(main, "predict m.hybridopt new.csv --overwrite").output
    assert "Coverage" in shown and "stored test" in shown


@pytest.mark.parametrize(
    "index", [np.random.default_rng(0).permutation(50), [f"s{i % 9}" for i in range(50)]]
)
def test_predict_table_keeps_the_index(index):
    model, frame = linear(rows_of(100, 0)).model, rows_of(50, 1).set_axis(index)
    frame["p"] = model.predict_table(frame)["y_pred"]
    assert frame["p"].tolist() == model.predict(frame).tolist()


def conflicting():
    """Half of the rows lie 10 higher. With a weight of 0.25 against 1, the best answer is 2 higher."""
    frame = rows_of(400, 0, lambda rng, frame: 0).assign(w=[1, 0.25] * 200)
    return frame.assign(y=frame["y"] + [0, 10] * 200), rows_of(200, 1, lambda rng, frame: 0)


@pytest.mark.parametrize(
    "options", [{"model": "ridge"}, {"model": "auto"}, {"model": "bp", "search": "weights"}]
)
def test_weights_decide_how_much_a_row_counts(options):
    frame, new = conflicting()
    model = hybridopt.combine(frame, weights="w", budget=8, **QUICK, **options).model
    assert model.inputs == [*"abc"] and np.mean(model.predict(new) - new["y"]) == pytest.approx(2, abs=0.7)


@pytest.mark.parametrize("scale", [1, 4])
def test_the_estimators_third_argument_is_the_weights(scale):
    frame, new = conflicting()
    regressor = hybridopt.HybridRegressor(model="ridge", budget=2, n_jobs=1)
    regressor.fit(frame[[*"abc"]], frame["y"], frame["w"] * scale)
    assert np.mean(regressor.predict(new[[*"abc"]]) - new["y"]) == pytest.approx(2, abs=0.3)


def test_a_negative_weight_is_refused():
    with pytest.raises(InputError, match="row 2"):
        linear(conflicting()[0].assign(w=[1, -1] * 200), weights="w")
