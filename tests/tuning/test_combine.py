import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

import hybridopt
from hybridopt import InputError
from hybridopt.defaults import RECIPES
from hybridopt.registry import installed
from hybridopt.tuning.plan import make_plan

PUBLISHED = ["nrbo", "woa", "dbo", "idbo", "ga", "ga-sa"]
NETWORKS = ["dbn", "bp", "wnn"]


def others(kind, known):
    return [plugin.name for plugin in installed().plugins(kind) if plugin.name not in known]


def assert_complete(run, budget):
    assert (run.evaluations, run.failures, run.stop_reason) == (budget, 0, "budget")
    assert np.isfinite(run.predictions[["y_pred", "y_low", "y_high"]]).all(axis=None)
    json.dumps(run.summary(), allow_nan=False)


@pytest.mark.parametrize("search", ["hyper", "weights", "both"])
@pytest.mark.parametrize("model", NETWORKS)
@pytest.mark.parametrize("optimizer", PUBLISHED)
def test_every_optimizer_works_with_every_network_and_search(make_table, tune, optimizer, model, search):
    run = tune(make_table(30), optimizer, model, search=search, budget=7, settings={"model.epochs": 3})
    assert_complete(run, 7)
    assert bool(run.start_comparison) == (search != "hyper")


@pytest.mark.parametrize("search", ["hyper", "weights"])
@pytest.mark.parametrize("optimizer", others("optimizer", PUBLISHED))
def test_the_other_optimizers_work_too(make_table, tune, optimizer, search):
    assert_complete(
        tune(make_table(30), optimizer, search=search, budget=13, settings={"model.epochs": 3}), 13
    )


@pytest.mark.parametrize("fitness", others("fitness", ()))
@pytest.mark.parametrize("search", ["hyper", "weights"])
def test_every_fitness_works(make_table, tune, fitness, search):
    assert_complete(tune(make_table(30), fitness=fitness, search=search, budget=3), 3)


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_recipe_gives_one_network_and_options_override_it(make_table, recipe):
    run = hybridopt.combine(make_table(30), recipe=recipe, budget=5, settings={"model.epochs": 5}, jobs=1)
    assert_complete(run, 5)
    assert run.label == f"{RECIPES[recipe].optimizer[0]}-{RECIPES[recipe].model[0]}"
    assert len(run.model.members) == 1 and run.settings["model.epochs"] == 5


def test_auto_shares_the_budget_among_models_but_not_svr(make_table, tune):
    run = tune(make_table(30), model="auto", budget=9)
    assert run.evaluations == 9 and run.history["stage"].nunique() > 1
    assert "svr" not in set(run.history["stage"])


@pytest.mark.parametrize(("model", "search"), [("dbn", "hyper"), ("wnn", "both"), ("bp", "weights")])
def test_the_result_does_not_depend_on_the_workers(table, tune, weights_of, model, search):
    one, two = (tune(table, "dbo", model, search=search, budget=16, jobs=jobs) for jobs in (1, 2))
    assert weights_of(one) == weights_of(two)
    assert one.history.equals(two.history) and one.predictions.equals(two.predictions)


def test_the_seed_changes_the_result(table, tune, weights_of):
    assert weights_of(tune(table, test_size=0)) != weights_of(tune(table, test_size=0, seed=1))


@pytest.mark.parametrize("search", ["hyper", "both"])
def test_the_values_in_a_test_file_change_no_weight(table, make_table, tune, weights_of, search):
    test = make_table(20, seed=1)
    first, second = (tune(table, test=rows, search=search) for rows in (test, test * 1000 + 7))
    assert weights_of(first) == weights_of(second)
    assert first.metrics["y"]["test"] != second.metrics["y"]["test"]


def test_the_values_in_held_out_rows_change_no_weight(table, tune, weights_of):
    first = tune(table)
    table[table["y"].isin(first.predictions.query("part == 'test'")["y_actual"])] *= -50
    assert weights_of(tune(table)) == weights_of(first)


def test_the_scores_are_those_of_the_model_and_of_a_real_linear_fit(table, make_table, tune):
    test, inputs = make_table(40, seed=1), ["a", "b", "c"]
    run = tune(table, test=test)
    line = LinearRegression().fit(table[inputs], table["y"])
    for metrics, model in (run.metrics, run.model), (run.baselines["linear fit"], line):
        for name, peer in {
            "rmse": root_mean_squared_error,
            "mae": mean_absolute_error,
            "r2": r2_score,
        }.items():
            assert metrics["y"]["test"][name] == pytest.approx(peer(test["y"], model.predict(test[inputs])))
    assert "untuned bp" in run.baselines


@pytest.mark.parametrize("model", NETWORKS)
def test_it_learns_a_curved_function_at_any_scale(make_table, tune, model):
    run = tune(make_table(150) * [1e-6, 1, 1e6, 1e9], model=model, budget=4, settings={})
    assert run.metrics["y"]["test"]["r2"] > 0.8 > run.baselines["linear fit"]["y"]["test"]["r2"]


def test_several_targets_of_different_scales_are_all_learnt(make_table, tune):
    table = make_table(150).eval("z = 1e6 * (a - b)")
    run = tune(table, target=["y", "z"], budget=4, settings={})
    assert run.model.predict(table).shape == (150, 2)
    assert min(run.metrics[target]["test"]["r2"] for target in "yz") > 0.8
    assert run.history["cost"].min() < 1  # in units of each target's spread


@pytest.mark.parametrize("model", [*NETWORKS, "auto"])
def test_twelve_rows_work_with_a_warning(make_table, tune, model):
    run = tune(make_table(12), model=model)
    assert run.summary()["rows"] == {"train": 9, "test": 3}
    assert np.isfinite(run.predictions["y_pred"]).all()
    assert any("only 3 test rows" in note for note in run.notes)


def test_an_ensemble_of_one_is_a_single_model(table, tune):
    single, blended = tune(table, ensemble=1), tune(table, ensemble=3)
    assert len(single.model.members) == 1 and "single" in single.makeup
    assert 1 <= len(blended.chosen) <= 3 and "ensemble" in blended.makeup
    assert sum(member.weight for member in blended.model.members) == pytest.approx(1)


def test_a_stated_setting_is_not_searched(table, tune):
    run = tune(table, settings={"model.hidden": "5", "model.epochs": 7})
    assert {(member.model.hidden, member.model.epochs) for member in run.model.members} == {((5,), 7)}


def test_zeros_leave_mape_blank_with_the_reason(table, tune):
    run = tune(table.assign(y=(table["y"] - 10).clip(0)), test_size=0)
    assert run.metrics["y"]["train"]["mape"] is None and "test" not in run.metrics["y"]
    assert "MAPE divides" in " ".join(run.notes) and "no test score" in " ".join(run.notes)


def test_a_model_that_learnt_nothing_is_called_out(table, tune):
    table["y"] += 5 * table["a"]
    flat = {"model.trainer": "adam", "model.weight_decay": 100, "model.learning_rate": 0.009}
    notes = " ".join(tune(table, settings=flat | {"model.epochs": 30}).notes)
    assert "no better than" in notes and "no link" not in notes  # the linear fit finds one


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"optimizer": "wao"}, "Did you mean 'woa'"),
        ({"buget": 5}, "Did you mean 'budget'"),
        ({"recipe": "woa-bp"}, "Unknown recipe"),
        ({"settings": {"epochs": 5}}, "must start with"),
        ({"settings": {"model.epoch": 5}}, "Did you mean 'epochs'"),
        ({"settings": {"model.hidden": "9000,9000"}}, "the limit is"),
        ({"model": "ridge", "search": "weights"}, "no weights to search"),
    ],
)
def test_wrong_options_are_refused_by_name(table, tune, options, message):
    with pytest.raises(InputError, match=message):
        tune(table, **options)


def test_a_plain_fit_takes_raw_numbers(table):
    X, y = table[["a", "b", "c"]].to_numpy(), table[["y"]].to_numpy()
    net = hybridopt.get_model("bp", hidden=(8,), trainer="adam", epochs=20)
    predicted = net.fit(X, y, np.random.default_rng(0)).predict(X)
    assert_array_equal(net.fit(pd.DataFrame(X), y[:, 0], 0).predict(X), predicted)
    assert_allclose(net.fit(X * 1024, y * 1024, 0).predict(X * 1024), predicted * 1024)


def test_a_recipe_may_be_typed_in_capitals():
    assert make_plan(recipe="DBO-BP").describe() == make_plan(recipe="dbo-bp").describe()
