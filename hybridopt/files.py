"""Output folders, and writing files so that a failure leaves nothing half-written."""

import os
import re
import secrets
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path

from hybridopt.errors import InputError, cause_of
from hybridopt.i18n import tr

PathLike = str | os.PathLike[str]
LOCK_FILE = ".lock"
TABLE_ENDINGS = ".csv", ".tsv", ".txt", ".dat", ".xlsx", ".xls", ".ods", ".mat"


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path beside `path`, which takes its place once the block succeeds.

    A file that is replaced keeps its permissions, and a read-only one is refused.
    """
    final = Path(path)
    require_not_read_only(final)
    final.parent.mkdir(parents=True, exist_ok=True)
    draft = final.with_name(f".{secrets.token_hex(6)}.part{final.suffix}")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        copy_permissions(final, draft)
        draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)


def copy_permissions(old: Path, new: Path) -> None:
    """If both exist, give `new` the mode of `old`, and its group and owner as far as this user may."""
    if not (old.is_file() and new.is_file()):
        return
    wanted = old.stat()
    if sys.platform != "win32":  # the same mode would let other people in under another group
        with suppress(OSError):
            os.chown(new, -1, wanted.st_gid)
            os.chown(new, wanted.st_uid, -1)
    if new.stat().st_mode != wanted.st_mode:  # some disks have one mode for all files, and refuse chmod
        new.chmod(stat.S_IMODE(wanted.st_mode))


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text atomically."""
    write_bytes(path, text.encode(errors="backslashreplace"))  # a file's name may not be valid Unicode


def write_bytes(path: PathLike, content: bytes) -> None:
    """Write bytes atomically."""
    with atomic_path(path) as draft:
        draft.write_bytes(content)


def require_writable(folder: PathLike) -> Path:
    """Create `folder` and prove that it takes a file, before any work depends on that."""
    path = Path(folder)
    probe = path / f".{secrets.token_hex(6)}.part"
    try:
        path.mkdir(parents=True, exist_ok=True)
        probe.write_bytes(b"\0")
        probe.unlink()
    except OSError as error:
        reason = cause_of(error)
        raise InputError(tr(t"Cannot write to the folder {path}: {reason}. Choose another @out.")) from None
    return path


def require_not_input(path: Path, inputs: Iterable[PathLike | None]) -> None:
    """Refuse to write over a file that the command reads, under whatever name."""
    if path.exists() and any(given and Path(given).exists() and path.samefile(given) for given in inputs):
        raise InputError(tr(t"{path} is an input, and is never replaced. Choose another @out."))


def require_not_read_only(path: Path) -> None:
    """The system would let a rename replace a read-only file, and lets root write to any."""
    if path.is_file() and not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
        raise InputError(tr(t"{path} is read-only. Make it writable, or choose another @out."))


def not_ours(path: Path, reason: str) -> InputError:
    """The error for a file that has a name that we need, and may be the user's own."""
    return InputError(tr(t"{path} {reason}, so it is never replaced. Move it away, or choose another @out."))


def require_free(path: PathLike, overwrite: bool, inputs: Iterable[PathLike | None] = ()) -> Path:
    """Prove that the file `path` can be written, and that nothing is lost by it unasked."""
    file = Path(path)
    require_writable(file.parent)
    require_not_input(file, inputs)
    if file.is_dir():
        raise InputError(tr(t"{file} is a folder. Give @out the name of a file."))
    if file.exists(follow_symlinks=False) and not overwrite:
        raise InputError(tr(t"{file} exists already. Choose another @out, or use @overwrite=true."))
    require_not_read_only(file)
    return file


def is_open_in_excel(path: Path) -> bool:
    """Outside Windows, Excel only marks an open file, and would later save over a new one."""
    return path.exists() and path.with_name(f"~${path.name}").exists()


def free_name(path: Path) -> Path:
    """`path` if nothing is there, or else the first free one of "name (2).xlsx", "name (3).xlsx", ..."""
    beside = (path.with_stem(f"{path.stem} ({number})") for number in count(2))
    return next(other for other in chain([path], beside) if not other.exists(follow_symlinks=False))


def unnumbered(name: str) -> str:
    """A name without the number that `free_name` gave it."""
    return re.sub(r" \(\d+\)(?=\.\w+$)", "", name)


def safe_name(text: str) -> str:
    """A user's text as part of a file name on any system. Different texts can give the same name."""
    return re.sub(r"[^\w-]+", "_", text)[:60].strip("_-") or "unnamed"


def new_run_folder(label: str, parent: PathLike = "runs") -> Path:
    """Create the next numbered folder, such as runs/003-nrbo-dbn. Two processes never get the same one."""
    root = require_writable(parent)
    while True:
        numbers = [int(found[1]) for path in root.iterdir() if (found := re.match(r"(\d+)-", path.name))]
        folder = root / f"{max(numbers, default=0) + 1:03d}-{safe_name(label)}"
        with suppress(FileExistsError):
            folder.mkdir()
            return folder


@contextmanager
def locked_folder(folder: PathLike) -> Iterator[Path]:
    """Create `folder`, prove it writable, and keep other processes out of it until the block ends.

    The system releases the lock of a killed process, so a `LOCK_FILE` that is left behind means nothing.
    """
    from filelock import FileLock, Timeout

    path = require_writable(folder)
    try:
        held = FileLock(path / LOCK_FILE).acquire(blocking=False)
    except Timeout:
        busy = tr(t"Another hybridopt process is working in {path}. Wait for it, or choose another @out.")
        raise InputError(busy) from None
    with held:
        yield path
