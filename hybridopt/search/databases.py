"""Telling our own SQLite files from those of others, without changing a byte of either."""

import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from hybridopt.files import not_ours, require_not_read_only
from hybridopt.i18n import tr


def require_ours(path: Path, what: str, is_ours: Callable[[sqlite3.Connection, set[str]], bool]) -> None:
    """Refuse whatever is at `path`, unless `is_ours` says yes to it and the names of its tables."""
    if not path.exists(follow_symlinks=False):
        return
    if not (path.is_file() and _ask_a_copy(path, is_ours)):
        raise not_ours(path, tr(t"is not {what}, or it is damaged"))
    require_not_read_only(path)


def _ask_a_copy(path: Path, question: Callable[[sqlite3.Connection, set[str]], bool]) -> bool:
    """SQLite writes beside a file even to read it, and after a kill all the tables may be in its log."""
    with TemporaryDirectory() as scratch:
        copy = Path(scratch, "copy")
        for ending in "", "-wal", "-journal":
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{path}{ending}", f"{copy}{ending}")
        with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(copy)) as database:
            rows = database.execute("SELECT tbl_name FROM sqlite_master WHERE name NOT LIKE 'sqlite%'")
            tables = {name for (name,) in rows}
            # A kill or a full disk can leave ours empty. SQLite also takes a file of one byte for empty.
            return question(database, tables) if tables else path.stat().st_size != 1
    return False
