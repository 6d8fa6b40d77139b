"""Turning a column of cells into numbers, dates or categories. A few slips never change its kind."""

import datetime
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from hybridopt.i18n import tr
from hybridopt.tables.io.cells import (
    ALWAYS_MISSING,
    LONG_CODE,
    MISSING_NUMBER,
    Sort,
    category_key,
    decimal_votes,
    is_fault,
    likelier_decimal,
    quantity_of,
    sort_of,
    text_of,
)
from hybridopt.tables.io.dates import dates_from_numbers, looks_like_date, read_dates
from hybridopt.tables.io.grid import listed, quoted
from hybridopt.tables.units import SHARE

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
                tr(t"In {name}, read as empty rather than zero: {listed(list(map(quoted, self._marks)))}.")
            )
        if self.mark == "," and not self.context.stated and (code := self._unclear(".")) is not None:
            notes.append(
                tr(t"In {name}, {self._texts[code]} is read as {self._texts[code].replace('.', '')}.")
            )
        if self.unit == "%":
            notes.append(tr(t"The values of {name} are read as shares: 12% is 0.12."))
        elif self.unit:
            notes.append(tr(t"The values of {name} are read without their unit, {self.unit}."))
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


DATE_NAME = re.compile(r"(?i)(.*[ _])?(date|datetime|datum)|.*日期")
_SLIP_SHARE = 0.2  # with more text than this, a column is not simply numbers with slips
_FEW_CATEGORIES = 20
_LONG_COLUMN = 60_000


def type_column(cells: pd.Series, context: Context) -> Typed:
    typed = _typed(cells, context)
    if DATE_NAME.fullmatch(context.name) and typed.values.dtype.kind == "f" and not typed.problem:
        dates = dates_from_numbers(pd.Series(typed.values))
        if dates is not None:
            return Typed(dates, pd.Series(typed.values), typed.notes)
    return typed


def _typed(cells: pd.Series, context: Context) -> Typed:
    kind = cells.dtype.kind
    if kind in "fiub":
        return _stored_numbers(cells, context)
    if kind == "M":
        return Typed(cells.dt.tz_convert(None) if cells.dt.tz else cells)
    if kind == "m":
        return Typed(cells.dt.total_seconds(), cells)
    if kind == "c":
        return Typed(np.full(len(cells), np.nan), cells, problem=f"{quoted(context.name)} is complex.")
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return as_categories(cells.astype(object), context.name)
    if cells.dtype == object and pd.api.types.infer_dtype(cells) in ("floating", "empty"):
        return _stored_numbers(cells.astype(float), context)
    if cells.dtype == object and not pd.api.types.is_hashable(tuple(cells)):
        cells = cells.map(str, na_action="ignore")

    sample = sample_of(cells)
    dated = (isinstance(c, datetime.date) or (type(c) is str and looks_like_date(c.strip())) for c in sample)
    if 2 * sum(dated) > len(sample):
        return _dates(cells, context)
    sorts = Counter(map(sort_of, sample))
    if sorts[Sort.NUMBER] or sorts[Sort.ODD] or not sorts[Sort.WORD]:
        return _mostly_numbers(cells, Quantities(cells, sample, context), context)
    if len(cells) > _LONG_COLUMN and len(set(sample)) >= SAMPLE_SIZE:
        return Typed(cells.astype("str"))  # labels, which no model reads: tidying them is wasted time
    return as_categories(cells, context.name)


def _stored_numbers(cells: pd.Series, context: Context) -> Typed:
    values = cells.to_numpy(dtype=float, na_value=np.nan)
    if cells.dtype.kind in "iu" and np.fmax.reduce(values) >= LONG_CODE:
        return Typed(values, cells)
    if cells.dtype.kind != "f" or not (endless := np.isinf(values)).any():
        return Typed(values)
    notes = context.slip_notes(cells, np.flatnonzero(endless), "number")
    return Typed(np.where(endless, np.nan, values), cells, notes)


def _mostly_numbers(cells: pd.Series, found: Quantities, context: Context) -> Typed:
    words, filled = found.word_count, found.word_count + found.number_count
    if words <= max(min(found.number_count, 1), _SLIP_SHARE * filled):
        return found.typed()
    if found.number_count < _SLIP_SHARE * filled:
        return as_categories(cells, context.name)
    if cells.nunique() <= min(_FEW_CATEGORIES, filled / 2):
        typed = as_categories(cells, context.name)
        typed.notes.append(tr(t"{context.name:quoted} mixes numbers and text, and is read as categories."))
        return typed
    problem = (
        f"{context.place}: {quoted(context.name)} mixes numbers with {words:,} cells of text: "
        f"{context.named(cells, found.slips)}. Mend or empty them, or leave the column out with --ignore."
    )
    return Typed(found.values, cells, problem=problem)


def _dates(cells: pd.Series, context: Context) -> Typed:
    dates, ambiguous = read_dates(cells)
    unread = np.flatnonzero(dates.isna() & cells.notna()).tolist() if dates.hasnans else []
    slips = [row for row in unread if text_of(cells.iloc[row]).lower() not in MISSING_NUMBER]
    typed = Typed(dates, notes=context.slip_notes(cells, slips, "date"))
    if unread or text_of(cells.iloc[0]) != text_of(dates.iloc[0]):
        typed.original = cells
    if ambiguous:
        example = context.named(cells, np.flatnonzero(dates.notna())[:1])
        typed.problem = (
            f"{context.place}: the dates in {quoted(context.name)} could be day first or month first, as "
            f"{example}. Write them as 2024-01-31."
        )
    return typed


def as_categories(cells: pd.Series, name: str) -> Typed:
    """Spellings that differ only in case or spaces become the commonest."""
    distinct = [cell for cell in pd.unique(np.asarray(cells, dtype=object)) if not pd.isna(cell)]
    texts = list(map(text_of, distinct))
    keys = list(map(category_key, texts))
    usual = dict(zip(keys, texts, strict=True))
    if len(usual) < len(keys):
        counts = cells.value_counts().to_dict()
        rarest_first = sorted(range(len(keys)), key=lambda place: (counts[distinct[place]], -place))
        usual = {keys[place]: texts[place] for place in rarest_first}
    tidy = [
        None if text.lower() in ALWAYS_MISSING or is_fault(text) else usual[key]
        for text, key in zip(texts, keys, strict=True)
    ]
    if tidy == distinct:
        return Typed(cells.astype("str"))
    changed = [
        f"{quoted(old)} as {quoted(new) if new else 'empty'}"
        for old, new in zip(texts, tidy, strict=True)
        if old and new != old
    ]
    values = pd.array([*tidy, None], dtype="str").take(pd.factorize(cells)[0])
    return Typed(values, cells, [f"In {quoted(name)}, read {listed(changed)}."] if changed else [])
