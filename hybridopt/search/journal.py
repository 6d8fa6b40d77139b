"""The record of a search's evaluations. Resuming is replaying the optimizer against it."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from hybridopt.errors import HybridoptError, InputError
from hybridopt.i18n import tr
from hybridopt.search.databases import require_ours
from hybridopt.search.resuming import DISTRIBUTION, changes, other_versions, require_same
from hybridopt.space import Floats

FORMAT_VERSION = 1
_COLUMNS = {"run": ["identity"], "evaluations": ["number", "point", "outcome"]}
_VERSION_OF = "the version of "


class JournalEmptied(Exception):
    """Another release's search did not replay. The journal is empty now, so begin the search again."""


class Journal:
    """One entry per evaluation, in order. SQLite keeps it whole through a kill.

    The table `run` holds an identity for each set of versions that has added entries. Entries that do not
    fit the present run are refused if this release wrote them, and dropped if another did.
    """

    def __init__(self, connection: sqlite3.Connection, identity: Mapping[str, Any], place: Path) -> None:
        self._connection, self._identity, self._position = connection, json.dumps(identity), 0
        self._stored = connection.execute("SELECT point, outcome FROM evaluations ORDER BY number").fetchall()
        earlier = [
            json.loads(row[0]) for row in connection.execute("SELECT identity FROM run ORDER BY rowid")
        ]
        self._other_versions: str = other_versions(map(_versions, earlier), _versions(identity))
        if not (earlier and self._stored):
            self._empty()
            return
        self._upgraded = _versions(earlier[-1]).get(DISTRIBUTION) != _versions(identity).get(DISTRIBUTION)
        before, now = _binding(earlier[-1], identity), _binding(identity, earlier[-1])
        if not self._upgraded:
            require_same(before, now, place)
        elif changes(before, now):
            self._empty(mark=True)

    def _empty(self, mark: bool = False) -> None:
        """The `mark` is in the file, so that the note on it outlasts another kill."""
        marking = "PRAGMA user_version = 1;" if mark else ""
        self._connection.executescript(f"BEGIN; DELETE FROM evaluations; DELETE FROM run; {marking} COMMIT;")
        self._stored, self._position, self._other_versions = [], 0, ""

    @property
    def notes(self) -> list[str]:
        """What the result must say about its stored part."""
        notes: list[str] = []
        if self._connection.execute("PRAGMA user_version").fetchone()[0]:
            notes.append(tr("This release cannot continue another release's search, so it searched again."))
        if versions := self._other_versions:
            effect = tr("Its result may differ from that of an unbroken run.")
            notes.append(tr(t"Part of this run was computed with another version: {versions}. {effect}"))
        return notes

    def replay(self, points: Floats) -> list[Any]:
        """The stored entries of the leading `points`, as far as the journal goes."""
        stored = self._stored[self._position : self._position + len(points)]
        if all(digest == _digest(point) for (digest, _), point in zip(stored, points, strict=False)):
            self._position += len(stored)
            return [json.loads(entry) for _, entry in stored]
        if self._upgraded:
            with _recording():
                self._empty(mark=True)
            raise JournalEmptied
        problem = tr("The run cannot be resumed: the optimizer now proposes other points than it did.")
        cause = tr("A plugin, a library or the processor has changed.")
        if versions := self._other_versions:
            cause = tr(t"It was started with {versions}, and can be finished with that.")
        raise InputError(tr(t"{problem} {cause} To start again, use @overwrite=true."))

    def append(self, points: Floats, entries: list[Any]) -> None:
        rows = [
            (self._position + i, _digest(point), json.dumps(entry))
            for i, (point, entry) in enumerate(zip(points, entries, strict=True))
        ]
        with _recording(), self._connection as database:
            if self._position == len(self._stored):
                database.execute("INSERT INTO run SELECT ? EXCEPT SELECT identity FROM run", [self._identity])
            database.executemany("INSERT INTO evaluations VALUES (?, ?, ?)", rows)
        self._position += len(rows)


@contextmanager
def _recording() -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise HybridoptError(tr(t"Cannot record the search's progress: {error}.")) from None


def _digest(point: Floats) -> bytes:
    return hashlib.sha256(point.tobytes()).digest()[:8]


def _versions(identity: Mapping[str, Any]) -> dict[str, str]:
    return {k.removeprefix(_VERSION_OF): v for k, v in identity.items() if k.startswith(_VERSION_OF)}


def _binding(identity: Mapping[str, Any], other: Mapping[str, Any]) -> dict[str, Any]:
    """What must not change. Python, the libraries and the machine may: the replay shows if the search holds.

    A model's setting is there only if it was stated, so one that only `other` has counts as not set.
    """
    stated = {name: identity.get(name) for name in other if name.startswith("model.")}
    settings = {name: value for name, value in identity.items() if not name.startswith(_VERSION_OF)}
    plugins = {name: version for name, version in _versions(identity).items() if " " in name}  # "model bp"
    return settings | stated | plugins


def require_journal(path: Path) -> None:
    """Refuse a file at `path` that is no journal of ours. It is neither resumed nor removed."""
    require_ours(path, tr("the journal of a hybridopt run"), _is_journal)


def _is_journal(database: sqlite3.Connection, tables: set[str]) -> bool:
    """A kill can come between the making of its two tables."""
    columns = "SELECT name FROM pragma_table_info(?) ORDER BY cid"
    return all([name for (name,) in database.execute(columns, (one,))] == _COLUMNS.get(one) for one in tables)


@contextmanager
def open_journal(
    path: Path, settings: Mapping[str, Any], versions: Mapping[str, str] | None = None
) -> Iterator[Journal]:
    """Open or begin the journal of a run. The caller holds the folder's lock."""
    require_journal(path)
    identity = {"journal format": FORMAT_VERSION, **settings}
    identity |= {_VERSION_OF + name: version for name, version in (versions or {}).items()}
    with ExitStack() as stack:
        try:
            connection = stack.enter_context(closing(sqlite3.connect(path)))
            connection.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS run (identity TEXT);"
                "CREATE TABLE IF NOT EXISTS evaluations "
                "(number INTEGER PRIMARY KEY, point BLOB, outcome TEXT);"
            )
            journal = Journal(connection, identity, path.parent)
        except sqlite3.OperationalError as error:  # locked, full or read-only: its contents may be sound
            raise HybridoptError(tr(t"Cannot record the search's progress in {path}: {error}.")) from None
        except sqlite3.DatabaseError as error:
            raise InputError(tr(t"Cannot use {path} ({error}). Start again with @overwrite=true.")) from None
        yield journal
