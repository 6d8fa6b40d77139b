"""Reading a column of text as numbers: decimal marks, units and slips."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from hybridopt.tables.cells import (
    ALWAYS_MISSING,
    MISSING_NUMBER,
    decimal_votes,
    is_fault,
    likelier_decimal,
    quantity_of,
    text_of,
)
from hybridopt.tables.grid import listed, quoted
from hybridopt.tables.typed import Context, Typed
from hybridopt.tables.units import SHARE

_CODE = re.compile(r"^\s*(?:0\d+|\d{16,})\s*$", re.MULTILINE)
_EITHER_MARK = {mark: re.compile(rf"\D{{0,2}}[1-9]\d{{0,2}}[{mark}]\d{{3}}\D*") for mark in ".,"}


def plain_numbers(cells: pd.Series) -> np.ndarray:
    """The cells that are numbers or their plainest spelling, and NaN for the rest."""
    return pd.to_numeric(cells, errors="coerce").to_numpy(dtype=float, na_value=np.nan)


class Quantities:
    """A column's numbers, in its commonest unit. `slips` are the rows that hold something else."""

    def __init__(self, cells: pd.Series, sample: list[Any], context: Context) -> None:
        self.cells, self.context = cells, context
        votes = decimal_votes(sample)
        own_mark = not context.stated and max(votes.values()) >= max(
            len(sample) / 20, 3, 5 * min(votes.values())
        )
        self.mark = likelier_decimal(votes) if own_mark else context.decimal
        points = self.mark == "." or not (self.mark or context.semicolons)
        self.values = plain_numbers(cells).copy() if points else np.full(len(cells), np.nan)

        # What is left is read once for each spelling.
        self._rest = np.flatnonzero(~np.isfinite(self.values))
        self._codes, distinct = pd.factorize(cells.iloc[self._rest])
        self._texts = [text_of(cell) for cell in distinct]
        self._typed_in = [isinstance(cell, str) for cell in distinct]
        found = [
            quantity_of(text, self.mark if typed_in and self.mark else ".")
            for text, typed_in in zip(self._texts, self._typed_in, strict=True)
        ]
        units = Counter({"": len(cells) - len(self._rest)})
        units.update(self._spread([quantity and quantity.unit for quantity in found], None).tolist())
        self.unit = max(units.keys() - {None}, key=lambda unit: (units[unit], -len(unit), unit))
        read = [q.value if q and (q.unit == self.unit or q == (0, "")) else np.nan for q in found]
        self.values[self._rest] = self._spread(read, np.nan)

        unread = [text * (value != value) for text, value in zip(self._texts, read, strict=True)]
        self._marks = sorted({text for text in unread if text.lower() in MISSING_NUMBER - ALWAYS_MISSING})
        slipped = [text.lower() not in MISSING_NUMBER for text in unread]
        self.slips = self._rest[self._spread(slipped, False)]
        worded = [slip and not is_fault(text) for slip, text in zip(slipped, unread, strict=True)]
        self.word_count = int(self._spread(worded, False).sum())
        self.number_count = int(np.count_nonzero(~np.isnan(self.values)))

    def _spread(self, by_spelling: list[Any], empty: Any) -> np.ndarray:
        return np.array([*by_spelling, empty])[self._codes]

    def typed(self) -> Typed:
        name = quoted(self.context.name)
        notes = self.context.slip_notes(self.cells, self.slips, "number")
        if self._marks and self.number_count:
            notes.append(
                f"In {name}, read as empty rather than zero: {listed(list(map(quoted, self._marks)))}."
            )
        if self.mark == "," and not self.context.stated and (code := self._unclear(".")) is not None:
            notes.append(f"In {name}, {self._texts[code]} is read as {self._texts[code].replace('.', '')}.")
        if self.unit == "%":
            notes.append(f"The values of {name} are read as shares: 12% is 0.12.")
        elif self.unit:
            notes.append(f"The values of {name} are read without their unit, {self.unit}.")
        unit = SHARE if self.unit == "%" else self.unit
        return Typed(self.values, self._original(), notes, "" if self.mark else self._doubt(), unit)

    def _unclear(self, mark: str) -> int | None:
        """A spelling such as 1,234, in which the mark may be decimal or part off the thousands."""
        fitting = (code for code, text in enumerate(self._texts) if _EITHER_MARK[mark].fullmatch(text))
        return next((code for code in fitting if self._typed_in[code]), None)

    def _doubt(self) -> str:
        beside_whole_numbers = self.context.semicolons and any(map(str.isdigit, self._texts))
        for mark in ",." if beside_whole_numbers else ",":
            if (code := self._unclear(mark)) is not None:
                cell, text = (
                    self.context.named(self.cells, self._rest[self._codes == code][:1]),
                    self._texts[code],
                )
                return (
                    f"{self.context.place}: {cell} could be {text.replace(mark, '')} or "
                    f"{text.replace(mark, '.')}. State the decimal mark: --decimal . or --decimal ,"
                )
        return ""

    def _original(self) -> pd.Series | None:
        """Slips, units and codes such as 007 are given back as they were typed; other numbers as numbers."""
        if self.unit or _CODE.search("\n".join(cell for cell in self.cells.tolist() if type(cell) is str)):
            return self.cells
        unread = np.isnan(self.values) & self.cells.notna().to_numpy()
        if not unread.any():
            return None
        mixed = self.values.astype(object)
        mixed[unread] = list(map(text_of, self.cells[unread]))
        return pd.Series(mixed)
