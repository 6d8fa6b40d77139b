"""Nothing is lost, and nothing is done twice."""

import runpy
import subprocess
import sys
import time

import optuna
import psutil
import pytest

import hybridopt
from hybridopt import InputError
from hybridopt.files import locked_folder

PATIENCE = 600
SMALL = {"functions": "sphere", "shift": False, "dim": 2, "budget": 60, "jobs": 1}

# As users write it: without a main guard, and with a class of its own. Its third run hangs on request.
SCRIPT = """
import os, sys, time, hybridopt

class Watched:
    def search(self, problem, rng):
        with open("searches.txt", "a+") as log:
            log.seek(0)
            count = len(log.read())
            log.write("x")
        if count >= 2 and os.path.exists("hang"):
            open(f"hanging-{{os.getpid()}}", "w").close()
            time.sleep({patience})
        while True:
            yield problem.sample(rng, 5)

def run(**changes):
    return hybridopt.compare("data.csv", ["woa", Watched()], runs=5, winner_model=False, **{quick} | changes)

if len(sys.argv) == 2 and sys.argv[1] == "go":
    run(out="study", jobs=2)
"""


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def stored_trials(path, name="comparison"):
    return optuna.load_study(study_name=name, storage=f"sqlite:///{path}").trials


def test_a_killed_comparison_leaves_no_orphans_and_goes_on(curved, quick, findings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    curved.to_csv("data.csv", index=False)
    (tmp_path / "script.py").write_text(SCRIPT.format(quick=quick, patience=PATIENCE), encoding="utf-8")
    (tmp_path / "hang").touch()
    process = psutil.Popen([sys.executable, "script.py", "go"], stderr=subprocess.DEVNULL)
    try:
        wait_for(lambda: process.poll() is not None or len(list(tmp_path.glob("hanging-*"))) == 2)
        workers = process.children(recursive=True)
    finally:
        process.kill()
        process.wait()
    assert len(workers) >= 2
    wait_for(lambda: all(map(has_ended, workers)))
    kept = len(stored_trials("study/study.db"))
    assert 8 <= kept < 20

    (tmp_path / "hang").unlink()
    run = runpy.run_path("script.py")["run"]
    resumed = run(out="study")
    assert resumed.fresh_runs == 20 - kept and len(stored_trials("study/study.db")) == 20
    assert len((tmp_path / "searches.txt").read_text()) == 5 + 2  # only the two that hung are done again
    assert findings(resumed.summary()) == findings(run().summary())


def test_an_interrupted_tuning_and_race_go_on(findings, tmp_path):
    options = {**SMALL, "tune": 5, "race": True, "runs": 6}
    whole = hybridopt.bench("dbo,ga", **options)

    def interrupt(step):
        if step.done == 22:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        hybridopt.bench("dbo,ga", out=tmp_path, progress=interrupt, **options)
    resumed = hybridopt.bench("dbo,ga", out=tmp_path, **options)
    assert resumed.fresh_runs == whole.fresh_runs - 22
    assert findings(resumed.summary()) == findings(whole.summary())
    assert "ga.crossover" in stored_trials(tmp_path / "study.db", "comparison tuning")[-1].params


def test_more_runs_and_optimizers_cost_only_what_is_new(curved, quick, findings, tmp_path):
    out = tmp_path / "100% 结果 #1"
    assert hybridopt.compare(curved, "woa", runs=2, out=out, **quick).fresh_runs == 6
    assert hybridopt.compare(curved, "woa", runs=3, out=out, **quick).fresh_runs == 3
    extended = hybridopt.compare(curved, "dbo,woa", runs=3, out=out, **quick)
    fresh = hybridopt.compare(curved, "dbo,woa", runs=3, **quick)
    assert extended.fresh_runs == 3
    assert findings(extended.summary()) == findings(fresh.summary())
    assert (hybridopt.load(out / "winner.hybridopt").predict(curved) == fresh.model.predict(curved)).all()


def test_changes_are_refused_by_name(curved, quick, tmp_path):
    options = {**quick, "runs": 1, "out": tmp_path, "winner_model": False}
    hybridopt.compare(curved, "woa", **options)
    changes = {
        "seed 0, now 1": {"seed": 1},
        "budget 12, now 13": {"budget": 13},
        r"opt\.greedy (?i:false, now true)": {"settings": quick["settings"] | {"opt.greedy": True}},
        r"model\.epochs 10, now 11": {"settings": quick["settings"] | {"model.epochs": 11}},
    }
    for message, change in changes.items():
        with pytest.raises(InputError, match=message):
            hybridopt.compare(curved, "woa", **options | change)
    with pytest.raises(InputError, match="the data has changed"):
        hybridopt.compare(curved.assign(y=curved["y"].mask(curved.index == 7, 0.0)), "woa", **options)
    assert hybridopt.compare(curved, "woa", **options).fresh_runs == 0


def test_a_folder_in_use_or_with_others_results_is_left_alone(tmp_path):
    with locked_folder(tmp_path), pytest.raises(InputError, match="Another hybridopt process"):
        hybridopt.bench("woa", out=tmp_path, **SMALL)
    (tmp_path / "comparison.xlsx").write_text("mine")
    with pytest.raises(InputError, match="would be lost"):
        hybridopt.bench("woa", out=tmp_path, **SMALL)
    (tmp_path / "damaged").mkdir()
    (tmp_path / "damaged" / "study.db").write_text("not a database" * 100)
    with pytest.raises(InputError, match="not a study of hybridopt, or it is damaged"):
        hybridopt.bench("woa", out=tmp_path / "damaged", **SMALL)


def test_a_storage_url_holds_a_study_per_folder_with_its_format_version(tmp_path):
    options = {**SMALL, "runs": 2, "storage": f"sqlite:///{tmp_path / 'shared.db'}"}
    first = hybridopt.bench("woa", out=tmp_path / "first", **options)
    hybridopt.bench("woa", out=tmp_path / "second", seed=1, **options)
    values = [trial.value for trial in stored_trials(tmp_path / "shared.db", "first")]
    assert sorted(values) == sorted(score for result in first.results for score in result.scores)
    study = optuna.load_study(study_name="first", storage=options["storage"])
    study.set_user_attr("hybridopt", study.user_attrs["hybridopt"] | {"format_version": 2})
    with pytest.raises(InputError, match="its format is 2"):
        hybridopt.bench("woa", out=tmp_path / "first", **options)


def test_a_plugin_that_kills_its_process_costs_only_its_own_rows_and_is_tried_again(tmp_path):
    class Crashing:
        def search(self, problem, rng):
            import os

            os._exit(3)
            yield

    options = {**SMALL, "runs": 1, "out": tmp_path}
    crashed = hybridopt.bench({"own": Crashing(), "woa": "woa"}, **options | {"jobs": 2})
    assert [result.status for result in crashed.results] == ["ok", "failed", "ok"]
    assert "worker process died" in crashed.results[1].error
    mended = hybridopt.bench({"own": "ga", "woa": "woa"}, **options)
    assert mended.fresh_runs == 1 and mended.results[1].status == "ok"
