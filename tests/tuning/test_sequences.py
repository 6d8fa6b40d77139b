"""Models that read a series' window as a sequence."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import hybridopt
from hybridopt.errors import InputError, SearchError
from hybridopt.options import RunOptions
from hybridopt.protocols import Preparation
from hybridopt.tasks.windows import STATED
from hybridopt.tuning.combine import run_plan
from hybridopt.tuning.dataset import prepare
from hybridopt.tuning.plan import make_plan

SMALL = {"model.hidden": 8, "model.layers": 1, "model.epochs": 12, "model.learning_rate": 0.03}
RAW = Preparation("none", sequence=True)


def plant(rows=300):
    """The flow follows the size of the rain two steps before, which no line can learn."""
    rng = np.random.default_rng(0)
    rain, shift = rng.normal(size=rows), rng.choice(["day", "night"], rows)
    flow = 5 + np.abs(np.roll(rain, 2)) + rng.normal(0, 0.05, rows)
    time = pd.date_range("2024-01-01", periods=rows, freq="h")
    return pd.DataFrame({"time": time, "rain": rain, "shift": shift, "flow": flow})


def last_window(frame, window=STATED, **options):
    """The channels of the last training row, unscaled."""
    dataset = prepare(frame, RunOptions(**options, test_size=0))
    pipeline = dataset.task.pipeline(dataset.train, RAW, dataset.schema, window)
    return pipeline.inputs(dataset.train.X)[-1].T.tolist()


@pytest.fixture(scope="module")
def squares():
    """The last row is number 199."""
    return pd.DataFrame({"x": np.arange(200.0) ** 2 % 1009, "y": np.arange(200.0) ** 3 % 997})


def test_stated_lags_run_oldest_first_beside_the_newest_value(squares):
    x, y = squares.x.tolist(), squares.y.tolist()
    assert sorted(last_window(squares, lags=3)) == sorted(
        [
            [x[199]] * 3,
            [x[row] - x[199] for row in (196, 197, 198)],
            [y[198]] * 3,
            [y[row] - y[198] for row in (196, 196, 197)],  # the shorter run repeats its oldest value
        ]
    )


def test_automatic_lags_are_thinned_and_a_known_input_ends_at_the_predicted_row(squares):
    x, y = squares.x.tolist(), squares.y.tolist()
    window = STATED | {"history": 12, "input_history": 2, "learns": "change alone"}
    channels = last_window(squares, window, horizon=5, known="x")
    assert [y[194 - span] - y[194] for span in (12, 10, 8, 6, 5, 4, 3, 2, 1)] in channels
    assert [x[197] - x[199]] * 8 + [x[198] - x[199]] in channels
    assert [x[199]] * 9 in channels and [x[194] - x[199]] * 9 in channels and [y[194]] * 9 not in channels


def test_classes_read_the_values_themselves_and_a_category_has_a_channel_per_level(squares):
    frame = squares.assign(kind=["a", "b", "b", "b"] * 50, y=np.where(squares.y > 500, "high", "low"))
    assert last_window(frame, lags=3, target="y") == [squares.x[196:].tolist(), [1, 0, 0, 0], [0, 1, 1, 1]]


@pytest.mark.parametrize("name", ["lstm", "gru"])
def test_a_soft_sensor_learns_what_a_line_cannot(tune, name):
    run = tune(plant(800), model=name, lags=3, budget=2, ensemble=1, settings=SMALL | {"model.epochs": 40})
    assert run.metrics["flow"]["test"]["rmse"] < run.baselines["linear fit"]["flow"]["test"]["rmse"] / 2


def test_it_classifies_a_window(tune):
    frame = plant(800).assign(flow=lambda rows: np.where(rows.rain.shift(2) > 0, "wet", "dry"))
    run = tune(frame, model="gru", target="flow", lags=3, budget=2, ensemble=1, settings=SMALL)
    assert run.metrics["flow"]["test"]["accuracy"] > 0.85


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda rows: rows.assign(flow=rows.flow.where(rows.index % 4 == 0)), {"lags": "auto"}),
        (lambda rows: rows.assign(site=rows.index % 4), {"horizon": 2, "group": "site", "known": "rain"}),
        (lambda rows: rows, {"lags": 2, "select": "search", "target_history": False}),
    ],
    ids=["sparse target", "several series", "mask"],
)
def test_every_candidate_of_other_kinds_of_series_trains(tune, change, options):
    frame = change(plant(240))
    run = tune(frame, "random", "lstm", target="flow", budget=8, ensemble=1, settings=SMALL, **options)
    assert np.isfinite(run.history["cost"]).all() and np.isfinite(run.model.predict(frame)[-1])


def test_a_mask_that_leaves_nothing_keeps_the_steps(squares):
    dataset = prepare(squares, RunOptions(lags=3))
    pipeline = dataset.task.pipeline(dataset.train, RAW, dataset.schema, STATED)
    windows = pipeline.reading(np.arange(0)).inputs(dataset.train.X)
    assert windows.shape == (len(dataset.train), 3, 1) and not windows.any()


@pytest.fixture(scope="module")
def forecast(tune):
    settings = SMALL | {"model.epochs": 40}
    return tune(plant(400), model="lstm", horizon=3, lags=3, budget=2, ensemble=1, settings=settings)


def test_the_earlier_steps_come_from_the_network_where_it_beats_the_ridge(forecast, tmp_path):
    """Steps 1 and 2 follow from rain that is known, and step 3 does not."""
    first, second, last = forecast.by_step["rmse"]
    assert max(first, second) < last / 2
    model, frame = forecast.model, plant(400)
    ahead = model.predict_table(frame, next_steps=True)
    assert hybridopt.load(model.save(tmp_path / "model")).predict_table(frame, next_steps=True).equals(ahead)
    by_ridge = replace(model.calibration, steps=replace(model.calibration.steps, at_once=None))
    assert not replace(model, calibration=by_ridge).predict_table(frame, next_steps=True).equals(ahead)


def test_an_update_keeps_the_network_and_its_steps(forecast):
    newer = hybridopt.update(forecast.model, plant(450), jobs=1)
    assert newer.members[0].model == forecast.model.members[0].model and newer.calibration.steps.at_once
    assert newer.members[0].predictor.architecture == forecast.model.members[0].predictor.architecture


def test_a_resumed_run_on_two_workers_equals_an_unbroken_one(tmp_path, weights_of):
    def run(jobs, **keywords):
        options = {"horizon": 2, "budget": 8, "effort": "quick", "ensemble": 2, "jobs": jobs}
        plan = make_plan("woa", "gru", settings={"model.epochs": 2}, **options)
        return run_plan(prepare(plant(120), plan.options), plan, **keywords)

    def interrupt(progress):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(1, journal=tmp_path / "journal", progress=interrupt)
    assert weights_of(run(2, journal=tmp_path / "journal")) == weights_of(run(1))


def test_a_long_window_gets_fewer_epochs_unless_they_are_stated():
    model, short = hybridopt.get_model("lstm").plugin, hybridopt.Shape(5000, 10, 1, steps=2)
    long = replace(short, steps=100)
    assert model.configure({"epochs": 30}, long).epochs < model.configure({"epochs": 30}, short).epochs == 30
    assert model.replace(epochs=30).configure({"hidden": 64}, long).epochs == 30


def test_diverged_fits_are_counted_as_failures(tune):
    settings = SMALL | {"model.learning_rate": 100, "model.weight_decay": 100}
    with pytest.raises(SearchError, match="diverged"):
        tune(plant(), model="lstm", horizon=1, settings=settings)


def test_a_table_that_is_no_series_is_refused_with_the_option_that_makes_it_one(table, tune):
    with pytest.raises(InputError, match=r"lstm reads a series.*lags"):
        tune(table, model="lstm")
