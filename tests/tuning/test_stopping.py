"""Budgets, failures, early stops and resuming."""

import sqlite3
from contextlib import closing
from threading import Event

import numpy as np
import pytest

from hybridopt import HybridoptError, InputError, Model, Real, SearchError
from hybridopt.predictors.linear import LinearPredictor
from hybridopt.search.journal import open_journal
from hybridopt.tuning.combine import run_plan
from hybridopt.tuning.dataset import prepare
from hybridopt.tuning.plan import make_plan


class Brittle(Model):
    """Least squares that is better the larger `knob` is, until it breaks above `limit`."""

    knob: float = 0.1
    limit: float = 0.6
    fault: str = "raise"

    def space(self, shape):
        return {"knob": Real(0, 1)}

    def fit(self, X, y, rng):
        if self.knob > self.limit and self.fault == "raise":
            raise RuntimeError("snapped")
        slopes = np.linalg.lstsq(X, y)[0] * (self.knob if self.knob <= self.limit else np.nan)
        return LinearPredictor(slopes, np.zeros(y.shape[1]))

    def restore(self, arrays, version):
        return LinearPredictor(**arrays)


def journalled(data, journal, stop_at=None, **options):
    def interrupt(progress):
        if stop_at and progress.done >= stop_at:
            raise KeyboardInterrupt

    small = {"budget": 20, "effort": "quick", "jobs": 1, "settings": {"model.epochs": 10}}
    plan = make_plan(**{"optimizer": "woa", "model": "bp"} | small | options)
    return run_plan(prepare(data, plan.options), plan, progress=interrupt, journal=journal)


def test_the_budget_is_exact_even_mid_population(table, tune):
    seen = []
    run = tune(table, model=Brittle(limit=1), budget=100, population=30, progress=seen.append)
    assert run.history["evaluation"].tolist() == list(range(1, 101))
    assert [p.done for p in seen] == sorted(p.done for p in seen) and seen[-1].done == seen[-1].total == 100


@pytest.mark.parametrize(("fault", "cause"), [("raise", "snapped"), ("nan", "NaN")])
def test_failures_are_counted_reported_and_never_chosen(table, tune, fault, cause):
    run = tune(table, model=Brittle(fault=fault), budget=30)
    assert run.evaluations == 30 and 0 < run.failures < 30
    assert all(one["settings"]["knob"] <= 0.6 for one in run.chosen)
    assert any(f"{run.failures} of 30 evaluations failed" in note and cause in note for note in run.notes)


def test_a_search_that_only_fails_ends_early_with_the_cause(table, tune):
    seen = []
    with pytest.raises(SearchError, match="all failed: RuntimeError: snapped"):
        tune(table, model=Brittle(limit=-1), budget=5000, progress=seen.append)
    assert seen[-1].done < 100


def test_a_stop_keeps_the_best_so_far_and_can_be_repeated(table, tune, weights_of):
    stop = Event()
    stopped = tune(table, budget=500, stop=stop, progress=lambda p: p.done >= 9 and stop.set())
    assert (stopped.evaluations, stopped.stop_reason) == (9, "stopped")
    assert "stop_after=9" in " ".join(stopped.notes)
    assert weights_of(tune(table, budget=500, stop_after=9, jobs=2)) == weights_of(stopped)


@pytest.mark.parametrize("search", ["hyper", "weights", "both"])
def test_even_the_shortest_time_limit_gives_a_model(table, tune, search):
    run = tune(table, budget=5000, time_limit=1e-9, search=search)
    assert run.stop_reason == "time limit" and 0 < run.evaluations < 5000
    assert np.isfinite(run.model.predict(table)).all()


@pytest.mark.parametrize(
    ("optimizer", "search", "stop_at"), [("woa", "hyper", 15), ("nrbo", "hyper", 20), ("dbo", "both", 12)]
)
def test_a_resumed_run_equals_an_unbroken_one(table, tmp_path, weights_of, optimizer, search, stop_at):
    journal, options = tmp_path / "journal", {"optimizer": optimizer, "search": search}
    unbroken = journalled(table, None, **options)
    for interrupted_at in 3, stop_at:
        with pytest.raises(KeyboardInterrupt):
            journalled(table, journal, interrupted_at, **options)
    resumed = journalled(table, journal, jobs=2, **options)
    assert weights_of(resumed) == weights_of(unbroken)
    assert resumed.history.equals(unbroken.history) and resumed.metrics == unbroken.metrics


def test_a_resume_repeats_no_evaluation(table, tmp_path, monkeypatch):
    knobs, fit = set(), Brittle.fit
    monkeypatch.setattr(Brittle, "fit", lambda self, *data: knobs.add(self.knob) or fit(self, *data))
    options = {"optimizer": "random", "model": Brittle(), "settings": {}, "ensemble": 1}
    with pytest.raises(KeyboardInterrupt):
        journalled(table, tmp_path / "journal", 12, **options)
    before = set(knobs)
    knobs.clear()
    run = journalled(table, tmp_path / "journal", **options)
    assert len(before) == 12 and before & knobs <= {run.chosen[0]["settings"]["knob"]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"budget": 30}, "budget 20, now 30"),
        ({"optimizer": "dbo"}, "optimizer woa, now dbo"),
        ({"settings": {"model.epochs": 11}}, "model.epochs 10, now 11"),
        ({}, "the data has changed"),
    ],
)
def test_a_change_is_refused_by_name_and_costs_nothing(table, tmp_path, change, message):
    journal = tmp_path / "journal"
    with pytest.raises(KeyboardInterrupt):
        journalled(table, journal, 2)
    before = journal.read_bytes()
    with pytest.raises(InputError, match=message):
        journalled(table if change else table.round(3), journal, **change)
    assert journal.read_bytes() == before


def test_a_replay_that_diverges_is_refused(tmp_path):
    with open_journal(tmp_path / "journal", {}) as journal:
        journal.append(np.eye(2), [[1.0, "ok"], [np.inf, "failed"]])
    with open_journal(tmp_path / "journal", {}) as journal:
        with pytest.raises(InputError, match="proposes other points"):
            journal.replay(np.ones((1, 2)))
        assert journal.replay(np.eye(3)[:, :2]) == [[1.0, "ok"], [np.inf, "failed"]]


def test_a_journal_without_work_takes_new_settings(tmp_path):
    for seed in 0, 1:
        with open_journal(tmp_path / "journal", {"seed": seed}) as journal:
            assert journal.replay(np.eye(2)) == []


def test_a_damaged_journal_is_told_from_one_that_cannot_be_written(tmp_path):
    (tmp_path / "journal").write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match="damaged"), open_journal(tmp_path / "journal", {}):
        pass
    with pytest.raises(HybridoptError, match="Cannot record"), open_journal(tmp_path / "no" / "folder", {}):
        pass


def test_a_full_disk_keeps_what_the_journal_had(tmp_path):
    with open_journal(tmp_path / "journal", {}) as journal:
        journal.append(np.eye(2), [[1.0], [2.0]])
        journal._connection.execute("PRAGMA max_page_count = 1")  # no more than it has now
        with pytest.raises(HybridoptError, match="disk is full"):
            journal.append(np.zeros((5000, 2)), [[3.0]] * 5000)
    with closing(sqlite3.connect(tmp_path / "journal")) as stored:
        assert stored.execute("SELECT count(*) FROM evaluations").fetchone() == (2,)
