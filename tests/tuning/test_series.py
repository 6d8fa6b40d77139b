import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hybridopt import InputError
from hybridopt.options import DataOptions
from hybridopt.tuning.dataset import prepare


@pytest.fixture
def series():
    """y follows the x of two rows earlier, and its own last value."""
    x, y = np.random.default_rng(0).normal(size=120), np.zeros(120)
    for t in range(2, 120):
        y[t] = 0.8 * y[t - 1] + x[t - 2]
    return pd.DataFrame({"day": pd.date_range("2024-01-01", periods=120), "x": x, "y": y})


def test_the_split_and_the_gaps_by_hand():
    squares = pd.DataFrame({"y": np.arange(24.0) ** 2})
    dataset = prepare(squares, DataOptions(lags=2, horizon=3))
    # Rows 0-3 lack their history. Of the other 20 the last 4 are the test, after a gap of 3.
    assert np.sqrt(dataset.train.y[:, 0]).tolist() == list(range(4, 17))
    assert np.sqrt(dataset.test.y[:, 0]).tolist() == [20, 21, 22, 23]
    assert np.sqrt(dataset.test.X[0]).tolist() == [17, 16]
    for fold in dataset.rows.folds(4, np.random.default_rng(0)):
        assert fold.judged.min() - fold.train.max() == 4


def test_a_rising_date_orders_the_split_unless_told_otherwise(series):
    assert_array_equal(prepare(series, DataOptions()).test.y[:, 0], series["y"][-24:])
    shuffled = prepare(series, DataOptions(lags=1, split="random"))
    assert not shuffled.rows.ordered and "optimistic" in " ".join(shuffled.notes)


def test_a_file_listed_newest_first_gives_the_same_rows(series):
    forward, backward = (prepare(rows, DataOptions(lags=2)) for rows in (series, series[::-1]))
    assert_array_equal(backward.train.X, forward.train.X)
    assert_array_equal(backward.test.y, forward.test.y)


def test_stacked_series_are_each_read_in_their_own_time_order(series):
    sites = [series[:40].assign(site=name, y=series["y"][:40] + shift) for shift, name in enumerate("abcde")]
    options = DataOptions(lags=1, group="site", target="y", test_size=0)
    forward, backward = (prepare(pd.concat(s[::step] for s in sites), options).train for step in (1, -1))
    assert forward.X.shape == (5 * 39, 3)
    assert_array_equal(backward.X[backward.y[:, 0].argsort()], forward.X[forward.y[:, 0].argsort()])


def test_shuffled_dates_give_the_lags_of_sorted_ones(series, tune):
    shuffled = series.sample(frac=1, random_state=0)
    tasks = [prepare(rows, DataOptions(lags=2)) for rows in (series, shuffled)]
    np.testing.assert_array_equal(tasks[0].train.X, tasks[1].train.X)
    model = tune(series, horizon=2).model
    ahead = [model.predict_table(rows, next_steps=True)["y_pred"] for rows in (series, shuffled)]
    pd.testing.assert_series_equal(ahead[0], ahead[1].sort_index())
    assert ahead[0].tail(2).notna().all()


def test_skipped_dates_are_counted_but_months_are_even(series):
    def said(rows):
        return [note for note in prepare(rows, DataOptions(lags=1)).notes if "count" in note]

    assert said(series.drop([10, 11, 50]))[0].endswith("skips: 3.")
    assert not said(series.assign(day=pd.date_range("2000-01", periods=120, freq="MS")))


def test_lags_beat_repeating_the_last_value(series, tune):
    run = tune(series, lags=2, settings={})
    repeated = run.baselines["repeat the last value"]["y"]["test"]["rmse"]
    assert repeated == pytest.approx(np.sqrt((series["y"].diff()[-24:] ** 2).mean()))
    assert run.metrics["y"]["test"]["rmse"] < repeated / 3


def test_the_future_changes_no_weight_and_no_earlier_prediction(series, tune, weights_of):
    altered = series.copy()
    altered.loc[100:, ["x", "y"]] *= -9
    first, second = (tune(rows, lags=2, horizon=3) for rows in (series, altered))
    assert weights_of(first) == weights_of(second)
    before, after = first.model.predict(series), first.model.predict(altered)
    assert_array_equal(before[:103], after[:103])
    assert before[103] != after[103]


def test_predict_builds_the_same_lags_in_either_direction(series, tune):
    run = tune(series, lags=3)
    predicted = run.model.predict(series)
    assert np.isnan(predicted[:3]).all()
    assert_allclose(predicted[3:], run.predictions["y_pred"])
    assert_allclose(run.model.predict(series[::-1]), predicted[::-1])


def test_the_last_step_is_what_the_longer_file_would_give(series, tune):
    model = tune(series, lags=2, horizon=3).model
    expected = model.predict(series)[102]
    ahead = model.predict_table(series[:100], next_steps=True)
    assert len(ahead) == 103 and ahead["steps_ahead"][100:].tolist() == [1, 2, 3]
    assert_allclose(ahead["y_pred"][102], expected)
    backwards = model.predict_table(series[:100][::-1], next_steps=True)
    assert_allclose(backwards["y_pred"][:3], ahead["y_pred"][:99:-1])


def test_each_group_gets_its_own_next_step(series, tune):
    series.insert(0, "site", np.repeat(list("abcdef"), 20))
    model = tune(series, horizon=1, group="site").model
    ahead = model.predict_table(series.groupby("site").head(19), next_steps=True)[-6:]
    assert ahead["site"].tolist() == list("abcdef")
    assert_allclose(ahead["y_pred"], model.predict(series)[19::20])


def test_predict_reads_the_direction_of_stacked_series_from_their_dates(series, tune):
    stacked = series.assign(day=np.tile(series["day"][:20], 6), site=np.repeat(list("abcdef"), 20))
    model = tune(stacked, lags=1, group="site", target="y").model
    assert_allclose(model.predict(stacked[::-1]), model.predict(stacked)[::-1])


def test_a_soft_sensor_predicts_a_last_row_that_has_no_target_yet(series, tune):
    model = tune(series, lags=2).model
    unmeasured = series.assign(y=[*series["y"][:-1], np.nan])
    assert model.predict(unmeasured)[-1] == model.predict(series)[-1]
    with pytest.raises(InputError, match="add 1 more with those values"):
        model.predict_table(series, next_steps=True)
