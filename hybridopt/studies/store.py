"""A study's database: Optuna's, with one trial per run, written whole when the run has finished."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, cast

import optuna
from optuna.distributions import BaseDistribution, distribution_to_json
from optuna.storages import RDBStorage
from optuna.trial import TrialState
from sqlalchemy import MetaData, func, select
from sqlalchemy.exc import SQLAlchemyError

from hybridopt.errors import HybridoptError, InputError

STUDY_FILE = "study.db"
_NAME = "comparison"
_DATABASE_ERRORS = SQLAlchemyError, sqlite3.Error, optuna.exceptions.StorageInternalError
_WRITTEN = "trials", "trial_values", "trial_params", "trial_user_attributes"


def create_study(**details: Any) -> optuna.Study:
    """`optuna.create_study`, without its announcement."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        return optuna.create_study(load_if_exists=True, **details)
    finally:
        optuna.logging.set_verbosity(verbosity)


class Store:
    """A trial is never stored as running, so a kill leaves nothing to clean up."""

    def __init__(self, storage: RDBStorage, name: str, place: object, tuning: bool) -> None:
        self.place, self._engine = place, storage.engine
        names = {False: name} | ({True: f"{name} tuning"} if tuning else {})
        studies = {kind: create_study(storage=storage, study_name=name) for kind, name in names.items()}
        self._study = studies[False]
        self._ids = {kind: storage.get_study_id_from_name(name) for kind, name in names.items()}
        self.header: dict[str, Any] = self._study.user_attrs.get("hybridopt", {})
        # As found on opening: whether it was for tuning, whether it succeeded, and its attributes.
        self.trials = [
            (kind, trial.state == TrialState.COMPLETE, trial.user_attrs)
            for kind, study in studies.items()
            for trial in study.get_trials(deepcopy=False)
        ]
        self._schema = MetaData()
        self._schema.reflect(self._engine, only=_WRITTEN)

    def set_header(self, header: dict[str, Any]) -> None:
        with self._writing():
            self._study.set_user_attr("hybridopt", header)

    def add(
        self,
        for_tuning: bool,
        score: float | None,
        seconds: float,
        params: Mapping[str, tuple[Any, BaseDistribution]],
        attributes: Mapping[str, Any],
    ) -> None:
        """The rows that `Study.add_trial` would write. It takes longer than many a run on a test function."""
        study, end = self._ids[for_tuning], datetime.now(UTC).replace(tzinfo=None)
        trial: dict[str, Any] = {
            "study_id": study,
            "state": "FAIL" if score is None else "COMPLETE",
            "datetime_start": end - timedelta(seconds=seconds + 0.001),
            "datetime_complete": end,
        }
        details: dict[str, list[dict[str, Any]]] = {
            "trial_values": [{"objective": 0, "value": score, "value_type": "FINITE"}] * (score is not None),
            "trial_params": [
                {
                    "param_name": name,
                    "param_value": kind.to_internal_repr(value),
                    "distribution_json": distribution_to_json(kind),
                }
                for name, (value, kind) in params.items()
            ],
            "trial_user_attributes": [{"key": k, "value_json": json.dumps(v)} for k, v in attributes.items()],
        }
        tables, trials = self._schema.tables, self._schema.tables["trials"]
        with self._writing(), self._engine.begin() as connection:
            trial["number"] = connection.scalar(select(func.count()).where(trials.c.study_id == study))
            trial_id = cast(Any, connection.execute(trials.insert(), trial).inserted_primary_key)[0]
            for table, rows in details.items():
                if rows:
                    connection.execute(tables[table].insert(), [{"trial_id": trial_id} | row for row in rows])

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except _DATABASE_ERRORS as error:
            raise HybridoptError(f"Cannot record a run in {self.place}: {_cause(error)}.") from None


def _cause(error: BaseException) -> str:
    """The database's own words, without the statement that met them."""
    while error.__cause__:
        error = error.__cause__
    return str(error).strip().partition("\n")[0].rstrip(".")


@contextmanager
def open_store(url: str | None, folder: Path | None, tuning: bool) -> Iterator[Store]:
    """At the storage URL, in a study named after the folder; or else in the folder."""
    name = folder.resolve().name if url and folder else _NAME
    storage = None
    try:
        try:
            storage = RDBStorage(url) if url else _in_file(Path(folder or "", STUDY_FILE))
            store = Store(storage, name, f"The study '{name}' at --storage" if url else folder, tuning)
        except (*_DATABASE_ERRORS, ImportError, RuntimeError) as error:
            where = f"at --storage (a URL such as sqlite:///{STUDY_FILE})" if url else f"in {folder}"
            raise InputError(f"Cannot open the study {where}: {_cause(error)}.") from None
        yield store
    finally:
        if storage:
            storage.remove_session()
            storage.engine.dispose()


def _in_file(path: Path) -> RDBStorage:
    def connect() -> sqlite3.Connection:  # by path, since a URL cannot hold every file name
        connection = sqlite3.connect(path, timeout=60)
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
        return connection

    return RDBStorage(f"sqlite:///{STUDY_FILE}", engine_kwargs={"creator": connect})
