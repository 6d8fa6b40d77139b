"""Turning a column of cells into numbers, dates or categories. A few slips never change its kind."""

import datetime
import re
from collections import Counter

import numpy as np
import pandas as pd

from hybridopt.tables.cells import (
    ALWAYS_MISSING,
    LONG_CODE,
    MISSING_NUMBER,
    Sort,
    category_key,
    is_fault,
    sort_of,
    text_of,
)
from hybridopt.tables.dates import dates_from_numbers, looks_like_date, read_dates
from hybridopt.tables.grid import listed, quoted
from hybridopt.tables.quantities import Quantities
from hybridopt.tables.typed import SAMPLE_SIZE, Context, Typed, sample_of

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
        typed.notes.append(f"{quoted(context.name)} mixes numbers and text, and is read as categories.")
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
