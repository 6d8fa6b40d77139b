"""The record of a search's evaluations. Resuming is replaying the optimizer against it."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from hybridopt.errors import HybridoptError, InputError
from hybridopt.space import Floats

FORMAT_VERSION = 1


def require_same(earlier: Mapping[str, Any], now: Mapping[str, Any], place: object) -> None:
    """Refuse to go on with stored work whose data or settings differ, naming each change."""
    now = json.loads(json.dumps(now))
    changes = [
        "the data has changed"
        if name == "data"
        else f"{name} was {earlier.get(name)} and is now {now.get(name)}"
        for name in {**earlier, **now}
        if earlier.get(name) != now.get(name)
    ]
    if changes:
        raise InputError(
            f"{place} holds work that was begun differently: {'; '.join(changes)}. "
            "Undo the change to go on with it, or choose another --out."
        )


class Journal:
    """One entry per evaluation, in order. SQLite keeps it whole through a kill."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._position = 0
        self._stored = connection.execute("SELECT point, outcome FROM evaluations ORDER BY number").fetchall()
        self.replayable = len(self._stored)

    def replay(self, points: Floats) -> list[Any]:
        """The stored outcomes of the leading `points`, as far as the journal goes."""
        stored = self._stored[self._position : self._position + len(points)]
        if any(digest != _digest(point) for (digest, _), point in zip(stored, points, strict=False)):
            raise InputError(
                "The run cannot be resumed: the optimizer now proposes other points than it did. "
                "A plugin, a library or the processor has changed. Start afresh with --overwrite."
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
                self._connection.executemany("INSERT INTO evaluations VALUES (?, ?, ?)", rows)
        except sqlite3.DatabaseError as error:
            raise HybridoptError(f"Cannot record the search's progress: {error}.") from None
        self._position += len(rows)


def _digest(point: Floats) -> bytes:
    return hashlib.sha256(point.tobytes()).digest()[:8]


@contextmanager
def open_journal(path: Path, identity: Mapping[str, Any]) -> Iterator[Journal]:
    """Open or begin the journal of the run that `identity` describes. The caller holds the folder's lock."""
    identity = {"journal format": FORMAT_VERSION, **identity}
    with ExitStack() as stack:
        try:
            connection = stack.enter_context(closing(sqlite3.connect(path)))
            connection.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS run (identity TEXT);"
                "CREATE TABLE IF NOT EXISTS evaluations "
                "(number INTEGER PRIMARY KEY, point BLOB, outcome TEXT);"
            )
            journal = Journal(connection)
            with connection:
                if journal.replayable:
                    stored = connection.execute("SELECT identity FROM run").fetchone()[0]
                    require_same(json.loads(stored), identity, path.parent)
                else:
                    connection.execute("DELETE FROM run")
                    connection.execute("INSERT INTO run VALUES (?)", (json.dumps(identity),))
        except sqlite3.OperationalError as error:  # locked, full or read-only: its contents may be sound
            raise HybridoptError(f"Cannot record the search's progress in {path}: {error}.") from None
        except sqlite3.DatabaseError as error:
            raise InputError(f"Cannot use {path} ({error}). Start afresh with --overwrite.") from None
        yield journal
