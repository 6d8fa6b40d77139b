from typing import get_args

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hybridopt.metrics import LABELS, OF_CLASSES, CostMetric, all_metrics, cost, metric

ACTUAL = np.array([[-2.0], [4], [5], [1]])  # squared deviations sum to 30
PREDICTED = ACTUAL + np.array([[1], [-4], [0], [-1]])  # squares sum to 18, squared deviations to 14
BY_HAND = {
    "r2": 1 - 18 / 30,
    "rmse": 4.5**0.5,
    "mae": 1.5,
    "mse": 4.5,
    "mape": (1 / 2 + 1 + 0 + 1) / 4,
    "mbe": -1,
    "rpd": (30 / 14) ** 0.5,
    "ee": 6,
    "rr": 100 * 6 / 12,
    "max_error": 4,
}


def test_every_metric_worked_by_hand():
    assert all_metrics(ACTUAL, PREDICTED) == [pytest.approx(BY_HAND)]
    assert {*BY_HAND, *OF_CLASSES} == set(LABELS) == set(get_args(CostMetric))


@pytest.mark.parametrize("name", BY_HAND)
def test_a_cost_is_turned_so_that_lower_is_better(name):
    turned = BY_HAND | {"r2": 18 / 30, "rpd": (14 / 30) ** 0.5, "mbe": 1}
    halfway = (ACTUAL + PREDICTED) / 2
    worse, better = cost(name, ACTUAL, np.array([PREDICTED, halfway]))
    assert worse == pytest.approx(turned[name]) and better < worse


@pytest.mark.parametrize("name", BY_HAND)
def test_a_perfect_candidate_costs_nothing(name):
    assert cost(name, ACTUAL, ACTUAL[None]) == 0


def test_each_target_is_scored_alone_and_costs_are_averaged():
    actual, predicted = ACTUAL * [1, 3], PREDICTED * [1, 3]
    assert_allclose(metric("mae", actual, np.array([predicted, actual])), [[1.5, 4.5], [0, 0]])
    assert_allclose(cost("mae", actual, predicted[None]), [3])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("actual", "predicted", "undefined"),
    [
        ([0.1, 0.1, 0.1], [1, 2, 4], {"r2"}),
        ([0, 1, 2], [1, 1, 1], {"mape"}),
        ([1, 2, 3], [2, 3, 4], {"rpd"}),
        ([0, 0], [1, 2], {"r2", "mape", "rr"}),
        ([5], [4], {"r2", "rpd"}),
    ],
)
def test_a_zero_denominator_gives_none(actual, predicted, undefined):
    (values,) = all_metrics(np.array(actual, float)[:, None], np.array(predicted, float)[:, None])
    assert {name for name, value in values.items() if value is None} == undefined


def test_a_large_offset_costs_no_precision():
    assert metric("r2", ACTUAL + 1e12, PREDICTED + 1e12) == pytest.approx(0.4, rel=1e-12)
