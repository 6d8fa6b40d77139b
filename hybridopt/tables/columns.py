"""Turning a column of cells into numbers, dates or categories. A few slips never change its kind."""

import datetime
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from hybridopt.tables import cells as cell
from hybridopt.tables.dates import looks_like_date, read_dates
from hybridopt.tables.grid import listed, quoted

_SLIP_SHARE = 0.2  # with more text than this, a column is not simply numbers with slips
_FEW_CATEGORIES = 20
_SAMPLE = 400
_LONG_CODE = 10**15  # a float would lose digits of such an identifier
_CODE = re.compile(r"^\s*(?:0\d+|\d{16,})\s*$", re.MULTILINE)
_EITHER_MARK = {mark: re.compile(rf"-?[1-9]\d{{0,2}}[{mark}]\d{{3}}") for mark in ".,"}


@dataclass(frozen=True)
class Context:
    """What is known about a column besides its cells."""

    name: str
    place: str
    address: Callable[[int], str]  # of the cell in this row of the column
    decimal: str | None = None  # as stated, or as the rest of the table suggests
    stated: bool = False
    semicolons: bool = False  # then 1.234 may well be over a thousand


@dataclass
class Typed:
    values: Any
    original: pd.Series | None = None  # the cells to give back, if `values` would lose something
    notes: list[str] = field(default_factory=list)
    problem: str = ""


def plain_numbers(cells: pd.Series) -> np.ndarray:
    """The cells that are numbers or their plainest spelling, and NaN for the rest."""
    return pd.to_numeric(cells, errors="coerce").to_numpy(dtype=float, na_value=np.nan)


def sample_of(cells: pd.Series) -> list[Any]:
    """Filled cells from all over the column."""
    spread = cells.iloc[:: max(len(cells) // _SAMPLE, 1)].dropna()
    return (spread if len(spread) > _SAMPLE // 2 else cells.dropna().head(_SAMPLE)).tolist()


def type_column(cells: pd.Series, context: Context) -> Typed:
    kind = cells.dtype.kind
    if kind in "fiub":
        return _stored_numbers(cells, context)
    if kind == "M":
        return Typed(cells.dt.tz_convert(None) if cells.dt.tz else cells)
    if kind == "m":
        return Typed(cells.dt.total_seconds(), cells)
    if kind == "c":
        return Typed(
            np.full(len(cells), np.nan), cells, problem=f"{quoted(context.name)} holds complex numbers."
        )
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return as_categories(cells.astype(object), context.name)
    if pd.api.types.infer_dtype(cells) in ("floating", "empty"):
        return _stored_numbers(cells.astype(float), context)
    if cells.dtype == object and not pd.api.types.is_hashable(tuple(cells)):
        cells = cells.map(str, na_action="ignore")
    sample = sample_of(cells)
    dated = sum(
        isinstance(c, datetime.date) or (type(c) is str and looks_like_date(c.strip())) for c in sample
    )
    if 2 * dated > len(sample):
        return _dates(cells, context)
    if len(cells) > 25 * _SAMPLE and len(set(sample)) > 0.9 * _SAMPLE:
        if all(cell.sort_of(c) == cell.Sort.WORD for c in sample):
            return Typed(cells.astype("str"))  # labels, which no model reads: tidying them is wasted time
    return _numbers_or_categories(cells, sample, context)


def _slip_note(cells: pd.Series, rows: np.ndarray, context: Context, kind: str) -> list[str]:
    if not len(rows):
        return []
    return [
        f"{context.place}: not a {kind} in {quoted(context.name)}, so read as empty: {_named(cells, rows, context)}."
    ]


def _named(cells: pd.Series, rows: np.ndarray, context: Context) -> str:
    shown = [f"{quoted(cell.text_of(cells.iloc[row]))} in {context.address(row)}" for row in rows[:3]]
    return "; ".join(shown) + (f"; and {len(rows) - 3:,} more" if len(rows) > 3 else "")


def _stored_numbers(cells: pd.Series, context: Context) -> Typed:
    values = cells.to_numpy(dtype=float, na_value=np.nan)
    if cells.dtype.kind in "iu" and len(values) and np.fmax.reduce(values) >= _LONG_CODE:
        return Typed(values, cells)
    if cells.dtype.kind != "f" or not (endless := np.isinf(values)).any():
        return Typed(values)
    notes = _slip_note(cells, np.flatnonzero(endless), context, "finite number")
    return Typed(np.where(endless, np.nan, values), cells, notes)


def _dates(cells: pd.Series, context: Context) -> Typed:
    dates, ambiguous = read_dates(cells)
    unread = np.flatnonzero(dates.isna() & cells.notna()) if dates.hasnans else ()
    slips = [row for row in unread if cell.text_of(cells.iloc[row]).lower() not in cell.MISSING_NUMBER]
    typed = Typed(
        dates, cells if slips or ambiguous else None, _slip_note(cells, np.array(slips), context, "date")
    )
    if ambiguous:
        typed.problem = (
            f"{context.place}: the dates in {quoted(context.name)} could be day first or month first, as "
            f"{_named(cells, np.flatnonzero(dates.notna())[:1], context)}. Write them as 2024-01-31."
        )
    elif cells.dtype != object and not cell.text_of(cells.iloc[0]).startswith(str(dates.iloc[0])[:10]):
        typed.original = cells
    return typed


def as_categories(cells: pd.Series, name: str) -> Typed:
    """Spellings that differ only in case or spaces become the commonest. Co and CO stay apart."""
    codes, distinct = pd.factorize(cells)
    texts = [cell.text_of(value) for value in distinct]
    keys = [cell.spelling_key(text) if len(text) > 2 and text[0].isalpha() else text for text in texts]
    usual: dict[str, str] = {}
    for place in np.argsort(-np.bincount(codes + 1, minlength=len(texts) + 1)[1:], kind="stable"):
        usual.setdefault(keys[place], texts[place])
    tidy = [
        None if t.lower() in cell.ALWAYS_MISSING or cell.is_fault(t) else usual[k]
        for t, k in zip(texts, keys, strict=True)
    ]
    if tidy == list(distinct):
        return Typed(cells.astype("str"))
    merged = [
        f"{quoted(old)} as {quoted(new)}" for old, new in zip(texts, tidy, strict=True) if new and new != old
    ]
    values = pd.array([*tidy, None], dtype="str").take(codes)
    return Typed(values, cells, [f"In {quoted(name)}, read {listed(merged)}."] if merged else [])


def _decimal_mark(sample: list[Any], context: Context) -> str | None:
    votes = cell.decimal_votes(sample)
    clear = not context.stated and max(votes.values()) >= max(len(sample) / 2, 2)
    return cell.likelier_decimal(votes) if clear else context.decimal


def _numbers_or_categories(cells: pd.Series, sample: list[Any], context: Context) -> Typed:
    mark = _decimal_mark(sample, context)
    in_doubt = ",." if context.semicolons else ","
    if mark != "," and (mark or not context.semicolons) and cell.Sort.NUMBER in map(cell.sort_of, sample):
        values = plain_numbers(cells).copy()
        values[np.isinf(values)] = np.nan
    else:
        values = np.full(len(cells), np.nan)
    rest = np.flatnonzero(np.isnan(values))
    codes, distinct = pd.factorize(cells.iloc[rest] if len(rest) < len(cells) else cells)
    texts = [cell.text_of(value) for value in distinct]
    found = [
        cell.quantity_of(text, (mark or ".") if isinstance(value, str) else ".")
        for value, text in zip(distinct, texts, strict=True)
    ]
    if len(rest) == len(cells) and not any(found) and not all(map(_holds_no_value, texts)):
        if not any(text[0].isdigit() for text in texts if text) or len(sample) > 2:
            return as_categories(cells, context.name)

    counts = np.bincount(codes + 1, minlength=len(texts) + 1)[1:]
    units = Counter({"": len(cells) - len(rest)})
    for quantity, count in zip(found, counts, strict=True):
        if quantity:
            units[quantity.unit] += count
    unit = max(units, key=units.__getitem__)
    read = [q.value if q and (q.unit == unit or q == (0, "")) else np.nan for q in found]
    values[rest] = np.array([*read, np.nan])[codes]
    unread = [v != v and text.lower() not in cell.MISSING_NUMBER for v, text in zip(read, texts, strict=True)]
    slips = rest[np.array([*unread, False])[codes]]
    words = sum(
        n for n, bad, text in zip(counts, unread, texts, strict=True) if bad and not cell.is_fault(text)
    )
    numbers = np.count_nonzero(~np.isnan(values))

    typed = Typed(values, notes=_slip_note(cells, slips, context, "number"))
    if words > max(1, _SLIP_SHARE * (words + numbers)):
        few = cells.nunique() <= min(_FEW_CATEGORIES, (words + numbers) / 2)
        if few or numbers < _SLIP_SHARE * (words + numbers):
            typed = as_categories(cells, context.name)
            if few and numbers:
                typed.notes.append(
                    f"{quoted(context.name)} mixes numbers and text, and is read as categories."
                )
            return typed
        typed.notes, typed.problem = (
            [],
            (
                f"{context.place}: {quoted(context.name)} mixes numbers with {words:,} cells of text: "
                f"{_named(cells, slips, context)}. Mend or empty them, or leave the column out with --ignore."
            ),
        )
    elif mark is None:
        typed.problem = _unclear_mark(cells, rest, codes, texts, in_doubt, context)
    elif mark == "," and not context.stated:
        if grouped := next((text for text in texts if _EITHER_MARK["."].fullmatch(text)), None):
            typed.notes.append(f"In {quoted(context.name)}, {grouped} is read as {grouped.replace('.', '')}.")
    if unit:
        meaning = "are read as shares: 12% is 0.12" if unit == "%" else f"are read without their unit, {unit}"
        typed.notes.append(f"The values of {quoted(context.name)} {meaning}.")
    typed.original = _original(cells, values, slips, unit)
    return typed


def _holds_no_value(text: str) -> bool:
    return text.lower() in cell.MISSING_NUMBER - {"none", "na", "无"} or cell.is_fault(text)


def _unclear_mark(
    cells: pd.Series, rest: np.ndarray, codes: np.ndarray, texts: list[str], marks: str, context: Context
) -> str:
    """Nothing in the table shows the decimal mark, so 1,234 could be either of two numbers."""
    has_whole = any(text.isdigit() for text in texts)
    for mark in marks if has_whole else ",":
        for code, text in enumerate(texts):
            if _EITHER_MARK[mark].search(text) and isinstance(
                cells.iloc[(row := rest[codes == code][:1])[0]], str
            ):
                return (
                    f"{context.place}: {_named(cells, row, context)} could be {text.replace(mark, '')} or "
                    f"{text.replace(mark, '.')}. State the decimal mark: --decimal . or --decimal ,"
                )
    return ""


def _original(cells: pd.Series, values: np.ndarray, slips: np.ndarray, unit: str) -> pd.Series | None:
    """Slips, units and codes such as 007 are given back as they were typed; other numbers as numbers."""
    if unit or _CODE.search("\n".join(c for c in cells.tolist() if type(c) is str)):
        return cells
    if not len(slips):
        return None
    mixed = pd.Series(values, dtype=object)
    mixed.iloc[slips] = [cell.text_of(value) for value in cells.iloc[slips]]
    return mixed
