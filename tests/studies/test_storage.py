import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import fields
from datetime import datetime, timedelta

import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from hybridopt.errors import HybridoptError
from hybridopt.studies.bench import plan_bench
from hybridopt.studies.experiment import Job, RunRecord
from hybridopt.studies.storage import open_store

RANGES = {"a": FloatDistribution(0.1, 2, log=True), "b": IntDistribution(4, 9)}
RANGES["c"] = CategoricalDistribution((True, False))
TUNED = {"a": 1 / 3, "b": 7, "c": False}


@pytest.fixture
def experiment():
    return plan_bench({"鲸": "woa"}, functions="sphere", tune=1)


def test_optuna_reads_a_stored_run_as_a_trial(experiment, tmp_path):
    method = experiment.methods[1]
    with open_store(experiment, tmp_path) as store:
        store.add(Job(0, method, 1, for_tuning=True), RunRecord(5.0), {})
        store.add(Job(0, method, 1, TUNED), RunRecord(0.0, seconds=60, curve=[None, 0.1]), RANGES)
        store.add(Job(0, method, 2), RunRecord(error="No.", wrong_input=False), {})
    good, failed = optuna.load_study(study_name="comparison", storage=f"sqlite:///{tmp_path}/study.db").trials
    assert (good.state, good.value, failed.state) == (TrialState.COMPLETE, 0.0, TrialState.FAIL)
    assert good.params == {f"鲸.{name}": value for name, value in TUNED.items()} and not failed.params
    versions = {"versions": experiment.versions}
    assert good.user_attrs["outcome"] == {"score": 0.0, "seconds": 60, "curve": [None, 0.1], **versions}
    assert failed.user_attrs == {
        "method": "鲸",
        "key": '["F1 sphere", "\\u9cb8", 2, {}]',
        "outcome": {"error": "No.", "wrong_input": False, **versions},
    }
    assert good.duration.seconds == 60
    assert abs(datetime.now() - good.datetime_complete) < timedelta(minutes=20)


def test_a_record_is_stored_whole():
    record = RunRecord(**{field.name: field.name for field in fields(RunRecord)})
    assert RunRecord.from_json(record.to_json() | {"from a later release": 1}) == record


def test_a_failed_write_is_named_and_leaves_no_part_of_a_trial(experiment, tmp_path):
    first, second = (Job(0, experiment.methods[1], run) for run in (1, 2))
    with open_store(experiment, tmp_path) as store:
        store.add(first, RunRecord(1.0), {})
        with closing(sqlite3.connect(tmp_path / "study.db")) as connection:
            refuse = "BEGIN SELECT RAISE(ABORT, 'disk full'); END"
            connection.execute(f"CREATE TRIGGER t BEFORE INSERT ON trial_user_attributes {refuse}")
        with pytest.raises(HybridoptError, match=r"Cannot record a run.*full"):
            store.add(second, RunRecord(2.0), {})
    with open_store(experiment, tmp_path) as store:
        assert (store.get(first).score, store.get(second)) == (1.0, None)


def test_a_study_in_memory_imports_no_database_or_cluster():
    script = (
        "import sys, hybridopt; hybridopt.bench('woa', functions=1, budget=9, runs=1, jobs=1);"
        "sys.exit(' '.join({'optuna', 'sqlalchemy', 'dask'} & set(sys.modules)) or None)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert done.returncode == 0, done.stderr
