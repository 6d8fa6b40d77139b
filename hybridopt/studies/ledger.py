"""The stored study: one Optuna trial per run, written whole when the run has finished."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import BaseDistribution
from optuna.trial import TrialState
from sqlalchemy.exc import SQLAlchemyError

from hybridopt.errors import HybridoptError, InputError
from hybridopt.search.resuming import DISTRIBUTION, at_default, require_same
from hybridopt.studies.experiment import Experiment, Job, Outcome
from hybridopt.studies.provenance import require_same_method

FORMAT_VERSION = 1
STUDY_FILE = "study.db"
_NAME = "comparison"
_UNSTAMPED = {"versions": {DISTRIBUTION: "0.1.0"}}  # the one release that stored no versions with a run
_DATABASE_ERRORS = SQLAlchemyError, sqlite3.Error, optuna.exceptions.StorageInternalError


def create_study(**details: Any) -> optuna.Study:
    """`optuna.create_study`, without its announcement."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        return optuna.create_study(load_if_exists=True, **details)
    finally:
        optuna.logging.set_verbosity(verbosity)


class Ledger:
    """A trial is never stored as running, so a kill leaves nothing to clean up.

    Failed runs are stored too, but not read back: the next start tries them again.
    """

    def __init__(self, experiment: Experiment, storage: Any, name: str, place: object) -> None:
        self._experiment, self._place = experiment, place
        self.seconds = 0.0
        names = {False: name} | ({True: f"{name} tuning"} if experiment.options.tune else {})
        self._studies = {kind: create_study(storage=storage, study_name=name) for kind, name in names.items()}
        trials = {kind: study.get_trials(deepcopy=False) for kind, study in self._studies.items()}
        complete = [
            (kind, trial.user_attrs)
            for kind, stored in trials.items()
            for trial in stored
            if trial.state == TrialState.COMPLETE
        ]
        self.is_new = not complete
        self._require_our_format()
        self._outcomes: dict[tuple[bool, str], Outcome] = {
            (kind, attrs["key"]): _UNSTAMPED | attrs["outcome"] for kind, attrs in complete
        }
        self.methods = self._agree({attrs["method"] for _, attrs in complete})
        self._tuning_keys = [] if self.is_new else [one.user_attrs["key"] for one in trials.get(True, ())]
        self.used: dict[tuple[bool, str], Outcome] = {}  # the outcomes that have been asked for

    def _require_our_format(self) -> None:
        found = self._studies[False].user_attrs.get("hybridopt", {}).get("format_version", "not ours")
        if found != FORMAT_VERSION and not self.is_new:
            raise InputError(
                f"{self._place} holds a study that this hybridopt cannot go on with (its format is {found}; "
                f"this one reads {FORMAT_VERSION}). Upgrade hybridopt-toolkit, or choose another --out."
            )

    def _agree(self, begun: set[str]) -> dict[str, dict[str, Any]]:
        """Refuse whatever differs from the finished runs. Returns each method's settings as it was begun."""
        study, experiment = self._studies[False], self._experiment
        stored = study.user_attrs.get("hybridopt", {})
        settings = stored["settings"] if begun else experiment.identity
        if begun:
            require_same(settings, experiment.identity, self._place, at_default(experiment.options))
        release = experiment.versions.get(DISTRIBUTION)
        upgraded = any(one["versions"].get(DISTRIBUTION) != release for one in self._outcomes.values())
        methods = dict(stored.get("methods", {}))
        for arm in experiment.arms:
            if arm.label in begun:
                require_same_method(methods[arm.label], arm, f"{self._place} ({arm.label})", upgraded)
            else:
                methods[arm.label] = arm.settings
        record = {"format_version": FORMAT_VERSION, "settings": settings, "methods": methods}
        study.set_user_attr("hybridopt", record)
        return methods

    def outcome(self, job: Job) -> Outcome | None:
        key = job.for_tuning, self._experiment.key(job)
        if key in self._outcomes:
            self.used[key] = self._outcomes[key]
        return self._outcomes.get(key)

    def settings_tried(self, label: str) -> list[dict[str, Any]]:
        """What earlier tunings tried for this method, in order; a setting can recur."""
        keys = map(json.loads, self._tuning_keys)
        return [tuned for _, method, _, tuned in keys if method == label and tuned]

    def record(self, job: Job, outcome: Outcome, ranges: dict[str, BaseDistribution]) -> None:
        """`ranges` are those of the job's tuned settings, which a dashboard then plots."""
        began, key, label = time.perf_counter(), self._experiment.key(job), job.arm.label
        outcome = outcome | {"versions": self._experiment.versions}
        shown = {name: value for name, value in job.tuned.items() if name in ranges}
        trial = optuna.trial.create_trial(
            state=TrialState.FAIL if "error" in outcome else TrialState.COMPLETE,
            value=outcome.get("score"),
            params={f"{label}.{name}": value for name, value in shown.items()},
            distributions={f"{label}.{name}": ranges[name] for name in shown},
            user_attrs={"method": label, "key": key, "outcome": outcome},
        )
        trial.datetime_start = datetime.now() - timedelta(seconds=outcome.get("seconds", 0) + 0.001)
        try:
            self._studies[job.for_tuning].add_trial(trial)
        except _DATABASE_ERRORS as error:
            raise HybridoptError(f"Cannot record a run in {self._place}: {_cause(error)}.") from None
        self._outcomes[job.for_tuning, key] = outcome
        self.seconds += time.perf_counter() - began


def _cause(error: BaseException) -> str:
    """The database's own words, without the statement that met them."""
    while error.__cause__:
        error = error.__cause__
    return str(error).strip().partition("\n")[0].rstrip(".")


@contextmanager
def open_ledger(experiment: Experiment, folder: Path | None) -> Iterator[Ledger]:
    """At the storage URL, in a study named after the folder; else in the folder; else in memory."""
    began, url = time.perf_counter(), experiment.options.storage
    name = folder.resolve().name if url and folder else _NAME
    place = f"The study '{name}' at --storage" if url else folder
    storage = None
    try:
        try:
            if url:
                storage = optuna.storages.RDBStorage(url)
            elif folder:
                storage = _in_file(folder / STUDY_FILE)
            ledger = Ledger(experiment, storage, name, place)
        except (*_DATABASE_ERRORS, ImportError, RuntimeError) as error:
            where = f"at --storage (a URL such as sqlite:///{STUDY_FILE})" if url else f"in {folder}"
            raise InputError(f"Cannot open the study {where}: {_cause(error)}.") from None
        ledger.seconds = time.perf_counter() - began
        yield ledger
    finally:
        if storage:
            storage.remove_session()
            storage.engine.dispose()


def _in_file(path: Path) -> optuna.storages.RDBStorage:
    def connect() -> sqlite3.Connection:  # by path, since a URL cannot hold every file name
        connection = sqlite3.connect(path, timeout=60)
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
        return connection

    return optuna.storages.RDBStorage(f"sqlite:///{STUDY_FILE}", engine_kwargs={"creator": connect})
