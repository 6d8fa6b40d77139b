"""Writing tables."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from hybridopt.files import PathLike, atomic_path
from hybridopt.tables.table import Table


def as_given(table: Table) -> pd.DataFrame:
    return table.frame.copy()


def write_table(frame: pd.DataFrame, path: PathLike) -> Path:
    if Path(path).suffix == ".xlsx":
        return write_workbook({"predictions": frame}, path)
    with atomic_path(path) as draft:
        frame.to_csv(draft, index=False, encoding="utf-8-sig")
    return Path(path)


def write_workbook(sheets: Mapping[str, pd.DataFrame], path: PathLike) -> Path:
    with atomic_path(path) as draft, pd.ExcelWriter(draft, engine="xlsxwriter") as book:
        for name, frame in sheets.items():
            frame.to_excel(book, sheet_name=name, index=False)
    return Path(path)
