"""A table as it was read, and its columns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

Kind = Literal["number", "category", "date"]


@dataclass(frozen=True)
class Column:
    """A column that a model uses. `position` is its 1-based number in the training file."""

    name: str
    kind: Kind
    position: int


@dataclass
class Table:
    """Samples in rows. Each column of `frame` is float64, str or datetime64."""

    frame: pd.DataFrame
    source: str
    has_header: bool
    row_numbers: np.ndarray
    positions: dict[str, int]
    notes: list[str] = field(default_factory=list)
    origin: str = ""  # how it was read: format, sheet or encoding, header row
    originals: dict[str, pd.Series] = field(default_factory=dict)  # as typed, where `frame` differs
    problems: dict[str, str] = field(default_factory=dict)  # why a column must not be used

    def column(self, name: str) -> Column:
        kinds: dict[str, Kind] = {"f": "number", "M": "date"}
        return Column(name, kinds.get(self.frame[name].dtype.kind, "category"), self.positions[name])
