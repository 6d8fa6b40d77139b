"""Writing a run's tables. Long ones are written by a second process, so this module imports little."""

import multiprocessing
from collections.abc import Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path

import pandas as pd

from hybridopt.tables.io.write import write_table, write_workbook

MOST_SHEET_ROWS = 100_000  # a longer table goes to a CSV file, which is many times quicker to write
_CELLS_WORTH_A_PROCESS = 60_000  # they take about as long to write as a process takes to start
_IDLE_SECONDS = 5  # after which the process ends by itself, even if its parent was killed
_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "PYTHONSAFEPATH": "1"}  # imports nothing from the working folder


def write_sheets(sheets: Mapping[str, pd.DataFrame], workbook: Path) -> None:
    short = {name: sheet for name, sheet in sheets.items() if len(sheet) <= MOST_SHEET_ROWS}
    for name in sheets.keys() - short.keys():
        write_table(sheets[name], workbook.with_name(f"{name}.csv"))
    write_workbook(short, workbook)


def writer_for(sheets: Mapping[str, pd.DataFrame]) -> Executor:
    """Where to run `write_sheets` while the figures are drawn. Both hold the GIL, so only a process gains."""
    may_have_children = not multiprocessing.current_process().daemon
    if may_have_children and sum(sheet.size for sheet in sheets.values()) > _CELLS_WORTH_A_PROCESS:
        import loky  # unlike Python's own pool, it does not run the user's script again

        return loky.ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, env=_ENVIRONMENT)
    return ThreadPoolExecutor(1)
