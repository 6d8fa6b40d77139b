import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import hybridopt
from hybridopt import HybridRegressor, InputError

SMALL = {"budget": 2, "effort": "quick", "n_jobs": 1}
NETWORK = {"model.epochs": 60, "model.hidden": (16,), "model.trainer": "adam", "model.learning_rate": 0.03}


def small(**changes):
    return HybridRegressor("woa", "bp", **SMALL | {"settings": NETWORK} | changes)


@pytest.fixture
def mixed(table):
    y = table.pop("y")
    X = table.assign(
        kind=["甲", "乙"] * 40,
        grade=pd.Categorical([1, 2, 3, 4] * 20),
        when=pd.date_range("2024-01-01", periods=80, tz="Asia/Shanghai"),
        flag=table["a"] > 0,
        count=pd.array([1, None, 3, 4] * 20, dtype="Int64"),
        boxed=table["b"].astype(object),
    )
    return X.set_axis(range(200, 120, -1)), y + 20 * (X["kind"] == "甲")


@parametrize_with_checks([small()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_column_names_are_checked_as_scikit_learn_does():
    check_dataframe_column_names_consistency("HybridRegressor", small())


def test_it_is_combine_without_a_test_set(table, tune):
    regressor = small(random_state=3).fit(table[["a", "b", "c"]], table["y"])
    run = tune(table, budget=2, settings=NETWORK, seed=3, test_size=0)
    assert_array_equal(regressor.predict(table[["a", "b", "c"]]), run.model.predict(table))
    assert regressor.chosen_ == run.chosen and regressor.history_.equals(run.history)


def test_it_works_in_a_pipeline_in_cross_validation_and_in_a_grid(make_table):
    y = (X := make_table(150)).pop("y")
    assert cross_val_score(make_pipeline(StandardScaler(), small()), X, y, cv=3).min() > 0.6
    grid = GridSearchCV(small(), {"settings": [{"model.epochs": 0}, NETWORK]}, cv=2).fit(X, y)
    assert grid.best_params_ == {"settings": NETWORK}


def test_a_dataframe_may_hold_text_dates_and_gaps(mixed):
    X, y = mixed
    regressor = small(select="off").fit(X, y)
    kinds = {column.name: column.kind for column in regressor.model_.schema.inputs if column.kind != "number"}
    assert kinds == {"kind": "category", "grade": "category", "when": "date"}
    assert regressor.score(X, y) > 0.9
    assert_allclose(regressor.predict(X[1:2]), regressor.predict(X)[1:2])
    assert_array_equal(regressor.predict(X.astype({"grade": float})), regressor.predict(X))
    assert_array_equal(regressor.predict(X.assign(kind="new")), regressor.predict(X.assign(kind=None)))


@pytest.mark.parametrize(
    ("value", "message"), [("high", "a of X cannot be read.*'high'"), (np.inf, "infinity")]
)
def test_a_bad_cell_is_refused_by_its_column(mixed, value, message):
    X, y = mixed
    with pytest.raises(InputError, match=message):
        small().fit(X, y).predict(X.assign(a=value))


def test_every_column_is_an_input_and_every_row_trains():
    X = pd.DataFrame({"id": range(1, 41), "constant": 1, "empty": np.nan, "y": [0, 1] * 20})
    regressor = small().fit(X, 2.0 * X["id"].to_numpy())
    assert regressor.model_.inputs == list(X) and regressor.model_.targets == ["y_"]
    assert len(regressor.model_.calibration.scores) == 40 and regressor.score(X, 2 * X["id"]) > 0.9


def test_groups_keep_near_copies_from_narrowing_the_intervals():
    rng, groups = np.random.default_rng(0), np.random.default_rng(1).permutation(72) // 6
    X, y = rng.normal(size=(12, 6))[groups] + rng.normal(0, 1e-3, (72, 6)), rng.normal(size=12)[groups]
    X[:, 0] = rng.normal(size=72)  # or the rows would be found to be replicates without their groups
    widths = [np.ptp(small().fit(X, y, groups=g).predict_interval(X), axis=0).mean() for g in (None, groups)]
    assert widths[1] > 3 * widths[0]


def test_intervals_and_the_saved_model_are_within_reach(table, tmp_path):
    X, y = table[["a", "b"]], table[["c", "y"]]
    regressor = small(level=0.8).fit(X, y)
    low, high = regressor.predict_interval(X)
    saved = hybridopt.load(regressor.model_.save(tmp_path / "model")).predict_table(X)
    assert_array_equal(saved[["c_low", "y_low"]], low)
    assert_array_equal(saved[["c_pred", "y_pred"]], regressor.predict(X))
    assert (regressor.predict_interval(X, 0.95)[1] > high).all()


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_a_target_whose_squares_a_float_cannot_hold_is_refused(table, size):
    with pytest.raises(InputError, match="Use another unit"):
        small().fit(table[["a", "b"]], table["y"] * size)


def test_a_long_table_is_predicted_alike_on_any_number_of_threads(table):
    regressor = small().fit(table[["a", "b"]], table["y"])
    rows = table[["a", "b"]]
    long = pd.concat([rows] * 250)
    for jobs in 1, 3:
        regressor.set_params(n_jobs=jobs)
        assert_array_equal(regressor.predict(long), np.tile(regressor.predict(rows), 250))
        assert_array_equal(regressor.predict_interval(long), np.tile(regressor.predict_interval(rows), 250))
