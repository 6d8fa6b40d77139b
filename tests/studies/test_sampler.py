import pickle

import numpy as np
import optuna
import pytest
from optuna.distributions import FloatDistribution
from optuna.testing import pytest_samplers
from optuna.trial import TrialState

from hybridopt import InputError, MetaheuristicSampler
from hybridopt.registry import installed

SQUARE = {"x": FloatDistribution(0, 10), "y": FloatDistribution(0, 10)}


class TestOptunaSuite(
    pytest_samplers.BasicSamplerTestCase,
    pytest_samplers.RelativeSamplerTestCase,
    pytest_samplers.SingleOnlySamplerTestCase,
):
    @pytest.fixture
    def sampler(self):
        return lambda: MetaheuristicSampler("woa", budget=8, population=4, seed=0)


class Listener:
    """Proposes three points along the diagonal, again and again, and keeps what it hears."""

    def __init__(self):
        self.heard, self.problems = [], []

    def search(self, problem, rng):
        self.problems.append(problem)
        while True:
            self.heard.append((yield np.outer([-1, 0, 1], np.ones(problem.dimension))).tolist())


def listened(direction="minimize", **keywords):
    """A study whose first trial, which shows the sampler the space, is over."""
    listener = Listener()
    study = optuna.create_study(direction=direction, sampler=MetaheuristicSampler(listener, **keywords))
    study.enqueue_trial({"x": 2.5, "y": 7.5})
    study.tell(study.ask(SQUARE), 100.0)
    return study, listener


def mixed(trial):
    return (
        (trial.suggest_float("x", -5, 5) - 2) ** 2
        + abs(np.log10(trial.suggest_float("rate", 1e-4, 1, log=True)) + 1)
        + abs(trial.suggest_int("n", 0, 20, step=2) - 14) / 4
        + (trial.suggest_categorical("kind", ["a", None, "c"]) != "c")
    )


def params_of(study):
    return [trial.params for trial in study.trials]


@pytest.mark.parametrize("name", [plugin.name for plugin in installed().plugins("optimizer")])
def test_every_optimizer_resumes_exactly_with_a_new_sampler(name):
    unbroken = optuna.create_study(sampler=MetaheuristicSampler(name, budget=16, seed=1))
    unbroken.optimize(mixed, n_trials=25)
    storage = optuna.storages.InMemoryStorage()
    for count in 1, 9, 10, 5:
        sampler = MetaheuristicSampler(name, budget=16, seed=1)
        resumed = optuna.create_study(storage=storage, study_name="s", sampler=sampler, load_if_exists=True)
        resumed.optimize(mixed, n_trials=count)
    assert params_of(resumed) == params_of(unbroken)


def test_a_study_in_sqlite_goes_on_with_the_seed_it_began_with(tmp_path):
    unbroken = optuna.create_study(sampler=MetaheuristicSampler("woa", budget=20, seed=1))
    unbroken.optimize(mixed, n_trials=12)
    for seed, count in (1, 8), (None, 4):
        resumed = optuna.create_study(
            storage=f"sqlite:///{tmp_path / 'study.db'}",
            study_name="s",
            sampler=MetaheuristicSampler("woa", budget=20, seed=seed),
            load_if_exists=True,
        )
        resumed.optimize(mixed, n_trials=count)
    assert params_of(resumed) == params_of(unbroken)


def test_a_pickled_study_goes_on_unchanged():
    study = optuna.create_study(sampler=MetaheuristicSampler("dbo", budget=30))
    study.optimize(mixed, n_trials=10)
    copy = pickle.loads(pickle.dumps(study))
    for each in study, copy:
        each.optimize(mixed, n_trials=10)
    assert params_of(copy) == params_of(study)


def test_it_beats_random_sampling():
    def best(sampler):
        study = optuna.create_study(sampler=sampler)
        study.optimize(mixed, n_trials=120)
        return study.best_value

    ours = [best(MetaheuristicSampler("dbo", budget=120, seed=seed)) for seed in range(5)]
    assert np.median(ours) < np.median([best(optuna.samplers.RandomSampler(seed)) for seed in range(5)])


@pytest.mark.parametrize(("direction", "heard"), [("minimize", [1, 6, 11]), ("maximize", [-1, -6, -11])])
def test_costs_reach_the_optimizer_in_the_order_of_its_points(direction, heard):
    study, listener = listened(direction)
    trials = [study.ask(SQUARE) for _ in range(3)]
    for trial in reversed(trials):
        study.tell(trial, trial.params["x"] + 1)
    study.ask(SQUARE)
    assert listener.heard == [heard]
    assert listener.problems[0].starts.tolist() == [[-0.5, 0.5]]


def test_failed_and_pruned_trials_cost_infinity_and_infeasible_ones_nearly():
    study, listener = listened()
    study.tell(study.ask(SQUARE), state=TrialState.FAIL)
    study.tell(study.ask(SQUARE), state=TrialState.PRUNED)
    infeasible = study.ask(SQUARE)
    infeasible.set_constraint("limit", 1.0)
    study.tell(infeasible, 0.0)
    study.ask(SQUARE)
    failed, pruned, broken = listener.heard[0]
    assert failed == pruned == np.inf > broken > 1e99


def test_overflow_is_random_and_a_killed_trial_does_not_block_the_search():
    study, listener = listened()
    assert study.ask(SQUARE).params["x"] == 0  # never told
    for _ in range(22):
        study.tell(trial := study.ask(SQUARE), trial.params["x"])
    drawn = [trial.params["x"] for trial in study.trials[2:]]
    assert drawn[:2] == [5, 10] and len(set(drawn[2:20]) - {0, 5, 10}) == 18 and drawn[20] == 0
    assert listener.heard == [[0, 5, 10]]


def test_a_trial_that_the_user_changed_does_not_stand_for_a_point():
    study, listener = listened()
    study.enqueue_trial({"x": 3.0})
    for _ in range(5):
        study.tell(trial := study.ask(SQUARE), trial.params["x"])
    assert listener.heard == [[0, 5, 10]]


def test_after_the_budget_it_begins_again_from_the_best():
    study, listener = listened(budget=3)
    for _ in range(4):
        study.tell(trial := study.ask(SQUARE), -trial.params["x"])
    assert listener.problems[1].starts.tolist() == [[1, 1]]


def test_the_start_is_not_evaluated_twice():
    study = optuna.create_study(sampler=MetaheuristicSampler("woa", seed=0))
    study.optimize(mixed, n_trials=2)
    assert study.trials[0].params["x"] != pytest.approx(study.trials[1].params["x"])


@pytest.mark.parametrize(
    ("keywords", "message"), [({"budget": 0}, "budget"), ({"populaton": 5}, "Did you mean 'population'")]
)
def test_wrong_settings_are_refused_at_once(keywords, message):
    with pytest.raises(InputError, match=message):
        MetaheuristicSampler("woa", **keywords)
