"""A study's database: Optuna's, with one trial per run, written whole when the run has finished."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import BaseDistribution
from optuna.storages import RDBStorage
from optuna.trial import TrialState, create_trial
from sqlalchemy.exc import SQLAlchemyError

from hybridopt.errors import HybridoptError, InputError
from hybridopt.i18n import tr
from hybridopt.search.databases import require_ours

STUDY_FILE = "study.db"
_NAME, _HEADER = "comparison", "hybridopt"
_OPTUNA_TABLE = re.compile(r"studies|trials|(study|trial)_\w+|version_info|alembic_version")
_DATABASE_ERRORS = SQLAlchemyError, sqlite3.Error, optuna.exceptions.StorageInternalError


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
        self.place = place
        names = {False: name} | ({True: f"{name} tuning"} if tuning else {})
        self._studies = {kind: create_study(storage=storage, study_name=name) for kind, name in names.items()}
        self.header: dict[str, Any] = self._studies[False].user_attrs.get(_HEADER, {})
        # As found on opening: whether it was for tuning, whether it succeeded, and its attributes.
        self.trials = [
            (kind, trial.state == TrialState.COMPLETE, trial.user_attrs)
            for kind, study in self._studies.items()
            for trial in study.get_trials(deepcopy=False)
        ]

    def set_header(self, header: dict[str, Any]) -> None:
        with self._writing():
            self._studies[False].set_user_attr(_HEADER, header)

    def add(
        self,
        for_tuning: bool,
        score: float | None,
        seconds: float,
        params: dict[str, Any],
        ranges: dict[str, BaseDistribution],
        attributes: dict[str, Any],
    ) -> None:
        trial = create_trial(
            state=TrialState.FAIL if score is None else TrialState.COMPLETE,
            value=score,
            params=params,
            distributions=ranges,
            user_attrs=attributes,
        )
        trial.datetime_start = datetime.now() - timedelta(seconds=seconds + 0.001)
        with self._writing():
            self._studies[for_tuning].add_trial(trial)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except _DATABASE_ERRORS as error:
            raise HybridoptError(tr(t"Cannot record a run in {self.place}: {_cause(error)}.")) from None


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
            raise InputError(tr(t"Cannot open the study {where}: {_cause(error)}.")) from None
        yield store
    finally:
        if storage:
            storage.remove_session()
            storage.engine.dispose()


def _is_study(database: sqlite3.Connection, tables: set[str]) -> bool:
    """One with our header, or one that was killed before it had that, and so holds nothing yet."""

    def has(table: str, condition: str = "1") -> bool:
        return table in tables and any(database.execute(f"SELECT 1 FROM {table} WHERE {condition} LIMIT 1"))

    if has("study_user_attributes", f"key = '{_HEADER}'"):
        return True
    return (
        all(map(_OPTUNA_TABLE.fullmatch, tables))
        and not has("studies", f"study_name NOT IN ('{_NAME}', '{_NAME} tuning')")
        and not any(map(has, tables - {"studies", "study_directions", "version_info", "alembic_version"}))
    )


def _in_file(path: Path) -> RDBStorage:
    require_ours(path, "a study of hybridopt", _is_study)

    def connect() -> sqlite3.Connection:  # by path, since a URL cannot hold every file name
        connection = sqlite3.connect(path, timeout=60)
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
        return connection

    return RDBStorage(f"sqlite:///{STUDY_FILE}", engine_kwargs={"creator": connect})
