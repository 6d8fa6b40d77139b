"""Numbers that are no measurements: codes for "no value", and slips of a hundredfold or more."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from hybridopt.i18n import tr
from hybridopt.protocols import Indices
from hybridopt.space import Floats
from hybridopt.tables.io.cells import first_of
from hybridopt.tables.table import Column, Table

_NINES = [float("9" * whole + "." + "9" * part) for whole in range(3, 10) for part in range(4)]
_CODES = np.array([*_NINES, *np.negative(_NINES), -99, -99.9, -99.99, -32768, -32767, 32767, 65535])
_CODE_RATIO = 5  # a code is this many times the largest real value, or has a sign that none of them has
_FEWEST_VALUES = 8
_MOST_SLIPS = 0.05  # of a column; more are a second kind of row
_ABOVE, _BELOW = 8, 20  # a slip is at least this many times the next value, or this many times smaller
_TAIL_STEPS = 10  # a real tail has a gap of this many typical steps with a chance of exp(-10)

OddCells = dict[str, Indices]  # by column, the rows of its odd cells, counted from 0


def codes_among(values: Floats, real: Floats) -> np.ndarray:
    """Which values are codes such as -9999, given values that are known to be real."""
    low, high = np.fmin.reduce(real), np.fmax.reduce(real)
    far = (np.abs(values) >= _CODE_RATIO * max(-low, high)) | ((values < 0) & (low >= 0))
    far[far] = np.isin(values[far], _CODES)
    return far


def odd_among(values: Floats) -> np.ndarray:
    """Which values of one column are codes or slips."""
    coded = np.isin(values, _CODES)
    real = values[~coded & ~np.isnan(values)]
    odd = np.zeros(len(values), dtype=bool)
    if len(real) < 2 or not np.ptp(real):
        return odd
    with np.errstate(divide="ignore"):
        sizes = np.log(np.abs(values))
    logs = np.sort(sizes[~coded & np.isfinite(sizes)])
    odd |= sizes > _end_of(logs, _ABOVE)
    if real.min() > 0 or real.max() < 0:  # otherwise small sizes are ordinary
        odd |= -sizes > _end_of(-logs[::-1], _BELOW)
    # A code can hide a slip, and a slip a code.
    return odd | codes_among(values, values[~coded & ~odd]) if coded.any() else odd


def _end_of(logs: Floats, ratio: float) -> float:
    """The last of these sorted logarithms before a gap that the tail below it cannot explain.

    The tail's typical step is Hill's estimate, so a heavy tail needs a far wider gap than a light one.
    """
    first = max(len(logs) - 1 - max(2, int(_MOST_SLIPS * len(logs))), _FEWEST_VALUES - 2)
    for last in first + np.flatnonzero(np.diff(logs[first:]) >= np.log(ratio)):
        rest = np.unique(logs[: last + 1])
        tail = rest[-max(6, min(len(rest) // 4, 50)) :]
        if len(tail) < 3 or logs[last + 1] - rest[0] < np.log(50):  # no value could have slipped that far
            continue
        if logs[last + 1] - logs[last] > _TAIL_STEPS * (tail[1:] - tail[0]).mean():
            return float(logs[last])
    return np.inf


def find_odd_cells(
    frame: pd.DataFrame, names: Iterable[str], beside: Mapping[str, Floats] | None = None
) -> OddCells:
    """`beside` holds more values of the same columns, which help to judge a short table."""
    found = {}
    for name in names:
        values = np.concatenate([frame[name].to_numpy(dtype=float), (beside or {}).get(name, ())])
        if len(rows := np.flatnonzero(odd_among(values)[: len(frame)])):
            found[name] = rows
    return found


def cells_of(rows: list[int], columns: Iterable[Column]) -> OddCells:
    return {column.name: np.array(rows) for column in columns} if rows else {}


def emptied(frame: pd.DataFrame, cells: OddCells) -> pd.DataFrame:
    """A copy without these cells."""
    frame = frame.copy(deep=False) if cells else frame
    for name, rows in cells.items():
        frame[name] = frame[name].mask(np.isin(np.arange(len(frame)), rows))
    return frame


def odd_cell_notes(table: Table, frame: pd.DataFrame, cells: OddCells) -> list[str]:
    """`frame` holds the table's rows, perhaps under a model's names."""
    notes: list[str] = []
    for column, rows in cells.items():
        first = zip(frame[column].iloc[rows[:10]], table.row_numbers[rows[:10]], strict=True)
        values = first_of([tr(t"{value:.10g} in row {row}") for value, row in first], len(rows))
        problem = tr(t"far from all other values of {column:quoted}, so read as empty: {values}")
        notes.append(tr(t"{table.source}: {problem}. If the values are real, use @outliers=keep."))
    return notes


def shifted_rows(table: Table) -> list[int]:
    """The short rows of a file to predict. Those at its end are taken to lack only the target."""
    rows = table.short_rows
    return [row for place, row in enumerate(rows) if len(table.frame) - row > len(rows) - place]


def short_rows_note(table: Table, rows: list[int]) -> str:
    return tr(
        t"{table.source}: rows with too few values, which may stand under the wrong names, are not used: "
        t"{table.row_numbers[rows]:listed 5}. Look for a missing separator."
    )
