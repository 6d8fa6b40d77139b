import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, NonlinearConstraint

from hybridopt import Choice, InputError, Integer, SearchError, minimize
from hybridopt.search.constraints import feasible_first

BOX = [(-5, 5)] * 2
FINITE = st.floats(allow_nan=False, allow_infinity=False)


def bowl(x):
    return ((x - 1) ** 2).sum(axis=-1)


@settings(derandomize=True, deadline=None)
@given(FINITE, FINITE, FINITE, st.floats(min_value=0, exclude_min=True, allow_infinity=False))
def test_costs_keep_their_order_and_feasible_points_come_first(a, b, other, violation):
    costs = feasible_first(np.array([min(a, b), max(a, b), other]), np.array([0, 0, violation]))
    assert costs[0] <= costs[1] < costs[2] < np.inf


def test_the_smallest_differences_survive():
    values = np.array([1e-300, 2e-300, 1.0, np.nextafter(1, 2), 1e80])
    assert feasible_first(values, np.zeros(5)).tolist() == values.tolist()
    assert (np.diff(feasible_first(np.zeros(4), np.array([1e-30, 2e-30, 1, 1 + 1e-12]))) > 0).all()


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_the_constrained_optimum_is_found_at_any_scale(scale):
    result = minimize(
        lambda x: scale * bowl(x), BOX, "lshade", constraints=lambda x: x.sum() - 1, budget=1500
    )
    assert result.feasible and result.x.sum() <= 1
    assert result.fun == result.history[-1] == scale * bowl(result.x)
    assert result.fun / scale == pytest.approx(0.5, rel=1e-2)


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize(
    "form",
    [
        lambda x: [x[..., 0] - 0.5, x[..., 1]],
        {"type": "ineq", "fun": lambda x, top: top - x, "args": (np.array([0.5, 0]),)},
        NonlinearConstraint(lambda x: x, -np.inf, [0.5, 0]),
        LinearConstraint(-np.eye(2), [-0.5, 0], np.inf),
    ],
)
def test_every_form_means_the_same(form, vectorized):
    result = minimize(bowl, BOX, constraints=[form], budget=800, vectorized=vectorized)
    assert result.x == pytest.approx([0.5, 0], abs=0.02)


@pytest.mark.parametrize("optimizer", ["random", "woa", "ga", "hybrid"])
def test_the_objective_sees_only_mixtures_that_add_up(optimizer):
    seen = []
    mixture = {"type": "eq", "fun": lambda x: x.sum(axis=1) - 100}
    bounds = [(0, 90), (5, 20), (0, 1), (10, 70)]
    minimize(
        lambda x: seen.append(x) or bowl(x),
        bounds,
        optimizer,
        constraints=mixture,
        budget=200,
        vectorized=True,
    )
    points = np.concatenate(seen)
    assert abs(points.sum(axis=1) - 100).max() < 1e-9
    assert (points >= np.array(bounds)[:, 0]).all() and (points <= np.array(bounds)[:, 1]).all()


def test_whole_numbers_add_up_exactly():
    seen = []
    bounds = {"a": Integer(0, 900), "b": Integer(0, 500), "c": Integer(3, 700), "kind": Choice(["x", "y"])}
    total = {"type": "eq", "fun": lambda v: v["a"] + v["b"] + v["c"] - 1000}
    minimize(lambda v: seen.append(v) or v["a"], bounds, "random", constraints=total, budget=60)
    assert {v["a"] + v["b"] + v["c"] for v in seen} == {1000}


def test_a_curved_equality_with_an_inequality():
    circle = NonlinearConstraint(lambda x: 1e-12 * (x**2).sum(axis=1), 4e-12, 4e-12)
    rules = [circle, lambda x: x[:, 0] - 1]
    result = minimize(
        lambda x: x.sum(axis=1), BOX, constraints=rules, maximize=True, budget=600, vectorized=True
    )
    assert np.hypot(*result.x) == pytest.approx(2, abs=1e-8)
    assert result.fun == pytest.approx(1 + 3**0.5, abs=1e-3)


@pytest.mark.parametrize("rule", [lambda x: 11 - x.sum(), {"type": "eq", "fun": lambda x: x.sum() - 11}])
def test_an_infeasible_result_is_labelled(rule):
    result = minimize(bowl, BOX, constraints=rule, budget=300)
    assert not result.feasible and "INFEASIBLE" in result.message
    assert result.x == pytest.approx([5, 5], abs=0.01) and result.fun == bowl(result.x)
    assert np.isinf(result.history).all()


def test_an_objective_may_fail_where_the_constraints_are_broken():
    result = minimize(
        lambda x: 1 / int(x[0] > 4), BOX, "random", constraints=lambda x: 4.001 - x[0], budget=200
    )
    assert (result.feasible, result.failures, result.fun) == (True, 0, 1)


def test_a_constraint_that_fails_is_never_taken_as_met():
    result = minimize(bowl, BOX, constraints=lambda x: np.nan if x[0] > 0 else -1, budget=200)
    assert result.x[0] <= 0 < result.failures
    with pytest.raises(SearchError, match="IndexError"):
        minimize(bowl, BOX, constraints={"type": "eq", "fun": lambda x: x[9]}, budget=100)


@pytest.mark.parametrize(
    ("rule", "vectorized", "message"),
    [
        ("x <= 1", False, "is not a constraint"),
        (lambda x: x[0] <= 1, False, "True or False"),
        (np.sum, True, "per point"),
    ],
)
def test_wrong_constraints_are_refused(rule, vectorized, message):
    with pytest.raises(InputError, match=message):
        minimize(bowl, BOX, constraints=[rule], vectorized=vectorized)
