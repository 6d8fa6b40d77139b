"""The stored study: one Optuna trial per run, written whole when the run has finished."""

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
from hybridopt.search.journal import require_same
from hybridopt.studies.experiment import Experiment, Job, Outcome

FORMAT_VERSION = 1
STUDY_FILE = "study.db"
_NAME = "comparison"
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
        trials = {
            kind: study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
            for kind, study in self._studies.items()
        }
        self.is_new = not any(trials.values())
        self._agree({trial.user_attrs.get("method") for stored in trials.values() for trial in stored})
        self._outcomes: dict[tuple[bool, str], Outcome] = {
            (kind, trial.user_attrs["key"]): trial.user_attrs["outcome"]
            for kind, stored in trials.items()
            for trial in stored
        }

    def _agree(self, begun: set[Any]) -> None:
        """Refuse whatever differs from the finished runs, and note the settings of those to come."""
        study, experiment = self._studies[False], self._experiment
        stored = study.user_attrs.get("hybridopt", {})
        if begun and stored.get("format_version") != FORMAT_VERSION:
            raise InputError(
                f"{self._place} holds a study that this hybridopt cannot go on with (its format is "
                f"{stored.get('format_version', 'not ours')}; this one reads {FORMAT_VERSION}). "
                "Upgrade hybridopt-toolkit, or choose another --out."
            )
        if begun:
            require_same(stored["settings"], experiment.identity, self._place)
        for arm in experiment.arms:
            if arm.label in begun:
                require_same(stored["methods"][arm.label], arm.settings, f"{self._place} ({arm.label})")
        methods = stored.get("methods", {}) | {arm.label: arm.settings for arm in experiment.arms}
        record = {"format_version": FORMAT_VERSION, "settings": experiment.identity, "methods": methods}
        study.set_user_attr("hybridopt", record)

    def outcome(self, job: Job) -> Outcome | None:
        return self._outcomes.get((job.for_tuning, self._experiment.key(job)))

    def record(self, job: Job, outcome: Outcome, ranges: dict[str, BaseDistribution]) -> None:
        """`ranges` are those of the job's tuned settings, which a dashboard then plots."""
        began, key, label = time.perf_counter(), self._experiment.key(job), job.arm.label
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
