"""What commands show in a terminal. Results go to standard output; notes and progress to standard error.

Every string is shown as text, never as markup or escape codes.
"""

import logging
import re
import time
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import copy_context
from typing import TYPE_CHECKING

from rich import box, progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from hybridopt.i18n import tr
from hybridopt.reports.cells import format_cell, numeric_columns
from hybridopt.reports.html import Grid

if TYPE_CHECKING:
    import pandas as pd

_CONTROL_CODES = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_SECONDS_BETWEEN_LINES = 10  # of progress, in a pipe or a log

_output = Console(markup=False, emoji=False, highlight=False)
_errors = Console(markup=False, emoji=False, highlight=False, stderr=True)


def _plain(text: str, console: Console, style: str = "") -> Text:
    text = _CONTROL_CODES.sub(" ", str(text))
    if not console.encoding.startswith("utf"):  # R² becomes R2, and what the code page lacks an escape
        text = unicodedata.normalize("NFKC", text)
        text = text.encode(console.encoding, "backslashreplace").decode(console.encoding)
    return Text(text, style)


def show(line: str = "", style: str = "") -> None:
    """A line of the result. It is not broken, so that paths and commands can be copied."""
    _output.print(_plain(line, _output, style), soft_wrap=True)


def show_paragraph(text: str) -> None:
    """Prose of the result, broken between words to fit the terminal."""
    _output.print(_plain(text, _output))


def tell(line: str = "", style: str = "") -> None:
    """A line about the work in hand, on standard error."""
    _errors.print(_plain(line, _errors, style), soft_wrap=True)


def show_notes(notes: Iterable[str]) -> None:
    """Each note on a line of its own, on standard error."""
    for note in notes:
        tell(tr(t"Note: {note}"), "yellow")


def show_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "", bold: Collection[int] = ()
) -> None:
    """Cells go through `format_cell`; the rows at places `bold` stand out. Text wraps, and is never cut."""
    rows = list(rows)
    table = Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=0, header_style="bold", safe_box=True
    )
    if _output.options.ascii_only:
        table.box = box.Box("    \n    \n -  \n    \n    \n    \n    \n    \n", ascii=True)
    for name, numeric in zip(header, numeric_columns(rows, len(header)), strict=True):
        table.add_column(_plain(name, _output), justify="right" if numeric else "left", overflow="fold")
    for place, row in enumerate(rows):
        cells = (_plain(format_cell(value), _output) for value in row)
        table.add_row(*cells, style="bold" if place in bold else None)
    table.padding = (0, 1, 0, 0)
    if _output.measure(table, options=_output.options.update_width(10_000)).maximum > _output.width:
        table.padding = (0, 0, 0, 0)
    if title:
        show(title, "bold")
    _output.print(table)


def show_frame(frame: pd.DataFrame, title: str = "", bold: Collection[int] = ()) -> None:
    """`show_table` for a DataFrame, without its index."""
    show_grid(Grid(frame, title, bold))


def show_grid(grid: Grid) -> None:
    show_table(list(grid.frame), grid.rows, grid.caption, grid.bold)


class _LogLines(logging.Handler):
    reader = copy_context()  # another thread does not inherit the language

    def emit(self, record: logging.LogRecord) -> None:
        line, warns = self.reader.run(record.getMessage), record.levelno >= logging.WARNING
        self.reader.run(tell, tr(t"Warning: {line}") if warns else line, "yellow" if warns else "")


_log_lines = _LogLines()


def show_log() -> None:
    """From now on, show the library's INFO and warning lines. `progress_bar` does this too."""
    logger = logging.getLogger("hybridopt")
    logger.setLevel(logging.INFO)
    logger.addHandler(_log_lines)
    _log_lines.reader = copy_context()


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[..., None]]:
    """Yield `update(done, total, detail="")`, which any thread may call.

    A terminal gets a bar that vanishes at the end; a pipe gets a plain line now and then.
    """
    show_log()
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(24),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[detail]}", markup=False),
    )
    bar = progress.Progress(
        *columns, console=_errors, transient=True, refresh_per_second=4, redirect_stdout=False
    )
    label, reader, next_line = _plain(label, _errors).plain, copy_context(), 0.0
    task = bar.add_task(label, total=None, detail="")

    def update(done: int, total: int, detail: str = "") -> None:
        nonlocal next_line
        detail = reader.copy().run(_plain, detail, _errors).plain
        if _errors.is_interactive:
            bar.update(task, completed=done, total=total, detail=detail)
        elif time.monotonic() >= next_line:
            next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
            tell(f"{label} {done}/{total} {detail}".rstrip())

    with bar if _errors.is_interactive else nullcontext():
        yield update
