"""Finding the rows that are not samples: blank rows, notes, totals and scratch tables."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from hybridopt.errors import InputError
from hybridopt.tables.cells import Sort, sort_of, text_of
from hybridopt.tables.grid import Grid, listed, quoted
from hybridopt.tables.header import Layout
from hybridopt.tables.quantities import plain_numbers

_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|[合总共]计|总和|求和)[:：]?", re.IGNORECASE)
_STATISTICS = (np.mean, np.median, np.min, np.max, np.std)
_SUMMARY = re.compile(
    rf"{_TOTAL.pattern}|(mean|average|avg|mittelwert|median|min(imum)?|max(imum)?|count|variance"
    r"|s\.?d|std|st(d|andard)?\.? ?dev(iation)?|平均[值数]?|均值|中位数|最[大小]值|标准偏?差|方差)[.:：]?",
    re.IGNORECASE,
)
_SUBTOTALS = ("Subtotal", "subtotal", "小计")
_SUBTOTAL_WITHIN = 10_000  # rows, if there are any
_TAIL_ROWS = 12


def sample_rows(body: pd.DataFrame, layout: Layout, grid: Grid) -> pd.DataFrame:
    """`body` without the rows that are not samples. Each that held anything is named in a note."""
    numeric = [column for column in layout.numeric if column in body]
    parsed = [body[column] for column in numeric if body[column].dtype.kind != "O"]
    if not parsed or len(parsed) < len(numeric) or parsed[0].hasnans:
        body = _without_notes(body, numeric, layout, grid)
    summaries = _summary_rows(body, numeric)
    if summaries:
        rows = listed([row + 1 for row in summaries])
        grid.notes.append(f"Left out as totals or statistics of the rows above: {grid.row_word} {rows}.")
        return body.drop(index=summaries)
    return body


def _sorts(cells: pd.Series) -> np.ndarray:
    sorts = np.where(cells.notna(), Sort.NUMBER, Sort.EMPTY).astype(np.int8)
    if cells.dtype.kind == "O":
        rest = sorts.astype(bool) & np.isnan(plain_numbers(cells))
        sorts[rest] = list(map(sort_of, cells[rest]))
    return sorts


def _without_notes(body: pd.DataFrame, numeric: list[int], layout: Layout, grid: Grid) -> pd.DataFrame:
    filled = body.notna().to_numpy().sum(axis=1)
    sorts = np.array([_sorts(body[column]) for column in numeric]).reshape(len(numeric), len(body))
    numbers, words = (sorts == Sort.NUMBER).sum(axis=0), (sorts == Sort.WORD).sum(axis=0)
    for row in np.flatnonzero((filled > 0) & (numbers == 0)):
        filled[row] = sum(map(bool, _texts(body, row)))  # a cell of spaces is blank
    keep, narrow = filled > 0, 2 * filled <= layout.width
    last_sample = np.flatnonzero(numbers).max(initial=-1)
    notes = np.zeros(len(body), dtype=bool)
    for row in np.flatnonzero(keep & (numbers == 0)) if numeric else ():
        if words[row]:
            repeats_names = set(_texts(body, row)) <= set(layout.names.values())
            notes[row] = narrow[row] or words[row] > 1 or repeats_names
        elif filled[row] == 1 and layout.width > 2 and row > last_sample:
            notes[row] = not sorts[:, row].any() and _is_new_label(body, row)

    samples = np.flatnonzero(keep & ~notes)
    breaks = np.flatnonzero(np.diff(samples) > 1) + 1
    for begin, stop in zip(breaks, [*breaks[1:], len(samples)], strict=False):
        block, gap = samples[begin:stop], np.arange(samples[begin - 1] + 1, samples[begin])
        headings = [
            row for row in gap if notes[row] and not set(_texts(body, row)) <= set(layout.names.values())
        ]
        apart = not keep[gap].all()
        new_names = apart and any(filled[row] > 1 for row in headings)
        thin = np.median(numbers[block]) <= np.median(numbers[samples[:begin][-50:]]) / 2
        labelled = (words[block] > 0).all() and (len(block) > 1 or thin)
        if new_names or labelled or (thin and (headings or _is_much_narrower(filled[block], layout))):
            if stop < len(samples) and not new_names and not headings and not labelled:
                continue  # sparse samples between blank rows
            first = (headings or block)[0]
            _cut(body.index[first], begin, len(samples) - begin, grid)
            keep[first:] = notes[first:] = False
            break
    if notes.any():
        shown = [f"{body.index[row] + 1} ({quoted(_texts(body, row)[0])})" for row in np.flatnonzero(notes)]
        grid.notes.append(f"Left out as notes or headings: {grid.row_word} {listed(shown, 3)}.")
    return body if (keep & ~notes).all() else body[keep & ~notes]


def _is_much_narrower(filled: np.ndarray, layout: Layout) -> bool:
    """Rows that only lack their target are still samples."""
    return bool(np.median(filled) < layout.width - 1)


def _cut(row: int, above: int, below: int, grid: Grid) -> None:
    word = grid.row_word
    if below > max(above, 10):
        raise InputError(
            f"{grid.place} holds a second, longer table from {word} {row + 1} on. "
            f"Add --header {row + 1} to read that one, or give each table its own sheet."
        )
    grid.notes.append(f"Left out as notes or a second table: everything from {word} {row + 1} on.")


def _texts(body: pd.DataFrame, row: int) -> list[str]:
    return list(filter(None, map(text_of, body.iloc[row].dropna())))


def _is_new_label(body: pd.DataFrame, row: int) -> bool:
    cells = body.iloc[row].dropna()
    return (
        sort_of(cells.iloc[0]) == Sort.WORD and not (body[cells.index[0]].iloc[:row] == cells.iloc[0]).any()
    )


def _summary_rows(body: pd.DataFrame, numeric: list[int]) -> list[int]:
    """Subtotals, and the last rows if they are labelled as statistics or are the columns' sums or means."""
    texts = [column for column in body if body[column].dtype.kind == "O"]
    stop = len(body)
    while stop > max(len(body) - _TAIL_ROWS, 2):
        labelled = [column for column in texts if _is_summary_label(body[column], stop - 1)]
        if not labelled:
            break
        stop, labels = stop - 1, body[labelled[0]]
    if stop == len(body) - 1 and not _TOTAL.fullmatch(labels.iloc[-1].strip()):
        # Among categories, "average" or "max" may be one more, so the numbers must bear it out.
        among_words = sort_of(labels.iloc[stop - 1]) == Sort.WORD
        if among_words and not any(_sums_up(body, numeric, how, 0.01) for how in _STATISTICS):
            stop += 1
    elif stop == len(body) > 5 and _is_bare_total(body, numeric):
        stop -= 1
    subtotals = []
    if texts and body[texts[0]].head(_SUBTOTAL_WITHIN).isin(_SUBTOTALS).any():
        subtotals = body.index[body[texts[0]].isin(_SUBTOTALS)].tolist()
    return sorted({*subtotals, *body.index[stop:]})


def _is_summary_label(cells: pd.Series, row: int) -> bool:
    label = cells.iloc[row]
    return (
        isinstance(label, str)
        and bool(_SUMMARY.fullmatch(label.strip()))
        and label not in set(cells.iloc[:row])
    )


def _is_bare_total(body: pd.DataFrame, numeric: list[int]) -> bool:
    """The centre point of a designed experiment is a mean too, but a round one."""
    last = _values(body.iloc[-1][numeric])
    if np.count_nonzero(np.abs(last) > 0) < 2:
        return False
    unrounded = (np.abs(last - last.round(3)) > 1e-9).any()
    return _sums_up(body, numeric, np.sum, 1e-9) or (unrounded and _sums_up(body, numeric, np.mean, 1e-6))


def _sums_up(body: pd.DataFrame, numeric: list[int], statistic: Callable, tolerance: float) -> bool:
    """Whether each number in the last row is this statistic of those above it."""
    for column in numeric:
        values = _values(body[column])
        above = values[:-1] if np.isfinite(values.sum()) else values[:-1][np.isfinite(values[:-1])]
        if len(above) and abs(statistic(above) - values[-1]) > tolerance * abs(values[-1]):
            return False
    return True


def _values(cells: pd.Series) -> np.ndarray:
    values = plain_numbers(cells)
    if cells.dtype.kind == "O" and np.isnan(values).any():
        return plain_numbers(cells.astype(str).str.replace(",", "."))
    return values
