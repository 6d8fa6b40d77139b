import json

import numpy as np
import pytest

import hybridopt
from hybridopt import InputError
from hybridopt.registry import installed
from hybridopt.studies.compare import plan_comparison
from hybridopt.studies.experiment import Job


@pytest.fixture(scope="module")
def small(curved, quick):
    return hybridopt.compare(curved, "woa, DBO", runs=3, **quick)


def test_every_pair_gets_the_same_budget_splits_and_seeds_and_the_controls_are_added(small):
    assert [(r.opt, r.evaluations) for r in small.results] == [
        ("untuned", 0),
        ("random", 12),
        ("woa", 12),
        ("dbo", 12),
    ]
    seeds = {tuple(record.seed for record in result.records) for result in small.results}
    assert len(seeds) == 1 and len(set(seeds.pop())) == 3
    assert all(r.records[0].actual == small.results[0].records[0].actual for r in small.results)
    assert len(small.contrasts) == 5 and {c.b for c in small.contrasts} == {"untuned-bp", "random-bp"}
    assert small.verdict.startswith("Too few runs to tell")
    json.dumps(small.summary(), allow_nan=False)


def test_a_run_is_what_combine_gives_with_its_seed(small, curved, quick):
    record = small.results[2].records[1]
    unaided = {"ensemble": 1, "warm_start": False, "cut": False}
    run = hybridopt.combine(curved, "woa", "bp", seed=record.seed, **quick, **unaided)
    assert record.score == run.metrics["y"]["test"]["rmse"]
    assert record.metrics["y"]["train"] == pytest.approx(run.metrics["y"]["train"])


def test_the_winner_has_the_lowest_mean_and_a_model_that_says_how_it_was_picked(small, curved):
    assert small.winner == min(small.results, key=lambda result: np.mean(result.scores)).method
    assert np.isfinite(small.model.predict(curved)).all()
    assert "used to pick it" in small.model.about["note"]


def test_a_networks_lead_over_a_weak_one_is_found(curved):
    models = {"good": "bp", "weak": hybridopt.get_model("bp", hidden=(1,), epochs=1)}
    options = {"search": "weights", "budget": 4, "effort": "quick", "jobs": 1, "winner_model": False}
    comparison = hybridopt.compare(curved, "random", models, baseline="weak", **options)
    found = next(c for c in comparison.contrasts if (c.a, c.b) == ("untuned-good", "untuned-weak"))
    assert found.significant and found.high < 0
    assert "untuned-good" in comparison.verdict and "better than untuned-weak" in comparison.verdict


@pytest.mark.parametrize("test_rows", [1, 15])
def test_repeating_two_deterministic_fits_on_one_split_proves_no_tiny_gap(curved, test_rows):
    models = {name: hybridopt.get_model("ridge", penalty=value) for name, value in (("a", 1), ("b", 1.1))}
    options = {"runs": 5, "budget": 1, "effort": "quick", "jobs": 1, "winner_model": False}
    comparison = hybridopt.compare(
        curved[15:], "random", models, test=curved[:test_rows], baseline="b", **options
    )
    found = next(c for c in comparison.contrasts if (c.a, c.b) == ("untuned-a", "untuned-b"))
    assert np.ptp(comparison.results[0].scores) == 0 and found.effect != 0
    assert not found.significant and "share one split" in comparison.verdict


class Failing:
    def search(self, problem, rng):
        yield problem.sample(rng, 2)
        raise RuntimeError("out of ideas")


def test_a_failing_plugin_costs_only_its_own_rows(small, curved, quick):
    comparison = hybridopt.compare(curved, ["woa", Failing(), "dbo"], runs=3, **quick)
    failed = comparison.results.pop(3)
    assert (failed.scores, failed.status, failed.rank) == ([None] * 3, "failed", None)
    assert [(r.scores, r.rank) for r in comparison.results] == [(r.scores, r.rank) for r in small.results]
    assert all(c.p is None for c in comparison.contrasts if c.a == "Failing-bp")
    assert "Failing-bp failed in 3 of 3 runs. The first: RuntimeError: out of ideas" in comparison.notes


def test_a_plugin_that_cannot_load_is_left_out_with_a_note(curved, monkeypatch):
    monkeypatch.setitem(installed().failures, "torn", "ImportError: no such library")
    experiment = plan_comparison(curved, "torn,woa", "bp,torn")
    assert [method.label for method in experiment.methods] == ["untuned-bp", "random-bp", "woa-bp"]
    assert "no such library" in experiment.notes[0]
    with pytest.raises(hybridopt.PluginError, match="no such library"):
        plan_comparison(curved, "torn")


def test_several_tables_are_ranked_and_each_gets_a_model(curved, quick):
    comparison = hybridopt.compare([curved, curved.assign(y=curved["y"] * 100)], "woa", runs=2, **quick)
    assert len(set(comparison.problems)) == 2 and list(comparison.models) == comparison.problems
    assert comparison.winner == next(iter(comparison.ranking.mean_ranks))
    assert {c.finding for c in comparison.contrasts if c.problem is None} == {"too few problems"}


@pytest.mark.parametrize("split", ["random", "ordered"])
def test_tuning_sees_no_row_or_seed_that_is_scored(curved, split):
    experiment = plan_comparison(curved, "woa", tune=3, split=split)
    benchmark, method = experiment.benchmarks[0], experiment.methods[-1]
    scoring, tuning = (
        [Job(0, method, run, for_tuning=kind) for run in range(1, 9)] for kind in (False, True)
    )
    scored = {row for job in scoring for row in benchmark.dataset(job).test.row_numbers}
    datasets = list(map(benchmark.dataset, tuning))
    seen = {row for dataset in datasets for row in (*dataset.train.row_numbers, *dataset.test.row_numbers)}
    assert len(seen) >= 20 and len(scored) >= 12 and not seen & scored
    assert not {job.seed(0) for job in scoring} & {job.seed(0) for job in tuning}
    assert benchmark.fixed_split == (split == "ordered")


def test_recipes_keep_their_settings_and_share_a_budget(curved):
    methods = {
        method.label: method for method in plan_comparison(curved, recipe="dbo-bp,idbo-bp,ga-bp").methods
    }
    assert list(methods) == [
        *("untuned-bp", "random-bp", "dbo-bp", "idbo-bp"),
        *("untuned-bp (ga-bp)", "random-bp (ga-bp)", "ga-bp (ga-bp)"),
    ]
    assert {method.budget for method in methods.values() if method.optimizer} == {1530}
    assert methods["ga-bp (ga-bp)"].optimizer.crossover == 0.2
    assert methods["untuned-bp (ga-bp)"].plan.models[0].hidden == (9,)


def test_settings_go_to_those_that_have_them(curved):
    settings = {"woa.population": 5, "opt.population": 8, "opt.greedy": True, "wnn.hidden": "3"}
    methods = {
        method.label: method
        for method in plan_comparison(curved, "woa,dbo", "bp,wnn", settings=settings).methods
    }
    assert (methods["woa-bp"].optimizer.population, methods["woa-bp"].optimizer.greedy) == (5, True)
    assert methods["dbo-wnn"].optimizer.population == 8
    assert [methods[f"untuned-{model}"].plan.models[0].hidden for model in ("bp", "wnn")] == [(10,), (3,)]


@pytest.mark.parametrize(
    ("baseline", "added"),
    [
        ("pso", {("woa-bp", "pso-bp"), ("woa-wnn", "pso-wnn")}),
        ("wnn", {(f"{opt}-bp", f"{opt}-wnn") for opt in ("untuned", "random", "woa")}),
        ("woa-bp", {(f"{opt}-wnn", "woa-bp") for opt in ("untuned", "random", "woa")}),
    ],
)
def test_a_baseline_is_an_optimizer_a_model_or_a_pair(curved, baseline, added):
    usual = plan_comparison(curved, "woa,pso", "bp,wnn").pairs
    assert set(plan_comparison(curved, "woa", "bp,wnn", baseline=baseline).pairs) - set(usual) == added


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"test_size": 0}, "scored on test rows"),
        ({"time_limit": 5}, "same budget"),
        ({"optimizer": "woa,nbro"}, "Did you mean 'nrbo'"),
        ({"recipe": "dbo_bp"}, "Did you mean 'dbo-bp'"),
        ({"model": "ridge", "search": "weights"}, "no weights"),
        ({"run": 3}, "Did you mean 'runs'"),
    ],
)
def test_wrong_input_is_named(curved, keywords, message):
    with pytest.raises(InputError, match=message):
        hybridopt.compare(curved, **keywords)


def test_wrong_tables_are_refused(curved):
    with pytest.raises(InputError, match="same data"):
        hybridopt.compare([curved, curved.copy()])
    with pytest.raises(InputError, match="too few rows"):
        hybridopt.compare(curved[:12], tune=2)
