"""The record of a search's evaluations. Resuming is replaying the optimizer against it."""

import hashlib
import json
import re
import sqlite3
from collections.abc import Collection, Iterator, Mapping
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
_OF_NO_PLUGIN = re.compile(rf"{_VERSION_OF}\S+")  # a plugin's name has two words, as in "optimizer woa"


class Journal:
    """One entry per evaluation, in order. SQLite keeps it whole through a kill.

    The table `run` holds an identity for each set of versions that has added entries.
    """

    def __init__(
        self, connection: sqlite3.Connection, identity: Mapping[str, Any], begun_again: bool = False
    ) -> None:
        self._connection, self._identity, self._begun_again = connection, json.dumps(identity), begun_again
        self._position = 0
        self._stored = connection.execute("SELECT point, outcome FROM evaluations ORDER BY number").fetchall()
        self.replayable = len(self._stored)
        rows = connection.execute("SELECT identity FROM run ORDER BY rowid").fetchall()
        self.earlier = [json.loads(text) for (text,) in rows] if self.replayable else []
        self._other_versions = other_versions(map(_versions, self.earlier), _versions(identity))

    @property
    def notes(self) -> list[str]:
        """What the result must say about its stored part."""
        if self._begun_again:
            return ["An earlier release began this search on other rows or splits, so it was begun again."]
        note = (
            f"Part of this run was computed with another version: {self._other_versions}. "
            "Its result may differ from that of an unbroken run."
        )
        return [note] if self._other_versions else []

    def replay(self, points: Floats) -> list[Any]:
        """The stored outcomes of the leading `points`, as far as the journal goes."""
        stored = self._stored[self._position : self._position + len(points)]
        if any(digest != _digest(point) for (digest, _), point in zip(stored, points, strict=False)):
            cause = (
                f"It was begun with {self._other_versions}. Finish it with that, or start"
                if self._other_versions
                else "A plugin, a library or the processor has changed. Start"
            )
            raise InputError(
                tr(
                    t"The run cannot be resumed: the optimizer now proposes other points than it did. "
                    t"{cause} afresh with @overwrite=true."
                )
            )
        self._position += len(stored)
        return [json.loads(outcome) for _, outcome in stored]

    def append(self, points: Floats, outcomes: list[Any]) -> None:
        rows = [
            (self._position + i, _digest(point), json.dumps(outcome))
            for i, (point, outcome) in enumerate(zip(points, outcomes, strict=True))
        ]
        try:
            with self._connection:
                if self._position == self.replayable:
                    self._connection.execute(
                        "INSERT INTO run SELECT ? EXCEPT SELECT identity FROM run", (self._identity,)
                    )
                self._connection.executemany("INSERT INTO evaluations VALUES (?, ?, ?)", rows)
        except sqlite3.DatabaseError as error:
            raise HybridoptError(tr(t"Cannot record the search's progress: {error}.")) from None
        self._position += len(rows)


def _digest(point: Floats) -> bytes:
    return hashlib.sha256(point.tobytes()).digest()[:8]


def _versions(identity: Mapping[str, Any]) -> dict[str, str]:
    return {k.removeprefix(_VERSION_OF): v for k, v in identity.items() if k.startswith(_VERSION_OF)}


def _binding(identity: Mapping[str, Any]) -> dict[str, Any]:
    """Python, the libraries and the machine may change: the replay shows whether the search still holds."""
    return {name: value for name, value in identity.items() if not _OF_NO_PLUGIN.fullmatch(name)}


def _is_of_other_splits(
    earlier: Mapping[str, Any], now: Mapping[str, Any], defaults: Collection[str]
) -> bool:
    """A release may read or split the same file in another way, which changes only the data's digest."""
    release = _VERSION_OF + DISTRIBUTION
    rest = changes(_binding(earlier) | {"data": now.get("data")}, _binding(now), defaults)
    return all(earlier.get(name) != now.get(name) for name in ("data", release)) and not rest


def require_journal(path: Path) -> None:
    """Refuse a file at `path` that is no journal of ours. It is neither resumed nor removed."""
    require_ours(path, "the journal of a hybridopt run", _is_journal)


def _is_journal(database: sqlite3.Connection, tables: set[str]) -> bool:
    """A kill can come between the making of its two tables."""
    columns = "SELECT name FROM pragma_table_info(?) ORDER BY cid"
    return all([name for (name,) in database.execute(columns, (one,))] == _COLUMNS.get(one) for one in tables)


@contextmanager
def open_journal(
    path: Path,
    settings: Mapping[str, Any],
    versions: Mapping[str, str] | None = None,
    defaults: Collection[str] = (),
) -> Iterator[Journal]:
    """Open or begin the journal of a run. The caller holds the folder's lock.

    `defaults` names those of the `settings` that have their default values.
    """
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
            journal = Journal(connection, identity)
            if journal.earlier and _is_of_other_splits(journal.earlier[0], identity, defaults):
                with connection:
                    connection.execute("DELETE FROM evaluations")
                journal = Journal(connection, identity, begun_again=True)
            if journal.earlier:
                require_same(_binding(journal.earlier[0]), _binding(identity), path.parent, defaults)
            else:
                with connection:
                    connection.execute("DELETE FROM run")
        except sqlite3.OperationalError as error:  # locked, full or read-only: its contents may be sound
            raise HybridoptError(tr(t"Cannot record the search's progress in {path}: {error}.")) from None
        except sqlite3.DatabaseError as error:
            raise InputError(tr(t"Cannot use {path} ({error}). Start afresh with @overwrite=true.")) from None
        yield journal
