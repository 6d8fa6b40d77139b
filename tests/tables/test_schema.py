import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from hybridopt import InputError
from hybridopt.tables.schema import Schema
from hybridopt.tables.table import Column

X, Y = Column("x", "number", 1), Column("y", "number", 2)
SITE, DAY = Column("site", "category", 3), Column("day", "date", 4)
FRAME = pd.DataFrame({"x": [1.0, 2, 3, 4, 5], "y": [10.0, 20, 30, 40, 50]})


def days(*numbers):
    return pd.to_datetime(list(numbers), unit="D")


@pytest.mark.parametrize(
    ("lags", "horizon", "last_row", "first_complete"),
    [
        (0, 0, {"x": 5}, 0),
        (2, 0, {"x": 5, "x[t-1]": 4, "y[t-1]": 40, "x[t-2]": 3, "y[t-2]": 30}, 2),
        (0, 1, {"x[t-1]": 4, "y[t-1]": 40}, 1),
        (2, 3, {"x[t-3]": 2, "y[t-3]": 20, "x[t-4]": 1, "y[t-4]": 10}, 4),
    ],
)
def test_lags_and_horizon_by_hand(lags, horizon, last_row, first_complete):
    schema = Schema((X,), (Y,), lags=lags, horizon=horizon)
    names = [feature.name for feature in schema.features]
    assert dict(zip(names, schema.matrix(FRAME)[-1], strict=True)) == last_row
    assert schema.feature_count == len(last_row)
    assert schema.has_history(FRAME).tolist() == [row >= first_complete for row in range(5)]
    assert [names[i] for i in schema.anchors] == [name for name in last_row if name[0] == "y"][:1]


@pytest.mark.parametrize("lags", [0, 1, 3])
@pytest.mark.parametrize("horizon", [0, 1, 4])
def test_no_feature_looks_ahead(lags, horizon):
    schema = Schema((X,), (Y,), lags=lags, horizon=horizon)
    frame = pd.DataFrame(np.random.default_rng(0).random((20, 2)), columns=["x", "y"])
    unknown = frame.copy()
    unknown.loc[12 - horizon + 1 :, "x"] = unknown.loc[12 - max(horizon, 1) + 1 :, "y"] = -1
    assert_array_equal(schema.matrix(unknown)[12], schema.matrix(frame)[12])


def test_lags_stay_inside_interleaved_groups():
    schema = Schema((), (Y,), lags=1, group=SITE)
    assert_array_equal(schema.matrix(FRAME.assign(site=list("ababa")))[:, 0], [nan, nan, 10, 20, 30])
    ungrouped = FRAME.assign(site=["a", None, "a", None, "a"])
    assert schema.has_history(ungrouped).tolist() == [False, False, True, False, True]


def test_a_missing_target_costs_the_rows_that_would_read_it():
    frame = FRAME.assign(y=[10, nan, 30, 40, 50])
    assert Schema((X,), (Y,), lags=2).has_history(frame).tolist() == [False, False, False, False, True]


def test_categories_and_dates_become_numbers():
    schema = Schema((SITE, DAY), (Y,)).with_categories(pd.DataFrame({"site": ["乙", "b", None, "b"]}))
    frame = pd.DataFrame({"site": ["乙", "new", None, "b"], "day": days(1, 2.5, None, 0)})
    assert schema.levels == (2, 0)
    assert_array_equal(schema.matrix(frame), [[1, 1], [nan, 2.5], [nan, nan], [0, 0]])


def test_a_category_is_recognised_in_another_spelling():
    schema = Schema((SITE,), (Y,), categories={"site": ("CO", "Mild steel")})
    assert_array_equal(schema.matrix(pd.DataFrame({"site": ["mild  Steel", "Co", "CO"]}))[:, 0], [1, nan, 0])


def test_a_series_needs_its_targets_and_group_to_predict():
    assert Schema((X,), (Y,), group=SITE).required == (X,)
    assert Schema((X,), (Y,), lags=1, group=SITE).required == (X, Y, SITE)


def runs_backwards(schema, frame):
    return {(0, 1, 2, 3, 4): False, (4, 3, 2, 1, 0): True}[tuple(schema.order(frame))]


@pytest.mark.parametrize("trained_backwards", [False, True])
def test_dates_decide_the_direction_and_else_the_training_file_does(trained_backwards):
    schema = Schema((X,), (Y,), lags=1, time=DAY, newest_first=trained_backwards)
    assert runs_backwards(schema, FRAME.assign(day=days(9, 8, None, 8, 1)))
    assert not runs_backwards(schema, FRAME.assign(day=days(1, 2, 2, 3, 4)))
    assert not runs_backwards(schema, FRAME.assign(day=days(1, 1.02, 1, 1.02, 1.04)))  # summer time ends
    assert runs_backwards(schema, FRAME) == trained_backwards
    assert runs_backwards(schema, FRAME.assign(day=nan)) == trained_backwards


def test_the_direction_is_judged_inside_each_group():
    frame = FRAME.assign(site=list("aaabb"), day=days(3, 2, 1, 3, 2))
    assert runs_backwards(Schema((X,), (Y,), lags=1, time=DAY, group=SITE), frame)


def test_shuffled_dates_are_sorted_unless_they_are_several_series():
    schema = Schema((X,), (Y,), lags=1, time=DAY)
    assert schema.order(FRAME.assign(day=days(1, 4, 2, 5, 3))).tolist() == [0, 2, 4, 1, 3]
    with pytest.raises(InputError, match="not in the order of 'day'"):
        schema.order(FRAME.assign(day=days(1, 2, 3, 1, 2)))
