"""The names that one kind of result has in a folder, and its record of the files that it wrote."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hybridopt.files import unnumbered, write_text
from hybridopt.search.resuming import DISTRIBUTION
from hybridopt.tuning.versions import installed_version

FIGURE_FORMATS = "png", "svg"


@dataclass(frozen=True)
class Layout:
    """Names are relative to the folder, with "/" on every system."""

    what: str  # as in "The folder already holds ..."
    record: str  # the JSON file that lists the others. It is put in place last.
    usual: tuple[str, ...]  # a file of the user's with one of these names is refused before any work
    rare: str = ""  # a pattern of the other names. If the user has one, ours gets a number.
    listless_records: bool = False  # whether a release wrote this record without `files`

    @property
    def unfinished_record(self) -> str:
        """Lists the files that are in place while the record is not yet."""
        return f".unfinished-{self.record}"

    def allows(self, name: str) -> bool:
        return name in self.usual or bool(re.fullmatch(self.rare, name))

    def listed_in(self, record: Path) -> list[str] | None:
        """The names that `record` owns, or None if it is not ours. It can own no name outside the layout."""
        try:
            content = json.loads(record.read_text(encoding="utf-8"))
            if DISTRIBUTION not in content["versions"]:
                return None
            if self.listless_records and "files" not in content:
                return [name for name in self._present(record.parent) if self.allows(name)]
            return [name for name in content["files"] if self.allows(unnumbered(str(name)))]
        except OSError, ValueError, KeyError, TypeError:
            return None

    def subfolders(self) -> set[str]:
        return {name.rpartition("/")[0] for name in self.usual} - {""}

    def _present(self, folder: Path) -> list[str]:
        files = (file for part in ("", *self.subfolders()) for file in (folder / part).glob("*"))
        return sorted(file.relative_to(folder).as_posix() for file in files)


def figure_files(*stems: str) -> tuple[str, ...]:
    """What `save_figure` writes for these stems."""
    return tuple(f"{stem}.{form}" for stem in stems for form in FIGURE_FORMATS)


def write_record(path: Path, facts: Mapping[str, Any], files: Iterable[str]) -> None:
    """Our name among the versions is what tells a record from another program's file of the same name."""
    versions = {DISTRIBUTION: installed_version(DISTRIBUTION), **facts.get("versions", {})}
    record = {"format_version": 1, **facts, "versions": versions, "files": list(files)}
    write_text(path, json.dumps(record, indent=2, ensure_ascii=False) + "\n")
