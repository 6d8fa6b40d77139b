import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest

from hybridopt import Choice, InputError, Integer, PluginError, Real, SearchError, minimize
from hybridopt.search import driver

BOX = [(-5, 5)] * 2


def bowl(x):
    return ((x - 1) ** 2).sum(axis=-1)


class Recording:
    def __init__(self, function):
        self.function, self.seen = function, []

    def __call__(self, x):
        self.seen.append(x)
        return self.function(x)


class Proposes:
    """An optimizer that proposes the given batches, and notes what it is told."""

    def __init__(self, *batches):
        self.batches, self.budgets, self.costs = batches, [], []

    def search(self, problem, rng):
        self.budgets.append(problem.budget)
        for batch in self.batches:
            self.costs += list((yield np.array(batch)))


def test_the_last_batch_is_cut_to_the_budget():
    objective = Recording(bowl)
    result = minimize(objective, BOX, "woa", budget=100, population=30, vectorized=True)
    assert [len(batch) for batch in objective.seen] == [30, 30, 30, 10]
    assert (result.nfev, result.stop_reason, result.failures) == (100, "budget", 0)


def test_the_result_is_the_best_point_seen():
    objective = Recording(bowl)
    result = minimize(objective, BOX, budget=80)
    values = bowl(np.array(objective.seen))
    assert result.history.tolist() == list(itertools.accumulate(values, min))
    assert result.fun == values.min() == bowl(result.x)


def test_a_batch_objective_gives_the_same_run():
    one_by_one, batched = (minimize(bowl, BOX, budget=80, vectorized=flag) for flag in (False, True))
    assert one_by_one.history.tolist() == batched.history.tolist()


def test_wild_proposals_are_brought_into_the_box():
    objective = Recording(bowl)
    minimize(objective, BOX, Proposes([[99, -np.inf], [np.nan, np.inf]]), budget=2)
    assert np.array(objective.seen).tolist() == [[5, -5], [-5, 5]]


@pytest.mark.parametrize("vectorized", [False, True])
def test_an_objective_that_changes_its_argument_does_no_harm(vectorized):
    def spoiling(x):
        value = bowl(x)
        x[:] = 99
        return value

    spoilt, clean = (minimize(f, BOX, budget=60, vectorized=vectorized) for f in (spoiling, bowl))
    assert spoilt.x.tolist() == clean.x.tolist()


def test_integers_and_choices_arrive_decoded():
    bounds = {"units": Integer(2, 5), "kind": Choice(["a", None, (1, 2)]), "rate": Real(1e-4, 1, log=True)}
    objective = Recording(
        lambda v: abs(v["units"] - 4) + (v["kind"] != (1, 2)) + abs(math.log10(v["rate"]) + 2)
    )
    result = minimize(objective, bounds, budget=400)
    assert {(type(v["units"]), v["units"]) for v in objective.seen} == {(int, n) for n in (2, 3, 4, 5)}
    assert {v["kind"] for v in objective.seen} == {"a", None, (1, 2)}
    assert result.x == {"units": 4, "kind": (1, 2), "rate": pytest.approx(0.01, rel=0.2)}


def test_a_list_of_mixed_variables_keeps_each_type():
    result = minimize(
        lambda x: "abc".index(x[1]) + x[2], [Integer(0, 3), Choice(["a", "b"]), (0, 1)], budget=50
    )
    assert [type(value) for value in result.x] == [int, str, float]


def test_a_named_batch_is_a_dict_of_columns():
    result = minimize(
        lambda v: (v["n"] - 3) ** 2 + v["x"], {"n": Integer(0, 9), "x": (2, 2)}, budget=90, vectorized=True
    )
    assert (result.x, result.fun) == ({"n": 3, "x": 2}, 2)


@pytest.mark.parametrize("vectorized", [False, True])
def test_maximizing_mirrors_minimizing(vectorized):
    highest = minimize(lambda x: -bowl(x), BOX, budget=90, maximize=True, vectorized=vectorized)
    lowest = minimize(bowl, BOX, budget=90)
    assert (highest.fun, highest.x.tolist()) == (-lowest.fun, lowest.x.tolist())
    assert highest.history.tolist() == (-lowest.history).tolist()


@pytest.mark.parametrize(("vectorized", "evaluations"), [(False, 3), (True, 30)])
def test_a_time_limit_stops_after_the_call_that_passes_it(monkeypatch, vectorized, evaluations):
    objective, now = Recording(bowl), driver.time.monotonic
    monkeypatch.setattr(driver, "time", SimpleNamespace(monotonic=lambda: now() + 100 * len(objective.seen)))
    result = minimize(objective, BOX, "woa", population=10, time_limit=250, vectorized=vectorized)
    assert (result.nfev, len(result.history), result.stop_reason) == (evaluations, evaluations, "time limit")


def test_equal_bounds_fix_a_variable():
    objective = Recording(bowl)
    minimize(objective, [(-5, 5), (0.3, 0.3)], budget=40)
    assert {x[1] for x in objective.seen} == {0.3}


def test_with_everything_fixed_one_evaluation_is_enough():
    result = minimize(bowl, [(3, 3), (1, 1)])
    assert (result.fun, result.nfev, result.stop_reason) == (4, 1, "nothing to search")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"bounds": {"speed": (2, 1)}}, "bounds of speed are reversed"),
        ({"bounds": [(0, 1), (2, 1)]}, r"bounds of x\[1\] are reversed"),
        ({"bounds": []}, "bounds is empty"),
        ({"populaton": 9}, "'populaton'.*Did you mean 'population'.*Valid: population"),
        ({"optimizer": "wao"}, "Unknown optimizer 'wao'.*Valid: .*woa"),
        ({"optimizer": "dbo", "population": 3}, "population cannot be 3"),
        ({"budget": 0}, "`budget=` cannot be 0"),
        ({"budget": 10**9}, "`budget=` cannot be"),
        ({"time_limit": -1}, "`time_limit=` cannot be -1"),
        ({"starts": [1, 2]}, "list of points"),
        ({"starts": [(1, np.nan)]}, "list of points"),
        ({"starts": [(1, 2, 3)]}, "needs 2 values, not 3"),
        ({"bounds": {"speed": (0, 1)}, "starts": [{"sped": 1}]}, "Unknown variable 'sped'"),
        ({"fun": np.sum, "vectorized": True}, "one value per point"),
    ],
)
def test_bad_arguments_are_refused_by_name(arguments, message):
    with pytest.raises(InputError, match=message):
        minimize(**{"fun": bowl, "bounds": BOX} | arguments)


@pytest.mark.parametrize("maximize", [False, True])
@pytest.mark.parametrize(
    ("failing", "cause"),
    [
        (lambda: np.nan, "NaN or infinite"),
        (lambda: np.inf, "NaN or infinite"),
        (lambda: -np.inf, "NaN or infinite"),
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: None, "TypeError"),
    ],
)
def test_a_failure_is_counted_reported_and_never_best(failing, cause, maximize):
    optimizer = Proposes([[-1, 0], [1, 3]], [[-2, 0], [1, 3]])
    result = minimize(
        lambda x: failing() if x[0] < 0 else bowl(x), BOX, optimizer, budget=4, maximize=maximize
    )
    assert (result.x.tolist(), result.fun, result.failures) == ([1, 3], 4, 2)
    assert "2 failed" in result.message and cause in result.message
    assert optimizer.costs[0] == np.inf


@pytest.mark.parametrize("vectorized", [False, True])
def test_it_stops_and_shows_the_cause_if_the_first_evaluations_all_fail(vectorized):
    objective = Recording(lambda x: {}["speed"])
    with pytest.raises(SearchError, match="first 30 evaluations all failed: KeyError: 'speed'") as caught:
        minimize(objective, BOX, "nrbo", budget=10_000, vectorized=vectorized)
    assert len(objective.seen) <= 30
    assert isinstance(caught.value.__cause__, KeyError)


def test_an_interrupt_is_not_taken_for_a_failure():
    def interrupted(x):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        minimize(interrupted, BOX)


def test_an_optimizer_that_ends_early_restarts_on_what_is_left():
    optimizer = Proposes(np.zeros((4, 2)))
    assert minimize(bowl, BOX, optimizer, budget=10).nfev == 10
    assert optimizer.budgets == [10, 6, 2]


@pytest.mark.parametrize(
    ("optimizer", "message"),
    [
        (Proposes([0, 0]), r"shape \(2,\)"),
        (Proposes([[0, 0, 0]]), r"shape \(1, 3\)"),
        (Proposes(np.empty((0, 2))), "1 or more"),
        (Proposes(), "without proposing"),
        (SimpleNamespace(search=lambda problem, rng: problem.sample(rng, 3)), "must be a generator"),
    ],
)
def test_a_broken_optimizer_is_named(optimizer, message):
    with pytest.raises(PluginError, match=message):
        minimize(bowl, BOX, optimizer)
