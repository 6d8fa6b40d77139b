import sqlite3
from contextlib import closing
from datetime import datetime, timedelta

import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from hybridopt.errors import HybridoptError
from hybridopt.studies.storage import open_store

RANGES = {"a": FloatDistribution(0.1, 2, log=True), "b": IntDistribution(4, 9)}
RANGES["c"] = CategoricalDistribution((True, False))
PARAMS = {"a": 1 / 3, "b": 7, "c": False}
ATTRIBUTES = {"method": "鲸", "outcome": {"curve": [None, 0.1]}}


def test_optuna_reads_a_stored_run_as_a_trial(tmp_path):
    with open_store(None, tmp_path, tuning=True) as store:
        store.add(True, 5.0, 0, {}, {}, {})
        store.add(False, 0.0, 60, PARAMS, RANGES, ATTRIBUTES)
        store.add(False, None, 0, {}, {}, ATTRIBUTES)
    trials = optuna.load_study(study_name="comparison", storage=f"sqlite:///{tmp_path / 'study.db'}").trials
    assert [(one.state, one.value, one.params, one.user_attrs) for one in trials] == [
        (TrialState.COMPLETE, 0.0, PARAMS, ATTRIBUTES),
        (TrialState.FAIL, None, {}, ATTRIBUTES),
    ]
    assert trials[0].duration.seconds == 60
    assert abs(datetime.now() - trials[0].datetime_complete) < timedelta(minutes=20)


def test_a_failed_write_is_named_and_leaves_no_part_of_a_trial(tmp_path):
    with open_store(None, tmp_path, tuning=False) as store:
        store.set_header({})
        store.add(False, 1.0, 0, {}, {}, ATTRIBUTES)
        with closing(sqlite3.connect(tmp_path / "study.db")) as connection:
            refuse = "BEGIN SELECT RAISE(ABORT, 'disk full'); END"
            connection.execute(f"CREATE TRIGGER t BEFORE INSERT ON trial_user_attributes {refuse}")
        with pytest.raises(HybridoptError, match=r"Cannot record a run.*full"):
            store.add(False, 2.0, 0, {}, {}, ATTRIBUTES)
    with open_store(None, tmp_path, tuning=False) as store:
        assert store.trials == [(False, True, ATTRIBUTES)]
