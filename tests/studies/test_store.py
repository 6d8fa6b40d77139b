from datetime import datetime, timedelta

import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState, create_trial

from hybridopt.errors import HybridoptError
from hybridopt.studies.store import open_store

RANGES = {"a": FloatDistribution(0.1, 2, log=True), "b": IntDistribution(4, 9)}
RANGES["c"] = CategoricalDistribution((True, False))
PARAMS = {"a": 1 / 3, "b": 7, "c": False}
ATTRIBUTES = {"method": "鲸", "outcome": {"curve": [None, 0.1]}}


def test_a_trial_reads_back_as_one_that_optuna_added(tmp_path):
    with open_store(None, tmp_path, tuning=True) as store:
        store.add(True, 5.0, 0, {}, {})
        store.add(False, 0.0, 60, {name: (PARAMS[name], kind) for name, kind in RANGES.items()}, ATTRIBUTES)
        store.add(False, None, 0, {}, ATTRIBUTES)
    study = optuna.load_study(study_name="comparison", storage=f"sqlite:///{tmp_path / 'study.db'}")
    study.add_trial(create_trial(value=0.0, params=PARAMS, distributions=RANGES, user_attrs=ATTRIBUTES))
    study.add_trial(create_trial(state=TrialState.FAIL, user_attrs=ATTRIBUTES))
    trials = optuna.load_study(study_name="comparison", storage=f"sqlite:///{tmp_path / 'study.db'}").trials
    facts = [(one.state, one.values, one.params, one.distributions, one.user_attrs) for one in trials]
    assert facts[:2] == facts[2:] and [one.number for one in trials] == [0, 1, 2, 3]
    assert trials[0].duration.seconds == 60
    assert abs(datetime.now() - trials[0].datetime_complete) < timedelta(minutes=20)


def test_a_failed_write_is_named_and_leaves_no_part_of_a_trial(tmp_path):
    with open_store(None, tmp_path, tuning=False) as store:
        store.add(False, 1.0, 0, {}, ATTRIBUTES)
        with store._engine.begin() as connection:
            refuse = "BEGIN SELECT RAISE(ABORT, 'disk full'); END"
            connection.exec_driver_sql(f"CREATE TRIGGER t BEFORE INSERT ON trial_user_attributes {refuse}")
        with pytest.raises(HybridoptError, match=r"Cannot record a run.*full"):
            store.add(False, 2.0, 0, {}, ATTRIBUTES)
    with open_store(None, tmp_path, tuning=False) as store:
        assert store.trials == [(False, True, ATTRIBUTES)]
