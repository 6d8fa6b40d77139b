"""Moving several files as one step: all of the moves happen, or none."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hybridopt.errors import HybridoptError


class Swap:
    """The moves in one folder, remembered so that they can be undone."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.aside = folder / f"replaced-{secrets.token_hex(4)}"  # not hidden: a kill leaves old files here
        self._moves: list[tuple[Path, Path]] = []
        self._new_folders: list[Path] = []

    def move(self, source: Path, target: Path) -> None:
        """Nothing may be at `target`."""
        for parent in reversed(target.parents):
            if not parent.exists():
                self._new_folders.append(parent)
                parent.mkdir()
        self._moves.append((source, target))  # first, so that Ctrl-C cannot hide a move from `undo`
        source.replace(target)

    def set_aside(self, name: str) -> Path:
        """Move a file to where it is deleted if the swap succeeds."""
        self.move(self._folder / name, self.aside / name)
        return self.aside / name

    def undo(self) -> None:
        try:
            for source, target in reversed(self._moves):
                if target.exists() and not source.exists():
                    target.replace(source)
        except OSError as error:
            raise HybridoptError(
                f"The new files could not be put in place, nor all the earlier ones put back: {error}. "
                f"The missing ones are in {self.aside}."
            ) from error
        for folder in reversed(self._new_folders):
            with suppress(OSError):
                folder.rmdir()


@contextmanager
def swapping(folder: Path) -> Iterator[Swap]:
    """If the block fails or is interrupted, every file goes back to where it was."""
    swap = Swap(folder)
    try:
        yield swap
    except BaseException:
        swap.undo()
        raise
    shutil.rmtree(swap.aside, ignore_errors=True)
