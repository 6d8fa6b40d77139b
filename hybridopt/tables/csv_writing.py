"""A frame as the bytes of a CSV file that Excel opens right, and in which text never becomes a formula.

pandas' `to_csv` gives the same values, but takes several times as long to spell out floats.
"""

import codecs
import io
import re

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from hybridopt.tables.cells import LONG_CODE

_CELLS_AT_ONCE = 20_000
_FORMULA_START = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_SIGNED_NUMBER = re.compile(r"[+-][\d.,]*(e[+-]?\d+)?%?", re.IGNORECASE)
_NEEDS_QUOTES = re.compile(r'[,"\r\n]')
_FLOATS = TypeAdapter(list[float])  # its JSON has the shortest digits that read back exactly


def csv_bytes(frame: pd.DataFrame) -> bytes:
    content = io.BytesIO()
    content.write(codecs.BOM_UTF8)  # without the mark, Excel assumes the local code page
    content.write(_lines([[_field(str(name))] for name in frame.columns]))
    columns = [_floats_or_fields(column) for _, column in frame.items()]
    step = 1 + _CELLS_AT_ONCE // (1 + len(columns))
    for first in range(0, len(frame), step):
        content.write(_lines([_spelt(column[first : first + step]) for column in columns]))
    return content.getvalue()


def _lines(columns: list[list[str]]) -> bytes:
    return "\r\n".join([*map(",".join, zip(*columns, strict=True)), ""]).encode(errors="replace")


def _floats_or_fields(column: pd.Series) -> np.ndarray:
    """Whole numbers are written without a point, if the column holds no others."""
    if column.dtype.kind == "f":
        values = column.to_numpy(dtype=float, na_value=np.nan)
        if (np.isnan(values) | ((np.trunc(values) == values) & (abs(values) < LONG_CODE))).all():
            column = column.astype("Int64")
        elif not np.isinf(values).any():
            return values
    codes, distinct = pd.factorize(column.astype("str") if column.dtype == object else column)
    texts = distinct.astype("str").tolist()
    return np.array([*(map(_field, texts) if column.dtype.kind in "Om" else texts), ""], dtype=object)[codes]


def _spelt(cells: np.ndarray) -> list[str]:
    if cells.dtype == object:
        return cells.tolist()
    return _FLOATS.dump_json(cells.tolist())[1:-1].decode().replace("null", "").split(",")


def _field(text: str) -> str:
    if _FORMULA_START.match(text) and not _SIGNED_NUMBER.fullmatch(text):
        text = f"'{text}"  # keeps a spreadsheet from running it; the reader takes it off again
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
