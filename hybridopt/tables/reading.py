"""Reading a file, DataFrame or array as a table."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hybridopt.options import ReadOptions
from hybridopt.tables.table import Table


def read_table(source: Any, options: ReadOptions | None = None) -> Table:
    """Read a tidy table: one header row, then samples."""
    name, has_header = "the data", True
    if isinstance(source, str | os.PathLike):
        name = Path(source).name
        source = pd.read_excel(source, engine="calamine") if name.endswith(".xlsx") else pd.read_csv(source)
    elif not isinstance(source, pd.DataFrame):
        source, has_header = pd.DataFrame(source).rename(columns=lambda i: f"column{i + 1}"), False
    kinds = {
        c: float if t.kind in "fiub" else t if t.kind == "M" else "str" for c, t in source.dtypes.items()
    }
    frame = source.astype(kinds).rename(columns=str).reset_index(drop=True)
    rows = np.arange(len(frame)) + 1 + has_header
    return Table(frame, name, has_header, rows, {c: i + 1 for i, c in enumerate(frame)})
