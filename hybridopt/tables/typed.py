"""What goes into the typing of one column, and what comes out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from hybridopt.tables.cells import text_of
from hybridopt.tables.grid import quoted

SAMPLE_SIZE = 200


@dataclass(frozen=True)
class Context:
    """What is known about a column besides its cells."""

    name: str
    place: str
    address: Callable[[int], str]  # of the cell in this row of the column
    decimal: str | None = None  # as stated, or as the rest of the table suggests
    stated: bool = False
    semicolons: bool = False  # then 1.234 may well be over a thousand

    def named(self, cells: pd.Series, rows: Sequence[int] | np.ndarray) -> str:
        """The first few of these cells, and where they are."""
        shown = [f"{quoted(text_of(cells.iloc[row]))} in {self.address(row)}" for row in rows[:3]]
        return "; ".join(shown) + (f"; and {len(rows) - 3:,} more" if len(rows) > 3 else "")

    def slip_notes(self, cells: pd.Series, rows: Sequence[int] | np.ndarray, kind: str) -> list[str]:
        if not len(rows):
            return []
        found = self.named(cells, rows)
        return [f"{self.place}: not a {kind} in {quoted(self.name)}, so read as empty: {found}."]


@dataclass
class Typed:
    values: Any
    original: pd.Series | None = None  # the cells to give back, if `values` would lose something
    notes: list[str] = field(default_factory=list)
    problem: str = ""  # why the column must not be used
    unit: str = ""


def sample_of(cells: pd.Series) -> list[Any]:
    """Filled cells from all over the column."""
    spread = cells.iloc[:: max(len(cells) // SAMPLE_SIZE, 1)].dropna()
    return (spread if len(spread) > SAMPLE_SIZE // 2 else cells.dropna().head(SAMPLE_SIZE)).tolist()
