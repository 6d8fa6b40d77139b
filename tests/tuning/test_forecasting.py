"""Forecasts with nothing stated but the horizon, and soft sensors as plants really run them."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hybridopt
from hybridopt import InputError
from hybridopt.options import DataOptions
from hybridopt.predictors.baselines import RIDGE, SimpleModel
from hybridopt.tasks.steps import following_the_errors
from hybridopt.tuning.dataset import prepare

QUICK = {"effort": "quick", "budget": 4, "jobs": 1}


def ridge(frame, **options):
    return hybridopt.combine(frame, model="ridge", **QUICK | options)


def error_of(run, baseline=None):
    return (run.baselines[baseline] if baseline else run.metrics)["y"]["test"]["rmse"]


def smooth(rows, memory=0.9, seed=0):
    noise = pd.Series(np.random.default_rng(seed).normal(size=rows))
    return noise.ewm(alpha=1 - memory, adjust=False).mean().to_numpy() / (1 - memory)


@pytest.fixture
def load():
    """Hourly, with a daily season."""
    hours = np.arange(24 * 30)
    y = 50 + 10 * np.sin(hours * 2 * np.pi / 24) ** 3 + smooth(len(hours), 0.7)
    return pd.DataFrame({"time": pd.date_range("2024-01-01", periods=len(hours), freq="h"), "y": y})


@pytest.fixture
def plant():
    """y follows the x of 17 rows earlier."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=617)
    return pd.DataFrame(
        {"x": x[17:], "other": rng.normal(size=600), "y": 3 * x[:-17] + rng.normal(0, 0.3, 600)}
    )


def test_seasons_are_found_with_and_without_dates(load):
    assert 24 in prepare(load, DataOptions(horizon=3)).schema.history.seasons
    assert prepare(load[["y"]], DataOptions(horizon=3)).schema.history.seasons == (24,)


@pytest.mark.parametrize("seed", range(5))
def test_a_random_walk_has_no_season_and_no_delay(seed):
    walks = pd.DataFrame(np.random.default_rng(seed).normal(size=(500, 2)).cumsum(axis=0), columns=["x", "y"])
    history = prepare(walks, DataOptions(horizon=2)).schema.history
    assert not history.delays and not history.seasons


def test_an_inputs_delay_is_found_and_used(plant):
    run = ridge(plant, lags="auto")
    assert run.model.schema.history.delays == {"x": 17}
    assert error_of(run) < 0.4


def test_steady_growth_is_followed_past_the_training_range():
    months = np.arange(150)
    y = np.exp(
        0.02 * months + 0.2 * np.sin(months * np.pi / 6) + np.random.default_rng(0).normal(0, 0.005, 150)
    )
    run = ridge(pd.DataFrame({"month": pd.date_range("2000-01", periods=150, freq="MS"), "y": y}), horizon=6)
    assert run.chosen[0]["preprocessing"]["log"] and run.metrics["y"]["test"]["mape"] < 0.015 * 100


def test_the_simple_methods_by_hand(load):
    run = ridge(load, horizon=30)
    test = run.predictions.query("part == 'test'")["row"].to_numpy() - 1
    y = load["y"].to_numpy()
    for name, lag in ("repeat the last value", 30), ("repeat the last season", 48):
        assert error_of(run, name) == pytest.approx(np.sqrt(np.mean((y[test] - y[test - lag]) ** 2)))
    assert error_of(run) < error_of(run, "repeat the last season") < error_of(run, "exponential smoothing")


def test_smoothing_is_near_the_best_forecast_of_a_noisy_walk():
    rng = np.random.default_rng(0)
    y = pd.Series(rng.normal(0, 0.3, 1500).cumsum() + rng.normal(size=1500), name="y")
    best = y.ewm(alpha=0.258, adjust=False).mean().shift()  # the Kalman gain for these two variances
    found = error_of(ridge(y.to_frame(), horizon=1), "exponential smoothing")
    assert found == pytest.approx(np.sqrt(((y - best)[-290:] ** 2).mean()), rel=0.04)


def test_each_step_starts_from_the_last_row():
    y = 90 + np.random.default_rng(0).normal(0, 1, 400).cumsum()
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=400), "y": y})
    model = hybridopt.combine(frame, horizon=5, **QUICK).model
    frame.loc[399, "y"] += 8
    ahead = model.predict_table(frame, next_steps=True)[-5:]
    assert ahead["y_pred"].iloc[0] == pytest.approx(frame["y"][399], abs=1.5)
    assert ahead["steps_ahead"].tolist() == [1, 2, 3, 4, 5]
    assert list(pd.to_datetime(ahead["day"])) == list(pd.date_range("2025-02-04", periods=5))
    widths = (ahead["y_high"] - ahead["y_low"]).to_numpy()
    assert (np.diff(widths) > 0).all() and widths[-1] / widths[0] == pytest.approx(5**0.5, rel=0.3)


@pytest.mark.parametrize("reach", [{"horizon": 4}, {"lags": "auto"}, {"lags": 3, "horizon": 4}])
def test_later_rows_move_no_earlier_forecast_or_interval(load, reach):
    load.insert(1, "x", smooth(len(load), seed=5))
    altered, first = load.copy(), 650
    altered.loc[first:, "y"] += 15 * np.cos(np.arange(len(load) - first))
    altered.loc[first + 1 :, "x"] *= -1
    runs = [hybridopt.combine(rows, **reach, **QUICK) for rows in (load, altered)]
    unmoved, outputs = first + reach.get("horizon", 1), ["y_pred", "y_low", "y_high"]
    tables = [run.model.predict_table(rows)[outputs] for run, rows in zip(runs, (load, altered), strict=True)]
    assert_array_equal(tables[0][:unmoved], tables[1][:unmoved])
    assert (tables[0].iloc[unmoved] != tables[1].iloc[unmoved]).any()
    assert_array_equal(*(run.predictions.query(f"row <= {unmoved}")[outputs] for run in runs))
    assert_allclose(runs[0].model.predict_table(load[:first])[outputs], tables[0][:first])


def test_the_width_follows_the_errors_by_hand():
    ones = np.ones((5, 1))
    actual = np.array([[3.0], [0], [0], [np.nan], [0]])
    outputs = {"pred": 0 * ones, "low": -ones, "high": ones}
    followed = following_the_errors(outputs, actual, np.arange(5), np.zeros(5, bool), 1, 0.9)
    assert_allclose(np.log(followed["high"][:, 0]), [0, 0.09, 0.08, 0.07, 0.07], atol=1e-12)


def test_intervals_widen_when_the_noise_grows():
    y = smooth(2500, 0.5) * np.repeat([1, 2.5], [2000, 500])
    assert 0.84 < ridge(pd.DataFrame({"y": y}), horizon=1).coverage["y"] < 0.95


@pytest.mark.parametrize("lags", ["auto", 2, 10])
@pytest.mark.parametrize("regular", [True, False])
def test_a_lab_value_that_comes_now_and_then(lags, regular):
    rng = np.random.default_rng(0)
    x, drift = smooth(2000, 0.8, seed=1), rng.normal(0, 0.1, 2000).cumsum()
    measured = np.arange(2000) % 8 == 0 if regular else rng.random(2000) < 0.125
    frame = pd.DataFrame({"x": x, "y": np.where(measured, 2 * x + drift, np.nan)})
    run = ridge(frame, lags=lags)
    rows = run.model.predict_table(frame)[1600:]  # also those between the lab values
    errors = rows["y_pred"].to_numpy() - (truth := (2 * x + drift)[1600:])
    assert ((rows["y_low"] <= truth) & (truth <= rows["y_high"])).mean() > 0.85
    assert np.sqrt(np.mean(errors**2)) < 0.5 < error_of(run, "repeat the last value") / 4


def test_without_target_history_the_target_is_never_read(plant):
    model = ridge(plant, lags="auto", target_history=False).model
    assert_array_equal(model.predict(plant.drop(columns="y")), model.predict(plant))
    assert np.sqrt(np.mean((model.predict(plant) - plant["y"])[-100:] ** 2)) < 0.4


def test_an_input_that_is_known_ahead():
    plan = np.random.default_rng(0).normal(size=400)
    frame = pd.DataFrame({"plan": plan, "y": 5 * plan + 0.3 * smooth(400, 0.5, seed=1)})
    run = ridge(frame, horizon=3, known="plan")
    assert error_of(run) < 0.5 < 4 < error_of(ridge(frame, horizon=3))
    with pytest.raises(InputError, match=r"'plan'.*add 3 more"):
        run.model.predict_table(frame, next_steps=True)
    ahead = run.model.predict_table(frame.assign(y=frame["y"][:-3]), next_steps=True)
    assert len(ahead) == 400 and ahead["steps_ahead"][-3:].tolist() == [1, 2, 3]
    assert_allclose(ahead["y_pred"][-3:], frame["y"][-3:], atol=1.2)


def test_lags_count_time_where_the_clock_skips():
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=60), "y": np.arange(60.0) ** 2})
    train = prepare(frame.drop([10, 11, 30]), DataOptions(lags=1, horizon=3)).train
    assert_array_equal(np.sqrt(train.X[:, 0]), np.sqrt(train.y[:, 0]) - 3)
    assert 12**2 in train.y and 13**2 not in train.y


def test_a_short_series_is_told_the_least_that_works():
    y = pd.DataFrame({"y": smooth(200)})
    with pytest.raises(InputError, match="too short") as refusal:
        ridge(y[:30], horizon=24)
    _, least, longest = map(int, re.findall(r"\d+", str(refusal.value)))
    assert ridge(y[:least], horizon=24).metrics and ridge(y[:30], horizon=longest).metrics
    with pytest.raises(InputError, match="too short"):
        ridge(y[: least - 1], horizon=24)


def test_a_saved_model_forecasts_the_same(load, tmp_path):
    model = hybridopt.combine(load, horizon=4, **QUICK).model
    tables = [
        one.predict_table(load, next_steps=True)
        for one in (model, hybridopt.load(model.save(tmp_path / "m")))
    ]
    pd.testing.assert_frame_equal(*tables)


def test_the_workers_change_nothing(load):
    one, two = (hybridopt.combine(load, horizon=4, **QUICK | {"jobs": jobs}) for jobs in (1, 2))
    pd.testing.assert_frame_equal(one.predictions, two.predictions)


def test_a_few_upsets_do_not_bend_ridge_on_the_lags():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 8))
    y = X.sum(axis=1, keepdims=True) + rng.normal(0, 0.1, (400, 1))
    y[rng.choice(200, 8)] += 30
    assert_allclose(SimpleModel(name=RIDGE).fit(X, y, rng).weights, 1, atol=0.05)


def test_a_series_that_outgrows_its_training_range_keeps_its_intervals():
    y = np.exp(np.random.default_rng(0).normal(0.008, 0.01, 800).cumsum())
    run = ridge(pd.DataFrame({"y": y}), horizon=1)
    assert y[-1] > 3 * y[640] and run.predictions["y_low"].notna().all() and run.coverage["y"] > 0.8
